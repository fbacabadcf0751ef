//! What the models with coefficients beside a smoother share.

pub(super) mod explained;
pub(super) mod terms;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use terms::Term;

use super::data::Variable;
use super::protocol::{Saved, merged};
use super::smooth::tuned;
use crate::base::data::{Columns, Observations};
use crate::base::error::{Result, require, require_rows};
use crate::inference::{
    ErrorKind, ErrorModel, ErrorProcess, Examiner, Intervals, Level, StandardError, p_value,
};
use crate::linalg::orthogonal::Orthogonal;
use crate::local::regression::Summary;

/// A standardized coefficient that still moves by this much at the last step has no finite best value.
pub(super) const DRIFTING: f64 = 1e-4;

/// Estimated coefficients, with all that applies them to new rows.
#[derive(Serialize, Deserialize)]
pub(crate) struct Combination {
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
}

#[derive(Debug, Clone, Copy, Serialize)]
pub(crate) struct Coefficient {
    pub estimate: f64,
    pub se: f64,
    pub lower: f64,
    pub upper: f64,
    pub p_value: f64,
}

impl Coefficient {
    pub fn new(estimate: f64, se: StandardError, level: Level) -> Self {
        let margin = se.value * level.critical_value(se.freedom);
        let (lower, upper) = (estimate - margin, estimate + margin);
        Self {
            estimate,
            se: se.value,
            lower,
            upper,
            p_value: p_value(estimate / se.value, se.freedom),
        }
    }

    /// A row in which this is the debiased one beside a fit's own estimate.
    pub fn as_correction_of(self, estimate: f64, se: f64) -> Value {
        let own = json!({"estimate": estimate, "se": se, "debiased": self.estimate, "debiased_se": self.se});
        merged(own, json!({"lower": self.lower, "upper": self.upper, "p_value": self.p_value}))
    }

    pub fn scaled(self, factor: f64) -> Self {
        let [estimate, se, lower, upper] =
            [self.estimate, self.se, self.lower, self.upper].map(|v| v * factor);
        Self { estimate, se, lower, upper, ..self }
    }
}

/// For each term, how much less the `weights` of its slope vary if nothing but the other terms is
/// beside it: the share of its own variance that the rest of the model leaves.
pub(super) fn variance_left(
    data: &Observations,
    terms: &Orthogonal,
    weights: &[Vec<f64>],
) -> Vec<f64> {
    let size = |weights: &[f64]| -> f64 {
        weights.iter().enumerate().map(|(row, own)| own * own / data.weight(row)).sum()
    };
    let share = |(term, own): (usize, &Vec<f64>)| match size(own) {
        0.0 => 0.0,
        now => (size(&terms.weights(term)) / now).min(1.0),
    };
    weights.iter().enumerate().map(share).collect()
}

/// The degrees of freedom that residuals have lost to a fit.
#[derive(Clone, Copy)]
pub(crate) struct Lost {
    pub all: f64,
    /// To fixed effects within clusters, which take nothing from a cluster's score.
    pub nested: f64,
    /// To what follows time.
    pub in_time: f64,
}

/// The sandwich for estimates that are a least-squares fit on a design, or behave like one.
#[derive(Clone)]
pub(crate) struct Sandwich {
    pub errors: ErrorModel,
    pub kind: ErrorKind,
    /// If the residuals were examined for serial correlation.
    pub process: Option<ErrorProcess>,
    /// Raised for what they have lost.
    pub residuals: Vec<f64>,
    /// For each estimate, the weight of each row's error.
    pub influence: Vec<Vec<f64>>,
}

impl Sandwich {
    /// `all` is the degrees of freedom that the residuals have lost, and `in_time` a part of them.
    pub fn new(
        data: &Observations,
        design: &Orthogonal,
        residuals: &[f64],
        (all, in_time): (f64, f64),
        kind: Option<ErrorKind>,
    ) -> Result<Self> {
        let influence = (0..design.width()).map(|term| design.weights(term)).collect();
        let lost = Lost { all, nested: 0.0, in_time };
        Ok(Self { influence, ..Self::of_residuals(data, residuals, lost, kind)? })
    }

    /// Without any estimates of its own.
    pub fn of_residuals(
        data: &Observations,
        residuals: &[f64],
        Lost { all, nested, in_time }: Lost,
        kind: Option<ErrorKind>,
    ) -> Result<Self> {
        require_rows(data.rows(), all.ceil() as usize + 1)?;
        let (examine, mut process) = (|| Examiner::new(data).errors(residuals, in_time), None);
        let is_serial = || Ok(!process.insert(examine()).is_independent());
        let kind = kind.map_or_else(|| ErrorKind::suited_to(data, is_serial), Ok)?;
        let (rows, clusters) = (data.rows() as f64, data.units().count() as f64);
        let factor = match kind.within_units(data) {
            ErrorKind::Cluster => {
                clusters / (clusters - 1.0).max(1.0) * rows / (rows - all + nested)
            }
            // The process of one series has had its slow waves restored.
            ErrorKind::Hac if clusters == 1.0 => rows / (rows - (all - in_time).max(0.0)),
            _ => rows / (rows - all),
        }
        .sqrt();
        let residuals: Vec<f64> = residuals.iter().map(|residual| factor * residual).collect();
        let errors = ErrorModel::new(kind, data, &residuals, in_time)?;
        Ok(Self { errors, kind, process, residuals, influence: Vec::new() })
    }

    pub fn is_clustered(&self) -> bool {
        self.errors.kind == ErrorKind::Cluster
    }

    pub fn coefficient(&self, estimate: f64, weights: &[f64], level: Level) -> Coefficient {
        Coefficient::new(estimate, self.errors.standard_error(weights), level)
    }

    pub fn coefficients(&self, estimates: &[f64], intervals: Intervals) -> Vec<Coefficient> {
        let each = estimates.iter().zip(&self.influence);
        each.map(|(&own, weights)| self.coefficient(own, weights, intervals.level)).collect()
    }

    pub fn covariance(&self) -> Vec<Vec<f64>> {
        let scores: Vec<_> = self.influence.iter().map(|own| self.errors.scores(own).0).collect();
        let product = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum();
        scores.iter().map(|a| scores.iter().map(|b| product(a, b)).collect()).collect()
    }
}
