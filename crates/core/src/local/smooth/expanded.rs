//! Local least squares on each of some terms times each monomial, from the sums of their products.
//! With the constant as the only term, that is the smoother itself.

use super::Smoother;
use super::points::Points;
use super::query::{LeftOut, Query, Window};
use super::sums::Moments;
use crate::linalg::several::{Several, Systems};

/// In the order of the sample's points. A coefficient's place is that of its term, plus that of
/// its monomial times the number of terms.
pub(crate) struct Expanded {
    /// Those after the constant.
    pub terms: Vec<Vec<f64>>,
    /// Of each of those with the constant and the terms up to itself, then of each with y.
    products: Vec<Vec<f64>>,
}

/// The normal equations of several targets, factored.
pub(crate) struct Equations {
    pub systems: Systems,
    pub right: Vec<Several>,
    /// The least share that a pivot has of the error scale of its sums.
    pub least_pivot: Several,
}

impl Expanded {
    pub fn new(smoother: &Smoother, terms: Vec<Vec<f64>>) -> Self {
        let times = |a: &Vec<f64>, b: &Vec<f64>| a.iter().zip(b).map(|(a, b)| a * b).collect();
        let mut products = Vec::new();
        for (index, term) in terms.iter().enumerate() {
            products.push(term.clone());
            products.extend(terms[..=index].iter().map(|other| times(term, other)));
        }
        products.extend(terms.iter().map(|term| times(term, &smoother.sample.y)));
        Self { terms, products }
    }

    /// With the constant.
    pub fn count(&self) -> usize {
        self.terms.len() + 1
    }

    /// Runs `work` on the query whose sums `Equations::set` takes.
    pub fn with_query<T>(
        &self,
        smoother: &Smoother,
        (window, targets, left_out): (&Window, &Points, LeftOut),
        work: impl FnOnce(&Query) -> T,
    ) -> T {
        let mut responses: Vec<&[f64]> = self.products.iter().map(Vec::as_slice).collect();
        responses.insert(responses.len() - self.terms.len(), &smoother.sample.y);
        let query = smoother.pass(window, targets, left_out, &responses, &[]).query;
        work(&Query { response_order: self.count().min(2) * smoother.basis.degree, ..query })
    }
}

impl Equations {
    pub fn new(size: usize) -> Self {
        let (systems, right) = (Systems::new(size), vec![Several::ZERO; size]);
        Self { systems, right, least_pivot: Several::ZERO }
    }

    /// For the targets from column `start` of a block.
    #[inline(always)]
    pub fn set(&mut self, query: &Query, moments: &Moments, start: usize) {
        let (monomials, count) = (query.basis.terms(), self.right.len() / query.basis.terms());
        let first_of = |product: usize| {
            product.checked_sub(1).map_or(0, |response| query.response_sums(response).start)
        };
        for (monomial, term) in (0..monomials).flat_map(|m| (0..count).map(move |t| (m, t))) {
            let (row, with_y) = (monomial * count + term, first_of(count * (count + 1) / 2 + term));
            for (other, entries) in self.systems.row(row).chunks_mut(count).enumerate() {
                let moment = query.basis.product(monomial, other);
                for (own, entry) in entries.iter_mut().enumerate() {
                    let (high, low) = (term.max(own), term.min(own));
                    let sums = &moments.sums[first_of(high * (high + 1) / 2 + low) + moment];
                    *entry = Several::load(&sums[start..]);
                }
            }
            self.right[row] = Several::load(&moments.sums[with_y + monomial][start..]);
        }
        self.systems.factor();
        self.least_pivot = Several::all(1.0);
        for row in 0..self.right.len() {
            let (monomial, term) = (row / count, row % count);
            let square = first_of(term * (term + 3) / 2) + query.basis.product(monomial, monomial);
            let scale = Several::load(&moments.sums[square][start..]).map(f64::abs)
                + Several::load(&moments.error_scale[monomial][start..]);
            let share = self.systems.row(row)[row].with(scale, |pivot, scale| pivot / scale);
            // A NaN becomes the least, and stays so.
            let lesser = |least: f64, own: f64| if own > 0.0 { least.min(own) } else { 0.0 };
            self.least_pivot = self.least_pivot.with(share, lesser);
        }
    }
}
