//! The direct plug-in bandwidth of Ruppert, Sheather and Wand (1995), for a local-linear fit.

use std::f64::consts::{PI, SQRT_2, TAU};
use std::ops::Range;

use faer::Mat;
use faer::linalg::solvers::SolveLstsq;

use crate::base::data::{Observations, extent};
use crate::base::error::{Result, is_positive, require, require_rows};
use crate::local::smooth::{Estimand, Kernel, Smoother, Spec};

/// The share of rows at each end of x that the rule ignores.
const TRIMMED: f64 = 0.01;
/// The share of the range at each end where curvature is too noisy to count.
const MARGIN: f64 = 0.05;
const MAX_BLOCKS: usize = 5;
const ROWS_PER_BLOCK: usize = 20;
const QUARTIC_TERMS: usize = 5;
const UNDEFINED: &str = "the plug-in rule is undefined here: it needs noise, curvature and many \
    distinct values of x";

pub(super) fn plugin(smoother: &Smoother) -> Result<f64> {
    let sample = &smoother.sample;
    let one_line = smoother.data().x.width() == 1 && smoother.basis.degree == 1;
    require(one_line, "the plug-in rule is for a local-linear fit in one regressor")?;
    require_rows(sample.points.len(), QUARTIC_TERMS + 2)?;
    let trimmed = (TRIMMED * sample.points.len() as f64) as usize;
    let pooled = smoother.data().clone().with_units(&[sample.points.len()])?;
    let mut data = pooled.select(&sample.points.rows[trimmed..sample.points.len() - trimmed]);
    // On the unit interval, and in standard units, no power of x or y overflows.
    let (low, high) = extent(data.x.column(0));
    require(high > low, UNDEFINED)?;
    data.x = data.x.map(|_, x| x.iter().map(|x| (x - low) / (high - low)).collect());
    let data = data.with_y(data.y.iter().map(|&y| sample.scale.apply(y)).collect());
    let (x, rows) = (data.x.column(0), data.rows() as f64);
    let cubic = Smoother::new(&data, Spec::new(3, Kernel::Gaussian))?;

    let rough = Quartics::best(&data);
    let constant = if rough.second_by_fourth < 0.0 { 3.0 / 8.0 } else { 15.0 / 16.0 } / PI.sqrt();
    let pilot = (constant * rough.variance / (rough.second_by_fourth.abs() * rows)).powf(1.0 / 7.0);
    require(is_positive(pilot) && rough.variance > 1e-24, UNDEFINED)?;
    let second = [Estimand::Mean, Estimand::Derivative { axis: 0, order: 2 }];
    let second = &cubic.fit(&[pilot], None, &second)?.values[1];
    let inner = (0..data.rows()).filter(|&row| (MARGIN..=1.0 - MARGIN).contains(&x[row]));
    let curvature = inner.map(|row| data.weight(row) * second[row].powi(2)).sum::<f64>() / rows;

    let constant = 4.0 * (0.5 + 2.0 * SQRT_2 - 4.0 / 3.0 * 3f64.sqrt()) / TAU.sqrt();
    let pilot = (constant * (rough.variance / (curvature * rows)).powi(2)).powf(1.0 / 9.0);
    require(is_positive(pilot), UNDEFINED)?;
    let variance = cubic.with_degree(1).error_variance(&[pilot])?.0;
    let canonical = (variance / (curvature * rows)).powf(0.2);
    require(is_positive(canonical), UNDEFINED)?;
    Ok(canonical * smoother.kernel.canonical_bandwidth() * (high - low))
}

/// Separate quartics in blocks of equally many rows, which are sorted by x.
struct Quartics {
    squares: f64,
    variance: f64,
    /// The mean product of the second and fourth derivatives.
    second_by_fourth: f64,
}

impl Quartics {
    /// With the number of blocks that has the least Mallows' Cp.
    fn best(data: &Observations) -> Self {
        let most = (data.rows() / ROWS_PER_BLOCK).clamp(1, MAX_BLOCKS);
        let mut fits: Vec<Self> = (1..=most).map(|blocks| Self::fit(data, blocks)).collect();
        let mallows = |index: usize| {
            fits[index].squares / fits[most - 1].variance + (2 * QUARTIC_TERMS * index) as f64
        };
        let best = (1..most)
            .fold(0, |best, index| if mallows(index) < mallows(best) { index } else { best });
        fits.swap_remove(best)
    }

    fn fit(data: &Observations, blocks: usize) -> Self {
        let (rows, length) = (data.rows(), data.rows() / blocks);
        let (mut squares, mut products) = (0.0, 0.0);
        for block in 0..blocks {
            let end = if block + 1 == blocks { rows } else { (block + 1) * length };
            let (own_squares, own_products) = Self::in_block(data, block * length..end);
            squares += own_squares;
            products += own_products;
        }
        let variance = squares / (rows - QUARTIC_TERMS * blocks) as f64;
        Self { squares, variance, second_by_fourth: products / rows as f64 }
    }

    /// Not finite if the block has too few distinct values of x.
    fn in_block(data: &Observations, rows: Range<usize>) -> (f64, f64) {
        let (x, y) = (&data.x.column(0)[rows.clone()], &data.y[rows.clone()]);
        if x.chunk_by(|a, b| a == b).nth(QUARTIC_TERMS - 1).is_none() {
            return (f64::NAN, f64::NAN);
        }
        let radius = (x[x.len() - 1] - x[0]) / 2.0;
        let u = |row: usize| (x[row] - x[0]) / radius - 1.0;
        let weight = |row: usize| data.weight(rows.start + row);
        let terms = Mat::from_fn(x.len(), QUARTIC_TERMS, |row, power| {
            weight(row).sqrt() * u(row).powi(power as i32)
        });
        let solution =
            terms.qr().solve_lstsq(Mat::from_fn(x.len(), 1, |row, _| weight(row).sqrt() * y[row]));
        let c: [f64; QUARTIC_TERMS] = std::array::from_fn(|power| solution[(power, 0)]);
        (0..x.len()).fold((0.0, 0.0), |(squares, products), row| {
            let (u, weight) = (u(row), weight(row));
            let fit = c.iter().rfold(0.0, |sum, coefficient| sum * u + coefficient);
            let second = 2.0 * c[2] + 6.0 * c[3] * u + 12.0 * c[4] * u * u;
            (
                squares + weight * (y[row] - fit).powi(2),
                products + weight * second * 24.0 * c[4] / radius.powi(6),
            )
        })
    }
}
