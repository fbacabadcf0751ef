//! The response, the treatment and the controls of one side, and how they become one outcome
//! (Calonico, Cattaneo, Farrell and Titiunik, 2019).

use std::borrow::Cow;

use super::polynomial::Polynomial;
use crate::linalg::orthogonal::Orthogonal;

#[derive(Clone, Copy)]
pub struct Outcomes<'a> {
    pub y: &'a [f64],
    /// In a fuzzy design.
    pub treatment: Option<&'a [f64]>,
    pub controls: &'a [Vec<f64>],
}

impl<'a> Outcomes<'a> {
    pub fn of(y: &'a [f64]) -> Self {
        Self { y, treatment: None, controls: &[] }
    }

    /// Less what the controls explain.
    pub fn net(&self, slopes: &Slopes) -> Net<'a> {
        let net = |values: &'a [f64], slopes: &[f64]| {
            let mut net = Cow::Borrowed(values);
            for (control, slope) in self.controls.iter().zip(slopes) {
                net.to_mut().iter_mut().zip(control).for_each(|(own, value)| *own -= slope * value);
            }
            net
        };
        Net {
            y: net(self.y, &slopes.of_y),
            treatment: self.treatment.map(|own| net(own, &slopes.of_treatment)),
        }
    }
}

/// The coefficients of the controls. One that the polynomials or earlier controls explain has 0.
#[derive(Default)]
pub struct Slopes {
    pub of_y: Vec<f64>,
    of_treatment: Vec<f64>,
}

impl Slopes {
    /// Common to these sides, each of which has a polynomial of its own.
    pub fn new(sides: &[(&Polynomial, Outcomes)]) -> Self {
        let count = sides[0].1.controls.len();
        if count == 0 {
            return Self::default();
        }
        let stacked = |column: &dyn for<'o> Fn(Outcomes<'o>) -> Option<&'o [f64]>| {
            let mut all = Vec::new();
            for (fit, outcomes) in sides {
                all.extend(fit.residuals(column(*outcomes)?).into_iter().take(fit.inside));
            }
            Some(all)
        };
        // Each side's kernel is a density, so that a wider one gives its side no more say.
        let weights = sides.iter().flat_map(|(fit, _)| {
            let share = sides[0].0.bandwidth / fit.bandwidth;
            fit.weights[..fit.inside].iter().map(move |weight| weight * share)
        });
        let controls = (0..count).filter_map(|at| stacked(&|own| Some(&own.controls[at])));
        let design = Orthogonal::new(weights.collect(), controls.collect());
        let slopes = |values: Option<Vec<f64>>| values.map_or(vec![], |own| design.solve(own).0);
        Self {
            of_y: slopes(stacked(&|own| Some(own.y))),
            of_treatment: slopes(stacked(&|own| own.treatment)),
        }
    }
}

pub struct Net<'a> {
    pub y: Cow<'a, [f64]>,
    pub treatment: Option<Cow<'a, [f64]>>,
}

impl<'a> Net<'a> {
    /// The outcome whose error is, to first order, that of `ratio`: some sum of y over the same sum
    /// of the treatment, which is `first_stage`. Without a treatment it is y.
    pub fn linearized(&self, ratio: f64, first_stage: f64) -> Cow<'a, [f64]> {
        match &self.treatment {
            Some(own) => {
                self.y.iter().zip(own.iter()).map(|(y, t)| (y - ratio * t) / first_stage).collect()
            }
            None => self.y.clone(),
        }
    }
}
