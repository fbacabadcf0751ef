//! Refuses terms that the fixed effects or one another determine.

use std::ops::Range;
use std::sync::Arc;

use faer::{Mat, Par};

use super::axis::{Axis, Shape};
use super::basis::{Basis, polynomials};
use super::system::{Solver, System};
use super::tables::Tables;
use crate::base::data::Observations;
use crate::base::error::{Error, Result, require_rows};
use crate::inference::order::steady_columns;
use crate::linalg::decompose::Cholesky;
use crate::linalg::matrix::{Dense, dot, product};

/// Of a variance: what is rounding error, and what is left of a smooth function of other terms.
const NOTHING: f64 = 1e-10;
const NEXT_TO_NOTHING: f64 = 2e-5;
/// The polynomials that stand for any smooth function have at most this degree.
const HIGHEST_DEGREE: usize = 12;
/// A term is named if its part in a dependence has this share of the variance.
const NOTABLE: f64 = 1e-3;
/// Two regressors with so many values are not in the same order by chance.
const MANY: usize = 20;

pub(super) fn check(tables: &Arc<Tables>, axes: &[Axis], degree: usize) -> Result<()> {
    let stiffest = axes.iter().map(|own| Arc::new(Basis::stiffest(own, degree))).collect();
    check_lines(&System::new(tables, stiffest), axes)?;
    let curves = axes.iter().filter(|own| own.shape == Shape::Curve).count();
    if curves == 0 || axes.len() == 1 {
        return Ok(());
    }
    check_pieces(&tables.data, axes)?;
    // So few that they cannot fit the values of another term by chance, alone or all together.
    let flexible = |sharing: usize| {
        let of_axis = |axis: &Axis| {
            let values = axis.distinct.min(tables.free_rows() as usize) + 1;
            Arc::new(smooth_functions(axis, (values / (2 * sharing)).min(HIGHEST_DEGREE)))
        };
        System::new(tables, axes.iter().map(of_axis).collect())
    };
    let (by_pairs, is_number) = (flexible(1), |own: &usize| axes[*own].shape != Shape::Levels);
    for second in (0..axes.len()).filter(is_number) {
        for first in (0..second).filter(is_number).filter(|&own| axes[own].shape == Shape::Curve) {
            check_curves(&by_pairs, &[first, second])?;
        }
    }
    check_curves(&flexible(curves), &Vec::from_iter(0..axes.len()))
}

fn check_lines(system: &System, axes: &[Axis]) -> Result<()> {
    let (tables, terms) = (&system.tables, 0..axes.len());
    let width: usize = system.bases.iter().map(|own| own.width()).sum();
    require_rows(tables.data.rows(), tables.effects.freedom().0 as usize + width + 3)?;
    if let Some(column) = terms.clone().find(|&own| system.bases[own].width() == 0) {
        return Err(Error::ConstantRegressor { column });
    }
    if let Some(column) = terms.clone().find(|&own| system.variance(own, 0) < NOTHING) {
        return Err(Error::AbsorbedTerm { column, level: None, is_alone: true });
    }
    let solver = system.solver_of(&Vec::from_iter(terms.clone()), NOTHING / 10.0)?;
    let inverse = inverse_columns(&solver, 0..width);
    let is_spanned = |own: usize| inverse[(own, own)] * NOTHING > 1e-2;
    match Vec::from_iter(terms.filter(|&own| solver.spans[own].clone().any(is_spanned)))[..] {
        [] => Ok(()),
        [column] => Err(Error::AbsorbedTerm { column, level: None, is_alone: true }),
        ref columns => Err(Error::CollinearTerms { columns: columns.to_vec() }),
    }
}

/// Polynomials miss a rank, a cap or an absolute value, which the order of the rows shows. Series
/// that only rise are left to the polynomials, since neither need come from the other.
fn check_pieces(data: &Observations, axes: &[Axis]) -> Result<()> {
    let has_many = |own: &usize| axes[*own].shape == Shape::Curve && axes[*own].distinct >= MANY;
    let (terms, steady) = (Vec::from_iter((0..axes.len()).filter(has_many)), steady_columns(data));
    for &first in terms.iter().filter(|own| !steady.contains(own)) {
        for &second in terms.iter().filter(|&&own| own != first) {
            let (x, y) = (data.x.column(first), data.x.column(second));
            // A few rows clear most pairs.
            if [MANY, x.len()].iter().all(|&rows| is_function(&x[..rows], &y[..rows])) {
                let columns = vec![first.min(second), first.max(second)];
                return Err(Error::DependentTerms { columns });
            }
        }
    }
    Ok(())
}

/// Whether each x has one y, which turns at most once as x rises.
fn is_function(x: &[f64], y: &[f64]) -> bool {
    let mut points = Vec::from_iter(x.iter().zip(y));
    points.sort_unstable_by(|a, b| a.0.total_cmp(b.0));
    let moves = || points.windows(2).filter(|pair| pair[0].1 != pair[1].1);
    let mut rises = Vec::from_iter(moves().map(|pair| pair[0].1 < pair[1].1));
    rises.dedup();
    rises.len() <= 2 && moves().all(|pair| pair[0].0 != pair[1].0)
}

/// The line, and polynomials along the scale of the bandwidth.
fn smooth_functions(axis: &Axis, degree: usize) -> Basis {
    if axis.shape != Shape::Curve || degree < 2 {
        return Basis::stiffest(axis, 1);
    }
    let mut functions = polynomials(&axis.knots, &axis.masses, 1).split_off(1);
    let bent = polynomials(&axis.places(), &axis.masses, degree);
    functions.extend(bent.into_iter().skip(1 + usize::from(axis.adaptation.is_none())));
    Basis::unpenalized(&functions)
}

/// Whether the first function of any of these terms is a sum of the others' functions.
fn check_curves(system: &System, terms: &[usize]) -> Result<()> {
    let solver = system.solver_of(terms, 10.0 * NOTHING)?;
    for (&term, span) in terms.iter().zip(&solver.spans) {
        // The inverse of a block of the inverse is what the other terms leave of that block.
        let inverse = inverse_columns(&solver, span.clone());
        let block = Dense::lower_of(inverse.get(span.clone(), ..));
        let first = Vec::from_iter((0..span.len()).map(|own| f64::from(own == 0)));
        let left = Cholesky::new(block, 0.0, Par::Seq)?.solve(&first);
        if left[0] < NEXT_TO_NOTHING * system.variance(term, 0) {
            let factors = product(inverse.as_ref(), &left);
            let part = |own: &Range<usize>| dot(&factors[own.clone()], &factors[own.clone()]);
            let parts = Vec::from_iter(solver.spans.iter().map(part));
            let named = terms.iter().zip(&parts).filter(|own| *own.1 > NOTABLE);
            return Err(Error::DependentTerms { columns: named.map(|own| *own.0).collect() });
        }
    }
    Ok(())
}

fn inverse_columns(solver: &Solver, columns: Range<usize>) -> Mat<f64> {
    let is_one = |i: usize, j: usize| f64::from(i == columns.start + j);
    let mut inverse = Mat::from_fn(solver.width(), columns.len(), is_one);
    solver.factor.solve_in_place(inverse.as_mut(), Par::Seq);
    inverse
}
