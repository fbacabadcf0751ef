//! The search and the fit as Fisher scoring takes them. Under a link the smoothers stay those of the
//! rows' own weights, so the fit maximises a penalized likelihood.

use std::sync::Arc;

use super::axis::{Axis, Shape};
use super::search::Search;
use super::tables::Tables;
use crate::base::error::{Error, Result};
use crate::estimators::joint::setting::Setting;
use crate::estimators::linear::DRIFTING;
use crate::estimators::linear::terms::difference;
use crate::inference::operator::Block;
use crate::selection::scoring::{Scored, Working};

/// A term that still moves by this much at the last step has no finite best value. It is adrift if
/// that is so in this share of the rows.
const MOVING: f64 = 1e-3;
const MANY: f64 = 0.25;

pub(super) struct Tuning<'a> {
    /// Both on the observed rows.
    pub setting: &'a Setting,
    pub tables: Arc<Tables>,
    pub search: Search<'a>,
}

pub(super) struct Choice {
    pub rungs: Vec<usize>,
    pub trials: usize,
    heights: Block,
    /// Of the heights, at the last step of scoring.
    changes: Block,
}

impl Tuning<'_> {
    pub fn on(&self, working: &Working) -> Result<(Setting, Arc<Tables>)> {
        if Arc::ptr_eq(&working.data.y, &self.tables.data.y) {
            return Ok((self.setting.clone(), Arc::clone(&self.tables)));
        }
        let setting = self.setting.on(&working.data, working.information)?;
        let tables = Tables::new(&working.data, &self.tables.rows, &setting.nuisance)?;
        Ok((setting, tables))
    }

    fn start(&self) -> Choice {
        Choice { rungs: self.search.pilot.clone(), trials: 0, heights: vec![], changes: vec![] }
    }
}

impl Scored for Tuning<'_> {
    type Choice = Choice;

    fn pilot(&self) -> Option<Choice> {
        Some(self.start())
    }

    fn choose(&self, working: &Working, last: Option<Choice>) -> Result<Choice> {
        let ((setting, tables), mut choice) = (self.on(working)?, last.unwrap_or(self.start()));
        choice.trials += self.search.run(&setting, &tables, &mut choice.rungs)?;
        Ok(choice)
    }

    fn step(&self, working: &Working, choice: &mut Choice) -> Result<Vec<f64>> {
        let solution =
            self.search.system(&self.on(working)?.1, &choice.rungs)?.solver()?.solve()?;
        let steps = solution.heights.iter().zip(&choice.heights);
        choice.changes = steps.map(|(now, before)| difference(now, before)).collect();
        choice.heights = solution.heights;
        Ok(difference(&working.data.y, &solution.residuals))
    }
}

impl Choice {
    /// After scoring that did not converge. A level or a tail without events drifts off and leaves
    /// the rest sound, so it is only reported. A whole curve that drifts is an error.
    pub fn is_separated(&self, axes: &[Axis]) -> Result<bool> {
        let is_adrift = |&term: &usize| {
            let (axis, changes) = (&axes[term], &self.changes[term]);
            let apart = |from: &f64| {
                axis.mean(&Vec::from_iter(
                    changes.iter().map(|own| f64::from((own - from).abs() > MOVING)),
                ))
            };
            axis.shape == Shape::Curve && changes.iter().all(|own| apart(own) > MANY)
        };
        let columns = Vec::from_iter((0..self.changes.len()).filter(is_adrift));
        if !columns.is_empty() {
            return Err(Error::UnsettledTerms { columns });
        }
        Ok(axes.iter().zip(&self.changes).any(|(axis, own)| axis.deviation(own) > DRIFTING))
    }
}
