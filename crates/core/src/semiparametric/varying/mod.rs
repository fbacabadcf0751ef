//! `y = β₀(z) + a'β(z) + error`, with each coefficient a local polynomial in `z`.

mod local;

use rayon::prelude::*;

use local::{At, Local, LocalFits};

use super::explained::check_unexplained;
use super::terms::{Terms, difference, first_columns, pilot_bandwidth, smoothed_part};
use super::{Outcome, Wanted};
use crate::bands::{Band, Critical, Noise, PredictionIntervals, along_curve};
use crate::bandwidth::{self, Block, Method, Selection};
use crate::context::Context;
use crate::data::{Arrangement, Columns, Observations};
use crate::diagnostics::{Fitted, Predicted};
use crate::error::{Error, Result, require_rows};
use crate::inference::{ErrorKind, Level, correlation_length, is_serially_correlated};
use crate::regression::{KernelRegression, Summary};
use crate::smooth::neighbours::Neighbours;
use crate::smooth::points::Points;
use crate::smooth::{Criterion, LeftOut, NewRows, Smoother, Spec};

/// Rows for each coefficient.
const SMALL_SAMPLE: usize = 500;

/// The first `smoothed` columns are `z`. Further columns are each coefficient with its band.
pub fn varying_coefficients(
    model: &KernelRegression,
    data: &Observations,
    smoothed: usize,
    wanted: Wanted,
    context: &Context,
) -> Result<Outcome> {
    data.check_new_rows(wanted.new_rows)?;
    let (terms, z) = (Terms::new(data, smoothed..data.x.width())?, smoothed_part(data, smoothed)?);
    let smoother = Smoother::new(&z, Spec::new(model.degree, model.kernel), context)?;
    require_rows(data.rows(), (terms.each.len() + 1) * smoother.basis.terms() + 1)?;
    check_unexplained(&smoother, &terms)?;
    let curves = Curves::new(&smoother, &terms)?;
    let selection = match on_ordinary_rows(model, data, &smoother) {
        Some(selection) => selection?,
        None => curves.select(model)?,
    };
    let (bandwidth, at_sample) =
        (&selection.bandwidth, curves.local.at_sample(&smoother, LeftOut::Nothing));
    let wants_intervals = model.intervals.bands || model.intervals.prediction;
    let errors = wants_intervals.then(|| curves.errors(bandwidth, model)).transpose()?;
    let of_training = errors.as_ref().filter(|_| wanted.training_columns);
    let (values, fits, columns) = curves.at(bandwidth, at_sample, None, of_training)?;
    let own_weights = fits.own_weights.iter().enumerate();
    let effective_df: f64 = own_weights.map(|(row, own)| own * smoother.sample.weight(row)).sum();
    let is_rough =
        matches!(model.method, Method::LeaveOneOut) && effective_df > 0.1 * data.rows() as f64;
    let chased_noise = is_rough && curves.correlated_rows()? > 0;
    let predict = |x: &Columns| {
        let z_new = first_columns(x, smoothed)?;
        let rows = smoother.new_rows(&z_new, None)?;
        let at = At {
            points: &rows.0,
            terms: &Local::arrange(&rows.0, &terms.at(x)),
            left_out: LeftOut::Nothing,
        };
        let (values, _, columns) = curves.at(bandwidth, at, Some(&rows), errors.as_ref())?;
        let mut predicted =
            Predicted { values, extrapolated: smoother.extrapolated(bandwidth, &z_new, &rows)? };
        predicted.flag_outside(data, x);
        Ok((predicted, columns))
    };
    let predicted = wanted.new_rows.map(predict).transpose()?;
    let summary = Summary {
        selection,
        fitted: Fitted::new(data, values),
        effective_df,
        widened: fits.widened,
        correlation: None,
        chased_noise,
        errors: errors.and_then(|errors| errors.bands).map(|(kind, _)| kind),
    };
    let training_columns = wanted.training_columns.then_some(columns);
    Ok(Outcome { summary, coefficients: Vec::new(), converged: true, training_columns, predicted })
}

/// `auto`'s choice without the repeated and far-out rows, if there are any and the rest will do.
fn on_ordinary_rows(
    model: &KernelRegression,
    data: &Observations,
    smoother: &Smoother,
) -> Option<Result<Selection>> {
    let rows =
        bandwidth::ordinary_rows(smoother).filter(|_| matches!(model.method, Method::Auto))?;
    let (ordinary, smoothed) = (data.select(&rows), smoother.data().x.width());
    let (terms, z) = (
        Terms::new(&ordinary, smoothed..data.x.width()).ok()?,
        smoothed_part(&ordinary, smoothed).ok()?,
    );
    let smoother =
        Smoother::new(&z, Spec::new(model.degree, model.kernel), smoother.context).ok()?;
    let selection = Curves::new(&smoother, &terms).and_then(|curves| curves.select(model));
    Some(selection.map(|selection| Selection { set_aside: data.rows() - rows.len(), ..selection }))
}

struct Curves<'a> {
    smoother: &'a Smoother<'a>,
    terms: &'a Terms,
    local: Local,
}

struct Errors<'a> {
    /// The unit of the noise, in those of the standardized response.
    unit: f64,
    bands: Option<(ErrorKind, Noise)>,
    prediction: Option<PredictionIntervals<'a>>,
    level: Level,
}

impl<'a> Curves<'a> {
    fn new(smoother: &'a Smoother<'a>, terms: &'a Terms) -> Result<Self> {
        let intercept =
            [1.0].into_iter().chain(terms.each.iter().map(|term| -term.centre / term.unit));
        let slope = |index: usize| {
            (0..=terms.each.len()).map(|term| f64::from(term == index + 1)).collect()
        };
        let reported =
            [intercept.collect()].into_iter().chain((0..terms.each.len()).map(slope)).collect();
        Ok(Self { local: Local::new(smoother, &terms.values, reported)?, smoother, terms })
    }

    fn select(&self, model: &KernelRegression) -> Result<Selection> {
        let (smoother, z) = (self.smoother, self.smoother.data());
        let left_out = match model.method {
            Method::Auto if z.arrangement == Arrangement::Clustered => LeftOut::Unit,
            Method::Auto | Method::Blocks(Block::Auto) => LeftOut::Block(self.correlated_rows()?),
            Method::Blocks(Block::Given(block)) => LeftOut::Block(block),
            Method::Blocks(Block::CubeRoot) => LeftOut::Block(bandwidth::default_block(z.rows())),
            Method::LeaveOneOut => LeftOut::OWN_ROW,
            Method::Fixed(_) | Method::Scott | Method::Silverman => {
                let selection = bandwidth::select(smoother, &model.method, None)?;
                return Ok(Selection {
                    criterion: self.criterion(&selection.bandwidth, LeftOut::OWN_ROW)?,
                    ..selection
                });
            }
            _ => {
                return Err(Error::InvalidArgument(
                    "this selector is not for varying coefficients",
                ));
            }
        };
        smoother.require_rows_for(Criterion::CrossValidation(left_out))?;
        let is_auto = matches!(model.method, Method::Auto);
        // A window with no more rows than coefficients predicts like a nearest neighbour, which can
        // win by luck. So `auto` takes a fit with so many degrees of freedom for the worst.
        let criterion = |h: &[f64]| {
            let df = || {
                Ok::<_, Error>(smoother.residuals_of(&smoother.sample.y, h, LeftOut::Nothing)?.1)
            };
            let is_small = is_auto && z.rows() < SMALL_SAMPLE * (self.terms.each.len() + 1);
            let interpolates =
                is_small && df()? * (self.terms.each.len() + 1) as f64 > z.rows() as f64 / 2.0;
            Ok(self.criterion(h, left_out)? * if interpolates { 1e3 } else { 1.0 })
        };
        let may_widen = is_auto && model.search_range.is_none();
        let selection = bandwidth::minimizing(smoother, &criterion, model.search_range, may_widen)?;
        let block = if let LeftOut::Block(block @ 1..) = left_out { Some(block) } else { None };
        Ok(Selection { block, ..selection })
    }

    /// How far the errors' correlation reaches, by the residuals of a fairly smooth fit.
    fn correlated_rows(&self) -> Result<usize> {
        let z = self.smoother.data();
        let residuals =
            self.residuals(&pilot_bandwidth(self.smoother, 0.5, 0.01), LeftOut::Nothing)?;
        // The fit has absorbed the slow part of the errors, which shortens their correlation.
        let reach = || 2 * correlation_length(z, &residuals, z.rows() / 16);
        Ok(if is_serially_correlated(z, &residuals) { reach() } else { 0 })
    }

    /// In the order of the rows and the units of y.
    fn residuals(&self, bandwidth: &[f64], left_out: LeftOut) -> Result<Vec<f64>> {
        let (sample, at) = (&self.smoother.sample, self.local.at_sample(self.smoother, left_out));
        let fits = self.local.fits(self.smoother, bandwidth, at)?.values;
        Ok(sample.points.unsort(difference(&sample.y, &fits).iter().map(|e| e * sample.scale.unit)))
    }

    fn criterion(&self, bandwidth: &[f64], left_out: LeftOut) -> Result<f64> {
        let squares: Vec<f64> =
            self.residuals(bandwidth, left_out)?.iter().map(|e| e * e).collect();
        Ok(self.smoother.data().mean(&squares))
    }

    fn errors(&self, bandwidth: &[f64], model: &KernelRegression) -> Result<Errors<'a>> {
        let residuals = self.residuals(bandwidth, LeftOut::OWN_ROW)?;
        let kind = model
            .intervals
            .errors
            .unwrap_or_else(|| ErrorKind::suited_to(self.smoother.data(), &residuals));
        // The smoother's own models of the errors serve, given the residuals for a response.
        let (flat, level) = (self.smoother.with_response(&residuals), model.intervals.level);
        let process = (kind == ErrorKind::Hac)
            .then(|| bandwidth::error_process(&flat, bandwidth, 1))
            .transpose()?;
        let noise =
            model.intervals.bands.then(|| Noise::new(&flat, bandwidth, kind, process.as_ref()));
        let prediction = model
            .intervals
            .prediction
            .then(|| PredictionIntervals::new(&flat, bandwidth, process.as_ref(), level));
        Ok(Errors {
            unit: flat.sample.scale.unit / self.smoother.sample.scale.unit,
            bands: noise.transpose()?.map(|noise| (kind, noise)),
            prediction: prediction.transpose()?,
            level,
        })
    }

    /// The fitted values, the local fits behind them, and the columns.
    fn at(
        &self,
        bandwidth: &[f64],
        at: At,
        rows: Option<&NewRows>,
        errors: Option<&Errors>,
    ) -> Result<(Vec<f64>, LocalFits, Vec<Vec<f64>>)> {
        let fits = self.local.fits(self.smoother, bandwidth, at)?;
        let mut bands =
            errors.map_or(Ok(Vec::new()), |errors| self.bands(bandwidth, at, errors))?.into_iter();
        let mut columns = Vec::new();
        for (index, values) in fits.reported.iter().enumerate() {
            columns.push(self.in_users_terms(index, values, at.points));
            columns.extend(bands.next().into_iter().flat_map(Band::into_columns));
        }
        let values = self.in_users_terms(0, &fits.values, at.points);
        if let Some(intervals) = errors.and_then(|errors| errors.prediction.as_ref()) {
            columns.extend(intervals.around(&values, rows)?);
        }
        Ok((values, fits, columns))
    }

    fn in_users_terms(&self, coefficient: usize, values: &[f64], points: &Points) -> Vec<f64> {
        let centre = if coefficient == 0 { self.smoother.sample.scale.centre } else { 0.0 };
        points.unsort(values.iter().map(|value| centre + value * self.unit(coefficient)))
    }

    fn unit(&self, coefficient: usize) -> f64 {
        self.smoother.sample.scale.unit
            / coefficient.checked_sub(1).map_or(1.0, |term| self.terms.each[term].unit)
    }

    fn bands(&self, bandwidth: &[f64], at: At, errors: &Errors) -> Result<Vec<Band>> {
        let Some((_, noise)) = &errors.bands else { return Ok(Vec::new()) };
        let (raised, count) = (self.smoother.one_degree_more(), self.local.reported.len());
        let spread = |smoother: &Smoother| {
            along_curve(smoother, bandwidth, noise, at.points, 2 * count, |points| {
                self.variances(smoother, bandwidth, points, noise, errors.unit)
            })
        };
        let (plain, corrected) = (spread(self.smoother)?, spread(&raised)?);
        let (debiased, critical) =
            (self.local.fits(&raised, bandwidth, at)?.reported, Critical::new(errors.level));
        let band = |index: usize| {
            let se = |variances: &[f64]| {
                at.points
                    .unsort(variances.iter().map(|variance| variance.sqrt() * self.unit(index)))
            };
            let (centre, freedoms) = (
                self.in_users_terms(index, &debiased[index], at.points),
                at.points.unsort(corrected[count + index].iter().map(|&own| noise.freedom(own))),
            );
            Band::new(se(&plain[index]), centre, se(&corrected[index]), &freedoms, &critical, None)
        };
        Ok((0..count).map(band).collect())
    }

    /// Each coefficient's variances, then each one's degrees of freedom.
    fn variances(
        &self,
        smoother: &Smoother,
        bandwidth: &[f64],
        points: &Points,
        noise: &Noise,
        noise_unit: f64,
    ) -> Result<Vec<Vec<f64>>> {
        let (window, count) = (smoother.window(bandwidth)?, self.local.reported.len());
        let query = smoother.pass(&window, points, LeftOut::Nothing, &[], &[]).query;

        smoother.context.plan(points.len());
        let at_target = |neighbours: &mut Neighbours, target: usize| {
            smoother.context.checkpoint()?;
            smoother.context.advance(1);
            let (design, _, mut residuals) = self.local.fit_rows(&query, neighbours, target);
            residuals.iter_mut().for_each(|residual| *residual /= noise_unit);
            let mut results = vec![f64::NAN; 2 * count];
            for (index, wanted) in self
                .local
                .reported
                .iter()
                .enumerate()
                .filter(|(_, wanted)| design.determines(wanted))
            {
                let scores = noise.scores(
                    smoother,
                    &neighbours.sources,
                    &design.weights_in(wanted),
                    &residuals,
                );
                (results[index], results[count + index]) =
                    (scores.variance() * noise_unit.powi(2), scores.freedom);
            }
            Ok(results)
        };
        let rows: Vec<Vec<f64>> = (0..points.len())
            .into_par_iter()
            .map_init(Neighbours::default, at_target)
            .collect::<Result<_>>()?;
        Ok((0..2 * count).map(|column| rows.iter().map(|row| row[column]).collect()).collect())
    }
}
