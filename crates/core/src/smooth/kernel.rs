//! The kernels, each scaled to 1 at its centre, and the constants that relate their bandwidths.

use crate::simd::{Lanes, Simd};

/// A row this close to the edge of a window is on it, so that rounding does not decide its side.
pub(super) const EDGE: f64 = 1e-12;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kernel {
    Gaussian,
    Epanechnikov,
    Uniform,
    Triangular,
    Quartic,
    FourthOrder,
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

    /// Whether the density `K(u) / h` is anything but zero in double precision.
    pub(crate) fn reaches(self, u: f64, inverse_bandwidth: f64) -> bool {
        match self {
            Self::Gaussian => {
                (-0.5 * u * u).exp() / std::f64::consts::TAU.sqrt() * inverse_bandwidth > 0.0
            }
            _ => self.weight(u) != 0.0,
        }
    }

    #[inline(always)]
    pub(super) fn weights<S: Simd>(self, simd: S, u: Lanes<S>) -> Lanes<S> {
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
