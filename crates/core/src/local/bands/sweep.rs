//! One sweep over the rows within reach of several neighbouring targets, which tallies their scores.

use rayon::prelude::*;

use super::tally::Tally;
use super::windows::Windows;
use crate::base::error::Result;
use crate::base::job;
use crate::base::simd::{Lanes, Simd, WithSimd};
use crate::inference::tally::WithParts;
use crate::linalg::several::{SEVERAL, Several};
use crate::local::smooth::basis::{MAX_REGRESSORS, Monomial};
use crate::local::smooth::query::Query;
use crate::local::smooth::tree::{Bounds, Group, LEAF, Tree};

/// The squared reach of a usual Gaussian window in bandwidths: when exact, and otherwise, where it
/// leaves out a ten-thousandth of the weights. Each axis adds 2.
const SQUARED_REACH: [f64; 2] = [68.0, 22.0];
/// Targets within this many bandwidths of one another share one search for their rows.
const NEIGHBOURHOOD: f64 = 5.0;
/// Rows that go through each stage of a sweep together.
const BATCH: usize = 32;

type Errors = Vec<[WithParts; SEVERAL]>;

pub(super) struct Sweep<'a> {
    pub windows: &'a Windows<'a>,
    pub query: &'a Query<'a>,
    pub polynomials: Vec<Vec<f64>>,
    /// Of the settled targets, with the place of each among all of them.
    pub tree: &'a Tree,
    pub order: Vec<usize>,
    pub is_exact: bool,
}

/// A row near some targets.
#[derive(Clone, Copy, Default)]
struct Source {
    row: usize,
    point: usize,
}

impl Sweep<'_> {
    pub fn all(&self) -> Result<Vec<(Group, Errors)>> {
        const { assert!(LEAF <= SEVERAL) };
        let scale = self.query.window.inverse_bandwidth;
        let mut neighbourhoods: Vec<(Bounds, Vec<&Group>)> = Vec::new();
        for leaf in self.tree.leaves() {
            let is_small = |own: &Bounds| {
                (0..MAX_REGRESSORS).all(|a| (own.high[a] - own.low[a]) * scale[a] <= NEIGHBOURHOOD)
            };
            match neighbourhoods.last_mut() {
                Some((bounds, leaves)) if is_small(&bounds.with(&leaf.bounds)) => {
                    *bounds = bounds.with(&leaf.bounds);
                    leaves.push(leaf);
                }
                _ => neighbourhoods.push((leaf.bounds, vec![leaf])),
            }
        }
        let each = neighbourhoods.into_par_iter().with_max_len(1).flat_map(|(bounds, leaves)| {
            let reach = leaves.iter().map(|leaf| self.squared_reach(leaf)).fold(0.0, f64::max);
            let sources = self.sources_near(&bounds, reach);
            let is_alone = leaves.len() == 1;
            leaves.into_par_iter().map(move |group| {
                job::checkpoint()?;
                job::advance(group.points.len());
                Ok((
                    group.clone(),
                    job::width().run(Leaf { sweep: self, group, sources: &sources, is_alone }),
                ))
            })
        });
        each.collect()
    }

    /// Where rows are few their weights are large, and fainter ones still count.
    fn squared_reach(&self, group: &Group) -> f64 {
        if self.query.window.kernel.is_compact() {
            return self.query.basis.axes as f64 * (1.0 + 1e-9);
        }
        let of_weights =
            &self.polynomials[self.windows.design.count() * self.query.basis.terms()..];
        let size = |&target: &usize| of_weights.iter().map(|own| own[target].abs()).sum::<f64>();
        let largest = self.order[group.points.clone()].iter().map(size).fold(0.0, f64::max);
        SQUARED_REACH[usize::from(!self.is_exact)]
            + 2.0 * (self.query.basis.axes as f64 + (30.0 * largest).ln_1p())
    }

    /// From the last row back.
    fn sources_near(&self, bounds: &Bounds, squared_reach: f64) -> Vec<Source> {
        let (sample, points) = (self.query.sample, self.query.sources());
        let mut marks = vec![0u64; points.len().div_ceil(64)];
        for point in self.query.sources_near(bounds.low[0], bounds.high[0], squared_reach.sqrt()) {
            let is_near =
                self.tree.distance(bounds, &Bounds::at(points.point(point))) <= squared_reach;
            marks[points.rows[point] / 64] |= u64::from(is_near) << (points.rows[point] % 64);
        }
        let count = marks.iter().map(|own| own.count_ones() as usize).sum();
        let (mut sources, positions) = (Vec::with_capacity(count), sample.positions());
        for (index, mut word) in marks.into_iter().enumerate().rev() {
            while let Some(bit) = word.checked_ilog2() {
                let row = 64 * index + bit as usize;
                sources.push(Source { row, point: positions[row] });
                word ^= 1 << bit;
            }
        }
        sources
    }
}

struct Leaf<'a> {
    sweep: &'a Sweep<'a>,
    group: &'a Group,
    sources: &'a [Source],
    /// Whether they were found for it alone, and so are all within its reach.
    is_alone: bool,
}

impl WithSimd for Leaf<'_> {
    type Output = Errors;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Errors {
        let Self { sweep, group, sources, is_alone } = self;
        let (Windows { design, noise, unit, .. }, query) = (sweep.windows, sweep.query);
        let (targets, size) =
            (&sweep.order[group.points.clone()], design.count() * query.basis.terms());
        let of_targets = |columns: &[Vec<f64>]| -> Vec<Several> {
            columns.iter().map(|column| Several::gather(column, targets)).collect()
        };
        let at = (of_targets(&query.targets.x), of_targets(&query.targets.discrete));
        let polynomials = of_targets(&sweep.polynomials);
        let (fit, of_weights) = polynomials.split_at(size);
        let mut tallies: Vec<Tally> = of_weights
            .chunks(size)
            .map(|_| Tally::new(noise, sweep.is_exact, sweep.windows.wants_freedom))
            .collect();
        let (reach, mut columns) = (sweep.squared_reach(group), vec![Several::all(1.0); size]);
        let (mut near, mut weights) = ([Source::default(); BATCH], [Several::ZERO; BATCH]);
        let mut offsets = [[Several::ZERO; BATCH]; MAX_REGRESSORS];
        let (steps, inverse_unit) = (steps(query, design.count()), unit.recip());
        for batch in sources.chunks(BATCH) {
            let mut count = 0;
            for source in batch {
                near[count % BATCH] = *source;
                let own = || Bounds::at(query.sources().point(source.point));
                count +=
                    usize::from(is_alone || sweep.tree.distance(&group.bounds, &own()) <= reach);
            }
            weigh(simd, query, &near[..count], &at, &mut offsets, &mut weights);
            // Fetched together, so that their waits on memory overlap.
            let responses = near.map(|own| query.sample.y[own.point]);
            let known = near.map(|own| Tally::known_of(noise, (own.row, own.point)));
            for (index, &Source { row, point }) in near[..count].iter().enumerate() {
                for term in 1..design.count() {
                    columns[term] = Several::all(design.terms[term - 1][point]);
                }
                for &(column, parent, axis) in &steps {
                    columns[column] = columns[parent] * offsets[axis][index];
                }
                let residual = match noise.needs_residuals() {
                    true => (Several::dot(fit, &columns) - responses[index]) * -inverse_unit,
                    false => Several::ZERO,
                };
                for (estimate, tally) in tallies.iter_mut().enumerate() {
                    let weight =
                        weights[index] * Several::dot(&of_weights[estimate * size..], &columns);
                    tally.add(row, known[index], weight, residual);
                }
            }
        }
        tallies.into_iter().map(Tally::finish).collect()
    }
}

/// Each column with a monomial, as an earlier column times the offset on an axis.
fn steps(query: &Query, terms: usize) -> Vec<(usize, usize, usize)> {
    let monomials = query.basis.monomials().iter().enumerate().skip(1);
    let of_monomial = |(index, own): (usize, &'static Monomial)| {
        (0..terms).map(move |term| (index * terms + term, own.parent * terms + term, own.axis))
    };
    monomials.flat_map(of_monomial).collect()
}

/// Writes some rows' offsets from several targets, which are `at` these continuous and discrete
/// regressors, and their weights in the windows of those.
#[inline(always)]
fn weigh<S: Simd>(
    simd: S,
    query: &Query,
    sources: &[Source],
    at: &(Vec<Several>, Vec<Several>),
    offsets: &mut [[Several; BATCH]; MAX_REGRESSORS],
    weights: &mut [Several; BATCH],
) {
    let (window, points, count) = (query.window, query.sources(), sources.len().min(BATCH));
    let rate = if window.kernel.is_compact() { 0.0 } else { -0.5 };
    weights[..count].fill(Several::ZERO);
    for (axis, &own) in at.0.iter().enumerate() {
        let (x, scale) = (&points.x[axis], -window.inverse_bandwidth[axis]);
        for index in 0..count {
            let offset = (own - x[sources[index].point]) * scale;
            offsets[axis][index] = offset;
            weights[index] += offset * offset * rate;
        }
    }
    for (column, penalty) in window.penalties.iter().enumerate() {
        for index in 0..count {
            let gap = at.1[column] - points.discrete[column][sources[index].point];
            weights[index] -= gap.map(|own| own.abs().min(penalty.cap)) * penalty.rate;
        }
    }
    for index in 0..count {
        weights[index] = weights[index].exp(simd) * query.weight(sources[index].point);
    }
    for offsets in offsets.iter().take(if window.kernel.is_compact() { at.0.len() } else { 0 }) {
        for index in 0..count {
            let mut factor = offsets[index];
            for lanes in factor.0.chunks_exact_mut(Lanes::<S>::COUNT) {
                window.kernel.weights(simd, Lanes::load(simd, lanes)).store(lanes);
            }
            weights[index] = weights[index] * factor;
        }
    }
}
