//! A ridge fit at a given penalty as a linear map of its response, with no intercept.

use std::sync::Arc;

use faer::Mat;

use super::holdout::Holdout;
use super::points::Points;
use super::sample::Sample;
use super::solvers::AnySolver;
use super::{Ridge, RidgeFit, problem, tuning};
use crate::base::data::{Columns, Observations};
use crate::base::error::Result;
use crate::inference::operator::{Block, Evaluation, Operator, less};
use crate::linalg::columns::{as_block, as_matrix};
use crate::linalg::matrix::scale_rows;

pub(crate) struct RidgeMap {
    sample: Arc<Sample>,
    solver: AnySolver,
    alpha: f64,
}

impl Ridge {
    pub(crate) fn map(&self, data: &Observations, alpha: f64) -> Result<RidgeMap> {
        let ridge = self.without_errors().at(self.kernel, alpha);
        ridge.check_settings()?;
        let sample = Arc::new(ridge.sample(data)?);
        let solver = problem::pose(&ridge, ridge.kernel, Arc::clone(&sample))?
            .solver(alpha, Holdout::Row)?;
        Ok(RidgeMap { sample, solver, alpha })
    }

    /// Least squares about a given intercept.
    pub(crate) fn fit_about(&self, data: &Observations, level: f64) -> Result<RidgeFit> {
        self.check_settings()?;
        self.check_data(data)?;
        RidgeFit::new(self, Arc::new(self.sample(data)?.working(data, level)))
    }

    pub(crate) fn df_in_time(data: &Observations, df: f64) -> f64 {
        tuning::df_in_time(data, df)
    }
}

/// Those of the solver's basis, in the fit of each response.
pub(super) fn coefficients(
    solver: &AnySolver,
    sample: &Sample,
    mut responses: Mat<f64>,
) -> Result<Mat<f64>> {
    let Some(primal) = solver.as_primal() else { return solver.row_weights(responses) };
    if let Some(weights) = &sample.data.weights {
        scale_rows(responses.as_mut(), weights);
    }
    let (features, none) = (&primal.features, Mat::zeros(solver.basis().len(), 0));
    let sums = features.basis.sweep(&sample.x, none.as_ref(), responses.as_ref())?.1;
    Ok(features.coefficients(primal.directions(features.of_basis_values(sums.as_ref())).as_ref()))
}

impl RidgeMap {
    fn coefficients(&self, responses: &[Vec<f64>]) -> Result<Mat<f64>> {
        coefficients(&self.solver, &self.sample, as_matrix(responses))
    }

    fn values(&self, x: &Points, responses: &[Vec<f64>]) -> Result<Block> {
        Ok(as_block(&self.solver.basis().times(x, self.coefficients(responses)?.as_ref())?))
    }

    fn per_weight(&self, columns: &Mat<f64>, factor: f64) -> Block {
        let mut block = as_block(columns);
        for (row, value) in block.iter_mut().flat_map(|own| own.iter_mut().enumerate()) {
            *value *= factor / self.sample.data.weight(row);
        }
        block
    }
}

impl Operator for RidgeMap {
    fn fit(&self, responses: &[Vec<f64>]) -> Result<Block> {
        Ok(less(responses, self.roughness(responses)?))
    }

    fn adjoint(&self, columns: &[Vec<f64>]) -> Result<Block> {
        self.fit(columns)
    }

    /// The residuals, whose product with the response is the penalized sum of squares.
    fn roughness(&self, responses: &[Vec<f64>]) -> Result<Block> {
        Ok(match self.solver.as_primal() {
            Some(_) => less(responses, self.values(&self.sample.x, responses)?),
            None => self.per_weight(&self.coefficients(responses)?, self.alpha),
        })
    }

    fn at(&self, x: &Columns) -> Result<Box<dyn Evaluation + '_>> {
        Ok(Box::new((self, self.sample.scaling.apply(x))))
    }
}

impl Evaluation for (&RidgeMap, Points) {
    fn values(&self, responses: &[Vec<f64>]) -> Result<Block> {
        self.0.values(&self.1, responses)
    }

    fn representers(&self, shares: &[Vec<f64>]) -> Result<Block> {
        let (solver, basis) = (&self.0.solver, self.0.solver.basis());
        let none = Mat::zeros(basis.len(), 0);
        let sums = basis.sweep(&self.1, none.as_ref(), as_matrix(shares).as_ref())?.1;
        Ok(self.0.per_weight(&solver.row_weights(sums)?, 1.0))
    }
}
