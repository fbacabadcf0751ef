//! The default bandwidth of quantile curves.
//!
//! To first order, a quantile fit is the least-squares fit of `q(x) + (τ - 1[y < q(x)]) / f(q(x) | x)`.
//! The smoother's own selector chooses for that response, and so allows for dependence as it does for
//! a mean. Unlike a multiple of the mean's bandwidth, this sees bends that only the tails have.

use super::nodes::Accuracy;
use super::{Curves, signs};
use crate::base::data::{Observations, Regressor};
use crate::base::error::Result;
use crate::base::random::Random;
use crate::local::bandwidth::{self, Method, Selection};
use crate::local::regression::KernelRegression;
use crate::local::smooth::Smoother;
use crate::selection::repeats::distinct_rows;

/// The first fits are this much smoother than the mean's, since their noise could pass for signal.
const PILOT: f64 = 1.3;
/// The signs get seeded noise of this share of their own. Otherwise rows that share x and a sign
/// would pass for copies, and a tail's rare signs for spikes in a trend without noise.
const BLUR: f64 = 0.25;

/// The smoother of y, and one bandwidth for all the `levels`.
pub(crate) fn choose(
    model: &KernelRegression,
    data: &Observations,
    levels: &[f64],
) -> Result<(Smoother, Selection)> {
    let select = |own: &Smoother| bandwidth::select(own, &model.method, model.search_range);
    if !matches!(model.method, Method::Auto) {
        let smoother = model.smoother(data, None)?;
        let selection = match &model.method {
            Method::Fixed(given) => Selection::given(given.clone()),
            _ => select(&smoother)?,
        };
        return Ok((smoother, selection));
    }
    let tame = data.with_y(tamed(&data.y));
    let model = model.adapted(&tame)?;
    let (smoother, of_mean) = (model.smoother(data, None)?, select(&model.smoother(&tame, None)?)?);
    let mut widths = of_mean.bandwidth.clone();
    data.continuous_columns().into_iter().for_each(|column| widths[column] *= PILOT);
    // Those between the outer ones and the middle one would add little.
    let mut voters = vec![levels[0], levels[levels.len() / 2], levels[levels.len() - 1]];
    voters.dedup();
    let pilot = Curves::new(smoother.clone(), widths, voters, true);
    let fits = pilot.at_points(&smoother.sample.points, Accuracy::Rough)?;
    let scales = pilot.scales(&pilot.residuals(&fits[pilot.middle()]))?;

    let distinct = distinct_rows(data);
    let (mut votes, mut random) = (Vec::new(), Random::new(0));
    for (&level, fit) in pilot.levels.iter().zip(&fits) {
        let residuals = pilot.residuals(fit);
        let standardized = residuals.iter().zip(&scales).map(|(own, scale)| own / scale);
        let sparsity = sparsity(standardized.collect(), level);
        let steps = signs(&residuals, level).into_iter().zip(&scales);
        let blur = BLUR * (level * (1.0 - level)).sqrt();
        let steps = steps.map(|(sign, scale)| sparsity * scale * (sign + blur * random.normal()));
        let moved = fit.iter().zip(steps).map(|(fit, step)| fit + step);
        let linearized = data.with_y(tamed(&smoother.sample.points.unsort(moved)));
        let linearized = distinct.as_ref().map_or(linearized.clone(), |own| linearized.select(own));
        let own = model.smoother(&linearized, None)?;
        // A curve needs a row beyond it for each degree of freedom.
        let beyond = data.rows() as f64 * level.min(1.0 - level);
        votes.push(bandwidth::restrained_to(beyond, &own, select(&own)?, &|h| own.df(h))?);
    }
    Ok((smoother, combined(&votes, of_mean, &data.regressors)))
}

/// Bandwidths that have about the mean of their degrees of freedom.
fn combined(votes: &[Selection], of_mean: Selection, regressors: &[Regressor]) -> Selection {
    let mean =
        |of: &dyn Fn(&Selection) -> f64| votes.iter().map(of).sum::<f64>() / votes.len() as f64;
    let width = |(column, kind): (usize, &Regressor)| match kind {
        Regressor::Continuous => mean(&|own| own.bandwidth[column].recip()).recip(),
        _ => mean(&|own| own.bandwidth[column].sqrt()).powi(2),
    };
    let wall = |column: usize| {
        votes[0].walls[column].filter(|&it| votes.iter().all(|own| own.walls[column] == Some(it)))
    };
    Selection {
        bandwidth: regressors.iter().enumerate().map(width).collect(),
        walls: (0..regressors.len()).map(wall).collect(),
        is_restrained: votes.iter().all(|own| own.is_restrained),
        evaluations: Vec::new(),
        scanned: Vec::new(),
        criterion: f64::NAN,
        ..of_mean
    }
}

/// The slope of the residuals' quantile function at a level. The rows on the fit are left out, so
/// that a heap there counts as spread over the steps beside it.
fn sparsity(mut residuals: Vec<f64>, level: f64) -> f64 {
    let rows = residuals.len() as f64;
    let reach = (rows.powf(-0.2) * 2.0 * level * (1.0 - level) * rows).max(2.0) as usize;
    residuals.retain(|&own| own != 0.0);
    residuals.sort_unstable_by(f64::total_cmp);
    let (below, on_fit) =
        (residuals.partition_point(|&own| own < 0.0), rows - residuals.len() as f64);
    let near = &residuals[below.saturating_sub(reach)..residuals.len().min(below + reach)];
    match near {
        [] => 0.0,
        _ => {
            let span = near[near.len() - 1].max(0.0) - near[0].min(0.0);
            span * rows / (near.len() as f64 + on_fit.min(reach as f64))
        }
    }
}

/// With the wild values pulled in, which have no say in a quantile and would decide a mean.
pub(crate) fn tamed(values: &[f64]) -> Vec<f64> {
    const TAIL: usize = 20;
    let (mut sorted, tail) = (values.to_vec(), values.len() / TAIL);
    let mut at = |place: usize| *sorted.select_nth_unstable_by(place, f64::total_cmp).1;
    let (low, high) = (at(tail), at(values.len() - 1 - tail));
    let room = if high > low { high - low } else { f64::INFINITY };
    values.iter().map(|own| own.max(low - room).min(high + room)).collect()
}
