//! `y = a'β + g(z) + error`, by Robinson's (1988) regression of residuals on residuals.

mod robinson;

use robinson::{Problem, Robinson};
use serde::Deserialize;
use serde_json::{Value, json};

use super::data::{Data, Variable, numbered};
use super::linear::explained::check_unexplained;
use super::linear::terms::{
    Term, Terms, combine, difference, first_columns, origin, smooth_each, smoothed_part, weights_of,
};
use super::linear::{Coefficient, Combination, DRIFTING, Sandwich, variance_left};
use super::protocol::{Answer, Estimator, Fit, Model, Question, Saved, Wanted, parse};
use super::smooth::fit_of;
use crate::base::data::Observations;
use crate::base::diagnostics::{Fitted, NamedColumns};
use crate::base::error::Result;
use crate::inference::Family;
use crate::linalg::orthogonal::Orthogonal;
use crate::local::bandwidth::{self, Method, Selection};
use crate::local::further::Further;
use crate::local::regression::{KernelRegression, Regression};
use crate::local::smooth::points::Points;
use crate::local::tuning::Chosen;
use crate::selection::scoring::{Settled, settle};

#[derive(Deserialize)]
pub struct PartialLinear {
    #[serde(flatten)]
    smoother: KernelRegression,
    /// So many of the last regressors enter linearly, and the others are `z`.
    n_linear: usize,
}

struct CurveAndSlopes {
    /// Of y less the linear part, on `z`.
    curve: Regression,
    linear: Combination,
    /// For bands: the standardized terms at the training rows, and the slopes' covariance.
    values: Vec<Vec<f64>>,
    covariance: Vec<Vec<f64>>,
}

impl Estimator for PartialLinear {
    fn fit(&self, sample: &Data, wanted: Wanted) -> Result<Fit> {
        let (model, observed) = (&self.smoother, &sample.observations);
        let smoothed = self.smoothed(observed);
        let terms = Terms::new(observed, smoothed..observed.x.width())?;
        let z = &smoothed_part(observed, smoothed)?;
        check_unexplained(&model.smoother(z, None)?, &terms)?;
        observed.check_response_varies()?;
        let Settled { working, choice, has_converged } =
            settle(model.family, z, &Problem { model, z, terms: &terms })?;
        let (data, Chosen { smoother, selection }) = (&working.data, &choice.chosen);
        let bandwidth = &selection.bandwidth;

        let robinson = Robinson::new(smoother, bandwidth, &terms)?;
        let absorbed = robinson.trace + terms.each.len() as f64;
        let (design, errors) = (&robinson.design, model.intervals.errors);
        let sandwich = Sandwich::new(
            data,
            design,
            &robinson.residuals,
            (absorbed, smoother.df_in_time(bandwidth)),
            errors,
        )?;
        let standardized = sandwich.coefficients(&robinson.slopes, model.intervals);
        let in_units = |(place, (own, term)): (usize, (Coefficient, &Term))| {
            let is_known =
                design.determines(&Vec::from_iter((0..=place).map(|it| f64::from(it == place))));
            if is_known {
                own.scaled(1.0 / term.unit)
            } else {
                Coefficient { p_value: f64::NAN, ..own.scaled(f64::NAN) }
            }
        };
        let coefficients =
            Vec::from_iter(standardized.into_iter().zip(&terms.each).enumerate().map(in_units));

        let partial = robinson.partial_residuals(data, &terms);
        let (curve, mut summary, _) =
            model.settled(&choice.chosen).with_errors(sandwich.kind).fit(&partial, None)?;
        let linear =
            Combination { terms: terms.each, slopes: robinson.slopes, range: observed.x.range() };
        let fit = CurveAndSlopes {
            curve,
            linear,
            values: terms.values,
            covariance: sandwich.covariance(),
        };
        let further = wanted.further_columns.then(|| {
            let (curve, points) = (&summary.fitted.values, &fit.curve.smoother.sample.points);
            fit.columns(fit.curve.further(None, curve, Vec::new())?, curve, &fit.values, points)
        });
        let further = further.transpose()?;

        summary.chased_noise = matches!(model.method, Method::LeaveOneOut | Method::Generalized)
            && bandwidth::chased_noise(&smoother.with_response(&partial.y), bandwidth)?;
        summary.fitted = Fitted::new(data, difference(&data.y, &robinson.residuals));
        let criterion = working.deviance(summary.selection.criterion);
        summary.selection = Selection { criterion, ..selection.clone() };
        (summary.effective_df, summary.errors) = (absorbed, Some(sandwich.kind));
        summary.process = sandwich.process.clone();
        let saved = wanted.saved.then(|| {
            let mut saved = fit.linear.saved(&partial, model.intervals, &summary);
            if model.intervals.bands {
                saved.rows.extend(numbered("term", fit.values.iter().map(Vec::as_slice)));
                saved.parameters["covariance"] = json!(fit.covariance);
            }
            saved
        });
        let table = fit.linear.table(&coefficients, &sample.variables);
        let is_separated = !has_converged && choice.drift > DRIFTING;
        let raw = Orthogonal::new(weights_of(data), fit.values.clone());
        let names = fit.linear.terms.iter().map(|term| term.name(&sample.variables));
        let left = Value::from_iter(names.zip(variance_left(data, &raw, &sandwich.influence)));
        let own =
            json!({"coefficients": table, "is_separated": is_separated, "variance_left": left});
        let mut whole = fit_of(summary, own, further, Box::new(fit), saved);
        if model.family == Family::Gaussian {
            whole.columns.push(("net_y".to_owned(), partial.y.to_vec()));
        }
        Ok(whole)
    }

    fn keeps_to_range(&self) -> bool {
        self.smoother.keeps_to_range()
    }

    fn restore(&self, variables: &[Variable], saved: &Saved) -> Result<Box<dyn Model>> {
        let z = saved.observations(&variables[..variables.len().saturating_sub(self.n_linear)])?;
        let linear: Combination = parse(&saved.parameters["combination"])?;
        let (values, covariance) = match self.smoother.intervals.bands {
            true => (
                saved.numbered("term", linear.terms.len())?,
                parse(&saved.parameters["covariance"])?,
            ),
            false => Default::default(),
        };
        let curve = self.smoother.restore(&z, None)?;
        Ok(Box::new(CurveAndSlopes { curve, linear, values, covariance }))
    }

    fn shared_column(&self, data: &Observations) -> Option<usize> {
        self.smoother.shared_among(data, self.smoothed(data))
    }
}

impl PartialLinear {
    fn smoothed(&self, data: &Observations) -> usize {
        data.x.width().saturating_sub(self.n_linear)
    }
}

impl Model for CurveAndSlopes {
    fn at(&self, Question { x, .. }: &Question) -> Result<Answer> {
        let (smoother, values) = (&self.curve.smoother, self.linear.values_at(x)?);
        let z = first_columns(x, smoother.data().x.width())?;
        let (mut predicted, further, _) = self.curve.predict(&z, None)?;
        let targets = smoother.new_rows(&z, None)?.0;
        let columns = self.columns(further, &predicted.values, &values, &targets)?;
        let parts = combine(&values, &self.linear.slopes);
        predicted.values.iter_mut().zip(parts).for_each(|(fit, part)| *fit += part);
        predicted.flag_outside(&self.linear.range, x);
        Ok(predicted.followed_by(columns).into())
    }
}

impl CurveAndSlopes {
    /// Turns the intervals of the curve into those of the whole fit. An error in the slopes moves
    /// a fit by the distance of its terms from their local mean.
    fn columns(
        &self,
        mut further: Further,
        curve: &[f64],
        values: &[Vec<f64>],
        targets: &Points,
    ) -> Result<NamedColumns> {
        let part = combine(values, &self.linear.slopes);
        if let Some(band) = further.bands.first_mut() {
            let columns: Vec<&[f64]> = self.values.iter().map(Vec::as_slice).collect();
            let means =
                smooth_each(&self.curve.smoother, &self.curve.bandwidth, targets, &columns)?.0;
            let rests: Vec<Vec<f64>> =
                values.iter().zip(&means).map(|(own, mean)| difference(own, mean)).collect();
            let mut variances = vec![0.0; part.len()];
            for (rest, covariances) in rests.iter().zip(&self.covariance) {
                let products = rest.iter().zip(combine(&rests, covariances));
                variances
                    .iter_mut()
                    .zip(products)
                    .for_each(|(variance, (a, b))| *variance += a * b);
            }
            band.add_independent(&part, &variances);
        }
        for (_, end) in &mut further.prediction_interval {
            end.iter_mut().zip(&part).for_each(|(end, part)| *end += part);
        }
        let at_zero = origin(&self.linear.terms, &self.linear.slopes);
        let mut columns = further.into_columns(&[]);
        columns.push(("curve".to_owned(), curve.iter().map(|value| value - at_zero).collect()));
        Ok(columns)
    }
}
