//! The leave-one-out criterion of uLSIF, in closed form (Kanamori, Hido and Sugiyama, 2009).

use faer::{Mat, Par};

use super::features::Features;
use super::samples::Side;
use crate::base::error::Result;
use crate::base::job;
use crate::linalg::decompose::Eigen;
use crate::linalg::matrix::{Dense, entries, product, scale_rows, times};

/// A row of the target has no like if its ratio is so many times the largest of the other rows.
const WELL_BEYOND: f64 = 1.25;

#[derive(Clone, Copy, Default)]
pub(super) struct Score {
    pub value: f64,
    /// One standard error higher. Rough fits have noisy scores, the lowest of which is mostly luck.
    pub bound: f64,
    /// The mean square of the ratio over the other rows.
    pub square: f64,
    /// The share of the target that has no like among them.
    pub beyond: f64,
}

/// Centres the features on the other rows, and gives the criterion at each penalty.
pub(super) fn criteria(
    features: &mut Features,
    [target, others]: &[Side; 2],
    alphas: &[f64],
) -> Result<Vec<Score>> {
    job::checkpoint()?;
    let all = |features: &Features, side: &Side| features.at(&side.x, 0..side.rows());
    features.centring = product(all(features, others).transpose(), &others.shares);
    features.centring[0] = 0.0;
    // The constant is now orthogonal to the rest, and its coefficient is 1.
    let (of_target, of_others) = (all(features, target), all(features, others));
    let (of_target, of_others) = (of_target.get(.., 1..), of_others.get(.., 1..));
    let mut rooted = of_others.to_owned();
    scale_rows(rooted.as_mut(), &Vec::from_iter(others.shares.iter().map(|own| own.sqrt())));
    let eigen = Eigen::new(Dense::gram(rooted.transpose(), Par::Seq))?;
    drop(rooted);
    let rotated = [of_target, of_others].map(|own| times(own, eigen.vectors.view(), Par::Seq));
    let gap = product(rotated[0].transpose(), &target.shares);
    let inverse = Mat::from_fn(gap.len(), alphas.len(), |i, j| 1.0 / (eigen.values[i] + alphas[j]));
    let mut coefficients = inverse.clone();
    scale_rows(coefficients.as_mut(), &gap);
    // Each less the constant's 1: the fit at every row, and the row's own pull on it.
    let [at_target, at_others] = rotated.map(|mut own| {
        let fits = times(own.as_ref(), coefficients.as_ref(), Par::Seq);
        own.col_iter_mut().flat_map(entries).for_each(|value| *value *= *value);
        (fits, times(own.as_ref(), inverse.as_ref(), Par::Seq))
    });
    let criterion = |place: usize| {
        let held_out = |side: &Side, (fits, pulls): &(Mat<f64>, Mat<f64>), without: Without| {
            let each = fits.col_as_slice(place).iter().zip(pulls.col_as_slice(place));
            let each = each.zip(&side.shares);
            Vec::from_iter(each.map(|((fit, pull), &p)| without(1.0 + fit, 1.0 + pull, p).max(0.0)))
        };
        let of_others = held_out(others, &at_others, |fit, pull, p| {
            (1.0 - p) * fit / (1.0 - p * pull).max(1e-12)
        });
        let of_target =
            held_out(target, &at_target, |fit, pull, p| (fit - p * pull) / (1.0 - p).max(1e-12));
        // Where the target is alone, any ratio would be rewarded, and none would change a weight.
        let largest = of_others.iter().copied().fold(0.0, f64::max);
        let beyond =
            target.mean(of_target.iter().map(|&own| f64::from(own > WELL_BEYOND * largest)));
        let level = others.mean(of_others.iter().copied());
        let of_target = Vec::from_iter(of_target.iter().map(|own| own.min(largest) / level));
        let of_others = Vec::from_iter(of_others.iter().map(|own| own / level));
        let square = others.mean(of_others.iter().map(|own| own * own));
        let reward = target.mean(of_target.iter().copied());
        // A row also moves the level by which all the ratios are divided.
        let losses = of_others.iter().map(|own| own * (own / 2.0 - square + reward));
        let variance =
            others.variance_of_mean(losses) + target.variance_of_mean(of_target.into_iter());
        let value = square / 2.0 - reward;
        let bound = value + variance.sqrt();
        Score { value, square, beyond, bound: if bound.is_finite() { bound } else { f64::MAX } }
    };
    Ok((0..alphas.len()).map(criterion).collect())
}

/// The fit at a row without that row, from the fit with it, its pull and its share.
type Without = fn(f64, f64, f64) -> f64;
