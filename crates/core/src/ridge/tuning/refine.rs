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
/// A step over which the criterion rises by this share is too long for a parabola, and is halved.
const STEEP: f64 = 0.08;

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
            let is_steep = |own: &&(f64, f64)| own.1 > (1.0 + STEEP) * tried[best].1;
            let steep = tried[best.saturating_sub(1)..=last.min(best + 1)].iter().filter(is_steep);
            let between: Vec<f64> = steep.map(|own| own.0.midpoint(tried[best].0)).collect();
            if between.is_empty() {
                break;
            }
            tried.extend(solve(&between)?);
            tried.sort_by(|a, b| a.0.total_cmp(&b.0));
        }
    }
    Ok((vertex(&tried).exp() - shift, tried.len()))
}

fn lowest(tried: &[(f64, f64)]) -> usize {
    (0..tried.len()).min_by(|&a, &b| tried[a].1.total_cmp(&tried[b].1)).unwrap_or(0)
}

/// That of the parabola about the lowest place.
fn vertex(tried: &[(f64, f64)]) -> f64 {
    let best = lowest(tried);
    let [a, b, c] = [0, 1, 2].map(|own| tried[best.clamp(1, tried.len() - 2) - 1 + own]);
    let (before, after) = ((b.1 - a.1) / (b.0 - a.0), (c.1 - b.1) / (c.0 - b.0));
    let vertex = a.0.midpoint(b.0) - 0.5 * (c.0 - a.0) * before / (after - before);
    if after > before { vertex.clamp(a.0, c.0) } else { tried[best].0 }
}
