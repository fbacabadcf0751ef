//! Sums over every training row within reach, for any window and any number of regressors.

use std::ops::Range;

use super::pairs::{Keep, PairSums};
use super::{MomentSums, Moments, Sink, batches, chunks};
use crate::base::error::Result;
use crate::base::job;
use crate::base::simd::{Lanes, MAX_LANES, Simd, WithSimd};
use crate::local::smooth::points::Points;
use crate::local::smooth::query::{LeftOut, Query};
use crate::local::smooth::tree::{Group, Tree};

const TARGETS_PER_TASK: usize = 64;
const TRUNCATION: f64 = 1e-17;

/// By itself, the engine for one regressor, whose rows within reach are a single run.
#[derive(Clone, Copy)]
pub(super) struct Direct<'a> {
    /// With its weights and responses in the order of `sources`.
    pub query: &'a Query<'a>,
    pub sources: &'a Points,
    pub reach: f64,
}

impl<'a> Direct<'a> {
    pub fn new(query: &'a Query<'a>, sources: &'a Points) -> Self {
        let corner = if query.window.kernel.is_compact() { query.basis.axes as f64 } else { 1.0 };
        Self { query, sources, reach: query.reach(TRUNCATION) * corner.sqrt() }
    }

    /// About how many kernel weights a pass computes, which is the unit of every engine's cost.
    pub fn cost(&self) -> f64 {
        let (targets, probes) =
            (self.query.targets, self.query.targets.spread(self.tasks().clamp(4, 64)));
        let pairs = probes.iter().map(|&target| {
            let at = targets.x[0][target];
            self.query.sources_near(at, at, self.reach).len() + MAX_LANES
        });
        pairs.sum::<usize>() as f64 * targets.len() as f64 / probes.len().max(1) as f64
    }

    /// The sources that some of these targets must leave out, or a run that holds them all.
    #[inline(always)]
    fn masked(&self, targets: &Range<usize>) -> Range<usize> {
        match self.query.left_out {
            LeftOut::Nothing => 0..0,
            LeftOut::OWN_ROW if std::ptr::eq(self.query.targets, self.sources) => targets.clone(),
            _ => 0..usize::MAX,
        }
    }
}

impl MomentSums for Direct<'_> {
    fn tasks(&self) -> usize {
        self.query.targets.len().div_ceil(TARGETS_PER_TASK)
    }

    fn run(&self, task: usize, moments: &mut Moments, sink: Sink) -> Result<()> {
        let start = task * TARGETS_PER_TASK;
        let targets = start..(start + TARGETS_PER_TASK).min(self.query.targets.len());
        moments.targets.clear();
        moments.targets.extend(targets.clone());
        let fill =
            Fill { direct: self, targets, runs: None, wanted: &|_| true, column: 0, moments };
        job::width().run(fill)?;
        sink(moments)
    }
}

/// The engine for several regressors, which finds the rows within reach in a tree.
pub(super) struct Nearby<'a> {
    pub direct: Direct<'a>,
    pub sources: &'a Tree,
    pub targets: &'a Tree,
    tasks: Vec<Vec<Group>>,
}

impl<'a> Nearby<'a> {
    /// `query` has the order of the trees.
    pub fn new(query: &'a Query<'a>, sources: &'a Tree, targets: &'a Tree) -> Self {
        let tasks = batches(targets.leaves().cloned(), TARGETS_PER_TASK);
        Self { direct: Direct::new(query, &sources.points), sources, targets, tasks }
    }

    pub fn for_groups(&self, groups: Vec<Group>) -> Self {
        Self { tasks: batches(groups, TARGETS_PER_TASK), ..*self }
    }

    pub fn name_targets(&self, groups: &[Group], moments: &mut Moments) {
        moments.targets.clear();
        for group in groups {
            moments.targets.extend(&self.targets.order[group.points.clone()]);
        }
    }

    /// Writes the sums of at least the `wanted` targets of a group, which starts at `column`.
    pub fn fill(
        &self,
        group: &Group,
        wanted: impl Fn(usize) -> bool,
        column: usize,
        moments: &mut Moments,
    ) -> Result<()> {
        let (direct, targets) = (&self.direct, group.points.clone());
        let runs = self.sources.near(&group.bounds, direct.reach);
        let fill = Fill { direct, targets, runs: Some(&runs), wanted: &wanted, column, moments };
        job::width().run(fill)
    }
}

impl MomentSums for Nearby<'_> {
    fn tasks(&self) -> usize {
        self.tasks.len()
    }

    fn run(&self, task: usize, moments: &mut Moments, sink: Sink) -> Result<()> {
        self.name_targets(&self.tasks[task], moments);
        let mut column = 0;
        for group in &self.tasks[task] {
            self.fill(group, |_| true, column, moments)?;
            column += group.points.len();
        }
        sink(moments)
    }
}

struct Fill<'a> {
    direct: &'a Direct<'a>,
    targets: Range<usize>,
    /// Without them, each vector of targets finds its run along the first axis.
    runs: Option<&'a [Range<usize>]>,
    wanted: &'a dyn Fn(usize) -> bool,
    column: usize,
    moments: &'a mut Moments,
}

impl WithSimd for Fill<'_> {
    type Output = Result<()>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Result<()> {
        match self.direct.query.basis.axes {
            1 => self.all::<S, 1>(simd),
            2 => self.all::<S, 2>(simd),
            _ => self.all::<S, 3>(simd),
        }
    }
}

impl Fill<'_> {
    #[inline(always)]
    fn all<S: Simd, const AXES: usize>(self, simd: S) -> Result<()> {
        let Self { direct, targets: all, moments, .. } = self;
        let (query, x) = (direct.query, &direct.query.targets.x[0]);
        let mut sums = PairSums::<S, AXES>::new(simd, query, direct.sources);
        let units = query.units();
        let sizes: Vec<f64> =
            query.basis.monomials().iter().map(|m| m.at(&units).powi(2)).collect();
        for targets in chunks(all.clone(), Lanes::<S>::COUNT) {
            if !targets.clone().any(|target| (self.wanted)(target - all.start)) {
                continue;
            }
            job::checkpoint()?;
            let runs = match self.runs {
                Some(runs) => runs,
                None => &[query.sources_near(x[targets.start], x[targets.end - 1], direct.reach)],
            };
            let (masked, column) =
                (direct.masked(&targets), self.column + targets.start - all.start);
            let columns = column..column + targets.len();
            sums.start(targets);
            for run in runs {
                let [first, end] =
                    [masked.start, masked.end].map(|at| at.clamp(run.start, run.end));
                for (sources, keep) in [
                    (run.start..first, Keep::All),
                    (end..run.end, Keep::All),
                    (first..end, Keep::Usable),
                ] {
                    sums.add(sources, keep);
                }
            }
            sums.store(&mut moments.sums, columns.clone());
            let floor = sums.absolute_weight + Lanes::splat(simd, TRUNCATION / f64::EPSILON);
            for (term, scale) in moments.error_scale.iter_mut().enumerate() {
                let diagonal =
                    Lanes::load(simd, &moments.sums[query.basis.product(term, term)][column..]);
                let size = Lanes::splat(simd, sizes[term]);
                floor.mul_add(size, diagonal.abs()).store(&mut scale[columns.clone()]);
            }
        }
        Ok(())
    }
}
