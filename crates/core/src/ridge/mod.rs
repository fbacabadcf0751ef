//! Kernel ridge regression: exact, or on landmarks or random Fourier features.

pub(crate) mod basis;
mod factor;
mod features;
mod fit;
mod function;
mod holdout;
mod kernel;
mod lattice;
mod likelihood;
pub mod line;
mod map;
pub mod parts;
pub(crate) mod points;
mod problem;
mod sample;
mod solvers;
mod tile;
mod tuning;
pub(crate) mod uncertainty;

use std::sync::Arc;

use fit::Solved;
pub use fit::{RidgeFit, Tuning};
pub use function::Function;
pub(crate) use function::{Centres, Stored};
pub use holdout::Holdout;
pub use kernel::Kernel;
use points::Scaling;
use sample::Sample;
use serde::Deserialize;
pub use uncertainty::{Inference, RowColumns};

use crate::base::data::{Arrangement, Observations};
use crate::base::error::{Error, Result, require, require_rows};
use crate::base::memory::Budget;
use crate::inference::{ErrorKind, Family};
use crate::selection::repeats::distinct_rows;

/// Doubles for each row, beside its regressors: copies of y, weights, residuals and results.
const DOUBLES_PER_ROW: usize = 12;
const DOUBLES_PER_ROW_FOR_ERRORS: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Approximation {
    Fourier { count: usize, seed: u64 },
    Landmarks { count: usize, seed: u64 },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SolverChoice {
    Auto,
    Dense,
    Iterative,
}

#[derive(Debug, Clone, Copy)]
pub struct Ridge {
    pub kernel: Kernel,
    pub family: Family,
    /// Searches for γ, in place of the kernel's own.
    pub tunes_gamma: bool,
    /// Whether the kernel's γ is only the default, which a likelihood may overrule.
    pub has_usual_gamma: bool,
    /// `None` chooses the penalty by cross-validation.
    pub alpha: Option<f64>,
    /// `None` follows the dependence among the rows.
    pub holdout: Option<Holdout>,
    /// Standardize the regressors (divisor n - 1) and centre y.
    pub standardize: bool,
    pub approximation: Option<Approximation>,
    pub solver: SolverChoice,
    /// In bytes. The machine's own limits apply as well.
    pub max_memory: Option<f64>,
    /// What will be asked of the fit, which bears on its solver and memory: any standard errors,
    /// and those of many points.
    pub wants_errors: bool,
    pub wants_bands: bool,
    /// Whether the tuning that gave these settings found the errors serially correlated.
    pub found_serial: bool,
}

impl Ridge {
    /// Standardized and exact, with the penalty tuned.
    pub fn new(kernel: Kernel) -> Self {
        Self {
            kernel,
            family: Family::Gaussian,
            tunes_gamma: false,
            has_usual_gamma: false,
            alpha: None,
            holdout: None,
            standardize: true,
            approximation: None,
            solver: SolverChoice::Auto,
            max_memory: None,
            wants_errors: false,
            wants_bands: false,
            found_serial: false,
        }
    }

    pub fn fit(&self, data: &Observations) -> Result<RidgeFit> {
        self.check_settings()?;
        self.check_data(data)?;
        let may_see_copies = self.alpha.is_none()
            && self.holdout.is_none()
            && data.arrangement != Arrangement::Clustered;
        match may_see_copies.then(|| distinct_rows(data)).flatten() {
            Some(rows) => self.fit_tuned_on(&data.select(&rows), data),
            None => self.fit_unchecked(data),
        }
    }

    /// A held-out row would be predicted from its own copy, so the tuning sees one copy of each.
    fn fit_tuned_on(&self, distinct: &Observations, data: &Observations) -> Result<RidgeFit> {
        let tuned = self.without_errors().fit_unchecked(distinct)?;
        let alpha = tuned.tuning.penalty * data.rows() as f64 / distinct.rows() as f64;
        let found_serial = tuned.dependence() == ErrorKind::Hac;
        let given = Self { found_serial, ..self.at(tuned.tuning.kernel, alpha) };
        let mut fit = given.fit_unchecked(data)?;
        fit.tuning.chosen_as(&tuned.tuning);
        Ok(fit)
    }

    fn sample(&self, data: &Observations) -> Result<Sample> {
        let axes = Scaling::most_axes(data);
        let for_errors = if self.wants_errors { 6 * axes + DOUBLES_PER_ROW_FOR_ERRORS } else { 0 };
        let per_row = data.x.width() + axes + DOUBLES_PER_ROW + for_errors;
        let budget = Budget::new(self.max_memory, data.rows() as f64 * per_row as f64);
        budget.claim(0.0)?;
        Ok(Sample::new(data, self.standardize, budget))
    }

    fn fit_unchecked(&self, data: &Observations) -> Result<RidgeFit> {
        let sample = self.sample(data)?;
        match self.family {
            Family::Gaussian => RidgeFit::new(self, Arc::new(sample)),
            _ => self.by_likelihood(&sample),
        }
    }

    fn without_errors(&self) -> Self {
        Self { wants_errors: false, wants_bands: false, ..*self }
    }

    /// With nothing left to tune.
    fn at(&self, kernel: Kernel, alpha: f64) -> Self {
        Self { kernel, tunes_gamma: false, alpha: Some(alpha), ..*self }
    }

    fn is_tuned(&self) -> bool {
        self.alpha.is_none() || self.tunes_gamma
    }

    fn check_settings(&self) -> Result<()> {
        self.kernel.check()?;
        let is_penalty = |alpha: f64| alpha >= 0.0 && alpha.is_finite();
        require(self.alpha.is_none_or(is_penalty), "alpha must not be negative")?;
        require(
            !self.tunes_gamma || self.kernel != Kernel::Linear,
            "the linear kernel has no gamma",
        )?;
        let is_approximable = match self.approximation {
            Some(Approximation::Fourier { count, .. }) => {
                count > 0 && matches!(self.kernel, Kernel::Rbf { .. })
            }
            Some(Approximation::Landmarks { count, .. }) => count > 0 && self.kernel.is_definite(),
            None => true,
        };
        require(is_approximable, "this kernel has no approximation of that kind and size")?;
        let can_iterate = self.alpha != Some(0.0) && self.kernel.is_definite();
        require(
            self.solver != SolverChoice::Iterative || can_iterate,
            "the iterative solver needs a positive penalty and a definite kernel",
        )
    }

    fn check_data(&self, data: &Observations) -> Result<()> {
        let needs_two = self.standardize || self.is_tuned() || self.wants_errors;
        require_rows(data.rows(), if needs_two { 2 } else { 1 })?;
        if let (Some(Holdout::Block(half)), 1) = (self.holdout, data.units().count()) {
            require_rows(data.rows(), half.saturating_mul(2).saturating_add(2))?;
        }
        if data.arrangement == Arrangement::Clustered && data.units().count() < 2 {
            return Err(Error::SingleCluster);
        }
        if self.standardize { data.check_regressors_vary() } else { Ok(()) }
    }
}
