//! One pass over the targets: sums, a local fit from them, and a refit where they will not do.

use std::sync::OnceLock;

use super::columns::Visited;
use super::functional::{Estimand, Functional};
use super::pools::Pools;
use super::query::Query;
use super::refit::Refit;
use super::solve::{Solved, Solver};
use super::sums::{self, Engine, Moments};
use crate::base::error::Result;
use crate::base::job;

pub(crate) struct Pass<'a> {
    pub query: Query<'a>,
    pub functionals: Vec<Functional>,
    pub engine: Engine,
}

/// Results in the order of the targets, for the standardized responses.
#[derive(Default)]
pub(crate) struct Estimates {
    /// For each response, each functional in turn, before its `unit`.
    pub values: Vec<Vec<f64>>,
    /// The weight in the fit of a row of weight 1 at the target.
    pub own_weights: Vec<f64>,
    /// As in `Solved`, if it was asked for, with NaN where the fit came from the rows.
    pub influence: Vec<Vec<f64>>,
    pub widened: usize,
}

/// Weighted sums over the sample's rows.
#[derive(Default)]
pub(crate) struct Totals {
    pub squared_error: f64,
    pub weight: f64,
    pub leverage: f64,
    /// Of `own_leverage`.
    pub bounded_leverage: f64,
}

/// A row's leverage in a fit, from the one that it would have in the fit without it.
#[inline]
pub(crate) fn own_leverage(left_out: f64) -> f64 {
    1.0 - 1.0 / (1.0 + left_out.abs())
}

impl<'a> Pass<'a> {
    pub fn new(query: Query<'a>, estimands: &[Estimand], engine: Engine) -> Self {
        let functionals = estimands.iter().map(|&wanted| Functional::new(&query, wanted)).collect();
        Self { query, functionals, engine }
    }

    /// Totals for the first response, over the rows that `counts` accepts.
    pub fn totals(&self, counts: impl Fn(usize) -> bool + Sync) -> Result<Totals> {
        let (query, y) = (&self.query, self.query.responses[0]);
        let (parts, _) = self.fold(|totals: &mut Totals, targets, solved| {
            let mut block = Totals::default();
            let fits = targets.iter().zip(&solved.values[0]).zip(&solved.influence[0]);
            for ((&target, value), influence) in fits.filter(|((target, _), _)| counts(**target)) {
                let weight = query.weight(target);
                block.squared_error += weight * (y[target] - value).powi(2);
                block.weight += weight;
                block.leverage += weight * influence;
                block.bounded_leverage += own_leverage(weight * influence);
            }
            totals.add(&block);
        })?;
        let mut totals = Totals::default();
        parts.iter().for_each(|part| totals.add(part));
        Ok(totals)
    }

    pub fn estimates(&self, with_influence: bool) -> Result<Estimates> {
        let query = &self.query;
        let values = query.responses.len() * self.functionals.len();
        let influence = usize::from(with_influence) * self.functionals.len() * query.basis.terms();
        let width = values + 1 + influence;
        let (parts, widened) = self.fold(|part: &mut Visited, targets, solved| {
            let columns = part.add(targets, width);
            let rows = solved.values.iter().chain(&solved.influence[..1]).chain(&solved.influence);
            for (column, row) in columns.iter_mut().zip(rows) {
                column.extend(&row[..targets.len()]);
            }
            for column in &mut columns[values + 1..] {
                let block =
                    column.iter_mut().rev().zip(solved.doubtful[..targets.len()].iter().rev());
                block.filter(|(_, doubt)| **doubt > 0.0).for_each(|(entry, _)| *entry = f64::NAN);
            }
        })?;
        let mut columns = Visited::merge(parts, width);
        let influence = columns.split_off(values + 1);
        let own_weights = columns.remove(values);
        Ok(Estimates { values: columns, own_weights, influence, widened })
    }

    /// Of the smoother matrix, where the targets are the sample's rows.
    pub fn trace(&self, estimates: &Estimates) -> f64 {
        estimates
            .own_weights
            .iter()
            .enumerate()
            .map(|(row, own)| own * self.query.weight(row))
            .sum()
    }

    /// The estimates for the sample's own response, in the order of the rows and in its units.
    pub fn in_users_terms(&self, estimates: &Estimates) -> Vec<Vec<f64>> {
        let scale = self.query.sample.scale;
        let restore = |(functional, values): (&Functional, &Vec<f64>)| {
            let centre = if functional.order == 0 { scale.centre } else { 0.0 };
            self.query
                .targets
                .unsort(values.iter().map(|value| centre + scale.unit * functional.unit * value))
        };
        self.functionals.iter().zip(&estimates.values).map(restore).collect()
    }

    /// What each task made of its fits, and the number of widened windows.
    fn fold<Part: Default + Send>(
        &self,
        take: impl Fn(&mut Part, &[usize], &Solved) + Sync,
    ) -> Result<(Vec<Part>, usize)> {
        let (query, functionals) = (&self.query, self.functionals.as_slice());
        let solver = Solver::new(query, functionals, job::width());
        let pools = OnceLock::new();
        let scratch = || (Solved::new(query, functionals.len()), Refit::new(query, functionals));
        let fit_block = |(solved, refit): &mut (Solved, Refit),
                         part: &mut (Part, usize),
                         moments: &Moments| {
            let doubtful = if solver.solve(moments, solved) { &[][..] } else { &moments.targets };
            for (column, &target) in doubtful.iter().enumerate() {
                if solved.doubtful[column] > 0.0 {
                    job::checkpoint()?;
                    refit.move_with(target, Some(pools.get_or_init(|| Pools::new(query))));
                    for (index, row) in solved.values.iter_mut().enumerate() {
                        row[column] =
                            refit.value(index / functionals.len(), index % functionals.len());
                    }
                    solved.influence[0][column] = refit.leverage();
                    part.1 += usize::from(refit.neighbours.widened);
                }
            }
            take(&mut part.0, &moments.targets, solved);
            Ok(())
        };
        let parts = sums::fold(query, self.engine, scratch, fit_block)?;
        let widened = parts.iter().map(|part| part.1).sum();
        Ok((parts.into_iter().map(|part| part.0).collect(), widened))
    }
}

impl Totals {
    fn add(&mut self, other: &Self) {
        self.squared_error += other.squared_error;
        self.weight += other.weight;
        self.leverage += other.leverage;
        self.bounded_leverage += other.bounded_leverage;
    }
}
