//! Standard errors, confidence intervals and prediction intervals for any linear estimator.

mod conformal;
mod errors;
mod serial;
mod student;

pub use conformal::conformal_quantile;
pub(crate) use errors::effective_count;
pub use errors::{Carry, ErrorKind, ErrorModel, StandardError};
pub(crate) use serial::is_in_time_order;
pub use serial::{Autoregression, correlation_length, is_serially_correlated};
pub use student::{Level, p_value};

/// The intervals that a caller asks for.
#[derive(Debug, Clone, Copy, Default)]
pub struct Intervals {
    pub bands: bool,
    pub prediction: bool,
    /// `None` leaves the choice to `ErrorKind::suited_to`.
    pub errors: Option<ErrorKind>,
    pub level: Level,
}
