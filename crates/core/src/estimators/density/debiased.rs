//! The kernel of a local quadratic fit to the density, which has no bias of second order, be it
//! near an end of the support or not. Far from the ends it is `(3 - u²) φ(u) / 2` in one variable.

use statrs::distribution::{Continuous, ContinuousCDF, Normal};

use super::sums::Powers;
use super::support::{Bounds, REACH};

/// The polynomials of degree 0 to 2 that are orthogonal under `φ` between two ends. Each is times
/// its value at 0, over its squared norm.
fn projections(from: f64, to: f64) -> [[f64; 3]; 3] {
    if from <= -REACH && to >= REACH {
        return [[1.0, 0.0, 0.0], [0.0; 3], [0.5, 0.0, -0.5]];
    }
    let (normal, from, to) = (Normal::standard(), from.max(-REACH), to.min(REACH));
    let edge = |power: i32| from.powi(power) * normal.pdf(from) - to.powi(power) * normal.pdf(to);
    let mut m = [normal.cdf(to) - normal.cdf(from), edge(0), 0.0, 0.0, 0.0];
    for order in 2..5 {
        m[order] = (order - 1) as f64 * m[order - 2] + edge(order as i32 - 1);
    }
    let inner = |a: &[f64; 3], b: &[f64; 3]| -> f64 {
        (0..9).map(|pair| a[pair / 3] * b[pair % 3] * m[pair / 3 + pair % 3]).sum()
    };
    let mut basis = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
    for (later, earlier) in [(1, 0), (2, 0), (2, 1)] {
        let other = basis[earlier];
        let share = inner(&basis[later], &other) / inner(&other, &other);
        (0..3).for_each(|power| basis[later][power] -= share * other[power]);
    }
    basis.map(|own| own.map(|coefficient| coefficient * own[0] / inner(&own, &own)))
}

/// The coefficient of each of these monomials in the polynomial that multiplies `φ` at a point.
pub(super) fn polynomial(
    point: &[f64],
    h: &[f64],
    support: &[Bounds],
    terms: &[Powers],
) -> Vec<f64> {
    let of_axis = |axis: usize| {
        let [from, to] = [support[axis].low, support[axis].high].map(|end| end - point[axis]);
        projections(from / h[axis], to / h[axis])
    };
    let axes = Vec::from_iter((0..point.len()).map(of_axis));
    let coefficient = |powers: &Powers| -> f64 {
        let part = |degrees: &Powers| -> f64 {
            axes.iter().enumerate().map(|(at, own)| own[degrees[at]][powers[at]]).product()
        };
        terms.iter().map(part).sum()
    };
    terms.iter().map(coefficient).collect()
}
