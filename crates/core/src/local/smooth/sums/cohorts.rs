//! Groups of targets that all weigh each row alike, but for the continuous regressors: those in
//! one cell of the discrete regressors, or in one cluster that is left out. Each group is then a
//! plain query with weights of its own, which the linear-time engines can answer.

use super::left_out::Subtraction;
use super::{Engine, Moments};
use crate::base::error::Result;
use crate::local::smooth::query::{LeftOut, Query};

/// For each number of regressors, about what a cohort costs for each row, in kernel weights.
const COST_PER_ROW: [usize; 3] = [150, 400, 3000];
/// With more clusters than this, subtracting the sums of each is quicker than a pass for each.
const FEW_CLUSTERS: usize = 3;
/// A factor of `exp(-200)` adds nothing to any sum, and keeps clear of subnormal numbers.
const LARGEST_PENALTY: f64 = 200.0;

/// Takes the query of a cohort, and what turns its moments into those of the whole query.
pub(super) type Work<'a, T> = &'a dyn Fn(&Query, &(dyn Fn(&mut Moments) + Sync)) -> Result<T>;

/// What `work` makes of each cohort, or of the whole query if cohorts would not pay.
pub(super) fn each<T>(query: &Query, engine: Engine, work: Work<T>) -> Result<Vec<T>> {
    let rows = query.sources().len();
    let pay = |cohorts: usize, pairs: usize| match engine {
        Engine::Fastest => cohorts * COST_PER_ROW[query.basis.axes - 1] < pairs,
        _ => engine == Engine::Linear,
    };
    let units = || query.sample.data.units();
    if !query.window.penalties.is_empty() {
        if pay(1, query.targets.len()) && pay(query.sample.cells().len(), query.targets.len()) {
            return by_cell(query, engine, work);
        }
    } else if query.left_out == LeftOut::Unit
        && query.is_at_sources()
        && (engine == Engine::Linear || units().count() <= FEW_CLUSTERS)
        && (query.basis.axes > 1 || query.window.kernel.is_compact())
        && pay(units().count(), units().map(|unit| unit.len().pow(2)).sum::<usize>() / rows)
    {
        return by_cluster(query, work);
    }
    Ok(vec![work(query, &|_| {})?])
}

fn by_cell<T>(query: &Query, engine: Engine, work: Work<T>) -> Result<Vec<T>> {
    let mut window = query.window.clone();
    window.penalties.clear();
    let has_blocks = matches!(query.left_out, LeftOut::Block(1..) | LeftOut::Unit);
    let (left_out, subtraction) = match has_blocks && query.is_at_sources() {
        true => (LeftOut::Nothing, Subtraction::new(query, engine)?),
        false => (query.left_out, Subtraction::Nothing),
    };
    let cells = if query.is_at_sources() { query.sample.cells() } else { &query.targets.cells() };
    let mut weights = vec![0.0; query.sources().len()];
    let of_cell = |members: &Vec<usize>| {
        for cell in query.sample.cells() {
            let factor = (-query.penalty(members[0], cell[0]).min(LARGEST_PENALTY)).exp();
            cell.iter().for_each(|&source| weights[source] = factor * query.weight(source));
        }
        let targets = &query.targets.select(members);
        let plain = Query { targets, left_out, window: &window, weights: Some(&weights), ..*query };
        work(&plain, &|moments| {
            rename(moments, members);
            subtraction.apply(query, moments);
        })
    };
    cells.iter().map(of_cell).collect()
}

fn by_cluster<T>(query: &Query, work: Work<T>) -> Result<Vec<T>> {
    let sources = query.sources();
    let of_cluster = |rows: std::ops::Range<usize>| {
        let mut members = query.sample.positions()[rows].to_vec();
        members.sort_unstable();
        let mut weights: Vec<f64> = (0..sources.len()).map(|source| query.weight(source)).collect();
        members.iter().for_each(|&source| weights[source] = 0.0);
        let (targets, left_out) = (&sources.select(&members), LeftOut::Nothing);
        let plain = Query { targets, left_out, weights: Some(&weights), ..*query };
        work(&plain, &|moments| rename(moments, &members))
    };
    query.sample.data.units().filter(|rows| !rows.is_empty()).map(of_cluster).collect()
}

fn rename(moments: &mut Moments, members: &[usize]) {
    moments.targets.iter_mut().for_each(|target| *target = members[*target]);
}
