//! Bands, prediction intervals and the posterior standard deviation, at any rows.

use std::ops::Range;
use std::sync::Arc;

use faer::Mat;

use super::noise::Noise;
use super::quadratic::Quadratic;
use super::{BATCH, Estimate, Functionals, Inference, SMALL_BATCH};
use crate::base::data::Columns;
use crate::base::diagnostics::{NamedColumns, Predicted};
use crate::base::error::{Error, Result, require};
use crate::base::job;
use crate::base::support::Reach;
use crate::inference::Intervals;
use crate::inference::operator::add_multiple;
use crate::linalg::matrix::{dot, pieces};
use crate::ridge::Function;
use crate::ridge::basis::Basis;
use crate::ridge::fit::RidgeFit;
use crate::ridge::holdout::mean_square;
use crate::ridge::points::Points;
use crate::ridge::solvers::PrimalSolver;

/// The most kernel entries, times points, for which the iterative solver solves point by point.
const MOST_ITERATIVE_WORK: f64 = 1e12;

/// What is known of the fit at one point.
struct Point {
    /// If there are bands: the estimate, and the part of `prior` that the gentler fit resolves.
    estimate: Option<(Estimate, f64)>,
    /// The variances of a Gaussian process with this kernel, before and after the data.
    prior: f64,
    posterior: f64,
}

/// Prepared once, and then applied to any number of rows.
pub struct RowColumns {
    fit: Arc<RidgeFit>,
    intervals: Intervals,
    wants_posterior: bool,
    /// Present if there are bands.
    inference: Option<Arc<Inference>>,
    low_rank: Option<PrimalSolver>,
    quadratic: Option<Quadratic>,
    noise: Option<Noise>,
}

impl RowColumns {
    pub fn new(
        fit: &Arc<RidgeFit>,
        inference: Option<&Arc<Inference>>,
        intervals: Intervals,
        wants_posterior: bool,
    ) -> Result<Self> {
        require(!intervals.bands || inference.is_some(), "bands need a model of the errors")?;
        let inference = inference.filter(|_| intervals.bands);
        let noise =
            intervals.prediction.then(|| Noise::calibrate(fit, intervals.level)).transpose()?;
        let solves = intervals.bands || intervals.prediction || wants_posterior;
        let low_rank = if solves { fit.solver.low_rank_form()? } else { None };
        let quadratic = inference.zip(low_rank.as_ref());
        let quadratic = quadratic.map(|(inference, solver)| Quadratic::new(inference, solver));
        let quadratic = quadratic.transpose()?;
        let (fit, inference) = (Arc::clone(fit), inference.cloned());
        Ok(Self { fit, intervals, wants_posterior, inference, low_rank, quadratic, noise })
    }

    /// False if the bands or the posterior come from a low-rank stand-in for the kernel.
    pub fn is_exact(&self) -> bool {
        let is_used = self.intervals.bands || self.wants_posterior;
        !is_used || self.low_rank.is_none() || self.fit.tuning.is_df_exact
    }

    /// `predicted` is the fit's own at `rows`.
    pub fn at(&self, rows: &Columns, predicted: &Predicted) -> Result<NamedColumns> {
        let is_needed = self.inference.is_some() || self.wants_posterior;
        let points = if is_needed { self.solve_at(rows)? } else { Vec::new() };
        let mut columns = NamedColumns::new();
        let mut add = |name: &str, value: &dyn Fn(usize) -> f64| {
            columns.push((name.to_owned(), (0..rows.rows()).map(value).collect()));
        };
        if let Some(inference) = &self.inference {
            let critical = self.intervals.level.critical_value(inference.errors.least_freedom());
            let (estimates, resolved): (Vec<Estimate>, Vec<f64>) =
                points.iter().filter_map(|point| point.estimate).unzip();
            // Where rows are sparse no penalty resolves the fit, so the band allows for that bias.
            let scale = prior_variance(&self.fit);
            let margin = |row: usize| {
                let bias = (scale * (points[row].prior - resolved[row]).max(0.0)).sqrt();
                critical * estimates[row].debiased_se.value.hypot(bias)
            };
            add("se", &|row| estimates[row].se);
            add("debiased", &|row| estimates[row].debiased);
            add("debiased_se", &|row| estimates[row].debiased_se.value);
            add("lower", &|row| estimates[row].debiased - margin(row));
            add("upper", &|row| estimates[row].debiased + margin(row));
        }
        if let Some(noise) = &self.noise {
            let mut half_widths = noise.half_widths(rows)?;
            self.widen_beyond_data(rows, &predicted.reach, &mut half_widths)?;
            add("pi_lower", &|row| predicted.values[row] - half_widths[row]);
            add("pi_upper", &|row| predicted.values[row] + half_widths[row]);
        }
        if self.wants_posterior {
            let is_scaled = self.fit.settings.standardize;
            let prior = if is_scaled { mean_square(&self.fit.sample.y) } else { 1.0 };
            add("posterior_sd", &|row| (prior * points[row].posterior.max(0.0)).sqrt());
        }
        Ok(columns)
    }

    /// No held-out error tells of rows that are extrapolated. There an interval also allows for
    /// what the variance of the likeliest Gaussian process gains beyond the edge of the data.
    fn widen_beyond_data(
        &self,
        rows: &Columns,
        reach: &[Reach],
        half_widths: &mut [f64],
    ) -> Result<()> {
        let Function { range, gaps, .. } = &self.fit.function;
        let outside: Vec<usize> =
            (0..rows.rows()).filter(|&row| reach[row] > Reach::Inside).collect();
        let far = rows.select(&outside);
        let edge = far.map(|column, x| {
            let inside =
                x.iter().map(|x| x.clamp(range.column(column)[0], range.column(column)[1]));
            inside.map(|x| gaps.nearer_end(column, x).unwrap_or(x)).collect()
        });
        let unit =
            self.intervals.level.critical_value(f64::INFINITY) * prior_variance(&self.fit).sqrt();
        for ((row, far), edge) in
            outside.into_iter().zip(self.solve_at(&far)?).zip(self.solve_at(&edge)?)
        {
            // At a training row the variance is below α, so an edge with more is none.
            let gain = (far.posterior - edge.posterior.min(self.fit.tuning.alpha)).max(0.0);
            half_widths[row] = half_widths[row].hypot(unit * gain.sqrt());
        }
        Ok(())
    }

    /// The band of a sum for each row: its offset, plus `factors` times the fit at copies of it.
    /// The `copies` of all the rows follow one another. Empty without bands.
    pub(crate) fn of_sums(
        &self,
        copies: &Columns,
        factors: &[f64],
        offsets: &[f64],
    ) -> Result<NamedColumns> {
        let (Some(inference), rows) = (&self.inference, offsets.len()) else {
            return Ok(Vec::new());
        };
        let (x, mut estimates) = (self.fit.sample.scaling.apply(copies), Vec::new());
        let basis =
            self.low_rank.as_ref().map_or(self.fit.solver.basis(), |own| &own.features.basis);
        for batch in self.batches(rows)? {
            let batch = batch?;
            let (on_basis, on_lines) =
                (Mat::zeros(basis.len(), batch.len()), Mat::zeros(x.width() + 1, batch.len()));
            let mut sums = Functionals { on_basis, on_lines };
            for first in (batch.start..x.rows()).step_by(rows) {
                let own = self.evaluations(basis, &x, first..first + batch.len());
                for (sum, part) in
                    [(&mut sums.on_basis, &own.on_basis), (&mut sums.on_lines, &own.on_lines)]
                {
                    for column in 0..batch.len() {
                        add_multiple(
                            sum.col_as_slice_mut(column),
                            factors[first + column],
                            part.col_as_slice(column),
                        );
                    }
                }
            }
            estimates.extend(match self.low_rank.as_ref().zip(self.quadratic.as_ref()) {
                Some((solver, form)) => {
                    let features = solver.features.of_basis_values(sums.on_basis.as_ref());
                    let own = solver.directions(features.clone());
                    form.estimate(inference, &sums, &features, &own)
                }
                None => from_weights(
                    inference,
                    &sums,
                    &self.fit.solver.row_weights(sums.on_basis.clone())?,
                )?,
            });
        }
        let critical = self.intervals.level.critical_value(inference.errors.least_freedom());
        let column = |name: &str, value: &dyn Fn(&Estimate, f64) -> f64| {
            (
                name.to_owned(),
                estimates
                    .iter()
                    .zip(offsets)
                    .map(|(own, it)| value(&own.0, own.0.debiased + it))
                    .collect(),
            )
        };
        Ok(vec![
            column("se", &|own, _| own.se),
            column("debiased", &|_, centre| centre),
            column("debiased_se", &|own, _| own.debiased_se.value),
            column("lower", &|own, centre| centre - critical * own.debiased_se.value),
            column("upper", &|own, centre| centre + critical * own.debiased_se.value),
        ])
    }

    /// Of so many targets, each counted as work done.
    fn batches(&self, targets: usize) -> Result<impl Iterator<Item = Result<Range<usize>>>> {
        let iterates = self.low_rank.is_none() && !self.fit.tuning.is_df_exact;
        if iterates
            && (self.fit.sample.rows() as f64).powi(2) * targets as f64 > MOST_ITERATIVE_WORK
        {
            return Err(Error::TooManyTargets { targets });
        }
        job::plan(targets);
        Ok(pieces(0..targets, if iterates { SMALL_BATCH } else { BATCH }).map(|batch| {
            job::advance(batch.len());
            job::checkpoint().map(|()| batch)
        }))
    }

    fn solve_at(&self, rows: &Columns) -> Result<Vec<Point>> {
        let (x, mut points) = (self.fit.sample.scaling.apply(rows), Vec::new());
        for batch in self.batches(rows.rows())? {
            points.extend(match &self.low_rank {
                Some(solver) => self.by_features(solver, &x, batch?),
                None => self.by_rows(&x, batch?)?,
            });
        }
        Ok(points)
    }

    fn evaluations(&self, basis: &Basis, x: &Points, batch: Range<usize>) -> Functionals {
        let line =
            |axis: usize, index| if axis == 0 { 1.0 } else { x.0[axis - 1][batch.start + index] };
        Functionals {
            on_lines: Mat::from_fn(x.width() + 1, batch.len(), line),
            on_basis: basis.values(x, batch).transpose().to_owned(),
        }
    }

    fn by_rows(&self, x: &Points, batch: Range<usize>) -> Result<Vec<Point>> {
        let functionals = self.evaluations(self.fit.solver.basis(), x, batch.clone());
        let own = self.fit.solver.row_weights(functionals.on_basis.clone())?;
        let estimates =
            self.inference.as_ref().map(|inference| from_weights(inference, &functionals, &own));
        let estimates = estimates.transpose()?.unwrap_or_default();
        let point = |(index, row)| {
            let prior = self.fit.tuning.kernel.at_itself(x, row);
            let explained = dot(own.col_as_slice(index), functionals.on_basis.col_as_slice(index));
            Point { estimate: estimates.get(index).copied(), prior, posterior: prior - explained }
        };
        Ok(batch.enumerate().map(point).collect())
    }

    fn by_features(&self, solver: &PrimalSolver, x: &Points, batch: Range<usize>) -> Vec<Point> {
        let basis = &solver.features.basis;
        let functionals = self.evaluations(basis, x, batch.clone());
        let features = solver.features.of_basis_values(functionals.on_basis.as_ref());
        let own = solver.directions(features.clone());
        let estimates = self.quadratic.as_ref().zip(self.inference.as_ref());
        let estimates = estimates.map(|(form, i)| form.estimate(i, &functionals, &features, &own));
        let estimates = estimates.unwrap_or_default();
        let point = |(index, row)| {
            let prior = match basis {
                Basis::Kernel { kernel, .. } => kernel.at_itself(x, row),
                _ => functionals.on_basis.col(index).squared_norm_l2(),
            };
            // The data say nothing of what lies outside the features' span.
            let outside = prior - features.col(index).squared_norm_l2();
            let inside = solver.alpha * dot(features.col_as_slice(index), own.col_as_slice(index));
            Point { estimate: estimates.get(index).copied(), prior, posterior: outside + inside }
        };
        batch.enumerate().map(point).collect()
    }
}

/// Each estimate, with the part of its functional's squared norm that the gentler fit resolves.
fn from_weights(
    inference: &Inference,
    functionals: &Functionals,
    own: &Mat<f64>,
) -> Result<Vec<(Estimate, f64)>> {
    let gentler = inference.gentler_weights(functionals)?;
    let resolved = |index: usize| {
        let weights = gentler.as_ref().unwrap_or(own).col_as_slice(index);
        let unweighted = inference.fit.sample.unweighted(weights);
        dot(weights, functionals.on_basis.col_as_slice(index))
            + inference.least_penalty() * dot(&unweighted, &unweighted)
    };
    let estimates =
        inference.estimate_from(&inference.point_errors, functionals, own, gentler.as_ref());
    Ok(estimates.into_iter().zip((0..own.ncols()).map(resolved)).collect())
}

/// The likeliest variance of a Gaussian process with the fit's kernel, at its penalty.
fn prior_variance(fit: &RidgeFit) -> f64 {
    let (sample, solution) = (&fit.sample, &fit.solution);
    let fitted = match &solution.dual {
        Some((dual, _)) => dot(&sample.y, dual),
        None if fit.tuning.alpha > 0.0 => dot(&sample.y, &solution.residuals) / fit.tuning.alpha,
        None => 0.0,
    };
    fitted.max(0.0) / sample.rows() as f64
}
