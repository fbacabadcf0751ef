//! The criterion as a function of the penalty, and its minimum.

use crate::base::error::{Error, Result};
use crate::base::job;
use crate::optimize::{Search, Wall};
use crate::ridge::holdout::Holdout;

/// The criterion of a fit that rounding error has swamped. It is finite, to stay comparable.
const UNUSABLE: f64 = 1e300;

pub(in crate::ridge) type OfPenalty<T> = Box<dyn Fn(f64) -> Result<T> + Send + Sync>;

/// A penalty, its criterion, and any wall that it is at.
type Minimum = (f64, f64, Option<Wall>);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::ridge) enum Fidelity {
    Exact,
    /// A cheaper criterion of the same model stands in, and is the one reported.
    StandIn,
    /// The criterion of a low-rank model, which the solver can check.
    Surrogate,
    /// The same, but the penalty has been settled by solves with the kernel itself.
    Refined,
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

    /// The least penalty above `from`, to a tenth, that leaves no more than `df`.
    fn penalty_for(&self, df: f64, from: f64) -> f64 {
        let (low, high) = self.walls();
        let mut alpha = from.max(low.exp());
        while self.effective_df(alpha) > df && alpha < high.exp() {
            alpha *= 1.1;
        }
        alpha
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
        // Four points a decade, or two where each costs a factorization for every row.
        let points = if self.holdout.is_grouped() { 23 } else { 45 };
        let ((alpha, criterion, wall), evaluations) = self.minimum(&self.criterion, points)?;
        Ok(Tuned { path: self, alpha, wall, criterion, is_searched: true, evaluations })
    }

    /// With the number of evaluations.
    pub fn minimum(
        &self,
        criterion: &(dyn Fn(f64) -> Result<f64> + Sync),
        points: usize,
    ) -> Result<(Minimum, usize)> {
        let criterion = |point: &[f64]| {
            job::checkpoint()?;
            comparable(criterion(point[0].exp()))
        };
        let (low, high) = self.walls();
        let mut search = Search::new(&criterion, low, high, 0.0);
        let best = search.minimize_line(points)?;
        Ok((
            (best.point[0].exp(), best.value, search.wall(best.point[0])),
            search.evaluations.len(),
        ))
    }
}

impl Tuned {
    /// Its own penalty and higher ones, each of which halves the degrees of freedom, down to two.
    pub fn stiffer_penalties(&self) -> Vec<f64> {
        let halved = |&alpha: &f64| {
            let df = self.path.effective_df(alpha);
            (df > 4.0).then(|| self.path.penalty_for(df / 2.0, alpha))
        };
        std::iter::successors(Some(self.alpha), halved).take(32).collect()
    }

    /// Raises a searched penalty until no more than `df` are left.
    pub fn restrained(mut self, df: f64) -> Result<Self> {
        if self.is_searched && self.path.effective_df(self.alpha) > df {
            self.alpha = self.path.penalty_for(df, self.alpha);
            self.criterion = comparable((self.path.criterion)(self.alpha))?;
            (self.wall, self.is_searched, self.evaluations) = (None, false, self.evaluations + 1);
        }
        Ok(self)
    }
}
