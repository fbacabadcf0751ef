//! `y = g(x'β) + error` with the first coefficient 1, by Ichimura's (1993) least squares.

mod sandwich;
mod search;
mod starts;

use search::{Problem, is_continuous, narrowest_bandwidth};

use super::terms::{Term, Terms};
use super::{Coefficient, Outcome, Wanted};
use crate::bandwidth::{Method, Selection};
use crate::context::Context;
use crate::data::{Columns, Observations, Regressor};
use crate::error::{Error, Result, require};
use crate::inference::Intervals;
use crate::regression::{Further, KernelRegression};

/// Further columns are the index, then the smoother's along it.
pub fn single_index(
    model: &KernelRegression,
    data: &Observations,
    wanted: Wanted,
    context: &Context,
) -> Result<Outcome> {
    data.check_new_rows(wanted.new_rows)?;
    let terms = Terms::new(data, 0..data.x.width())?;
    data.check_response_varies()?;
    if !terms.values.iter().any(|term| is_continuous(term)) {
        return Err(Error::DiscreteIndex);
    }
    require(data.regressors[0] == Regressor::Continuous, "the first regressor must be a number")?;
    require(terms.each.len() > 1, "an index needs two regressors or more")?;
    let narrowest = narrowest_bandwidth(data.x.column(0));
    let problem = Problem { model, data, terms: &terms, values: &terms.values, narrowest, context };
    let start = problem.start()?;
    let kept = if matches!(model.method, Method::Auto) {
        problem.dense_rows(&start)?
    } else {
        (0..data.rows()).collect()
    };
    let (point, selection, sandwich) = problem.on_rows(&kept, |trimmed| {
        let (point, selection) = trimmed.solve(start)?;
        let sandwich = trimmed.sandwich(&point, &selection.bandwidth)?;
        Ok((point, selection, sandwich))
    })?;

    let along = problem.along(&point.slopes)?;
    let intervals = Intervals { errors: Some(sandwich.errors.kind), ..model.intervals };
    let fixed = KernelRegression {
        method: Method::Fixed(selection.bandwidth.clone()),
        intervals,
        ..model.clone()
    };
    let link = fixed.fit(&along, context)?;
    let columns = |index: &[f64], further: Further| {
        [index.to_vec()].into_iter().chain(further.into_columns()).collect()
    };
    let predict = |x: &Columns| {
        let index = Columns::new(vec![problem.index(&terms.at(x), &point.slopes)])?;
        let (mut predicted, further, _) = link.predict(&index, None)?;
        predicted.flag_outside(data, x);
        Ok((predicted, columns(index.column(0), further)))
    };
    let training = || Ok(columns(along.x.column(0), link.at_training_rows()?));
    let training_columns = wanted.training_columns.then(training).transpose()?;
    let predicted = wanted.new_rows.map(predict).transpose()?;

    let mut summary = link.summary;
    summary.selection = Selection {
        criterion: summary.selection.criterion,
        set_aside: selection.set_aside + data.rows() - kept.len(),
        ..selection
    };
    summary.effective_df += (terms.each.len() - 1) as f64;
    summary.errors = intervals.errors;
    let first = Coefficient { estimate: 1.0, se: 0.0, lower: 1.0, upper: 1.0, p_value: f64::NAN };
    let standardized = sandwich.coefficients(&point.slopes[1..], intervals);
    // Huge and uncertain coefficients say that the first regressor is not in the index.
    let is_adrift = |c: &Coefficient| c.estimate.abs() > 10.0 && c.se > c.estimate.abs() / 2.0;
    let converged = point.converged && !standardized.iter().any(is_adrift);
    let in_units = |(own, term): (Coefficient, &Term)| own.scaled(terms.each[0].unit / term.unit);
    let others = standardized.into_iter().zip(&terms.each[1..]).map(in_units);
    Ok(Outcome {
        summary,
        coefficients: [first].into_iter().chain(others).collect(),
        converged,
        training_columns,
        predicted,
    })
}
