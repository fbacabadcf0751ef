//! Everything that can stop a computation.

use serde::Serialize;

/// Squares of values up to this size, summed over any number of rows, stay finite.
pub const LARGEST_VALUE: f64 = 1e100;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, Clone, PartialEq, Serialize, thiserror::Error)]
#[serde(tag = "code", content = "details", rename_all = "snake_case")]
pub enum Error {
    #[error("insufficient data: {rows} observations, at least {required} required")]
    InsufficientData { rows: usize, required: usize },
    #[error("regressor {column} is constant")]
    ConstantRegressor { column: usize },
    #[error("the response is constant in the rows used")]
    ConstantResponse,
    #[error("the response has the value {value}, which its family does not allow")]
    ImpossibleResponse { value: f64 },
    #[error("all the rows used are in a single cluster")]
    SingleCluster,
    #[error("a prediction interval at this level needs at least {required} rows, not {rows}")]
    TooFewRowsForLevel { rows: usize, required: usize },
    #[error("regressor {column} is a function of the smoothed regressors")]
    ExplainedTerm { column: usize },
    #[error(
        "the fixed effects, the controls and the other terms leave nothing of regressor {column}"
    )]
    AbsorbedTerm { column: usize, level: Option<f64>, is_alone: bool },
    #[error("the curve is too flexible to be told from the fixed effects and the controls")]
    InseparableEffects,
    #[error("regressors {columns:?} are collinear")]
    CollinearTerms { columns: Vec<usize> },
    #[error("regressors {columns:?} determine one another")]
    DependentTerms { columns: Vec<usize> },
    #[error("the terms of regressors {columns:?} did not converge")]
    UnsettledTerms { columns: Vec<usize> },
    #[error("the bandwidth of regressor {column} must be at least {least}")]
    NarrowBandwidth { column: usize, least: f64 },
    #[error("the degrees of freedom must be from {least} to {most}")]
    UnreachableDf { least: f64, most: f64 },
    #[error("no regressor of the index is continuous")]
    DiscreteIndex,
    #[error("the cutoff is outside the running variable's range, {low} to {high}")]
    CutoffOutside { low: f64, high: f64 },
    #[error("no row is on the {side} of the cutoff")]
    EmptySide { side: &'static str },
    #[error("{found} distinct values are near the cutoff on its {side}, and {needed} are needed")]
    TooFewValues { side: &'static str, found: usize, needed: usize, bandwidth: Option<f64> },
    #[error("the treatment does not change at the cutoff")]
    NoFirstStage,
    #[error("the response has no noise near the cutoff, so no bandwidth can be chosen")]
    NoNoise,
    #[error("variable {column} has the value {value}, which is outside its support")]
    OutsideSupport { column: usize, value: f64 },
    #[error(
        "the target has {target} rows and the rest {others}, and each needs at least {required}"
    )]
    TooFewToCompare { target: usize, others: usize, required: usize },
    #[error("values must be finite and at most {LARGEST_VALUE:e} in size")]
    ValueOutOfRange,
    #[error("the kernel matrix overflows")]
    KernelOverflow,
    #[error("the penalized kernel matrix is not positive definite")]
    NotPositiveDefinite,
    #[error("the eigendecomposition failed its accuracy check")]
    InaccurateDecomposition,
    #[error("the job needs about {needed} bytes of memory and {available} are available")]
    OutOfMemory { needed: f64, available: f64 },
    #[error("the iterative solver did not converge in {iterations} iterations")]
    NotConverged { iterations: usize },
    #[error("an exact fit takes at most {limit} rows, and there are {rows}")]
    TooManyRowsForExact { rows: usize, limit: usize },
    #[error("exact standard errors at {targets} points are beyond the iterative solver")]
    TooManyTargets { targets: usize },
    #[error("{0}")]
    InvalidArgument(&'static str),
    #[error("options or a saved model are malformed: {0}")]
    Malformed(String),
    #[error("the computation was cancelled")]
    Cancelled,
}

pub(crate) fn require(condition: bool, rule: &'static str) -> Result<()> {
    condition.then_some(()).ok_or(Error::InvalidArgument(rule))
}

pub(crate) fn require_rows(rows: usize, required: usize) -> Result<()> {
    if rows < required {
        return Err(Error::InsufficientData { rows, required });
    }
    Ok(())
}

pub(crate) fn is_positive(value: f64) -> bool {
    value > 0.0 && value.is_finite()
}
