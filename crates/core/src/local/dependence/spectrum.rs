//! The power of a series in bands of frequency, from its cosine transform.

use std::f64::consts::PI;
use std::ops::Range;
use std::sync::Arc;

use rustfft::num_complex::Complex;
use rustfft::{Fft, FftPlanner};

use super::bursts::fade_out;
use super::dot;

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
        let mean_square = |values: &[f64]| dot(values, values) / values.len() as f64;
        // The stretches give the shape, and the whole series the level.
        let seen: f64 = self.stretches(series).map(mean_square).sum();
        let level = mean_square(series) / seen.max(f64::MIN_POSITIVE);
        let totals = self.totals(self.stretches(series).map(<[f64]>::to_vec));
        totals.iter().map(|total| total * level).collect()
    }

    /// The same away from the series' bursts, if it has any. A burst may be in the errors' own
    /// variance, so the level is that of `all` the powers in the upper half of the frequencies.
    pub fn calm_powers(&self, series: &[f64], period: usize, all: &[f64]) -> Option<Vec<f64>> {
        let fades: Vec<_> = self.stretches(series).map(|values| fade_out(values, period)).collect();
        fades.iter().flatten().next()?;
        let faded = self.stretches(series).zip(&fades).map(|(values, fade)| match fade {
            Some(weights) => values.iter().zip(weights).map(|(value, w)| value * w).collect(),
            None => values.to_vec(),
        });
        let fast = |powers: &[f64]| -> f64 {
            let bands = self.bands.iter().zip(powers);
            bands.filter(|(band, _)| band.frequency > PI / 2.0).map(|(b, p)| b.share * p).sum()
        };
        let totals = self.totals(faded);
        let level = fast(all) / fast(&totals).max(f64::MIN_POSITIVE);
        Some(totals.iter().map(|total| total * level).collect())
    }

    fn stretches<'s>(&self, series: &'s [f64]) -> impl Iterator<Item = &'s [f64]> {
        (0..self.stretches).map(move |stretch| {
            let start = (series.len() - self.length) * (2 * stretch + 1) / (2 * self.stretches);
            &series[start..start + self.length]
        })
    }

    fn totals(&self, stretches: impl Iterator<Item = Vec<f64>>) -> Vec<f64> {
        let mut totals = vec![0.0; self.bands.len()];
        for values in stretches {
            let mut mirrored: Vec<Complex<f64>> =
                values.iter().chain(values.iter().rev()).map(Complex::from).collect();
            self.transform.process(&mut mirrored);
            for (total, band) in totals.iter_mut().zip(&self.bands) {
                let power: f64 = mirrored[band.indices.clone()].iter().map(Complex::norm_sqr).sum();
                *total += power / (2 * self.length * band.indices.len().max(1)) as f64;
            }
        }
        totals
    }
}
