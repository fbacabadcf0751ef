//! What a model file holds of a ridge fit. Only intervals need the training rows.

use serde_json::{Value, json};

use super::{Criterion, KernelRidge, Predictor};
use crate::base::data::{Columns, Observations};
use crate::base::error::{Error, Result};
use crate::estimators::data::{Variable, numbered};
use crate::estimators::protocol::{Saved, parse};
use crate::ridge::{Centres, Function, RidgeFit, Stored, Tuning};

impl KernelRidge {
    pub(crate) fn save(&self, fit: &RidgeFit, data: &Observations) -> Result<Saved> {
        if self.has_further_columns() {
            return Ok(Saved::of_rows(data, true, self.tuned(&fit.tuning)));
        }
        Ok(self.save_function(&fit.tuning, fit.stored()?))
    }

    pub(super) fn save_function(
        &self,
        tuning: &Tuning,
        (function, centres): (Stored, Option<Centres>),
    ) -> Saved {
        let mut rows = Vec::new();
        if let Some((x, coefficients)) = centres {
            rows = numbered("x", x.iter());
            rows.push(("dual_coef".to_owned(), coefficients));
        }
        Saved { tuned: self.tuned(tuning), parameters: json!({"function": function}), rows }
    }

    fn tuned(&self, tuning: &Tuning) -> Value {
        let block = tuning.holdout.block();
        let is_named = ["dense", "iterative"].contains(&tuning.solver);
        json!({
            "alpha": tuning.penalty,
            "gamma": tuning.kernel.gamma(),
            "alpha_method": if block.is_some() { "block_cv" } else { "auto" },
            "block": block,
            "found_serial": self.alpha_method == Criterion::Auto && block.is_some(),
            "solver": if is_named { tuning.solver } else { "auto" },
            "max_memory": null,
        })
    }

    /// Intervals need a new solve from the rows. `wants_errors` is as it was for the fit.
    pub(in crate::estimators) fn restored(
        &self,
        variables: &[Variable],
        saved: &Saved,
        wants_errors: bool,
    ) -> Result<Predictor> {
        let solved =
            || Ok::<_, Error>(self.solve(&saved.observations(variables)?, wants_errors)?.predictor);
        Ok(match self.saved_function(variables, saved)? {
            Some(function) if self.has_further_columns() => Predictor { function, ..solved()? },
            Some(function) => Predictor { function, further: None },
            None => solved()?,
        })
    }

    pub(super) fn saved_function(
        &self,
        variables: &[Variable],
        saved: &Saved,
    ) -> Result<Option<Function>> {
        let ridge = self.ridge(0, variables.len());
        if let Some(function) = saved.parameters.get("function") {
            let centres = saved.find("dual_coef").map(|coefficients| {
                Ok((Columns::new(saved.numbered("x", variables.len())?)?, coefficients.clone()))
            });
            return Function::restore(&ridge, parse(function)?, centres.transpose()?).map(Some);
        }
        // Format 1 has the coefficients beside all the training rows.
        let coefficients = saved.parameters.get("coefficients").map(parse::<Vec<f64>>);
        let of_rows =
            |own: Vec<f64>| Function::of_rows(&ridge, &saved.observations(variables)?, &own);
        coefficients.transpose()?.map(of_rows).transpose()
    }
}
