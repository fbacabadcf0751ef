//! Chooses each curve's bandwidth in turn, with all the other terms refitted at every trial.
//!
//! Dependent errors make some smooth functions of a regressor noisier than the residuals' size
//! suggests. The model of the errors says by how much, and each curve is judged against that noise.

use std::sync::{Arc, OnceLock};

use faer::{Mat, Par};
use rayon::prelude::*;

use super::axis::{Axis, STEPS, Shape};
use super::basis::Basis;
use super::errors::{errors_of, share_of_units_left, shares_between_units};
use super::system::{JITTER, Solution, System};
use super::tables::Tables;
use crate::base::error::Result;
use crate::estimators::joint::setting::Setting;
use crate::inference::operator::add_multiple;
use crate::inference::{ErrorModel, Examiner, FEWEST_ROWS, order};
use crate::linalg::decompose::Cholesky;
use crate::linalg::matrix::{Dense, dot, product, times};

/// The bandwidths tried fall from this multiple of the range, in so many rungs to each halving.
const WIDEST: f64 = 2.0;
const RUNGS: usize = 8;
/// The narrowest is this share of the usual distance between knots, or one step.
const NARROWEST: f64 = 0.4;
/// The degrees of freedom of the first fit, and the number of its bends that measure the noise.
const PILOT_DF: f64 = 7.0;
const PROBES: usize = 5;
/// A scan ends at a criterion so far above the best, once the curve has so many degrees of freedom.
const HOPELESS: (f64, f64) = (15.0, 20.0);
const MOST_ROUNDS: usize = 4;
/// Each bend of a trend takes persistence from a lagged y, so it must stand out by so much more.
const BESIDE_A_LAG: f64 = 2.5;
/// The restricted likelihood is steady where the signal is weak, and too rough where it is strong.
/// Mallows's Cp is the reverse. The share of the first, and what the second charges for a degree of
/// freedom, are from the simulations beside mgcv.
const SHARE_OF_LIKELIHOOD: f64 = 0.25;
const COST_OF_FREEDOM: f64 = 3.2;

/// The smoothers that one term may have.
pub(super) struct Ladder<'a> {
    axis: &'a Axis,
    degree: usize,
    widest: f64,
    bases: Vec<OnceLock<Arc<Basis>>>,
}

pub(super) struct Search<'a> {
    ladders: Vec<Ladder<'a>>,
    /// No curve has more degrees of freedom, so that half the rows are left to the errors.
    most_df: f64,
    pub pilot: Vec<usize>,
}

/// What the other terms leave of one term's table, and of its sums of y.
struct Remainder {
    table: Mat<f64>,
    of_y: Vec<f64>,
}

impl<'a> Ladder<'a> {
    fn new(axis: &'a Axis, degree: usize, given: Option<f64>) -> Self {
        let is_open = given.is_none() && axis.shape == Shape::Curve;
        let ratio = WIDEST * STEPS.min((axis.knots.len() - 1) as f64 / NARROWEST);
        let count = if is_open { (RUNGS as f64 * ratio.log2()) as usize + 1 } else { 1 };
        let widest = given.unwrap_or(WIDEST * axis.range()) * f64::from(axis.shape == Shape::Curve);
        Self { axis, degree, widest, bases: vec![OnceLock::new(); count] }
    }

    fn bandwidth(&self, rung: usize) -> f64 {
        self.widest / (rung as f64 / RUNGS as f64).exp2()
    }

    fn basis(&self, rung: usize) -> Result<Arc<Basis>> {
        if let Some(known) = self.bases[rung].get() {
            return Ok(Arc::clone(known));
        }
        let basis = Arc::new(Basis::new(self.axis, self.degree, self.bandwidth(rung))?);
        Ok(Arc::clone(self.bases[rung].get_or_init(|| basis)))
    }

    fn coarse_rungs(&self) -> impl Iterator<Item = usize> {
        (0..self.bases.len()).step_by(RUNGS / 2)
    }

    /// The most flexible one that has at most so many degrees of freedom.
    fn rung_with(&self, df: f64) -> Result<usize> {
        let mut found = 0;
        for rung in self.coarse_rungs().skip(1) {
            if self.basis(rung)?.df() > df {
                break;
            }
            found = rung;
        }
        Ok(found)
    }
}

impl<'a> Search<'a> {
    /// `given` has the bandwidths of the first terms, if they are not to be chosen.
    pub fn new(
        axes: &'a [Axis],
        degree: usize,
        given: Option<&[f64]>,
        tables: &Tables,
    ) -> Result<Self> {
        let ladder = |(term, axis): (usize, &'a Axis)| {
            Ladder::new(axis, degree, given.and_then(|own| own.get(term).copied()))
        };
        let ladders = Vec::from_iter(axes.iter().enumerate().map(ladder));
        let (curves, others): (Vec<&Axis>, _) =
            axes.iter().partition(|it| it.shape == Shape::Curve);
        let taken = others.iter().map(|own| own.knots.len() - 1).sum::<usize>();
        let most_df = (tables.free_rows() - taken as f64) / (2 * curves.len().max(1)) as f64;
        let first = |own: &Ladder| {
            own.rung_with(PILOT_DF.min(most_df).min(1.0 + own.axis.knots.len() as f64 / 3.0))
        };
        let pilot = ladders.par_iter().map(first).collect::<Result<_>>()?;
        Ok(Self { ladders, most_df, pilot })
    }

    pub fn bandwidths(&self, rungs: &[usize]) -> Vec<f64> {
        self.ladders.iter().zip(rungs).map(|(own, &rung)| own.bandwidth(rung)).collect()
    }

    pub fn system(&self, tables: &Arc<Tables>, rungs: &[usize]) -> Result<System> {
        let bases = self.ladders.iter().zip(rungs).map(|(own, &rung)| own.basis(rung));
        Ok(System::new(tables, bases.collect::<Result<_>>()?))
    }

    /// Moves the rungs, and returns the number of trials.
    pub fn run(
        &self,
        setting: &Setting,
        tables: &Arc<Tables>,
        rungs: &mut [usize],
    ) -> Result<usize> {
        let mut open =
            Vec::from_iter((0..rungs.len()).filter(|&it| self.ladders[it].bases.len() > 1));
        // The order in which users list the terms must not matter.
        open = tables.data.x.in_own_order(open);
        if open.is_empty() {
            return Ok(0);
        }
        let rough = |term: usize, rung: usize| {
            self.ladders[term].basis(rung).map(|it| Arc::new(it.roughly()))
        };
        let bases = rungs.iter().enumerate().map(|(term, &rung)| rough(term, rung));
        let (mut system, mut trials) = (System::new(tables, bases.collect::<Result<_>>()?), 0);
        let between = shares_between_units(&system)?;
        for _ in 0..MOST_ROUNDS {
            let (solution, mut has_moved) = (system.solver()?.solve()?, false);
            let errors = errors_of(setting, &solution.residuals, &solution.df, None)?.errors;
            let left = share_of_units_left(&between, &solution.df, tables.data.units().count());
            let noise = |&term: &usize| {
                self.noise(tables, &solution, &errors, term, 1.0 - between[term] * (1.0 - left))
            };
            let noises: Vec<f64> = open.par_iter().map(noise).collect::<Result<_>>()?;
            for (&term, noise) in open.iter().zip(noises) {
                let precision = tables.data.rows() as f64 / noise;
                let (rung, count) = self.best(term, &Remainder::of(&system, term)?, precision)?;
                (trials, has_moved) = (trials + count, has_moved || rung.abs_diff(rungs[term]) > 1);
                if rung != std::mem::replace(&mut rungs[term], rung) {
                    system.set(term, rough(term, rung)?);
                }
            }
            if !has_moved {
                break;
            }
        }
        Ok(trials)
    }

    /// The variance of independent errors that would disturb this curve as much as the true ones do.
    /// The residuals show only the share `left` of that.
    fn noise(
        &self,
        tables: &Tables,
        Solution { residuals, heights, df }: &Solution,
        errors: &ErrorModel,
        term: usize,
        left: f64,
    ) -> Result<f64> {
        let (data, rows) = (&tables.data, &tables.rows[term]);
        let is_series = data.units().count() == 1 && data.rows() >= FEWEST_ROWS;
        let is_trend = is_series && data.weights.is_none() && tables.effects.is_empty();
        let is_steady = order::steady_columns(data).contains(&term);
        // Residuals cannot tell a trend that was missed from slow errors, but the whole series can.
        let of_trend = (is_trend && is_steady).then(|| {
            let mut series = rows.values(&heights[term]);
            add_multiple(&mut series, 1.0, residuals);
            let process = Examiner::new(data).trend(&series, data.x.column(term)).errors;
            ErrorModel::serial(data, residuals, Arc::new(process))
        });
        let (basis, errors) =
            (self.ladders[term].basis(self.pilot[term])?, of_trend.as_ref().unwrap_or(errors));
        let (mut variance, mut size) = (0.0, f64::MIN_POSITIVE);
        for bend in (0..basis.width()).filter(|&own| basis.penalties[own] > 0.0).take(PROBES) {
            let probe = tables.within(&rows.values(basis.functions.col_as_slice(bend)))?;
            variance += errors.standard_error(&data.weighted(&probe)).value.powi(2);
            size += data.inner(&probe, &probe);
        }
        let (scores, free) =
            (data.weighted(residuals), tables.free_rows() - df.iter().sum::<f64>());
        let rounding = f64::EPSILON * data.covariance(&data.y, &data.y) + f64::MIN_POSITIVE.sqrt();
        let noise =
            (variance / size / left).max(dot(&scores, &scores) / free.max(1.0)).max(rounding);
        Ok(noise * if is_steady && data.lags_response { BESIDE_A_LAG } else { 1.0 })
    }

    /// A coarse scan, and then ever finer steps about its best. With the number of trials.
    fn best(&self, term: usize, remainder: &Remainder, precision: f64) -> Result<(usize, usize)> {
        let (ladder, mut best, mut trials) = (&self.ladders[term], (f64::INFINITY, 0), 0);
        let mut attempt = |rung: usize, best: &mut (f64, usize)| -> Result<bool> {
            let basis = ladder.basis(rung)?;
            if rung > 0 && basis.df() > self.most_df {
                return Ok(false);
            }
            let value = remainder.criterion(&basis, precision);
            (*best, trials) = (if value < best.0 { (value, rung) } else { *best }, trials + 1);
            Ok(value < best.0 + HOPELESS.0 || basis.df() < HOPELESS.1)
        };
        for rung in ladder.coarse_rungs() {
            if !attempt(rung, &mut best)? {
                break;
            }
        }
        for step in [RUNGS / 4, RUNGS / 8] {
            let beside = [best.1.checked_sub(step), Some(best.1 + step)].into_iter().flatten();
            for rung in beside.filter(|&own| own < ladder.bases.len()) {
                attempt(rung, &mut best)?;
            }
        }
        Ok((best.1, trials))
    }
}

impl Remainder {
    fn of(system: &System, term: usize) -> Result<Self> {
        let tables = &system.tables;
        let mut remainder =
            Self { table: tables.pair(term, term).to_owned(), of_y: tables.of_y[term].clone() };
        let others = Vec::from_iter((0..system.bases.len()).filter(|&own| own != term));
        if others.is_empty() {
            return Ok(remainder);
        }
        let (solver, knots) = (system.solver_of(&others, 0.0)?, remainder.of_y.len());
        let of_y = solver.loads(others.iter().map(|&own| &tables.of_y[own]));
        let mut crossed = Mat::zeros(solver.width(), knots + 1);
        for (&other, span) in others.iter().zip(&solver.spans) {
            crossed
                .get_mut(span.clone(), ..knots)
                .copy_from(system.crossed(term, other).transpose());
        }
        crossed.col_as_slice_mut(knots).copy_from_slice(&of_y);
        solver.factor.whiten(crossed.as_mut(), Par::Seq);
        let taken = times(crossed.get(.., ..knots).transpose(), crossed.as_ref(), Par::Seq);
        for knot in 0..knots {
            add_multiple(remainder.table.col_as_slice_mut(knot), -1.0, taken.col_as_slice(knot));
        }
        add_multiple(&mut remainder.of_y, -1.0, taken.col_as_slice(knots));
        Ok(remainder)
    }

    /// Up to a constant. `precision` is the number of rows over the noise.
    fn criterion(&self, basis: &Basis, precision: f64) -> f64 {
        let (functions, penalties) = (basis.functions.as_ref(), &basis.penalties);
        let crossed = times(self.table.as_ref(), functions, Par::Seq);
        let mut lower =
            Dense::lower_of(times(functions.transpose(), crossed.as_ref(), Par::Seq).as_ref());
        lower.diagonal_mut().zip(penalties).for_each(|(own, penalty)| *own += penalty);
        let Ok(factor) = Cholesky::new(lower, JITTER, Par::Seq) else { return f64::INFINITY };
        let of_y = product(functions.transpose(), &self.of_y);
        let (coefficients, inverse) = (factor.solve(&of_y), factor.inverse_panel(0..of_y.len()));
        let (mut df, mut volume, mut roughness) = (0.0, 0.0, 0.0);
        for (own, &penalty) in penalties.iter().enumerate() {
            let column = inverse.col_as_slice(own);
            df += 1.0 - penalty * dot(column, column);
            volume -= 2.0 * column[own].ln() + if penalty > 0.0 { penalty.ln() } else { 0.0 };
            roughness += penalty * coefficients[own].powi(2);
        }
        let gain = dot(&coefficients, &of_y);
        let likelihood = volume - precision * gain;
        let risk = COST_OF_FREEDOM * df - precision * (gain + roughness);
        SHARE_OF_LIKELIHOOD * likelihood + (1.0 - SHARE_OF_LIKELIHOOD) * risk
    }
}
