//! Kernel ridge as users fit it.

mod lined;
mod options;
mod saved;

use std::sync::Arc;

use faer::Mat;
pub use lined::LinedRidge;
pub use options::KernelRidge;
pub(super) use options::{Criterion, KernelName, Solving};
use serde_json::{Value, json};

use super::data::{Data, Variable};
use super::protocol::{Answer, Estimator, Fit, Model, Question, Saved, Wanted, merged};
use crate::base::data::{Columns, Observations};
use crate::base::diagnostics::{NamedColumns, Predicted};
use crate::base::error::Result;
use crate::base::support::Reach;
use crate::ridge::parts::Frame;
use crate::ridge::{Function, Inference, RidgeFit, RowColumns, Tuning};

/// A fitted function, with what its intervals need. Without them, the solver is not kept.
pub(super) struct Predictor {
    pub function: Function,
    pub further: Option<RowColumns>,
}

impl Predictor {
    pub fn columns(&self, x: &Columns, further: Option<&RowColumns>) -> Result<NamedColumns> {
        let predicted = self.function.predict(x)?;
        let further = further.or(self.further.as_ref()).map(|own| own.at(x, &predicted));
        Ok(predicted.followed_by(further.transpose()?.unwrap_or_default()))
    }
}

impl Model for Predictor {
    fn at(&self, question: &Question) -> Result<Answer> {
        self.columns(&question.x, None).map(Answer::from)
    }
}

/// A fit with all that ridge and KRLS make of it.
pub(super) struct Solved {
    pub fit: Arc<RidgeFit>,
    pub inference: Option<Arc<Inference>>,
    pub predictor: Predictor,
}

impl KernelRidge {
    /// `wants_errors` asks for a model of the errors even without bands.
    pub(super) fn solve(&self, data: &Observations, wants_errors: bool) -> Result<Solved> {
        let (mut ridge, intervals) = (self.ridge(data.rows(), data.x.width()), self.intervals());
        ridge.wants_errors |= wants_errors;
        let fit = Arc::new(match self.solving.intercept {
            Some(level) => ridge.fit_about(data, level)?,
            None => ridge.fit(data)?,
        });
        let inference = ridge.wants_errors.then(|| Inference::new(&fit, intervals.errors));
        let inference = inference.transpose()?.map(Arc::new);
        let further = self
            .has_further_columns()
            .then(|| RowColumns::new(&fit, inference.as_ref(), intervals, self.posterior_sd));
        let predictor = Predictor { function: fit.function.clone(), further: further.transpose()? };
        Ok(Solved { fit, inference, predictor })
    }

    /// The record and the saved form of a fit in parts, from the sums of its folds.
    pub fn solve_parts(
        &self,
        frame: &Frame,
        folds: &[Mat<f64>],
        block: Option<usize>,
    ) -> Result<(Value, Saved)> {
        let (coefficients, tuning) = frame.solve(folds, block)?;
        Ok((Self::record(&tuning), self.save_function(&tuning, frame.stored(coefficients)?)))
    }

    fn record(tuning: &Tuning) -> Value {
        json!({
            "gamma": tuning.kernel.gamma(),
            "gamma_boundary_side": tuning.gamma_wall,
            "alpha": tuning.penalty,
            "alpha_boundary_side": tuning.alpha_wall,
            "cv_method": if tuning.by_likelihood { "likelihood" } else { tuning.holdout.name() },
            "block": tuning.holdout.block(),
            "cv_criterion": tuning.criterion,
            "cv_criterion_exact": tuning.is_criterion_exact,
            "n_criterion_evaluations": tuning.evaluations,
            "effective_df": tuning.effective_df,
            "effective_df_exact": tuning.is_df_exact,
            "solver": tuning.solver,
            "n_landmarks_used": tuning.landmarks,
            "bands_exact": true,
            "se_type": null,
        })
    }

    /// The record and the columns at the training rows.
    pub(super) fn describe(
        &self,
        solved: &Solved,
        data: &Observations,
        wanted: Wanted,
    ) -> Result<(Value, NamedColumns)> {
        let (fit, further) = (&solved.fit, solved.predictor.further.as_ref());
        let at_rows = further.filter(|_| wanted.further_columns);
        let known = || Predicted {
            values: fit.fitted.values.clone(),
            reach: vec![Reach::Inside; data.rows()],
        };
        let at_rows = at_rows.map(|further| further.at(&data.x, &known())).transpose()?;
        let mut columns = fit.fitted.clone().followed_by(at_rows.unwrap_or_default());
        let mut own = json!({
            "r_squared": fit.fitted.r_squared,
            "residual_autocorrelation": fit.fitted.residual_autocorrelation,
            "bands_exact": further.is_none_or(RowColumns::is_exact),
            "se_type": solved.inference.as_ref().map(|inference| inference.kind()),
            "memory_forecast": fit.memory_forecast(),
            "is_diagonal": self.raw && fit.is_nearly_diagonal(),
        });
        match self.solving.rff_features {
            Some(_) => own["coef"] = json!(fit.coefficients()),
            None => columns.push(("dual_coef".to_owned(), fit.coefficients())),
        }
        Ok((merged(Self::record(&fit.tuning), own), columns))
    }
}

impl Estimator for KernelRidge {
    fn fit(&self, data: &Data, wanted: Wanted) -> Result<Fit> {
        let solved = self.solve(&data.observations, false)?;
        let (record, columns) = self.describe(&solved, &data.observations, wanted)?;
        let saved = wanted.saved.then(|| self.save(&solved.fit, &data.observations)).transpose()?;
        Ok(Fit { record, columns, model: Box::new(solved.predictor), saved })
    }

    fn restore(&self, variables: &[Variable], saved: &Saved) -> Result<Box<dyn Model>> {
        Ok(Box::new(self.restored(variables, saved, false)?))
    }
}
