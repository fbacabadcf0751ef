//! The simple forecasts that a backtest sets beside its models.

use rayon::prelude::*;

use crate::base::data::{Columns, Observations};
use crate::base::diagnostics::NamedColumns;
use crate::base::error::{Result, require, require_rows};
use crate::base::job;
use crate::linalg::columns::as_matrix;
use crate::linalg::matrix::{product, scale_rows};
use crate::linalg::orthogonal::{Orthogonal, dot, project_out};
use crate::linalg::shortest::shortest_solution;
use crate::ridge::line::Window;
use crate::ridge::points::{Scaling, weighted_mean};

/// An autoregression has at most one lag for so many rows.
const ROWS_PER_LAG: usize = 5;

/// Weighted least squares with an intercept, at new rows; and the weighted mean of y.
pub fn least_squares(data: &Observations, new_rows: &Columns) -> Result<(Vec<f64>, f64)> {
    require_rows(data.rows(), 2)?;
    let (scaling, level) = (Scaling::new(data, true), weighted_mean(data, |row| data.y[row]));
    data.check_new_rows(new_rows)?;
    let roots: Vec<f64> = (0..data.rows()).map(|row| data.weight(row).sqrt()).collect();
    let y: Vec<f64> = data.y.iter().zip(&roots).map(|(y, root)| root * (y - level)).collect();
    let mut x = as_matrix(&scaling.apply(&data.x).0);
    scale_rows(x.as_mut(), &roots);
    let slopes = shortest_solution(x.as_ref(), &y)?;
    let centred = product(as_matrix(&scaling.apply(new_rows).0).as_ref(), &slopes);
    Ok((centred.iter().map(|value| level + value).collect(), level))
}

/// For each row, the values of y from its origin backwards, as far as they go without a gap.
pub type Past = [Vec<f64>];

/// Each benchmark at each target.
pub fn benchmarks(
    (data, past): (&Observations, &Past),
    (new_rows, new_past): (&Columns, &Past),
    windows: &[Window],
) -> Result<NamedColumns> {
    Window::check_all(windows, data.rows(), new_rows.rows())?;
    require(past.len() == data.rows() && new_past.len() == new_rows.rows(), "a row has no past")?;
    let of_window = |window: &Window| {
        job::checkpoint()?;
        let own = data.select(&Vec::from_iter(window.rows.clone()));
        let new = new_rows.select(&Vec::from_iter(window.targets.clone()));
        let (line, mean) = least_squares(&own, &new)?;
        let past = (&past[window.rows.clone()], &new_past[window.targets.clone()]);
        Ok([line, vec![mean; new.rows()], autoregression(&own, past.0, past.1)])
    };
    let parts: Vec<[Vec<f64>; 3]> = windows.par_iter().map(of_window).collect::<Result<_>>()?;
    let names = ["least_squares", "mean", "autoregression"];
    let joined = |at: usize| parts.iter().flat_map(|own| &own[at]).copied().collect();
    Ok(names.iter().enumerate().map(|(at, &name)| (name.to_owned(), joined(at))).collect())
}

/// Direct forecasts, of the order that BIC prefers among those that a target's past allows.
fn autoregression(data: &Observations, past: &Past, new_past: &Past) -> Vec<f64> {
    // Centred, so that a high level does not pass for collinearity.
    let level = data.mean(&data.y);
    let rows_with = |order: usize| (0..data.rows()).filter(move |&row| past[row].len() >= order);
    let problem = |order: usize| {
        let each = |value: &dyn Fn(usize) -> f64| Vec::from_iter(rows_with(order).map(value));
        let lags = (0..order).map(|lag| each(&|row| past[row][lag] - level));
        let (columns, weights) =
            ([each(&|_| 1.0)].into_iter().chain(lags), each(&|row| data.weight(row)));
        (
            Orthogonal::new(weights.clone(), columns.collect()),
            weights,
            each(&|row| data.y[row] - level),
        )
    };
    // All orders are compared on the same rows, which must be most of them.
    let is_borne =
        |&order: &usize| rows_with(order).count() >= (ROWS_PER_LAG * order).max(data.rows() / 2);
    let most = (1..).take_while(is_borne).count();
    let (lags, weights, mut left) = problem(most);
    let count = left.len() as f64;
    let criterion = |order: usize| {
        let own = lags.remainder(order);
        let norm = if lags.keeps(order) { dot(&weights, own, own) } else { 0.0 };
        project_out(&weights, own, norm, &mut left);
        count * dot(&weights, &left, &left).ln() + order as f64 * count.ln()
    };
    let criteria: Vec<f64> = (0..=most).map(criterion).collect();
    let mut fits: Vec<Option<Vec<f64>>> = vec![None; most + 1];
    let forecast = |known: &Vec<f64>| {
        let orders = 0..=most.min(known.len());
        let order = orders.min_by(|&a, &b| criteria[a].total_cmp(&criteria[b])).unwrap_or(0);
        let fit = fits[order].get_or_insert_with(|| {
            let (lags, _, y) = problem(order);
            lags.solve(y).0
        });
        let moves = fit[1..].iter().zip(known).map(|(slope, y)| slope * (y - level));
        level + fit[0] + moves.sum::<f64>()
    };
    new_past.iter().map(forecast).collect()
}
