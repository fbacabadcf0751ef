//! The plug-in bandwidths of Calonico, Cattaneo and Titiunik (2014), and their shrinking to the best
//! coverage (Calonico, Cattaneo and Farrell, 2020).
//!
//! Each of three stages balances the variance of one coefficient against its squared bias. The bias
//! rests on the next derivative, which a fit at the bandwidth of the stage before estimates.

use std::borrow::Cow;

use serde::Deserialize;

use super::Shape;
use super::noise::{Noise, Part};
use super::outcomes::{Outcomes, Slopes};
use super::polynomial::{Polynomial, weighted_sum};
use super::side::{Pair, ROUNDING, Side, each_side};
use crate::base::data::variation;
use crate::base::error::{Error, Result, is_positive, require_rows};
use crate::local::smooth::Kernel;

const FEWEST_ROWS: usize = 20;
/// With mass points, the preliminary windows reach so many distinct values on each side.
const FEWEST_VALUES: usize = 10;

/// Whose squared error the bandwidths make least.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    /// The difference of the two sides' estimates, or their sum, with one bandwidth for both.
    Rd,
    Sum,
    /// Each side's own estimate.
    Two,
    /// The lesser of the first two, and the median of all three.
    Comb1,
    Comb2,
}

/// In the sides' unit.
#[derive(Debug, Clone, Copy)]
pub struct Bandwidths {
    pub main: Pair<f64>,
    pub bias: Pair<f64>,
}

impl Bandwidths {
    pub fn times(self, factor: f64) -> Self {
        Self { main: self.main.map(|own| own * factor), bias: self.bias.map(|own| own * factor) }
    }

    /// On each side, the one that has this rank among them.
    fn ranked<const N: usize>(all: [Self; N], rank: usize) -> Self {
        let of = |kind: fn(Self) -> Pair<f64>| {
            [0, 1].map(|side| ranked(all.map(|own| kind(own)[side]), rank))
        };
        Self { main: of(|own| own.main), bias: of(|own| own.bias) }
    }
}

pub fn ranked<const N: usize>(mut values: [f64; N], rank: usize) -> f64 {
    values.sort_unstable_by(f64::total_cmp);
    values[rank]
}

pub struct Selector<'a> {
    sides: &'a Pair<Side>,
    outcomes: Pair<Outcomes<'a>>,
    noise: &'a Noise,
    shape: Shape,
    /// The bandwidth at which every stage estimates its variance.
    pilot: f64,
}

/// The coefficient of `power` in a polynomial of `degree`.
#[derive(Clone, Copy)]
struct Stage {
    power: usize,
    degree: usize,
    /// The bandwidth at which its bias is estimated. The first stage takes a whole side.
    before: Option<f64>,
}

/// What one side adds to a stage.
struct Share<'a> {
    fits: [Polynomial<'a>; 2],
    /// The weights in the coefficient, and in its bias at the pilot bandwidth.
    weights: [Vec<f64>; 2],
    outcome: Cow<'a, [f64]>,
}

impl<'a> Selector<'a> {
    pub fn new(
        sides: &'a Pair<Side>,
        mut outcomes: Pair<Outcomes<'a>>,
        noise: &'a Noise,
        shape: Shape,
    ) -> Result<Self> {
        let needed = shape.bias_degree() + 3;
        if let Some(side) = sides.iter().find(|side| side.distinct < needed) {
            let (side, found) = (side.name(), side.distinct);
            return Err(Error::TooFewValues { side, found, needed, bandwidth: None });
        }
        require_rows(sides[0].rows.len() + sides[1].rows.len(), FEWEST_ROWS)?;
        let rule = rule_of_thumb(sides, shape.kernel).min(farthest(sides.iter()));
        let pilot = widened(sides, &[0, 1], shape.kernel, rule, shape.bias_degree() + 1);
        // The stages divide by each side's treatment, which needs noise on both.
        let is_settled = each_side(|at| match outcomes[at].treatment {
            Some(own) => Polynomial::new(&sides[at], shape.kernel, shape.bias_degree(), pilot)
                .map(|fit| fit.fits_exactly(own)),
            None => Ok(false),
        })?;
        if is_settled.contains(&true) {
            outcomes = outcomes.map(|own| Outcomes { treatment: None, ..own });
        }
        Ok(Self { sides, outcomes, noise, shape, pilot })
    }

    pub fn least_error(&self, target: Target) -> Result<Bandwidths> {
        let common = |left_sign: f64| {
            let (main, bias) = self.stages(&[(0, left_sign), (1, 1.0)])?;
            Ok(Bandwidths { main: [main; 2], bias: [bias; 2] })
        };
        let separate = || {
            let each = each_side(|side| self.stages(&[(side, 1.0)]))?;
            Ok(Bandwidths { main: each.map(|own| own.0), bias: each.map(|own| own.1) })
        };
        match target {
            Target::Rd => common(-1.0),
            Target::Sum => common(1.0),
            Target::Two => separate(),
            Target::Comb1 => Ok(Bandwidths::ranked([common(-1.0)?, common(1.0)?], 0)),
            Target::Comb2 => Ok(Bandwidths::ranked([common(-1.0)?, common(1.0)?, separate()?], 1)),
        }
    }

    /// The factor on the main bandwidth that gives the least error in coverage.
    pub fn shrinkage(&self) -> f64 {
        let independent = |side: &Side| match side.count_clusters(side.rows.len()) {
            0 => side.rows.len(),
            clusters => clusters,
        };
        let (count, p) =
            (self.sides.iter().map(independent).sum::<usize>(), self.shape.degree as f64);
        (count as f64).powf(-p / ((3.0 + p) * (3.0 + 2.0 * p)))
    }

    /// The main and the bias bandwidth, for a sum of these sides' estimates with these signs.
    fn stages(&self, signed: &[(usize, f64)]) -> Result<(f64, f64)> {
        let (Shape { derivative, degree: p, kernel }, q) = (self.shape, self.shape.bias_degree());
        let stage = |power, degree, before| self.balance(Stage { power, degree, before }, signed);
        let places: Vec<usize> = signed.iter().map(|own| own.0).collect();
        let first = widened(self.sides, &places, kernel, stage(q + 1, q + 1, None)?, q + 1);
        let bias = stage(p + 1, q, Some(first))?;
        Ok((stage(derivative, p, Some(bias))?, bias))
    }

    fn balance(&self, stage: Stage, signed: &[(usize, f64)]) -> Result<f64> {
        let shares = each_side(|place| {
            signed.get(place).map(|&(side, sign)| self.share(stage, side, sign)).transpose()
        })?;
        let shares = || shares.iter().flatten();
        let variance = |which: usize| {
            let parts = shares().map(|own| Part {
                fit: &own.fits[which],
                weights: &own.weights[which],
                outcome: &own.outcome,
            });
            Ok::<_, Error>(self.noise.scores(&parts.collect::<Vec<_>>())?.variance())
        };
        let bias: f64 = shares().map(|own| weighted_sum(&own.weights[1], &own.outcome)).sum();
        // The bias's own variance counts too, so that a bias near zero gives no vast bandwidth.
        let doubt = if stage.before.is_some() { 3.0 * variance(1)? } else { 0.0 };
        // The powers of the bandwidth by which the variance falls, and the squared bias rises.
        let (falls, rises) = (2 * stage.power + 1, 2 * (stage.degree + 1 - stage.power));
        let ratio = falls as f64 * variance(0)? / (rises as f64 * (bias * bias + doubt));
        let best = self.pilot * ratio.powf(1.0 / (falls + rises) as f64);
        let widest = farthest(signed.iter().map(|own| &self.sides[own.0]));
        if best == f64::INFINITY || is_positive(best) {
            return Ok(best.min(widest));
        }
        Err(Error::NoNoise)
    }

    fn share(&self, stage: Stage, at: usize, sign: f64) -> Result<Share<'a>> {
        let (side, outcomes, kernel) = (&self.sides[at], self.outcomes[at], self.shape.kernel);
        let fit = Polynomial::new(side, kernel, stage.degree, self.pilot)?;
        let weights = fit.coefficient(stage.power, sign);
        let net = outcomes.net(&Slopes::new(&[(&fit, outcomes)]));
        let first_stage = net.treatment.as_ref().map_or(1.0, |own| weighted_sum(&weights, own));
        let outcome =
            net.linearized(weighted_sum(&weights, &net.y) / first_stage, sign * first_stage);
        let of_bias = match stage.before {
            Some(bandwidth) => Polynomial::new(side, kernel, stage.degree + 1, bandwidth)?,
            None => whole_side(side, kernel, stage.degree + 1)?,
        };
        let bias = of_bias.coefficient(stage.degree + 1, fit.leak(&weights, stage.degree + 1));
        Ok(Share { fits: [fit, of_bias], weights: [weights, bias], outcome })
    }
}

/// A polynomial through all of a side, but for values so far out that the rest look like one.
pub fn whole_side(side: &Side, kernel: Kernel, degree: usize) -> Result<Polynomial<'_>> {
    let mut bandwidth = side.farthest() * (1.0 + ROUNDING);
    loop {
        let fit = Polynomial::covering(side, kernel, degree, bandwidth, side.rows.len());
        bandwidth /= 8.0;
        if !matches!(fit, Err(Error::TooFewValues { .. })) || bandwidth <= side.reach(degree + 1) {
            return fit;
        }
    }
}

fn farthest<'s>(sides: impl Iterator<Item = &'s Side>) -> f64 {
    sides.map(Side::farthest).fold(0.0, f64::max)
}

/// A preliminary bandwidth for some sides, widened if there are mass points, or if it holds too few
/// values for a polynomial of this degree, as beside a donut.
fn widened(both: &Pair<Side>, places: &[usize], kernel: Kernel, width: f64, degree: usize) -> f64 {
    let sides = || places.iter().map(|&at| &both[at]);
    let is_sparse = |side: &Side| side.values(side.within(kernel, width)).nth(degree).is_none();
    let mut least = 0.0;
    if sides().any(is_sparse) {
        least = sides().map(|side| 2.0 * side.reach(1)).fold(0.0, f64::max);
    } else if !both.iter().any(Side::has_mass_points) {
        return width;
    }
    sides()
        .map(|side| side.reach(FEWEST_VALUES) * (1.0 + ROUNDING))
        .fold(width.max(least), f64::max)
}

/// Silverman's rule for the density of the running variable, with distinct values for rows.
fn rule_of_thumb([left, right]: &Pair<Side>, kernel: Kernel) -> f64 {
    let below = left.distances.iter().rev().map(|distance| -distance);
    let x: Vec<f64> = below.chain(right.distances.iter().copied()).collect();
    // The inverse of the distribution function, averaged where that is flat.
    let quartile = |k: usize| x[(k * x.len() - 1) / 4].midpoint(x[k * x.len() / 4]);
    let deviation = (variation(&x) / (x.len() - 1) as f64).sqrt();
    let constant = match kernel {
        Kernel::Uniform => 1.843,
        Kernel::Epanechnikov => 2.34,
        _ => 2.576,
    };
    let spread = deviation.min((quartile(3) - quartile(1)) / 1.349);
    constant * spread * ((left.distinct + right.distinct) as f64).powf(-0.2)
}
