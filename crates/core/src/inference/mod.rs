//! Standard errors, confidence intervals and prediction intervals for any linear estimator.

mod conformal;
mod crossed;
mod errors;
mod family;
mod long_run;
pub mod operator;
pub mod order;
mod serial;
mod student;
pub(crate) mod tally;

pub use conformal::{conformal_ends, conformal_quantile};
pub use crossed::Crossing;
pub(crate) use errors::effective_count;
pub use errors::{Carry, ErrorKind, ErrorModel, StandardError};
pub use family::Family;
pub(crate) use long_run::LongRun;
pub use long_run::usual_lags;
use serde::Deserialize;
pub use serial::{Autoregression, Decomposition, ErrorProcess, Examiner, FEWEST_ROWS, Seasons};
pub use student::{Level, p_value};

/// The intervals that a caller asks for.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
pub struct Intervals {
    pub bands: bool,
    #[serde(rename = "prediction_interval")]
    pub prediction: bool,
    /// `None` leaves the choice to `ErrorKind::suited_to`.
    #[serde(rename = "se", deserialize_with = "crate::base::option::unless_auto")]
    pub errors: Option<ErrorKind>,
    pub level: Level,
}

impl Intervals {
    pub fn are_wanted(self) -> bool {
        self.bands || self.prediction
    }
}
