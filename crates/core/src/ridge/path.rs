//! The penalty with the least leave-one-out error, from one eigendecomposition.

use faer::Accum;
use faer::linalg::matmul::matmul;

use super::linalg::{Dense, Eigen, product, threads};
use super::solve::{Solution, System};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::minimize::{Search, Wall};

const GRID_POINTS_PER_DECADE: f64 = 4.0;

pub(super) struct Tuned {
    pub alpha: f64,
    pub wall: Option<Wall>,
    pub evaluations: usize,
}

/// The solutions for all penalties.
struct Path<'a> {
    y: &'a [f64],
    eigen: Eigen,
    /// In the primal form, the features in the basis of the eigenvectors.
    rotated_features: Option<Dense>,
    /// The right-hand side in the basis of the eigenvectors.
    projections: Vec<f64>,
}

impl<'a> Path<'a> {
    fn new(system: System, y: &'a [f64]) -> Result<Self> {
        let (eigen, rotated_features) = match system {
            System::Dual(kernel) => (Eigen::new(kernel)?, None),
            System::Primal(features) => {
                let features = features.view();
                let eigen = Eigen::new(Dense::gram(features.transpose()))?;
                let mut rotated = Dense::zeros(features.nrows(), features.ncols());
                matmul(
                    rotated.view_mut(),
                    Accum::Replace,
                    features,
                    eigen.vectors.view(),
                    1.0,
                    threads(),
                );
                (eigen, Some(rotated))
            }
        };
        let projections =
            product(rotated_features.as_ref().unwrap_or(&eigen.vectors).view().transpose(), y);
        Ok(Self { y, eigen, rotated_features, projections })
    }

    fn at(&self, alpha: f64) -> Solution {
        let inverses: Vec<f64> =
            self.eigen.values.iter().map(|value| 1.0 / (value + alpha)).collect();
        let rotated: Vec<f64> =
            self.projections.iter().zip(&inverses).map(|(c, inverse)| c * inverse).collect();
        let coefficients = product(self.eigen.vectors.view(), &rotated);
        match &self.rotated_features {
            None => Solution::dual(
                alpha,
                coefficients,
                &self.eigen.vectors.weighted_row_squares(&inverses),
            ),
            Some(features) => {
                let fitted = product(features.view(), &rotated);
                Solution::primal(
                    coefficients,
                    self.y,
                    &fitted,
                    &features.weighted_row_squares(&inverses),
                )
            }
        }
    }
}

pub(super) fn tune(system: System, y: &[f64], context: &Context) -> Result<(Solution, Tuned)> {
    let path = Path::new(system, y)?;
    let largest = path.eigen.values[path.eigen.values.len() - 1];
    if largest < 1e-140 {
        return Err(Error::NotPositiveDefinite);
    }
    // From the smallest penalty that leaves the fit eight digits, to where the fit has vanished.
    let (low, high) = (1e-8 * largest, 1e3 * largest);
    let criterion =
        |point: &[f64]| context.checkpoint().map(|()| path.at(point[0].exp()).criterion);
    let mut search = Search::new(&criterion, low.ln(), high.ln(), 0.0);
    let best = search
        .minimize_line((GRID_POINTS_PER_DECADE * (high / low).log10()).round() as usize + 1)?;
    let alpha = best.point[0].exp();
    Ok((
        path.at(alpha),
        Tuned { alpha, wall: search.wall(best.point[0]), evaluations: search.evaluations.len() },
    ))
}
