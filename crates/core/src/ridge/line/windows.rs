//! The exact fits to a run of windows, at one scaling and one tuning.
//!
//! Neighbouring windows share most of their rows. Those are factorized once, and each window
//! extends that factor by its few other rows, from their Schur complement.

use std::ops::Range;
use std::sync::Arc;

use faer::{Mat, MatRef, Par};
use rayon::prelude::*;

use super::line_columns;
use crate::base::data::{Columns, Observations, mean};
use crate::base::error::{Result, require};
use crate::base::job;
use crate::base::memory::Budget;
use crate::linalg::columns::as_matrix;
use crate::linalg::decompose::Cholesky;
use crate::linalg::matrix::{Dense, dot, product, scale_rows, threads, times};
use crate::linalg::shortest::shortest_solution;
use crate::ridge::Kernel;
use crate::ridge::basis::Basis;
use crate::ridge::points::{Points, Scaling};

/// The rows that only some windows of a batch have: at most this share of a window, or so many.
const OTHER_SHARE: usize = 8;
const OTHER_ROWS: usize = 32;
const MOST_TARGETS: usize = 2048;

/// The rows of a fit, among rows in time order, and the new rows that it forecasts.
#[derive(Debug, Clone)]
pub struct Window {
    pub rows: Range<usize>,
    pub targets: Range<usize>,
}

impl Window {
    /// They must move forward, and take the new rows in turn.
    pub fn check_all(windows: &[Self], rows: usize, targets: usize) -> Result<()> {
        let follows = |own: &[Self]| {
            own[0].rows.start <= own[1].rows.start
                && own[0].rows.end <= own[1].rows.end
                && own[0].targets.end == own[1].targets.start
        };
        let fits = |own: &Self| {
            own.rows.len() > 1
                && own.rows.end <= rows
                && own.targets.start <= own.targets.end
                && own.targets.end <= targets
        };
        let is_valid = windows.windows(2).all(follows) && windows.iter().all(fits);
        require(is_valid && !windows.is_empty(), "windows must move forward over the rows")
    }
}

struct Held {
    kernel: Kernel,
    alpha: f64,
    has_slopes: bool,
    x: Points,
    new: Points,
    y: Vec<f64>,
    roots: Vec<f64>,
}

/// A forecast for each target. The first window gives the scaling of the regressors and weights.
pub fn forecasts(
    (kernel, alpha, has_slopes): (Kernel, f64, bool),
    data: &Observations,
    new_rows: &Columns,
    windows: &[Window],
) -> Result<Vec<f64>> {
    Window::check_all(windows, data.rows(), new_rows.rows())?;
    data.check_new_rows(new_rows)?;
    let first = data.select(&Vec::from_iter(windows[0].rows.clone()));
    let (scaling, level) = (Scaling::new(&first, true), first.mean(&first.y));
    let usual = mean(&Vec::from_iter(windows[0].rows.clone().map(|row| data.weight(row))));
    let held = Held {
        kernel,
        alpha,
        has_slopes,
        x: scaling.apply(&data.x),
        new: scaling.apply(new_rows),
        y: data.y.iter().map(|y| y - level).collect(),
        roots: (0..data.rows()).map(|row| (data.weight(row) / usual).sqrt()).collect(),
    };
    let (mut values, mut rest) = (Vec::new(), windows);
    while let Some(first) = rest.first() {
        let is_near = |own: &&Window| {
            let others = own.rows.start - first.rows.start + own.rows.end - first.rows.end;
            others <= OTHER_ROWS.max(first.rows.len() / OTHER_SHARE)
                && own.rows.start < first.rows.end
                && own.targets.start - first.targets.start <= MOST_TARGETS
        };
        let (batch, later) = rest.split_at(rest.iter().take_while(is_near).count());
        values.extend(held.forecasts(batch)?.into_iter().map(|value| level + value));
        rest = later;
    }
    Ok(values)
}

impl Held {
    /// For these rows, times their roots: the kernel about the `centres`, the line's columns, and y.
    fn columns(&self, rows: &[usize], centres: &Basis, others: &[usize]) -> Mat<f64> {
        let (x, count) = (self.x.select(rows), centres.len());
        let mut plain = line_columns(&x, self.has_slopes);
        plain.push(rows.iter().map(|&row| self.y[row]).collect());
        let mut columns = Mat::zeros(rows.len(), count + plain.len());
        centres.fill(&x, 0..rows.len(), 0, columns.get_mut(.., ..count));
        columns.get_mut(.., count..).copy_from(as_matrix(&plain));
        scale_rows(columns.as_mut(), &Vec::from_iter(rows.iter().map(|&row| self.roots[row])));
        columns.col_iter_mut().zip(others).for_each(|(mut own, &row)| own *= self.roots[row]);
        columns
    }

    fn about(&self, centres: Points) -> Basis {
        Basis::Kernel { kernel: self.kernel, centres: Arc::new(centres) }
    }

    fn factorized(&self, rows: &[usize]) -> Result<Cholesky> {
        let columns = self.columns(rows, &self.about(self.x.select(rows)), rows);
        Cholesky::new(Dense::lower_of(columns.get(.., ..rows.len())), self.alpha, threads())
    }

    fn forecasts(&self, batch: &[Window]) -> Result<Vec<f64>> {
        let (first, last) = (&batch[0], &batch[batch.len() - 1]);
        let shared = Vec::from_iter(last.rows.start..first.rows.end);
        let others: Vec<usize> =
            (first.rows.start..last.rows.start).chain(first.rows.end..last.rows.end).collect();
        let new = self.new.select(&Vec::from_iter(first.targets.start..last.targets.end));
        let width = 2 * (shared.len() + others.len()) + new.rows();
        Budget::new(None, 0.0).claim(shared.len() as f64 * width as f64)?;
        let mut centres = self.x.select(&others);
        centres.0.iter_mut().zip(&new.0).for_each(|(own, axis)| own.extend(axis));
        let centres = self.about(centres);

        let mut above = self.columns(&shared, &centres, &others);
        self.factorized(&shared)?.whiten(above.as_mut(), threads());
        let explained = times(above.get(.., ..others.len()).transpose(), above.as_ref(), threads());
        let below = self.columns(&others, &centres, &others) - explained;
        let new_lines = as_matrix(&line_columns(&new, self.has_slopes));
        let of_window = |window: &Window| {
            job::checkpoint()?;
            let has = |&place: &usize| window.rows.contains(&others[place]);
            let own: Vec<usize> = (0..others.len()).filter(has).collect();
            let block = Mat::from_fn(own.len(), own.len(), |i, j| below[(own[i], own[j])]);
            let (start, count) = (window.targets.start - first.targets.start, window.targets.len());
            let wanted = (others.len() + start..).take(count).chain(centres.len()..above.ncols());
            let wanted: Vec<usize> = wanted.collect();
            let mut whitened = Mat::from_fn(shared.len() + own.len(), wanted.len(), |i, j| match i
                .checked_sub(shared.len())
            {
                Some(place) => below[(own[place], wanted[j])],
                None => above[(i, wanted[j])],
            });
            Cholesky::new(Dense::lower_of(block.as_ref()), self.alpha, Par::Seq)?
                .whiten(whitened.get_mut(shared.len().., ..), Par::Seq);
            predictions(&whitened, new_lines.get(start..start + count, ..))
        };
        Ok(batch.par_iter().map(of_window).collect::<Result<Vec<_>>>()?.concat())
    }
}

/// From whitened columns: the kernel about each target, the line's, and y.
fn predictions(whitened: &Mat<f64>, new_lines: MatRef<f64>) -> Result<Vec<f64>> {
    let (count, last) = (new_lines.nrows(), whitened.ncols() - 1);
    let (lines, y) = (whitened.get(.., count..last), whitened.col_as_slice(last));
    let coefficients = shortest_solution(lines, y)?;
    let left: Vec<f64> = y.iter().zip(product(lines, &coefficients)).map(|(y, f)| y - f).collect();
    let on_line = product(new_lines, &coefficients).into_iter().enumerate();
    Ok(on_line.map(|(target, line)| line + dot(whitened.col_as_slice(target), &left)).collect())
}
