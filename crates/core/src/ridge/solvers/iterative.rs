//! Conjugate gradients on the exact kernel, which need not be stored.
//!
//! The preconditioner is `P = F Fᵀ + D + αI`, a low-rank factor with the diagonal that it leaves.
//! That is ridge on the features `F`, with each row damped by `√(α / (α + d))`. It also estimates
//! the diagonal of the inverse, which random probes then correct. Where such a factor is poor, a
//! rough factorization of the whole kernel preconditions in its place.

use std::ops::Range;
use std::sync::Arc;

use faer::{Mat, MatRef, Par};
use rayon::prelude::*;

use super::conjugate::{self, Goal, System};
use super::probes::{Probes, precision};
use super::whole::{FIVE_DIGITS, THREE_DIGITS};
use super::{AnySolver, PrimalSolver, Solution, Solver, Whole};
use crate::base::error::Result;
use crate::linalg::decompose::Cholesky;
use crate::linalg::matrix::{Dense, STRIP, column, dot, pieces, scale_rows, threads};
use crate::linalg::thin::{add_product, add_transposed};
use crate::ridge::basis::Basis;
use crate::ridge::factor::Factor;
use crate::ridge::features::{Features, Sums};
use crate::ridge::holdout::{Holdout, Inverse, mean_square, without_each_row};
use crate::ridge::kernel::Kernel;
use crate::ridge::sample::Sample;

/// For y, and for the weights of an estimate, whose gentler penalty magnifies what is left.
const EXACT: Goal = Goal::Residual(5e-10);
const EXACT_WEIGHTS: Goal = Goal::Residual(3e-11);
/// For probes, and for y while the penalty is sought. Their errors enter only as squares.
const ROUGH: Goal = Goal::Residual(1e-2);
/// For the weights behind a standard error, and for the solve that corrects their estimates.
const WEIGHTS: Goal = Goal::Step(3e-3);
const CORRECTING: Goal = Goal::Residual(1e-4);
/// The first probes travel with y: a few, or more if the factor is poor. The others go in batches.
const FEWEST_PROBES: usize = 3;
const FIRST_PROBES: usize = 15;
const PROBES_AT_A_TIME: usize = 48;
/// Up to this many rows, bands and all standard errors come from exact solves.
const EXACT_BANDS_UP_TO: usize = 3000;
/// Beyond, from the factor, if it misses less than this many degrees of freedom per pivot.
const FAITHFUL: f64 = 0.1;

/// A factor that has stopped growing, and any factorization of the whole kernel.
pub(in crate::ridge) struct LowRank {
    columns: Arc<Dense>,
    pivots: Vec<usize>,
    remainder: Vec<f64>,
    trace: f64,
    whole: Option<Arc<Whole>>,
}

impl LowRank {
    pub fn new(factor: &Factor, whole: Option<Arc<Whole>>) -> Self {
        Self {
            whole,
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

    /// Probes that start from the preconditioner's own diagonal, and whether that is close enough.
    fn probes(&self) -> Result<(Probes, bool)> {
        let mut slack = self.with_inverse(|inverse| inverse.diagonal(&self.sample))?;
        for (slack, damping) in slack.iter_mut().zip(&self.damping) {
            *slack = slack.max(f64::EPSILON) * damping * damping;
        }
        let (rows, total) = (slack.len() as f64, slack.iter().sum::<f64>());
        let is_close = self.missed() <= precision(slack.len()) * (rows - total).min(0.1 * total);
        Ok((Probes::new(slack, &self.damping), is_close))
    }

    fn solution(&self, (effective_df, slack): (f64, Vec<f64>), dual: Vec<f64>) -> Solution {
        let diagonal = slack.iter().map(|slack| slack / self.alpha).collect();
        let solution = Solution::of_dual(&self.sample, self.alpha, dual, diagonal);
        Solution { effective_df, is_exact: false, ..solution }
    }

    /// From rough solves and a few probes. Those have the same signs at every penalty, so their
    /// error hardly moves a minimum.
    pub fn rough_criteria(solvers: &[Self], holdout: Holdout) -> Result<Vec<f64>> {
        let mut probes: Vec<Probes> =
            solvers.iter().map(|own| Ok(own.probes()?.0)).collect::<Result<_>>()?;
        let duals = Self::probe(solvers, &mut probes, FEWEST_PROBES, Some(ROUGH))?;
        let criterion = |((solver, probes), dual): ((&Self, &Probes), _)| {
            Ok(mean_square(&solver.held_out(&solver.solution(probes.pooled(), dual), holdout)?))
        };
        solvers.iter().zip(&probes).zip(duals).map(criterion).collect()
    }

    /// Solves at each penalty for some more probes and, given a goal for it, for y.
    fn probe(
        solvers: &[Self],
        probes: &mut [Probes],
        count: usize,
        of_y: Option<Goal>,
    ) -> Result<Vec<Vec<f64>>> {
        let (y, goals) =
            (&solvers[0].sample.y, Vec::from_iter(vec![ROUGH; count].into_iter().chain(of_y)));
        let (each, drawn) =
            (goals.len(), Vec::from_iter(probes.iter_mut().map(|own| own.draw(count))));
        let columns =
            Mat::from_fn(y.len(), each * solvers.len(), |row, place| match place % each {
                own if own < count => drawn[place / each][(row, own)],
                _ => y[row],
            });
        let solved = Penalties::of(solvers, each).solve(&columns, &goals.repeat(solvers.len()))?;
        for (index, (solver, drawn)) in solvers.iter().zip(&drawn).enumerate() {
            let gaps = (solved.subcols(index * each, count) - solver.precondition(drawn.as_ref()))
                * solver.alpha;
            probes[index].record(drawn.as_ref(), gaps.as_ref());
        }
        let dual = |index: usize| solved.col_as_slice(index * each + count).to_vec();
        Ok((0..solvers.len()).filter(|_| of_y.is_some()).map(dual).collect())
    }

    fn alone(&self) -> Penalties<'_> {
        Penalties::of(std::slice::from_ref(self), usize::MAX)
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

fn damped(factor: &LowRank, damping: &[f64], rows: Range<usize>) -> Mat<f64> {
    let mut features = factor.columns.view().get(rows.clone(), ..).to_owned();
    scale_rows(features.as_mut(), &damping[rows]);
    features
}

/// One kernel at several penalties, which share each product with it. Each has so many columns.
struct Penalties<'a> {
    solvers: &'a [IterativeSolver],
    each: usize,
    /// For the series of a factorization of the whole kernel.
    tolerance: f64,
}

impl<'a> Penalties<'a> {
    fn of(solvers: &'a [IterativeSolver], each: usize) -> Self {
        Self { solvers, each, tolerance: FIVE_DIGITS }
    }

    /// A factorization of the whole kernel meets the rough goals by itself.
    fn solve(&self, right: &Mat<f64>, goals: &[Goal]) -> Result<Mat<f64>> {
        let is_served = |own: &IterativeSolver| {
            own.factor.whole.as_ref().is_some_and(|whole| whole.serves(own.alpha))
        };
        if !self.solvers.iter().all(is_served) {
            return conjugate::solve(self, right, goals);
        }
        let places = Vec::from_iter(0..goals.len());
        let rough = Self { tolerance: THREE_DIGITS, ..*self };
        let mut solution = rough.precondition(right.as_ref(), &places)?;
        let is_fine = |goal: &Goal| matches!(*goal, Goal::Residual(share) if share < FIVE_DIGITS);
        if goals.iter().any(is_fine) {
            let loosened = |goal: &Goal| if is_fine(goal) { *goal } else { Goal::Residual(1.0) };
            let goals = Vec::from_iter(goals.iter().map(loosened));
            solution = conjugate::improve(self, right, solution, &goals)?;
        }
        Ok(solution)
    }
}

impl System for Penalties<'_> {
    fn norm(&self) -> f64 {
        self.solvers.iter().map(|own| own.factor.trace + own.alpha).fold(0.0, f64::max)
    }

    fn apply(&self, columns: MatRef<f64>, places: &[usize]) -> Result<Mat<f64>> {
        let IterativeSolver { sample, basis, .. } = &self.solvers[0];
        let mut weighted = columns.to_owned();
        scale_rows(weighted.as_mut(), &sample.roots);
        let mut images = basis.symmetric_times(&sample.x, weighted.as_ref())?;
        scale_rows(images.as_mut(), &sample.roots);
        let alpha = |index: usize| self.solvers[places[index] / self.each].alpha;
        Ok(images
            + Mat::from_fn(columns.nrows(), places.len(), |row, own| {
                alpha(own) * columns[(row, own)]
            }))
    }

    fn precondition(&self, columns: MatRef<f64>, places: &[usize]) -> Result<Mat<f64>> {
        let (mut results, mut first) = (Mat::zeros(columns.nrows(), places.len()), 0);
        for run in places.chunk_by(|a, b| a / self.each == b / self.each) {
            let (solver, own) =
                (&self.solvers[run[0] / self.each], columns.subcols(first, run.len()));
            let own = match &solver.factor.whole {
                Some(whole) => whole.solve(own, solver.alpha, self.tolerance)?,
                None => solver.precondition(own),
            };
            results.subcols_mut(first, run.len()).copy_from(own);
            first += run.len();
        }
        Ok(results)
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
        let ((probes, is_close), alone) = (self.probes()?, std::slice::from_ref(self));
        let (mut probes, batch) = ([probes], PROBES_AT_A_TIME.min(self.factor.pivots.len() / 8));
        let first = match self.missed() > FAITHFUL * self.factor.pivots.len() as f64 {
            true => FIRST_PROBES.min(batch).max(FEWEST_PROBES),
            false => FEWEST_PROBES * usize::from(!is_close),
        };
        let dual = Self::probe(alone, &mut probes, first, Some(EXACT))?.remove(0);
        while let needed @ 1.. = probes[0].still_needed(&dual) {
            Self::probe(alone, &mut probes, needed.min(batch).max(FEWEST_PROBES), None)?;
        }
        Ok(self.solution(probes[0].results(), dual))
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
        let goals = vec![EXACT_WEIGHTS; functionals.ncols()];
        let mut weights = self.alone().solve(&functionals, &goals)?;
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
        let mut weights = self.alone().solve(&functionals, &goals)?;
        let dual = weights.col_as_slice(count).to_vec();
        let (image, size) = (
            self.alone().apply(column(&dual), &[0])?,
            dot(&rooted, &rooted).max(f64::MIN_POSITIVE),
        );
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
