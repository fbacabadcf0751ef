//! The training rows, sorted and standardized once for fits at any bandwidth.

use std::sync::OnceLock;

use super::points::Points;
use super::whiten::Whitening;
use crate::data::{Columns, Observations, Regressor, extent};

pub(crate) struct Sample<'a> {
    pub data: &'a Observations,
    pub points: Points,
    /// The standardized response, in the order of `points`, like the weights.
    pub y: Vec<f64>,
    pub weights: Option<Vec<f64>>,
    pub largest_weight: f64,
    pub scale: Standardization,
    /// Of each axis of `points`.
    pub ranges: Vec<f64>,
    pub whitening: Option<Whitening>,
    positions: OnceLock<Vec<usize>>,
    in_time: OnceLock<Points>,
}

impl<'a> Sample<'a> {
    pub fn new(
        data: &'a Observations,
        y: &[f64],
        whitening: Option<Whitening>,
        stamps: &[usize],
    ) -> Self {
        let points = arrange(&data.regressors, whitening.as_ref(), &data.x, stamps);
        let scale = Standardization::of(y);
        let mut y = points.sort(y);
        y.iter_mut().for_each(|y| *y = scale.apply(*y));
        Self {
            weights: data.weights.as_ref().map(|weights| points.sort(weights)),
            largest_weight: data.weights.as_ref().map_or(1.0, |weights| extent(weights).1),
            ranges: points.x.iter().map(|x| extent(x)).map(|(low, high)| high - low).collect(),
            data,
            points,
            y,
            scale,
            whitening,
            positions: OnceLock::new(),
            in_time: OnceLock::new(),
        }
    }

    /// Other rows, in the coordinates of these.
    pub fn arrange(&self, x: &Columns, stamps: &[usize]) -> Points {
        arrange(&self.data.regressors, self.whitening.as_ref(), x, stamps)
    }

    /// For each row, its place among `points`.
    pub fn positions(&self) -> &[usize] {
        self.positions.get_or_init(|| self.points.unsort(0..self.points.len()))
    }

    /// The points in the order of the rows.
    pub fn in_time(&self) -> &Points {
        self.in_time.get_or_init(|| self.points.select(self.positions()))
    }

    #[inline(always)]
    pub fn weight(&self, point: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[point])
    }
}

fn arrange(
    regressors: &[Regressor],
    whitening: Option<&Whitening>,
    x: &Columns,
    stamps: &[usize],
) -> Points {
    let of_kind = |continuous: bool| -> Vec<&[f64]> {
        let wanted = |(_, kind): &(_, &Regressor)| (**kind == Regressor::Continuous) == continuous;
        x.iter().zip(regressors).filter(wanted).map(|(column, _)| column).collect()
    };
    let (continuous, discrete) = (of_kind(true), of_kind(false));
    let derived = match whitening {
        Some(whitening) => whitening.apply(&continuous),
        None if continuous.is_empty() => vec![vec![0.0; x.rows()]],
        None => return Points::sorted(&continuous, &discrete, stamps),
    };
    Points::sorted(&derived.iter().map(Vec::as_slice).collect::<Vec<_>>(), &discrete, stamps)
}

/// The solver's error bounds take a response to be of about unit size.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Standardization {
    pub centre: f64,
    pub unit: f64,
}

impl Standardization {
    pub fn of(values: &[f64]) -> Self {
        // About the median, one wild response costs the other rows no digits.
        let centre = *values.to_vec().select_nth_unstable_by(values.len() / 2, f64::total_cmp).1;
        let squares: f64 = values.iter().map(|value| (value - centre).powi(2)).sum();
        let spread = (squares / values.len() as f64).sqrt().max(1e-150);
        // Dividing by a power of two rounds nothing.
        Self { centre, unit: spread.log2().round().exp2() }
    }

    pub fn apply(self, value: f64) -> f64 {
        (value - self.centre) / self.unit
    }
}
