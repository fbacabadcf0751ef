//! Rules of thumb. Each has an entry for every column, and converts by the canonical bandwidth.

use crate::data::Observations;
use crate::smooth::Kernel;

/// ⌈n^(1/3)⌉, in whole numbers so that a perfect cube is not rounded up.
pub fn default_block(rows: usize) -> usize {
    (1usize..).find(|block| block.pow(3) >= rows).unwrap_or(rows)
}

/// Scott's rule, 1.06 sd n^(-1/(4 + k)), with divisor n in the standard deviation.
pub fn scott_reference(data: &Observations, kernel: Kernel) -> Vec<f64> {
    data.x.iter().map(|x| per_spread(data, kernel) * data.covariance(x, x).sqrt()).collect()
}

/// Scott's rule with IQR / 1.34 in place of the standard deviation, where that is less but not zero.
pub fn silverman(data: &Observations, kernel: Kernel) -> Vec<f64> {
    let robust = |(x, scott): (&[f64], f64)| {
        let [lower, upper] = quantiles(data, x, [0.25, 0.75]);
        if upper > lower {
            scott.min(per_spread(data, kernel) * (upper - lower) / 1.34)
        } else {
            scott
        }
    };
    data.x.iter().zip(scott_reference(data, kernel)).map(robust).collect()
}

fn per_spread(data: &Observations, kernel: Kernel) -> f64 {
    let axes = data.continuous_columns().len() as f64;
    1.06 * (data.rows() as f64).powf(-1.0 / (4.0 + axes)) * kernel.per_gaussian_bandwidth()
}

/// Each value stands at the middle of its weight, which for equal weights is the usual
/// interpolation between order statistics.
fn quantiles<const N: usize>(data: &Observations, values: &[f64], shares: [f64; N]) -> [f64; N] {
    let mut sorted: Vec<(f64, f64)> =
        values.iter().enumerate().map(|(row, &x)| (x, data.weight(row))).collect();
    sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let mut positions = vec![0.0];
    for pair in sorted.windows(2) {
        positions.push(positions[positions.len() - 1] + pair[0].1.midpoint(pair[1].1));
    }
    shares.map(|share| {
        let wanted = share * positions[positions.len() - 1];
        let above = positions.partition_point(|&at| at <= wanted).min(positions.len() - 1);
        let along = (wanted - positions[above - 1]) / (positions[above] - positions[above - 1]);
        sorted[above - 1].0 + along * (sorted[above].0 - sorted[above - 1].0)
    })
}
