//! Kernel regression from end to end: the bandwidth, the fit, and all that was asked of it.

use serde::Deserialize;

use crate::base::data::{Columns, Observations};
use crate::base::diagnostics::{Fitted, NamedColumns, Predicted};
use crate::base::error::{Result, require_rows};
use crate::base::job;
use crate::inference::{ErrorKind, ErrorProcess, FEWEST_ROWS, Intervals};
use crate::local::bands::{Band, BandRequest, Bands, PredictionIntervals};
use crate::local::bandwidth::{self, Method, Selection};
use crate::local::smooth::{Estimand, Fits, Kernel, NewRows, Smoother, Spec, Whitening};

#[derive(Debug, Clone, Deserialize)]
pub struct KernelRegression {
    pub degree: usize,
    pub kernel: Kernel,
    #[serde(flatten)]
    pub method: Method,
    pub search_range: Option<(f64, f64)>,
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
    estimands: Vec<Estimand>,
    bands: Option<Bands>,
    prediction_intervals: Option<PredictionIntervals>,
}

/// The fit at the training rows, and how it came about.
pub struct Summary {
    pub selection: Selection,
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

/// What was asked for at some rows besides the mean.
pub struct Further {
    pub derivatives: Vec<Vec<f64>>,
    /// For the mean, then for each derivative.
    pub bands: Vec<Band>,
    pub prediction_interval: NamedColumns,
}

impl Further {
    /// `axes` has the names of the continuous regressors.
    pub fn into_columns(self, axes: &[String]) -> NamedColumns {
        let mut bands = self.bands.into_iter();
        let mut band = |prefix: &str| bands.next().map(|own| own.into_columns(prefix));
        let mut columns = band("").unwrap_or_default();
        columns.extend(self.prediction_interval);
        let of_order = |order| axes.iter().map(move |axis| format!("{order}_{axis}"));
        for (name, derivative) in ["d", "d2"].into_iter().flat_map(of_order).zip(self.derivatives) {
            columns.extend(band(&format!("{name}_")).unwrap_or_default());
            columns.push((name, derivative));
        }
        columns
    }
}

impl KernelRegression {
    /// With the derivatives at the training rows. A one-sided fit takes rows without `time_ranks`
    /// to be in time order.
    pub fn fit(
        &self,
        data: &Observations,
        time_ranks: Option<&[usize]>,
    ) -> Result<(Regression, Summary, Vec<Vec<f64>>)> {
        let smoother = self.smoother(data, time_ranks)?;
        let estimands = self.estimands(&smoother)?;
        job::plan(data.rows());

        let selection = bandwidth::select(&smoother, &self.method, self.search_range)?;
        let Fits { mut values, effective_df, widened } =
            smoother.fit(&selection.bandwidth, None, &estimands)?;
        let fitted = Fitted::new(data, values.remove(0));
        let chased_noise = matches!(self.method, Method::LeaveOneOut | Method::Generalized)
            && !smoother.is_one_sided()
            && bandwidth::chased_noise(&smoother, &selection.bandwidth)?;
        let correlation =
            smoother.sample.whitening.as_ref().map(|whitening| whitening.correlation.clone());
        let mut regression = Regression::new(smoother, selection.bandwidth.clone(), estimands);
        let mut summary = Summary {
            selection,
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

    /// The same regression, with no pass over the training rows unless it needs one.
    pub fn restore(&self, data: &Observations, time_ranks: Option<&[usize]>) -> Result<Regression> {
        match &self.method {
            Method::Fixed(bandwidth) if !self.intervals.are_wanted() => {
                let smoother = self.smoother(data, time_ranks)?;
                let estimands = self.estimands(&smoother)?;
                Ok(Regression::new(smoother, bandwidth.clone(), estimands))
            }
            _ => Ok(self.fit(data, time_ranks)?.0),
        }
    }

    /// The same model at a given bandwidth, and with given errors.
    pub(crate) fn settled(&self, bandwidth: &[f64], errors: ErrorKind) -> Self {
        let intervals = Intervals { errors: Some(errors), ..self.intervals };
        Self { method: Method::Fixed(bandwidth.to_vec()), intervals, ..self.clone() }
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
    fn new(smoother: Smoother, bandwidth: Vec<f64>, estimands: Vec<Estimand>) -> Self {
        Self { smoother, bandwidth, estimands, bands: None, prediction_intervals: None }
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
        let predicted = Predicted {
            values: values.remove(0),
            extrapolated: smoother.extrapolated(bandwidth, x, &rows)?,
        };
        let further = self.further(Some(&rows), &predicted.values, values)?;
        Ok((predicted, further, widened))
    }

    /// Around `means`, which are at new rows or else at the training rows.
    pub fn further(
        &self,
        rows: Option<&NewRows>,
        means: &[f64],
        derivatives: Vec<Vec<f64>>,
    ) -> Result<Further> {
        let prediction_interval =
            self.prediction_intervals.as_ref().map(|intervals| intervals.around(means, rows));
        Ok(Further {
            derivatives,
            bands: self.bands.as_ref().map_or(Ok(Vec::new()), |bands| bands.at(rows))?,
            prediction_interval: prediction_interval.transpose()?.unwrap_or_default(),
        })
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
            let request = BandRequest { errors, process, level, uniform };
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
