//! Where the nodes of each kind of axis go.

use std::f64::consts::PI;

use super::{Accuracy, Kind, PADDING};
use crate::base::simd::MAX_LANES;

/// The distinct values, unless some `window` holds more than `most` of them.
pub(super) fn levels(mut values: &[f64], most: usize, window: f64) -> Option<Vec<f64>> {
    let mut levels: Vec<f64> = Vec::new();
    while let Some(&level) = values.first() {
        if levels.len() >= most && level - levels[levels.len() - most] <= window {
            return None;
        }
        levels.push(level);
        values = &values[values.partition_point(|&x| x <= level)..];
    }
    Some(levels)
}

/// The `p`th derivative of `u^m K(u)` is at most about `√(p + m)!`.
pub(super) fn interpolation_nodes(radius: f64, order: usize) -> usize {
    let mut error = (1..=order).map(|m| (m as f64).sqrt() / radius.max(1e-12)).product::<f64>();
    let mut count = 0;
    while error > 4.0 * f64::EPSILON {
        count += 1;
        error *= 0.5 * radius * ((count + order) as f64).sqrt() / count as f64;
    }
    count.max(order + 1)
}

pub(super) fn chebyshev(low: f64, high: f64, count: usize) -> Option<(Kind, Vec<f64>)> {
    let (centre, half) = (low.midpoint(high), 0.5 * (high - low));
    let node = |j: usize| centre - half * (PI * (j as f64 + 0.5) / count as f64).cos();
    let nodes: Vec<f64> = (0..count).map(node).collect();
    // The weights are those of the nodes as they were rounded.
    let weight = |j: usize| {
        (0..count).filter(|&i| i != j).map(|i| half / (nodes[j] - nodes[i])).product::<f64>()
    };
    let weights = (0..count).map(weight).chain([0.0; PADDING]).collect();
    (half > 1e4 * f64::EPSILON * centre.abs()).then_some((Kind::Interpolated(weights), nodes))
}

/// The multiples of a step that are within reach of a value.
pub(super) fn lattice(
    mut values: &[f64],
    inverse_bandwidth: f64,
    accuracy: Accuracy,
) -> Option<(Kind, Vec<f64>)> {
    // The rule's error at the frequency `ω = π / step` is `2 ω^m exp(-ω²/2)`, beside a size of 1.5^m.
    let needed = (2.0 / (accuracy.aliasing * f64::EPSILON)).ln() + 1.75 * accuracy.order as f64;
    let step = PI / (2.0 * needed).sqrt() / inverse_bandwidth;
    // With only eight bits in the step, its multiples are exact.
    let step = f64::from_bits(step.to_bits() >> 45 << 45);
    // The margin lets a window be rounded to whole vectors without running into a gap.
    let reach = accuracy.depth.sqrt() / inverse_bandwidth + (MAX_LANES + 1) as f64 * step;
    let largest = values.first()?.abs().max(values.last()?.abs());
    if largest / step > 2f64.powi(44) {
        return None;
    }
    let (mut nodes, mut next) = (Vec::new(), i64::MIN);
    while let Some(&first) = values.first() {
        let (run, rest) = values.split_at(values.partition_point(|&x| x <= first + reach));
        let last = ((run[run.len() - 1] + reach) / step) as i64;
        nodes.extend((next.max(((first - reach) / step) as i64)..=last).map(|j| j as f64 * step));
        (next, values) = (last + 1, rest);
    }
    let changes =
        [1.0, 2.0, 4.0, 8.0].map(|count| (-2.0 * (count * step * inverse_bandwidth).powi(2)).exp());
    Some((Kind::Lattice { step, changes }, nodes))
}
