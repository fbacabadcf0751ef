//! The Gaussian along one regressor as a short sum over nodes: `u^m K(u) = Σ_z φ_z(row) g_zm(target)`.
//!
//! Rows are spread to the nodes once, and each target gathers its moments from them.

mod accuracy;
mod placement;

use std::f64::consts::PI;
use std::ops::Range;

pub(super) use accuracy::Accuracy;
use placement::{chebyshev, interpolation_nodes, lattice, levels};

use crate::base::simd::{Lanes, MAX_LANES, Simd, exp_all};

/// In bandwidths. Over a wider range, interpolation errors would swamp the sums of its thin parts.
const LONGEST_RADIUS: f64 = 1.2;
/// About as many as a lattice has within reach.
const MOST_LEVELS: usize = 36;
/// Spare nodes far from everything, so that whole vectors can be read past the last.
const PADDING: usize = 4 * MAX_LANES;
/// Over more nodes, a recurrence would run down into slow subnormal numbers.
const LONGEST_RECURRENCE: usize = 64;

enum Kind {
    /// The nodes are the values that the rows take.
    Levels,
    /// Chebyshev points, with the weights of barycentric interpolation.
    Interpolated(Vec<f64>),
    /// `K(s - t)` is the integral of `exp(-(s - z)² - (t - z)²)`, for which the trapezoid rule is
    /// exact to rounding. Under the integral, `He_m(2(z - t))` stands for `u^m`.
    /// `changes` has `exp(-2 width²)` for a vector of 1, 2, 4 and 8 nodes.
    Lattice { step: f64, changes: [f64; 4] },
}

#[derive(Clone, Copy)]
pub(super) enum Side {
    Source,
    Target,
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

    /// Whether a row's shares are also the factors of order zero of a target at the same place.
    #[inline(always)]
    pub fn is_symmetric(&self) -> bool {
        matches!(self.kind, Kind::Lattice { .. })
    }

    /// What every share must be multiplied by.
    #[inline(always)]
    pub fn unit(&self) -> f64 {
        match self.kind {
            Kind::Lattice { step, .. } => step * self.inverse_bandwidth * (2.0 / PI).sqrt(),
            _ => 1.0,
        }
    }

    /// The nodes that points in `low..=high` spread to, or gather from.
    #[inline(always)]
    pub fn window(&self, side: Side, low: f64, high: f64) -> Range<usize> {
        let (reach, step) = match (&self.kind, side) {
            (Kind::Interpolated(_), _) => return 0..self.len(),
            (Kind::Lattice { step, .. }, _) => (self.accuracy.depth.sqrt(), *step),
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
    pub fn shares<S: Simd>(&self, simd: S, at: f64, first: usize, shares: &mut [Lanes<S>]) {
        let (zero, one, x) =
            (Lanes::splat(simd, 0.0), Lanes::splat(simd, 1.0), Lanes::splat(simd, at));
        let places = (first..).step_by(Lanes::<S>::COUNT);
        match &self.kind {
            Kind::Levels => {
                for (share, place) in shares.iter_mut().zip(places) {
                    *share = zero.below((self.nodes(simd, place) - x).abs()).select(zero, one);
                }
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
                let factor = Lanes::splat(simd, 1.0 / total.sum());
                for share in shares {
                    *share = *share * factor;
                }
            }
            Kind::Lattice { .. } => self.exponentials(simd, at, first, shares),
        }
    }

    /// Writes the factor of order zero between a point at `x` and each node from `first` on.
    #[inline(always)]
    pub fn exponentials<S: Simd>(&self, simd: S, x: f64, first: usize, values: &mut [Lanes<S>]) {
        let (count, at) = (Lanes::<S>::COUNT, Lanes::splat(simd, x));
        let Some(steps) = (values.len() * count).checked_sub(1) else { return };
        let span = self.nodes[first + steps] - self.nodes[first];
        let (step, changes) = match self.kind {
            Kind::Lattice { step, changes }
                if span == steps as i32 as f64 * step && steps < LONGEST_RECURRENCE =>
            {
                (step, changes)
            }
            _ => {
                for (value, place) in values.iter_mut().zip((first..).step_by(count)) {
                    *value = self.offset_and_exponent(simd, self.nodes(simd, place) - at).1;
                }
                return exp_all(values);
            }
        };
        // From one vector to the next, the ratio itself changes by a constant. Working outwards
        // from the largest values leaves the rounding errors to the smallest.
        let peak = (((x - self.nodes[first]) / step) as u32 as usize).min(steps) / count;
        let width = Lanes::splat(simd, count as f64 * step * self.inverse_bandwidth);
        let (twice, exponent) =
            self.offset_and_exponent(simd, self.nodes(simd, first + peak * count) - at);
        let zero = Lanes::splat(simd, 0.0);
        let [top, up, down] =
            Lanes::exp_each([exponent, (zero - twice - width) * width, (twice - width) * width]);
        let change = Lanes::splat(simd, changes[count.trailing_zeros() as usize]);
        let (below, above) = values.split_at_mut(peak);
        let (mut value, mut ratio) = (top, up);
        for place in above {
            (*place, value, ratio) = (value, value * ratio, ratio * change);
        }
        (value, ratio) = (top * down, down * change);
        for place in below.iter_mut().rev() {
            (*place, value, ratio) = (value, value * ratio, ratio * change);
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
