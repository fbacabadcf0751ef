//! Chooses the penalty, the kernel's width, and which rows to hold out in judging them.

mod folds;
mod nearby;
mod path;
mod polish;
mod refine;
mod spectrum;

use std::sync::Arc;

pub(super) use folds::{
    FOLDS, across_folds, doubles_for_folds, folded_criterion, generalized_criterion,
};
pub(super) use nearby::{doubles_for_nearby, nearby};
pub(super) use path::{Fidelity, Path, Tuned};
pub(super) use polish::polish;
pub(super) use refine::refine;
pub(super) use spectrum::Spectrum;

use super::Ridge;
use super::holdout::Holdout;
use super::kernel::Kernel;
use super::problem::{self, AnyProblem};
use super::sample::Sample;
use crate::base::data::{Arrangement, Observations};
use crate::base::error::Result;
use crate::inference::{ErrorProcess, FEWEST_ROWS, order};
use crate::optimize::Wall;
use crate::selection::default_block;
use crate::selection::likelihood::{self, Trial, likeliest_errors, spare_df};

/// The grid of γ, in powers of 4 about one over the kernel's typical argument.
const GAMMA_POWERS: std::ops::RangeInclusive<i32> = -3..=5;
const GAMMA_HALVINGS: usize = 3;

/// The half-width of a block that reaches as far as the errors' correlation. Each row costs a
/// factorization of its block, which is therefore at most four times the usual one.
pub(super) fn block_for(data: &Observations, process: &ErrorProcess) -> usize {
    let usual = default_block(data.rows());
    process.reach((4 * usual).min(data.rows() / 8)).max(usual)
}

/// A kernel with one width spends its degrees of freedom about evenly on its axes.
pub(super) fn df_in_time(data: &Observations, df: f64) -> f64 {
    let steadiest =
        (0..data.x.width()).map(|column| order::steadiness(data, column)).fold(0.0, f64::max);
    steadiest.powi(2) * df.powf(1.0 / data.x.width() as f64)
}

pub(super) struct Tuner<'r> {
    ridge: &'r Ridge,
    sample: Arc<Sample>,
    /// The last problem, whose decomposition serves any holdout.
    current: Option<AnyProblem>,
    pub kernel: Kernel,
    pub gamma_wall: Option<Wall>,
    pub evaluations: usize,
    pub by_likelihood: bool,
}

impl<'r> Tuner<'r> {
    pub fn new(ridge: &'r Ridge, sample: Arc<Sample>) -> Self {
        let kernel = ridge.kernel;
        let is_open = ridge.holdout.is_none() && ridge.alpha.is_none();
        let by_likelihood = is_open && likelihood::is_needed(&sample.data);
        Self {
            ridge,
            sample,
            current: None,
            kernel,
            gamma_wall: None,
            evaluations: 0,
            by_likelihood,
        }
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
        let (tuned, most_df) = self.tune_on_path()?;
        let before = tuned.evaluations;
        let tuned = self.problem()?.refine(tuned)?;
        self.evaluations += tuned.evaluations - before;
        tuned.restrained(most_df)
    }

    /// With the most degrees of freedom that the fit may have.
    fn tune_on_path(&mut self) -> Result<(Tuned, f64)> {
        let (data, free) = (&self.sample.data.clone(), |tuned| (tuned, f64::MAX));
        if let Some(holdout) = self.ridge.holdout {
            return self.tune_with(holdout).map(free);
        }
        if data.arrangement == Arrangement::Clustered {
            return self.tune_with(Holdout::Cluster).map(free);
        }
        let by_rows = self.tune_with(Holdout::Row)?;
        if self.by_likelihood || !data.is_in_time_order() || data.rows() < FEWEST_ROWS {
            return Ok(free(by_rows));
        }
        // A rough fit can absorb serial correlation without a trace, so stiffer ones are seen too.
        let penalties = by_rows.stiffer_penalties();
        let process = likeliest_errors(
            data,
            penalties.into_iter().map(|own| trial(&self.sample, &by_rows.path, own)),
        )?;
        if process.is_independent() {
            return Ok(free(by_rows));
        }
        drop(by_rows);
        // A rough kernel bridges a block as well whether or not it follows the errors between blocks.
        let block = block_for(data, &process);
        let resolved =
            if order::is_trend(data) { data.rows() as f64 / (block + 1) as f64 } else { f64::MAX };
        let most = resolved.min(spare_df(data)) + (self.sample.x.width() + 1) as f64;
        Ok((self.tune_with(Holdout::Block(block))?, most))
    }

    fn tune_with(&mut self, holdout: Holdout) -> Result<Tuned> {
        if self.ridge.tunes_gamma || (self.by_likelihood && self.ridge.has_usual_gamma) {
            self.search_gamma(holdout)?;
            // The widest kernel is all but a straight line, which is an ordinary outcome there.
            self.gamma_wall =
                self.gamma_wall.filter(|&wall| !self.by_likelihood || wall == Wall::Upper);
        }
        self.tune_penalty(holdout)
    }

    fn tune_penalty(&mut self, holdout: Holdout) -> Result<Tuned> {
        let alpha = self.ridge.alpha;
        let mut tuned = self.problem()?.tune(holdout, alpha)?;
        if self.by_likelihood {
            let sample = &*self.sample;
            let criterion =
                |alpha| Ok(trial(sample, &tuned.path, alpha)?.criterion(&sample.data, false));
            (tuned.alpha, tuned.criterion, tuned.wall) = tuned.path.minimum(&criterion, 23)?.0;
            tuned.is_searched = false;
        }
        self.evaluations += tuned.evaluations;
        Ok(tuned)
    }

    /// Each γ costs a decomposition, so a coarse grid is followed by a few halvings of its step.
    fn search_gamma(&mut self, holdout: Holdout) -> Result<()> {
        let mut best = (f64::INFINITY, 0.0);
        // If the narrowest kernel is to be refused, that should not wait for all the others.
        if self.sample.rows() > problem::MOST_EXACT_ROWS {
            self.set_gamma(f64::from(*GAMMA_POWERS.end()));
            self.problem()?;
        }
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

fn trial(sample: &Sample, path: &Path, alpha: f64) -> Result<Trial> {
    let (residuals, df) = (sample.unweighted(&(path.residuals)(alpha)?), path.effective_df(alpha));
    Ok(Trial { residuals, df, df_in_time: df_in_time(&sample.data, df) })
}
