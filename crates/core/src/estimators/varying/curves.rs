//! The coefficients' curves: their bandwidth, their values and their bands.

use rayon::prelude::*;

use super::local::{At, Local, LocalFits};
use crate::base::data::Arrangement;
use crate::base::diagnostics::NamedColumns;
use crate::base::error::{Error, Result};
use crate::base::job;
use crate::estimators::linear::terms::{Terms, difference};
use crate::inference::{ErrorKind, ErrorProcess, FEWEST_ROWS, Level};
use crate::local::bands::{Band, Critical, Noise, PredictionIntervals, Windows};
use crate::local::bandwidth::{self, Block, Method, Selection, pilot_bandwidth};
use crate::local::regression::{KernelRegression, errors_for};
use crate::local::smooth::neighbours::Neighbours;
use crate::local::smooth::pass::own_leverage;
use crate::local::smooth::points::Points;
use crate::local::smooth::{Criterion, LeftOut, NewRows, Smoother};
use crate::selection::default_block;
use crate::selection::likelihood::{self, Trial};

pub(super) struct Curves {
    pub smoother: Smoother,
    pub terms: Terms,
    pub local: Local,
}

pub(super) struct Errors {
    /// The unit of the noise, in those of the standardized response.
    unit: f64,
    pub bands: Option<(ErrorKind, Noise)>,
    pub process: Option<ErrorProcess>,
    prediction: Option<PredictionIntervals>,
    level: Level,
    bias_bandwidth: Vec<f64>,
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
        let df = |h: &[f64]| Ok(self.trial(h)?.df);
        let left_out = match model.method {
            Method::Auto if likelihood::is_needed(z) => {
                let selection =
                    bandwidth::by_likelihood(smoother, model.search_range, &|h| self.trial(h))?;
                return bandwidth::restrained(smoother, selection, &df);
            }
            Method::Auto if z.arrangement == Arrangement::Clustered => LeftOut::Unit,
            Method::Auto | Method::Blocks(Block::Auto) => LeftOut::Block(self.correlated_rows()?),
            Method::Blocks(Block::Given(block)) => LeftOut::Block(block),
            Method::Blocks(Block::CubeRoot) => LeftOut::Block(default_block(z.rows())),
            Method::LeaveOneOut => LeftOut::OWN_ROW,
            Method::Fixed(_) | Method::Scott | Method::Silverman | Method::Df(_) => {
                let method = match model.method {
                    Method::Df(wanted) => Method::Fixed(bandwidth::with_df(smoother, wanted, &df)?),
                    _ => model.method.clone(),
                };
                let selection = bandwidth::select(smoother, &method, None)?;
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
        let (criterion, range) = (|h: &[f64]| self.criterion(h, left_out), model.search_range);
        let selection =
            bandwidth::minimizing(smoother, &criterion, range, is_auto && range.is_none())?;
        let block = if let LeftOut::Block(block @ 1..) = left_out { Some(block) } else { None };
        let mut selection = Selection { block, ..selection };
        if !is_auto {
            return Ok(selection);
        }
        if block.is_none() {
            selection =
                bandwidth::preferring_smooth(smoother, selection, &|h| self.measure(h, left_out))?;
        }
        if range.is_none() {
            selection = bandwidth::spanning_steps(smoother, selection, &criterion)?;
        }
        bandwidth::restrained(smoother, selection, &df)
    }

    /// Whether leaving out blocks would prefer twice this bandwidth.
    pub fn chased_noise(&self, bandwidth: &[f64]) -> Result<bool> {
        let Some(wider) = bandwidth::clearly_wider(self.smoother.data(), bandwidth) else {
            return Ok(false);
        };
        let block = self.correlated_rows()?;
        let criterion = |h: &[f64]| self.criterion(h, LeftOut::Block(block));
        Ok(block > 0 && criterion(&wider)? < criterion(bandwidth)?)
    }

    /// How far the errors' correlation reaches.
    fn correlated_rows(&self) -> Result<usize> {
        let z = self.smoother.data();
        if !z.is_in_time_order() || z.rows() < FEWEST_ROWS {
            return Ok(0);
        }
        let roughest = pilot_bandwidth(&self.smoother, 0.25, 0.01);
        Ok(bandwidth::residual_process(&self.smoother, &roughest, &|h| self.trial(h))?
            .reach(z.rows() / 8))
    }

    pub fn df(&self, fits: &LocalFits) -> f64 {
        fits.own_weights
            .iter()
            .enumerate()
            .map(|(row, own)| own * self.smoother.sample.weight(row))
            .sum()
    }

    fn trial(&self, bandwidth: &[f64]) -> Result<Trial> {
        let at = self.local.at_sample(&self.smoother, LeftOut::Nothing);
        let (fits, df_in_time) =
            (self.local.fits(&self.smoother, bandwidth, at)?, self.smoother.df_in_time(bandwidth));
        Ok(Trial { residuals: self.residuals_of(&fits), df: self.df(&fits), df_in_time })
    }

    /// In the order of the rows and the units of y.
    fn residuals_of(&self, fits: &LocalFits) -> Vec<f64> {
        let sample = &self.smoother.sample;
        sample
            .points
            .unsort(difference(&sample.y, &fits.values).iter().map(|e| e * sample.scale.unit))
    }

    fn residuals(&self, bandwidth: &[f64], left_out: LeftOut) -> Result<Vec<f64>> {
        let at = self.local.at_sample(&self.smoother, left_out);
        Ok(self.residuals_of(&self.local.fits(&self.smoother, bandwidth, at)?))
    }

    fn criterion(&self, bandwidth: &[f64], left_out: LeftOut) -> Result<f64> {
        Ok(self.measure(bandwidth, left_out)?.0)
    }

    /// The held-out error, and the degrees of freedom.
    pub fn measure(&self, bandwidth: &[f64], left_out: LeftOut) -> Result<(f64, f64)> {
        let (sample, at) = (&self.smoother.sample, self.local.at_sample(&self.smoother, left_out));
        let fits = self.local.fits(&self.smoother, bandwidth, at)?;
        let squares: Vec<f64> = self.residuals_of(&fits).iter().map(|e| e * e).collect();
        let leverage = |(row, own): (usize, &f64)| own_leverage(own * sample.weight(row));
        Ok((sample.data.mean(&squares), fits.own_weights.iter().enumerate().map(leverage).sum()))
    }

    pub fn bias_bandwidth(&self, bandwidth: &[f64], model: &KernelRegression) -> Option<Vec<f64>> {
        model.bandwidth_of_bias(&self.smoother, bandwidth, self.terms.each.len() + 1)
    }

    pub fn errors(&self, bandwidth: &[f64], model: &KernelRegression) -> Result<Errors> {
        let residuals = self.residuals(bandwidth, LeftOut::OWN_ROW)?;
        let find = || bandwidth::residual_process(&self.smoother, bandwidth, &|h| self.trial(h));
        let (kind, process) = errors_for(self.smoother.data(), model.intervals, find)?;
        // The smoother's own models of the errors serve, given the residuals for a response.
        let (flat, level) = (self.smoother.with_response(&residuals), model.intervals.level);
        let bands = kind.map(|kind| {
            Ok::<_, Error>((kind, Noise::new(&flat, bandwidth, kind, process.as_ref())?))
        });
        let serial = process.as_ref().filter(|own| !own.is_independent());
        let prediction = model
            .intervals
            .prediction
            .then(|| PredictionIntervals::new(&flat, bandwidth, serial, level));
        Ok(Errors {
            unit: flat.sample.scale.unit / self.smoother.sample.scale.unit,
            bands: bands.transpose()?,
            process,
            prediction: prediction.transpose()?,
            level,
            bias_bandwidth: self
                .bias_bandwidth(bandwidth, model)
                .unwrap_or_else(|| bandwidth.to_vec()),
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
        let spread = |smoother: &Smoother, bandwidth: &[f64]| {
            let (Local { design, reported: combinations }, unit) = (&self.local, errors.unit);
            Windows { smoother, bandwidth, design, combinations, noise, unit, wants_freedom: true }
                .spreads(at.points, |points| {
                    self.variances(smoother, bandwidth, points, noise, unit)
                })
        };
        let (plain, corrected) =
            (spread(&self.smoother, bandwidth)?, spread(&raised, &errors.bias_bandwidth)?);
        let (debiased, critical) = (
            self.local.fits(&raised, &errors.bias_bandwidth, at)?.reported,
            Critical::new(errors.level),
        );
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
