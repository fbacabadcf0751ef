//! Takes left-out rows off sums over all rows. The error scale stays that of the larger sums.

use super::axis::{Accuracy, Axis};
use super::{Engine, MomentSums, Moments, Sink, blocks};
use crate::base::error::Result;
use crate::local::smooth::query::{LeftOut, Query};

pub(super) enum Subtraction {
    Nothing,
    OwnRow,
    /// The sums over each row's block, one row after another, and the axis that they came through.
    Blocks(Vec<f64>, Option<Axis>),
}

impl Subtraction {
    pub fn applies(query: &Query) -> bool {
        match query.left_out {
            LeftOut::Nothing | LeftOut::OWN_ROW => true,
            LeftOut::Block(_) | LeftOut::Unit => query.is_at_sources(),
            LeftOut::FromEarlier(_) | LeftOut::Later => false,
        }
    }

    /// In kernel weights.
    pub fn cost(query: &Query) -> f64 {
        if matches!(query.left_out, LeftOut::Nothing | LeftOut::OWN_ROW) || !Self::applies(query) {
            return 0.0;
        }
        blocks::cost_per_row(query) * query.targets.len() as f64
    }

    pub fn new(query: &Query, engine: Engine) -> Result<Self> {
        Ok(match query.left_out {
            LeftOut::Nothing => Self::Nothing,
            LeftOut::OWN_ROW => Self::OwnRow,
            _ => {
                let axis = blocks::running_axis(query, engine);
                Self::Blocks(blocks::sums(query, axis.as_ref())?, axis)
            }
        })
    }

    pub fn apply(&self, query: &Query, moments: &mut Moments) {
        match self {
            Self::Nothing => {}
            Self::OwnRow => add_own_rows(query, moments, -1.0),
            Self::Blocks(blocks, axis) => {
                if let Some(axis) = axis {
                    Accuracy::new(query).add_errors(&[axis], query, moments);
                } else if query.left_out == LeftOut::Unit {
                    // A cluster's sums err no more than those of all the rows.
                    moments.error_scale.iter_mut().flatten().for_each(|scale| *scale *= 2.0);
                }
                let count = moments.sums.len();
                for (index, row) in moments.sums.iter_mut().enumerate() {
                    for (sum, &target) in row.iter_mut().zip(&moments.targets) {
                        *sum -= blocks[query.targets.rows[target] * count + index];
                    }
                }
            }
        }
    }
}

/// An engine that sums over all rows, with the left-out ones taken off.
pub(super) struct Subtracted<'a> {
    pub query: &'a Query<'a>,
    pub engine: Box<dyn MomentSums + 'a>,
    pub subtraction: Subtraction,
}

impl MomentSums for Subtracted<'_> {
    fn tasks(&self) -> usize {
        self.engine.tasks()
    }

    fn run(&self, task: usize, moments: &mut Moments, sink: Sink) -> Result<()> {
        self.engine.run(task, moments, &mut |moments| {
            self.subtraction.apply(self.query, moments);
            sink(moments)
        })
    }
}

/// A target's own row has offset zero, so it is in the sums of order zero alone.
pub(super) fn add_own_rows(query: &Query, moments: &mut Moments, sign: f64) {
    let own: &[usize] = match query.is_at_sources() {
        true => &moments.targets,
        false => &moments
            .targets
            .iter()
            .map(|&t| query.sample.positions()[query.targets.rows[t]])
            .collect::<Vec<_>>(),
    };
    for (sum, &source) in moments.sums[0].iter_mut().zip(own) {
        *sum += sign * query.weight(source);
    }
    for (index, response) in query.responses.iter().enumerate() {
        let sums = &mut moments.sums[query.response_sums(index).start];
        for (sum, &source) in sums.iter_mut().zip(own) {
            *sum += sign * query.weight(source) * response[source];
        }
    }
    if sign > 0.0 {
        for (scale, &source) in moments.error_scale[0].iter_mut().zip(own) {
            *scale += query.weight(source);
        }
    }
}
