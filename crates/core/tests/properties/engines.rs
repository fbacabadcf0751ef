//! Every engine at every vector width, against plain sums over small samples.

use rayon::prelude::*;
use tsecon_core::base::simd::Width;
use tsecon_core::local::bandwidth::scott_reference;
use tsecon_core::local::smooth::{Engine, Estimand, Kernel, Smoother, Spec};

use crate::designs::{Design, Random, Shape};
use crate::plain::Plain;
use crate::smoother::{COMPACT, ENGINES, fit, without_block};
use crate::{assert_close, at_width};

const ACROSS_THE_SEARCH_RANGE: [f64; 7] = [0.05, 0.13, 0.4, 1.0, 2.7, 7.0, 20.0];
const BLOCK: usize = 6;

/// Fits, predictions, df and both criteria, from each engine at each vector width.
fn compare_with_plain(plain: Plain, engines: &[Engine], tolerance: f64, label: &str) {
    let Plain { design, degree, kernel, bandwidth, weights } = plain;
    let (fitted, df) = plain.fit(|_, _| true);
    let criteria = [0, BLOCK].map(|block| (block, plain.criterion(|i, j| i.abs_diff(j) > block)));
    // From right beside a training row to far beyond the reach of any weight.
    let mut random = Random::new(99);
    let mut scatter = |row: usize, h: f64| h * random.normal() * [0.1, 1.0, 4.0, 30.0][row % 4];
    let near = |(column, &h): (&Vec<f64>, &f64)| {
        (0..60).map(|row| column[row] + scatter(row, h)).collect()
    };
    let new_rows = Design { x: design.x.iter().zip(bandwidth).map(near).collect(), y: Vec::new() };
    let predicted: Vec<f64> = (0..60).map(|row| plain.predict(&new_rows.point(row))).collect();

    let mut data = design.observations();
    if !weights.is_empty() {
        data = data.with_weights(weights.to_vec()).unwrap();
    }
    for (width, engine) in
        Width::all().into_iter().flat_map(|width| engines.iter().map(move |&e| (width, e)))
    {
        at_width(width, || {
            let check = |actual: &[f64], expected: &[f64], name: &str| {
                let what = format!(
                    "{name}, {label} {kernel:?} {degree} {engine:?} {width:?} {bandwidth:?}"
                );
                assert_close(actual, expected, tolerance, &what);
            };
            let smoother =
                Smoother::new(&data, Spec::new(degree, kernel)).unwrap().with_engine(engine);
            for (block, criterion) in criteria {
                let ratio =
                    smoother.criterion(without_block(block), bandwidth).unwrap() / criterion;
                check(&[ratio], &[1.0], &format!("criterion with block {block}"));
            }
            let own = fit(&smoother, bandwidth);
            check(&own.values[0], &fitted, "fitted");
            check(&[own.effective_df], &[df], "df");
            let rows = smoother.new_rows(&new_rows.columns(), None).unwrap();
            check(
                &smoother.fit(bandwidth, Some(&rows), &[Estimand::Mean]).unwrap().values[0],
                &predicted,
                "predicted",
            );
        });
    }
}

/// Odd seeds give each column its own multiple.
pub fn across_the_search_range(design: &Design, kernel: Kernel, seed: u64) -> Vec<Vec<f64>> {
    let reference = scott_reference(&design.observations(), kernel);
    let multiple = |step: usize, axis: usize| {
        ACROSS_THE_SEARCH_RANGE[(step + 3 * axis * (seed as usize % 2)) % 7]
    };
    (0..7)
        .map(|step| {
            reference.iter().enumerate().map(|(axis, h)| h * multiple(step, axis)).collect()
        })
        .collect()
}

fn compare_low_degrees(shapes: &[Shape], rows: usize, seed: u64) {
    let design = Design::draw(shapes, rows, seed);
    for bandwidth in across_the_search_range(&design, Kernel::Gaussian, seed) {
        for degree in 0..2 {
            compare_with_plain(
                Plain::new(&design, degree, &bandwidth),
                quick_engines(shapes.len()),
                1e-9,
                &format!("{shapes:?} {seed}"),
            );
        }
    }
}

/// On so few rows the grid is slow, so it has a shorter test of its own.
fn quick_engines(axes: usize) -> &'static [Engine] {
    if axes == 1 { &ENGINES } else { &[Engine::Direct] }
}

pub fn three_shapes(first: usize) -> [Shape; 3] {
    [0, 2, 4].map(|offset| Shape::ALL[(first + offset) % Shape::ALL.len()])
}

#[test]
fn one_regressor_matches_plain_sums() {
    Shape::ALL.into_par_iter().for_each(|shape| {
        for (seed, rows) in [(0, 61), (1, 150), (2, 260)] {
            compare_low_degrees(&[shape], rows, seed);
        }
    });
}

#[test]
fn two_and_three_regressors_match_plain_sums() {
    (0..Shape::ALL.len()).into_par_iter().for_each(|first| {
        compare_low_degrees(&three_shapes(first)[..2], 101, first as u64);
        compare_low_degrees(&three_shapes(first), 80, first as u64 + 1);
    });
}

#[test]
fn every_kernel_and_degree_matches_plain_sums_with_weights() {
    let kernels = [Kernel::Gaussian].into_iter().chain(COMPACT);
    let cases: Vec<_> = kernels
        .flat_map(|k| (0..4).flat_map(move |d| (1..4).map(move |axes| (k, d, axes))))
        .collect();
    cases.into_par_iter().enumerate().for_each(|(case, (kernel, degree, axes))| {
        let shapes = [
            Shape::Uniform,
            Shape::Normal,
            Shape::Persistent,
            Shape::Time,
            Shape::Normal,
            Shape::Uniform,
        ];
        let design = Design::draw(&shapes[case % 4..][..axes], 70, case as u64);
        let mut random = Random::new(case as u64);
        let weights: Vec<f64> = (0..70 * (case % 2)).map(|_| random.normal().exp()).collect();
        for bandwidth in &across_the_search_range(&design, kernel, 0)[3..5] {
            let plain =
                Plain { kernel, weights: &weights, ..Plain::new(&design, degree, bandwidth) };
            compare_with_plain(plain, quick_engines(axes), 1e-8, &format!("case {case}"));
        }
    });
}

#[test]
fn one_regressor_matches_plain_sums_for_the_whole_family() {
    Shape::ALL.into_par_iter().enumerate().for_each(|(seed, shape)| {
        let design = Design::draw(&[shape], 90, seed as u64);
        for (kernel, degree) in [
            (Kernel::Gaussian, 2),
            (Kernel::Gaussian, 3),
            (COMPACT[seed % 4], 1),
            (COMPACT[3 - seed % 4], 2),
        ] {
            for bandwidth in across_the_search_range(&design, kernel, 0) {
                let plain = Plain { kernel, ..Plain::new(&design, degree, &bandwidth) };
                compare_with_plain(plain, &ENGINES, 1e-8, &format!("{shape:?}"));
            }
        }
    });
}

#[test]
fn the_grid_matches_plain_sums() {
    (0..Shape::ALL.len()).into_par_iter().for_each(|first| {
        let (shapes, seed) = (three_shapes(first), first as u64);
        let check = |design: &Design, degree: usize, bandwidth: &[f64]| {
            let mut random = Random::new(seed);
            let weights: Vec<f64> = (0..64 * (first % 2)).map(|_| random.normal().exp()).collect();
            let plain = Plain { weights: &weights, ..Plain::new(design, degree, bandwidth) };
            let tolerance = if degree < 2 { 1e-9 } else { 1e-8 };
            compare_with_plain(plain, &[Engine::Linear], tolerance, &format!("{shapes:?}"));
        };
        let [two, three] = [2, 3].map(|axes| Design::draw(&shapes[..axes], 64, seed));
        for (step, bandwidth) in
            across_the_search_range(&two, Kernel::Gaussian, seed).iter().enumerate()
        {
            check(&two, [1, 0, 1, 2, 1, 3][(first + step) % 6], bandwidth);
        }
        check(&three, 1, &across_the_search_range(&three, Kernel::Gaussian, seed)[3 + first % 4]);
    });
}

#[test]
fn crowded_ties_match_plain_sums_at_high_degrees() {
    let design = Design::draw(&[Shape::Tied], 120, 2);
    let weights: Vec<f64> = (0..120).map(|row| 1.0 + f64::from(row % 7)).collect();
    let cases = [0.1, 0.14, 0.18, 0.24].map(|h| (Kernel::Gaussian, h));
    for (kernel, h) in cases.into_iter().chain([(Kernel::Quartic, 1.5), (Kernel::Uniform, 1.0)]) {
        for degree in [1, 3] {
            let bandwidth = [h];
            let plain =
                Plain { kernel, weights: &weights, ..Plain::new(&design, degree, &bandwidth) };
            compare_with_plain(plain, &ENGINES, 1e-9, "ties");
        }
    }
}
