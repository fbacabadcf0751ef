//! From the minimum of a low-rank criterion to that of the exact one, in a few solves.
//!
//! The gap between the two is small and smooth in log α. It is interpolated through the solves so
//! far, and the next solve goes to the minimum of the low-rank criterion plus that gap.

use super::path::{Tuned, comparable};
use crate::base::error::Result;
use crate::optimize::Search;
use crate::ridge::Solved;

const MOST_SOLVES: usize = 10;
/// In rows.
const QUICK_SOLVES: usize = 2500;
const FIRST_REACH: f64 = 1.5;

/// A low-rank criterion that is further off than this says nothing of the exact one's shape.
const MISLEADING: f64 = 0.03;
/// A gap below this share of the criterion is left alone, and so is a gain below the second share:
/// where solves are exact and quick, and elsewhere.
const NEGLIGIBLE: [(f64, f64); 2] = [(1e-8, 5e-8), (1e-2, 1e-3)];

/// The exact criterion less the low-rank one, at a logarithm of the penalty.
#[derive(Clone, Copy)]
struct Gap {
    at: f64,
    value: f64,
}

/// Lagrange's polynomial.
fn interpolate(gaps: &[Gap], at: f64) -> f64 {
    let term = |gap: &Gap| {
        let others = gaps.iter().filter(|other| other.at != gap.at);
        gap.value * others.map(|other| (at - other.at) / (gap.at - other.at)).product::<f64>()
    };
    gaps.iter().map(term).sum()
}

/// `best` is the solve at the tuned penalty. Both are moved to the exact minimum.
pub(in crate::ridge) fn polish(tuned: &mut Tuned, mut best: Solved) -> Result<Solved> {
    let (path, (low, high)) = (&tuned.path, tuned.path.walls());
    let is_quick = best.solution.is_exact && best.solution.residuals.len() <= QUICK_SOLVES;
    let (least_gap, least_gain) = NEGLIGIBLE[usize::from(!is_quick)];
    let gap = (best.criterion - comparable((path.criterion)(tuned.alpha))?).abs();
    if gap <= least_gap * best.criterion {
        return Ok(best);
    }
    let is_guide = best.solution.is_exact && gap < MISLEADING * best.criterion;
    let surrogate =
        |at: f64| if is_guide { comparable((path.criterion)(at.exp())) } else { Ok(0.0) };
    let mut at = tuned.alpha.ln();
    let mut gaps = vec![Gap { at, value: best.criterion - surrogate(at)? }];
    let step = if is_guide { 0.01 } else { FIRST_REACH };
    let mut next = if at + step < high { at + step } else { at - step };
    let mut reach = FIRST_REACH;
    while gaps.len() < MOST_SOLVES {
        let tried = Solved::new(best.solver.at(next.exp())?, path.holdout)?;
        gaps.push(Gap { at: next, value: tried.criterion - surrogate(next)? });
        if tried.criterion < best.criterion {
            (best, at, tuned.alpha) = (tried, next, next.exp());
        }
        gaps.sort_by(|a, b| (a.at - at).abs().total_cmp(&(b.at - at).abs()));
        let nearest = &gaps[..gaps.len().min(3)];
        let model = |point: &[f64]| Ok(surrogate(point[0])? + interpolate(nearest, point[0]));
        let mut search = Search::new(&model, (at - reach).max(low), (at + reach).min(high), 0.0);
        let lowest = search.minimize_line(5)?;
        next = lowest.point[0];
        let is_settled = best.criterion - lowest.value <= least_gain * best.criterion;
        if is_settled || gaps.iter().any(|gap| (gap.at - next).abs() < 1e-6) {
            break;
        }
        reach = if search.wall(next).is_some() { 2.0 * reach } else { FIRST_REACH };
    }
    tuned.evaluations += gaps.len();
    tuned.wall = Search::new(&|_| Ok(0.0), low, high, 0.0).wall(at);
    Ok(best)
}
