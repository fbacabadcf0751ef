//! Adds each row's share to the nodes around it.

use std::ops::Range;

use rayon::prelude::*;

use super::nodes::{Footprint, Layout, Plane, Span};
use crate::base::error::Result;
use crate::base::job;
use crate::base::simd::{Lanes, Simd, WithSimd};
use crate::local::smooth::points::Points;
use crate::local::smooth::query::Query;
use crate::local::smooth::sums::axis::Side;
use crate::local::smooth::tree::{Group, LEAF};

/// The most vectors of a line that stay in registers.
const WIDEST: usize = 10;

#[derive(Clone, Copy)]
pub(super) struct Spread<'a> {
    /// With its weights and responses in the order of `sources`.
    pub query: &'a Query<'a>,
    pub sources: &'a Points,
    pub groups: &'a [Group],
    pub layout: &'a Layout,
}

impl Spread<'_> {
    /// Each channel of each plane. A node gets its rows in the same order however the planes are
    /// shared out, so the number of threads changes no result.
    pub fn planes(self) -> Result<Vec<Vec<Plane>>> {
        let empty = vec![Plane::default(); self.query.responses.len() + 1];
        let mut planes = vec![empty; self.layout.axes[0].len()];
        let windows: Vec<Range<usize>> = (self.groups.iter())
            .map(|Group { bounds, .. }| {
                self.layout.axes[0].window(Side::Source, bounds.low[0], bounds.high[0])
            })
            .collect();
        let mut load = vec![0; planes.len()];
        windows.iter().for_each(|window| load[window.clone()].iter_mut().for_each(|l| *l += 1));
        let share = load.iter().sum::<usize>() / rayon::current_num_threads() + 1;
        let (mut tasks, mut rest, mut first, mut done) = (Vec::new(), &mut planes[..], 0, 0);
        for (plane, own) in load.iter().enumerate() {
            done += own;
            if done >= share * (tasks.len() + 1) || plane + 1 == load.len() {
                let (planes, later) = rest.split_at_mut(plane + 1 - first);
                tasks.push(Task { spread: self, windows: &windows, first, planes });
                (rest, first) = (later, plane + 1);
            }
        }
        tasks.into_par_iter().try_for_each(|task| job::width().run(task))?;
        Ok(planes)
    }
}

struct Task<'a> {
    spread: Spread<'a>,
    windows: &'a [Range<usize>],
    first: usize,
    planes: &'a mut [Vec<Plane>],
}

impl WithSimd for Task<'_> {
    type Output = Result<()>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Result<()> {
        let Spread { query, groups, layout, .. } = self.spread;
        let (channels, mut shares) = (query.channels(), Shares::new(simd));
        let unit: f64 = layout.axes.iter().map(|axis| axis.unit()).product();
        for (group, window) in groups.iter().zip(self.windows) {
            let own = window.start.max(self.first)..window.end.min(self.first + self.planes.len());
            if own.is_empty() {
                continue;
            }
            job::checkpoint()?;
            let footprint = layout.footprint(Side::Source, &group.bounds);
            shares.measure(&self.spread, group, &footprint.nodes);
            for (index, channel) in channels.iter().enumerate() {
                let mut amounts = [0.0; LEAF];
                for (amount, row) in amounts.iter_mut().zip(group.points.clone()) {
                    *amount = unit * query.weight(row) * channel.response.map_or(1.0, |y| y[row]);
                }
                for plane in own.clone() {
                    let amounts = product(&amounts, &shares.across[0][plane - window.start]);
                    let lines = &mut self.planes[plane - self.first][index];
                    shares.add_to_plane(lines, &footprint, plane - window.start, &amounts);
                }
            }
        }
        Ok(())
    }
}

/// The shares of a group's rows in the nodes of each axis.
struct Shares<S: Simd> {
    simd: S,
    rows: usize,
    /// For each plane and line, those of all the rows.
    across: [Vec<[f64; LEAF]>; 2],
    /// For each row, `stride` vectors of those along a line.
    along: Vec<Lanes<S>>,
    stride: usize,
}

impl<S: Simd> Shares<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        Self { simd, rows: 0, across: Default::default(), along: Vec::new(), stride: 0 }
    }

    #[inline(always)]
    fn measure(&mut self, spread: &Spread, group: &Group, nodes: &[Range<usize>; 3]) {
        self.rows = group.points.len();
        for (a, axis) in spread.layout.axes.iter().enumerate() {
            let Some(x) = spread.sources.x.get(spread.layout.regressors[a]) else {
                self.across[a].resize(1, [1.0; LEAF]);
                continue;
            };
            let wanted = &nodes[a];
            self.stride = wanted.len().div_ceil(Lanes::<S>::COUNT);
            self.along.resize(self.rows * self.stride, Lanes::splat(self.simd, 0.0));
            for (shares, &x) in self.along.chunks_mut(self.stride).zip(&x[group.points.clone()]) {
                axis.shares(self.simd, x, wanted.start, shares);
            }
            let Some(across) = self.across.get_mut(a) else { continue };
            across.resize(wanted.len(), [0.0; LEAF]);
            let mut flat = vec![0.0; self.stride * Lanes::<S>::COUNT];
            for (row, shares) in self.along.chunks(self.stride).enumerate().take(LEAF) {
                for (share, place) in shares.iter().zip(flat.chunks_exact_mut(Lanes::<S>::COUNT)) {
                    share.store(place);
                }
                for (node, share) in across.iter_mut().zip(&flat) {
                    node[row] = *share;
                }
            }
        }
    }

    #[inline(always)]
    fn add_to_plane(
        &self,
        lines: &mut Plane,
        footprint: &Footprint,
        plane: usize,
        amounts: &[f64; LEAF],
    ) {
        for (index, line) in lines.cover(footprint.nodes[1].clone()).iter_mut().enumerate() {
            let part = footprint.part(plane, index);
            let mut vectors = part.start / Lanes::<S>::COUNT..part.end.div_ceil(Lanes::<S>::COUNT);
            let (amounts, first) =
                (product(amounts, &self.across[1][index]), footprint.nodes[2].start);
            while !vectors.is_empty() {
                let (start, amounts) = (vectors.start, &amounts[..self.rows]);
                vectors.start += match vectors.len() {
                    1 => self.add_to_line::<1>(line, first, start, amounts),
                    2 => self.add_to_line::<2>(line, first, start, amounts),
                    3 => self.add_to_line::<3>(line, first, start, amounts),
                    4 => self.add_to_line::<4>(line, first, start, amounts),
                    5 => self.add_to_line::<5>(line, first, start, amounts),
                    6 | 11 | 12 => self.add_to_line::<6>(line, first, start, amounts),
                    7 | 13 | 14 => self.add_to_line::<7>(line, first, start, amounts),
                    8 => self.add_to_line::<8>(line, first, start, amounts),
                    9 => self.add_to_line::<9>(line, first, start, amounts),
                    _ => self.add_to_line::<WIDEST>(line, first, start, amounts),
                };
            }
        }
    }

    /// Adds to `N` vectors of nodes, from vector `start` after node `first`, and returns `N`.
    #[inline(always)]
    fn add_to_line<const N: usize>(
        &self,
        line: &mut Span<f64>,
        first: usize,
        start: usize,
        amounts: &[f64],
    ) -> usize {
        // Growing the line is a call, across which the sums would not stay in registers.
        let first = first + start * Lanes::<S>::COUNT;
        let nodes = line.cover(first..first + N * Lanes::<S>::COUNT);
        let mut sums = [Lanes::splat(self.simd, 0.0); N];
        let mut place = start;
        for &amount in amounts {
            let (shares, amount) = (&self.along[place..place + N], Lanes::splat(self.simd, amount));
            for i in 0..N {
                sums[i] = shares[i].mul_add(amount, sums[i]);
            }
            place += self.stride;
        }
        for i in 0..N {
            let nodes = &mut nodes[i * Lanes::<S>::COUNT..][..Lanes::<S>::COUNT];
            (Lanes::load(self.simd, nodes) + sums[i]).store(nodes);
        }
        N
    }
}

#[inline(always)]
fn product(a: &[f64; LEAF], b: &[f64; LEAF]) -> [f64; LEAF] {
    let mut product = *a;
    for i in 0..LEAF {
        product[i] *= b[i];
    }
    product
}
