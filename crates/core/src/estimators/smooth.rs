//! Kernel regression as users fit it.

use serde::Deserialize;
use serde_json::{Value, json};

use super::data::{Data, Variable};
use super::protocol::{Answer, Estimator, Fit, Model, Question, Saved, Wanted, merged};
use crate::base::diagnostics::NamedColumns;
use crate::base::error::Result;
use crate::local::bandwidth::{self, Selection};
use crate::local::regression::{KernelRegression, Regression, Summary};

#[derive(Deserialize)]
pub struct Smooth(KernelRegression);

struct Curve {
    regression: Regression,
    /// The names of the continuous regressors.
    axes: Vec<String>,
}

impl Smooth {
    /// The bandwidth that suits all of these samples best, each counting by its weight.
    pub fn common_bandwidth(&self, samples: Vec<Result<(Data, f64)>>) -> Result<Value> {
        let smoothers = samples.into_iter().map(|sample| {
            let (data, weight) = sample?;
            Ok((self.0.smoother(&data.observations, data.time_ranks.as_deref())?, weight))
        });
        let smoothers = bandwidth::those_able(smoothers.collect())?;
        Ok(about_search(&bandwidth::select_common(
            &smoothers,
            &self.0.method,
            self.0.search_range,
        )?))
    }
}

impl Estimator for Smooth {
    fn fit(&self, data: &Data, wanted: Wanted) -> Result<Fit> {
        let (rows, ranks) = (&data.observations, data.time_ranks.as_deref());
        let (regression, summary, derivatives) = self.0.fit(rows, ranks)?;
        let curve = Curve::new(regression, &data.variables);
        let further = wanted
            .further_columns
            .then(|| curve.regression.further(None, &summary.fitted.values, derivatives));
        let further = further.transpose()?.map(|further| further.into_columns(&curve.axes));
        let saved = wanted.saved.then(|| {
            let mut saved = Saved::of_rows(rows, self.0.intervals.are_wanted(), tuned(&summary));
            let stamps = curve.regression.smoother.stamps();
            if !stamps.is_empty() {
                saved.rows.push(("time_rank".into(), stamps.iter().map(|&r| r as f64).collect()));
            }
            saved
        });
        Ok(fit_of(summary, json!({}), further, Box::new(curve), saved))
    }

    fn restore(&self, variables: &[Variable], saved: &Saved) -> Result<Box<dyn Model>> {
        let ranks: Option<Vec<usize>> =
            saved.find("time_rank").map(|ranks| ranks.iter().map(|&rank| rank as usize).collect());
        let regression = self.0.restore(&saved.observations(variables)?, ranks.as_deref())?;
        Ok(Box::new(Curve::new(regression, variables)))
    }
}

impl Curve {
    fn new(regression: Regression, variables: &[Variable]) -> Self {
        let continuous = variables.iter().filter(|variable| variable.labels.is_none());
        Self { regression, axes: continuous.map(|variable| variable.name.clone()).collect() }
    }
}

impl Model for Curve {
    fn at(&self, question: &Question) -> Result<Answer> {
        let (predicted, further, widened) =
            self.regression.predict(&question.x, question.time_ranks.as_deref())?;
        Ok(Answer { columns: predicted.followed_by(further.into_columns(&self.axes)), widened })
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
    let process = summary.selection.process.as_ref().map(|process| {
        json!({
            "order": process.coefficients().len(),
            "coefficients": process.coefficients(),
            "autocorrelation": process.autocorrelations(1).get(1).unwrap_or(&0.0),
            "long_run_variance_ratio": process.persistence(),
        })
    });
    let record = json!({
        "r_squared": summary.fitted.r_squared,
        "residual_autocorrelation": summary.fitted.residual_autocorrelation,
        "effective_df": summary.effective_df,
        "chased_noise": summary.chased_noise,
        "whitening": summary.correlation,
        "se_type": summary.errors,
        "n_widened": summary.widened,
        "n_set_aside": summary.selection.set_aside,
        "dependence": process,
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
    })
}

fn about_search(selection: &Selection) -> Value {
    let curve: Vec<_> = selection.evaluations.iter().map(|own| (&own.point, own.value)).collect();
    json!({
        "bandwidth": selection.bandwidth,
        "block": selection.block,
        "cv_criterion": selection.criterion,
        "search_range": selection.range,
        "boundary_sides": selection.walls,
        "bandwidth_at_boundary": selection.walls.iter().any(Option::is_some),
        "n_criterion_evaluations": curve.len(),
        "curve": curve,
    })
}
