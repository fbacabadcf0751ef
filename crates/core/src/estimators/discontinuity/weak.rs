//! The interval of Anderson and Rubin for a fuzzy design.

use super::jump::Jump;
use super::noise::Scores;
use super::side::Pair;
use crate::inference::{Level, p_value};

/// An effect is rejected if y, less that effect of the treatment, still jumps. That holds however
/// weak the first stage is (Feir, Lemieux and Marmer, 2016).
pub struct AndersonRubin {
    /// Effects are measured from this, in multiples of one over the first stage.
    origin: f64,
    first_stage: f64,
    /// The debiased jumps of the linearized outcome and of the treatment.
    outcome: f64,
    treatment: f64,
    /// The first's variance, their covariance, and the second's variance.
    moments: [f64; 3],
    freedom: f64,
}

impl AndersonRubin {
    pub fn new(jump: &Jump, treatment: Pair<&[f64]>, of_outcome: &Scores, own: &Scores) -> Self {
        Self {
            origin: jump.estimate,
            first_stage: jump.first_stage,
            outcome: jump.debiased - jump.estimate,
            treatment: jump.corrected.of(treatment),
            moments: [of_outcome.variance(), of_outcome.covariance(own), own.variance()],
            freedom: of_outcome.freedom,
        }
    }

    pub fn p_value_of_zero(&self) -> f64 {
        let ([first, both, second], shift) = (self.moments, -self.origin / self.first_stage);
        let variance = first - 2.0 * shift * both + shift * shift * second;
        p_value((self.outcome - shift * self.treatment) / variance.sqrt(), self.freedom)
    }

    /// The least and greatest effect that it accepts, and any gap between them.
    pub fn accepted(&self, level: Level) -> ([f64; 2], Option<[f64; 2]>) {
        let critical = level.critical_value(self.freedom).powi(2);
        let [first, both, second] = self.moments.map(|moment| critical * moment);
        let square = self.treatment.powi(2) - second;
        let half = self.outcome * self.treatment - both;
        let discriminant = half * half - square * (self.outcome.powi(2) - first);
        let root = |sign: f64| {
            self.origin + self.first_stage * (half + sign * discriminant.max(0.0).sqrt()) / square
        };
        let ends = [root(-1.0).min(root(1.0)), root(-1.0).max(root(1.0))];
        if square > 0.0 {
            return (ends, None);
        }
        ([f64::NEG_INFINITY, f64::INFINITY], (discriminant > 0.0).then_some(ends))
    }
}
