//! Variances under any model of the errors at many targets, several neighbouring ones at a time.
//!
//! The sums give each target's local polynomials: that of its fit, and those by which its estimates
//! weigh a row. One sweep over the rows within reach, in the order of time, then tallies the scores.

use rayon::prelude::*;

use super::interpolate;
use super::noise::{Noise, known};
use super::tally::Tally;
use crate::base::error::Result;
use crate::base::job;
use crate::base::simd::{Lanes, Simd, WithSimd};
use crate::inference::Crossing;
use crate::inference::tally::WithParts;
use crate::linalg::several::{SEVERAL, Several};
use crate::local::smooth::basis::{MAX_REGRESSORS, Monomial, Point};
use crate::local::smooth::columns::Visited;
use crate::local::smooth::expanded::{Equations, Expanded};
use crate::local::smooth::points::Points;
use crate::local::smooth::query::Query;
use crate::local::smooth::sums::{self, Moments};
use crate::local::smooth::tree::{Bounds, Group, LEAF, Tree};
use crate::local::smooth::{Engine, LeftOut, Smoother};

/// Up to this many pairs of a row and a target, variances are exact to rounding.
const EXACT_PAIRS: usize = 10_000_000;
/// The squared reach of a usual Gaussian window in bandwidths: when exact, and otherwise, where it
/// leaves out a ten-thousandth of the weights. Each axis adds 2.
const SQUARED_REACH: [f64; 2] = [68.0, 22.0];
/// With a smaller pivot, relative to the error scale of its sums, a fit comes from the rows.
const MIN_PIVOT: f64 = 1e-7;
/// Targets within this many bandwidths of one another share one search for their rows.
const NEIGHBOURHOOD: f64 = 5.0;

/// Rows that go through each stage of a sweep together.
const BATCH: usize = 32;

/// Each estimate's variances at some targets, then each one's degrees of freedom.
pub(crate) type Spreads = Vec<Vec<f64>>;

pub(crate) struct Windows<'a> {
    pub smoother: &'a Smoother,
    pub bandwidth: &'a [f64],
    pub design: &'a Expanded,
    /// The estimates, as combinations of the first coefficients.
    pub combinations: &'a [Vec<f64>],
    pub noise: &'a Noise,
    /// That of the noise, in units of the standardized response.
    pub unit: f64,
    /// Otherwise the degrees of freedom may be anything.
    pub wants_freedom: bool,
}

impl Windows<'_> {
    /// `from_rows` is the slow way to each target's spreads, for those that the sums do not settle.
    pub fn spreads(
        &self,
        targets: &Points,
        from_rows: impl Fn(&Points) -> Result<Vec<Vec<Option<(f64, f64)>>>>,
    ) -> Result<Spreads> {
        let from_rows = |points: &Points| {
            let (found, count) = (from_rows(points)?, self.combinations.len());
            let entry = |column: usize, own: (f64, f64)| {
                if column < count { own.0 * self.unit.powi(2) } else { own.1 }
            };
            let of_target = |column: usize, own: &[Option<_>]| {
                own[column % count].map_or(f64::NAN, |own| entry(column, own))
            };
            Ok((0..2 * count)
                .map(|column| found.iter().map(|own| of_target(column, own)).collect())
                .collect())
        };
        if self.smoother.is_one_sided() || self.smoother.engine == Engine::Direct {
            return from_rows(targets);
        }
        let is_new = |&target: &usize| target == 0 || !targets.coincide(target - 1, target);
        let distinct: Vec<usize> = (0..targets.len()).filter(is_new).collect();
        if distinct.len() < targets.len() / 2 {
            let spreads = self.spreads_of_distinct(&targets.select(&distinct), from_rows)?;
            let place = |target| distinct.partition_point(|&first| first <= target) - 1;
            let repeated = |own: &Vec<f64>| (0..targets.len()).map(|at| own[place(at)]).collect();
            return Ok(spreads.iter().map(repeated).collect());
        }
        self.spreads_of_distinct(targets, from_rows)
    }

    fn spreads_of_distinct(
        &self,
        targets: &Points,
        from_rows: impl Fn(&Points) -> Result<Spreads>,
    ) -> Result<Spreads> {
        let (count, window) = (self.combinations.len(), self.smoother.window(self.bandwidth)?);
        let is_exact = targets.len().saturating_mul(self.smoother.data().rows()) <= EXACT_PAIRS;
        let (mut spreads, mut left) = match is_exact || window.kernel.is_compact() {
            true => (vec![vec![f64::NAN; targets.len()]; 2 * count], (0..targets.len()).collect()),
            false => self.interpolated(targets, window.inverse_bandwidth)?,
        };
        let mut write = |places: &[usize], found: Spreads| {
            for (column, values) in spreads.iter_mut().zip(found) {
                places.iter().zip(values).for_each(|(&place, value)| column[place] = value);
            }
        };
        if !left.is_empty() {
            let (found, unsettled) = self.sweep(&targets.select(&left), is_exact, false)?;
            write(&left, found);
            left = unsettled.into_iter().map(|own| left[own]).collect();
        }
        if !left.is_empty() {
            write(&left, from_rows(&targets.select(&left))?);
        }
        Ok(spreads)
    }

    /// With the targets that it leaves. A crossed variance is a maximum, and so has kinks. What is
    /// interpolated is the variance by units, alone and with each of the other two parts.
    fn interpolated(&self, targets: &Points, scale: Point) -> Result<(Spreads, Vec<usize>)> {
        let (count, in_parts) = (self.combinations.len(), matches!(self.noise, Noise::Crossed(..)));
        let mut spreads = vec![vec![f64::NAN; targets.len()]; count * if in_parts { 4 } else { 2 }];
        let at_nodes = |nodes: &Points| Ok(self.sweep(nodes, false, in_parts)?.0);
        let left = interpolate::fill(targets, scale, (&mut spreads, count..2 * count), at_nodes)?;
        let sums = spreads.split_off(2 * count);
        let (with_across, with_overlap) = sums.split_at(sums.len() / 2);
        for ((variances, across), overlap) in spreads.iter_mut().zip(with_across).zip(with_overlap)
        {
            for ((own, across), overlap) in variances.iter_mut().zip(across).zip(overlap) {
                *own = Crossing::combined(*own, across - *own, overlap - *own);
            }
        }
        Ok((spreads, left))
    }

    /// With the targets that it leaves as NaN, in ascending order.
    fn sweep(
        &self,
        targets: &Points,
        is_exact: bool,
        in_parts: bool,
    ) -> Result<(Spreads, Vec<usize>)> {
        let (window, count) = (self.smoother.window(self.bandwidth)?, self.combinations.len());
        job::plan(2 * targets.len());
        self.design.with_query(self.smoother, (&window, targets, LeftOut::Nothing), |query| {
            let polynomials = self.polynomials(query)?;
            let (settled, unsettled): (Vec<usize>, _) =
                (0..targets.len()).partition(|&target| !polynomials[0][target].is_nan());
            let tree = Tree::new(&targets.select(&settled), window.inverse_bandwidth);
            let order = tree.order.iter().map(|&own| settled[own]).collect();
            let sweep = Sweep { windows: self, query, polynomials, tree: &tree, order, is_exact };
            let width = count * if in_parts { 4 } else { 2 };
            let mut spreads = vec![vec![f64::NAN; targets.len()]; width];
            let variance = |own: f64| known(own) * self.unit.powi(2);
            for (group, errors) in sweep.all()? {
                for (estimate, errors) in errors.iter().enumerate() {
                    let targets = &sweep.order[group.points.clone()];
                    for (&target, (error, [by_units, across, overlap])) in
                        targets.iter().zip(errors)
                    {
                        spreads[estimate][target] = variance(error.value.powi(2));
                        spreads[count + estimate][target] = error.freedom;
                        if in_parts {
                            for (block, more) in [(0, 0.0), (2, *across), (3, *overlap)] {
                                spreads[block * count + estimate][target] =
                                    variance(by_units + more);
                            }
                        }
                    }
                }
            }
            Ok((spreads, unsettled))
        })
    }

    /// A column for each coefficient of the fit, and then of each estimate's weights.
    fn polynomials(&self, query: &Query) -> Result<Vec<Vec<f64>>> {
        let size = self.design.count() * query.basis.terms();
        let width = size * (1 + self.combinations.len());
        let take = |equations: &mut Equations, part: &mut Visited, moments: &Moments| {
            let columns = part.add(&moments.targets, width);
            for start in (0..moments.targets.len()).step_by(SEVERAL) {
                equations.set(query, moments, start);
                let count = SEVERAL.min(moments.targets.len() - start);
                let spoiled =
                    equations.least_pivot.map(|own| if own > MIN_PIVOT { 0.0 } else { f64::NAN });
                for (index, columns) in columns.chunks_mut(size).enumerate() {
                    if let Some(factors) = index.checked_sub(1).map(|own| &self.combinations[own]) {
                        equations.right.fill(Several::ZERO);
                        equations
                            .right
                            .iter_mut()
                            .zip(factors)
                            .for_each(|(own, &f)| *own = Several::all(f));
                    }
                    equations.systems.solve(&mut equations.right);
                    for (column, solution) in columns.iter_mut().zip(&equations.right) {
                        column.extend(&(*solution + spoiled).0[..count]);
                    }
                }
            }
            Ok(())
        };
        let parts = sums::fold(query, self.smoother.engine, || Equations::new(size), take)?;
        Ok(Visited::merge(parts, width))
    }
}

type Errors = Vec<[WithParts; SEVERAL]>;

struct Sweep<'a> {
    windows: &'a Windows<'a>,
    query: &'a Query<'a>,
    polynomials: Vec<Vec<f64>>,
    /// Of the settled targets, with the place of each among all of them.
    tree: &'a Tree,
    order: Vec<usize>,
    is_exact: bool,
}

/// A row near some targets.
#[derive(Clone, Copy, Default)]
struct Source {
    row: usize,
    point: usize,
}

impl Sweep<'_> {
    fn all(&self) -> Result<Vec<(Group, Errors)>> {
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
            for (index, &Source { row, point }) in near[..count].iter().enumerate() {
                for term in 1..design.count() {
                    columns[term] = Several::all(design.terms[term - 1][point]);
                }
                for &(column, parent, axis) in &steps {
                    columns[column] = columns[parent] * offsets[axis][index];
                }
                let residual = match noise.needs_residuals() {
                    true => (Several::dot(fit, &columns) - query.sample.y[point]) * -inverse_unit,
                    false => Several::ZERO,
                };
                for (estimate, tally) in tallies.iter_mut().enumerate() {
                    let weight =
                        weights[index] * Several::dot(&of_weights[estimate * size..], &columns);
                    tally.add((row, point), weight, residual);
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
