//! The sums over the rows that a fit needs at any bandwidths: for each pair of terms, a table of the
//! weight that their knots share. Fixed effects, or else the mean, are taken out of every table.

use std::sync::Arc;

use faer::{Mat, MatRef};
use rayon::prelude::*;

use super::axis::Located;
use crate::base::data::Observations;
use crate::base::error::Result;
use crate::base::job;
use crate::base::memory::Budget;
use crate::estimators::joint::nuisance::Nuisance;
use crate::estimators::linear::terms::weights_of;
use crate::inference::operator::Block;
use crate::linalg::columns::as_matrix;

pub(super) struct Tables {
    pub data: Observations,
    pub rows: Arc<Vec<Located>>,
    /// The fixed effects alone.
    pub effects: Arc<Nuisance>,
    /// For each term, with those up to itself.
    pairs: Vec<Vec<Mat<f64>>>,
    pub of_y: Block,
}

impl Tables {
    pub fn new(
        data: &Observations,
        rows: &Arc<Vec<Located>>,
        effects: &Arc<Nuisance>,
    ) -> Result<Arc<Self>> {
        let knots: usize = rows.iter().map(|own| own.knots).sum();
        Budget::new(None, 0.0).claim((knots as f64).powi(2))?;
        let (data, rows, effects) = (data.clone(), Arc::clone(rows), Arc::clone(effects));
        let mut tables = Self { data, rows, effects, pairs: Vec::new(), of_y: Vec::new() };
        tables.pairs = match tables.effects.is_empty() {
            true => tables.about_means()?,
            false => tables.about_effects()?,
        };
        tables.of_y = tables.means(&tables.within(&tables.data.y)?);
        Ok(Arc::new(tables))
    }

    fn about_means(&self) -> Result<Vec<Vec<Mat<f64>>>> {
        let (weights, count) = (weights_of(&self.data), self.data.rows() as f64);
        let masses = Vec::from_iter(self.rows.iter().map(|own| own.means(&weights)));
        let table = |first: usize, second: usize| {
            job::checkpoint()?;
            let (a, b) = (&self.rows[first], &self.rows[second]);
            let mut sums = vec![0.0; a.knots * b.knots];
            let (of_a, of_b) = (a.cells.iter().zip(&a.parts), b.cells.iter().zip(&b.parts));
            for (((&i, of_i), (&j, of_j)), weight) in of_a.zip(of_b).zip(&weights) {
                for (side, part) in of_j.iter().enumerate() {
                    let pair = &mut sums[(j as usize + side) * a.knots + i as usize..][..2];
                    pair[0] += weight * part * of_i[0];
                    pair[1] += weight * part * of_i[1];
                }
            }
            Ok(Mat::from_fn(a.knots, b.knots, |i, j| {
                sums[j * a.knots + i] / count - masses[first][i] * masses[second][j]
            }))
        };
        let of_term =
            |first: usize| (0..first + 1).into_par_iter().map(|it| table(first, it)).collect();
        (0..self.rows.len()).map(of_term).collect()
    }

    fn about_effects(&self) -> Result<Vec<Vec<Mat<f64>>>> {
        let mut pairs = vec![Vec::new(); self.rows.len()];
        for (term, rows) in self.rows.iter().enumerate() {
            let of_knot = |knot: usize| -> Result<Block> {
                job::checkpoint()?;
                let hat = Vec::from_iter((0..rows.knots).map(|own| f64::from(own == knot)));
                let rest = self.data.weighted(&self.within(&rows.values(&hat))?);
                Ok(self.rows[term..].iter().map(|own| own.means(&rest)).collect())
            };
            let mut all: Vec<Block> =
                (0..rows.knots).into_par_iter().map(of_knot).collect::<Result<_>>()?;
            for (later, tables) in pairs[term..].iter_mut().enumerate() {
                let columns = all.iter_mut().map(|own| std::mem::take(&mut own[later]));
                tables.push(as_matrix(&Vec::from_iter(columns)));
            }
        }
        Ok(pairs)
    }

    /// Its rows are the knots of the first term.
    pub fn pair(&self, first: usize, second: usize) -> MatRef<'_, f64> {
        match first >= second {
            true => self.pairs[first][second].as_ref(),
            false => self.pairs[second][first].transpose(),
        }
    }

    pub fn within(&self, values: &[f64]) -> Result<Vec<f64>> {
        Ok(self.effects.fit(values)?.1)
    }

    /// For each term and knot, the weighted mean of its part times these values.
    pub fn means(&self, values: &[f64]) -> Block {
        let weighted = self.data.weighted(values);
        self.rows.iter().map(|own| own.means(&weighted)).collect()
    }

    /// The rows that the mean and the fixed effects leave.
    pub fn free_rows(&self) -> f64 {
        self.data.rows() as f64 - 1.0 - self.effects.freedom().0
    }
}
