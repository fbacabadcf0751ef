//! A fitted function: all that prediction needs, and nothing of how it was found.

use std::sync::Arc;

use faer::Mat;
use serde::{Deserialize, Serialize};

use super::basis::{Basis, MOST_MONOMIALS};
use super::lattice::bumps;
use super::points::{Axis, Points, Scaling};
use super::{Approximation, Kernel, Ridge};
use crate::base::data::{Columns, Observations};
use crate::base::diagnostics::Predicted;
use crate::base::error::{Error, Result, require, require_rows};
use crate::base::support::{Gaps, Reach, worsen};
use crate::linalg::matrix::column;

/// `level + Σ_j coefficient_j basis_j(scaled x)`
#[derive(Debug, Clone)]
pub struct Function {
    pub(crate) scaling: Scaling,
    pub(crate) basis: Basis,
    pub(crate) coefficients: Vec<f64>,
    pub(crate) level: f64,
    /// Two rows: the least and the greatest training value of each regressor.
    pub(crate) range: Columns,
    pub(crate) gaps: Gaps,
    /// On a lattice, the coefficients of the training rows' own kernels, which say where those are.
    pub(crate) masses: Option<Vec<f64>>,
}

/// A function as a model file holds it. The options give its kernel and its random features.
#[derive(Serialize, Deserialize)]
pub(crate) struct Stored {
    axes: Vec<Axis>,
    level: f64,
    range: Columns,
    #[serde(default)]
    gaps: Gaps,
    /// Of the random features, monomials or nodes. Empty if the function rests on rows.
    coefficients: Vec<f64>,
    /// The nodes of a lattice along each axis, and their masses.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    lattice: Option<(Columns, Vec<f64>)>,
}

/// The regressors of the rows at which a kernel is centred, and the coefficient of each.
pub(crate) type Centres = (Columns, Vec<f64>);

impl Function {
    /// In its most compact form: by features if it has few enough, and otherwise with the rows at
    /// which its kernel is centred.
    pub(super) fn stored(&self, centres: Option<Columns>) -> Result<(Stored, Option<Centres>)> {
        let (coefficients, centres) = match self.on_features()? {
            Some(coefficients) => (coefficients, None),
            None => (Vec::new(), centres.map(|x| (x, self.coefficients.clone()))),
        };
        let (axes, range) = (self.scaling.axes.clone(), self.range.clone());
        let lattice = match (&self.basis, &self.masses) {
            (Basis::Kernel { centres, .. }, Some(own)) => {
                Some((Columns::new(centres.0.clone())?, own.clone()))
            }
            _ => None,
        };
        let (level, gaps) = (self.level, self.gaps.clone());
        Ok((Stored { axes, level, range, gaps, coefficients, lattice }, centres))
    }

    /// The coefficients of features that do not depend on the data, if the kernel has few enough.
    fn on_features(&self) -> Result<Option<Vec<f64>>> {
        let (Basis::Kernel { kernel, centres }, None) = (&self.basis, &self.masses) else {
            return Ok(Some(self.coefficients.clone()));
        };
        let Some(monomials) = Basis::monomials(*kernel, centres.width(), MOST_MONOMIALS) else {
            return Ok(None);
        };
        let none = Mat::zeros(monomials.len(), 0);
        let sums = monomials.sweep(centres, none.as_ref(), column(&self.coefficients))?.1;
        Ok(Some(sums.col_as_slice(0).to_vec()))
    }

    /// From what `stored` gave, and the fit's tuned settings.
    pub(crate) fn restore(ridge: &Ridge, stored: Stored, centres: Option<Centres>) -> Result<Self> {
        ridge.check_settings()?;
        let Stored { axes, level, range, gaps, coefficients, lattice } = stored;
        let fits = |axis: &Axis| axis.regressor < range.width();
        require(
            gaps.fit_width(range.width()) && !axes.is_empty() && axes.iter().all(fits),
            "each axis must be a regressor's",
        )?;
        let (count, scaling, kernel) = (axes.len(), Scaling { axes }, ridge.kernel);
        let (basis, coefficients) = match (centres, ridge.approximation) {
            (Some((x, coefficients)), _) => {
                range.check_width(&x)?;
                (Some(Basis::Kernel { kernel, centres: Arc::new(scaling.apply(&x)) }), coefficients)
            }
            (None, Some(Approximation::Fourier { seed, .. })) => {
                let gamma = kernel.gamma().unwrap_or(1.0);
                (Some(Basis::waves(coefficients.len(), count, gamma, seed)), coefficients)
            }
            (None, _)
                if let Some(((nodes, masses), gamma)) = lattice.as_ref().zip(kernel.gamma()) =>
            {
                let fits = nodes.width() == count && nodes.rows() == masses.len();
                (fits.then(|| bumps(gamma, Points(nodes.clone().into()))), coefficients)
            }
            (None, _) => (Basis::monomials(kernel, count, MOST_MONOMIALS), coefficients),
        };
        let basis = basis.filter(|basis| basis.len() == coefficients.len());
        let basis = basis.ok_or(Error::InvalidArgument("each feature needs a coefficient"))?;
        let masses = lattice.map(|own| own.1).filter(|own| own.len() == coefficients.len());
        Ok(Self { scaling, basis, coefficients, level, range, gaps, masses })
    }

    /// From the rows of an earlier fit, its `RidgeFit::coefficients` and its tuned settings.
    pub fn of_rows(ridge: &Ridge, data: &Observations, coefficients: &[f64]) -> Result<Self> {
        require_rows(data.rows(), 1 + usize::from(ridge.standardize))?;
        let stored = Stored {
            axes: Scaling::new(data, ridge.standardize).axes,
            level: if ridge.standardize { data.mean(&data.y) } else { 0.0 },
            range: data.x.range(),
            gaps: Self::gaps_of(ridge.kernel, data),
            coefficients: coefficients.to_vec(),
            lattice: None,
        };
        if let Some(Approximation::Fourier { .. }) = ridge.approximation {
            return Self::restore(ridge, stored, None);
        }
        require(coefficients.len() == data.rows(), "each row needs a coefficient")?;
        let rows: Vec<usize> =
            (0..data.rows()).filter(|&row| row == 0 || coefficients[row] != 0.0).collect();
        let kept = rows.iter().map(|&row| coefficients[row]).collect();
        Self::restore(ridge, stored, Some((data.x.select(&rows), kept)))
    }

    /// A straight line crosses any gap.
    pub(super) fn gaps_of(kernel: Kernel, data: &Observations) -> Gaps {
        if kernel == Kernel::Linear { Gaps::default() } else { Gaps::of(data) }
    }

    pub fn values(&self, rows: &Columns) -> Result<Vec<f64>> {
        Ok(self.predict(rows)?.values)
    }

    pub fn predict(&self, new_rows: &Columns) -> Result<Predicted> {
        // The weight of one row at four standard deviations of a Gaussian kernel.
        const FAINT: f64 = 3.35e-4;
        self.range.check_width(new_rows)?;
        let is_local = matches!(
            self.basis,
            Basis::Kernel { kernel: Kernel::Rbf { .. } | Kernel::Laplacian { .. }, .. }
        );
        let columns = 1 + usize::from(is_local);
        let mass = |j: usize| self.masses.as_ref().map_or(1.0, |own| own[j]);
        let factors =
            Mat::from_fn(self.basis.len(), columns, |j, own| [self.coefficients[j], mass(j)][own]);
        let sums = self.basis.times(&self.scaling.apply(new_rows), factors.as_ref())?;
        if !sums.is_all_finite() {
            return Err(Error::KernelOverflow);
        }
        let mut reach = Reach::of_rows(&self.range, new_rows);
        worsen(&mut reach, self.gaps.reach(new_rows));
        if is_local {
            worsen(&mut reach, sums.col(1).iter().map(|&mass| Reach::far_if(mass < FAINT)));
        }
        Ok(Predicted {
            values: sums.col(0).iter().map(|value| self.level + value).collect(),
            reach,
        })
    }
}
