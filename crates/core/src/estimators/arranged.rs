//! Settles, for every estimator alike, whether a file's order is that of time. The rows of a
//! cross-section are fitted in an order of their own, so that shuffling them changes no result.

use std::cmp::Ordering;

use rayon::prelude::*;
use serde_json::json;

use super::data::{Data, Variable};
use super::forecast::least_squares;
use super::protocol::{Estimator, Fit, Model, Saved, Wanted};
use crate::base::data::{Arrangement, Columns, Observations, extent};
use crate::base::diagnostics::{column_of, residual_autocorrelation};
use crate::base::error::Result;
use crate::base::sort::ascending;
use crate::inference::{FEWEST_ROWS, order};
use crate::selection::sharing;

pub(super) struct Arranged(pub Box<dyn Estimator>);

impl Estimator for Arranged {
    fn fit(&self, data: &Data, wanted: Wanted) -> Result<Fit> {
        if data.observations.arrangement != Arrangement::AsFound {
            return self.fit_as(data.observations.arrangement, data, wanted);
        }
        // In a file that is listed by groups, they are why neighbours are alike.
        let rows = &data.observations;
        let is_grouped = sharing::has_runs(rows)
            && self.0.shared_column(rows).is_some_and(|own| sharing::is_listed_by(rows, own));
        let Some(file) = FileOrder::of(&data.observations).filter(|_| !is_grouped) else {
            return self.fit_as(Arrangement::Independent, data, wanted);
        };
        // A straight line's residuals are only a first look, which the model's own may overrule.
        let first = file.first_look();
        let fit = self.fit_as(first, data, wanted)?;
        let Some(residuals) =
            column_of(&fit.columns, "residual").filter(|_| file.sorted_by.is_none())
        else {
            return Ok(fit);
        };
        let residuals: Vec<f64> = file.rows.iter().map(|&row| residuals[row]).collect();
        let is_series =
            fit.record["has_hidden_errors"] == true || order::neighbours_share_errors(&residuals);
        match (first, is_series) {
            (Arrangement::Independent, true) => self.fit_as(Arrangement::InTime, data, wanted),
            (Arrangement::InTime, false) => self.fit_as(Arrangement::Independent, data, wanted),
            _ => Ok(fit),
        }
    }

    fn restore(&self, variables: &[Variable], saved: &Saved) -> Result<Box<dyn Model>> {
        self.0.restore(variables, saved)
    }
}

impl Arranged {
    fn fit_as(&self, arrangement: Arrangement, data: &Data, wanted: Wanted) -> Result<Fit> {
        let (mut observations, mut places) = arranged(&data.observations, arrangement);
        let is_open = arrangement == Arrangement::Independent;
        let shared = is_open.then(|| self.0.shared_column(&observations)).flatten();
        if let Some((column, places)) = shared.zip(places.as_mut()) {
            let (clustered, rows) = sharing::clustered_by(&observations, column);
            (observations, *places) = (clustered, rows.iter().map(|&row| places[row]).collect());
        }
        let own = Data { observations, ..data.clone() };
        let mut fit = self.0.fit(&own, wanted)?;
        if let Some(places) = places {
            fit.columns.par_iter_mut().for_each(|(_, column)| {
                let mut restored = vec![0.0; column.len()];
                places.iter().zip(&*column).for_each(|(&row, &value)| restored[row] = value);
                *column = restored;
            });
            if let Some(residuals) = column_of(&fit.columns, "residual")
                .filter(|_| !fit.record["residual_autocorrelation"].is_null())
            {
                fit.record["residual_autocorrelation"] =
                    json!(residual_autocorrelation(&data.observations, residuals));
            }
        }
        fit.record["shared_regressor"] = json!(shared);
        fit.record["arrangement"] = json!(match arrangement {
            Arrangement::InTime => "series",
            Arrangement::Panel => "panel",
            Arrangement::Clustered => "clusters",
            Arrangement::Independent | Arrangement::AsFound => "cross_section",
        });
        Ok(fit)
    }
}

/// The rows as an estimator takes them and, if they have moved, the place that each came from.
pub(super) fn arranged(
    data: &Observations,
    arrangement: Arrangement,
) -> (Observations, Option<Vec<usize>>) {
    let mut data = data.clone().with_arrangement(arrangement);
    if data.is_in_time_order() {
        data.lags_response = order::lags_response(&data);
        return (data, None);
    }
    if arrangement != Arrangement::Clustered {
        data = data.as_one_unit();
    }
    let columns = data.x.in_own_order((0..data.x.width()).collect());
    let x: Vec<&[f64]> = columns.into_iter().map(|column| data.x.column(column)).collect();
    let (first, label) = (x[0], |row: usize| data.crossed.as_ref().map(|own| own[row]));
    let values = |row: usize| x.iter().map(move |x| x[row]).chain([data.y[row], data.weight(row)]);
    let by_values =
        |a: usize, b: usize| values(a).partial_cmp(values(b)).unwrap_or(Ordering::Equal);
    let places = match arrangement {
        Arrangement::Clustered => {
            let mut places = Vec::from_iter(0..data.rows());
            for unit in data.units() {
                places[unit].sort_unstable_by(|&a, &b| {
                    label(a).cmp(&label(b)).then_with(|| by_values(a, b))
                });
            }
            places
        }
        _ => ascending(first, by_values),
    };
    (data.select(&places), Some(places))
}

/// The arrangement of rows that nothing but their order tells about, without any model's help.
pub(super) fn at_first_look(data: &Observations) -> Arrangement {
    match data.arrangement {
        Arrangement::AsFound if data.units().count() > 1 => Arrangement::InTime,
        Arrangement::AsFound => {
            FileOrder::of(data).map_or(Arrangement::Independent, |own| own.first_look())
        }
        known => known,
    }
}

/// Whether the examined rows of a file are a series, given some fit's residuals at them.
pub fn is_series(examined: &Observations, residuals: &[f64]) -> bool {
    FileOrder::of(examined).is_some_and(|file| match file.sorted_by {
        Some(_) => file.first_look() == Arrangement::InTime,
        None => order::neighbours_share_errors(residuals),
    })
}

/// The rows by which a file's order is judged.
struct FileOrder {
    rows: Vec<usize>,
    data: Observations,
    sorted_by: Option<usize>,
}

impl FileOrder {
    /// `None` if the order can say nothing.
    fn of(whole: &Observations) -> Option<Self> {
        let rows = order::examined_rows(whole.rows());
        let data = (rows.len() >= FEWEST_ROWS).then(|| whole.select(&rows))?;
        let sorted_by = data
            .continuous_columns()
            .into_iter()
            .find(|&own| order::is_monotone(data.x.column(own)));
        (!order::looks_sorted_by_y(&data)).then_some(Self { rows, data, sorted_by })
    }

    fn first_look(&self) -> Arrangement {
        let data = &self.data;
        let mut residuals = data.y.to_vec();
        // Only a persistent regressor can make y persistent when its errors are not.
        let is_needed = self.sorted_by.is_some() || data.x.iter().any(order::is_persistent);
        if let Some(Ok((fitted, _))) =
            (is_needed && 2 * data.x.width() < data.rows()).then(|| least_squares(data, &data.x))
        {
            residuals.iter_mut().zip(fitted).for_each(|(y, fit)| *y -= fit);
        }
        let is_series = match self.sorted_by {
            Some(column) => order::neighbours_share_errors_along(data.x.column(column), &residuals),
            None => {
                order::neighbours_share_errors(&residuals)
                    || self.about_cubics().is_some_and(|own| order::neighbours_share_errors(&own))
            }
        };
        if is_series { Arrangement::InTime } else { Arrangement::Independent }
    }

    /// The residuals of the first rows about a cubic in each regressor. A strong mean hides the
    /// errors' correlation, and in a large file the second fit that would follow is dear.
    fn about_cubics(&self) -> Option<Vec<f64>> {
        const ROWS: usize = 4096;
        const MOST_REGRESSORS: usize = 20;
        if self.data.rows() < ROWS || self.data.x.width() > MOST_REGRESSORS {
            return None;
        }
        let first = self.data.select(&Vec::from_iter(0..ROWS));
        let powers = |x: &[f64]| {
            let (low, high) = extent(x);
            let scaled = |value: &f64| if high > low { (value - low) / (high - low) } else { 0.0 };
            [1, 2, 3].map(|power| Vec::from_iter(x.iter().map(|own| scaled(own).powi(power))))
        };
        let terms = Columns::new(first.x.iter().flat_map(powers).collect()).ok()?;
        let data = Observations::new(terms, first.y.to_vec()).ok()?;
        let fitted = least_squares(&data, &data.x).ok()?.0;
        Some(data.y.iter().zip(fitted).map(|(y, fit)| y - fit).collect())
    }
}
