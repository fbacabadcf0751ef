//! Rows that share a value of the only regressor, taken as one, so that a refit among ties is short.

use super::neighbours::{NEGLIGIBLE_DISTANCE, Neighbours};
use super::query::Query;
use super::sample::Tie;

/// A pool is used only if this share of its weight is left, since the rest is subtracted.
const LEAST_SHARE: f64 = 0.01;

pub(super) struct Pools<'a> {
    query: &'a Query<'a>,
    ties: &'a [Tie],
    /// For each tie: its rows, their weight, and their weighted sum of each response.
    totals: Vec<Vec<f64>>,
}

impl<'a> Pools<'a> {
    /// It uses no threads, so it may run under a lock.
    pub fn new(query: &'a Query<'a>) -> Self {
        let applies = query.basis.axes == 1
            && query.window.penalties.is_empty()
            && !query.left_out.is_one_sided();
        let ties = if applies { query.sample.ties(0) } else { &[] };
        let total = |tie: &Tie| {
            let mut total = vec![0.0; 2 + query.responses.len()];
            tie.ranks.clone().for_each(|source| add(query, source, 1.0, &mut total));
            total
        };
        Self { query, ties, totals: ties.iter().map(total).collect() }
    }

    /// Finds the neighbours of a target on a tie, with one for each pool, and their mean of each
    /// response. False if the target needs its rows one by one.
    pub fn find(&self, target: usize, found: &mut Neighbours, means: &mut Vec<Vec<f64>>) -> bool {
        let (query, kernel) = (self.query, self.query.window.kernel);
        let (at, usable) = (query.targets.point(target), query.usable_at(target));
        let own = self.ties.partition_point(|tie| tie.value < at[0]);
        if self.ties.get(own).is_none_or(|tie| tie.value != at[0]) {
            return false;
        }
        let reach = if kernel.is_compact() { query.reach(0.0) } else { NEGLIGIBLE_DISTANCE.sqrt() };
        let mut run = query.sources_near(at[0], at[0], reach);
        let first = self.ties.partition_point(|tie| tie.ranks.start < run.start);
        let end = self.ties.partition_point(|tie| tie.ranks.start < run.end);
        let totals = self.without_left_out(target, first, end);
        let width = 2 + query.responses.len();
        if totals[(own - first) * width] < query.basis.terms() as f64 {
            return false;
        }
        found.clear();
        found.anchor = self.ties[own].ranks.start;
        means.resize(query.responses.len(), Vec::new());
        means.iter_mut().for_each(Vec::clear);
        let mut pools = (first..end).zip(totals.chunks(width)).peekable();
        let mut single = vec![0.0; width];
        while let Some(source) = run.next() {
            let total = match pools.next_if(|(tie, _)| self.ties[*tie].ranks.start == source) {
                Some((tie, total)) if total[1] > LEAST_SHARE * self.totals[tie][1] => {
                    run.start = self.ties[tie].ranks.end;
                    total
                }
                _ if usable(source) => {
                    single.fill(0.0);
                    add(query, source, 1.0, &mut single);
                    &single
                }
                _ => continue,
            };
            found.sources.push(source);
            found.weights.push(total[1] * kernel.weight(query.offset(&at, source)[0]));
            means.iter_mut().zip(&total[2..]).for_each(|(means, sum)| means.push(sum / total[1]));
        }
        true
    }

    /// The totals of the ties from `first` to `end`, one after another.
    fn without_left_out(&self, target: usize, first: usize, end: usize) -> Vec<f64> {
        let (query, ties) = (self.query, &self.ties[first..end]);
        let (mut totals, width) = (self.totals[first..end].concat(), 2 + query.responses.len());
        for row in query.left_out_keys(target) {
            let source = query.sample.positions()[row];
            let tie = ties.partition_point(|tie| tie.ranks.end <= source);
            if ties.get(tie).is_some_and(|tie| tie.ranks.contains(&source)) {
                add(query, source, -1.0, &mut totals[tie * width..][..width]);
            }
        }
        totals
    }
}

fn add(query: &Query, source: usize, sign: f64, total: &mut [f64]) {
    let weight = sign * query.weight(source);
    total[0] += sign;
    total[1] += weight;
    total[2..].iter_mut().zip(query.responses).for_each(|(sum, y)| *sum += weight * y[source]);
}
