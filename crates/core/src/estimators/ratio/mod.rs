//! The ratio of two densities, by unconstrained least-squares importance fitting (uLSIF).
//! The response is 1 in the target's rows, and 0 in the others.

mod balance;
mod features;
mod samples;
mod scores;
mod solve;
mod tuning;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::json;

use features::{Features, Scales};
use samples::Side;

use super::arranged::arranged;
use super::data::{Data, Variable, numbered};
use super::protocol::{Answer, Estimator, Fit, Model, Question, Saved, Wanted, parse};
use crate::base::data::{Arrangement, Columns};
use crate::base::error::{Error, Result, is_positive, require};
use crate::base::memory::Budget;
use crate::base::random::drawn_rows;
use crate::linalg::matrix::wave;

const FEWEST_ROWS: usize = 3;
/// The final ratio may have so many times the mean square of the one that was scored.
const NOISIER: f64 = 3.0;
/// A smaller ratio is written as 0, which spares the fits that take it as a weight.
const NEGLIGIBLE: f64 = 1e-10;
const LANDMARKS: usize = 100;
const ROWS_PER_LANDMARK: usize = 5;
const ROWS_PER_TERM: f64 = 10.0;
/// The rows of each side that tune the fit, at most.
const ROWS_FOR_TUNING: usize = 10_000;

#[derive(Deserialize)]
pub(super) struct DensityRatio {
    gamma: Option<f64>,
    alpha: Option<f64>,
    landmarks: Option<usize>,
    seed: u64,
}

struct Ratio {
    features: Features,
    coefficients: Vec<f64>,
    width: usize,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    scales: Scales,
    centring: Vec<f64>,
    coefficients: Vec<f64>,
}

struct Tuned {
    features: Features,
    gamma: f64,
    alpha: f64,
    criterion: tuning::Score,
    evaluations: usize,
}

impl DensityRatio {
    /// Half from each side, unless one has too few distinct rows.
    fn landmarks(&self, [target, others]: &[Side; 2]) -> Columns {
        let usual = ((target.rows() + others.rows()) / ROWS_PER_LANDMARK).clamp(2, LANDMARKS);
        let count = self.landmarks.unwrap_or(usual);
        let mut own = drawn_rows(&target.x, count, self.seed);
        let mut rest = drawn_rows(&others.x, count, !self.seed);
        own.truncate(count.div_ceil(2).max(count - rest.len()));
        rest.truncate(count - own.len());
        let (own, rest) = (target.x.select(&own), others.x.select(&rest));
        own.map(|at, column| [column, rest.column(at)].concat())
    }

    fn tune(&self, scales: &Scales, landmarks: &Columns, sides: &[Side; 2]) -> Result<Tuned> {
        let count = Features::count(scales, landmarks.rows());
        let rows = (ROWS_FOR_TUNING * 200 / count).clamp(ROWS_FOR_TUNING / 4, ROWS_FOR_TUNING);
        let held = sides.iter().map(|own| own.rows().min(rows)).sum::<usize>();
        let doubles = held * (3 * count + scales.axes.len()) + 8 * count * count;
        Budget::new(None, 0.0).claim((wave() / 2 * doubles) as f64)?;
        let some = sides.each_ref().map(|own| own.some(rows, self.seed));
        // Smoothest first, which settles a tie. The kernel's standard deviation goes from four
        // times that of all the regressors together to an eighth of it.
        let gammas = (-4..=6).map(|step| 0.5 * 2f64.powi(step) / landmarks.width() as f64);
        // Only where the regressors are many may the penalty grow so large as to unbalance their means.
        let fewest = sides.iter().map(Side::effective_rows).fold(f64::MAX, f64::min);
        let first = if ROWS_PER_TERM * scales.axes.len() as f64 <= fewest { 1 } else { -8 };
        let alphas = (first..=14).map(|step| 10f64.powf(-0.5 * f64::from(step)));
        let gammas = self.gamma.map_or_else(|| Vec::from_iter(gammas), |own| vec![own]);
        let alphas = self.alpha.map_or_else(|| Vec::from_iter(alphas), |own| vec![own]);
        let evaluations = gammas.len() * alphas.len();
        let best_at = |&gamma: &f64| {
            let mut features = Features::new(scales, landmarks, gamma);
            let criteria = tuning::criteria(&mut features, &some, &alphas)?;
            let each = alphas.iter().copied().zip(criteria);
            let (alpha, criterion) =
                each.min_by(|a, b| a.1.bound.total_cmp(&b.1.bound)).unwrap_or_default();
            Ok(Tuned { features, gamma, alpha, criterion, evaluations })
        };
        let each: Vec<Tuned> = gammas.par_iter().map(best_at).collect::<Result<_>>()?;
        let best = each.into_iter().min_by(|a, b| a.criterion.bound.total_cmp(&b.criterion.bound));
        let mut best = best.ok_or(Error::InvalidArgument("no kernel was tried"))?;
        if self.alpha.is_none() {
            // A penalty offsets noise, of which all the rows have less.
            let noise = |own: &[Side; 2]| own.iter().map(|it| 1.0 / it.rows() as f64).sum::<f64>();
            best.alpha *= noise(sides) / noise(&some);
        }
        Ok(best)
    }
}

impl Estimator for DensityRatio {
    fn fit(&self, data: &Data, wanted: Wanted) -> Result<Fit> {
        let is_valid = [self.gamma, self.alpha].into_iter().flatten().all(is_positive);
        require(
            is_valid && self.landmarks != Some(0),
            "gamma, alpha and landmarks must be positive",
        )?;
        // In an order of their own, so that shuffling them changes no result.
        let (rows, _) = arranged(&data.observations, Arrangement::Independent);
        let sides = Side::both(&rows);
        let [target, others] = &sides;
        if target.rows().min(others.rows()) < FEWEST_ROWS {
            let (target, others) = (target.rows(), others.rows());
            return Err(Error::TooFewToCompare { target, others, required: FEWEST_ROWS });
        }
        rows.check_regressors_vary()?;
        let (scales, landmarks) = (Scales::new(&rows)?, self.landmarks(&sides));
        drop(rows);
        let Tuned { features, gamma, mut alpha, criterion, evaluations } =
            self.tune(&scales, &landmarks, &sides)?;
        let mut model = Ratio { features, coefficients: Vec::new(), width: landmarks.width() };
        // Where the samples barely overlap, the final fit can pile far more weight on a few rows
        // than did the fit that was scored, or fail. A larger penalty spreads it.
        let of_others = loop {
            let outcome = model.solve(&sides, alpha);
            let is_sound = match &outcome {
                Ok(own) => others.mean(own.iter().map(|r| r * r)) <= NOISIER * criterion.square,
                Err(error) => *error == Error::Cancelled,
            };
            if is_sound || self.alpha.is_some() || alpha > 1e6 {
                break outcome?;
            }
            alpha *= 10.0;
        };
        let shares = of_others.iter().zip(&others.shares).map(|(ratio, share)| ratio * share);
        let weighted = Side::new(others.x.clone(), shares.collect());
        let largest = of_others.iter().copied().fold(0.0, f64::max);
        let ratios = model.values(&data.observations.x)?;
        let is_tuned = evaluations > 1;
        let record = json!({
            "gamma": gamma,
            "alpha": alpha,
            "cv_criterion": criterion.value,
            "n_criterion_evaluations": if is_tuned { evaluations } else { 0 },
            "n_landmarks_used": landmarks.rows(),
            "n_target": target.rows(),
            "n_others": others.rows(),
            "effective_n_target": target.effective_rows(),
            "effective_n_before": others.effective_rows(),
            "effective_n": weighted.effective_rows(),
            "n_zero_ratio": of_others.iter().filter(|&&own| own == 0.0).count(),
            "max_ratio": largest,
            "share_beyond": criterion.beyond,
            "balance": balance::balance(&data.variables, [target, others, &weighted]),
        });
        let saved = wanted.saved.then(|| {
            let (centring, coefficients) =
                (model.features.centring.clone(), model.coefficients.clone());
            Saved {
                tuned: json!({"gamma": gamma, "alpha": alpha}),
                parameters: json!(Stored { scales, centring, coefficients }),
                rows: numbered("x", landmarks.iter()),
            }
        });
        let columns = vec![("ratio".to_owned(), ratios)];
        Ok(Fit { record, columns, model: Box::new(model), saved })
    }

    fn restore(&self, variables: &[Variable], saved: &Saved) -> Result<Box<dyn Model>> {
        let Stored { scales, centring, coefficients } = parse(&saved.parameters)?;
        let width = variables.len();
        let landmarks = Columns::new(saved.numbered("x", width)?)?;
        let count = Features::count(&scales, landmarks.rows());
        let is_whole = scales.suits(width) && [centring.len(), coefficients.len()] == [count; 2];
        let Some(gamma) = self.gamma.filter(|&own| is_whole && is_positive(own)) else {
            return Err(Error::Malformed("the ratio's parts do not match".to_owned()));
        };
        let mut features = Features::new(&scales, &landmarks, gamma);
        features.centring = centring;
        Ok(Box::new(Ratio { features, coefficients, width }))
    }
}

impl Ratio {
    /// Sets the coefficients, and gives the ratio at the other rows.
    fn solve(&mut self, sides: &[Side; 2], alpha: f64) -> Result<Vec<f64>> {
        let (coefficients, fits) = solve::coefficients(&self.features, sides, alpha)?;
        self.coefficients = coefficients;
        Ok(ratios_of(fits))
    }

    fn values(&self, x: &Columns) -> Result<Vec<f64>> {
        self.features.sum(x, &self.coefficients).map(ratios_of)
    }
}

fn ratios_of(fits: Vec<f64>) -> Vec<f64> {
    fits.into_iter().map(solve::ratio).map(|own| if own < NEGLIGIBLE { 0.0 } else { own }).collect()
}

impl Model for Ratio {
    fn at(&self, question: &Question) -> Result<Answer> {
        require(question.x.width() == self.width, "new rows must have the same columns as x")?;
        Ok(vec![("ratio".to_owned(), self.values(&question.x)?)].into())
    }
}
