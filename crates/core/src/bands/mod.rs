//! Confidence bands with robust bias correction (Calonico, Cattaneo and Farrell, 2018), and
//! prediction intervals, for the smoother.
//!
//! With one bandwidth for the fit and for its bias, the corrected estimate is the fit of one
//! degree more, and its own standard error allows for the correction.

mod critical;
mod interpolate;
mod matching;
mod noise;
mod prediction;
mod spread;
mod uniform;

use critical::Critical;
use noise::Noise;
pub use prediction::PredictionIntervals;
use spread::Estimator;

use crate::data::Regressor;
use crate::dependence::ErrorProcess;
use crate::error::{Result, require_rows};
use crate::inference::{ErrorKind, Level};
use crate::smooth::{Estimand, NewRows, Smoother};

pub struct Bands<'a> {
    fit: Estimator<'a>,
    debiased: Estimator<'a>,
    noise: Noise,
    pointwise: Critical,
    /// For each estimand, if uniform bands are wanted.
    uniform: Vec<Critical>,
}

/// One estimand at some rows.
pub struct Band {
    pub se: Vec<f64>,
    pub debiased: Vec<f64>,
    pub debiased_se: Vec<f64>,
    pub pointwise: [Vec<f64>; 2],
    pub uniform: Option<[Vec<f64>; 2]>,
}

pub struct BandRequest<'a> {
    pub errors: ErrorKind,
    /// The serial correlation of the errors, if it is known already.
    pub process: Option<&'a ErrorProcess>,
    pub level: Level,
    pub uniform: bool,
}

impl<'a> Bands<'a> {
    pub fn new(
        smoother: &Smoother<'a>,
        bandwidth: &[f64],
        estimands: &[Estimand],
        request: &BandRequest,
    ) -> Result<Self> {
        let data = smoother.data();
        let raised = smoother.with_degree(
            smoother.basis.degree + usize::from(!data.continuous_columns().is_empty()),
        );
        require_rows(data.rows(), raised.basis.terms() + 1)?;
        // Borrowing from other levels is a bias too, of the order of the parameter.
        let sharpened =
            |(&h, kind): (&f64, &Regressor)| if *kind == Regressor::Continuous { h } else { h * h };
        let estimator =
            |smoother, bandwidth| Estimator { smoother, bandwidth, estimands: estimands.to_vec() };
        let debiased =
            estimator(raised, bandwidth.iter().zip(&data.regressors).map(sharpened).collect());
        let noise = Noise::new(smoother, bandwidth, request.errors, request.process)?;
        let levels = if request.uniform {
            uniform::simultaneous_levels(&debiased, &noise, request.level)?
        } else {
            Vec::new()
        };
        Ok(Self {
            fit: estimator(smoother.clone(), bandwidth.to_vec()),
            debiased,
            noise,
            pointwise: Critical::new(request.level),
            uniform: levels.into_iter().map(Critical::new).collect(),
        })
    }

    /// For each estimand, at new rows or at the training rows.
    pub fn at(&self, rows: Option<&NewRows>) -> Result<Vec<Band>> {
        let targets = self.fit.smoother.targets(rows);
        self.fit.smoother.context.plan(4 * targets.len());
        let plain = self.fit.spread(&self.noise, targets)?.standard_errors;
        let spread = self.debiased.spread(&self.noise, targets)?;
        let each =
            plain.into_iter().zip(spread.values).zip(spread.standard_errors).zip(spread.freedoms);
        let band = |(index, (((se, debiased), debiased_se), freedoms)): (
            usize,
            (((_, Vec<f64>), Vec<f64>), Vec<f64>),
        )| {
            let ends = |critical: &Critical| {
                let rows = debiased.iter().zip(&debiased_se).zip(&freedoms);
                let margins =
                    rows.map(|((centre, se), &freedom)| (centre, se * critical.value(freedom)));
                <[Vec<f64>; 2]>::from(
                    margins.map(|(centre, margin)| (centre - margin, centre + margin)).unzip(),
                )
            };
            Band {
                pointwise: ends(&self.pointwise),
                uniform: self.uniform.get(index).map(ends),
                se,
                debiased,
                debiased_se,
            }
        };
        Ok(each.enumerate().map(band).collect())
    }
}
