//! Seeded draws from Philox4x32-10.

use std::f64::consts::TAU;

use rand_philox::Philox;

use super::data::Columns;
use rayon::prelude::*;

pub(crate) struct Random(Philox);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(Philox::new([seed as u32, (seed >> 32) as u32], 0))
    }

    /// In `[0, 1)`.
    pub fn uniform(&mut self) -> f64 {
        (self.0.next_u64() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// Box and Muller's transform.
    pub fn normal(&mut self) -> f64 {
        (-2.0 * (1.0 - self.uniform()).ln()).sqrt() * (TAU * self.uniform()).cos()
    }
}

/// `count` rows at random, drawn by their values, so that the order of the rows has no say.
pub(crate) fn drawn_rows(x: &Columns, count: usize, seed: u64) -> Vec<usize> {
    let lot = |row: usize| {
        let mix = |key: u64, column: &[f64]| Random::new(key ^ column[row].to_bits()).0.next_u64();
        (x.iter().fold(Random::new(seed).0.next_u64(), mix), row)
    };
    let mut lots: Vec<(u64, usize)> = (0..x.rows()).into_par_iter().map(lot).collect();
    lots.par_sort_unstable();
    lots.dedup_by_key(|(lot, _)| *lot);
    lots.into_iter().take(count).map(|(_, row)| row).collect()
}
