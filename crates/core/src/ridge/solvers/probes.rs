//! The diagonal of `αG⁻¹`, from that of an approximation `αP⁻¹` and random probes of the gap.
//!
//! With `Δ` the difference and `z` a vector of random signs, `z_i (Δz)_i` is unbiased for `Δ_ii`
//! (Bekas, Kokiopoulou and Saad, 2007). Scaling `z` by the approximate diagonal makes that estimate
//! relative, and equally precise in every row.

use faer::{Mat, MatRef};

use crate::base::random::Random;

/// The standard errors aimed at, relative to the degrees of freedom and to the criterion.
pub(super) const PRECISION: f64 = 0.0025;
/// The mean variance of a row's relative error, below which its effect on the criterion is known.
const ROW_VARIANCE: f64 = 0.015;
const MOST_PROBES: usize = 2048;

pub(super) struct Probes {
    approximate: Vec<f64>,
    random: Random,
    count: usize,
    /// Of each row's relative gaps, and of their squares.
    sums: Vec<f64>,
    squares: Vec<f64>,
}

impl Probes {
    pub fn new(approximate: Vec<f64>) -> Self {
        let zeros = vec![0.0; approximate.len()];
        Self { approximate, random: Random::new(0), count: 0, sums: zeros.clone(), squares: zeros }
    }

    pub fn draw(&mut self, count: usize) -> Mat<f64> {
        let entry =
            |row: usize, _| (self.random.uniform() - 0.5).signum() / self.approximate[row].sqrt();
        Mat::from_fn(self.sums.len(), count, entry)
    }

    /// `gaps` is `Δ probes`.
    pub fn record(&mut self, probes: MatRef<f64>, gaps: MatRef<f64>) {
        for (probe, gap) in probes.col_iter().zip(gaps.col_iter()) {
            for (row, (z, image)) in probe.iter().zip(gap.iter()).enumerate() {
                self.sums[row] += z * image;
                self.squares[row] += (z * image).powi(2);
            }
        }
        self.count += probes.ncols();
    }

    /// One row's entry, and the variance of its relative error.
    fn estimate(&self, row: usize) -> (f64, f64) {
        if self.count < 2 {
            return (self.approximate[row], 0.0);
        }
        let (count, mean) = (self.count as f64, self.sums[row] / self.count as f64);
        let variance = (self.squares[row] / count - mean * mean).max(0.0) / (count - 1.0);
        // An estimate cannot be told from zero below its own standard error.
        let ratio = (1.0 + mean).max(variance.sqrt()).max(f64::EPSILON);
        (ratio * self.approximate[row], variance / (ratio * ratio))
    }

    /// How many more probes the degrees of freedom and the leave-one-out criterion need.
    pub fn still_needed(&self, residuals: &[f64]) -> usize {
        let rows = residuals.len() as f64;
        let largest = residuals.iter().fold(f64::MIN_POSITIVE, |most, e| most.max(e.abs()));
        let (mut df, mut df_variance, mut row_variance) = (0.0, 0.0, 0.0);
        let (mut criterion, mut criterion_variance) = (f64::MIN_POSITIVE, 0.0);
        for (row, residual) in residuals.iter().enumerate() {
            let (entry, variance) = self.estimate(row);
            let term = (residual / largest / entry).powi(2);
            (df, criterion) = (df + 1.0 - entry, criterion + term);
            // Each entry of Δ enters two rows, which at most doubles the variance of a sum.
            df_variance += 2.0 * entry * entry * variance;
            criterion_variance += 8.0 * term * term * variance;
            row_variance += variance / rows;
        }
        let excess = (df_variance / (PRECISION * df).powi(2))
            .max(criterion_variance / criterion / (PRECISION * PRECISION * criterion))
            .max(row_variance / ROW_VARIANCE);
        ((excess * self.count as f64).ceil() as usize).min(MOST_PROBES).saturating_sub(self.count)
    }

    pub fn effective_df(&self) -> f64 {
        (0..self.sums.len()).map(|row| 1.0 - self.estimate(row).0).sum()
    }

    /// Raised by as much as makes the inverse square of each entry unbiased.
    pub fn diagonal(&self) -> Vec<f64> {
        let entries = (0..self.sums.len()).map(|row| self.estimate(row));
        entries.map(|(entry, variance)| entry * (1.0 + 1.5 * variance)).collect()
    }
}
