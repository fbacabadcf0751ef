//! The training rows, sorted and standardized once for fits at any bandwidth.

use std::ops::Range;
use std::sync::OnceLock;

use super::basis::{MAX_REGRESSORS, Point};
use super::kept::Kept;
use super::points::Points;
use super::tree::{Tree, Trees};
use super::whiten::Whitening;
use crate::base::data::{Columns, Observations, Regressor, extent};

/// Fewer rows at one value can afford to be refitted one by one.
const MANY: usize = 8;

pub(crate) struct Sample {
    pub data: Observations,
    pub points: Points,
    /// The standardized response, in the order of `points`, like the weights.
    pub y: Vec<f64>,
    pub weights: Option<Vec<f64>>,
    pub largest_weight: f64,
    pub scale: Standardization,
    /// Of each axis of `points`.
    pub ranges: Vec<f64>,
    pub whitening: Option<Whitening>,
    /// For each axis of `points`, its place among the continuous regressors.
    pub axis_order: Vec<usize>,
    trees: Trees,
    pub(super) kept: Kept,
    positions: OnceLock<Vec<usize>>,
    in_time: OnceLock<Points>,
    by_stamp: OnceLock<(Vec<usize>, Points)>,
    cells: OnceLock<Vec<Vec<usize>>>,
    clusters: OnceLock<Vec<Cluster>>,
    sorted: [OnceLock<Vec<f64>>; MAX_REGRESSORS],
    ties: [OnceLock<Vec<Tie>>; MAX_REGRESSORS],
}

/// One unit as a sample of its own, for sums alone. Its points keep their rows in the whole.
pub(crate) struct Cluster {
    /// The places of its points among those of the whole.
    pub members: Vec<usize>,
    pub first_row: usize,
    pub sample: Sample,
}

/// A value that many rows share, with its distance from the nearest other value.
pub(crate) struct Tie {
    pub value: f64,
    pub gap: f64,
    /// Its places among the sorted values.
    pub ranks: Range<usize>,
}

impl Sample {
    pub fn new(
        data: &Observations,
        y: &[f64],
        whitening: Option<Whitening>,
        stamps: &[usize],
    ) -> Self {
        let columns = data.continuous_columns();
        let ordered = match whitening {
            Some(_) => columns.clone(),
            None => data.x.in_own_order(columns.clone()),
        };
        let axis_order: Vec<usize> =
            ordered.iter().map(|column| columns.partition_point(|own| own < column)).collect();
        let points = arrange(&data.regressors, whitening.as_ref(), &axis_order, &data.x, stamps);
        let scale = Standardization::of(y);
        let mut y = points.sort(y);
        y.iter_mut().for_each(|y| *y = scale.apply(*y));
        let weights = data.weights.as_ref().map(|weights| points.sort(weights));
        Self::of_points(data, points, (y, weights, scale), whitening, axis_order)
    }

    fn of_points(
        data: &Observations,
        points: Points,
        (y, weights, scale): (Vec<f64>, Option<Vec<f64>>, Standardization),
        whitening: Option<Whitening>,
        axis_order: Vec<usize>,
    ) -> Self {
        let largest_weight = weights.as_ref().map_or(1.0, |weights| extent(weights).1);
        Self {
            weights,
            largest_weight,
            ranges: points.x.iter().map(|x| extent(x)).map(|(low, high)| high - low).collect(),
            data: data.clone(),
            points,
            y,
            scale,
            whitening,
            axis_order,
            trees: Trees::default(),
            kept: Kept::default(),
            positions: OnceLock::new(),
            in_time: OnceLock::new(),
            by_stamp: OnceLock::new(),
            cells: OnceLock::new(),
            clusters: OnceLock::new(),
            sorted: Default::default(),
            ties: Default::default(),
        }
    }

    /// Other rows, in the coordinates of these.
    pub fn arrange(&self, x: &Columns, stamps: &[usize]) -> Points {
        arrange(&self.data.regressors, self.whitening.as_ref(), &self.axis_order, x, stamps)
    }

    /// The same as a sample of their own, for sums alone.
    pub fn of_targets(&self, rows: &Observations) -> Self {
        let (points, values) = (self.arrange(&rows.x, &[]), (Vec::new(), None, self.scale));
        Self::of_points(rows, points, values, None, Vec::new())
    }

    pub fn tree(&self, inverse_bandwidth: Point) -> Tree {
        self.trees.at(&self.points, inverse_bandwidth)
    }

    /// For each row, its place among `points`.
    pub fn positions(&self) -> &[usize] {
        self.positions.get_or_init(|| self.points.unsort(0..self.points.len()))
    }

    /// The points in the order of the rows.
    pub fn in_time(&self) -> &Points {
        self.in_time.get_or_init(|| self.points.select(self.positions()))
    }

    /// For a one-sided fit, the positions and the points in the order of their stamps.
    pub fn by_stamp(&self) -> &(Vec<usize>, Points) {
        self.by_stamp.get_or_init(|| self.points.by_stamp())
    }

    pub fn cells(&self) -> &[Vec<usize>] {
        self.cells.get_or_init(|| self.points.cells())
    }

    /// It uses no threads, since it runs under a lock.
    pub fn clusters(&self) -> &[Cluster] {
        let cluster = |rows: Range<usize>| {
            let mut members = self.positions()[rows.clone()].to_vec();
            members.sort_unstable();
            let (points, values) = (self.points.select(&members), (Vec::new(), None, self.scale));
            let sample = Self::of_points(&self.data, points, values, None, Vec::new());
            Cluster {
                members,
                first_row: rows.start,
                sample: Self { ranges: self.ranges.clone(), ..sample },
            }
        };
        self.clusters
            .get_or_init(|| self.data.units().filter(|own| !own.is_empty()).map(cluster).collect())
    }

    /// The values on one axis, in ascending order.
    pub fn sorted(&self, axis: usize) -> &[f64] {
        let sort = || {
            let mut values = self.points.x[axis].clone();
            values.sort_unstable_by(f64::total_cmp);
            values
        };
        if axis == 0 { &self.points.x[0] } else { self.sorted[axis].get_or_init(sort) }
    }

    /// In ascending order.
    pub fn ties(&self, axis: usize) -> &[Tie] {
        self.ties[axis].get_or_init(|| {
            let (values, mut end) = (self.sorted(axis), 0usize);
            let tie = |run: &[f64]| {
                let before = end.checked_sub(1).map_or(f64::INFINITY, |last| run[0] - values[last]);
                end += run.len();
                let gap = values.get(end).map_or(before, |next| before.min(next - run[0]));
                (run.len() >= MANY).then_some(Tie {
                    value: run[0],
                    gap,
                    ranks: end - run.len()..end,
                })
            };
            values.chunk_by(|a, b| a == b).filter_map(tie).collect()
        })
    }

    #[inline(always)]
    pub fn weight(&self, point: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[point])
    }
}

fn arrange(
    regressors: &[Regressor],
    whitening: Option<&Whitening>,
    axis_order: &[usize],
    x: &Columns,
    stamps: &[usize],
) -> Points {
    let of_kind = |continuous: bool| -> Vec<&[f64]> {
        let wanted = |(_, kind): &(_, &Regressor)| (**kind == Regressor::Continuous) == continuous;
        x.iter().zip(regressors).filter(wanted).map(|(column, _)| column).collect()
    };
    let (continuous, discrete) = (of_kind(true), of_kind(false));
    let continuous: Vec<&[f64]> = axis_order.iter().map(|&place| continuous[place]).collect();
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
