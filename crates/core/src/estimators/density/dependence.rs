//! How much more a density estimate varies than it would if the rows were independent.
//!
//! At a point the estimate is a mean over the rows, whose variance the model of the errors gives.
//! That takes a pass over all the rows, so it is done at a few nodes and interpolated.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::base::data::{Columns, Observations};
use crate::base::error::Result;
use crate::base::job;
use crate::inference::{ErrorKind, ErrorModel, LongRun};

pub(super) const NODES_PER_VARIABLE: usize = 24;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct Inflation {
    /// Of the variance of the estimate, and of that of the debiased one. Each is at least 1.
    pub ratios: [f64; 2],
    /// One over the degrees of freedom of the latter.
    pub doubt: f64,
}

/// Without nodes, the rows are independent.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Dependence(Vec<(Vec<f64>, Inflation)>);

impl Dependence {
    pub fn new(data: &Observations, kind: ErrorKind, h: &[f64], nodes: &[usize]) -> Result<Self> {
        if matches!(kind, ErrorKind::Robust | ErrorKind::Classical) {
            return Ok(Self::default());
        }
        let weights = Vec::from_iter((0..data.rows()).map(|row| data.weight(row)));
        let inflation = |terms: &[f64], near: &[f64]| {
            job::checkpoint()?;
            let mean = data.mean(terms);
            let scores = Vec::from_iter(terms.iter().map(|own| own - mean));
            let weighted = Vec::from_iter(scores.iter().zip(&weights).map(|(e, w)| e * w));
            let alone: f64 = weighted.iter().map(|own| own * own).sum();
            let errors = ErrorModel::new(kind, data, &scores, 0.0)?;
            let found = errors.standard_error(&weights);
            let (mut variance, mut freedom) = (found.value.powi(2), found.freedom);
            if kind == ErrorKind::Hac {
                // A kernel's values come in bursts, which the model takes for long memory. It
                // overstates their variance about as much as Bartlett's weights understate it.
                variance = (variance * LongRun::new(data, &scores).variance(&weighted)).sqrt();
            }
            if errors.kind == ErrorKind::Cluster {
                variance *= 1.0 + 1.0 / errors.freedom;
                freedom = freedom.min(errors.freedom_of(0, near));
            }
            Ok((if alone > 0.0 { (variance / alone).max(1.0) } else { 1.0 }, 1.0 / freedom))
        };
        let at_node = |&node: &usize| {
            let point = point_of(&data.x, node);
            let squares = (0..data.rows()).map(|row| {
                let each = data.x.iter().zip(&point).zip(h);
                each.map(|((x, at), h)| ((x[row] - at) / h).powi(2)).sum::<f64>().min(1e4)
            });
            let (plain, debiased): (Vec<f64>, Vec<f64>) = squares
                .map(|square| ((-0.5 * square).exp(), 1.0 + 0.5 * (h.len() as f64 - square)))
                .map(|(kernel, factor)| (kernel, kernel * factor))
                .unzip();
            let near = Vec::from_iter(plain.iter().zip(&weights).map(|(k, w)| k * w));
            let (ratio, doubt) = inflation(&debiased, &near)?;
            Ok((point, Inflation { ratios: [inflation(&plain, &near)?.0, ratio], doubt }))
        };
        nodes.par_iter().map(at_node).collect::<Result<_>>().map(Self)
    }

    /// The mean over the nodes of the first ratio.
    pub fn typical_ratio(&self) -> f64 {
        let total: f64 = self.0.iter().map(|own| own.1.ratios[0]).sum();
        if self.0.is_empty() { 1.0 } else { total / self.0.len() as f64 }
    }

    /// An average of the nodes, in which those within a bandwidth count most.
    pub fn at(&self, point: &[f64], h: &[f64]) -> Inflation {
        let mut sums = [0.0; 4];
        for (node, Inflation { ratios, doubt }) in &self.0 {
            let each = node.iter().zip(point).zip(h);
            let square: f64 = each.map(|((a, b), h)| ((a - b) / h).powi(2)).sum();
            let weight = (1.0 + square.min(1e100)).powi(-2);
            let terms = [1.0, ratios[0], ratios[1], *doubt];
            sums.iter_mut().zip(terms).for_each(|(sum, own)| *sum += weight * own);
        }
        match sums {
            [0.0, ..] => Inflation { ratios: [1.0; 2], doubt: 0.0 },
            [total, a, b, doubt] => {
                Inflation { ratios: [a / total, b / total], doubt: doubt / total }
            }
        }
    }
}

pub(super) fn point_of(x: &Columns, row: usize) -> Vec<f64> {
    x.iter().map(|column| column[row]).collect()
}
