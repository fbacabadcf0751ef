//! Takes calendar cycles out of a response before it is smoothed, and reports them beside the fit.

use super::data::Data;
use crate::base::data::Observations;
use crate::base::diagnostics::NamedColumns;
use crate::base::error::{Result, require};
use crate::inference::{Seasons, order};
use crate::local::bandwidth::scott_reference;
use crate::local::regression::KernelRegression;

/// Rounds of backfitting against regressors other than time, which may have seasons of their own.
const MOST_ROUNDS: usize = 50;
/// It ends when the seasons change by this share of their size.
const TOLERANCE: f64 = 1e-4;

pub(super) struct Adjusted {
    pub observations: Observations,
    /// At each row. Empty if no seasons were asked for.
    pub seasonal: Vec<f64>,
    /// For new rows, if the only regressor tells their time.
    pub seasons: Option<Seasons>,
}

impl Adjusted {
    pub fn new(model: &KernelRegression, data: &Data) -> Result<Self> {
        let (rows, cycles) = (&data.observations, &data.seasons);
        if cycles.is_empty() {
            return Ok(Self { observations: rows.clone(), seasonal: Vec::new(), seasons: None });
        }
        require(rows.is_in_time_order(), "seasons need rows in time order")?;
        let sizes: Vec<usize> = rows.units().map(|unit| unit.len()).collect();
        let without = |part: &[f64]| -> Vec<f64> {
            rows.y.iter().zip(part).map(|(y, own)| y - own).collect()
        };
        let (mut seasons, mut seasonal) = Seasons::fit(&rows.y, cycles, &sizes);
        for _ in 0..if order::is_trend(rows) { 0 } else { MOST_ROUNDS } {
            let smoother = model.smoother(&rows.with_y(without(&seasonal)), None)?;
            let mut pilot = scott_reference(rows, smoother.kernel);
            (0..pilot.len())
                .filter(|own| !rows.continuous_columns().contains(own))
                .for_each(|own| pilot[own] = 0.0);
            // A trend in time is left to the seasons' own moving average.
            order::steady_columns(rows).into_iter().for_each(|own| pilot[own] *= 20.0);
            let mut rest = smoother.trial(&pilot)?.residuals;
            rest.iter_mut().zip(&seasonal).for_each(|(rest, own)| *rest += own);
            let before = std::mem::take(&mut seasonal);
            (seasons, seasonal) = Seasons::fit(&rest, cycles, &sizes);
            let size = seasonal.iter().fold(0.0, |size: f64, own| size.max(own.abs()));
            if before.iter().zip(&seasonal).all(|(a, b)| (a - b).abs() <= TOLERANCE * size) {
                break;
            }
        }
        let seasons = seasons.along(rows.x.column(0), cycles);
        Ok(Self { observations: rows.with_y(without(&seasonal)), seasonal, seasons })
    }
}

/// A prediction interval is for an observation, which has its season too.
pub(super) fn add_seasonal(columns: &mut NamedColumns, seasonal: Vec<f64>) {
    for (_, end) in columns.iter_mut().filter(|(name, _)| name.starts_with("pi_")) {
        end.iter_mut().zip(&seasonal).for_each(|(end, own)| *end += own);
    }
    columns.push(("seasonal".to_owned(), seasonal));
}
