//! The coefficients' curves: their bandwidth, their values and their bands.

use rayon::prelude::*;

use super::local::{At, Local, LocalFits};
use crate::base::data::Arrangement;
use crate::base::diagnostics::NamedColumns;
use crate::base::error::{Error, Result};
use crate::base::job;
use crate::estimators::linear::terms::{Terms, difference, pilot_bandwidth};
use crate::inference::{ErrorKind, Level, correlation_length, is_serially_correlated};
use crate::local::bands::{Band, Critical, Noise, PredictionIntervals, along_curve};
use crate::local::bandwidth::{self, Block, Method, Selection};
use crate::local::regression::KernelRegression;
use crate::local::smooth::neighbours::Neighbours;
use crate::local::smooth::points::Points;
use crate::local::smooth::{Criterion, LeftOut, NewRows, Smoother};
use crate::selection::default_block;

/// Rows for each coefficient.
const SMALL_SAMPLE: usize = 500;

pub(super) struct Curves {
    pub smoother: Smoother,
    pub terms: Terms,
    pub local: Local,
}

pub(super) struct Errors {
    /// The unit of the noise, in those of the standardized response.
    unit: f64,
    pub bands: Option<(ErrorKind, Noise)>,
    prediction: Option<PredictionIntervals>,
    level: Level,
}

impl Curves {
    pub fn new(smoother: Smoother, terms: Terms) -> Result<Self> {
        let intercept =
            [1.0].into_iter().chain(terms.each.iter().map(|term| -term.centre / term.unit));
        let slope = |index: usize| {
            (0..=terms.each.len()).map(|term| f64::from(term == index + 1)).collect()
        };
        let reported =
            [intercept.collect()].into_iter().chain((0..terms.each.len()).map(slope)).collect();
        Ok(Self { local: Local::new(&smoother, &terms.values, reported)?, smoother, terms })
    }

    pub fn select(&self, model: &KernelRegression) -> Result<Selection> {
        let (smoother, z) = (&self.smoother, self.smoother.data());
        let left_out = match model.method {
            Method::Auto if z.arrangement == Arrangement::Clustered => LeftOut::Unit,
            Method::Auto | Method::Blocks(Block::Auto) => LeftOut::Block(self.correlated_rows()?),
            Method::Blocks(Block::Given(block)) => LeftOut::Block(block),
            Method::Blocks(Block::CubeRoot) => LeftOut::Block(default_block(z.rows())),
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
    pub fn correlated_rows(&self) -> Result<usize> {
        let z = self.smoother.data();
        let residuals =
            self.residuals(&pilot_bandwidth(&self.smoother, 0.5, 0.01), LeftOut::Nothing)?;
        // The fit has absorbed the slow part of the errors, which shortens their correlation.
        let reach = || 2 * correlation_length(z, &residuals, z.rows() / 16);
        Ok(if is_serially_correlated(z, &residuals) { reach() } else { 0 })
    }

    /// In the order of the rows and the units of y.
    fn residuals(&self, bandwidth: &[f64], left_out: LeftOut) -> Result<Vec<f64>> {
        let (sample, at) = (&self.smoother.sample, self.local.at_sample(&self.smoother, left_out));
        let fits = self.local.fits(&self.smoother, bandwidth, at)?.values;
        Ok(sample.points.unsort(difference(&sample.y, &fits).iter().map(|e| e * sample.scale.unit)))
    }

    fn criterion(&self, bandwidth: &[f64], left_out: LeftOut) -> Result<f64> {
        let squares: Vec<f64> =
            self.residuals(bandwidth, left_out)?.iter().map(|e| e * e).collect();
        Ok(self.smoother.data().mean(&squares))
    }

    pub fn errors(&self, bandwidth: &[f64], model: &KernelRegression) -> Result<Errors> {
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
    pub fn at(
        &self,
        bandwidth: &[f64],
        at: At,
        rows: Option<&NewRows>,
        errors: Option<&Errors>,
        names: &[String],
    ) -> Result<(Vec<f64>, LocalFits, NamedColumns)> {
        let fits = self.local.fits(&self.smoother, bandwidth, at)?;
        let mut bands =
            errors.map_or(Ok(Vec::new()), |errors| self.bands(bandwidth, at, errors))?.into_iter();
        let mut columns = Vec::new();
        for (index, (values, name)) in fits.reported.iter().zip(names).enumerate() {
            columns.push((name.clone(), self.in_users_terms(index, values, at.points)));
            let band = bands.next().map(|band| band.into_columns(&format!("{name}_")));
            columns.extend(band.unwrap_or_default());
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
        let (plain, corrected) = (spread(&self.smoother)?, spread(&raised)?);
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

        job::plan(points.len());
        let at_target = |neighbours: &mut Neighbours, target: usize| {
            job::checkpoint()?;
            job::advance(1);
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
