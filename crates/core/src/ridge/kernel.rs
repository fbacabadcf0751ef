//! The four kernels, in scikit-learn's parameterization.

use rayon::prelude::*;

use super::linalg::Dense;
use crate::context::Context;
use crate::data::Columns;
use crate::error::{Result, is_positive, require};
use crate::simd::{Lanes, Simd, WithSimd};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kernel {
    /// `exp(-γ ‖a - b‖²)`
    Rbf { gamma: f64 },
    /// `exp(-γ ‖a - b‖₁)`
    Laplacian { gamma: f64 },
    /// `(γ ⟨a, b⟩ + coef0)^degree`
    Polynomial { gamma: f64, degree: u32, coef0: f64 },
    /// `⟨a, b⟩`
    Linear,
}

impl Kernel {
    pub fn gamma(self) -> Option<f64> {
        match self {
            Self::Rbf { gamma } | Self::Laplacian { gamma } | Self::Polynomial { gamma, .. } => {
                Some(gamma)
            }
            Self::Linear => None,
        }
    }

    pub(super) fn check(self) -> Result<()> {
        require(self.gamma().is_none_or(is_positive), "gamma must be positive")
    }

    /// The lower triangle of the kernel matrix.
    pub(super) fn matrix(self, x: &Columns, context: &Context) -> Result<Dense> {
        let mut matrix = Dense::zeros(x.rows(), x.rows());
        matrix.par_columns().enumerate().try_for_each(|(row, column)| {
            context.width.run(Fill {
                kernel: self,
                x,
                first: row,
                other: x,
                row,
                out: &mut column[row..],
            });
            context.checkpoint()
        })?;
        Ok(matrix)
    }

    /// `Σ_i dual_i k(x_i, point)` at each of the new rows.
    pub(super) fn predict(
        self,
        x: &Columns,
        dual: &[f64],
        new_rows: &Columns,
        context: &Context,
    ) -> Result<Vec<f64>> {
        let predict_row = |out: &mut Vec<f64>, row| {
            context.checkpoint()?;
            context.width.run(Fill { kernel: self, x, first: 0, other: new_rows, row, out });
            Ok(faer::RowRef::from_slice(out) * faer::ColRef::from_slice(dual))
        };
        (0..new_rows.rows()).into_par_iter().map_init(|| vec![0.0; x.rows()], predict_row).collect()
    }
}

/// Fills `out` with the kernel between the rows of `x` from `first` on and one row of `other`.
struct Fill<'a> {
    kernel: Kernel,
    x: &'a Columns,
    first: usize,
    other: &'a Columns,
    row: usize,
    out: &'a mut [f64],
}

impl WithSimd for Fill<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        self.out.fill(0.0);
        let starts = (0..self.out.len()).step_by(Lanes::<S>::COUNT);
        for axis in 0..self.x.width() {
            let column = &self.x.column(axis)[self.first..];
            let b = Lanes::splat(simd, self.other.column(axis)[self.row]);
            for start in starts.clone() {
                let (a, total) =
                    (Lanes::load(simd, &column[start..]), Lanes::load(simd, &self.out[start..]));
                let total = match self.kernel {
                    Kernel::Rbf { .. } => (a - b).mul_add(a - b, total),
                    Kernel::Laplacian { .. } => (a - b).abs() + total,
                    Kernel::Polynomial { .. } | Kernel::Linear => a.mul_add(b, total),
                };
                total.store(&mut self.out[start..]);
            }
        }
        for start in starts {
            let total = Lanes::load(simd, &self.out[start..]);
            let value = match self.kernel {
                Kernel::Rbf { gamma } | Kernel::Laplacian { gamma } => {
                    // Products of tinier entries turn subnormal in a factorization, and crawl.
                    let value = (total * Lanes::splat(simd, -gamma)).exp();
                    Lanes::splat(simd, 1e-40).below(value).keep(value)
                }
                Kernel::Polynomial { gamma, degree, coef0 } => {
                    total.mul_add(Lanes::splat(simd, gamma), Lanes::splat(simd, coef0)).powi(degree)
                }
                Kernel::Linear => total,
            };
            value.store(&mut self.out[start..]);
        }
    }
}
