//! Kernel ridge with a linear part, as users fit it.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::KernelRidge;
use crate::base::data::{Columns, Observations, extent};
use crate::base::diagnostics::{NamedColumns, Predicted};
use crate::base::error::{Error, Result, require};
use crate::base::support::Reach;
use crate::estimators::data::{Data, Variable};
use crate::estimators::protocol::{
    Answer, Estimator, Fit, Model, Question, Saved, Wanted, merged, parse,
};
use crate::inference::{Level, LongRun, conformal_ends};
use crate::ridge::Function;
use crate::ridge::line::{self, LinedFit, Window, along};

#[derive(Deserialize)]
pub struct LinedRidge {
    /// Set once a fit has settled it.
    has_slopes: Option<bool>,
    #[serde(flatten)]
    ridge: KernelRidge,
}

/// What a fit has beside its kernel's function.
#[derive(Serialize, Deserialize)]
struct Line {
    slopes: Vec<f64>,
    /// From a prediction to the ends of its interval.
    ends: Option<[f64; 2]>,
}

struct Lined(Function, Line);

impl Line {
    fn intervals(&self, centres: &[f64]) -> NamedColumns {
        let names = ["pi_lower", "pi_upper"].into_iter();
        let moved = |end: f64| centres.iter().map(|centre| centre + end).collect();
        let ends = self.ends.into_iter().flatten();
        names.zip(ends).map(|(name, end)| (name.to_owned(), moved(end))).collect()
    }
}

impl Model for Lined {
    fn at(&self, question: &Question) -> Result<Answer> {
        let (Self(function, line), x) = (self, &question.x);
        let mut predicted = function.predict(x)?;
        let on_line = along(&line.slopes, &function.scaling.apply(x));
        predicted.values.iter_mut().zip(on_line).for_each(|(value, line)| *value += line);
        // A line crosses any gap, so only the regressors' ranges count.
        predicted.reach = Reach::of_rows(&function.range, x);
        let intervals = line.intervals(&predicted.values);
        Ok(predicted.followed_by(intervals).into())
    }
}

impl Estimator for LinedRidge {
    fn fit(&self, data: &Data, wanted: Wanted) -> Result<Fit> {
        let (data, intervals) = (&data.observations, self.ridge.intervals());
        let ridge = self.ridge.ridge(data.rows(), data.x.width());
        let fit = ridge.fit_with_line(data, self.has_slopes)?;
        let ends = intervals.prediction.then(|| ends(data, &fit, intervals.level)).transpose()?;
        let (line, part) = (Line { slopes: fit.slopes.clone(), ends }, &fit.kernel_part);
        let squares: Vec<f64> = fit.held_out.iter().map(|error| error * error).collect();
        let own = json!({
            "cv_method": "evidence",
            "cv_criterion": data.mean(&squares),
            "n_criterion_evaluations": fit.evaluations,
            "effective_df": fit.effective_df,
            "r_squared": fit.fitted.r_squared,
            "residual_autocorrelation": fit.fitted.residual_autocorrelation,
            "has_slopes": !line.slopes.is_empty(),
            "is_straight": fit.is_straight,
            "is_diagonal": false,
            "interval_ends": ends,
        });
        let stored = wanted.saved.then(|| part.stored()).transpose()?;
        let saved = stored.map(|stored| {
            let mut saved = self.ridge.save_function(&part.tuning, stored);
            saved.tuned["has_slopes"] = own["has_slopes"].clone();
            saved.parameters["line"] = json!(line);
            saved
        });
        let further = line.intervals(&fit.fitted.values);
        Ok(Fit {
            record: merged(KernelRidge::record(&part.tuning), own),
            model: Box::new(Lined(part.function.clone(), line)),
            columns: fit.fitted.followed_by(further),
            saved,
        })
    }

    fn restore(&self, variables: &[Variable], saved: &Saved) -> Result<Box<dyn Model>> {
        let line = parse(&saved.parameters["line"])?;
        let function = self.ridge.saved_function(variables, saved)?;
        let missing = Error::InvalidArgument("the model has no function");
        Ok(Box::new(Lined(function.ok_or(missing)?, line)))
    }
}

impl LinedRidge {
    /// `self` must have the tuned options of the first window.
    pub fn forecasts(
        &self,
        data: &Observations,
        new_rows: &Columns,
        windows: &[Window],
    ) -> Result<NamedColumns> {
        let ridge = self.ridge.ridge(data.rows(), data.x.width());
        require(ridge.alpha.is_some() && !ridge.tunes_gamma, "the model must have been tuned")?;
        let tuned = (ridge.kernel, ridge.alpha.unwrap_or_default(), self.has_slopes == Some(true));
        let values = line::forecasts(tuned, data, new_rows, windows)?;
        let of_window = |own: &Window| {
            let range = data.x.map(|_, x| <[f64; 2]>::from(extent(&x[own.rows.clone()])).to_vec());
            Reach::of_rows(&range, &new_rows.select(&Vec::from_iter(own.targets.clone())))
        };
        let reach = windows.iter().flat_map(of_window).collect();
        Ok(Predicted { values, reach }.followed_by(Vec::new()))
    }
}

/// Where errors overlap, a row's neighbours have told the fit much of its error, and the rows count
/// for fewer. The held-out errors are widened for both.
fn ends(data: &Observations, fit: &LinedFit, level: Level) -> Result<[f64; 2]> {
    const MOST_WIDENING: f64 = 1.5;
    let residuals = &fit.fitted.residuals;
    let persistence = LongRun::new(data, residuals).ratio(residuals);
    let widened = |(error, leverage): (&f64, &f64)| {
        error * (1.0 + (persistence - 1.0) * leverage).min(MOST_WIDENING)
    };
    let errors: Vec<f64> = fit.held_out.iter().zip(&fit.leverages).map(widened).collect();
    let critical = |freedom: f64| level.critical_value(freedom.max(3.0));
    let scale = critical(data.rows() as f64 / persistence) / critical(data.rows() as f64);
    Ok(conformal_ends(data, &errors, level)?.map(|end| scale * end))
}
