//! Local least squares on each linear term times each monomial in the smoothed regressors.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::base::error::Result;
use crate::base::job;
use crate::base::memory::Budget;
use crate::linalg::orthogonal::{Orthogonal, dot};
use crate::local::smooth::basis::{MAX_TERMS, Monomial};
use crate::local::smooth::columns::Visited;
use crate::local::smooth::neighbours::Neighbours;
use crate::local::smooth::points::Points;
use crate::local::smooth::query::Query;
use crate::local::smooth::sums::{self, Moments};
use crate::local::smooth::{LeftOut, Smoother};

/// With a smaller pivot, relative to the error scale of its sums, a fit comes from the rows.
const MIN_PIVOT: f64 = 1e-5;

/// All in standard units, and in the order of the sample's points.
pub(super) struct Local {
    /// The constant, then the linear terms.
    terms: Vec<Vec<f64>>,
    /// Of each term with itself and the earlier ones, but for the constant's square, then of each with y.
    products: Vec<Vec<f64>>,
    /// The combinations of the terms' coefficients that are reported.
    pub reported: Vec<Vec<f64>>,
}

/// In the order of the targets.
pub(super) struct LocalFits {
    pub values: Vec<f64>,
    pub own_weights: Vec<f64>,
    /// NaN where the neighbours do not determine one.
    pub reported: Vec<Vec<f64>>,
    pub widened: usize,
}

/// The rows to fit at, with their terms as `Local::arrange` gives them.
#[derive(Clone, Copy)]
pub(super) struct At<'a> {
    pub points: &'a Points,
    pub terms: &'a [Vec<f64>],
    pub left_out: LeftOut,
}

impl Local {
    pub fn new(smoother: &Smoother, values: &[Vec<f64>], reported: Vec<Vec<f64>>) -> Result<Self> {
        let (sample, count) = (&smoother.sample, values.len() + 1);
        Budget::new(None, 0.0).claim((sample.y.len() * count * (count + 3)) as f64)?;
        let terms = Self::arrange(&sample.points, values);
        let times = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).collect();
        let pairs = (1..count).flat_map(|a| (0..=a).map(move |b| (a, b)));
        let with_y = terms.iter().map(|term| times(term, &sample.y));
        Ok(Self {
            products: pairs.map(|(a, b)| times(&terms[a], &terms[b])).chain(with_y).collect(),
            terms,
            reported,
        })
    }

    pub fn arrange(points: &Points, values: &[Vec<f64>]) -> Vec<Vec<f64>> {
        [vec![1.0; points.len()]]
            .into_iter()
            .chain(values.iter().map(|term| points.sort(term)))
            .collect()
    }

    pub fn at_sample<'a>(&'a self, smoother: &'a Smoother, left_out: LeftOut) -> At<'a> {
        At { points: &smoother.sample.points, terms: &self.terms, left_out }
    }

    pub fn fits(&self, smoother: &Smoother, bandwidth: &[f64], at: At) -> Result<LocalFits> {
        let (window, products) = (
            smoother.window(bandwidth)?,
            self.products.iter().map(Vec::as_slice).collect::<Vec<_>>(),
        );
        let pass = smoother.pass(&window, at.points, at.left_out, &products, &[]);
        let query = Query { response_order: 2 * smoother.basis.degree, ..pass.query };
        let (width, widened) = (2 + self.reported.len(), AtomicUsize::new(0));
        let take = |neighbours: &mut Neighbours, part: &mut Visited, moments: &Moments| {
            let (mut results, accurate) = self.solve_block(&query, at, moments);
            for (column, &target) in
                moments.targets.iter().enumerate().filter(|&(column, _)| !accurate[column])
            {
                job::checkpoint()?;
                let refitted = self.refit(&query, at, neighbours, target);
                widened.fetch_add(usize::from(neighbours.widened), Relaxed);
                results.iter_mut().zip(refitted).for_each(|(result, value)| result[column] = value);
            }
            part.add(&moments.targets, width)
                .iter_mut()
                .zip(results)
                .for_each(|(all, block)| all.extend(block));
            Ok(())
        };
        let parts = sums::fold(&query, pass.engine, Neighbours::default, take)?;
        let mut reported = Visited::merge(parts, width);
        Ok(LocalFits {
            values: reported.remove(0),
            own_weights: reported.remove(0),
            reported,
            widened: widened.into_inner(),
        })
    }

    /// The fit at one target from its rows, with its coefficients and residuals.
    pub fn fit_rows(
        &self,
        query: &Query,
        neighbours: &mut Neighbours,
        target: usize,
    ) -> (Orthogonal, Vec<f64>, Vec<f64>) {
        neighbours.find_for(query, target, self.terms.len() * query.basis.terms());
        let (at, mut monomials) = (query.targets.point(target), [0.0; MAX_TERMS]);
        let mut columns = vec![
            Vec::with_capacity(neighbours.sources.len());
            self.terms.len() * query.basis.terms()
        ];
        for &source in &neighbours.sources {
            query.basis.expand(&query.offset(&at, source), &mut monomials);
            for (same_monomial, monomial) in columns.chunks_mut(self.terms.len()).zip(monomials) {
                same_monomial
                    .iter_mut()
                    .zip(&self.terms)
                    .for_each(|(column, term)| column.push(monomial * term[source]));
            }
        }
        // Too few rows drop the last columns, which must not be those of the user's last regressor.
        let blocks = std::iter::from_fn(|| {
            (!columns.is_empty()).then(|| columns.drain(..self.terms.len()).collect())
        });
        let key = |(block, monomial): (Vec<Vec<f64>>, &Monomial)| {
            let size = dot(&neighbours.weights, &block[0], &block[0]);
            ((monomial.exponents.iter().sum::<usize>(), -size), block)
        };
        let mut blocks: Vec<_> = blocks.zip(query.basis.monomials()).map(key).collect();
        blocks.sort_by(|(a, _), (b, _)| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        let columns = blocks.into_iter().flat_map(|(_, block)| block).collect();
        let design = Orthogonal::new(neighbours.weights.clone(), columns);
        let (coefficients, residuals) =
            design.solve(neighbours.sources.iter().map(|&source| query.sample.y[source]).collect());
        (design, coefficients, residuals)
    }

    /// A term that the neighbours cannot tell has no effect on the fitted value.
    fn refit(&self, query: &Query, at: At, neighbours: &mut Neighbours, target: usize) -> Vec<f64> {
        let (design, coefficients, _) = self.fit_rows(query, neighbours, target);
        if neighbours.out_of_reach && at.left_out == LeftOut::Nothing {
            return vec![f64::NAN; 2 + self.reported.len()];
        }
        let row: Vec<f64> = at.terms.iter().map(|term| term[target]).collect();
        let value =
            |combination: &[f64]| combination.iter().zip(&coefficients).map(|(a, b)| a * b).sum();
        let reported = self
            .reported
            .iter()
            .map(|wanted| if design.determines(wanted) { value(wanted) } else { f64::NAN });
        [value(&row), design.leverage(&row)].into_iter().chain(reported).collect()
    }

    /// Gaussian elimination for all the targets of a block side by side. The normal matrix is
    /// bordered by the response and by the target's own terms.
    fn solve_block(&self, query: &Query, at: At, moments: &Moments) -> (Vec<Vec<f64>>, Vec<bool>) {
        let (count, targets) = (self.terms.len(), moments.targets.len());
        let size = count * query.basis.terms();
        let sums = |product: usize, moment: usize| {
            let first =
                product.checked_sub(1).map_or(0, |response| query.response_sums(response).start);
            moments.sums[first + moment][..targets].to_vec()
        };
        let entry = |row: usize, column: usize| match row.checked_sub(size) {
            None => {
                let (high, low) =
                    ((row % count).max(column % count), (row % count).min(column % count));
                sums(high * (high + 1) / 2 + low, query.basis.product(row / count, column / count))
            }
            Some(0) => sums(count * (count + 1) / 2 + column % count, column / count),
            Some(_) => moments
                .targets
                .iter()
                .map(|&t| at.terms.get(column).map_or(0.0, |term| term[t]))
                .collect(),
        };
        let mut matrix: Vec<Vec<Vec<f64>>> = (0..size + 2)
            .map(|row| (0..size.min(row + 1)).map(|column| entry(row, column)).collect())
            .collect();
        let diagonal: Vec<Vec<f64>> = (0..size).map(|index| matrix[index][index].clone()).collect();
        let (mut accurate, mut own_weights) = (vec![true; targets], vec![0.0; targets]);
        for index in 0..size {
            let below: Vec<Vec<f64>> =
                matrix[index..].iter().map(|row| row[index].clone()).collect();
            for t in 0..targets {
                accurate[t] &= below[0][t]
                    > MIN_PIVOT * (diagonal[index][t] + moments.error_scale[index / count][t]);
                own_weights[t] += below[size + 1 - index][t].powi(2) / below[0][t];
            }
            for row in &mut matrix[index + 1..] {
                let Some((factors, rest)) = row[index..].split_first_mut() else { continue };
                factors.iter_mut().zip(&below[0]).for_each(|(factor, pivot)| *factor /= pivot);
                rest.iter_mut()
                    .zip(&below[1..])
                    .for_each(|(entries, above)| subtract(entries, factors, above));
            }
        }
        let mut coefficients = std::mem::take(&mut matrix[size]);
        for index in (1..size).rev() {
            let (earlier, known) = coefficients.split_at_mut(index);
            earlier
                .iter_mut()
                .zip(&matrix[index])
                .for_each(|(entries, factors)| subtract(entries, factors, &known[0]));
        }
        let combine = |factor: &dyn Fn(usize, usize) -> f64| -> Vec<f64> {
            (0..targets)
                .map(|t| (0..count).map(|term| factor(term, t) * coefficients[term][t]).sum())
                .collect()
        };
        let reported = self.reported.iter().map(|wanted| combine(&|term, _| wanted[term]));
        let values = combine(&|term, t| at.terms[term][moments.targets[t]]);
        ([values, own_weights].into_iter().chain(reported).collect(), accurate)
    }
}

fn subtract(entries: &mut [f64], factors: &[f64], values: &[f64]) {
    entries
        .iter_mut()
        .zip(factors.iter().zip(values))
        .for_each(|(entry, (factor, value))| *entry -= factor * value);
}
