//! Splines and their products, which approximate a model whatever its bandwidth.

use crate::base::data::{Observations, Regressor};
use crate::base::error::Result;
use crate::estimators::linear::terms::Term;

/// The shares of the rows below each knot, so that the first few are spread evenly too.
const KNOTS: [f64; 7] = [0.5, 0.25, 0.75, 0.125, 0.875, 0.375, 0.625];
/// A pair of categories with more products than this has none.
const MOST_PRODUCTS: usize = 12;

#[derive(Clone)]
pub(super) struct Column {
    pub values: Vec<f64>,
    /// The regressors that it depends on, and the one in which it is not linear.
    pub regressors: Vec<usize>,
    pub bent: Option<usize>,
    /// 1 for a straight line, and more for what a smooth function has less of.
    pub roughness: usize,
}

impl Column {
    pub fn lines(data: &Observations, column: usize) -> Result<Vec<Self>> {
        let line = |term: &Term| Self {
            values: term.at(&data.x),
            regressors: vec![column],
            bent: None,
            roughness: 1,
        };
        Ok(Term::each(data, column..column + 1)?.iter().map(line).collect())
    }

    /// Natural cubic splines, which are straight beyond all but the outermost rows.
    fn bends(data: &Observations, column: usize, line: &[f64]) -> Vec<Self> {
        let (mut knots, [mut low, mut high]) =
            (data.quantiles(line, KNOTS).to_vec(), data.quantiles(line, [0.02, 0.98]));
        knots.retain(|&knot| low < knot && knot < high);
        if knots.is_empty() {
            // Most rows share a value.
            (low, high) = crate::base::data::extent(line);
            knots = line
                .iter()
                .any(|&own| low < own && own < high)
                .then_some(0.0)
                .into_iter()
                .collect();
        }
        let part = |x: f64, knot: f64| {
            ((x - knot).max(0.0).powi(3) - (x - high).max(0.0).powi(3)) / (high - knot)
        };
        let bend = |(knot, roughness): (f64, usize)| {
            let values = line.iter().map(|&x| part(x, low) - part(x, knot)).collect();
            Self { values, regressors: vec![column], bent: Some(column), roughness }
        };
        knots.into_iter().zip(2..).map(bend).collect()
    }

    pub fn times(&self, other: &Self, roughness: usize) -> Self {
        Self {
            values: self.values.iter().zip(&other.values).map(|(a, b)| a * b).collect(),
            regressors: [&self.regressors[..], &other.regressors].concat(),
            bent: self.bent.or(other.bent),
            roughness,
        }
    }
}

/// The functions of the first `count` regressors, but for the constant, from the smoothest on.
pub(super) fn functions(data: &Observations, count: usize, interact: bool) -> Result<Vec<Column>> {
    let lines = (0..count).map(|column| Column::lines(data, column)).collect::<Result<Vec<_>>>()?;
    let bends = |(column, own): (usize, &Vec<Column>)| match (data.regressors[column], own.first())
    {
        (Regressor::Categorical { .. }, _) | (_, None) => Vec::new(),
        (_, Some(line)) => Column::bends(data, column, &line.values),
    };
    let bends: Vec<Vec<Column>> = lines.iter().enumerate().map(bends).collect();
    let mut all = [lines.concat(), bends.concat()].concat();
    for (a, b) in (0..count).flat_map(|a| (0..count).map(move |b| (a, b))) {
        if interact && a != b && lines[a].len() * lines[b].len() <= MOST_PRODUCTS {
            for own in lines[a].iter().filter(|_| a < b).chain(bends[a].iter().take(2)) {
                all.extend(lines[b].iter().map(|line| own.times(line, 2 * own.roughness + 1)));
            }
        }
    }
    all.sort_by_key(|own| own.roughness);
    Ok(all)
}
