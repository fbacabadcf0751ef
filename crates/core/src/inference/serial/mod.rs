//! The one model of serially correlated errors.
//!
//! The coefficients of a series' cosine transform are nearly independent, and their variances are
//! its spectrum. Each of a fixed list of spectra, for the errors and for a slow mean, therefore has
//! a simple likelihood. All results are averages over that list, so none jumps with the data.

mod autoregression;
mod bursts;
mod candidates;
mod posterior;
mod process;
mod seasons;
mod spectrum;

pub use autoregression::Autoregression;
use posterior::{Evidence, Posterior};
pub use process::ErrorProcess;
pub use seasons::Seasons;
use spectrum::Transform;

use crate::base::data::{Cycle, Observations, mean};
use crate::linalg::matrix::dot;

/// With fewer rows, no dependence is looked for.
pub const FEWEST_ROWS: usize = 10;
/// The cycles that a series without dates is likeliest to have: months, and days of the week.
const UNDATED_CYCLES: [f64; 2] = [7.0, 12.0];
/// From four years of months to a century of days.
const ROWS_FOR_CYCLES: std::ops::Range<usize> = 48..36_525;

pub struct Decomposition {
    pub errors: ErrorProcess,
    /// The expected value of the mean at each row, and its own mean squared error.
    pub trend: Vec<f64>,
    pub risk: f64,
}

/// Examines series of one length.
pub struct Examiner<'a> {
    transform: Transform,
    cycles: &'a [Cycle],
    weights: Option<&'a [f64]>,
    /// Units are taken end to end.
    unit_sizes: Vec<usize>,
}

impl<'a> Examiner<'a> {
    pub fn new(data: &'a Observations) -> Self {
        Self {
            cycles: &data.cycles,
            weights: data.weights.as_ref().map(|own| own.as_slice()),
            unit_sizes: data.units().map(|unit| unit.len()).collect(),
            ..Self::for_rows(data.rows())
        }
    }

    /// For one series without a calendar.
    pub fn for_rows(rows: usize) -> Self {
        Self { transform: Transform::new(rows), cycles: &[], weights: None, unit_sizes: vec![rows] }
    }

    pub fn with_cycles(self, cycles: &'a [Cycle]) -> Self {
        Self { cycles, ..self }
    }

    /// The errors behind the residuals of a fit that has `df_in_time` degrees of freedom along time.
    /// Each counts times the root of its weight.
    pub fn errors(&self, residuals: &[f64], df_in_time: f64) -> ErrorProcess {
        let rooted = |own: &[f64]| residuals.iter().zip(own).map(|(e, w)| e * w.sqrt()).collect();
        let rooted: Option<Vec<f64>> = self.weights.map(rooted);
        let Some((series, unit)) = standardized(rooted.as_deref().unwrap_or(residuals)) else {
            return ErrorProcess::default();
        };
        let mut evidence = self.evidence(&series, &self.transform.forward(&series), self.cycles);
        if self.unit_sizes.len() == 1 {
            evidence.restore(df_in_time);
        }
        ErrorProcess::new(&Posterior::of_errors(&evidence), &evidence, unit, &self.unit_sizes)
    }

    /// The errors of a series about a slow mean, and the expected value of that mean. `time` is
    /// the regressor, in which a straight line always counts as mean.
    pub fn trend(&self, y: &[f64], time: &[f64]) -> Decomposition {
        let line = standardized(time).map_or(vec![0.0; y.len()], |(line, _)| line);
        let slope = dot(&line, y) / dot(&line, &line).max(f64::MIN_POSITIVE);
        let rest: Vec<f64> = y.iter().zip(&line).map(|(y, line)| y - slope * line).collect();
        let size = y.iter().fold(0.0, |size: f64, y| size.max(y.abs()));
        let Some((series, unit)) = standardized(&rest).filter(|(_, unit)| *unit > 1e-13 * size)
        else {
            return Decomposition { errors: ErrorProcess::default(), trend: y.to_vec(), risk: 0.0 };
        };
        let of_rows = |period: f64| Cycle {
            clock: (0..y.len()).map(|row| row as f64).collect(),
            period,
            step: 1.0,
        };
        let is_undated = self.cycles.is_empty() && ROWS_FOR_CYCLES.contains(&y.len());
        let undated = if is_undated { UNDATED_CYCLES.map(of_rows).into() } else { Vec::new() };
        let cycles = if undated.is_empty() { self.cycles } else { &undated };
        let (own, line) = (self.transform.forward(&series), self.transform.forward(&line));
        let mut evidence = self.evidence(&series, &own, cycles);
        evidence.calm = bursts::calm_shares(&series, &self.transform.bands);
        evidence.add_line(&own, &line);
        let posterior = Posterior::with_slow_mean(&evidence);
        let (slow, risk) = posterior.mean(&evidence, &own, &line);
        let slow = self.transform.inverse(&slow);
        Decomposition {
            errors: ErrorProcess::new(&posterior, &evidence, unit, &self.unit_sizes),
            trend: (0..y.len()).map(|row| y[row] + unit * (slow[row] - series[row])).collect(),
            risk: risk * unit * unit / y.len() as f64,
        }
    }

    fn evidence(
        &self,
        series: &[f64],
        coefficients: &[Vec<f64>],
        cycles: &[Cycle],
    ) -> Evidence<'_> {
        let bands = &self.transform.bands;
        let mut evidence = Evidence::new(bands, bands.mean_products(coefficients, coefficients));
        if !cycles.is_empty() {
            let (seasons, seasonal) = Seasons::fit(series, cycles, &self.unit_sizes);
            let adjusted: Vec<f64> = series.iter().zip(seasonal).map(|(y, own)| y - own).collect();
            let adjusted = self.transform.forward(&adjusted);
            evidence
                .set_cycles_aside(&bands.mean_products(&adjusted, &adjusted), seasons.effects());
        }
        evidence
    }
}

/// About their mean and at most 1 in size, with the unit. `None` if they are constant.
fn standardized(values: &[f64]) -> Option<(Vec<f64>, f64)> {
    let centre = mean(values);
    let unit = values.iter().fold(0.0, |size: f64, value| size.max((value - centre).abs()));
    let is_usable = values.len() >= 3 && unit > 1e-150 && centre.is_finite();
    is_usable.then(|| (values.iter().map(|value| (value - centre) / unit).collect(), unit))
}
