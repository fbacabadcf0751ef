//! The box that a search moves in, and the bandwidths that its points stand for.

use super::rules::scott_reference;
use crate::base::data::{Observations, Regressor, extent};
use crate::base::error::{Result, is_positive, require};
use crate::local::smooth::Smoother;
use crate::optimize::Wall;

#[derive(Clone, Copy)]
enum Scale {
    /// The coordinate is the logarithm of a multiple of this bandwidth.
    Reference(f64),
    /// The walls stand for 0 and 1, as the weight of a level this far away.
    Spacing(f64),
}

#[derive(Clone)]
pub(super) struct Space {
    pub low: f64,
    pub high: f64,
    /// For each column, its coordinate and scale. Whitened columns share a coordinate.
    columns: Vec<(usize, Scale)>,
}

impl Space {
    /// The range is in multiples of the Scott reference.
    pub fn new(smoother: &Smoother, (low, high): (f64, f64)) -> Result<Self> {
        require(
            is_positive(low) && is_positive(high) && low.ln() < high.ln(),
            "the search range must be positive and ascend",
        )?;
        let data = smoother.data();
        let reference = scott_reference(data, smoother.kernel);
        let (mut columns, mut count, mut shared) =
            (vec![(0, Scale::Spacing(1.0)); reference.len()], 0, None);
        for column in by_relevance(data) {
            let (coordinate, scale) = match data.regressors[column] {
                Regressor::Continuous if smoother.sample.whitening.is_some() => {
                    (*shared.get_or_insert(count), Scale::Reference(reference[column]))
                }
                Regressor::Continuous => (count, Scale::Reference(reference[column])),
                Regressor::Categorical { .. } => (count, Scale::Spacing(1.0)),
                Regressor::Ordered => (count, Scale::Spacing(mean_spacing(data.x.column(column)))),
            };
            count = count.max(coordinate + 1);
            columns[column] = (coordinate, scale);
        }
        Ok(Self { low: low.ln(), high: high.ln(), columns })
    }

    /// About the geometric mean of the references of samples that have the same regressors.
    pub fn common<'a>(
        smoothers: impl Iterator<Item = &'a Smoother>,
        range: (f64, f64),
    ) -> Result<Self> {
        let spaces: Vec<Self> =
            smoothers.map(|own| Self::new(own, range)).collect::<Result<_>>()?;
        let mut common = spaces[0].clone();
        for (column, (_, Scale::Reference(size) | Scale::Spacing(size))) in
            common.columns.iter_mut().enumerate()
        {
            let logarithms = spaces.iter().map(|space| match space.columns[column].1 {
                Scale::Reference(own) | Scale::Spacing(own) => own.ln(),
            });
            *size = (logarithms.sum::<f64>() / spaces.len() as f64).exp();
        }
        Ok(common)
    }

    pub fn coordinates(&self) -> usize {
        self.columns.iter().map(|&(coordinate, _)| coordinate + 1).fold(0, usize::max)
    }

    /// The coordinate of each continuous column, with the column.
    pub fn continuous(&self) -> impl Iterator<Item = (usize, usize)> {
        let columns = self.columns.iter().enumerate();
        columns
            .filter(|(_, (_, scale))| matches!(scale, Scale::Reference(_)))
            .map(|(column, c)| (c.0, column))
    }

    pub fn bandwidth(&self, point: &[f64]) -> Vec<f64> {
        let value = |&(coordinate, scale): &(usize, Scale)| match scale {
            Scale::Reference(h) => h * point[coordinate].exp(),
            // The best parameters are often near zero, so the steps are finest there.
            Scale::Spacing(spacing) => ((point[coordinate] - self.low) / (self.high - self.low))
                .clamp(0.0, 1.0)
                .powf(4.0 / spacing),
        };
        self.columns.iter().map(value).collect()
    }

    pub fn point(&self, bandwidth: &[f64]) -> Vec<f64> {
        let mut point = vec![0.0; self.coordinates()];
        for (&(coordinate, scale), &value) in self.columns.iter().zip(bandwidth) {
            point[coordinate] = match scale {
                Scale::Reference(h) => (value / h).ln(),
                Scale::Spacing(spacing) => {
                    self.low + (self.high - self.low) * value.powf(spacing / 4.0)
                }
            };
        }
        point
    }

    /// For each column. The ends of a discrete parameter's range are no boundary of the search.
    pub fn walls(&self, point: &[f64], wall: impl Fn(f64) -> Option<Wall>) -> Vec<Option<Wall>> {
        let mut walls = vec![None; self.columns.len()];
        self.continuous().for_each(|(coordinate, column)| walls[column] = wall(point[coordinate]));
        walls
    }
}

/// A search takes its coordinates in turn, so their order must not be the user's.
fn by_relevance(data: &Observations) -> Vec<usize> {
    let mut columns = Vec::from_iter(0..data.x.width());
    if columns.len() > 1 {
        let relevance =
            |x: &[f64]| data.covariance(x, &data.y).abs() / data.covariance(x, x).sqrt();
        let relevances: Vec<f64> = data.x.iter().map(relevance).collect();
        columns.sort_by(|&a, &b| relevances[b].total_cmp(&relevances[a]));
    }
    columns
}

fn mean_spacing(values: &[f64]) -> f64 {
    let mut levels = values.to_vec();
    levels.sort_unstable_by(f64::total_cmp);
    levels.dedup();
    let (low, high) = extent(&levels);
    (high - low) / (levels.len() - 1) as f64
}
