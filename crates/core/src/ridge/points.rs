//! Regressors as the kernel sees them: scaled, and with a column for each category.

use serde::{Deserialize, Serialize};

use crate::base::data::{Columns, Observations, Regressor};

/// Equally long columns, unchecked: scaling can carry a new row beyond the limit on inputs.
#[derive(Debug, Clone)]
pub(crate) struct Points(pub Vec<Vec<f64>>);

impl Points {
    pub fn rows(&self) -> usize {
        self.0[0].len()
    }

    pub fn width(&self) -> usize {
        self.0.len()
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        Self(self.0.iter().map(|axis| rows.iter().map(|&row| axis[row]).collect()).collect())
    }
}

/// One column of the points: `(value - centre) / spread`.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Axis {
    pub regressor: usize,
    /// If set, the value is 1 at this level of the regressor and 0 at the others.
    level: Option<usize>,
    centre: f64,
    pub spread: f64,
}

impl Axis {
    pub fn place(&self, value: f64) -> f64 {
        let value = self.level.map_or(value, |level| f64::from(value == level as f64));
        (value - self.centre) / self.spread
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Scaling {
    pub axes: Vec<Axis>,
}

impl Scaling {
    /// Standardizing gives each regressor a total variance of 1, over all of its axes.
    pub fn new(data: &Observations, standardize: bool) -> Self {
        let mut axes = Vec::new();
        for (regressor, (values, kind)) in data.x.iter().zip(&data.regressors).enumerate() {
            let levels: Vec<Option<usize>> = match *kind {
                Regressor::Categorical { levels } if levels > 2 || !standardize => {
                    (0..levels).map(Some).collect()
                }
                _ => vec![None],
            };
            let (first, mut variance) = (axes.len(), 0.0);
            for level in levels {
                let mut axis = Axis { regressor, level, centre: 0.0, spread: 1.0 };
                if standardize {
                    axis.centre = weighted_mean(data, |row| axis.place(values[row]));
                    variance += weighted_mean(data, |row| axis.place(values[row]).powi(2));
                }
                axes.push(axis);
            }
            if standardize {
                let spread = (variance * data.rows() as f64 / (data.rows() - 1) as f64).sqrt();
                axes[first..].iter_mut().filter(|_| spread > 0.0).for_each(|a| a.spread = spread);
            }
        }
        Self { axes }
    }

    /// For continuous regressors, from the centre and the spread of each.
    pub fn of_numbers(scales: impl Iterator<Item = (f64, f64)>) -> Self {
        let axis = |(regressor, (centre, spread))| Axis { regressor, level: None, centre, spread };
        Self { axes: scales.enumerate().map(axis).collect() }
    }

    /// At least the number of axes, known before any is measured.
    pub fn most_axes(data: &Observations) -> usize {
        let axes = |kind: &Regressor| match *kind {
            Regressor::Categorical { levels } => levels,
            _ => 1,
        };
        data.regressors.iter().map(axes).sum()
    }

    pub fn apply(&self, x: &Columns) -> Points {
        let place = |axis: &Axis| x.column(axis.regressor).iter().map(|&x| axis.place(x)).collect();
        Points(self.axes.iter().map(place).collect())
    }
}

/// Summed about the first value, so that a large common level costs no digits.
pub(crate) fn weighted_mean(data: &Observations, value: impl Fn(usize) -> f64) -> f64 {
    let origin = value(0);
    let total: f64 = (0..data.rows()).map(|row| data.weight(row) * (value(row) - origin)).sum();
    origin + total / data.rows() as f64
}
