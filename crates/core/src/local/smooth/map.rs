//! A local fit as a linear map, which any number of responses can go through, forwards or back.
//!
//! The local regression is on each monomial times each of some *terms*. With the constant as the
//! only term that is the smoother, and with more it has varying coefficients.

use std::sync::Arc;

use super::adaptation;
use super::columns::Visited;
use super::points::Points;
use super::query::Query;
use super::sample::Sample;
use super::sums::{self, Moments};
use super::{LeftOut, Smoother};
use crate::base::data::{Columns, Observations};
use crate::base::error::Result;
use crate::base::memory::Budget;
use crate::inference::operator::{Block, Evaluation, Operator, less};

/// A column is dropped if its pivot is below this share of the error scale of its sums.
const LEAST_PIVOT: f64 = 1e-8;
/// It is also dropped if it rests on less than this much of one row.
const LEAST_MASS: f64 = 1e-9;
/// Responses in one pass.
const CHANNELS: usize = 16;

/// From the regressors at some rows to the smoothed ones, and the terms.
pub(crate) type Parts = Box<dyn Fn(&Columns) -> Result<(Columns, Block)> + Send + Sync>;

/// Appends to some columns what it makes of the sums at a block of targets.
type Take<'a> = &'a (dyn Fn(&Query, &Moments, &mut [Vec<f64>]) + Sync);

pub(crate) struct LocalMap {
    smoother: Smoother,
    bandwidth: Vec<f64>,
    parts: Parts,
    /// In the order of the sample's points.
    terms: Block,
    at_sample: Targets,
}

struct Targets {
    /// The adjoint sums over the targets, so they are a sample too.
    sample: Arc<Sample>,
    /// For each monomial and then each term, the factor of its sum in the fit at each target.
    factors: Block,
    are_known: Vec<bool>,
}

impl Targets {
    fn sorted(&self, columns: &[Vec<f64>]) -> Block {
        columns.iter().map(|own| self.sample.points.sort(own)).collect()
    }

    fn unsorted(&self, columns: Block) -> Block {
        columns.into_iter().map(|own| self.sample.points.unsort(own)).collect()
    }
}

impl LocalMap {
    /// `x` has the regressors at the smoother's rows.
    pub fn new(smoother: Smoother, bandwidth: Vec<f64>, x: &Columns, parts: Parts) -> Result<Self> {
        let (sample, terms) = (Arc::clone(&smoother.sample), parts(x)?.1);
        let sorted = terms.iter().map(|term| sample.points.sort(term)).collect();
        let none = Targets { sample: Arc::clone(&sample), factors: vec![], are_known: vec![] };
        let mut map = Self { smoother, bandwidth, parts, terms: sorted, at_sample: none };
        map.at_sample = map.targets(sample, &terms)?;
        Ok(map)
    }

    /// So many columns, in the order of the targets.
    fn pass(
        &self,
        (sources, is_weighted): (&Sample, bool),
        targets: &Points,
        (responses, response_order): (&[Vec<f64>], usize),
        width: usize,
        take: Take,
    ) -> Result<Block> {
        let window = self.smoother.window(&self.bandwidth)?;
        let responses: Vec<&[f64]> = responses.iter().map(Vec::as_slice).collect();
        let pass = self.smoother.pass(&window, targets, LeftOut::Nothing, &responses, &[]);
        let weights = sources.weights.as_deref().filter(|_| is_weighted);
        let query = Query { sample: sources, weights, response_order, ..pass.query };
        let visit = |(): &mut (), part: &mut Visited, moments: &Moments| {
            take(&query, moments, part.add(&moments.targets, width));
            Ok(())
        };
        Ok(Visited::merge(sums::fold(&query, pass.engine, || (), visit)?, width))
    }

    /// `terms` are in the order of the rows.
    fn targets(&self, sample: Arc<Sample>, terms: &[Vec<f64>]) -> Result<Targets> {
        let (count, basis) = (terms.len(), self.smoother.basis);
        let size = count * basis.terms();
        let is_constant = count == 1 && self.terms[0].iter().all(|&value| value == 1.0);
        Budget::new(None, 0.0).claim((sample.points.len() * (2 * size + count * count)) as f64)?;
        let pairs = (0..count).flat_map(|a| (0..=a).map(move |b| (a, b))).filter(|_| !is_constant);
        let products: Block = pairs.map(|(a, b)| times(&self.terms[a], &self.terms[b])).collect();
        let wanted: Block = terms.iter().map(|term| sample.points.sort(term)).collect();
        let take = |query: &Query, moments: &Moments, columns: &mut [Vec<f64>]| {
            let place = |entry: usize| {
                let (row, column) = (entry / size, entry % size);
                let (a, b) = ((row % count).max(column % count), (row % count).min(column % count));
                let first =
                    if is_constant { 0 } else { query.response_sums(a * (a + 1) / 2 + b).start };
                first + basis.product(row / count, column / count)
            };
            let places: Vec<usize> = (0..size * size).map(place).collect();
            let units = query.units();
            let least: Vec<f64> =
                basis.monomials().iter().map(|own| LEAST_MASS * own.at(&units).powi(2)).collect();
            let (mut matrix, mut floors, mut right) =
                (vec![0.0; size * size], vec![0.0; size], vec![0.0; size]);
            for (at, &target) in moments.targets.iter().enumerate() {
                matrix.iter_mut().zip(&places).for_each(|(own, &it)| *own = moments.sums[it][at]);
                for index in 0..size {
                    let scale = matrix[index * (size + 1)].abs();
                    floors[index] = least[index / count]
                        .max(LEAST_PIVOT * (scale + moments.error_scale[index / count][at]));
                    right[index] = wanted.get(index).map_or(0.0, |term| term[target]);
                }
                let is_known = solve_dropping(&mut matrix, &floors, &mut right, count);
                let factors = right.iter().map(|&own| if is_known { own } else { 0.0 });
                for (column, value) in columns.iter_mut().zip(factors.chain([is_known.into()])) {
                    column.push(value);
                }
            }
        };
        let (sources, order) = ((&*self.smoother.sample, true), 2 * basis.degree);
        let mut factors =
            self.pass(sources, &sample.points, (&products, order), size + 1, &take)?;
        let are_known = factors.swap_remove(size).iter().map(|&own| own == 1.0).collect();
        Ok(Targets { sample, factors, are_known })
    }

    /// Here and in `backwards`, columns are in the order of their points.
    fn forwards(&self, at: &Targets, responses: &[Vec<f64>], unknown: f64) -> Result<Block> {
        let (sample, count) = (&*self.smoother.sample, self.terms.len());
        let take = |query: &Query, moments: &Moments, columns: &mut [Vec<f64>]| {
            for (response, column) in columns.iter_mut().enumerate() {
                let first = column.len();
                column.extend(
                    moments
                        .targets
                        .iter()
                        .map(|&own| if at.are_known[own] { 0.0 } else { unknown }),
                );
                for (index, factors) in at.factors.iter().enumerate() {
                    let start = query.response_sums(response * count + index % count).start;
                    let sums = moments.sums[start + index / count].iter().zip(&moments.targets);
                    for (value, (sum, &target)) in column[first..].iter_mut().zip(sums) {
                        *value += factors[target] * sum;
                    }
                }
            }
        };
        let mut values = Vec::new();
        for batch in responses.chunks(CHANNELS.div_ceil(count)) {
            let with_terms =
                |own: &Vec<f64>| Vec::from_iter(self.terms.iter().map(|term| times(term, own)));
            let channels: Block = batch.iter().flat_map(with_terms).collect();
            let (asked, points) = ((&*channels, self.smoother.basis.degree), &at.sample.points);
            values.extend(self.pass((sample, true), points, asked, batch.len(), &take)?);
        }
        Ok(values)
    }

    /// Seen from the other side, an offset changes its sign.
    fn backwards(&self, from: &Targets, shares: &[Vec<f64>], is_weighted: bool) -> Result<Block> {
        let (basis, count, size) = (self.smoother.basis, self.terms.len(), from.factors.len());
        let take = |query: &Query, moments: &Moments, columns: &mut [Vec<f64>]| {
            for (share, column) in columns.iter_mut().enumerate() {
                let first = column.len();
                column.resize(first + moments.targets.len(), 0.0);
                for index in 0..size {
                    let degree: usize = basis.monomials()[index / count].exponents.iter().sum();
                    let sign = if degree.is_multiple_of(2) { 1.0 } else { -1.0 };
                    let start = query.response_sums(share * size + index).start;
                    let sums = moments.sums[start + index / count].iter().zip(&moments.targets);
                    for (value, (sum, &target)) in column[first..].iter_mut().zip(sums) {
                        *value += sign * self.terms[index % count][target] * sum;
                    }
                }
            }
        };
        let (points, mut values) = (&self.smoother.sample.points, Vec::new());
        for batch in shares.chunks(CHANNELS.div_ceil(size)) {
            let with_factors = |own: &Vec<f64>| {
                Vec::from_iter(from.factors.iter().map(|factors| times(factors, own)))
            };
            let channels: Block = batch.iter().flat_map(with_factors).collect();
            let (sources, asked) = ((&*from.sample, is_weighted), (&*channels, basis.degree));
            values.extend(self.pass(sources, points, asked, batch.len(), &take)?);
        }
        Ok(values)
    }
}

impl Operator for LocalMap {
    fn fit(&self, responses: &[Vec<f64>]) -> Result<Block> {
        let own = &self.at_sample;
        self.forwards(own, &own.sorted(responses), 0.0).map(|values| own.unsorted(values))
    }

    fn adjoint(&self, columns: &[Vec<f64>]) -> Result<Block> {
        let own = &self.at_sample;
        self.backwards(own, &own.sorted(columns), true).map(|values| own.unsorted(values))
    }

    /// As by default, but the rows are put in order only once.
    fn roughness(&self, responses: &[Vec<f64>]) -> Result<Block> {
        let (own, sorted) = (&self.at_sample, self.at_sample.sorted(responses));
        let residuals = less(&sorted, self.forwards(own, &sorted, 0.0)?);
        Ok(own.unsorted(less(&residuals, self.backwards(own, &residuals, true)?)))
    }

    fn at(&self, x: &Columns) -> Result<Box<dyn Evaluation + '_>> {
        let ((z, terms), own) = ((self.parts)(x)?, &self.smoother.sample);
        let z = adaptation::of_columns(&self.smoother.adaptations, &z);
        let rows = Observations::new(z, vec![0.0; x.rows()])?
            .with_regressors(own.data.regressors.clone())?;
        let sample = own.of_targets(&rows);
        Ok(Box::new((self, self.targets(Arc::new(sample), &terms)?)))
    }
}

impl Evaluation for (&LocalMap, Targets) {
    fn values(&self, responses: &[Vec<f64>]) -> Result<Block> {
        let (map, targets) = self;
        Ok(targets.unsorted(map.forwards(targets, &map.at_sample.sorted(responses), f64::NAN)?))
    }

    fn representers(&self, shares: &[Vec<f64>]) -> Result<Block> {
        let (map, targets) = self;
        Ok(map.at_sample.unsorted(map.backwards(targets, &targets.sorted(shares), false)?))
    }
}

fn times(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a * b).collect()
}

/// Solves a symmetric system in place, without the columns whose pivots are below their `floors`.
/// False if the solution needs one of the first `needed` columns, and that was dropped.
fn solve_dropping(matrix: &mut [f64], floors: &[f64], right: &mut [f64], needed: usize) -> bool {
    let (size, mut is_known) = (right.len(), true);
    for index in 0..size {
        let (above, below) = matrix.split_at_mut((index + 1) * size);
        let own = &mut above[index * size + index..];
        if own[0].abs() <= floors[index] {
            is_known &= index >= needed || right[index].abs() < 1e-4;
            own.fill(0.0);
            (own[0], right[index]) = (1.0, 0.0);
        }
        for (step, row) in (1..).zip(below.chunks_exact_mut(size)) {
            let factor = own[step] / own[0];
            let entries = row[index + step..].iter_mut().zip(&own[step..]);
            entries.for_each(|(entry, value)| *entry -= factor * value);
            right[index + step] -= factor * right[index];
        }
    }
    for index in (0..size).rev() {
        let row = &matrix[index * size..][..size];
        let known: f64 = (index + 1..size).map(|later| row[later] * right[later]).sum();
        right[index] = (right[index] - known) / row[index];
    }
    is_known
}
