//! A k-d tree in units of the bandwidth, which finds nearby rows in two or three regressors.

use std::ops::{Deref, Range};
use std::sync::{Arc, Mutex};

use super::basis::{MAX_REGRESSORS, Point};
use super::points::Points;

pub(crate) const LEAF: usize = 16;
/// A node wider than this many bandwidths is cut in the middle, which parts ties and outliers from
/// the rest. A narrower one is cut into full leaves.
const WIDE: f64 = 4.0;

#[derive(Clone, Copy)]
pub(crate) struct Bounds {
    pub low: Point,
    pub high: Point,
}

impl Bounds {
    #[inline(always)]
    pub fn at(point: Point) -> Self {
        Self { low: point, high: point }
    }

    /// Around both.
    pub fn with(&self, other: &Self) -> Self {
        Self {
            low: std::array::from_fn(|axis| self.low[axis].min(other.low[axis])),
            high: std::array::from_fn(|axis| self.high[axis].max(other.high[axis])),
        }
    }

    fn around(points: &[(Point, usize)]) -> Self {
        let mut bounds = Self::at(points.first().map_or(Point::default(), |first| first.0));
        for (point, _) in points {
            for axis in 0..MAX_REGRESSORS {
                let (low, high, x) = (bounds.low[axis], bounds.high[axis], point[axis]);
                bounds.low[axis] = if x < low { x } else { low };
                bounds.high[axis] = if x > high { x } else { high };
            }
        }
        bounds
    }
}

/// Some neighbouring points of a tree.
#[derive(Clone)]
pub(crate) struct Group {
    pub points: Range<usize>,
    pub bounds: Bounds,
}

pub(crate) struct Tree {
    partition: Arc<Partition>,
    inverse_bandwidth: Point,
}

pub(crate) struct Partition {
    /// The points in the order of the leaves, and where each came from.
    pub points: Points,
    pub order: Vec<usize>,
    /// Parents before children, each with the index of the first node that is not below it.
    nodes: Vec<(Group, usize)>,
}

impl Deref for Tree {
    type Target = Partition;

    fn deref(&self) -> &Partition {
        &self.partition
    }
}

/// The latest partitions of some points. Each serves all the bandwidths near its own.
#[derive(Default)]
pub(super) struct Trees(Mutex<Vec<(Point, Arc<Partition>)>>);

impl Trees {
    pub fn at(&self, points: &Points, inverse_bandwidth: Point) -> Tree {
        const KEPT: usize = 2;
        let scale = inverse_bandwidth.map(|own| own.log2().round().exp2());
        let kept = || self.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let known = kept().iter().find(|own| own.0 == scale).map(|own| Arc::clone(&own.1));
        let partition = known.unwrap_or_else(|| {
            let (partition, mut kept) = (Tree::new(points, scale).partition, kept());
            kept.insert(0, (scale, Arc::clone(&partition)));
            kept.truncate(KEPT);
            partition
        });
        Tree { partition, inverse_bandwidth }
    }
}

impl Tree {
    /// It uses no threads, so it may run under a lock.
    pub fn new(points: &Points, inverse_bandwidth: Point) -> Self {
        let mut items: Vec<_> = (0..points.len()).map(|i| (points.point(i), i)).collect();
        let mut nodes = Vec::new();
        split(&mut items, 0, &inverse_bandwidth, &mut nodes);
        let order: Vec<usize> = items.into_iter().map(|item| item.1).collect();
        let partition = Arc::new(Partition { points: points.select(&order), order, nodes });
        Self { partition, inverse_bandwidth }
    }

    pub fn leaves(&self) -> impl Iterator<Item = &Group> {
        let groups = self.nodes.iter().map(|node| &node.0);
        groups.filter(|group| (1..=LEAF).contains(&group.points.len()))
    }

    /// The squared distance in bandwidths between the nearest corners or sides.
    #[inline(always)]
    pub fn distance(&self, a: &Bounds, b: &Bounds) -> f64 {
        let gap = |axis: usize| {
            // At most one is positive. Unlike `max`, a comparison need not look out for NaN.
            let positive = |own: f64| if own > 0.0 { own } else { 0.0 };
            let gap = positive(a.low[axis] - b.high[axis]) + positive(b.low[axis] - a.high[axis]);
            (gap * self.inverse_bandwidth[axis]).powi(2)
        };
        gap(0) + gap(1) + gap(2)
    }

    /// Offers `enter` the nodes within `reach` bandwidths, but none below a node that it refuses.
    #[inline]
    pub fn walk(&self, from: &Bounds, reach: f64, mut enter: impl FnMut(&Group) -> bool) {
        let mut index = 0;
        while let Some((group, next)) = self.nodes.get(index) {
            let entered = self.distance(from, &group.bounds) <= reach * reach && enter(group);
            index = if entered { index + 1 } else { *next };
        }
    }

    /// The runs of points in the leaves within `reach` bandwidths.
    pub fn near(&self, from: &Bounds, reach: f64) -> Vec<Range<usize>> {
        let mut runs: Vec<Range<usize>> = Vec::new();
        self.walk(from, reach, |Group { points, .. }| {
            match runs.last_mut() {
                _ if points.len() > LEAF => {}
                Some(run) if run.end == points.start => run.end = points.end,
                _ => runs.push(points.clone()),
            }
            true
        });
        runs
    }

    /// Visits points, roughly the nearest first. `visit` gives the squared distance within which
    /// the rest are still wanted.
    pub fn outward(&self, from: &Point, mut visit: impl FnMut(usize) -> f64) {
        let (from, mut wanted) = (Bounds::at(*from), f64::INFINITY);
        let mut waiting = vec![(0, 0.0)];
        while let Some((index, distance)) = waiting.pop() {
            let points = self.nodes[index].0.points.clone();
            if distance >= wanted {
                continue;
            } else if points.len() <= LEAF {
                points.for_each(|point| wanted = visit(self.order[point]));
                continue;
            }
            let [a, b] = [index + 1, self.nodes[index + 1].1]
                .map(|child| (child, self.distance(&from, &self.nodes[child].0.bounds)));
            waiting.extend(if a.1 < b.1 { [b, a] } else { [a, b] });
        }
    }
}

fn split(
    items: &mut [(Point, usize)],
    start: usize,
    scale: &Point,
    nodes: &mut Vec<(Group, usize)>,
) {
    let (index, bounds) = (nodes.len(), Bounds::around(items));
    nodes.push((Group { points: start..start + items.len(), bounds }, 0));
    if items.len() > LEAF {
        let width = |axis: usize| (bounds.high[axis] - bounds.low[axis]) * scale[axis];
        let axis = (1..MAX_REGRESSORS).fold(0, |a, b| if width(b) > width(a) { b } else { a });
        let mut cut = 0;
        if width(axis) > WIDE && items.len() > 8 * LEAF {
            let middle = bounds.low[axis].midpoint(bounds.high[axis]);
            for item in 0..items.len() {
                let is_low = items[item].0[axis] < middle;
                items.swap(cut, item);
                cut += usize::from(is_low);
            }
        }
        if cut == 0 {
            cut = items.len().div_ceil(LEAF) / 2 * LEAF;
            items.select_nth_unstable_by(cut, |a, b| a.0[axis].total_cmp(&b.0[axis]));
        }
        let (low, high) = items.split_at_mut(cut);
        split(low, start, scale, nodes);
        split(high, start + cut, scale, nodes);
    }
    nodes[index].1 = nodes.len();
}
