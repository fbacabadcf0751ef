//! Fixed effects and controls, for any model that is `Smoothing`.
//!
//! They are solved for jointly with the curve. The model itself is then fitted to y net of them,
//! which gives that same curve with all its own columns, and it never learns that they exist.

pub(super) mod averaging;
mod bands;
pub(super) mod factors;
mod identify;
pub(super) mod local;
mod model;
pub(super) mod nuisance;
pub(super) mod penalized;
pub(super) mod setting;
pub(super) mod smoothing;
pub(super) mod solve;
mod spread;
pub(super) mod stencil;
mod tuning;

use averaging::Averaging;
use bands::Bands;
use model::{Beside, Kept};
use serde::Deserialize;
use serde_json::{Value, json};
use setting::{Setting, Widths};
use smoothing::{Left, Named, Purpose};
use solve::{FOR_ESTIMATES, Joint, ROUGHLY, Solution};
use tuning::Tuning;

use super::data::{Data, Variable};
use super::linear::terms::{Term, difference, first_columns, origin, weights_of};
use super::linear::{DRIFTING, Sandwich, variance_left};
use super::protocol::{Fit, Model, Saved, Wanted, merged, parse};
use crate::base::diagnostics::{Fitted, column_of};
use crate::base::error::{Error, Result};
use crate::inference::{ErrorKind, Family, Intervals};
use crate::linalg::orthogonal::Orthogonal;
use crate::selection::scoring::{Settled, settle};

/// The entries of a record that tell of the search for its tuning.
const OF_SEARCH: [&str; 19] = [
    "n_binned_evaluations",
    "block",
    "search_range",
    "boundary_sides",
    "bandwidth_at_boundary",
    "polynomial_in",
    "n_criterion_evaluations",
    "curve",
    "n_set_aside",
    "dependence",
    "has_hidden_errors",
    "is_restrained",
    "is_wandering",
    "chased_noise",
    "cv_method",
    "alpha_boundary_side",
    "gamma_boundary_side",
    "lambda_boundary_side",
    "sigma2_boundary_side",
];

pub(super) struct Jointly {
    model: Named,
    options: Options,
    widths: Widths,
    /// Whether the controls are the terms of a partially linear model.
    is_partial: bool,
}

#[derive(Clone, Copy, Deserialize)]
struct Options {
    family: Family,
    #[serde(flatten)]
    intervals: Intervals,
    #[serde(default)]
    uniform: bool,
}

impl Jointly {
    pub fn new(model: &Named, widths: Widths) -> Result<Self> {
        let (is_partial, options) = (model.name == "partial-linear", parse(&model.options)?);
        let mut model = model.bare();
        if is_partial {
            model =
                Named { name: "smooth".to_owned(), ..model.with(&json!({"serves_slopes": true})) };
        }
        Ok(Self { model, options, widths, is_partial })
    }

    /// With its last working problem, and the errors of that if they are wanted or were needed.
    pub fn fit(
        &self,
        sample: &Data,
        wanted: Wanted,
        wants_errors: bool,
    ) -> Result<(Fit, Setting, Option<Sandwich>)> {
        let (observed, Options { family, intervals, .. }) = (&sample.observations, self.options);
        let mut setting = Setting::new(self.model.clone(), self.widths, observed, Left::ALL)?;
        let (left, shares) = identify::identify(&setting)?;
        setting.left = left;
        observed.check_response_varies()?;
        let Settled { working, choice, has_converged } =
            settle(family, observed, &Tuning { setting: &setting, sample })?;
        let setting = setting.on(&working.data, working.information)?.with(&choice.tuned);
        let (data, joint) = (&setting.data, setting.joint(Purpose::Fit)?);
        let (solution, smoothing) = (joint.solve()?, setting.model.smoothing()?);
        let (net, own) = (solution.with_mean(), setting.own()?);
        let intercept = joint.operator.level(&solution.net).map(|own| own + solution.mean);
        let options = merged(
            smoothing.reweighted(setting.information.recip()),
            json!({"intercept": intercept}),
        );
        let rows = sample.with_rows(own.with_y(net.clone()));
        let Fit { mut record, mut columns, model, saved } =
            setting.model.with(&options).estimator()?.fit(&rows, wanted)?;

        let terms = &setting.nuisance.places.terms;
        let df = record["effective_df"].as_f64().unwrap_or(0.0) + terms.len() as f64;
        let residuals = column_of(&columns, "residual").unwrap_or_default().to_vec();
        let is_needed = wants_errors || intervals.bands || !terms.is_empty();
        let errors =
            is_needed.then(|| setting.errors(&residuals, df, intervals.errors)).transpose()?;
        for key in OF_SEARCH.into_iter().filter(|&key| choice.record.get(key).is_some()) {
            record[key] = choice.record[key].clone();
        }
        let mut shares: Vec<(String, f64)> =
            shares.iter().map(|(term, own)| (term.name(&sample.variables), *own)).collect();
        if let Some(errors) = errors.as_ref().filter(|_| !terms.is_empty()) {
            let (table, left) =
                self.coefficients((&setting, &joint, &solution), errors, &sample.variables)?;
            record["coefficients"] = table;
            shares.extend(terms.iter().map(|term| term.name(&sample.variables)).zip(left));
        }
        let (fitted, absorbed) =
            (Fitted::new(data, difference(&data.y, &residuals)), setting.nuisance.freedom().0);
        let criterion = record["cv_criterion"].as_f64().map(|own| working.deviance(own));
        let whole = json!({
            "r_squared": fitted.r_squared,
            "effective_df": df,
            "absorbed_df": absorbed,
            "cv_criterion": criterion,
            "se_type": errors.as_ref().map(|own| own.kind),
            "variance_left": Value::from_iter(shares),
            "has_no_curve": left.has_no_curve,
            "is_separated": !has_converged && choice.drift > DRIFTING,
            "bands_exact": true,
        });
        let record = merged(merged(record, smoothing.reweighted(1.0)), whole);

        let kept = Kept {
            width: self.widths.own,
            range: first_columns(&data.x, self.widths.of_controls().end)?.range(),
            averaging: Averaging::new(family, observed, &difference(&data.y, &net)),
            reported: smoothing.reported(&own, &sample.variables),
            origin: self.is_partial.then(|| origin(terms, &solution.shift.slopes)),
            widening: ((data.rows() as f64 + absorbed) / (data.rows() as f64 - absorbed)).sqrt(),
            places: setting.nuisance.places.clone(),
            shift: solution.shift,
            information: setting.information,
            options,
            left,
        };
        let saved = saved.map(|own| {
            let tuned = merged(own.tuned.clone(), smoothing.reweighted(1.0));
            let mut saved = if intervals.bands {
                Saved::of_rows(data, true, tuned)
            } else {
                Saved { tuned, ..own }
            };
            saved.parameters["beside"] = json!(kept);
            saved.parameters["errors"] = json!(errors.as_ref().map(|own| own.kind));
            saved
        });
        let mut model = self.beside(model, kept, &setting, errors.as_ref())?;
        model.complete(&data.x, "fitted", &mut columns, wanted.further_columns)?;
        if family == Family::Gaussian {
            columns.push(("net_y".to_owned(), net));
        }
        if self.model.name == "krls" && !intervals.bands {
            model.errors = errors.clone().map(|errors| (setting.clone(), errors, intervals.level));
        }
        Ok((Fit { record, columns, model: Box::new(model), saved }, setting, errors))
    }

    fn beside(
        &self,
        curve: Box<dyn Model>,
        kept: Kept,
        setting: &Setting,
        errors: Option<&Sandwich>,
    ) -> Result<Beside> {
        let Options { intervals, uniform, .. } = self.options;
        let bands = |errors| {
            Bands::new(
                setting,
                errors,
                (&kept.reported, &kept.averaging),
                (intervals.level, uniform),
            )
        };
        let bands = errors.filter(|_| intervals.bands).map(bands).transpose()?;
        Ok(Beside { curve, kept, bands, errors: None })
    }

    /// The table, and the share of each term's variance that is left. A penalty on the curve biases
    /// the slopes, so their intervals are then about those of a gentler fit.
    fn coefficients(
        &self,
        (setting, joint, solution): (&Setting, &Joint, &Solution),
        errors: &Sandwich,
        variables: &[Variable],
    ) -> Result<(Value, Vec<f64>)> {
        let (data, terms) = (&setting.data, &setting.nuisance.places.terms);
        let (slopes, level) = (&solution.shift.slopes, self.options.intervals.level);
        let weights: Vec<Vec<f64>> =
            joint.of_slopes(terms.len(), ROUGHLY)?.iter().map(|own| data.weighted(own)).collect();
        let gentler = match setting.model.smoothing()?.is_penalized() {
            true => setting
                .joint(Purpose::Averages { was_chosen: true })?
                .of_slopes(terms.len(), FOR_ESTIMATES)?,
            false => Vec::new(),
        };
        let row = |(place, term): (usize, &Term)| {
            let estimated = |estimate, weights: &[f64]| {
                errors.coefficient(estimate, weights, level).scaled(term.unit.recip())
            };
            let own = estimated(slopes[place], &weights[place]);
            let mut row = merged(json!({"term": term.name(variables)}), json!(own));
            if let Some(representer) = gentler.get(place) {
                let debiased = estimated(
                    slopes[place] + data.inner(representer, &solution.net),
                    &data.weighted(representer),
                );
                row = merged(row, debiased.as_correction_of(own.estimate, own.se));
            }
            row
        };
        let raw =
            Orthogonal::new(weights_of(data), terms.iter().map(|term| term.at(&data.x)).collect());
        Ok((terms.iter().enumerate().map(row).collect(), variance_left(data, &raw, &weights)))
    }

    /// Bands need the joint fit again, from all the rows.
    pub fn restore(&self, variables: &[Variable], saved: &Saved) -> Result<Box<dyn Model>> {
        let kept: Kept = parse(&saved.parameters["beside"])?;
        let own = variables
            .get(..self.widths.own)
            .ok_or(Error::InvalidArgument("a regressor is missing"))?;
        let estimator = self.model.with(&kept.options).estimator()?;
        if !self.options.intervals.bands {
            let curve = estimator.restore(own, saved)?;
            return Ok(Box::new(Beside { curve, kept, bands: None, errors: None }));
        }
        let data = saved.observations(variables)?;
        let setting = Setting::new(self.model.clone(), self.widths, &data, kept.left)?
            .on(&data, kept.information)?;
        let net = difference(&data.y, &kept.places.apply_one(&kept.shift, &data.x)?);
        let rows = Data::new(setting.own()?.with_y(net), own.to_vec());
        let fit = estimator.fit(&rows, Wanted { further_columns: false, saved: false })?;
        let df =
            fit.record["effective_df"].as_f64().unwrap_or(0.0) + kept.places.terms.len() as f64;
        let kind: Option<ErrorKind> = parse(&saved.parameters["errors"])?;
        let errors =
            setting.errors(column_of(&fit.columns, "residual").unwrap_or_default(), df, kind)?;
        Ok(Box::new(self.beside(fit.model, kept, &setting, Some(&errors))?))
    }
}
