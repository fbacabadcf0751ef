//! The criterion as a function of the penalty, and its minimum.

use crate::base::error::{Error, Result};
use crate::base::job;
use crate::optimize::{Search, Wall};
use crate::ridge::holdout::Holdout;

/// The criterion of a fit that rounding error has swamped. It is finite, to stay comparable.
const UNUSABLE: f64 = 1e300;

pub(in crate::ridge) type OfPenalty<T> = Box<dyn Fn(f64) -> Result<T> + Send + Sync>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::ridge) enum Fidelity {
    Exact,
    /// A cheaper criterion of the same model stands in, and is the one reported.
    StandIn,
    /// The criterion of a low-rank model, which the solver can check.
    Surrogate,
}

pub(in crate::ridge) struct Path {
    pub holdout: Holdout,
    pub fidelity: Fidelity,
    pub eigenvalues: Vec<f64>,
    pub criterion: OfPenalty<f64>,
    pub residuals: OfPenalty<Vec<f64>>,
}

pub(in crate::ridge) struct Tuned {
    pub path: Path,
    pub alpha: f64,
    pub wall: Option<Wall>,
    pub criterion: f64,
    /// Whether `alpha` is the minimum that a search found.
    pub is_searched: bool,
    pub evaluations: usize,
}

pub(super) fn comparable(criterion: Result<f64>) -> Result<f64> {
    match criterion {
        Ok(value) if value < UNUSABLE => Ok(value),
        Ok(_) | Err(Error::NotPositiveDefinite) => Ok(UNUSABLE),
        Err(error) => Err(error),
    }
}

impl Path {
    fn largest_eigenvalue(&self) -> f64 {
        self.eigenvalues[self.eigenvalues.len() - 1]
    }

    /// The logarithms of the smallest penalty that leaves the fit eight digits, and of one at which
    /// the fit has vanished.
    pub fn walls(&self) -> (f64, f64) {
        ((1e-8 * self.largest_eigenvalue()).ln(), (1e3 * self.largest_eigenvalue()).ln())
    }

    pub fn effective_df(&self, alpha: f64) -> f64 {
        self.eigenvalues.iter().map(|value| value / (value + alpha)).sum()
    }

    /// At the given penalty, or else at the best one.
    pub fn tune(self, alpha: Option<f64>) -> Result<Tuned> {
        if self.largest_eigenvalue() < 1e-140 {
            return Err(Error::NotPositiveDefinite);
        }
        if let Some(alpha) = alpha {
            let criterion = comparable((self.criterion)(alpha))?;
            return Ok(Tuned {
                path: self,
                alpha,
                wall: None,
                criterion,
                is_searched: false,
                evaluations: 1,
            });
        }
        let criterion = |point: &[f64]| {
            job::checkpoint()?;
            comparable((self.criterion)(point[0].exp()))
        };
        let (low, high) = self.walls();
        let mut search = Search::new(&criterion, low, high, 0.0);
        // Four points a decade, or two where each costs a factorization for every row.
        let best = search.minimize_line(if self.holdout.is_grouped() { 23 } else { 45 })?;
        let (wall, evaluations) = (search.wall(best.point[0]), search.evaluations.len());
        Ok(Tuned {
            path: self,
            alpha: best.point[0].exp(),
            wall,
            criterion: best.value,
            is_searched: true,
            evaluations,
        })
    }
}

impl Tuned {
    /// A rough kernel bridges a block about as well whether or not it interpolates the other rows.
    /// So this raises a searched penalty until `df` are left, while that costs next to nothing.
    pub fn smoothed_towards(mut self, df: f64) -> Result<Self> {
        const STEP: f64 = 1.5;
        const AS_GOOD: f64 = 1.1;
        let (highest, may_move) = (AS_GOOD * self.criterion, self.is_searched);
        while may_move && self.path.effective_df(self.alpha) > df {
            let criterion = comparable((self.path.criterion)(STEP * self.alpha))?;
            self.evaluations += 1;
            if criterion > highest {
                break;
            }
            (self.alpha, self.criterion) = (STEP * self.alpha, criterion);
            (self.wall, self.is_searched) = (None, false);
        }
        Ok(self)
    }
}
