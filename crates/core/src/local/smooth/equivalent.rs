//! The equivalent kernel: the weight that an estimate gives each row's response.

use super::basis::{MAX_REGRESSORS, MAX_TERMS};
use super::columns::Visited;
use super::pass::{Estimates, Pass};
use super::query::Query;
use super::refit::Refit;
use super::sums::{self, Moments, chunks};
use crate::base::error::Result;
use crate::base::job;
use crate::base::simd::{Lanes, Simd, WithSimd};

/// A variance from sums is kept if it is sure to have this relative accuracy.
const VARIANCE_TOLERANCE: f64 = 1e-9;
/// So is one whose error is this small beside the mean variance of a row.
const NEGLIGIBLE_VARIANCE: f64 = 1e-22;

/// Weights are in the functionals' own scale, before their `unit`.
pub(crate) struct EquivalentKernels<'a> {
    pub pass: &'a Pass<'a>,
    pub estimates: Estimates,
}

impl<'a> EquivalentKernels<'a> {
    pub fn new(pass: &'a Pass<'a>) -> Result<Self> {
        Ok(Self { pass, estimates: pass.estimates(true)? })
    }

    /// Buffers for `weights`, which one thread reuses.
    pub fn refit(&self) -> Refit<'a> {
        Refit::new(&self.pass.query, &self.pass.functionals)
    }

    /// NaN if the estimate is not determined.
    pub fn weights(
        &self,
        refit: &mut Refit,
        target: usize,
        functional: usize,
        sources: &[usize],
    ) -> Vec<f64> {
        let query = &self.pass.query;
        if self.came_from_rows(target) {
            refit.move_to(target);
            let (listed, weights) = (&refit.neighbours.sources, refit.weights(functional));
            let weight = |source| listed.binary_search(source).map_or(0.0, |index| weights[index]);
            return sources.iter().map(weight).collect();
        }
        let polynomial = &self.polynomial(target, functional);
        let mut weights = job::width().run(Weigh { query, target, polynomial, sources });
        let usable = query.usable_at(target);
        for (weight, &source) in weights.iter_mut().zip(sources) {
            *weight = if usable(source) { *weight * query.weight(source) } else { 0.0 };
        }
        weights
    }

    /// For each functional and target, the variance under independent errors with these
    /// variances: a sum with the squared window, and so as fast as the fit.
    pub fn variances(&self, of_sources: &[f64]) -> Result<Vec<Vec<f64>>> {
        let (pass, fit) = (self.pass, &self.pass.query);
        let mut weights: Vec<f64> = of_sources
            .iter()
            .enumerate()
            .map(|(source, v)| v * fit.weight(source).powi(2))
            .collect();
        let mean = (weights.iter().sum::<f64>() / weights.len() as f64).max(f64::MIN_POSITIVE);
        weights.iter_mut().for_each(|weight| *weight /= mean);
        let window = fit.window.squared();
        let query = Query { window: &window, weights: Some(&weights), responses: &[], ..*fit };
        let ratio =
            std::array::from_fn(|a| fit.window.inverse_bandwidth[a] / window.inverse_bandwidth[a]);
        let rescale: Vec<f64> = fit.basis.monomials().iter().map(|term| term.at(&ratio)).collect();

        let width = pass.functionals.len();
        let take = |refit: &mut Refit, part: &mut Visited, moments: &Moments| {
            for (functional, column) in part.add(&moments.targets, width).iter_mut().enumerate() {
                let sandwiches = self.sandwiches(functional, &rescale, moments);
                for (&target, (variance, error)) in moments.targets.iter().zip(sandwiches) {
                    column.push(if error <= VARIANCE_TOLERANCE * variance + NEGLIGIBLE_VARIANCE {
                        mean * variance.max(0.0)
                    } else {
                        job::checkpoint()?;
                        refit.move_to(target);
                        let rows =
                            refit.weights(functional).into_iter().zip(&refit.neighbours.sources);
                        let total =
                            rows.map(|(weight, &source)| weight * weight * of_sources[source]);
                        if refit.is_determined(functional) { total.sum() } else { f64::NAN }
                    });
                }
            }
            Ok(())
        };
        let parts = sums::fold(&query, pass.engine, || self.refit(), take)?;
        Ok(Visited::merge(parts, width))
    }

    /// `a' M a` at each target of a block, with a bound on its error.
    fn sandwiches(&self, functional: usize, rescale: &[f64], moments: &Moments) -> Vec<(f64, f64)> {
        let basis = self.pass.query.basis;
        let influence = &self.estimates.influence[functional * basis.terms()..];
        let coefficients: Vec<Vec<f64>> = (influence.iter().zip(rescale))
            .map(|(column, factor)| moments.targets.iter().map(|&t| column[t] * factor).collect())
            .collect();
        let mut results = vec![(0.0, 0.0); moments.targets.len()];
        let rounding = 4.0 * basis.terms() as f64 * f64::EPSILON;
        for (row, a) in coefficients.iter().enumerate() {
            for (column, b) in coefficients[..=row].iter().enumerate() {
                let (times, sums) = (
                    if row == column { 1.0 } else { 2.0 },
                    &moments.sums[basis.product(row, column)],
                );
                for (result, ((a, b), sum)) in results.iter_mut().zip(a.iter().zip(b).zip(sums)) {
                    result.0 += times * a * b * sum;
                }
            }
            for (result, (a, scale)) in
                results.iter_mut().zip(a.iter().zip(&moments.error_scale[row]))
            {
                result.1 += rounding * a * a * scale;
            }
        }
        results
    }

    fn came_from_rows(&self, target: usize) -> bool {
        self.estimates.influence[0][target].is_nan()
    }

    fn polynomial(&self, target: usize, functional: usize) -> Vec<f64> {
        let terms = self.pass.query.basis.terms();
        let columns = &self.estimates.influence[functional * terms..][..terms];
        columns.iter().map(|column| column[target]).collect()
    }
}

/// The window's weight times a polynomial, at scattered sources.
struct Weigh<'a> {
    query: &'a Query<'a>,
    target: usize,
    polynomial: &'a [f64],
    sources: &'a [usize],
}

impl WithSimd for Weigh<'_> {
    type Output = Vec<f64>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Vec<f64> {
        const RUN: usize = 128;
        let Self { query, target, polynomial, sources } = self;
        let (basis, window) = (query.basis, query.window);
        let mut weights = vec![0.0; sources.len()];
        let (mut offsets, mut penalties) = ([[0.0; RUN]; MAX_REGRESSORS], [0.0; RUN]);
        let zero = Lanes::splat(simd, 0.0);
        let (mut terms, mut u) = ([Lanes::splat(simd, 1.0); MAX_TERMS], [zero; MAX_REGRESSORS]);
        for run in chunks(0..sources.len(), RUN) {
            for axis in 0..basis.axes {
                let (x, at) = (&query.sources().x[axis], query.targets.x[axis][target]);
                for (offset, &source) in offsets[axis].iter_mut().zip(&sources[run.clone()]) {
                    *offset = (x[source] - at) * window.inverse_bandwidth[axis];
                }
            }
            if !window.penalties.is_empty() {
                for (penalty, &source) in penalties.iter_mut().zip(&sources[run.clone()]) {
                    *penalty = -query.penalty(target, source);
                }
            }
            for start in (0..run.len()).step_by(Lanes::<S>::COUNT) {
                let (mut exponent, mut factor) = (Lanes::load(simd, &penalties[start..]), terms[0]);
                for axis in 0..basis.axes {
                    u[axis] = Lanes::load(simd, &offsets[axis][start..]);
                    match window.kernel.is_compact() {
                        true => factor = factor * window.kernel.weights(simd, u[axis]),
                        false => {
                            exponent =
                                (u[axis] * u[axis]).mul_add(Lanes::splat(simd, -0.5), exponent)
                        }
                    }
                }
                let mut value = Lanes::splat(simd, polynomial[0]);
                for (term, monomial) in basis.monomials().iter().enumerate().skip(1) {
                    terms[term] = terms[monomial.parent] * u[monomial.axis];
                    value = terms[term].mul_add(Lanes::splat(simd, polynomial[term]), value);
                }
                (value * factor * exponent.exp()).store(&mut weights[run.start + start..run.end]);
            }
        }
        weights
    }
}
