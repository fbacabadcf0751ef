//! `y = a'β + g(z) + error`, by Robinson's (1988) regression of residuals on residuals.

use super::explained::check_unexplained;
use super::orthogonal::Orthogonal;
use super::terms::{
    Terms, combine, difference, first_columns, pilot_bandwidth, smooth_each, smoothed_part,
};
use super::{Outcome, Sandwich, Wanted};
use crate::bandwidth::{self, Method, Selection, Wall};
use crate::context::Context;
use crate::data::{Columns, Observations};
use crate::diagnostics::Fitted;
use crate::error::{Error, Result};
use crate::inference::Intervals;
use crate::regression::{Further, KernelRegression};
use crate::smooth::points::Points;
use crate::smooth::{Estimand, Smoother, Spec};

/// The first `smoothed` columns are `z`. Further columns are the curve `g`, then the smoother's.
pub fn partial_linear(
    model: &KernelRegression,
    data: &Observations,
    smoothed: usize,
    wanted: Wanted,
    context: &Context,
) -> Result<Outcome> {
    data.check_new_rows(wanted.new_rows)?;
    let (terms, z) = (Terms::new(data, smoothed..data.x.width())?, smoothed_part(data, smoothed)?);
    let smoother = Smoother::new(&z, Spec::new(model.degree, model.kernel), context)?;
    check_unexplained(&smoother, &terms)?;
    data.check_response_varies()?;
    let selection = select(model, &smoother, &terms)?;
    let bandwidth = &selection.bandwidth;

    let robinson = Robinson::new(&smoother, bandwidth, &terms)?;
    let absorbed = robinson.trace + terms.each.len() as f64;
    let sandwich = Sandwich::new(
        data,
        &robinson.design,
        &robinson.residuals,
        absorbed,
        model.intervals.errors,
    )?;
    let in_units =
        sandwich.coefficients(&robinson.slopes, model.intervals).into_iter().zip(&terms.each);

    let partial = robinson.partial_residuals(&z, &terms);
    let intervals = Intervals { errors: Some(sandwich.errors.kind), ..model.intervals };
    let fixed =
        KernelRegression { method: Method::Fixed(bandwidth.clone()), intervals, ..model.clone() };
    let curve = fixed.fit(&partial, context)?;
    let linear = Linear {
        smoother: &smoother,
        bandwidth,
        terms: &terms,
        slopes: &robinson.slopes,
        covariance: sandwich.covariance(),
    };
    let training = || {
        linear.add_to(
            curve.at_training_rows()?,
            &curve.summary.fitted.values,
            &terms.values,
            &smoother.sample.points,
        )
    };
    let predict = |x: &Columns| {
        let (z_new, values) = (first_columns(x, smoothed)?, terms.at(x));
        let (mut predicted, further, _) = curve.predict(&z_new, None)?;
        let columns = linear.add_to(
            further,
            &predicted.values,
            &values,
            &smoother.new_rows(&z_new, None)?.0,
        )?;
        predicted
            .values
            .iter_mut()
            .zip(combine(&values, linear.slopes))
            .for_each(|(fit, part)| *fit += part);
        predicted.flag_outside(data, x);
        Ok((predicted, columns))
    };
    let training_columns = wanted.training_columns.then(training).transpose()?;
    let predicted = wanted.new_rows.map(predict).transpose()?;

    let mut summary = curve.summary;
    summary.chased_noise = matches!(model.method, Method::LeaveOneOut | Method::Generalized)
        && bandwidth::chased_noise(
            &smoother.with_response(&partial.y),
            bandwidth,
            &summary.fitted,
            summary.effective_df,
        )?;
    summary.fitted = Fitted::new(data, difference(&data.y, &robinson.residuals));
    summary.selection = Selection { criterion: summary.selection.criterion, ..selection.clone() };
    (summary.effective_df, summary.errors) = (absorbed, intervals.errors);
    let coefficients =
        in_units.map(|(coefficient, term)| coefficient.scaled(1.0 / term.unit)).collect();
    Ok(Outcome { summary, coefficients, converged: true, training_columns, predicted })
}

/// The selector sees what a first estimate of the linear part leaves of y.
fn select(model: &KernelRegression, smoother: &Smoother, terms: &Terms) -> Result<Selection> {
    let z = smoother.data();
    if let Method::Fixed(bandwidth) = &model.method {
        return Ok(Selection {
            bandwidth: bandwidth.clone(),
            walls: vec![None; bandwidth.len()],
            ..Selection::default()
        });
    }
    let (pilot, scott) =
        (pilot_bandwidth(smoother, 0.6, 0.01), pilot_bandwidth(smoother, 1.0, 1.0));
    let partial = Robinson::new(smoother, &pilot, terms)?.partial_residuals(z, terms);
    let of_partial =
        Smoother::new(&partial, Spec::new(model.degree, model.kernel), smoother.context)?;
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
        let too_rough = |h: &[f64]| {
            Ok(smoother.fit(h, None, &[Estimand::Mean])?.effective_df > z.rows() as f64 / 3.0)
        };
        while z.continuous_columns().iter().any(|&c| selection.bandwidth[c] < scott[c])
            && too_rough(&selection.bandwidth)?
        {
            for column in z.continuous_columns() {
                selection.bandwidth[column] *= 1.3;
                selection.walls[column] = None;
            }
        }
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
        let columns: Vec<&[f64]> = terms.values.iter().chain([&z.y]).map(Vec::as_slice).collect();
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
        let mut partial = z.clone();
        partial.y = difference(&z.y, &combine(&terms.values, &self.slopes));
        partial
    }
}

struct Linear<'a> {
    smoother: &'a Smoother<'a>,
    bandwidth: &'a [f64],
    terms: &'a Terms,
    slopes: &'a [f64],
    covariance: Vec<Vec<f64>>,
}

impl Linear<'_> {
    /// Turns the intervals of the curve into those of the whole fit. An error in the slopes moves
    /// a fit by the distance of its terms from their local mean.
    fn add_to(
        &self,
        mut further: Further,
        curve: &[f64],
        values: &[Vec<f64>],
        targets: &Points,
    ) -> Result<Vec<Vec<f64>>> {
        let part = combine(values, self.slopes);
        if let Some(band) = further.bands.first_mut() {
            let columns: Vec<&[f64]> = self.terms.values.iter().map(Vec::as_slice).collect();
            let means = smooth_each(self.smoother, self.bandwidth, targets, &columns)?.0;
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
        for end in further.prediction_interval.iter_mut().flatten() {
            end.iter_mut().zip(&part).for_each(|(end, part)| *end += part);
        }
        let at_zero: f64 = self
            .terms
            .each
            .iter()
            .zip(self.slopes)
            .map(|(term, slope)| slope * term.centre / term.unit)
            .sum();
        Ok([curve.iter().map(|value| value - at_zero).collect()]
            .into_iter()
            .chain(further.into_columns())
            .collect())
    }
}
