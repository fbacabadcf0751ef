//! The estimate at given bandwidths, with its robust bias correction (Calonico, Cattaneo and
//! Titiunik, 2014). Both are weighted sums of the outcome.

use std::borrow::Cow;

use super::Shape;
use super::bandwidth::Bandwidths;
use super::noise::{Noise, Part, Scores};
use super::outcomes::{Net, Outcomes, Slopes};
use super::polynomial::{Polynomial, weighted_sum};
use super::side::{Pair, Side, each_side};
use crate::base::error::{Error, Result};

/// A sum that is less than this share of its terms' sizes is rounding error.
const CANCELLED: f64 = 1e-11;

/// A weighted sum over both sides, with the polynomials whose residuals measure its error.
pub struct Contrast<'a> {
    pub fits: Pair<Polynomial<'a>>,
    weights: Pair<Vec<f64>>,
}

impl Contrast<'_> {
    pub fn of(&self, outcome: Pair<&[f64]>) -> f64 {
        let sum: f64 = (0..2).map(|at| weighted_sum(&self.weights[at], outcome[at])).sum();
        let terms = (0..2).flat_map(|at| self.weights[at].iter().zip(outcome[at]));
        let size: f64 = terms.map(|(weight, value)| (weight * value).abs()).sum();
        if sum.abs() <= CANCELLED * size { 0.0 } else { sum }
    }

    pub fn scores(&self, outcome: Pair<&[f64]>, noise: &Noise) -> Result<Scores> {
        let part = |at: usize| Part {
            fit: &self.fits[at],
            weights: &self.weights[at],
            outcome: outcome[at],
        };
        noise.scores(&[0, 1].map(part))
    }
}

pub struct Jump<'a> {
    pub bandwidths: Bandwidths,
    pub plain: Contrast<'a>,
    pub corrected: Contrast<'a>,
    pub slopes: Slopes,
    pub net: Pair<Net<'a>>,
    pub estimate: f64,
    pub debiased: f64,
    /// The treatment's own jump, or else 1.
    pub first_stage: f64,
    /// The outcome whose jump has the error of the estimate.
    pub linearized: Pair<Cow<'a, [f64]>>,
}

impl<'a> Jump<'a> {
    pub fn new(
        sides: &'a Pair<Side>,
        outcomes: Pair<Outcomes<'a>>,
        shape: Shape,
        bandwidths: Bandwidths,
    ) -> Result<Self> {
        let Shape { derivative, degree, kernel } = shape;
        let fits = |degree: usize, widths: Pair<f64>| {
            each_side(|at| {
                let rows = sides[at].within(kernel, bandwidths.main[at].max(bandwidths.bias[at]));
                Polynomial::covering(&sides[at], kernel, degree, widths[at], rows)
            })
        };
        let (main, of_bias) =
            (fits(degree, bandwidths.main)?, fits(shape.bias_degree(), bandwidths.bias)?);
        let per_unit = sides[0].unit.powi(-(derivative as i32));
        let weights = [0, 1].map(|at| main[at].coefficient(derivative, sides[at].sign * per_unit));
        let less_bias = [0, 1].map(|at| {
            let bias = of_bias[at].coefficient(degree + 1, main[at].leak(&weights[at], degree + 1));
            weights[at].iter().zip(bias).map(|(own, bias)| own - bias).collect()
        });
        let slopes = Slopes::new(&[(&main[0], outcomes[0]), (&main[1], outcomes[1])]);
        let net = outcomes.map(|own| own.net(&slopes));
        let plain = Contrast { fits: main, weights };
        let corrected = Contrast { fits: of_bias, weights: less_bias };

        let first_stage = treatment_of(&net).map_or(1.0, |own| plain.of(own));
        if first_stage == 0.0 {
            return Err(Error::NoFirstStage);
        }
        let estimate = plain.of([&net[0].y, &net[1].y]) / first_stage;
        let linearized = net.each_ref().map(|own| own.linearized(estimate, first_stage));
        let debiased = estimate + corrected.of(slices(&linearized)) - plain.of(slices(&linearized));
        Ok(Self {
            bandwidths,
            plain,
            corrected,
            slopes,
            net,
            estimate,
            debiased,
            first_stage,
            linearized,
        })
    }

    pub fn treatment(&self) -> Option<Pair<&[f64]>> {
        treatment_of(&self.net)
    }
}

fn treatment_of<'n>([left, right]: &'n Pair<Net>) -> Option<Pair<&'n [f64]>> {
    Some([left.treatment.as_ref()?, right.treatment.as_ref()?])
}

pub fn slices<'c>(columns: &'c Pair<Cow<[f64]>>) -> Pair<&'c [f64]> {
    columns.each_ref().map(AsRef::as_ref)
}
