//! Local least squares on each linear term times each monomial in the smoothed regressors.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::base::error::Result;
use crate::base::job;
use crate::base::memory::Budget;
use crate::base::simd::{Simd, WithSimd};
use crate::linalg::orthogonal::{Orthogonal, dot};
use crate::linalg::several::{SEVERAL, Several};
use crate::local::smooth::basis::{MAX_TERMS, Monomial};
use crate::local::smooth::columns::Visited;
use crate::local::smooth::expanded::{Equations, Expanded};
use crate::local::smooth::neighbours::Neighbours;
use crate::local::smooth::points::Points;
use crate::local::smooth::query::Query;
use crate::local::smooth::sums::{self, Moments};
use crate::local::smooth::{LeftOut, Smoother};

/// With a smaller pivot, relative to the error scale of its sums, a fit comes from the rows.
const MIN_PIVOT: f64 = 1e-5;

/// All in standard units, and in the order of the sample's points.
pub(super) struct Local {
    pub design: Expanded,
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
        Ok(Self {
            design: Expanded::new(smoother, Self::arrange(&sample.points, values)),
            reported,
        })
    }

    pub fn arrange(points: &Points, values: &[Vec<f64>]) -> Vec<Vec<f64>> {
        values.iter().map(|term| points.sort(term)).collect()
    }

    pub fn at_sample<'a>(&'a self, smoother: &'a Smoother, left_out: LeftOut) -> At<'a> {
        At { points: &smoother.sample.points, terms: &self.design.terms, left_out }
    }

    pub fn fits(&self, smoother: &Smoother, bandwidth: &[f64], at: At) -> Result<LocalFits> {
        let (width, widened) = (2 + self.reported.len(), AtomicUsize::new(0));
        let asked = (&smoother.window(bandwidth)?, at.points, at.left_out);
        let parts = self.design.with_query(smoother, asked, |query| {
            let size = self.design.count() * query.basis.terms();
            let take = |(equations, neighbours): &mut (Equations, Neighbours),
                        part: &mut Visited,
                        moments: &Moments| {
                let columns = part.add(&moments.targets, width);
                let first = columns[0].len();
                let block =
                    Block { reported: &self.reported, query, at, moments, equations, columns };
                let doubtful = job::width().run(block);
                for place in doubtful {
                    job::checkpoint()?;
                    let refitted = self.refit(query, at, neighbours, moments.targets[place]);
                    widened.fetch_add(usize::from(neighbours.widened), Relaxed);
                    columns
                        .iter_mut()
                        .zip(refitted)
                        .for_each(|(own, value)| own[first + place] = value);
                }
                Ok(())
            };
            sums::fold(
                query,
                smoother.engine,
                || (Equations::new(size), Neighbours::default()),
                take,
            )
        })?;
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
        neighbours.find_for(query, target, self.design.count() * query.basis.terms());
        let (at, mut monomials) = (query.targets.point(target), [0.0; MAX_TERMS]);
        let mut columns = vec![
            Vec::with_capacity(neighbours.sources.len());
            self.design.count() * query.basis.terms()
        ];
        for &source in &neighbours.sources {
            query.basis.expand(&query.offset(&at, source), &mut monomials);
            for (same_monomial, monomial) in columns.chunks_mut(self.design.count()).zip(monomials)
            {
                same_monomial[0].push(monomial);
                same_monomial[1..]
                    .iter_mut()
                    .zip(&self.design.terms)
                    .for_each(|(column, term)| column.push(monomial * term[source]));
            }
        }
        // Too few rows drop the last columns, which must not be those of the user's last regressor.
        let blocks = std::iter::from_fn(|| {
            (!columns.is_empty()).then(|| columns.drain(..self.design.count()).collect())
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
        if neighbours.sources.is_empty()
            || neighbours.out_of_reach && at.left_out == LeftOut::Nothing
        {
            return vec![f64::NAN; 2 + self.reported.len()];
        }
        let row: Vec<f64> =
            [1.0].into_iter().chain(at.terms.iter().map(|term| term[target])).collect();
        let value =
            |combination: &[f64]| combination.iter().zip(&coefficients).map(|(a, b)| a * b).sum();
        let reported = self
            .reported
            .iter()
            .map(|wanted| if design.determines(wanted) { value(wanted) } else { f64::NAN });
        [value(&row), design.leverage(&row)].into_iter().chain(reported).collect()
    }
}

/// Appends the results of a block, and returns the places in it of those that need a refit.
struct Block<'a> {
    reported: &'a [Vec<f64>],
    query: &'a Query<'a>,
    at: At<'a>,
    moments: &'a Moments,
    equations: &'a mut Equations,
    columns: &'a mut [Vec<f64>],
}

impl WithSimd for Block<'_> {
    type Output = Vec<usize>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) -> Vec<usize> {
        let Self { reported, query, at, moments, equations, columns } = self;
        let (mut own, mut doubtful) = (equations.right.clone(), Vec::new());
        for (index, targets) in moments.targets.chunks(SEVERAL).enumerate() {
            let (start, count) = (index * SEVERAL, targets.len());
            equations.set(query, moments, start);
            let Equations { systems, right: coefficients, least_pivot } = equations;
            systems.solve(coefficients);
            own.fill(Several::ZERO);
            own[0] = Several::all(1.0);
            for (own, term) in own[1..].iter_mut().zip(at.terms) {
                *own = Several::gather(term, targets);
            }
            columns[0].extend(&Several::dot(&own, coefficients).0[..count]);
            columns[1].extend(&systems.forward(&mut own).0[..count]);
            for (column, factors) in columns[2..].iter_mut().zip(reported) {
                let mut value = Several::ZERO;
                for (coefficient, &factor) in coefficients.iter().zip(factors) {
                    value += *coefficient * factor;
                }
                column.extend(&value.0[..count]);
            }
            let lanes = (0..count).filter(|&lane| least_pivot.0[lane] <= MIN_PIVOT);
            doubtful.extend(lanes.map(|lane| start + lane));
        }
        doubtful
    }
}
