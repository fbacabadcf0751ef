//! Local fits from moment sums, a vector at a time, each with a verdict on its accuracy.

use super::basis::{Basis, MAX_REGRESSORS, MAX_TERMS};
use super::sums::Moments;
use crate::simd::{Lanes, Mask, Simd};

/// How far the solve may magnify the relative error of the sums: to about 1e-11 of y's scale.
const MAX_AMPLIFICATION: f64 = 3e4;
/// With a smaller pivot, relative to the sums' error scale, the first-order bound does not hold.
const MIN_PIVOT: f64 = 1e-9;

pub(super) struct Solved<S: Simd> {
    pub value: Lanes<S>,
    /// The weight in the fit of a row at the target.
    pub leverage: Lanes<S>,
    /// False where the lane must be refitted from the rows.
    pub accurate: Mask<S>,
}

/// Solves the normal equations `M β = T` by `M = L D Lᵀ`, and evaluates the fit at the target.
#[inline(always)]
pub(super) fn solve<S: Simd, B: Basis>(
    simd: S,
    moments: &Moments<S>,
    tied_variance: &[f64; MAX_REGRESSORS],
) -> Solved<S> {
    let (zero, one) = (Lanes::splat(simd, 0.0), Lanes::splat(simd, 1.0));
    let (design, scale) = (&moments.sums.design, &moments.error_scale);
    let mut target = B::expand(one, &moments.target);
    let mut response = moments.sums.response;
    let mut matrix = [[zero; MAX_TERMS]; MAX_TERMS];
    for row in 0..B::TERMS {
        for column in 0..B::TERMS {
            matrix[row][column] = design[B::PRODUCT[row][column]];
        }
    }

    let mut lower = matrix;
    // M⁻¹ applied to the target's terms, and to the response.
    let (mut influence, mut coefficients) = ([zero; MAX_TERMS], [zero; MAX_TERMS]);
    let (mut value, mut leverage) = (zero, zero);
    let mut accurate = zero.below(one);
    for term in 0..B::TERMS {
        let pivot = matrix[term][term];
        let variance = if term == 0 { 0.0 } else { tied_variance[B::MONOMIALS[term].axis] };
        let tie = design[0] * Lanes::splat(simd, variance);
        let regular = (scale[term] * Lanes::splat(simd, MIN_PIVOT)).max(tie).below(pivot);
        // Where the neighbours and the target all share a coordinate, the fit needs no slope in it.
        let largest_pivot = scale[term].mul_add(Lanes::splat(simd, f64::EPSILON), pivot.abs());
        let tied = largest_pivot.below(tie) & (target[term] * target[term]).below(tie);
        accurate = accurate & (regular | tied);

        let inverse = regular.keep(one / pivot);
        influence[term] = target[term] * inverse;
        coefficients[term] = response[term] * inverse;
        value = influence[term].mul_add(response[term], value);
        leverage = influence[term].mul_add(target[term], leverage);
        for row in term + 1..B::TERMS {
            let factor = matrix[row][term] * inverse;
            lower[row][term] = factor;
            target[row] = target[row] - factor * target[term];
            response[row] = response[row] - factor * response[term];
            for column in term + 1..=row {
                matrix[row][column] = matrix[row][column] - factor * matrix[column][term];
            }
        }
    }

    // An error δ in the sums moves the fit by influence · (δT - δM β).
    let (mut influence_size, mut response_size) = (zero, scale[0]);
    for term in (0..B::TERMS).rev() {
        for row in term + 1..B::TERMS {
            influence[term] = influence[term] - lower[row][term] * influence[row];
            coefficients[term] = coefficients[term] - lower[row][term] * coefficients[row];
        }
        influence_size = (influence[term] * influence[term]).mul_add(scale[term], influence_size);
        response_size =
            (coefficients[term] * coefficients[term]).mul_add(scale[term], response_size);
    }
    let stable = (influence_size * response_size)
        .below(Lanes::splat(simd, MAX_AMPLIFICATION * MAX_AMPLIFICATION));
    Solved { value, leverage: leverage * moments.own_weight, accurate: accurate & stable }
}
