//! Bins along one regressor: runs of close rows, each of which is one weighted row of a small
//! smoother. Ties lose nothing by it, and rows in thin tails stay as they are.

use super::Errors;
use crate::base::data::Observations;
use crate::base::error::Result;
use crate::local::smooth::{Estimand, LeftOut, Smoother, Spec};

/// The width of a pool, in standard deviations of x times n^(-1/5): about a sixth of the narrowest
/// bandwidth in the usual range.
const WIDTH: f64 = 0.009;
/// Narrower windows than this many widths would see the pools.
const NARROWEST: f64 = 1.0;
/// A row is predicted as if it lay at the centre of its pool, which needs this many.
const FEWEST_MEMBERS: usize = 6;
/// Pools pay if they hold so many rows on average.
const WORTHWHILE: usize = 3;

pub(super) struct Pooled {
    smoother: Smoother,
    /// In the order of its points.
    pools: Vec<Pool>,
    column: usize,
    width: f64,
}

#[derive(Clone, Copy, Default)]
struct Pool {
    /// One of its rows.
    row: usize,
    x: f64,
    y: f64,
    weight: f64,
    /// Of y about its mean.
    squares: f64,
    /// The share of the weight that one row has, on average over those squares.
    own_share: f64,
}

impl Pool {
    fn of(smoother: &Smoother, members: &[usize]) -> Self {
        let (sample, x) = (&smoother.sample, &smoother.sample.points.x[0]);
        let mut pool = Self { row: sample.points.rows[members[0]], ..Self::default() };
        let (origin, mut weighted) = (x[members[0]], 0.0);
        for &point in members {
            let weight = sample.weight(point);
            pool.weight += weight;
            pool.x += weight * (x[point] - origin);
            pool.y += weight * sample.y[point];
        }
        (pool.x, pool.y) = (origin + pool.x / pool.weight, pool.y / pool.weight);
        for &point in members {
            let square = sample.weight(point) * (sample.y[point] - pool.y).powi(2);
            (pool.squares, weighted) =
                (pool.squares + square, weighted + sample.weight(point) * square);
        }
        let share = weighted / pool.squares / pool.weight;
        pool.own_share = if pool.squares > 1e-20 { share } else { 1.0 / members.len() as f64 };
        pool
    }
}

impl Pooled {
    pub fn of(smoother: &Smoother) -> Option<Self> {
        let (data, sample) = (smoother.data(), &smoother.sample);
        let (x, column) = (&sample.points.x[0], data.continuous_columns()[0]);
        let spread = data.covariance(data.x.column(column), data.x.column(column)).sqrt();
        let width = WIDTH * spread * (data.rows() as f64).powf(-0.2);
        let all = (data.x.width() == 1).then(|| [Vec::from_iter(0..x.len())]);
        let mut pools = Vec::new();
        for cell in all.as_ref().map_or_else(|| sample.cells(), |own| own.as_slice()) {
            let mut rest = cell.as_slice();
            while let Some(&first) = rest.first() {
                let count = rest.iter().take_while(|&&point| x[point] - x[first] <= width).count();
                let (members, later) =
                    rest.split_at(if count < FEWEST_MEMBERS { 1 } else { count });
                pools.push(Pool::of(smoother, members));
                rest = later;
            }
        }
        if WORTHWHILE * pools.len() > data.rows() {
            return None;
        }
        let each = |value: &dyn Fn(&Pool) -> f64| pools.iter().map(value).collect::<Vec<f64>>();
        let centres = data.x.map(|own, values| match own == column {
            true => each(&|pool| pool.x),
            false => each(&|pool| values[pool.row]),
        });
        let rows = Observations::new(centres, each(&|pool| pool.y))
            .and_then(|own| own.with_regressors(data.regressors.clone()))
            .and_then(|own| own.with_weights(each(&|pool| pool.weight)));
        let spec = Spec::new(smoother.basis.degree, smoother.kernel);
        let smoother = Smoother::new(&rows.ok()?, spec).ok()?;
        Some(Self { pools: smoother.sample.points.sort(&pools), smoother, column, width })
    }

    /// Each pool is left out whole, and all its rows but one are then put back in closed form.
    pub fn errors(&self, bandwidth: &[f64]) -> Result<Option<Errors>> {
        if bandwidth[self.column] < NARROWEST * self.width {
            return Ok(None);
        }
        let (smoother, sample) = (&self.smoother, &self.smoother.sample);
        let (window, y) = (smoother.window(bandwidth)?, [sample.y.as_slice()]);
        let pass = smoother.pass(&window, &sample.points, LeftOut::OWN_ROW, &y, &[Estimand::Mean]);
        let (fits, mut errors) = (pass.estimates(false)?, Errors::default());
        for (point, pool) in self.pools.iter().enumerate() {
            let miss = (sample.y[point] - fits.values[0][point]) * sample.scale.unit;
            // The pool's say in its own fit, against 1 for all the other rows.
            let say = (fits.own_weights[point] * sample.weight(point)).abs().min(1e100);
            let squares = pool.squares * (1.0 + say).powi(2) + pool.weight * miss * miss;
            errors.held_out += squares / (1.0 + say * (1.0 - pool.own_share)).powi(2);
            errors.in_sample += squares / (1.0 + say).powi(2);
            errors.df += say / (1.0 + say);
        }
        Ok(Some(errors))
    }
}
