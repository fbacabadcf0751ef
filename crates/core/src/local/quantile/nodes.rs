//! Values at many targets, each of which costs a pass over its window.
//!
//! A quantile fit has kinks, so no polynomial of high order follows it. Where targets are dense it is
//! interpolated linearly on a lattice that is fine beside the bandwidth.

use std::collections::HashMap;

use rayon::prelude::*;

use crate::base::data::extent;
use crate::base::error::Result;
use crate::base::job;
use crate::local::smooth::Smoother;
use crate::local::smooth::basis::Point;
use crate::local::smooth::points::Points;

/// How closely values at the targets must be those of their own fits.
#[derive(Clone, Copy)]
pub(super) enum Accuracy {
    Exact,
    /// Exact as long as the distinct targets times the rows are no more than this.
    ExactUpTo(f64),
    /// Enough to choose a bandwidth by.
    Rough,
}

/// Nodes for each bandwidth, in one regressor and in two.
const FINE: [f64; 2] = [8.0, 3.0];
const ROUGH: [f64; 2] = [2.0, 1.0];

/// One of some points at which to solve.
#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    pub points: &'a Points,
    pub index: usize,
    /// Whether it serves an interpolation, so that its own last digits do not matter.
    pub is_node: bool,
}

/// The points at which to solve, and for each target its share of some of them.
struct Plan {
    sites: Points,
    are_nodes: Vec<bool>,
    shares: Vec<(usize, usize, f64)>,
}

/// `width` columns, in the order of the targets.
pub(super) fn evaluate(
    (smoother, bandwidth): (&Smoother, &[f64]),
    (targets, accuracy): (&Points, Accuracy),
    width: usize,
    solve: impl Fn(Site) -> Option<Vec<f64>> + Sync,
) -> Result<Vec<Vec<f64>>> {
    let cells: Vec<_> = targets.cells().into_iter().map(|own| by_place(targets, own)).collect();
    let distinct: usize = cells.iter().map(|own| distinct(targets, own).count()).sum();
    let densities = match accuracy {
        Accuracy::ExactUpTo(most) if distinct as f64 * smoother.sample.y.len() as f64 > most => {
            Some(FINE)
        }
        Accuracy::Rough => Some(ROUGH),
        _ => None,
    };
    let (window, per_gaussian) =
        (smoother.window(bandwidth)?, smoother.kernel.per_gaussian_bandwidth());
    let lattice = densities.map(|own| {
        let widths = window.inverse_bandwidth.map(|inverse| 1.0 / (inverse * per_gaussian));
        Lattice::over(targets, widths, own[usize::from(targets.x.len() > 1)])
    });
    let mut plan = Plan { sites: targets.select(&[]), are_nodes: Vec::new(), shares: Vec::new() };
    cells.iter().for_each(|members| plan.add_cell(targets, members, lattice.as_ref()));

    job::plan(plan.sites.len());
    let at_site = |index| {
        job::checkpoint()?;
        job::advance(1);
        let site = Site { points: &plan.sites, index, is_node: plan.are_nodes[index] };
        Ok(solve(site).unwrap_or_else(|| vec![f64::NAN; width]))
    };
    let solved: Vec<Vec<f64>> =
        (0..plan.sites.len()).into_par_iter().map(at_site).collect::<Result<_>>()?;
    let column = |place: usize| {
        let mut values = vec![f64::NAN; targets.len()];
        for shares in plan.shares.chunk_by(|a, b| a.0 == b.0) {
            // Sites that agree give exactly their value.
            let first = solved[shares[0].1][place];
            let steps = shares.iter().map(|&(_, site, own)| own * (solved[site][place] - first));
            values[shares[0].0] = first + steps.sum::<f64>();
        }
        values
    };
    Ok((0..width).map(column).collect())
}

fn by_place(targets: &Points, mut members: Vec<usize>) -> Vec<usize> {
    let order = |&a: &usize, &b: &usize| targets.point(a).partial_cmp(&targets.point(b));
    members.sort_by(|a, b| order(a, b).unwrap_or(a.cmp(b)));
    members
}

fn distinct<'a>(targets: &Points, sorted: &'a [usize]) -> impl Iterator<Item = &'a [usize]> {
    sorted.chunk_by(|&a, &b| targets.coincide(a, b))
}

/// For each axis: its first node, the step between nodes, and the number of steps.
struct Lattice(Vec<(f64, f64, f64)>);

impl Lattice {
    fn over(targets: &Points, widths: Point, density: f64) -> Self {
        // The bandwidths in a range, at least: even the widest window's fit may have a kink.
        const FEWEST: f64 = 4.0;
        const MOST_STEPS: f64 = 1e12;
        let axis = |(x, width): (&Vec<f64>, f64)| {
            let (low, high) = extent(x);
            let steps = (density * ((high - low) / width).max(FEWEST)).ceil().min(MOST_STEPS);
            (low, ((high - low) / steps).max(f64::MIN_POSITIVE), steps)
        };
        Self(targets.x.iter().zip(widths).map(axis).collect())
    }

    /// The lowest corner of the box that holds a point, and how far along the box it is.
    fn locate(&self, point: Point) -> ([u64; 3], Point) {
        let (mut corner, mut along) = ([0; 3], [0.0; 3]);
        for (axis, &(low, step, steps)) in self.0.iter().enumerate() {
            let place = (point[axis] - low) / step;
            let whole = place.floor().min(steps - 1.0);
            (corner[axis], along[axis]) = (whole as u64, place - whole);
        }
        (corner, along)
    }
}

impl Plan {
    /// Targets that share their discrete regressors. A box with no more of them than corners is solved.
    fn add_cell(&mut self, targets: &Points, members: &[usize], lattice: Option<&Lattice>) {
        let corners = 1 << targets.x.len();
        let locate = |tied: &[usize]| lattice.map(|own| (own, own.locate(targets.point(tied[0]))));
        let (mut counts, mut nodes) = (HashMap::new(), HashMap::new());
        for (_, (corner, _)) in distinct(targets, members).filter_map(locate) {
            *counts.entry(corner).or_insert(0) += 1;
        }
        let mut shares = Vec::new();
        for tied in distinct(targets, members) {
            shares.clear();
            match locate(tied).filter(|(_, (corner, _))| counts[corner] > corners) {
                None => shares.push((self.add_site(targets, tied[0], None), 1.0)),
                Some((lattice, (lowest, along))) => shares.extend((0..corners).map(|corner| {
                    let (mut node, mut point, mut share) = (lowest, [0.0; 3], 1.0);
                    for (axis, &(low, step, _)) in lattice.0.iter().enumerate() {
                        let is_high = corner >> axis & 1 == 1;
                        node[axis] += u64::from(is_high);
                        point[axis] = low + step * node[axis] as f64;
                        share *= if is_high { along[axis] } else { 1.0 - along[axis] };
                    }
                    let add = || self.add_site(targets, tied[0], Some(point));
                    (*nodes.entry(node).or_insert_with(add), share)
                })),
            }
            for &target in tied {
                self.shares.extend(shares.iter().map(|&(site, share)| (target, site, share)));
            }
        }
    }

    /// At a target, or at a node with its levels.
    fn add_site(&mut self, targets: &Points, target: usize, node: Option<Point>) -> usize {
        self.are_nodes.push(node.is_some());
        let (sites, point) = (&mut self.sites, node.unwrap_or(targets.point(target)));
        sites.x.iter_mut().zip(point).for_each(|(own, x)| own.push(x));
        sites
            .discrete
            .iter_mut()
            .zip(&targets.discrete)
            .for_each(|(own, all)| own.push(all[target]));
        sites.rows.push(sites.rows.len());
        sites.len() - 1
    }
}
