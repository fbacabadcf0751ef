//! Pointwise intervals for quantile curves, around the fit of one degree more.
//!
//! To first order, a fit's error is a weighted sum of the residuals' signs, over the density at the
//! quantile. The model of the errors gives the variance of that sum. No density is estimated: the
//! interval for the share of rows below the fit is carried to y through the quantiles of the
//! window's own residuals (Woodruff, 1952), which holds for ties too. A window with few rows
//! borrows from the residuals of the whole sample.

use std::cmp::Ordering;
use std::sync::Arc;

use super::nodes::{self, Accuracy, Site};
use super::simplex::{Knot, weight_of, weighted_rank};
use super::window::{Around, Local, Polynomial};
use super::{ByLevel, Curves, rearrange, signs, tamed};
use crate::base::data::Regressor;
use crate::base::error::{Result, require_rows};
use crate::inference::{ErrorKind, ErrorModel, ErrorProcess, Intervals, effective_count};
use crate::linalg::matrix::dot;
use crate::linalg::orthogonal::Orthogonal;
use crate::local::bands::Critical;
use crate::local::bandwidth::error_process;
use crate::local::regression::errors_for;
use crate::local::smooth::sample::Standardization;
use crate::local::smooth::{LeftOut, NewRows};

/// Up to 1,000 training rows, each has its own band.
const AT_TRAINING_ROWS: Accuracy = Accuracy::ExactUpTo(1e6);
const NAMES: [&str; 5] = ["se", "debiased", "debiased_se", "lower", "upper"];
/// An interval reads off this share of the residuals on one side at most, and is linear beyond.
const MOST_READ: f64 = 0.8;
/// The rows' worth of weight, besides those that the fit passes through, that an interval needs.
const FEWEST_RESIDUALS: f64 = 1.5;
/// On each side of a fit, the whole sample's residuals count as this many of the window's own.
const POOLED_ROWS: f64 = 8.0;
/// The share of the rows that makes a value of y a heap.
const HEAP: f64 = 0.03;

pub(crate) struct QuantileBands {
    pub kind: ErrorKind,
    /// That of the middle curve's residuals, if serial correlation was looked for.
    pub process: Option<ErrorProcess>,
    bias_bandwidth: Vec<f64>,
    scales: Vec<f64>,
    heaps: Vec<f64>,
    /// For each quantile: the ascending sizes of the standardized residuals below it, and above.
    pooled: Vec<[Vec<f64>; 2]>,
    dependence: Vec<Dependence>,
    critical: Critical,
}

/// How the signs of one curve's residuals depend on one another.
enum Dependence {
    None,
    /// With a variance of 1.
    Series(ErrorModel),
    /// Its shocks are the signs.
    Groups(ErrorModel, Vec<f64>),
}

/// A window's fit, as a weighted sum of signs.
struct Linearized {
    /// In multiples of `scale`.
    weights: Vec<f64>,
    /// The same for every training row, in their order, if they depend on one another.
    by_row: Vec<f64>,
    scale: f64,
    /// For each heap, the fitted shares of the rows that are below it and at it.
    at_heaps: Vec<(f64, f64)>,
}

impl QuantileBands {
    /// `fitted` has the curves at the training rows.
    pub fn new(
        curves: &Curves,
        fitted: &ByLevel,
        bias_bandwidth: &[f64],
        wanted: Intervals,
    ) -> Result<Self> {
        let (smoother, bandwidth) = (&curves.smoother, &curves.bandwidth);
        let (data, points) = (smoother.data(), &smoother.sample.points);
        require_rows(data.rows(), smoother.one_degree_more().basis.terms() + 1)?;
        let residuals: ByLevel =
            fitted.iter().map(|own| curves.residuals(&points.sort(own))).collect();
        let middle = &residuals[curves.middle()];
        let scales = curves.scales(middle)?;
        let process_of = |sorted: Vec<f64>| {
            error_process(&smoother.with_response(&points.unsort(sorted)), bandwidth)
        };
        // The residuals show dependence more clearly than their signs do.
        let standardized = middle.iter().zip(&scales).map(|(own, scale)| own / scale);
        let standardized = tamed(&standardized.collect::<Vec<_>>());
        let (kind, process) = errors_for(data, wanted, || process_of(standardized.clone()))?;
        let kind = kind.unwrap_or(ErrorKind::Robust);
        let series_of = |signs: Vec<f64>| -> Result<ErrorModel> {
            let process = process_of(signs)?;
            let process = Arc::new(process.in_units_of(process.variance().sqrt()));
            Ok(ErrorModel::steady(data.rows(), process))
        };
        let central = (kind == ErrorKind::Hac && data.units().count() == 1).then(|| {
            let median = Standardization::of(&standardized).centre;
            series_of(signs(&Vec::from_iter(standardized.iter().map(|own| own - median)), 0.5))
        });
        let central = central.transpose()?;
        let dependence = |(residuals, &level): (&Vec<f64>, &f64)| {
            let signs = signs(residuals, level);
            Ok(match kind {
                _ if signs.iter().all(|&own| own == 0.0) => Dependence::None,
                ErrorKind::Classical | ErrorKind::Robust => Dependence::None,
                _ if let Some(central) = &central => {
                    // A tail has too few rows to show all of its dependence.
                    let (own, df) = (series_of(signs)?, smoother.df_in_time(bandwidth).max(1.0));
                    let span = data.rows() as f64 / df;
                    let sum =
                        Vec::from_iter((0..data.rows()).map(|row| f64::from((row as f64) < span)));
                    let is_more =
                        own.standard_error(&sum).value > central.standard_error(&sum).value;
                    Dependence::Series(if is_more { own } else { central.clone() })
                }
                _ => {
                    // At a heap the signs have a mean that moves with x.
                    let (centred, _) =
                        smoother.residuals_of(&signs, bandwidth, LeftOut::Nothing)?;
                    let (own, df) = (points.unsort(centred), smoother.df_in_time(bandwidth));
                    Dependence::Groups(ErrorModel::new(kind, data, &own, df)?, own)
                }
            })
        };
        let dependence =
            residuals.iter().zip(&curves.levels).map(dependence).collect::<Result<_>>()?;
        // Borrowing from other levels is a bias too, of the order of the parameter.
        let sharpened =
            |(&h, kind): (&f64, &Regressor)| if *kind == Regressor::Continuous { h } else { h * h };
        let sides = |residuals: &Vec<f64>| {
            [-1.0, 1.0].map(|sign| {
                let sizes = residuals.iter().zip(&scales).map(|(own, scale)| sign * own / scale);
                let mut sizes: Vec<f64> = sizes.filter(|&own| own > 0.0).collect();
                sizes.sort_unstable_by(f64::total_cmp);
                sizes
            })
        };
        Ok(Self {
            heaps: curves.heaps(HEAP),
            pooled: residuals.iter().map(sides).collect(),
            kind,
            process,
            bias_bandwidth: bias_bandwidth.iter().zip(&data.regressors).map(sharpened).collect(),
            scales,
            dependence,
            critical: Critical::new(wanted.level),
        })
    }

    /// Each kind of column with its name, at new rows or else at the training rows.
    pub fn at(&self, curves: &Curves, rows: Option<&NewRows>) -> Result<Vec<(&str, ByLevel)>> {
        let (smoother, count) = (&curves.smoother, curves.levels.len());
        let targets = smoother.targets(rows);
        let accuracy = if rows.is_some() { Accuracy::Exact } else { AT_TRAINING_ROWS };
        let raised = smoother.one_degree_more();
        let mut found = Vec::new();
        for (smoother, bandwidth) in
            [(smoother, &curves.bandwidth), (&raised, &self.bias_bandwidth)]
        {
            let local = Local::new(curves, smoother, bandwidth)?;
            let solve = |site: Site| {
                let around = local.around(site)?;
                let sum = self.linearized(curves, &around);
                let each = (0..count).map(|place| self.interval(curves, &around, &sum, place));
                Some(each.flatten().collect())
            };
            found.push(nodes::evaluate(
                (smoother, bandwidth),
                (targets, accuracy),
                4 * count,
                solve,
            )?);
        }
        let parts = [(0, 1), (1, 0), (1, 1), (1, 2), (1, 3)];
        let column = |(name, (fit, part)): (&'static str, (usize, usize))| {
            let own = found[fit].iter().skip(part).step_by(4);
            let mut own: ByLevel = own.map(|own| targets.unsort(own.iter().copied())).collect();
            if !name.ends_with("se") {
                rearrange(&mut own);
            }
            (name, own)
        };
        Ok(NAMES.into_iter().zip(parts).map(column).collect())
    }

    /// Where the residuals are widely spread their density is low, and a row holds the fit loosely.
    fn linearized(&self, curves: &Curves, around: &Around) -> Linearized {
        let scales = || around.sources.iter().map(|&source| self.scales[source]);
        let holds = around.problem.weights.iter().zip(scales()).map(|(own, scale)| own / scale);
        let least_squares = Orthogonal::new(holds.collect(), around.problem.terms.clone());
        let shares = least_squares.weights_in(&around.target);
        let mut weights: Vec<f64> = shares.iter().zip(scales()).map(|(a, b)| a * b).collect();
        let scale = (dot(&weights, &weights) / dot(&shares, &shares)).sqrt();
        weights.iter_mut().for_each(|own| *own /= scale);
        let (rows, mut by_row) = (&curves.smoother.sample.points.rows, Vec::new());
        if self.dependence.iter().any(|own| !matches!(own, Dependence::None)) {
            by_row.resize(rows.len(), 0.0);
            around.sources.iter().zip(&weights).for_each(|(&at, &own)| by_row[rows[at]] = own);
        }
        let at_heap = |&heap: &f64| {
            let share = |order| {
                let rows =
                    (0..shares.len()).filter(|&row| around.y(row).partial_cmp(&heap) == order);
                rows.map(|row| shares[row]).sum()
            };
            (share(Some(Ordering::Less)), share(Some(Ordering::Equal)))
        };
        Linearized { weights, by_row, scale, at_heaps: self.heaps.iter().map(at_heap).collect() }
    }

    /// The fit at one quantile, its standard error, and the ends of its interval.
    fn interval(
        &self,
        curves: &Curves,
        around: &Around,
        sum: &Linearized,
        place: usize,
    ) -> [f64; 4] {
        let level = curves.levels[place];
        let (fit, (ratio, freedom)) = (around.fit(level), self.dependence[place].inflation(sum));
        let (multiple, alone) = (self.critical.value(freedom), dot(&sum.weights, &sum.weights));
        let reach = multiple * (level * (1.0 - level) * alone * ratio).sqrt();
        let distances = self.distances(curves, around, &fit, (place, reach, ratio));
        let [below, above] = distances.map(|own| own * sum.scale);
        let (mut lower, mut upper) = (fit.value - below, fit.value + above);
        // The quantile is exactly a heap if that spans its level, and no polynomial has such a kink.
        for (&heap, &(under, at)) in self.heaps.iter().zip(&sum.at_heaps) {
            let is_present = at > 0.25 * level.min(1.0 - level) && !lower.is_nan();
            if is_present && (under - reach..=under + at + reach).contains(&level) {
                (lower, upper) = (lower.min(heap), upper.max(heap));
            }
        }
        [fit.value, below.midpoint(above) / multiple, lower, upper]
    }

    /// How far the standardized residuals' quantiles at `level ∓ reach` are from the fit. The rows
    /// count as fewer by the `ratio` of their dependence.
    fn distances(
        &self,
        curves: &Curves,
        around: &Around,
        fit: &Polynomial,
        (place, reach, ratio): (usize, f64, f64),
    ) -> [f64; 2] {
        let (level, mut weights) = (curves.levels[place], around.problem.weights.clone());
        fit.vertex.rows.iter().flatten().for_each(|&row| weights[row] = 0.0);
        let (total, mut sides) = (weights.iter().sum::<f64>(), [Vec::<Knot>::new(), Vec::new()]);
        let rows = effective_count(weights.iter().copied());
        if rows < FEWEST_RESIDUALS || !reach.is_finite() {
            return [f64::NAN; 2];
        }
        for (row, value) in around.problem.values(&fit.coefficients).into_iter().enumerate() {
            let own = curves.residual(around.y(row), value) / self.scales[around.sources[row]];
            if own != 0.0 && weights[row] > 0.0 {
                sides[usize::from(own > 0.0)].push((own.abs(), weights[row] / total, row));
            }
        }
        let masses = [weight_of(&sides[0]), weight_of(&sides[1])];
        let tied = (1.0 - masses[0] - masses[1]).max(0.0);
        let tied_below = (level - masses[0]).clamp(0.0, tied);
        let each = [(0, level, tied_below), (1, 1.0 - level, tied - tied_below)];
        each.map(|(side, whole, tied)| {
            let (need, pooled) = (reach - tied, &self.pooled[place]);
            let read = need.min(MOST_READ * masses[side]);
            let own =
                weighted_rank(&mut sides[side], read).map_or(0.0, |knot| knot.0 * need / read);
            // If no row at all is on this side, it is taken to be like the other.
            let (pooled, whole) = match pooled[side].is_empty() {
                true => (&pooled[1 - side], 1.0 - whole),
                false => (&pooled[side], whole),
            };
            let read = need.min(MOST_READ * whole);
            let at = pooled.get((read / whole * pooled.len() as f64) as usize);
            let (usual, count) =
                (at.map_or(0.0, |own| own * need / read), rows * masses[side] / ratio);
            if need > 0.0 {
                (count * own + POOLED_ROWS * usual) / (count + POOLED_ROWS)
            } else {
                0.0
            }
        })
    }
}

impl Dependence {
    /// The variance of a sum of signs over that of independent ones, and its degrees of freedom.
    fn inflation(&self, sum: &Linearized) -> (f64, f64) {
        let rows = effective_count(sum.weights.iter().map(|own| own * own)).max(2.0);
        let (variance, alone, freedom) = match self {
            Self::None => return (1.0, rows),
            Self::Series(model) => {
                let own = model.standard_error(&sum.by_row);
                (own.value.powi(2), dot(&sum.weights, &sum.weights), own.freedom)
            }
            Self::Groups(model, signs) => {
                let own = model.standard_error(&sum.by_row);
                let alone = signs.iter().zip(&sum.by_row).map(|(a, b)| (a * b).powi(2)).sum();
                // The fit has taken one group's worth from their sums.
                let left = (own.freedom - 1.0).max(1.0);
                (own.value.powi(2) * (left + 1.0) / left, alone, left)
            }
        };
        ((variance / alone).max(1.0), freedom.min(rows))
    }
}
