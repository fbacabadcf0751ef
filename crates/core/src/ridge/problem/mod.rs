//! A kernel and its training rows before the penalty is known: how to tune it, and which solver to
//! use, within the memory that there is.

mod exact;
mod on_features;

use std::sync::Arc;

use exact::Exact;
pub(super) use exact::MOST_EXACT_ROWS;
use on_features::OnFeatures;

use super::basis::{Basis, MOST_MONOMIALS};
use super::features::Features;
use super::holdout::Holdout;
use super::kernel::Kernel;
use super::sample::Sample;
use super::solvers::AnySolver;
use super::tuning::Tuned;
use super::{Approximation, Ridge, SolverChoice};
use crate::base::error::Result;
use crate::inference::Family;

/// The primal form is used from this many rows, if it has at most half as many terms.
const PRIMAL_FROM: usize = 500;

/// The rows from which a lattice is the quicker, in one axis and in two.
const LATTICE_FROM: [usize; 2] = [2501, 20_000];
/// For each row. A smaller penalty would leave directions to the rows that a lattice has dropped.
const LEAST_PENALTY: f64 = 1e-11;

pub(super) type AnyProblem = Box<dyn Problem>;

pub(super) trait Problem {
    /// At the given penalty, or else at the best one.
    fn tune(&mut self, holdout: Holdout, alpha: Option<f64>) -> Result<Tuned>;

    /// Settles a searched penalty where its path is a poor likeness of the kernel.
    fn refine(&mut self, tuned: Tuned) -> Result<Tuned> {
        Ok(tuned)
    }

    fn solver(&mut self, alpha: f64, holdout: Holdout) -> Result<AnySolver>;

    /// Another solver to try when the first has not converged.
    fn fallback(&mut self, _alpha: f64) -> Option<Result<AnySolver>> {
        None
    }

    /// What stands in for leaving out each row.
    fn row_holdout(&self) -> Holdout {
        Holdout::Row
    }
}

pub(super) fn pose(ridge: &Ridge, kernel: Kernel, sample: Arc<Sample>) -> Result<AnyProblem> {
    let (rows, axes) = (sample.rows(), sample.x.width());
    let features = match ridge.approximation {
        Some(Approximation::Fourier { count, seed }) => {
            let compression = if count > rows { 4.0 * rows as f64 } else { 0.0 };
            let extra = (compression + axes as f64) * count as f64;
            sample.budget.claim(OnFeatures::doubles(&sample, count, count.min(rows)) + extra)?;
            let gamma = kernel.gamma().unwrap_or(1.0);
            Features::new(sample, Basis::waves(count, axes, gamma, seed))
        }
        Some(Approximation::Landmarks { count, seed }) => {
            let count = count.min(rows);
            let choosing = (Features::candidates(rows, count) + 2 * count) as f64 * count as f64;
            sample.budget.claim(OnFeatures::doubles(&sample, count, count).max(choosing))?;
            Features::on_landmarks(sample, kernel, count, seed)?
        }
        None => match primal_form(ridge, kernel, &sample) {
            Some(basis) => {
                sample.budget.claim(OnFeatures::doubles(&sample, basis.len(), basis.len()))?;
                Features::new(sample, basis)
            }
            None => match on_lattice(ridge, kernel, &sample)? {
                Some(features) => features,
                None => return Ok(Box::new(Exact::new(ridge, kernel, sample)?)),
            },
        },
    };
    Ok(Box::new(OnFeatures::new(features)?))
}

fn on_lattice(ridge: &Ridge, kernel: Kernel, sample: &Arc<Sample>) -> Result<Option<Features>> {
    let (rows, Kernel::Rbf { gamma }) = (sample.rows(), kernel) else { return Ok(None) };
    let applies = ridge.solver == SolverChoice::Auto
        && LATTICE_FROM.get(sample.x.width() - 1).is_some_and(|&least| rows >= least)
        && ridge.alpha.is_none_or(|alpha| alpha >= LEAST_PENALTY * rows as f64);
    if applies { Features::on_lattice(sample, gamma) } else { Ok(None) }
}

fn primal_form(ridge: &Ridge, kernel: Kernel, sample: &Sample) -> Option<Basis> {
    // Without a penalty there are no dual coefficients to report.
    let applies = ridge.solver == SolverChoice::Auto && ridge.alpha != Some(0.0);
    let most = (sample.rows() / 2).min(MOST_MONOMIALS);
    // A likelihood with a tiny penalty would lose its digits in the dual form.
    (applies && (sample.rows() >= PRIMAL_FROM || ridge.family != Family::Gaussian))
        .then(|| Basis::monomials(kernel, sample.x.width(), most))
        .flatten()
}
