//! Kernel ridge regression: exact, or on random Fourier features.

mod features;
mod kernel;
mod linalg;
mod path;
mod solve;

use features::FourierFeatures;
pub use kernel::Kernel;
use linalg::{Dense, Eigen, PANEL, product};
use path::Tuned;
use solve::{Solution, System};

use crate::context::Context;
use crate::data::{Columns, Observations, mean, variation};
use crate::diagnostics::{Fitted, Predicted};
use crate::error::{Error, Result, require, require_rows};
use crate::memory::ensure_room_for;
use crate::minimize::Wall;

#[derive(Debug, Clone, Copy)]
pub struct RandomFeatures {
    pub count: usize,
    pub seed: u64,
}

#[derive(Debug, Clone, Copy)]
pub struct Ridge {
    pub kernel: Kernel,
    /// `None` chooses the penalty by leave-one-out error.
    pub alpha: Option<f64>,
    /// Standardize the regressors (divisor n - 1) and centre y.
    pub standardize: bool,
    pub features: Option<RandomFeatures>,
}

#[derive(Debug, Clone)]
pub struct RidgeFit {
    /// One for each row, or for each random feature.
    pub coefficients: Vec<f64>,
    pub fitted: Fitted,
    pub predicted: Option<Predicted>,
    pub alpha: f64,
    pub alpha_wall: Option<Wall>,
    /// `tr K (K + αI)⁻¹`
    pub effective_df: f64,
    /// The mean squared leave-one-out error, with the scaling and centring held fixed.
    pub criterion: f64,
    pub evaluations: usize,
}

impl Ridge {
    pub fn fit(
        &self,
        data: &Observations,
        new_rows: Option<&Columns>,
        context: &Context,
    ) -> Result<RidgeFit> {
        self.check(data, new_rows)?;
        let scales: Vec<(f64, f64)> =
            data.x.iter().map(|column| self.centre_and_spread(column)).collect();
        let scaled = |rows: &Columns| {
            rows.map(|axis, column| {
                column.iter().map(|value| (value - scales[axis].0) / scales[axis].1).collect()
            })
        };
        let x = scaled(&data.x);
        let level = self.centre_and_spread(&data.y).0;
        let y: Vec<f64> = data.y.iter().map(|y| y - level).collect();

        let features = self.features.zip(self.kernel.gamma());
        let features = features.map(|(random, gamma)| {
            FourierFeatures::draw(random.count, x.width(), gamma, random.seed)
        });
        let (solution, tuned) = match &features {
            None => self.solve(System::Dual(self.kernel.matrix(&x, context)?), &y, context)?,
            Some(features) => {
                self.solve_on_features(features.map(&x, 0..x.rows(), context)?, &y, context)?
            }
        };

        let predict = |new_rows: &Columns| {
            let centred = match &features {
                None => {
                    self.kernel.predict(&x, &solution.coefficients, &scaled(new_rows), context)?
                }
                Some(features) => {
                    features.predict(&solution.coefficients, &scaled(new_rows), context)?
                }
            };
            if !centred.iter().all(|value| value.is_finite()) {
                return Err(Error::KernelOverflow);
            }
            let values = centred.iter().map(|value| level + value).collect();
            Ok(Predicted { values, extrapolated: data.x.outside_range(new_rows) })
        };
        let fitted =
            data.y.iter().zip(&solution.residuals).map(|(y, residual)| y - residual).collect();
        Ok(RidgeFit {
            predicted: new_rows.map(predict).transpose()?,
            fitted: Fitted::new(data, fitted),
            alpha: tuned.alpha,
            alpha_wall: tuned.wall,
            effective_df: solution.effective_df(),
            criterion: solution.criterion,
            evaluations: tuned.evaluations,
            coefficients: solution.coefficients,
        })
    }

    fn check(&self, data: &Observations, new_rows: Option<&Columns>) -> Result<()> {
        self.kernel.check()?;
        require(
            self.alpha.is_none_or(|alpha| alpha >= 0.0 && alpha.is_finite()),
            "alpha must not be negative",
        )?;
        if let Some(features) = self.features {
            let valid = features.count > 0 && matches!(self.kernel, Kernel::Rbf { .. });
            require(valid, "random features need the rbf kernel and a positive count")?;
        }
        data.check_new_rows(new_rows)?;
        require_rows(data.rows(), if self.standardize || self.alpha.is_none() { 2 } else { 1 })?;
        if self.standardize {
            data.check_regressors_vary()?;
        }
        ensure_room_for(self.doubles_needed(data.rows(), data.x.width()))
    }

    fn doubles_needed(&self, rows: usize, regressors: usize) -> f64 {
        let count = self.features.map_or(0, |features| features.count);
        let size = if count > 0 { rows.min(count) } else { rows };
        let features = (rows + regressors + 8) as f64 * count as f64;
        let workspace = match self.alpha {
            Some(_) => size as f64 * (PANEL * rayon::current_num_threads()) as f64,
            None if count < rows => Eigen::doubles_needed(size) + features,
            None => Eigen::doubles_needed(size),
        };
        (size as f64).powi(2) + features + workspace
    }

    fn centre_and_spread(&self, values: &[f64]) -> (f64, f64) {
        if self.standardize {
            (mean(values), (variation(values) / (values.len() - 1) as f64).sqrt())
        } else {
            (0.0, 1.0)
        }
    }

    fn solve(&self, system: System, y: &[f64], context: &Context) -> Result<(Solution, Tuned)> {
        match self.alpha {
            Some(alpha) => Ok((
                solve::at_penalty(system, y, alpha, context)?,
                Tuned { alpha, wall: None, evaluations: 0 },
            )),
            None => path::tune(system, y, context),
        }
    }

    fn solve_on_features(
        &self,
        features: Dense,
        y: &[f64],
        context: &Context,
    ) -> Result<(Solution, Tuned)> {
        if features.view().ncols() < y.len() {
            return self.solve(System::Primal(features), y, context);
        }
        let (mut solution, tuned) =
            self.solve(System::Dual(Dense::gram(features.view())), y, context)?;
        solution.coefficients = product(features.view().transpose(), &solution.coefficients);
        Ok((solution, tuned))
    }
}
