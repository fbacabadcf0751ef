//! The monomials of a local polynomial, as tables that the compiler unrolls.

use crate::simd::{Lanes, Simd};

pub const MAX_REGRESSORS: usize = 3;
pub(super) const MAX_DEGREE: usize = 1;
pub(super) const MAX_TERMS: usize = monomial_count(MAX_REGRESSORS, MAX_DEGREE);
pub(super) const MAX_MOMENTS: usize = monomial_count(MAX_REGRESSORS, 2 * MAX_DEGREE);

pub(super) const fn monomial_count(regressors: usize, degree: usize) -> usize {
    match degree {
        0 => 1,
        _ => monomial_count(regressors, degree - 1) * (regressors + degree) / degree,
    }
}

/// Monomial `m` is monomial `parent` times the coordinate on `axis`. Monomial 0 is the constant.
#[derive(Clone, Copy)]
pub(super) struct Monomial {
    pub parent: usize,
    pub axis: usize,
    /// The exponents as digits in base 16, so that a product of monomials is a sum of codes.
    code: usize,
}

/// Monomials in order of total degree.
const fn monomials(regressors: usize) -> [Monomial; MAX_MOMENTS] {
    let mut table = [Monomial { parent: 0, axis: 0, code: 0 }; MAX_MOMENTS];
    let (mut filled, mut parent) = (1, 0);
    while filled < MAX_MOMENTS {
        let mut axis = table[parent].axis;
        while axis < regressors && filled < MAX_MOMENTS {
            table[filled] = Monomial { parent, axis, code: table[parent].code + (1 << (4 * axis)) };
            filled += 1;
            axis += 1;
        }
        parent += 1;
    }
    table
}

const fn products(table: [Monomial; MAX_MOMENTS], terms: usize) -> [[usize; MAX_TERMS]; MAX_TERMS] {
    let mut products = [[0; MAX_TERMS]; MAX_TERMS];
    let mut pair = 0;
    while pair < terms * terms {
        let (a, b) = (pair / terms, pair % terms);
        while table[products[a][b]].code != table[a].code + table[b].code {
            products[a][b] += 1;
        }
        pair += 1;
    }
    products
}

pub(super) trait Basis: Sync {
    const REGRESSORS: usize;
    const DEGREE: usize;
    /// The coefficients of the local polynomial.
    const TERMS: usize = monomial_count(Self::REGRESSORS, Self::DEGREE);
    /// The distinct entries of its normal matrix.
    const MOMENTS: usize = monomial_count(Self::REGRESSORS, 2 * Self::DEGREE);
    const MONOMIALS: [Monomial; MAX_MOMENTS] = monomials(Self::REGRESSORS);
    /// The moment that is the product of two terms.
    const PRODUCT: [[usize; MAX_TERMS]; MAX_TERMS] = products(Self::MONOMIALS, Self::TERMS);

    /// Every monomial at `point`, times `weight`.
    #[inline(always)]
    fn expand<S: Simd>(
        weight: Lanes<S>,
        point: &[Lanes<S>; MAX_REGRESSORS],
    ) -> [Lanes<S>; MAX_MOMENTS] {
        let mut values = [weight; MAX_MOMENTS];
        for m in 1..Self::MOMENTS {
            values[m] = values[Self::MONOMIALS[m].parent] * point[Self::MONOMIALS[m].axis];
        }
        values
    }
}

pub(super) struct Polynomial<const REGRESSORS: usize, const DEGREE: usize>;

impl<const REGRESSORS: usize, const DEGREE: usize> Basis for Polynomial<REGRESSORS, DEGREE> {
    const REGRESSORS: usize = REGRESSORS;
    const DEGREE: usize = DEGREE;
}
