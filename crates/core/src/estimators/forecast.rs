//! The comparison of two forecasts' errors.

use serde::Serialize;

use crate::base::data::mean;
use crate::base::error::{Result, require};
use crate::inference::{p_value, usual_lags};

/// Forecasts that are this close, as a share of their errors, are one and the same.
const ROUNDING: f64 = 1e-6;

/// A benchmark's accuracy, and how a model's compares. NaN stands for what is undefined.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Comparison {
    pub rmse: f64,
    pub mae: f64,
    /// The model's over the benchmark's.
    pub rmse_ratio: f64,
    pub mae_ratio: f64,
    /// Diebold and Mariano's, for squared errors. It is negative if the model does better.
    pub dm_statistic: f64,
    pub dm_p_value: f64,
    pub hac_lags: usize,
}

/// The errors are in time order, and those of one period are averaged for the test.
pub fn compare(
    model: &[f64],
    benchmark: &[f64],
    periods: &[i64],
    horizon: usize,
) -> Result<Comparison> {
    let is_paired = model.len() == benchmark.len() && model.len() == periods.len();
    require(is_paired, "each forecast needs two errors and a period")?;
    let average = |errors: &[f64], loss: fn(f64) -> f64| {
        errors.iter().map(|&error| loss(error)).sum::<f64>() / errors.len() as f64
    };
    let rmse = |errors| average(errors, |error| error * error).sqrt();
    let mae = |errors| average(errors, f64::abs);
    // In units of the errors, so that the fourth powers in the variance stay finite.
    let unit = rmse(model).max(rmse(benchmark));
    let gaps: Vec<(i64, f64)> = (periods.iter().zip(model).zip(benchmark))
        .map(|((&period, a), b)| (period, (a / unit).powi(2) - (b / unit).powi(2)))
        .collect();
    let by_period = gaps.chunk_by(|a, b| a.0 == b.0);
    let gaps: Vec<f64> =
        by_period.map(|own| own.iter().map(|gap| gap.1).sum::<f64>() / own.len() as f64).collect();
    let count = gaps.len() as f64;
    // Forecasts overlap up to the horizon, and Newey and West's rule allows for more.
    let lags = horizon.saturating_sub(1) + usual_lags(gaps.len());
    let differ = model.iter().zip(benchmark).any(|(a, b)| (a - b).abs() > ROUNDING * unit);
    let is_testable = differ && gaps.len() > lags + 1;
    let statistic = if is_testable { studentized_mean(&gaps, lags) } else { f64::NAN };
    Ok(Comparison {
        rmse: rmse(benchmark),
        mae: mae(benchmark),
        rmse_ratio: rmse(model) / rmse(benchmark),
        mae_ratio: mae(model) / mae(benchmark),
        dm_statistic: statistic,
        dm_p_value: p_value(statistic, count - 1.0),
        hac_lags: lags,
    })
}

/// The mean over its standard error, with Bartlett's weights.
fn studentized_mean(values: &[f64], lags: usize) -> f64 {
    let (centre, count) = (mean(values), values.len() as f64);
    let products = |lag: usize| -> f64 {
        values.iter().zip(&values[lag..]).map(|(a, b)| (a - centre) * (b - centre)).sum()
    };
    let weight = |lag: usize| 2.0 * (1.0 - lag as f64 / (lags + 1) as f64);
    let total = products(0) + (1..=lags).map(|lag| weight(lag) * products(lag)).sum::<f64>();
    centre * count / total.sqrt()
}
