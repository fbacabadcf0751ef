//! A kernel-weighted polynomial on one side of the cutoff.

use super::side::Side;
use crate::base::error::{Error, Result};
use crate::base::job;
use crate::linalg::orthogonal::{Orthogonal, dot};
use crate::local::smooth::Kernel;

/// Residuals with less than this share of a column's second moment are rounding error.
const EXACT: f64 = 1e-24;

/// It is in powers of the signed distance, and takes the first rows of any column of its side.
pub struct Polynomial<'a> {
    pub side: &'a Side,
    pub degree: usize,
    pub bandwidth: f64,
    /// The rows that have weight.
    pub inside: usize,
    /// For every row that it covers.
    pub weights: Vec<f64>,
    /// What a distance is multiplied by, to have its sign and to be at most 1 in size inside.
    scale: f64,
    design: Orthogonal,
}

impl<'a> Polynomial<'a> {
    pub fn new(side: &'a Side, kernel: Kernel, degree: usize, bandwidth: f64) -> Result<Self> {
        Self::covering(side, kernel, degree, bandwidth, 0)
    }

    /// It covers at least so many `rows`, and gives no weight to those beyond its bandwidth.
    pub fn covering(
        side: &'a Side,
        kernel: Kernel,
        degree: usize,
        bandwidth: f64,
        rows: usize,
    ) -> Result<Self> {
        job::checkpoint()?;
        let inside = side.within(kernel, bandwidth);
        let too_few = |found| Error::TooFewValues {
            side: side.name(),
            found,
            needed: degree + 1,
            bandwidth: Some(bandwidth * side.unit),
        };
        let found = side.values(inside).take(degree + 1).count();
        if found <= degree {
            return Err(too_few(found));
        }
        let distances = &side.distances[..rows.max(inside)];
        let weight = |(distance, own): (&f64, &f64)| kernel.weight(distance / bandwidth) * own;
        let weights: Vec<f64> = distances.iter().zip(&side.weights).map(weight).collect();
        let scale = side.sign / distances[inside - 1].max(f64::MIN_POSITIVE);
        let mut columns = vec![with_room(distances.iter().map(|_| 1.0), degree)];
        for power in 0..degree {
            let raised = columns[power].iter().zip(distances).map(|(own, d)| own * d * scale);
            columns.push(with_room(raised, degree));
        }
        let design = Orthogonal::new(weights.clone(), columns);
        // Values that all but coincide count as one.
        match design.collinear() {
            Some(powers) => Err(too_few(powers.last().copied().unwrap_or(0))),
            None => Ok(Self { side, degree, bandwidth, inside, weights, scale, design }),
        }
    }

    pub fn rows(&self) -> usize {
        self.weights.len()
    }

    /// The weight of each row in the coefficient of one power, times `factor`.
    pub fn coefficient(&self, power: usize, factor: f64) -> Vec<f64> {
        let mut combination = vec![0.0; power + 1];
        combination[power] = factor * self.scale.abs().powi(power as i32);
        self.design.weights_in(&combination)
    }

    /// What such weights make of a power of the distance, and so the bias that it causes.
    pub fn leak(&self, weights: &[f64], power: usize) -> f64 {
        let raised = |distance: &f64| (self.side.sign * distance).powi(power as i32);
        weights.iter().zip(&self.side.distances).map(|(l, distance)| l * raised(distance)).sum()
    }

    /// Lowest power first.
    pub fn coefficients(&self, values: &[f64]) -> Vec<f64> {
        let scaled = self.solve(values).0;
        scaled.iter().zip(0..).map(|(own, power)| own * self.scale.abs().powi(power)).collect()
    }

    /// They are zero if it fits the values but for rounding.
    pub fn residuals(&self, values: &[f64]) -> Vec<f64> {
        let mut residuals = self.solve(values).1;
        let size = |own: &[f64]| dot(&self.weights, own, own);
        if size(&residuals) <= EXACT * size(values) {
            residuals[..self.inside].fill(0.0);
        }
        residuals
    }

    fn solve(&self, values: &[f64]) -> (Vec<f64>, Vec<f64>) {
        self.design.solve(with_room(values[..self.rows()].iter().copied(), self.degree))
    }

    pub fn fits_exactly(&self, values: &[f64]) -> bool {
        self.residuals(values)[..self.inside].iter().all(|&residual| residual == 0.0)
    }

    /// The weight of a row in its own fitted value.
    pub fn leverage(&self, row: usize) -> f64 {
        let at = self.side.distances[row] * self.scale;
        let powers: Vec<f64> = (0..=self.degree).map(|power| at.powi(power as i32)).collect();
        self.weights[row] * self.design.leverage(&powers)
    }
}

/// `Orthogonal` appends an entry for each coefficient, which would otherwise move a long column.
fn with_room(values: impl ExactSizeIterator<Item = f64>, degree: usize) -> Vec<f64> {
    let mut column = Vec::with_capacity(values.len() + degree + 1);
    column.extend(values);
    column
}

/// Over the rows that have a weight, which may be fewer than the values.
pub fn weighted_sum(weights: &[f64], values: &[f64]) -> f64 {
    weights.iter().zip(values).map(|(weight, value)| weight * value).sum()
}
