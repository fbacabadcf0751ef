//! Bins in two or three regressors. Rows are shared among the nodes of a lattice by cubic weights,
//! the sums are convolutions along one axis after another, and the fits at the nodes are
//! interpolated back to the rows.

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par};

use super::Errors;
use crate::base::job;
use crate::base::simd::{Lanes, Simd, WithSimd};
use crate::linalg::matrix::pieces;
use crate::linalg::several::{SEVERAL, Several, Systems};
use crate::local::smooth::Smoother;
use crate::local::smooth::basis::{Basis, MAX_REGRESSORS};
use crate::local::smooth::query::Window;
use crate::local::smooth::sample::Sample;

/// In bandwidths: the least and the greatest step of a usual lattice, and of a fine one.
const STEPS: (f64, f64) = (0.45, 0.7);
const FINE_STEPS: (f64, f64) = (0.22, 0.9);
const NODES_PER_ROW: f64 = 2.0;
/// A fine lattice may hold this many sums for each row, and in all. So may a usual one in three
/// regressors, where an exact pass is dear, if it would otherwise be too coarse.
const MOST_SUMS: (f64, f64) = (200.0, 2e7);
const REACH: f64 = 6.5;
/// A row of more leverage than this has too few neighbours for its fit to be smooth.
const MOST_LEVERAGE: f64 = 0.2;
/// The leverage of a node without a usable fit. It spoils that of every row beside it.
const UNUSABLE: f64 = 1e6;
const STENCIL: usize = 4;

/// The values of each regressor, where they are few enough to be its nodes.
pub(super) struct Lattices(Vec<Option<Vec<f64>>>);

pub(super) struct Lattice(Vec<Axis>);

struct Axis {
    nodes: Vec<f64>,
    /// `None` if every row is at a node.
    inverse_step: Option<f64>,
}

/// A mass and its sum of y, or a leverage and a fit.
type Node = [f64; 2];

impl Lattices {
    pub fn of(sample: &Sample) -> Self {
        const MOST_LEVELS: usize = 1024;
        let levels = |axis| {
            let runs = sample.sorted(axis).chunk_by(|a, b| a == b);
            let levels: Vec<f64> = runs.map(|run| run[0]).take(MOST_LEVELS).collect();
            (levels.len() < MOST_LEVELS).then_some(levels)
        };
        Self((0..sample.points.x.len()).map(levels).collect())
    }

    pub fn are_even(&self) -> bool {
        self.0.iter().all(Option::is_none)
    }

    /// `None` if there would be too many nodes.
    pub fn usual(&self, smoother: &Smoother, window: &Window) -> Option<Lattice> {
        let (sample, few) = (&smoother.sample, NODES_PER_ROW * smoother.sample.y.len() as f64);
        let most = if self.0.len() > 2 { most_nodes(smoother) } else { few };
        let coarse = || self.lattice(sample, window, (STEPS.1, FINE_STEPS.1), most);
        self.lattice(sample, window, STEPS, few).or_else(coarse)
    }

    pub fn fine(&self, smoother: &Smoother, window: &Window) -> Option<Lattice> {
        self.lattice(&smoother.sample, window, FINE_STEPS, most_nodes(smoother))
    }

    /// With the least of some steps that needs at most so many nodes.
    fn lattice(
        &self,
        sample: &Sample,
        window: &Window,
        (least, greatest): (f64, f64),
        most: f64,
    ) -> Option<Lattice> {
        let count = |axis: usize, step: f64| {
            let even = (sample.ranges[axis] * window.inverse_bandwidth[axis] / step).ceil() + 1.0;
            let levels = self.0[axis].as_ref().filter(|own| own.len() as f64 <= 1.5 * even);
            (levels.map_or(even.max(STENCIL as f64), |own| (own.len() + STENCIL) as f64), levels)
        };
        let is_affordable = |&step: &f64| {
            let nodes: f64 = (0..self.0.len()).map(|axis| count(axis, step).0).product();
            nodes <= most
        };
        let steps = std::iter::successors(Some(least), |step| Some(1.02 * step));
        let step = steps.take_while(|&step| step <= greatest).find(is_affordable)?;
        let axis = |axis: usize| match count(axis, step) {
            (count, Some(levels)) => Axis {
                nodes: (0..count as usize).map(|own| levels[own.min(levels.len() - 1)]).collect(),
                inverse_step: None,
            },
            (count, None) => {
                let (low, step) = (sample.sorted(axis)[0], sample.ranges[axis] / (count - 1.0));
                let nodes = (0..count as usize).map(|own| low + step * own as f64).collect();
                Axis { nodes, inverse_step: Some(step.recip()) }
            }
        };
        Some(Lattice((0..self.0.len()).map(axis).collect()))
    }
}

fn most_nodes(smoother: &Smoother) -> f64 {
    let (basis, rows) = (smoother.basis, smoother.sample.y.len() as f64);
    let sums = basis.monomials_up_to(2 * basis.degree).len() + basis.terms();
    ((MOST_SUMS.0 * rows).min(MOST_SUMS.1) / sums as f64).max(NODES_PER_ROW * rows)
}

impl Lattice {
    /// With the points that are left to fit exactly. The others' weighted squared errors go in
    /// `squares`.
    pub fn errors(
        &self,
        smoother: &Smoother,
        window: &Window,
        squares: Option<&mut [f64]>,
    ) -> (Errors, Vec<usize>) {
        let (sample, axes) = (&*smoother.sample, &self.0[..]);
        let mut nodes = vec![Node::default(); axes.iter().map(|axis| axis.nodes.len()).product()];
        job::width().run(Spread { sample, axes, nodes: &mut nodes });
        let [masses, responses] = [0, 1].map(|channel| {
            let values = nodes.iter().map(|node| node[channel]).collect();
            moments(values, axes, window, smoother.basis, (2 - channel) * smoother.basis.degree)
        });
        job::width().run(Fit { basis: smoother.basis, masses, responses, nodes: &mut nodes });
        job::width().run(AtRows { sample, axes, nodes: &nodes, squares })
    }
}

impl Axis {
    /// The first of four nodes, and their weights in Lagrange's cubic.
    #[inline(always)]
    fn stencil(&self, x: f64) -> (usize, [f64; STENCIL]) {
        let Some(inverse_step) = self.inverse_step else {
            return (self.nodes.partition_point(|&node| node < x), [1.0, 0.0, 0.0, 0.0]);
        };
        let place = (x - self.nodes[0]) * inverse_step;
        let first = (place as i32 - 1).clamp(0, (self.nodes.len() - STENCIL) as i32);
        let a = place - f64::from(first);
        let (b, c, d) = (a - 1.0, a - 2.0, a - 3.0);
        let (low, high) = (a * b, c * d);
        (
            first as usize,
            [-high * b * (1.0 / 6.0), high * a * 0.5, -low * d * 0.5, low * c * (1.0 / 6.0)],
        )
    }
}

/// The nodes around a point, in lines along the last axis.
struct Around {
    /// The first node of each line, and its weight.
    lines: [(usize, f64); STENCIL * STENCIL],
    count: usize,
    /// The weights along a line, once for each entry of a node.
    along: [f64; 2 * STENCIL],
}

impl Around {
    const NOTHING: Self =
        Self { lines: [(0, 0.0); STENCIL * STENCIL], count: 0, along: [0.0; 2 * STENCIL] };

    #[inline(always)]
    fn move_to(&mut self, sample: &Sample, axes: &[Axis], point: usize) {
        let (x, last) = (&sample.points.x, axes.len() - 1);
        let (start, [a, b, c, d]) = axes[last].stencil(x[last][point]);
        let ((plane, planes), length) = (axes[0].stencil(x[0][point]), axes[last].nodes.len());
        self.along = [a, a, b, b, c, c, d, d];
        if last == 1 {
            self.count = STENCIL;
            for a in 0..STENCIL {
                self.lines[a] = ((plane + a) * length + start, planes[a]);
            }
            return;
        }
        let ((line, lines), count) = (axes[1].stencil(x[1][point]), axes[1].nodes.len());
        self.count = STENCIL * STENCIL;
        for a in 0..STENCIL {
            for b in 0..STENCIL {
                let first = ((plane + a) * count + line + b) * length + start;
                self.lines[a * STENCIL + b] = (first, planes[a] * lines[b]);
            }
        }
    }
}

struct Spread<'a> {
    sample: &'a Sample,
    axes: &'a [Axis],
    nodes: &'a mut [Node],
}

impl WithSimd for Spread<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (Self { sample, axes, nodes }, mut around) = (self, Around::NOTHING);
        for (point, y) in sample.y.iter().enumerate() {
            around.move_to(sample, axes, point);
            let (mut amounts, own) =
                (around.along, [sample.weight(point), sample.weight(point) * y]);
            for entry in 0..2 * STENCIL {
                amounts[entry] *= own[entry % 2];
            }
            for &(first, weight) in &around.lines[..around.count] {
                let line = nodes[first..first + STENCIL].as_flattened_mut();
                for at in (0..2 * STENCIL).step_by(Lanes::<S>::COUNT) {
                    let (amount, sum) =
                        (Lanes::load(simd, &amounts[at..]), Lanes::load(simd, &line[at..]));
                    amount.mul_add(Lanes::splat(simd, weight), sum).store(&mut line[at..]);
                }
            }
        }
    }
}

/// For each monomial up to `order`, its kernel-weighted sum of `values` at every node.
fn moments(
    values: Vec<f64>,
    axes: &[Axis],
    window: &Window,
    basis: Basis,
    order: usize,
) -> Vec<Vec<f64>> {
    let mut partial = vec![([0; MAX_REGRESSORS], values)];
    for (index, axis) in axes.iter().enumerate().rev() {
        let mut next = Vec::new();
        for power in 0..=order {
            let blocks = axis.kernel_blocks(window.inverse_bandwidth[index], power);
            for (exponents, values) in &partial {
                if exponents.iter().sum::<usize>() + power <= order {
                    let mut raised = *exponents;
                    raised[index] = power;
                    next.push((raised, convolved(values, axis.nodes.len(), &blocks)));
                }
            }
        }
        partial = next;
    }
    let place = |own: &_| basis.monomials_up_to(order).iter().position(|m| m.exponents == *own);
    partial.sort_by_key(|(exponents, _)| place(exponents));
    partial.into_iter().map(|(_, values)| values).collect()
}

/// The first source and target of a block of `u^power K(u)`, which has a row for each source.
type Block = (usize, usize, Mat<f64>);

impl Axis {
    fn kernel_blocks(&self, inverse_bandwidth: f64, power: usize) -> Vec<Block> {
        const TARGETS: usize = 24;
        let (nodes, reach) = (&self.nodes, REACH / inverse_bandwidth);
        // On average a cubic loses 11/720 of the fourth derivative, to the nodes and again back.
        let step = self.inverse_step.map_or(0.0, |own| inverse_bandwidth / own);
        let kernel = |square: f64| {
            let fourth_derivative = square * (square - 6.0) + 3.0;
            (1.0 + 22.0 / 720.0 * step.powi(4) * fourth_derivative) * (-0.5 * square).exp()
        };
        let value = |gap: f64| {
            let u = gap * inverse_bandwidth;
            if u.abs() > REACH { 0.0 } else { u.powi(power as i32) * kernel(u * u) }
        };
        // On an even lattice an entry depends only on the steps between its two nodes.
        let by_steps: Option<Vec<f64>> =
            self.inverse_step.map(|_| nodes.iter().map(|node| value(node - nodes[0])).collect());
        let entry = |source: usize, target: usize| match &by_steps {
            Some(own) if source < target && power % 2 == 1 => -own[target - source],
            Some(own) => own[source.abs_diff(target)],
            None => value(nodes[source] - nodes[target]),
        };
        let block = |targets: Range<usize>| {
            let first = nodes.partition_point(|&node| node < nodes[targets.start] - reach);
            let end = nodes.partition_point(|&node| node <= nodes[targets.end - 1] + reach);
            let entries = Mat::from_fn(end - first, targets.len(), |a, b| {
                entry(first + a, targets.start + b)
            });
            (first, targets.start, entries)
        };
        pieces(0..nodes.len(), TARGETS).map(block).collect()
    }
}

/// Along the fastest axis, which has `count` nodes and becomes the slowest.
fn convolved(values: &[f64], count: usize, blocks: &[Block]) -> Vec<f64> {
    let (mut result, lines) = (vec![0.0; values.len()], values.len() / count);
    let from = MatRef::from_column_major_slice(values, count, lines).transpose();
    let mut to = MatMut::from_column_major_slice_mut(&mut result, lines, count);
    for (source, target, block) in blocks {
        let (out, own) =
            (to.as_mut().subcols_mut(*target, block.ncols()), from.subcols(*source, block.nrows()));
        matmul(out, Accum::Replace, own, block.as_ref(), 1.0, Par::Seq);
    }
    result
}

/// Replaces each node by its leverage and its fit.
struct Fit<'a> {
    basis: Basis,
    masses: Vec<Vec<f64>>,
    responses: Vec<Vec<f64>>,
    nodes: &'a mut [Node],
}

impl WithSimd for Fit<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let Self { basis, masses, responses, nodes } = self;
        // This drops the slope along a regressor in which all the rows within reach are tied.
        const RIDGE: f64 = 1e-12;
        let mut systems = Systems::new(basis.terms());
        let mut influence = vec![Several::ZERO; basis.terms()];
        for (index, nodes) in nodes.chunks_mut(SEVERAL).enumerate() {
            let start = index * SEVERAL;
            let mass = Several::load(&masses[0][start..]);
            for row in 0..basis.terms() {
                for (column, entry) in systems.row(row).iter_mut().enumerate() {
                    *entry = Several::load(&masses[basis.product(row, column)][start..]);
                }
                systems.row(row)[row] += mass * RIDGE;
                influence[row] = Several::all(f64::from(row == 0));
            }
            systems.factor();
            systems.solve(&mut influence);
            let (mut value, mut least_pivot) = (Several::ZERO, mass);
            for row in 0..basis.terms() {
                value += influence[row] * Several::load(&responses[row][start..]);
                least_pivot = least_pivot.with(systems.row(row)[row], f64::min);
            }
            for (lane, node) in nodes.iter_mut().enumerate() {
                let is_usable = least_pivot.0[lane] > 0.0 && influence[0].0[lane] < 1.0;
                *node =
                    if is_usable { [influence[0].0[lane], value.0[lane]] } else { [UNUSABLE, 0.0] };
            }
        }
    }
}

struct AtRows<'a, 's> {
    sample: &'a Sample,
    axes: &'a [Axis],
    nodes: &'a [Node],
    squares: Option<&'s mut [f64]>,
}

impl WithSimd for AtRows<'_, '_> {
    type Output = (Errors, Vec<usize>);

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) -> Self::Output {
        let (Self { sample, axes, nodes, mut squares }, mut around) = (self, Around::NOTHING);
        let (mut errors, mut left) = (Errors::default(), Vec::new());
        for (point, y) in sample.y.iter().enumerate() {
            around.move_to(sample, axes, point);
            let (mut sums, mut own, mut fit) = ([0.0; 2 * STENCIL], 0.0, 0.0);
            for &(first, weight) in &around.lines[..around.count] {
                let line = nodes[first..first + STENCIL].as_flattened();
                for entry in 0..2 * STENCIL {
                    sums[entry] += weight * line[entry];
                }
            }
            for node in 0..STENCIL {
                own += around.along[2 * node] * sums[2 * node];
                fit += around.along[2 * node] * sums[2 * node + 1];
            }
            let weight = sample.weight(point);
            if own > 0.0 && own < MOST_LEVERAGE && own * weight < MOST_LEVERAGE {
                let square = errors.add_row(weight, (y - fit) / (1.0 - weight * own), weight * own);
                squares.iter_mut().for_each(|squares| squares[point] = square);
            } else {
                left.push(point);
            }
        }
        (errors, left)
    }
}
