//! Kernels of the form `Z Zᵀ`, whose features `Z` come a strip of rows at a time.

use std::ops::Range;
use std::sync::Arc;

use faer::linalg::triangular_solve::solve_upper_triangular_in_place;
use faer::{Mat, MatRef, Par};

use super::basis::Basis;
use super::factor::{EXHAUSTED, Factor};
use super::kernel::Kernel;
use super::lattice::Lattice;
use super::sample::Sample;
use crate::base::error::Result;
use crate::base::job;
use crate::base::random::drawn_rows;
use crate::linalg::matrix::{
    Dense, STRIP, column, dot, in_order, pieces, product, scale_rows, threads, times,
};

/// Landmarks are chosen among this many times their number of rows.
const CANDIDATES_PER_LANDMARK: usize = 10;
/// Beyond this many multiplications, the sums are transformed once, and not each row. That saves
/// two thirds of the work, and is accurate if no landmark is within `DISTINCT` of the others' span.
const TRANSFORM_ROWS_UP_TO: f64 = 5e10;
const DISTINCT: f64 = 1e-7;
/// A sum over rows is cut into at most this many tasks.
const TASKS: usize = 64;

/// Each task fills a matrix of its own, which takes several strips to pay for.
fn strips_per_task(strips: usize) -> usize {
    strips.div_ceil(TASKS).max(strips.div_ceil(4).clamp(1, 8))
}

fn is_costly(rows: usize, landmarks: usize) -> bool {
    rows as f64 * (landmarks as f64).powi(2) > TRANSFORM_ROWS_UP_TO
}

/// All that a fit needs from some rows. Sums over disjoint rows merge by addition.
#[derive(Debug, Clone)]
pub(super) struct Sums {
    /// The lower triangle of `ZᵀZ`.
    pub gram: Dense,
    /// `Zᵀy`
    pub moments: Vec<f64>,
    /// `yᵀy`
    pub squares: f64,
}

impl Sums {
    pub fn zeros(width: usize) -> Self {
        Self { gram: Dense::zeros(width, width), moments: vec![0.0; width], squares: 0.0 }
    }

    /// A `sign` of -1 takes the other's rows out again.
    pub fn merge(&mut self, other: &Self, sign: f64) {
        self.gram.add(&other.gram, sign);
        self.moments.iter_mut().zip(&other.moments).for_each(|(own, other)| *own += sign * other);
        self.squares += sign * other.squares;
    }

    /// `features` gives a row of `width` values for each of some rows.
    pub fn over(
        ranges: &[Range<usize>],
        width: usize,
        features: impl Fn(Range<usize>) -> Mat<f64> + Sync,
        y: &[f64],
    ) -> Result<Self> {
        let strips: Vec<_> = ranges.iter().flat_map(|rows| pieces(rows.clone(), STRIP)).collect();
        let tasks: Vec<_> = strips.chunks(strips_per_task(strips.len())).collect();
        let work = |strips: &&[Range<usize>]| {
            let mut sums = Self::zeros(width);
            for rows in *strips {
                job::checkpoint()?;
                let (z, y) = (features(rows.clone()), &y[rows.clone()]);
                sums.gram.add_gram(z.transpose(), 1.0, Par::Seq);
                let moments = product(z.transpose(), y);
                sums.moments.iter_mut().zip(moments).for_each(|(sum, moment)| *sum += moment);
                sums.squares += dot(y, y);
            }
            Ok(sums)
        };
        let mut total = Self::zeros(width);
        in_order(&tasks, work, |part| total.merge(&part, 1.0))?;
        Ok(total)
    }
}

/// `Z = S B T`: the weighted values of a basis, times a transform.
pub(super) struct Features {
    pub sample: Arc<Sample>,
    pub basis: Basis,
    /// `None` is the identity.
    transform: Option<Mat<f64>>,
    transforms_sums: bool,
    /// The rows at which a kernel basis is centred.
    pub landmarks: Option<Vec<usize>>,
    /// If the basis is its bumps. The transform then keeps what the rows can tell of them.
    pub lattice: Option<Lattice>,
}

impl Features {
    pub fn new(sample: Arc<Sample>, basis: Basis) -> Self {
        // With more functions than rows, the fit lies in the span of the rows.
        let transform = (basis.len() > sample.rows()).then(|| {
            let values = basis.values(&sample.x, 0..sample.rows());
            values.transpose().qr().compute_thin_Q()
        });
        Self { sample, basis, transform, transforms_sums: false, landmarks: None, lattice: None }
    }

    /// The rbf kernel itself, unless its lattice would be too large.
    pub fn on_lattice(sample: &Arc<Sample>, gamma: f64) -> Result<Option<Self>> {
        let Some(lattice) = Lattice::new(gamma, &sample.x) else { return Ok(None) };
        if !sample.budget.allows(lattice.doubles()) {
            return Ok(None);
        }
        sample.budget.claim(lattice.doubles())?;
        let range = lattice.products(sample, &sample.strips())?.range()?;
        Ok(range.map(|range| Self {
            sample: Arc::clone(sample),
            basis: lattice.basis(),
            transform: Some(range * lattice.amplitude()),
            transforms_sums: true,
            landmarks: None,
            lattice: Some(lattice),
        }))
    }

    /// Nyström's approximation, on at most `count` rows that randomly pivoted Cholesky picks.
    pub fn on_landmarks(
        sample: Arc<Sample>,
        kernel: Kernel,
        count: usize,
        seed: u64,
    ) -> Result<Self> {
        let pool = Self::candidates(sample.rows(), count);
        let candidates = drawn_rows(&sample.data.x, pool, seed);
        Self::among(sample, kernel, &candidates, count, seed)
    }

    pub fn candidates(rows: usize, landmarks: usize) -> usize {
        landmarks.saturating_mul(CANDIDATES_PER_LANDMARK).min(rows)
    }

    pub fn among(
        sample: Arc<Sample>,
        kernel: Kernel,
        candidates: &[usize],
        count: usize,
        seed: u64,
    ) -> Result<Self> {
        let rows = sample.rows();
        Self::among_some(sample, rows, kernel, candidates, count, seed)
    }

    /// For a fit to so many `rows`, of which `sample` need only have the candidates.
    pub fn among_some(
        sample: Arc<Sample>,
        rows: usize,
        kernel: Kernel,
        candidates: &[usize],
        count: usize,
        seed: u64,
    ) -> Result<Self> {
        let x = Arc::new(sample.x.select(candidates));
        let factorize = |floor: f64| {
            let (roots, most) = (vec![1.0; x.rows()], count.min(x.rows()));
            let mut factor = Factor::new(kernel, Arc::clone(&x), roots, most, floor, seed)?;
            factor.grow_while(|_| true).map(|()| factor)
        };
        let mut factor = factorize(EXHAUSTED)?;
        let transforms_sums = is_costly(rows, factor.rank()) && rows > candidates.len();
        if transforms_sums {
            drop(factor);
            factor = factorize(DISTINCT)?;
        }
        let mut transform = Mat::identity(factor.rank(), factor.rank());
        let triangle = factor.rows_at(&factor.pivots);
        solve_upper_triangular_in_place(triangle.transpose(), transform.as_mut(), Par::Seq);
        Ok(Self {
            basis: Basis::Kernel { kernel, centres: Arc::new(x.select(&factor.pivots)) },
            landmarks: Some(factor.pivots.iter().map(|&pivot| candidates[pivot]).collect()),
            transform: Some(transform),
            transforms_sums,
            sample,
            lattice: None,
        })
    }

    /// Features that were chosen elsewhere, for one part of so many `rows`.
    pub fn of_part(
        sample: Arc<Sample>,
        rows: usize,
        basis: Basis,
        transform: Option<Mat<f64>>,
    ) -> Self {
        // Landmarks that are still costly have been thinned out to distinct ones.
        let count = basis.len();
        let transforms_sums = is_costly(rows, count) && rows > Self::candidates(rows, count);
        Self { sample, basis, transform, transforms_sums, landmarks: None, lattice: None }
    }

    pub fn width(&self) -> usize {
        self.transform.as_ref().map_or(self.basis.len(), Mat::ncols)
    }

    /// Some rows of `S B`.
    pub fn weighted_basis(&self, rows: Range<usize>) -> Mat<f64> {
        let mut values = self.basis.values(&self.sample.x, rows.clone());
        if self.sample.is_weighted() {
            scale_rows(values.as_mut(), &self.sample.roots[rows]);
        }
        values
    }

    /// Some rows of `Z`.
    pub fn at(&self, rows: Range<usize>) -> Mat<f64> {
        let values = self.weighted_basis(rows);
        match &self.transform {
            None => values,
            Some(transform) => times(values.as_ref(), transform.as_ref(), Par::Seq),
        }
    }

    /// `Tᵀ values`: from columns of basis values to columns of features.
    pub fn of_basis_values(&self, values: MatRef<f64>) -> Mat<f64> {
        match &self.transform {
            None => values.to_owned(),
            Some(transform) => times(transform.transpose(), values, threads()),
        }
    }

    /// `T weights`: from columns of weights on the features to coefficients of the basis.
    pub fn coefficients(&self, weights: MatRef<f64>) -> Mat<f64> {
        match &self.transform {
            None => weights.to_owned(),
            Some(transform) => times(transform.as_ref(), weights, threads()),
        }
    }

    /// What these coefficients of the basis leave of `S y`.
    pub fn residuals(&self, coefficients: &[f64]) -> Result<Vec<f64>> {
        let Sample { x, y, roots, .. } = &*self.sample;
        let fitted = match &self.lattice {
            Some(lattice) => lattice.values(x, coefficients)?,
            None => self.basis.times(x, column(coefficients))?.col_as_slice(0).to_vec(),
        };
        Ok(y.iter().zip(roots).zip(fitted).map(|((y, root), fit)| y - root * fit).collect())
    }

    /// `Z weights`
    pub fn times(&self, weights: MatRef<f64>) -> Result<Mat<f64>> {
        let Sample { x, roots, .. } = &*self.sample;
        let mut values = self.basis.times(x, self.coefficients(weights).as_ref())?;
        scale_rows(values.as_mut(), roots);
        Ok(values)
    }

    pub fn all_sums(&self) -> Result<Sums> {
        self.sums(&self.sample.strips())
    }

    pub fn sums(&self, ranges: &[Range<usize>]) -> Result<Sums> {
        let Sample { x, y, .. } = &*self.sample;
        if let Some((lattice, transform)) = self.lattice.as_ref().zip(self.transform.as_ref()) {
            let gram = lattice.products(&self.sample, ranges)?.between(transform.as_ref())?;
            let moments = lattice.sums(x, ranges, &self.sample.rooted(y))?;
            return Ok(Sums {
                gram: Dense::lower_of(gram.as_ref()),
                moments: product(transform.transpose(), &moments),
                squares: ranges.iter().map(|rows| dot(&y[rows.clone()], &y[rows.clone()])).sum(),
            });
        }
        let Some(transform) = self.transform.as_ref().filter(|_| self.transforms_sums) else {
            return Sums::over(ranges, self.width(), |rows| self.at(rows), y);
        };
        let raw = Sums::over(ranges, self.width(), |rows| self.weighted_basis(rows), y)?;
        let half = times(raw.gram.mirrored().as_ref(), transform.as_ref(), Par::Seq);
        Ok(Sums {
            gram: Dense::lower_of(times(transform.transpose(), half.as_ref(), Par::Seq).as_ref()),
            moments: product(transform.transpose(), &raw.moments),
            squares: raw.squares,
        })
    }
}
