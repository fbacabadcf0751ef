//! The functions that a ratio is a sum of: a constant, the regressors, and kernels about some rows.

use std::ops::Range;
use std::sync::Arc;

use faer::Mat;
use serde::{Deserialize, Serialize};

use super::scores::Scores;
use crate::base::data::{Columns, Observations};
use crate::base::error::Result;
use crate::base::job;
use crate::linalg::matrix::{by_strips, entries, product};
use crate::ridge::Kernel;
use crate::ridge::basis::Basis;
use crate::ridge::points::{Axis, Points, Scaling};

/// With more columns than this, the regressors enter through the kernels alone.
const MOST_LINEAR_TERMS: usize = 500;
/// The regressors are so many times as large, which spares them most of the penalty.
const LINEAR_SCALE: f64 = 10.0;

/// The linear terms take the regressors as they are, so as to balance their means, and the kernels
/// take their normal scores. Both are standardized.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Scales {
    pub axes: Vec<Axis>,
    scores: Scores,
    axes_of_scores: Vec<Axis>,
}

impl Scales {
    pub fn new(data: &Observations) -> Result<Self> {
        let scores = Scores::new(data);
        let scored = data.with_x(scores.apply(&data.x), data.regressors.clone())?;
        let [axes, axes_of_scores] = [data, &scored].map(|own| Scaling::new(own, true).axes);
        Ok(Self { axes, scores, axes_of_scores })
    }

    pub fn suits(&self, width: usize) -> bool {
        let suit = |axes: &[Axis]| !axes.is_empty() && axes.iter().all(|own| own.regressor < width);
        self.scores.width() == width && suit(&self.axes) && suit(&self.axes_of_scores)
    }

    fn for_kernels(&self, x: &Columns) -> Points {
        Scaling { axes: self.axes_of_scores.clone() }.apply(&self.scores.apply(x))
    }

    fn for_lines(&self, x: &Columns) -> Points {
        let count = if self.axes.len() <= MOST_LINEAR_TERMS { self.axes.len() } else { 0 };
        Scaling { axes: self.axes[..count].to_vec() }.apply(x)
    }
}

pub(super) struct Features {
    scales: Scales,
    kernels: Basis,
    /// What is taken off each function but the constant, so that its sums keep their digits.
    pub centring: Vec<f64>,
}

impl Features {
    pub fn new(scales: &Scales, landmarks: &Columns, gamma: f64) -> Self {
        let centres = Arc::new(scales.for_kernels(landmarks));
        let kernels = Basis::Kernel { kernel: Kernel::Rbf { gamma }, centres };
        let centring = vec![0.0; Self::count(scales, landmarks.rows())];
        Self { scales: scales.clone(), kernels, centring }
    }

    pub fn count(scales: &Scales, landmarks: usize) -> usize {
        let axes = scales.axes.len();
        1 + landmarks + if axes <= MOST_LINEAR_TERMS { axes } else { 0 }
    }

    /// A row for each of `rows`. The constant is the first column.
    pub fn at(&self, x: &Columns, rows: Range<usize>) -> Mat<f64> {
        let x = x.map(|_, column| column[rows.clone()].to_vec());
        let (points, lines) = (self.scales.for_kernels(&x), self.scales.for_lines(&x));
        let (mut values, kernels) =
            (Mat::zeros(rows.len(), self.centring.len()), self.kernels.len());
        values.col_mut(0).fill(1.0);
        self.kernels.fill(&points, 0..rows.len(), 0, values.subcols_mut(1, kernels));
        for (column, axis) in values.col_iter_mut().skip(1 + kernels).zip(&lines.0) {
            entries(column).iter_mut().zip(axis).for_each(|(own, x)| *own = LINEAR_SCALE * x);
        }
        for (column, centre) in values.col_iter_mut().zip(&self.centring) {
            entries(column).iter_mut().for_each(|value| *value -= centre);
        }
        values
    }

    /// The sum of the functions at each row, which may be negative.
    pub fn sum(&self, x: &Columns, coefficients: &[f64]) -> Result<Vec<f64>> {
        by_strips(x.rows(), |rows| {
            job::checkpoint().map(|()| product(self.at(x, rows).as_ref(), coefficients))
        })
    }
}
