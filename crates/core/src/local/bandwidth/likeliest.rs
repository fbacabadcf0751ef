//! The bandwidth for a trend beside a lagged y.

use super::search::{self, Effort, GRID_STEP, Objective, Selection};
use super::space::Space;
use crate::base::error::Result;
use crate::inference::order;
use crate::local::smooth::Smoother;
use crate::selection::likelihood::posterior_mean;

/// The likeliest bandwidths. That of a regressor like time is then averaged over its range in
/// proportion to the likelihood, since each of its degrees of freedom biases the lag's coefficient.
pub(super) fn select(
    smoother: &Smoother,
    space: &Space,
    criterion: Objective,
) -> Result<Selection> {
    let data = smoother.data();
    let mut selection = search::minimize(smoother, space, criterion, Effort::Smooth, false)?;
    let (mut point, steady) = (space.point(&selection.bandwidth), order::steady_columns(data));
    let steps = ((space.high - space.low) / GRID_STEP).round().max(1.0);
    for (coordinate, column) in space.continuous().filter(|(_, column)| steady.contains(column)) {
        let likelihood = |step: usize| {
            let mut own = point.clone();
            own[coordinate] = space.low + (space.high - space.low) * step as f64 / steps;
            let value = criterion(&space.bandwidth(&own))?.max(f64::MIN_POSITIVE);
            Ok((own[coordinate], -0.5 * (data.rows() as f64 - 1.0) * value.ln()))
        };
        point[coordinate] =
            posterior_mean(&(0..=steps as usize).map(likelihood).collect::<Result<Vec<_>>>()?);
        selection.walls[column] = None;
    }
    selection.bandwidth = space.bandwidth(&point);
    selection.criterion = criterion(&selection.bandwidth)?;
    Ok(selection)
}
