//! The linear functions of the regressors, for which debiased weights are made exact.

use faer::Mat;

use crate::base::error::Result;
use crate::linalg::decompose::Eigen;
use crate::linalg::matrix::{Dense, product, scale_rows, threads, times};
use crate::ridge::points::weighted_mean;
use crate::ridge::sample::Sample;

/// Directions with less than this share of the largest variance are collinear with the others.
const COLLINEAR: f64 = 1e-10;

pub(super) struct Trend {
    /// From a value on the constant and on each axis to one on each column of `values`.
    pub coordinates: Mat<f64>,
    /// A basis of the linear functions at the training rows, orthonormal under the weights.
    pub values: Mat<f64>,
    /// `values`, times each row's weight.
    pub weighted: Mat<f64>,
}

impl Trend {
    /// With an axis for every other row or more, least squares is too noisy to help, and the
    /// constant is the only function.
    pub fn new(sample: &Sample) -> Result<Self> {
        let (rows, data) = (sample.rows(), &sample.data);
        let axes = &sample.x.0[..if 2 * sample.x.width() < rows { sample.x.width() } else { 0 }];
        let moments = |axis: &Vec<f64>| {
            let mean = weighted_mean(data, |row| axis[row]);
            let spread = weighted_mean(data, |row| (axis[row] - mean).powi(2)).sqrt();
            (mean, if spread > 0.0 { spread } else { 1.0 })
        };
        let moments: Vec<(f64, f64)> = axes.iter().map(moments).collect();
        let standardized = Mat::from_fn(rows, axes.len() + 1, |row, column| match column {
            0 => 1.0,
            _ => (axes[column - 1][row] - moments[column - 1].0) / moments[column - 1].1,
        });
        let mut rooted = standardized.clone();
        scale_rows(rooted.as_mut(), &sample.roots);
        let eigen = Eigen::new(Dense::gram(rooted.transpose(), threads()))?;
        let first = eigen.values.partition_point(|&v| v <= COLLINEAR * eigen.values[axes.len()]);
        let rotation = Mat::from_fn(axes.len() + 1, axes.len() + 1 - first, |i, j| {
            eigen.vectors.column(first + j)[i] / eigen.values[first + j].sqrt()
        });

        let mut coordinates = Mat::zeros(rotation.ncols(), sample.x.width() + 1);
        for j in 0..rotation.ncols() {
            coordinates[(j, 0)] = rotation[(0, j)];
            for (axis, (mean, spread)) in moments.iter().enumerate() {
                coordinates[(j, axis + 1)] = rotation[(axis + 1, j)] / spread;
                coordinates[(j, 0)] -= rotation[(axis + 1, j)] * mean / spread;
            }
        }
        let values = times(standardized.as_ref(), rotation.as_ref(), threads());
        let mut weighted = values.clone();
        if let Some(weights) = &data.weights {
            scale_rows(weighted.as_mut(), weights);
        }
        Ok(Self { coordinates, values, weighted })
    }

    /// What weighted least squares leaves of some values.
    pub fn without(&self, mut values: Vec<f64>) -> Vec<f64> {
        let line = product(self.values.as_ref(), &product(self.weighted.transpose(), &values));
        values.iter_mut().zip(line).for_each(|(value, line)| *value -= line);
        values
    }

    /// What the functionals make of each column of `values`.
    pub fn targets(&self, on_lines: &Mat<f64>) -> Mat<f64> {
        times(self.coordinates.as_ref(), on_lines.as_ref(), threads())
    }

    /// The least change after which each column of weights is exact for linear functions.
    pub fn calibrate(&self, weights: &mut Mat<f64>, on_lines: &Mat<f64>) {
        let reached = times(self.values.transpose(), weights.as_ref(), threads());
        let shortfall = self.targets(on_lines) - reached;
        *weights += times(self.weighted.as_ref(), shortfall.as_ref(), threads());
    }
}
