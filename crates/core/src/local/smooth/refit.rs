//! One local fit straight from the rows, for targets where moment sums lose too many digits.
//!
//! Coordinates are measured from the nearest row, so that faint neighbours still determine a slope.
//! This module defines what a singular fit means; the fast paths only answer where they agree.

use super::basis::{MAX_TERMS, monomial_count};
use super::functional::Functional;
use super::neighbours::Neighbours;
use super::pools::Pools;
use super::query::{LeftOut, Query};
use crate::linalg::orthogonal::{dot, project_out};

/// A term is dependent if the earlier terms leave less than this share of its second moment.
const DEPENDENT_SHARE: f64 = 1e-12;
/// A term that would multiply the variance of a fitted value by this much is not determined either.
const WILDEST_VARIANCE: f64 = 1e12;

pub(crate) struct Refit<'a> {
    query: &'a Query<'a>,
    functionals: &'a [Functional],
    tied_variances: Vec<f64>,
    target: Option<usize>,
    pub neighbours: Neighbours,
    /// What the local polynomial leaves of the last response, at each neighbour.
    pub residuals: Vec<f64>,
    /// Each term, made orthogonal to the earlier ones: at the neighbours, then in each functional.
    columns: Vec<Vec<f64>>,
    /// Zero for a dropped term.
    norms: Vec<f64>,
    /// For each response, its coefficient on each column.
    coefficients: Vec<Vec<f64>>,
    /// For each functional, the columns that it uses: those of the highest degree that it can.
    used_terms: Vec<usize>,
    /// Where neighbours are pools, their mean of each response.
    means: Vec<Vec<f64>>,
}

impl<'a> Refit<'a> {
    pub fn new(query: &'a Query<'a>, functionals: &'a [Functional]) -> Self {
        Self {
            query,
            functionals,
            tied_variances: Vec::new(),
            target: None,
            neighbours: Neighbours::default(),
            residuals: Vec::new(),
            columns: Vec::new(),
            norms: Vec::new(),
            coefficients: Vec::new(),
            used_terms: Vec::new(),
            means: Vec::new(),
        }
    }

    pub fn move_to(&mut self, target: usize) {
        self.move_with(target, None);
    }

    /// With `pools` a neighbour may stand for many rows, so only `value` and `leverage` hold.
    #[inline(never)]
    pub(super) fn move_with(&mut self, target: usize, pools: Option<&Pools>) {
        let query = self.query;
        let Some(previous) = self.target.replace(target) else {
            self.tied_variances = query.tied_variances();
            self.columns = vec![Vec::new(); query.basis.terms()];
            return self.fit(target, pools);
        };
        if query.left_out != LeftOut::Nothing || !query.targets.coincide(previous, target) {
            self.fit(target, pools);
        }
    }

    /// NaN if the neighbours do not determine it.
    pub fn value(&self, response: usize, functional: usize) -> f64 {
        let terms =
            self.terms_of(functional).map(|(term, at)| at * self.coefficients[response][term]);
        if self.is_determined(functional) { terms.sum() } else { f64::NAN }
    }

    /// The weight in the first functional of a row of unit weight at the target.
    pub fn leverage(&self) -> f64 {
        self.terms_of(0).map(|(term, at)| at * at / self.norms[term]).sum()
    }

    /// The weight of each neighbour's response in a functional.
    pub fn weights(&self, functional: usize) -> Vec<f64> {
        let start = if self.is_determined(functional) { 0.0 } else { f64::NAN };
        let mut weights = vec![start; self.neighbours.weights.len()];
        for (term, at) in self.terms_of(functional) {
            let rows = self.neighbours.weights.iter().zip(&self.columns[term]);
            for (total, (weight, value)) in weights.iter_mut().zip(rows) {
                *total += weight * value * (at / self.norms[term]);
            }
        }
        weights
    }

    pub fn is_determined(&self, functional: usize) -> bool {
        let needed = monomial_count(self.query.basis.axes, self.functionals[functional].order);
        self.used_terms[functional] >= needed
    }

    fn terms_of(&self, functional: usize) -> impl Iterator<Item = (usize, f64)> {
        let entry = self.neighbours.weights.len() + functional;
        let kept = (0..self.used_terms[functional]).filter(|&term| self.norms[term] != 0.0);
        kept.map(move |term| (term, self.columns[term][entry]))
    }

    fn fit(&mut self, target: usize, pools: Option<&Pools>) {
        let (query, basis) = (self.query, self.query.basis);
        let pooled =
            pools.is_some_and(|pools| pools.find(target, &mut self.neighbours, &mut self.means));
        if !pooled {
            self.neighbours.find(query, target);
        }
        let unreachable = self.neighbours.out_of_reach && query.left_out == LeftOut::Nothing;
        let possible = !(self.neighbours.sources.is_empty() || unreachable);
        self.used_terms = vec![if possible { basis.terms() } else { 0 }; self.functionals.len()];
        if !possible {
            return;
        }
        self.fill_columns(target);
        self.norms.clear();
        for degree in 0..=basis.degree {
            let lower_degree = self.norms.len();
            for _ in lower_degree..monomial_count(basis.axes, degree) {
                self.add_term(lower_degree);
            }
        }
        // Signed weights can cancel altogether.
        if self.norms[0] == 0.0 {
            self.used_terms.fill(0);
        }
        let weights = &self.neighbours.weights;
        let regress = |(index, response): (usize, &&[f64])| {
            self.residuals.clear();
            match pooled {
                true => self.residuals.extend(&self.means[index]),
                false => {
                    self.residuals.extend(self.neighbours.sources.iter().map(|&s| response[s]))
                }
            }
            let each = self.columns.iter().zip(&self.norms);
            each.map(|(column, &norm)| project_out(weights, column, norm, &mut self.residuals))
                .collect()
        };
        self.coefficients = query.responses.iter().enumerate().map(regress).collect();
    }

    fn fill_columns(&mut self, target: usize) {
        let (query, anchor) = (self.query, self.neighbours.anchor);
        let origin = query.sources().point(anchor);
        self.columns.iter_mut().for_each(Vec::clear);
        let mut terms = [0.0; MAX_TERMS];
        for &source in &self.neighbours.sources {
            query.basis.expand(&query.offset(&origin, source), &mut terms);
            self.columns.iter_mut().zip(&terms).for_each(|(column, &value)| column.push(value));
        }
        let at = query.offset(&query.targets.point(target), anchor).map(|u| -u);
        for functional in self.functionals {
            let values = functional.of_terms_at(query.basis, &at);
            self.columns.iter_mut().zip(values).for_each(|(column, value)| column.push(value));
        }
    }

    /// One step of weighted Gram-Schmidt. A functional that rests on a term that the neighbours
    /// cannot tell falls back to the `lower_degree` terms.
    fn add_term(&mut self, lower_degree: usize) {
        let (term, weights) = (self.norms.len(), &self.neighbours.weights);
        let (earlier, rest) = self.columns.split_at_mut(term);
        let column = &mut rest[0];
        let raw = column[weights.len()..].to_vec();
        let second_moment: f64 = weights.iter().zip(&*column).map(|(w, u)| w.abs() * u * u).sum();
        // Twice, because once leaves rounding error in the heavy rows that swamps faint ones.
        for _ in 0..2 {
            for (basis, &norm) in earlier.iter().zip(&self.norms) {
                project_out(weights, basis, norm, column);
            }
        }
        let norm = dot(weights, column, column);
        let mass = self.norms.first().map_or(0.0, |mass| mass.abs());
        let threshold = (DEPENDENT_SHARE * second_moment).max(self.tied_variances[term] * mass);
        let dependent = norm.abs() <= threshold;
        self.norms.push(if dependent { 0.0 } else { norm });
        let variance: f64 = weights.iter().zip(&*column).map(|(w, u)| (w * u / norm).powi(2)).sum();
        for (index, functional) in self.functionals.iter().enumerate() {
            let rests = column[weights.len() + index].powi(2);
            let undetermined = match dependent {
                true => rests > threshold.max(DEPENDENT_SHARE * raw[index].powi(2)),
                false => functional.order == 0 && term > 0 && rests * variance > WILDEST_VARIANCE,
            };
            if undetermined {
                self.used_terms[index] = self.used_terms[index].min(lower_degree);
            }
        }
    }
}
