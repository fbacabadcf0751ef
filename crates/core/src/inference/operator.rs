//! A fit at settled tuning, as a linear map of its response. Fixed effects, controls and average
//! effects need no more of a model than this.
//!
//! Inner products are `Σ w a b`, with the weights of the training rows.

use crate::base::data::{Columns, Observations};
use crate::base::error::Result;

/// Several columns, each with a value for every row.
pub type Block = Vec<Vec<f64>>;

/// The map `S` from a response to its fit.
pub trait Operator: Send + Sync {
    /// `S v` at the training rows.
    fn fit(&self, responses: &[Vec<f64>]) -> Result<Block>;

    /// The adjoint of `fit`.
    fn adjoint(&self, columns: &[Vec<f64>]) -> Result<Block>;

    /// `A v`, where the inner product of `v` and `A v` is what an unpenalized term beside the fit
    /// minimises. By default that is the residuals' sum of squares (Speckman, 1988).
    fn roughness(&self, responses: &[Vec<f64>]) -> Result<Block> {
        let residuals = less(responses, self.fit(responses)?);
        Ok(less(&residuals, self.adjoint(&residuals)?))
    }

    fn at(&self, x: &Columns) -> Result<Box<dyn Evaluation + '_>>;

    /// The intercept, if the map estimates it apart from the rest.
    fn level(&self, _response: &[f64]) -> Option<f64> {
        None
    }
}

/// The fit at some rows.
pub trait Evaluation {
    /// NaN at a row that the data do not determine.
    fn values(&self, responses: &[Vec<f64>]) -> Result<Block>;

    /// For each column of shares, the one whose inner product with a response is the sum of the
    /// shares times its `values`.
    fn representers(&self, shares: &[Vec<f64>]) -> Result<Block>;
}

pub fn less(columns: &[Vec<f64>], mut others: Block) -> Block {
    for (column, other) in columns.iter().zip(&mut others) {
        other.iter_mut().zip(column).for_each(|(other, own)| *other = own - *other);
    }
    others
}

pub fn add_multiple(total: &mut [f64], factor: f64, column: &[f64]) {
    total.iter_mut().zip(column).for_each(|(total, value)| *total += factor * value);
}

/// What a map of blocks makes of one column.
pub fn of_one(
    map: impl FnOnce(&[Vec<f64>]) -> Result<Block>,
    column: Vec<f64>,
) -> Result<Vec<f64>> {
    Ok(map(&[column])?.swap_remove(0))
}

impl Observations {
    pub(crate) fn inner(&self, a: &[f64], b: &[f64]) -> f64 {
        match &self.weights {
            Some(weights) => weights.iter().zip(a).zip(b).map(|((w, a), b)| w * a * b).sum(),
            None => crate::linalg::matrix::dot(a, b),
        }
    }

    /// From a representer to the weight of each y.
    pub(crate) fn weighted(&self, values: &[f64]) -> Vec<f64> {
        values.iter().enumerate().map(|(row, value)| self.weight(row) * value).collect()
    }
}

/// A map that does not reproduce constants, beside an unpenalized intercept.
pub struct Levelled<T> {
    operator: T,
    data: Observations,
    /// The representer of the intercept.
    of_level: Vec<f64>,
}

impl<T: Operator> Levelled<T> {
    pub fn new(operator: T, data: &Observations) -> Result<Self> {
        let ones = vec![1.0; data.rows()];
        let mut of_level = of_one(|own| operator.roughness(own), ones.clone())?;
        // A kernel that fits a constant to rounding takes any intercept.
        add_multiple(&mut of_level, 1e-10, &ones);
        let total = data.inner(&of_level, &ones);
        of_level.iter_mut().for_each(|own| *own /= total);
        Ok(Self { operator, data: data.clone(), of_level })
    }

    fn centred(&self, responses: &[Vec<f64>]) -> (Vec<f64>, Block) {
        let split = |own: &Vec<f64>| {
            let level = self.data.inner(&self.of_level, own);
            (level, own.iter().map(|value| value - level).collect())
        };
        responses.iter().map(split).unzip()
    }

    fn about_level(
        &self,
        responses: &[Vec<f64>],
        map: impl Fn(&[Vec<f64>]) -> Result<Block>,
    ) -> Result<Block> {
        let (levels, centred) = self.centred(responses);
        let mut values = map(&centred)?;
        for (column, level) in values.iter_mut().zip(levels) {
            column.iter_mut().for_each(|value| *value += level);
        }
        Ok(values)
    }

    /// Each representer must make its total of the constant 1.
    fn completed(&self, mut representers: Block, totals: impl Iterator<Item = f64>) -> Block {
        for (own, total) in representers.iter_mut().zip(totals) {
            let missed = total - self.data.mean(own) * own.len() as f64;
            add_multiple(own, missed, &self.of_level);
        }
        representers
    }
}

impl<T: Operator> Operator for Levelled<T> {
    fn fit(&self, responses: &[Vec<f64>]) -> Result<Block> {
        self.about_level(responses, |own| self.operator.fit(own))
    }

    fn adjoint(&self, columns: &[Vec<f64>]) -> Result<Block> {
        let totals = columns.iter().map(|own| self.data.mean(own) * own.len() as f64);
        Ok(self.completed(self.operator.adjoint(columns)?, totals))
    }

    fn roughness(&self, responses: &[Vec<f64>]) -> Result<Block> {
        self.operator.roughness(&self.centred(responses).1)
    }

    fn at(&self, x: &Columns) -> Result<Box<dyn Evaluation + '_>> {
        Ok(Box::new((self, self.operator.at(x)?)))
    }

    fn level(&self, response: &[f64]) -> Option<f64> {
        Some(self.data.inner(&self.of_level, response))
    }
}

impl<T: Operator> Evaluation for (&Levelled<T>, Box<dyn Evaluation + '_>) {
    fn values(&self, responses: &[Vec<f64>]) -> Result<Block> {
        self.0.about_level(responses, |own| self.1.values(own))
    }

    fn representers(&self, shares: &[Vec<f64>]) -> Result<Block> {
        let totals = shares.iter().map(|own| own.iter().sum());
        Ok(self.0.completed(self.1.representers(shares)?, totals))
    }
}
