//! Directions from which to look for a single index. The terms and y are standardized.

use faer::{Mat, Side};

use crate::linalg::orthogonal::Orthogonal;

/// Directions that owe nothing to the data.
const BLIND_STARTS: usize = 4;

/// Least squares finds a link that rises or falls, and the principal Hessian directions (Li, 1992)
/// one that is symmetric.
pub(super) fn directions(weights: &[f64], terms: &[Vec<f64>], y: &[f64]) -> Vec<Vec<f64>> {
    let (width, design) = (terms.len(), Orthogonal::new(weights.to_vec(), terms.to_vec()));
    let (slopes, residuals) = design.solve(y.to_vec());
    let mut directions = vec![slopes];

    let moments = |factor: &dyn Fn(usize) -> f64| {
        Mat::from_fn(width, width, |a, b| {
            (0..y.len()).map(|row| factor(row) * terms[a][row] * terms[b][row]).sum::<f64>()
        })
    };
    if let Ok(spread) = moments(&|row| weights[row]).self_adjoint_eigen(Side::Lower) {
        let whiten = Mat::from_fn(width, width, |a, k| spread.U()[(a, k)] / spread.S()[k].sqrt());
        let hessian = whiten.transpose() * moments(&|row| weights[row] * residuals[row]) * &whiten;
        if let Ok(curvature) = hessian.self_adjoint_eigen(Side::Lower) {
            let principal = &whiten * curvature.U();
            directions.extend([0, width - 1].map(|k| principal.col(k).iter().copied().collect()));
        }
    }
    let blind = |start: usize| (0..width).map(|term| (1.3 * (start * term) as f64).cos()).collect();
    directions.extend((0..BLIND_STARTS).map(blind));
    directions
}
