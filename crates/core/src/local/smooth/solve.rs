//! Local fits from moment sums, a vector at a time, each with a verdict on its accuracy.

use super::basis::{MAX_REGRESSORS, MAX_TERMS};
use super::functional::Functional;
use super::query::Query;
use super::sums::{BLOCK, EMPTY_ROW, Moments, Row};
use crate::base::simd::{Lanes, Mask, Simd, Width, WithSimd};

/// How far the solve may magnify the relative error of the sums: to about 1e-11 of y's scale.
const MAX_AMPLIFICATION: f64 = 3e4;
/// With a smaller pivot, relative to the sums' error scale, the first-order bound does not hold.
const MIN_PIVOT: f64 = 1e-9;

/// A tie is isolated if no other value is within this many bandwidths.
const ISOLATED: f64 = 4.0;
/// A moment below this many times its error is lost in it.
const FAINT: f64 = 20.0;

/// The fits at a block of targets.
pub(crate) struct Solved {
    /// For each response, each functional in turn.
    pub values: Vec<Row>,
    /// For each functional, the coefficients of a polynomial: a row counts in the estimate by this
    /// polynomial times its weight.
    pub influence: Vec<Row>,
    /// 1 where the sums were not accurate enough, so that the fit must come from the rows.
    pub doubtful: Row,
}

impl Solved {
    pub fn new(query: &Query, functionals: usize) -> Self {
        Self {
            values: vec![EMPTY_ROW; query.responses.len() * functionals],
            influence: vec![EMPTY_ROW; functionals * query.basis.terms()],
            doubtful: EMPTY_ROW,
        }
    }
}

pub(super) struct Solver<'a> {
    query: &'a Query<'a>,
    functionals: &'a [Functional],
    width: Width,
    tied_variances: Vec<f64>,
}

impl<'a> Solver<'a> {
    pub fn new(query: &'a Query<'a>, functionals: &'a [Functional], width: Width) -> Self {
        Self { query, functionals, width, tied_variances: query.tied_variances() }
    }

    /// Whether every fit is accurate.
    pub fn solve(&self, moments: &Moments, solved: &mut Solved) -> bool {
        let Self { query, functionals, width, ref tied_variances } = *self;
        let axes = 0..if query.basis.degree > 0 { query.basis.axes } else { 0 };
        let on_ties: Vec<_> =
            axes.filter_map(|axis| self.on_isolated_ties(axis, moments)).collect();
        width.run(Solve { query, functionals, tied_variances, on_ties: &on_ties, moments, solved })
    }

    /// The axis, and 1 for each target that sits on an isolated tie along it, if any does.
    fn on_isolated_ties(&self, axis: usize, moments: &Moments) -> Option<(usize, Row)> {
        let (query, ties) = (self.query, self.query.sample.ties(axis));
        let is_isolated = |&target: &usize| {
            let x = query.targets.x[axis][target];
            let tie =
                ties.get(ties.partition_point(|tie| tie.value < x)).filter(|tie| tie.value == x);
            tie.is_some_and(|tie| tie.gap * query.window.inverse_bandwidth[axis] >= ISOLATED)
        };
        if ties.is_empty() || query.window.kernel.is_compact() {
            return None;
        }
        let mut row = EMPTY_ROW;
        row.iter_mut().zip(&moments.targets).for_each(|(on, t)| *on = f64::from(is_isolated(t)));
        row.contains(&1.0).then_some((axis, row))
    }
}

struct Solve<'a> {
    query: &'a Query<'a>,
    functionals: &'a [Functional],
    tied_variances: &'a [f64],
    on_ties: &'a [(usize, Row)],
    moments: &'a Moments,
    solved: &'a mut Solved,
}

impl WithSimd for Solve<'_> {
    type Output = bool;

    /// The usual sizes are constants, so that their loops unroll.
    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> bool {
        match self.query.basis.terms() {
            1 => self.block::<S, 1>(simd),
            2 => self.block::<S, 2>(simd),
            3 => self.block::<S, 3>(simd),
            4 => self.block::<S, 4>(simd),
            _ => self.block::<S, MAX_TERMS>(simd),
        }
    }
}

impl Solve<'_> {
    /// Solves `M β = T`. An error δ in the sums moves an estimate by `influence · (δT - δM β)`.
    #[inline(always)]
    fn block<S: Simd, const ROOM: usize>(self, simd: S) -> bool {
        let Self { query, functionals, moments, solved, .. } = self;
        let (zero, one) = (Lanes::splat(simd, 0.0), Lanes::splat(simd, 1.0));
        let mut system = System::<S, ROOM>::new(simd, query, self.tied_variances, moments);
        let (terms, mut vector) = (system.terms(), [zero; ROOM]);
        let responses = &moments.sums[query.basis.moments()..];
        let mut doubts = zero;
        let stride = query.response_sums(0).len();
        for start in (0..moments.targets.len()).step_by(Lanes::<S>::COUNT) {
            // This changes nothing, but shows the compiler that no row can be overrun.
            let start = start % BLOCK;
            let mut accurate = system.factor(query, self.on_ties, start);
            let (mut influence_size, mut response_size) = (zero, zero);
            for (index, functional) in functionals.iter().enumerate() {
                for term in 0..terms {
                    vector[term] = Lanes::splat(simd, functional.factors[term]);
                }
                system.forward(&mut vector);
                for term in 1..terms {
                    // A term is dropped only if the estimate does not rest on it.
                    let rests = system.tied_variances[term];
                    let kept = zero.below(system.inverse_pivots[term].abs());
                    let mut harmless = kept | (vector[term] * vector[term]).below(rests);
                    if !self.on_ties.is_empty() && functional.factors[term] == 0.0 {
                        harmless = harmless | system.faint[term];
                    }
                    accurate = accurate & harmless;
                }
                influence_size = influence_size + system.backward(&mut vector);
                for term in 0..terms {
                    vector[term].store(&mut solved.influence[index * terms + term][start..]);
                }
            }
            for response in 0..query.responses.len() {
                let sums = &responses[response * stride..][..terms];
                for term in 0..terms {
                    vector[term] = Lanes::load(simd, &sums[term][start..]);
                }
                system.forward(&mut vector);
                response_size = response_size + system.backward(&mut vector);
                for (index, functional) in functionals.iter().enumerate() {
                    let mut value = zero;
                    for term in 0..terms {
                        let factor = Lanes::splat(simd, functional.factors[term]);
                        value = vector[term].mul_add(factor, value);
                    }
                    value.store(&mut solved.values[response * functionals.len() + index][start..]);
                }
            }
            let stable = (influence_size * (response_size + system.scale[0]))
                .below(Lanes::splat(simd, MAX_AMPLIFICATION * MAX_AMPLIFICATION));
            let doubtful = (accurate & stable).select(zero, one);
            doubtful.store(&mut solved.doubtful[start..]);
            doubts = doubts + doubtful;
        }
        doubts.sum() == 0.0
    }
}

/// The normal matrix as `L D Lᵀ`, with zero for the inverse pivot of a dropped term.
struct System<'a, S: Simd, const ROOM: usize> {
    simd: S,
    terms: usize,
    entries: [[&'a Row; ROOM]; ROOM],
    error_scale: &'a [Row],
    tied_variances: [Lanes<S>; ROOM],
    /// A compact window with no more weight than this has to be counted, and perhaps widened.
    few_rows: Lanes<S>,
    lower: [[Lanes<S>; ROOM]; ROOM],
    inverse_pivots: [Lanes<S>; ROOM],
    scale: [Lanes<S>; ROOM],
    /// Where a term is zero on the target's isolated tie, and the rows off it are lost in rounding.
    faint: [Mask<S>; ROOM],
    least_pivots: [Lanes<S>; ROOM],
}

impl<'a, S: Simd, const ROOM: usize> System<'a, S, ROOM> {
    #[inline(always)]
    fn new(simd: S, query: &Query, variances: &[f64], moments: &'a Moments) -> Self {
        let zeros = [Lanes::splat(simd, 0.0); ROOM];
        let terms = if ROOM < MAX_TERMS { ROOM } else { query.basis.terms() };
        let (mut entries, mut tied_variances) = ([[&EMPTY_ROW; ROOM]; ROOM], zeros);
        for row in 0..terms {
            tied_variances[row] = Lanes::splat(simd, variances[row]);
            for column in 0..=row {
                entries[row][column] = &moments.sums[query.basis.product(row, column)];
            }
        }
        let rows = if query.window.kernel.is_compact() { terms as f64 } else { 0.0 };
        Self {
            simd,
            terms,
            entries,
            error_scale: &moments.error_scale[..terms],
            tied_variances,
            few_rows: Lanes::splat(simd, rows * query.sample.largest_weight),
            lower: [zeros; ROOM],
            inverse_pivots: zeros,
            scale: zeros,
            faint: [Mask::first(simd, 0); ROOM],
            least_pivots: zeros,
        }
    }

    #[inline(always)]
    fn terms(&self) -> usize {
        if ROOM < MAX_TERMS { ROOM } else { self.terms }
    }

    /// Terms that vanish on an isolated tie fit the rows off it alone. So they move an estimate by
    /// no more than those rows weigh, however poorly they are determined.
    #[inline(always)]
    fn allow_for_ties(&mut self, query: &Query, on_ties: &[(usize, Row)], start: usize) {
        let simd = self.simd;
        let lost = Lanes::splat(simd, FAINT * f64::EPSILON);
        let (terms, monomials) = (self.terms(), query.basis.monomials());
        self.faint[..terms].fill(Mask::first(simd, 0));
        // With constant indices the system can stay in registers.
        for slope in 1..terms.min(MAX_REGRESSORS + 1) {
            let Some((axis, on_tie)) = on_ties.iter().find(|(axis, _)| axis + 1 == slope) else {
                continue;
            };
            let on_tie = Lanes::splat(simd, 0.0).below(Lanes::load(simd, &on_tie[start..]));
            let (variance, scale) = (self.lower[slope][slope].abs(), self.scale[slope]);
            let faint = on_tie & variance.below(scale * lost);
            let off_tie = scale * Lanes::splat(simd, FAINT / (ISOLATED * ISOLATED));
            self.scale[0] = self.scale[0] + faint.keep(off_tie);
            for term in 1..terms {
                if monomials[term].exponents[*axis] > 0 {
                    let least = (self.lower[term][term] * Lanes::splat(simd, MIN_PIVOT))
                        .max(self.scale[term] * lost * Lanes::splat(simd, 0.5));
                    self.faint[term] = self.faint[term] | faint;
                    self.least_pivots[term] = self.faint[term].select(
                        Lanes::splat(simd, f64::INFINITY),
                        on_tie.select(least, self.least_pivots[term]),
                    );
                }
            }
        }
    }

    /// True where each term is clearly either determined or tied.
    #[inline(always)]
    fn factor(&mut self, query: &Query, on_ties: &[(usize, Row)], start: usize) -> Mask<S> {
        let (simd, terms) = (self.simd, self.terms());
        for row in 0..terms {
            self.scale[row] = Lanes::load(simd, &self.error_scale[row][start..]);
            self.least_pivots[row] = self.scale[row] * Lanes::splat(simd, MIN_PIVOT);
            for column in 0..row + 1 {
                self.lower[row][column] = Lanes::load(simd, &self.entries[row][column][start..]);
            }
        }
        if !on_ties.is_empty() {
            self.allow_for_ties(query, on_ties, start);
        }
        let matrix = &mut self.lower;
        let mass = matrix[0][0];
        let crowded = self.few_rows.below(mass);
        let mut settled = Mask::first(simd, Lanes::<S>::COUNT);
        for term in 0..terms {
            let (pivot, scale) = (matrix[term][term], self.scale[term]);
            let tie = mass.abs() * self.tied_variances[term];
            let regular = self.least_pivots[term].max(tie).below(pivot.abs());
            let tied = scale.mul_add(Lanes::splat(simd, f64::EPSILON), pivot.abs()).below(tie);
            settled = settled & (regular | (tied & crowded) | self.faint[term]);
            let inverse = regular.keep(Lanes::splat(simd, 1.0) / pivot);
            self.inverse_pivots[term] = inverse;
            for row in (term + 1..terms).rev() {
                let factor = matrix[row][term] * inverse;
                for column in term + 1..row + 1 {
                    matrix[row][column] = matrix[row][column] - factor * matrix[column][term];
                }
                matrix[row][term] = factor;
            }
        }
        settled
    }

    #[inline(always)]
    fn forward(&self, vector: &mut [Lanes<S>; ROOM]) {
        for row in 1..self.terms() {
            for term in 0..row {
                vector[row] = vector[row] - self.lower[row][term] * vector[term];
            }
        }
    }

    /// Completes the solve, and returns the solution's squared size on the error scale.
    #[inline(always)]
    fn backward(&self, vector: &mut [Lanes<S>; ROOM]) -> Lanes<S> {
        let mut size = Lanes::splat(self.simd, 0.0);
        for term in (0..self.terms()).rev() {
            vector[term] = vector[term] * self.inverse_pivots[term];
            for row in term + 1..self.terms() {
                vector[term] = vector[term] - self.lower[row][term] * vector[row];
            }
            size = (vector[term] * vector[term]).mul_add(self.scale[term], size);
        }
        size
    }
}
