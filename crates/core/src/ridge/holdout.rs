//! The errors of predicting rows from a fit without them, in closed form.
//!
//! With `G = K + αI` and `c = G⁻¹ y`, leaving out the rows `B` gives the errors `[G⁻¹]_BB⁻¹ c_B`.

use std::ops::Range;

use faer::{Mat, Par};
use rayon::prelude::*;

use super::sample::Sample;
use crate::base::error::Result;
use crate::base::job;
use crate::linalg::decompose::Cholesky;
use crate::linalg::matrix::{Dense, STRIP, by_strips, dot, pieces, product, row_squares};

/// Rows whose held-out errors come from one block of the inverse.
const SPAN: usize = 96;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Holdout {
    Row,
    /// Generalized cross-validation: as `Row`, with every leverage replaced by their mean.
    Generalized,
    /// The rows of the same unit within this many steps.
    Block(usize),
    Cluster,
}

impl Holdout {
    pub fn name(self) -> &'static str {
        match self {
            Self::Row => "loo_cv",
            Self::Generalized => "gcv",
            Self::Block(_) => "block_cv",
            Self::Cluster => "cluster_cv",
        }
    }

    pub fn block(self) -> Option<usize> {
        if let Self::Block(half) = self { Some(half) } else { None }
    }

    pub(super) fn is_grouped(self) -> bool {
        matches!(self, Self::Block(_) | Self::Cluster)
    }

    /// Whether one pass over features of this width takes more than a moment.
    pub(super) fn is_costly(self, sample: &Sample, width: usize) -> bool {
        let operations = |unit: Range<usize>| {
            let (rows, width) = (unit.len() as f64, width as f64);
            match self {
                Self::Row | Self::Generalized => 0.0,
                Self::Block(half) => {
                    let block = rows.min(2.0 * half as f64 + 1.0);
                    // Small factorizations run at a tenth of the speed of a large product.
                    rows * (3.0 * block.powi(3) + width * (SPAN as f64 + 4.0 * block))
                }
                Self::Cluster => rows * width * rows.min(width) + rows.min(width).powi(3),
            }
        };
        sample.data.units().map(operations).sum::<f64>() > 2e10
    }
}

/// A multiple of `G⁻¹`, by a matrix `V` that has a row for each observation.
pub(super) struct Inverse<'a> {
    /// Some rows of `V`. Columns in which they are all zero may be left out.
    pub root: &'a (dyn Fn(Range<usize>) -> Mat<f64> + Sync),
    /// If `None`, the multiple is `V Vᵀ`. Otherwise it is `I - V Vᵀ`, and `V` is this wide.
    pub complement_of: Option<usize>,
}

impl Inverse<'_> {
    pub fn diagonal(&self, sample: &Sample) -> Result<Vec<f64>> {
        let entry = |square| if self.complement_of.is_some() { 1.0 - square } else { square };
        by_strips(sample.rows(), |rows| {
            job::checkpoint()?;
            Ok(row_squares((self.root)(rows).as_ref()).into_iter().map(entry).collect())
        })
    }

    /// `residuals` are the same multiple of `G⁻¹ y`.
    pub fn held_out(
        &self,
        sample: &Sample,
        residuals: &[f64],
        holdout: Holdout,
    ) -> Result<Vec<f64>> {
        let data = &sample.data;
        let half = match holdout {
            Holdout::Row | Holdout::Generalized => {
                return Ok(without_each_row(residuals, &self.diagonal(sample)?, holdout));
            }
            Holdout::Block(half) => Some(half.min(data.rows())),
            Holdout::Cluster => None,
        };
        let spans = match half {
            Some(half) => pieces(0..data.rows(), SPAN.max(2 * half)).collect(),
            None => whole_units(sample, SPAN),
        };
        let errors = |span: Range<usize>| {
            job::checkpoint()?;
            match half {
                Some(half) => self.without_blocks(sample, residuals, span, half),
                None => self.without_clusters(sample, residuals, span),
            }
        };
        let parts = spans.into_par_iter().with_max_len(1).map(errors);
        Ok(parts.collect::<Result<Vec<_>>>()?.concat())
    }

    fn block(&self, rows: Range<usize>) -> Dense {
        let mut block = Dense::zeros(rows.len(), rows.len());
        let sign = if self.complement_of.is_some() { -1.0 } else { 1.0 };
        block.add_gram((self.root)(rows).as_ref(), sign, Par::Seq);
        if self.complement_of.is_some() {
            block.diagonal_mut().for_each(|entry| *entry += 1.0);
        }
        block
    }

    fn without_blocks(
        &self,
        sample: &Sample,
        residuals: &[f64],
        span: Range<usize>,
        half: usize,
    ) -> Result<Vec<f64>> {
        let around = |row| sample.data.block_around(row, half);
        let first = around(span.start).start;
        let block = self.block(first..around(span.end - 1).end);
        let error = |row: usize| {
            let left_out = around(row);
            Ok(solve_part(&block, first, left_out.clone(), residuals)?[row - left_out.start])
        };
        span.map(error).collect()
    }

    fn without_clusters(
        &self,
        sample: &Sample,
        residuals: &[f64],
        span: Range<usize>,
    ) -> Result<Vec<f64>> {
        if let Some(width) = self.complement_of.filter(|&width| span.len() > width.max(SPAN)) {
            return self.without_large_cluster(residuals, span, width);
        }
        let block = self.block(span.clone());
        let mut errors = Vec::new();
        while errors.len() < span.len() {
            let cluster = sample.data.block_around(span.start + errors.len(), sample.rows());
            errors.extend(solve_part(&block, span.start, cluster, residuals)?);
        }
        Ok(errors)
    }

    /// `(I - V Vᵀ)⁻¹ e = e + V (I - VᵀV)⁻¹ Vᵀ e`, which is the smaller system here.
    fn without_large_cluster(
        &self,
        residuals: &[f64],
        cluster: Range<usize>,
        width: usize,
    ) -> Result<Vec<f64>> {
        let (mut gram, mut moments) = (Dense::zeros(width, width), vec![0.0; width]);
        for rows in pieces(cluster.clone(), STRIP) {
            let root = (self.root)(rows.clone());
            gram.add_gram(root.transpose(), -1.0, Par::Seq);
            let part = product(root.transpose(), &residuals[rows]);
            moments.iter_mut().zip(part).for_each(|(sum, moment)| *sum += moment);
        }
        let weights = Cholesky::new(gram, 1.0, Par::Seq)?.solve(&moments);
        let errors = |rows: Range<usize>| {
            let shifts = product((self.root)(rows.clone()).as_ref(), &weights);
            shifts.into_iter().zip(&residuals[rows]).map(|(shift, residual)| residual + shift)
        };
        Ok(pieces(cluster, STRIP).flat_map(errors).collect())
    }
}

/// Solves for `rows` with their part of a block that starts at row `first`.
fn solve_part(block: &Dense, first: usize, rows: Range<usize>, right: &[f64]) -> Result<Vec<f64>> {
    let part = rows.start - first..rows.end - first;
    let part = Dense::copy_of(block.view().get(part.clone(), part));
    Ok(Cholesky::new(part, 0.0, Par::Seq)?.solve(&right[rows]))
}

/// Runs of whole units. A run is longer than `length` only if it is one unit.
pub(super) fn whole_units(sample: &Sample, length: usize) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for unit in sample.data.units().filter(|unit| !unit.is_empty()) {
        match runs.last_mut() {
            Some(run) if run.len() + unit.len() <= length => run.end = unit.end,
            _ => runs.push(unit),
        }
    }
    runs
}

/// From the same multiple of `G⁻¹ y` and of the diagonal of `G⁻¹`.
pub(super) fn without_each_row(residuals: &[f64], diagonal: &[f64], holdout: Holdout) -> Vec<f64> {
    let mean = diagonal.iter().sum::<f64>() / diagonal.len() as f64;
    let divisor = |entry: f64| if holdout == Holdout::Generalized { mean } else { entry };
    residuals.iter().zip(diagonal).map(|(residual, &entry)| residual / divisor(entry)).collect()
}

pub(super) fn mean_square(errors: &[f64]) -> f64 {
    dot(errors, errors) / errors.len() as f64
}
