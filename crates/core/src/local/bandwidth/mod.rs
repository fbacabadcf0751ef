//! Chooses a bandwidth for each regressor.

mod auto;
mod common;
mod method;
mod ordinary;
mod plugin;
mod rules;
mod search;
mod space;

use auto::Auto;
pub use common::select_common;
pub(crate) use common::those_able;
pub use method::{Block, Method};
pub(crate) use ordinary::ordinary_rows;
pub use rules::{scott_reference, silverman};
use search::Effort;
pub use search::{DEFAULT_RANGE, Selection};
use space::Space;

use crate::base::data::{Arrangement, Observations};
use crate::base::diagnostics::Fitted;
use crate::base::error::{Result, require};
use crate::base::job;
use crate::inference::{is_in_time_order, is_serially_correlated};
use crate::local::dependence::ErrorProcess;
use crate::local::smooth::{Criterion, LeftOut, Smoother, Spec};
pub use crate::optimize::{Evaluation, Wall};
use crate::selection::default_block;

/// With fewer rows, no dependence is looked for.
const FEWEST_FOR_DEPENDENCE: usize = 20;
/// A fit with more degrees of freedom than this for each row can absorb the errors' correlation.
const HIDES_CORRELATION: f64 = 0.03;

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
        Method::LeaveOneOut => by_criterion(smoother, leaving_out(smoother, 0), range, false),
        Method::Generalized => by_criterion(smoother, Criterion::Generalized, range, false),
        Method::CorrectedAic => {
            by_criterion(smoother, Criterion::CorrectedAic, range, false).map(in_logarithms)
        }
        Method::Blocks(block) => by_blocks(smoother, *block, range),
        Method::Auto => automatically(smoother, range),
    }
}

/// The process of the errors about a fit with this bandwidth, which may be far too small.
pub fn error_process(
    smoother: &Smoother,
    bandwidth: &[f64],
    least_order: usize,
) -> Result<ErrorProcess> {
    let space = Space::new(smoother, DEFAULT_RANGE)?;
    Auto::new(smoother, &space, least_order).error_process_from(bandwidth)
}

/// The same, but `None` unless the errors are serially correlated.
pub fn serial_correlation(
    smoother: &Smoother,
    bandwidth: &[f64],
    fitted: &Fitted,
    df: f64,
) -> Result<Option<ErrorProcess>> {
    let data = smoother.data();
    let hidden =
        df > HIDES_CORRELATION * data.rows() as f64 && data.x.iter().any(auto::is_persistent);
    if !(may_be_serial(data) && (hidden || is_serially_correlated(data, &fitted.residuals))) {
        return Ok(None);
    }
    Ok(Some(error_process(smoother, bandwidth, 0)?).filter(|process| !process.is_independent()))
}

/// Whether a selector that takes the errors as independent has fitted their correlation instead.
pub fn chased_noise(
    smoother: &Smoother,
    bandwidth: &[f64],
    fitted: &Fitted,
    df: f64,
) -> Result<bool> {
    const CLEARLY_WIDER: f64 = 2.0;
    let (data, rows) = (smoother.data(), smoother.data().rows() as f64);
    let suspect = df > HIDES_CORRELATION * rows
        || fitted.residual_autocorrelation.is_some_and(|r| r > 2.0 / rows.sqrt());
    let columns = data.continuous_columns();
    if !(suspect
        && may_be_serial(data)
        && columns.iter().any(|&c| auto::is_persistent(data.x.column(c))))
    {
        return Ok(false);
    }
    let space = Space::new(smoother, DEFAULT_RANGE)?;
    let auto = Auto::new(smoother, &space, 0);
    let process = auto.error_process_from(bandwidth)?;
    let (corrected, mut wider) = (auto.corrected(&process), bandwidth.to_vec());
    columns
        .iter()
        .filter(|&&c| auto::is_persistent(data.x.column(c)))
        .for_each(|&c| wider[c] *= CLEARLY_WIDER);
    Ok(process.persistence() > 1.0 && corrected(&wider)? < corrected(bandwidth)?)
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

pub(crate) fn may_be_serial(data: &Observations) -> bool {
    data.rows() >= FEWEST_FOR_DEPENDENCE && is_in_time_order(data)
}

/// Cross-validation without the rows within `block` steps: for a one-sided fit, a forecast's error.
fn leaving_out(smoother: &Smoother, block: usize) -> Criterion {
    Criterion::CrossValidation(smoother.leaving_out(block))
}

fn in_logarithms(mut selection: Selection) -> Selection {
    let logarithm = |value: &mut f64| *value = value.max(f64::MIN_POSITIVE).ln();
    logarithm(&mut selection.criterion);
    selection.evaluations.iter_mut().for_each(|tried| logarithm(&mut tried.value));
    selection
}

fn fixed(smoother: &Smoother, bandwidth: Vec<f64>) -> Result<Selection> {
    job::plan(smoother.data().rows());
    let criterion = smoother.criterion(leaving_out(smoother, 0), &bandwidth)?;
    Ok(Selection {
        walls: vec![None; bandwidth.len()],
        bandwidth,
        criterion,
        ..Selection::default()
    })
}

fn by_criterion(
    smoother: &Smoother,
    criterion: Criterion,
    range: Option<(f64, f64)>,
    may_widen: bool,
) -> Result<Selection> {
    smoother.require_rows_for(criterion)?;
    let space = Space::new(smoother, range.unwrap_or(DEFAULT_RANGE))?;
    search::minimize(
        smoother,
        &space,
        &|h| smoother.criterion(criterion, h),
        Effort::Full,
        may_widen,
    )
}

fn by_blocks(smoother: &Smoother, block: Block, range: Option<(f64, f64)>) -> Result<Selection> {
    let (block, process) = resolve_block(smoother, block, range)?;
    let selection = by_criterion(smoother, leaving_out(smoother, block), range, false)?;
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
        Block::Auto if may_be_serial(smoother.data()) => {
            let space = Space::new(smoother, range.unwrap_or(DEFAULT_RANGE))?;
            let process = Auto::new(smoother, &space, 0).error_process(false)?;
            (process.reach(rows), Some(process))
        }
        Block::Auto => (0, None),
    })
}

fn automatically(smoother: &Smoother, range: Option<(f64, f64)>) -> Result<Selection> {
    let Some((data, spec)) = ordinary_part(smoother) else { return on_all_rows(smoother, range) };
    match Smoother::new(&data, spec) {
        Ok(ordinary) => Ok(Selection {
            set_aside: smoother.data().rows() - data.rows(),
            ..on_all_rows(&ordinary, range)?
        }),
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
    let (data, may_widen) = (smoother.data(), range.is_none());
    if data.arrangement == Arrangement::Clustered {
        return by_criterion(smoother, Criterion::CrossValidation(LeftOut::Unit), range, may_widen);
    }
    if smoother.is_one_sided() || !may_be_serial(data) {
        return by_criterion(smoother, leaving_out(smoother, 0), range, may_widen);
    }
    let space = Space::new(smoother, range.unwrap_or(DEFAULT_RANGE))?;
    let auto = Auto::new(smoother, &space, 0);
    let process = auto.error_process(may_widen)?;
    Ok(Selection { process: Some(process.clone()), ..auto.select(&process, may_widen)? })
}
