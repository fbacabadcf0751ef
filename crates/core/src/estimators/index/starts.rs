//! Directions from which to look for a single index. The terms are standardized and y is centred.
//! None depends on the order of the terms.

use faer::{Mat, Side};

use crate::base::random::Random;
use crate::linalg::orthogonal::{Orthogonal, dot};

/// In three regressors, so many directions leave none farther than about 15 degrees from the truth.
const SCATTERED: usize = 128;

pub(super) struct Starts {
    /// Least squares, which finds a link that rises or falls.
    pub linear: Vec<f64>,
    /// The principal Hessian directions (Li, 1992), which find one that is symmetric.
    pub curved: Vec<Vec<f64>>,
    /// For a link that is neither.
    pub scattered: Vec<Vec<f64>>,
}

impl Starts {
    pub fn new(weights: &[f64], terms: &[Vec<f64>], y: &[f64]) -> Self {
        let (linear, residuals) =
            Orthogonal::new(weights.to_vec(), terms.to_vec()).solve(y.to_vec());
        let Some(mut axes) = principal_axes(weights, terms, &residuals) else {
            return Self { linear, curved: Vec::new(), scattered: Vec::new() };
        };
        let with_y =
            |term: &Vec<f64>| (0..y.len()).map(|row| weights[row] * term[row] * y[row]).sum();
        let covariances: Vec<f64> = terms.iter().map(with_y).collect();
        for mut axis in axes.col_iter_mut() {
            axis *=
                axis.as_ref().iter().zip(&covariances).map(|(a, b)| a * b).sum::<f64>().signum();
        }
        let (width, mut random) = (terms.len(), Random::new(0));
        let scattered = &axes * Mat::from_fn(width, SCATTERED, |_, _| random.normal());
        Self {
            linear,
            curved: [0, width - 1].map(|k| axes.col_as_slice(k).to_vec()).into(),
            scattered: (0..SCATTERED).map(|k| scattered.col_as_slice(k).to_vec()).collect(),
        }
    }
}

/// Uncorrelated combinations of the terms, from that in which y is most concave to the most convex.
fn principal_axes(weights: &[f64], terms: &[Vec<f64>], residuals: &[f64]) -> Option<Mat<f64>> {
    let width = terms.len();
    let moments = |factor: &dyn Fn(usize) -> f64| {
        let factors: Vec<f64> = (0..weights.len()).map(factor).collect();
        Mat::from_fn(width, width, |a, b| dot(&factors, &terms[a], &terms[b]))
    };
    let spread = moments(&|row| weights[row]).self_adjoint_eigen(Side::Lower).ok()?;
    let whiten = Mat::from_fn(width, width, |a, k| spread.U()[(a, k)] / spread.S()[k].sqrt());
    let hessian = whiten.transpose() * moments(&|row| weights[row] * residuals[row]) * &whiten;
    Some(&whiten * hessian.self_adjoint_eigen(Side::Lower).ok()?.U())
        .filter(|own| own.is_all_finite())
}
