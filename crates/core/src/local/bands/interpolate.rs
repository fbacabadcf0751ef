//! Positive functions that are dear to evaluate but smooth, at very many targets.
//!
//! Their logarithms are interpolated in boxes, from Chebyshev's points along each regressor. A box
//! whose series has not converged is halved, until it holds too few targets for that to pay.

use std::f64::consts::PI;
use std::ops::Range;

use rayon::prelude::*;

use super::windows::Spreads;
use crate::base::data::extent;
use crate::base::error::Result;
use crate::base::job;
use crate::base::simd::{Simd, WithSimd};
use crate::linalg::several::{SEVERAL, Several};
use crate::local::smooth::basis::{MAX_REGRESSORS, Point};
use crate::local::smooth::points::Points;
use crate::local::smooth::tree::Bounds;

/// In bandwidths.
const WIDEST: f64 = 4.3;
/// The nodes along an axis: so many, and as many more for each bandwidth.
const NODES: f64 = 3.0;
/// A box needs this many targets for each node.
const WORTHWHILE: usize = 2;
/// For the last orders along each axis of a variance.
const TOLERANCE: f64 = 5e-4;
/// The same for degrees of freedom, which matter less the more there are: for each, and at most.
const OF_FREEDOM: (f64, f64) = (2e-4, 2e-2);

/// The nodes along each axis.
type Counts = [usize; MAX_REGRESSORS];
const FEWEST: Counts = [1; MAX_REGRESSORS];
/// The halves of a box keep this share of its nodes, since its functions have proved rough.
const INHERITED: f64 = 0.85;

struct Panel {
    /// Targets, all in one cell of the discrete regressors.
    members: Vec<usize>,
    bounds: Bounds,
    counts: Counts,
    /// The last orders along each axis, which show whether a series has converged.
    examined: usize,
}

/// Writes the `spreads` of the targets that it can, and returns the others in ascending order.
/// The columns in `freedoms` are degrees of freedom, and the others variances. Those `are_wavy` if
/// they are sums over few clusters, whose series need a closer look.
pub(super) fn fill(
    targets: &Points,
    (inverse_bandwidth, are_wavy): (Point, bool),
    (spreads, freedoms): (&mut Spreads, Range<usize>),
    evaluate: impl Fn(&Points) -> Result<Spreads>,
) -> Result<Vec<usize>> {
    let all = || vec![(0..targets.len()).collect()];
    let cells = if targets.discrete.is_empty() { all() } else { targets.cells() };
    let mut pending: Vec<(Vec<usize>, Counts)> =
        cells.into_iter().map(|own| (own, FEWEST)).collect();
    let mut left = Vec::new();
    loop {
        let (panels, sparse): (Vec<Panel>, Vec<Panel>) = std::mem::take(&mut pending)
            .into_par_iter()
            .flat_map(|own| Panel::around(targets, own, inverse_bandwidth, are_wavy))
            .partition(|own| own.members.len() >= WORTHWHILE * own.nodes());
        left.extend(sparse.into_iter().flat_map(|own| own.members));
        if panels.is_empty() {
            left.par_sort_unstable();
            return Ok(left);
        }
        let nodes = nodes_of(&panels, targets);
        let values: Spreads = evaluate(&nodes)?.into_iter().map(|own| nodes.unsort(own)).collect();
        let first = |end: &mut usize, own: &Panel| Some(std::mem::replace(end, *end + own.nodes()));
        let firsts: Vec<usize> = panels.iter().scan(0, first).collect();
        let each = panels.par_iter().zip(firsts);
        let found: Vec<_> = each
            .map(|(own, first)| own.interpolate(targets, (&values, &freedoms), first))
            .collect();
        for (panel, found) in panels.into_iter().zip(found) {
            let Some(found) = found else {
                match panel.nodes() {
                    1 => left.extend(panel.members),
                    _ => {
                        let least =
                            panel.counts.map(|own| (INHERITED * own as f64).ceil() as usize);
                        pending.extend(
                            panel.halves(targets, inverse_bandwidth).map(|own| (own, least)),
                        );
                    }
                }
                continue;
            };
            for (column, values) in spreads.iter_mut().zip(found) {
                panel
                    .members
                    .iter()
                    .zip(values)
                    .for_each(|(&target, value)| column[target] = value);
            }
        }
    }
}

/// Those of one panel after another, with the first axis changing fastest.
fn nodes_of(panels: &[Panel], targets: &Points) -> Points {
    let along = |axis: usize| -> Vec<f64> {
        panels
            .iter()
            .flat_map(|own| (0..own.nodes()).map(move |node| own.node(axis, node)))
            .collect()
    };
    let levels = |column: &Vec<f64>| -> Vec<f64> {
        panels.iter().flat_map(|own| vec![column[own.members[0]]; own.nodes()]).collect()
    };
    let x: Vec<Vec<f64>> = (0..targets.x.len()).map(along).collect();
    let discrete: Vec<Vec<f64>> = targets.discrete.iter().map(levels).collect();
    let [x, discrete] = [&x, &discrete].map(|own| Vec::from_iter(own.iter().map(Vec::as_slice)));
    Points::sorted(&x, &discrete, &[])
}

fn angle(node: usize, count: usize) -> f64 {
    PI * (node as f64 + 0.5) / count as f64
}

impl Panel {
    /// As many as keep within the widest size.
    fn around(
        targets: &Points,
        (members, least): (Vec<usize>, Counts),
        scale: Point,
        is_wavy: bool,
    ) -> Vec<Self> {
        let mut bounds = Bounds::at(targets.point(members[0]));
        for (axis, x) in targets.x.iter().enumerate() {
            for &member in &members {
                let (low, high, x) = (bounds.low[axis], bounds.high[axis], x[member]);
                (bounds.low[axis], bounds.high[axis]) =
                    (if x < low { x } else { low }, if x > high { x } else { high });
            }
        }
        let widths: Point = std::array::from_fn(|a| (bounds.high[a] - bounds.low[a]) * scale[a]);
        let mut counts = widths.map(|own| {
            if own > 0.0 { (NODES * (1.0 + own.min(WIDEST))).ceil() as usize } else { 1 }
        });
        // Along a single axis, the last two coefficients can both be small by chance.
        let more = usize::from(is_wavy && counts[0] > 1 && counts[1..].iter().all(|&own| own == 1));
        counts[0] += more;
        for (count, least) in counts.iter_mut().zip(least).filter(|own| *own.0 > 1) {
            *count = least.max(*count);
        }
        let panel = Self { members, bounds, counts, examined: 2 + more };
        if widths.iter().all(|&own| own <= WIDEST) || panel.members.len() < panel.nodes() {
            return vec![panel];
        }
        let halves = panel.halves(targets, scale).into_par_iter();
        halves.flat_map(|members| Self::around(targets, (members, least), scale, is_wavy)).collect()
    }

    /// Along its widest axis. A box that is too wide is cut so that its parts can all be the widest.
    fn halves(self, targets: &Points, scale: Point) -> [Vec<usize>; 2] {
        let Bounds { low, high } = self.bounds;
        let width = |axis: usize| (high[axis] - low[axis]) * scale[axis];
        let axis = (1..MAX_REGRESSORS).fold(0, |a, b| if width(b) > width(a) { b } else { a });
        let parts = (width(axis) / WIDEST).ceil().max(2.0);
        let cut = low[axis] + (high[axis] - low[axis]) * (parts / 2.0).floor() / parts;
        let (x, cut) = (&targets.x[axis], cut.min(high[axis].next_down()));
        <(Vec<usize>, Vec<usize>)>::into(self.members.into_iter().partition(|&own| x[own] <= cut))
    }

    fn nodes(&self) -> usize {
        self.counts.iter().product()
    }

    fn stride(&self, axis: usize) -> usize {
        self.counts[..axis].iter().product()
    }

    fn node(&self, axis: usize, node: usize) -> f64 {
        let (Bounds { low, high }, count) = (self.bounds, self.counts[axis]);
        let share = (1.0 + angle(node / self.stride(axis) % count, count).cos()) / 2.0;
        low[axis] + (high[axis] - low[axis]) * share
    }

    /// From the `values` at its nodes, which begin at `first`. `None` if a series has not converged.
    fn interpolate(
        &self,
        targets: &Points,
        (values, freedoms): (&Spreads, &Range<usize>),
        first: usize,
    ) -> Option<Spreads> {
        let series = |(index, own): (usize, &Vec<f64>)| {
            let own = &own[first..][..self.nodes()];
            let of_freedom = || (OF_FREEDOM.0 * extent(own).0).clamp(TOLERANCE, OF_FREEDOM.1);
            self.series(own, if freedoms.contains(&index) { of_freedom() } else { TOLERANCE })
        };
        let series = values.iter().enumerate().map(series).collect::<Option<Vec<_>>>()?;
        Some(job::width().run(Sum { panel: self, targets, series }))
    }

    fn series(&self, values: &[f64], tolerance: f64) -> Option<Vec<f64>> {
        let mut series: Vec<f64> = values.iter().map(|value| value.ln()).collect();
        for (axis, &count) in self.counts.iter().enumerate() {
            let (stride, before) = (self.stride(axis), series.clone());
            let cosine = |pair: usize| ((pair / count) as f64 * angle(pair % count, count)).cos();
            let cosines: Vec<f64> = (0..count * count).map(cosine).collect();
            for (place, coefficient) in series.iter_mut().enumerate() {
                let order = place / stride % count;
                let line = before[place - order * stride..].iter().step_by(stride);
                let sum: f64 =
                    line.zip(&cosines[order * count..][..count]).map(|(a, b)| a * b).sum();
                *coefficient = sum * if order == 0 { 1.0 } else { 2.0 } / count as f64;
            }
        }
        let is_last = |place: &usize| {
            let mut axes = self.counts.iter().enumerate().filter(|own| *own.1 > 1);
            axes.any(|(axis, count)| place / self.stride(axis) % count + self.examined >= *count)
        };
        let tail: f64 = (0..series.len()).filter(is_last).map(|place| series[place].powi(2)).sum();
        (tail.sqrt() <= tolerance && series[0].is_finite()).then_some(series)
    }
}

struct Sum<'a> {
    panel: &'a Panel,
    targets: &'a Points,
    series: Vec<Vec<f64>>,
}

impl WithSimd for Sum<'_> {
    type Output = Spreads;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Spreads {
        let Self { panel: Panel { members, bounds, counts, .. }, targets, series } = self;
        let mut results = vec![Vec::with_capacity(members.len()); series.len()];
        let mut polynomials = counts.map(|count| vec![Several::all(1.0); count]);
        for members in members.chunks(SEVERAL) {
            for (axis, own) in polynomials.iter_mut().enumerate().filter(|own| own.1.len() > 1) {
                let x = Several::gather(&targets.x[axis], members) - bounds.low[axis];
                own[1] = x * (2.0 / (bounds.high[axis] - bounds.low[axis])) - 1.0;
                for order in 2..own.len() {
                    own[order] = own[1] * own[order - 1] * 2.0 - own[order - 2];
                }
            }
            for (series, results) in series.iter().zip(&mut results) {
                let mut total = Several::ZERO;
                for (line, coefficients) in series.chunks_exact(counts[0]).enumerate() {
                    let mut sum = Several::ZERO;
                    for (polynomial, &coefficient) in polynomials[0].iter().zip(coefficients) {
                        sum += *polynomial * coefficient;
                    }
                    total +=
                        sum * polynomials[1][line % counts[1]] * polynomials[2][line / counts[1]];
                }
                results.extend(&total.exp(simd).0[..members.len()]);
            }
        }
        results
    }
}
