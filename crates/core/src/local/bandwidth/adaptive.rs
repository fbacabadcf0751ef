//! Whether, and how, the default bandwidth grows into the tails of the regressors.

use rayon::prelude::*;

use super::ordinary::ordinary_among;
use super::prudence::{Measure, prudent};
use super::rules::{SOME_BORROWING, pilot_bandwidth};
use crate::base::data::{Arrangement, Observations, extent, variation};
use crate::base::error::{Error, Result};
use crate::base::job;
use crate::inference::{FEWEST_ROWS, order};
use crate::local::smooth::adaptation::{self, Adaptation, Adaptations};
use crate::local::smooth::{LeftOut, Smoother};
use crate::selection::likelihood;
use crate::selection::sharing::FEWEST_VALUES;

/// The choice is made on at most this many rows, evenly spread.
const MOST_ROWS: usize = 4096;
/// A width that varies by less than this factor is not worth a trial.
const NOTABLE: f64 = 3.0;
/// A varying width must lower the criterion as much as this many useless coefficients raise it,
/// since the noise in the comparison is that of several.
const COST: f64 = 10.0;
/// Multiples of Scott's rule are tried in these powers of 2.
const POWERS: std::ops::RangeInclusive<i32> = -3..=4;

const KINDS: usize = 3;

/// The least criterion of some model on these rows.
pub(crate) type Judge<'a> = &'a (dyn Fn(&Observations) -> Result<f64> + Sync);

/// For the first `count` regressors. Empty if one width does about as well.
pub(crate) fn adaptations(data: &Observations, count: usize, judge: Judge) -> Result<Adaptations> {
    if likelihood::is_needed(data) {
        return Ok(Vec::new());
    }
    let rows = data.rows().min(MOST_ROWS);
    let few = data.select(&Vec::from_iter((0..rows).map(|step| step * data.rows() / rows)));
    let few = ordinary_among(&few, count, true).map_or(few.clone(), |own| few.select(&own));
    let (continuous, steady) = (data.continuous_columns(), order::steady_columns(data));
    let may_vary = |column: &usize| continuous.contains(column) && !steady.contains(column);
    let shapes = |column| may_vary(&column).then(|| candidates(few.x.column(column))).flatten();
    let shapes: Vec<_> = (0..count).map(shapes).collect();
    let of_kind = |kind: usize| -> Adaptations { shapes.iter().map(|own| (*own)?[kind]).collect() };
    let mut tried = vec![Vec::new()];
    for own in (0..KINDS).map(of_kind).filter(|own| own.iter().any(Option::is_some)) {
        tried.extend((!tried.contains(&own)).then_some(own));
    }
    if tried.len() == 1 {
        return Ok(Vec::new());
    }
    // Where x is far from normal, a varying width is as natural as a fixed one.
    let cost = if of_kind(KINDS - 1).iter().any(Option::is_some) { 0.0 } else { COST };
    let score = |own: &Adaptations| match judge(&adaptation::of_rows(own, &few)?) {
        Ok(value) if own.is_empty() => Ok(value),
        Ok(value) => Ok(value * (1.0 + cost / few.rows() as f64)),
        Err(Error::Cancelled) => Err(Error::Cancelled),
        // These rows are too few for the model, or a regressor is constant in them.
        Err(_) => Ok(f64::INFINITY),
    };
    let scores: Vec<f64> = tried.par_iter().map(score).collect::<Result<_>>()?;
    let best = tried.into_iter().zip(scores).min_by(|a, b| a.1.total_cmp(&b.1));
    Ok(best.map(|own| own.0).unwrap_or_default())
}

/// The adaptation under which the values are likeliest to be uniform, so that every window holds
/// about as many rows; a mild one, for the far tails alone; and that under which they are likeliest
/// to be normal, which for an income is its logarithm.
fn candidates(x: &[f64]) -> Option<[Option<Adaptation>; KINDS]> {
    const QUANTILES: usize = 128;
    const MILDER: f64 = 8.0;
    let mut sorted = x.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    // A coarse scale keeps its steps.
    sorted.chunk_by(|a, b| a == b).nth(FEWEST_VALUES.min(x.len() / 2).max(FEWEST_ROWS) - 1)?;
    let quantile = |share: f64| {
        let at = share * (x.len() - 1) as f64;
        sorted[at.floor() as usize].midpoint(sorted[at.ceil() as usize])
    };
    let values: Vec<f64> = (0..=QUANTILES).map(|k| quantile(k as f64 / QUANTILES as f64)).collect();
    let ((low, high), median) = (extent(x), quantile(0.5));
    let spread = Some(quantile(0.75) - quantile(0.25)).filter(|&own| own > 0.0);
    let spread = spread.unwrap_or_else(|| (variation(x) / x.len() as f64).sqrt());
    let with_likelihoods = |own: Adaptation| {
        let slopes = values.iter().map(|&x| own.slope(x).ln()).sum::<f64>() / values.len() as f64;
        let moved: Vec<f64> = values.iter().map(|&x| own.apply(x)).collect();
        (
            own,
            [moved[QUANTILES] - moved[0], variation(&moved).sqrt()].map(|size| slopes - size.ln()),
        )
    };
    let about = |centre| {
        (-3..=3).map(move |power| Adaptation { centre, scale: spread * 2f64.powi(power), median })
    };
    let centres = [0.0, 0.1, 0.25, 0.5, 0.75, 0.9, 1.0].map(quantile);
    let all: Vec<_> = centres.into_iter().flat_map(about).map(with_likelihoods).collect();
    let likeliest =
        |kind: usize| Some(all.iter().max_by(|a, b| a.1[kind].total_cmp(&b.1[kind]))?.0);
    let (uniform, normal) = (likeliest(0)?, likeliest(1)?);
    let is_notable =
        |own: &Adaptation| own.slope(own.centre) > NOTABLE * own.slope(low).min(own.slope(high));
    let mild = Adaptation { scale: MILDER * uniform.scale, ..uniform };
    Some([uniform, mild, normal].map(|own| Some(own).filter(is_notable)))
}

/// From the values alone: an adaptation if they are far from normal, or have far tails.
pub(crate) fn for_skewed(x: &[f64]) -> Option<Adaptation> {
    candidates(x).and_then(|[_, mild, normal]| normal.or(mild))
}

/// The rows that a quick comparison of fits leaves out. Blocks of a series would favour any fit that
/// is flat in the tails, which a persistent regressor visits in runs.
pub(crate) fn roughly_dependent(data: &Observations) -> LeftOut {
    if data.arrangement == Arrangement::Clustered { LeftOut::Unit } else { LeftOut::OWN_ROW }
}

/// Roughly, the least prudent criterion over multiples of Scott's rule.
pub(crate) fn least_criterion(smoother: &Smoother, measure: Measure) -> Result<f64> {
    let data = smoother.data();
    let mut best = (f64::INFINITY, 0.0);
    let mut attempt = |power: f64| {
        job::plan(data.rows());
        let (error, df) = measure(&pilot_bandwidth(smoother, power.exp2(), SOME_BORROWING))?;
        if prudent(data, error, df) < best.0 {
            best = (prudent(data, error, df), power);
        }
        Ok::<_, Error>(best)
    };
    let mut found = (f64::INFINITY, 0.0);
    for power in POWERS.rev().map(f64::from) {
        found = attempt(power)?;
        // Narrow windows are the dearest, and past Scott's rule the criterion seldom turns again.
        if power < 0.0 && found.1 > power + 1.0 {
            break;
        }
    }
    attempt(found.1 - 0.5)?;
    Ok(attempt(found.1 + 0.5)?.0)
}
