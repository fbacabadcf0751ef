//! The diagonal of `αG⁻¹`, from that of an approximation `αP⁻¹` and random probes of the gap.
//!
//! With `Δ` the difference and `z` a vector of random signs, `z_i (Δz)_i` is unbiased for `Δ_ii`
//! (Bekas, Kokiopoulou and Saad, 2007). Scaling `z` by the approximate diagonal makes that estimate
//! relative. Rows that the approximation treats alike have like gaps, so each row's estimate is
//! then shrunk towards a regression over all of them, by empirical Bayes.

use faer::{Mat, MatRef};

use crate::base::data::mean;
use crate::base::random::Random;
use crate::linalg::orthogonal::Orthogonal;

/// The mean variance of a row's relative error, below which its effect on the criterion is known.
const ROW_VARIANCE: f64 = 0.015;
const MOST_PROBES: usize = 2048;
/// The variance of a row's own probes is pooled with that of so many usual ones.
const POOLED: f64 = 4.0;

/// The standard errors aimed at, relative to the degrees of freedom and to the criterion. Beyond
/// 5,000 rows, probes would otherwise take longer than the fit.
pub(super) fn precision(rows: usize) -> f64 {
    if rows <= 5000 { 0.003 } else { 0.006 }
}

pub(super) struct Probes {
    approximate: Vec<f64>,
    /// What the approximation knows of each row.
    traits: Orthogonal,
    random: Random,
    count: usize,
    /// Of each row's relative gaps, and of their squares.
    sums: Vec<f64>,
    squares: Vec<f64>,
}

/// One row's entry, with the variances of its relative error and of its probes' mean.
struct Entry {
    value: f64,
    doubt: f64,
    noise: f64,
}

impl Probes {
    /// `damping` is 1 in the rows that the approximation has exactly, and less in the others.
    pub fn new(approximate: Vec<f64>, damping: &[f64]) -> Self {
        let zeros = vec![0.0; approximate.len()];
        let of_row = |row: usize| {
            let (size, is_pivot) = (approximate[row].ln(), f64::from(damping[row] == 1.0));
            let (damped, square) = (damping[row].ln(), (1.0 - is_pivot) * size * size);
            [1.0, size, square, is_pivot, is_pivot * size, damped, damped * size]
        };
        let rows: Vec<_> = (0..zeros.len()).map(of_row).collect();
        let columns = (0..rows[0].len()).map(|own| rows.iter().map(|row| row[own]).collect());
        let traits = Orthogonal::new(vec![1.0; zeros.len()], columns.collect());
        Self {
            approximate,
            traits,
            random: Random::new(0),
            count: 0,
            sums: zeros.clone(),
            squares: zeros,
        }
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

    fn entries(&self) -> Vec<Entry> {
        if self.count < 2 {
            return self
                .approximate
                .iter()
                .map(|&value| Entry { value, doubt: 0.0, noise: 0.0 })
                .collect();
        }
        let (count, expected) = (self.count as f64, self.expected_ratios());
        let rest = |row: usize| (1.0 + self.sums[row] / count) / expected[row] - 1.0;
        let noise = |row: usize| {
            let variance = self.squares[row] / count - (self.sums[row] / count).powi(2);
            variance.max(0.0) / (count - 1.0) / expected[row].powi(2)
        };
        let rows = 0..expected.len();
        let (rests, noises): (Vec<f64>, Vec<f64>) = rows.map(|own| (rest(own), noise(own))).unzip();
        let usual = mean(&noises);
        let scatter = mean(&rests.iter().map(|own| own * own).collect::<Vec<_>>());
        let spread = (scatter - usual).max(f64::MIN_POSITIVE);
        let entry = |row: usize| {
            let noise = (noises[row] * (count - 1.0) + usual * POOLED) / (count - 1.0 + POOLED);
            let shrunk = noise / (noise + spread);
            // An estimate cannot be told from zero below its own standard error.
            let ratio = (1.0 + (1.0 - shrunk) * rests[row]).max((spread * shrunk).sqrt());
            let [doubt, noise] =
                [spread * shrunk, noises[row]].map(|own| own / (ratio * ratio).max(1e-30));
            let value = ratio.max(f64::EPSILON) * expected[row] * self.approximate[row];
            Entry { value, doubt, noise }
        };
        (0..rests.len()).map(entry).collect()
    }

    /// Of the true entries to the approximate ones, by a gamma regression with a log link.
    fn expected_ratios(&self) -> Vec<f64> {
        const STEPS: usize = 12;
        let mut ratios =
            vec![(1.0 + mean(&self.sums) / self.count as f64).max(1.0); self.sums.len()];
        for _ in 0..STEPS {
            let error = |(sum, ratio): (&f64, &f64)| (1.0 + sum / self.count as f64) / ratio - 1.0;
            let errors: Vec<f64> = self.sums.iter().zip(&ratios).map(error).collect();
            let rests = self.traits.solve(errors.clone()).1;
            let steps: Vec<f64> = errors.iter().zip(rests).map(|(own, rest)| own - rest).collect();
            let longest = steps.iter().fold(1.0, |most: f64, own| most.max(own.abs()));
            ratios.iter_mut().zip(steps).for_each(|(ratio, step)| *ratio *= (step / longest).exp());
        }
        ratios
    }

    /// How many more probes the degrees of freedom and the leave-one-out criterion need.
    pub fn still_needed(&self, residuals: &[f64]) -> usize {
        let (rows, entries) = (residuals.len() as f64, self.entries());
        let largest = residuals.iter().fold(f64::MIN_POSITIVE, |most, e| most.max(e.abs()));
        let (mut df, mut df_variance, mut doubts, mut noises) = (0.0, 0.0, 0.0, 0.0);
        let (mut criterion, mut criterion_variance) = (f64::MIN_POSITIVE, 0.0);
        for (Entry { value, doubt, noise }, residual) in entries.iter().zip(residuals) {
            let term = (residual / largest / value).powi(2);
            (df, criterion) = (df + 1.0 - value, criterion + term);
            // Each entry of Δ enters two rows, which at most doubles the variance of a sum.
            df_variance += 2.0 * value * value * noise;
            criterion_variance += 4.0 * term * term * doubt;
            (doubts, noises) = (doubts + doubt / rows, noises + noise / rows);
        }
        let precision = precision(residuals.len());
        let of_criterion = criterion_variance / criterion / criterion + 8.0 * noises / rows;
        let excess = (df_variance / (precision * df).powi(2))
            .max(of_criterion / precision.powi(2))
            .max(doubts / ROW_VARIANCE);
        ((excess * self.count as f64).ceil() as usize).min(MOST_PROBES).saturating_sub(self.count)
    }

    /// The degrees of freedom and the diagonal from the regression alone. With few probes, a row's
    /// own would inflate the criterion, and the more so the smaller the penalty.
    pub fn pooled(&self) -> (f64, Vec<f64>) {
        let mut diagonal = self.expected_ratios();
        diagonal.iter_mut().zip(&self.approximate).for_each(|(ratio, own)| *ratio *= own);
        (diagonal.iter().map(|own| 1.0 - own).sum(), diagonal)
    }

    /// The degrees of freedom, and the diagonal. That is lowered by as much as makes the squared
    /// leave-one-out errors unbiased, since a row with a larger entry has a larger residual too.
    pub fn results(&self) -> (f64, Vec<f64>) {
        let entries = self.entries();
        let diagonal = entries.iter().map(|own| own.value / (1.0 + own.doubt).sqrt());
        (entries.iter().map(|own| 1.0 - own.value).sum(), diagonal.collect())
    }
}
