//! Minimises a criterion over the bandwidths, deterministically.

use super::space::Space;
use crate::base::error::Result;
use crate::base::job;
use crate::inference::ErrorProcess;
use crate::local::smooth::Smoother;
use crate::optimize::{Evaluation, Search, Wall};
use crate::selection::likelihood::spare_df;

/// In multiples of the Scott reference.
pub const DEFAULT_RANGE: (f64, f64) = (0.05, 20.0);
const GRID_POINTS: usize = 21;
/// The default range over its 20 steps: ln(400) / 20.
pub(super) const GRID_STEP: f64 = 0.299_573_227_355_399_1;
/// A search that may widen its range looks this many steps below it, and at most so often.
const PROBES: [f64; 2] = [4.0, 9.0];
const MAX_WIDENINGS: usize = 5;
/// Up to this many rows the criterion often has several minima, and a wider search costs little.
const SMALL_SAMPLE: usize = 1000;
const MAX_ROUNDS: usize = 10;
/// The criterion of a perfect fit, as a share of the variance of y.
const PERFECT_FIT: f64 = 1e-24;

#[derive(Debug, Clone, Default)]
pub struct Selection {
    pub bandwidth: Vec<f64>,
    pub criterion: f64,
    pub walls: Vec<Option<Wall>>,
    /// Every bandwidth tried, in order: on the rows, and before that on bins.
    pub evaluations: Vec<Evaluation>,
    pub scanned: Vec<Evaluation>,
    /// The range searched, in multiples of the Scott reference.
    pub range: Option<(f64, f64)>,
    pub block: Option<usize>,
    /// The serial correlation that was found, if any was looked for.
    pub process: Option<ErrorProcess>,
    /// The repeated and far-out rows that had no say.
    pub set_aside: usize,
    /// Whether it was widened to the most degrees of freedom that a default may have.
    pub is_restrained: bool,
    /// Whether it is for the trend of one series, and whether that looks like a random walk.
    pub is_trend: bool,
    pub is_wandering: bool,
}

impl Selection {
    pub(crate) fn given(bandwidth: Vec<f64>) -> Self {
        Self { walls: vec![None; bandwidth.len()], bandwidth, ..Self::default() }
    }

    pub(super) fn found(space: &Space, search: &Search, best: &Evaluation) -> Self {
        let in_units = |tried: &Evaluation| Evaluation {
            point: space.bandwidth(&tried.point),
            value: tried.value,
        };
        Self {
            bandwidth: space.bandwidth(&best.point),
            criterion: best.value,
            walls: space.walls(&best.point, |at| search.wall(at)),
            range: Some((space.low.exp(), space.high.exp())),
            evaluations: search.evaluations.iter().map(in_units).collect(),
            ..Self::default()
        }
    }

    pub(crate) fn map_criterion(mut self, change: impl Fn(f64) -> f64) -> Self {
        let all = self.evaluations.iter_mut().chain(&mut self.scanned);
        all.for_each(|tried| tried.value = change(tried.value));
        Self { criterion: change(self.criterion), ..self }
    }
}

pub(super) type Objective<'a> = &'a (dyn Fn(&[f64]) -> Result<f64> + Sync);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Effort {
    /// In a small sample, a finer grid and more starts.
    Full,
    /// For a criterion that is only an estimate, whose small dips mean nothing.
    Smooth,
    /// For an even lattice of bins in several regressors, whose criterion has only broad dips.
    Binned,
}

pub(super) fn minimize(
    smoother: &Smoother,
    space: &Space,
    objective: Objective,
    effort: Effort,
    may_widen: bool,
) -> Result<Selection> {
    let (rows, axes) = (smoother.data().rows(), space.coordinates());
    let usual_evaluations = if axes == 1 { 32 } else { 37 * axes };
    job::plan(usual_evaluations * rows);
    let effort =
        if effort == Effort::Full && rows > SMALL_SAMPLE { Effort::Smooth } else { effort };
    widening(smoother, space, objective, may_widen, |search| minimize_by(effort, search, axes))
}

pub(super) fn minimize_by(effort: Effort, search: &mut Search, axes: usize) -> Result<Evaluation> {
    match (axes, effort) {
        (1, Effort::Full) => search.minimize_line(4 * (GRID_POINTS - 1) + 1),
        (1, _) => search.minimize_line(GRID_POINTS),
        (_, Effort::Binned) => {
            let start = scan_grids(search, axes, effort)?;
            search.polish(start)
        }
        _ => minimize_jointly(search, axes, effort),
    }
}

/// Criteria closer than this differ by rounding error alone.
pub(super) fn perfect_fit(smoother: &Smoother) -> f64 {
    PERFECT_FIT * smoother.response_variance()
}

/// The best bandwidth on the grids alone.
pub(super) fn rough_minimum(
    smoother: &Smoother,
    space: &Space,
    objective: Objective,
    effort: Effort,
) -> Result<Vec<f64>> {
    let axes = space.coordinates();
    job::plan(40 * smoother.data().rows());
    Ok(widening(smoother, space, objective, false, |search| scan_grids(search, axes, effort))?
        .bandwidth)
}

/// Runs `find` and, if it may, again over a lower range as long as the criterion is lower there.
fn widening(
    smoother: &Smoother,
    space: &Space,
    objective: Objective,
    may_widen: bool,
    find: impl Fn(&mut Search) -> Result<Evaluation>,
) -> Result<Selection> {
    let (mut space, mut evaluations) = (space.clone(), Vec::new());
    let mut widenings = if may_widen { MAX_WIDENINGS } else { 0 };
    loop {
        let criterion = |point: &[f64]| objective(&space.bandwidth(point));
        let mut search = Search::new(&criterion, space.low, space.high, perfect_fit(smoother));
        let best = find(&mut search)?;
        let lowest =
            if widenings > 0 { lowest_below(smoother, &mut search, &space, &best)? } else { None };
        let mut selection = Selection::found(&space, &search, &best);
        evaluations.append(&mut selection.evaluations);
        let Some(lowest) = lowest else { return Ok(Selection { evaluations, ..selection }) };
        widenings -= 1;
        space.low = lowest - PROBES[0] * GRID_STEP;
    }
}

/// A coordinate below the range at which the criterion beats `best`. The criterion can be flat
/// at the wall though the mean has finer detail, so the probes go well beyond it.
pub(super) fn lowest_below(
    smoother: &Smoother,
    search: &mut Search,
    space: &Space,
    best: &Evaluation,
) -> Result<Option<f64>> {
    // Nearest neighbours can win by luck in a small sample, and are no finer detail.
    let smooths = |point: &[f64]| -> Result<bool> {
        Ok(smoother.df(&space.bandwidth(point))? < spare_df(smoother.data()))
    };
    let mut lowest = (None, best.value);
    for (coordinate, _) in space.continuous() {
        let at_wall = search.wall(best.point[coordinate]) == Some(Wall::Lower);
        let depths = [0.1].into_iter().filter(|_| at_wall).chain(PROBES);
        let probes = search.evaluate_all(depths.map(|steps| {
            let mut point = best.point.clone();
            point[coordinate] = space.low - steps * GRID_STEP;
            point
        }))?;
        for probe in probes {
            if search.improves(probe.value, lowest.1) && smooths(&probe.point)? {
                lowest = (Some(probe.point[coordinate]), probe.value);
            }
        }
    }
    Ok(lowest.0)
}

/// All coordinates together, then each by itself.
fn scan_grids(search: &mut Search, axes: usize, effort: Effort) -> Result<Evaluation> {
    let steps = (GRID_POINTS - 1) / if effort == Effort::Binned { 2 } else { 1 };
    let common_scale =
        search.evaluate_all(search.grid(steps + 1).into_iter().map(|at| vec![at; axes]))?;
    let mut best = search.last_lowest(&common_scale);
    let coarse = search.grid(steps / 2 + 1);
    for axis in 0..axes {
        best = scan_axis(search, best, axis, &coarse)?;
    }
    Ok(best)
}

fn minimize_jointly(search: &mut Search, axes: usize, effort: Effort) -> Result<Evaluation> {
    let (mut best, thorough) = (scan_grids(search, axes, effort)?, effort == Effort::Full);
    search.polish(best.clone())?;
    if thorough {
        let mut starts = lattice_minima(search, axes)?;
        starts.push(search.evaluate(vec![search.clamp(0.0); axes])?);
        for start in starts {
            search.polish(start)?;
        }
    }
    best = search.best_against(best);

    // Newton steps stop at a kink, where a local fit changes its degree. Look a little further.
    for _ in 0..MAX_ROUNDS {
        let before = best.value;
        for axis in 0..axes {
            let mut candidates =
                [0.95f64, 1.05].map(|factor| search.clamp(best.point[axis] + factor.ln())).to_vec();
            if thorough {
                candidates.extend(search.grid(GRID_POINTS));
            }
            best = scan_axis(search, best, axis, &candidates)?;
        }
        if best.value == before {
            break;
        }
        search.polish(best.clone())?;
        best = search.best_against(best);
    }
    Ok(best)
}

/// Tries each candidate for one coordinate, with the others held at `best`.
fn scan_axis(
    search: &mut Search,
    best: Evaluation,
    axis: usize,
    candidates: &[f64],
) -> Result<Evaluation> {
    let scanned = search.evaluate_all(candidates.iter().map(|&at| {
        let mut point = best.point.clone();
        point[axis] = at;
        point
    }))?;
    let lowest = search.last_lowest(&scanned);
    Ok(if search.improves(lowest.value, best.value) { lowest } else { best })
}

/// The lowest few local minima on a lattice over the whole search box.
fn lattice_minima(search: &mut Search, axes: usize) -> Result<Vec<Evaluation>> {
    const STARTS: usize = 4;
    let side: usize = match axes {
        2 => 11,
        3 => 6,
        4 => 4,
        _ => return Ok(Vec::new()),
    };
    let grid = search.grid(side);
    let strides: Vec<usize> = (0..axes as u32).map(|axis| side.pow(axis)).collect();
    let point = |node: usize| strides.iter().map(|stride| grid[node / stride % side]).collect();
    let lattice = search.evaluate_all((0..side.pow(axes as u32)).map(point))?;
    let is_minimum = |&node: &usize| {
        strides.iter().all(|&stride| {
            let (step, value) = (node / stride % side, lattice[node].value);
            (step == 0 || value <= lattice[node - stride].value)
                && (step == side - 1 || value < lattice[node + stride].value)
        })
    };
    let mut minima: Vec<Evaluation> =
        (0..lattice.len()).filter(is_minimum).map(|node| lattice[node].clone()).collect();
    minima.sort_by(|a, b| a.value.total_cmp(&b.value));
    minima.truncate(STARTS);
    Ok(minima)
}
