//! The estimates that should show nothing, or the same, if the design is sound.

use serde_json::{Value, json};

use super::analysis::{Analysis, Estimate};
use super::jump::Jump;
use super::outcomes::Outcomes;
use super::side::Side;
use crate::base::data::Observations;
use crate::base::error::{Error, Result};
use crate::estimators::protocol::merged;

/// Both bandwidths are multiplied by each of these.
const MULTIPLES: [f64; 7] = [0.5, 0.625, 0.75, 1.0, 1.25, 1.5, 2.0];
/// The placebo cutoffs are at these quantiles of each side.
const PLACEBOS: [f64; 3] = [0.25, 0.5, 0.75];

/// A row for each check. `controls` has their names.
pub fn checks(main: &Analysis, jump: &Jump, controls: &[String]) -> Result<Vec<Value>> {
    let (cutoff, mut rows) = (main.options.cutoff, Vec::new());
    for (at, name) in controls.iter().enumerate() {
        let outcomes = main.outcomes.map(|own| Outcomes::of(&own.controls[at]));
        let own = Analysis { outcomes, ..*main };
        let found = match own.jump() {
            // A control that hardly varies near the cutoff gives no bandwidth of its own.
            Err(Error::NoNoise | Error::TooFewValues { .. }) => own.at(jump.bandwidths),
            found => found,
        };
        let labels = json!({"check": "balance", "term": name, "cutoff": cutoff});
        rows.push(row(labels, found.and_then(|jump| Ok(own.estimate(&jump)?.0)))?);
    }
    for side in main.sides {
        let mut places = side.rows.clone();
        places.sort_unstable();
        let alone = main.data.select(&places);
        for cutoff in placebo_cutoffs(side, main.data) {
            let labels = json!({"check": "placebo", "cutoff": cutoff});
            rows.push(row(labels, placebo(main, &alone, cutoff))?);
        }
    }
    for multiple in MULTIPLES {
        let found = main.at(jump.bandwidths.times(multiple));
        let labels = json!({"check": "bandwidth", "cutoff": cutoff, "multiple": multiple});
        rows.push(row(labels, found.and_then(|jump| Ok(main.estimate(&jump)?.0)))?);
    }
    Ok(rows)
}

/// Ascending, and each a value of the running variable.
fn placebo_cutoffs(side: &Side, data: &Observations) -> Vec<f64> {
    let at = |share: f64| data.x.column(0)[side.rows[(share * side.rows.len() as f64) as usize]];
    let mut cutoffs = PLACEBOS.map(at).to_vec();
    cutoffs.sort_unstable_by(f64::total_cmp);
    cutoffs.dedup();
    cutoffs
}

/// The jump of y itself, among the rows of one side, which the true cutoff cannot disturb.
fn placebo(main: &Analysis, data: &Observations, cutoff: f64) -> Result<Estimate> {
    let (options, sides) = (main.options, &Side::both(data, cutoff, 0.0)?);
    let columns = options.columns(data, sides)?;
    let outcomes = columns.each_ref().map(|own| Outcomes { treatment: None, ..own.outcomes() });
    let own = Analysis { options, data, sides, outcomes };
    Ok(own.estimate(&own.jump()?)?.0)
}

/// A check that the data do not allow has the error in place of its figures.
fn row(labels: Value, found: Result<Estimate>) -> Result<Value> {
    match found {
        Ok(estimate) => Ok(merged(labels, json!(estimate))),
        Err(error @ (Error::Cancelled | Error::OutOfMemory { .. })) => Err(error),
        Err(error) => Ok(merged(labels, json!({"note": error.to_string()}))),
    }
}
