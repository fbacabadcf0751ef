//! A model at settled tuning on a least-squares problem, which under a link is a working one.

use std::sync::Arc;

use super::nuisance::Nuisance;
use super::smoothing::{Left, Named, Problem, Purpose};
use super::solve::Joint;
use crate::base::data::Observations;
use crate::base::error::Result;
use crate::estimators::linear::terms::{Term, smoothed_part};
use crate::estimators::linear::{Lost, Sandwich};
use crate::inference::ErrorKind;

/// The model's own regressors come first, then so many controls, and then the absorbed factors.
#[derive(Clone, Copy)]
pub(crate) struct Widths {
    pub own: usize,
    pub controls: usize,
}

#[derive(Clone)]
pub(crate) struct Setting {
    pub model: Named,
    pub widths: Widths,
    pub data: Observations,
    pub nuisance: Arc<Nuisance>,
    pub left: Left,
    pub information: f64,
}

impl Widths {
    pub fn of_controls(self) -> std::ops::Range<usize> {
        self.own..self.own + self.controls
    }
}

impl Setting {
    pub fn new(model: Named, widths: Widths, data: &Observations, left: Left) -> Result<Self> {
        let terms = Term::each(data, widths.of_controls())?;
        let nuisance = Nuisance::new(data, terms, widths.of_controls().end..data.x.width())?;
        Ok(Self {
            model,
            widths,
            data: data.clone(),
            nuisance: nuisance.into(),
            left,
            information: 1.0,
        })
    }

    /// For other weights and another response.
    pub fn on(&self, data: &Observations, information: f64) -> Result<Self> {
        let is_same = Arc::ptr_eq(&data.y, &self.data.y);
        let own = if is_same {
            self.clone()
        } else {
            Self::new(self.model.clone(), self.widths, data, self.left)?
        };
        Ok(Self { information, ..own })
    }

    pub fn with(&self, tuning: &serde_json::Value) -> Self {
        Self { model: self.model.with(tuning), ..self.clone() }
    }

    pub fn own(&self) -> Result<Observations> {
        smoothed_part(&self.data, self.widths.own)
    }

    pub fn problem(&self) -> Result<Problem<'_>> {
        let Self { data, nuisance, left, information, .. } = self;
        Ok(Problem {
            whole: data,
            own: self.own()?,
            nuisance,
            left: *left,
            information: *information,
        })
    }

    pub fn joint(&self, purpose: Purpose) -> Result<Joint> {
        self.model.smoothing()?.joint(&self.problem()?, purpose)
    }

    /// From the residuals of a fit with `df` degrees of freedom beside its fixed effects.
    pub fn errors(&self, residuals: &[f64], df: f64, kind: Option<ErrorKind>) -> Result<Sandwich> {
        let in_time = self.model.smoothing()?.df_in_time(&self.own()?, df)?;
        self.errors_of(residuals, (df, in_time), kind)
    }

    /// Effects for stretches of one series leave residuals that no stationary process has, so the
    /// stretches are then clusters.
    pub fn errors_of(
        &self,
        residuals: &[f64],
        (df, in_time): (f64, f64),
        kind: Option<ErrorKind>,
    ) -> Result<Sandwich> {
        let (absorbed, nested) = self.nuisance.freedom();
        let lost = Lost { all: df + absorbed, nested, in_time };
        let is_open = self.data.is_in_time_order()
            && self.data.units().count() == 1
            && kind.is_none_or(|own| own == ErrorKind::Cluster);
        let Some(sizes) = self.nuisance.factors.stretches().filter(|_| is_open) else {
            return Sandwich::of_residuals(&self.data, residuals, lost, kind);
        };
        let lost = Lost { nested: sizes.len() as f64 - 1.0, ..lost };
        let data = self.data.clone().with_units(&sizes)?;
        Sandwich::of_residuals(&data, residuals, lost, Some(ErrorKind::Cluster))
    }
}
