//! The target's rows and the others, each with shares that add up to 1.

use crate::base::data::{Columns, Observations};
use crate::base::random::Random;
use crate::base::sort::gather;
use crate::inference::effective_count;

#[derive(Clone)]
pub(super) struct Side {
    pub x: Columns,
    pub shares: Vec<f64>,
}

impl Side {
    /// The rows whose y is 1, and those whose y is 0.
    pub fn both(data: &Observations) -> [Self; 2] {
        [1.0, 0.0].map(|label| {
            let rows = Vec::from_iter((0..data.rows()).filter(|&row| data.y[row] == label));
            Self::new(data.x.select(&rows), rows.iter().map(|&row| data.weight(row)).collect())
        })
    }

    pub fn new(x: Columns, mut shares: Vec<f64>) -> Self {
        let total: f64 = shares.iter().sum();
        shares.iter_mut().for_each(|own| *own /= total);
        Self { x, shares }
    }

    pub fn rows(&self) -> usize {
        self.shares.len()
    }

    /// Kish's effective sample size.
    pub fn effective_rows(&self) -> f64 {
        effective_count(self.shares.iter().copied())
    }

    /// So many rows at random, or all if there are no more.
    pub fn some(&self, count: usize, seed: u64) -> Self {
        let (mut random, mut rows) = (Random::new(seed), Vec::new());
        for row in 0..self.rows() {
            if random.uniform() * ((self.rows() - row) as f64) < (count - rows.len()) as f64 {
                rows.push(row);
            }
        }
        Self::new(self.x.select(&rows), gather(&self.shares, &rows))
    }

    pub fn variance_of_mean(&self, values: impl Iterator<Item = f64> + Clone) -> f64 {
        let mean = self.mean(values.clone());
        values.zip(&self.shares).map(|(value, share)| (share * (value - mean)).powi(2)).sum()
    }

    pub fn mean(&self, values: impl Iterator<Item = f64>) -> f64 {
        values.zip(&self.shares).map(|(value, share)| value * share).sum()
    }
}
