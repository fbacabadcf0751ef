//! The default criterion, which follows from how the rows depend on one another.

use super::dependence::residual_process;
use super::guide::Guide;
use super::likeliest;
use super::memo::Memo;
use super::profile::Optimism;
use super::prudence::{preferring_smooth, prudent, spanning_steps};
use super::search::{self, Effort, Selection};
use super::space::Space;
use super::trend::Trend;
use crate::base::data::Arrangement;
use crate::base::error::Result;
use crate::inference::{ErrorProcess, FEWEST_ROWS};
use crate::local::smooth::{Criterion, LeftOut, Smoother};
use crate::selection::likelihood;

enum Judge {
    HeldOut(LeftOut),
    /// Leave-one-out error, plus what serial correlation takes off it.
    Corrected(Optimism, Memo<(f64, f64)>),
    /// The distance from the expected trend.
    Trend(Box<Trend>),
    Likelihood,
}

pub(super) struct Auto<'a> {
    smoother: &'a Smoother,
    judge: Judge,
    /// If the errors were examined.
    pub process: Option<ErrorProcess>,
    /// Held-out errors, with the degrees of freedom.
    memo: Memo<(f64, f64)>,
    guide: Option<Guide<'a>>,
}

impl<'a> Auto<'a> {
    /// The errors are examined from the `roughest` bandwidth up, or else from that of the least
    /// leave-one-out error.
    pub fn new(smoother: &'a Smoother, space: &Space, roughest: Option<&[f64]>) -> Result<Self> {
        let (data, memo) = (smoother.data(), Memo::default());
        let guide = || Guide::of(smoother, Criterion::LEAVE_ONE_OUT);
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
            let guide = guide();
            let error = |h: &[f64]| match &guide {
                Some(guide) => guide.measure(h),
                None => memo.at(h, || smoother.measure(Criterion::LEAVE_ONE_OUT, h)),
            };
            let effort = guide.as_ref().map_or(Effort::Smooth, Guide::effort);
            let found = || search::rough_minimum(smoother, space, &|h| Ok(error(h)?.0), effort);
            let roughest = roughest.map_or_else(found, |own| Ok(own.to_vec()))?;
            let process = residual_process(smoother, &roughest, &|h| smoother.trial(h))?;
            let judge = match process.is_independent() {
                true => Judge::HeldOut(LeftOut::OWN_ROW),
                false => Judge::Corrected(Optimism::new(data, &process), Memo::default()),
            };
            return Ok(Self { smoother, judge, process: Some(process), memo, guide });
        };
        let guide = matches!(judge, Judge::HeldOut(_)).then(guide).flatten();
        Ok(Self { smoother, judge, process, memo, guide })
    }

    fn left_out(&self) -> LeftOut {
        if let Judge::HeldOut(own) = self.judge { own } else { LeftOut::OWN_ROW }
    }

    /// The held-out error, corrected if the judge does that, and roughly the degrees of freedom.
    fn measure(&self, bandwidth: &[f64]) -> Result<(f64, f64)> {
        let (smoother, criterion) = (self.smoother, Criterion::CrossValidation(self.left_out()));
        let error = || self.memo.at(bandwidth, || smoother.measure(criterion, bandwidth));
        let Judge::Corrected(optimism, known) = &self.judge else { return error() };
        known.at(bandwidth, || {
            let (error, df) = error()?;
            Ok((optimism.correct(smoother, bandwidth, error)?, df))
        })
    }

    /// Whether a fit that has been measured spends well under so many degrees of freedom.
    pub fn is_known_to_spare(&self, bandwidth: &[f64], df: f64) -> bool {
        !self.smoother.is_one_sided()
            && self.memo.known(bandwidth).is_some_and(|own| own.1 < df / 2.0)
    }

    pub fn effort(&self) -> Effort {
        if matches!(self.judge, Judge::HeldOut(_)) { Effort::Full } else { Effort::Smooth }
    }

    /// In squared units of y.
    pub fn criterion(&self, bandwidth: &[f64]) -> Result<f64> {
        let smoother = self.smoother;
        match &self.judge {
            Judge::HeldOut(_) | Judge::Corrected(..) => Ok(self.measure(bandwidth)?.0),
            Judge::Trend(trend) => Ok(trend.distance(smoother, bandwidth)?.0),
            Judge::Likelihood => {
                Ok(smoother.trial(bandwidth)?.criterion(smoother.data(), smoother.basis.degree > 0))
            }
        }
    }

    pub fn require_rows(&self) -> Result<()> {
        self.smoother.require_rows_for(Criterion::CrossValidation(self.left_out()))
    }

    pub fn select(&self, space: &Space, may_widen: bool) -> Result<Selection> {
        let (smoother, criterion) = (self.smoother, |h: &[f64]| self.criterion(h));
        self.require_rows()?;
        let selection = match &self.judge {
            Judge::Likelihood => likeliest::select(smoother, space, &criterion),
            Judge::Trend(trend) => {
                self.with_errors(trend, trend.select(smoother, space, may_widen)?)
            }
            _ => {
                let is_own = matches!(self.judge, Judge::HeldOut(LeftOut::OWN_ROW));
                let guided = self
                    .guide
                    .as_ref()
                    .map(|own| own.minimize(space, (&criterion, is_own), may_widen));
                let on_rows =
                    || search::minimize(smoother, space, &criterion, self.effort(), may_widen);
                guided.transpose()?.flatten().map_or_else(on_rows, Ok)
            }
        };
        let mut selection = selection?;
        if matches!(self.judge, Judge::HeldOut(_) | Judge::Corrected(..))
            && !smoother.is_one_sided()
        {
            selection = self.preferring_smooth(selection)?;
        }
        if may_widen && !matches!(self.judge, Judge::Trend(_)) {
            selection = spanning_steps(smoother, selection, &criterion)?;
        }
        Ok(Selection { process: self.process.clone(), ..selection })
    }

    /// A wider window that is clearly worse on the bins needs no pass over the rows.
    fn preferring_smooth(&self, selection: Selection) -> Result<Selection> {
        const CLEARLY: f64 = 1.0005;
        let (data, chosen) = (self.smoother.data(), selection.bandwidth.clone());
        let prudent = |(error, df): (f64, f64)| prudent(data, error, df);
        let guide = self.guide.as_ref().filter(|_| !selection.scanned.is_empty());
        let measure = |h: &[f64]| {
            let Some(guide) = guide else { return self.measure(h) };
            let ((error, df), best) = (guide.measure(h)?, guide.measure(&chosen)?);
            match prudent((error, df)) > CLEARLY * prudent(best) {
                true => Ok((error / best.0 * selection.criterion, df)),
                false => self.measure(h),
            }
        };
        preferring_smooth(self.smoother, selection.clone(), &measure)
    }

    /// A distance from the trend lacks the errors' own variance, which cross-validation supplies.
    fn with_errors(&self, trend: &Trend, mut selection: Selection) -> Result<Selection> {
        let (smoother, bandwidth) = (self.smoother, &selection.bandwidth);
        let mut error = self.measure(bandwidth)?.0;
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
