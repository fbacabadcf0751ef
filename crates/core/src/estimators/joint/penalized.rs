//! Kernel ridge and KRLS beside an unpenalized part.

use std::sync::Arc;

use serde_json::{Value, json};

use super::smoothing::{Named, Problem, Purpose, Smoothing};
use super::solve::Joint;
use super::stencil::Stencil;
use crate::base::data::Observations;
use crate::base::error::{Error, Result};
use crate::base::option::OrAuto;
use crate::estimators::data::Variable;
use crate::estimators::linear::terms::Term;
use crate::estimators::ridge::{KernelName, KernelRidge};
use crate::inference::operator::Levelled;
use crate::ridge::Ridge;
use crate::ridge::uncertainty::GENTLER;
use crate::selection::likelihood;

/// From one penalty to the next stiffer one.
const STIFFENING: f64 = 4.0;
/// For each row: a penalty that is lost in rounding, a flexible one, and one that leaves nothing.
const PENALTIES: [f64; 3] = [1e-10, 1e-4, 10.0];

pub(crate) struct PenalizedSmoothing {
    pub model: KernelRidge,
    /// The options of KRLS, if it is that.
    pub krls: Option<Value>,
}

impl PenalizedSmoothing {
    fn with_penalty(&self, alpha: f64) -> Value {
        json!({if self.krls.is_some() { "lambda" } else { "alpha" }: alpha})
    }
}

impl Smoothing for PenalizedSmoothing {
    /// A fit with less bias has a far gentler penalty, and none on a straight line.
    fn joint(&self, problem: &Problem, purpose: Purpose) -> Result<Joint> {
        let (own, rows) = (&problem.own, problem.own.rows() as f64);
        let alpha =
            self.model.alpha.given().ok_or(Error::InvalidArgument("no penalty is settled"))?;
        let mut alpha = alpha / problem.information;
        if purpose != Purpose::Fit && !likelihood::is_needed(own) {
            alpha = (alpha / GENTLER).max(alpha.min(PENALTIES[0] * rows));
        }
        let map = self.model.ridge(own.rows(), own.x.width()).map(own, alpha)?;
        let mut joint = problem.beside(Box::new(Levelled::new(map, own)?));
        if purpose != Purpose::Fit {
            let line = Term::each(own, 0..own.x.width())?;
            if 2.0 * (line.len() as f64) < rows - problem.nuisance.freedom().0 {
                joint.nuisance = Arc::new(problem.nuisance.with_terms(line)?);
            }
        }
        Ok(joint)
    }

    fn pilot(&self, own: &Observations) -> Result<Option<Value>> {
        let (alpha, tunes_width) =
            (self.model.alpha.given(), self.model.gamma == Some(OrAuto::Auto));
        let mut pilot =
            self.with_penalty(alpha.unwrap_or((PENALTIES[1] * own.rows() as f64).max(0.1)));
        if tunes_width {
            (pilot["gamma"], pilot["sigma2"]) = (Value::Null, Value::Null);
        }
        Ok((alpha.is_none() || tunes_width).then_some(pilot))
    }

    fn is_auto(&self) -> bool {
        self.model.alpha.given().is_none()
    }

    fn stiffer(&self, own: &Observations) -> Option<Value> {
        let alpha = STIFFENING * self.model.alpha.given()?;
        (alpha < PENALTIES[2] * own.rows() as f64).then(|| self.with_penalty(alpha))
    }

    fn reweighted(&self, factor: f64) -> Value {
        self.model.alpha.given().map_or(json!({}), |alpha| self.with_penalty(alpha * factor))
    }

    fn is_penalized(&self) -> bool {
        true
    }

    /// The Laplacian kernel has a kink at every row, which a longer step passes over.
    fn step(&self, own: &Observations, column: usize) -> Option<f64> {
        let share = match self.model.kernel {
            KernelName::Linear => 1.0,
            KernelName::Laplacian => 0.1,
            KernelName::Rbf | KernelName::Polynomial => 2e-3,
        };
        Some(share * own.covariance(own.x.column(column), own.x.column(column)).sqrt())
    }

    fn reported(&self, own: &Observations, variables: &[Variable]) -> Vec<Stencil> {
        let Some(options) = &self.krls else { return Vec::new() };
        let effects = |column: usize| {
            let reference = Named::reference(options, &variables[column]);
            Stencil::effects_of((own, variables), column, reference, self.step(own, column))
        };
        (0..own.x.width()).flat_map(effects).map(|own| own.prefixed("d_")).collect()
    }

    fn df_in_time(&self, own: &Observations, df: f64) -> Result<f64> {
        Ok(Ridge::df_in_time(own, df))
    }
}
