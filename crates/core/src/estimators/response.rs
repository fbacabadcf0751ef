//! Puts every estimator's results on the scale of y. Under a link, they come as linear predictors.

use serde_json::json;

use super::data::{Data, Variable};
use super::protocol::{Answer, Estimator, Fit, Model, Question, Saved, Wanted, parse};
use crate::base::data::{Observations, extent};
use crate::base::diagnostics::{Fitted, NamedColumns, column_of};
use crate::base::error::{Error, Result};
use crate::base::support::Reach;
use crate::inference::Family;

/// A binary fit with less than this share of a constant's deviance has separated the outcomes.
const SEPARATED: f64 = 1e-3;

pub(super) struct OfResponse {
    pub family: Family,
    pub estimator: Box<dyn Estimator>,
}

struct Means {
    family: Family,
    model: Box<dyn Model>,
    /// Of the training values of y, if a mean far outside it is to be flagged.
    range: Option<(f64, f64)>,
}

impl Estimator for OfResponse {
    fn fit(&self, data: &Data, wanted: Wanted) -> Result<Fit> {
        let (family, rows) = (self.family, &data.observations);
        if let Some(&value) = rows.y.iter().find(|&&y| !family.allows(y)) {
            return Err(Error::ImpossibleResponse { value });
        }
        let (mut fit, range) = (self.estimator.fit(data, wanted)?, extent(&rows.y));
        if family != Family::Gaussian {
            let eta = column_of(&fit.columns, "fitted").unwrap_or_default();
            let constant = vec![family.link(rows.mean(&rows.y)); eta.len()];
            let (deviance, null) = (family.deviance(rows, eta), family.deviance(rows, &constant));
            let fitted = Fitted::new(rows, eta.iter().map(|&eta| family.mean(eta)).collect());
            fit.record["deviance"] = json!(deviance * rows.rows() as f64);
            if family.is_binary(&rows.y) && deviance < SEPARATED * null {
                fit.record["is_separated"] = json!(true);
            }
            fit.record["r_squared"] = json!(fitted.r_squared);
            fit.record["residual_autocorrelation"] = json!(fitted.residual_autocorrelation);
            as_means(family, "fitted", range.1, &mut fit.columns);
            for (_, residuals) in fit.columns.iter_mut().filter(|(name, _)| name == "residual") {
                residuals.clone_from(&fitted.residuals);
            }
        }
        let range = (family == Family::Poisson || self.estimator.keeps_to_range()).then_some(range);
        if let Some((saved, range)) = fit.saved.as_mut().zip(range) {
            saved.parameters["y_range"] = json!(range);
        }
        Ok(Fit { model: Box::new(Means { family, model: fit.model, range }), ..fit })
    }

    fn restore(&self, variables: &[Variable], saved: &Saved) -> Result<Box<dyn Model>> {
        let range = saved.parameters.get("y_range").map(parse).transpose()?;
        let model = self.estimator.restore(variables, saved)?;
        Ok(Box::new(Means { family: self.family, model, range }))
    }

    fn shared_column(&self, data: &Observations) -> Option<usize> {
        self.estimator.shared_column(data)
    }
}

impl Model for Means {
    fn at(&self, question: &Question) -> Result<Answer> {
        let mut answer = self.model.at(question)?;
        if self.family != Family::Gaussian {
            let largest = self.range.map_or(f64::INFINITY, |range| range.1);
            as_means(self.family, "predicted", largest, &mut answer.columns);
        }
        // Only a slope that is carried past its rows gives a mean well beyond every y.
        let means = column_of(&answer.columns, "predicted").unwrap_or_default().iter();
        let is_wild =
            |&mean| self.range.is_some_and(|range| Reach::of(mean, range) == Reach::Beyond);
        let are_wild: Vec<bool> = means.map(is_wild).collect();
        for (name, flags) in &mut answer.columns {
            let flag = match name.as_str() {
                "extrapolated" => 1.0,
                "reach" => f64::from(Reach::Far as u8),
                _ => continue,
            };
            flags.iter_mut().zip(&are_wild).filter(|own| *own.1).for_each(|own| *own.0 = flag);
        }
        Ok(answer)
    }
}

/// The ends of an interval go through the link, and standard errors take its slope.
fn as_means(family: Family, fit: &str, largest: f64, columns: &mut NamedColumns) {
    if family == Family::Poisson {
        as_score_intervals(largest, columns);
    }
    let slopes = |name: &str| -> Vec<f64> {
        column_of(columns, name).unwrap_or_default().iter().map(|&eta| family.slope(eta)).collect()
    };
    let (of_fit, of_debiased) = (slopes(fit), slopes("debiased"));
    for (name, values) in columns {
        let times = |values: &mut [f64], slopes: &[f64]| {
            values.iter_mut().zip(slopes).for_each(|(value, slope)| *value *= slope);
        };
        match name.trim_start_matches("uniform_") {
            "se" => times(values, &of_fit),
            "debiased_se" => times(values, &of_debiased),
            own if [fit, "debiased", "lower", "upper"].contains(&own) => {
                values.iter_mut().for_each(|value| *value = family.mean(*value));
            }
            _ => {}
        }
    }
}

/// Where counts are scarce, an interval for their logarithm ends at absurd means. Wilson's score
/// interval has the half-width `2 asinh(w / 2)` for Wald's `w` (Newcombe, 2001). One that still
/// reaches far beyond the `largest` count says nothing, and is left empty.
fn as_score_intervals(largest: f64, columns: &mut NamedColumns) {
    const FAR_BEYOND: f64 = 100.0;
    let centres = column_of(columns, "debiased").unwrap_or_default().to_vec();
    for (name, ends) in columns {
        if ["lower", "upper"].contains(&name.trim_start_matches("uniform_")) {
            for (end, centre) in ends.iter_mut().zip(&centres) {
                let half = 2.0 * ((*end - centre) / 2.0).asinh();
                let says_nothing =
                    largest > 0.0 && centre + half.abs() > (FAR_BEYOND * largest).ln();
                *end = if says_nothing { f64::NAN } else { centre + half };
            }
        }
    }
}
