//! One pass over the targets: choose an engine, solve every local fit, and total the results.

use std::marker::PhantomData;

use rayon::prelude::*;

use super::basis::{Basis, Polynomial};
use super::refit::Refit;
use super::sample::{Query, Targets};
use super::solve::solve;
use super::sums::{Direct, MomentSums, Series};
use super::{Engine, Kind};
use crate::context::Context;
use crate::error::Result;
use crate::simd::{Lanes, Mask, Simd, WithSimd};

/// Results for the standardized response. A pass that leaves rows out gives only `squared_error`.
#[derive(Default)]
pub(super) struct Totals {
    /// In the sorted order of the targets.
    pub values: Vec<f64>,
    pub squared_error: f64,
    pub leverage: f64,
}

pub(super) fn run(query: &Query, kind: Kind, engine: Engine, context: &Context) -> Result<Totals> {
    let direct = Direct::new(query);
    match (query.sample.points.x.width(), kind) {
        (1, Kind::NadarayaWatson) => {
            one_regressor::<Polynomial<1, 0>>(query, &direct, engine, context)
        }
        (1, Kind::LocalLinear) => {
            one_regressor::<Polynomial<1, 1>>(query, &direct, engine, context)
        }
        (2, Kind::NadarayaWatson) => total::<Polynomial<2, 0>, _>(query, &direct, context),
        (2, Kind::LocalLinear) => total::<Polynomial<2, 1>, _>(query, &direct, context),
        (_, Kind::NadarayaWatson) => total::<Polynomial<3, 0>, _>(query, &direct, context),
        (_, Kind::LocalLinear) => total::<Polynomial<3, 1>, _>(query, &direct, context),
    }
}

fn one_regressor<B: Basis>(
    query: &Query,
    direct: &Direct,
    engine: Engine,
    context: &Context,
) -> Result<Totals> {
    let budget = match engine {
        Engine::Fastest => direct.pairs(),
        Engine::Direct => 0.0,
        Engine::Series => f64::INFINITY,
    };
    match Series::within_budget(query, budget, context) {
        Some(series) => total::<B, _>(query, &series, context),
        None => total::<B, _>(query, direct, context),
    }
}

fn total<B: Basis, E: MomentSums<B>>(
    query: &Query,
    engine: &E,
    context: &Context,
) -> Result<Totals> {
    let run_task = |task| {
        let totals = context.width.run(Task { query, engine, task, context, basis: PhantomData });
        context.advance(engine.tasks()[task].len());
        totals
    };
    let parts: Vec<Result<Totals>> =
        (0..engine.tasks().len()).into_par_iter().map(run_task).collect();
    let mut totals = Totals::default();
    for part in parts {
        let part = part?;
        totals.values.extend(part.values);
        totals.squared_error += part.squared_error;
        totals.leverage += part.leverage;
    }
    Ok(totals)
}

struct Task<'a, B, E> {
    query: &'a Query<'a>,
    engine: &'a E,
    task: usize,
    context: &'a Context,
    basis: PhantomData<B>,
}

impl<B: Basis, E: MomentSums<B>> WithSimd for Task<'_, B, E> {
    type Output = Result<Totals>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Result<Totals> {
        let Self { query, engine, task, context, .. } = self;
        let all = engine.tasks()[task].clone();
        let shared = engine.prepare(simd, task);
        let validating = matches!(query.targets, Targets::LeavingOut(_));
        let mut values = vec![0.0; if validating { 0 } else { all.len() }];
        let mut refit = Refit::default();
        let (zero, one) = (Lanes::splat(simd, 0.0), Lanes::splat(simd, 1.0));
        let (mut squared_error, mut total_leverage) = (zero, zero);
        for start in all.clone().step_by(Lanes::<S>::COUNT) {
            context.checkpoint()?;
            let targets = start..(start + Lanes::<S>::COUNT).min(all.end);
            let present = Mask::first(simd, targets.len());
            let moments = engine.moments(simd, &shared, targets.clone());
            let solved = solve::<S, B>(simd, &moments, &query.tied_variance);
            let (mut value, mut leverage) = (solved.value, solved.leverage);

            let inaccurate = present.keep(solved.accurate.select(zero, one));
            if inaccurate.sum() > 0.0 {
                let (mut lane_values, mut leverages) = (value.to_array(), leverage.to_array());
                for (lane, flag) in inaccurate.to_array().into_iter().enumerate() {
                    if flag > 0.0 {
                        let fit = refit.at::<B>(query, start + lane);
                        (lane_values[lane], leverages[lane]) = (fit.value, fit.leverage);
                    }
                }
                (value, leverage) =
                    (Lanes::load(simd, &lane_values), Lanes::load(simd, &leverages));
            }

            if validating {
                let error = present.keep(Lanes::load(simd, &query.sample.y[start..]) - value);
                squared_error = error.mul_add(error, squared_error);
            } else {
                value.store(&mut values[start - all.start..]);
                total_leverage = total_leverage + present.keep(leverage);
            }
        }
        Ok(Totals { values, squared_error: squared_error.sum(), leverage: total_leverage.sum() })
    }
}
