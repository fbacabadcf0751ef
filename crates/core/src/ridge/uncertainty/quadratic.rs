//! Estimates at many points from a fit on features, at a cost that does not grow with its rows.
//!
//! Every set of weights is `U θ`, where `U` holds the weighted features and linear functions. One
//! pass over the rows gives the matrix of which each variance is a quadratic form in `θ`.

use faer::{Mat, MatRef};
use rayon::prelude::*;

use super::{Estimate, Functionals, Inference};
use crate::base::error::Result;
use crate::base::job;
use crate::inference::{Carry, StandardError};
use crate::linalg::matrix::{Dense, STRIP, entries, pieces, product, scale_rows, threads, times};
use crate::ridge::solvers::PrimalSolver;

pub(super) struct Quadratic {
    gentler: Option<PrimalSolver>,
    /// The covariance of `Uᵀe`.
    covariance: Mat<f64>,
    /// `Uᵀy`
    moments: Vec<f64>,
    /// What the weights of each feature make of each linear function.
    overlap: Mat<f64>,
}

impl Quadratic {
    pub fn new(inference: &Inference, solver: &PrimalSolver) -> Result<Self> {
        let (features, trend) = (&*solver.features, &inference.trend);
        let (sample, width) = (&*features.sample, features.width());
        let total = width + trend.values.ncols();
        let (mut covariance, mut overlap) =
            (Dense::zeros(total, total), Mat::zeros(total - width, width));
        let mut carries = vec![Carry::default(); total];
        for rows in pieces(0..sample.rows(), 4 * STRIP).rev() {
            job::checkpoint()?;
            let mut block = Mat::zeros(rows.len(), total);
            let (mut own, mut lines) = block.split_at_col_mut(width);
            own.as_mut().par_row_chunks_mut(STRIP).enumerate().for_each(|(index, mut strip)| {
                let start = rows.start + index * STRIP;
                strip.copy_from(features.at(start..start + strip.nrows()));
                scale_rows(strip, &sample.roots[start..]);
            });
            lines.copy_from(trend.weighted.get(rows.clone(), ..));
            overlap +=
                times(trend.values.get(rows.clone(), ..).transpose(), own.as_ref(), threads());
            block.par_col_iter_mut().zip(&mut carries).for_each(|(column, carry)| {
                inference.point_errors.score(rows.start, entries(column), carry);
            });
            covariance.add_gram(block.transpose(), 1.0, threads());
        }
        let on_lines = product(trend.weighted.transpose(), &sample.unweighted(&sample.y));
        let gentler = inference.gentler_penalty().map(|alpha| solver.with_penalty(alpha));
        Ok(Self {
            gentler: gentler.transpose()?,
            covariance: covariance.mirrored(),
            moments: [&solver.sums.moments[..], &on_lines].concat(),
            overlap,
        })
    }

    /// Each estimate comes with the part of its functional's squared norm that the gentler fit
    /// resolves. `features` has the functionals' values on the features, and `own` the fit's `θ`.
    pub fn estimate(
        &self,
        inference: &Inference,
        functionals: &Functionals,
        features: &Mat<f64>,
        own: &Mat<f64>,
    ) -> Vec<(Estimate, f64)> {
        let gentler = self.gentler.as_ref().map(|solver| solver.directions(features.clone()));
        let mut debiased = Inference::extrapolate(own, gentler.as_ref());
        let reached = times(self.overlap.as_ref(), debiased.as_ref(), threads());
        let shortfall = inference.trend.targets(&functionals.on_lines) - reached;
        debiased
            .resize_with(self.moments.len(), own.ncols(), |i, j| shortfall[(i - own.nrows(), j)]);

        let values = product(debiased.transpose(), &self.moments);
        let (own_errors, errors) = (self.errors(own.as_ref()), self.errors(debiased.as_ref()));
        let estimate = |index: usize| Estimate {
            se: inference.own_scale * own_errors[index],
            debiased: values[index] + inference.fit.sample.level * functionals.on_lines[(0, index)],
            debiased_se: StandardError { value: errors[index], freedom: inference.errors.freedom },
        };
        let resolved = |index: usize| {
            let missed =
                inference.least_penalty() * gentler.as_ref().unwrap_or(own).col(index).norm_l2();
            features.col(index).squared_norm_l2() - missed * missed
        };
        (0..own.ncols()).map(|index| (estimate(index), resolved(index))).collect()
    }

    fn errors(&self, directions: MatRef<f64>) -> Vec<f64> {
        let size = directions.nrows();
        let images = times(self.covariance.get(..size, ..size), directions, threads());
        let error = |j: usize| (images.col(j).transpose() * directions.col(j)).max(0.0).sqrt();
        (0..directions.ncols()).map(error).collect()
    }
}
