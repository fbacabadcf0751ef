//! Local polynomial quantile regression (Yu and Jones, 1998), on the smoother's windows.

mod bands;
mod bandwidth;
mod nodes;
mod simplex;
mod window;

pub(crate) use bands::QuantileBands;
pub(crate) use bandwidth::{choose, tamed};
use nodes::{Accuracy, Site};
use window::{Local, Response};

use super::bandwidth::{SOME_BORROWING, pilot_bandwidth};
use super::smooth::points::Points;
use super::smooth::{Estimand, LeftOut, NewRows, Smoother};
use crate::base::error::Result;

/// Up to 5,000 training rows, each has its own fit.
const AT_TRAINING_ROWS: Accuracy = Accuracy::ExactUpTo(25e6);

/// The fits of one smoother at some quantiles, before any rearrangement.
pub(crate) struct Curves {
    pub smoother: Smoother,
    pub bandwidth: Vec<f64>,
    /// In ascending order.
    pub levels: Vec<f64>,
    /// Whether a window grows where it would hold few rows.
    grows: bool,
    response: Response,
}

/// A column for each quantile.
pub(crate) type ByLevel = Vec<Vec<f64>>;

impl Curves {
    pub fn new(smoother: Smoother, bandwidth: Vec<f64>, levels: Vec<f64>, grows: bool) -> Self {
        Self { response: Response::of(&smoother), smoother, bandwidth, levels, grows }
    }

    /// At new rows or else at the training rows, in their order; and the number of widened windows.
    pub fn at(&self, rows: Option<&NewRows>) -> Result<(ByLevel, usize)> {
        let targets = self.smoother.targets(rows);
        let accuracy = if rows.is_some() { Accuracy::Exact } else { AT_TRAINING_ROWS };
        let mut columns = self.at_points(targets, accuracy)?;
        let widened = columns.pop().unwrap_or_default().iter().filter(|&&own| own > 0.5).count();
        Ok((columns.into_iter().map(|own| targets.unsort(own)).collect(), widened))
    }

    /// The quantiles, and last a flag for a widened window.
    fn at_points(&self, targets: &Points, accuracy: Accuracy) -> Result<ByLevel> {
        let local = Local::new(self, &self.smoother, &self.bandwidth)?;
        let solve = |site: Site| {
            let around = local.around(site)?;
            let values = self.levels.iter().map(|&level| around.fit(level).value);
            Some(values.chain([around.is_widened.into()]).collect())
        };
        let fit = (&self.smoother, self.bandwidth.as_slice());
        nodes::evaluate(fit, (targets, accuracy), self.levels.len() + 1, solve)
    }

    /// The quantile of y over all the rows.
    pub fn unconditional(&self, level: f64) -> f64 {
        let data = self.smoother.data();
        let mut knots =
            Vec::from_iter((0..data.rows()).map(|row| (data.y[row], data.weight(row), row)));
        simplex::weighted_rank(&mut knots, level * data.rows() as f64).map_or(f64::NAN, |own| own.0)
    }

    /// The values of y that at least this share of the rows have, and three rows at least.
    pub fn heaps(&self, share: f64) -> Vec<f64> {
        let mut y = self.response.y.clone();
        y.sort_unstable_by(f64::total_cmp);
        let least = (share * y.len() as f64).max(3.0);
        y.chunk_by(|a, b| a == b)
            .filter(|own| own.len() as f64 >= least)
            .map(|own| own[0])
            .collect()
    }

    /// The place of the quantile that is nearest the median.
    pub fn middle(&self) -> usize {
        let distance = |place: &usize| (self.levels[*place] - 0.5).abs();
        (0..self.levels.len()).min_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap_or(0)
    }

    /// y less a fit, which is zero where the two differ by rounding alone.
    pub fn residual(&self, y: f64, fit: f64) -> f64 {
        const ROUNDING: f64 = 1e-11;
        if (y - fit).abs() > ROUNDING * (y.abs() + self.response.spread) { y - fit } else { 0.0 }
    }

    /// Those of a fit at the smoother's points.
    fn residuals(&self, fit: &[f64]) -> Vec<f64> {
        self.response.y.iter().zip(fit).map(|(&y, &fit)| self.residual(y, fit)).collect()
    }

    /// At the smoother's points, and with a mean of about 1: the usual size of the residuals nearby.
    fn scales(&self, residuals: &[f64]) -> Result<Vec<f64>> {
        const WIDER: f64 = 1.5;
        const LEAST: f64 = 0.05;
        let mut sizes = tamed(&residuals.iter().map(|own| own.abs()).collect::<Vec<_>>());
        let mean = (sizes.iter().sum::<f64>() / sizes.len() as f64).max(f64::MIN_POSITIVE);
        sizes.iter_mut().for_each(|own| *own /= mean);
        let mut bandwidth = pilot_bandwidth(&self.smoother, 1.0, SOME_BORROWING);
        for column in self.smoother.data().continuous_columns() {
            bandwidth[column] = bandwidth[column].min(WIDER * self.bandwidth[column]);
        }
        let (flat, responses) = (self.smoother.with_degree(0), [sizes.as_slice()]);
        let (window, points) = (flat.window(&bandwidth)?, &flat.sample.points);
        let pass = flat.pass(&window, points, LeftOut::Nothing, &responses, &[Estimand::Mean]);
        let means = pass.estimates(false)?;
        // A fit passes through a lone row, whose residual says nothing. It gets the whole sample's.
        let each = means.values[0].iter().zip(&means.own_weights);
        Ok(each.map(|(mean, own)| mean.max(own * own).max(LEAST)).collect())
    }
}

/// The slope of the check loss at each residual. A row on the fit has none.
fn signs(residuals: &[f64], level: f64) -> Vec<f64> {
    residuals
        .iter()
        .map(|&own| if own == 0.0 { 0.0 } else { level - f64::from(own < 0.0) })
        .collect()
}

/// Sorts each row's values, so that no curves cross (Chernozhukov, Fernández-Val and Galichon,
/// 2010). Returns the number of rows at which they did.
pub(crate) fn rearrange(columns: &mut [Vec<f64>]) -> usize {
    let (rows, mut values) = (columns.first().map_or(0, Vec::len), Vec::new());
    let sort = |&row: &usize| {
        values.clear();
        values.extend(columns.iter().map(|own| own[row]).filter(|own| !own.is_nan()));
        if values.is_sorted() {
            return false;
        }
        // Curves that pass through one row differ there by rounding.
        let is_crossed = values.windows(2).any(|two| two[0] - two[1] > 1e-12 * two[0].abs());
        values.sort_unstable_by(f64::total_cmp);
        let known = columns.iter_mut().filter(|own| !own[row].is_nan());
        known.zip(&values).for_each(|(own, &value)| own[row] = value);
        is_crossed
    };
    (0..rows).filter(sort).count()
}
