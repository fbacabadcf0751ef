//! Criteria from the sums alone, for more rows than can be held or left out one group at a time.

use std::ops::Range;

use faer::Mat;

use super::path::OfPenalty;
use crate::base::error::Result;
use crate::base::job;
use crate::linalg::decompose::Eigen;
use crate::linalg::matrix::{dot, pieces, product, threads, times, wave};
use crate::ridge::features::Sums;
use crate::ridge::holdout::{Holdout, whole_units};
use crate::ridge::sample::Sample;

pub(in crate::ridge) const FOLDS: usize = 10;
/// A stretch of time is this many blocks long, so that few of its rows have a neighbour outside.
const BLOCKS_PER_STRETCH: usize = 10;

pub(in crate::ridge) type SumsOver<'a> = &'a dyn Fn(&[Range<usize>]) -> Result<Sums>;

/// Generalized cross-validation. `projections` are `Zᵀy` in the basis of the eigenvectors.
pub(in crate::ridge) fn generalized_criterion(
    values: Vec<f64>,
    projections: Vec<f64>,
    squares: f64,
    rows: usize,
) -> OfPenalty<f64> {
    Box::new(move |alpha| {
        let (mut unexplained, mut freedom) = (squares, rows as f64);
        for (value, projection) in values.iter().zip(&projections) {
            unexplained -= (projection / (value + alpha)).powi(2) * (value + 2.0 * alpha);
            freedom -= value / (value + alpha);
        }
        Ok(unexplained.max(0.0) * rows as f64 / (freedom * freedom))
    })
}

/// One fold's sums, in the basis of the eigenvectors of the other folds' `ZᵀZ`.
struct Fold {
    values: Vec<f64>,
    projections: Vec<f64>,
    own_gram: Mat<f64>,
    own_moments: Vec<f64>,
    own_squares: f64,
}

impl Fold {
    fn new(own: Sums, total: &Sums) -> Result<Self> {
        let mut others = total.clone();
        others.merge(&own, -1.0);
        let eigen = Eigen::new(others.gram)?;
        let vectors = eigen.vectors.view();
        let half = times(own.gram.mirrored().as_ref(), vectors, threads());
        Ok(Self {
            projections: product(vectors.transpose(), &others.moments),
            own_gram: times(vectors.transpose(), half.as_ref(), threads()),
            own_moments: product(vectors.transpose(), &own.moments),
            own_squares: own.squares,
            values: eigen.values,
        })
    }

    fn squared_error(&self, alpha: f64) -> f64 {
        let weight = |(projection, value): (&f64, &f64)| projection / (value + alpha);
        let weights: Vec<f64> = self.projections.iter().zip(&self.values).map(weight).collect();
        let fitted_squares = dot(&weights, &product(self.own_gram.as_ref(), &weights));
        (self.own_squares - 2.0 * dot(&weights, &self.own_moments) + fitted_squares).max(0.0)
    }
}

pub(in crate::ridge) fn doubles_for_folds(width: usize) -> f64 {
    (FOLDS + wave() + 4) as f64 * (width as f64).powi(2) + Eigen::doubles_needed(width)
}

/// The runs of rows that go to a fold together.
pub(super) fn stretches(sample: &Sample, holdout: Holdout) -> Vec<Range<usize>> {
    let rows = sample.rows();
    match holdout {
        Holdout::Block(half) => {
            let length = (BLOCKS_PER_STRETCH * (2 * half + 1)).min(rows.div_ceil(FOLDS));
            pieces(0..rows, length).collect()
        }
        _ => whole_units(sample, rows / (10 * FOLDS)),
    }
}

/// Ten-fold cross-validation, with whole clusters or long stretches of time dealt to the folds.
pub(in crate::ridge) fn folded_criterion(
    sample: &Sample,
    holdout: Holdout,
    width: usize,
    sums: SumsOver,
) -> Result<OfPenalty<f64>> {
    sample.budget.claim(doubles_for_folds(width))?;
    let (rows, stretches) = (sample.rows(), stretches(sample, holdout));
    let dealt = |fold| stretches.iter().skip(fold).step_by(FOLDS).cloned().collect::<Vec<_>>();
    let parts = (0..FOLDS.min(stretches.len())).map(|fold| sums(&dealt(fold)));
    across_folds(parts.collect::<Result<_>>()?, rows)
}

/// The mean squared error of predicting each part from the others.
pub(in crate::ridge) fn across_folds(parts: Vec<Sums>, rows: usize) -> Result<OfPenalty<f64>> {
    let mut total = Sums::zeros(parts[0].moments.len());
    parts.iter().for_each(|part| total.merge(part, 1.0));
    let fold = |part| job::checkpoint().and_then(|()| Fold::new(part, &total));
    let folds: Vec<Fold> = parts.into_iter().map(fold).collect::<Result<_>>()?;
    Ok(Box::new(move |alpha| {
        Ok(folds.iter().map(|fold| fold.squared_error(alpha)).sum::<f64>() / rows as f64)
    }))
}
