//! Chooses how far a fit leaves the line, by the marginal likelihood of what the line leaves of y.
//!
//! The likelihood takes errors for independent and alike, and so mistakes bursts and overlapping
//! errors for curvature. Each direction's evidence is therefore discounted by its robust variance.

use std::ops::Range;
use std::sync::Arc;

use faer::Par;

use super::Lines;
use crate::base::data::{Observations, extent};
use crate::base::error::Result;
use crate::inference::LongRun;
use crate::linalg::columns::as_matrix;
use crate::linalg::matrix::{dot, scale_rows, times};
use crate::ridge::factor::{EXHAUSTED, Factor};
use crate::ridge::sample::Sample;
use crate::ridge::{Kernel, Ridge};

/// The widths tried, in powers of 4 about one over the kernel's typical argument: beside slopes,
/// and where the kernel must supply the line as well.
const POWERS: [[i32; 3]; 2] = [[-1, 0, 1], [-3, -1, 0]];
/// Beside slopes, a positive power or a penalty below this makes a rough fit, which needs so much
/// more evidence than a smooth one.
const ROUGH_PENALTY: f64 = 0.3;
const FOR_ROUGHNESS: f64 = 4.0;
/// The penalties run from the least to the greatest in these many steps for each power of ten.
const LEAST_PENALTY: f64 = 1e-4;
const GREATEST_PENALTY: f64 = 1e4;
const STEPS: f64 = 8.0;
/// The logarithm of the likelihood ratio that a departure from the line must reach: usually, and
/// where the next rows will be unlike those on which it was found.
const LEAST_EVIDENCE: [f64; 2] = [1.5, 8.0];
/// For each row, the penalty that leaves the kernel no part.
const STRAIGHT: f64 = 1e9;
/// The kernel is judged on a factor of at most this rank and these many entries.
const MOST_RANK: usize = 320;
const MOST_ENTRIES: usize = 20_000_000;
/// The factor may miss this many degrees of freedom at the least penalty.
const MISSED: f64 = 0.5;

pub(super) struct Choice {
    pub kernel: Kernel,
    pub alpha: f64,
    pub is_straight: bool,
    pub evaluations: usize,
}

pub(super) fn choose(
    ridge: &Ridge,
    sample: &Sample,
    lines: &Lines,
    has_slopes: bool,
) -> Result<Choice> {
    let rows = sample.rows();
    let alpha = ridge.alpha.unwrap_or(STRAIGHT * rows as f64);
    let is_straight = ridge.alpha.is_none();
    let mut choice = Choice { kernel: ridge.kernel, alpha, is_straight, evaluations: 0 };
    if !ridge.is_tuned() {
        return Ok(choice);
    }
    let unit = ridge.kernel.typical_argument(&sample.x);
    let at = |power: i32| (ridge.kernel.with_gamma(4f64.powi(power) / unit), power > 0);
    let kernels = match ridge.tunes_gamma || ridge.has_usual_gamma && is_straight {
        true => POWERS[usize::from(!has_slopes)].map(at).to_vec(),
        false => vec![(ridge.kernel, false)],
    };
    let grid = (0..).map(|step| LEAST_PENALTY * 10f64.powf(f64::from(step) / STEPS));
    let penalties: Vec<f64> = match ridge.alpha {
        Some(alpha) => vec![alpha],
        None => grid.take_while(|&own| own <= GREATEST_PENALTY).collect(),
    };
    let residuals = sample.rooted(&lines.columns.solve(sample.unweighted(&sample.y)).1);
    let is_spent = dot(&residuals, &residuals) <= 1e-24 * dot(&sample.y, &sample.y);
    let is_guarded = has_slopes && is_straight;
    let is_drifting = is_guarded && drifts(&sample.data);
    let needed = if has_slopes { LEAST_EVIDENCE[usize::from(is_drifting)] } else { 0.0 };
    let mut best = if is_straight { needed } else { f64::MIN };
    let for_roughness = if is_drifting { f64::INFINITY } else { FOR_ROUGHNESS };
    for (kernel, is_narrow) in kernels.into_iter().filter(|_| !is_spent) {
        let directions = directions(kernel, sample, lines, &residuals, penalties[0])?;
        for &alpha in &penalties {
            let is_rough = is_guarded && (is_narrow || alpha < ROUGH_PENALTY);
            let evidence = evidence(&directions, alpha, (rows - lines.basis.len()) as f64)
                - if is_rough { for_roughness } else { 0.0 };
            if evidence > best {
                (best, choice.kernel, choice.alpha) = (evidence, kernel, alpha);
                choice.is_straight = false;
            }
        }
        choice.evaluations += penalties.len();
    }
    Ok(choice)
}

/// Whether many of a regressor's latest values lie outside the range of its earlier ones.
fn drifts(data: &Observations) -> bool {
    let split =
        |unit: Range<usize>| unit.clone().map(move |row| (row, 5 * (unit.end - row) <= unit.len()));
    let rows = |late: bool| {
        let own = data.units().flat_map(split).filter(|own| own.1 == late);
        data.x.select(&Vec::from_iter(own.map(|own| own.0)))
    };
    let has_left = |(early, late): (&[f64], &[f64])| {
        let (low, high) = extent(early);
        let outside = late.iter().filter(|value| !(low..=high).contains(value)).count();
        outside > 2 && 4 * outside > late.len()
    };
    data.is_in_time_order() && rows(false).iter().zip(rows(true).iter()).any(has_left)
}

/// An eigenvector of the kernel, net of the line.
struct Direction {
    value: f64,
    /// The share of the residuals' sum of squares that lies along it, and what that is divided by.
    share: f64,
    discount: f64,
}

fn directions(
    kernel: Kernel,
    sample: &Sample,
    lines: &Lines,
    residuals: &[f64],
    least_penalty: f64,
) -> Result<Vec<Direction>> {
    let rows = sample.rows();
    let most = MOST_RANK.min(rows).min(MOST_ENTRIES.div_ceil(rows));
    sample.budget.claim((rows * (2 * most + 4 * lines.basis.len())) as f64)?;
    let (x, roots) = (Arc::clone(&sample.x), sample.roots.clone());
    let mut factor = Factor::new(kernel, x, roots, most, EXHAUSTED, 0)?;
    factor.grow_while(|own| own.rank() == 0 || own.missed(least_penalty) > MISSED)?;
    let mut basis = as_matrix(&lines.basis);
    scale_rows(basis.as_mut(), &sample.roots);
    let mut columns = Arc::make_mut(&mut factor.columns).view_mut();
    let on_line = times(basis.transpose(), columns.as_ref(), Par::Seq);
    columns -= times(basis.as_ref(), on_line.as_ref(), Par::Seq);
    let values = factor.rotate()?;

    let long_run = LongRun::new(&sample.data, residuals);
    let (total, persistence) = (dot(residuals, residuals), long_run.ratio(residuals));
    let usual = total / (rows - lines.basis.len()) as f64;
    let direction = |(index, &value): (usize, &f64)| {
        let entries = factor.columns.column(index).iter().zip(residuals);
        let scores: Vec<f64> = entries.map(|(entry, e)| entry * e / value.sqrt()).collect();
        let discount = (long_run.variance(&scores) / usual).max(persistence);
        Direction { value, share: scores.iter().sum::<f64>().powi(2) / total, discount }
    };
    let kept = values.iter().enumerate().filter(|own| *own.1 > 1e-12 * factor.trace);
    Ok(kept.map(direction).collect())
}

/// The logarithm of the restricted likelihood, over that of the line alone.
fn evidence(directions: &[Direction], alpha: f64, freedom: f64) -> f64 {
    let cost: f64 = directions.iter().map(|own| (own.value / alpha).ln_1p()).sum();
    let gain = |own: &Direction| own.share * own.value / (own.value + alpha);
    let whole: f64 = directions.iter().map(gain).sum();
    let trusted = directions.iter().map(|own| gain(own) / own.discount).sum::<f64>() / whole;
    -0.5 * (cost + trusted.max(0.0) * freedom * (-whole.min(1.0 - 1e-12)).ln_1p())
}
