//! The functions that a ratio is a sum of: a constant, the regressors, and kernels about some rows.

use std::ops::Range;
use std::sync::Arc;

use faer::Mat;

use crate::base::data::Columns;
use crate::base::error::Result;
use crate::base::job;
use crate::linalg::matrix::{by_strips, entries, product};
use crate::ridge::Kernel;
use crate::ridge::basis::Basis;
use crate::ridge::points::Scaling;

/// With more columns than this, the regressors enter through the kernels alone.
const MOST_LINEAR_TERMS: usize = 500;
/// The regressors are so many times as large, which spares them most of the penalty.
const LINEAR_SCALE: f64 = 10.0;

pub(super) struct Features {
    pub scaling: Scaling,
    kernels: Basis,
    /// What is taken off each function but the constant, so that its sums keep their digits.
    pub centring: Vec<f64>,
}

impl Features {
    pub fn new(scaling: &Scaling, landmarks: &Columns, gamma: f64) -> Self {
        let centres = Arc::new(scaling.apply(landmarks));
        let kernels = Basis::Kernel { kernel: Kernel::Rbf { gamma }, centres };
        let centring = vec![0.0; Self::count(scaling, landmarks.rows())];
        Self { scaling: scaling.clone(), kernels, centring }
    }

    pub fn count(scaling: &Scaling, landmarks: usize) -> usize {
        let axes = scaling.axes.len();
        1 + landmarks + if axes <= MOST_LINEAR_TERMS { axes } else { 0 }
    }

    /// A row for each of `rows`. The constant is the first column.
    pub fn at(&self, x: &Columns, rows: Range<usize>) -> Mat<f64> {
        let points = self.scaling.apply(&x.map(|_, column| column[rows.clone()].to_vec()));
        let (mut values, kernels) =
            (Mat::zeros(rows.len(), self.centring.len()), self.kernels.len());
        values.col_mut(0).fill(1.0);
        self.kernels.fill(&points, 0..rows.len(), 0, values.subcols_mut(1, kernels));
        for (column, axis) in values.col_iter_mut().skip(1 + kernels).zip(&points.0) {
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
