//! The variance of a weighted sum of errors, `Σ l_i e_i`, under several models of those errors.
//!
//! Each model turns the weights `l` into *scores* by a linear map, such that the variance is the
//! sum of the squared scores, and a covariance the sum of their products.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::crossed::Crossing;
use super::serial::{Autoregression, ErrorProcess, Examiner, FEWEST_ROWS};
use crate::base::data::{Arrangement, Observations};
use crate::base::error::{Error, Result, require};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    /// Independent, with a variance of σ² over the row's weight.
    Classical,
    /// Independent, with any variances.
    Robust,
    /// An autoregression within each unit, whose innovations have any variances.
    Hac,
    /// Dependent in any way within a unit.
    Cluster,
    /// Dependent within each unit, and with shocks that the units share.
    Panel,
}

/// With fewer units, or periods, than this a sum over them is too rough an estimate of a variance.
const FEWEST_GROUPS: usize = 10;

impl ErrorKind {
    /// `is_serial` is asked only of rows in time order.
    pub fn suited_to(
        data: &Observations,
        is_serial: impl FnOnce() -> Result<bool>,
    ) -> Result<Self> {
        let periods =
            data.crossed.as_ref().and_then(|own| own.iter().max()).map_or(0, |last| last + 1);
        Ok(match data.arrangement {
            Arrangement::Clustered => Self::Cluster,
            Arrangement::Panel if periods >= FEWEST_GROUPS => Self::Panel,
            Arrangement::Panel if data.units().count() >= FEWEST_GROUPS => Self::Cluster,
            _ if data.is_in_time_order() && data.rows() >= FEWEST_ROWS && is_serial()? => Self::Hac,
            _ => Self::Robust,
        })
    }

    /// The kind that holds within the units.
    pub fn within_units(self, data: &Observations) -> Self {
        match self {
            Self::Panel if data.units().count() >= FEWEST_GROUPS => Self::Cluster,
            Self::Panel => Self::Hac,
            own => own,
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct StandardError {
    pub value: f64,
    /// Satterthwaite's degrees of freedom, for Student's t.
    pub freedom: f64,
}

impl StandardError {
    /// The part of the variance that is known adds no doubt to it.
    pub fn at_least(self, known: f64) -> Self {
        const CERTAIN: f64 = 1e6;
        let value = self.value.max(known);
        let estimated = 1.0 - (known / value).powi(2);
        Self { value, freedom: (self.freedom / estimated.powi(2)).min(CERTAIN) }
    }
}

#[derive(Debug, Clone)]
pub struct ErrorModel {
    /// Within the units.
    pub kind: ErrorKind,
    /// For each row: its standard deviation, its residual or, under `Hac`, its innovation.
    pub shocks: Vec<f64>,
    /// Under `Hac` alone. It is that of the errors times the roots of their weights.
    pub process: Option<Arc<ErrorProcess>>,
    weights: Option<Arc<Vec<f64>>>,
    pub crossing: Option<Box<Crossing>>,
    /// Independent errors whose variance no standard error falls below.
    pub least: Option<Box<ErrorModel>>,
    /// The degrees of freedom of a sum that spreads its weight evenly over the rows.
    pub freedom: f64,
    pub(super) units: Vec<Range<usize>>,
}

/// What later rows add to the scores of earlier ones.
#[derive(Debug, Clone, Default)]
pub struct Carry(Vec<f64>);

impl ErrorModel {
    /// No small-sample factor is applied: the caller adjusts `residuals` for what the fit has
    /// absorbed. Held-out residuals give HC3 and its counterparts for blocks and clusters.
    pub fn new(
        kind: ErrorKind,
        data: &Observations,
        residuals: &[f64],
        df_in_time: f64,
    ) -> Result<Self> {
        require(residuals.len() == data.rows(), "each row needs one residual")?;
        let mut model = Self::by_groups(residuals, data.units().map(|unit| unit.len()));
        model.kind = kind.within_units(data);
        match model.kind {
            ErrorKind::Hac => {
                let process = Examiner::new(data).errors(residuals, df_in_time);
                model = Self::serial(data, residuals, Arc::new(process));
            }
            ErrorKind::Cluster if model.units.len() < 2 => return Err(Error::SingleCluster),
            ErrorKind::Cluster => {}
            _ => model.freedom = data.rows() as f64 - 1.0,
        }
        if kind == ErrorKind::Classical {
            let squares = residuals.iter().enumerate().map(|(row, e)| data.weight(row) * e * e);
            let variance = squares.sum::<f64>() / data.rows() as f64;
            model.shocks =
                (0..data.rows()).map(|row| (variance / data.weight(row)).sqrt()).collect();
        }
        model.crossing = Crossing::new(kind, data, residuals, (df_in_time, None)).map(Box::new);
        model.least = data.least_variances.as_ref().map(|variances| {
            let spreads: Vec<f64> = variances.iter().map(|variance| variance.sqrt()).collect();
            let one_group = Self::by_groups(&spreads, [data.rows()].into_iter());
            Box::new(Self { kind: ErrorKind::Robust, ..one_group })
        });
        Ok(model)
    }

    /// `Cluster`, for runs of rows of these sizes.
    pub(super) fn by_groups(residuals: &[f64], sizes: impl Iterator<Item = usize>) -> Self {
        let after = |end: &mut usize, size: usize| Some(std::mem::replace(end, *end + size)..*end);
        let units: Vec<_> = sizes.filter(|&size| size > 0).scan(0, after).collect();
        let (kind, freedom) = (ErrorKind::Cluster, units.len() as f64 - 1.0);
        Self {
            kind,
            shocks: residuals.to_vec(),
            process: None,
            weights: None,
            crossing: None,
            least: None,
            freedom,
            units,
        }
    }

    /// `Hac` for one series whose innovations have the same variance throughout.
    pub(crate) fn steady(rows: usize, process: Arc<ErrorProcess>) -> Self {
        Self::of_process(Self::by_groups(&vec![1.0; rows], [rows].into_iter()), process)
    }

    /// `Hac`. The residuals say where the innovations are large. The
    /// process says how large they are on the whole, since a rough fit leaves little of them.
    pub fn serial(data: &Observations, residuals: &[f64], process: Arc<ErrorProcess>) -> Self {
        let rooted: Vec<f64> =
            (0..data.rows()).map(|row| residuals[row] * data.weight(row).sqrt()).collect();
        let innovations = process.autoregression().innovations(data, &rooted);
        let mut model = Self::by_groups(&innovations, data.units().map(|unit| unit.len()));
        let shares = process.autoregression().innovation_shares();
        // A unit's first rows stand for all of its past, which one residual cannot measure.
        let is_start = |share: &&f64| {
            model.units.len() < FEWEST_GROUPS && **share > 2.0 * shares[shares.len() - 1]
        };
        let (start, mut squares, mut expected) =
            (shares.iter().take_while(is_start).count(), 0.0, 0.0);
        for (row, earlier) in places(&model.units).filter(|&(_, earlier)| earlier >= start) {
            let share = shares[earlier.min(shares.len() - 1)];
            (squares, expected) = (squares + model.shocks[row].powi(2), expected + share);
            model.shocks[row] /= share.sqrt();
        }
        let spread = (squares / expected).sqrt();
        for (row, earlier) in places(&model.units) {
            model.shocks[row] =
                if earlier >= start && spread > 0.0 { model.shocks[row] / spread } else { 1.0 };
        }
        Self { weights: data.weights.clone(), ..Self::of_process(model, process) }
    }

    /// The shocks of `standardized` are in standard deviations of each row's innovation.
    fn of_process(mut standardized: Self, process: Arc<ErrorProcess>) -> Self {
        let (shares, spread) =
            (process.autoregression().innovation_shares(), process.variance().sqrt());
        for (row, earlier) in places(&standardized.units) {
            standardized.shocks[row] *= spread * shares[earlier.min(shares.len() - 1)].sqrt();
        }
        let freedom = process.freedom_of_level();
        Self { kind: ErrorKind::Hac, freedom, process: Some(process), ..standardized }
    }

    /// Under `Hac`, what a row's error was multiplied by.
    #[inline(always)]
    pub(super) fn root(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |own| own[row].sqrt())
    }

    #[inline]
    pub(super) fn start_of_unit(&self, row: usize) -> usize {
        // Most often each row is a unit, or there are few.
        match self.units.get(row) {
            Some(own) if own.start == row => row,
            _ => self.units[self.units.partition_point(|unit| unit.start <= row) - 1].start,
        }
    }

    /// The clusters, or else each row alone.
    pub fn groups(&self) -> Vec<Range<usize>> {
        match self.kind {
            ErrorKind::Cluster => self.units.clone(),
            _ => (0..self.shocks.len()).map(|row| row..row + 1).collect(),
        }
    }

    /// The degrees of freedom of an even sum, in whichever grouping has fewer.
    pub fn least_freedom(&self) -> f64 {
        self.crossing.as_ref().map_or(self.freedom, |own| own.freedom().min(self.freedom))
    }

    /// `weights` has one entry for each row.
    pub fn standard_error(&self, weights: &[f64]) -> StandardError {
        let (scores, freedom) = self.scores(weights);
        let own = StandardError { value: faer::ColRef::from_slice(&scores).norm_l2(), freedom };
        self.least.as_ref().map_or(own, |least| own.at_least(least.standard_error(weights).value))
    }

    /// With their degrees of freedom.
    pub fn scores(&self, weights: &[f64]) -> (Vec<f64>, f64) {
        let mut scores = weights.to_vec();
        self.score(0, &mut scores, &mut Carry::default());
        let freedom = self.freedom_of(0, weights);
        let crossed = self.crossing.as_ref().map(|own| own.extend(&mut scores, freedom, weights));
        (scores, crossed.unwrap_or(freedom).max(1.0))
    }

    /// Within the units, for weights on the rows from `first` on.
    pub fn freedom_of(&self, first: usize, weights: &[f64]) -> f64 {
        let rows = || effective_count(weights.iter().map(|l| l * l));
        let load = |unit: &Range<usize>| {
            let within = |row: usize| row.clamp(first, first + weights.len()) - first;
            weights[within(unit.start)..within(unit.end)].iter().map(|l| l * l).sum()
        };
        let freedom = match (&self.process, self.kind) {
            (Some(process), _) => 1.0 / (1.0 / process.freedom(first, weights) + 1.0 / rows()),
            (_, ErrorKind::Classical) => self.freedom,
            (_, ErrorKind::Cluster) => {
                effective_count(self.units.iter().map(load)).min(self.freedom)
            }
            _ => rows().min(self.freedom),
        };
        freedom.max(1.0)
    }

    /// Replaces the weights of the rows from `first` on by their scores. A long sum can come in
    /// pieces that share one `carry`, from its last rows back to row 0.
    pub fn score(&self, first: usize, weights: &mut [f64], carry: &mut Carry) {
        if matches!(self.kind, ErrorKind::Classical | ErrorKind::Robust) {
            return weights.iter_mut().zip(&self.shocks[first..]).for_each(|(l, e)| *l *= e);
        }
        let pending = &mut carry.0;
        let autoregression = self.process.as_ref().map(|process| process.autoregression());
        pending.resize(autoregression.map_or(0, Autoregression::order).max(1), 0.0);
        let mut unit = self.units.partition_point(|unit| unit.start < first + weights.len());
        for (offset, weight) in weights.iter_mut().enumerate().rev() {
            let row = first + offset;
            if self.units[unit - 1].start > row {
                unit -= 1;
            }
            let earlier = row - self.units[unit - 1].start;
            *weight = match autoregression {
                // An innovation moves its own row, and every later one through the recursion.
                Some(autoregression) => {
                    let reach = *weight / self.root(row) + std::mem::take(&mut pending[0]);
                    pending.rotate_left(1);
                    for (sum, a) in pending.iter_mut().zip(autoregression.predictor(earlier)) {
                        *sum += a * reach;
                    }
                    reach * self.shocks[row]
                }
                // A cluster's first row gets the score of all of them.
                None => {
                    pending[0] += *weight * self.shocks[row];
                    if earlier == 0 { std::mem::take(&mut pending[0]) } else { 0.0 }
                }
            };
        }
    }
}

/// Each row, with the number of rows before it in its unit.
fn places(units: &[Range<usize>]) -> impl Iterator<Item = (usize, usize)> {
    units.iter().flat_map(|unit| unit.clone().zip(0..))
}

/// The number of equal terms that would make a sum as stable as these make it.
pub(crate) fn effective_count(terms: impl Iterator<Item = f64> + Clone) -> f64 {
    let total: f64 = terms.clone().sum();
    if total > 0.0 { 1.0 / terms.map(|term| (term / total).powi(2)).sum::<f64>() } else { 1.0 }
}
