//! Rows as the engines read them: sorted along the first continuous regressor.

use std::ops::Range;

use super::basis::Point;
use crate::base::sort::ascending;
pub(crate) use crate::base::sort::gather;

pub(crate) struct Points {
    /// At least one axis. A model with only discrete regressors has one of zeros.
    pub x: Vec<Vec<f64>>,
    pub discrete: Vec<Vec<f64>>,
    /// The original row of each point.
    pub rows: Vec<usize>,
    /// The rank of each point in time. Only a one-sided fit has them.
    pub stamps: Vec<usize>,
}

impl Points {
    pub fn sorted(x: &[&[f64]], discrete: &[&[f64]], stamps: &[usize]) -> Self {
        let rows = ascending(x[0], |a, b| a.cmp(&b));
        Self {
            x: x.iter().map(|column| gather(column, &rows)).collect(),
            discrete: discrete.iter().map(|column| gather(column, &rows)).collect(),
            stamps: if stamps.is_empty() { Vec::new() } else { gather(stamps, &rows) },
            rows,
        }
    }

    /// These points, in the order given. It uses no threads, so it may run under a lock.
    pub fn select(&self, chosen: &[usize]) -> Self {
        fn pick<T: Copy>(values: &[T], chosen: &[usize]) -> Vec<T> {
            chosen.iter().filter_map(|&index| values.get(index).copied()).collect()
        }
        Self {
            x: self.x.iter().map(|column| pick(column, chosen)).collect(),
            discrete: self.discrete.iter().map(|column| pick(column, chosen)).collect(),
            rows: pick(&self.rows, chosen),
            stamps: pick(&self.stamps, chosen),
        }
    }

    /// The positions and the points in the order of time. It uses no threads either.
    pub fn by_stamp(&self) -> (Vec<usize>, Self) {
        let mut keyed: Vec<(usize, usize)> = self.stamps.iter().copied().zip(0..).collect();
        keyed.sort_unstable();
        let order: Vec<usize> = keyed.into_iter().map(|(_, position)| position).collect();
        let points = self.select(&order);
        (order, points)
    }

    /// The positions, in ascending order, of each combination of the discrete regressors.
    pub fn cells(&self) -> Vec<Vec<usize>> {
        let mut cells = std::collections::BTreeMap::<Vec<u64>, Vec<usize>>::new();
        for index in 0..self.len() {
            let levels = self.discrete.iter().map(|column| column[index].to_bits());
            cells.entry(levels.collect()).or_default().push(index);
        }
        cells.into_values().collect()
    }

    /// At most `count` positions, evenly spread.
    pub fn spread(&self, count: usize) -> Vec<usize> {
        let count = count.min(self.len());
        (0..count).map(|step| (2 * step + 1) * self.len() / (2 * count)).collect()
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    #[inline(always)]
    pub fn point(&self, index: usize) -> Point {
        let at = |axis: usize| self.x.get(axis).map_or(0.0, |column| column[index]);
        [at(0), at(1), at(2)]
    }

    pub fn coincide(&self, a: usize, b: usize) -> bool {
        self.x.iter().chain(&self.discrete).all(|column| column[a] == column[b])
    }

    /// The points within `distance` of `low..=high` on the first axis.
    #[inline]
    pub fn near(&self, low: f64, high: f64, distance: f64) -> Range<usize> {
        let x = &self.x[0];
        x.partition_point(|&value| low - value > distance)
            ..x.partition_point(|&value| value - high <= distance)
    }

    /// Puts one value per row in the order of the points.
    pub fn sort<T: Copy + Send + Sync>(&self, by_row: &[T]) -> Vec<T> {
        gather(by_row, &self.rows)
    }

    /// Puts one value per point back in the original row order.
    pub fn unsort<T: Copy + Default>(&self, values: impl IntoIterator<Item = T>) -> Vec<T> {
        let mut unsorted = vec![T::default(); self.len()];
        for (&row, value) in self.rows.iter().zip(values) {
            unsorted[row] = value;
        }
        unsorted
    }
}
