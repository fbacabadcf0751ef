//! The model of the errors behind the smoother's standard errors.

use std::ops::Range;
use std::sync::Arc;

use super::matching::Matching;
use crate::base::error::{Error, Result};
use crate::inference::tally::Decay;
use crate::inference::{Carry, Crossing, ErrorKind, ErrorModel, ErrorProcess, effective_count};
use crate::local::bandwidth::Trend;
use crate::local::smooth::refit::Refit;
use crate::local::smooth::{Estimand, Smoother};

/// In units of the standardized response. What is per row is in the order of the sample's points.
pub(crate) enum Noise {
    Independent {
        variances: Vec<f64>,
        /// Set if the variances come from nearest neighbours.
        matching: Option<Matching>,
        /// Set if they come from one estimate for all rows.
        pooled_freedom: Option<f64>,
    },
    Serial {
        model: ErrorModel,
        /// The rows after which an innovation has no effect left.
        memory: usize,
        decay: Option<Decay>,
    },
    Clustered {
        labels: Vec<usize>,
        count: usize,
    },
    /// Dependent across units as well.
    Crossed(Box<Noise>, Box<Crossing>),
}

/// Uncorrelated parts of an estimate's error: the variance is the sum of their squares.
pub(crate) struct Scores {
    /// The row or cluster that each belongs to.
    pub parts: Vec<usize>,
    pub values: Vec<f64>,
    pub freedom: f64,
}

/// NaN for a variance that is rounding error. A window that its polynomial fits exactly has no
/// residuals, and so says nothing of the errors.
pub(super) fn known(variance: f64) -> f64 {
    if variance > 1e-26 { variance } else { f64::NAN }
}

impl Scores {
    /// The variance, and its degrees of freedom.
    pub fn spread(self) -> (f64, f64) {
        (known(self.values.iter().map(|score| score * score).sum()), self.freedom)
    }
}

impl Noise {
    /// `process` is needed where the errors within units are `Hac`.
    pub fn new(
        smoother: &Smoother,
        bandwidth: &[f64],
        kind: ErrorKind,
        process: Option<&ErrorProcess>,
    ) -> Result<Self> {
        let (sample, data) = (&smoother.sample, smoother.data());
        let within = Self::within_units(smoother, bandwidth, kind.within_units(data), process)?;
        if data.crossed.is_none() {
            return Ok(within);
        }
        let residuals = smoother.held_out_residuals(bandwidth, smoother.leaving_out(0))?;
        let trend = (kind == ErrorKind::Panel).then(|| Trend::of(smoother)).flatten();
        let shocks = trend.map(|own| own.process.in_units_of(sample.scale.unit));
        let known = (smoother.df_in_time(bandwidth), shocks);
        Ok(match Crossing::new(kind, data, &sample.points.unsort(residuals), known) {
            Some(crossing) => Self::Crossed(Box::new(within), Box::new(crossing)),
            None => within,
        })
    }

    fn within_units(
        smoother: &Smoother,
        bandwidth: &[f64],
        kind: ErrorKind,
        process: Option<&ErrorProcess>,
    ) -> Result<Self> {
        let (sample, data) = (&smoother.sample, smoother.data());
        let independent = |variances, matching, pooled_freedom| Self::Independent {
            variances,
            matching,
            pooled_freedom,
        };
        Ok(match kind {
            ErrorKind::Classical => {
                let (variance, freedom) = smoother.error_variance(bandwidth)?;
                let each = (0..data.rows())
                    .map(|row| variance / smoother.response_variance() / sample.weight(row));
                independent(each.collect(), None, Some(freedom))
            }
            ErrorKind::Robust => {
                let matching =
                    smoother.is_one_curve().then(|| Matching::new(&sample.points.x[0], &sample.y));
                let variances = match &matching {
                    Some(matching) => matching.squared_residuals(&sample.y),
                    None => smoother
                        .held_out_residuals(bandwidth, smoother.leaving_out(0))?
                        .iter()
                        .map(|e| e * e)
                        .collect(),
                };
                match least_variances(smoother, bandwidth)? {
                    Some(least) => independent(
                        variances.iter().zip(least).map(|(own, least)| own.max(least)).collect(),
                        None,
                        None,
                    ),
                    None => independent(variances, matching, None),
                }
            }
            ErrorKind::Hac => {
                let process =
                    process.ok_or(Error::InvalidArgument("the errors have no process"))?;
                let residuals =
                    smoother.held_out_residuals(bandwidth, smoother.left_out_of_fit())?;
                let (residuals, unit) = (sample.points.unsort(residuals), sample.scale.unit);
                let model =
                    ErrorModel::serial(data, &residuals, Arc::new(process.in_units_of(unit)));
                Self::Serial {
                    decay: Decay::of(&model),
                    model,
                    memory: process.autoregression().autocorrelations(data.rows()).len(),
                }
            }
            ErrorKind::Cluster if data.units().count() < 2 => return Err(Error::SingleCluster),
            ErrorKind::Cluster | ErrorKind::Panel => {
                let labels =
                    data.units().enumerate().flat_map(|(label, unit)| unit.map(move |_| label));
                Self::Clustered {
                    labels: sample.points.sort(&labels.collect::<Vec<_>>()),
                    count: data.units().count(),
                }
            }
        })
    }

    /// That within the units.
    #[inline]
    pub(super) fn within(&self) -> &Self {
        if let Self::Crossed(within, _) = self { within } else { self }
    }

    /// Whether scores take each row's distance from the target's own local polynomial.
    #[inline]
    pub(super) fn needs_residuals(&self) -> bool {
        matches!(self.within(), Self::Clustered { .. })
    }

    /// The degrees of freedom of an interval, from those of its scores.
    pub fn freedom(&self, of_scores: f64) -> f64 {
        match self {
            Self::Clustered { .. } => of_scores - 1.0,
            Self::Crossed(..) => of_scores,
            _ => of_scores.max(2.0),
        }
    }

    /// For a functional of the fit that `refit` has just made.
    pub(super) fn scores_of(
        &self,
        smoother: &Smoother,
        refit: &Refit,
        functional: usize,
    ) -> Scores {
        self.scores(
            smoother,
            &refit.neighbours.sources,
            &refit.weights(functional),
            &refit.residuals,
        )
    }

    /// For an estimate with these weights on these sources. `residuals` are the sources' distances
    /// from its local polynomial.
    pub fn scores(
        &self,
        smoother: &Smoother,
        sources: &[usize],
        weights: &[f64],
        residuals: &[f64],
    ) -> Scores {
        let sample = &smoother.sample;
        let rows_counted = effective_count(weights.iter().map(|weight| weight * weight));
        match self {
            Self::Independent { variances, .. } => Scores {
                values: weights
                    .iter()
                    .zip(sources)
                    .map(|(weight, &row)| weight * variances[row].sqrt())
                    .collect(),
                parts: sources.to_vec(),
                freedom: rows_counted,
            },
            Self::Serial { model, memory, .. } => {
                let rows = sources.iter().map(|&source| sample.points.rows[source]);
                let first = rows.clone().min().unwrap_or(0).saturating_sub(*memory);
                let span: Range<usize> = first..rows.clone().max().unwrap_or(0) + 1;
                let mut values = vec![0.0; span.len()];
                rows.zip(weights).for_each(|(row, weight)| values[row - first] = *weight);
                let freedom = model.freedom_of(first, &values);
                model.score(first, &mut values, &mut Carry::default());
                Scores { parts: span.collect(), values, freedom }
            }
            Self::Crossed(within, crossing) => {
                let (mut scores, rows) =
                    (within.scores(smoother, sources, weights, residuals), sample.y.len());
                let mut by_row = vec![0.0; rows];
                sources
                    .iter()
                    .zip(weights)
                    .for_each(|(&own, l)| by_row[sample.points.rows[own]] = *l);
                let freedom = within.freedom(scores.freedom).max(1.0);
                scores.freedom = crossing.extend(&mut scores.values, freedom, &by_row);
                scores.parts.extend((rows..).take(scores.values.len() - scores.parts.len()));
                scores
            }
            Self::Clustered { labels, count } => {
                // Each cluster's score, and its share of the variance if the rows were independent.
                let mut totals = vec![(0.0, 0.0); *count];
                for ((weight, &source), residual) in weights.iter().zip(sources).zip(residuals) {
                    totals[labels[source]].0 += weight * residual;
                    totals[labels[source]].1 += weight * weight;
                }
                let parts: Vec<usize> =
                    (0..*count).filter(|&label| totals[label].1 != 0.0).collect();
                Scores {
                    values: parts.iter().map(|&label| totals[label].0).collect(),
                    freedom: effective_count(parts.iter().map(|&label| totals[label].1)),
                    parts,
                }
            }
        }
    }
}

/// Where y often repeats, as a binary one does, a window of m equal values has no residuals, and yet
/// the chance of another value may be 3/m. `None` for any other y.
fn least_variances(smoother: &Smoother, bandwidth: &[f64]) -> Result<Option<Vec<f64>>> {
    const OFTEN: f64 = 0.25;
    let (sample, window) = (&smoother.sample, smoother.window(bandwidth)?);
    let jumps =
        sample.y.windows(2).map(|pair| (pair[1] - pair[0]).powi(2)).filter(|&jump| jump > 0.0);
    let count = jumps.clone().count() as f64;
    if count == 0.0
        || sample.data.least_variances.is_some()
        || count > (1.0 - OFTEN) * (sample.y.len() - 1) as f64
    {
        return Ok(None);
    }
    let usual_jump = jumps.sum::<f64>() / count;
    let pass =
        smoother.pass(&window, &sample.points, smoother.left_out_of_fit(), &[], &[Estimand::Mean]);
    let own_weights = pass.estimates(false)?.own_weights;
    Ok(Some(own_weights.iter().map(|own| usual_jump * (2.0 * own).clamp(0.0, 0.25)).collect()))
}
