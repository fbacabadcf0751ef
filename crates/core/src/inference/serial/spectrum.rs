//! The orthonormal cosine transform, and the bands into which its coefficients are pooled.

use std::f64::consts::PI;
use std::ops::Range;
use std::sync::Arc;

use rustfft::num_complex::Complex;
use rustfft::{Fft, FftPlanner};

use crate::linalg::matrix::dot;

/// A longer series skips a few evenly spread rows, to a length whose transform is quick.
const ANY_LENGTH: usize = 4096;
/// The transform mirrors a series at its ends, so one wild last row moves every coefficient. Short
/// series are therefore seen through several windows, each of which lacks a few rows at the ends.
const MOST_WINDOWS: usize = 12;
const ROWS_PER_WINDOW: usize = 12;
/// Under long memory, a sample's mean has the variance of a wave this slow (Hosking, 1996).
const LEVEL_WAVES: f64 = 0.25;

/// A band is a quarter as wide as its frequency, and at most a sixteenth of all frequencies. The
/// first one holds the level alone.
#[derive(Debug, Clone, Default)]
pub(super) struct Bands {
    pub indices: Vec<Range<usize>>,
    /// Of each band's centre: the half-waves in the whole series.
    pub waves: Vec<f64>,
    pub length: usize,
}

impl Bands {
    fn new(length: usize) -> Self {
        let from = |start: usize| {
            let width = (start / 4).min(length / 16).max(1);
            (start < length).then(|| start..length.min(start + width))
        };
        let indices: Vec<_> = std::iter::successors(from(0), |band| from(band.end)).collect();
        let centre = |band: &Range<usize>| (band.start + band.end - 1) as f64 / 2.0;
        let waves = indices.iter().map(|band| centre(band).max(LEVEL_WAVES)).collect();
        Self { indices, waves, length }
    }

    pub fn len(&self) -> usize {
        self.indices.len()
    }

    pub fn count(&self, band: usize) -> f64 {
        self.indices[band].len() as f64
    }

    /// In radians for each row.
    pub fn frequency(&self, band: usize) -> f64 {
        PI * self.waves[band] / self.length as f64
    }

    /// That of a series with this spectrum.
    pub fn variance(&self, spectrum: &[f64]) -> f64 {
        (0..self.len()).map(|band| spectrum[band] * self.count(band)).sum::<f64>()
            / self.length as f64
    }

    /// Of two series' coefficients, over each band and all the windows.
    pub fn mean_products(&self, a: &[Vec<f64>], b: &[Vec<f64>]) -> Vec<f64> {
        let mean = |band: &Range<usize>| {
            let each = a.iter().zip(b).map(|(a, b)| dot(&a[band.clone()], &b[band.clone()]));
            each.sum::<f64>() / (band.len() * a.len()) as f64
        };
        self.indices.iter().map(mean).collect()
    }

    /// Positive values by band, at any number of half-waves.
    pub fn interpolate(&self, values: &[f64], waves: f64) -> f64 {
        between(&self.waves, values, waves)
    }
}

/// Linear in the logarithms of both, and flat beyond the ends. `places` ascend.
pub(super) fn between(places: &[f64], values: &[f64], at: f64) -> f64 {
    match places.partition_point(|&place| place <= at) {
        0 => values[0],
        above if above == places.len() => values[above - 1],
        above => {
            let along = (at / places[above - 1]).ln() / (places[above] / places[above - 1]).ln();
            values[above - 1] * (values[above] / values[above - 1]).powf(along)
        }
    }
}

/// By one Fourier transform of the even rows followed by the odd ones reversed (Makhoul, 1980).
pub(super) struct Transform {
    pub bands: Bands,
    /// The windows begin at successive rows, and each has so many.
    windows: usize,
    rows: usize,
    fourier: Arc<dyn Fft<f64>>,
    /// The quarter-step shift of each coefficient, times its normalization.
    factors: Vec<Complex<f64>>,
}

impl Transform {
    pub fn new(whole: usize) -> Self {
        let most = if whole > ANY_LENGTH { 1 } else { MOST_WINDOWS };
        let windows = (whole / ROWS_PER_WINDOW).clamp(1, most);
        let rows = whole + 1 - windows;
        let is_quick = |length: &usize| {
            let without = |rest: usize, prime: &usize| {
                let divided = |rest: &usize| rest.is_multiple_of(*prime).then(|| rest / prime);
                std::iter::successors(Some(rest), divided).last().unwrap_or(rest)
            };
            *length <= ANY_LENGTH || [2, 3, 5, 7].iter().fold(*length, without) == 1
        };
        let length = (1..=rows).rev().find(is_quick).unwrap_or(1);
        // Each is a product from two short tables, since sines are dear.
        let (side, size) = (length.isqrt() + 1, (2.0 / length as f64).sqrt());
        let turn = |index: usize| Complex::cis(-PI * index as f64 / (2 * length) as f64);
        let (fine, coarse): (Vec<_>, Vec<_>) =
            (0..side).map(|own| (size * turn(own), turn(own * side))).unzip();
        let mut factors: Vec<_> =
            coarse.iter().flat_map(|a| fine.iter().map(move |b| a * b)).take(length).collect();
        factors[0] /= std::f64::consts::SQRT_2;
        Self {
            bands: Bands::new(length),
            windows,
            rows,
            fourier: FftPlanner::new().plan_fft_forward(length),
            factors,
        }
    }

    fn place(&self, step: usize) -> usize {
        if step.is_multiple_of(2) { step / 2 } else { self.bands.length - 1 - step / 2 }
    }

    /// The coefficients in each window.
    pub fn forward(&self, series: &[f64]) -> Vec<Vec<f64>> {
        let length = self.bands.length;
        let of_window = |first: usize| {
            let mut values = vec![Complex::default(); length];
            for step in 0..length {
                values[self.place(step)].re = series[first + step * self.rows / length];
            }
            self.fourier.process(&mut values);
            values.iter().zip(&self.factors).map(|(value, factor)| (value * factor).re).collect()
        };
        (0..self.windows).map(of_window).collect()
    }

    /// At each row, the mean over the windows that hold it. A skipped row repeats its neighbour.
    pub fn inverse(&self, windows: &[Vec<f64>]) -> Vec<f64> {
        let mut sums = vec![(0.0, 0.0); self.rows + self.windows - 1];
        for (first, coefficients) in windows.iter().enumerate() {
            let mut values: Vec<_> =
                self.factors.iter().zip(coefficients).map(|(f, c)| f * c).collect();
            self.fourier.process(&mut values);
            for (row, (sum, count)) in sums[first..first + self.rows].iter_mut().enumerate() {
                *sum += values[self.place(((row + 1) * self.bands.length - 1) / self.rows)].re;
                *count += 1.0;
            }
        }
        sums.iter().map(|(sum, count)| sum / count).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::random::Random;

    #[test]
    fn the_transform_is_the_plain_sum_of_cosines_and_inverts() {
        for rows in [3, 11, 64, 257] {
            let mut random = Random::new(rows as u64);
            let series: Vec<f64> = (0..rows).map(|_| random.normal()).collect();
            let transform = Transform::new(rows);
            let (windows, length) = (transform.forward(&series), transform.bands.length as f64);
            for (first, coefficients) in windows.iter().enumerate() {
                for (k, coefficient) in coefficients.iter().enumerate() {
                    let wave = |t: usize| (PI * k as f64 * (t as f64 + 0.5) / length).cos();
                    let sum: f64 =
                        (0..coefficients.len()).map(|t| series[first + t] * wave(t)).sum();
                    let size = (if k == 0 { 1.0 } else { 2.0 } / length).sqrt();
                    assert!((coefficient - size * sum).abs() < 1e-12);
                }
            }
            let back = transform.inverse(&windows);
            assert!(back.iter().zip(&series).all(|(a, b)| (a - b).abs() < 1e-12));
        }
    }
}
