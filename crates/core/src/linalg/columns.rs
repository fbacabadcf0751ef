//! Between matrices and lists of columns, and conjugate gradients on several columns at once.

use faer::Mat;

use super::orthogonal::dot;
use crate::base::error::{Error, Result};
use crate::base::job;

pub(crate) fn as_matrix(columns: &[Vec<f64>]) -> Mat<f64> {
    let mut matrix = Mat::zeros(columns.first().map_or(0, Vec::len), columns.len());
    for (index, column) in columns.iter().enumerate() {
        matrix.col_as_slice_mut(index).copy_from_slice(column);
    }
    matrix
}

pub(crate) fn as_block(matrix: &Mat<f64>) -> Vec<Vec<f64>> {
    (0..matrix.ncols()).map(|index| matrix.col_as_slice(index).to_vec()).collect()
}

type Map<'a> = &'a dyn Fn(&[Vec<f64>]) -> Result<Vec<Vec<f64>>>;

/// Solves `map(x) = right` until each residual's squared norm is below its aim. The map must be
/// self-adjoint and not negative, in the inner product with these `weights`.
pub(crate) fn conjugate_gradients(
    map: Map,
    weights: &[f64],
    mut residuals: Vec<Vec<f64>>,
    (aims, most_steps): (&[f64], usize),
) -> Result<Vec<Vec<f64>>> {
    // A residual that rounding keeps from its aim will do within this factor.
    const SLACK: f64 = 1e6;
    let mut solutions = vec![vec![0.0; weights.len()]; residuals.len()];
    let mut squares: Vec<f64> = residuals.iter().map(|own| dot(weights, own, own)).collect();
    let open = (0..residuals.len()).filter(|&own| squares[own] > aims[own]);
    let (mut open, mut directions): (Vec<usize>, Vec<Vec<f64>>) =
        open.map(|own| (own, residuals[own].clone())).unzip();
    for _ in 0..most_steps {
        if open.is_empty() {
            break;
        }
        job::checkpoint()?;
        let images = map(&directions)?;
        let advance = |((own, mut direction), image): ((usize, Vec<f64>), Vec<f64>)| {
            let curvature = dot(weights, &direction, &image);
            if curvature <= 1e-15 * dot(weights, &direction, &direction) {
                return None;
            }
            let (length, before) = (squares[own] / curvature, squares[own]);
            solutions[own].iter_mut().zip(&direction).for_each(|(x, d)| *x += length * d);
            residuals[own].iter_mut().zip(image).for_each(|(r, image)| *r -= length * image);
            squares[own] = dot(weights, &residuals[own], &residuals[own]);
            let kept = squares[own] / before;
            direction.iter_mut().zip(&residuals[own]).for_each(|(d, r)| *d = r + kept * *d);
            (squares[own] > aims[own]).then_some((own, direction))
        };
        (open, directions) =
            open.into_iter().zip(directions).zip(images).filter_map(advance).unzip();
    }
    match squares.iter().zip(aims).all(|(square, aim)| *square <= SLACK * aim) {
        true => Ok(solutions),
        false => Err(Error::InseparableEffects),
    }
}
