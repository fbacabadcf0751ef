//! Least squares on any number of factors, without their dummies.

use crate::base::data::{Arrangement, Observations};
use crate::base::error::{Result, require};
use crate::inference::operator::Block;
use crate::linalg::columns::conjugate_gradients;

/// Of a residual's squared norm, relative to the response's.
const TOLERANCE: f64 = 1e-24;
const MOST_STEPS: usize = 20_000;
/// A factor with so many levels serves as clusters, unless something else does.
pub(crate) const FEWEST_CLUSTERS: usize = 15;

pub(super) struct Factor {
    pub column: usize,
    pub codes: Vec<u32>,
    /// The weight of each level.
    pub totals: Vec<f64>,
}

/// Those with the most levels come first.
pub(super) struct Factors {
    pub each: Vec<Factor>,
    /// The degrees of freedom beyond a constant, and those of them that are nested in clusters.
    pub freedom: (f64, f64),
    data: Observations,
}

impl Factor {
    fn new(data: &Observations, column: usize) -> Result<Self> {
        let values = data.x.column(column);
        let is_code = |own: &f64| own.fract() == 0.0 && (0.0..values.len() as f64).contains(own);
        require(values.iter().all(is_code), "a factor's codes must count its levels")?;
        let codes: Vec<u32> = values.iter().map(|&code| code as u32).collect();
        let mut totals = vec![0.0; codes.iter().max().map_or(0, |&last| last as usize + 1)];
        codes.iter().enumerate().for_each(|(row, &own)| totals[own as usize] += data.weight(row));
        require(totals.iter().all(|&total| total > 0.0), "each level of a factor needs a row")?;
        Ok(Self { column, codes, totals })
    }

    fn means(&self, data: &Observations, values: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.totals.len()];
        let rows = self.codes.iter().zip(values);
        match &data.weights {
            Some(weights) => {
                rows.zip(weights.iter()).for_each(|((&code, a), w)| sums[code as usize] += w * a)
            }
            None => rows.for_each(|(&code, value)| sums[code as usize] += value),
        }
        sums.iter_mut().zip(&self.totals).for_each(|(sum, total)| *sum /= total);
        sums
    }

    fn add(&self, values: &mut [f64], factor: f64, effects: &[f64]) {
        let rows = values.iter_mut().zip(&self.codes);
        rows.for_each(|(value, &code)| *value += factor * effects[code as usize]);
    }

    pub fn is_nested_in_units(&self, data: &Observations) -> bool {
        self.is_nested_in(data.units().enumerate().flat_map(|(label, own)| own.map(move |_| label)))
    }

    fn is_nested_in(&self, groups: impl Iterator<Item = usize>) -> bool {
        let mut found = vec![None; self.totals.len()];
        self.codes
            .iter()
            .zip(groups)
            .all(|(&code, own)| *found[code as usize].get_or_insert(own) == own)
    }

    /// The sets of levels that no row joins. Each makes one level of the two factors redundant.
    fn components_with(&self, other: &Self) -> usize {
        let mut parents: Vec<usize> = (0..self.totals.len() + other.totals.len()).collect();
        let root = |parents: &mut [usize], mut own: usize| {
            while parents[own] != own {
                parents[own] = parents[parents[own]];
                own = parents[own];
            }
            own
        };
        for (&a, &b) in self.codes.iter().zip(&other.codes) {
            let a = root(&mut parents, a as usize);
            parents[a] = root(&mut parents, self.totals.len() + b as usize);
        }
        parents.iter().enumerate().filter(|&(own, &parent)| own == parent).count()
    }
}

impl Factors {
    pub fn new(data: &Observations, columns: impl Iterator<Item = usize>) -> Result<Self> {
        let mut each = columns.map(|own| Factor::new(data, own)).collect::<Result<Vec<_>>>()?;
        each.sort_by_key(|own| std::cmp::Reverse(own.totals.len()));
        Ok(Self { freedom: Self::freedom(data, &each), each, data: data.clone() })
    }

    /// Replaces values of mean zero by their residuals, and gives the effects of each factor. The
    /// first factor is projected out exactly, and the others are solved for in what it leaves.
    pub fn remove(&self, values: &mut [f64]) -> Result<Block> {
        let (data, Some((first, others))) = (&self.data, self.each.split_first()) else {
            return Ok(Vec::new());
        };
        let means_within = |mut values: Vec<f64>| -> Vec<f64> {
            let means = first.means(data, &values);
            first.add(&mut values, -1.0, &means);
            others.iter().flat_map(|own| own.means(data, &values)).collect()
        };
        let split = |mut all: &[f64]| -> Block {
            let next =
                |own: &Factor| all.split_off(..own.totals.len()).unwrap_or_default().to_vec();
            others.iter().map(next).collect()
        };
        let map = |directions: &[Vec<f64>]| {
            let mut values = vec![0.0; data.rows()];
            let each = others.iter().zip(split(&directions[0]));
            each.for_each(|(own, effects)| own.add(&mut values, 1.0, &effects));
            Ok(vec![means_within(values)])
        };
        let mut effects = Vec::new();
        if !others.is_empty() {
            let weights: Vec<f64> = others.iter().flat_map(|own| &own.totals).copied().collect();
            let (right, aim) =
                (means_within(values.to_vec()), TOLERANCE * data.inner(values, values));
            effects =
                split(&conjugate_gradients(&map, &weights, vec![right], (&[aim], MOST_STEPS))?[0]);
            others.iter().zip(&effects).for_each(|(own, effects)| own.add(values, -1.0, effects));
        }
        effects.insert(0, first.means(data, values));
        first.add(values, -1.0, &effects[0]);
        for (own, factor) in effects.iter_mut().zip(&self.each) {
            let total: f64 = own.iter().zip(&factor.totals).map(|(a, b)| a * b).sum();
            own.iter_mut().for_each(|effect| *effect -= total / data.rows() as f64);
        }
        Ok(effects)
    }

    /// The sizes of the levels of the finest factor that has each in one run of rows, and enough.
    pub fn stretches(&self) -> Option<Vec<usize>> {
        self.each.iter().filter(|own| own.totals.len() >= FEWEST_CLUSTERS).find_map(|own| {
            let sizes = Vec::from_iter(own.codes.chunk_by(|a, b| a == b).map(<[u32]>::len));
            (sizes.len() == own.totals.len()).then_some(sizes)
        })
    }

    fn freedom(data: &Observations, each: &[Factor]) -> (f64, f64) {
        let second = data.crossed.as_ref().filter(|_| data.arrangement == Arrangement::Clustered);
        let (mut all, mut nested) = (0.0, 0.0);
        for (place, own) in each.iter().enumerate() {
            let redundant = each[..place].iter().map(|other| own.components_with(other)).max();
            let free = (own.totals.len() - redundant.unwrap_or(1)) as f64;
            all += free;
            if own.is_nested_in_units(data)
                || second.is_some_and(|it| own.is_nested_in(it.iter().copied()))
            {
                nested += free;
            }
        }
        (all, nested)
    }
}
