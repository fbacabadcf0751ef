//! The variance of a weighted sum of an outcome, over one side of the cutoff or both.

use serde::{Deserialize, Serialize};

use super::polynomial::{Polynomial, weighted_sum};
use super::side::ROUNDING;
use crate::base::error::{Error, Result};
use crate::inference::ErrorModel;

/// A row is compared with the mean of this many others, and of any that are just as near.
const NEIGHBOURS: usize = 3;

/// The standard errors that a user can ask for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Errors {
    Auto,
    /// From nearest neighbours.
    Robust,
    Hc0,
    Hc1,
    Hc2,
    Hc3,
    Hac,
    Cluster,
}

pub enum Noise {
    /// Rows or clusters are independent, and so are the two sides.
    Local(Errors),
    /// The errors of one outcome, in all the rows of the data.
    Dependent(Box<ErrorModel>),
}

/// One side's part in a sum.
pub struct Part<'a> {
    /// It gives the residuals, and covers the rows that have `weights`.
    pub fit: &'a Polynomial<'a>,
    pub weights: &'a [f64],
    pub outcome: &'a [f64],
}

/// Uncorrelated parts of a sum's error.
pub struct Scores {
    values: Vec<f64>,
    pub freedom: f64,
}

impl Scores {
    pub fn variance(&self) -> f64 {
        self.covariance(self)
    }

    /// With the same sum of another outcome.
    pub fn covariance(&self, other: &Self) -> f64 {
        weighted_sum(&self.values, &other.values)
    }
}

impl Noise {
    pub fn scores(&self, parts: &[Part]) -> Result<Scores> {
        let (values, freedom) = match self {
            Self::Local(errors) => {
                let each: Result<Vec<_>> = parts.iter().map(|part| part.scores(*errors)).collect();
                (each?.concat(), f64::INFINITY)
            }
            Self::Dependent(model) => {
                let mut weights = vec![0.0; model.shocks.len()];
                for part in parts {
                    let placed = part.fit.side.rows.iter().zip(part.weights);
                    placed.for_each(|(&row, &weight)| weights[row] = weight);
                }
                model.scores(&weights)
            }
        };
        Ok(Scores { values, freedom })
    }
}

impl Part<'_> {
    fn scores(&self, errors: Errors) -> Result<Vec<f64>> {
        let (fit, side, rows) = (self.fit, self.fit.side, self.fit.rows());
        let mut scores = match errors {
            Errors::Robust => neighbour_residuals(&side.distances[..rows], self.outcome),
            _ => fit.residuals(self.outcome),
        };
        scores.iter_mut().zip(self.weights).for_each(|(score, weight)| *score *= weight);
        let (count, spare) = (rows as f64, (rows - fit.degree - 1).max(1) as f64);
        let mut factor = if errors == Errors::Hc1 { count / spare } else { 1.0 };
        if let Errors::Hc2 | Errors::Hc3 = errors {
            for (row, score) in scores.iter_mut().enumerate() {
                let left = (1.0 - fit.leverage(row)).max(ROUNDING);
                *score /= if errors == Errors::Hc2 { left.sqrt() } else { left };
            }
        }
        if errors == Errors::Cluster {
            let clusters = side.count_clusters(rows) as f64;
            if clusters < 2.0 {
                return Err(Error::SingleCluster);
            }
            let mut totals = vec![0.0; side.clusters.iter().max().map_or(0, |last| last + 1)];
            scores.iter().zip(&side.clusters).for_each(|(score, &label)| totals[label] += score);
            (scores, factor) = (totals, (count - 1.0) / spare * clusters / (clusters - 1.0));
        }
        let root = factor.sqrt();
        scores.iter_mut().for_each(|score| *score *= root);
        Ok(scores)
    }
}

/// Each value less the mean of its neighbours', scaled to the variance of one (Abadie and Imbens,
/// 2006). `x` ascends.
fn neighbour_residuals(x: &[f64], values: &[f64]) -> Vec<f64> {
    let end_of_tie = |row: usize| row + x[row..].iter().take_while(|&&own| own == x[row]).count();
    let start_of_tie =
        |row: usize| row - x[..row].iter().rev().take_while(|&&own| own == x[row]).count();
    let mut residuals = Vec::with_capacity(x.len());
    while residuals.len() < x.len() {
        let tie = residuals.len()..end_of_tie(residuals.len());
        let (mut near, at) = (tie.clone(), x[tie.start]);
        while near.len() <= NEIGHBOURS && near.len() < x.len() {
            let below = near.start.checked_sub(1).map_or(f64::INFINITY, |row| at - x[row]);
            let above = x.get(near.end).map_or(f64::INFINITY, |next| next - at);
            let nearest = below.min(above) * (1.0 + ROUNDING);
            if below <= nearest {
                near.start = start_of_tie(near.start - 1);
            }
            if above <= nearest {
                near.end = end_of_tie(near.end);
            }
        }
        // About one of them, so that equal values leave exactly nothing.
        let (count, origin) = (near.len() as f64, values[tie.start]);
        let mean = values[near].iter().map(|value| value - origin).sum::<f64>() / count;
        let factor = (count / (count - 1.0).max(1.0)).sqrt();
        residuals.extend(values[tie].iter().map(|value| factor * (value - origin - mean)));
    }
    residuals
}
