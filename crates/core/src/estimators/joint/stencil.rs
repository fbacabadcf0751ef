//! Slopes, contrasts and coefficients, as differences of a fit at moved copies of some rows.

use serde::{Deserialize, Serialize};

use crate::base::data::{Columns, Observations, Regressor, extent};
use crate::base::error::Result;
use crate::estimators::data::Variable;
use crate::estimators::linear::terms::is_two_valued;
use crate::inference::Family;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Move {
    By(f64),
    To(f64),
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    Derivative,
    Difference,
    Coefficient,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Stencil {
    pub name: String,
    pub kind: Kind,
    /// For each copy of the rows: how some regressors move, and the factor of the mean there.
    pub copies: Vec<(Vec<(usize, Move)>, f64)>,
}

impl Stencil {
    pub fn level() -> Self {
        Self { name: String::new(), kind: Kind::Difference, copies: vec![(Vec::new(), 1.0)] }
    }

    fn along(name: String, kind: Kind, column: usize, copies: &[(Move, f64)]) -> Self {
        let copies = copies.iter().map(|&(own, factor)| (vec![(column, own)], factor)).collect();
        Self { name, kind, copies }
    }

    pub fn slope(name: String, column: usize, step: f64) -> Self {
        let copies = [(Move::By(step), 0.5 / step), (Move::By(-step), -0.5 / step)];
        Self::along(name, Kind::Derivative, column, &copies)
    }

    pub fn difference(name: String, column: usize, (from, to): (f64, f64)) -> Self {
        Self::along(name, Kind::Difference, column, &[(Move::To(to), 1.0), (Move::To(from), -1.0)])
    }

    pub fn curvature(name: String, column: usize, step: f64) -> Self {
        let at = |(times, factor): (f64, f64)| (Move::By(times * step), factor / step.powi(2));
        Self::along(name, Kind::Derivative, column, &[(1.0, 1.0), (0.0, -2.0), (-1.0, 1.0)].map(at))
    }

    /// A difference for each level but the reference, and for a regressor with two values. Any
    /// other has a slope if it has a `step`, and else a difference for each value but the least.
    pub fn effects_of(
        (data, variables): (&Observations, &[Variable]),
        column: usize,
        reference: Option<usize>,
        step: Option<f64>,
    ) -> Vec<Self> {
        let (values, variable) = (data.x.column(column), &variables[column]);
        let low = extent(values).0;
        let is_category = matches!(data.regressors[column], Regressor::Categorical { .. });
        if let Some(step) = step.filter(|_| !is_category && !is_two_valued(values)) {
            return vec![Self::slope(variable.name.clone(), column, step)];
        }
        let mut levels = values.to_vec();
        levels.sort_unstable_by(f64::total_cmp);
        levels.dedup();
        let from = reference.filter(|_| is_category).map_or(low, |own| own as f64);
        let difference = |(&to, rank): (&f64, u32)| {
            let name = variable.term(Some(if is_category { to } else { rank.into() }));
            Self::difference(name, column, (from, to))
        };
        levels.iter().zip(0..).filter(|own| *own.0 != from).map(difference).collect()
    }

    /// Those of a regressor in which the fit is linear.
    pub fn coefficients_of(
        (data, variables): (&Observations, &[Variable]),
        column: usize,
    ) -> Vec<Self> {
        let mut each = match data.regressors[column] {
            Regressor::Categorical { .. } => {
                Self::effects_of((data, variables), column, None, None)
            }
            _ => {
                let values = data.x.column(column);
                let (mean, spread) = (data.mean(values), data.covariance(values, values).sqrt());
                let copies =
                    [(Move::To(mean + spread), spread.recip()), (Move::To(mean), -spread.recip())];
                vec![Self::along(
                    variables[column].name.clone(),
                    Kind::Coefficient,
                    column,
                    &copies,
                )]
            }
        };
        each.iter_mut().for_each(|own| own.kind = Kind::Coefficient);
        each
    }

    pub fn prefixed(self, prefix: &str) -> Self {
        Self { name: format!("{prefix}{}", self.name), ..self }
    }

    /// The copies, one after another.
    pub fn rows(&self, x: &Columns) -> Result<Columns> {
        let copies = |(column, values): (usize, &[f64])| {
            let mut all = Vec::with_capacity(self.copies.len() * values.len());
            for (moves, _) in &self.copies {
                match moves.iter().find(|own| own.0 == column) {
                    None => all.extend(values),
                    Some((_, Move::By(step))) => all.extend(values.iter().map(|own| own + step)),
                    Some(&(_, Move::To(value))) => all.resize(all.len() + values.len(), value),
                }
            }
            all
        };
        Columns::new(x.iter().enumerate().map(copies).collect())
    }

    /// At each of so many `rows`, from a value at each copy of it.
    pub fn combine(&self, rows: usize, value: impl Fn(usize) -> f64) -> Vec<f64> {
        let parts = |row: usize| self.copies.iter().zip((row..).step_by(rows));
        (0..rows).map(|row| parts(row).map(|(own, at)| own.1 * value(at)).sum()).collect()
    }

    /// On the scale of y, from the linear predictor at the copies.
    pub fn of_means(&self, family: Family, eta: &[f64]) -> Vec<f64> {
        self.combine(eta.len() / self.copies.len().max(1), |at| family.mean(eta[at]))
    }

    /// The same for `other` linear predictors, to first order about `eta`.
    pub fn of_means_near(&self, family: Family, eta: &[f64], other: &[f64]) -> Vec<f64> {
        self.combine(eta.len() / self.copies.len().max(1), |at| match family {
            Family::Gaussian => other[at],
            _ => family.mean(eta[at]) + family.slope(eta[at]) * (other[at] - eta[at]),
        })
    }
}
