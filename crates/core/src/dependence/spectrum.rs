//! The power of a series in bands of frequency, from its cosine transform.

use std::f64::consts::PI;
use std::ops::Range;
use std::sync::Arc;

use rustfft::num_complex::Complex;
use rustfft::{Fft, FftPlanner};

/// A longer series is represented by a few stretches of half this length.
const LONGEST_TRANSFORM: usize = 1 << 15;
const MAX_STRETCHES: usize = 4;
/// At high frequencies, a band is this share of all of them. At low ones it is narrower.
const WIDEST_BAND: usize = 128;

pub(super) struct Band {
    indices: Range<usize>,
    /// In radians for each row.
    pub frequency: f64,
    /// Its share of all frequencies.
    pub share: f64,
}

pub(super) struct Spectrum {
    /// From frequency 0 to π. The first and last stand for those two ends, and have no power.
    pub bands: Vec<Band>,
    pub length: usize,
    stretches: usize,
    transform: Arc<dyn Fft<f64>>,
}

impl Spectrum {
    pub fn for_rows(rows: usize) -> Self {
        let length = if rows > LONGEST_TRANSFORM { LONGEST_TRANSFORM / 2 } else { rows };
        let end = |index: usize| Band {
            indices: 0..0,
            frequency: PI * index as f64 / length as f64,
            share: 0.5 / length as f64,
        };
        let (mut bands, mut start) = (vec![end(0)], 1);
        while start < length {
            let indices = start..(start + (start / 8).min(length / WIDEST_BAND).max(1)).min(length);
            start = indices.end;
            bands.push(Band {
                frequency: PI * (indices.start + indices.end - 1) as f64 / (2 * length) as f64,
                share: indices.len() as f64 / length as f64,
                indices,
            });
        }
        bands.push(end(length));
        let transform = FftPlanner::new().plan_fft_forward(2 * length);
        Self { bands, length, stretches: (rows / length).min(MAX_STRETCHES), transform }
    }

    /// The number of coefficients that the powers rest on.
    pub fn coefficients(&self) -> usize {
        self.length * self.stretches
    }

    /// The mean square of the coefficients in each band: for white noise, its variance.
    pub fn powers(&self, series: &[f64]) -> Vec<f64> {
        let mean_square =
            |values: &[f64]| values.iter().map(|v| v * v).sum::<f64>() / values.len() as f64;
        let (mut powers, mut seen) = (vec![0.0; self.bands.len()], f64::MIN_POSITIVE);
        for stretch in 0..self.stretches {
            let start = (series.len() - self.length) * (2 * stretch + 1) / (2 * self.stretches);
            let values = &series[start..start + self.length];
            let mut mirrored: Vec<Complex<f64>> =
                values.iter().chain(values.iter().rev()).map(Complex::from).collect();
            self.transform.process(&mut mirrored);
            for (power, band) in powers.iter_mut().zip(&self.bands) {
                let total: f64 = mirrored[band.indices.clone()].iter().map(Complex::norm_sqr).sum();
                *power += total / (2 * self.length * band.indices.len().max(1)) as f64;
            }
            seen += mean_square(values);
        }
        // The stretches give the shape, and the whole series the level.
        powers.iter().map(|power| power / seen * mean_square(series)).collect()
    }
}
