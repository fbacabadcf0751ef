//! The spectra that the errors and a slow mean may have, and their prior probabilities.
//!
//! The grids are fine enough that neighbours differ by less than the data can show. The priors
//! are from sweeps over `benchmarks/bandwidths.py` and `benchmarks/coverage_of_series.py`.

use super::spectrum::Bands;

/// A series cannot tell errors that remember more than this share of it from a trend.
const LONGEST_MEMORY: f64 = 0.2;
/// But even a short one may have a root of 0.975.
const LEAST_LONGEST_MEMORY: f64 = 40.0;
/// The mean has at most one half-wave in this many rows, but a short series may have a few more.
const ROWS_PER_WAVE: f64 = 8.0;
const FEW_WAVES: f64 = 16.0;

/// The prior probability that the mean is a straight line.
const LINE_ALONE: f64 = 0.05;

pub(super) struct Errors {
    /// By band, in any unit.
    pub spectrum: Vec<f64>,
    pub prior: f64,
}

/// White noise comes first.
pub(super) fn errors(bands: &Bands) -> Vec<Errors> {
    let longest = (LONGEST_MEMORY * bands.length as f64).max(LEAST_LONGEST_MEMORY);
    let memories = [1.2, 1.45, 1.8, 2.3].into_iter().chain(geometric(3.0, longest, 1.6));
    let roots: Vec<f64> = memories.map(|memory| 1.0 - 1.0 / memory).collect();
    // The squared gain of a first difference, in which near-unit roots lose no digits.
    let steps: Vec<f64> =
        (0..bands.len()).map(|band| (2.0 * (bands.frequency(band) / 2.0).sin()).powi(2)).collect();
    let of = |density: &dyn Fn(f64) -> f64| steps.iter().map(|&step| density(step)).collect();
    let first_order =
        |root: f64, step: f64| (1.0 - root * root) / ((1.0 - root).powi(2) + root * step);

    let with_noise = |&root: &f64| {
        [0.01, 0.04, 0.15, 0.4, 1.0, 3.0].map(|noise| of(&|step| first_order(root, step) + noise))
    };
    let second_order = |&root: &f64| {
        [-0.8, -0.6, -0.4, -0.2].map(|second: f64| {
            let (first, gap) = (root * (1.0 - second), (1.0 - root) * (1.0 - second));
            of(&|step| {
                1.0 / (gap * gap + (first * (1.0 - second) + 4.0 * second) * step
                    - second * step * step)
            })
        })
    };
    let all_roots = [-0.8, -0.6, -0.4, -0.2].iter().chain(&roots);
    let families: [(f64, Vec<Vec<f64>>); 5] = [
        (0.45, vec![of(&|_| 1.0)]),
        (0.15, all_roots.map(|&root| of(&|step| first_order(root, step))).collect()),
        (0.1, roots[3..].iter().flat_map(with_noise).collect()),
        (0.1, roots[2..].iter().flat_map(second_order).collect()),
        // Fractional integration, of these orders.
        (0.2, [0.1, 0.2, 0.3, 0.4, 0.48].map(|d| of(&|step| step.powf(-d))).into()),
    ];
    let members = |(prior, spectra): (f64, Vec<Vec<f64>>)| {
        let prior = prior / spectra.len() as f64;
        spectra.into_iter().map(move |spectrum| Errors { spectrum, prior })
    };
    families.into_iter().flat_map(members).collect()
}

pub(super) struct Mean {
    /// The band at which it is about as strong as the errors.
    pub knot: usize,
    /// By band, its power over that of the errors at the knot.
    pub shape: Vec<f64>,
    pub prior: f64,
}

impl Mean {
    /// Nothing but the straight line, if there is one.
    pub fn none(bands: &Bands, prior: f64) -> Self {
        Self { knot: 0, shape: vec![0.0; bands.len()], prior }
    }
}

/// A mean either fades like a smoothing spline, or is a few waves of like size with none beyond.
pub(super) fn means(bands: &Bands) -> Vec<Mean> {
    let rows = bands.length as f64;
    let highest = (rows / ROWS_PER_WAVE).max((rows / 3.0).clamp(2.0, FEW_WAVES));
    let knots: Vec<f64> = geometric(1.5, highest, 1.35).collect();
    let total: f64 = knots.iter().map(|knot| knot.sqrt().recip()).sum();
    let shapes = [(6, 1e12), (16, 10.0), (16, 60.0), (16, 1000.0)];
    let at_knot = |&knot: &f64| {
        shapes.map(|(slope, height)| Mean {
            knot: bands.waves.partition_point(|&waves| waves < knot).min(bands.len() - 1),
            shape: bands
                .waves
                .iter()
                .map(|k| 1.0 / ((k / knot).powi(slope) + 1.0 / height))
                .collect(),
            prior: (1.0 - LINE_ALONE) * knot.sqrt().recip() / total / shapes.len() as f64,
        })
    };
    [Mean::none(bands, LINE_ALONE)].into_iter().chain(knots.iter().flat_map(at_knot)).collect()
}

/// From `low` to `high`, by steps of at most `ratio`.
fn geometric(low: f64, high: f64, ratio: f64) -> impl Iterator<Item = f64> {
    let steps = (high / low).log(ratio).ceil().max(1.0);
    (0..=steps as usize).map(move |step| low * (high / low).powf(step as f64 / steps))
}
