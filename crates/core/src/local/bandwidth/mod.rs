//! Chooses a bandwidth for each regressor.

mod adaptive;
mod auto;
mod common;
mod dependence;
mod freedom;
mod guide;
mod likeliest;
mod memo;
mod method;
mod ordinary;
mod plugin;
mod profile;
mod prudence;
mod rules;
mod search;
mod space;
mod trend;

pub(crate) use adaptive::{Judge, adaptations, for_skewed, least_criterion, roughly_dependent};
use auto::Auto;
pub use common::select_common;
pub(crate) use common::those_able;
pub(crate) use dependence::{Fitter, block_for, error_process, residual_process};
pub(crate) use freedom::{restrained, restrained_to, with_df};
use guide::Guide;
pub use method::{Block, Method};
pub(crate) use ordinary::ordinary_rows;
pub(crate) use prudence::{coarse_step, for_bands, preferring_smooth, spanning_steps};
pub(crate) use rules::{SOME_BORROWING, pilot_bandwidth};
pub use rules::{scott_reference, silverman};
use search::Effort;
pub use search::{DEFAULT_RANGE, Selection};
use space::Space;
pub(crate) use trend::Trend;

use crate::base::data::{Arrangement, Observations};
use crate::base::error::{Result, require};
use crate::base::job;
use crate::inference::{ErrorProcess, order};
use crate::local::smooth::{Criterion, LeftOut, Smoother, Spec};
pub use crate::optimize::{Evaluation, Wall};
use crate::selection::{default_block, likelihood, sharing};

/// `range` is in multiples of the Scott reference. Without one, `Auto` may go below the default.
pub fn select(
    smoother: &Smoother,
    method: &Method,
    range: Option<(f64, f64)>,
) -> Result<Selection> {
    let data = smoother.data();
    let by_rule = |bandwidth: Vec<f64>| {
        require(
            data.continuous_columns().len() == data.x.width(),
            "a rule has no discrete parameters",
        )?;
        fixed(smoother, bandwidth)
    };
    match method {
        Method::Fixed(bandwidth) => fixed(smoother, bandwidth.clone()),
        Method::Scott => by_rule(scott_reference(data, smoother.kernel)),
        Method::Silverman => by_rule(silverman(data, smoother.kernel)),
        Method::Plugin => by_rule(vec![plugin::plugin(smoother)?]),
        Method::Df(df) => by_rule(with_df(smoother, *df, &|h| smoother.df(h))?),
        Method::LeaveOneOut => by_criterion(smoother, leaving_out(smoother, 0), range),
        Method::Generalized => by_criterion(smoother, Criterion::Generalized, range),
        Method::CorrectedAic => {
            by_criterion(smoother, Criterion::CorrectedAic, range).map(in_logarithms)
        }
        Method::Blocks(block) => by_blocks(smoother, *block, range),
        Method::Auto => automatically(smoother, range),
    }
}

/// Whether a selector that takes the errors as independent has fitted their correlation instead.
pub fn chased_noise(smoother: &Smoother, bandwidth: &[f64]) -> Result<bool> {
    let Some(wider) = clearly_wider(smoother.data(), bandwidth) else { return Ok(false) };
    let auto = Auto::new(smoother, &Space::new(smoother, DEFAULT_RANGE)?, Some(bandwidth))?;
    let is_persistent =
        |own: &ErrorProcess| !own.is_independent() && own.autoregression().persistence > 1.0;
    Ok(auto.process.as_ref().is_some_and(is_persistent)
        && auto.criterion(&wider)? < auto.criterion(bandwidth)?)
}

/// Twice the bandwidths through which a fit can follow the errors, if there are any.
pub(crate) fn clearly_wider(data: &Observations, bandwidth: &[f64]) -> Option<Vec<f64>> {
    let (columns, mut wider) = (dependence::persistent_columns(data), bandwidth.to_vec());
    columns.iter().for_each(|&column| wider[column] *= 2.0);
    (data.is_in_time_order() && !columns.is_empty()).then_some(wider)
}

/// The choice for a model with a lagged y, whose residuals are not the smoother's own.
pub(crate) fn by_likelihood(
    smoother: &Smoother,
    range: Option<(f64, f64)>,
    fit: Fitter,
) -> Result<Selection> {
    let criterion = |bandwidth: &[f64]| Ok(fit(bandwidth)?.criterion(smoother.data(), true));
    likeliest::select(smoother, &Space::new(smoother, range.unwrap_or(DEFAULT_RANGE))?, &criterion)
}

/// The search, for a model that has the smoother's regressors and a criterion of its own.
pub(crate) fn minimizing(
    smoother: &Smoother,
    criterion: &(dyn Fn(&[f64]) -> Result<f64> + Sync),
    range: Option<(f64, f64)>,
    may_widen: bool,
) -> Result<Selection> {
    let space = Space::new(smoother, range.unwrap_or(DEFAULT_RANGE))?;
    search::minimize(smoother, &space, criterion, Effort::Smooth, may_widen)
}

/// Cross-validation without the rows within `block` steps: for a one-sided fit, a forecast's error.
fn leaving_out(smoother: &Smoother, block: usize) -> Criterion {
    Criterion::CrossValidation(smoother.leaving_out(block))
}

fn in_logarithms(selection: Selection) -> Selection {
    selection.map_criterion(|value| value.max(f64::MIN_POSITIVE).ln())
}

fn fixed(smoother: &Smoother, bandwidth: Vec<f64>) -> Result<Selection> {
    job::plan(smoother.data().rows());
    let criterion = smoother.criterion(leaving_out(smoother, 0), &bandwidth)?;
    Ok(Selection { criterion, ..Selection::given(bandwidth) })
}

fn by_criterion(
    smoother: &Smoother,
    criterion: Criterion,
    range: Option<(f64, f64)>,
) -> Result<Selection> {
    smoother.require_rows_for(criterion)?;
    let space = Space::new(smoother, range.unwrap_or(DEFAULT_RANGE))?;
    let exact = |h: &[f64]| smoother.criterion(criterion, h);
    let is_own = !matches!(criterion, Criterion::CrossValidation(own) if own != LeftOut::OWN_ROW);
    let guided =
        Guide::of(smoother, criterion).map(|own| own.minimize(&space, (&exact, is_own), false));
    let on_rows = || search::minimize(smoother, &space, &exact, Effort::Full, false);
    guided.transpose()?.flatten().map_or_else(on_rows, Ok)
}

fn by_blocks(smoother: &Smoother, block: Block, range: Option<(f64, f64)>) -> Result<Selection> {
    let (block, process) = resolve_block(smoother, block, range)?;
    let selection = by_criterion(smoother, leaving_out(smoother, block), range)?;
    Ok(Selection { block: Some(block), process, ..selection })
}

/// The half-width, with the process of the errors if that decided it.
fn resolve_block(
    smoother: &Smoother,
    block: Block,
    range: Option<(f64, f64)>,
) -> Result<(usize, Option<ErrorProcess>)> {
    let rows = smoother.data().rows();
    Ok(match block {
        Block::CubeRoot => (default_block(rows), None),
        Block::Given(block) => (block, None),
        Block::Auto => match automatically(smoother, range)? {
            Selection { process: Some(process), bandwidth, .. } => {
                (block_for(smoother.data(), &process, smoother.df(&bandwidth)?), Some(process))
            }
            _ => (0, None),
        },
    })
}

fn automatically(smoother: &Smoother, range: Option<(f64, f64)>) -> Result<Selection> {
    let Some((data, spec)) = ordinary_part(smoother) else { return on_all_rows(smoother, range) };
    match Smoother::new(&data, spec) {
        Ok(ordinary) => {
            let set_aside = smoother.data().rows() - data.rows();
            Ok(Selection { set_aside, ..on_all_rows(&ordinary, range)? })
        }
        // Without those rows a regressor is constant, or too little is left.
        Err(_) => on_all_rows(smoother, range),
    }
}

/// The smoother's makings without its repeated and far-out rows, if it has any.
fn ordinary_part(smoother: &Smoother) -> Option<(Observations, Spec)> {
    let rows = ordinary_rows(smoother)?;
    let data = smoother.data().select(&rows);
    let stamps = smoother.is_one_sided().then(|| {
        let by_row = smoother.stamps();
        rows.iter().map(|&row| by_row[row]).collect()
    });
    let spec = Spec {
        stamps,
        whitening: smoother.sample.whitening.clone(),
        ..Spec::new(smoother.basis.degree, smoother.kernel)
    };
    (data.units().count() > 1 || data.arrangement != Arrangement::Clustered).then_some((data, spec))
}

fn on_all_rows(smoother: &Smoother, range: Option<(f64, f64)>) -> Result<Selection> {
    let space = Space::new(smoother, range.unwrap_or(DEFAULT_RANGE))?;
    let select = |own| Auto::new(own, &space, None)?.select(&space, range.is_none());
    let (data, auto) = (smoother.data(), Auto::new(smoother, &space, None)?);
    let (mut selection, regrouped) =
        (auto.select(&space, range.is_none())?, by_shared_values(smoother)?);
    // Neither choice allows for the other's dependence, and what it misses makes a fit too rough.
    if let Some(other) = regrouped.as_ref().map(select).transpose()?
        && smoother.df(&other.bandwidth)? < smoother.df(&selection.bandwidth)?
    {
        selection = Selection { process: selection.process, ..other };
    }
    let is_serial = selection.process.as_ref().is_some_and(|own| !own.is_independent());
    // Without serial correlation, a fit need only stay clear of interpolation.
    let spare =
        likelihood::spare_df(data) * if is_serial || order::is_trend(data) { 1.0 } else { 2.0 };
    if auto.is_known_to_spare(&selection.bandwidth, spare) {
        return Ok(selection);
    }
    freedom::restrained_to(spare, smoother, selection, &|h| smoother.df(h))
}

/// Rows in time order, in clusters by a regressor that groups of them share, if they have one.
fn by_shared_values(smoother: &Smoother) -> Result<Option<Smoother>> {
    let data = smoother.data();
    let has_ties = |axis| smoother.sample.sorted(axis).windows(2).any(|pair| pair[0] == pair[1]);
    let is_open = data.is_in_time_order()
        && (0..smoother.basis.axes).any(has_ties)
        && !(smoother.is_one_sided() || order::is_trend(data) || likelihood::is_needed(data));
    let column = is_open.then(|| sharing::shared_column(data, data.x.width())).flatten();
    let (whitening, spec) =
        (smoother.sample.whitening.clone(), Spec::new(smoother.basis.degree, smoother.kernel));
    column
        .map(|own| Smoother::new(&sharing::clustered_by(data, own).0, Spec { whitening, ..spec }))
        .transpose()
}
