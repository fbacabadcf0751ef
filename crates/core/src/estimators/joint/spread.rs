//! The variance of a joint fit at any rows.
//!
//! The curve takes from its response little but the coordinates `θ` on a few smooth columns `V`.
//! With `A ≈ I - V T V'` and `N = V'P V`, the representers of `θ` are `(I - P) V (I - T N)⁻¹`, and
//! their covariance under any model of the errors then serves every row. Draws of noise stand for
//! what `V` misses.

use faer::Mat;
use rayon::prelude::*;

use super::nuisance::Shift;
use super::solve::{At, Joint};
use super::tuning::noise_like;
use crate::base::data::{Observations, mean};
use crate::base::error::Result;
use crate::base::memory::Budget;
use crate::base::random::Random;
use crate::estimators::linear::Sandwich;
use crate::inference::operator::{Block, add_multiple, less, of_one};
use crate::inference::{Carry, Crossing, ErrorKind, ErrorModel};
use crate::linalg::columns::{as_block, as_matrix};
use crate::linalg::decompose::Eigen;
use crate::linalg::matrix::{Dense, scale_rows, threads, times};
use crate::linalg::orthogonal::Orthogonal;

/// The smooth columns: for each degree of freedom, besides those, and at most.
const PER_DF: f64 = 2.5;
const SPARE: usize = 20;
const MOST: usize = 300;
const MOST_VALUES: usize = 40_000_000;
const DRAWS: usize = 8;

pub(super) struct Spread {
    /// The smooth columns, and then the draws.
    responses: Block,
    /// What each smooth column takes from the unpenalized part, and then each term of that.
    shifts: Vec<Shift>,
    /// Of the coordinates and the terms' slopes: by units, and if the errors have a second
    /// grouping, by that and by the overlap of the two.
    covariances: Vec<Mat<f64>>,
    /// Those that no variance falls below.
    least: Vec<Mat<f64>>,
}

impl Spread {
    pub fn new(joint: &Joint, errors: &Sandwich) -> Result<Self> {
        let (data, nuisance) = (&joint.data, &joint.nuisance);
        let smooth =
            |columns: &[Vec<f64>]| joint.operator.roughness(columns).map(|it| less(columns, it));
        let probes = white_noise(data, DRAWS);
        let df: f64 = smooth(&probes)?.iter().zip(&probes).map(|(a, b)| data.inner(a, b)).sum();
        let most = (MOST_VALUES / data.rows()).clamp(SPARE, MOST).min(data.rows());
        let count = ((PER_DF * df / DRAWS as f64) as usize + SPARE).min(most);
        Budget::new(None, 0.0)
            .claim(4.0 * (data.rows() * (count + nuisance.design.width())) as f64)?;
        let mut basis = white_noise(data, count);
        for _ in 0..2 {
            basis = orthonormal(data, &smooth(&basis)?)?;
        }
        let kept = products(data, &basis, &smooth(&basis)?);
        let projected = nuisance.project(&basis)?;
        let overlap = products(data, &basis, &projected);
        let taken = as_block(&times(as_matrix(&projected).as_ref(), kept.as_ref(), threads()));
        let negated =
            |own: Vec<f64>| Ok(nuisance.fit(&Vec::from_iter(own.iter().map(|it| -it)))?.0);
        let mut shifts: Vec<Shift> = taken.into_par_iter().map(negated).collect::<Result<_>>()?;
        shifts.extend((0..nuisance.design.width()).map(|term| nuisance.shift_of_term(term)));

        let feedback = inverse_of_complement(&times(kept.as_ref(), overlap.as_ref(), threads()));
        let mut weights =
            times(as_matrix(&less(&basis, projected)).as_ref(), feedback.as_ref(), threads());
        data.weights.iter().for_each(|own| scale_rows(weights.as_mut(), own));
        let mut weights = as_block(&weights);
        weights.extend((0..nuisance.design.width()).map(|term| nuisance.design.weights(term)));

        let mut draws = noise_like(data, &errors.residuals, DRAWS);
        for draw in &mut draws {
            for column in &basis {
                let coordinate = data.inner(column, draw);
                add_multiple(draw, -coordinate, column);
            }
        }
        let model = &errors.errors;
        let mut covariances = vec![covariance(model, &weights)];
        if let Some(crossing) = &model.crossing {
            covariances
                .extend([across(crossing, &weights), covariance(&crossing.overlap, &weights)]);
        }
        let mut least = Vec::from_iter(model.least.iter().map(|own| covariance(own, &weights)));
        if model.kind != ErrorKind::Classical {
            let spreads = pooled_spreads(joint, errors)?;
            least
                .push(gram(&weights, |own| own.iter().zip(&spreads).map(|(a, b)| a * b).collect()));
        }
        basis.extend(draws);
        Ok(Self { responses: basis, shifts, covariances, least })
    }

    /// How much each coordinate, each slope and each draw moves some estimates, which `combine`
    /// makes of the fit at the rows.
    pub fn loadings(
        &self,
        joint: &Joint,
        at: &At,
        combine: &dyn Fn(&[f64]) -> Vec<f64>,
    ) -> Result<Mat<f64>> {
        const BATCH: usize = 16;
        let (mut curves, mut columns) = (Vec::new(), Vec::new());
        for batch in self.responses.chunks(BATCH) {
            curves.extend(at.curve.values(batch)?.iter().map(|own| combine(own)));
        }
        for batch in self.shifts.chunks(BATCH) {
            columns
                .extend(joint.nuisance.places.apply(batch, &at.x)?.iter().map(|own| combine(own)));
        }
        let draws = curves.split_off(curves.len() - DRAWS);
        columns.iter_mut().zip(curves).for_each(|(own, curve)| add_multiple(own, 1.0, &curve));
        columns.extend(draws);
        Ok(as_matrix(&columns))
    }

    pub fn variances(&self, loadings: &Mat<f64>) -> Vec<f64> {
        let (known, draws) = loadings.split_at_col(self.shifts.len());
        let quadratic = |covariance: &Mat<f64>| {
            let (half, mut sums) =
                (times(known, covariance.as_ref(), threads()), vec![0.0; known.nrows()]);
            for column in 0..half.ncols() {
                let products = half.col_as_slice(column).iter().zip(loadings.col_as_slice(column));
                sums.iter_mut().zip(products).for_each(|(sum, (a, b))| *sum += a * b);
            }
            sums
        };
        let parts: Block = self.covariances.iter().map(quadratic).collect();
        let least: Block = self.least.iter().map(quadratic).collect();
        let variance = |row: usize| {
            let own = match parts.as_slice() {
                [units, across, both] => Crossing::combined(units[row], across[row], both[row]),
                _ => parts[0][row],
            };
            let missed: f64 = draws.row(row).iter().map(|own| own * own).sum();
            least.iter().map(|it| it[row]).fold(own, f64::max) + missed / DRAWS as f64
        };
        (0..known.nrows()).map(variance).collect()
    }

    /// The size that the largest of some standardized estimates stays below with this probability.
    pub fn simultaneous(&self, loadings: &Mat<f64>, probability: f64) -> Result<f64> {
        const SAMPLES: usize = 4000;
        let mut whole = self.covariances[0].clone();
        if let [_, across, both] = self.covariances.as_slice() {
            whole += across - both;
        }
        let (Eigen { values, vectors }, mut random) = (decomposed(&whole)?, Random::new(0));
        let root = Mat::from_fn(values.len(), values.len(), |i, j| {
            vectors.column(j)[i] * values[j].sqrt()
        });
        let mut loads = times(loadings.split_at_col(values.len()).0, root.as_ref(), threads());
        let norms = crate::linalg::matrix::row_squares(loads.as_ref());
        scale_rows(loads.as_mut(), &Vec::from_iter(norms.iter().map(|own| own.sqrt().recip())));
        let normals = Mat::from_fn(values.len(), SAMPLES, |_, _| random.normal());
        let largest = |own: &Vec<f64>| own.iter().fold(0.0, |most, value| value.abs().max(most));
        let samples = as_block(&times(loads.as_ref(), normals.as_ref(), threads()));
        let mut sizes: Vec<f64> = samples.iter().map(largest).collect();
        let place = ((probability * SAMPLES as f64) as usize).min(SAMPLES - 1);
        Ok(*sizes.select_nth_unstable_by(place, f64::total_cmp).1)
    }
}

/// Where few rows or clusters carry the fit, their own residuals say little of its variance. These
/// standard deviations are halfway between those of the nearby rows and those of all.
fn pooled_spreads(joint: &Joint, errors: &Sandwich) -> Result<Vec<f64>> {
    let data = &joint.data;
    let squares = data.weighted(&Vec::from_iter(errors.residuals.iter().map(|own| own * own)));
    let (mean, nearby) = (mean(&squares), of_one(|own| joint.operator.fit(own), squares)?);
    let spread =
        |(row, own): (usize, &f64)| (own.max(0.0).midpoint(mean) / data.weight(row)).sqrt();
    Ok(nearby.iter().enumerate().map(spread).collect())
}

/// Each value has the reciprocal of its row's weight for a variance.
fn white_noise(data: &Observations, count: usize) -> Block {
    let draw = |seed: usize| {
        let mut random = Random::new(seed as u64);
        (0..data.rows())
            .map(|row| (random.uniform() - 0.5) * (12.0 / data.weight(row)).sqrt())
            .collect()
    };
    (0..count).into_par_iter().map(draw).collect()
}

fn products(data: &Observations, left: &[Vec<f64>], right: &[Vec<f64>]) -> Mat<f64> {
    let mut right = as_matrix(right);
    data.weights.iter().for_each(|own| scale_rows(right.as_mut(), own));
    times(as_matrix(left).transpose(), right.as_ref(), threads())
}

fn decomposed(symmetric: &Mat<f64>) -> Result<Eigen> {
    Eigen::new(Dense::lower_of(symmetric.as_ref()))
}

/// Without the directions that are rounding error.
fn orthonormal(data: &Observations, columns: &[Vec<f64>]) -> Result<Block> {
    let Eigen { values, vectors } = decomposed(&products(data, columns, columns))?;
    let first = values.partition_point(|&own| own < 1e-11 * values[values.len() - 1]);
    let rotation = Mat::from_fn(values.len(), values.len() - first, |i, j| {
        vectors.column(first + j)[i] / values[first + j].sqrt()
    });
    Ok(as_block(&times(as_matrix(columns).as_ref(), rotation.as_ref(), threads())))
}

/// `(I - matrix)⁻¹`
fn inverse_of_complement(matrix: &Mat<f64>) -> Mat<f64> {
    let size = matrix.nrows();
    let complement = Mat::from_fn(size, size, |i, j| f64::from(i == j) - matrix[(i, j)]);
    let design = Orthogonal::new(vec![1.0; size], as_block(&complement));
    as_matrix(&Vec::from_iter((0..size).map(|own| design.weights(own)))).transpose().to_owned()
}

fn gram(weights: &[Vec<f64>], scores: impl Fn(&Vec<f64>) -> Vec<f64> + Sync + Send) -> Mat<f64> {
    let scores = as_matrix(&weights.par_iter().map(scores).collect::<Block>());
    Dense::gram(scores.transpose(), threads()).mirrored()
}

fn covariance(model: &ErrorModel, weights: &[Vec<f64>]) -> Mat<f64> {
    gram(weights, |own| {
        let mut scores = own.clone();
        model.score(0, &mut scores, &mut Carry::default());
        scores
    })
}

fn across(crossing: &Crossing, weights: &[Vec<f64>]) -> Mat<f64> {
    gram(weights, |own| {
        let mut totals = crossing.totals();
        crossing.add(0, own, &mut totals);
        crossing.score(&mut totals);
        totals
    })
}
