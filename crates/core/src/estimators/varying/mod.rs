//! `y = β₀(z) + a'β(z) + error`, with each coefficient a local polynomial in `z`.

mod curves;
mod local;

use curves::{Curves, Errors};
use local::{At, Local};
use serde::Deserialize;
use serde_json::json;

use super::data::{Data, Variable};
use super::linear::explained::check_unexplained;
use super::linear::terms::{Terms, first_columns, smoothed_part};
use super::protocol::{Answer, Estimator, Fit, Model, Question, Saved, Wanted};
use super::smooth::{fit_of, tuned};
use crate::base::data::{Columns, Observations};
use crate::base::diagnostics::{Fitted, Predicted};
use crate::base::error::{Error, Result, require_rows};
use crate::base::sort::gather;
use crate::local::bandwidth::{self, Method, Selection};
use crate::local::regression::{KernelRegression, Summary};
use crate::local::smooth::Smoother;

#[derive(Deserialize)]
pub struct VaryingCoefficients {
    #[serde(flatten)]
    smoother: KernelRegression,
    /// So many of the last regressors have coefficients, and the others are `z`.
    n_linear: usize,
}

struct CoefficientCurves {
    curves: Curves,
    bandwidth: Vec<f64>,
    errors: Option<Errors>,
    /// Of each coefficient's column.
    names: Vec<String>,
    range: Columns,
}

impl VaryingCoefficients {
    fn smoothed(&self, data: &Observations) -> usize {
        data.x.width().saturating_sub(self.n_linear)
    }

    fn parts(&self, data: &Observations, ranks: Option<&[usize]>) -> Result<(Smoother, Terms)> {
        let smoothed = self.smoothed(data);
        let terms = Terms::new(data, smoothed..data.x.width())?;
        Ok((self.smoother.smoother(&smoothed_part(data, smoothed)?, ranks)?, terms))
    }

    /// `auto`'s choice without the repeated and far-out rows, if there are any and the rest will do.
    fn on_ordinary_rows(&self, data: &Observations, whole: &Smoother) -> Option<Result<Selection>> {
        let is_auto = matches!(self.smoother.method, Method::Auto);
        let rows = bandwidth::ordinary_rows(whole).filter(|_| is_auto)?;
        let ranks = whole.is_one_sided().then(|| gather(&whole.stamps(), &rows));
        let (smoother, terms) = self.parts(&data.select(&rows), ranks.as_deref()).ok()?;
        let selection = Curves::new(smoother, terms).and_then(|own| own.select(&self.smoother));
        Some(selection.map(|own| Selection { set_aside: data.rows() - rows.len(), ..own }))
    }

    fn model(
        &self,
        curves: Curves,
        bandwidth: Vec<f64>,
        (data, variables): (&Observations, &[Variable]),
    ) -> Result<CoefficientCurves> {
        let errors =
            self.smoother.intervals.are_wanted().then(|| curves.errors(&bandwidth, &self.smoother));
        let terms = curves.terms.each.iter().map(|term| term.name(variables));
        let names = ["intercept".to_owned()].into_iter().chain(terms);
        Ok(CoefficientCurves {
            errors: errors.transpose()?,
            names: names.map(|term| format!("coef_{term}")).collect(),
            range: data.x.range(),
            curves,
            bandwidth,
        })
    }

    fn fit_as_adapted(&self, sample: &Data, wanted: Wanted) -> Result<Fit> {
        let (options, data) = (&self.smoother, &sample.observations);
        let (smoother, terms) = self.parts(data, sample.time_ranks.as_deref())?;
        require_rows(data.rows(), (terms.each.len() + 1) * smoother.basis.terms() + 1)?;
        check_unexplained(&smoother, &terms)?;
        let curves = Curves::new(smoother, terms)?;
        let selection = match self.on_ordinary_rows(data, &curves.smoother) {
            Some(selection) => selection?,
            None => curves.select(options)?,
        };
        let model = self.model(curves, selection.bandwidth.clone(), (data, &sample.variables))?;
        let (curves, errors) = (&model.curves, model.errors.as_ref());
        let at = curves.local.at_sample(&curves.smoother, curves.smoother.left_out_of_fit());
        let of_training = errors.filter(|_| wanted.further_columns);
        let (values, fits, columns) =
            curves.at(&model.bandwidth, at, None, of_training, &model.names)?;
        let may_chase = matches!(options.method, Method::LeaveOneOut) && !options.one_sided;
        let summary = Summary {
            selection,
            bias_bandwidth: curves.bias_bandwidth(&model.bandwidth, options),
            adaptations: curves.smoother.adaptations.clone(),
            fitted: Fitted::new(data, values),
            effective_df: curves.df(&fits),
            widened: fits.widened,
            correlation: None,
            chased_noise: may_chase && curves.chased_noise(&model.bandwidth)?,
            process: errors.and_then(|errors| errors.process.clone()),
            errors: errors.and_then(|errors| errors.bands.as_ref()).map(|(kind, _)| *kind),
        };
        let saved = wanted.saved.then(|| {
            Saved::of_rows(data, options.intervals.are_wanted(), tuned(&summary))
                .with_time_ranks(&curves.smoother.stamps())
        });
        let further = wanted.further_columns.then_some(columns);
        Ok(fit_of(summary, json!({}), further, Box::new(model), saved))
    }
}

impl Estimator for VaryingCoefficients {
    fn fit(&self, sample: &Data, wanted: Wanted) -> Result<Fit> {
        let data = &sample.observations;
        let smoother = self.smoother.adapted_by(data, self.smoothed(data), &|rows| {
            let (smoother, terms) = self.parts(rows, None)?;
            let left_out = bandwidth::roughly_dependent(smoother.data());
            let curves = Curves::new(smoother, terms)?;
            bandwidth::least_criterion(&curves.smoother, &|h| curves.measure(h, left_out))
        })?;
        Self { smoother, ..*self }.fit_as_adapted(sample, wanted)
    }

    fn shared_column(&self, data: &Observations) -> Option<usize> {
        self.smoother.shared_among(data, self.smoothed(data))
    }

    fn keeps_to_range(&self) -> bool {
        self.smoother.keeps_to_range()
    }

    fn restore(&self, variables: &[Variable], saved: &Saved) -> Result<Box<dyn Model>> {
        let Method::Fixed(bandwidth) = &self.smoother.method else {
            return Err(Error::InvalidArgument("a saved model must have its bandwidth"));
        };
        let data = saved.observations(variables)?;
        let (smoother, terms) = self.parts(&data, saved.time_ranks().as_deref())?;
        let curves = Curves::new(smoother, terms)?;
        Ok(Box::new(self.model(curves, bandwidth.clone(), (&data, variables))?))
    }
}

impl Model for CoefficientCurves {
    fn at(&self, Question { x, time_ranks, .. }: &Question) -> Result<Answer> {
        self.range.check_width(x)?;
        let (curves, bandwidth) = (&self.curves, &self.bandwidth);
        let z = first_columns(x, curves.smoother.data().x.width())?;
        let rows = curves
            .smoother
            .new_rows(&z, time_ranks.as_deref().filter(|_| curves.smoother.is_one_sided()))?;
        let terms = &Local::arrange(&rows.0, &curves.terms.at(x));
        let at = At { points: &rows.0, terms, left_out: curves.smoother.left_out_of_fit() };
        let (values, _, columns) =
            curves.at(bandwidth, at, Some(&rows), self.errors.as_ref(), &self.names)?;
        let mut predicted =
            Predicted { values, reach: curves.smoother.reach(bandwidth, &z, &rows)? };
        predicted.flag_outside(&self.range, x);
        Ok(predicted.followed_by(columns).into())
    }
}
