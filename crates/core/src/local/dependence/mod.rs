//! The serial correlation of the errors about a smooth mean, and what it does to cross-validation.
//!
//! A fit absorbs the slow part of the errors, so its residuals understate their correlation. They
//! are faithful only above a cut-off frequency, and the process is fitted there alone.

mod bursts;
mod process;
mod profile;
mod spectrum;
mod whittle;

use std::f64::consts::TAU;

pub use process::ErrorProcess;
use whittle::Whittle;

use crate::base::data::{Observations, extent};
use crate::base::error::Result;
use crate::local::smooth::{LeftOut, Smoother};

/// The cut-off is where the smoother first keeps less than this share of a wave.
const ABSORBED: f64 = 0.4;
/// Bursts are of the mean if less than this share of the persistence is left without them.
const CALMER: f64 = 0.5;

pub(crate) struct Dependence<'a> {
    smoother: &'a Smoother,
    lags: Vec<usize>,
    whittle: Whittle,
    /// For each band, the weights that turn a profile into the share of a wave that a fit keeps.
    waves: Vec<Vec<f64>>,
    /// Two fits leave `(1 - kept)^4` of a wave's power if the regressor is time itself. Otherwise
    /// they take a part of it whole and leave the rest, so the exponent is nearer 1.
    loss_exponent: f64,
}

/// What the residuals at one bandwidth show.
pub(crate) struct Pilot {
    first_band: usize,
    /// The errors' power in each band, restored for what the fit took.
    powers: Vec<f64>,
    /// Of the weighted errors, in units of the standardized response.
    pub process: ErrorProcess,
}

impl<'a> Dependence<'a> {
    /// No process of less than `least_order` is considered.
    pub fn new(smoother: &'a Smoother, least_order: usize) -> Self {
        let data = smoother.data();
        let lags = profile::measured_lags(data.units().map(|unit| unit.len()).fold(0, usize::max));
        let whittle = Whittle::new(data.rows(), least_order);
        let wave = |band: &spectrum::Band| profile::spread_over_wave(&lags, band.frequency);
        let waves = whittle.spectrum.bands.iter().map(wave).collect();
        Self { smoother, waves, whittle, lags, loss_exponent: 1.0 + 3.0 * steadiness(data).powi(2) }
    }

    pub fn profile(&self, bandwidth: &[f64]) -> Result<Vec<f64>> {
        profile::profile(self.smoother, bandwidth, &self.lags)
    }

    /// `None` if the cut-off lies above `highest`.
    pub fn pilot(&self, bandwidth: &[f64], profile: &[f64], highest: f64) -> Result<Option<Pilot>> {
        let (bands, sample) = (&self.whittle.spectrum.bands, &self.smoother.sample);
        let by_others: Vec<f64> = self.waves.iter().map(|wave| dot(wave, profile)).collect();
        let first_below = |own: f64| {
            let first =
                (1..bands.len() - 1).find(|&band| own + (1.0 - own) * by_others[band] < ABSORBED);
            first.filter(|&band| band == 1 || bands[band].frequency <= highest)
        };
        if first_below(0.0).is_none() {
            return Ok(None);
        }
        let (once, own) = self.residuals(bandwidth, &sample.y)?;
        let Some(first_band) = first_below(own) else { return Ok(None) };
        // Smoothing the residuals again removes most of the bias, which would pass for slow noise.
        let twice = self.residuals(bandwidth, &once)?.0;
        let series =
            sample.points.unsort(twice.iter().enumerate().map(|(row, e)| sample.weight(row) * e));
        let restored = |mut powers: Vec<f64>| {
            for (power, kept) in powers.iter_mut().zip(&by_others) {
                *power /= ((1.0 - own) * (1.0 - kept)).max(1.0 - ABSORBED).powf(self.loss_exponent);
            }
            powers
        };
        let (spectrum, cut_off) = (&self.whittle.spectrum, bands[first_band].frequency);
        let powers = spectrum.powers(&series);
        let whole = self.whittle.fit(&restored(powers.clone()), first_band);
        let calm = || spectrum.calm_powers(&series, (TAU / cut_off) as usize, &powers);
        let calm = (!whole.is_independent()).then(calm).flatten();
        let process = calm
            .map(|calm| self.whittle.fit(&restored(calm), first_band))
            .filter(|calm| {
                calm.is_independent() || calm.persistence() < CALMER * whole.persistence()
            })
            .unwrap_or(whole);
        let process = ErrorProcess { cut_off, ..process };
        Ok(Some(Pilot { first_band, powers: restored(powers), process }))
    }

    /// The power in the bands that only the `wider` pilot sees, over what `pilot` expects there:
    /// its mean, and its peak.
    pub fn surprise(&self, pilot: &Pilot, wider: &Pilot) -> (f64, f64) {
        let (mut total, mut shares, mut peak) = (0.0, f64::MIN_POSITIVE, 0.0);
        for band in wider.first_band..pilot.first_band {
            let ratio = wider.powers[band] / self.whittle.expected(&pilot.process, band);
            let share = self.whittle.spectrum.bands[band].share;
            (total, shares, peak) = (total + share * ratio, shares + share, ratio.max(peak));
        }
        (total / shares, peak)
    }

    /// Correlated neighbours make leave-one-out errors too small by `2 Σ weight · covariance`.
    /// This gives that amount for any profile, in squared units of y.
    pub fn optimism(&self, process: &ErrorProcess) -> impl Fn(&[f64]) -> f64 + use<> {
        let data = self.smoother.data();
        let mut correlations = process.autocorrelations(self.lags[self.lags.len() - 1]);
        // The process was fitted to all units end to end, where pairs across two units dilute it.
        if data.units().count() > 1 {
            for (lag, correlation) in correlations.iter_mut().enumerate() {
                let pairs: usize = data.units().map(|unit| unit.len().saturating_sub(lag)).sum();
                *correlation =
                    (*correlation * data.rows() as f64 / pairs.max(1) as f64).clamp(-1.0, 1.0);
            }
        }
        let weights = profile::spread_over(&self.lags, &correlations);
        let variance = process.variance * self.smoother.response_variance();
        move |profile| 2.0 * variance * dot(&weights, profile)
    }

    /// With the mean weight of a row in its own fit.
    fn residuals(&self, bandwidth: &[f64], response: &[f64]) -> Result<(Vec<f64>, f64)> {
        let (residuals, trace) =
            self.smoother.residuals_of(response, bandwidth, LeftOut::Nothing)?;
        Ok((residuals, trace / response.len() as f64))
    }
}

/// From 0 to 1: how nearly some regressor only rises, or only falls, over the long run.
fn steadiness(data: &Observations) -> f64 {
    let of = |x: &[f64]| {
        let x: Vec<f64> = x.iter().step_by(x.len().div_ceil(32)).copied().collect();
        let (low, high) = extent(&x);
        (high - low) / x.windows(2).map(|pair| (pair[1] - pair[0]).abs()).sum::<f64>()
    };
    data.x.iter().map(of).fold(0.0, f64::max)
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
