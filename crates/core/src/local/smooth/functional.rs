//! What is read off a local polynomial: its value at the target, or a derivative there.

use super::basis::{Basis, Point};
use super::query::Query;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Estimand {
    Mean,
    /// The first or second derivative along one of the continuous regressors.
    Derivative {
        axis: usize,
        order: usize,
    },
}

impl Estimand {
    pub fn order(self) -> usize {
        match self {
            Self::Mean => 0,
            Self::Derivative { order, .. } => order,
        }
    }
}

/// A combination of the polynomial's coefficients, scaled to be about as large as the response.
pub(crate) struct Functional {
    pub factors: Vec<f64>,
    pub order: usize,
    /// Turns the combination into the estimand.
    pub unit: f64,
}

impl Functional {
    pub fn new(query: &Query, estimand: Estimand) -> Self {
        let units = query.units();
        let mut direction = Point::default();
        if let Estimand::Derivative { axis, .. } = estimand {
            for to in 0..query.basis.axes {
                let whitening = query.sample.whitening.as_ref();
                let is_own = query.sample.axis_order.get(to) == Some(&axis);
                let share = whitening.map_or(f64::from(is_own), |w| w.matrix[to][axis]);
                direction[to] = share * query.window.inverse_bandwidth[to];
            }
        }
        let length =
            direction.iter().zip(units).fold(0.0, |most, (d, unit)| f64::max(most, d.abs() / unit));
        let direction = direction.map(|step| if length > 0.0 { step / length } else { 0.0 });
        let order = estimand.order();
        // The term u^e has the derivative order! · direction^e, if its degree is that order.
        let factors = query.basis.monomials().iter().map(|term| {
            let counts = term.exponents.iter().sum::<usize>() == order;
            if counts { order.max(1) as f64 * term.at(&direction) } else { 0.0 }
        });
        Self { factors: factors.collect(), order, unit: length.powi(order as i32) }
    }

    /// The functional of each term, if the terms are measured from `-target` instead of from zero.
    pub fn of_terms_at(&self, basis: Basis, target: &Point) -> impl Iterator<Item = f64> {
        let binomial =
            |n: usize, k: usize| (0..k).fold(1.0, |c, i| c * (n - i) as f64 / (i + 1) as f64);
        basis.monomials().iter().map(move |term| {
            let parts = basis.monomials().iter().zip(&self.factors).filter(|(_, f)| **f != 0.0);
            let share = |part: [usize; 3], axis: usize| match term.exponents[axis]
                .checked_sub(part[axis])
            {
                Some(rest) => binomial(term.exponents[axis], rest) * target[axis].powi(rest as i32),
                None => 0.0,
            };
            parts
                .map(|(part, f)| {
                    (0..basis.axes).fold(*f, |all, axis| all * share(part.exponents, axis))
                })
                .sum()
        })
    }
}
