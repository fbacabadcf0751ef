//! Least squares that takes the shortest solution where the columns leave it open.

use faer::{MatRef, Par};

use super::decompose::Cholesky;
use super::matrix::{Dense, product};
use crate::base::error::{Error, Result};

/// Directions with a smaller share of the largest singular value are collinearity.
const RANK_TOLERANCE: f64 = 1e-10;
/// Beyond this size a singular value decomposition is many times as slow as the normal equations.
const DECOMPOSED_UP_TO: usize = 40;
/// Added to the normal equations, as a share of their diagonal. Refinement then takes it out of
/// every direction that the rows determine.
const RIDGE: f64 = 1e-10;
const REFINEMENTS: usize = 3;

/// The coefficients. The columns must be of about equal size.
pub(crate) fn shortest_solution(matrix: MatRef<f64>, y: &[f64]) -> Result<Vec<f64>> {
    if matrix.nrows().min(matrix.ncols()) > DECOMPOSED_UP_TO {
        return by_normal_equations(matrix, y);
    }
    let svd = matrix.thin_svd().map_err(|_| Error::InaccurateDecomposition)?;
    let (mut projections, values) = (product(svd.U().transpose(), y), svd.S().column_vector());
    for (projection, &value) in projections.iter_mut().zip(values.iter()) {
        *projection *= if value > RANK_TOLERANCE * values[0] { 1.0 / value } else { 0.0 };
    }
    Ok(product(svd.V(), &projections))
}

fn by_normal_equations(matrix: MatRef<f64>, y: &[f64]) -> Result<Vec<f64>> {
    let is_tall = matrix.nrows() >= matrix.ncols();
    let gram = Dense::gram(if is_tall { matrix.transpose() } else { matrix }, Par::Seq);
    let ridge = RIDGE * gram.largest_diagonal()?.max(1e-100);
    let cholesky = Cholesky::new(gram, ridge, Par::Seq)?;
    let mut solution = vec![0.0; matrix.ncols()];
    for _ in 0..REFINEMENTS {
        let left: Vec<f64> = y.iter().zip(product(matrix, &solution)).map(|(y, f)| y - f).collect();
        let step = match is_tall {
            true => cholesky.solve(&product(matrix.transpose(), &left)),
            false => product(matrix.transpose(), &cholesky.solve(&left)),
        };
        solution.iter_mut().zip(step).for_each(|(own, step)| *own += step);
    }
    Ok(solution)
}
