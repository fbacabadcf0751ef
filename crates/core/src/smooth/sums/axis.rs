//! The Gaussian along one regressor as a short sum over nodes: `u^m K(u) = Σ_z φ_z(row) g_zm(target)`.
//!
//! Rows are spread to the nodes once, and each target gathers its moments from them.

use std::f64::consts::PI;
use std::ops::Range;

use super::Moments;
use crate::simd::{Lanes, MAX_LANES, Simd, exp_all};
use crate::smooth::query::Query;

/// In bandwidths. Over a wider range, interpolation errors would swamp the sums of its thin parts.
const LONGEST_RADIUS: f64 = 1.2;
/// About as many as a lattice has within reach.
const MOST_LEVELS: usize = 36;
/// Spare nodes far from everything, so that whole vectors can be read past the last.
const PADDING: usize = 4 * MAX_LANES;

enum Kind {
    /// The nodes are the values that the rows take.
    Levels,
    /// Chebyshev points, with the weights of barycentric interpolation.
    Interpolated(Vec<f64>),
    /// `K(s - t)` is the integral of `exp(-(s - z)² - (t - z)²)`, for which the trapezoid rule is
    /// exact to rounding. Under the integral, `He_m(2(z - t))` stands for `u^m`.
    Lattice { step: f64 },
}

#[derive(Clone, Copy)]
pub(super) enum Side {
    Source,
    Target,
}

/// What the sums may lose to the nodes.
#[derive(Clone, Copy)]
pub(super) struct Accuracy {
    /// Factors below `exp(-depth)` are left out.
    pub depth: f64,
    /// The trapezoid rule's error, in units of rounding.
    aliasing: f64,
    order: usize,
    rows: f64,
}

impl Accuracy {
    pub fn new(query: &Query) -> Self {
        let (order, rows) = (query.highest_order(), query.sources().len() as f64);
        // With several axes each node is dear, and a well-conditioned fit has digits to spare.
        let (depth, aliasing) =
            if query.basis.axes > 1 && order <= 2 { (26.0, 512.0) } else { (29.0, 8.0) };
        Self { depth: rows.ln() + depth + 1.8 * order as f64, aliasing, order, rows }
    }

    /// In bandwidths, the distance beyond which a row does not count.
    pub fn reach(self) -> f64 {
        (2.0 * self.depth + 4.0).sqrt()
    }

    /// Adds the error of sums from these axes. The moments must not have had rows taken off yet.
    pub fn add_errors(self, axes: &[&Axis], query: &Query, moments: &mut Moments) {
        let (mut aliasing, mut unevenness) = (0.0, 1.0);
        let (mut size, mut far) =
            (query.units(), query.units().map(|u| u * 2.0 * self.depth.sqrt()));
        for (index, axis) in axes.iter().enumerate() {
            match axis.kind {
                Kind::Levels => {}
                Kind::Lattice { .. } => (aliasing, size[index]) = (self.aliasing, 2.0),
                Kind::Interpolated(_) => {
                    unevenness *= (2.0 * axis.radius * axis.radius).exp();
                    (size[index], far[index]) = (2.0 * axis.radius, 2.0 * axis.radius);
                }
            }
        }
        let left_out = 0.15 * self.rows * (-self.depth).exp() / f64::EPSILON;
        for (term, monomial) in query.basis.monomials().iter().enumerate() {
            let (size, far) = (monomial.at(&size).powi(2), monomial.at(&far).powi(2));
            let diagonal = &moments.sums[query.basis.product(term, term)];
            for column in 0..moments.targets.len() {
                let mass = moments.sums[0][column].abs();
                let relative = aliasing * mass + 4.0 * (unevenness * mass).min(self.rows);
                moments.error_scale[term][column] +=
                    diagonal[column].abs() + size * relative + far * left_out;
            }
        }
    }
}

pub(super) struct Axis {
    kind: Kind,
    /// In ascending order, and then the padding.
    nodes: Vec<f64>,
    inverse_bandwidth: f64,
    /// Half the range of the rows and targets, in bandwidths.
    radius: f64,
    accuracy: Accuracy,
}

impl Axis {
    /// For rows among the sorted `values`. They and the targets lie in `low..=high`. `None` if the
    /// nodes would be closer than floating point can tell apart.
    pub fn new(
        values: &[f64],
        (low, high): (f64, f64),
        inverse_bandwidth: f64,
        accuracy: Accuracy,
    ) -> Option<Self> {
        let values = &values[values.partition_point(|&x| x < low)..];
        let values = &values[..values.partition_point(|&x| x <= high)];
        let radius = 0.5 * (high - low) * inverse_bandwidth;
        let short = (radius <= LONGEST_RADIUS).then(|| interpolation_nodes(radius, accuracy.order));
        let window = 2.0 * accuracy.reach() / inverse_bandwidth;
        let (kind, mut nodes) = match (levels(values, short.unwrap_or(MOST_LEVELS), window), short)
        {
            (Some(levels), _) => (Kind::Levels, levels),
            (None, Some(count)) => chebyshev(low, high, count)?,
            (None, None) => lattice(values, inverse_bandwidth, accuracy)?,
        };
        nodes.extend([1e200; PADDING]);
        Some(Self { kind, nodes, inverse_bandwidth, radius, accuracy })
    }

    pub fn len(&self) -> usize {
        self.nodes.len() - PADDING
    }

    pub fn is_interpolated(&self) -> bool {
        matches!(self.kind, Kind::Interpolated(_))
    }

    /// The nodes that points in `low..=high` spread to, or gather from.
    #[inline(always)]
    pub fn window(&self, side: Side, low: f64, high: f64) -> Range<usize> {
        let (reach, step) = match (&self.kind, side) {
            (Kind::Interpolated(_), _) => return 0..self.len(),
            (Kind::Lattice { step }, _) => (self.accuracy.depth.sqrt(), *step),
            (Kind::Levels, Side::Source) => (0.0, f64::INFINITY),
            (Kind::Levels, Side::Target) => (self.accuracy.reach(), f64::INFINITY),
        };
        let reach = reach / self.inverse_bandwidth;
        self.count_below(low - reach, step)..self.count_below((high + reach).next_up(), step)
    }

    /// On a lattice without gaps, the first guess is right.
    #[inline(always)]
    fn count_below(&self, value: f64, step: f64) -> usize {
        let nodes = &self.nodes[..self.len()];
        let guess = ((value - self.nodes[0]) / step) as u32 as usize;
        match nodes.get(guess..guess + 2) {
            Some(&[below, above]) if below < value && value <= above => guess + 1,
            _ => nodes.partition_point(|&node| node < value),
        }
    }

    /// Minus the logarithm of the largest factor between a node and points in `low..=high`.
    pub fn faintness(&self, node: usize, low: f64, high: f64) -> usize {
        let gap = (low - self.nodes[node]).max(self.nodes[node] - high).max(0.0);
        let square = (gap * self.inverse_bandwidth).powi(2);
        match self.kind {
            Kind::Interpolated(_) => 0,
            Kind::Lattice { .. } => square as usize,
            Kind::Levels => (0.5 * square - 2.0) as usize,
        }
    }

    #[inline(always)]
    pub fn node(&self, index: usize) -> f64 {
        self.nodes[index]
    }

    #[inline(always)]
    pub fn nodes<S: Simd>(&self, simd: S, first: usize) -> Lanes<S> {
        Lanes::load(simd, &self.nodes[first..])
    }

    /// Writes the share of a row at `x` in each node from `first` on.
    #[inline(always)]
    pub fn shares<S: Simd>(&self, simd: S, x: f64, first: usize, shares: &mut [Lanes<S>]) {
        let (zero, one, x) =
            (Lanes::splat(simd, 0.0), Lanes::splat(simd, 1.0), Lanes::splat(simd, x));
        let places = (first..).step_by(Lanes::<S>::COUNT);
        let factor = match &self.kind {
            Kind::Levels => {
                for (share, place) in shares.iter_mut().zip(places) {
                    *share = zero.below((self.nodes(simd, place) - x).abs()).select(zero, one);
                }
                return;
            }
            Kind::Interpolated(weights) => {
                let scale = Lanes::splat(simd, self.inverse_bandwidth / self.radius);
                let mut total = zero;
                for (share, place) in shares.iter_mut().zip(places) {
                    // Any difference but zero swallows the constant.
                    let difference =
                        (self.nodes(simd, place) - x) * scale + Lanes::splat(simd, 1e-40);
                    *share = Lanes::load(simd, &weights[place..]) / difference;
                    total = total + *share;
                }
                1.0 / total.sum()
            }
            Kind::Lattice { step } => {
                for (share, place) in shares.iter_mut().zip(places) {
                    *share = self.offset_and_exponent(simd, self.nodes(simd, place) - x).1;
                }
                exp_all(shares);
                step * self.inverse_bandwidth * (2.0 / PI).sqrt()
            }
        };
        for share in shares {
            *share = *share * Lanes::splat(simd, factor);
        }
    }

    /// For a node minus a target: the argument of `next_order`, and the logarithm of order zero.
    #[inline(always)]
    pub fn offset_and_exponent<S: Simd>(
        &self,
        simd: S,
        difference: Lanes<S>,
    ) -> (Lanes<S>, Lanes<S>) {
        // The limit keeps products of several factors clear of slow subnormal numbers.
        let (scale, limit, rate) = match self.kind {
            Kind::Lattice { .. } => (2.0, 20.0, -0.25),
            _ => (1.0, 14.0, -0.5),
        };
        let offset = difference * Lanes::splat(simd, scale * self.inverse_bandwidth);
        let offset = offset.min(Lanes::splat(simd, limit)).max(Lanes::splat(simd, -limit));
        (offset, offset * offset * Lanes::splat(simd, rate))
    }

    /// A target's factor of order `order + 1`, from those of the two orders below.
    #[inline(always)]
    pub fn next_order<S: Simd>(
        &self,
        simd: S,
        offset: Lanes<S>,
        order: usize,
        [lower, last]: [Lanes<S>; 2],
    ) -> Lanes<S> {
        match self.kind {
            Kind::Lattice { .. } => {
                offset.mul_add(last, lower * Lanes::splat(simd, -(order as i32 as f64)))
            }
            _ => offset * last,
        }
    }
}

/// The distinct values, unless some `window` holds more than `most` of them.
fn levels(mut values: &[f64], most: usize, window: f64) -> Option<Vec<f64>> {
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
fn interpolation_nodes(radius: f64, order: usize) -> usize {
    let mut error =
        (1..=order).map(|m| (m as f64).sqrt() / (2.0 * radius.max(1e-12))).product::<f64>();
    let mut count = 0;
    while error > 4.0 * f64::EPSILON {
        count += 1;
        error *= 0.5 * radius * ((count + order) as f64).sqrt() / count as f64;
    }
    count.max(order + 1)
}

fn chebyshev(low: f64, high: f64, count: usize) -> Option<(Kind, Vec<f64>)> {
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
fn lattice(
    mut values: &[f64],
    inverse_bandwidth: f64,
    accuracy: Accuracy,
) -> Option<(Kind, Vec<f64>)> {
    // The rule's error at the frequency `ω = π / step` is `2 ω^m exp(-ω²/2)`, beside a size of 2^m.
    let needed = (2.0 / (accuracy.aliasing * f64::EPSILON)).ln() + 1.45 * accuracy.order as f64;
    let step = PI / (2.0 * needed).sqrt() / inverse_bandwidth;
    // With only eight bits in the step, its multiples are exact.
    let step = f64::from_bits(step.to_bits() >> 45 << 45);
    let reach = accuracy.depth.sqrt() / inverse_bandwidth + step;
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
    Some((Kind::Lattice { step }, nodes))
}
