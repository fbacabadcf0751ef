//! Newton's method for a ratio that stays above zero. The first step is uLSIF itself, and each
//! reads the rows a strip at a time.

use std::ops::Range;

use faer::Par;

use super::features::Features;
use super::samples::Side;
use crate::base::data::Columns;
use crate::base::error::{Error, Result};
use crate::base::job;
use crate::linalg::decompose::Cholesky;
use crate::linalg::matrix::{Dense, STRIP, dot, in_order, pieces, product, scale_rows};

const MOST_STEPS: usize = 100;
/// A row's part in the curvature is renewed once it is off by this share.
const STALE: f64 = 0.1;
/// The last step lowers the loss by less than this.
const SETTLED: f64 = 1e-14;
/// The strips that one task adds up.
const STRIPS_PER_TASK: usize = 8;

/// Linear from 1 up, as in uLSIF. Below 1 it bends away from zero, with the same slope at 1.
pub(super) fn ratio(fit: f64) -> f64 {
    if fit < 1.0 { (fit - 1.0).exp() } else { fit }
}

/// Minimises `mean_others R(g) - mean_target g + ½ α ‖θ‖²`, where the slope of `R` is `ratio` and the
/// constant is unpenalized. Gives the coefficients, and `g` at the other rows.
pub(super) fn coefficients(
    features: &Features,
    [target, others]: &[Side; 2],
    alpha: f64,
) -> Result<(Vec<f64>, Vec<f64>)> {
    let (count, wanted) = (features.centring.len(), sums(features, &target.x, &target.shares)?);
    let mut theta = Vec::from_iter((0..count).map(|at| f64::from(at == 0)));
    let (mut fits, mut gram) = (vec![1.0; others.rows()], Dense::zeros(count, count));
    let mut counted = vec![0.0f64; others.rows()];
    for _ in 0..MOST_STEPS {
        let ratios = Vec::from_iter(fits.iter().map(|&fit| ratio(fit)));
        for sign in [1.0, -1.0] {
            let mut changes = Vec::new();
            for (row, (ratio, counted)) in ratios.iter().zip(&mut counted).enumerate() {
                let change = sign * (ratio.min(1.0) - *counted);
                if change > STALE * counted.max(1e-12) {
                    changes.push((row, change * others.shares[row]));
                    *counted = ratio.min(1.0);
                }
            }
            add_gram(&mut gram, features, &others.x, &changes, sign)?;
        }
        let weights = Vec::from_iter(ratios.iter().zip(&others.shares).map(|(r, share)| r * share));
        let reached = sums(features, &others.x, &weights)?;
        let gap = |at: usize| wanted[at] - reached[at] - alpha * theta[at] * f64::from(at > 0);
        let gaps = Vec::from_iter((0..count).map(gap));
        let mut penalized = gram.clone();
        penalized.diagonal_mut().skip(1).for_each(|entry| *entry += alpha);
        let step = Cholesky::new(penalized, 0.0, Par::Seq)?.solve(&gaps);
        let (moves, gain) = (features.sum(&others.x, &step)?, dot(&gaps, &step));
        let slope = |length: f64| {
            let each = fits.iter().zip(&moves).zip(&ratios);
            let each = each.map(|((fit, by), now)| (ratio(fit + length * by) - now) * by);
            others.mean(each) - gain + alpha * length * dot(&step[1..], &step[1..])
        };
        let length = root(slope);
        theta.iter_mut().zip(&step).for_each(|(own, step)| *own += length * step);
        fits.iter_mut().zip(moves).for_each(|(own, by)| *own += length * by);
        theta[0] += level(&mut fits, others);
        if gain < SETTLED {
            return Ok((theta, fits));
        }
    }
    Err(Error::NotConverged { iterations: MOST_STEPS })
}

/// Adds to the fits the constant at which the ratio has a mean of 1, and gives that constant.
fn level(fits: &mut [f64], side: &Side) -> f64 {
    // With one row in the linear part, Newton's steps cannot run off.
    let mut lift = (1.0 - fits.iter().copied().fold(f64::MIN, f64::max)).max(0.0);
    for _ in 0..MOST_STEPS {
        let ratios = Vec::from_iter(fits.iter().map(|fit| ratio(fit + lift)));
        let excess = side.mean(ratios.iter().copied()) - 1.0;
        lift -= excess / side.mean(ratios.iter().map(|own| own.min(1.0)));
        if excess.abs() < 1e-8 {
            break;
        }
    }
    fits.iter_mut().for_each(|own| *own += lift);
    lift
}

/// Where a rising slope that starts below zero reaches it, or 1 if that is sooner.
fn root(slope: impl Fn(f64) -> f64) -> f64 {
    let (mut low, mut high) = (0.0f64, 1.0);
    if slope(high) <= 0.0 {
        return high;
    }
    for _ in 0..60 {
        let middle = low.midpoint(high);
        *(if slope(middle) < 0.0 { &mut low } else { &mut high }) = middle;
        if high - low < 0.01 * high {
            break;
        }
    }
    high
}

fn tasks(rows: usize) -> Vec<Range<usize>> {
    pieces(0..rows, STRIPS_PER_TASK * STRIP).collect()
}

fn sums(features: &Features, x: &Columns, weights: &[f64]) -> Result<Vec<f64>> {
    let mut totals = vec![0.0; features.centring.len()];
    let of_strip = |rows: &Range<usize>| {
        job::checkpoint()?;
        Ok(product(features.at(x, rows.clone()).transpose(), &weights[rows.clone()]))
    };
    let add = |part: Vec<f64>| totals.iter_mut().zip(part).for_each(|(sum, own)| *sum += own);
    in_order(&Vec::from_iter(pieces(0..x.rows(), STRIP)), of_strip, add)?;
    Ok(totals)
}

/// Each of `rows` has its weight.
fn add_gram(
    gram: &mut Dense,
    features: &Features,
    x: &Columns,
    rows: &[(usize, f64)],
    sign: f64,
) -> Result<()> {
    let count = gram.rows();
    let of_task = |task: &Range<usize>| {
        let mut part = Dense::zeros(count, count);
        for strip in rows[task.clone()].chunks(STRIP) {
            job::checkpoint()?;
            let (strip, roots): (Vec<usize>, Vec<f64>) =
                strip.iter().map(|&(row, weight)| (row, weight.sqrt())).unzip();
            let mut values = features.at(&x.select(&strip), 0..strip.len());
            scale_rows(values.as_mut(), &roots);
            part.add_gram(values.transpose(), 1.0, Par::Seq);
        }
        Ok(part)
    };
    in_order(&tasks(rows.len()), of_task, |part| gram.add(&part, sign))
}
