//! From the minimum of a low-rank criterion to that of the exact one, in a few solves.
//!
//! The gap between the two is small and smooth in log α. It is interpolated through the solves so
//! far, and the next solve goes to the minimum of the low-rank criterion plus that gap.

use super::path::{Tuned, comparable};
use crate::error::Result;
use crate::minimize::Search;
use crate::ridge::Solved;

const MOST_SOLVES: usize = 10;
const FIRST_REACH: f64 = 1.5;

struct Care {
    /// A gap below this share of the criterion is left alone, and so is a gain below this one.
    gap: f64,
    gain: f64,
    first_step: f64,
}

const FOR_EXACT: Care = Care { gap: 1e-8, gain: 1e-9, first_step: 0.1 };
/// An estimated criterion is noisy, and not worth following as far.
const FOR_ESTIMATED: Care = Care { gap: 1e-2, gain: 1e-3, first_step: 0.7 };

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
pub(in crate::ridge) fn polish<'a>(tuned: &mut Tuned, mut best: Solved<'a>) -> Result<Solved<'a>> {
    let care = if best.solution.is_exact { FOR_EXACT } else { FOR_ESTIMATED };
    let (path, (low, high)) = (&tuned.path, tuned.path.walls());
    let surrogate = |at: f64| comparable((path.criterion)(at.exp()));
    let mut at = tuned.alpha.ln();
    let mut gaps = vec![Gap { at, value: best.criterion - tuned.criterion }];
    if gaps[0].value.abs() <= care.gap * best.criterion {
        return Ok(best);
    }
    let mut next =
        if at + care.first_step < high { at + care.first_step } else { at - care.first_step };
    let mut reach = FIRST_REACH;
    while gaps.len() < MOST_SOLVES {
        let tried = Solved::new(best.solver.at(next.exp())?, path.holdout)?;
        gaps.push(Gap { at: next, value: tried.criterion - surrogate(next)? });
        let is_steep = (tried.criterion - best.criterion).abs() > care.gain * best.criterion;
        if tried.criterion < best.criterion {
            (best, at, tuned.alpha) = (tried, next, next.exp());
        }
        gaps.sort_by(|a, b| (a.at - at).abs().total_cmp(&(b.at - at).abs()));
        let nearest = &gaps[..gaps.len().min(3)];
        let model = |point: &[f64]| Ok(surrogate(point[0])? + interpolate(nearest, point[0]));
        let mut search = Search::new(&model, (at - reach).max(low), (at + reach).min(high), 0.0);
        let lowest = search.minimize_line(5)?;
        next = lowest.point[0];
        let mut is_settled = best.criterion - lowest.value <= care.gain * best.criterion;
        // A noisy gap does not extrapolate, so the best solve needs a worse one on each side.
        let open_side =
            [-1.0, 1.0].into_iter().find(|s| gaps.iter().all(|gap| s * (gap.at - at) <= 0.0));
        if let Some(side) = open_side.filter(|_| is_steep && !best.solution.is_exact) {
            next = (at + side * (side * (next - at)).max(care.first_step)).clamp(low, high);
            is_settled = false;
        }
        if is_settled || gaps.iter().any(|gap| (gap.at - next).abs() < 1e-6) {
            break;
        }
        reach = if search.wall(next).is_some() { 2.0 * reach } else { FIRST_REACH };
    }
    tuned.evaluations += gaps.len();
    tuned.wall = Search::new(&|_| Ok(0.0), low, high, 0.0).wall(at);
    Ok(best)
}
