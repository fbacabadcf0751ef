//! Chooses a bandwidth for each regressor by minimising the smoother's criterion.

use crate::data::{Columns, variation};
use crate::error::{Result, is_positive, require};
use crate::minimize::Search;
pub use crate::minimize::{Evaluation, Wall};
use crate::smooth::Smoother;

const GRID_POINTS: usize = 21;
/// Up to this many rows the criterion often has several minima, and a wider search costs little.
const SMALL_SAMPLE: usize = 1000;
const MAX_ROUNDS: usize = 10;
/// The criterion of a perfect fit, as a share of the variance of y.
const PERFECT_FIT: f64 = 1e-24;

#[derive(Debug, Clone)]
pub struct Selection {
    pub bandwidth: Vec<f64>,
    pub criterion: f64,
    pub walls: Vec<Option<Wall>>,
    /// Every bandwidth tried, in order.
    pub evaluations: Vec<Evaluation>,
}

/// ⌈n^(1/3)⌉, in whole numbers so that a perfect cube is not rounded up.
pub fn default_block(rows: usize) -> usize {
    (1usize..).find(|block| block.pow(3) >= rows).unwrap_or(rows)
}

/// Scott's rule, 1.06 sd n^(-1/(4 + k)), with divisor n in the standard deviation.
pub fn scott_reference(x: &Columns) -> Vec<f64> {
    let rows = x.rows() as f64;
    let factor = 1.06 * rows.powf(-1.0 / (4.0 + x.width() as f64));
    x.iter().map(|column| factor * (variation(column) / rows).sqrt()).collect()
}

/// A given bandwidth with its criterion.
pub fn fixed(smoother: &Smoother, bandwidth: Vec<f64>) -> Result<Selection> {
    smoother.context().plan(smoother.data().rows());
    let criterion = smoother.criterion(&bandwidth)?;
    Ok(Selection {
        walls: vec![None; bandwidth.len()],
        bandwidth,
        criterion,
        evaluations: Vec::new(),
    })
}

/// Searches between two multiples of the Scott reference.
pub fn select(smoother: &Smoother, (low, high): (f64, f64)) -> Result<Selection> {
    require(
        is_positive(low) && is_positive(high) && low.ln() < high.ln(),
        "the search range must be positive and ascend",
    )?;
    let (rows, axes) = (smoother.data().rows(), smoother.data().x.width());
    let usual_evaluations = [32, 75, 110][axes - 1];
    smoother.context().plan(usual_evaluations * rows);

    let reference = scott_reference(&smoother.data().x);
    let bandwidth_at = |point: &[f64]| -> Vec<f64> {
        point.iter().zip(&reference).map(|(at, h)| h * at.exp()).collect()
    };
    let criterion = |point: &[f64]| smoother.criterion(&bandwidth_at(point));
    let mut search =
        Search::new(&criterion, low.ln(), high.ln(), PERFECT_FIT * smoother.response_variance());
    let best = match (axes, rows <= SMALL_SAMPLE) {
        (1, false) => search.minimize_line(GRID_POINTS)?,
        (1, true) => search.minimize_line(4 * (GRID_POINTS - 1) + 1)?,
        (_, thorough) => minimize_jointly(&mut search, axes, thorough)?,
    };
    let in_units =
        |tried: &Evaluation| Evaluation { point: bandwidth_at(&tried.point), value: tried.value };
    Ok(Selection {
        bandwidth: bandwidth_at(&best.point),
        criterion: best.value,
        walls: best.point.iter().map(|&at| search.wall(at)).collect(),
        evaluations: search.evaluations.iter().map(in_units).collect(),
    })
}

fn minimize_jointly(search: &mut Search, axes: usize, thorough: bool) -> Result<Evaluation> {
    let common_scale =
        search.evaluate_all(search.grid(GRID_POINTS).into_iter().map(|at| vec![at; axes]))?;
    let mut best = search.last_lowest(&common_scale);
    let coarse = search.grid(GRID_POINTS / 2 + 1);
    for axis in 0..axes {
        best = scan_axis(search, best, axis, &coarse)?;
    }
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
    let side: usize = if axes == 2 { 11 } else { 6 };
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
