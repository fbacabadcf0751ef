//! The local quantile fit at one target.

use super::Curves;
use super::nodes::Site;
use super::simplex::{Problem, Vertex};
use crate::base::error::Result;
use crate::base::random::Random;
use crate::local::smooth::basis::MAX_TERMS;
use crate::local::smooth::neighbours::Neighbours;
use crate::local::smooth::query::{Query, Window};
use crate::local::smooth::{LeftOut, Smoother};

/// Ties are broken by changes of up to this share in responses and weights. They only choose the
/// rows that a fit passes through.
const NUDGE: f64 = 1e-9;
/// Beyond this squared distance a Gaussian weight is under 1e-12. It counts only beside few rows.
const FAINT_DISTANCE: f64 = 56.0;
/// The same at a node, for weights under 2e-5.
const FAINT_AT_A_NODE: f64 = 22.0;
const FEW_ROWS: usize = 64;
/// For each coefficient, the rows' worth of kernel weight that a growing window holds at least.
const ROWS_FOR_A_TERM: f64 = 4.0;
const MOST_DOUBLINGS: i32 = 20;

/// The response, in the order of a smoother's points.
pub(super) struct Response {
    pub y: Vec<f64>,
    /// About the median, and without ties; and a factor of nearly 1 for each row's weight.
    nudged: Vec<(f64, f64)>,
    /// The median distance from the median, among the rows that have any.
    pub spread: f64,
}

impl Response {
    pub fn of(smoother: &Smoother) -> Self {
        let (sample, mut random) = (&smoother.sample, Random::new(0));
        let (y, median) = (sample.points.sort(&smoother.data().y), sample.scale.centre);
        let distances = y.iter().map(|own| (own - median).abs());
        let mut distances: Vec<f64> = distances.filter(|&own| own > 0.0).collect();
        let spread = match distances.len() {
            0 => 1.0,
            count => *distances.select_nth_unstable_by(count / 2, f64::total_cmp).1,
        };
        let nudge = |y: &f64| {
            let own = (y - median) / spread;
            (own + NUDGE * (1.0 + own.abs()) * random.uniform(), 1.0 + NUDGE * random.uniform())
        };
        Self { nudged: y.iter().map(nudge).collect(), y, spread }
    }
}

/// A local polynomial at its bandwidth.
pub(super) struct Local<'a> {
    smoother: &'a Smoother,
    response: &'a Response,
    /// If it grows, each further one is twice as wide as the one before.
    windows: Vec<Window>,
}

/// The rows about one target.
pub(super) struct Around<'a> {
    pub problem: Problem,
    /// Their places among the smoother's points.
    pub sources: Vec<usize>,
    /// The terms at the target.
    pub target: Vec<f64>,
    pub is_widened: bool,
    pub response: &'a Response,
}

pub(super) struct Polynomial {
    pub value: f64,
    pub coefficients: Vec<f64>,
    pub vertex: Vertex,
}

impl<'a> Local<'a> {
    /// `smoother` is that of the curves, or of another degree.
    pub fn new(curves: &'a Curves, smoother: &'a Smoother, bandwidth: &[f64]) -> Result<Self> {
        let columns = smoother.data().continuous_columns();
        let window = |doublings: i32| {
            let mut own = bandwidth.to_vec();
            let widths = own.iter_mut().enumerate().filter(|own| columns.contains(&own.0));
            widths.for_each(|(_, own)| *own *= 2f64.powi(doublings));
            smoother.window(&own)
        };
        let last = if curves.grows && !columns.is_empty() { MOST_DOUBLINGS } else { 0 };
        let windows = (0..=last).map(window).collect::<Result<_>>()?;
        Ok(Self { smoother, response: &curves.response, windows })
    }

    /// In a window that has grown, if it may, until it holds enough rows to tell quantiles apart.
    fn neighbours<'q>(&'q self, site: Site<'q>) -> (Query<'q>, Neighbours) {
        let Site { points: targets, index: target, is_node } = site;
        let (smoother, mut doublings) = (self.smoother, 0);
        let enough = ROWS_FOR_A_TERM * smoother.basis.terms() as f64;
        let enough = enough.min(smoother.data().rows() as f64 / 4.0);
        loop {
            let window = &self.windows[doublings];
            let query = smoother.pass(window, targets, LeftOut::Nothing, &[], &[]).query;
            let mut near =
                Neighbours::within(if is_node { FAINT_AT_A_NODE } else { FAINT_DISTANCE });
            near.find(&query, target);
            if near.sources.len() < FEW_ROWS {
                near = Neighbours::default();
                near.find(&query, target);
            }
            let at = targets.point(target);
            let weight = |source: usize, narrowing: f64| {
                let offset = query.offset(&at, source).into_iter().take(query.basis.axes);
                let own: f64 = offset.map(|u| window.kernel.weight(narrowing * u)).product();
                own * (-query.penalty(target, source)).exp()
            };
            // Outwards from the nearest row, a crowded window shows at once.
            let holds_enough = |narrowing: f64| {
                let split = near.sources.partition_point(|&own| own < near.anchor);
                let (below, above) = near.sources.split_at(split);
                let mut total = 0.0;
                above.iter().chain(below.iter().rev()).any(|&source| {
                    total += weight(source, narrowing);
                    total >= enough
                })
            };
            doublings += 1;
            if doublings == self.windows.len() || doublings == 1 && holds_enough(1.0) {
                return (query, near);
            }
            if holds_enough(1.0) {
                let (mut wide, mut narrow) = (1.0f64, 2.0);
                for _ in 0..10 {
                    let middle = wide.midpoint(narrow);
                    *if holds_enough(middle) { &mut wide } else { &mut narrow } = middle;
                }
                let weights = near.sources.iter().map(|&own| weight(own, wide) * query.weight(own));
                near.weights = weights.collect();
                return (query, near);
            }
        }
    }

    /// `None` where no row has a say.
    pub fn around(&self, site: Site) -> Option<Around<'a>> {
        let (query, near) = self.neighbours(site);
        if near.out_of_reach || near.sources.is_empty() {
            return None;
        }
        let Neighbours { mut sources, mut weights, anchor, widened, .. } = near;
        if weights.contains(&0.0) {
            (sources, weights) = sources.into_iter().zip(weights).filter(|own| own.1 > 0.0).unzip();
        }
        // About the nearest row, a term that the rows do not determine leaves the fit at that row's.
        let (points, scale) = (query.sources(), query.window.inverse_bandwidth);
        let (origin, mut terms) = (points.point(anchor), vec![vec![1.0; sources.len()]]);
        for monomial in &query.basis.monomials()[1..] {
            let (axis, x) = (monomial.axis, &points.x[monomial.axis]);
            let each = terms[monomial.parent].iter().zip(&sources);
            terms.push(each.map(|(own, &at)| own * (x[at] - origin[axis]) * scale[axis]).collect());
        }
        let mut at_target = [0.0; MAX_TERMS];
        let offset = query.offset(&site.points.point(site.index), anchor).map(|own| -own);
        query.basis.expand(&offset, &mut at_target);
        let nudged = &self.response.nudged;
        weights.iter_mut().zip(&sources).for_each(|(own, &at)| *own *= nudged[at].1);
        Some(Around {
            target: at_target[..terms.len()].to_vec(),
            problem: Problem {
                terms,
                y: sources.iter().map(|&at| nudged[at].0).collect(),
                weights,
            },
            sources,
            is_widened: widened,
            response: self.response,
        })
    }
}

impl Around<'_> {
    pub fn fit(&self, level: f64) -> Polynomial {
        let vertex = self.problem.solve(level);
        let coefficients = self.problem.through(&vertex, |row| self.y(row));
        let value = coefficients.iter().zip(&self.target).map(|(own, term)| own * term).sum();
        Polynomial { value, coefficients, vertex }
    }

    pub fn y(&self, row: usize) -> f64 {
        self.response.y[self.sources[row]]
    }
}
