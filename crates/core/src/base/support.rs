//! Where the training rows are, and so how far they reach.

use serde::{Deserialize, Serialize};

use super::data::{Columns, Observations, extent};

/// The share of a range, or of a gap, that counts as its edge.
const EDGE: f64 = 0.1;
/// A gap is this many times as wide as the usual step on its denser side. Among evenly scattered
/// values, about one step in 500 is.
const WIDE: f64 = 10.0;
const STEPS_BESIDE: usize = 10;
/// And it is at least this share of the range.
const NOTABLE: f64 = 0.05;

/// How well the training rows support a value at some point, from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Inside,
    /// Just outside the range of a regressor.
    Edge,
    /// Well outside it.
    Beyond,
    /// Where no row has a say.
    Far,
}

impl Reach {
    pub fn of(value: f64, (low, high): (f64, f64)) -> Self {
        match (low - value).max(value - high) {
            _ if value == super::data::AVERAGE => Self::Inside,
            excess if excess > EDGE * (high - low) => Self::Beyond,
            excess if excess > 0.0 => Self::Edge,
            _ => Self::Inside,
        }
    }

    /// For each row, against the range of each of the `known` columns.
    pub fn of_rows(known: &Columns, rows: &Columns) -> Vec<Self> {
        let mut reach = vec![Self::Inside; rows.rows()];
        for (range, values) in known.iter().map(extent).zip(rows.iter()) {
            worsen(&mut reach, values.iter().map(|&value| Self::of(value, range)));
        }
        reach
    }

    pub fn far_if(is_far: bool) -> Self {
        if is_far { Self::Far } else { Self::Inside }
    }
}

pub fn worsen(reach: &mut [Reach], others: impl IntoIterator<Item = Reach>) {
    reach.iter_mut().zip(others).for_each(|(own, other)| *own = other.max(*own));
}

/// Stretches without a row inside the ranges of the regressors, each with its column.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Gaps(Vec<(usize, f64, f64)>);

impl Gaps {
    pub fn of(data: &Observations) -> Self {
        let of_column = |column: usize| {
            let mut x = data.x.column(column).to_vec();
            x.sort_unstable_by(f64::total_cmp);
            x.dedup();
            Self::among(&x, column)
        };
        Self::joined(data.continuous_columns().into_iter().map(of_column))
    }

    /// From a column's distinct values, ascending.
    pub fn among(x: &[f64], column: usize) -> Self {
        let (last, notable) = (x.len() - 1, NOTABLE * (x[x.len() - 1] - x[0]));
        let is_wide = |&low: &usize| {
            let beside = [low.checked_sub(STEPS_BESIDE), Some(low + 1)].into_iter().flatten();
            let spans = beside.filter_map(|from| Some(x.get(from + STEPS_BESIDE)? - x[from]));
            let step = spans.fold(f64::INFINITY, f64::min) / STEPS_BESIDE as f64;
            x[low + 1] - x[low] > WIDE * step
        };
        let lows = (0..last).filter(|&low| x[low + 1] - x[low] > notable).filter(is_wide);
        Self(lows.map(|low| (column, x[low], x[low + 1])).collect())
    }

    pub fn joined(each: impl Iterator<Item = Self>) -> Self {
        Self(each.flat_map(|own| own.0).collect())
    }

    pub fn fit_width(&self, width: usize) -> bool {
        self.0.iter().all(|gap| gap.0 < width)
    }

    /// For a value well inside a gap, the nearer end of that.
    pub fn nearer_end(&self, column: usize, value: f64) -> Option<f64> {
        let holds = |&&(own, low, high): &&(usize, f64, f64)| {
            own == column && (value - low).min(high - value) > EDGE * (high - low)
        };
        let &(_, low, high) = self.0.iter().find(holds)?;
        Some(if value - low < high - value { low } else { high })
    }

    pub fn reach(&self, rows: &Columns) -> impl Iterator<Item = Reach> {
        let holds =
            |row: usize, column| self.nearer_end(column, rows.column(column)[row]).is_some();
        (0..rows.rows()).map(move |row| Reach::far_if(self.0.iter().any(|gap| holds(row, gap.0))))
    }
}
