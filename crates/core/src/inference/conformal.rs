//! Conformal prediction intervals: a prediction, plus and minus a quantile times a local scale.

use super::student::Level;
use crate::base::data::Observations;
use crate::base::error::{Error, Result, require};

/// Time is cut into this many stretches. Each of the later half is checked against its past.
const STRETCHES: usize = 20;

/// The multiple of the local scale that covers a new observation.
///
/// `residuals` are out of sample and `scales` positive, and neither has seen its own row. With
/// `in_time_order` the quantile rises, if need be, to one that would have covered the later rows
/// when taken from the rows before them alone.
pub fn conformal_quantile(
    data: &Observations,
    residuals: &[f64],
    scales: &[f64],
    level: Level,
    in_time_order: bool,
) -> Result<f64> {
    let rows = data.rows();
    require(residuals.len() == rows && scales.len() == rows, "each row needs one score")?;
    let level = level.probability();
    if rank(level, rows) > rows {
        let required = (level / (1.0 - level) * (1.0 - 1e-9)).ceil() as usize;
        return Err(Error::TooFewRowsForLevel { rows, required: required.max(rows + 1) });
    }
    let score = |(e, scale): (&f64, &f64)| if *e == 0.0 { 0.0 } else { e.abs() / scale };
    let mut scores: Vec<f64> = residuals.iter().zip(scales).map(score).collect();
    let level = if in_time_order { level.max(level_needed(data, &scores, level)) } else { level };
    Ok(order_statistic(&mut scores, rank(level, rows)))
}

/// From a prediction to the two ends of its interval, each of which misses as often as the other.
/// Too few rows for that give a symmetric interval.
pub fn conformal_ends(data: &Observations, residuals: &[f64], level: Level) -> Result<[f64; 2]> {
    let (rows, mut sorted) = (residuals.len(), residuals.to_vec());
    let upper = rank(level.probability().midpoint(1.0), rows);
    if upper > rows {
        let half = conformal_quantile(data, residuals, &vec![1.0; rows], level, false)?;
        return Ok([-half, half]);
    }
    Ok([rows + 1 - upper, upper].map(|rank| order_statistic(&mut sorted, rank)))
}

/// `⌈(n + 1) level⌉`, unmoved by the rounding of a level such as 0.95.
fn rank(level: f64, count: usize) -> usize {
    ((count + 1) as f64 * level * (1.0 - 1e-12)).ceil() as usize
}

fn order_statistic(values: &mut [f64], rank: usize) -> f64 {
    *values.select_nth_unstable_by(rank.clamp(1, values.len()) - 1, f64::total_cmp).1
}

/// The nominal level at which quantiles of past scores covered a share `level` of later ones.
fn level_needed(data: &Observations, scores: &[f64], level: f64) -> f64 {
    let mut stretches = vec![Vec::new(); STRETCHES];
    for unit in data.units() {
        for (position, &score) in scores[unit.clone()].iter().enumerate() {
            stretches[position * STRETCHES / unit.len()].push(score);
        }
    }
    let mut past = stretches[..STRETCHES / 2].concat();
    let mut shares = Vec::new();
    for stretch in &stretches[STRETCHES / 2..] {
        // The stable sort merges the new scores into the run that is sorted already.
        past.sort_by(f64::total_cmp);
        let below = |score: &f64| past.partition_point(|earlier| earlier < score);
        shares.extend(stretch.iter().map(|score| below(score) as f64 / (past.len() + 1) as f64));
        past.extend(stretch);
    }
    let covered = (level * shares.len() as f64).ceil() as usize;
    if shares.is_empty() { level } else { order_statistic(&mut shares, covered) }
}
