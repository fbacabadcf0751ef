//! Finds the short stretches of a residual series whose slow part is far louder than elsewhere.
//!
//! A jump, a spike or a burst of oscillation in the mean has the spectrum of persistent errors. But
//! its power is all in one place, while that of the errors is everywhere.

/// In standard deviations, as a median gives them.
const LOUD: f64 = 4.0;
/// The median of |z| for a standard normal z.
const MEDIAN_SIZE: f64 = 0.6745;
/// A series must hold this many independent sums of a width.
const FEWEST_SUMS: usize = 16;
/// In periods from a burst: where the weights leave 0, and where they reach 1.
const FADE: (f64, f64) = (0.25, 0.75);
const LEAST_SHARE_KEPT: f64 = 0.3;

/// Weights that fade the bursts out, or `None` if there are none, or little else. The residuals
/// hold no wave of more than `period` rows.
pub(super) fn fade_out(series: &[f64], period: usize) -> Option<Vec<f64>> {
    let (rows, mut distances) = (series.len(), bursts(series, period)?);
    for row in 1..rows {
        distances[row] = distances[row].min(distances[row - 1] + 1.0);
    }
    for row in (1..rows).rev() {
        distances[row - 1] = distances[row - 1].min(distances[row] + 1.0);
    }
    let weight = |distance: &f64| {
        let along = ((distance / period as f64 - FADE.0) / (FADE.1 - FADE.0)).clamp(0.0, 1.0);
        along * along * (3.0 - 2.0 * along)
    };
    let weights: Vec<f64> = distances.iter().map(weight).collect();
    (super::dot(&weights, &weights) > LEAST_SHARE_KEPT * rows as f64).then_some(weights)
}

/// Zero in each burst, and infinity elsewhere.
fn bursts(series: &[f64], period: usize) -> Option<Vec<f64>> {
    let (rows, widest) = (series.len(), (period / 3).min(series.len() / FEWEST_SUMS));
    let series = (widest >= 2).then(|| levelled(series))?;
    let mut marks = vec![f64::INFINITY; rows];
    for width in (1..=widest.ilog2()).map(|doublings| 1 << doublings) {
        let sizes = moving_sums(&series, width);
        // The median of few sums may be much too small.
        let loud = (LOUD + 20.0 * width as f64 / rows as f64) * median(&sizes) / MEDIAN_SIZE;
        for start in (0..sizes.len()).filter(|&start| sizes[start] > loud) {
            marks[start..start + width].fill(0.0);
        }
    }
    marks.contains(&0.0).then_some(marks)
}

/// Turns down the stretches whose steps from row to row are large too: there the errors are loud.
fn levelled(series: &[f64]) -> Vec<f64> {
    const LENGTH: usize = 8;
    let steps: Vec<f64> = series.windows(2).map(|pair| (pair[1] - pair[0]).abs()).collect();
    let (usual, mut levelled) = (median(&steps), series.to_vec());
    for (index, values) in levelled.chunks_mut(LENGTH).enumerate() {
        let around = index.saturating_sub(2) * LENGTH..steps.len().min((index + 3) * LENGTH);
        let factor = (usual / median(&steps[around])).min(1.0);
        values.iter_mut().for_each(|value| *value *= factor);
    }
    levelled
}

/// In absolute value.
fn moving_sums(series: &[f64], width: usize) -> Vec<f64> {
    let mut sum: f64 = series[..width - 1].iter().sum();
    let slide = |(entering, leaving): (&f64, &f64)| {
        let whole = sum + entering;
        sum = whole - leaving;
        whole.abs()
    };
    series[width - 1..].iter().zip(series).map(slide).collect()
}

/// Of at most a few thousand evenly spread values.
fn median(values: &[f64]) -> f64 {
    let mut some: Vec<f64> = values.iter().step_by(values.len().div_ceil(2048)).copied().collect();
    let middle = some.len() / 2;
    *some.select_nth_unstable_by(middle, f64::total_cmp).1
}
