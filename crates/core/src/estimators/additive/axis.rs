//! One regressor's knots, and the rows among them. Every term is straight between its knots.

use serde::{Deserialize, Serialize};

use crate::base::data::{AVERAGE, Columns, Observations, Regressor};
use crate::base::error::{Error, Result};
use crate::base::support::Gaps;
use crate::local::bandwidth::for_skewed;
use crate::local::smooth::adaptation::Adaptation;

/// A curve has so many steps, or one for each bandwidth in its range up to the limit.
pub(super) const STEPS: f64 = 127.0;
const MOST_STEPS: f64 = 1000.0;
/// Knots are at least this share of a step apart.
const CLOSEST: f64 = 0.01;
/// The shape of a regressor's distribution is judged from so many quantiles.
const QUANTILES: usize = 4096;
pub(super) const BATCH: usize = 8;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Shape {
    Curve,
    Line,
    Levels,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Axis {
    pub shape: Shape,
    /// Values of the regressor, ascending, and the share of the rows' weight that each has.
    pub knots: Vec<f64>,
    pub masses: Vec<f64>,
    pub adaptation: Option<Adaptation>,
    pub distinct: usize,
    #[serde(skip)]
    pub gaps: Gaps,
}

/// For each row, the knot on its left, and the parts that this one and the next have in it.
pub(super) struct Located {
    pub cells: Vec<u32>,
    pub parts: Vec<[f64; 2]>,
    pub knots: usize,
}

impl Axis {
    /// The regressor must vary. A given bandwidth is the same all along it.
    pub fn new(
        data: &Observations,
        column: usize,
        may_bend: bool,
        bandwidth: Option<f64>,
    ) -> Result<(Self, Located)> {
        let mut values = data.x.column(column).to_vec();
        values.sort_unstable_by(f64::total_cmp);
        let (last, count) = (values.len() - 1, QUANTILES.min(values.len() - 1));
        let quantiles = Vec::from_iter((0..=count).map(|step| values[step * last / count]));
        values.dedup();
        let shape = match data.regressors[column] {
            Regressor::Categorical { .. } => Shape::Levels,
            _ if may_bend && values.len() > 2 => Shape::Curve,
            _ => Shape::Line,
        };
        let adapts = shape == Shape::Curve && bandwidth.is_none();
        let mut axis = Self {
            adaptation: adapts.then(|| for_skewed(&quantiles)).flatten(),
            distinct: values.len(),
            gaps: if shape == Shape::Curve {
                Gaps::among(&values, column)
            } else {
                Gaps::default()
            },
            knots: vec![values[0], values[values.len() - 1]],
            masses: Vec::new(),
            shape,
        };
        match shape {
            Shape::Line => {}
            Shape::Levels => axis.knots = values,
            Shape::Curve => {
                let steps = bandwidth.map_or(0.0, |own| axis.range() / own).ceil().max(STEPS);
                if steps > MOST_STEPS {
                    let least = axis.range() / MOST_STEPS;
                    return Err(Error::NarrowBandwidth { column, least });
                }
                axis.knots = axis.nearest_to_steps(&values, steps);
            }
        }
        let rows = Located::new(&axis.knots, data.x.column(column));
        axis.masses = rows.means(&data.weighted(&vec![1.0; data.rows()]));
        Ok((axis, rows))
    }

    /// Each knot is then some row's value, so none lies in a gap, and a coarse scale keeps its own.
    fn nearest_to_steps(&self, values: &[f64], steps: f64) -> Vec<f64> {
        let (low, step, last) = (self.place(values[0]), self.range() / steps, values.len() - 1);
        let nearest = |count: usize| {
            let aim = low + step * count as f64;
            let above = values.partition_point(|&own| self.place(own) < aim).clamp(1, last);
            let [left, right] = [above - 1, above].map(|own| self.place(values[own]));
            values[above - usize::from(aim - left <= right - aim)]
        };
        let mut knots = Vec::from_iter((0..=steps as usize).map(nearest));
        knots.dedup_by(|next, own| self.place(*next) - self.place(*own) < CLOSEST * step);
        knots.truncate((knots.len() - 1).max(1));
        knots.push(values[last]);
        knots
    }

    /// On the scale along which the bandwidth is constant.
    pub fn place(&self, x: f64) -> f64 {
        self.adaptation.map_or(x, |own| own.apply(x))
    }

    pub fn places(&self) -> Vec<f64> {
        self.knots.iter().map(|&own| self.place(own)).collect()
    }

    pub fn range(&self) -> f64 {
        self.place(self.knots[self.knots.len() - 1]) - self.place(self.knots[0])
    }

    pub fn mean(&self, heights: &[f64]) -> f64 {
        self.masses.iter().zip(heights).map(|(mass, own)| mass * own).sum()
    }

    pub fn deviation(&self, heights: &[f64]) -> f64 {
        let centre = self.mean(heights);
        self.mean(&Vec::from_iter(heights.iter().map(|own| (own - centre).powi(2)))).sqrt()
    }
}

impl Located {
    /// Beyond the knots, the last step goes on. A term is centred, so at `AVERAGE` it is zero.
    pub fn new(knots: &[f64], x: &[f64]) -> Self {
        let locate = |&x: &f64| {
            let cell = knots[1..knots.len() - 1].partition_point(|&own| own <= x);
            let along = (x - knots[cell]) / (knots[cell + 1] - knots[cell]);
            (cell as u32, if x == AVERAGE { [0.0; 2] } else { [1.0 - along, along] })
        };
        let (cells, parts) = x.iter().map(locate).unzip();
        Self { cells, parts, knots: knots.len() }
    }

    pub fn all(knots: &[Vec<f64>], x: &Columns) -> Vec<Self> {
        knots.iter().zip(x.iter()).map(|(knots, x)| Self::new(knots, x)).collect()
    }

    #[inline]
    pub fn at(&self, row: usize, heights: &[f64]) -> f64 {
        let (cell, [left, right]) = (self.cells[row] as usize, self.parts[row]);
        // Adding zero turns the -0 of an averaged term into 0.
        left * heights[cell] + right * heights[cell + 1] + 0.0
    }

    /// At each row, the function that has these heights at the knots.
    pub fn values(&self, heights: &[f64]) -> Vec<f64> {
        (0..self.cells.len()).map(|row| self.at(row, heights)).collect()
    }

    /// The same for what must not be carried beyond the knots.
    pub fn nearest(&self, heights: &[f64]) -> Vec<f64> {
        let at = |(&cell, parts): (&u32, &[f64; 2])| {
            parts.iter().zip(&heights[cell as usize..]).map(|(a, b)| a.clamp(0.0, 1.0) * b).sum()
        };
        self.cells.iter().zip(&self.parts).map(at).collect()
    }

    /// The same for standard errors, which may grow beyond the knots and never shrink there.
    pub fn spreads(&self, errors: &[f64]) -> Vec<f64> {
        self.values(errors).iter().zip(self.nearest(errors)).map(|(a, b)| a.max(b)).collect()
    }

    /// The transpose of `values`.
    pub fn sums(&self, values: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.knots];
        for ((&cell, [left, right]), value) in self.cells.iter().zip(&self.parts).zip(values) {
            sums[cell as usize] += left * value;
            sums[cell as usize + 1] += right * value;
        }
        sums
    }

    pub fn means(&self, values: &[f64]) -> Vec<f64> {
        self.sums(values).iter().map(|sum| sum / values.len() as f64).collect()
    }
}

/// At each row, the sum of all the terms.
pub(super) fn total(rows: &[Located], heights: &[Vec<f64>]) -> Vec<f64> {
    let mut totals = vec![0.0; rows[0].cells.len()];
    for (rows, heights) in rows.iter().zip(heights) {
        totals.iter_mut().enumerate().for_each(|(row, total)| *total += rows.at(row, heights));
    }
    totals
}

/// The same for up to a `BATCH` of sums, in one pass over the rows.
pub(super) fn totals(rows: &[Located], heights: &[Vec<Vec<f64>>]) -> Vec<Vec<f64>> {
    let mut totals = vec![[0.0; BATCH]; rows[0].cells.len()];
    for (term, rows) in rows.iter().enumerate() {
        let at = |knot: usize| {
            std::array::from_fn(|sum| heights.get(sum).map_or(0.0, |it| it[term][knot]))
        };
        let heights: Vec<[f64; BATCH]> = (0..rows.knots).map(at).collect();
        for ((total, &cell), [left, right]) in totals.iter_mut().zip(&rows.cells).zip(&rows.parts) {
            let (low, high) = (&heights[cell as usize], &heights[cell as usize + 1]);
            for sum in 0..BATCH {
                total[sum] += left * low[sum] + right * high[sum];
            }
        }
    }
    (0..heights.len()).map(|sum| totals.iter().map(|own| own[sum]).collect()).collect()
}
