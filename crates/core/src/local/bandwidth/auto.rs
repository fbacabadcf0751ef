//! The default criterion, which follows from how the rows depend on one another.

use std::collections::HashMap;
use std::sync::Mutex;

use super::dependence::residual_process;
use super::likeliest;
use super::profile::Optimism;
use super::prudence::{preferring_smooth, spanning_steps};
use super::search::{self, Effort, Selection};
use super::space::Space;
use super::trend::Trend;
use crate::base::data::Arrangement;
use crate::base::error::Result;
use crate::inference::{ErrorProcess, FEWEST_ROWS};
use crate::local::smooth::{Criterion, LeftOut, Smoother};
use crate::selection::likelihood;

/// Leave-one-out errors by bandwidth, so that the pilot and the search share their work.
#[derive(Default)]
struct Memo(Mutex<HashMap<Vec<u64>, f64>>);

impl Memo {
    fn error(&self, smoother: &Smoother, bandwidth: &[f64]) -> Result<f64> {
        // The last bits depend on the path by which a point of the grid was reached.
        let key: Vec<u64> = bandwidth.iter().map(|h| (h.to_bits() + (1 << 9)) >> 10).collect();
        let known = || self.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        if let Some(&value) = known().get(&key) {
            return Ok(value);
        }
        let value = smoother.criterion(Criterion::LEAVE_ONE_OUT, bandwidth)?;
        known().insert(key, value);
        Ok(value)
    }
}

enum Judge {
    HeldOut(LeftOut),
    /// Leave-one-out error, plus what serial correlation takes off it.
    Corrected(Optimism),
    /// The distance from the expected trend.
    Trend(Box<Trend>),
    Likelihood,
}

pub(super) struct Auto<'a> {
    smoother: &'a Smoother,
    judge: Judge,
    /// If the errors were examined.
    pub process: Option<ErrorProcess>,
    memo: Memo,
}

impl<'a> Auto<'a> {
    /// The errors are examined from the `roughest` bandwidth up, or else from that of the least
    /// leave-one-out error.
    pub fn new(smoother: &'a Smoother, space: &Space, roughest: Option<&[f64]>) -> Result<Self> {
        let (data, memo) = (smoother.data(), Memo::default());
        let (judge, process) = if data.arrangement == Arrangement::Clustered {
            (Judge::HeldOut(LeftOut::Unit), None)
        } else if smoother.is_one_sided() || !data.is_in_time_order() || data.rows() < FEWEST_ROWS {
            (Judge::HeldOut(smoother.leaving_out(0)), None)
        } else if likelihood::is_needed(data) {
            (Judge::Likelihood, None)
        } else if let Some(trend) = Trend::of(smoother) {
            let process = trend.process.clone();
            (Judge::Trend(Box::new(trend)), Some(process))
        } else {
            let found = || search::rough_minimum(smoother, space, &|h| memo.error(smoother, h));
            let roughest = roughest.map_or_else(found, |own| Ok(own.to_vec()))?;
            let process = residual_process(smoother, &roughest, &|h| smoother.trial(h))?;
            match process.is_independent() {
                true => (Judge::HeldOut(LeftOut::OWN_ROW), Some(process)),
                false => (Judge::Corrected(Optimism::new(data, &process)), Some(process)),
            }
        };
        Ok(Self { smoother, judge, process, memo })
    }

    pub fn effort(&self) -> Effort {
        if matches!(self.judge, Judge::HeldOut(_)) { Effort::Full } else { Effort::Smooth }
    }

    /// In squared units of y.
    pub fn criterion(&self, bandwidth: &[f64]) -> Result<f64> {
        let smoother = self.smoother;
        match &self.judge {
            Judge::HeldOut(LeftOut::OWN_ROW) => self.memo.error(smoother, bandwidth),
            Judge::HeldOut(own) => smoother.criterion(Criterion::CrossValidation(*own), bandwidth),
            Judge::Corrected(optimism) => {
                optimism.correct(smoother, bandwidth, self.memo.error(smoother, bandwidth)?)
            }
            Judge::Trend(trend) => Ok(trend.distance(smoother, bandwidth)?.0),
            Judge::Likelihood => {
                Ok(smoother.trial(bandwidth)?.criterion(smoother.data(), smoother.basis.degree > 0))
            }
        }
    }

    pub fn require_rows(&self) -> Result<()> {
        let left_out = if let Judge::HeldOut(own) = self.judge { own } else { LeftOut::OWN_ROW };
        self.smoother.require_rows_for(Criterion::CrossValidation(left_out))
    }

    pub fn select(&self, space: &Space, may_widen: bool) -> Result<Selection> {
        let (smoother, criterion) = (self.smoother, |h: &[f64]| self.criterion(h));
        self.require_rows()?;
        let selection = match &self.judge {
            Judge::Likelihood => likeliest::select(smoother, space, &criterion),
            Judge::Trend(trend) => {
                self.with_errors(trend, trend.select(smoother, space, may_widen)?)
            }
            _ => search::minimize(smoother, space, &criterion, self.effort(), may_widen),
        };
        let mut selection = selection?;
        let measure = |h: &[f64]| {
            let left_out =
                if let Judge::HeldOut(own) = self.judge { own } else { LeftOut::OWN_ROW };
            let (error, df) = smoother.measure(Criterion::CrossValidation(left_out), h)?;
            match &self.judge {
                Judge::Corrected(optimism) => Ok((optimism.correct(smoother, h, error)?, df)),
                _ => Ok((error, df)),
            }
        };
        if matches!(self.judge, Judge::HeldOut(_) | Judge::Corrected(_)) && !smoother.is_one_sided()
        {
            selection = preferring_smooth(smoother, selection, &measure)?;
        }
        if may_widen && !matches!(self.judge, Judge::Trend(_)) {
            selection = spanning_steps(smoother, selection, &criterion)?;
        }
        Ok(Selection { process: self.process.clone(), ..selection })
    }

    /// A distance from the trend lacks the errors' own variance, which cross-validation supplies.
    fn with_errors(&self, trend: &Trend, mut selection: Selection) -> Result<Selection> {
        let (smoother, bandwidth) = (self.smoother, &selection.bandwidth);
        let mut error = self.memo.error(smoother, bandwidth)?;
        selection.is_trend = smoother.data().arrangement != Arrangement::Panel;
        if selection.is_trend && !trend.process.is_independent() {
            error = Optimism::new(smoother.data(), &trend.process)
                .correct(smoother, bandwidth, error)?;
        }
        let own = std::mem::replace(&mut selection.criterion, error);
        selection
            .evaluations
            .iter_mut()
            .for_each(|tried| tried.value = (tried.value - own + error).max(0.0));
        Ok(selection)
    }
}
