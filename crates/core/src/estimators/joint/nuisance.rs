//! The unpenalized part beside a curve: controls and fixed effects, about their sample mean.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::factors::Factors;
use crate::base::data::{AVERAGE, Columns, Observations};
use crate::base::error::{Result, require};
use crate::estimators::linear::terms::{Term, weights_of};
use crate::inference::operator::{Block, add_multiple};
use crate::linalg::orthogonal::Orthogonal;

/// What is left of a term with less than this share of its variance is rounding error.
pub(super) const NOTHING_LEFT: f64 = 1e-12;

/// Where rows have their controls and their levels.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Places {
    pub terms: Vec<Term>,
    pub factors: Vec<usize>,
}

/// A slope for each standardized term, and an effect for each level of each factor.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Shift {
    pub slopes: Vec<f64>,
    effects: Block,
}

pub(crate) struct Nuisance {
    pub places: Places,
    pub(super) factors: Arc<Factors>,
    data: Observations,
    /// The terms net of the fixed effects, and the effects that were taken out of each.
    pub design: Orthogonal,
    removed: Vec<Block>,
}

impl Places {
    pub fn apply(&self, shifts: &[Shift], x: &Columns) -> Result<Block> {
        let columns = self.terms.iter().map(|term| term.column).chain(self.factors.iter().copied());
        require(columns.max().is_none_or(|last| last < x.width()), "a control is missing")?;
        let mut values = vec![vec![0.0; x.rows()]; shifts.len()];
        for (place, term) in self.terms.iter().enumerate() {
            let column = term.at(x);
            for (values, shift) in values.iter_mut().zip(shifts) {
                add_multiple(values, shift.slopes.get(place).map_or(f64::NAN, |own| *own), &column);
            }
        }
        for (values, shift) in values.iter_mut().zip(shifts) {
            for (&column, effects) in self.factors.iter().zip(&shift.effects) {
                let rows = values.iter_mut().zip(x.column(column)).filter(|own| *own.1 != AVERAGE);
                rows.for_each(|(own, &code)| {
                    *own += effects.get(code as usize).unwrap_or(&f64::NAN)
                });
            }
        }
        Ok(values)
    }

    pub fn apply_one(&self, shift: &Shift, x: &Columns) -> Result<Vec<f64>> {
        Ok(self.apply(std::slice::from_ref(shift), x)?.swap_remove(0))
    }
}

impl Nuisance {
    /// A term that the others and the factors explain has a slope of zero.
    pub fn new(data: &Observations, terms: Vec<Term>, factors: Range<usize>) -> Result<Self> {
        Self::of(data, terms, Arc::new(Factors::new(data, factors)?))
    }

    /// With further terms after its own.
    pub fn with_terms(&self, terms: Vec<Term>) -> Result<Self> {
        let all = self.places.terms.iter().cloned().chain(terms).collect();
        Self::of(&self.data, all, Arc::clone(&self.factors))
    }

    fn of(data: &Observations, terms: Vec<Term>, factors: Arc<Factors>) -> Result<Self> {
        let within = |term: &Term| {
            let (mut values, removed) = Self::within(data, &factors, &term.at(&data.x))?;
            if data.inner(&values, &values) < NOTHING_LEFT * data.rows() as f64 {
                values.fill(0.0);
            }
            Ok((values, removed))
        };
        let (columns, removed) = terms.par_iter().map(within).collect::<Result<(Block, _)>>()?;
        Ok(Self {
            places: Places { terms, factors: factors.each.iter().map(|own| own.column).collect() },
            design: Orthogonal::new(weights_of(data), columns),
            data: data.clone(),
            factors,
            removed,
        })
    }

    fn within(data: &Observations, factors: &Factors, values: &[f64]) -> Result<(Vec<f64>, Block)> {
        let mean = data.mean(values);
        let mut rest: Vec<f64> = values.iter().map(|value| value - mean).collect();
        let effects = factors.remove(&mut rest)?;
        Ok((rest, effects))
    }

    pub fn without_terms(&self) -> Result<Self> {
        Self::of(&self.data, Vec::new(), Arc::clone(&self.factors))
    }

    /// The residuals of a column, which are zeros if they are only rounding error.
    pub fn rest_of(&self, values: &[f64]) -> Result<Vec<f64>> {
        let (data, mut rest) = (&self.data, self.fit(values)?.1);
        if data.covariance(&rest, &rest) < NOTHING_LEFT * data.covariance(values, values) {
            rest.fill(0.0);
        }
        Ok(rest)
    }

    /// That of the fixed effects beyond a constant, and the part that is nested in clusters.
    pub fn freedom(&self) -> (f64, f64) {
        self.factors.freedom
    }

    pub fn is_empty(&self) -> bool {
        self.places.terms.is_empty() && self.places.factors.is_empty()
    }

    /// The least-squares fit, and the residuals.
    pub fn fit(&self, values: &[f64]) -> Result<(Shift, Vec<f64>)> {
        let (rest, effects) = Self::within(&self.data, &self.factors, values)?;
        let (slopes, residuals) = self.design.solve(rest);
        Ok((self.shift(slopes, effects), residuals))
    }

    /// That of the terms net of the fixed effects, plus these `effects`.
    fn shift(&self, slopes: Vec<f64>, mut effects: Block) -> Shift {
        for (slope, removed) in slopes.iter().zip(&self.removed) {
            effects.iter_mut().zip(removed).for_each(|(own, it)| add_multiple(own, -slope, it));
        }
        Shift { slopes, effects }
    }

    /// One term net of the fixed effects.
    pub fn shift_of_term(&self, term: usize) -> Shift {
        let slopes = (0..self.removed.len()).map(|own| f64::from(own == term)).collect();
        let none = self.factors.each.iter().map(|own| vec![0.0; own.totals.len()]);
        self.shift(slopes, none.collect())
    }

    /// The fitted values of each column, about its mean.
    pub fn project(&self, columns: &[Vec<f64>]) -> Result<Block> {
        let project = |values: &Vec<f64>| {
            let (mean, mut rest) = (self.data.mean(values), self.fit(values)?.1);
            rest.iter_mut().zip(values).for_each(|(rest, value)| *rest = value - mean - *rest);
            Ok(rest)
        };
        columns.par_iter().map(project).collect()
    }

    /// The column whose inner product with a shift's values is this combination of its slopes.
    pub fn representer(&self, combination: &[f64]) -> Vec<f64> {
        let weights = self.design.weights_in(combination).into_iter().enumerate();
        weights.map(|(row, own)| own / self.data.weight(row)).collect()
    }
}
