//! Estimates at many points from a fit on features, at a cost that does not grow with its rows.
//!
//! Every set of weights is `U θ`, where `U` holds the weighted features and linear functions. One
//! pass over the rows gives the matrix of which each variance is a quadratic form in `θ`.

use faer::{Mat, MatRef};
use rayon::prelude::*;

use super::{Estimate, Functionals, Inference};
use crate::base::error::Result;
use crate::base::job;
use crate::inference::{Carry, Crossing, ErrorModel, StandardError};
use crate::linalg::matrix::{Dense, STRIP, entries, pieces, product, scale_rows, threads, times};
use crate::ridge::solvers::PrimalSolver;

pub(super) struct Quadratic {
    gentler: Option<PrimalSolver>,
    /// The covariance of `Uᵀe` by units and, with a second grouping, by that and by their overlap.
    covariances: Vec<Mat<f64>>,
    /// The same for the least variances that a family allows.
    least: Option<Mat<f64>>,
    /// `Uᵀy`
    moments: Vec<f64>,
    /// What the weights of each feature make of each linear function.
    overlap: Mat<f64>,
}

/// The products of some columns' scores, which come from the last rows back.
struct Gram<'a> {
    errors: &'a ErrorModel,
    carries: Vec<Carry>,
    sum: Dense,
}

impl<'a> Gram<'a> {
    fn new(errors: &'a ErrorModel, width: usize) -> Self {
        Self { errors, carries: vec![Carry::default(); width], sum: Dense::zeros(width, width) }
    }

    fn add(&mut self, first: usize, mut block: Mat<f64>) {
        let columns = block.par_col_iter_mut().zip(&mut self.carries);
        columns.for_each(|(column, carry)| self.errors.score(first, entries(column), carry));
        self.sum.add_gram(block.transpose(), 1.0, threads());
    }
}

impl Quadratic {
    pub fn new(inference: &Inference, solver: &PrimalSolver) -> Result<Self> {
        let (features, trend) = (&*solver.features, &inference.trend);
        let (sample, width) = (&*features.sample, features.width());
        let total = width + trend.values.ncols();
        let mut overlap = Mat::zeros(total - width, width);
        let (errors, crossing) =
            (&inference.point_errors, inference.point_errors.crossing.as_deref());
        let mut by_units = Gram::new(errors, total);
        let mut least = errors.least.as_deref().map(|own| Gram::new(own, total));
        let mut across = crossing.map(|own| {
            (own, Mat::<f64>::zeros(own.totals().len(), total), Gram::new(&own.overlap, total))
        });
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
            if let Some((crossing, totals, both)) = &mut across {
                totals.par_col_iter_mut().enumerate().for_each(|(index, totals)| {
                    crossing.add(rows.start, block.col_as_slice(index), entries(totals));
                });
                both.add(rows.start, block.clone());
            }
            least.iter_mut().for_each(|own| own.add(rows.start, block.clone()));
            by_units.add(rows.start, block);
        }
        let mut covariances = vec![by_units.sum.mirrored()];
        if let Some((crossing, mut totals, both)) = across {
            totals.par_col_iter_mut().for_each(|totals| crossing.score(entries(totals)));
            covariances.extend([
                times(totals.transpose(), totals.as_ref(), threads()),
                both.sum.mirrored(),
            ]);
        }
        let on_lines = product(trend.weighted.transpose(), &sample.unweighted(&sample.y));
        let gentler = inference.gentler_penalty().map(|alpha| solver.with_penalty(alpha));
        Ok(Self {
            gentler: gentler.transpose()?,
            covariances,
            least: least.map(|own| own.sum.mirrored()),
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
            debiased_se: StandardError {
                value: errors[index],
                freedom: inference.errors.least_freedom(),
            },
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
        let image = |own: &Mat<f64>| times(own.get(..size, ..size), directions, threads());
        let images: Vec<Mat<f64>> = self.covariances.iter().map(image).collect();
        let least = self.least.as_ref().map(image);
        let error = |j: usize| {
            let variance = |part: usize| {
                images.get(part).map_or(0.0, |own| own.col(j).transpose() * directions.col(j))
            };
            let least =
                least.as_ref().map_or(0.0, |own| own.col(j).transpose() * directions.col(j));
            Crossing::combined(variance(0), variance(1), variance(2)).max(least).sqrt()
        };
        (0..directions.ncols()).map(error).collect()
    }
}
