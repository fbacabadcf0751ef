//! The rbf kernel in one or two regressors as a sum over the nodes of a lattice, exact to rounding.
//!
//! `exp(-γ (a - b)²)` is the integral over z of two narrower bumps, `exp(-2γ (a - z)²)` and the same
//! of b, and the trapezoid rule gives that integral. The bumps are therefore features, and a
//! product of two is again a bump, about their midpoint: one small table of sums gives all of `ZᵀZ`.

use std::collections::BTreeSet;
use std::f64::consts::PI;
use std::ops::Range;
use std::sync::Arc;

use faer::{Mat, MatRef, Par};

use super::basis::Basis;
use super::kernel::Kernel;
use super::points::Points;
use super::sample::Sample;
use crate::base::error::Result;
use crate::base::job;
use crate::linalg::matrix::{STRIP, by_strips, in_order, pieces, scale_rows, threads, times};
use crate::linalg::thin::add_product;

/// Minus the logarithm of the trapezoid rule's error.
const DEPTH: f64 = 33.0;
/// In steps. A bump is below 1e-12 beyond it.
const REACH: i64 = 14;
/// Beyond these, as with a narrow kernel or far outliers, the lattice no longer pays.
const MOST_NODES: usize = 12_000;
const MOST_ALONG: usize = 400;
const MOST_RANK: usize = 2500;
/// Directions with less than this share of the largest entry of `ZᵀZ` are rounding error.
const NEGLIGIBLE: f64 = 1e-14;

pub(super) struct Lattice {
    gamma: f64,
    step: f64,
    /// For each axis, the multiples of the step at which there are nodes, in ascending order.
    lines: Vec<Vec<i64>>,
    /// Each node's place among those.
    nodes: Vec<[usize; 2]>,
}

/// The bumps about these nodes.
pub(super) fn bumps(gamma: f64, nodes: Points) -> Basis {
    Basis::Kernel { kernel: Kernel::Rbf { gamma: 2.0 * gamma }, centres: Arc::new(nodes) }
}

impl Lattice {
    /// The nodes within reach of a row, unless they are too many.
    pub fn new(gamma: f64, x: &Points) -> Option<Self> {
        let (step, mut cells) = (PI / (4.0 * gamma * DEPTH).sqrt(), BTreeSet::new());
        let nearest =
            |axis: usize, row: usize| x.0.get(axis).map_or(0.0, |own| (own[row] / step).round());
        for row in 0..x.rows() {
            let cell = [nearest(0, row), nearest(1, row)];
            if cells.len() > MOST_NODES || cell.iter().any(|own| own.abs() > 1e3) {
                return None;
            }
            cells.insert(cell.map(|own| own as i64));
        }
        let across = if x.width() > 1 { REACH } else { 0 };
        let square = (-REACH..=REACH).flat_map(|a| (-across..=across).map(move |b| [a, b]));
        let disc: Vec<[i64; 2]> = square.filter(|[a, b]| a * a + b * b <= REACH * REACH).collect();
        let around = |cell: [i64; 2]| disc.iter().map(move |[a, b]| [cell[0] + a, cell[1] + b]);
        let nodes: BTreeSet<[i64; 2]> = cells.into_iter().flat_map(around).collect();
        let line =
            |axis: usize| Vec::from_iter(BTreeSet::from_iter(nodes.iter().map(|own| own[axis])));
        let lines = [line(0), line(1)];
        let place =
            |node: &[i64; 2]| [0, 1].map(|a| lines[a].partition_point(|&own| own < node[a]));
        let nodes: Vec<[usize; 2]> = nodes.iter().map(place).collect();
        let fits = nodes.len() <= MOST_NODES && lines.iter().all(|own| own.len() <= MOST_ALONG);
        fits.then(|| Self { gamma, step, nodes, lines: lines[..x.width()].to_vec() })
    }

    /// The memory of finding the features, whose number is seldom over a quarter of the nodes'.
    pub fn doubles(&self) -> f64 {
        (self.nodes.len() * (STRIP + 4 * (self.nodes.len() / 4).min(MOST_RANK))) as f64
    }

    pub fn basis(&self) -> Basis {
        let along = |(axis, line): (usize, &Vec<i64>)| {
            self.nodes.iter().map(|node| self.step * line[node[axis]] as f64).collect()
        };
        bumps(self.gamma, Points(self.lines.iter().enumerate().map(along).collect()))
    }

    /// What makes the bumps' products add up to the kernel.
    pub fn amplitude(&self) -> f64 {
        (self.step * (4.0 * self.gamma / PI).sqrt()).powf(self.lines.len() as f64 / 2.0)
    }

    /// For each axis, the factors of the bumps about its nodes or, if `halved`, of their products
    /// about each node and the midpoint after it.
    fn factors(&self, x: &Points, rows: Range<usize>, halved: bool) -> [Mat<f64>; 2] {
        let shifts = if halved { &[0.0, 0.5][..] } else { &[0.0] };
        [0, 1].map(|axis| {
            let Some(line) = self.lines.get(axis) else { return Mat::ones(rows.len(), 1) };
            let centres = line
                .iter()
                .flat_map(|&own| shifts.iter().map(move |by| self.step * (own as f64 + by)));
            let own = Points(vec![x.0[axis][rows.clone()].to_vec()]);
            bumps(self.gamma * shifts.len() as f64, Points(vec![centres.collect()]))
                .values(&own, 0..rows.len())
        })
    }

    /// `Σ amount · bump` over some rows, by the places of the bumps on the two axes.
    fn table(
        &self,
        x: &Points,
        ranges: &[Range<usize>],
        amounts: &[f64],
        halved: bool,
    ) -> Result<Mat<f64>> {
        let strips: Vec<_> = ranges.iter().flat_map(|rows| pieces(rows.clone(), STRIP)).collect();
        let [first, second] = self.factors(x, 0..1, halved);
        let mut total = Mat::zeros(first.ncols(), second.ncols());
        let work = |strips: &&[Range<usize>]| {
            let mut part = Mat::zeros(first.ncols(), second.ncols());
            for rows in *strips {
                let [first, mut second] = self.factors(x, rows.clone(), halved);
                scale_rows(second.as_mut(), &amounts[rows.clone()]);
                part += times(first.transpose(), second.as_ref(), Par::Seq);
            }
            job::checkpoint().map(|()| part)
        };
        in_order(&Vec::from_iter(strips.chunks(32)), work, |part| total += part)?;
        Ok(total)
    }

    /// `Σ amount · bump` over some rows, for each node.
    pub fn sums(&self, x: &Points, ranges: &[Range<usize>], amounts: &[f64]) -> Result<Vec<f64>> {
        let table = self.table(x, ranges, amounts, false)?;
        Ok(self.nodes.iter().map(|&[a, b]| table[(a, b)]).collect())
    }

    /// `Σ coefficient · bump` over the nodes, for each row.
    pub fn values(&self, x: &Points, coefficients: &[f64]) -> Result<Vec<f64>> {
        let mut table = Mat::zeros(self.lines[0].len(), self.lines.get(1).map_or(1, Vec::len));
        self.nodes.iter().zip(coefficients).for_each(|(&[a, b], &own)| table[(a, b)] = own);
        by_strips(x.rows(), |rows| {
            let ([first, second], mut values) =
                (self.factors(x, rows.clone(), false), vec![0.0; rows.len()]);
            let partial = times(first.as_ref(), table.as_ref(), Par::Seq);
            for line in 0..second.ncols() {
                let products = partial.col_as_slice(line).iter().zip(second.col_as_slice(line));
                values.iter_mut().zip(products).for_each(|(value, (a, b))| *value += a * b);
            }
            job::checkpoint().map(|()| values)
        })
    }

    /// The weighted sums of the bumps' products over some rows.
    pub fn products(&self, sample: &Sample, ranges: &[Range<usize>]) -> Result<Products<'_>> {
        let weights: Vec<f64> = sample.roots.iter().map(|root| root * root).collect();
        let pairs = |axis: usize| {
            let Some(line) = self.lines.get(axis) else { return vec![vec![(0, 1.0)]] };
            let pair = |a: i64, b: i64| match line.binary_search(&(a + b).div_euclid(2)) {
                Ok(place) if (a - b).abs() <= 2 * REACH => {
                    let gap = self.step * (a - b) as f64;
                    (2 * place + (a + b).rem_euclid(2) as usize, (-self.gamma * gap * gap).exp())
                }
                _ => (0, 0.0),
            };
            line.iter().map(|&a| line.iter().map(|&b| pair(a, b)).collect()).collect()
        };
        let table = self.table(&sample.x, ranges, &weights, true)?;
        Ok(Products { nodes: &self.nodes, table, pairs: [pairs(0), pairs(1)] })
    }
}

/// A symmetric matrix with a row for each node, which is never held whole.
pub(super) struct Products<'a> {
    nodes: &'a [[usize; 2]],
    table: Mat<f64>,
    /// For two places on an axis: that of their midpoint in the table, and their own factor.
    pairs: [Vec<Vec<(usize, f64)>>; 2],
}

impl Products<'_> {
    fn entry(&self, a: usize, b: usize) -> f64 {
        let (a, b) = (self.nodes[a], self.nodes[b]);
        let (first, second) = (self.pairs[0][a[0]][b[0]], self.pairs[1][a[1]][b[1]]);
        first.1 * second.1 * self.table[(first.0, second.0)]
    }

    /// `Tᵀ A T`
    pub fn between(&self, transform: MatRef<f64>) -> Result<Mat<f64>> {
        let mut total = Mat::zeros(transform.ncols(), transform.ncols());
        for rows in pieces(0..self.nodes.len(), STRIP) {
            job::checkpoint()?;
            let panel =
                Mat::from_fn(rows.len(), self.nodes.len(), |a, b| self.entry(rows.start + a, b));
            let half = times(panel.as_ref(), transform, threads());
            total += times(transform.get(rows, ..).transpose(), half.as_ref(), threads());
        }
        Ok(total)
    }

    /// Orthonormal columns that span all that the rows can tell, from a pivoted Cholesky factor.
    /// `None` if they are too many.
    pub fn range(&self) -> Result<Option<Mat<f64>>> {
        let count = self.nodes.len();
        let mut left: Vec<f64> = (0..count).map(|node| self.entry(node, node)).collect();
        let floor = NEGLIGIBLE * left.iter().copied().fold(0.0, f64::max);
        let mut factor = Mat::<f64>::zeros(count, 0);
        factor.reserve(count, count.min(MOST_RANK));
        while let Some(pivot) =
            (0..count).filter(|&own| left[own] > floor).max_by(|&a, &b| left[a].total_cmp(&left[b]))
        {
            if factor.ncols() == MOST_RANK {
                return Ok(None);
            }
            job::checkpoint()?;
            let mut column = Mat::from_fn(count, 1, |node, _| self.entry(node, pivot));
            let known = Mat::from_fn(factor.ncols(), 1, |earlier, _| -factor[(pivot, earlier)]);
            add_product(column.as_mut(), factor.as_ref(), known.as_ref());
            let root = left[pivot].sqrt();
            factor.resize_with(count, factor.ncols() + 1, |node, _| column[(node, 0)] / root);
            (0..count).for_each(|node| left[node] -= (column[(node, 0)] / root).powi(2));
            left[pivot] = 0.0;
        }
        Ok(Some(factor.qr().compute_thin_Q()))
    }
}
