//! The selectors that rest on a kernel's mean over all pairs of rows: the plug-in rules, and
//! least-squares cross-validation.

use std::f64::consts::{PI, SQRT_2};

use super::sums::{KernelSums, Powers, peak};
use super::support::{Bounds, mirrored};
use crate::base::data::{Columns, Observations};
use crate::base::error::Result;
use crate::optimize::{Search, Wall};

/// The coefficients of Hermite's polynomials of order 0, 2, 4 and 6, in the powers of `u²`.
const HERMITE: [[f64; 4]; 4] =
    [[1.0, 0.0, 0.0, 0.0], [-1.0, 1.0, 0.0, 0.0], [3.0, -6.0, 1.0, 0.0], [-15.0, 45.0, -15.0, 1.0]];
/// With several variables, the curvature is estimated from so many rows.
const ROWS_FOR_CURVATURE: usize = 2000;
/// In bandwidths. Farther images have no say in a choice.
const REACH: f64 = 5.0;

pub(super) struct Pairs<'a> {
    sums: KernelSums,
    support: &'a [Bounds],
    /// The independent draws that the rows are worth.
    draws: f64,
}

/// A kernel's moments over all pairs, and the part of the first that is from rows with themselves.
struct Means {
    moments: Vec<(Powers, f64)>,
    own: f64,
}

impl Means {
    /// Of the derivative of the standard normal density that has twice these orders.
    fn of_derivative(&self, halves: Powers) -> f64 {
        let coefficient = |(power, half): (usize, usize)| match power % 2 {
            0 => HERMITE[half][power / 2],
            _ => 0.0,
        };
        let term = |(powers, mean): &(Powers, f64)| {
            mean * powers.iter().copied().zip(halves).map(coefficient).product::<f64>()
        };
        self.moments.iter().map(term).sum()
    }
}

pub(super) struct Validated {
    pub bandwidth: Vec<f64>,
    pub criterion: f64,
    pub evaluations: usize,
    /// The end of the search towards which the criterion only fell.
    pub wall: Option<Wall>,
}

impl<'a> Pairs<'a> {
    pub fn new(data: &Observations, support: &'a [Bounds], draws: f64) -> Result<Self> {
        let sums = KernelSums::new(&data.x, data.weights.as_deref().cloned())?;
        Ok(Self { sums, support, draws: draws.max(2.0) })
    }

    /// A row's images count as further rows, so that an end of the support is not taken for a cliff.
    fn means(&self, h: &[f64], degree: usize) -> Result<Means> {
        let (x, rows) = (self.sums.x(), self.sums.x().rows() as f64);
        let images = mirrored(x, self.support, h, REACH)?;
        let owner = |at: usize| images.as_ref().map_or(at, |own| own.1[at]);
        let mean = |values: &[f64]| {
            let each = values.iter().enumerate().map(|(at, own)| own * self.sums.weight(owner(at)));
            each.sum::<f64>() / rows
        };
        let from_owner = |images: &Columns, at: usize| {
            let offset =
                |axis: usize| (images.column(axis)[at] - x.column(axis)[owner(at)]) / h[axis];
            (-0.5 * (0..h.len()).map(|axis| offset(axis).powi(2)).sum::<f64>()).exp()
        };
        let at = images.as_ref().map(|own| &own.0);
        let own = at.map_or(1.0, |all| {
            mean(&Vec::from_iter((0..all.rows()).map(|at| from_owner(all, at))))
        });
        let moments = self.sums.moments(h, at, degree)?;
        let means = moments.iter().map(|own| mean(own) / rows);
        Ok(Means {
            moments: self.sums.powers(2 * degree).into_iter().zip(means).collect(),
            own: own * peak(h.len()) / self.draws,
        })
    }

    /// Sheather and Jones's (1991) solve-the-equation rule. Of several roots it gives the largest.
    /// `scale` is the variable's spread, and the search ends at `floor`.
    pub fn sheather_jones(&self, scale: f64, floor: f64) -> Result<f64> {
        const STEP: f64 = 0.35;
        let n = self.draws;
        let roughness = |order: usize, width: f64| {
            let width = width.min(self.support[0].width() / scale);
            let mean = self.means(&[width * scale], order)?.of_derivative([order, 0, 0]).abs();
            Ok((n / (n - 1.0) * mean / width.powi(2 * order as i32 + 1)).max(f64::MIN_POSITIVE))
        };
        let ratio =
            roughness(2, 1.24 * n.powf(-1.0 / 7.0))? / roughness(3, 1.23 * n.powf(-1.0 / 9.0))?;
        // In logarithms: the best bandwidth under the pilot that goes with this one, less this one.
        let excess = |at: f64| -> Result<(f64, f64)> {
            let pilot = 1.357 * ratio.powf(1.0 / 7.0) * (at * 5.0 / 7.0).exp();
            Ok((at, -0.2 * (2.0 * PI.sqrt() * n * roughness(2, pilot)?).ln() - at))
        };
        let oversmoothed = (1.144 * n.powf(-0.2)).ln();
        let (least, most) = ((floor / scale).ln().max(oversmoothed - 7.0), oversmoothed + 1.0);
        let mut last = excess(oversmoothed)?;
        let step = STEP.copysign(last.1);
        let mut next = excess(last.0 + step)?;
        while next.1 * step > 0.0 {
            if next.0 < least && step < 0.0 || next.0 > most {
                return Ok(scale * next.0.exp());
            }
            (last, next) = (next, excess(next.0 + step)?);
        }
        // The Illinois variant of false position.
        for _ in 0..30 {
            if next.1.abs() < 1e-6 || next.1 == last.1 {
                break;
            }
            let between = excess(next.0 - next.1 * (next.0 - last.0) / (next.1 - last.1))?;
            last = if between.1 * next.1 < 0.0 { next } else { (last.0, last.1 / 2.0) };
            next = between;
        }
        Ok(scale * next.0.exp())
    }

    /// For several variables: the bandwidths with the least asymptotic error under the estimated
    /// curvature (Wand and Jones, 1994). `alone` has those that suit each variable by itself.
    pub fn plug_in(&self, alone: &[f64], floors: &[f64]) -> Result<Vec<f64>> {
        let (axes, n) = (alone.len(), self.draws);
        let normal = |d: f64, n: f64| (4.0 / (d + 2.0) / n).powf(1.0 / (d + 4.0));
        let d = axes as f64;
        let mut h = Vec::from_iter(alone.iter().map(|own| own * normal(d, n) / normal(1.0, n)));
        // Each end of the support adds images to the rows.
        let ends =
            self.support.iter().flat_map(|own| [own.low, own.high]).filter(|own| own.is_finite());
        let rows = self.sums.spread(3 * ROWS_FOR_CURVATURE / (3 + ends.count()));
        let mut weights = Vec::from_iter(rows.iter().map(|&row| self.sums.weight(row)));
        let mean = weights.iter().sum::<f64>() / rows.len() as f64;
        weights.iter_mut().for_each(|own| *own /= mean);
        let draws = n.min(crate::inference::effective_count(weights.iter().copied()));
        let Ok(sums) = KernelSums::new(&self.sums.x().select(&rows), Some(weights)) else {
            return Ok(h);
        };
        let some = Pairs { sums, draws, ..*self };
        let to_pilot = SQRT_2 * (2.0 / (draws * (d + 4.0))).powf(1.0 / (d + 6.0)) / normal(d, n);
        // The second pilot knows how the variables move together.
        for _ in 0..2 {
            let pilot = |axis: usize| {
                (to_pilot * h[axis]).max(2.0 * floors[axis]).min(self.support[axis].width() / REACH)
            };
            let pilot = Vec::from_iter((0..axes).map(pilot));
            let means = some.means(&pilot, 2)?;
            let curvature = |a: usize, b: usize| {
                means.of_derivative([0, 1, 2].map(|at| usize::from(at == a) + usize::from(at == b)))
            };
            let error = |logs: &[f64]| {
                let pairs = (0..axes * axes).map(|pair| (pair / axes, pair % axes));
                let bias = pairs.map(|(a, b)| curvature(a, b) * (2.0 * (logs[a] + logs[b])).exp());
                let variance = (4.0 * PI).powf(-d / 2.0) * (-logs.iter().sum::<f64>()).exp();
                Ok(variance + n * bias.sum::<f64>().max(0.0) / 4.0)
            };
            let mut search = Search::new(&error, -4.0, 0.5, 0.0);
            let start = search.evaluate(vec![-to_pilot.ln().clamp(0.0, 3.0); axes])?;
            h = scaled(&pilot, &search.polish(start)?.point);
        }
        Ok(h)
    }

    /// An unbiased estimate of the integrated squared error, less the integral of the true density's
    /// square. It is multiplied by the product of `units`.
    fn cross_validation(&self, h: &[f64], units: &[f64]) -> Result<f64> {
        let wider = Vec::from_iter(h.iter().map(|own| SQRT_2 * own));
        let square = self.means(&wider, 0)?.moments[0].1 / SQRT_2.powi(h.len() as i32);
        let Means { moments, own } = self.means(h, 0)?;
        let held_out = (moments[0].1 - own) * self.draws / (self.draws - 1.0);
        Ok((square - 2.0 * held_out) * units.iter().zip(h).map(|(a, b)| a / b).product::<f64>())
    }

    /// The lowest local minimum within a wide range about `start`. Ties send the criterion down
    /// without end as the bandwidth shrinks, so if it has no such minimum `start` stands.
    pub fn cross_validated(&self, start: &[f64], floors: &[f64]) -> Result<Validated> {
        const STEP: f64 = 0.3;
        let widths = |logs: &[f64]| {
            let each = scaled(start, logs).into_iter().zip(floors).zip(self.support);
            Vec::from_iter(each.map(|((h, &floor), own)| h.max(floor).min(own.width() / 2.0)))
        };
        let at_start = self.cross_validation(&widths(&vec![0.0; start.len()]), start)?;
        let unit = at_start.abs().max(f64::MIN_POSITIVE);
        // A search takes its criterion to be positive.
        let criterion = |logs: &[f64]| {
            Ok((self.cross_validation(&widths(logs), start)? / unit).clamp(-500.0, 500.0).exp())
        };
        let mut scan = Search::new(&criterion, -8.0 * STEP, 5.0 * STEP, 0.0);
        let line = scan.evaluate_all(scan.grid(14).into_iter().map(|at| vec![at; start.len()]))?;
        let is_minimum = |three: &&[crate::optimize::Evaluation]| {
            scan.improves(three[1].value, three[0].value) && three[1].value <= three[2].value
        };
        let minima = line.windows(3).filter(is_minimum).map(|three| &three[1]);
        let (mut evaluations, mut wall) = (line.len(), None);
        let best = match minima.min_by(|a, b| a.value.total_cmp(&b.value)).cloned() {
            Some(rough) => {
                let room = if start.len() == 1 { STEP } else { 5.0 * STEP };
                let mut search =
                    Search::new(&criterion, rough.point[0] - room, rough.point[0] + room, 0.0);
                let first = search.evaluate(rough.point.clone())?;
                let fine = search.polish(first)?;
                evaluations += search.evaluations.len();
                let has_slid = fine.point.iter().any(|&at| search.wall(at) == Some(Wall::Lower));
                if has_slid { rough } else { fine }
            }
            None if scan.improves(line[13].value, line[12].value) => {
                wall = Some(Wall::Upper);
                line[13].clone()
            }
            None => {
                wall = Some(Wall::Lower);
                line[8].clone()
            }
        };
        let criterion = best.value.ln() * unit / start.iter().product::<f64>();
        Ok(Validated { bandwidth: widths(&best.point), criterion, evaluations, wall })
    }
}

fn scaled(widths: &[f64], logs: &[f64]) -> Vec<f64> {
    widths.iter().zip(logs).map(|(h, log)| h * log.exp()).collect()
}
