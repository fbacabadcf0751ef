//! The rows that a fit at one target draws on, found one by one.

use super::basis::Point;
use super::query::Query;
use super::tree::Bounds;

/// Rows whose squared distance exceeds the nearest one's by this much have weights below 1e-39.
pub(super) const NEGLIGIBLE_DISTANCE: f64 = 180.0;
/// The squared distance at which a Gaussian weight underflows.
const UNDERFLOW_DISTANCE: f64 = 2.0 * 745.13;

/// Weights are relative to the anchor's, so that none underflows.
#[derive(Default)]
pub(crate) struct Neighbours {
    /// In ascending order.
    pub sources: Vec<usize>,
    pub weights: Vec<f64>,
    /// The source that the window favours most.
    pub anchor: usize,
    /// Whether a compact window held too few rows, and took the nearest ones instead.
    pub widened: bool,
    /// Whether a compact window is empty, or every Gaussian weight would underflow were it not relative.
    pub out_of_reach: bool,
    /// In place of `NEGLIGIBLE_DISTANCE`, for a Gaussian window.
    negligible: Option<f64>,
}

impl Neighbours {
    /// Without the rows whose squared distance exceeds the nearest one's by this much.
    pub fn within(negligible: f64) -> Self {
        Self { negligible: Some(negligible), ..Self::default() }
    }

    /// Finds none only if no row is usable.
    pub fn find(&mut self, query: &Query, target: usize) {
        self.find_for(query, target, query.basis.terms());
    }

    /// For a fit with this many coefficients, which a compact window must have rows for.
    pub fn find_for(&mut self, query: &Query, target: usize, terms: usize) {
        self.clear();
        if query.window.kernel.is_compact() {
            self.in_window(query, target, terms);
        } else {
            self.gaussian(query, target);
        }
        for (weight, &source) in self.weights.iter_mut().zip(&self.sources) {
            *weight *= query.weight(source);
        }
    }

    pub(super) fn clear(&mut self) {
        self.sources.clear();
        self.weights.clear();
        (self.widened, self.out_of_reach) = (false, false);
    }

    fn gaussian(&mut self, query: &Query, target: usize) {
        let (at, usable) = (query.targets.point(target), query.usable_at(target));
        let mut distance = f64::INFINITY;
        outward(query, target, |source, offset| {
            let own = squared_length(offset) + 2.0 * query.penalty(target, source);
            if own < distance && usable(source) {
                (self.anchor, distance) = (source, own);
            }
            distance
        });
        if distance.is_infinite() {
            return;
        }
        self.out_of_reach = distance > UNDERFLOW_DISTANCE;
        let (origin, to_anchor) =
            (query.sources().point(self.anchor), query.offset(&at, self.anchor));
        let least_penalty = query.penalty(target, self.anchor);
        let negligible = self.negligible.unwrap_or(NEGLIGIBLE_DISTANCE);
        // The margin keeps the anchor inside when its distance swallows the constant.
        let reach = (distance + negligible).sqrt() * (1.0 + 1e-12);
        within(query, target, reach, |source| {
            let offset = query.offset(&origin, source);
            let excess = offset.iter().zip(to_anchor).map(|(u, a)| u * (u + 2.0 * a)).sum::<f64>()
                + 2.0 * (query.penalty(target, source) - least_penalty);
            if excess < negligible && usable(source) {
                self.sources.push(source);
                self.weights.push((-0.5 * excess.max(0.0)).exp());
            }
        });
    }

    fn in_window(&mut self, query: &Query, target: usize, terms: usize) {
        let (at, kernel) = (query.targets.point(target), query.window.kernel);
        self.collect(query, target, query.reach(0.0), |u| {
            u.iter().map(|&u| kernel.weight(u)).product()
        });
        self.out_of_reach = self.sources.is_empty();
        if self.sources.len() < terms {
            // As many rows as terms are interpolated whatever their weights, so these are equal.
            let edge = distance_to_nearest(query, target, terms) * (1.0 + 1e-12);
            self.collect(query, target, edge, |offset| f64::from(longest_side(offset) <= edge));
            self.widened = !self.out_of_reach;
        }
        let key = |source: usize| {
            (query.penalty(target, source), squared_length(&query.offset(&at, source)))
        };
        let favoured = |a: &usize, b: &usize| key(*a).partial_cmp(&key(*b)).unwrap_or(a.cmp(b));
        self.anchor = self.sources.iter().copied().min_by(favoured).unwrap_or(0);
        let least_penalty = query.penalty(target, self.anchor);
        for (weight, &source) in self.weights.iter_mut().zip(&self.sources) {
            let excess = query.penalty(target, source) - least_penalty;
            *weight *= if 2.0 * excess < NEGLIGIBLE_DISTANCE { (-excess).exp() } else { 0.0 };
        }
    }

    fn collect(
        &mut self,
        query: &Query,
        target: usize,
        reach: f64,
        weight: impl Fn(&Point) -> f64,
    ) {
        let (at, usable) = (query.targets.point(target), query.usable_at(target));
        self.sources.clear();
        self.weights.clear();
        let corner = reach * (query.basis.axes as f64).sqrt() * (1.0 + 1e-12);
        within(query, target, corner, |source| {
            let weight = weight(&query.offset(&at, source));
            if weight != 0.0 && usable(source) {
                self.sources.push(source);
                self.weights.push(weight);
            }
        });
    }
}

/// Whether no training row is within `distance` bandwidths in the continuous regressors.
pub(super) fn is_isolated(query: &Query, target: usize, distance: f64) -> bool {
    let mut isolated = true;
    outward(query, target, |_, offset| {
        isolated &= squared_length(offset) > distance * distance;
        if isolated { (distance * distance).next_up() } else { 0.0 }
    });
    isolated
}

/// The half-width of the smallest window with `count` usable rows, or with all that there are.
fn distance_to_nearest(query: &Query, target: usize, count: usize) -> f64 {
    let usable = query.usable_at(target);
    let mut nearest: Vec<f64> = Vec::new();
    outward(query, target, |source, offset| {
        if usable(source) {
            let distance = longest_side(offset);
            nearest.insert(nearest.partition_point(|&known| known <= distance), distance);
            nearest.truncate(count);
        }
        nearest.get(count - 1).map_or(f64::INFINITY, |last| query.basis.axes as f64 * last * last)
    });
    nearest.last().copied().unwrap_or(0.0)
}

/// The sources that a one-sided fit may use, if they are at most `few`.
fn short_history(query: &Query, target: usize, few: usize) -> Option<Vec<usize>> {
    let is_one_sided = query.left_out.is_one_sided();
    let history = is_one_sided.then(|| query.history(target)).filter(|rows| rows.len() <= few)?;
    Some(history.iter().copied().chain(query.puts_own_row_back().then_some(target)).collect())
}

/// Visits, in ascending order, at least the usable sources within `reach` bandwidths.
fn within(query: &Query, target: usize, reach: f64, visit: impl FnMut(usize)) {
    // A list must be sorted, so it has to be this much shorter than the run along the first axis.
    const SHORTER: usize = 4;
    let at = query.targets.point(target);
    let run = query.sources_near(at[0], at[0], reach);
    let from_tree = || {
        let (tree, from) = (query.tree(), Bounds::at(at));
        let runs = tree.near(&from, reach);
        let is_near = |&point: &usize| {
            tree.distance(&from, &Bounds::at(tree.points.point(point))) <= reach * reach
        };
        (runs.iter().map(|run| run.len()).sum::<usize>() < run.len() / 2)
            .then(|| runs.into_iter().flatten().filter(is_near).map(|p| tree.order[p]).collect())
    };
    let listed = short_history(query, target, run.len() / SHORTER);
    match listed.or_else(|| (query.basis.axes > 1 && run.len() > 64).then(from_tree).flatten()) {
        Some(mut listed) => {
            listed.sort_unstable();
            listed.into_iter().for_each(visit);
        }
        None => run.for_each(visit),
    }
}

/// Visits sources, roughly the nearest first. `visit` gives the squared distance within which the
/// rest are still wanted.
fn outward(query: &Query, target: usize, mut visit: impl FnMut(usize, &Point) -> f64) {
    let (at, x) = (query.targets.point(target), &query.sources().x[0]);
    // Among all the rows, so few usable ones are far apart.
    if let Some(history) = short_history(query, target, 4 * x.len().isqrt()) {
        return history
            .into_iter()
            .for_each(|source| _ = visit(source, &query.offset(&at, source)));
    }
    if query.basis.axes > 1 {
        return query.tree().outward(&at, |source| visit(source, &query.offset(&at, source)));
    }
    let split = x.partition_point(|&x| x < at[0]);
    let (mut above, mut below) = (split..x.len(), (0..split).rev());
    let mut go_on = |source: usize| {
        let offset = query.offset(&at, source);
        offset[0] * offset[0] < visit(source, &offset)
    };
    let (mut go_up, mut go_down) = (true, true);
    while go_up || go_down {
        go_up = go_up && above.next().is_some_and(&mut go_on);
        go_down = go_down && below.next().is_some_and(&mut go_on);
    }
}

fn squared_length(offset: &Point) -> f64 {
    offset.iter().map(|u| u * u).sum()
}

fn longest_side(offset: &Point) -> f64 {
    offset.iter().fold(0.0, |longest, u| u.abs().max(longest))
}
