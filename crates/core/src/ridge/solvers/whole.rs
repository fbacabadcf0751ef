//! One rough factorization of the whole kernel, which serves every penalty near its own.
//!
//! Let `G = K + α₀I`, and let no eigenvalue of `K` be below `λ`. Then those of `M = (α₀ + λ) G⁻¹` lie
//! between 0 and 1, and the inverse at another penalty is `G⁻¹ / (1 + (r - 1) M)`, where
//! `r = (α + λ) / (α₀ + λ)`. A few terms of Chebyshev's series give that.

use std::f64::consts::PI;
use std::ops::Range;
use std::sync::Arc;

use faer::{Mat, MatRef};

use crate::base::data::mean;
use crate::base::error::{Error, Result};
use crate::base::job;
use crate::base::random::Random;
use crate::linalg::decompose::Eigen;
use crate::linalg::matrix::{Dense, dot, largest_entry, scale_rows};
use crate::linalg::strips::{Root, Strips};
use crate::ridge::basis::Basis;
use crate::ridge::kernel::Kernel;
use crate::ridge::sample::Sample;

/// The relative error at which a series ends: for a rough result, and on the way to an exact one.
pub(super) const THREE_DIGITS: f64 = 2e-3;
pub(super) const FIVE_DIGITS: f64 = 2e-5;
/// The furthest `r` that it serves.
const FURTHEST: f64 = 100.0;
/// The least `α + λ` that single precision serves, over the kernel's diagonal and the root of the
/// rows. Rounding then moves an eigenvalue of `K + αI` by at most about a hundredth.
const LEAST_IN_SINGLE: f64 = 2e-5;

pub(in crate::ridge) struct Whole {
    root: Box<dyn Root>,
    /// Between the mean and the greatest entry on the kernel's diagonal, as its rounding error is.
    /// The factor's matrix is divided by it.
    scale: f64,
    alpha: f64,
    /// `λ`
    lowest: f64,
    /// The least `α + λ` that its precision serves.
    precise_from: f64,
}

impl Whole {
    /// In single precision, unless the penalty is too small for that. `None` if `allows` refuses the
    /// doubles that it takes, or if the penalty is lost in rounding.
    pub fn new(
        sample: &Sample,
        kernel: Kernel,
        alpha: f64,
        allows: impl Fn(f64) -> bool,
    ) -> Result<Option<Self>> {
        let (rows, roots) = (sample.rows(), &sample.roots);
        let entry = |row: usize| roots[row].powi(2) * kernel.at_itself(&sample.x, row);
        let diagonal = Vec::from_iter((0..rows).map(entry));
        let scale = (mean(&diagonal) * largest_entry(diagonal.iter())?).sqrt();
        let basis = Basis::Kernel { kernel, centres: Arc::clone(&sample.x) };
        let tile = |rows: Range<usize>, columns: Range<usize>| {
            let mut tile = Mat::zeros(rows.len(), columns.len());
            basis.fill(&sample.x, rows.clone(), columns.start, tile.as_mut());
            scale_rows(tile.as_mut(), &roots[rows]);
            for (mut column, root) in tile.col_iter_mut().zip(&roots[columns]) {
                column *= root / scale;
            }
            tile
        };
        let in_single = LEAST_IN_SINGLE * scale * (rows as f64).sqrt();
        let (is_single, doubles) = (alpha >= 2.0 * in_single, (rows as f64).powi(2) / 2.0);
        if !allows(if is_single { doubles / 2.0 } else { doubles }) {
            return Ok(None);
        }
        let root: Result<Box<dyn Root>> = match is_single {
            true => Strips::<f32>::new(rows, alpha / scale, &tile).map(|own| Box::new(own) as _),
            false => Strips::<f64>::new(rows, alpha / scale, &tile).map(|own| Box::new(own) as _),
        };
        let root = match root {
            Err(Error::NotPositiveDefinite) => return Ok(None),
            root => root?,
        };
        let precise_from = if is_single { in_single } else { 0.0 };
        let mut whole = Self { root, scale, alpha, lowest: 0.0, precise_from };
        whole.lowest = alpha * (1.0 / whole.largest_eigenvalue(rows)?.min(1.0) - 1.0);
        Ok(Some(whole))
    }

    /// That of `M` by Lanczos's method, and a tenth more, since that approaches it from below.
    fn largest_eigenvalue(&self, rows: usize) -> Result<f64> {
        const STEPS: usize = 8;
        let (mut random, mut band) = (Random::new(0), Dense::zeros(STEPS, STEPS));
        let (mut last, mut before) =
            (Mat::from_fn(rows, 1, |_, _| random.normal()), Mat::zeros(rows, 1));
        last /= last.norm_l2();
        for step in 0..STEPS {
            let image = self.shrunk(last.as_ref());
            let along = dot(image.col_as_slice(0), last.col_as_slice(0));
            let rest = image - &last * along - &before;
            let length = rest.norm_l2();
            band.view_mut()[(step, step)] = along;
            // Most kernels reach down to zero, which the first steps show.
            if along + length > 0.75 {
                return Ok(1.0);
            }
            if step + 1 == STEPS || length < 1e-6 * along {
                break;
            }
            band.view_mut()[(step + 1, step)] = length;
            (before, last) = (last * length, rest / length);
        }
        Ok(1.1 * Eigen::new(band)?.values[STEPS - 1])
    }

    fn ratio(&self, alpha: f64) -> f64 {
        (alpha + self.lowest) / (self.alpha + self.lowest)
    }

    /// The least and the greatest penalty within a ratio of its own. The least may be negative.
    fn within(&self, ratio: f64) -> (f64, f64) {
        let own = self.alpha + self.lowest;
        ((own / ratio).max(self.precise_from) - self.lowest, own * ratio - self.lowest)
    }

    pub fn serves(&self, alpha: f64) -> bool {
        let (least, greatest) = self.within(FURTHEST);
        (least..=greatest).contains(&alpha)
    }

    /// The penalties that so many terms serve to three digits.
    pub fn reach(&self, terms: usize) -> (f64, f64) {
        let rate = THREE_DIGITS.powf(1.0 / terms as f64);
        self.within(((1.0 + rate) / (1.0 - rate)).powi(2))
    }

    /// Turns white noise into columns whose covariance is a multiple of `G⁻¹`.
    pub fn coloured(&self, mut columns: Mat<f64>) -> Mat<f64> {
        self.root.backward(columns.as_mut());
        columns
    }

    /// `M columns`
    pub fn shrunk(&self, columns: MatRef<f64>) -> Mat<f64> {
        let size = |own: usize| columns.col(own).norm_max().max(f64::MIN_POSITIVE);
        let sizes: Vec<f64> = (0..columns.ncols()).map(size).collect();
        let mut solved =
            Mat::from_fn(columns.nrows(), sizes.len(), |i, j| columns[(i, j)] / sizes[j]);
        self.root.forward(solved.as_mut());
        self.root.backward(solved.as_mut());
        for (mut column, size) in solved.col_iter_mut().zip(sizes) {
            column *= size * (self.alpha + self.lowest) / self.scale;
        }
        solved
    }

    /// The next of `T_k(2M - 1) v`, from the last one or two of them.
    pub fn next_term(&self, terms: &[Mat<f64>]) -> Result<Mat<f64>> {
        job::checkpoint()?;
        let (last, before) = terms.split_last().expect("a series starts with its columns");
        let turned = self.shrunk(last.as_ref()) * 2.0 - last;
        Ok(match before.last() {
            Some(before) => turned * 2.0 - before,
            None => turned,
        })
    }

    /// The first coefficients of `(1 + (r - 1) m)^power` at the penalty `alpha`.
    pub fn coefficients(&self, alpha: f64, power: f64, terms: usize) -> Vec<f64> {
        let (nodes, ratio) = (4 * terms, self.ratio(alpha));
        let angles = (0..nodes).map(|node| PI * (node as f64 + 0.5) / nodes as f64);
        let value = |angle: f64| (1.0 + (ratio - 1.0) * (1.0 + angle.cos()) / 2.0).powf(power);
        let coefficient = |order: usize| {
            let sum: f64 = angles.clone().map(|own| value(own) * (order as f64 * own).cos()).sum();
            sum * if order == 0 { 1.0 } else { 2.0 } / nodes as f64
        };
        (0..terms).map(coefficient).collect()
    }

    /// `(K + αI)⁻¹ columns`, or that at the nearest penalty that it serves.
    pub fn solve(&self, columns: MatRef<f64>, alpha: f64, tolerance: f64) -> Result<Mat<f64>> {
        let (least, greatest) = self.within(FURTHEST);
        let alpha = alpha.clamp(least, greatest);
        let root = self.ratio(alpha).sqrt();
        let count = tolerance.log((root - 1.0).abs() / (root + 1.0)).ceil().max(1.0) as usize;
        let coefficients = self.coefficients(alpha, -1.0, count);
        let mut terms = vec![self.shrunk(columns) / (self.alpha + self.lowest)];
        let mut total = &terms[0] * coefficients[0];
        for &coefficient in &coefficients[1..] {
            let next = self.next_term(&terms)?;
            total += &next * coefficient;
            terms = terms.pop().into_iter().chain([next]).collect();
        }
        Ok(total)
    }
}
