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
    pub(super) labels: Arc<Vec<usize>>,
    pub(super) count: usize,
    /// Without their period's common shock, in a panel.
    pub(super) residuals: Vec<f64>,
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
        own.iter_mut().for_each(|score| *score *= self.for_few_groups());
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
        let of =
            |scores: &[f64], freedom| StandardError { value: dot(scores, scores).sqrt(), freedom };
        let (whole, _) = self.whole(
            of(scores, freedom),
            of(&totals[..self.count], effective_count(loads.into_iter())),
            || totals[self.count..].to_vec(),
            self.overlap.standard_error(weights).value,
        );
        self.score(&mut totals);
        scores.extend(totals);
        let factor = whole.value / dot(scores, scores).max(f64::MIN_POSITIVE).sqrt();
        scores.iter_mut().for_each(|score| *score *= factor);
        whole.freedom
    }

    /// From the errors by units, by groups and of their overlap, and the weight of each group. With
    /// it come the three variances that are `combined`.
    pub(super) fn whole(
        &self,
        by_units: StandardError,
        by_groups: StandardError,
        weights: impl FnOnce() -> Vec<f64>,
        overlap: f64,
    ) -> (StandardError, [f64; 3]) {
        let by_groups = StandardError {
            value: by_groups.value * self.for_few_groups(),
            freedom: (by_groups.freedom - 1.0).max(1.0),
        };
        let common = self.common.as_ref().map(|own| own.standard_error(&weights()));
        let across = by_groups.value.powi(2) + common.map_or(0.0, |own| own.value.powi(2));
        let total = (by_units.value.powi(2) + across).max(f64::MIN_POSITIVE);
        // Satterthwaite's count.
        let parts = [by_units, by_groups].into_iter().chain(common);
        let doubt: f64 = parts.map(|own| (own.value.powi(2) / total).powi(2) / own.freedom).sum();
        let (by_units, overlap) = (by_units.value.powi(2), overlap * overlap);
        let whole = StandardError {
            value: Self::combined(by_units, across, overlap).sqrt(),
            freedom: doubt.recip().clamp(1.0, self.labels.len() as f64),
        };
        (whole, [by_units, across, overlap])
    }

    fn for_few_groups(&self) -> f64 {
        (self.count as f64 / (self.count as f64 - 1.0).max(1.0)).sqrt()
    }

    /// For a sum that spreads its weight evenly.
    pub fn freedom(&self) -> f64 {
        (self.count as f64 - 1.0).max(1.0)
    }
}
