//! One bandwidth for several samples, each of which keeps its own fit.

use rayon::prelude::*;

use super::auto::Auto;
use super::search::{self, DEFAULT_RANGE, Effort, Selection};
use super::space::Space;
use super::{Method, in_logarithms, leaving_out, may_be_serial, ordinary_part, resolve_block};
use crate::base::data::Arrangement;
use crate::base::error::{Error, Result, require};
use crate::base::job;
use crate::local::dependence::ErrorProcess;
use crate::local::smooth::{Criterion, LeftOut, Smoother};

/// A sample with a say in the choice.
struct Voter {
    smoother: Smoother,
    weight: f64,
    criterion: Criterion,
    block: Option<usize>,
    /// Serial correlation to correct the criterion for.
    process: Option<ErrorProcess>,
}

/// Minimises the weighted mean of the samples' criteria. One too small for its own has no say.
pub fn select_common(
    samples: &[(Smoother, f64)],
    method: &Method,
    range: Option<(f64, f64)>,
) -> Result<Selection> {
    let is_auto = matches!(method, Method::Auto);
    let parts: Vec<_> =
        samples.par_iter().map(|(own, _)| is_auto.then(|| ordinary_part(own)).flatten()).collect();
    let voters = samples.par_iter().zip(&parts).map(|((whole, weight), part)| {
        let ordinary =
            part.as_ref().and_then(|(data, spec)| Smoother::new(data, spec.clone()).ok());
        Voter::new(ordinary.unwrap_or_else(|| whole.clone()), *weight, method, range)
    });
    let voters = those_able(voters.collect())?;

    let smoothers = voters.iter().map(|voter| &voter.smoother);
    let space = Space::common(smoothers, range.unwrap_or(DEFAULT_RANGE))?;
    let mut selection = minimize(&voters, &space, is_auto && range.is_none())?;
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
    let autos: Vec<Option<Auto>> = voters
        .par_iter()
        .map(|voter| voter.process.as_ref().map(|_| Auto::new(&voter.smoother, space, 0)))
        .collect();
    let corrected: Vec<_> = (voters.iter().zip(&autos))
        .map(|(voter, auto)| Some(auto.as_ref()?.corrected(voter.process.as_ref()?)))
        .collect();
    let total: f64 = voters.iter().map(|voter| voter.weight).sum();
    let pooled = |bandwidth: &[f64]| {
        let shares = voters.par_iter().zip(&corrected).map(|(voter, corrected)| {
            let value = match corrected {
                Some(criterion) => criterion(bandwidth),
                None => voter.smoother.criterion(voter.criterion, bandwidth),
            };
            Ok(value? * voter.weight / total)
        });
        // Summed in order, so that the thread count changes nothing.
        Ok(shares.collect::<Result<Vec<f64>>>()?.iter().sum())
    };
    let effort = if autos.iter().any(Option::is_some) { Effort::Smooth } else { Effort::Full };
    search::minimize(&voters[0].smoother, space, &pooled, effort, may_widen)
}

impl Voter {
    fn new(
        smoother: Smoother,
        weight: f64,
        method: &Method,
        range: Option<(f64, f64)>,
    ) -> Result<Self> {
        let (data, mut block, mut process) = (smoother.data(), None, None);
        let criterion = match method {
            Method::Auto if data.arrangement == Arrangement::Clustered => {
                Criterion::CrossValidation(LeftOut::Unit)
            }
            Method::Auto | Method::LeaveOneOut => leaving_out(&smoother, 0),
            Method::Generalized => Criterion::Generalized,
            Method::CorrectedAic => Criterion::CorrectedAic,
            Method::Blocks(wanted) => {
                leaving_out(&smoother, *block.insert(resolve_block(&smoother, *wanted, range)?.0))
            }
            _ => return Err(Error::InvalidArgument("only a search has a criterion to pool")),
        };
        smoother.require_rows_for(criterion)?;
        job::plan(32 * data.rows());
        if matches!(method, Method::Auto) && !smoother.is_one_sided() && may_be_serial(data) {
            let space = Space::new(&smoother, range.unwrap_or(DEFAULT_RANGE))?;
            let found = Auto::new(&smoother, &space, 0).error_process(range.is_none())?;
            process = Some(found).filter(|process| !process.is_independent());
        }
        Ok(Self { smoother, weight, criterion, block, process })
    }
}
