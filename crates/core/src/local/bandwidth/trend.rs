//! The bandwidth of a trend in time: one whose fit is close to the trend that the data lead to expect.

use super::search::{GRID_STEP, Selection, perfect_fit};
use super::space::Space;
use crate::base::data::{Arrangement, extent};
use crate::base::error::Result;
use crate::base::job;
use crate::inference::{Decomposition, ErrorProcess, Examiner, FEWEST_ROWS, order};
use crate::linalg::orthogonal::Orthogonal;
use crate::local::smooth::points::Points;
use crate::local::smooth::{Estimand, LeftOut, Smoother};
use crate::optimize::{Evaluation, Wall};
use crate::selection::likelihood::spare_df;

/// From a sweep over the stability in `benchmarks/real_series.py` and the scores in `bandwidths.py`.
const NEARLY_BEST: f64 = 0.2;
/// A fit and a trend are both smooth, so this many rows show how far apart they are.
const MOST_TARGETS: usize = 8192;
/// Ends the search where the degrees of freedom stop rising, as they do at one for each period.
const MOST_STEPS: usize = 200;

/// A trend in time, or in a panel that of the periods' means.
pub(crate) struct Trend {
    pub process: ErrorProcess,
    /// Whether the series looks like a random walk, whose trend is a matter of convention.
    pub is_wandering: bool,
    /// Some of the sample's points, and the standardized trend that is expected at them.
    targets: Points,
    expected: Vec<f64>,
    /// The mean squared error of the expected trend itself.
    risk: f64,
}

impl Trend {
    /// `None` for any other fit. Weights rule it out too, since its likelihood has none.
    pub fn of(smoother: &Smoother) -> Option<Self> {
        const PERSISTENT: f64 = 0.8;
        let (data, sample) = (smoother.data(), &smoother.sample);
        let periods = data.crossed.as_ref().filter(|_| data.arrangement == Arrangement::Panel);
        if !order::is_trend(data)
            || (periods.is_none()
                && data.weights.as_ref().is_some_and(|own| extent(own).0 < extent(own).1))
        {
            return None;
        }
        let y = sample.points.unsort(sample.y.iter().map(|y| y * sample.scale.unit));
        let in_time = |own: &[f64]| {
            periods.and_then(|_| data.period_means(own)).unwrap_or_else(|| own.to_vec())
        };
        let (series, time) = (in_time(&y), in_time(data.x.column(0)));
        if series.len() < FEWEST_ROWS {
            return None;
        }
        let cycles = periods.map(|_| data.cycles_by_period());
        let examiner = cycles.as_ref().map_or_else(
            || Examiner::new(data),
            |own| Examiner::for_rows(series.len()).with_cycles(own),
        );
        let Decomposition { errors: process, trend, risk } = examiner.trend(&series, &time);

        let is_persistent =
            || process.autoregression().autocorrelations(1).get(1) > Some(&PERSISTENT);
        let detrended = || {
            let (ones, time) =
                (vec![1.0; time.len()], time.iter().map(|own| own - time[0]).collect());
            Orthogonal::new(ones.clone(), vec![ones, time]).solve(series.clone()).1
        };
        let is_wandering =
            !process.is_independent() && is_persistent() && order::may_have_unit_root(&detrended());
        let targets = sample.points.select(&sample.points.spread(MOST_TARGETS));
        let at = |&row: &usize| trend[periods.map_or(row, |own| own[row])] / sample.scale.unit;
        Some(Self {
            expected: targets.rows.iter().map(at).collect(),
            targets,
            process,
            is_wandering,
            risk,
        })
    }

    /// The mean squared distance of a fit from the expected trend, which is its expected distance
    /// from the true one but for a constant; and its degrees of freedom.
    pub fn distance(&self, smoother: &Smoother, bandwidth: &[f64]) -> Result<(f64, f64)> {
        let (window, y) = (smoother.window(bandwidth)?, [smoother.sample.y.as_slice()]);
        let pass = smoother.pass(&window, &self.targets, LeftOut::Nothing, &y, &[Estimand::Mean]);
        let (fit, data) = (pass.estimates(false)?, smoother.data());
        let mean = |value: &dyn Fn(usize) -> f64| {
            let each = self
                .targets
                .rows
                .iter()
                .enumerate()
                .map(|(target, &row)| data.weight(row) * value(target));
            each.filter(|own| own.is_finite()).sum::<f64>() / self.targets.len() as f64
        };
        let distance = mean(&|target| (fit.values[0][target] - self.expected[target]).powi(2));
        Ok((
            distance * smoother.response_variance(),
            data.rows() as f64 * mean(&|target| fit.own_weights[target]),
        ))
    }

    /// A stiff trend and a supple one are often about equally good, and the best would then jump
    /// between them. So this takes the mean of log df over the bandwidths that are nearly the best.
    pub(super) fn select(
        &self,
        smoother: &Smoother,
        space: &Space,
        may_widen: bool,
    ) -> Result<Selection> {
        let (mut space, spare) = (space.clone(), spare_df(smoother.data()));
        let steps = ((space.high - space.low) / GRID_STEP).round().max(20.0);
        let step = (space.high - space.low) / steps;
        job::plan(steps as usize * smoother.data().rows());
        let mut tried: Vec<Tried> = Vec::new();
        for at in (0..).map(|index| space.high - step * f64::from(index)) {
            let (distance, df) = self.distance(smoother, &space.bandwidth(&[at]))?;
            tried.push(Tried { at, distance, log_df: df.max(1.0).ln() });
            let is_spent = df > spare + tried[0].log_df.exp() || tried.len() > MOST_STEPS;
            let is_hopeless = self.weights(&tried)[tried.len() - 1] < 1e-6;
            if is_spent || is_hopeless || (!may_widen && at < space.low + step / 2.0) {
                break;
            }
        }
        let (weights, last) = (self.weights(&tried), tried.len() - 1);
        let (mut total, mut mass) = (0.0, 0.0);
        for (index, own) in tried.iter().enumerate() {
            let width =
                (tried[last.min(index + 1)].log_df - tried[index.saturating_sub(1)].log_df).abs();
            (total, mass) =
                (total + weights[index] * width * own.log_df, mass + weights[index] * width);
        }
        let is_line = tried[0].distance <= perfect_fit(smoother) || mass == 0.0;
        let at = match tried.iter().position(|own| own.log_df >= total / mass) {
            Some(index @ 1..) if !is_line => {
                let (wider, own) = (&tried[index - 1], &tried[index]);
                wider.at - step * (total / mass - wider.log_df) / (own.log_df - wider.log_df)
            }
            None if !is_line => tried[last].at,
            _ => space.high,
        };
        let wall = match at {
            _ if at > space.high - step / 2.0 => Some(Wall::Upper),
            _ if !may_widen && at < space.low + step / 2.0 => Some(Wall::Lower),
            _ => None,
        };
        space.low = space.low.min(tried[last].at + step * 1e-6);
        let bandwidth = space.bandwidth(&[at]);
        let criterion = self.distance(smoother, &bandwidth)?.0;
        let each = tried.iter().map(|own| (space.bandwidth(&[own.at]), own.distance));
        Ok(Selection {
            evaluations: each
                .chain([(bandwidth.clone(), criterion)])
                .map(|(point, value)| Evaluation { point, value })
                .collect(),
            walls: vec![wall],
            range: Some((space.low.exp(), space.high.exp())),
            is_wandering: self.is_wandering,
            bandwidth,
            criterion,
            ..Selection::default()
        })
    }

    /// They fall by a factor of e for each `NEARLY_BEST` of the least expected error.
    fn weights(&self, tried: &[Tried]) -> Vec<f64> {
        let least = tried.iter().map(|own| own.distance).fold(f64::MAX, f64::min);
        let tolerance = (NEARLY_BEST * (least + self.risk)).max(f64::MIN_POSITIVE);
        tried.iter().map(|own| ((least - own.distance) / tolerance).exp()).collect()
    }
}

struct Tried {
    /// Its coordinate in the space of the search.
    at: f64,
    distance: f64,
    log_df: f64,
}
