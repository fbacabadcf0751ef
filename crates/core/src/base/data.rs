//! Validated input: regressor columns, and the layout of rows in time.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::error::{Error, LARGEST_VALUE, Result, is_positive, require};
use super::sort::gather;

/// In new rows, stands for the sample's average of a linear term, a control or a fixed effect.
pub const AVERAGE: f64 = -LARGEST_VALUE;

pub(crate) fn check_values(values: &[f64]) -> Result<()> {
    let in_range = values.iter().all(|value| value.abs() <= LARGEST_VALUE);
    in_range.then_some(()).ok_or(Error::ValueOutOfRange)
}

/// One or more equally long columns of finite numbers. A clone shares them.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "Vec<Vec<f64>>", into = "Vec<Vec<f64>>")]
pub struct Columns(Arc<[Vec<f64>]>);

impl TryFrom<Vec<Vec<f64>>> for Columns {
    type Error = Error;

    fn try_from(columns: Vec<Vec<f64>>) -> Result<Self> {
        Self::new(columns)
    }
}

impl From<Columns> for Vec<Vec<f64>> {
    fn from(columns: Columns) -> Self {
        columns.0.to_vec()
    }
}

impl Columns {
    pub fn new(columns: Vec<Vec<f64>>) -> Result<Self> {
        require(!columns.is_empty(), "at least one regressor is needed")?;
        for column in &columns {
            require(column.len() == columns[0].len(), "columns must be equally long")?;
            check_values(column)?;
        }
        Ok(Self(columns.into()))
    }

    pub fn rows(&self) -> usize {
        self.0[0].len()
    }

    pub fn width(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    pub fn column(&self, index: usize) -> &[f64] {
        &self.0[index]
    }

    pub fn iter(&self) -> impl Iterator<Item = &[f64]> {
        self.0.iter().map(Vec::as_slice)
    }

    pub(crate) fn map(&self, transform: impl Fn(usize, &[f64]) -> Vec<f64>) -> Self {
        Self(self.iter().enumerate().map(|(index, column)| transform(index, column)).collect())
    }

    pub(crate) fn select(&self, rows: &[usize]) -> Self {
        self.map(|_, column| gather(column, rows))
    }

    pub(crate) fn check_width(&self, new_rows: &Columns) -> Result<()> {
        require(new_rows.width() == self.width(), "new rows must have the same columns as x")
    }

    /// These columns by their kurtosis, which has no units, and then by their bits. Rounding error
    /// and singular fits are then the same however the user lists them.
    pub(crate) fn in_own_order(&self, mut columns: Vec<usize>) -> Vec<usize> {
        let signature = |values: &[f64]| {
            let mixed = |value: &f64| value.to_bits().wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 11;
            let ((low, high), centre) = (extent(values), mean(values));
            let square = |value: &f64| ((value - centre) / (high - low)).powi(2);
            let [second, fourth] =
                values.iter().map(square).fold([0.0; 2], |[a, b], own| [a + own, b + own * own]);
            // Single precision hides the order in which the rows were added.
            let kurtosis = (fourth / (second * second)) as f32;
            (kurtosis.to_bits(), values.iter().map(mixed).fold(0, u64::wrapping_add))
        };
        if columns.len() > 1 && self.rows() > 0 {
            columns.sort_by_cached_key(|&column| signature(self.column(column)));
        }
        columns
    }

    /// Two rows: the least and the greatest value of each column.
    pub(crate) fn range(&self) -> Self {
        self.map(|_, column| <[f64; 2]>::from(extent(column)).to_vec())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Regressor {
    Continuous,
    /// Its values are the codes `0..levels`.
    Categorical {
        levels: usize,
    },
    /// Discrete, with a meaningful distance between its values.
    Ordered,
}

/// What the caller knows of how the rows' errors may depend on one another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Arrangement {
    /// Nothing is known but the order of the rows. It is settled before any estimator sees them.
    AsFound,
    InTime,
    /// Units in time order, whose errors may also share shocks in the same period.
    Panel,
    Independent,
    /// The units are clusters: errors depend in any way within one, and not between two.
    Clustered,
}

/// A calendar cycle that the rows go through.
#[derive(Debug, Clone)]
pub struct Cycle {
    /// Each row's time, in the unit of `period` and of the usual `step` between rows.
    pub clock: Vec<f64>,
    pub period: f64,
    pub step: f64,
}

/// Training rows in time order. A panel lists its units one after another. A clone shares them.
#[derive(Debug, Clone)]
pub struct Observations {
    pub(crate) x: Columns,
    pub(crate) y: Arc<Vec<f64>>,
    /// Positive, with mean 1.
    pub(crate) weights: Option<Arc<Vec<f64>>>,
    /// If y is a working response: the variances that its family gives it. Where events are rare the
    /// residuals show less, and a standard error does not follow them down.
    pub(crate) least_variances: Option<Arc<Vec<f64>>>,
    pub(crate) regressors: Vec<Regressor>,
    pub(crate) arrangement: Arrangement,
    /// Each row's period in a panel, or its second cluster, counted from 0.
    pub(crate) crossed: Option<Arc<Vec<usize>>>,
    pub(crate) cycles: Arc<[Cycle]>,
    /// Whether an earlier y is among the model's regressors, be they these or others.
    pub(crate) lags_response: bool,
    /// Whether x is a function of other regressors that was chosen to fit these rows.
    pub(crate) is_x_fitted: bool,
    /// The first row of each unit, then the number of rows.
    unit_bounds: Arc<[usize]>,
}

impl Observations {
    pub fn new(x: Columns, y: Vec<f64>) -> Result<Self> {
        require(x.rows() == y.len(), "x and y must have the same number of rows")?;
        check_values(&y)?;
        Ok(Self {
            unit_bounds: [0, y.len()].into(),
            weights: None,
            least_variances: None,
            regressors: vec![Regressor::Continuous; x.width()],
            arrangement: Arrangement::AsFound,
            crossed: None,
            cycles: Arc::default(),
            lags_response: false,
            is_x_fitted: false,
            x,
            y: Arc::new(y),
        })
    }

    /// Weights are relative, so they are rescaled to mean 1.
    pub fn with_weights(self, mut weights: Vec<f64>) -> Result<Self> {
        require(weights.len() == self.rows(), "each row needs one weight")?;
        check_values(&weights)?;
        let average = exact_sum(&weights) / weights.len() as f64;
        weights.iter_mut().for_each(|weight| *weight /= average);
        let usable = weights.iter().all(|&weight| weight >= 1.0 / LARGEST_VALUE && average > 0.0);
        require(usable, "weights must be positive, and at least 1e-100 of their mean")?;
        Ok(Self { weights: Some(Arc::new(weights)), ..self })
    }

    pub fn with_regressors(self, regressors: Vec<Regressor>) -> Result<Self> {
        require(regressors.len() == self.x.width(), "each column needs one kind")?;
        let described = Self { regressors, ..self };
        described.check_new_rows(&described.x)?;
        Ok(described)
    }

    pub fn with_arrangement(self, arrangement: Arrangement) -> Self {
        Self { arrangement, ..self }
    }

    /// Splits the rows into consecutive units, across which no block or lag reaches.
    pub fn with_units(self, sizes: &[usize]) -> Result<Self> {
        let split = self.in_units(sizes.iter().copied());
        let is_whole = split.unit_bounds.last() == Some(&split.rows());
        require(is_whole, "unit sizes must add up to the number of rows")?;
        Ok(split)
    }

    pub(crate) fn in_units(self, sizes: impl Iterator<Item = usize>) -> Self {
        let ends = sizes.scan(0usize, |end, size| {
            *end = end.saturating_add(size);
            Some(*end)
        });
        Self { unit_bounds: [0].into_iter().chain(ends).collect(), ..self }
    }

    pub(crate) fn as_one_unit(&self) -> Self {
        Self { unit_bounds: [0, self.rows()].into(), crossed: None, ..self.clone() }
    }

    /// Periods, or second clusters. Only the order of the labels counts.
    pub fn with_crossed(self, labels: &[usize]) -> Result<Self> {
        require(labels.len() == self.rows(), "each row needs one period or cluster")?;
        Ok(Self { crossed: Some(Arc::new(dense_ranks(labels))), ..self })
    }

    pub fn with_cycles(self, cycles: Vec<Cycle>) -> Result<Self> {
        for Cycle { clock, period, step } in &cycles {
            let is_valid = clock.len() == self.rows() && is_positive(*step) && period > step;
            require(is_valid && is_positive(*period), "a cycle needs a time for each row")?;
            check_values(clock)?;
        }
        Ok(Self { cycles: cycles.into(), ..self })
    }

    pub fn rows(&self) -> usize {
        self.y.len()
    }

    pub(crate) fn is_in_time_order(&self) -> bool {
        matches!(self.arrangement, Arrangement::InTime | Arrangement::Panel)
    }

    /// The weighted mean in each period, or second cluster.
    pub(crate) fn period_means(&self, values: &[f64]) -> Option<Vec<f64>> {
        let labels = self.crossed.as_ref()?;
        let mut sums = vec![(0.0, 0.0); labels.iter().max()? + 1];
        for (row, (&label, value)) in labels.iter().zip(values).enumerate() {
            sums[label].0 += self.weight(row) * value;
            sums[label].1 += self.weight(row);
        }
        Some(sums.iter().map(|(sum, weight)| sum / weight).collect())
    }

    pub(crate) fn cycles_by_period(&self) -> Vec<Cycle> {
        let by_period = |own: &Cycle| Some(Cycle { clock: self.period_means(&own.clock)?, ..*own });
        self.cycles.iter().filter_map(by_period).collect()
    }

    #[inline]
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    pub(crate) fn continuous_columns(&self) -> Vec<usize> {
        (0..self.x.width())
            .filter(|&column| self.regressors[column] == Regressor::Continuous)
            .collect()
    }

    /// The weighted mean of one value for each row.
    pub(crate) fn mean(&self, values: &[f64]) -> f64 {
        let deviations =
            values.iter().enumerate().map(|(row, value)| self.weight(row) * (value - values[0]));
        values[0] + deviations.sum::<f64>() / values.len() as f64
    }

    /// Weighted, with divisor n.
    pub(crate) fn covariance(&self, a: &[f64], b: &[f64]) -> f64 {
        let (a_mean, b_mean) = (self.mean(a), self.mean(b));
        let products =
            (0..a.len()).map(|row| self.weight(row) * (a[row] - a_mean) * (b[row] - b_mean));
        products.sum::<f64>() / a.len() as f64
    }

    /// Each value stands at the middle of its weight. Equal weights give R's default, type 7.
    pub(crate) fn quantiles<const N: usize>(&self, values: &[f64], shares: [f64; N]) -> [f64; N] {
        let mut sorted: Vec<(f64, f64)> =
            values.iter().enumerate().map(|(row, &x)| (x, self.weight(row))).collect();
        sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
        let mut positions = vec![0.0];
        for pair in sorted.windows(2) {
            positions.push(positions[positions.len() - 1] + pair[0].1.midpoint(pair[1].1));
        }
        shares.map(|share| {
            let wanted = share * positions[positions.len() - 1];
            let above = positions.partition_point(|&at| at <= wanted).min(positions.len() - 1);
            let along = (wanted - positions[above - 1]) / (positions[above] - positions[above - 1]);
            sorted[above - 1].0 + along * (sorted[above].0 - sorted[above - 1].0)
        })
    }

    /// The same rows with another response.
    pub(crate) fn with_y(&self, y: Vec<f64>) -> Self {
        Self { y: Arc::new(y), ..self.clone() }
    }

    /// The same rows with other regressors.
    pub(crate) fn with_x(&self, x: Columns, regressors: Vec<Regressor>) -> Result<Self> {
        require(x.rows() == self.rows(), "x and y must have the same number of rows")?;
        Ok(Self { x, regressors, ..self.clone() })
    }

    /// These rows alone. They must keep the order of the units.
    pub(crate) fn select(&self, rows: &[usize]) -> Self {
        let pick = |values: &[f64]| gather(values, rows);
        let mut unit_bounds: Vec<usize> = self
            .unit_bounds
            .iter()
            .map(|&bound| rows.partition_point(|&row| row < bound))
            .collect();
        unit_bounds.dedup();
        let mut weights = self.weights.as_ref().map(|weights| pick(weights));
        if let Some(weights) = &mut weights {
            let average = mean(weights);
            weights.iter_mut().for_each(|weight| *weight /= average);
        }
        let labels = |all: &Arc<Vec<usize>>| rows.iter().map(|&row| all[row]).collect::<Vec<_>>();
        Self {
            crossed: self.crossed.as_ref().map(|all| Arc::new(dense_ranks(&labels(all)))),
            cycles: self
                .cycles
                .iter()
                .map(|own| Cycle { clock: pick(&own.clock), ..*own })
                .collect(),
            lags_response: self.lags_response,
            is_x_fitted: self.is_x_fitted,
            x: self.x.select(rows),
            y: Arc::new(pick(&self.y)),
            regressors: self.regressors.clone(),
            arrangement: self.arrangement,
            weights: weights.map(Arc::new),
            least_variances: self.least_variances.as_ref().map(|own| Arc::new(pick(own))),
            unit_bounds: unit_bounds.into(),
        }
    }

    pub(crate) fn units(&self) -> impl Iterator<Item = Range<usize>> + Clone {
        self.unit_bounds.windows(2).map(|bounds| bounds[0]..bounds[1])
    }

    /// The rows of the same unit within `half_width` steps of `row`, itself included.
    #[inline]
    pub(crate) fn block_around(&self, row: usize, half_width: usize) -> Range<usize> {
        let next = self.unit_bounds.partition_point(|&bound| bound <= row);
        let start = row.saturating_sub(half_width).max(self.unit_bounds[next - 1]);
        start..(row + 1).saturating_add(half_width).min(self.unit_bounds[next])
    }

    pub(crate) fn check_new_rows(&self, new_rows: &Columns) -> Result<()> {
        self.x.check_width(new_rows)?;
        for (column, &regressor) in new_rows.iter().zip(&self.regressors) {
            if let Regressor::Categorical { levels } = regressor {
                let is_code =
                    |code: &f64| code.fract() == 0.0 && (0.0..levels as f64).contains(code);
                require(column.iter().all(is_code), "a category's code must be one of its levels")?;
            }
        }
        Ok(())
    }

    pub(crate) fn check_response_varies(&self) -> Result<()> {
        let (low, high) = extent(&self.y);
        (high - low >= 1.0 / LARGEST_VALUE).then_some(()).ok_or(Error::ConstantResponse)
    }

    pub(crate) fn check_regressors_vary(&self) -> Result<()> {
        let constant =
            self.x.iter().map(extent).position(|(low, high)| high - low < 1.0 / LARGEST_VALUE);
        constant.map_or(Ok(()), |column| Err(Error::ConstantRegressor { column }))
    }
}

/// Knuth's compensated sum, whose last bit does not depend on the order of the values.
fn exact_sum(values: &[f64]) -> f64 {
    let add = |(sum, lost): (f64, f64), &value: &f64| {
        let (total, part) = (sum + value, sum + value - sum);
        (total, lost + (sum - (total - part)) + (value - part))
    };
    let (sum, lost) = values.iter().fold((0.0, 0.0), add);
    sum + lost
}

fn dense_ranks(labels: &[usize]) -> Vec<usize> {
    let mut distinct = labels.to_vec();
    distinct.sort_unstable();
    distinct.dedup();
    labels.iter().map(|label| distinct.partition_point(|own| own < label)).collect()
}

pub(crate) fn extent(values: &[f64]) -> (f64, f64) {
    let widen = |(low, high): (f64, f64), &value: &f64| (low.min(value), high.max(value));
    values.iter().fold((f64::INFINITY, f64::NEG_INFINITY), widen)
}

/// Summed about the first value, so that a large common level costs no digits.
pub(crate) fn mean(values: &[f64]) -> f64 {
    let origin = values[0];
    origin + values.iter().map(|value| value - origin).sum::<f64>() / values.len() as f64
}

/// The sum of squared deviations from the mean.
pub(crate) fn variation(values: &[f64]) -> f64 {
    let centre = mean(values);
    values.iter().map(|value| (value - centre).powi(2)).sum()
}
