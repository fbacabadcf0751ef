//! One discontinuity from start to end: its bandwidths, its estimate and its interval.

use serde::Serialize;
use serde_json::{Value, json};

use super::Discontinuity;
use super::bandwidth::{Bandwidths, Selector};
use super::dependence::{local_errors, noise_of};
use super::jump::{Jump, slices};
use super::noise::{Errors, Noise};
use super::outcomes::Outcomes;
use super::side::{Pair, Side};
use super::weak::AndersonRubin;
use crate::base::data::{Arrangement, Observations};
use crate::base::error::{Result, require};
use crate::inference::p_value;

/// The rule of Staiger and Stock (1997) for the first stage's F statistic.
const WEAK: f64 = 10.0;

#[derive(Clone, Copy)]
pub struct Analysis<'a> {
    pub options: &'a Discontinuity,
    /// It has no rows but those of the sides.
    pub data: &'a Observations,
    pub sides: &'a Pair<Side>,
    pub outcomes: Pair<Outcomes<'a>>,
}

/// An infinite end of the interval is null in JSON.
#[derive(Serialize)]
pub struct Estimate {
    pub estimate: f64,
    pub se: f64,
    pub debiased: f64,
    pub debiased_se: f64,
    pub lower: f64,
    pub upper: f64,
    pub p_value: f64,
    h_left: f64,
    h_right: f64,
    b_left: f64,
    b_right: f64,
    n_left: usize,
    n_right: usize,
    #[serde(flatten)]
    first_stage: Option<FirstStage>,
}

#[derive(Serialize)]
struct FirstStage {
    first_stage: f64,
    first_stage_se: f64,
    first_stage_f: f64,
    is_weak: bool,
    /// The effects that Anderson and Rubin's test does not reject, but for any gap among them.
    ar_lower: f64,
    ar_upper: f64,
    ar_gap: Option<[f64; 2]>,
}

impl<'a> Analysis<'a> {
    /// Dependent errors show in the residuals of a first fit, and then choose the bandwidths anew.
    pub fn jump(&self) -> Result<Jump<'a>> {
        let local = Noise::Local(local_errors(self.data, self.options.se));
        let first = self.at(self.bandwidths(self.outcomes, &local)?)?;
        if self.options.bandwidth.is_some() {
            return Ok(first);
        }
        let outcome = slices(&first.linearized);
        match noise_of(self, &first, outcome, self.options.se)? {
            Noise::Local(_) => Ok(first),
            dependent => self.at(self.bandwidths(outcome.map(Outcomes::of), &dependent)?),
        }
    }

    pub fn at(&self, bandwidths: Bandwidths) -> Result<Jump<'a>> {
        Jump::new(self.sides, self.outcomes, self.options.shape, bandwidths)
    }

    fn bandwidths(&self, outcomes: Pair<Outcomes>, noise: &Noise) -> Result<Bandwidths> {
        let options = self.options;
        let in_unit = |given: Pair<f64>| given.map(|own| own / self.sides[0].unit);
        let mut found = match options.bandwidth.map(in_unit) {
            Some(main) => Bandwidths { main, bias: main },
            None => {
                let selector = Selector::new(self.sides, outcomes, noise, options.shape)?;
                let factor = if options.for_coverage { selector.shrinkage() } else { 1.0 };
                let least = selector.least_error(options.target)?;
                Bandwidths { main: least.times(factor).main, ..least }
            }
        };
        found.bias = options.bias_bandwidth.map_or(found.bias, in_unit);
        Ok(found)
    }

    /// Another outcome's errors, of the same kind, so that the scores of the two pair up.
    fn like(&self, noise: &Noise, jump: &Jump, outcome: Pair<&[f64]>) -> Result<Noise> {
        match noise {
            Noise::Local(errors) => Ok(Noise::Local(*errors)),
            Noise::Dependent(model) if model.process.is_some() && model.crossing.is_none() => {
                noise_of(self, jump, outcome, Errors::Hac)
            }
            Noise::Dependent(_) => noise_of(self, jump, outcome, self.options.se),
        }
    }

    /// With the record's entries on the errors.
    pub fn estimate(&self, jump: &Jump) -> Result<(Estimate, Value)> {
        let (outcome, level) = (slices(&jump.linearized), self.options.level);
        let noise = noise_of(self, jump, outcome, self.options.se)?;
        let robust = jump.corrected.scores(outcome, &noise)?;
        let debiased_se = robust.variance().sqrt();
        let margin = level.critical_value(robust.freedom) * debiased_se;
        let in_units = |widths: Pair<f64>| widths.map(|own| own * self.sides[0].unit);
        let ([h_left, h_right], [b_left, b_right]) =
            (in_units(jump.bandwidths.main), in_units(jump.bandwidths.bias));
        let mut own = Estimate {
            estimate: jump.estimate,
            se: jump.plain.scores(outcome, &noise)?.variance().sqrt(),
            debiased: jump.debiased,
            debiased_se,
            lower: jump.debiased - margin,
            upper: jump.debiased + margin,
            p_value: p_value(jump.debiased / debiased_se, robust.freedom),
            h_left,
            h_right,
            b_left,
            b_right,
            n_left: jump.plain.fits[0].inside,
            n_right: jump.plain.fits[1].inside,
            first_stage: None,
        };
        let is_finite = [own.se, own.lower, own.upper, h_left, h_right].map(f64::is_finite);
        require(!is_finite.contains(&false), "the estimate or its variance overflows")?;
        if let Some(treatment) = jump.treatment() {
            let noise = self.like(&noise, jump, treatment)?;
            let first_stage_se = jump.plain.scores(treatment, &noise)?.variance().sqrt();
            let first_stage_f = (jump.first_stage / first_stage_se).powi(2);
            let scores = jump.corrected.scores(treatment, &noise)?;
            let test = AndersonRubin::new(jump, treatment, &robust, &scores);
            let ([ar_lower, ar_upper], ar_gap) = test.accepted(level);
            let is_weak = first_stage_f < WEAK;
            if is_weak {
                (own.lower, own.upper, own.p_value) = (ar_lower, ar_upper, test.p_value_of_zero());
            }
            own.first_stage = Some(FirstStage {
                first_stage: jump.first_stage,
                first_stage_se,
                first_stage_f,
                is_weak,
                ar_lower,
                ar_upper,
                ar_gap,
            });
        }
        Ok((own, self.about(&noise, robust.freedom)))
    }

    fn about(&self, noise: &Noise, freedom: f64) -> Value {
        let (kind, process) = match noise {
            Noise::Local(errors) => (json!(errors), None),
            Noise::Dependent(model) => {
                let is_panel = self.data.arrangement == Arrangement::Panel;
                let kind = match model.crossing {
                    Some(_) if is_panel => json!("panel"),
                    _ => json!(model.kind),
                };
                (kind, model.process.as_ref().map(|own| own.autoregression().described()))
            }
        };
        json!({"se_type": kind, "freedom": freedom, "dependence": process})
    }
}
