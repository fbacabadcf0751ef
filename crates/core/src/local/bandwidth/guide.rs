//! A search in a large sample, which scans on bins and finishes on the rows.

use super::memo::Memo;
use super::rules::pilot_bandwidth;
use super::search::{self, Effort, Objective, Selection};
use super::space::Space;
use crate::base::error::Result;
use crate::base::job;
use crate::local::smooth::binned::{Binned, Errors};
use crate::local::smooth::{Criterion, Smoother};
use crate::optimize::{Evaluation, Search, Wall};

/// Bins blur the criterion by about this share, so its differences need steps this long. In several
/// regressors the bins are coarser.
const BLUR: [(f64, f64); 2] = [(2e-7, 0.04), (3e-5, 0.15)];
/// If the exact minimum is farther than this from the guide's, the two criteria differ in shape.
/// Wider bandwidths are then tried as well, by these steps.
const FAR: f64 = 0.25;
const WIDER: [f64; 3] = [0.7, 1.5, 3.0];

pub(super) struct Guide<'a> {
    smoother: &'a Smoother,
    binned: Binned<'a>,
    criterion: Criterion,
    memo: Memo<Errors>,
}

impl<'a> Guide<'a> {
    pub fn of(smoother: &'a Smoother, criterion: Criterion) -> Option<Self> {
        let binned = Binned::of(smoother, &pilot_bandwidth(smoother, 0.8, 0.0))?;
        Some(Self { smoother, binned, criterion, memo: Memo::default() })
    }

    fn errors(&self, bandwidth: &[f64]) -> Result<Errors> {
        job::checkpoint()?;
        self.memo.at(bandwidth, || self.binned.errors(bandwidth))
    }

    /// A regressor with few values can give the criterion a narrow dip beside a plateau.
    pub fn effort(&self) -> Effort {
        if self.binned.is_even() { Effort::Binned } else { Effort::Smooth }
    }

    /// The criterion, and the degrees of freedom.
    pub fn measure(&self, bandwidth: &[f64]) -> Result<(f64, f64)> {
        self.errors(bandwidth).map(|own| (self.binned.value(self.criterion, own), own.df))
    }

    /// `None` if the minimum may lie among windows that are too narrow for bins, or at a jump of
    /// the criterion, where the fit at an isolated row changes its degree. `is_own` says
    /// whether the exact criterion is the guide's own, which finer bins then approach.
    pub fn minimize(
        &self,
        space: &Space,
        (exact, is_own): (Objective, bool),
        may_widen: bool,
    ) -> Result<Option<Selection>> {
        let (noise, axes) = (search::perfect_fit(self.smoother), space.coordinates());
        let on_bins = |point: &[f64]| Ok(self.measure(&space.bandwidth(point))?.0);
        let is_coarse = self.smoother.basis.axes > 2 || self.effort() == Effort::Binned;
        let blur = BLUR[usize::from(is_coarse)];
        let mut scan = Search::new(&on_bins, space.low, space.high, noise).blurred(blur);
        let start = search::minimize_by(self.effort(), &mut scan, axes)?;
        let is_narrowest =
            space.walls(&start.point, |at| scan.wall(at)).contains(&Some(Wall::Lower));
        if is_narrowest
            || start.value < 1e3 * noise
            || self.errors(&space.bandwidth(&start.point))?.is_sampled
            || (may_widen
                && search::lowest_below(self.smoother, &mut scan, space, &start)?.is_some())
        {
            return Ok(None);
        }

        job::plan((axes + 2) * self.smoother.data().rows());
        let on_rows = |point: &[f64]| exact(&space.bandwidth(point));
        let mut finish = Search::new(&on_rows, space.low, space.high, noise);
        let fine = is_own.then(|| self.binned.finely(&space.bandwidth(&start.point))).flatten();
        let on_fine = fine.map(|errors| {
            move |point: &[f64]| {
                job::checkpoint()?;
                Ok(self.binned.value(self.criterion, errors(&space.bandwidth(point))?))
            }
        });
        let mut finer = on_fine.as_ref().map(|own| Search::new(own, space.low, space.high, noise));
        let Some(mut best) = finish.follow(&mut scan, finer.as_mut(), &start)? else {
            return Ok(None);
        };
        let is_far = best.point.iter().zip(&start.point).any(|(a, b)| (a - b).abs() > FAR);
        if is_far {
            let wider = WIDER.map(|by| best.point.iter().map(|at| finish.clamp(at + by)).collect());
            let wider = finish.evaluate_all(wider)?;
            let lowest = finish.last_lowest(&wider);
            if finish.improves(lowest.value, best.value) {
                best = finish.polish(lowest)?;
            }
        }
        let mut selection = Selection::found(space, &finish, &best);
        if !is_far {
            // On the level of the exact criterion, and nowhere below its minimum by chance.
            let level = best.value / on_bins(&best.point)?;
            let shown = |tried: &Evaluation| Evaluation {
                point: space.bandwidth(&tried.point),
                value: (level * tried.value).max(best.value),
            };
            let is_repeated =
                |tried: &Evaluation| finish.evaluations.iter().any(|own| own.point == tried.point);
            selection.scanned =
                scan.evaluations.iter().filter(|own| !is_repeated(own)).map(shown).collect();
        }
        Ok(Some(selection))
    }
}
