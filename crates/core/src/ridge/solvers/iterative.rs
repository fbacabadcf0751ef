//! Conjugate gradients on the exact kernel, which need not be stored.
//!
//! The preconditioner is `P = F Fᵀ + D + αI`, a low-rank factor with the diagonal that it leaves.
//! That is ridge on the features `F`, with each row damped by `√(α / (α + d))`. It also estimates
//! the diagonal of the inverse, which random probes then correct.

use std::ops::Range;
use std::sync::Arc;

use faer::{Mat, MatRef, Par};
use rayon::prelude::*;

use super::conjugate::{self, Goal, System};
use super::probes::{PRECISION, Probes};
use super::{AnySolver, PrimalSolver, Solution, Solver};
use crate::base::error::Result;
use crate::linalg::decompose::Cholesky;
use crate::linalg::matrix::{Dense, STRIP, column, dot, pieces, scale_rows, threads};
use crate::linalg::thin::{add_product, add_transposed};
use crate::ridge::basis::{Basis, Triangle};
use crate::ridge::factor::Factor;
use crate::ridge::features::{Features, Sums};
use crate::ridge::holdout::{Holdout, Inverse, mean_square, without_each_row};
use crate::ridge::kernel::Kernel;
use crate::ridge::sample::Sample;

const EXACT: Goal = Goal::Residual(1e-10);
/// For probes, and for y while the penalty is sought. Their errors enter only as squares.
const ROUGH: Goal = Goal::Residual(1e-2);
/// For the weights behind a standard error, and for the solve that corrects their estimates.
const WEIGHTS: Goal = Goal::Step(3e-3);
const CORRECTING: Goal = Goal::Residual(1e-5);
/// The first probes travel with y, and the others in batches.
const FIRST_PROBES: usize = 3;
const PROBES_AT_A_TIME: usize = 48;
/// Up to this many rows, bands and all standard errors come from exact solves.
const EXACT_BANDS_UP_TO: usize = 3000;
/// Beyond, from the factor, if it misses less than this many degrees of freedom per pivot.
const FAITHFUL: f64 = 0.1;

/// A factor that has stopped growing, and the kernel itself if that is stored.
pub(in crate::ridge) struct LowRank {
    columns: Arc<Dense>,
    pivots: Vec<usize>,
    remainder: Vec<f64>,
    trace: f64,
    triangle: Option<Arc<Triangle>>,
}

impl LowRank {
    pub fn new(factor: &Factor, triangle: Option<Arc<Triangle>>) -> Self {
        Self {
            triangle,
            columns: Arc::clone(&factor.columns),
            pivots: factor.pivots.clone(),
            remainder: factor.remainder.clone(),
            trace: factor.trace,
        }
    }
}

pub(in crate::ridge) struct IterativeSolver {
    sample: Arc<Sample>,
    kernel: Kernel,
    basis: Basis,
    factor: Arc<LowRank>,
    alpha: f64,
    damping: Vec<f64>,
    cholesky: Cholesky,
}

impl IterativeSolver {
    pub fn new(
        sample: Arc<Sample>,
        kernel: Kernel,
        factor: Arc<LowRank>,
        alpha: f64,
    ) -> Result<Self> {
        let damping: Vec<f64> =
            factor.remainder.iter().map(|left| (alpha / (alpha + left)).sqrt()).collect();
        let features = |rows| damped(&factor, &damping, rows);
        let sums = Sums::over(&sample.strips(), factor.pivots.len(), features, &sample.y)?;
        let cholesky = Cholesky::new(sums.gram, alpha, threads())?;
        let basis = Basis::Kernel { kernel, centres: Arc::clone(&sample.x) };
        Ok(Self { sample, kernel, basis, factor, alpha, damping, cholesky })
    }

    /// The degrees of freedom that the factor could be missing.
    fn missed(&self) -> f64 {
        self.damping.iter().map(|damping| 1.0 - damping * damping).sum()
    }

    /// `α P⁻¹`, but for a factor of `damping` on each side.
    fn with_inverse<T>(&self, work: impl FnOnce(Inverse) -> T) -> T {
        let root = |rows| {
            let mut features = damped(&self.factor, &self.damping, rows);
            self.cholesky.whiten(features.as_mut().transpose_mut(), Par::Seq);
            features
        };
        work(Inverse { root: &root, complement_of: Some(self.factor.pivots.len()) })
    }

    /// Unless it `is_final`, it rests on a rough solve and the first probes alone. Those are the
    /// same at every penalty, so their error hardly moves a minimum.
    fn solution(&self, is_final: bool) -> Result<Solution> {
        let mut slack = self.with_inverse(|inverse| inverse.diagonal(&self.sample))?;
        for (slack, damping) in slack.iter_mut().zip(&self.damping) {
            *slack = slack.max(f64::EPSILON) * damping * damping;
        }
        let (rows, total) = (slack.len() as f64, slack.iter().sum::<f64>());
        let is_close = is_final && self.missed() <= PRECISION * (rows - total).min(0.1 * total);
        let mut probes = Probes::new(slack, &self.damping);
        let (first, goal) =
            (if is_close { 0 } else { FIRST_PROBES }, if is_final { EXACT } else { ROUGH });
        let dual = self.probe(&mut probes, first, Some((&self.sample.y, goal)))?;
        while is_final && let needed @ 1.. = probes.still_needed(&dual) {
            let batch = PROBES_AT_A_TIME.min(self.factor.pivots.len() / 8);
            self.probe(&mut probes, needed.min(batch).max(FIRST_PROBES), None)?;
        }
        let (effective_df, slack) = probes.results();
        let diagonal = slack.iter().map(|slack| slack / self.alpha).collect();
        let solution = Solution::of_dual(&self.sample, self.alpha, dual, diagonal);
        Ok(Solution { effective_df, is_exact: false, ..solution })
    }

    pub fn rough_criterion(&self, holdout: Holdout) -> Result<f64> {
        Ok(mean_square(&self.held_out(&self.solution(false)?, holdout)?))
    }

    /// Solves for some more probes, and beside them for `right`, if given.
    fn probe(
        &self,
        probes: &mut Probes,
        count: usize,
        right: Option<(&[f64], Goal)>,
    ) -> Result<Vec<f64>> {
        let (mut columns, mut goals) = (probes.draw(count), vec![ROUGH; count]);
        let approximate = self.precondition(columns.as_ref());
        if let Some((right, goal)) = right {
            columns.resize_with(right.len(), count + 1, |row, _| right[row]);
            goals.push(goal);
        }
        let solved = conjugate::solve(self, &columns, &goals)?;
        let gaps = (solved.subcols(0, count) - approximate) * self.alpha;
        probes.record(columns.subcols(0, count), gaps.as_ref());
        Ok(right.map_or(Vec::new(), |_| solved.col_as_slice(count).to_vec()))
    }
}

fn damped(factor: &LowRank, damping: &[f64], rows: Range<usize>) -> Mat<f64> {
    let mut features = factor.columns.view().get(rows.clone(), ..).to_owned();
    scale_rows(features.as_mut(), &damping[rows]);
    features
}

impl System for IterativeSolver {
    fn norm(&self) -> f64 {
        self.factor.trace + self.alpha
    }

    fn apply(&self, columns: MatRef<f64>) -> Result<Mat<f64>> {
        let Sample { x, roots, .. } = &*self.sample;
        let mut weighted = columns.to_owned();
        scale_rows(weighted.as_mut(), roots);
        let mut images =
            self.basis.symmetric_times(x, self.factor.triangle.as_deref(), weighted.as_ref())?;
        scale_rows(images.as_mut(), roots);
        Ok(images + columns * self.alpha)
    }

    fn precondition(&self, columns: MatRef<f64>) -> Mat<f64> {
        let shares: Vec<f64> = self.damping.iter().map(|damping| damping * damping).collect();
        let (factor, mut damped) = (self.factor.columns.view(), columns.to_owned());
        scale_rows(damped.as_mut(), &shares);
        let mut weights = Mat::zeros(factor.ncols(), columns.ncols());
        weights.par_row_chunks_mut(64).zip(factor.par_col_chunks(64)).for_each(
            |(mut out, factor)| {
                for rows in pieces(0..factor.nrows(), 4 * STRIP) {
                    add_transposed(
                        out.as_mut(),
                        factor.get(rows.clone(), ..),
                        damped.get(rows, ..),
                    );
                }
            },
        );
        self.cholesky.solve_in_place(weights.as_mut(), Par::Seq);
        let (mut left, weights) = (columns / self.alpha, weights / -self.alpha);
        left.par_row_chunks_mut(2 * STRIP)
            .zip(factor.par_row_chunks(2 * STRIP))
            .for_each(|(out, factor)| add_product(out, factor, weights.as_ref()));
        scale_rows(left.as_mut(), &shares);
        left
    }
}

impl Solver for IterativeSolver {
    fn name(&self) -> &'static str {
        "iterative"
    }

    fn basis(&self) -> &Basis {
        &self.basis
    }

    fn at(&self, alpha: f64) -> Result<AnySolver> {
        let (sample, factor) = (Arc::clone(&self.sample), Arc::clone(&self.factor));
        Ok(Box::new(Self::new(sample, self.kernel, factor, alpha)?))
    }

    fn rounding(&self) -> f64 {
        1e4 * f64::EPSILON * self.factor.trace
    }

    fn fit(&self) -> Result<Solution> {
        self.solution(true)
    }

    fn held_out(&self, solution: &Solution, holdout: Holdout) -> Result<Vec<f64>> {
        let (dual, diagonal) = solution.dual.as_ref().expect("this solver made the solution");
        if !holdout.is_grouped() {
            return Ok(without_each_row(dual, diagonal, holdout));
        }
        // What a row loses by the absence of its neighbours is measured in the preconditioner.
        let own = self.precondition(column(&self.sample.y));
        let scaled = own.col_as_slice(0).iter().zip(&self.damping);
        let residuals: Vec<f64> = scaled.map(|(c, damping)| self.alpha * c / damping).collect();
        let errors = |holdout| self.with_inverse(|i| i.held_out(&self.sample, &residuals, holdout));
        let (grouped, alone) = (errors(holdout)?, errors(Holdout::Row)?);
        let error = |i: usize| dual[i] / diagonal[i] + (grouped[i] - alone[i]) / self.damping[i];
        Ok((0..dual.len()).map(error).collect())
    }

    fn row_weights(&self, mut functionals: Mat<f64>) -> Result<Mat<f64>> {
        scale_rows(functionals.as_mut(), &self.sample.roots);
        let goals = vec![EXACT; functionals.ncols()];
        let mut weights = conjugate::solve(self, &functionals, &goals)?;
        scale_rows(weights.as_mut(), &self.sample.roots);
        Ok(weights)
    }

    /// With rough solutions `w` and `c` for a functional `b` and the values `v`, the sum
    /// `w'v + (b - Gw)'c` errs only by the product of their residuals.
    fn weights_for(&self, mut functionals: Mat<f64>, values: &[f64]) -> Result<Mat<f64>> {
        let (count, roots, rooted) =
            (functionals.ncols(), &self.sample.roots, self.sample.rooted(values));
        if values.len() <= EXACT_BANDS_UP_TO {
            return self.row_weights(functionals);
        }
        scale_rows(functionals.as_mut(), roots);
        functionals.resize_with(values.len(), count + 1, |row, _| rooted[row]);
        let goals = [vec![WEIGHTS; count], vec![CORRECTING]].concat();
        let mut weights = conjugate::solve(self, &functionals, &goals)?;
        let dual = weights.col_as_slice(count).to_vec();
        let (image, size) =
            (self.apply(column(&dual))?, dot(&rooted, &rooted).max(f64::MIN_POSITIVE));
        weights.truncate(values.len(), count);
        for index in 0..count {
            let own = weights.col_as_slice_mut(index);
            let missed =
                dot(functionals.col_as_slice(index), &dual) - dot(own, image.col_as_slice(0));
            own.iter_mut()
                .zip(&rooted)
                .for_each(|(weight, value)| *weight += missed / size * value);
        }
        scale_rows(weights.as_mut(), roots);
        Ok(weights)
    }

    fn low_rank_form(&self) -> Result<Option<PrimalSolver>> {
        let (sample, pivots) = (Arc::clone(&self.sample), &self.factor.pivots);
        if sample.rows() <= EXACT_BANDS_UP_TO || self.missed() > FAITHFUL * pivots.len() as f64 {
            return Ok(None);
        }
        let features = Features::among(sample, self.kernel, pivots, pivots.len(), 0)?;
        let sums = features.all_sums()?;
        PrimalSolver::new(Arc::new(features), Arc::new(sums), self.alpha).map(Some)
    }
}
