//! The training rows as the engines read them, and the question that one pass asks of them.

use std::ops::Range;

use rayon::prelude::*;

use super::basis::MAX_REGRESSORS;
use crate::data::{Columns, Observations, extent};

/// A local spread below this share of the bandwidth, or of the range if smaller, counts as a tie.
const TIED_SPREAD: f64 = 1e-12;

/// Points in order of their first coordinate.
pub(super) struct Sorted {
    pub x: Columns,
    /// The original row of each point.
    pub rows: Vec<usize>,
}

impl Sorted {
    pub fn new(x: &Columns) -> Self {
        let mut keyed: Vec<(f64, usize)> = x.column(0).iter().copied().zip(0..).collect();
        keyed.par_sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        let rows: Vec<usize> = keyed.iter().map(|&(_, row)| row).collect();
        let x = x.map(|axis, column| match axis {
            0 => keyed.iter().map(|&(value, _)| value).collect(),
            _ => gather(column, &rows),
        });
        Self { x, rows }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Puts one value per sorted point back in the original row order.
    pub fn unsort<T: Copy + Default>(&self, values: impl IntoIterator<Item = T>) -> Vec<T> {
        let mut unsorted = vec![T::default(); self.len()];
        for (&row, value) in self.rows.iter().zip(values) {
            unsorted[row] = value;
        }
        unsorted
    }
}

fn gather(values: &[f64], rows: &[usize]) -> Vec<f64> {
    rows.par_iter().with_min_len(1 << 14).map(|&row| values[row]).collect()
}

pub(super) struct Sample<'a> {
    pub data: &'a Observations,
    pub points: Sorted,
    /// The standardized response, in the order of `points`.
    pub y: Vec<f64>,
    /// The standardized response, in time order.
    pub y_in_time: Vec<f64>,
    pub y_centre: f64,
    pub y_scale: f64,
    ranges: Vec<f64>,
}

impl<'a> Sample<'a> {
    pub fn new(data: &'a Observations) -> Self {
        let points = Sorted::new(&data.x);
        // About the median, one wild response costs the other rows no digits.
        let mut y_in_time = data.y.clone();
        let y_centre = *y_in_time.select_nth_unstable_by(data.rows() / 2, f64::total_cmp).1;
        let squares: f64 = data.y.iter().map(|y| (y - y_centre).powi(2)).sum();
        let y_scale = (squares / data.rows() as f64).sqrt().max(1e-150);
        for (standardized, y) in y_in_time.iter_mut().zip(&data.y) {
            *standardized = (y - y_centre) / y_scale;
        }
        let ranges = data.x.iter().map(extent).map(|(low, high)| high - low).collect();
        Self {
            data,
            y: gather(&y_in_time, &points.rows),
            points,
            y_in_time,
            y_centre,
            y_scale,
            ranges,
        }
    }

    pub fn in_response_units(&self, standardized: f64) -> f64 {
        self.y_centre + self.y_scale * standardized
    }
}

/// Where a pass fits, and which rows each fit may use.
#[derive(Clone, Copy)]
pub(super) enum Targets<'a> {
    /// At the training rows, from all rows.
    Training,
    /// At the training rows, each without the rows within this many time steps.
    LeavingOut(usize),
    /// At other points, from all rows.
    New(&'a Sorted),
}

pub(super) struct Query<'a> {
    pub sample: &'a Sample<'a>,
    pub targets: Targets<'a>,
    pub inverse_bandwidth: [f64; MAX_REGRESSORS],
    /// Per axis, the local variance in bandwidth units below which points count as tied.
    pub tied_variance: [f64; MAX_REGRESSORS],
}

impl<'a> Query<'a> {
    pub fn new(sample: &'a Sample<'a>, targets: Targets<'a>, bandwidth: &[f64]) -> Self {
        let mut inverse_bandwidth = [0.0; MAX_REGRESSORS];
        let mut tied_variance = [0.0; MAX_REGRESSORS];
        for (axis, (&h, &range)) in bandwidth.iter().zip(&sample.ranges).enumerate() {
            // Beyond these limits no weight changes in double precision, but powers would overflow.
            let inverse = 1.0 / h.clamp(1e-40 * range, 1e10 * range);
            inverse_bandwidth[axis] = inverse;
            tied_variance[axis] = (TIED_SPREAD * (range * inverse).min(1.0)).powi(2);
        }
        Self { sample, targets, inverse_bandwidth, tied_variance }
    }

    #[inline(always)]
    pub fn target_points(&self) -> &'a Sorted {
        match self.targets {
            Targets::New(points) => points,
            _ => &self.sample.points,
        }
    }

    /// The original rows that the fit at this target must not use.
    #[inline(always)]
    pub fn left_out(&self, target: usize) -> Range<usize> {
        match self.targets {
            Targets::LeavingOut(half_width) => {
                self.sample.data.block_around(self.sample.points.rows[target], half_width)
            }
            _ => 0..0,
        }
    }

    /// The sorted training points within `reach` bandwidths of `low..=high` on the first axis.
    #[inline]
    pub fn window(&self, low: f64, high: f64, reach: f64) -> Range<usize> {
        let x = self.sample.points.x.column(0);
        let distance = reach / self.inverse_bandwidth[0];
        x.partition_point(|&value| low - value > distance)
            ..x.partition_point(|&value| value - high <= distance)
    }
}
