//! Which errors an outcome has, from the one model of dependence that all the estimators share.

use std::sync::Arc;

use super::analysis::Analysis;
use super::bandwidth::whole_side;
use super::jump::Jump;
use super::noise::{Errors, Noise};
use super::side::Pair;
use crate::base::data::{Arrangement, Columns, Observations, Regressor, extent};
use crate::base::error::Result;
use crate::inference::{
    Crossing, ErrorKind, ErrorModel, ErrorProcess, Examiner, FEWEST_ROWS, order,
};

/// The errors that need nothing but the rows near the cutoff.
pub fn local_errors(data: &Observations, asked: Errors) -> Errors {
    match asked {
        Errors::Auto | Errors::Hac | Errors::Cluster => match data.arrangement {
            Arrangement::Clustered => Errors::Cluster,
            _ => Errors::Robust,
        },
        own => own,
    }
}

/// The errors of `outcome`, which `jump` has fitted.
pub fn noise_of(of: &Analysis, jump: &Jump, outcome: Pair<&[f64]>, asked: Errors) -> Result<Noise> {
    let (data, local) = (of.data, Noise::Local(local_errors(of.data, asked)));
    let is_two_way = data.arrangement == Arrangement::Clustered && data.crossed.is_some();
    if !(is_two_way || data.is_in_time_order() && matches!(asked, Errors::Auto | Errors::Hac)) {
        return Ok(local);
    }
    let Rows { running, level, mut residuals } = Rows::new(of, jump, outcome)?;
    let on_running = data.with_x(Columns::new(vec![running])?, vec![Regressor::Continuous])?;
    let (running, is_time) = (on_running.x.column(0), order::is_trend(&on_running));
    let df_in_time = if is_time { 2.0 * (of.options.shape.bias_degree() + 3) as f64 } else { 1.0 };

    // Along time, the level without its jump is a slow mean and errors, which are weighed together.
    let is_series = data.units().count() == 1 && data.rows() >= FEWEST_ROWS;
    let is_even = data.weights.as_ref().is_none_or(|own| extent(own).0 == extent(own).1);
    let process = if is_time && is_series && is_even {
        let found = Examiner::new(data).trend(&level, running);
        residuals = level.iter().zip(found.trend).map(|(own, trend)| own - trend).collect();
        found.errors
    } else if data.is_in_time_order() {
        Examiner::new(data).errors(&residuals, df_in_time)
    } else {
        ErrorProcess::default()
    };
    let kind = match asked {
        Errors::Hac => ErrorKind::Hac,
        _ => ErrorKind::suited_to(data, || Ok(!process.is_independent()))?,
    };
    let mut model = match kind {
        ErrorKind::Robust => return Ok(local),
        ErrorKind::Hac => ErrorModel::serial(data, &residuals, Arc::new(process)),
        _ => ErrorModel::new(kind, data, &residuals, df_in_time)?,
    };
    // In a panel the same holds of the periods' means, whose errors are the common shocks.
    if is_time
        && kind == ErrorKind::Panel
        && let Some((means, times)) = data.period_means(&level).zip(data.period_means(running))
    {
        let cycles = data.cycles_by_period();
        let shocks = Examiner::for_rows(means.len()).with_cycles(&cycles).trend(&means, &times);
        model.crossing =
            Crossing::new(kind, data, &residuals, (df_in_time, Some(shocks.errors))).map(Box::new);
    }
    Ok(Noise::Dependent(Box::new(model)))
}

/// In the order of the data.
struct Rows {
    running: Vec<f64>,
    /// The outcome less its jump.
    level: Vec<f64>,
    /// From the bias's polynomial near the cutoff, and from one through the whole side beyond that.
    residuals: Vec<f64>,
}

impl Rows {
    fn new(of: &Analysis, jump: &Jump, outcome: Pair<&[f64]>) -> Result<Self> {
        let (shape, zeros) = (of.options.shape, vec![0.0; of.data.rows()]);
        let mut all = Self { running: zeros.clone(), level: zeros.clone(), residuals: zeros };
        let size = jump.plain.of(outcome);
        for (at, side) in of.sides.iter().enumerate() {
            let degree = (shape.bias_degree() + 2).min(side.distinct - 1);
            let mut residuals = whole_side(side, shape.kernel, degree)?.residuals(outcome[at]);
            let near = &jump.corrected.fits[at];
            residuals[..near.rows()].copy_from_slice(&near.residuals(outcome[at]));
            for (place, (&row, distance)) in side.rows.iter().zip(&side.distances).enumerate() {
                let step = at as f64 * size * (distance * side.unit).powi(shape.derivative as i32);
                all.running[row] = side.sign * distance;
                all.level[row] = outcome[at][place] - step;
                all.residuals[row] = residuals[place];
            }
        }
        Ok(all)
    }
}
