//! Kernel-weighted moment sums: the one interface between the estimators and the engines.

mod axis;
mod blocks;
mod boxes;
mod cohorts;
mod direct;
mod grid;
mod history;
mod left_out;
mod pairs;
mod powers;
mod running;
mod series;
mod sliding;
mod translate;

use std::ops::Range;

use rayon::prelude::*;

use direct::{Direct, Nearby};
use grid::Grid;
use left_out::{Subtracted, Subtraction};

use super::basis::monomial_count;
use super::query::Query;
use super::tree::{Group, Tree};
use crate::base::error::Result;
use crate::base::job;

/// The most targets that an engine hands over at once.
pub(crate) const BLOCK: usize = 128;
/// One number for each target of a block. Past the last, there is room for spare lanes.
pub(crate) type Row = [f64; BLOCK + 32];
pub(crate) const EMPTY_ROW: Row = [0.0; BLOCK + 32];

/// Sums over the usable rows, with `w` a row's weight times the window's and `u` its offset from
/// the target in bandwidths.
pub(crate) struct Moments {
    pub targets: Vec<usize>,
    /// `Σ w u^a` for each moment of the basis, then `Σ w u^a y` for each response in turn.
    pub sums: Vec<Row>,
    /// For each term, `Σ w u^2a`, inflated so that `EPSILON` times it bounds the error of its sums.
    pub error_scale: Vec<Row>,
}

impl Moments {
    fn new(query: &Query) -> Self {
        Self {
            targets: Vec::with_capacity(BLOCK),
            sums: vec![EMPTY_ROW; query.sum_count()],
            error_scale: vec![EMPTY_ROW; query.basis.terms()],
        }
    }
}

/// One factor that the weights are multiplied by, and where its sums go.
pub(crate) struct Channel<'a> {
    /// `None` for the weights alone.
    pub response: Option<&'a [f64]>,
    pub order: usize,
    pub sums: Range<usize>,
}

impl<'a> Query<'a> {
    #[inline(always)]
    pub fn response_sums(&self, response: usize) -> Range<usize> {
        let count = monomial_count(self.basis.axes, self.response_order);
        let start = self.basis.moments() + response * count;
        start..start + count
    }

    fn sum_count(&self) -> usize {
        self.response_sums(self.responses.len()).start
    }

    fn channels(&self) -> Vec<Channel<'a>> {
        let design =
            Channel { response: None, order: 2 * self.basis.degree, sums: 0..self.basis.moments() };
        let responses = self.responses.iter().enumerate().map(|(index, &response)| Channel {
            response: Some(response),
            order: self.response_order,
            sums: self.response_sums(index),
        });
        [design].into_iter().chain(responses).collect()
    }
}

/// Takes a block of moments, which it may change.
type Sink<'a> = &'a mut dyn FnMut(&mut Moments) -> Result<()>;

trait MomentSums: Sync {
    /// The division into tasks never depends on the number of threads, so no result does.
    fn tasks(&self) -> usize;

    /// Hands `sink` the moments of each of a task's targets once, in blocks.
    fn run(&self, task: usize, moments: &mut Moments, sink: Sink) -> Result<()>;
}

/// How sums are computed. The choice changes the time taken, not the result.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Engine {
    Fastest,
    /// The slow, obvious way, for variances under dependence too.
    Direct,
    /// A linear-time engine wherever there is one, even if it is slower.
    Linear,
}

/// Calls `take` with the moments of every target, and returns what each task made of them.
/// Tasks on one thread share a `scratch` value.
pub(crate) fn fold<Scratch, Part: Default + Send>(
    query: &Query,
    engine: Engine,
    scratch: impl Fn() -> Scratch + Sync + Send,
    take: impl Fn(&mut Scratch, &mut Part, &Moments) -> Result<()> + Sync,
) -> Result<Vec<Part>> {
    let run_tasks =
        |engine: &dyn MomentSums, restore: &(dyn Fn(&mut Moments) + Sync)| -> Result<Vec<Part>> {
            let run_task = |(moments, scratch): &mut (Moments, Scratch), task| {
                let mut part = Part::default();
                engine.run(task, moments, &mut |moments| {
                    job::checkpoint()?;
                    restore(moments);
                    if query.puts_own_row_back() {
                        left_out::add_own_rows(query, moments, 1.0);
                    }
                    job::advance(moments.targets.len());
                    take(scratch, &mut part, moments)
                })?;
                Ok(part)
            };
            let buffers = || (Moments::new(query), scratch());
            (0..engine.tasks()).into_par_iter().map_init(buffers, run_task).collect()
        };
    let parts = cohorts::each(query, engine, &|cohort, restore| {
        with_engine(cohort, engine, &|engine| run_tasks(engine, restore))
    })?;
    Ok(parts.into_iter().flatten().collect())
}

/// Runs `work` on the engine that should take the least time.
fn with_engine<T>(
    query: &Query,
    engine: Engine,
    work: &dyn Fn(&dyn MomentSums) -> Result<T>,
) -> Result<T> {
    if query.basis.axes > 1 {
        let (sources, scale) = (query.tree(), query.window.inverse_bandwidth);
        let targets =
            if query.is_at_sources() { sources } else { &Tree::new(query.targets, scale) };
        return query.rearranged(&sources.order, &targets.points, |arranged| {
            let nearby = Nearby::new(arranged, sources, targets);
            Grid::new(query, &nearby, engine)?.map_or_else(|| work(&nearby), |grid| work(&grid))
        });
    }
    let direct = Direct::new(query, query.sources());
    let budget = match engine {
        Engine::Fastest => direct.cost() - Subtraction::cost(query),
        Engine::Direct => 0.0,
        Engine::Linear => f64::INFINITY,
    };
    if let Some(result) = history::within_budget(query, budget, work) {
        return result;
    }
    let linear =
        || series::within_budget(query, budget).or_else(|| sliding::within_budget(query, budget));
    match Subtraction::applies(query).then(linear).flatten() {
        Some(linear) => work(&Subtracted {
            query,
            engine: linear,
            subtraction: Subtraction::new(query, engine)?,
        }),
        None => work(&direct),
    }
}

/// Packs groups into blocks of at most `size` targets.
fn batches(groups: impl IntoIterator<Item = Group>, size: usize) -> Vec<Vec<Group>> {
    let (mut batches, mut room) = (Vec::new(), 0);
    for group in groups {
        if group.points.len() > room {
            batches.push(Vec::new());
            room = size;
        }
        room -= group.points.len();
        let last = batches.len() - 1;
        batches[last].push(group);
    }
    batches
}

pub(crate) fn chunks(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(size).map(move |start| start..(start + size).min(range.end))
}
