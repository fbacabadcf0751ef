//! The mean weight that a leave-one-out fit gives the rows at each distance in time.

use rayon::prelude::*;

use crate::base::error::Result;
use crate::local::smooth::equivalent::EquivalentKernels;
use crate::local::smooth::{Estimand, LeftOut, Smoother};

/// Every lag up to here is measured: two years of months. Longer ones are interpolated.
const DENSE_LAGS: usize = 24;
const LAG_GROWTH: f64 = 1.25;

/// The lags at which a profile is measured, from 0 to one at which it is zero.
pub(super) fn measured_lags(longest_unit: usize) -> Vec<usize> {
    let next = |&lag: &usize| {
        let next = if lag < DENSE_LAGS { lag + 1 } else { (lag as f64 * LAG_GROWTH) as usize };
        (lag < longest_unit).then_some(next.min(longest_unit))
    };
    std::iter::successors(Some(0), next).collect()
}

/// For each lag, the sum of the weights on the two rows that far away in the same unit, each over
/// its observation weight. The mean is over rows spread evenly along the first regressor.
pub(super) fn profile(smoother: &Smoother, bandwidth: &[f64], lags: &[usize]) -> Result<Vec<f64>> {
    let (sample, window) = (&smoother.sample, smoother.window(bandwidth)?);
    let count = (sample.points.len() / 256).clamp(96, 1024);
    let targets = sample.points.select(&sample.points.spread(count));
    let pass = smoother.pass(&window, &targets, LeftOut::OWN_ROW, &[], &[Estimand::Mean]);
    let kernels = EquivalentKernels::new(&pass)?;
    let positions = sample.positions();
    let of_target = |refit: &mut _, target: usize| {
        let row = targets.rows[target];
        let unit = sample.data.block_around(row, usize::MAX);
        let before = lags.iter().take_while(|&&lag| row >= unit.start + lag).map(|lag| row - lag);
        let after = lags.iter().take_while(|&&lag| row + lag < unit.end).map(|lag| row + lag);
        let sources: Vec<usize> = before.clone().chain(after).map(|row| positions[row]).collect();
        let (weights, earlier) = (kernels.weights(refit, target, 0, &sources), before.count());
        let mut by_lag = vec![0.0; lags.len()];
        for (index, (weight, &source)) in weights.iter().zip(&sources).enumerate() {
            by_lag[index.checked_sub(earlier).unwrap_or(index)] += weight / sample.weight(source);
        }
        by_lag
    };
    let each = (0..targets.len())
        .into_par_iter()
        .with_min_len(128)
        .map_init(|| kernels.refit(), of_target);
    let each: Vec<Vec<f64>> = each.collect();
    Ok((0..lags.len())
        .map(|lag| each.iter().map(|row| row[lag]).sum::<f64>() / each.len() as f64)
        .collect())
}

/// Given values at every lag, the weights that sum them against an interpolated profile.
pub(super) fn spread_over(lags: &[usize], values: &[f64]) -> Vec<f64> {
    let mut weights = vec![0.0; lags.len()];
    for (index, pair) in lags.windows(2).enumerate() {
        for (step, value) in values.iter().take(pair[1]).skip(pair[0]).enumerate() {
            let along = step as f64 / (pair[1] - pair[0]) as f64;
            weights[index] += (1.0 - along) * value;
            weights[index + 1] += along * value;
        }
    }
    weights
}

/// The same weights for `cos(frequency · lag)`, in closed form.
pub(super) fn spread_over_wave(lags: &[usize], frequency: f64) -> Vec<f64> {
    if frequency == 0.0 {
        let width =
            |index: usize| lags[(index + 1).min(lags.len() - 1)] - lags[index.saturating_sub(1)];
        return (0..lags.len()).map(|index| width(index) as f64 / 2.0).collect();
    }
    // Summing by parts twice leaves only the changes of slope, which are at the measured lags.
    let curvature = -4.0 * (frequency / 2.0).sin().powi(2);
    let wave: Vec<f64> =
        lags.iter().map(|&lag| (frequency * lag as f64).cos() / curvature).collect();
    let mut weights = vec![0.0; lags.len()];
    for index in 0..lags.len() - 1 {
        let slope = (wave[index + 1] - wave[index]) / (lags[index + 1] - lags[index]) as f64;
        weights[index] += slope;
        weights[index + 1] -= slope;
    }
    weights
}
