//! What a model must tell of itself to gain fixed effects, controls and average effects.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::nuisance::Nuisance;
use super::solve::Joint;
use super::stencil::Stencil;
use crate::base::data::Observations;
use crate::base::error::Result;
use crate::estimators::data::Variable;
use crate::estimators::linear::terms::Terms;
use crate::estimators::protocol::{Estimator, merged};
use crate::estimators::{plain_estimator, smoothing};
use crate::inference::operator::Operator;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// The fit itself.
    Fit,
    /// One with less bias, at single rows.
    Bands,
    /// One with less bias, for averages. If the tuning `was_chosen`, it suits the curve, and may
    /// be too stiff for them.
    Averages { was_chosen: bool },
}

/// What the fixed effects and controls leave of a model's regressors.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Left {
    /// The least share of any regressor's variance.
    pub share: f64,
    /// Whether the fixed effects span every function of the smoothed regressors.
    pub has_no_curve: bool,
}

impl Left {
    pub const ALL: Self = Self { share: 1.0, has_no_curve: false };
}

/// A least-squares problem.
pub(crate) struct Problem<'a> {
    /// With every regressor, and with the model's own alone.
    pub whole: &'a Observations,
    pub own: Observations,
    pub nuisance: &'a Arc<Nuisance>,
    pub left: Left,
    /// The mean of the working weights under a link, before they were rescaled.
    pub information: f64,
}

/// Tuning is given and returned as changes to the model's options.
pub(crate) trait Smoothing {
    /// Its tuning must be settled.
    fn joint(&self, problem: &Problem, purpose: Purpose) -> Result<Joint>;

    /// A flexible tuning from which to start. `None` if the options leave nothing to choose.
    fn pilot(&self, own: &Observations) -> Result<Option<Value>>;

    /// Whether the default chooses how stiff the fit is.
    fn is_auto(&self) -> bool;

    /// The next tuning towards the stiffest fit, unless this is that one.
    fn stiffer(&self, _own: &Observations) -> Option<Value> {
        None
    }

    /// What follows from a tuning that the default has chosen.
    fn completed(&self, _problem: &Problem) -> Result<Value> {
        Ok(json!({}))
    }

    /// Its tuning for a problem whose weights are multiplied by `factor`.
    fn reweighted(&self, _factor: f64) -> Value {
        json!({})
    }

    /// Whether a penalty tells its curve from any controls. If not, `check` judges those.
    fn is_penalized(&self) -> bool {
        false
    }

    fn check(&self, _own: &Observations, _controls: &Terms) -> Result<()> {
        Ok(())
    }

    /// Whether no two of its regressors interact.
    fn is_additive(&self) -> bool {
        false
    }

    /// So many of its last regressors have varying coefficients.
    fn varying(&self) -> usize {
        0
    }

    /// Over which a slope in this regressor is taken. `None` if only its values have a fit.
    fn step(&self, own: &Observations, column: usize) -> Option<f64>;

    /// Its columns that are slopes, contrasts or coefficients at each row.
    fn reported(&self, _own: &Observations, _variables: &[Variable]) -> Vec<Stencil> {
        Vec::new()
    }

    /// Of its `df`, those that let it follow slow errors.
    fn df_in_time(&self, own: &Observations, df: f64) -> Result<f64>;
}

/// A model by its name and options.
#[derive(Clone)]
pub(crate) struct Named {
    pub name: String,
    pub options: Value,
}

impl Named {
    pub fn with(&self, changes: &Value) -> Self {
        let mut options = merged(self.options.clone(), changes.clone());
        // KRLS records its penalty without the mark that keeps Python from reading a keyword.
        if let Some(penalty) = changes.get("lambda") {
            options["lambda_"] = penalty.clone();
        }
        // A model file drops this limit, which holds for every step of a fit.
        options["max_memory"] = self.options["max_memory"].clone();
        Self { name: self.name.clone(), options }
    }

    /// By least squares, and without the bands that would take its response for data.
    pub fn bare(&self) -> Self {
        self.with(&json!({"family": "gaussian", "bands": false, "uniform": false}))
    }

    pub fn estimator(&self) -> Result<Box<dyn Estimator>> {
        plain_estimator(&self.name, &self.options)
    }

    pub fn smoothing(&self) -> Result<Box<dyn Smoothing>> {
        smoothing(&self.name, &self.options)
    }

    /// The place of the level that a category's effects are against, if one was named.
    pub fn reference(options: &Value, variable: &Variable) -> Option<usize> {
        let wanted = options["reference"][&variable.name].as_str()?;
        variable.labels.as_ref()?.iter().position(|label| label == wanted)
    }
}

impl Problem<'_> {
    pub fn beside(&self, operator: Box<dyn Operator>) -> Joint {
        Joint {
            data: self.whole.clone(),
            operator,
            width: self.own.x.width(),
            nuisance: Arc::clone(self.nuisance),
            is_twiced: false,
            features: None,
        }
    }
}
