//! Variances under any model of the errors at many targets, several neighbouring ones at a time.
//!
//! The sums give each target's local polynomials: that of its fit, and those by which its estimates
//! weigh a row. One sweep over the rows within reach, in the order of time, then tallies the scores.

use super::interpolate;
use super::noise::{Noise, known};
use super::sweep::Sweep;
use crate::base::error::Result;
use crate::base::job;
use crate::inference::Crossing;
use crate::linalg::several::{SEVERAL, Several};
use crate::local::smooth::basis::Point;
use crate::local::smooth::columns::Visited;
use crate::local::smooth::expanded::{Equations, Expanded};
use crate::local::smooth::points::Points;
use crate::local::smooth::query::Query;
use crate::local::smooth::sums::{self, Moments};
use crate::local::smooth::tree::Tree;
use crate::local::smooth::{Engine, LeftOut, Smoother};

/// Up to this many pairs of a row and a target, variances are exact to rounding.
const EXACT_PAIRS: usize = 10_000_000;
/// With a smaller pivot, relative to the error scale of its sums, a fit comes from the rows.
const MIN_PIVOT: f64 = 1e-7;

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
        if !left.is_empty() {
            let (found, unsettled) = match is_exact {
                true => self.sweep(&targets.select(&left), true, false)?,
                false => self.rough_sweep(&targets.select(&left), false)?,
            };
            write(&mut spreads, &left, found);
            left = unsettled.into_iter().map(|own| left[own]).collect();
        }
        if !left.is_empty() {
            write(&mut spreads, &left, from_rows(&targets.select(&left))?);
        }
        Ok(spreads)
    }

    /// With the targets that it leaves. A crossed variance is a maximum, and so has kinks. What is
    /// interpolated is the variance by units, alone and with each of the other two parts.
    fn interpolated(&self, targets: &Points, scale: Point) -> Result<(Spreads, Vec<usize>)> {
        let (count, in_parts) = (self.combinations.len(), matches!(self.noise, Noise::Crossed(..)));
        let mut spreads = vec![vec![f64::NAN; targets.len()]; count * if in_parts { 4 } else { 2 }];
        let at_nodes = |nodes: &Points| Ok(self.rough_sweep(nodes, in_parts)?.0);
        let shape = (scale, self.noise.needs_residuals());
        let left = interpolate::fill(targets, shape, (&mut spreads, count..2 * count), at_nodes)?;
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

    /// Leaves out far rows, except where one cluster all but makes the fit. Its own scores cancel
    /// there, so that the variance rests on the faint weights of the others.
    fn rough_sweep(&self, targets: &Points, in_parts: bool) -> Result<(Spreads, Vec<usize>)> {
        const FEWEST_CLUSTERS: f64 = 1.5;
        let ((mut spreads, unsettled), count) =
            (self.sweep(targets, false, in_parts)?, self.combinations.len());
        let is_lone = |&target: &usize| {
            self.noise.needs_residuals()
                && spreads[count..2 * count].iter().any(|own| own[target] < FEWEST_CLUSTERS)
        };
        let lone: Vec<usize> = (0..targets.len()).filter(is_lone).collect();
        if !lone.is_empty() {
            write(&mut spreads, &lone, self.sweep(&targets.select(&lone), true, in_parts)?.0);
        }
        Ok((spreads, unsettled))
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

fn write(spreads: &mut Spreads, places: &[usize], found: Spreads) {
    for (column, values) in spreads.iter_mut().zip(found) {
        places.iter().zip(values).for_each(|(&place, value)| column[place] = value);
    }
}
