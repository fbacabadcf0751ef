//! The range that each variable is known to keep to, and the mirror images of rows in its ends.

use serde::Deserialize;

use crate::base::data::{Columns, extent};
use crate::base::error::{Error, Result};
use crate::base::memory::Budget;

/// In bandwidths. An image that lies farther outside adds less than rounding error.
pub(super) const REACH: f64 = 8.5;

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(from = "(Option<f64>, Option<f64>)")]
pub(super) struct Bounds {
    pub low: f64,
    pub high: f64,
}

impl From<(Option<f64>, Option<f64>)> for Bounds {
    fn from((low, high): (Option<f64>, Option<f64>)) -> Self {
        Self { low: low.unwrap_or(f64::NEG_INFINITY), high: high.unwrap_or(f64::INFINITY) }
    }
}

impl Bounds {
    pub const NONE: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY };

    pub fn width(self) -> f64 {
        self.high - self.low
    }

    pub fn holds(self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }

    /// Those within `reach` of the range. Two ends mirror each other's images too.
    fn images(self, value: f64, reach: f64) -> impl Iterator<Item = f64> {
        let beyond = move |near: f64, far: f64| {
            let distance = move |turn: usize| match turn {
                0 => near,
                _ => turn as f64 * self.width() + if turn.is_multiple_of(2) { near } else { far },
            };
            (0..).map(distance).take_while(move |&own| own < reach)
        };
        let (below, above) = (value - self.low, self.high - value);
        let lower = beyond(below, above).map(move |own| self.low - own);
        lower.chain(beyond(above, below).map(move |own| self.high + own))
    }
}

pub(super) fn check_inside(x: &Columns, support: &[Bounds]) -> Result<()> {
    for (column, (values, bounds)) in x.iter().zip(support).enumerate() {
        let ends = <[f64; 2]>::from(extent(values));
        if let Some(&value) = ends.iter().find(|&&end| !bounds.holds(end)) {
            return Err(Error::OutsideSupport { column, value });
        }
    }
    Ok(())
}

/// The rows and after them their images, with the row that each comes from. `None` if no image is
/// within `reach` bandwidths of the support.
pub(super) fn mirrored(
    x: &Columns,
    support: &[Bounds],
    h: &[f64],
    reach: f64,
) -> Result<Option<(Columns, Vec<usize>)>> {
    /// What the sums hold for each row, beside its values.
    const DOUBLES: usize = 16;
    if support.iter().all(|own| own.low.is_infinite() && own.high.is_infinite()) {
        return Ok(None);
    }
    let (mut columns, mut owners) = (Vec::from(x.clone()), Vec::from_iter(0..x.rows()));
    for (axis, (bounds, h)) in support.iter().zip(h).enumerate() {
        let images = |value: f64| bounds.images(value, reach * h);
        let count: usize = columns[axis].iter().map(|&value| images(value).count()).sum();
        if count > x.rows() {
            Budget::new(None, 0.0).claim((count * (DOUBLES + 3 * x.width())) as f64)?;
        }
        for row in 0..owners.len() {
            for image in images(columns[axis][row]) {
                for (other, column) in columns.iter_mut().enumerate() {
                    column.push(if other == axis { image } else { column[row] });
                }
                owners.push(owners[row]);
            }
        }
    }
    (owners.len() > x.rows()).then(|| Ok((Columns::new(columns)?, owners))).transpose()
}
