//! Kernel regression from end to end: the bandwidth, the fit, and all that was asked of it.

use serde::Deserialize;

use crate::base::data::{Columns, Observations, extent};
use crate::base::diagnostics::{Fitted, Predicted};
use crate::base::error::{Error, Result, require_rows};
use crate::base::job;
use crate::inference::{ErrorKind, ErrorProcess, FEWEST_ROWS, Family, Intervals};
use crate::local::bands::{BandRequest, Bands, PredictionIntervals};
use crate::local::bandwidth::{self, Method, Selection, Wall};
use crate::local::further::Further;
use crate::local::smooth::{
    Adaptations, Estimand, Fits, Kernel, NewRows, Smoother, Spec, Whitening,
};
use crate::local::tuning::{Chosen, LocalScoring};
use crate::selection::scoring;

#[derive(Debug, Clone, Deserialize)]
pub struct KernelRegression {
    pub degree: usize,
    pub kernel: Kernel,
    pub family: Family,
    #[serde(flatten)]
    pub method: Method,
    pub search_range: Option<(f64, f64)>,
    /// With a given bandwidth: how it varies along each regressor, the one that marks clusters,
    /// and any other bandwidth that the debiased fit has.
    pub adaptation: Option<Adaptations>,
    pub shared_regressor: Option<usize>,
    pub bias_bandwidth: Option<Vec<f64>>,
    #[serde(default)]
    pub whiten: bool,
    /// A correlation matrix to whiten by, in place of the data's own.
    pub whitening: Option<Vec<Vec<f64>>>,
    #[serde(default)]
    pub one_sided: bool,
    /// Derivatives up to this order are estimated along each continuous regressor.
    pub derivative_order: Option<usize>,
    #[serde(flatten)]
    pub intervals: Intervals,
    #[serde(default)]
    pub uniform: bool,
}

/// A smoother at its bandwidth, ready for any rows.
pub struct Regression {
    pub smoother: Smoother,
    pub bandwidth: Vec<f64>,
    family: Family,
    estimands: Vec<Estimand>,
    bands: Option<Bands>,
    prediction_intervals: Option<PredictionIntervals>,
}

/// The fit at the training rows, and how it came about.
pub struct Summary {
    pub selection: Selection,
    pub adaptations: Adaptations,
    pub bias_bandwidth: Option<Vec<f64>>,
    pub fitted: Fitted,
    pub effective_df: f64,
    pub widened: usize,
    /// The correlation matrix of the whitening.
    pub correlation: Option<Vec<Vec<f64>>>,
    /// Whether a selector for independent errors has followed correlated ones.
    pub chased_noise: bool,
    /// The kind of standard error in the bands.
    pub errors: Option<ErrorKind>,
    /// The serial correlation that the intervals allow for, if they looked for any.
    pub process: Option<ErrorProcess>,
}

impl KernelRegression {
    /// With the derivatives at the training rows. Under a link, the fit and its rows are those of
    /// the last working response. A one-sided fit takes rows without `time_ranks`
    /// to be in time order.
    pub fn fit(
        &self,
        data: &Observations,
        time_ranks: Option<&[usize]>,
    ) -> Result<(Regression, Summary, Vec<Vec<f64>>)> {
        job::plan(data.rows());
        let scored = LocalScoring { model: self, data, time_ranks };
        self.fit_as(scoring::settle(self.family, data, &scored)?.choice)
    }

    fn fit_as(&self, chosen: Chosen) -> Result<(Regression, Summary, Vec<Vec<f64>>)> {
        let Chosen { smoother, selection } = chosen;
        let estimands = self.estimands(&smoother)?;
        let Fits { mut values, effective_df, widened } =
            smoother.fit(&selection.bandwidth, None, &estimands)?;
        let fitted = Fitted::new(smoother.data(), values.remove(0));
        let chased_noise = matches!(self.method, Method::LeaveOneOut | Method::Generalized)
            && !smoother.is_one_sided()
            && bandwidth::chased_noise(&smoother, &selection.bandwidth)?;
        let correlation =
            smoother.sample.whitening.as_ref().map(|whitening| whitening.correlation.clone());
        let adaptations = smoother.adaptations.clone();
        let bias_bandwidth = self.bandwidth_of_bias(&smoother, &selection.bandwidth, 1);
        let mut regression = self.regression(smoother, selection.bandwidth.clone(), estimands);
        let mut summary = Summary {
            selection,
            adaptations,
            bias_bandwidth,
            fitted,
            effective_df,
            widened,
            correlation,
            chased_noise,
            errors: None,
            process: None,
        };
        regression.prepare_intervals(&mut summary, self.intervals, self.uniform)?;
        Ok((regression, summary, values))
    }

    /// The same regression from the rows of its smoother, with no pass over them unless it needs one.
    pub fn restore(&self, data: &Observations, time_ranks: Option<&[usize]>) -> Result<Regression> {
        let Method::Fixed(bandwidth) = &self.method else {
            return Err(Error::InvalidArgument("a saved model must have its bandwidth"));
        };
        let smoother = self.smoother(data, time_ranks)?;
        if self.intervals.are_wanted() {
            let selection = Selection::given(bandwidth.clone());
            return Ok(self.fit_as(Chosen { smoother, selection })?.0);
        }
        let estimands = self.estimands(&smoother)?;
        Ok(self.regression(smoother, bandwidth.clone(), estimands))
    }

    fn regression(
        &self,
        smoother: Smoother,
        bandwidth: Vec<f64>,
        estimands: Vec<Estimand>,
    ) -> Regression {
        let family = self.family;
        Regression {
            smoother,
            bandwidth,
            family,
            estimands,
            bands: None,
            prediction_intervals: None,
        }
    }

    /// The same model with given errors.
    pub(crate) fn with_errors(&self, errors: ErrorKind) -> Self {
        Self { intervals: Intervals { errors: Some(errors), ..self.intervals }, ..self.clone() }
    }

    /// Least squares at a bandwidth that has been chosen.
    pub(crate) fn settled(&self, chosen: &Chosen) -> Self {
        let method = Method::Fixed(chosen.selection.bandwidth.clone());
        let adapted = self.with_adaptations(chosen.smoother.adaptations.clone());
        Self { method, family: Family::Gaussian, ..adapted }
    }

    pub(crate) fn smoother(
        &self,
        data: &Observations,
        time_ranks: Option<&[usize]>,
    ) -> Result<Smoother> {
        let whiten = || {
            let shape = match &self.method {
                Method::Fixed(bandwidth) => bandwidth.clone(),
                Method::Silverman => bandwidth::silverman(data, self.kernel),
                _ => bandwidth::scott_reference(data, self.kernel),
            };
            Whitening::new(data, &shape, self.whitening.clone())
        };
        require_rows(data.rows(), 2)?;
        let stamps = || time_ranks.map_or_else(|| (0..data.rows()).collect(), <[usize]>::to_vec);
        let spec = Spec {
            adaptations: self.adaptation.clone().unwrap_or_default(),
            whitening: self.whiten.then(whiten).transpose()?,
            stamps: self.one_sided.then(stamps),
            ..Spec::new(self.degree, self.kernel)
        };
        Smoother::new(data, spec)
    }

    fn estimands(&self, smoother: &Smoother) -> Result<Vec<Estimand>> {
        let axes = smoother.data().continuous_columns().len();
        let derivatives = (1..=self.derivative_order.unwrap_or(0))
            .flat_map(|order| (0..axes).map(move |axis| Estimand::Derivative { axis, order }));
        let estimands: Vec<Estimand> = [Estimand::Mean].into_iter().chain(derivatives).collect();
        smoother.check_estimands(&estimands)?;
        Ok(estimands)
    }
}

impl Regression {
    /// For each regressor, whether its bandwidth is at the upper wall and the fit at the training
    /// rows is then indeed one polynomial in it, or nearly. Far rows can still bend it there.
    pub fn polynomial_in(&self, summary: &Summary) -> Result<Vec<bool>> {
        const NEARLY: f64 = 0.05;
        let (data, fitted) = (self.smoother.data(), &summary.fitted.values);
        let (low, high) = extent(fitted);
        let size = if self.smoother.basis.degree > 0 {
            high - low
        } else {
            data.covariance(&data.y, &data.y).sqrt()
        };
        let is_polynomial = |(column, wall): (usize, &Option<Wall>)| {
            let is_adapted = matches!(self.smoother.adaptations.get(column), Some(Some(_)));
            if *wall != Some(Wall::Upper) || is_adapted {
                return Ok(false);
            }
            let mut widest = self.bandwidth.clone();
            widest[column] *= 1e4;
            let limit = &self.smoother.fit(&widest, None, &[Estimand::Mean])?.values[0];
            Ok(limit.iter().zip(fitted).all(|(a, b)| (a - b).abs() <= NEARLY * size))
        };
        summary.selection.walls.iter().enumerate().map(is_polynomial).collect()
    }

    pub fn values(&self, x: &Columns) -> Result<Vec<f64>> {
        let rows = self.smoother.new_rows(x, None)?;
        Ok(self.smoother.fit(&self.bandwidth, Some(&rows), &[Estimand::Mean])?.values.remove(0))
    }

    /// With the number of widened windows. A one-sided fit takes rows without `stamps` to be later
    /// than all of its own.
    pub fn predict(
        &self,
        x: &Columns,
        stamps: Option<&[usize]>,
    ) -> Result<(Predicted, Further, usize)> {
        let (smoother, bandwidth) = (&self.smoother, &self.bandwidth);
        job::plan(x.rows());
        let rows = smoother.new_rows(x, stamps.filter(|_| self.smoother.is_one_sided()))?;
        let Fits { mut values, widened, .. } =
            smoother.fit(bandwidth, Some(&rows), &self.estimands)?;
        let predicted =
            Predicted { values: values.remove(0), reach: smoother.reach(bandwidth, x, &rows)? };
        let further = self.further(Some((x, &rows)), &predicted.values, values)?;
        Ok((predicted, further, widened))
    }

    /// Around `means`, which are at new rows or else at the training rows.
    pub fn further(
        &self,
        at: Option<(&Columns, &NewRows)>,
        means: &[f64],
        derivatives: Vec<Vec<f64>>,
    ) -> Result<Further> {
        let (x, rows) = (at.map_or(&self.smoother.given().x, |at| at.0), at.map(|at| at.1));
        let prediction_interval =
            self.prediction_intervals.as_ref().map(|intervals| intervals.around(means, rows));
        let mut further = Further {
            derivatives,
            bands: self.bands.as_ref().map_or(Ok(Vec::new()), |bands| bands.at(rows))?,
            prediction_interval: prediction_interval.transpose()?.unwrap_or_default(),
        };
        let columns = self.smoother.data().continuous_columns();
        for (axis, &column) in columns.iter().enumerate() {
            if let Some(&Some(own)) = self.smoother.adaptations.get(column) {
                further.undo_adaptation((axis, columns.len()), own, x.column(column));
            }
        }
        if self.family != Family::Gaussian {
            further.undo_link(columns.len(), self.family, means);
        }
        Ok(further)
    }

    fn prepare_intervals(
        &mut self,
        summary: &mut Summary,
        wanted: Intervals,
        uniform: bool,
    ) -> Result<()> {
        let (smoother, bandwidth) = (&self.smoother, &self.bandwidth);
        let (data, level) = (smoother.data(), wanted.level);
        let known = summary.selection.process.as_ref().filter(|_| summary.selection.is_trend);
        let find = || {
            known.map_or_else(
                || bandwidth::error_process(smoother, bandwidth),
                |own| Ok(own.clone()),
            )
        };
        let (errors, process) = errors_for(data, wanted, find)?;
        (summary.errors, summary.process) = (errors, process);
        let process = summary.process.as_ref();
        if wanted.prediction {
            let serial = process.filter(|own| !own.is_independent());
            self.prediction_intervals =
                Some(PredictionIntervals::new(smoother, bandwidth, serial, level)?);
        }
        if let Some(errors) = errors {
            let bias_bandwidth = summary.bias_bandwidth.as_ref().unwrap_or(bandwidth);
            let request = BandRequest { bias_bandwidth, errors, process, level, uniform };
            self.bands = Some(Bands::new(smoother, bandwidth, &self.estimands, &request)?);
        }
        Ok(())
    }
}

/// The kind of errors for the bands, if any are wanted, and their process if any interval needs it.
pub(crate) fn errors_for(
    data: &Observations,
    wanted: Intervals,
    find: impl Fn() -> Result<ErrorProcess>,
) -> Result<(Option<ErrorKind>, Option<ErrorProcess>)> {
    let mut process = None;
    let is_serial = || Ok(!process.insert(find()?).is_independent());
    let suited = || ErrorKind::suited_to(data, is_serial);
    let kind = wanted.bands.then(|| wanted.errors.map_or_else(suited, Ok)).transpose()?;
    let is_needed = kind.is_some_and(|own| own.within_units(data) == ErrorKind::Hac)
        || (wanted.prediction && data.is_in_time_order() && data.rows() >= FEWEST_ROWS);
    Ok((kind, if is_needed && process.is_none() { Some(find()?) } else { process }))
}
