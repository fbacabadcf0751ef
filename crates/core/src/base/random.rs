//! Seeded draws from Philox4x32-10.

use std::f64::consts::TAU;

use rand_philox::Philox;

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

    /// `count` of the numbers below `total`, ascending, with every choice equally likely.
    pub fn choose(&mut self, mut count: usize, total: usize) -> Vec<usize> {
        let is_chosen = |&index: &usize| {
            let chosen = self.uniform() * ((total - index) as f64) < count as f64;
            count -= usize::from(chosen);
            chosen
        };
        (0..total).filter(is_chosen).collect()
    }
}
