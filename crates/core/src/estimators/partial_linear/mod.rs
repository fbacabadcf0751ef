//! `y = a'β + g(z) + error`, by Robinson's (1988) regression of residuals on residuals.

use serde::Deserialize;
use serde_json::json;

use super::data::{Data, Variable, numbered};
use super::linear::explained::check_unexplained;
use super::linear::terms::{
    Terms, combine, difference, first_columns, origin, pilot_bandwidth, smooth_each, smoothed_part,
};
use super::linear::{Combination, Sandwich};
use super::protocol::{Answer, Estimator, Fit, Model, Question, Saved, Wanted, parse};
use super::smooth::fit_of;
use crate::base::data::Observations;
use crate::base::diagnostics::{Fitted, NamedColumns};
use crate::base::error::{Error, Result};
use crate::linalg::orthogonal::Orthogonal;
use crate::local::bandwidth::{self, Method, Selection, Wall};
use crate::local::regression::{Further, KernelRegression, Regression};
use crate::local::smooth::Smoother;
use crate::local::smooth::points::Points;
use crate::selection::likelihood::{self, Trial};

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
        let (model, data) = (&self.smoother, &sample.observations);
        let smoothed = data.x.width().saturating_sub(self.n_linear);
        let terms = Terms::new(data, smoothed..data.x.width())?;
        let z = smoothed_part(data, smoothed)?;
        let smoother = model.smoother(&z, None)?;
        check_unexplained(&smoother, &terms)?;
        data.check_response_varies()?;
        let selection = select(model, &smoother, &terms)?;
        let bandwidth = &selection.bandwidth;

        let robinson = Robinson::new(&smoother, bandwidth, &terms)?;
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
        let in_units = standardized.into_iter().zip(&terms.each);
        let coefficients: Vec<_> =
            in_units.map(|(own, term)| own.scaled(1.0 / term.unit)).collect();

        let partial = robinson.partial_residuals(&z, &terms);
        let (curve, mut summary, _) =
            model.settled(bandwidth, sandwich.kind).fit(&partial, None)?;
        let linear =
            Combination { terms: terms.each, slopes: robinson.slopes, range: data.x.range() };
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
        summary.selection = Selection { criterion: summary.selection.criterion, ..selection };
        (summary.effective_df, summary.errors) = (absorbed, Some(sandwich.kind));
        summary.process = sandwich.process;
        let saved = wanted.saved.then(|| {
            let mut saved = fit.linear.saved(&partial, model.intervals, &summary);
            if model.intervals.bands {
                saved.rows.extend(numbered("term", fit.values.iter().map(Vec::as_slice)));
                saved.parameters["covariance"] = json!(fit.covariance);
            }
            saved
        });
        let own = json!({"coefficients": fit.linear.table(&coefficients, &sample.variables)});
        Ok(fit_of(summary, own, further, Box::new(fit), saved))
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

/// The selector sees what a first estimate of the linear part leaves of y.
fn select(model: &KernelRegression, smoother: &Smoother, terms: &Terms) -> Result<Selection> {
    let z = smoother.data();
    let given = |bandwidth: Vec<f64>| {
        Ok(Selection { walls: vec![None; bandwidth.len()], bandwidth, ..Selection::default() })
    };
    let count = terms.each.len() as f64;
    let trial = |h: &[f64]| match Robinson::new(smoother, h, terms) {
        Ok(own) => Ok(Trial { residuals: own.residuals, df: own.trace + count, df_in_time: 0.0 }),
        // So rough a curve has taken the terms' place.
        Err(Error::ExplainedTerm { .. } | Error::CollinearTerms { .. }) => {
            Ok(Trial { residuals: z.y.to_vec(), df: z.rows() as f64, df_in_time: 0.0 })
        }
        Err(error) => Err(error),
    };
    match &model.method {
        Method::Fixed(bandwidth) => return given(bandwidth.clone()),
        Method::Df(df) => {
            return given(bandwidth::with_df(smoother, *df, &|h| Ok(smoother.df(h)? + count))?);
        }
        Method::Auto if likelihood::is_needed(z) => {
            let selection = bandwidth::by_likelihood(smoother, model.search_range, &trial)?;
            return bandwidth::restrained(smoother, selection, &|h| smoother.df(h));
        }
        _ => {}
    }
    let (pilot, scott) =
        (pilot_bandwidth(smoother, 0.6, 0.01), pilot_bandwidth(smoother, 1.0, 1.0));
    let partial = Robinson::new(smoother, &pilot, terms)?.partial_residuals(z, terms);
    let of_partial = model.smoother(&partial, None)?;
    let mut selection = bandwidth::select(&of_partial, &model.method, model.search_range)?;
    if matches!(model.method, Method::Auto) {
        // The bandwidth that suits the curve leaves some of it in the residuals, where it would
        // bias the coefficients. This makes its rate n^(-1/4) in one regressor.
        let undersmoothing = (z.rows() as f64).powf(-0.05);
        for column in z.continuous_columns() {
            selection.bandwidth[column] =
                (undersmoothing * selection.bandwidth[column]).min(scott[column]);
            selection.walls[column] = selection.walls[column].filter(|&wall| wall == Wall::Lower);
        }
        // The coefficients need residuals to work with.
        return bandwidth::restrained(smoother, selection, &|h| smoother.df(h));
    }
    Ok(selection)
}

struct Robinson {
    /// The terms less their local means.
    design: Orthogonal,
    /// For the standardized terms.
    slopes: Vec<f64>,
    residuals: Vec<f64>,
    trace: f64,
}

impl Robinson {
    fn new(smoother: &Smoother, bandwidth: &[f64], terms: &Terms) -> Result<Self> {
        let z = smoother.data();
        let columns: Vec<&[f64]> = terms.values.iter().chain([&*z.y]).map(Vec::as_slice).collect();
        let (means, trace) = smooth_each(smoother, bandwidth, &smoother.sample.points, &columns)?;
        let mut rests: Vec<Vec<f64>> =
            columns.iter().zip(&means).map(|(own, mean)| difference(own, mean)).collect();
        let y = rests.remove(terms.each.len());
        if let Some(term) = rests.iter().position(|rest| z.covariance(rest, rest) < 1e-14) {
            return Err(Error::ExplainedTerm { column: terms.each[term].column });
        }
        let design = terms.independent(z, rests)?;
        let (slopes, residuals) = design.solve(y);
        Ok(Self { design, slopes, residuals, trace })
    }

    fn partial_residuals(&self, z: &Observations, terms: &Terms) -> Observations {
        z.with_y(difference(&z.y, &combine(&terms.values, &self.slopes)))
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
