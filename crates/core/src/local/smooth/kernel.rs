//! The kernels, each scaled to 1 at its centre, and the constants that relate their bandwidths.

use serde::Deserialize;

use crate::base::simd::{Lanes, Simd};

/// A row this close to the edge of a window is on it, so that rounding does not decide its side.
pub(super) const EDGE: f64 = 1e-12;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kernel {
    Gaussian,
    Epanechnikov,
    Uniform,
    Triangular,
    Quartic,
    FourthOrder,
}

/// A polynomial, lowest power first, that a kernel follows for offsets in `from..to`.
pub(super) struct Piece {
    pub from: f64,
    pub to: f64,
    pub coefficients: Vec<f64>,
}

impl Kernel {
    pub fn is_compact(self) -> bool {
        self != Self::Gaussian
    }

    /// Whether some weights are negative.
    pub fn is_signed(self) -> bool {
        self == Self::FourthOrder
    }

    /// `∫ u² K` and `∫ K²`, for the kernel scaled to integrate to 1.
    pub fn variance_and_roughness(self) -> (f64, f64) {
        match self {
            Self::Gaussian => (1.0, 0.5 / std::f64::consts::PI.sqrt()),
            Self::Epanechnikov => (0.2, 0.6),
            Self::Uniform => (1.0 / 3.0, 0.5),
            Self::Triangular => (1.0 / 6.0, 2.0 / 3.0),
            Self::Quartic => (1.0 / 7.0, 5.0 / 7.0),
            Self::FourthOrder => (0.0, 1.25),
        }
    }

    /// Bandwidths in proportion to this smooth alike. The fourth-order kernel has no variance, so
    /// it borrows the quartic's.
    pub fn canonical_bandwidth(self) -> f64 {
        let model = if self.is_signed() { Self::Quartic } else { self };
        let (variance, roughness) = model.variance_and_roughness();
        (roughness / (variance * variance)).powf(0.2)
    }

    /// The bandwidth that smooths like a Gaussian one of 1.
    pub fn per_gaussian_bandwidth(self) -> f64 {
        self.canonical_bandwidth() / Self::Gaussian.canonical_bandwidth()
    }

    pub fn weight(self, u: f64) -> f64 {
        self.weights(pulp::Scalar::new(), Lanes::splat(pulp::Scalar::new(), u)).sum()
    }

    /// Of a compact kernel, or of its square.
    pub(super) fn pieces(self, squared: bool) -> Vec<Piece> {
        let to = if self == Self::Uniform { 1.0 + EDGE } else { 1.0 - EDGE };
        let from = (-to).next_up();
        let piece = |from: f64, to: f64, own: &[f64]| {
            let factor = if squared { own } else { &[1.0] };
            let mut coefficients = vec![0.0; own.len() + factor.len() - 1];
            for (i, a) in own.iter().enumerate() {
                coefficients[i..].iter_mut().zip(factor).for_each(|(sum, b)| *sum += a * b);
            }
            Piece { from, to, coefficients }
        };
        match self {
            Self::Gaussian => Vec::new(),
            Self::Uniform => vec![piece(from, to, &[1.0])],
            Self::Epanechnikov => vec![piece(from, to, &[1.0, 0.0, -1.0])],
            Self::Triangular => vec![piece(from, 0.0, &[1.0, 1.0]), piece(0.0, to, &[1.0, -1.0])],
            Self::Quartic => vec![piece(from, to, &[1.0, 0.0, -2.0, 0.0, 1.0])],
            Self::FourthOrder => vec![piece(from, to, &[1.0, 0.0, -10.0 / 3.0, 0.0, 7.0 / 3.0])],
        }
    }

    /// Whether the density `K(u) / h` is anything but zero in double precision.
    pub(crate) fn reaches(self, u: f64, inverse_bandwidth: f64) -> bool {
        match self {
            Self::Gaussian if u.abs() < 30.0 && inverse_bandwidth > 1e-120 => true,
            Self::Gaussian => {
                (-0.5 * u * u).exp() / std::f64::consts::TAU.sqrt() * inverse_bandwidth > 0.0
            }
            _ => self.weight(u) != 0.0,
        }
    }

    #[inline(always)]
    pub(crate) fn weights<S: Simd>(self, simd: S, u: Lanes<S>) -> Lanes<S> {
        let (one, u) = (Lanes::splat(simd, 1.0), u.abs());
        let parabola = (one - u) * (one + u);
        let inside = match self {
            Self::Gaussian => return (u * u * Lanes::splat(simd, -0.5)).exp(),
            Self::Uniform => return u.below(Lanes::splat(simd, 1.0 + EDGE)).keep(one),
            Self::Epanechnikov => parabola,
            Self::Triangular => one - u,
            Self::Quartic => parabola * parabola,
            Self::FourthOrder => parabola * (u * u).mul_add(Lanes::splat(simd, -7.0 / 3.0), one),
        };
        u.below(Lanes::splat(simd, 1.0 - EDGE)).keep(inside)
    }
}
