//! The regressors as normal scores. No rising transform of a regressor changes a ratio of densities,
//! and on this scale neither a long tail nor an outlier crowds the other rows into one kernel.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, Normal};

use crate::base::data::{Columns, Observations, Regressor, extent};

/// Few, so that the scores are smooth in the regressor. They are evenly spaced in the score.
const KNOTS: usize = 9;

/// For each regressor, rising values with their scores. A category has none.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Scores(Vec<Vec<(f64, f64)>>);

impl Scores {
    pub fn new(data: &Observations) -> Self {
        let normal = Normal::standard();
        let reach = -normal.inverse_cdf(0.5 / data.rows() as f64);
        let shares: [f64; KNOTS] = std::array::from_fn(|at| {
            normal.cdf(reach * (2.0 * at as f64 / (KNOTS - 1) as f64 - 1.0))
        });
        let knots = |column: usize| {
            if data.regressors[column] != Regressor::Continuous {
                return Vec::new();
            }
            let mut values = data.quantiles(data.x.column(column), shares);
            (values[0], values[KNOTS - 1]) = extent(data.x.column(column));
            let knots = Vec::from_iter(values.into_iter().zip(shares));
            let of_tied = |tied: &[(f64, f64)]| {
                (tied[0].0, normal.inverse_cdf(tied[0].1.midpoint(tied[tied.len() - 1].1)))
            };
            knots.chunk_by(|a, b| a.0 >= b.0).map(of_tied).collect()
        };
        Self((0..data.x.width()).into_par_iter().map(knots).collect())
    }

    pub fn width(&self) -> usize {
        self.0.len()
    }

    /// Linear between the knots, and level beyond them.
    pub fn apply(&self, x: &Columns) -> Columns {
        x.map(|column, values| {
            let knots = &self.0[column];
            let score = |&value: &f64| {
                let after = knots.iter().filter(|own| own.0 <= value).count();
                match (knots[..after].last(), knots.get(after)) {
                    (Some(a), Some(b)) => a.1 + (b.1 - a.1) * ((value - a.0) / (b.0 - a.0)),
                    (Some(end), None) | (None, Some(end)) => end.1,
                    (None, None) => value,
                }
            };
            values.iter().map(score).collect()
        })
    }
}
