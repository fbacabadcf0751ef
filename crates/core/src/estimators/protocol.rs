//! What every estimator takes and gives.

use serde::Deserialize;
use serde_json::Value;

use super::data::{Data, Variable};
use crate::base::data::{Columns, Observations};
use crate::base::diagnostics::NamedColumns;
use crate::base::error::{Error, Result};

pub trait Estimator: Send {
    fn fit(&self, data: &Data, wanted: Wanted) -> Result<Fit>;

    /// The model of an earlier fit. `self` must have that fit's tuned options.
    fn restore(&self, variables: &[Variable], saved: &Saved) -> Result<Box<dyn Model>>;

    /// A regressor whose values mark clusters in these rows, if they are otherwise independent.
    fn shared_column(&self, _data: &Observations) -> Option<usize> {
        None
    }

    /// Whether a prediction well outside the range of y counts as an extrapolation.
    fn keeps_to_range(&self) -> bool {
        false
    }
}

/// A fitted model. It owns whatever it needs.
pub trait Model: Send + Sync {
    fn at(&self, question: &Question) -> Result<Answer>;
}

/// What a fit may leave out if nobody will read it.
#[derive(Debug, Clone, Copy)]
pub struct Wanted {
    /// Those of the training rows that cost more than the fit, such as standard errors.
    pub further_columns: bool,
    pub saved: bool,
}

pub struct Fit {
    /// An object with all that is not a column.
    pub record: Value,
    /// At the training rows.
    pub columns: NamedColumns,
    pub model: Box<dyn Model>,
    pub saved: Option<Saved>,
}

/// What a model's predictions need, and no more. It is part of the format of model files.
#[derive(Default)]
pub struct Saved {
    /// The options that the fit has settled.
    pub tuned: Value,
    pub parameters: Value,
    pub rows: NamedColumns,
}

pub struct Question {
    pub x: Columns,
    /// Without them, the rows count as later than all the training rows.
    pub time_ranks: Option<Vec<usize>>,
    /// Asks a model that knows its errors for bands, even if its options did not.
    pub with_bands: bool,
}

pub struct Answer {
    pub columns: NamedColumns,
    /// The compact windows that held too few rows.
    pub widened: usize,
}

impl From<NamedColumns> for Answer {
    fn from(columns: NamedColumns) -> Self {
        Self { columns, widened: 0 }
    }
}

pub fn parse<'a, T: Deserialize<'a>>(value: &'a Value) -> Result<T> {
    T::deserialize(value).map_err(|error| Error::Malformed(error.to_string()))
}

/// One object with the entries of both. Those of the second prevail.
pub(super) fn merged(mut first: Value, second: Value) -> Value {
    if let (Some(first), Value::Object(second)) = (first.as_object_mut(), second) {
        first.extend(second);
    }
    first
}
