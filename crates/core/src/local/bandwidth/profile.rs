//! Correlated neighbours make leave-one-out errors too small by `2 Σ weight · covariance`, where
//! the weight is the mean one that a fit gives the rows at each distance in time.

use rayon::prelude::*;

use crate::base::data::Observations;
use crate::base::error::Result;
use crate::inference::ErrorProcess;
use crate::local::smooth::equivalent::EquivalentKernels;
use crate::local::smooth::{Estimand, LeftOut, Smoother};

/// Every lag up to here is measured: two years of months. Longer ones are interpolated.
const DENSE_LAGS: usize = 24;
const LAG_GROWTH: f64 = 1.25;

pub(super) struct Optimism {
    lags: Vec<usize>,
    /// For each of those, the autocovariances that its weight stands for.
    covariances: Vec<f64>,
}

impl Optimism {
    pub fn new(data: &Observations, process: &ErrorProcess) -> Self {
        let lags = measured_lags(data.units().map(|unit| unit.len()).fold(0, usize::max));
        let correlations = process.autoregression().autocorrelations(lags[lags.len() - 1]);
        let summed = spread_over(&lags, &correlations);
        Self { covariances: summed.iter().map(|own| own * process.variance()).collect(), lags }
    }

    /// A negative correction is a factor, so that no error becomes negative.
    pub fn correct(&self, smoother: &Smoother, bandwidth: &[f64], error: f64) -> Result<f64> {
        let weights = profile(smoother, bandwidth, &self.lags)?;
        let optimism: f64 = weights.iter().zip(&self.covariances).map(|(a, b)| 2.0 * a * b).sum();
        Ok(if optimism < 0.0 { error * (optimism / error).exp() } else { error + optimism })
    }
}

/// The lags at which a profile is measured, from 0 to one at which it is zero.
fn measured_lags(longest_unit: usize) -> Vec<usize> {
    let next = |&lag: &usize| {
        let next = if lag < DENSE_LAGS { lag + 1 } else { (lag as f64 * LAG_GROWTH) as usize };
        (lag < longest_unit).then_some(next.min(longest_unit))
    };
    std::iter::successors(Some(0), next).collect()
}

/// For each lag, the sum of the weights on the two rows that far away in the same unit, for
/// errors of equal weight. The mean is over rows spread evenly along the first regressor.
fn profile(smoother: &Smoother, bandwidth: &[f64], lags: &[usize]) -> Result<Vec<f64>> {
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
            by_lag[index.checked_sub(earlier).unwrap_or(index)] +=
                weight * (sample.weight(positions[row]) / sample.weight(source)).sqrt();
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
fn spread_over(lags: &[usize], values: &[f64]) -> Vec<f64> {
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
