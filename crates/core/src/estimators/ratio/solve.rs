//! Least squares for a ratio that is cut off at zero. Each step is uLSIF on the rows where the
//! ratio is positive, and reads the rows a strip at a time.

use std::ops::Range;

use faer::Par;

use super::features::Features;
use super::samples::Side;
use crate::base::error::{Error, Result};
use crate::base::job;
use crate::linalg::decompose::Cholesky;
use crate::linalg::matrix::{Dense, STRIP, dot, in_order, pieces, product, scale_rows};

const MOST_STEPS: usize = 100;
/// The strips that one task adds up.
const STRIPS_PER_TASK: usize = 8;

/// Minimises `½ mean_others max(r, 0)² - mean_target r + ½ α ‖θ‖²`, with the constant unpenalized.
pub(super) fn coefficients(features: &Features, sides: &[Side; 2], alpha: f64) -> Result<Vec<f64>> {
    let [target, others] = sides;
    let (count, wanted) = (features.centring.len(), means(features, target)?);
    let mut theta = Vec::from_iter((0..count).map(|at| f64::from(at == 0)));
    let (mut fits, mut gram) = (vec![1.0; others.rows()], Dense::zeros(count, count));
    let mut is_counted = vec![false; others.rows()];
    for _ in 0..MOST_STEPS {
        let changed = |row: &usize| is_counted[*row] != (fits[*row] > 0.0);
        let changed = Vec::from_iter((0..others.rows()).filter(changed));
        for (sign, were_counted) in [(1.0, false), (-1.0, true)] {
            let rows = changed.iter().copied().filter(|&row| is_counted[row] == were_counted);
            add_gram(&mut gram, features, others, &Vec::from_iter(rows), sign)?;
        }
        changed.iter().for_each(|&row| is_counted[row] ^= true);
        let mut penalized = gram.clone();
        penalized.diagonal_mut().skip(1).for_each(|entry| *entry += alpha);
        let next = Cholesky::new(penalized, 0.0, Par::Seq)?.solve(&wanted);
        let next_fits = features.sum(&others.x, &next)?;
        if next_fits.iter().zip(&is_counted).all(|(&fit, &own)| (fit > 0.0) == own) {
            return Ok(next);
        }
        let step = Vec::from_iter(next.iter().zip(&theta).map(|(a, b)| a - b));
        let (pull, along, square) =
            (dot(&wanted, &step), dot(&theta[1..], &step[1..]), dot(&step[1..], &step[1..]));
        let slope = |length: f64| {
            let each = fits.iter().zip(&next_fits);
            let each = each.map(|(a, b)| (a + length * (b - a)).max(0.0) * (b - a));
            others.mean(each) - pull + alpha * (along + length * square)
        };
        if slope(0.0) > -1e-13 * dot(&wanted, &theta).abs() {
            return Ok(theta);
        }
        let length = root(slope);
        theta.iter_mut().zip(step).for_each(|(own, step)| *own += length * step);
        fits.iter_mut().zip(next_fits).for_each(|(own, next)| *own += length * (next - *own));
        // The best constant leaves some rows positive, which the next step needs.
        if fits.iter().all(|&fit| fit <= 0.0) {
            let lift = 1.0 - fits.iter().copied().fold(f64::MIN, f64::max);
            theta[0] += lift;
            fits.iter_mut().for_each(|own| *own += lift);
        }
    }
    Err(Error::NotConverged { iterations: MOST_STEPS })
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
        if high - low < 1e-4 * high {
            break;
        }
    }
    high
}

fn tasks(rows: usize) -> Vec<Range<usize>> {
    pieces(0..rows, STRIPS_PER_TASK * STRIP).collect()
}

fn means(features: &Features, side: &Side) -> Result<Vec<f64>> {
    let mut totals = vec![0.0; features.centring.len()];
    let of_strip = |rows: &Range<usize>| {
        job::checkpoint()?;
        Ok(product(features.at(&side.x, rows.clone()).transpose(), &side.shares[rows.clone()]))
    };
    let add = |part: Vec<f64>| totals.iter_mut().zip(part).for_each(|(sum, own)| *sum += own);
    in_order(&Vec::from_iter(pieces(0..side.rows(), STRIP)), of_strip, add)?;
    Ok(totals)
}

fn add_gram(
    gram: &mut Dense,
    features: &Features,
    side: &Side,
    rows: &[usize],
    sign: f64,
) -> Result<()> {
    let count = gram.rows();
    let of_task = |task: &Range<usize>| {
        let mut part = Dense::zeros(count, count);
        for strip in rows[task.clone()].chunks(STRIP) {
            job::checkpoint()?;
            let mut values = features.at(&side.x.select(strip), 0..strip.len());
            let roots = Vec::from_iter(strip.iter().map(|&row| side.shares[row].sqrt()));
            scale_rows(values.as_mut(), &roots);
            part.add_gram(values.transpose(), 1.0, Par::Seq);
        }
        Ok(part)
    };
    in_order(&tasks(rows.len()), of_task, |part| gram.add(&part, sign))
}
