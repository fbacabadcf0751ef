//! Models with a parametric part beside the smoother.

mod explained;
mod index;
mod orthogonal;
mod partial_linear;
mod terms;
mod varying;

pub use index::single_index;
pub use partial_linear::partial_linear;
pub use varying::varying_coefficients;

use orthogonal::Orthogonal;

use crate::data::{Columns, Observations};
use crate::diagnostics::Predicted;
use crate::error::{Result, require_rows};
use crate::inference::{ErrorKind, ErrorModel, Intervals, p_value};
use crate::regression::Summary;

/// The rows at which results are wanted.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    pub training_columns: bool,
    pub new_rows: Option<&'a Columns>,
}

pub struct Outcome {
    pub summary: Summary,
    /// One for each linear term, where a category has a term for each level but the first.
    pub coefficients: Vec<Coefficient>,
    pub converged: bool,
    pub training_columns: Option<Vec<Vec<f64>>>,
    pub predicted: Option<(Predicted, Vec<Vec<f64>>)>,
}

#[derive(Debug, Clone, Copy)]
pub struct Coefficient {
    pub estimate: f64,
    pub se: f64,
    pub lower: f64,
    pub upper: f64,
    pub p_value: f64,
}

impl Coefficient {
    fn scaled(self, factor: f64) -> Self {
        let [estimate, se, lower, upper] =
            [self.estimate, self.se, self.lower, self.upper].map(|v| v * factor);
        Self { estimate, se, lower, upper, ..self }
    }
}

/// The sandwich for estimates that are a least-squares fit on `design`, or behave like one.
struct Sandwich {
    errors: ErrorModel,
    /// For each estimate, the weight of each row's error.
    influence: Vec<Vec<f64>>,
}

impl Sandwich {
    /// `absorbed` is the degrees of freedom that the residuals have lost to the fit.
    fn new(
        data: &Observations,
        design: &Orthogonal,
        residuals: &[f64],
        absorbed: f64,
        kind: Option<ErrorKind>,
    ) -> Result<Self> {
        require_rows(data.rows(), absorbed.ceil() as usize + 1)?;
        let kind = kind.unwrap_or_else(|| ErrorKind::suited_to(data, residuals));
        let (rows, clusters) = (data.rows() as f64, data.units().count() as f64);
        let few_clusters =
            if kind == ErrorKind::Cluster { clusters / (clusters - 1.0).max(1.0) } else { 1.0 };
        let factor = (few_clusters * rows / (rows - absorbed)).sqrt();
        let inflated: Vec<f64> = residuals.iter().map(|residual| factor * residual).collect();
        Ok(Self {
            errors: ErrorModel::new(kind, data, &inflated)?,
            influence: (0..design.width()).map(|term| design.weights(term)).collect(),
        })
    }

    fn coefficients(&self, estimates: &[f64], intervals: Intervals) -> Vec<Coefficient> {
        let coefficient = |(&estimate, weights): (&f64, &Vec<f64>)| {
            let se = self.errors.standard_error(weights);
            let margin = se.value * intervals.level.critical_value(se.freedom);
            let p_value = p_value(estimate / se.value, se.freedom);
            Coefficient {
                estimate,
                se: se.value,
                lower: estimate - margin,
                upper: estimate + margin,
                p_value,
            }
        };
        estimates.iter().zip(&self.influence).map(coefficient).collect()
    }

    fn covariance(&self) -> Vec<Vec<f64>> {
        let mut scores = self.influence.clone();
        scores
            .iter_mut()
            .for_each(|weights| self.errors.score(0, weights, &mut Default::default()));
        let product = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum();
        scores.iter().map(|a| scores.iter().map(|b| product(a, b)).collect()).collect()
    }
}
