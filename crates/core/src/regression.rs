//! Kernel regression from end to end: the bandwidth, the fit, and all that was asked of it.

use crate::bands::{Band, BandRequest, Bands, PredictionIntervals};
use crate::bandwidth::{self, Method, Selection};
use crate::context::Context;
use crate::data::{Arrangement, Columns, Observations};
use crate::diagnostics::{Fitted, Predicted};
use crate::error::{Result, require_rows};
use crate::inference::{ErrorKind, Intervals};
use crate::smooth::{Estimand, Fits, Kernel, NewRows, Smoother, Spec, Whitening};

#[derive(Debug, Clone)]
pub struct KernelRegression {
    pub degree: usize,
    pub kernel: Kernel,
    pub method: Method,
    pub search_range: Option<(f64, f64)>,
    pub whiten: bool,
    /// To whiten by, in place of the data's own.
    pub correlation: Option<Vec<Vec<f64>>>,
    /// For a one-sided fit, each row's rank in time.
    pub stamps: Option<Vec<usize>>,
    /// Derivatives up to this order are estimated along each continuous regressor.
    pub derivative_order: usize,
    pub intervals: Intervals,
    pub uniform: bool,
}

pub struct Regression<'a> {
    smoother: Smoother<'a>,
    estimands: Vec<Estimand>,
    bands: Option<Bands<'a>>,
    prediction_intervals: Option<PredictionIntervals<'a>>,
    derivatives: Vec<Vec<f64>>,
    pub summary: Summary,
}

/// The fit at the training rows, and how it came about.
#[derive(Clone)]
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
}

/// What was asked for at some rows besides the mean.
pub struct Further {
    pub derivatives: Vec<Vec<f64>>,
    /// For the mean, then for each derivative.
    pub bands: Vec<Band>,
    pub prediction_interval: Option<[Vec<f64>; 2]>,
}

impl Further {
    /// The mean's band and the prediction interval, then each derivative with its band.
    pub fn into_columns(self) -> Vec<Vec<f64>> {
        let mut bands = self.bands.into_iter().map(Band::into_columns);
        let mut columns = bands.next().unwrap_or_default();
        columns.extend(self.prediction_interval.into_iter().flatten());
        for derivative in self.derivatives {
            columns.extend([derivative].into_iter().chain(bands.next().unwrap_or_default()));
        }
        columns
    }
}

impl KernelRegression {
    pub fn fit<'a>(&self, data: &'a Observations, context: &'a Context) -> Result<Regression<'a>> {
        let smoother = Smoother::new(data, self.spec(data)?, context)?;
        let axes = data.continuous_columns().len();
        let derivatives = (1..=self.derivative_order)
            .flat_map(|order| (0..axes).map(move |axis| Estimand::Derivative { axis, order }));
        let estimands: Vec<Estimand> = [Estimand::Mean].into_iter().chain(derivatives).collect();
        smoother.check_estimands(&estimands)?;
        context.plan(data.rows());

        let selection = bandwidth::select(&smoother, &self.method, self.search_range)?;
        let Fits { mut values, effective_df, widened } =
            smoother.fit(&selection.bandwidth, None, &estimands)?;
        let fitted = Fitted::new(data, values.remove(0));
        let chased_noise = matches!(self.method, Method::LeaveOneOut | Method::Generalized)
            && !smoother.is_one_sided()
            && bandwidth::chased_noise(&smoother, &selection.bandwidth, &fitted, effective_df)?;
        let correlation =
            smoother.sample.whitening.as_ref().map(|whitening| whitening.correlation.clone());
        let summary = Summary {
            selection,
            fitted,
            effective_df,
            widened,
            correlation,
            chased_noise,
            errors: None,
        };
        let mut regression = Regression {
            smoother,
            estimands,
            bands: None,
            prediction_intervals: None,
            derivatives: values,
            summary,
        };
        regression.prepare_intervals(self.intervals, self.uniform)?;
        Ok(regression)
    }

    fn spec(&self, data: &Observations) -> Result<Spec> {
        let whiten = || {
            let shape = match &self.method {
                Method::Fixed(bandwidth) => bandwidth.clone(),
                Method::Silverman => bandwidth::silverman(data, self.kernel),
                _ => bandwidth::scott_reference(data, self.kernel),
            };
            Whitening::new(data, &shape, self.correlation.clone())
        };
        require_rows(data.rows(), 2)?;
        let whitening = self.whiten.then(whiten).transpose()?;
        Ok(Spec {
            degree: self.degree,
            kernel: self.kernel,
            whitening,
            stamps: self.stamps.clone(),
        })
    }
}

/// The bandwidth that suits all of these samples best, each counting by its weight. The models
/// differ only in their stamps.
pub fn common_bandwidth(
    samples: &[(KernelRegression, Observations, f64)],
    context: &Context,
) -> Result<Selection> {
    let smoothers = samples.iter().map(|(model, data, weight)| {
        Ok((Smoother::new(data, model.spec(data)?, context)?, *weight))
    });
    let smoothers = bandwidth::those_able(smoothers.collect())?;
    bandwidth::select_common(&smoothers, &samples[0].0.method, samples[0].0.search_range)
}

impl Regression<'_> {
    pub fn at_training_rows(&self) -> Result<Further> {
        self.further(None, &self.summary.fitted.values, self.derivatives.clone())
    }

    /// With the number of widened windows. A one-sided fit takes rows without `stamps` to be later
    /// than all of its own.
    pub fn predict(
        &self,
        x: &Columns,
        stamps: Option<&[usize]>,
    ) -> Result<(Predicted, Further, usize)> {
        let (smoother, bandwidth) = (&self.smoother, &self.summary.selection.bandwidth);
        let rows = smoother.new_rows(x, stamps)?;
        let Fits { mut values, widened, .. } =
            smoother.fit(bandwidth, Some(&rows), &self.estimands)?;
        let predicted = Predicted {
            values: values.remove(0),
            extrapolated: smoother.extrapolated(bandwidth, x, &rows)?,
        };
        let further = self.further(Some(&rows), &predicted.values, values)?;
        Ok((predicted, further, widened))
    }

    fn further(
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
            prediction_interval: prediction_interval.transpose()?,
        })
    }

    fn prepare_intervals(&mut self, wanted: Intervals, uniform: bool) -> Result<()> {
        let (smoother, summary) = (&self.smoother, &mut self.summary);
        let bandwidth = &summary.selection.bandwidth;
        let process = match wanted.prediction || (wanted.bands && wanted.errors.is_none()) {
            true => bandwidth::serial_correlation(
                smoother,
                bandwidth,
                &summary.fitted,
                summary.effective_df,
            )?,
            false => None,
        };
        let (process, level) = (process.as_ref(), wanted.level);
        if wanted.prediction {
            self.prediction_intervals =
                Some(PredictionIntervals::new(smoother, bandwidth, process, level)?);
        }
        if wanted.bands {
            let errors = *summary.errors.insert(wanted.errors.unwrap_or(
                match smoother.data().arrangement {
                    Arrangement::Clustered => ErrorKind::Cluster,
                    _ if process.is_some() => ErrorKind::Hac,
                    _ => ErrorKind::Robust,
                },
            ));
            let request = BandRequest { errors, process, level, uniform };
            self.bands = Some(Bands::new(smoother, bandwidth, &self.estimands, &request)?);
        }
        Ok(())
    }
}
