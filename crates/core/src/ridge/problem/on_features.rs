//! A fit on features, which streams over the rows.

use std::sync::Arc;

use faer::Par;
use rayon::prelude::*;

use super::Problem;
use crate::base::error::Result;
use crate::base::job;
use crate::linalg::decompose::Eigen;
use crate::linalg::matrix::{Dense, STRIP, column, product, times, wave};
use crate::ridge::features::{Features, Sums};
use crate::ridge::holdout::Holdout;
use crate::ridge::sample::Sample;
use crate::ridge::solvers::{AnySolver, PrimalSolver};
use crate::ridge::tuning::{
    Fidelity, Path, Spectrum, Tuned, folded_criterion, generalized_criterion,
};

/// With more values than this, and more rows per feature, leverages are too small to be worth a
/// pass of their own: their mean stands in for them.
const MANY_VALUES: f64 = 4e7;
const MANY_ROWS_PER_FEATURE: usize = 50;

pub(super) struct OnFeatures {
    features: Arc<Features>,
    sums: Arc<Sums>,
    eigen: Option<Arc<Eigen>>,
    spectrum: Option<Arc<Spectrum>>,
}

impl OnFeatures {
    pub fn new(features: Features) -> Result<Self> {
        let sums = Arc::new(features.all_sums()?);
        Ok(Self { features: Arc::new(features), sums, eigen: None, spectrum: None })
    }

    /// The memory of a fit with `width` features, made from `functions` basis functions.
    pub fn doubles(sample: &Sample, functions: usize, width: usize) -> f64 {
        let tasks = wave().min(sample.rows().div_ceil(STRIP));
        let strips = tasks * STRIP.min(sample.rows());
        (tasks + 4) as f64 * (width as f64).powi(2) + strips as f64 * functions as f64
    }

    fn is_long(&self) -> bool {
        let (rows, width) = (self.features.sample.rows(), self.features.width());
        rows as f64 * width as f64 > MANY_VALUES && rows >= MANY_ROWS_PER_FEATURE * width
    }

    /// Decomposes the sums and, if they are few enough, holds all the rotated features.
    fn decompose(&mut self) -> Result<Arc<Eigen>> {
        let (features, width) = (&*self.features, self.features.width());
        let (sample, budget) = (&features.sample, &features.sample.budget);
        let fixed =
            Self::doubles(sample, features.basis.len(), width) + Eigen::doubles_needed(width);
        budget.claim(fixed)?;
        let eigen = Eigen::new(self.sums.gram.clone())?;
        let with_rows = fixed + sample.rows() as f64 * width as f64;
        if !self.is_long() && budget.allows(with_rows) {
            budget.claim(with_rows)?;
            let rotation = features.coefficients(eigen.vectors.view());
            let mut vectors = Dense::zeros(sample.rows(), width);
            let strips = vectors.view_mut().par_row_chunks_mut(STRIP).enumerate();
            strips.try_for_each(|(index, mut strip)| {
                let values = features.weighted_basis(index * STRIP..index * STRIP + strip.nrows());
                strip.copy_from(times(values.as_ref(), rotation.as_ref(), Par::Seq));
                job::checkpoint()
            })?;
            let (values, vectors) = (eigen.values.clone(), Arc::new(vectors));
            self.spectrum = Some(Spectrum::low_rank(Arc::clone(sample), values, vectors));
        }
        Ok(Arc::clone(self.eigen.insert(Arc::new(eigen))))
    }

    fn path_from_sums(&self, eigen: Arc<Eigen>, holdout: Holdout) -> Result<Path> {
        let (features, eigenvalues) = (Arc::clone(&self.features), eigen.values.clone());
        let (sample, sums) = (&self.features.sample, &self.sums);
        let projections = product(eigen.vectors.view().transpose(), &sums.moments);
        let criterion = if holdout.is_grouped() {
            folded_criterion(sample, holdout, features.width(), &|rows| features.sums(rows))?
        } else {
            generalized_criterion(
                eigenvalues.clone(),
                projections.clone(),
                sums.squares,
                sample.rows(),
            )
        };
        let residuals = Box::new(move |alpha: f64| {
            let shrunk =
                projections.iter().zip(&eigen.values).map(|(p, value)| p / (value + alpha));
            let weights = product(eigen.vectors.view(), &shrunk.collect::<Vec<_>>());
            features.residuals(features.coefficients(column(&weights)).col_as_slice(0))
        });
        let fidelity =
            if holdout == Holdout::Generalized { Fidelity::Exact } else { Fidelity::StandIn };
        Ok(Path { holdout, fidelity, eigenvalues, criterion, residuals })
    }
}

impl Problem for OnFeatures {
    fn tune(&mut self, holdout: Holdout, alpha: Option<f64>) -> Result<Tuned> {
        let eigen = self.eigen.clone().map_or_else(|| self.decompose(), Ok)?;
        let path = match &self.spectrum {
            Some(spectrum) => spectrum.path(holdout, Fidelity::Exact)?,
            None => self.path_from_sums(eigen, holdout)?,
        };
        path.tune(alpha)
    }

    fn solver(&mut self, alpha: f64, _holdout: Holdout) -> Result<AnySolver> {
        Ok(Box::new(PrimalSolver::new(Arc::clone(&self.features), Arc::clone(&self.sums), alpha)?))
    }

    fn row_holdout(&self) -> Holdout {
        if self.is_long() { Holdout::Generalized } else { Holdout::Row }
    }
}
