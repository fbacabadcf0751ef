//! How like the target the other rows are, before and after they are weighted by the ratio.

use serde::Serialize;

use super::samples::Side;
use crate::estimators::data::Variable;

#[derive(Serialize)]
pub(super) struct Balance {
    term: String,
    mean_target: f64,
    mean_before: f64,
    mean_after: f64,
    /// The target's mean less the others', in pooled standard deviations before weighting.
    std_diff_before: f64,
    std_diff_after: f64,
    /// The target's variance over the others'. A level has none.
    variance_ratio_before: Option<f64>,
    variance_ratio_after: Option<f64>,
}

/// `sides` are the target, the others and the weighted others. Of two levels, the second stands for both.
pub(super) fn balance(variables: &[Variable], sides: [&Side; 3]) -> Vec<Balance> {
    let mut rows = Vec::new();
    for (column, variable) in variables.iter().enumerate() {
        let Some(labels) = &variable.labels else {
            let moments = sides.map(|side| {
                let x = side.x.column(column);
                let mean = x[0] + side.mean(x.iter().map(|own| own - x[0]));
                (mean, side.mean(x.iter().map(|own| (own - mean).powi(2))))
            });
            rows.push(Balance::new(variable.term(None), moments, true));
            continue;
        };
        let shares = sides.map(|side| {
            let mut shares = vec![0.0; labels.len()];
            let each = side.x.column(column).iter().zip(&side.shares);
            each.for_each(|(&code, share)| shares[code as usize] += share);
            shares
        });
        for level in usize::from(labels.len() == 2)..labels.len() {
            let moments =
                shares.each_ref().map(|own| (own[level], own[level] * (1.0 - own[level])));
            rows.push(Balance::new(variable.term(Some(level as f64)), moments, false));
        }
    }
    rows
}

impl Balance {
    /// From the mean and the variance in each of the three.
    fn new(term: String, [target, before, after]: [(f64, f64); 3], is_number: bool) -> Self {
        // Two samples that are each constant are half their distance from the middle.
        let pooled = target.1.midpoint(before.1).max(0.0).sqrt();
        let gap = (target.0 - before.0).abs();
        let unit = if pooled > 1e-6 * gap { pooled } else { (gap / 2.0).max(f64::MIN_POSITIVE) };
        let ratio = |variance: f64| (is_number && variance > 0.0).then(|| target.1 / variance);
        Self {
            term,
            mean_target: target.0,
            mean_before: before.0,
            mean_after: after.0,
            std_diff_before: (target.0 - before.0) / unit,
            std_diff_after: (target.0 - after.0) / unit,
            variance_ratio_before: ratio(before.1),
            variance_ratio_after: ratio(after.1),
        }
    }
}
