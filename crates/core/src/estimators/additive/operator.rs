//! An additive fit at settled bandwidths as a linear map, which gives it average effects and tests.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::axis::{Axis, Located, total};
use super::errors::solver_at;
use super::system::Solver;
use super::tables::Tables;
use crate::base::data::{Columns, Observations};
use crate::base::error::Result;
use crate::estimators::joint::nuisance::Nuisance;
use crate::estimators::joint::smoothing::{Problem, Purpose, Smoothing};
use crate::estimators::joint::solve::Joint;
use crate::inference::operator::{Block, Evaluation, Operator, add_multiple, less};

/// The options as a fit has tuned them.
#[derive(Deserialize)]
pub(crate) struct Tuned {
    degree: usize,
    bandwidth: Vec<f64>,
    bias_bandwidth: Vec<f64>,
    axes: Vec<Axis>,
    df_in_time: f64,
}

struct Map {
    solver: Solver,
    knots: Block,
}

impl Smoothing for Tuned {
    fn joint(&self, problem: &Problem, purpose: Purpose) -> Result<Joint> {
        let (own, knots) =
            (&problem.own, Vec::from_iter(self.axes.iter().map(|it| it.knots.clone())));
        let (rows, mean) = (Located::all(&knots, &own.x), Nuisance::new(own, Vec::new(), 0..0)?);
        let tables = Tables::new(own, &Arc::new(rows), &Arc::new(mean))?;
        let bandwidths =
            if purpose == Purpose::Fit { &self.bandwidth } else { &self.bias_bandwidth };
        let solver = solver_at(&tables, &self.axes, self.degree, bandwidths)?;
        Ok(problem.beside(Box::new(Map { solver, knots })))
    }

    fn pilot(&self, _own: &Observations) -> Result<Option<Value>> {
        Ok(None)
    }

    fn is_auto(&self) -> bool {
        false
    }

    fn is_additive(&self) -> bool {
        true
    }

    fn step(&self, own: &Observations, column: usize) -> Option<f64> {
        let x = own.x.column(column);
        own.continuous_columns().contains(&column).then(|| 1e-5 * own.covariance(x, x).sqrt())
    }

    fn df_in_time(&self, _own: &Observations, _df: f64) -> Result<f64> {
        Ok(self.df_in_time)
    }
}

impl Map {
    fn values(&self, rows: &[Located], responses: &[Vec<f64>]) -> Result<Block> {
        let tables = &self.solver.tables;
        let fit = |y: &Vec<f64>| {
            let heights = self.solver.fit(&tables.means(&tables.within(y)?));
            let constant = tables.data.mean(y) - tables.data.mean(&total(&tables.rows, &heights));
            Ok(total(rows, &heights).iter().map(|own| own + constant).collect())
        };
        responses.iter().map(fit).collect()
    }
}

impl Operator for Map {
    fn fit(&self, responses: &[Vec<f64>]) -> Result<Block> {
        self.values(&self.solver.tables.rows, responses)
    }

    fn adjoint(&self, columns: &[Vec<f64>]) -> Result<Block> {
        self.fit(columns)
    }

    fn roughness(&self, responses: &[Vec<f64>]) -> Result<Block> {
        Ok(less(responses, self.fit(responses)?))
    }

    fn at(&self, x: &Columns) -> Result<Box<dyn Evaluation + '_>> {
        Ok(Box::new((self, Located::all(&self.knots, x))))
    }
}

impl Evaluation for (&Map, Vec<Located>) {
    fn values(&self, responses: &[Vec<f64>]) -> Result<Block> {
        self.0.values(&self.1, responses)
    }

    fn representers(&self, shares: &[Vec<f64>]) -> Result<Block> {
        let (solver, count) = (&self.0.solver, self.0.solver.tables.data.rows());
        let (of_mean, wholes) =
            (solver.loads_of_mean(), shares.iter().map(|own| own.iter().sum::<f64>()));
        let loads = |(shares, whole): (&Vec<f64>, f64)| {
            let mut loads =
                solver.loads(&Vec::from_iter(self.1.iter().map(|own| own.sums(shares))));
            add_multiple(&mut loads, -whole, &of_mean);
            loads
        };
        let loads: Block = shares.iter().zip(wholes.clone()).map(loads).collect();
        let mut all = solver.with_representers(&loads, |own| own)?;
        for (representer, whole) in all.iter_mut().zip(wholes) {
            representer.iter_mut().for_each(|own| *own += whole / count as f64);
        }
        Ok(all)
    }
}
