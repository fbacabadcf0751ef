//! The coefficients' curves: their bandwidth, their values and their bands.

use rayon::prelude::*;

use super::local::{At, Local, LocalFits};
use crate::base::data::Arrangement;
use crate::base::diagnostics::NamedColumns;
use crate::base::error::{Error, Result};
use crate::base::job;
use crate::estimators::linear::terms::{Terms, difference};
use crate::inference::{ErrorKind, ErrorProcess, FEWEST_ROWS, Level};
use crate::local::bands::{
    Band, Critical, Noise, PredictionIntervals, Scores, Windows, simultaneous,
};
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
    /// For each coefficient, if uniform bands are wanted.
    uniform: Vec<Critical>,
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
        let as_fitted = self.local.at_sample(smoother, smoother.left_out_of_fit());
        let df = |h: &[f64]| Ok(self.df(&self.local.fits(smoother, h, as_fitted)?));
        let left_out = match model.method {
            Method::Auto if smoother.is_one_sided() => smoother.leaving_out(0),
            Method::Auto if likelihood::is_needed(z) => {
                let selection =
                    bandwidth::by_likelihood(smoother, model.search_range, &|h| self.trial(h))?;
                return bandwidth::restrained(smoother, selection, &df);
            }
            Method::Auto if z.arrangement == Arrangement::Clustered => LeftOut::Unit,
            Method::Auto | Method::Blocks(Block::Auto) => {
                smoother.leaving_out(self.correlated_rows()?)
            }
            Method::Blocks(Block::Given(block)) => smoother.leaving_out(block),
            Method::Blocks(Block::CubeRoot) => smoother.leaving_out(default_block(z.rows())),
            Method::LeaveOneOut => smoother.leaving_out(0),
            Method::Fixed(_) | Method::Scott | Method::Silverman | Method::Df(_) => {
                let method = match model.method {
                    Method::Df(wanted) => Method::Fixed(bandwidth::with_df(smoother, wanted, &df)?),
                    _ => model.method.clone(),
                };
                let selection = bandwidth::select(smoother, &method, None)?;
                return Ok(Selection {
                    criterion: self.criterion(&selection.bandwidth, smoother.leaving_out(0))?,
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
        let block = match left_out {
            LeftOut::Block(block @ 1..) | LeftOut::FromEarlier(block @ 1..) => Some(block),
            _ => None,
        };
        let mut selection = Selection { block, ..selection };
        if !is_auto {
            return Ok(selection);
        }
        if block.is_none() && !smoother.is_one_sided() {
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
        let first = match left_out {
            LeftOut::FromEarlier(gap) => self
                .smoother
                .first_scored_stamp(gap, self.local.design.count() * self.smoother.basis.terms())?,
            _ => 0,
        };
        let (mut squares, mut total, mut df) = (0.0, 0.0, 0.0);
        for point in (0..sample.y.len())
            .filter(|&own| sample.points.stamps.get(own).is_none_or(|&own| own >= first))
        {
            let weight = sample.weight(point);
            squares += weight * (sample.y[point] - fits.values[point]).powi(2);
            (total, df) = (total + weight, df + own_leverage(weight * fits.own_weights[point]));
        }
        Ok((squares / total * self.smoother.response_variance(), df))
    }

    pub fn bias_bandwidth(&self, bandwidth: &[f64], model: &KernelRegression) -> Option<Vec<f64>> {
        model.bandwidth_of_bias(&self.smoother, bandwidth, self.terms.each.len() + 1)
    }

    /// A forecast from the first few rows is wild, so a one-sided fit scales its own residuals.
    fn errors_at_rows(&self, bandwidth: &[f64]) -> Result<Vec<f64>> {
        let (smoother, sample) = (&self.smoother, &self.smoother.sample);
        if !smoother.is_one_sided() {
            return self.residuals(bandwidth, LeftOut::OWN_ROW);
        }
        let fits =
            self.local.fits(smoother, bandwidth, self.local.at_sample(smoother, LeftOut::Later))?;
        let slack = |(point, own): (usize, &f64)| (1.0 - own * sample.weight(point)).max(1e-6);
        let slacks = sample.points.unsort(fits.own_weights.iter().enumerate().map(slack));
        Ok(self.residuals_of(&fits).iter().zip(slacks).map(|(e, slack)| e / slack.sqrt()).collect())
    }

    pub fn errors(&self, bandwidth: &[f64], model: &KernelRegression) -> Result<Errors> {
        let residuals = self.errors_at_rows(bandwidth)?;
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
        let (bands, unit) =
            (bands.transpose()?, flat.sample.scale.unit / self.smoother.sample.scale.unit);
        let bias_bandwidth =
            self.bias_bandwidth(bandwidth, model).unwrap_or_else(|| bandwidth.to_vec());
        let uniform = bands.as_ref().filter(|_| model.uniform).map(|(_, noise)| {
            let debiased = (&self.smoother.one_degree_more(), bias_bandwidth.as_slice());
            simultaneous(debiased, (self.local.reported.len(), level), |points, take| {
                self.one_by_one(debiased, (noise, unit), points, take)
            })
        });
        let (uniform, prediction) =
            (uniform.transpose()?.unwrap_or_default(), prediction.transpose()?);
        Ok(Errors { unit, bands, process, prediction, level, uniform, bias_bandwidth })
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
                    self.one_by_one((smoother, bandwidth), (noise, unit), points, &Scores::spread)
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
            Band::new(
                se(&plain[index]),
                centre,
                se(&corrected[index]),
                &freedoms,
                &critical,
                errors.uniform.get(index),
            )
        };
        Ok((0..count).map(band).collect())
    }

    /// What `take` makes of the scores of each coefficient that is determined, at each target.
    fn one_by_one<T: Send>(
        &self,
        (smoother, bandwidth): (&Smoother, &[f64]),
        (noise, unit): (&Noise, f64),
        points: &Points,
        take: &(dyn Fn(Scores) -> T + Sync),
    ) -> Result<Vec<Vec<Option<T>>>> {
        let window = smoother.window(bandwidth)?;
        let query = smoother.pass(&window, points, smoother.left_out_of_fit(), &[], &[]).query;
        job::plan(points.len());
        let at_target = |neighbours: &mut Neighbours, target: usize| {
            job::checkpoint()?;
            job::advance(1);
            let (design, _, mut residuals) = self.local.fit_rows(&query, neighbours, target);
            residuals.iter_mut().for_each(|residual| *residual /= unit);
            let of = |wanted: &Vec<f64>| {
                let scores = || {
                    noise.scores(
                        smoother,
                        &neighbours.sources,
                        &design.weights_in(wanted),
                        &residuals,
                    )
                };
                design.determines(wanted).then(|| take(scores()))
            };
            Ok(self.local.reported.iter().map(of).collect())
        };
        (0..points.len()).into_par_iter().map_init(Neighbours::default, at_target).collect()
    }
}
