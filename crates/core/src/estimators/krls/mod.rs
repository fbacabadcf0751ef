//! Kernel regularized least squares (Hainmueller and Hazlett, 2014): an rbf ridge fit with its
//! marginal effects.

mod effects;
mod means;
mod pointwise;

use std::collections::HashMap;
use std::sync::Arc;

use effects::{average_effects, contrasts, effects_at, r_squared};
use pointwise::Contrast;
use serde::Deserialize;
use serde_json::{Value, json};

use super::data::{Data, Variable};
use super::protocol::{Answer, Estimator, Fit, Model, Question, Saved, Wanted, merged, parse};
use super::ridge::{Criterion, KernelName, KernelRidge, Predictor, Solving};
use crate::base::data::Observations;
use crate::base::error::{Error, Result, require, require_rows};
use crate::base::option::OrAuto;
use crate::inference::{Family, Intervals};
use crate::ridge::{Inference, RowColumns};

#[derive(Deserialize)]
pub struct Krls {
    lambda_: OrAuto<f64>,
    lambda_method: Criterion,
    /// `None` is the number of regressors.
    sigma2: Option<OrAuto<f64>>,
    /// The label of a category's reference level, by its name. The others take their first.
    reference: HashMap<String, String>,
    #[serde(flatten)]
    solving: Solving,
}

struct Effects {
    predictor: Predictor,
    family: Family,
    contrasts: Vec<Contrast>,
    /// The name of each contrast's column.
    names: Vec<String>,
    /// For bands that the options did not ask for.
    errors: Option<(Arc<Inference>, Intervals)>,
}

impl Krls {
    fn as_ridge(&self) -> KernelRidge {
        KernelRidge {
            alpha: self.lambda_,
            alpha_method: self.lambda_method,
            kernel: KernelName::Rbf,
            gamma: self.sigma2.map(|sigma2| sigma2.map(f64::recip)),
            degree: 0,
            coef0: 0.0,
            raw: false,
            posterior_sd: false,
            solving: self.solving.clone(),
        }
    }

    fn contrasts(&self, data: &Observations, variables: &[Variable]) -> Result<Vec<Contrast>> {
        contrasts(data, |column| {
            let Variable { name, labels, .. } = &variables[column];
            let (labels, wanted) = (labels.iter().flatten(), self.reference.get(name));
            labels.zip(0..).find_map(|(label, place)| (Some(label) == wanted).then_some(place))
        })
    }

    /// The entries of ridge's record, or of its tuned options, under the names that KRLS uses.
    fn renamed(&self, mut entries: Value, regressors: usize) -> Value {
        let mut take = |key: &str| entries.as_object_mut().and_then(|own| own.remove(key));
        let (alpha, gamma) = (take("alpha"), take("gamma").and_then(|gamma| gamma.as_f64()));
        let sigma2 = match self.sigma2 {
            // The reciprocal of a reciprocal may be off in its last digit.
            None if gamma == Some(1.0 / regressors as f64) => Some(regressors as f64),
            None => gamma.map(f64::recip),
            Some(sigma2) => sigma2.given().or(gamma.map(f64::recip)),
        };
        let mut own = json!({"lambda": alpha, "sigma2": sigma2});
        if let Some(method) = take("alpha_method") {
            own["lambda_method"] = method;
        }
        if let (Some(side), Some(of_gamma)) =
            (take("alpha_boundary_side"), take("gamma_boundary_side"))
        {
            let opposite =
                of_gamma.as_str().map(|own| if own == "lower" { "upper" } else { "lower" });
            own = merged(
                own,
                json!({"lambda_boundary_side": side, "sigma2_boundary_side": opposite}),
            );
        }
        merged(entries, own)
    }
}

impl Estimator for Krls {
    fn fit(&self, data: &Data, wanted: Wanted) -> Result<Fit> {
        let (rows, variables, ridge) = (&data.observations, &data.variables, self.as_ridge());
        require_rows(rows.rows(), 2)?;
        rows.check_response_varies()?;
        let contrasts = self.contrasts(rows, variables)?;
        let solved = ridge.solve(rows, true)?;
        let inference = solved.inference.clone().ok_or(Error::InvalidArgument("no errors"))?;
        let (function, level) =
            ((&solved.predictor.function, self.solving.family), ridge.intervals().level);
        let (effects, pointwise) = average_effects(function, &inference, rows, &contrasts, level)?;
        let (record, mut columns) = ridge.describe(&solved, rows, wanted)?;

        let table = contrasts.iter().zip(effects).map(|(contrast, effect)| {
            let kind = if contrast.change.is_some() { "difference" } else { "derivative" };
            merged(json!({"term": contrast.term(variables), "type": kind}), json!(effect))
        });
        let own = json!({
            "effects": table.collect::<Vec<_>>(),
            "r_squared": r_squared(rows, &solved.fit.fitted.residuals),
        });
        let saved = wanted.saved.then(|| ridge.save(&solved.fit, rows)).transpose()?;
        let saved = saved.map(|saved| Saved {
            tuned: self.renamed(saved.tuned, variables.len()),
            parameters: merged(saved.parameters, json!({"contrasts": contrasts})),
            ..saved
        });
        let mut model = Effects::new(self.solving.family, solved.predictor, contrasts, variables)?;
        model.errors = Some((inference, Intervals { bands: true, ..ridge.intervals() }));
        columns.extend(model.names.iter().cloned().zip(pointwise));
        let record = merged(self.renamed(record, variables.len()), own);
        Ok(Fit { record, columns, model: Box::new(model), saved })
    }

    fn restore(&self, variables: &[Variable], saved: &Saved) -> Result<Box<dyn Model>> {
        let predictor = self.as_ridge().restored(variables, saved, true)?;
        let contrasts = match saved.parameters.get("contrasts") {
            Some(contrasts) => parse(contrasts)?,
            None => self.contrasts(&saved.observations(variables)?, variables)?,
        };
        Ok(Box::new(Effects::new(self.solving.family, predictor, contrasts, variables)?))
    }
}

impl Effects {
    fn new(
        family: Family,
        predictor: Predictor,
        contrasts: Vec<Contrast>,
        variables: &[Variable],
    ) -> Result<Self> {
        let are_known = contrasts.iter().all(|contrast| contrast.regressor < variables.len());
        require(are_known, "each contrast must be of a regressor")?;
        let names = contrasts.iter().map(|own| format!("d_{}", own.term(variables))).collect();
        Ok(Self { predictor, family, contrasts, names, errors: None })
    }
}

impl Model for Effects {
    fn at(&self, question: &Question) -> Result<Answer> {
        let bands = self.errors.as_ref().filter(|_| question.with_bands);
        let bands = bands
            .map(|(errors, wanted)| RowColumns::new(&errors.fit, Some(errors), *wanted, false));
        let mut columns = self.predictor.columns(&question.x, bands.transpose()?.as_ref())?;
        let effects =
            effects_at((&self.predictor.function, self.family), &self.contrasts, &question.x)?;
        columns.extend(self.names.iter().cloned().zip(effects));
        Ok(columns.into())
    }
}
