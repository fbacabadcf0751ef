//! An approximate fit to rows that are never in one place. Each part gives its moments, and then
//! its sums; whoever merges them solves.

use std::sync::Arc;

use faer::{Mat, MatRef, Par};
use serde::{Deserialize, Serialize};

use super::basis::Basis;
use super::features::{Features, Sums};
use super::function::{Centres, Stored};
use super::points::Scaling;
use super::sample::Sample;
use super::tuning::{
    FOLDS, Fidelity, Path, across_folds, doubles_for_folds, generalized_criterion,
};
use super::{Approximation, Function, Holdout, Ridge, Tuning};
use crate::base::data::{Columns, Observations, extent};
use crate::base::error::{Error, Result, require, require_rows};
use crate::base::memory::Budget;
use crate::base::random::drawn_rows;
use crate::linalg::decompose::{Cholesky, Eigen};
use crate::linalg::matrix::{Dense, column, product, times};

/// Of some rows: their number, their total weight and, for each regressor and then y, the mean,
/// the weighted sum of squares about it, the least value and the greatest.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Moments(pub usize, pub f64, pub Vec<[f64; 4]>);

impl Moments {
    /// `weight` is the rows' total, as it was given.
    pub fn of(data: &Observations, weight: f64) -> Self {
        let describe = |values: &[f64]| {
            let (mean, (low, high)) = (data.mean(values), extent(values));
            let squares =
                (0..data.rows()).map(|row| data.weight(row) * (values[row] - mean).powi(2));
            [mean, squares.sum::<f64>() * weight / data.rows() as f64, low, high]
        };
        Self(data.rows(), weight, data.x.iter().chain([data.y.as_slice()]).map(describe).collect())
    }

    pub fn merge(self, other: Self) -> Self {
        if self.0 == 0 || other.0 == 0 {
            return if self.0 == 0 { other } else { self };
        }
        let share = other.1 / (self.1 + other.1);
        let both = |(a, b): (&[f64; 4], &[f64; 4])| {
            let gap = b[0] - a[0];
            let squares = a[1] + b[1] + gap * gap * self.1 * share;
            [a[0] + share * gap, squares, a[2].min(b[2]), a[3].max(b[3])]
        };
        Self(self.0 + other.0, self.1 + other.1, self.2.iter().zip(&other.2).map(both).collect())
    }
}

/// The regressors of the landmarks, and the transform that makes their kernel functions orthonormal.
pub struct Landmarks {
    pub x: Columns,
    pub transform: Mat<f64>,
}

/// What all parts must agree on.
pub struct Frame {
    ridge: Ridge,
    moments: Moments,
    scaling: Scaling,
    level: f64,
    landmarks: Option<Landmarks>,
}

/// The rows among which landmarks are chosen. Those of a whole are among those of its parts.
pub fn candidates(x: &Columns, landmarks: usize, seed: u64) -> Vec<usize> {
    drawn_rows(x, Features::candidates(x.rows(), landmarks), seed)
}

impl Frame {
    pub fn new(ridge: Ridge, moments: Moments, landmarks: Option<Landmarks>) -> Result<Self> {
        ridge.check_settings()?;
        let Moments(rows, weight, ref columns) = moments;
        require_rows(rows, 2)?;
        let (y, x) = columns.split_last().ok_or(Error::InvalidArgument("there are no columns"))?;
        if let Some(column) = x.iter().position(|own| ridge.standardize && own[2] == own[3]) {
            return Err(Error::ConstantRegressor { column });
        }
        let scale = |own: &[f64; 4]| match ridge.standardize {
            true => (own[0], (own[1] / weight * rows as f64 / (rows - 1) as f64).sqrt()),
            false => (0.0, 1.0),
        };
        let (scaling, level) = (Scaling::of_numbers(x.iter().map(scale)), scale(y).0);
        Ok(Self { ridge, moments, scaling, level, landmarks })
    }

    /// The places of the chosen rows among the candidates, and their transform.
    pub fn choose_landmarks(&self, x: Columns) -> Result<(Vec<usize>, Mat<f64>)> {
        let candidates = &Observations::new(x.clone(), vec![0.0; x.rows()])?;
        let Some(Approximation::Landmarks { count, seed }) = self.ridge.approximation else {
            return Err(Error::InvalidArgument("this fit has no landmarks"));
        };
        let (sample, rows) = (self.sample(candidates, 1.0), candidates.rows());
        sample.budget.claim(3.0 * rows as f64 * count.min(rows) as f64)?;
        let (all, kernel): (Vec<usize>, _) = ((0..rows).collect(), self.ridge.kernel);
        let features = Features::among_some(sample, self.moments.0, kernel, &all, count, seed)?;
        let transform =
            features.coefficients(Mat::identity(features.width(), features.width()).as_ref());
        Ok((features.landmarks.unwrap_or_default(), transform))
    }

    /// The lower triangle of `[Z y]ᵀ[Z y]` for rows that begin at row `first` of all. With a
    /// `stretch`, there is one for each fold, to which stretches of that length are dealt.
    pub fn sums(
        &self,
        (data, weight): (&Observations, f64),
        first: usize,
        stretch: Option<usize>,
    ) -> Result<Vec<Mat<f64>>> {
        let relative = weight / data.rows() as f64 / (self.moments.1 / self.moments.0 as f64);
        let (sample, basis) = (self.sample(data, relative), self.basis()?);
        sample.budget.claim(doubles_for_folds(basis.len()))?;
        let transform = self.landmarks.as_ref().map(|own| own.transform.clone());
        let features = Features::of_part(sample, self.moments.0, basis, transform);
        let (length, folds) = stretch.map_or((usize::MAX / 2, 1), |length| (length.max(1), FOLDS));
        let end = first + data.rows();
        let of_fold = |fold| {
            let own = (first / length..end.div_ceil(length)).filter(|index| index % folds == fold);
            let rows = own
                .map(|at| (at * length).max(first) - first..((at + 1) * length).min(end) - first);
            Ok(packed(&features.sums(&rows.collect::<Vec<_>>())?))
        };
        (0..folds).map(of_fold).collect()
    }

    /// Tunes by generalized cross-validation or, given the sums of several folds, across those.
    /// Their stretches were for blocks of the half-width `block`.
    pub fn solve(&self, folds: &[Mat<f64>], block: Option<usize>) -> Result<(Vec<f64>, Tuning)> {
        let (rows, width) = (self.moments.0, self.basis()?.len());
        let fits =
            !folds.is_empty() && folds.iter().all(|own| own.shape() == (width + 1, width + 1));
        require(fits, "the sums must be those of these features")?;
        let parts: Vec<Sums> = folds.iter().map(|own| unpacked(own.as_ref())).collect();
        let mut total = Sums::zeros(width);
        parts.iter().for_each(|part| total.merge(part, 1.0));
        let eigen = Eigen::new(total.gram.clone())?;
        let (holdout, criterion) = if parts.len() > 1 {
            (Holdout::Cluster, across_folds(parts, rows)?)
        } else {
            let projections = product(eigen.vectors.view().transpose(), &total.moments);
            let gcv = generalized_criterion(eigen.values.clone(), projections, total.squares, rows);
            (Holdout::Generalized, gcv)
        };
        let residuals = Box::new(|_| Err(Error::InvalidArgument("the rows are elsewhere")));
        let (fidelity, eigenvalues) = (Fidelity::Exact, eigen.values);
        let path = Path { holdout, fidelity, eigenvalues, criterion, residuals };
        let tuned = path.tune(self.ridge.alpha)?;
        let mut coefficients =
            Cholesky::new(total.gram, tuned.alpha, Par::Seq)?.solve(&total.moments);
        if let Some(Landmarks { transform, .. }) = &self.landmarks {
            coefficients =
                times(transform.as_ref(), column(&coefficients), Par::Seq).col_as_slice(0).to_vec();
        }
        let tuning = Tuning {
            kernel: self.ridge.kernel,
            gamma_wall: None,
            alpha: tuned.alpha,
            penalty: tuned.alpha,
            by_likelihood: false,
            alpha_wall: tuned.wall,
            holdout: block.map_or(Holdout::Generalized, Holdout::Block),
            criterion: tuned.criterion,
            is_criterion_exact: self.ridge.holdout == Some(Holdout::Generalized),
            evaluations: if tuned.is_searched { tuned.evaluations } else { 0 },
            effective_df: tuned.path.effective_df(tuned.alpha),
            is_df_exact: true,
            solver: if self.landmarks.is_some() { "nystrom" } else { "rff" },
            landmarks: self.landmarks.as_ref().map(|_| width),
        };
        Ok((coefficients, tuning))
    }

    /// The function with these coefficients, as a model file holds it.
    pub(crate) fn stored(&self, coefficients: Vec<f64>) -> Result<(Stored, Option<Centres>)> {
        let (basis, regressors) = (self.basis()?, &self.moments.2[..self.scaling.axes.len()]);
        let range = Columns::new(regressors.iter().map(|own| own[2..].to_vec()).collect())?;
        let (scaling, level) = (self.scaling.clone(), self.level);
        let function = Function {
            scaling,
            basis,
            coefficients,
            level,
            range,
            gaps: Default::default(),
            masses: None,
        };
        function.stored(self.landmarks.as_ref().map(|own| own.x.clone()))
    }

    fn basis(&self) -> Result<Basis> {
        let kernel = self.ridge.kernel;
        match (self.ridge.approximation, &self.landmarks) {
            (Some(Approximation::Fourier { count, seed }), _) => {
                Budget::new(self.ridge.max_memory, 0.0).claim(doubles_for_folds(count))?;
                Ok(Basis::waves(
                    count,
                    self.scaling.axes.len(),
                    kernel.gamma().unwrap_or(1.0),
                    seed,
                ))
            }
            (_, Some(own)) => {
                Ok(Basis::Kernel { kernel, centres: Arc::new(self.scaling.apply(&own.x)) })
            }
            _ => Err(Error::InvalidArgument("a fit in parts needs landmarks or random features")),
        }
    }

    /// `relative` is the mean weight of these rows over that of all.
    fn sample(&self, data: &Observations, relative: f64) -> Arc<Sample> {
        let roots: Vec<f64> =
            (0..data.rows()).map(|row| (relative * data.weight(row)).sqrt()).collect();
        Arc::new(Sample {
            data: data.clone(),
            budget: Arc::new(Budget::new(self.ridge.max_memory, 0.0)),
            scaling: self.scaling.clone(),
            x: Arc::new(self.scaling.apply(&data.x)),
            level: self.level,
            y: data.y.iter().zip(&roots).map(|(y, root)| root * (y - self.level)).collect(),
            roots,
        })
    }
}

fn packed(sums: &Sums) -> Mat<f64> {
    let (gram, width) = (sums.gram.view(), sums.moments.len());
    Mat::from_fn(width + 1, width + 1, |row, column| match row {
        _ if column > row => 0.0,
        _ if row < width => gram[(row, column)],
        _ => sums.moments.get(column).copied().unwrap_or(sums.squares),
    })
}

fn unpacked(packed: MatRef<f64>) -> Sums {
    let width = packed.nrows() - 1;
    Sums {
        gram: Dense::copy_of(packed.get(..width, ..width)),
        moments: packed.row(width).iter().take(width).copied().collect(),
        squares: packed[(width, width)],
    }
}
