//! The best penalty near that of one factorization of the whole kernel.
//!
//! A leave-one-out error is `(G⁻¹y)_i / (G⁻¹)_ii`, and that diagonal is the variance of noise whose
//! covariance is `G⁻¹`. The same few draws of it serve every penalty, so their error changes the
//! criterion by one factor, and hardly moves its minimum.

use faer::Mat;
use rayon::prelude::*;

use crate::base::error::Result;
use crate::base::random::Random;
use crate::inference::operator::add_multiple;
use crate::linalg::matrix::{column, row_squares};
use crate::optimize::Search;
use crate::ridge::holdout::{Holdout, mean_square, without_each_row};
use crate::ridge::solvers::Whole;

/// Entries of noise in all, and the fewest and the most draws of it.
const NOISE: usize = 300_000;
const DRAWS: (usize, usize) = (23, 119);
const TERMS: [usize; 5] = [4, 6, 9, 13, 18];
/// The criterion is all but linear in a small penalty. So if halving that gains less than this
/// share of it, no smaller one gains more than twice as much.
const NEGLIGIBLE: f64 = 6e-4;

pub(in crate::ridge) struct Nearby {
    pub alpha: f64,
    /// False if a better penalty lies beyond this factorization's reach.
    pub is_settled: bool,
    pub evaluations: usize,
}

pub(in crate::ridge) fn doubles_for_nearby(rows: usize) -> f64 {
    (rows * (draws(rows) + 1) * (TERMS[TERMS.len() - 1] + 4)) as f64
}

fn draws(rows: usize) -> usize {
    (NOISE / rows).clamp(DRAWS.0, DRAWS.1)
}

/// `walls` are the logarithms of the least and the greatest penalty.
pub(in crate::ridge) fn nearby(
    whole: &Whole,
    y: &[f64],
    holdout: Holdout,
    walls: (f64, f64),
) -> Result<Nearby> {
    let (rows, draws, mut random) = (y.len(), draws(y.len()), Random::new(0));
    let mut first = whole.coloured(Mat::from_fn(rows, draws, |_, _| random.normal()));
    let residuals = whole.shrunk(column(y));
    first.resize_with(rows, draws + 1, |row, _| residuals[(row, 0)]);

    let mut terms = vec![first];
    let mut best = Nearby { alpha: 0.0, is_settled: false, evaluations: 0 };
    for count in TERMS {
        while terms.len() < count {
            terms.push(whole.next_term(&terms)?);
        }
        let criterion = |point: &[f64]| {
            let [of_noise, of_y] =
                [-0.5, -1.0].map(|own| whole.coefficients(point[0].exp(), own, count));
            let sum = |own: usize| {
                let mut total = vec![0.0; rows];
                for (term, factor) in terms.iter().zip(if own < draws { &of_noise } else { &of_y })
                {
                    add_multiple(&mut total, *factor, term.col_as_slice(own));
                }
                total
            };
            let sums: Vec<Vec<f64>> = (0..=draws).into_par_iter().map(sum).collect();
            let diagonal = row_squares(Mat::from_fn(rows, draws, |i, j| sums[j][i]).as_ref());
            Ok(mean_square(&without_each_row(&sums[draws], &diagonal, holdout)))
        };
        let (least, greatest) = whole.reach(count);
        let (low, high) = (least.max(0.0).ln().max(walls.0), greatest.ln().min(walls.1));
        let mut search = Search::new(&criterion, low, high, 0.0);
        let lowest = search.minimize_line(7)?;
        let at = lowest.point[0];
        let is_low = at < low + 0.05 && low > walls.0;
        let is_flat = is_low && criterion(&[at + 2f64.ln()])? < (1.0 + NEGLIGIBLE) * lowest.value;
        let is_settled = is_flat || !(is_low || (at > high - 0.05 && high < walls.1));
        best = Nearby { alpha: at.exp(), is_settled, evaluations: search.evaluations.len() };
        if is_settled || (is_low && !whole.serves(0.9 * least)) {
            break;
        }
    }
    Ok(best)
}
