//! The rows on one side of the cutoff, nearest first, so that every window is a first part of them.

use rayon::prelude::*;

use crate::base::data::{Arrangement, Observations, extent};
use crate::base::error::{Error, Result};
use crate::local::smooth::Kernel;

/// Distances that differ by less than this share are equal but for rounding.
pub const ROUNDING: f64 = 1.0 / (1u64 << 26) as f64;

/// The left, and then the right.
pub type Pair<T> = [T; 2];

pub struct Side {
    /// -1 on the left, and 1 on the right, which has the rows at the cutoff itself.
    pub sign: f64,
    /// Their places in the data.
    pub rows: Vec<usize>,
    /// From the cutoff, in multiples of `unit`.
    pub distances: Vec<f64>,
    /// A power of two near the greatest distance, so that high powers of distances stay finite.
    pub unit: f64,
    pub weights: Vec<f64>,
    /// Each row's cluster, if there are clusters.
    pub clusters: Vec<usize>,
    pub distinct: usize,
}

impl Side {
    /// The running variable is the first column. Rows nearer than `donut` are on neither side.
    pub fn both(data: &Observations, cutoff: f64, donut: f64) -> Result<Pair<Self>> {
        let x = data.x.column(0);
        let (low, high) = extent(x);
        if !(low..=high).contains(&cutoff) {
            return Err(Error::CutoffOutside { low, high });
        }
        let unit = (cutoff - low).max(high - cutoff).max(f64::MIN_POSITIVE).log2().ceil().exp2();
        let clusters: Vec<usize> = (data.units().enumerate())
            .filter(|_| data.arrangement == Arrangement::Clustered)
            .flat_map(|(label, rows)| rows.map(move |_| label))
            .collect();
        let of_sign = |sign: f64| {
            let mut keyed: Vec<(f64, usize)> = (0..x.len())
                .filter(|&row| (x[row] >= cutoff) == (sign > 0.0))
                .map(|row| ((x[row] - cutoff).abs(), row))
                .filter(|&(distance, _)| distance >= donut * (1.0 - ROUNDING))
                .collect();
            // Ties go by their other values, so that shuffling the rows changes no digit.
            let values = |row: usize| {
                [data.y[row], data.weight(row)]
                    .into_iter()
                    .chain(data.x.iter().map(move |x| x[row]))
            };
            // The bits of a distance ascend with it.
            keyed.par_sort_unstable_by_key(|own| own.0.to_bits());
            for tie in keyed.chunk_by_mut(|a, b| a.0 == b.0).filter(|tie| tie.len() > 1) {
                tie.sort_unstable_by(|a, b| {
                    values(a.1).partial_cmp(values(b.1)).unwrap_or(a.1.cmp(&b.1))
                });
            }
            let (distances, rows): (Vec<f64>, Vec<usize>) =
                keyed.into_iter().map(|(distance, row)| (distance / unit, row)).unzip();
            Self {
                sign,
                weights: rows.iter().map(|&row| data.weight(row)).collect(),
                clusters: rows.iter().filter_map(|&row| clusters.get(row).copied()).collect(),
                distinct: distances.chunk_by(|a, b| a == b).count(),
                rows,
                distances,
                unit,
            }
        };
        let sides: Pair<Self> = rayon::join(|| of_sign(-1.0), || of_sign(1.0)).into();
        match sides.iter().find(|side| side.rows.is_empty()) {
            Some(side) => Err(Error::EmptySide { side: side.name() }),
            None => Ok(sides),
        }
    }

    pub fn name(&self) -> &'static str {
        if self.sign < 0.0 { "left" } else { "right" }
    }

    /// From a value for each row of the data.
    pub fn gather(&self, values: &[f64]) -> Vec<f64> {
        self.rows.iter().map(|&row| values[row]).collect()
    }

    /// The rows that have some weight.
    pub fn within(&self, kernel: Kernel, bandwidth: f64) -> usize {
        self.distances.partition_point(|distance| kernel.weight(distance / bandwidth) > 0.0)
    }

    /// The distinct distances, ascending.
    pub fn values(&self, rows: usize) -> impl Iterator<Item = f64> {
        self.distances[..rows].chunk_by(|a, b| a == b).map(|tie| tie[0])
    }

    /// The distance of the `count`th distinct value, or else of the last.
    pub fn reach(&self, count: usize) -> f64 {
        self.values(self.rows.len()).take(count).last().unwrap_or(0.0)
    }

    pub fn farthest(&self) -> f64 {
        self.distances[self.distances.len() - 1]
    }

    /// Whether at least a fifth of the rows repeat another's value.
    pub fn has_mass_points(&self) -> bool {
        1.0 - self.distinct as f64 / self.rows.len() as f64 >= 0.2
    }

    /// Among the first `rows`. It is 0 without clusters.
    pub fn count_clusters(&self, rows: usize) -> usize {
        let mut seen = vec![false; self.clusters.iter().max().map_or(0, |last| last + 1)];
        let labels = self.clusters.iter().take(rows);
        labels.filter(|&&label| !std::mem::replace(&mut seen[label], true)).count()
    }
}

/// The results of both sides, or the left one's error first.
pub fn each_side<T: Send>(of: impl Fn(usize) -> Result<T> + Sync) -> Result<Pair<T>> {
    let (left, right) = rayon::join(|| of(0), || of(1));
    Ok([left?, right?])
}
