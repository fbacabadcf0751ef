//! Tunes a curve beside an unpenalized part.
//!
//! The model's own selector sees y net of that part, as a flexible first fit estimates it. Where
//! fixed effects take most of a regressor's variance, the noise of that fit passes for signal, so
//! the default then also tries stiffer fits, and judges each as a whole.

use serde_json::{Value, json};

use super::setting::Setting;
use super::smoothing::Purpose;
use super::solve::{FOR_A_START, ROUGHLY, Solution};
use crate::base::data::Observations;
use crate::base::error::{Error, Result};
use crate::base::random::Random;
use crate::estimators::data::Data;
use crate::estimators::linear::terms::difference;
use crate::estimators::protocol::{Wanted, merged};
use crate::inference::operator::{Block, less, of_one};
use crate::selection::default_block;
use crate::selection::scoring::{Scored, Working};

/// The selector's choice stands if this share of every regressor's variance is left, and it spends
/// at most this share of the rows that are.
const AMPLE: f64 = 0.3;
const FRUGAL: f64 = 0.1;
/// Cross-validation charges 2 for a degree of freedom. As in the smoother's default, prudence adds to it.
const COST_OF_FREEDOM: f64 = 2.5;
/// The search ends at a fit that is worse than the best by so many variances of one row.
const HOPELESS: f64 = 20.0;
/// The draws of noise have at most so many values in all.
const PROBED_VALUES: usize = 200_000;

pub(super) struct Tuning<'a> {
    /// On the observed rows, with the options as they were given.
    pub setting: &'a Setting,
    pub sample: &'a Data,
}

pub(super) struct Choice {
    pub tuned: Value,
    /// Of the selector's fit, if there was one.
    pub record: Value,
    slopes: Vec<f64>,
    /// The largest change in a standardized slope at the last step of scoring.
    pub drift: f64,
}

impl Choice {
    fn new(tuned: Value, record: Value) -> Self {
        Self { tuned, record, slopes: Vec::new(), drift: 0.0 }
    }
}

impl Scored for Tuning<'_> {
    type Choice = Choice;

    fn pilot(&self) -> Option<Choice> {
        let tuned = self.first().ok()?.unwrap_or(json!({}));
        Some(Choice::new(tuned, Value::Null))
    }

    fn choose(&self, working: &Working, last: Option<Choice>) -> Result<Choice> {
        let Some(first) = self.first()? else {
            return Ok(Choice::new(json!({}), Value::Null));
        };
        let setting = self.setting.on(&working.data, working.information)?;
        let start = last.map_or(first, |own| own.tuned);
        let net = setting.with(&start).joint(Purpose::Fit)?.solve_to(FOR_A_START)?;
        let rows = self.sample.with_rows(setting.own()?.with_y(net.with_mean()));
        let (open, smoothing) = (&setting.model, setting.model.smoothing()?);
        let selector = open.with(&smoothing.reweighted(working.information.recip()));
        let fit =
            selector.estimator()?.fit(&rows, Wanted { further_columns: false, saved: true })?;
        let (mut tuned, mut record) = (fit.saved.unwrap_or_default().tuned, fit.record);
        let in_users_units = open.with(&tuned).smoothing()?.reweighted(working.information);
        tuned = merged(tuned, in_users_units);
        if smoothing.is_auto() {
            let chosen = tuned.clone();
            let spent = record["effective_df"].as_f64().unwrap_or(0.0) / free_rows(&setting);
            if (setting.left.share < AMPLE || spent > FRUGAL)
                && !setting.nuisance.places.factors.is_empty()
            {
                tuned = stiffened(&setting, tuned)?;
            }
            let settled = setting.with(&tuned);
            tuned = merged(tuned, settled.model.smoothing()?.completed(&settled.problem()?)?);
            if ["bandwidth", "alpha", "lambda"].iter().any(|&key| tuned[key] != chosen[key]) {
                record
                    .as_object_mut()
                    .into_iter()
                    .for_each(|own| own.retain(|key, _| !is_of_a_wall(key)));
            }
        }
        Ok(Choice::new(tuned, record))
    }

    fn step(&self, working: &Working, choice: &mut Choice) -> Result<Vec<f64>> {
        let setting = self.setting.on(&working.data, working.information)?.with(&choice.tuned);
        let joint = setting.joint(Purpose::Fit)?;
        let Solution { net, shift, .. } = joint.solve()?;
        let changes = difference(&shift.slopes, &choice.slopes);
        choice.drift = changes.iter().fold(0.0, |most, own| own.abs().max(most));
        choice.slopes = shift.slopes;
        let curve = of_one(|own| joint.operator.fit(own), net.clone())?;
        Ok(difference(&working.data.y, &difference(&net, &curve)))
    }
}

impl Tuning<'_> {
    fn first(&self) -> Result<Option<Value>> {
        self.setting.model.smoothing()?.pilot(&self.setting.own()?)
    }
}

fn is_of_a_wall(key: &str) -> bool {
    (key.contains("boundary") && !key.starts_with(['g', 's'])) || key == "polynomial_in"
}

/// The residuals with random signs, which keep together the rows that depend on one another.
pub(super) fn noise_like(data: &Observations, residuals: &[f64], count: usize) -> Block {
    const FEWEST_UNITS: usize = 10;
    let length = match data.units().count() {
        FEWEST_UNITS.. => data.rows(),
        _ if data.is_in_time_order() => 2 * default_block(data.rows()).max(1),
        _ => 1,
    };
    let draw = |seed: usize| {
        let (mut random, mut noise) = (Random::new(seed as u64), residuals.to_vec());
        for unit in data.units() {
            for run in noise[unit].chunks_mut(length) {
                let sign = (random.uniform() - 0.5).signum();
                run.iter_mut().for_each(|value| *value *= sign);
            }
        }
        noise
    };
    (0..count).map(draw).collect()
}

fn free_rows(setting: &Setting) -> f64 {
    setting.data.rows() as f64 - setting.nuisance.freedom().0
}

/// By generalized cross-validation, with the share that the joint fit leaves of noise like the errors.
fn stiffened(setting: &Setting, mut tuned: Value) -> Result<Value> {
    let (data, own) = (&setting.data, setting.own()?);
    let residuals = |tuned: &Value, responses: &[Vec<f64>]| {
        let joint = setting.with(tuned).joint(Purpose::Fit)?;
        let net = joint.net(responses, ROUGHLY)?;
        joint.operator.fit(&net).map(|curves| less(&net, curves))
    };
    let first = of_one(|own| residuals(&tuned, own), data.y.to_vec())?;
    let (free, count) = (free_rows(setting), (PROBED_VALUES / data.rows()).clamp(1, 12));
    let mut responses = noise_like(data, &first, count);
    responses.push(data.y.to_vec());
    let risk = |tuned: &Value| {
        let left = residuals(tuned, &responses)?;
        let kept: f64 = (0..count).map(|own| data.inner(&responses[own], &left[own])).sum();
        let error = data.inner(&left[count], &left[count]);
        Ok::<_, Error>(free * (error.ln() - COST_OF_FREEDOM * kept.max(f64::MIN_POSITIVE).ln()))
    };
    let mut best = (risk(&tuned)?, tuned.clone());
    while let Some(next) = setting.model.with(&tuned).smoothing()?.stiffer(&own) {
        tuned = merged(tuned, next);
        match risk(&tuned)? {
            risk if risk < best.0 => best = (risk, tuned.clone()),
            risk if risk > best.0 + HOPELESS => break,
            _ => {}
        }
    }
    Ok(best.1)
}
