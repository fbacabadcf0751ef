//! What the models with coefficients beside a smoother share.

pub(super) mod explained;
pub(super) mod terms;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use terms::Term;

use super::data::Variable;
use super::protocol::{Saved, merged};
use super::smooth::tuned;
use crate::base::data::{Columns, Observations, extent};
use crate::base::error::{Error, Result, require, require_rows};
use crate::inference::{ErrorKind, ErrorModel, ErrorProcess, Examiner, Intervals, p_value};
use crate::linalg::orthogonal::Orthogonal;
use crate::local::regression::Summary;

/// A standardized coefficient that still moves by this much at the last step has no finite best value.
pub(super) const DRIFTING: f64 = 1e-4;

/// Estimated coefficients, with all that applies them to new rows.
#[derive(Serialize, Deserialize)]
pub(super) struct Combination {
    pub terms: Vec<Term>,
    /// For the standardized terms.
    pub slopes: Vec<f64>,
    /// The least and the greatest training value of every regressor.
    pub range: Columns,
}

impl Combination {
    /// The standardized terms at new rows.
    pub fn values_at(&self, x: &Columns) -> Result<Vec<Vec<f64>>> {
        self.range.check_width(x)?;
        let fits = self.terms.iter().all(|term| term.column < x.width());
        let is_whole = !self.terms.is_empty() && self.terms.len() == self.slopes.len();
        require(fits && is_whole, "each slope must be that of a regressor")?;
        Ok(self.terms.iter().map(|term| term.at(x)).collect())
    }

    /// With `data`, the rows of the curve, which are all that predictions need besides.
    pub fn saved(&self, data: &Observations, intervals: Intervals, summary: &Summary) -> Saved {
        let tuned = merged(tuned(summary), json!({"se": summary.errors}));
        let mut saved = Saved::of_rows(data, intervals.are_wanted(), tuned);
        saved.parameters["combination"] = json!(self);
        saved
    }

    pub fn table(&self, coefficients: &[Coefficient], variables: &[Variable]) -> Value {
        let row =
            |(term, own): (&Term, _)| merged(json!({"term": term.name(variables)}), json!(own));
        self.terms.iter().zip(coefficients).map(row).collect()
    }

    /// Gives each row of the `table` its term's mean effect on the mean of y: a slope, or the
    /// difference that a level or a two-valued term makes. `mean` is a function of an `index`, which
    /// is this combination in some `unit`, and anything else.
    pub fn add_average_effects(
        &self,
        table: &mut Value,
        data: &Observations,
        (index, unit): (&[f64], f64),
        mean: &dyn Fn(&[f64]) -> Result<Vec<f64>>,
    ) -> Result<()> {
        let at = |shift: &dyn Fn(usize) -> f64| {
            let shifted: Vec<f64> = (0..index.len()).map(|row| index[row] + shift(row)).collect();
            Ok::<_, Error>(data.mean(&mean(&shifted)?))
        };
        let step = 1e-5 * data.covariance(index, index).sqrt().max(1e-3 * unit);
        let slope = (at(&|_| step)? - at(&|_| -step)?) / (2.0 * step);
        let values = self.values_at(&data.x)?;
        for (place, term) in self.terms.iter().enumerate() {
            let ((low, high), factor) = (extent(&values[place]), unit * self.slopes[place]);
            let is_binary = values[place].iter().all(|&value| value == low || value == high);
            table[place]["average_effect"] = json!(if is_binary {
                let same = (0..values.len()).filter(|&own| self.terms[own].column == term.column);
                let same: Vec<(usize, f64)> =
                    same.map(|own| (own, extent(&values[own]).0)).collect();
                let reset = |row: usize| -> f64 {
                    same.iter()
                        .map(|&(own, low)| unit * self.slopes[own] * (low - values[own][row]))
                        .sum()
                };
                at(&|row| reset(row) + factor * (high - low))? - at(&reset)?
            } else {
                slope * factor / term.unit
            });
        }
        Ok(())
    }
}

#[derive(Debug, Clone, Copy, Serialize)]
pub(super) struct Coefficient {
    pub estimate: f64,
    pub se: f64,
    pub lower: f64,
    pub upper: f64,
    pub p_value: f64,
}

impl Coefficient {
    pub fn scaled(self, factor: f64) -> Self {
        let [estimate, se, lower, upper] =
            [self.estimate, self.se, self.lower, self.upper].map(|v| v * factor);
        Self { estimate, se, lower, upper, ..self }
    }
}

/// The sandwich for estimates that are a least-squares fit on `design`, or behave like one.
pub(super) struct Sandwich {
    errors: ErrorModel,
    pub kind: ErrorKind,
    /// If the residuals were examined for serial correlation.
    pub process: Option<ErrorProcess>,
    /// For each estimate, the weight of each row's error.
    influence: Vec<Vec<f64>>,
}

impl Sandwich {
    /// `absorbed` is the degrees of freedom that the residuals have lost to the fit, and the part
    /// of them that follows time.
    pub fn new(
        data: &Observations,
        design: &Orthogonal,
        residuals: &[f64],
        (absorbed, df_in_time): (f64, f64),
        kind: Option<ErrorKind>,
    ) -> Result<Self> {
        require_rows(data.rows(), absorbed.ceil() as usize + 1)?;
        let (examine, mut process) = (|| Examiner::new(data).errors(residuals, df_in_time), None);
        let is_serial = || Ok(!process.insert(examine()).is_independent());
        let kind = kind.map_or_else(|| ErrorKind::suited_to(data, is_serial), Ok)?;
        let (rows, clusters) = (data.rows() as f64, data.units().count() as f64);
        let factor = match kind.within_units(data) {
            ErrorKind::Cluster => clusters / (clusters - 1.0).max(1.0) * rows / (rows - absorbed),
            // The process of one series has had its slow waves restored.
            ErrorKind::Hac if clusters == 1.0 => rows / (rows - (absorbed - df_in_time).max(0.0)),
            _ => rows / (rows - absorbed),
        }
        .sqrt();
        let inflated: Vec<f64> = residuals.iter().map(|residual| factor * residual).collect();
        Ok(Self {
            errors: ErrorModel::new(kind, data, &inflated, df_in_time)?,
            kind,
            process,
            influence: (0..design.width()).map(|term| design.weights(term)).collect(),
        })
    }

    pub fn coefficients(&self, estimates: &[f64], intervals: Intervals) -> Vec<Coefficient> {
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

    pub fn covariance(&self) -> Vec<Vec<f64>> {
        let scores: Vec<_> = self.influence.iter().map(|own| self.errors.scores(own).0).collect();
        let product = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum();
        scores.iter().map(|a| scores.iter().map(|b| product(a, b)).collect()).collect()
    }
}
