//! A grid of nodes in planes and lines, stored only where rows have reached it.

use std::ops::Range;

use crate::base::data::extent;
use crate::local::smooth::query::Query;
use crate::local::smooth::sums::axis::{Accuracy, Axis, Side};
use crate::local::smooth::tree::Bounds;

/// For the planes, the lines of a plane and the nodes of a line: which regressor they follow.
/// Two regressors have one line in each plane, from the third coordinate, which is zero.
const REGRESSORS: [[usize; 3]; 2] = [[0, 2, 1], [0, 1, 2]];

/// The items from `first` on. All others are the default.
#[derive(Clone, Default)]
pub(super) struct Span<T> {
    pub first: usize,
    pub items: Vec<T>,
}

/// The lines of one channel in one plane.
pub(super) type Plane = Span<Span<f64>>;

impl<T: Clone + Default> Span<T> {
    #[inline(always)]
    pub fn stored(&self, wanted: &Range<usize>) -> Range<usize> {
        wanted.start.max(self.first)..wanted.end.min(self.first + self.items.len())
    }

    #[inline(always)]
    pub fn cover(&mut self, wanted: Range<usize>) -> &mut [T] {
        if self.stored(&wanted) != wanted {
            self.grow(&wanted);
        }
        &mut self.items[wanted.start - self.first..][..wanted.len()]
    }

    #[cold]
    fn grow(&mut self, wanted: &Range<usize>) {
        let step = if wanted.len() == 1 { 1 } else { 16 };
        let first = wanted.start / step * step;
        if self.items.is_empty() {
            self.first = first;
        }
        let before = self.first.saturating_sub(first);
        self.first -= before;
        let length =
            (before + self.items.len()).max(wanted.end.next_multiple_of(step) - self.first);
        self.items.reserve_exact(length - self.items.len());
        self.items.resize(length, T::default());
        self.items.rotate_right(before);
    }
}

pub(super) struct Layout {
    pub axes: [Axis; 3],
    pub regressors: [usize; 3],
    pub accuracy: Accuracy,
}

/// The nodes that count for a group of points: a box with its corners rounded off.
pub(super) struct Footprint {
    pub nodes: [Range<usize>; 3],
    /// Of each plane and line.
    faintness: [Vec<usize>; 2],
    /// For each faintness of a line, the part of it that counts, from the first of `nodes`.
    parts: Vec<Range<usize>>,
}

impl Layout {
    pub fn new(query: &Query) -> Option<Self> {
        let (regressors, accuracy) = (REGRESSORS[query.basis.axes - 2], Accuracy::new(query));
        let [planes, lines, along] = regressors.map(|regressor| {
            let Some(targets) = query.targets.x.get(regressor) else {
                return Axis::new(&[0.0], (0.0, 0.0), 1.0, accuracy);
            };
            let values = query.sample.sorted(regressor);
            let (low, high) = extent(if query.is_at_sources() { &[] } else { targets });
            let range = (low.min(values[0]), high.max(values[values.len() - 1]));
            Axis::new(values, range, query.window.inverse_bandwidth[regressor], accuracy)
        });
        Some(Self { axes: [planes?, lines?, along?], regressors, accuracy })
    }

    pub fn windows(&self, side: Side, bounds: &Bounds) -> [Range<usize>; 3] {
        [0, 1, 2].map(|a| {
            let regressor = self.regressors[a];
            self.axes[a].window(side, bounds.low[regressor], bounds.high[regressor])
        })
    }

    pub fn footprint(&self, side: Side, bounds: &Bounds) -> Footprint {
        let nodes = self.windows(side, bounds);
        let [planes, lines, along] = [0, 1, 2].map(|a| {
            let (low, high) = (bounds.low[self.regressors[a]], bounds.high[self.regressors[a]]);
            nodes[a].clone().map(|node| self.axes[a].faintness(node, low, high)).collect::<Vec<_>>()
        });
        let (depth, mut part) = (self.accuracy.depth as usize, 0..along.len());
        let narrowed = |used: usize| {
            while !part.is_empty() && along[part.start] + used > depth {
                part.start += 1;
            }
            while !part.is_empty() && along[part.end - 1] + used > depth {
                part.end -= 1;
            }
            part.clone()
        };
        let parts = (0..=depth).map(narrowed).collect();
        Footprint { nodes, faintness: [planes, lines], parts }
    }
}

impl Footprint {
    /// All three count from the first of `nodes`.
    #[inline(always)]
    pub fn part(&self, plane: usize, line: usize) -> Range<usize> {
        let faintness = self.faintness[0][plane] + self.faintness[1][line];
        self.parts.get(faintness).cloned().unwrap_or(0..0)
    }
}
