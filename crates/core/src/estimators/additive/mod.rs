//! The additive model: a constant, plus a curve or a set of levels for each regressor.
//!
//! One pass over the rows for each pair of terms gives the `tables`. The `search` for bandwidths and
//! the backfitting `system` work on those alone. Controls are further terms, and fixed effects are
//! taken out of the tables, so both have their say in the bandwidths.

mod axis;
mod bands;
mod basis;
mod errors;
mod identify;
mod model;
mod operator;
mod search;
mod system;
mod tables;
mod tuning;

use std::sync::Arc;

use axis::{Axis, Shape, total};
use bands::{Band, Covariance, with_leverage};
use errors::{bias_bandwidths, coefficients, df_in_time, errors_of, solver_at};
use model::{Bands, Sum, Terms};
pub(super) use operator::Tuned;
use rayon::prelude::*;
use search::Search;
use serde::Deserialize;
use serde_json::{Value, json};
use system::{Solution, Solver};
use tables::Tables;
use tuning::Tuning;

use super::data::{Data, Variable, numbered};
use super::joint::averaging::Averaging;
use super::joint::setting::{Setting, Widths};
use super::joint::smoothing::{Left, Named};
use super::linear::Sandwich;
use super::linear::terms::{difference, smoothed_part};
use super::protocol::{Estimator, Fit, Model, Saved, Wanted, parse};
use crate::base::data::Observations;
use crate::base::diagnostics::Fitted;
use crate::base::error::{Result, is_positive, require, require_rows};
use crate::base::support::Gaps;
use crate::inference::operator::Block;
use crate::inference::{Autoregression, Family, Intervals};
use crate::selection::scoring::{Settled, settle};
use crate::selection::sharing;

pub(super) const NAME: &str = "additive";

#[derive(Deserialize)]
pub(super) struct Additive {
    degree: usize,
    family: Family,
    /// One for each of its own regressors.
    bandwidth: Option<Vec<f64>>,
    n_controls: usize,
    n_absorbed: usize,
    #[serde(flatten)]
    intervals: Intervals,
}

impl Estimator for Additive {
    fn fit(&self, sample: &Data, wanted: Wanted) -> Result<Fit> {
        let (observed, variables) = (&sample.observations, &sample.variables);
        let (own, all) = self.widths(variables.len())?;
        require_rows(observed.rows(), all + 3)?;
        smoothed_part(observed, all)?.check_regressors_vary()?;
        observed.check_response_varies()?;
        let model = Named { name: NAME.to_owned(), options: Value::Null };
        let setting = Setting::new(model, Widths { own: all, controls: 0 }, observed, Left::ALL)?;
        let (axes, tables) = self.tabulated(&setting, own)?;
        identify::check(&tables, &axes, self.degree)?;

        let search = Search::new(&axes, self.degree, self.bandwidth.as_deref(), &tables)?;
        let tuning = Tuning { setting: &setting, tables, search };
        let Settled { working, choice, has_converged } = settle(self.family, observed, &tuning)?;
        let is_separated = !has_converged && choice.is_separated(&axes)?;
        let (setting, tables) = tuning.on(&working)?;
        let solver = tuning.search.system(&tables, &choice.rungs)?.solver()?;
        let (solution, bandwidths) = (solver.solve()?, tuning.search.bandwidths(&choice.rungs));
        let narrower = bias_bandwidths(observed, &axes, &bandwidths);
        let mut terms = self.terms(sample, &axes, &tables, &solution.heights)?;

        let data = &setting.data;
        let fitted = Fitted::new(data, difference(&data.y, &solution.residuals));
        let free = (tables.free_rows() + 1.0 - solution.whole_df()) / data.rows() as f64;
        let error = data.inner(&fitted.residuals, &fitted.residuals) / data.rows() as f64;
        let adaptations = Vec::from_iter(axes[..own].iter().map(|it| it.adaptation));
        let mut record = json!({
            "bandwidth": bandwidths[..own],
            "bias_bandwidth": narrower[..own],
            "adaptation": Some(&adaptations).filter(|it| it.iter().any(Option::is_some)),
            "term_df": solution.df[..own],
            "effective_df": solution.whole_df(),
            "absorbed_df": setting.nuisance.freedom().0,
            "cv_criterion": working.deviance(error / (free * free)),
            "n_criterion_evaluations": choice.trials,
            "r_squared": fitted.r_squared,
            "residual_autocorrelation": fitted.residual_autocorrelation,
            "constant": terms.sum.constant,
            "is_separated": is_separated,
            "se_type": null,
        });
        let has_estimates = self.intervals.bands || axes.iter().any(|it| it.shape != Shape::Curve);
        let is_examined = has_estimates || (self.bandwidth.is_none() && data.is_in_time_order());
        let errors =
            || errors_of(&setting, &solution.residuals, &solution.df, self.intervals.errors);
        let errors = is_examined.then(errors).transpose()?;
        record["dependence"] = errors.as_ref().map_or(Value::Null, dependence);
        if let Some(errors) = errors.filter(|_| has_estimates) {
            let solvers = [&solver, &solver_at(&tables, &axes, self.degree, &narrower)?];
            let of_term = |it| {
                coefficients(
                    (it, &axes[it], &variables[it]),
                    solvers,
                    &errors,
                    self.intervals.level,
                )
            };
            let each = (0..all).map(of_term).collect::<Result<Vec<_>>>()?;
            record["contrasts"] = each[..own].concat().into();
            record["coefficients"] = each[own..].concat().into();
            record["se_type"] = json!(errors.kind);
            let bands = || self.bands(&setting, &axes[..own], solvers, (&solution, &errors));
            terms.bands = self.intervals.bands.then(bands).transpose()?;
        }

        let further = terms.columns(&data.x, &tables.rows, wanted.further_columns)?.1;
        let saved = wanted.saved.then(|| Saved {
            tuned: json!({
                "bandwidth": bandwidths[..own],
                "bias_bandwidth": narrower[..own],
                "axes": axes[..own],
                "df_in_time": df_in_time(data, &solution.df),
            }),
            parameters: json!({"terms": terms}),
            rows: numbered("knots", terms.padded_knots().iter().map(Vec::as_slice)),
        });
        Ok(Fit { record, columns: fitted.followed_by(further), model: Box::new(terms), saved })
    }

    fn restore(&self, variables: &[Variable], saved: &Saved) -> Result<Box<dyn Model>> {
        let mut knots = saved.numbered("knots", self.widths(variables.len())?.1)?;
        knots.iter_mut().for_each(Vec::dedup);
        Ok(Box::new(Terms { knots, ..parse(&saved.parameters["terms"])? }.checked()?))
    }

    fn shared_column(&self, data: &Observations) -> Option<usize> {
        self.intervals.errors.is_none().then(|| sharing::shared_column(data, data.x.width()))?
    }

    fn keeps_to_range(&self) -> bool {
        true
    }
}

impl Additive {
    /// Of its own terms, and of those with the controls.
    fn widths(&self, regressors: usize) -> Result<(usize, usize)> {
        let all = regressors.saturating_sub(self.n_absorbed);
        let own = all.saturating_sub(self.n_controls);
        require(own > 0, "at least one regressor is needed")?;
        require((1..=3).contains(&self.degree), "the degree must be from 1 to 3")?;
        let is_whole = self.bandwidth.as_ref().is_none_or(|given| given.len() == own);
        require(is_whole, "each regressor needs one bandwidth")?;
        Ok((own, all))
    }

    fn tabulated(&self, setting: &Setting, own: usize) -> Result<(Vec<Axis>, Arc<Tables>)> {
        let axis = |column: usize| {
            let given = self.bandwidth.as_ref().and_then(|all| all.get(column).copied());
            let (axis, rows) = Axis::new(&setting.data, column, column < own, given)?;
            let is_usable = axis.shape != Shape::Curve || given.is_none_or(is_positive);
            require(is_usable, "a bandwidth must be positive").map(|()| (axis, rows))
        };
        let (axes, rows): (Vec<_>, Vec<_>) =
            (0..setting.widths.own).into_par_iter().map(axis).collect::<Result<_>>()?;
        Ok((axes, Tables::new(&setting.data, &Arc::new(rows), &setting.nuisance)?))
    }

    fn terms(
        &self,
        sample: &Data,
        axes: &[Axis],
        tables: &Tables,
        heights: &Block,
    ) -> Result<Terms> {
        let own = axes.len() - self.n_controls;
        let (sum, rest) = sum_of(tables, heights.clone());
        let of_controls = match self.n_controls {
            0 => vec![0.0; rest.len()],
            _ => total(&tables.rows[own..], &heights[own..]),
        };
        Ok(Terms {
            names: sample.variables[..own].iter().map(|it| it.name.clone()).collect(),
            knots: axes.iter().map(|it| it.knots.clone()).collect(),
            effects: (tables.effects.places.clone(), tables.effects.fit(&rest)?.0),
            averaging: Averaging::new(self.family, &sample.observations, &of_controls),
            gaps: Gaps::joined(axes.iter().map(|it| it.gaps.clone())),
            bands: None,
            sum,
        })
    }

    fn bands(
        &self,
        setting: &Setting,
        axes: &[Axis],
        [own, gentle]: [&Solver; 2],
        (solution, first): (&Solution, &Sandwich),
    ) -> Result<Bands> {
        let (errors, level) = (with_leverage(setting, own, solution, first)?, self.intervals.level);
        let both = [Covariance::new(own, &errors)?, Covariance::new(gentle, &errors)?];
        let band = |term| Band::new(term, (gentle, &both), &errors, level);
        Ok(Bands {
            debiased: sum_of(&own.tables, gentle.fit(&own.tables.of_y)).0,
            each: axes.iter().enumerate().map(band).collect::<Result<_>>()?,
            covariances: (self.n_absorbed == 0).then_some(both),
            least_critical: level.critical_value(errors.least_freedom().max(1.0)),
        })
    }
}

/// With what the terms leave of y.
fn sum_of(tables: &Tables, heights: Block) -> (Sum, Vec<f64>) {
    let rest = difference(&tables.data.y, &total(&tables.rows, &heights));
    (Sum { constant: tables.data.mean(&rest), heights }, rest)
}

fn dependence(errors: &Sandwich) -> Value {
    match (&errors.errors.process, &errors.process) {
        (Some(process), _) if !process.is_independent() => process.autoregression().described(),
        (None, None) => Value::Null,
        _ => Autoregression::default().described(),
    }
}
