//! Measures of how well a bandwidth predicts.

use super::Smoother;
use super::functional::Estimand;
use super::query::LeftOut;
use crate::base::error::{Result, require_rows};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Criterion {
    /// The mean squared error of predicting each row without these rows.
    CrossValidation(LeftOut),
    /// Craven and Wahba's generalized cross-validation.
    Generalized,
    /// The exponential of Hurvich, Simonoff and Tsai's corrected AIC, which is in units of y².
    CorrectedAic,
}

impl Criterion {
    pub const LEAVE_ONE_OUT: Self = Self::CrossValidation(LeftOut::OWN_ROW);
}

/// Caps the factor by which a criterion punishes a fit that has used up its degrees of freedom.
const LARGEST_LOG_PENALTY: f64 = 100.0;

impl Smoother {
    pub fn criterion(&self, criterion: Criterion, bandwidth: &[f64]) -> Result<f64> {
        Ok(self.measure(criterion, bandwidth)?.0)
    }

    /// With the degrees of freedom, if the criterion leaves rows out.
    pub(crate) fn measure(&self, criterion: Criterion, bandwidth: &[f64]) -> Result<(f64, f64)> {
        let left_out = match criterion {
            Criterion::LEAVE_ONE_OUT if self.keeps_passes() => {
                let (error, df) = self.leave_one_out(bandwidth)?.measure;
                return Ok((self.penalized(criterion, error, df), df));
            }
            Criterion::CrossValidation(left_out) => left_out,
            _ => self.left_out_of_fit(),
        };
        let (window, y) = (self.window(bandwidth)?, [self.sample.y.as_slice()]);
        let pass = self.pass(&window, &self.sample.points, left_out, &y, &[Estimand::Mean]);
        let totals = match left_out {
            LeftOut::FromEarlier(gap) => {
                let first = self.first_scored_stamp(gap, self.basis.terms())?;
                pass.totals(|row| self.sample.points.stamps[row] >= first)?
            }
            _ => pass.totals(|_| true)?,
        };
        let error = totals.squared_error / totals.weight;
        Ok((self.penalized(criterion, error, totals.leverage), totals.bounded_leverage))
    }

    /// The criterion of a fit with this mean squared error in the standardized response.
    pub(super) fn penalized(&self, criterion: Criterion, error: f64, df: f64) -> f64 {
        let rows = self.data().rows() as f64;
        let log_penalty = match criterion {
            Criterion::CrossValidation(_) => 0.0,
            Criterion::Generalized => -2.0 * (1.0 - df / rows).ln(),
            Criterion::CorrectedAic => (rows + df) / (rows - df - 2.0).max(0.0),
        };
        // An interpolating fit has no error, and must not win for that.
        let exhausted = log_penalty > LARGEST_LOG_PENALTY || df > rows * (1.0 - 1e-6);
        let value = match criterion {
            Criterion::Generalized | Criterion::CorrectedAic if exhausted => {
                LARGEST_LOG_PENALTY.exp()
            }
            _ if error.is_nan() => LARGEST_LOG_PENALTY.exp(),
            _ => error * log_penalty.exp(),
        };
        value * self.response_variance()
    }

    /// Refuses a sample too small to fit a polynomial once a criterion has left its rows out.
    pub fn require_rows_for(&self, criterion: Criterion) -> Result<()> {
        let data = self.data();
        let longest_unit = data.units().map(|unit| unit.len()).fold(0, usize::max);
        let left_out = match criterion {
            Criterion::CrossValidation(LeftOut::Block(half_width)) => {
                let block = half_width.saturating_mul(2).saturating_add(1);
                if data.units().count() > 1 { block.min(longest_unit) } else { block }
            }
            Criterion::CrossValidation(LeftOut::Unit) => longest_unit,
            Criterion::CrossValidation(LeftOut::FromEarlier(gap)) => gap.saturating_add(1),
            Criterion::CorrectedAic => 3,
            _ => 1,
        };
        require_rows(data.rows(), left_out.saturating_add(self.basis.terms()))
    }

    /// Forecasts from a handful of rows would swamp the rest, so the first rows are not scored.
    pub(crate) fn first_scored_stamp(&self, gap: usize, coefficients: usize) -> Result<usize> {
        let mut stamps = self.sample.points.stamps.clone();
        let history = (stamps.len() / 4).min(10 * coefficients).max(coefficients);
        let first = (*stamps.select_nth_unstable(history - 1).1).saturating_add(gap + 1);
        let unscored = stamps.iter().filter(|&&stamp| stamp < first).count();
        require_rows(stamps.len(), unscored + 1)?;
        Ok(first)
    }
}
