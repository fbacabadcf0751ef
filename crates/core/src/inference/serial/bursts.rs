//! Tells a jump or a spike in the mean from persistent errors. Both have the same spectrum, but
//! the power of the first is all in one place.

use super::spectrum::{Bands, between};
use crate::base::data::mean;

/// The median of a chi-squared variable with one degree of freedom.
const MEDIAN_SQUARE: f64 = 0.455;
/// A median needs this many sums that do not overlap.
const FEWEST_SUMS: usize = 12;
/// A second difference of sums of w rows responds most to this many half-waves in w rows.
const WAVES_PER_WIDTH: f64 = 0.7;

/// For each band, the share of its power that lies outside bursts. Bursts that show from row to
/// row as well are outliers or volatility, and belong to the errors.
pub(super) fn calm_shares(series: &[f64], bands: &Bands) -> Vec<f64> {
    let mut totals = vec![0.0; series.len() + 1];
    (0..series.len()).for_each(|row| totals[row + 1] = totals[row] + series[row]);
    let octaves = (0..(series.len() / FEWEST_SUMS).max(1).ilog2() + 1).rev();
    let at_octave = |octave: u32| {
        let waves = WAVES_PER_WIDTH * series.len() as f64 / f64::from(octave).exp2();
        // The widest fades in as the series grows.
        let room = series.len() as f64 / (FEWEST_SUMS << octave) as f64 - 1.0;
        (waves, calm_share(&totals, 1 << octave).powf(room.clamp(0.0, 1.0)))
    };
    let (waves, shares): (Vec<f64>, Vec<f64>) = octaves.map(at_octave).unzip();
    let finest = shares[shares.len() - 1];
    bands.waves.iter().map(|&own| (between(&waves, &shares, own) / finest).min(1.0)).collect()
}

/// The mean square of second differences of sums that their median implies, over the actual one.
/// The median of m sums may be too small by about 1/√m.
fn calm_share(totals: &[f64], width: usize) -> f64 {
    let rows = totals.len() - 1;
    let square = |start: usize| {
        let at = |step: usize| totals[start + step * width];
        (at(3) - 3.0 * at(2) + 3.0 * at(1) - at(0)).powi(2)
    };
    let squares: Vec<f64> =
        (0..=rows - 3 * width).step_by((width / 4).max(1)).map(square).collect();
    let mut some: Vec<f64> =
        squares.iter().step_by(squares.len().div_ceil(2048)).copied().collect();
    let middle = some.len() / 2;
    let usual = *some.select_nth_unstable_by(middle, f64::total_cmp).1 / MEDIAN_SQUARE;
    let share = usual * (1.0 + (width as f64 / rows as f64).sqrt()) / mean(&squares);
    // A series that mostly stands still has no usual size.
    if share > 1e-12 { share.min(1.0) } else { 1.0 }
}
