//! Nadaraya-Watson and local-linear regression with a product Gaussian kernel.

mod basis;
mod pass;
mod refit;
mod sample;
mod solve;
mod sums;

use rayon::prelude::*;

pub use basis::MAX_REGRESSORS;
use sample::{Query, Sample, Sorted, Targets};

use crate::context::Context;
use crate::data::{Columns, Observations};
use crate::diagnostics::{Fitted, Predicted};
use crate::error::{Result, is_positive, require, require_rows};

/// A prediction this many bandwidths from every training row is an extrapolation.
const ISOLATED_BEYOND: f64 = 4.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    NadarayaWatson,
    LocalLinear,
}

/// How sums in one regressor are computed. The choice changes the time taken, not the result.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Engine {
    Fastest,
    Direct,
    Series,
}

/// Training rows, sorted once and ready for fits at any bandwidth.
pub struct Smoother<'a> {
    sample: Sample<'a>,
    kind: Kind,
    block: usize,
    engine: Engine,
    context: &'a Context,
}

impl<'a> Smoother<'a> {
    /// The criterion leaves out the rows within `block` time steps of each row: 0 is leave-one-out.
    pub fn new(
        data: &'a Observations,
        kind: Kind,
        block: usize,
        context: &'a Context,
    ) -> Result<Self> {
        require(data.x.width() <= MAX_REGRESSORS, "the smoother takes at most three regressors")?;
        let terms = match kind {
            Kind::NadarayaWatson => 1,
            Kind::LocalLinear => data.x.width() + 1,
        };
        let mut left_out = block.saturating_mul(2).saturating_add(1);
        if data.units().count() > 1 {
            left_out = data.units().map(|unit| unit.len()).fold(0, usize::max).min(left_out);
        }
        require_rows(data.rows(), left_out.saturating_add(terms))?;
        data.check_regressors_vary()?;
        Ok(Self { sample: Sample::new(data), kind, block, engine: Engine::Fastest, context })
    }

    pub fn with_engine(self, engine: Engine) -> Self {
        Self { engine, ..self }
    }

    pub(crate) fn data(&self) -> &Observations {
        self.sample.data
    }

    pub(crate) fn context(&self) -> &Context {
        self.context
    }

    /// The mean square of y about its median: the yardstick for the criterion's rounding error.
    pub(crate) fn response_variance(&self) -> f64 {
        self.sample.y_scale.powi(2)
    }

    /// The mean squared error of predicting each row without its block.
    pub fn criterion(&self, bandwidth: &[f64]) -> Result<f64> {
        let totals = self.run(&self.query(Targets::LeavingOut(self.block), bandwidth)?)?;
        Ok(totals.squared_error / self.data().rows() as f64 * self.response_variance())
    }

    /// The fit at the training rows, and the trace of the smoother matrix.
    pub fn fit(&self, bandwidth: &[f64]) -> Result<(Fitted, f64)> {
        let totals = self.run(&self.query(Targets::Training, bandwidth)?)?;
        let values = self.restore(&self.sample.points, totals.values);
        Ok((Fitted::new(self.data(), values), totals.leverage))
    }

    /// The fit at other points: NaN where every kernel weight underflows.
    pub fn predict(&self, bandwidth: &[f64], new_rows: &Columns) -> Result<Predicted> {
        self.data().check_new_rows(Some(new_rows))?;
        let points = Sorted::new(new_rows);
        let query = self.query(Targets::New(&points), bandwidth)?;
        let values = self.restore(&points, self.run(&query)?.values);
        let is_isolated = |target| {
            self.context.checkpoint()?;
            Ok(refit::nearest(&query, target).1 > ISOLATED_BEYOND * ISOLATED_BEYOND)
        };
        let isolated: Vec<bool> =
            (0..points.len()).into_par_iter().map(is_isolated).collect::<Result<_>>()?;
        let mut extrapolated = self.data().x.outside_range(new_rows);
        for (&row, isolated) in points.rows.iter().zip(isolated) {
            extrapolated[row] |= isolated;
        }
        Ok(Predicted { values, extrapolated })
    }

    fn query<'q>(&'q self, targets: Targets<'q>, bandwidth: &[f64]) -> Result<Query<'q>> {
        let valid =
            bandwidth.len() == self.data().x.width() && bandwidth.iter().copied().all(is_positive);
        require(valid, "each regressor needs one positive bandwidth")?;
        Ok(Query::new(&self.sample, targets, bandwidth))
    }

    fn run(&self, query: &Query) -> Result<pass::Totals> {
        pass::run(query, self.kind, self.engine, self.context)
    }

    fn restore(&self, points: &Sorted, standardized: Vec<f64>) -> Vec<f64> {
        points.unsort(standardized.into_iter().map(|value| self.sample.in_response_units(value)))
    }
}
