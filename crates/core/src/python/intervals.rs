//! `IntervalSettings` of `kernelts.models.intervals`.

use pyo3::prelude::*;

use crate::error::{Result, require};
use crate::inference::{ErrorKind, Intervals, Level};

#[derive(FromPyObject)]
pub struct IntervalSettings {
    bands: bool,
    prediction_interval: bool,
    se: String,
    level: f64,
}

impl IntervalSettings {
    pub fn checked(&self) -> Result<Intervals> {
        let errors = ErrorKind::ALL.into_iter().find(|kind| kind.name() == self.se);
        require(errors.is_some() || self.se == "auto", "unknown kind of standard error")?;
        Ok(Intervals {
            bands: self.bands,
            prediction: self.prediction_interval,
            errors,
            level: Level::new(self.level)?,
        })
    }
}
