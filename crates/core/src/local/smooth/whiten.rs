//! A full bandwidth matrix `D R D`, with the bandwidths in `D` and a correlation matrix `R`.

use faer::{Mat, Side};

use crate::base::data::Observations;
use crate::base::error::{Error, Result, require};

/// Along a direction with less variance than this, the regressors differ by rounding alone.
const SMALLEST_EIGENVALUE: f64 = 1e-12;

/// A linear map of the continuous regressors, after which the kernel is a product again.
/// It holds for every bandwidth that is a multiple of the one it was made for.
#[derive(Debug, Clone)]
pub struct Whitening {
    pub correlation: Vec<Vec<f64>>,
    /// `D R^(-1/2) D⁻¹`, by rows.
    pub(super) matrix: Vec<Vec<f64>>,
    origin: Vec<f64>,
}

impl Whitening {
    /// `bandwidth` has one entry for each column. Without a `correlation`, the data's is taken.
    pub fn new(
        data: &Observations,
        bandwidth: &[f64],
        correlation: Option<Vec<Vec<f64>>>,
    ) -> Result<Self> {
        data.check_regressors_vary()?;
        let columns = data.continuous_columns();
        let x = |axis: usize| data.x.column(columns[axis]);
        let axes = 0..columns.len();
        let correlation = correlation.unwrap_or_else(|| {
            let sd: Vec<f64> = axes.clone().map(|a| data.covariance(x(a), x(a)).sqrt()).collect();
            let entry =
                |a: usize, b: usize| data.covariance(x(a.min(b)), x(a.max(b))) / (sd[a] * sd[b]);
            axes.clone().map(|a| axes.clone().map(|b| entry(a, b)).collect()).collect()
        });
        let is_row = |row: &Vec<f64>| row.len() == axes.len() && row.iter().all(|r| r.abs() < 1.1);
        let square = correlation.len() == axes.len() && correlation.iter().all(is_row);
        require(square && bandwidth.len() == data.x.width(), "the whitening does not fit x")?;

        let eigen = Mat::from_fn(axes.len(), axes.len(), |a, b| correlation[a][b])
            .self_adjoint_eigen(Side::Lower)
            .map_err(|_| Error::InaccurateDecomposition)?;
        let (vectors, values) = (eigen.U(), eigen.S());
        let distinct = axes.clone().all(|k| values[k] > SMALLEST_EIGENVALUE);
        require(distinct, "the regressors are collinear, so they cannot be whitened")?;
        let entry = |a: usize, b: usize| {
            let root: f64 =
                axes.clone().map(|k| vectors[(a, k)] * vectors[(b, k)] / values[k].sqrt()).sum();
            root * (bandwidth[columns[a]] / bandwidth[columns[b]])
        };
        Ok(Self {
            matrix: axes.clone().map(|a| axes.clone().map(|b| entry(a, b)).collect()).collect(),
            origin: axes.clone().map(|axis| data.mean(x(axis))).collect(),
            correlation,
        })
    }

    pub(super) fn apply(&self, x: &[&[f64]]) -> Vec<Vec<f64>> {
        let mixed = |factors: &[f64], row: usize| -> f64 {
            (0..x.len()).map(|axis| factors[axis] * (x[axis][row] - self.origin[axis])).sum()
        };
        let column = |factors: &Vec<f64>| (0..x[0].len()).map(|row| mixed(factors, row)).collect();
        self.matrix.iter().map(column).collect()
    }
}
