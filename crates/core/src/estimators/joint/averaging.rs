//! Under a link, the mean at the average control is not the average of the means.

use serde::{Deserialize, Serialize};

use crate::base::data::{AVERAGE, Columns, Observations};
use crate::inference::Family;

const BINS: usize = 128;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Averaging {
    pub family: Family,
    /// The mean shift in each of some bins of the training rows, and its share of their weight.
    bins: Vec<(f64, f64)>,
}

impl Averaging {
    /// `shifts` are what the controls add to the linear predictor of each row.
    pub fn new(family: Family, data: &Observations, shifts: &[f64]) -> Self {
        let count = if family == Family::Gaussian { 0 } else { data.rows() };
        let mut rows: Vec<usize> = (0..count).collect();
        rows.sort_by(|&a, &b| shifts[a].total_cmp(&shifts[b]));
        let bin = |rows: &[usize]| {
            let weight: f64 = rows.iter().map(|&row| data.weight(row)).sum();
            let total: f64 = rows.iter().map(|&row| data.weight(row) * shifts[row]).sum();
            (total / weight, weight / count as f64)
        };
        Self { family, bins: rows.chunks(count.div_ceil(BINS).max(1)).map(bin).collect() }
    }

    /// In each row that asks for the average, makes `eta` the link of the average mean. Returns the
    /// derivative of that change.
    pub fn apply(&self, x: &Columns, eta: &mut [f64]) -> Vec<f64> {
        let (family, last) = (self.family, x.column(x.width() - 1));
        let change = |(eta, &control): (&mut f64, &f64)| {
            if control != AVERAGE || self.bins.is_empty() {
                return 1.0;
            }
            let average = |of: fn(Family, f64) -> f64| -> f64 {
                self.bins.iter().map(|(shift, share)| share * of(family, *eta + shift)).sum()
            };
            let (mean, slope) = (average(Family::mean), average(Family::slope));
            *eta = family.link(mean);
            slope / family.slope(*eta)
        };
        eta.iter_mut().zip(last).map(change).collect()
    }
}
