//! Confidence bands with robust bias correction (Calonico, Cattaneo and Farrell, 2018), and
//! prediction intervals, for the smoother.
//!
//! With one bandwidth for the fit and for its bias, the corrected estimate is the fit of one
//! degree more, and its own standard error allows for the correction.

mod band;
mod critical;
mod interpolate;
mod matching;
mod noise;
mod prediction;
mod spread;
mod sweep;
mod tally;
mod uniform;
mod windows;

pub use band::Band;
pub(crate) use critical::Critical;
pub(crate) use noise::{Noise, Scores};
pub use prediction::PredictionIntervals;
use spread::Estimator;
pub(crate) use uniform::simultaneous;
pub(crate) use windows::Windows;

use crate::base::data::Regressor;
use crate::base::error::{Result, require_rows};
use crate::base::job;
use crate::inference::{ErrorKind, ErrorProcess, Level};
use crate::local::smooth::{Estimand, NewRows, Smoother};

pub struct Bands {
    fit: Estimator,
    debiased: Estimator,
    noise: Noise,
    pointwise: Critical,
    /// For each estimand, if uniform bands are wanted.
    uniform: Vec<Critical>,
}

pub struct BandRequest<'a> {
    /// That of the debiased fit.
    pub bias_bandwidth: &'a [f64],
    pub errors: ErrorKind,
    /// The serial correlation of the errors, if their kind needs it.
    pub process: Option<&'a ErrorProcess>,
    pub level: Level,
    pub uniform: bool,
}

impl Smoother {
    /// The smoother whose fit is this one's, corrected for its bias.
    pub(crate) fn one_degree_more(&self) -> Self {
        self.with_degree(
            self.basis.degree + usize::from(!self.data().continuous_columns().is_empty()),
        )
    }
}

impl Bands {
    pub fn new(
        smoother: &Smoother,
        bandwidth: &[f64],
        estimands: &[Estimand],
        request: &BandRequest,
    ) -> Result<Self> {
        let data = smoother.data();
        let raised = smoother.one_degree_more();
        require_rows(data.rows(), raised.basis.terms() + 1)?;
        // Borrowing from other levels is a bias too, of the order of the parameter.
        let sharpened =
            |(&h, kind): (&f64, &Regressor)| if *kind == Regressor::Continuous { h } else { h * h };
        let estimator =
            |smoother, bandwidth| Estimator { smoother, bandwidth, estimands: estimands.to_vec() };
        let debiased = estimator(
            raised,
            request.bias_bandwidth.iter().zip(&data.regressors).map(sharpened).collect(),
        );
        let noise = Noise::new(smoother, bandwidth, request.errors, request.process)?;
        let uniform = request.uniform.then(|| {
            let (fit, wanted) = (
                (&debiased.smoother, debiased.bandwidth.as_slice()),
                (estimands.len(), request.level),
            );
            simultaneous(fit, wanted, |points, take| debiased.one_by_one(&noise, points, take))
        });
        Ok(Self {
            fit: estimator(smoother.clone(), bandwidth.to_vec()),
            debiased,
            noise,
            pointwise: Critical::new(request.level),
            uniform: uniform.transpose()?.unwrap_or_default(),
        })
    }

    /// For each estimand, at new rows or at the training rows.
    pub fn at(&self, rows: Option<&NewRows>) -> Result<Vec<Band>> {
        let targets = self.fit.smoother.targets(rows);
        job::plan(4 * targets.len());
        let plain = self.fit.spread(&self.noise, targets, false)?.standard_errors;
        let spread = self.debiased.spread(&self.noise, targets, true)?;
        let each = plain.into_iter().zip(spread.values).zip(spread.standard_errors).enumerate();
        let band = |(index, ((se, debiased), debiased_se)): (usize, _)| {
            let freedoms = &spread.freedoms[index];
            Band::new(se, debiased, debiased_se, freedoms, &self.pointwise, self.uniform.get(index))
        };
        Ok(each.map(band).collect())
    }
}
