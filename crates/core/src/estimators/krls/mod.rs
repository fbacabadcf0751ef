//! Kernel regularized least squares (Hainmueller and Hazlett, 2014): an rbf ridge fit with its
//! marginal effects.

mod effects;
mod means;
mod pointwise;

use std::collections::HashMap;
use std::sync::Arc;

use effects::{average_effects, band, contrasts, debiased_effects, effects_at, r_squared};
use pointwise::Contrast;
use serde::Deserialize;
use serde_json::{Value, json};

use super::data::{Data, Variable};
use super::effects::by_subgroup;
use super::joint::stencil::Stencil;
use super::protocol::{Answer, Estimator, Fit, Model, Question, Saved, Wanted, merged, parse};
use super::ridge::{Criterion, KernelName, KernelRidge, Predictor, Solving};
use crate::base::data::{Columns, Observations};
use crate::base::diagnostics::NamedColumns;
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
    stencils: Vec<Stencil>,
    /// For bands that the options did not ask for.
    errors: Option<(Arc<Inference>, Intervals)>,
}

impl Krls {
    pub(super) fn as_ridge(&self) -> KernelRidge {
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
        let (subgroups, mut pointwise) = (data.subgroups_or_all(), Vec::new());
        let stencils =
            Vec::from_iter(contrasts.iter().map(|own| own.stencil(variables, &function.0.range)));
        let debiased = debiased_effects(function, &inference, (&contrasts, &stencils), &rows.x)?;
        let mut tables = vec![Vec::new(); contrasts.len()];
        for (_, members) in &subgroups {
            let averages;
            (averages, pointwise) = average_effects(
                function,
                &inference,
                (rows, members),
                (&contrasts, &debiased),
                level,
            )?;
            for ((table, own), row) in tables.iter_mut().zip(&stencils).zip(averages) {
                table.push(merged(json!({"term": own.name, "type": own.kind}), row));
            }
        }
        let (record, mut columns) = ridge.describe(&solved, rows, wanted)?;
        let own = json!({
            "effects": by_subgroup(tables, &subgroups),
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
        columns.extend(model.names().zip(pointwise));
        if wanted.further_columns {
            columns.extend(model.bands(&rows.x)?);
        }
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
        let range = &predictor.function.range;
        let are_known =
            contrasts.iter().all(|own| own.regressor < variables.len().min(range.width()));
        require(are_known, "each contrast must be of a regressor")?;
        let stencils = contrasts.iter().map(|own| own.stencil(variables, range)).collect();
        Ok(Self { predictor, family, contrasts, stencils, errors: None })
    }

    fn names(&self) -> impl Iterator<Item = String> {
        self.stencils.iter().map(|own| format!("d_{}", own.name))
    }

    /// Those of the pointwise effects, if the options asked for bands.
    fn bands(&self, x: &Columns) -> Result<NamedColumns> {
        let Some(errors) = &self.predictor.further else { return Ok(Vec::new()) };
        let each = self
            .stencils
            .iter()
            .map(|own| band((&self.predictor.function, self.family), errors, own, x));
        Ok(each.collect::<Result<Vec<_>>>()?.concat())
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
        columns.extend(self.names().zip(effects).chain(self.bands(&question.x)?));
        Ok(columns.into())
    }
}
