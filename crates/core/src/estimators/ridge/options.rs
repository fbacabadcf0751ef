//! The options of ridge, and those that KRLS shares with it.

use serde::Deserialize;

use crate::base::option::OrAuto;
use crate::inference::{Family, Intervals};
use crate::ridge::{Approximation, Holdout, Kernel, Ridge, SolverChoice};
use crate::selection::default_block;

#[derive(Clone, Deserialize)]
pub struct KernelRidge {
    pub(crate) alpha: OrAuto<f64>,
    pub(crate) alpha_method: Criterion,
    pub(crate) kernel: KernelName,
    /// `None` is one over the number of regressors.
    pub(crate) gamma: Option<OrAuto<f64>>,
    pub(crate) degree: u32,
    pub(crate) coef0: f64,
    pub(crate) raw: bool,
    pub(crate) posterior_sd: bool,
    #[serde(flatten)]
    pub(crate) solving: Solving,
}

#[derive(Clone, Deserialize)]
pub(crate) struct Solving {
    pub family: Family,
    block: Option<usize>,
    solver: SolverChoice,
    pub rff_features: Option<usize>,
    landmarks: Option<usize>,
    seed: u64,
    max_memory: Option<f64>,
    found_serial: bool,
    /// In place of the mean of y, where that was estimated beside fixed effects or controls.
    pub intercept: Option<f64>,
    #[serde(flatten)]
    intervals: Intervals,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum KernelName {
    Rbf,
    Laplacian,
    Polynomial,
    Linear,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Criterion {
    Auto,
    LooCv,
    Gcv,
    BlockCv,
}

impl KernelRidge {
    /// For a sample of this size.
    pub fn ridge(&self, rows: usize, regressors: usize) -> Ridge {
        let Solving { seed, intervals, .. } = self.solving;
        let fourier = self.solving.rff_features.map(|count| Approximation::Fourier { count, seed });
        let landmarks =
            self.solving.landmarks.map(|count| Approximation::Landmarks { count, seed });
        let gamma = self.gamma.and_then(OrAuto::given).unwrap_or(1.0 / regressors as f64);
        let block = self.solving.block.unwrap_or_else(|| default_block(rows));
        Ridge {
            kernel: match self.kernel {
                KernelName::Rbf => Kernel::Rbf { gamma },
                KernelName::Laplacian => Kernel::Laplacian { gamma },
                KernelName::Linear => Kernel::Linear,
                KernelName::Polynomial => {
                    Kernel::Polynomial { gamma, degree: self.degree, coef0: self.coef0 }
                }
            },
            family: self.solving.family,
            tunes_gamma: self.gamma == Some(OrAuto::Auto),
            has_usual_gamma: self.gamma.is_none() && matches!(self.kernel, KernelName::Rbf),
            alpha: self.alpha.given(),
            holdout: match self.alpha_method {
                Criterion::Auto => None,
                Criterion::LooCv => Some(Holdout::Row),
                Criterion::Gcv => Some(Holdout::Generalized),
                Criterion::BlockCv => Some(Holdout::Block(block)),
            },
            standardize: !self.raw,
            approximation: fourier.or(landmarks),
            solver: self.solving.solver,
            max_memory: self.solving.max_memory,
            found_serial: self.solving.found_serial,
            wants_errors: intervals.bands,
            wants_bands: intervals.bands || self.posterior_sd,
        }
    }

    pub(crate) fn intervals(&self) -> Intervals {
        self.solving.intervals
    }

    pub(crate) fn has_further_columns(&self) -> bool {
        self.intervals().are_wanted() || self.posterior_sd
    }
}
