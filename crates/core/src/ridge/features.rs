//! Random Fourier features for the rbf kernel (Rahimi and Recht, 2007).

use std::f64::consts::TAU;
use std::ops::Range;

use rand_philox::Philox;
use rayon::prelude::*;

use super::linalg::{Dense, product};
use crate::context::Context;
use crate::data::Columns;
use crate::error::Result;

/// `z(x) = √(2/D) cos(W x + b)`, with `W ~ N(0, 2γ I)` and `b ~ U[0, 2π)`.
pub(super) struct FourierFeatures {
    /// For each feature, its row of `W` and its phase.
    waves: Vec<(Vec<f64>, f64)>,
}

impl FourierFeatures {
    pub fn draw(count: usize, regressors: usize, gamma: f64, seed: u64) -> Self {
        let mut stream = Philox::new([seed as u32, (seed >> 32) as u32], 0);
        let mut uniform = || (stream.next_u64() >> 11) as f64 / (1u64 << 53) as f64;
        let wave = |_| {
            // Box and Muller's transform.
            let frequency =
                |_| (-4.0 * gamma * (1.0 - uniform()).ln()).sqrt() * (TAU * uniform()).cos();
            ((0..regressors).map(frequency).collect(), TAU * uniform())
        };
        Self { waves: (0..count).map(wave).collect() }
    }

    /// The features of some rows of `x`, a column for each feature.
    pub fn map(&self, x: &Columns, rows: Range<usize>, context: &Context) -> Result<Dense> {
        let amplitude = (2.0 / self.waves.len() as f64).sqrt();
        let mut features = Dense::zeros(rows.len(), self.waves.len());
        features.par_columns().zip(&self.waves).try_for_each(
            |(feature, (frequencies, phase))| {
                for (column, frequency) in x.iter().zip(frequencies) {
                    for (angle, value) in feature.iter_mut().zip(&column[rows.clone()]) {
                        *angle += frequency * value;
                    }
                }
                feature.iter_mut().for_each(|angle| *angle = amplitude * (*angle + phase).cos());
                context.checkpoint()
            },
        )?;
        Ok(features)
    }

    pub fn predict(
        &self,
        weights: &[f64],
        new_rows: &Columns,
        context: &Context,
    ) -> Result<Vec<f64>> {
        let rows_at_once = ((1 << 20) / self.waves.len()).max(1);
        let mut values = Vec::with_capacity(new_rows.rows());
        for start in (0..new_rows.rows()).step_by(rows_at_once) {
            let features =
                self.map(new_rows, start..(start + rows_at_once).min(new_rows.rows()), context)?;
            values.extend(product(features.view(), weights));
        }
        Ok(values)
    }
}
