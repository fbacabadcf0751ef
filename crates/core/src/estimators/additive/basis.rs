//! A term's smoother, as the functions that it shrinks and a penalty on each.
//!
//! Local polynomials are fitted at nodes at most a bandwidth apart, and blended by the same kernel
//! weights. That smoother is symmetric, and its eigenvalues `s` lie from 0 to 1. Backfitting with it
//! therefore converges, to least squares with the penalty `1 / s - 1` on each eigenfunction.

use faer::{Mat, Par};

use super::axis::{Axis, Shape};
use crate::base::error::Result;
use crate::inference::operator::Block;
use crate::linalg::columns::{as_block, as_matrix};
use crate::linalg::decompose::Eigen;
use crate::linalg::matrix::{Dense, scale_rows, times};
use crate::linalg::orthogonal::{dot, project_out};

const FEWEST_NODES: f64 = 8.0;
/// The smoother leaves next to nothing of a function with an eigenvalue below the first. One with
/// a penalty below the second keeps that much, so that rounding error never decides its size.
const FAINT: f64 = 1e-8;
const LEAST_PENALTY: f64 = 1e-9;
const LEAST_KERNEL_WEIGHT: f64 = 1e-14;

pub(super) struct Basis {
    /// Their heights at the knots, the smoothest first. Each has mean 0 and variance 1.
    pub functions: Mat<f64>,
    pub penalties: Vec<f64>,
}

impl Basis {
    pub fn unpenalized(functions: &[Vec<f64>]) -> Self {
        Self { functions: as_matrix(functions), penalties: vec![0.0; functions.len()] }
    }

    /// Of a category, or the polynomials that no bandwidth shrinks.
    pub fn stiffest(axis: &Axis, degree: usize) -> Self {
        if axis.shape != Shape::Levels {
            return Self::unpenalized(&polynomials(&axis.knots, &axis.masses, degree)[1..]);
        }
        let contrast = |level: usize| -> Vec<f64> {
            let mass = axis.masses[level];
            let unit = (mass * (1.0 - mass)).sqrt().max(f64::MIN_POSITIVE);
            (0..axis.knots.len()).map(|own| (f64::from(own == level) - mass) / unit).collect()
        };
        Self::unpenalized(&Vec::from_iter((1..axis.knots.len()).map(contrast)))
    }

    pub fn new(axis: &Axis, degree: usize, bandwidth: f64) -> Result<Self> {
        if axis.shape != Shape::Curve || axis.knots.len() <= degree + 1 {
            return Ok(Self::stiffest(axis, degree));
        }
        let mut functions = polynomials(&axis.knots, &axis.masses, degree);
        let mut local = local_polynomials(axis, degree, bandwidth);
        for column in &mut local {
            for global in &functions {
                project_out(&axis.masses, global, 1.0, column);
            }
        }
        functions.remove(0);
        let mut penalties = vec![0.0; functions.len()];
        for (value, function) in eigenfunctions(&axis.masses, &as_matrix(&local))? {
            functions.push(function);
            penalties.push((value.recip() - 1.0).max(LEAST_PENALTY));
        }
        Ok(Self { functions: as_matrix(&functions), penalties })
    }

    /// Without the functions of which the smoother keeps less than a hundredth.
    pub fn roughly(&self) -> Self {
        let count = self.penalties.partition_point(|&own| own < 100.0);
        let functions = self.functions.get(.., ..count).to_owned();
        Self { functions, penalties: self.penalties[..count].to_vec() }
    }

    pub fn width(&self) -> usize {
        self.penalties.len()
    }

    /// Those that it would have as the only term, without the constant.
    pub fn df(&self) -> f64 {
        self.penalties.iter().map(|own| (1.0 + own).recip()).sum()
    }
}

/// For each node, its orthonormal polynomials times its kernel weights.
fn local_polynomials(axis: &Axis, degree: usize, bandwidth: f64) -> Block {
    let (places, range) = (axis.places(), axis.range());
    let count = (range / bandwidth).ceil().max(FEWEST_NODES);
    let about = |node: usize| -> Vec<f64> {
        let centre = places[0] + range * (node as f64 + 0.5) / count;
        places.iter().map(|own| (-0.5 * ((own - centre) / bandwidth).powi(2)).exp()).collect()
    };
    let kernels: Block = (0..count as usize).map(about).collect();
    let total = |knot: usize| kernels.iter().map(|own| own[knot]).sum::<f64>();
    let (totals, mut columns) = (Vec::from_iter((0..places.len()).map(total)), Vec::new());
    for kernel in &kernels {
        let share =
            |(own, total): (&f64, &f64)| own / total * f64::from(*own > LEAST_KERNEL_WEIGHT);
        let shares = Vec::from_iter(kernel.iter().zip(&totals).map(share));
        let weights = Vec::from_iter(shares.iter().zip(&axis.masses).map(|(a, b)| a * b));
        for polynomial in polynomials(&axis.knots, &weights, degree) {
            columns.push(polynomial.iter().zip(&shares).map(|(a, b)| a * b).collect());
        }
    }
    columns
}

/// Of the smoother `factor factorᵀ masses`, from the largest eigenvalue down.
fn eigenfunctions(masses: &[f64], factor: &Mat<f64>) -> Result<Vec<(f64, Vec<f64>)>> {
    let roots = Vec::from_iter(masses.iter().map(|own| own.sqrt()));
    let (mut rooted, is_wide) = (factor.clone(), factor.ncols() > factor.nrows());
    scale_rows(rooted.as_mut(), &roots);
    let shorter = if is_wide { rooted.as_ref() } else { rooted.transpose() };
    let Eigen { values, vectors } = Eigen::new(Dense::gram(shorter, Par::Seq))?;
    let first = values.partition_point(|&own| own <= FAINT);
    let vectors = vectors.view().get(.., first..);
    let (vectors, power) = match is_wide {
        true => (times(rooted.transpose(), vectors, Par::Seq), -1.0),
        false => (vectors.to_owned(), -0.5),
    };
    let functions = as_block(&times(factor.as_ref(), vectors.as_ref(), Par::Seq));
    let scaled = |(&value, function): (&f64, Vec<f64>)| {
        (value, function.iter().map(|own| own * value.powf(power)).collect())
    };
    Ok(values[first..].iter().zip(functions).rev().map(scaled).collect())
}

/// Orthonormal under these weights, from the constant up, as far as the values allow.
pub(super) fn polynomials(x: &[f64], weights: &[f64], degree: usize) -> Block {
    let mut next = Vec::from_iter(weights.iter().map(|&own| f64::from(own > 0.0)));
    let centre = dot(weights, x, &next) / weights.iter().sum::<f64>();
    let mut all: Block = Vec::new();
    for _ in 0..next.iter().filter(|&&own| own > 0.0).count().min(degree + 1) {
        // A second pass removes the rounding error of the first.
        for earlier in all.iter().chain(&all) {
            project_out(weights, earlier, 1.0, &mut next);
        }
        let norm = dot(weights, &next, &next).sqrt();
        if !norm.is_normal() {
            break;
        }
        all.push(next.iter().map(|own| own / norm).collect());
        next = all[all.len() - 1].iter().zip(x).map(|(own, x)| own * (x - centre)).collect();
    }
    all
}
