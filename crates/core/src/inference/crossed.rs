//! Errors that also depend on one another across units: within periods, or a second kind of cluster.
//!
//! The variance is that by units, plus that by the second grouping, less that of their overlap
//! (Cameron, Gelbach and Miller, 2011), and at least either of the first two. In a panel, the part
//! of a period's errors that all units share may be serially correlated too (Thompson, 2011).

use std::sync::Arc;

use super::errors::{Carry, ErrorKind, ErrorModel, StandardError, effective_count};
use super::serial::{ErrorProcess, Examiner};
use crate::base::data::{Arrangement, Observations};
use crate::linalg::matrix::dot;

#[derive(Debug, Clone)]
pub struct Crossing {
    labels: Arc<Vec<usize>>,
    count: usize,
    /// Without their period's common shock, in a panel.
    residuals: Vec<f64>,
    /// Of the common shocks, with a row for each period.
    common: Option<ErrorModel>,
    /// Of the rows that are in the same group both ways.
    pub overlap: ErrorModel,
}

impl Crossing {
    /// `None` unless this kind of errors has a second grouping. `shocks` is the process of a
    /// panel's common shocks, if it is known better than the residuals' period means show it.
    pub fn new(
        kind: ErrorKind,
        data: &Observations,
        residuals: &[f64],
        (df_in_time, shocks): (f64, Option<ErrorProcess>),
    ) -> Option<Self> {
        let is_crossed = kind == ErrorKind::Panel
            || (kind == ErrorKind::Cluster && data.arrangement == Arrangement::Clustered);
        let labels = Arc::clone(data.crossed.as_ref().filter(|_| is_crossed)?);
        let means = data.period_means(residuals)?;
        let (count, mut own) = (means.len(), residuals.to_vec());
        let common = (kind == ErrorKind::Panel).then(|| {
            own.iter_mut().zip(labels.iter()).for_each(|(own, &period)| *own -= means[period]);
            let found = || Examiner::for_rows(count).errors(&means, df_in_time);
            ErrorModel::steady(count, Arc::new(shocks.unwrap_or_else(found)))
        });
        let cells =
            |unit: std::ops::Range<usize>| labels[unit].chunk_by(|a, b| a == b).map(<[_]>::len);
        let overlap = ErrorModel::by_groups(residuals, data.units().flat_map(cells));
        Some(Self { labels: Arc::clone(&labels), count, residuals: own, common, overlap })
    }

    /// What `add` adds to.
    pub fn totals(&self) -> Vec<f64> {
        vec![0.0; 2 * self.count]
    }

    /// For each group: the weighted residuals, and after them the weights.
    pub fn add(&self, first: usize, weights: &[f64], totals: &mut [f64]) {
        for (row, weight) in (first..).zip(weights) {
            totals[self.labels[row]] += weight * self.residuals[row];
            totals[self.count + self.labels[row]] += weight;
        }
    }

    /// Replaces totals by scores.
    pub fn score(&self, totals: &mut [f64]) {
        let (own, weights) = totals.split_at_mut(self.count);
        let few_groups = (self.count as f64 / (self.count as f64 - 1.0).max(1.0)).sqrt();
        own.iter_mut().for_each(|score| *score *= few_groups);
        match &self.common {
            Some(common) => common.score(0, weights, &mut Carry::default()),
            None => weights.fill(0.0),
        }
    }

    pub fn combined(by_units: f64, across: f64, overlap: f64) -> f64 {
        by_units.max(across).max(by_units + across - overlap)
    }

    /// Extends and scales the `scores` by units of a sum with a weight on every row, so that they
    /// give its whole variance. Returns the degrees of freedom, from those by units.
    pub fn extend(&self, scores: &mut Vec<f64>, freedom: f64, weights: &[f64]) -> f64 {
        let (mut totals, mut loads) = (self.totals(), vec![0.0; self.count]);
        self.add(0, weights, &mut totals);
        weights.iter().zip(self.labels.iter()).for_each(|(l, &label)| loads[label] += l * l);
        let common = self.common.as_ref().map(|own| own.standard_error(&totals[self.count..]));
        self.score(&mut totals);
        let of =
            |scores: &[f64], freedom| StandardError { value: dot(scores, scores).sqrt(), freedom };
        let within = of(&totals[..self.count], (effective_count(loads.into_iter()) - 1.0).max(1.0));
        let parts = [Some(of(scores, freedom)), Some(within), common];

        let (by_units, across) = (dot(scores, scores), dot(&totals, &totals));
        let whole =
            Self::combined(by_units, across, self.overlap.standard_error(weights).value.powi(2));
        let factor = (whole / (by_units + across).max(f64::MIN_POSITIVE)).sqrt();
        scores.extend(totals);
        scores.iter_mut().for_each(|score| *score *= factor);
        // Satterthwaite's count.
        let share =
            |part: &StandardError| (factor * part.value).powi(2) / whole.max(f64::MIN_POSITIVE);
        let doubt: f64 =
            parts.iter().flatten().map(|part| share(part).powi(2) / part.freedom).sum();
        doubt.recip().min(weights.len() as f64)
    }

    /// For a sum that spreads its weight evenly.
    pub fn freedom(&self) -> f64 {
        (self.count as f64 - 1.0).max(1.0)
    }
}
