//! Widens a cross-validated bandwidth where the criterion's minimum is likely to be luck.

use super::rules::scott_reference;
use super::search::Selection;
use crate::base::data::Observations;
use crate::base::error::Result;
use crate::base::job;
use crate::inference::order;
use crate::local::smooth::Smoother;
use crate::optimize::{Evaluation, Wall};

/// Cross-validation charges about 2/n of the error for a degree of freedom, and prudence adds this
/// much. From a sweep over the pairs of `benchmarks/real_pairs.py`.
const SURCHARGE: f64 = 2.0;
/// A fit with so few is no rough one, and a stiffer one would risk a bias that no band corrects.
const FREE_DF: f64 = 5.0;
/// The first step passes over the bowl of a clear minimum, which it thus leaves alone. It is shorter
/// if the regressor was itself fitted to the rows, by adaptation or as an index, which flatters a
/// narrow window. From a sweep over `benchmarks/bandwidths.py` and `real_pairs.py`.
const FIRST_STEPS: [f64; 2] = [2.4, 1.6];
const STEP: f64 = 1.4;
/// A fit that is worse than the best by this share of the error ends the widening.
const HOPELESS: f64 = 0.05;

/// The held-out error of some model at a bandwidth, and roughly its degrees of freedom.
pub(crate) type Measure<'a> = &'a (dyn Fn(&[f64]) -> Result<(f64, f64)> + Sync);

pub(super) fn prudent(data: &Observations, error: f64, df: f64) -> f64 {
    error * (1.0 + SURCHARGE * (df - FREE_DF).max(0.0) / data.rows() as f64)
}

/// Takes a much smoother fit if that is nearly as good. The criterion is flat and noisy towards
/// narrow windows, where its minimum falls by chance in some samples (Hall and Marron, 1991).
pub(crate) fn preferring_smooth(
    smoother: &Smoother,
    selection: Selection,
    measure: Measure,
) -> Result<Selection> {
    let (data, columns) = (smoother.data(), smoother.data().continuous_columns());
    let highest = selection.range.map_or(0.0, |range| range.1);
    let ends = Vec::from_iter(scott_reference(data, smoother.kernel).iter().map(|h| highest * h));
    let (error, df) = measure(&selection.bandwidth)?;
    if df <= FREE_DF {
        return Ok(selection);
    }
    let mut best = (prudent(data, error, df), selection.clone());
    let hopeless = 1.0 + HOPELESS.min(HOPELESS * 1000.0 / data.rows() as f64);
    let (mut bandwidth, mut step) =
        (selection.bandwidth.clone(), FIRST_STEPS[usize::from(data.is_x_fitted)]);
    while columns.iter().any(|&column| bandwidth[column] < ends[column] * (1.0 - 1e-9)) {
        columns.iter().for_each(|&own| bandwidth[own] = ends[own].min(step * bandwidth[own]));
        step = STEP;
        job::plan(data.rows());
        let (error, df) = measure(&bandwidth)?;
        if prudent(data, error, df) > hopeless * best.0 {
            break;
        }
        if prudent(data, error, df) < best.0 {
            let mut own = selection.clone().moved_to(bandwidth.clone(), error);
            for &column in &columns {
                own.walls[column] = (bandwidth[column] == ends[column]).then_some(Wall::Upper);
            }
            best = (prudent(data, error, df), own);
        }
    }
    Ok(best.1)
}

/// A window narrower than the step of a coarse regressor gives each value its own mean, and slopes
/// that are noise.
pub(crate) fn spanning_steps(
    smoother: &Smoother,
    mut selection: Selection,
    criterion: &dyn Fn(&[f64]) -> Result<f64>,
) -> Result<Selection> {
    let (data, mut bandwidth) = (smoother.data(), selection.bandwidth.clone());
    let columns = data.continuous_columns();
    for (axis, &place) in smoother.sample.axis_order.iter().enumerate() {
        let (column, least) = (columns[place], coarse_step(smoother, axis));
        if bandwidth[column] < least {
            (bandwidth[column], selection.walls[column]) = (least, None);
        }
    }
    if bandwidth == selection.bandwidth {
        return Ok(selection);
    }
    let value = criterion(&bandwidth)?;
    Ok(selection.moved_to(bandwidth, value))
}

/// The bandwidth of the median step between values, or zero unless most rows are tied.
pub(crate) fn coarse_step(smoother: &Smoother, axis: usize) -> f64 {
    let sorted = smoother.sample.sorted(axis);
    let steps = sorted.windows(2).map(|two| two[1] - two[0]).filter(|&step| step > 0.0);
    if !(1..sorted.len() / 2).contains(&steps.clone().count()) {
        return 0.0;
    }
    let mut steps: Vec<f64> = steps.collect();
    let middle = (steps.len() - 1) / 2;
    *steps.select_nth_unstable_by(middle, f64::total_cmp).1
        * smoother.kernel.per_gaussian_bandwidth()
}

/// A narrower bandwidth for the bands of a stiff default fit along one regressor, if it needs one.
/// Cross-validation takes a curve for a line whenever its bends are hard to see, and a parabola
/// over the whole range does not correct for them. `curves` share the rows.
pub(crate) fn for_bands(smoother: &Smoother, bandwidth: &[f64], curves: usize) -> Option<Vec<f64>> {
    // In standard deviations, from a sweep over `benchmarks/coverage_of_sections.py`.
    const WIDEST: f64 = 0.4;
    const ROWS_FOR_A_CURVE: usize = 40;
    let data = smoother.data();
    let &[column] = data.continuous_columns().as_slice() else { return None };
    // The model of the errors weighs the bends of a trend itself.
    if !order::steady_columns(data).is_empty() || data.rows() < ROWS_FOR_A_CURVE * curves {
        return None;
    }
    let spread = data.covariance(data.x.column(column), data.x.column(column)).sqrt();
    let mut own = bandwidth.to_vec();
    own[column] =
        (WIDEST * spread * smoother.kernel.per_gaussian_bandwidth()).max(coarse_step(smoother, 0));
    (own[column] < bandwidth[column]).then_some(own)
}

impl Selection {
    fn moved_to(mut self, bandwidth: Vec<f64>, criterion: f64) -> Self {
        self.evaluations.push(Evaluation { point: bandwidth.clone(), value: criterion });
        Self { bandwidth, criterion, ..self }
    }
}
