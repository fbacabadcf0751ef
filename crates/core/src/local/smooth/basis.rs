//! The monomials of a local polynomial, in order of total degree.

/// Continuous regressors. Discrete ones have no terms, and do not count.
pub const MAX_REGRESSORS: usize = 3;
pub const MAX_DEGREE: usize = 3;
/// Bias correction fits one degree more than the user's.
const MAX_FITTED_DEGREE: usize = MAX_DEGREE + 1;
pub(crate) const MAX_ORDER: usize = 2 * MAX_FITTED_DEGREE;
pub(crate) const MAX_TERMS: usize = monomial_count(MAX_REGRESSORS, MAX_FITTED_DEGREE);
pub(crate) const MAX_MOMENTS: usize = monomial_count(MAX_REGRESSORS, MAX_ORDER);

pub(crate) type Point = [f64; MAX_REGRESSORS];

pub(crate) const fn monomial_count(axes: usize, degree: usize) -> usize {
    match axes {
        1 => degree + 1,
        2 => (degree + 1) * (degree + 2) / 2,
        _ => (degree + 1) * (degree + 2) * (degree + 3) / 6,
    }
}

/// Monomial `parent` times the coordinate on `axis`. Monomial 0 is the constant.
#[derive(Clone, Copy)]
pub(crate) struct Monomial {
    pub parent: usize,
    pub axis: usize,
    pub exponents: [usize; MAX_REGRESSORS],
}

impl Monomial {
    pub fn at(&self, point: &Point) -> f64 {
        point.iter().zip(self.exponents).map(|(x, power)| x.powi(power as i32)).product()
    }
}

pub(crate) const fn monomials(axes: usize) -> [Monomial; MAX_MOMENTS] {
    let mut table = [Monomial { parent: 0, axis: 0, exponents: [0; MAX_REGRESSORS] }; MAX_MOMENTS];
    let (mut filled, mut parent) = (1, 0);
    while filled < monomial_count(axes, MAX_ORDER) {
        let Monomial { mut axis, exponents, .. } = table[parent];
        while axis < axes {
            table[filled] = Monomial { parent, axis, exponents };
            table[filled].exponents[axis] += 1;
            filled += 1;
            axis += 1;
        }
        parent += 1;
    }
    table
}

const fn products(axes: usize) -> [[u8; MAX_TERMS]; MAX_TERMS] {
    let (table, terms) = (monomials(axes), monomial_count(axes, MAX_FITTED_DEGREE));
    let mut products = [[0; MAX_TERMS]; MAX_TERMS];
    let mut pair = 0;
    while pair < terms * terms {
        let (a, b) = (table[pair / terms].exponents, table[pair % terms].exponents);
        let mut m = 0;
        while table[m].exponents[0] != a[0] + b[0]
            || table[m].exponents[1] != a[1] + b[1]
            || table[m].exponents[2] != a[2] + b[2]
        {
            m += 1;
        }
        products[pair / terms][pair % terms] = m as u8;
        pair += 1;
    }
    products
}

static MONOMIALS: [[Monomial; MAX_MOMENTS]; MAX_REGRESSORS] =
    [monomials(1), monomials(2), monomials(3)];
static PRODUCTS: [[[u8; MAX_TERMS]; MAX_TERMS]; MAX_REGRESSORS] =
    [products(1), products(2), products(3)];

#[derive(Debug, Clone, Copy)]
pub(crate) struct Basis {
    pub axes: usize,
    pub degree: usize,
}

impl Basis {
    /// The coefficients of the local polynomial.
    #[inline(always)]
    pub fn terms(self) -> usize {
        monomial_count(self.axes, self.degree)
    }

    /// The distinct entries of its normal matrix.
    #[inline(always)]
    pub fn moments(self) -> usize {
        monomial_count(self.axes, 2 * self.degree)
    }

    #[inline(always)]
    pub fn monomials(self) -> &'static [Monomial] {
        self.monomials_up_to(self.degree)
    }

    #[inline(always)]
    pub fn monomials_up_to(self, order: usize) -> &'static [Monomial] {
        &MONOMIALS[self.axes - 1][..monomial_count(self.axes, order)]
    }

    /// The moment that is the product of two terms.
    #[inline(always)]
    pub fn product(self, a: usize, b: usize) -> usize {
        usize::from(PRODUCTS[self.axes - 1][a][b])
    }

    /// Writes the value of each term at `point`.
    #[inline(always)]
    pub fn expand(self, point: &Point, values: &mut [f64]) {
        values[0] = 1.0;
        for (term, monomial) in self.monomials().iter().enumerate().skip(1) {
            values[term] = values[monomial.parent] * point[monomial.axis];
        }
    }
}
