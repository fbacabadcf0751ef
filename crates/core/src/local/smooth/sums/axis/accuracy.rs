//! What sums may lose by going through nodes, and so how many nodes they need.

use super::{Axis, Kind};
use crate::local::smooth::query::Query;
use crate::local::smooth::sums::Moments;

#[derive(Clone, Copy)]
pub(crate) struct Accuracy {
    /// Factors below `exp(-depth)` are left out.
    pub depth: f64,
    /// The trapezoid rule's error, in units of rounding.
    pub aliasing: f64,
    pub order: usize,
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
    pub(in crate::local::smooth::sums) fn add_errors(
        self,
        axes: &[&Axis],
        query: &Query,
        moments: &mut Moments,
    ) {
        let (mut aliasing, mut unevenness) = (0.0, 1.0);
        let (mut size, mut far) =
            (query.units(), query.units().map(|u| u * 2.0 * self.depth.sqrt()));
        for (index, axis) in axes.iter().enumerate() {
            match axis.kind {
                Kind::Levels => {}
                Kind::Lattice { .. } => (aliasing, size[index]) = (self.aliasing, 1.5),
                Kind::Interpolated(_) => {
                    unevenness *= (2.0 * axis.radius * axis.radius).exp();
                    (size[index], far[index]) = (axis.radius, 2.0 * axis.radius);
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
