//! Every penalty from one eigendecomposition, with a row of eigenvectors for each observation.

use std::ops::Range;
use std::sync::Arc;

use faer::Mat;

use super::folds::{folded_criterion, stretches};
use super::path::{Fidelity, Path};
use crate::base::error::Result;
use crate::linalg::matrix::{Dense, product};
use crate::ridge::features::Sums;
use crate::ridge::holdout::{Holdout, Inverse, mean_square, without_each_row};
use crate::ridge::sample::Sample;

pub(in crate::ridge) struct Spectrum {
    sample: Arc<Sample>,
    values: Vec<f64>,
    vectors: Arc<Dense>,
    /// Either all the eigenvectors, of length 1, or some, each as long as its eigenvalue's root.
    is_complete: bool,
    projections: Vec<f64>,
}

impl Spectrum {
    /// `K = U diag(values) Uᵀ`
    pub fn complete(sample: Arc<Sample>, values: Vec<f64>, vectors: Dense) -> Arc<Self> {
        let projections = product(vectors.view().transpose(), &sample.y);
        Arc::new(Self {
            sample,
            values,
            vectors: Arc::new(vectors),
            is_complete: true,
            projections,
        })
    }

    /// `K = U Uᵀ`, with `UᵀU = diag(values)`
    pub fn low_rank(sample: Arc<Sample>, values: Vec<f64>, vectors: Arc<Dense>) -> Arc<Self> {
        let projections = product(vectors.view().transpose(), &sample.y);
        Arc::new(Self { sample, values, vectors, is_complete: false, projections })
    }

    pub fn path(self: &Arc<Self>, holdout: Holdout, fidelity: Fidelity) -> Result<Path> {
        let (own, again) = (Arc::clone(self), Arc::clone(self));
        let mut path = Path {
            holdout,
            fidelity,
            eigenvalues: self.values.clone(),
            criterion: Box::new(move |alpha| own.criterion(alpha, holdout)),
            residuals: Box::new(move |alpha| Ok(again.residuals(alpha))),
        };
        let (sample, width) = (&*self.sample, self.values.len());
        // A few clusters are the folds themselves, unless two small ones would share one.
        let clusters = sample.data.units().count();
        let are_folds = holdout == Holdout::Cluster
            && clusters <= 3
            && stretches(sample, holdout).len() == clusters;
        if !self.is_complete && (are_folds || holdout.is_costly(sample, width)) {
            let features = |rows: Range<usize>| self.vectors.view().get(rows, ..).to_owned();
            let sums = |ranges: &[Range<usize>]| Sums::over(ranges, width, features, &sample.y);
            path.criterion = folded_criterion(sample, holdout, width, &sums)?;
            path.fidelity = if are_folds { fidelity } else { Fidelity::StandIn };
        }
        Ok(path)
    }

    fn residuals(&self, alpha: f64) -> Vec<f64> {
        let scale = if self.is_complete { alpha } else { 1.0 };
        self.solve(alpha).0.into_iter().map(|residual| scale * residual).collect()
    }

    /// The same multiple of `G⁻¹ y` and of the diagonal of `G⁻¹`, in one pass over the vectors.
    fn solve(&self, alpha: f64) -> (Vec<f64>, Vec<f64>) {
        let rows = self.sample.rows();
        let (mut solution, mut diagonal, sign) = if self.is_complete {
            (vec![0.0; rows], vec![0.0; rows], 1.0)
        } else {
            (self.sample.y.clone(), vec![1.0; rows], -1.0)
        };
        for (index, (value, projection)) in self.values.iter().zip(&self.projections).enumerate() {
            let inverse = sign / (value + alpha);
            let sums = solution.iter_mut().zip(&mut diagonal);
            for ((solution, diagonal), entry) in sums.zip(self.vectors.column(index)) {
                *solution += inverse * entry * projection;
                *diagonal += inverse * entry * entry;
            }
        }
        (solution, diagonal)
    }

    fn criterion(&self, alpha: f64, holdout: Holdout) -> Result<f64> {
        let (solution, diagonal) = self.solve(alpha);
        if !holdout.is_grouped() {
            return Ok(mean_square(&without_each_row(&solution, &diagonal, holdout)));
        }
        let scales: Vec<f64> =
            self.values.iter().map(|value| (value + alpha).sqrt().recip()).collect();
        let root = |rows: Range<usize>| {
            let mut root = Mat::zeros(rows.len(), scales.len());
            for (index, scale) in scales.iter().enumerate() {
                let entries = &self.vectors.column(index)[rows.clone()];
                let out = root.col_as_slice_mut(index).iter_mut();
                out.zip(entries).for_each(|(out, entry)| *out = scale * entry);
            }
            root
        };
        let complement_of = (!self.is_complete).then_some(scales.len());
        let errors =
            Inverse { root: &root, complement_of }.held_out(&self.sample, &solution, holdout)?;
        Ok(mean_square(&errors))
    }
}
