//! The question that one pass asks of the training rows: which sums, where, and without which rows.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::basis::{Basis, MAX_REGRESSORS, Point};
use super::kernel::{EDGE, Kernel};
use super::points::{Points, gather};
use super::sample::Sample;
use super::tree::Tree;
use crate::base::data::Regressor;

/// A local spread below this share of the bandwidth, or of the range if smaller, counts as a tie.
const TIED_SPREAD: f64 = 1e-12;
/// Stands for a discrete parameter of zero. Other levels then count only where a level has no rows.
const LARGEST_PENALTY: f64 = 700.0;

/// The rows that the fit at a target must not use.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LeftOut {
    Nothing,
    /// The rows of its unit within this many steps in time: 0 is the target's own row alone.
    Block(usize),
    /// Its whole cluster.
    Unit,
    /// The rows from this many steps before it onwards.
    FromEarlier(usize),
    /// The other rows of its time, and all later ones.
    Later,
}

impl LeftOut {
    pub const OWN_ROW: Self = Self::Block(0);

    pub(crate) fn is_one_sided(self) -> bool {
        matches!(self, Self::FromEarlier(_) | Self::Later)
    }
}

/// A discrete regressor multiplies a weight by `exp(-rate · min(distance, cap))`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Penalty {
    pub rate: f64,
    pub cap: f64,
}

/// The weight that a target gives a row.
#[derive(Clone)]
pub(crate) struct Window {
    pub kernel: Kernel,
    /// Whether a compact kernel is squared. A squared Gaussian is just a narrower one.
    pub squared: bool,
    pub inverse_bandwidth: Point,
    pub penalties: Vec<Penalty>,
    /// Of the sample that the window was made for.
    tree: Arc<OnceLock<Tree>>,
}

impl Window {
    /// `bandwidth` has an entry for each column: for a discrete one, its parameter in `0..=1`.
    pub fn new(sample: &Sample, kernel: Kernel, bandwidth: &[f64]) -> Self {
        let (mut inverse_bandwidth, mut penalties) = ([1.0; MAX_REGRESSORS], Vec::new());
        let mut place = 0;
        for (&h, regressor) in bandwidth.iter().zip(&sample.data.regressors) {
            let rate = (-h.ln()).min(LARGEST_PENALTY);
            match regressor {
                Regressor::Categorical { .. } => penalties.push(Penalty { rate, cap: 1.0 }),
                Regressor::Ordered => penalties.push(Penalty { rate, cap: f64::INFINITY }),
                Regressor::Continuous => {
                    // Past these limits no weight changes, but powers would overflow.
                    let axis = sample.axis_order.iter().take_while(|&&own| own != place).count();
                    let range = sample.ranges[axis];
                    inverse_bandwidth[axis] = 1.0 / h.clamp(1e-18 * range, 1e10 * range);
                    place += 1;
                }
            }
        }
        Self { kernel, squared: false, inverse_bandwidth, penalties, tree: Arc::default() }
    }

    /// The same window on another sample.
    pub fn for_other_rows(&self) -> Self {
        Self { tree: Arc::default(), ..self.clone() }
    }

    /// The window whose weights are the squares of these.
    pub fn squared(&self) -> Self {
        let narrower = if self.kernel.is_compact() { 1.0 } else { std::f64::consts::SQRT_2 };
        Self {
            kernel: self.kernel,
            squared: self.kernel.is_compact(),
            inverse_bandwidth: self.inverse_bandwidth.map(|inverse| inverse * narrower),
            penalties: self
                .penalties
                .iter()
                .map(|p| Penalty { rate: 2.0 * p.rate, ..*p })
                .collect(),
            tree: Arc::default(),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Query<'a> {
    pub sample: &'a Sample,
    /// The sample's own points, some of them, or new ones.
    pub targets: &'a Points,
    pub left_out: LeftOut,
    pub window: &'a Window,
    /// Like the responses, in the order of the sample's points. Their mean is about 1.
    pub weights: Option<&'a [f64]>,
    pub responses: &'a [&'a [f64]],
    /// The weights are summed against the products of its terms.
    pub basis: Basis,
    /// The responses are summed against the monomials up to this degree.
    pub response_order: usize,
}

impl<'a> Query<'a> {
    #[inline(always)]
    pub fn sources(&self) -> &'a Points {
        &self.sample.points
    }

    /// Of the sources, in units of the bandwidth.
    pub(super) fn tree(&self) -> &'a Tree {
        self.window.tree.get_or_init(|| self.sample.tree(self.window.inverse_bandwidth))
    }

    pub fn highest_order(&self) -> usize {
        (2 * self.basis.degree).max(self.response_order)
    }

    /// Whether the window is a Gaussian with no discrete regressors.
    pub fn is_plain_gaussian(&self) -> bool {
        !self.window.kernel.is_compact() && self.window.penalties.is_empty()
    }

    /// In a one-sided fit, the sources before those that `target` leaves out, in the order of time.
    pub fn history(&self, target: usize) -> &'a [usize] {
        let ((order, points), end) = (self.sample.by_stamp(), self.left_out_keys(target).start);
        &order[..points.stamps.partition_point(|&stamp| stamp < end)]
    }

    /// Runs `work` on the same question for other `targets`, with the weights and responses of
    /// the sources in `order`.
    pub(super) fn rearranged<T>(
        &self,
        order: &[usize],
        targets: &Points,
        work: impl FnOnce(&Query) -> T,
    ) -> T {
        let weights = self.weights.map(|weights| gather(weights, order));
        let responses: Vec<Vec<f64>> = self.responses.iter().map(|y| gather(y, order)).collect();
        let responses: Vec<&[f64]> = responses.iter().map(Vec::as_slice).collect();
        work(&Query { targets, weights: weights.as_deref(), responses: &responses, ..*self })
    }

    /// Whether target `i` is source `i`.
    #[inline(always)]
    pub fn is_at_sources(&self) -> bool {
        std::ptr::eq(self.targets, self.sources())
    }

    #[inline(always)]
    pub fn weight(&self, source: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[source])
    }

    /// For each of `points`, the number that `left_out_keys` speaks of.
    #[inline(always)]
    pub fn keys<'p>(&self, points: &'p Points) -> &'p [usize] {
        match self.left_out {
            LeftOut::FromEarlier(_) | LeftOut::Later => &points.stamps,
            _ => &points.rows,
        }
    }

    /// Under `LeftOut::Later` this includes the target's own row, which a pass puts back.
    #[inline(always)]
    pub fn left_out_keys(&self, target: usize) -> Range<usize> {
        let key = self.keys(self.targets)[target];
        match self.left_out {
            LeftOut::Nothing => 0..0,
            LeftOut::Block(0) => key..key + 1,
            LeftOut::Block(half_width) => self.sample.data.block_around(key, half_width),
            LeftOut::Unit => self.sample.data.block_around(key, usize::MAX),
            LeftOut::FromEarlier(steps) => key.saturating_sub(steps)..isize::MAX as usize,
            LeftOut::Later => key..isize::MAX as usize,
        }
    }

    #[inline(always)]
    pub fn puts_own_row_back(&self) -> bool {
        self.left_out == LeftOut::Later && self.is_at_sources()
    }

    /// Says of a source whether the fit at `target` may use it.
    #[inline]
    pub fn usable_at(&self, target: usize) -> impl Fn(usize) -> bool + use<'a> {
        let (keys, left_out) = (self.keys(self.sources()), self.left_out_keys(target));
        let own = self.puts_own_row_back().then_some(target);
        move |source| !left_out.contains(&keys[source]) || own == Some(source)
    }

    /// The sources within `reach` bandwidths of `low..=high` on the first axis.
    #[inline]
    pub fn sources_near(&self, low: f64, high: f64, reach: f64) -> Range<usize> {
        self.sources().near(low, high, reach / self.window.inverse_bandwidth[0])
    }

    /// The distance in bandwidths beyond which all rows together add less than `truncation` to a sum.
    pub fn reach(&self, truncation: f64) -> f64 {
        if self.window.kernel.is_compact() {
            return 1.0 + 2.0 * EDGE;
        }
        let largest_monomial = 200f64.powi(self.basis.degree.max(1) as i32);
        (2.0 * (self.sources().len() as f64 * largest_monomial / truncation).ln()).sqrt()
    }

    /// From a point to a source, in bandwidths.
    #[inline(always)]
    pub fn offset(&self, from: &Point, source: usize) -> Point {
        let to = self.sources().point(source);
        std::array::from_fn(|axis| (to[axis] - from[axis]) * self.window.inverse_bandwidth[axis])
    }

    /// Minus the logarithm of the discrete regressors' factor in a weight.
    #[inline(always)]
    pub fn penalty(&self, target: usize, source: usize) -> f64 {
        let columns = self.sources().discrete.iter().zip(&self.targets.discrete);
        let each = self.window.penalties.iter().zip(columns);
        each.map(|(p, (from, at))| p.rate * (from[source] - at[target]).abs().min(p.cap)).sum()
    }

    /// On each axis, in bandwidths, the lesser of a bandwidth and the range of the data.
    pub fn units(&self) -> Point {
        std::array::from_fn(|axis| match self.sample.ranges.get(axis) {
            Some(range) if *range > 0.0 => (range * self.window.inverse_bandwidth[axis]).min(1.0),
            _ => 1.0,
        })
    }

    /// For each term, the local variance below which the rows count as tied in it.
    pub fn tied_variances(&self) -> Vec<f64> {
        let units = self.units();
        let terms = self.basis.monomials().iter().skip(1);
        [0.0].into_iter().chain(terms.map(|term| (TIED_SPREAD * term.at(&units)).powi(2))).collect()
    }
}
