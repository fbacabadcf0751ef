//! Kernel regression as users fit it.

use serde::Deserialize;
use serde_json::{Value, json};

use super::arranged::{arranged, at_first_look};
use super::data::{Data, Variable};
use super::protocol::{Answer, Estimator, Fit, Model, Question, Saved, Wanted, merged, parse};
use super::seasonal::{Adjusted, add_seasonal};
use crate::base::data::Observations;
use crate::base::diagnostics::{Fitted, NamedColumns};
use crate::base::error::Result;
use crate::inference::{Autoregression, Family, Seasons};
use crate::local::bandwidth::{self, Method, Selection};
use crate::local::regression::{KernelRegression, Regression, Summary};
use crate::selection::scoring::Working;

#[derive(Deserialize)]
pub struct Smooth(KernelRegression);

struct Curve {
    regression: Regression,
    /// The names of the continuous regressors.
    axes: Vec<String>,
    /// If the fit has seasons: they themselves, unless the regressor does not tell them.
    seasons: Option<Option<Seasons>>,
}

impl Smooth {
    /// The bandwidth that suits all of these samples best, each counting by its weight.
    pub fn common_bandwidth(&self, samples: Vec<Result<(Data, f64)>>) -> Result<Value> {
        let smoothers = samples.into_iter().map(|sample| {
            let (mut data, weight) = sample?;
            data.observations = arranged(&data.observations, at_first_look(&data.observations)).0;
            let adjusted = Adjusted::new(&self.0, &data)?;
            let (rows, ranks) = (&adjusted.observations, data.time_ranks.as_deref());
            let working = self.0.working_at_pilot(rows, ranks)?;
            Ok((self.0.smoother(&working.data, ranks)?, weight, working))
        });
        let all = bandwidth::those_able(smoothers.collect())?;
        let voters =
            all.iter().map(|(own, weight, working)| (own.clone(), weight * working.information));
        let selection =
            bandwidth::select_common(&Vec::from_iter(voters), &self.0.method, self.0.search_range)?;
        if self.0.family == Family::Gaussian || matches!(self.0.method, Method::CorrectedAic) {
            return Ok(about_search(&selection));
        }
        let total: f64 = all.iter().map(|own| own.1).sum();
        let pooled = |part: fn(&Working) -> f64| {
            all.iter().map(|own| own.1 * part(&own.2)).sum::<f64>() / total
        };
        let (offset, information) = (pooled(|own| own.offset), pooled(|own| own.information));
        Ok(about_search(&selection.map_criterion(|error| (offset + information * error).max(0.0))))
    }
}

impl Estimator for Smooth {
    fn fit(&self, data: &Data, wanted: Wanted) -> Result<Fit> {
        let Adjusted { observations: rows, seasonal, seasons } = Adjusted::new(&self.0, data)?;
        let (regression, mut summary, derivatives) =
            self.0.fit(&rows, data.time_ranks.as_deref())?;
        let own = json!({"polynomial_in": regression.polynomial_in(&summary)?});
        let curve =
            Curve::new(regression, &data.variables, (!seasonal.is_empty()).then_some(seasons));
        let further = wanted
            .further_columns
            .then(|| curve.regression.further(None, &summary.fitted.values, derivatives));
        let mut further = further.transpose()?.map(|further| further.into_columns(&curve.axes));
        if curve.seasons.is_some() {
            let whole = summary.fitted.values.iter().zip(&seasonal).map(|(a, b)| a + b).collect();
            summary.fitted.r_squared = Fitted::new(&data.observations, whole).r_squared;
            add_seasonal(further.get_or_insert_default(), seasonal);
        }
        let saved = wanted.saved.then(|| {
            let rows = curve.regression.smoother.given();
            let mut saved = Saved::of_rows(rows, self.0.intervals.are_wanted(), tuned(&summary));
            if let Some(seasons) = &curve.seasons {
                saved.parameters["seasons"] = json!(seasons);
            }
            saved.with_time_ranks(&curve.regression.smoother.stamps())
        });
        Ok(fit_of(summary, own, further, Box::new(curve), saved))
    }

    fn keeps_to_range(&self) -> bool {
        self.0.keeps_to_range()
    }

    fn restore(&self, variables: &[Variable], saved: &Saved) -> Result<Box<dyn Model>> {
        let ranks = saved.time_ranks();
        let regression = self.0.restore(&saved.observations(variables)?, ranks.as_deref())?;
        let seasons = saved.parameters.get("seasons").map(parse).transpose()?;
        Ok(Box::new(Curve::new(regression, variables, seasons)))
    }

    fn shared_column(&self, data: &Observations) -> Option<usize> {
        self.0.shared_among(data, data.x.width())
    }
}

impl Curve {
    fn new(
        regression: Regression,
        variables: &[Variable],
        seasons: Option<Option<Seasons>>,
    ) -> Self {
        let continuous = variables.iter().filter(|variable| variable.labels.is_none());
        Self {
            regression,
            axes: continuous.map(|variable| variable.name.clone()).collect(),
            seasons,
        }
    }
}

impl Model for Curve {
    fn at(&self, question: &Question) -> Result<Answer> {
        let (predicted, further, widened) =
            self.regression.predict(&question.x, question.time_ranks.as_deref())?;
        let mut further = further.into_columns(&self.axes);
        if let Some(seasons) = &self.seasons {
            let at = |&x: &f64| seasons.as_ref().map_or(f64::NAN, |own| own.at(x));
            add_seasonal(&mut further, question.x.column(0).iter().map(at).collect());
        }
        Ok(Answer { columns: predicted.followed_by(further), widened })
    }
}

/// The fit of any model that smooths. `own` has the entries of the record that are its alone.
pub(super) fn fit_of(
    summary: Summary,
    own: Value,
    further: Option<NamedColumns>,
    model: Box<dyn Model>,
    saved: Option<Saved>,
) -> Fit {
    let found = summary.process.as_ref().or(summary.selection.process.as_ref());
    let process = found.map(|process| {
        let white = Autoregression::default();
        let model = if process.is_independent() { &white } else { process.autoregression() };
        model.described()
    });
    let record = json!({
        "r_squared": summary.fitted.r_squared,
        "residual_autocorrelation": summary.fitted.residual_autocorrelation,
        "effective_df": summary.effective_df,
        "chased_noise": summary.chased_noise,
        "whitening": summary.correlation,
        "adaptation": adaptation_of(&summary),
        "bias_bandwidth": summary.bias_bandwidth,
        "se_type": summary.errors,
        "n_widened": summary.widened,
        "n_set_aside": summary.selection.set_aside,
        "dependence": process,
        "has_hidden_errors": summary.chased_noise || found.is_some_and(|own| own.is_clearly_persistent()),
        "is_restrained": summary.selection.is_restrained,
        "is_wandering": summary.selection.is_wandering,
    });
    Fit {
        record: merged(merged(record, about_search(&summary.selection)), own),
        columns: summary.fitted.followed_by(further.unwrap_or_default()),
        model,
        saved,
    }
}

pub(super) fn tuned(summary: &Summary) -> Value {
    json!({
        "bandwidth_method": "fixed",
        "bandwidth": summary.selection.bandwidth,
        "block": null,
        "search_range": null,
        "whitening": summary.correlation,
        "adaptation": adaptation_of(summary),
        "bias_bandwidth": summary.bias_bandwidth,
    })
}

fn adaptation_of(summary: &Summary) -> Value {
    json!(Some(&summary.adaptations).filter(|own| !own.is_empty()))
}

fn about_search(selection: &Selection) -> Value {
    let tried = selection.scanned.iter().chain(&selection.evaluations);
    let curve: Vec<_> = tried.map(|own| (&own.point, own.value)).collect();
    json!({
        "bandwidth": selection.bandwidth,
        "block": selection.block,
        "cv_criterion": selection.criterion,
        "search_range": selection.range,
        "boundary_sides": selection.walls,
        "bandwidth_at_boundary": selection.walls.iter().any(Option::is_some),
        "n_criterion_evaluations": curve.len(),
        "n_binned_evaluations": selection.scanned.len(),
        "curve": curve,
    })
}
