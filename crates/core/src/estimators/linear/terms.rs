//! The regressors that enter linearly, with categories as contrasts against their first level.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::base::data::{AVERAGE, Columns, Observations, Regressor, extent};
use crate::base::error::{Error, Result, require, require_rows};
use crate::base::memory::Budget;
use crate::estimators::data::Variable;
use crate::linalg::orthogonal::Orthogonal;
use crate::local::smooth::points::Points;
use crate::local::smooth::sample::Standardization;
use crate::local::smooth::{Estimand, LeftOut, Smoother};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Term {
    pub column: usize,
    pub level: Option<f64>,
    pub centre: f64,
    pub unit: f64,
}

pub(crate) struct Terms {
    pub each: Vec<Term>,
    /// At the training rows, with mean 0 and variance 1.
    pub values: Vec<Vec<f64>>,
}

impl Terms {
    /// Refuses terms that are constant or collinear.
    pub fn new(data: &Observations, columns: Range<usize>) -> Result<Self> {
        require(!columns.is_empty() && columns.end <= data.x.width(), "a linear term is needed")?;
        let each = Term::each(data, columns)?;
        require_rows(data.rows(), each.len() + 3)?;
        data.check_regressors_vary()?;
        let terms = Self { values: each.iter().map(|term| term.at(&data.x)).collect(), each };
        terms.independent(data, terms.values.clone())?;
        Ok(terms)
    }

    /// At other rows, in the same standard units.
    pub fn at(&self, x: &Columns) -> Vec<Vec<f64>> {
        self.each.iter().map(|term| term.at(x)).collect()
    }

    /// Least squares on columns that stand for the terms, unless they are collinear.
    pub fn independent(&self, data: &Observations, columns: Vec<Vec<f64>>) -> Result<Orthogonal> {
        let design = Orthogonal::new(weights_of(data), columns);
        design.collinear().map_or(Ok(design), |terms| Err(self.collinear(&terms)))
    }

    pub fn collinear(&self, terms: &[usize]) -> Error {
        let mut columns: Vec<usize> = terms.iter().map(|&term| self.each[term].column).collect();
        columns.dedup();
        Error::CollinearTerms { columns }
    }
}

impl Term {
    /// Those of some regressors, whatever their values.
    pub fn each(data: &Observations, columns: Range<usize>) -> Result<Vec<Self>> {
        let levels = |column: usize| match data.regressors[column] {
            Regressor::Categorical { levels } => {
                (1..levels).map(|level| Some(level as f64)).collect()
            }
            _ => vec![None],
        };
        let raw = |column| {
            levels(column).into_iter().map(move |level| Self {
                column,
                level,
                centre: 0.0,
                unit: 1.0,
            })
        };
        let mut each: Vec<Self> = columns.flat_map(raw).collect();
        Budget::new(None, 0.0).claim(6.0 * (data.rows() * each.len()) as f64)?;
        for term in each.iter_mut().filter(|_| data.rows() > 0) {
            let values = term.at(&data.x);
            (term.centre, term.unit) = (
                data.mean(&values),
                data.covariance(&values, &values).sqrt().max(f64::MIN_POSITIVE),
            );
        }
        Ok(each)
    }

    pub fn name(&self, variables: &[Variable]) -> String {
        variables[self.column].term(self.level)
    }

    pub fn at(&self, x: &Columns) -> Vec<f64> {
        let value = |&x: &f64| match self.level {
            _ if x == AVERAGE => self.centre,
            level => level.map_or(x, |level| f64::from(x == level)),
        };
        x.column(self.column).iter().map(|x| (value(x) - self.centre) / self.unit).collect()
    }
}

/// What the standardized terms lack of a combination of the terms in their own units.
pub(crate) fn origin(terms: &[Term], slopes: &[f64]) -> f64 {
    terms.iter().zip(slopes).map(|(term, slope)| slope * term.centre / term.unit).sum()
}

pub(crate) fn is_two_valued(values: &[f64]) -> bool {
    let (low, high) = extent(values);
    values.iter().all(|&value| value == low || value == high)
}

pub(crate) fn weights_of(data: &Observations) -> Vec<f64> {
    (0..data.rows()).map(|row| data.weight(row)).collect()
}

/// `Σ coefficient · column`, row by row.
pub(crate) fn combine(columns: &[Vec<f64>], coefficients: &[f64]) -> Vec<f64> {
    let mut totals = vec![0.0; columns[0].len()];
    for (column, coefficient) in columns.iter().zip(coefficients) {
        totals.iter_mut().zip(column).for_each(|(total, value)| *total += coefficient * value);
    }
    totals
}

pub(crate) fn difference(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a - b).collect()
}

pub(crate) fn first_columns(x: &Columns, count: usize) -> Result<Columns> {
    Columns::new(x.iter().take(count).map(<[f64]>::to_vec).collect())
}

/// The same rows with only their first `count` regressors.
pub(crate) fn smoothed_part(data: &Observations, count: usize) -> Result<Observations> {
    data.with_x(first_columns(&data.x, count)?, data.regressors[..count].to_vec())
}

/// The local means of several columns in one pass, in the order of the rows, and at the training
/// rows the trace of the smoother matrix.
pub(crate) fn smooth_each(
    smoother: &Smoother,
    bandwidth: &[f64],
    targets: &Points,
    columns: &[&[f64]],
) -> Result<(Vec<Vec<f64>>, f64)> {
    let scales: Vec<Standardization> =
        columns.iter().map(|column| Standardization::of(column)).collect();
    let sorted = |(column, scale): (&&[f64], &Standardization)| -> Vec<f64> {
        smoother.sample.points.rows.iter().map(|&row| scale.apply(column[row])).collect()
    };
    let responses: Vec<Vec<f64>> = columns.iter().zip(&scales).map(sorted).collect();
    let (window, responses) =
        (smoother.window(bandwidth)?, responses.iter().map(Vec::as_slice).collect::<Vec<_>>());
    let pass = smoother.pass(&window, targets, LeftOut::Nothing, &responses, &[Estimand::Mean]);
    let estimates = pass.estimates(false)?;
    let restore = |(values, scale): (&Vec<f64>, Standardization)| {
        targets.unsort(values.iter().map(|v| scale.centre + scale.unit * v))
    };
    let trace = if pass.query.is_at_sources() { pass.trace(&estimates) } else { f64::NAN };
    Ok((estimates.values.iter().zip(scales).map(restore).collect(), trace))
}
