//! The training rows as the solvers see them.
//!
//! Weights enter once, here: with `S` the diagonal matrix of their square roots, every solver
//! works on `S K S` and `S y`, and its residuals are `S` times the user's.

use std::ops::Range;
use std::sync::Arc;

use super::points::{Points, Scaling, weighted_mean};
use crate::base::data::Observations;
use crate::base::memory::Budget;
use crate::linalg::matrix::{STRIP, pieces};

pub(crate) struct Sample {
    pub data: Observations,
    pub budget: Arc<Budget>,
    pub scaling: Scaling,
    pub x: Arc<Points>,
    /// What was subtracted from y.
    pub level: f64,
    pub y: Vec<f64>,
    /// The square roots of the weights.
    pub roots: Vec<f64>,
}

impl Sample {
    pub fn new(data: &Observations, standardize: bool, budget: Budget) -> Self {
        let scaling = Scaling::new(data, standardize);
        let level = if standardize { weighted_mean(data, |row| data.y[row]) } else { 0.0 };
        Self::of(data, level, Arc::new(scaling.apply(&data.x)), scaling, Arc::new(budget))
    }

    /// The same points with another response and other weights.
    pub fn working(&self, data: &Observations, level: f64) -> Self {
        Self::of(data, level, Arc::clone(&self.x), self.scaling.clone(), Arc::clone(&self.budget))
    }

    fn of(
        data: &Observations,
        level: f64,
        x: Arc<Points>,
        scaling: Scaling,
        budget: Arc<Budget>,
    ) -> Self {
        let roots: Vec<f64> = (0..data.rows()).map(|row| data.weight(row).sqrt()).collect();
        let y = data.y.iter().zip(&roots).map(|(y, root)| root * (y - level)).collect();
        Self { data: data.clone(), budget, scaling, x, level, y, roots }
    }

    pub fn rows(&self) -> usize {
        self.y.len()
    }

    pub fn is_weighted(&self) -> bool {
        self.data.weights.is_some()
    }

    pub fn strips(&self) -> Vec<Range<usize>> {
        pieces(0..self.rows(), STRIP).collect()
    }

    /// `S values`
    pub fn rooted(&self, values: &[f64]) -> Vec<f64> {
        values.iter().zip(&self.roots).map(|(value, root)| value * root).collect()
    }

    /// From a solver's residuals to the user's.
    pub fn unweighted(&self, residuals: &[f64]) -> Vec<f64> {
        residuals.iter().zip(&self.roots).map(|(residual, root)| residual / root).collect()
    }
}
