//! One bandwidth for several samples, each of which keeps its own fit.

use rayon::prelude::*;

use super::auto::Auto;
use super::search::{self, DEFAULT_RANGE, Effort, Selection};
use super::space::Space;
use super::{Method, in_logarithms, leaving_out, ordinary_part, resolve_block, restrained};
use crate::base::error::{Error, Result, require};
use crate::base::job;
use crate::inference::order;
use crate::local::smooth::{Criterion, Smoother};

/// A sample with a say in the choice.
struct Voter<'a> {
    smoother: &'a Smoother,
    weight: f64,
    judge: Judge<'a>,
    block: Option<usize>,
}

enum Judge<'a> {
    Auto(Box<Auto<'a>>),
    Given(Criterion),
}

/// Minimises the weighted mean of the samples' criteria. One too small for its own has no say.
pub fn select_common(
    samples: &[(Smoother, f64)],
    method: &Method,
    range: Option<(f64, f64)>,
) -> Result<Selection> {
    let is_auto = matches!(method, Method::Auto);
    let ordinary = |whole: &Smoother| {
        let (data, spec) = is_auto.then(|| ordinary_part(whole))??;
        Smoother::new(&data, spec).ok()
    };
    let parts: Vec<_> = samples.par_iter().map(|(whole, _)| ordinary(whole)).collect();
    let voters = samples.par_iter().zip(&parts).map(|((whole, weight), part)| {
        Voter::new(part.as_ref().unwrap_or(whole), *weight, method, range)
    });
    let voters = those_able(voters.collect())?;

    let smoothers = voters.iter().map(|voter| voter.smoother);
    let space = Space::common(smoothers, range.unwrap_or(DEFAULT_RANGE))?;
    let mut selection = minimize(&voters, &space, is_auto && range.is_none())?;
    for own in voters.iter().filter(|own| is_auto && order::is_trend(own.smoother.data())) {
        selection = restrained(own.smoother, selection, &|h| own.smoother.df(h))?;
    }
    selection.block = voters[0].block.filter(|&own| voters.iter().all(|v| v.block == Some(own)));
    Ok(if matches!(method, Method::CorrectedAic) { in_logarithms(selection) } else { selection })
}

/// The successes or, if there is none, the first error.
pub(crate) fn those_able<T>(attempts: Vec<Result<T>>) -> Result<Vec<T>> {
    require(!attempts.is_empty(), "a common bandwidth needs a sample")?;
    match &attempts[0] {
        Err(error) if attempts.iter().all(Result::is_err) => Err(error.clone()),
        _ => Ok(attempts.into_iter().flatten().collect()),
    }
}

fn minimize(voters: &[Voter], space: &Space, may_widen: bool) -> Result<Selection> {
    let total: f64 = voters.iter().map(|voter| voter.weight).sum();
    let pooled = |bandwidth: &[f64]| {
        let shares = voters.par_iter().map(|voter| {
            let value = match &voter.judge {
                Judge::Auto(auto) => auto.criterion(bandwidth),
                Judge::Given(criterion) => voter.smoother.criterion(*criterion, bandwidth),
            };
            Ok(value? * voter.weight / total)
        });
        // Summed in order, so that the thread count changes nothing.
        Ok(shares.collect::<Result<Vec<f64>>>()?.iter().sum())
    };
    let is_rough =
        |own: &Voter| matches!(&own.judge, Judge::Auto(auto) if auto.effort() == Effort::Smooth);
    let effort = if voters.iter().any(is_rough) { Effort::Smooth } else { Effort::Full };
    search::minimize(voters[0].smoother, space, &pooled, effort, may_widen)
}

impl<'a> Voter<'a> {
    fn new(
        smoother: &'a Smoother,
        weight: f64,
        method: &Method,
        range: Option<(f64, f64)>,
    ) -> Result<Self> {
        let mut block = None;
        job::plan(32 * smoother.data().rows());
        let judge = match method {
            Method::Auto => {
                let space = Space::new(smoother, range.unwrap_or(DEFAULT_RANGE))?;
                Judge::Auto(Box::new(Auto::new(smoother, &space, None)?))
            }
            Method::LeaveOneOut => Judge::Given(leaving_out(smoother, 0)),
            Method::Generalized => Judge::Given(Criterion::Generalized),
            Method::CorrectedAic => Judge::Given(Criterion::CorrectedAic),
            Method::Blocks(wanted) => {
                let half = *block.insert(resolve_block(smoother, *wanted, range)?.0);
                Judge::Given(leaving_out(smoother, half))
            }
            _ => return Err(Error::InvalidArgument("only a search has a criterion to pool")),
        };
        match &judge {
            Judge::Auto(auto) => auto.require_rows()?,
            Judge::Given(criterion) => smoother.require_rows_for(*criterion)?,
        }
        Ok(Self { smoother, weight, judge, block })
    }
}
