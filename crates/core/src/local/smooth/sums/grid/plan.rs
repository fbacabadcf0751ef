//! Decides which targets take the grid, and so which rows must be spread to it.

use super::nodes::Layout;
use crate::local::smooth::query::Query;
use crate::local::smooth::sums::Engine;
use crate::local::smooth::sums::axis::Side;
use crate::local::smooth::sums::direct::Nearby;
use crate::local::smooth::sums::left_out::Subtraction;
use crate::local::smooth::tree::{Bounds, Group, LEAF, Tree};

/// Measured costs, in multiply-adds of the grid's inner loops.
const COST_PER_LINE: f64 = 8.0;
const COST_PER_FACTOR: f64 = 80.0;
const COST_PER_WEIGHT: f64 = 14.0;
const COST_PER_SUM: f64 = 1.2;

#[derive(Default)]
pub(super) struct Plan {
    pub by_grid: Vec<Group>,
    pub directly: Vec<Group>,
    pub sources: Vec<Group>,
}

impl Plan {
    /// `None` if direct sums for every target are cheaper.
    pub fn new(query: &Query, layout: &Layout, nearby: &Nearby, engine: Engine) -> Option<Self> {
        let (sources, targets) = (nearby.sources, nearby.targets);
        let pair = COST_PER_WEIGHT + COST_PER_SUM * query.sum_count() as f64;
        let costs = Costs { query, layout };
        let middle = Bounds::at(sources.points.point(sources.order.len() / 2));
        let rows_per_target = sources.order.len() as f64 / targets.order.len() as f64;
        let spreading = rows_per_target * costs.of(Side::Source, &middle, LEAF) / LEAF as f64;
        let subtraction = pair * Subtraction::cost(query);
        let (mut plan, mut saving) = (Self::default(), -subtraction);
        for leaf in targets.leaves() {
            let (groups, gathering) = costs.cheapest(Side::Target, targets, leaf);
            let count = leaf.points.len() as f64;
            let break_even = (gathering / count + spreading) / pair;
            let rows = rows_near(sources, &leaf.bounds, nearby.direct.reach, break_even);
            if rows > break_even || engine == Engine::Linear {
                saving += pair * count * rows - gathering;
                plan.by_grid.extend(groups);
            } else {
                plan.directly.push(leaf.clone());
            }
        }
        for leaf in sources.leaves() {
            if plan.is_wanted(targets, &leaf.bounds, layout.accuracy.reach()) {
                let (groups, cost) = costs.cheapest(Side::Source, sources, leaf);
                plan.sources.extend(groups);
                saving -= cost;
            }
        }
        (saving > 0.0 || engine == Engine::Linear).then_some(plan)
    }

    /// Whether a target that takes the grid is within reach of these bounds.
    fn is_wanted(&self, targets: &Tree, bounds: &Bounds, reach: f64) -> bool {
        let mut wanted = self.directly.is_empty();
        targets.walk(bounds, reach, |Group { points, .. }| {
            if wanted {
                return false;
            }
            let first = self.by_grid.partition_point(|group| group.points.start < points.start);
            let takes_grid = self.by_grid.get(first).is_some_and(|g| g.points.start < points.end);
            wanted = takes_grid && points.len() <= LEAF;
            takes_grid
        });
        wanted
    }
}

/// A rough count, which stops when it is far above `enough`.
fn rows_near(sources: &Tree, bounds: &Bounds, reach: f64, enough: f64) -> f64 {
    let mut rows = 0.0;
    sources.walk(bounds, reach, |Group { points, .. }| {
        let count = points.len() as f64;
        let is_small = points.len() <= LEAF || count < 0.1 * enough + 0.25 * rows;
        rows += if is_small { count } else { 0.0 };
        !is_small && rows < 8.0 * enough
    });
    rows
}

struct Costs<'a> {
    query: &'a Query<'a>,
    layout: &'a Layout,
}

impl Costs<'_> {
    fn of(&self, side: Side, bounds: &Bounds, points: usize) -> f64 {
        let query = self.query;
        let [planes, lines, along] = self.layout.windows(side, bounds).map(|w| w.len() as f64);
        let responses = query.responses.len();
        let (sums, lanes) = match side {
            Side::Source => (1 + responses, points + 4),
            Side::Target => {
                (2 * query.basis.degree + 1 + responses * (query.response_order + 1), LEAF)
            }
        };
        let rounded = if query.basis.axes == 3 { 0.7 } else { 0.9 };
        let nodes = rounded * planes * lines * (along + COST_PER_LINE);
        lanes as f64 * (sums as f64 * nodes + COST_PER_FACTOR * (planes + lines + along))
    }

    /// A leaf whole or, if its points are far apart, each by itself. With the cost.
    fn cheapest(&self, side: Side, tree: &Tree, leaf: &Group) -> (Vec<Group>, f64) {
        let single = |point: usize| Group {
            points: point..point + 1,
            bounds: Bounds::at(tree.points.point(point)),
        };
        let count = leaf.points.len();
        let whole = self.of(side, &leaf.bounds, count);
        let apart = count as f64 * self.of(side, &single(leaf.points.start).bounds, 1);
        match whole <= apart {
            true => (vec![leaf.clone()], whole),
            false => (leaf.points.clone().map(single).collect(), apart),
        }
    }
}
