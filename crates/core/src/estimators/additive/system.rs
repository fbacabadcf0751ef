//! The backfitting equations of all the terms, solved at once from the tables.

use std::ops::Range;
use std::sync::Arc;

use faer::{Mat, Par};
use rayon::prelude::*;

use super::axis::{BATCH, total, totals};
use super::basis::Basis;
use super::tables::Tables;
use crate::base::error::Result;
use crate::base::job;
use crate::estimators::linear::terms::difference;
use crate::inference::operator::Block;
use crate::linalg::decompose::Cholesky;
use crate::linalg::matrix::{Dense, product, times};

/// Keeps the equations positive definite in spite of rounding.
pub(super) const JITTER: f64 = 1e-13;

pub(super) struct System {
    pub tables: Arc<Tables>,
    pub bases: Vec<Arc<Basis>>,
    /// The covariances of each term's functions with those of the terms up to itself.
    blocks: Vec<Vec<Mat<f64>>>,
}

/// The equations of some of the terms, factorized. Its coefficients are theirs, one after another.
pub(super) struct Solver {
    pub tables: Arc<Tables>,
    pub bases: Vec<Arc<Basis>>,
    pub spans: Vec<Range<usize>>,
    pub factor: Cholesky,
}

/// A least-squares fit of all the terms.
pub(super) struct Solution {
    pub heights: Block,
    pub residuals: Vec<f64>,
    /// Of each term.
    pub df: Vec<f64>,
}

impl System {
    pub fn new(tables: &Arc<Tables>, bases: Vec<Arc<Basis>>) -> Self {
        let mut system = Self { tables: Arc::clone(tables), bases, blocks: Vec::new() };
        let of_term =
            |first: usize| (0..=first).map(|own| system.covariances(first, own)).collect();
        system.blocks = (0..system.bases.len()).map(of_term).collect();
        system
    }

    /// Of one term's knots with another's functions.
    pub fn crossed(&self, first: usize, second: usize) -> Mat<f64> {
        times(self.tables.pair(first, second), self.bases[second].functions.as_ref(), Par::Seq)
    }

    fn covariances(&self, first: usize, second: usize) -> Mat<f64> {
        let functions = self.bases[first].functions.transpose();
        times(functions, self.crossed(first, second).as_ref(), Par::Seq)
    }

    /// The share of a function's variance that the fixed effects leave.
    pub fn variance(&self, term: usize, function: usize) -> f64 {
        self.blocks[term][term][(function, function)]
    }

    pub fn set(&mut self, term: usize, basis: Arc<Basis>) {
        self.bases[term] = basis;
        for other in 0..self.bases.len() {
            let (first, second) = (term.max(other), term.min(other));
            self.blocks[first][second] = self.covariances(first, second);
        }
    }

    /// The terms must ascend.
    pub fn solver_of(&self, terms: &[usize], ridge: f64) -> Result<Solver> {
        job::checkpoint()?;
        let bases = Vec::from_iter(terms.iter().map(|&own| Arc::clone(&self.bases[own])));
        let mut end = 0;
        let spans = Vec::from_iter(bases.iter().map(|own| end..(end += own.width(), end).1));
        let mut lower = Dense::zeros(end, end);
        for (place, &first) in terms.iter().enumerate() {
            for (&second, columns) in terms[..=place].iter().zip(&spans) {
                let mut block = lower.view_mut().get_mut(spans[place].clone(), columns.clone());
                block.copy_from(self.blocks[first][second].as_ref());
            }
        }
        let penalties = bases.iter().flat_map(|own| &own.penalties);
        lower.diagonal_mut().zip(penalties).for_each(|(own, penalty)| *own += penalty);
        let factor = Cholesky::new(lower, ridge + JITTER, Par::Seq)?;
        Ok(Solver { tables: Arc::clone(&self.tables), bases, spans, factor })
    }

    pub fn solver(&self) -> Result<Solver> {
        self.solver_of(&Vec::from_iter(0..self.bases.len()), 0.0)
    }
}

impl Solver {
    pub fn width(&self) -> usize {
        self.spans.last().map_or(0, |own| own.end)
    }

    /// From a load on each knot of each term, to one on each coefficient.
    pub fn loads<'a>(&self, by_knots: impl IntoIterator<Item = &'a Vec<f64>>) -> Vec<f64> {
        let each = self.bases.iter().zip(by_knots);
        each.flat_map(|(basis, own)| product(basis.functions.transpose(), own)).collect()
    }

    /// The loads that make the sum of one term's heights times these factors.
    pub fn loads_of_one(&self, term: usize, factors: &[(usize, f64)]) -> Vec<f64> {
        let (mut loads, functions) = (vec![0.0; self.width()], &self.bases[term].functions);
        for (function, load) in loads[self.spans[term].clone()].iter_mut().enumerate() {
            *load = factors.iter().map(|&(knot, own)| own * functions[(knot, function)]).sum();
        }
        loads
    }

    pub fn heights(&self, coefficients: &[f64]) -> Block {
        let of_term = |(basis, span): (&Arc<Basis>, &Range<usize>)| {
            product(basis.functions.as_ref(), &coefficients[span.clone()])
        };
        self.bases.iter().zip(&self.spans).map(of_term).collect()
    }

    /// From the `means` of a response.
    pub fn fit(&self, means: &[Vec<f64>]) -> Block {
        self.heights(&self.factor.solve(&self.loads(means)))
    }

    /// What `use_of` makes of each sum of the terms at the rows, net of the fixed effects.
    pub fn with_values<T: Send>(
        &self,
        coefficients: &[Vec<f64>],
        use_of: impl Fn(Vec<f64>) -> T + Sync,
    ) -> Result<Vec<T>> {
        let of_batch = |batch: &[Vec<f64>]| -> Result<Vec<T>> {
            job::checkpoint()?;
            let heights = Vec::from_iter(batch.iter().map(|own| self.heights(own)));
            let each = totals(&self.tables.rows, &heights).into_iter();
            each.map(|own| self.tables.within(&own).map(&use_of)).collect()
        };
        let batches: Vec<Vec<T>> =
            coefficients.par_chunks(BATCH).map(of_batch).collect::<Result<_>>()?;
        Ok(batches.into_iter().flatten().collect())
    }

    /// The same for the columns whose inner product with y is a sum of loads times the coefficients.
    pub fn with_representers<T: Send>(
        &self,
        loads: &[Vec<f64>],
        use_of: impl Fn(Vec<f64>) -> T + Sync,
    ) -> Result<Vec<T>> {
        let rows = self.tables.data.rows() as f64;
        let solved = |own: &Vec<f64>| self.factor.solve(own).iter().map(|it| it / rows).collect();
        self.with_values(&Vec::from_iter(loads.iter().map(solved)), use_of)
    }

    /// The loads of the terms' mean. Under a link they are not centred by the working weights.
    pub fn loads_of_mean(&self) -> Vec<f64> {
        self.loads(&self.tables.means(&vec![1.0; self.tables.data.rows()]))
    }

    pub fn solve(&self) -> Result<Solution> {
        let (tables, inverse) = (&self.tables, self.factor.inverse_panel(0..self.width()));
        let diagonal = Vec::from_iter(inverse.col_iter().map(|own| own.squared_norm_l2()));
        let heights = self.fit(&tables.of_y);
        let residuals =
            tables.within(&difference(&tables.data.y, &total(&tables.rows, &heights)))?;
        let df = |(basis, span): (&Arc<Basis>, &Range<usize>)| {
            basis.penalties.iter().zip(&diagonal[span.clone()]).map(|(a, b)| 1.0 - a * b).sum()
        };
        Ok(Solution {
            heights,
            residuals,
            df: self.bases.iter().zip(&self.spans).map(df).collect(),
        })
    }
}

impl Solution {
    /// With the constant, and without the fixed effects.
    pub fn whole_df(&self) -> f64 {
        1.0 + self.df.iter().sum::<f64>()
    }
}
