//! Quantile curves as users fit them.

use serde::Deserialize;
use serde_json::{Value, json};

use super::data::{Data, Variable};
use super::protocol::{Answer, Estimator, Fit, Model, Question, Saved, Wanted};
use super::smooth::{fit_of, tuned};
use crate::base::data::{Observations, extent};
use crate::base::diagnostics::{Fitted, NamedColumns, Predicted};
use crate::base::error::{Error, Result, require, require_rows};
use crate::local::bandwidth::Method;
use crate::local::quantile::{ByLevel, Curves, QuantileBands, choose, rearrange, tamed};
use crate::local::regression::{KernelRegression, Summary};
use crate::local::smooth::{NewRows, Smoother};

#[derive(Deserialize)]
pub(super) struct Quantiles {
    #[serde(flatten)]
    model: KernelRegression,
    #[serde(rename = "quantile")]
    levels: Vec<f64>,
    /// Whether sparse windows grow, and the curves stay within an end of y's range at which rows
    /// are heaped.
    guarded: bool,
}

struct QuantileCurves {
    curves: Curves,
    bands: Option<QuantileBands>,
    bounds: (f64, f64),
    /// The values of a y that has few.
    steps: Vec<f64>,
}

impl Estimator for Quantiles {
    fn fit(&self, data: &Data, wanted: Wanted) -> Result<Fit> {
        let rows = &data.observations;
        self.check(rows)?;
        let (smoother, selection) = choose(&self.model, rows, &self.levels)?;
        let bias_bandwidth = self.model.bandwidth_of_bias(&smoother, &selection.bandwidth, 1);
        let mut model = self.model_of(smoother, &selection.bandwidth);
        let (mut fitted, widened) = model.values(None)?;
        model.bands = self.bands(&model.curves, &fitted, bias_bandwidth.as_deref())?;
        let rearranged = rearrange(&mut fitted);

        let (curves, bands) = (&model.curves, model.bands.as_ref());
        let each = self.levels.iter().zip(&fitted);
        let measures = Vec::from_iter(each.map(|(&level, fit)| measures(curves, level, fit)));
        let summary = Summary {
            adaptations: curves.smoother.adaptations.clone(),
            bias_bandwidth,
            // The middle curve's residuals say whether the file's order is that of time.
            fitted: Fitted::new(rows, fitted[curves.middle()].clone()),
            effective_df: curves.smoother.df(&selection.bandwidth)?,
            selection,
            widened,
            correlation: None,
            chased_noise: false,
            errors: bands.map(|own| own.kind),
            process: bands.and_then(|own| own.process.clone()),
        };
        let mut columns = model.named("", fitted);
        if wanted.further_columns {
            columns.extend(model.band_columns(None)?);
        }
        let saved = wanted.saved.then(|| Saved::of_rows(rows, bands.is_some(), tuned(&summary)));
        let own = json!({"quantiles": measures, "n_rearranged": rearranged});
        Ok(fit_of(summary, own, Some(columns), Box::new(model), saved))
    }

    fn restore(&self, variables: &[Variable], saved: &Saved) -> Result<Box<dyn Model>> {
        let Method::Fixed(bandwidth) = &self.model.method else {
            return Err(Error::InvalidArgument("a saved model must have its bandwidth"));
        };
        let rows = saved.observations(variables)?;
        self.check(&rows)?;
        let smoother = self.model.smoother(&rows, None)?;
        let mut model = self.model_of(smoother, bandwidth);
        if self.model.intervals.bands {
            let of_bias = self.model.bias_bandwidth.as_deref();
            model.bands = self.bands(&model.curves, &model.values(None)?.0, of_bias)?;
        }
        Ok(Box::new(model))
    }

    fn shared_column(&self, data: &Observations) -> Option<usize> {
        (data.rows() > 0)
            .then(|| self.model.shared_among(&data.with_y(tamed(&data.y)), data.x.width()))?
    }
}

impl Quantiles {
    fn check(&self, rows: &Observations) -> Result<()> {
        let are_shares = self.levels.iter().all(|&own| own > 0.0 && own < 1.0);
        require(are_shares && self.levels.is_sorted(), "quantiles must ascend between 0 and 1")?;
        let KernelRegression { kernel, whiten, one_sided, .. } = self.model;
        require(!(kernel.is_signed() || whiten || one_sided), "quantiles need a plain window")?;
        require_rows(rows.rows(), 2)
    }

    fn model_of(&self, smoother: Smoother, bandwidth: &[f64]) -> QuantileCurves {
        const HEAP: f64 = 0.01;
        const ROWS_FOR_A_STEP: usize = 10;
        let curves = Curves::new(smoother, bandwidth.to_vec(), self.levels.clone(), self.guarded);
        let (y, heaps) = (&curves.smoother.data().y, curves.heaps(HEAP));
        let end =
            |own: f64, open: f64| if self.guarded && heaps.contains(&own) { own } else { open };
        let ((low, high), mut steps) = (extent(y), Vec::new());
        if self.model.intervals.bands {
            steps = y.to_vec();
            steps.sort_unstable_by(f64::total_cmp);
            steps.dedup();
            steps.truncate(if ROWS_FOR_A_STEP * steps.len() <= y.len() { y.len() } else { 0 });
        }
        let bounds = (end(low, f64::NEG_INFINITY), end(high, f64::INFINITY));
        QuantileCurves { curves, bands: None, bounds, steps }
    }

    fn bands(
        &self,
        curves: &Curves,
        fitted: &ByLevel,
        of_bias: Option<&[f64]>,
    ) -> Result<Option<QuantileBands>> {
        let (wanted, of_bias) = (self.model.intervals, of_bias.unwrap_or(&curves.bandwidth));
        wanted.bands.then(|| QuantileBands::new(curves, fitted, of_bias, wanted)).transpose()
    }
}

impl QuantileCurves {
    /// Not yet rearranged.
    fn values(&self, rows: Option<&NewRows>) -> Result<(ByLevel, usize)> {
        let (mut values, widened) = self.curves.at(rows)?;
        values.iter_mut().flatten().for_each(|own| *own = self.within_bounds(*own));
        Ok((values, widened))
    }

    fn within_bounds(&self, value: f64) -> f64 {
        value.clamp(self.bounds.0, self.bounds.1)
    }

    /// The quantile of a y with few values is one of them, so an interval reaches out to the next.
    fn outwards(&self, end: f64, is_upper: bool) -> f64 {
        let is_short = |&step: &f64| match self.curves.residual(step, end) {
            0.0 => !is_upper,
            gap => gap < 0.0,
        };
        let place = self.steps.partition_point(is_short).checked_sub(usize::from(!is_upper));
        place.and_then(|own| self.steps.get(own)).filter(|_| !end.is_nan()).map_or(end, |own| *own)
    }

    fn band_columns(&self, rows: Option<&NewRows>) -> Result<NamedColumns> {
        let (Some(bands), mut columns) = (&self.bands, Vec::new()) else { return Ok(Vec::new()) };
        for (name, mut values) in bands.at(&self.curves, rows)? {
            for own in values.iter_mut().flatten() {
                *own = match name {
                    "lower" | "upper" => self.within_bounds(self.outwards(*own, name == "upper")),
                    "debiased" => self.within_bounds(*own),
                    _ => *own,
                };
            }
            columns.extend(self.named(&format!("_{name}"), values));
        }
        Ok(columns)
    }

    fn named(&self, suffix: &str, values: ByLevel) -> NamedColumns {
        self.curves.levels.iter().map(|level| format!("q_{level}{suffix}")).zip(values).collect()
    }
}

impl Model for QuantileCurves {
    fn at(&self, question: &Question) -> Result<Answer> {
        let Curves { smoother, bandwidth, .. } = &self.curves;
        let rows = smoother.new_rows(&question.x, None)?;
        let (mut values, widened) = self.values(Some(&rows))?;
        rearrange(&mut values);
        let reach = smoother.reach(bandwidth, &question.x, &rows)?;
        let flags = Predicted { values: values[0].clone(), reach }.followed_by(Vec::new());
        let mut columns = self.named("", values);
        columns.extend(flags.into_iter().filter(|(name, _)| name != "predicted"));
        columns.extend(self.band_columns(Some(&rows))?);
        Ok(Answer { columns, widened })
    }
}

/// How one curve fits the training rows. The R-squared is Koenker and Machado's (1999).
fn measures(curves: &Curves, level: f64, fit: &[f64]) -> Value {
    let data = curves.smoother.data();
    let mean = |of: &dyn Fn(f64) -> f64, fit: &dyn Fn(usize) -> f64| {
        let each = |row: usize| data.weight(row) * of(curves.residual(data.y[row], fit(row)));
        (0..data.rows()).map(each).sum::<f64>() / data.rows() as f64
    };
    let check = |own: f64| own * (level - f64::from(own < 0.0));
    let (flat, loss) = (curves.unconditional(level), mean(&check, &|row| fit[row]));
    json!({
        "quantile": level,
        "share_below": mean(&|own| f64::from(own < 0.0), &|row| fit[row]),
        "share_above": mean(&|own| f64::from(own > 0.0), &|row| fit[row]),
        "check_loss": loss,
        "pseudo_r_squared": 1.0 - loss / mean(&check, &|_| flat),
    })
}
