//! Estimates with their variances, each by the quickest way that its model of the errors allows.

use std::ops::Range;

use rayon::prelude::*;

use super::matching::Matching;
use super::noise::{Noise, Scores, known};
use super::windows::Windows;
use crate::base::error::Result;
use crate::base::job;
use crate::inference::StandardError;
use crate::local::smooth::equivalent::EquivalentKernels;
use crate::local::smooth::expanded::Expanded;
use crate::local::smooth::pass::Pass;
use crate::local::smooth::points::Points;
use crate::local::smooth::refit::Refit;
use crate::local::smooth::{Estimand, Smoother};

/// The degrees of freedom of a robust variance, for each row's worth of weight in the fit.
/// Satterthwaite's count is about 1.15 of those rows, and matched residuals overlap by a third.
const FREEDOM_PER_ROW: f64 = 0.85;

/// For each estimand, in the order of the rows and in the user's units.
#[derive(Default)]
pub(super) struct Spread {
    pub values: Vec<Vec<f64>>,
    pub standard_errors: Vec<Vec<f64>>,
    pub freedoms: Vec<Vec<f64>>,
}

pub(super) struct Estimator {
    pub smoother: Smoother,
    pub bandwidth: Vec<f64>,
    pub estimands: Vec<Estimand>,
}

impl Estimator {
    /// Runs `use_pass` on a pass over these targets.
    pub fn with_pass<T>(
        &self,
        targets: &Points,
        use_pass: impl FnOnce(&Pass) -> Result<T>,
    ) -> Result<T> {
        let smoother = &self.smoother;
        let (window, y) = (smoother.window(&self.bandwidth)?, [smoother.sample.y.as_slice()]);
        use_pass(&smoother.pass(&window, targets, smoother.left_out_of_fit(), &y, &self.estimands))
    }

    /// Unless it `is_whole`, it has only the standard errors.
    pub fn spread(&self, noise: &Noise, targets: &Points, is_whole: bool) -> Result<Spread> {
        self.with_pass(targets, |pass| {
            let least = self.smoother.data().least_variances.as_ref();
            let is_by_sums = matches!(noise, Noise::Independent { .. }) || least.is_some();
            let kernels = is_by_sums.then(|| EquivalentKernels::new(pass)).transpose()?;
            let [mut variances, mut freedoms] = match (noise, &kernels) {
                (Noise::Independent { variances, matching, pooled_freedom }, Some(kernels)) => {
                    let mut totals = kernels.variances(variances)?;
                    if let Some(matching) =
                        matching.as_ref().filter(|_| self.smoother.kernel.is_compact())
                    {
                        match_within_windows(kernels, matching, variances, &mut totals);
                    }
                    let freedom = self.freedom_by_leverage(kernels, *pooled_freedom);
                    [totals, vec![freedom; self.estimands.len()]]
                }
                _ => self.under_dependence(noise, pass, is_whole)?,
            };
            let unit = self.smoother.sample.scale.unit;
            freedoms.iter_mut().flatten().for_each(|own| *own = noise.freedom(*own));
            if let Some((least, kernels)) = least.zip(kernels.as_ref()) {
                let least = kernels.variances(&self.smoother.sample.points.sort(least))?;
                let each = variances.iter_mut().flatten().zip(freedoms.iter_mut().flatten());
                for ((variance, freedom), least) in each.zip(least.iter().flatten()) {
                    let own = StandardError { value: variance.sqrt(), freedom: *freedom };
                    let own = own.at_least(least.sqrt() / unit);
                    (*variance, *freedom) = (own.value.powi(2), own.freedom);
                }
            }
            let standard_errors =
                variances.iter().zip(&pass.functionals).map(|(variances, functional)| {
                    targets.unsort(
                        variances
                            .iter()
                            .map(|variance| unit * functional.unit * known(*variance).sqrt()),
                    )
                });
            let standard_errors = standard_errors.collect();
            if !is_whole {
                return Ok(Spread { standard_errors, ..Spread::default() });
            }
            let estimates =
                kernels.map_or_else(|| pass.estimates(false), |own| Ok(own.estimates))?;
            Ok(Spread {
                values: pass.in_users_terms(&estimates),
                standard_errors,
                freedoms: freedoms.into_iter().map(|own| targets.unsort(own)).collect(),
            })
        })
    }

    fn freedom_by_leverage(&self, kernels: &EquivalentKernels, pooled: Option<f64>) -> Vec<f64> {
        let data = self.smoother.data();
        let unevenness = data.weights.as_ref().map_or(1.0, |weights| data.mean(weights));
        let own_weights = kernels.estimates.own_weights.iter();
        own_weights
            .map(|own| pooled.unwrap_or(FREEDOM_PER_ROW / (own.abs() * unevenness)))
            .collect()
    }

    /// Variances and degrees of freedom from the weight of every row.
    fn under_dependence(
        &self,
        noise: &Noise,
        pass: &Pass,
        wants_freedom: bool,
    ) -> Result<[Vec<Vec<f64>>; 2]> {
        let (count, targets) = (self.estimands.len(), pass.query.targets);
        let windows = Windows {
            smoother: &self.smoother,
            bandwidth: &self.bandwidth,
            design: &Expanded::new(&self.smoother, Vec::new()),
            combinations: &Vec::from_iter(pass.functionals.iter().map(|own| own.factors.clone())),
            noise,
            unit: 1.0,
            wants_freedom,
        };
        let mut variances =
            windows.spreads(targets, |points| self.one_by_one(noise, points, &Scores::spread))?;
        let freedoms = variances.split_off(count);
        if let Noise::Clustered { labels, count: clusters } = noise.within() {
            let factors = small_sample_factors(pass, labels, *clusters);
            variances
                .iter_mut()
                .flat_map(|column| column.iter_mut().zip(&factors))
                .for_each(|(v, factor)| *v *= factor);
        }
        Ok([variances, freedoms])
    }

    /// What `take` makes of the scores of each estimand that is determined, at each target.
    pub fn one_by_one<T: Send>(
        &self,
        noise: &Noise,
        targets: &Points,
        take: &(dyn Fn(Scores) -> T + Sync),
    ) -> Result<Vec<Vec<Option<T>>>> {
        job::plan(targets.len());
        self.with_pass(targets, |pass| {
            let at_target = |refit: &mut Refit, target: usize| {
                job::checkpoint()?;
                job::advance(1);
                refit.move_to(target);
                let of = |own| {
                    refit
                        .is_determined(own)
                        .then(|| take(noise.scores_of(&self.smoother, refit, own)))
                };
                Ok((0..self.estimands.len()).map(of).collect())
            };
            let refit = || Refit::new(&pass.query, &pass.functionals);
            (0..targets.len()).into_par_iter().map_init(refit, at_target).collect()
        })
    }
}

/// The sources whose weight on the first axis is not zero.
fn window_of(pass: &Pass, target: usize) -> Range<usize> {
    let (query, x) = (&pass.query, &pass.query.sources().x[0]);
    let (at, inverse) = (query.targets.x[0][target], query.window.inverse_bandwidth[0]);
    let counts = |x: f64| query.window.kernel.reaches((x - at) * inverse, inverse);
    x.partition_point(|&x| x < at && !counts(x))..x.partition_point(|&x| x < at || counts(x))
}

/// A fit in a compact window depends on no row outside it, and neither does its variance.
fn match_within_windows(
    kernels: &EquivalentKernels,
    matching: &Matching,
    variances: &[f64],
    totals: &mut [Vec<f64>],
) {
    let y = &kernels.pass.query.sample.y;
    for (functional, totals) in totals.iter_mut().enumerate() {
        totals.par_iter_mut().enumerate().for_each_init(
            || kernels.refit(),
            |refit, (target, total)| {
                let (rows, squares): (Vec<usize>, Vec<f64>) =
                    matching.at_edges(window_of(kernels.pass, target), y).into_iter().unzip();
                let weights = kernels.weights(refit, target, functional, &rows);
                let changes = weights
                    .iter()
                    .zip(rows)
                    .zip(squares)
                    .map(|((l, row), square)| l * l * (square - variances[row]));
                *total = (*total + changes.sum::<f64>()).abs();
            },
        );
    }
}

/// `(N - 1) / (N - terms) · G / (G - 1)` at each target, for the rows and clusters in its window.
fn small_sample_factors(pass: &Pass, labels: &[usize], clusters: usize) -> Vec<f64> {
    let (mut members, mut present, mut counted) = (vec![0usize; clusters], 0usize, 0..0);
    let (query, x) = (&pass.query, &pass.query.sources().x[0]);
    let (kernel, inverse) = (query.window.kernel, query.window.inverse_bandwidth[0]);
    let factor = |target: usize| {
        // The targets ascend, so the window only moves on.
        let at = query.targets.x[0][target];
        let counts = |x: f64| kernel.reaches((x - at) * inverse, inverse);
        let start = x[counted.start..].iter().take_while(|&&x| x < at && !counts(x)).count();
        let end = x[counted.end..].iter().take_while(|&&x| x < at || counts(x)).count();
        let window = counted.start + start..counted.end + end;
        for &label in &labels[counted.end..window.end] {
            present += usize::from(members[label] == 0);
            members[label] += 1;
        }
        for &label in &labels[counted.start..window.start] {
            members[label] -= 1;
            present -= usize::from(members[label] == 0);
        }
        counted = window.clone();
        let (rows, terms) = (window.len() as f64, pass.query.basis.terms() as f64);
        // One cluster's residuals sum to nothing, so they say nothing of the variance.
        if present < 2 {
            f64::NAN
        } else {
            (rows - 1.0) / (rows - terms).max(1.0) * present as f64 / (present - 1) as f64
        }
    };
    (0..pass.query.targets.len()).map(factor).collect()
}
