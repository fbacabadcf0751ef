//! Chooses the penalty, the kernel's width, and which rows to hold out in judging them.

mod folds;
mod path;
mod polish;
mod spectrum;

use std::sync::Arc;

pub(super) use folds::{
    FOLDS, across_folds, doubles_for_folds, folded_criterion, generalized_criterion,
};
pub(super) use path::{Fidelity, Path, Tuned};
pub(super) use polish::polish;
pub(super) use spectrum::Spectrum;

use super::Ridge;
use super::holdout::Holdout;
use super::kernel::Kernel;
use super::problem::{self, AnyProblem};
use super::sample::Sample;
use crate::base::data::{Arrangement, Observations};
use crate::base::error::Result;
use crate::inference::{correlation_length, is_serially_correlated};
use crate::optimize::Wall;
use crate::selection::default_block;

/// A fit with more degrees of freedom per row can absorb serial correlation without a trace.
const FLEXIBLE: f64 = 0.1;
/// The ratio of the block criterion to that of single rows, beyond which neighbours matter.
const LEANING: f64 = 1.25;
/// The grid of γ, in powers of 4 about one over the kernel's typical argument.
const GAMMA_POWERS: std::ops::RangeInclusive<i32> = -3..=5;
const GAMMA_HALVINGS: usize = 3;

/// The half-width of a block that reaches as far as the residuals' correlation, within reason.
pub(super) fn block_for(data: &Observations, residuals: &[f64]) -> usize {
    let usual = default_block(data.rows());
    correlation_length(data, residuals, (4 * usual).min(data.rows() / 8)).max(usual)
}

pub(super) struct Tuner<'r> {
    ridge: &'r Ridge,
    sample: Arc<Sample>,
    /// The last problem, whose decomposition serves any holdout.
    current: Option<AnyProblem>,
    pub kernel: Kernel,
    pub gamma_wall: Option<Wall>,
    pub evaluations: usize,
}

impl<'r> Tuner<'r> {
    pub fn new(ridge: &'r Ridge, sample: Arc<Sample>) -> Self {
        let kernel = ridge.kernel;
        Self { ridge, sample, current: None, kernel, gamma_wall: None, evaluations: 0 }
    }

    pub fn problem(&mut self) -> Result<&mut AnyProblem> {
        let problem = match self.current.take() {
            Some(problem) => problem,
            None => problem::pose(self.ridge, self.kernel, Arc::clone(&self.sample))?,
        };
        Ok(self.current.insert(problem))
    }

    /// Holds out clusters if there are any, blocks if the residuals are serially correlated, and
    /// otherwise single rows. A result is dropped before the next is made, as it may be large.
    pub fn tune(&mut self) -> Result<Tuned> {
        let data = &self.sample.data.clone();
        if let Some(holdout) = self.ridge.holdout {
            return self.tune_with(holdout);
        }
        if data.arrangement == Arrangement::Clustered {
            return self.tune_with(Holdout::Cluster);
        }
        let by_rows = self.tune_with(Holdout::Row)?;
        let is_evident = is_serially_correlated(data, &self.residuals(&by_rows)?);
        let is_flexible = by_rows.path.effective_df(by_rows.alpha) > FLEXIBLE * data.rows() as f64;
        if !(is_evident || is_flexible && is_serially_correlated(data, &data.y)) {
            return Ok(by_rows);
        }
        let (row_criterion, row_width) = (by_rows.criterion, (self.kernel, self.gamma_wall));
        drop(by_rows);

        let usual = default_block(data.rows());
        let by_blocks = self.tune_with(Holdout::Block(usual))?;
        let residuals = self.residuals(&by_blocks)?;
        // A fit that leans on neighbours in time, with more freedom than there are blocks, has
        // followed the errors across the block and hidden how far they reach.
        let blocks = data.rows() as f64 / (2 * usual + 1) as f64;
        let follows_errors = by_blocks.criterion > LEANING * row_criterion
            && by_blocks.path.effective_df(by_blocks.alpha) > blocks;
        let holdout = if is_evident || is_serially_correlated(data, &residuals) {
            let least = if follows_errors { (2 * usual).min(data.rows() / 8) } else { 0 };
            Holdout::Block(block_for(data, &residuals).max(least))
        } else {
            Holdout::Row
        };
        if holdout == Holdout::Block(usual) && !follows_errors {
            return Ok(by_blocks);
        }
        drop(by_blocks);
        if follows_errors && holdout != Holdout::Row {
            return self.tune_with(holdout)?.smoothed_towards(blocks);
        }
        if holdout == Holdout::Row && self.ridge.tunes_gamma {
            ((self.kernel, self.gamma_wall), self.current) = (row_width, None);
            return self.tune_penalty(holdout);
        }
        self.tune_with(holdout)
    }

    fn residuals(&self, tuned: &Tuned) -> Result<Vec<f64>> {
        Ok(self.sample.unweighted(&(tuned.path.residuals)(tuned.alpha)?))
    }

    fn tune_with(&mut self, holdout: Holdout) -> Result<Tuned> {
        if self.ridge.tunes_gamma {
            self.search_gamma(holdout)?;
        }
        self.tune_penalty(holdout)
    }

    fn tune_penalty(&mut self, holdout: Holdout) -> Result<Tuned> {
        let alpha = self.ridge.alpha;
        let tuned = self.problem()?.tune(holdout, alpha)?;
        self.evaluations += tuned.evaluations;
        Ok(tuned)
    }

    /// Each γ costs a decomposition, so a coarse grid is followed by a few halvings of its step.
    fn search_gamma(&mut self, holdout: Holdout) -> Result<()> {
        let mut best = (f64::INFINITY, 0.0);
        let mut try_power = |tuner: &mut Self, power: f64| {
            tuner.set_gamma(power);
            let criterion = tuner.tune_penalty(holdout)?.criterion;
            if criterion < best.0 * (1.0 - 1e-9) {
                best = (criterion, power);
            }
            Ok(best.1)
        };
        let mut centre = 0.0;
        for power in GAMMA_POWERS {
            centre = try_power(self, f64::from(power))?;
        }
        let (low, high) = (f64::from(*GAMMA_POWERS.start()), f64::from(*GAMMA_POWERS.end()));
        for halving in 1..=GAMMA_HALVINGS {
            let (from, step) = (centre, 0.5f64.powi(halving as i32));
            for power in [from - step, from + step] {
                if centre == from && (low..=high).contains(&power) {
                    centre = try_power(self, power)?;
                }
            }
        }
        self.set_gamma(centre);
        self.gamma_wall = [(low, Wall::Lower), (high, Wall::Upper)]
            .into_iter()
            .find_map(|(power, wall)| (centre == power).then_some(wall));
        Ok(())
    }

    fn set_gamma(&mut self, power: f64) {
        self.current = None;
        self.kernel =
            self.kernel.with_gamma(4f64.powf(power) / self.kernel.typical_argument(&self.sample.x));
    }
}
