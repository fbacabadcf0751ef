//! The penalty of a kernel that is far from low rank, from rough solves at a few penalties.
//!
//! What a poor factor leaves of the diagonal acts as a penalty already, so the criterion is about a
//! parabola in the logarithm of α plus a part of that.

use crate::base::error::Result;

/// That part of the mean remainder, and the least penalty as a share of it.
const SHIFT: f64 = 0.2;
const LEAST: f64 = 0.01;
const STEP: f64 = 0.7;
const MOST_SOLVES: usize = 12;
/// A parabola that rises by more than this share is too coarse, and two nearer solves follow.
const STEEP: f64 = 0.05;

/// The penalty and the number of solves. `remainder` is the mean diagonal entry that the factor
/// leaves, and `walls` are the logarithms of the least and the greatest penalty.
pub(in crate::ridge) fn refine(
    criteria: impl Fn(&[f64]) -> Result<Vec<f64>>,
    (start, remainder): (f64, f64),
    walls: (f64, f64),
) -> Result<(f64, usize)> {
    let shift = SHIFT * remainder;
    let least = (LEAST * shift).max(walls.0.exp());
    let (low, high) = ((least + shift).ln(), (walls.1.exp() + shift).ln());
    let solve = |places: &[f64]| -> Result<Vec<(f64, f64)>> {
        let penalties: Vec<f64> = places.iter().map(|at| at.exp() - shift).collect();
        Ok(places.iter().copied().zip(criteria(&penalties)?).collect())
    };
    let middle = (start.max(least) + shift).ln().min(high - STEP).max(low + STEP);
    let mut tried = solve(&[middle - STEP, middle, middle + STEP])?;
    while tried.len() < MOST_SOLVES {
        let (best, last) = (lowest(&tried), tried.len() - 1);
        if best == 0 && tried[0].0 > low + 0.1 {
            tried.insert(0, solve(&[(tried[0].0 - STEP * (last - 1) as f64).max(low)])?[0]);
        } else if best == last && tried[last].0 < high - 0.1 {
            let further = tried[last].0 + STEP * (last - 1).min(3) as f64;
            tried.extend(solve(&[further.min(high)])?);
        } else {
            break;
        }
    }
    let (first, rise) = vertex(&tried);
    if rise > STEEP && first > low {
        let is_new = |at: &f64| tried.iter().all(|own| (own.0 - at).abs() > STEP / 8.0);
        let beside = [-STEP / 3.0, STEP / 3.0].map(|by| (first + by).clamp(low, high));
        let beside: Vec<f64> = beside.into_iter().filter(is_new).collect();
        if !beside.is_empty() {
            tried.extend(solve(&beside)?);
            tried.sort_by(|a, b| a.0.total_cmp(&b.0));
        }
    }
    Ok((vertex(&tried).0.exp() - shift, tried.len()))
}

fn lowest(tried: &[(f64, f64)]) -> usize {
    (0..tried.len()).min_by(|&a, &b| tried[a].1.total_cmp(&tried[b].1)).unwrap_or(0)
}

/// That of the parabola about the lowest place, with the share by which the criterion rises there.
fn vertex(tried: &[(f64, f64)]) -> (f64, f64) {
    let best = lowest(tried);
    let [a, b, c] = [0, 1, 2].map(|own| tried[best.clamp(1, tried.len() - 2) - 1 + own]);
    let (before, after) = ((b.1 - a.1) / (b.0 - a.0), (c.1 - b.1) / (c.0 - b.0));
    let vertex = a.0.midpoint(b.0) - 0.5 * (c.0 - a.0) * before / (after - before);
    let at = if after > before { vertex.clamp(a.0, c.0) } else { tried[best].0 };
    (at, a.1.max(c.1) / tried[best].1 - 1.0)
}
