//! Gaussian sums in two or three regressors in linear time, through a grid of nodes.
//!
//! Each group of targets takes the grid or direct sums, whichever costs it less.

mod gather;
mod nodes;
mod plan;
mod spread;

use gather::Gather;
use nodes::{Layout, Plane};
use plan::Plan;
use spread::Spread;

use super::direct::{Direct, Nearby};
use super::left_out::Subtraction;
use super::{BLOCK, Engine, MomentSums, Moments, Sink, batches};
use crate::base::error::Result;
use crate::base::job;
use crate::local::smooth::Estimand;
use crate::local::smooth::functional::Functional;
use crate::local::smooth::query::Query;
use crate::local::smooth::solve::{Solved, Solver};
use crate::local::smooth::tree::Group;

pub(super) struct Grid<'a> {
    query: &'a Query<'a>,
    layout: Layout,
    planes: Vec<Vec<Plane>>,
    subtraction: Subtraction,
    /// The targets that take the grid. The others are those of `nearby`.
    tasks: Vec<Vec<Group>>,
    nearby: Nearby<'a>,
}

impl<'a> Grid<'a> {
    /// `None` unless the grid applies and pays.
    pub fn new(
        query: &'a Query<'a>,
        direct: &'a Nearby<'a>,
        engine: Engine,
    ) -> Result<Option<Self>> {
        let applies =
            engine != Engine::Direct && query.is_plain_gaussian() && Subtraction::applies(query);
        let Some(layout) = applies.then(|| Layout::new(query)).flatten() else { return Ok(None) };
        let Some(plan) = Plan::new(query, &layout, direct, engine) else { return Ok(None) };
        let Direct { query: arranged, sources, .. } = direct.direct;
        let spread = Spread { query: arranged, sources, groups: &plan.sources, layout: &layout };
        Ok(Some(Self {
            query,
            planes: spread.planes()?,
            layout,
            subtraction: Subtraction::new(query, engine)?,
            tasks: batches(plan.by_grid, BLOCK),
            nearby: direct.for_groups(plan.directly),
        }))
    }

    /// Direct sums are more accurate in thin regions, and far cheaper than a refit from the rows.
    fn replace_doubtful(&self, groups: &[Group], moments: &mut Moments) -> Result<()> {
        let judged = usize::from(self.query.response_order >= self.query.basis.degree);
        let responses = &self.query.responses[..judged.min(self.query.responses.len())];
        let query = Query { responses, ..*self.query };
        let (mean, mut solved) =
            ([Functional::new(&query, Estimand::Mean)], Solved::new(&query, 1));
        Solver::new(&query, &mean, job::width()).solve(moments, &mut solved);
        let mut column = 0;
        for group in groups {
            let doubtful = &solved.doubtful[column..column + group.points.len()];
            if doubtful.contains(&1.0) {
                self.nearby.fill(group, |index| doubtful[index] > 0.0, column, moments)?;
            }
            column += group.points.len();
        }
        Ok(())
    }
}

impl MomentSums for Grid<'_> {
    fn tasks(&self) -> usize {
        self.tasks.len() + self.nearby.tasks()
    }

    fn run(&self, task: usize, moments: &mut Moments, sink: Sink) -> Result<()> {
        let Some(groups) = self.tasks.get(task) else {
            return self.nearby.run(task - self.tasks.len(), moments, sink);
        };
        let (layout, planes, query) = (&self.layout, &self.planes, self.nearby.direct.query);
        self.nearby.name_targets(groups, moments);
        job::width().run(Gather { query, layout, planes, groups, sums: &mut moments.sums });
        moments.error_scale.iter_mut().for_each(|scale| scale.fill(0.0));
        // The order of the axes is its own inverse.
        let axes = layout.regressors.map(|regressor| &layout.axes[regressor]);
        layout.accuracy.add_errors(&axes[..query.basis.axes], query, moments);
        self.subtraction.apply(self.query, moments);
        self.replace_doubtful(groups, moments)?;
        sink(moments)
    }
}
