use rayon::prelude::*;
use tsecon_core::bandwidth::scott_reference;
use tsecon_core::context::Context;
use tsecon_core::data::{Columns, Observations};
use tsecon_core::error::Error;
use tsecon_core::simd::Width;
use tsecon_core::smooth::{Criterion, Engine, Estimand, Fits, Kernel, LeftOut, Smoother, Spec};

use crate::assert_close;
use crate::designs::{Design, Random, Shape};
use crate::plain::Plain;

const ACROSS_THE_SEARCH_RANGE: [f64; 7] = [0.05, 0.13, 0.4, 1.0, 2.7, 7.0, 20.0];
const ENGINES: [Engine; 2] = [Engine::Direct, Engine::Linear];
const COMPACT: [Kernel; 5] = [
    Kernel::Epanechnikov,
    Kernel::Uniform,
    Kernel::Triangular,
    Kernel::Quartic,
    Kernel::FourthOrder,
];
const BLOCK: usize = 6;

pub fn gaussian<'a>(data: &'a Observations, degree: usize, context: &'a Context) -> Smoother<'a> {
    Smoother::new(data, Spec::new(degree, Kernel::Gaussian), context).unwrap()
}

pub fn without_block(block: usize) -> Criterion {
    Criterion::CrossValidation(LeftOut::Block(block))
}

fn fit(smoother: &Smoother, bandwidth: &[f64]) -> Fits {
    smoother.fit(bandwidth, None, &[Estimand::Mean]).unwrap()
}

/// Fits, predictions, df and both criteria, from each engine at each vector width.
fn compare_with_plain(plain: Plain, tolerance: f64, label: &str) {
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
    for (width, engine) in Width::all().into_iter().flat_map(|width| ENGINES.map(|e| (width, e))) {
        let context = Context::with_width(width);
        let check = |actual: &[f64], expected: &[f64], name: &str| {
            let what =
                format!("{name}, {label} {kernel:?} {degree} {engine:?} {width:?} {bandwidth:?}");
            assert_close(actual, expected, tolerance, &what);
        };
        let smoother =
            Smoother::new(&data, Spec::new(degree, kernel), &context).unwrap().with_engine(engine);
        for (block, criterion) in criteria {
            let ratio = smoother.criterion(without_block(block), bandwidth).unwrap() / criterion;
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
    }
}

/// Odd seeds give each column its own multiple.
fn across_the_search_range(design: &Design, kernel: Kernel, seed: u64) -> Vec<Vec<f64>> {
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
                1e-9,
                &format!("{shapes:?} {seed}"),
            );
        }
    }
}

fn three_shapes(first: usize) -> [Shape; 3] {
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
            compare_with_plain(plain, 1e-8, &format!("case {case}"));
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
                compare_with_plain(plain, 1e-8, &format!("{shape:?}"));
            }
        }
    });
}

#[test]
fn one_sided_fits_match_plain_sums() {
    for (seed, shapes) in [&[Shape::Time][..], &[Shape::Persistent], &[Shape::Normal, Shape::Time]]
        .into_iter()
        .enumerate()
    {
        let design = Design::draw(shapes, 100, seed as u64);
        let (data, context) = (design.observations(), Context::default());
        // Two rows share each time, as in a panel.
        let stamps: Vec<usize> = (0..100).map(|row| row % 50).collect();
        for (kernel, degree) in [(Kernel::Gaussian, 0), (Kernel::Gaussian, 1), (Kernel::Quartic, 1)]
        {
            for bandwidth in across_the_search_range(&design, kernel, 0) {
                let plain = Plain { kernel, ..Plain::new(&design, degree, &bandwidth) };
                let (fitted, df) = plain.fit(|i, j| i == j || stamps[j] < stamps[i]);
                for engine in ENGINES {
                    let spec = Spec { stamps: Some(stamps.clone()), ..Spec::new(degree, kernel) };
                    let own = fit(
                        &Smoother::new(&data, spec, &context).unwrap().with_engine(engine),
                        &bandwidth,
                    );
                    let what = format!("{shapes:?} {kernel:?} {degree} {engine:?} {bandwidth:?}");
                    assert_close(&own.values[0], &fitted, 1e-9, &what);
                    assert_close(&[own.effective_df], &[df], 1e-9, &what);
                }
            }
        }
    }
}

#[test]
fn crowded_boxes_match_plain_sums() {
    Shape::ALL.into_par_iter().for_each(|shape| {
        let design = Design::draw(&[shape], 30_000, 5);
        let (data, context) = (design.observations(), Context::default());
        let smoother = gaussian(&data, 1, &context);
        let mut by_x: Vec<usize> = (0..30_000).collect();
        by_x.sort_by(|&a, &b| design.x[0][a].total_cmp(&design.x[0][b]));
        let rows = [0, 1, 30, 4095, 15_000, 29_000, 29_990, 29_999].map(|rank| by_x[rank]);
        for multiple in [0.05, 1.0, 20.0] {
            let bandwidth = &[multiple * scott_reference(&data, Kernel::Gaussian)[0]];
            let fitted = &fit(&smoother, bandwidth).values[0];
            let expected = rows.map(|row| {
                Plain::new(&design, 1, bandwidth).fit_at(&design.point(row), |_| true).0
            });
            assert_close(
                &rows.map(|row| fitted[row]),
                &expected,
                1e-9,
                &format!("{shape:?} {multiple}"),
            );
        }
    });
}

#[test]
fn blocks_stay_inside_their_unit_and_clusters_go_whole() {
    let design = Design::draw(&[Shape::Persistent], 120, 3);
    let (data, context) =
        (design.observations().with_units(&[40, 3, 77]).unwrap(), Context::default());
    let unit = |row: usize| usize::from(row >= 40) + usize::from(row >= 43);
    let plain = Plain::new(&design, 1, &[0.4]);
    for (left_out, block) in [(LeftOut::Block(BLOCK), BLOCK), (LeftOut::Unit, 120)] {
        let expected = plain.criterion(|i, j| unit(i) != unit(j) || i.abs_diff(j) > block);
        for engine in ENGINES {
            let smoother = gaussian(&data, 1, &context).with_engine(engine);
            let criterion =
                smoother.criterion(Criterion::CrossValidation(left_out), &[0.4]).unwrap();
            assert_close(&[criterion], &[expected], 1e-10, "criterion");
        }
    }
}

#[test]
fn the_kernels_constants_are_their_integrals() {
    const STEPS: i32 = 400_000;
    let canonical = [0.7764, 1.7188, 1.3510, 1.8882, 2.0362, 2.0362];
    for (kernel, canonical) in [Kernel::Gaussian].into_iter().chain(COMPACT).zip(canonical) {
        let integral = |f: &dyn Fn(f64, f64) -> f64| {
            let middles =
                (0..STEPS).map(|step| 20.0 * (f64::from(step) + 0.5) / f64::from(STEPS) - 10.0);
            middles.map(|u| f(u, kernel.weight(u))).sum::<f64>() * 20.0 / f64::from(STEPS)
        };
        let area = integral(&|_, k| k);
        let measured = [integral(&|u, k| u * u * k / area), integral(&|_, k| (k / area).powi(2))];
        assert_close(
            &<[f64; 2]>::from(kernel.variance_and_roughness()),
            &measured,
            1e-8,
            &format!("{kernel:?}"),
        );
        assert_close(&[kernel.canonical_bandwidth()], &[canonical], 5e-5, &format!("{kernel:?}"));
    }
}

#[test]
fn the_number_of_threads_changes_no_bit() {
    for (shapes, rows) in [(&[Shape::Skewed][..], 50_000), (&[Shape::Normal, Shape::Tied], 700)] {
        let (data, context) = (Design::draw(shapes, rows, 1).observations(), Context::default());
        let results = [1, 2, 5].map(|threads| {
            rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
                let (smoother, bandwidth) = (gaussian(&data, 1, &context), vec![0.5; shapes.len()]);
                let own = fit(&smoother, &bandwidth);
                (
                    own.values,
                    own.effective_df,
                    smoother.criterion(without_block(3), &bandwidth).unwrap(),
                )
            })
        });
        assert!(results[0] == results[1] && results[0] == results[2]);
    }
}

#[test]
fn a_collinear_regressor_keeps_the_slope_that_the_data_determine() {
    let mut design = Design::draw(&[Shape::Uniform], 90, 4);
    let expected = Plain::new(&design, 1, &[0.5 / 2f64.sqrt()]).fit(|_, _| true).0;
    design.x.push(design.x[0].iter().map(|x| 3.0 * x + 1.0).collect());
    let (data, context) = (design.observations(), Context::default());
    let slope = Estimand::Derivative { axis: 0, order: 1 };
    let own =
        gaussian(&data, 1, &context).fit(&[0.5, 1.5], None, &[Estimand::Mean, slope]).unwrap();
    assert_close(&own.values[0], &expected, 1e-9, "fitted");
    assert!(own.values[1].iter().all(|slope| slope.is_nan()), "neither slope is determined alone");
}

#[test]
fn an_isolated_row_is_predicted_by_its_nearest_neighbour() {
    let design =
        Design { x: vec![vec![0.0, 0.0, 1.0, 1.0, 1e6]], y: vec![1.0, 1.0, 3.0, 3.0, 7.0] };
    let (data, context) = (design.observations(), Context::default());
    for degree in 0..2 {
        let criterion =
            gaussian(&data, degree, &context).criterion(without_block(0), &[0.01]).unwrap();
        assert_close(&[criterion], &[16.0 / 5.0], 1e-12, "criterion");
    }
}

#[test]
fn extreme_bandwidths_give_the_global_fit_and_interpolation() {
    let design = Design::draw(&[Shape::Time], 80, 6);
    let (x, y) = (&design.x[0], &design.y);
    let (x_mean, y_mean) = (x.iter().sum::<f64>() / 80.0, y.iter().sum::<f64>() / 80.0);
    let covariance: f64 = x.iter().zip(y).map(|(x, y)| (x - x_mean) * y).sum();
    let slope = covariance / x.iter().map(|x| (x - x_mean).powi(2)).sum::<f64>();
    let (data, context) = (design.observations(), Context::default());
    for (degree, slope, terms) in [(0, 0.0, 1.0), (1, slope, 2.0)] {
        let global: Vec<f64> = x.iter().map(|x| y_mean + slope * (x - x_mean)).collect();
        for engine in ENGINES {
            let smoother = gaussian(&data, degree, &context).with_engine(engine);
            for (h, expected, df) in
                [(1e4, &global, terms), (1e300, &global, terms), (1e-3, y, 80.0), (1e-300, y, 80.0)]
            {
                let own = fit(&smoother, &[h]);
                assert_close(&own.values[0], expected, 1e-6, &format!("{degree} {h:e}"));
                assert_close(&[own.effective_df], &[df], 1e-6, "df");
                assert!(smoother.criterion(without_block(0), &[h]).unwrap().is_finite());
            }
        }
    }
}

#[test]
fn extrapolation_means_outside_the_range_or_far_from_every_row() {
    let design = Design { x: vec![vec![0.0, 1.0, 2.0, 12.0]], y: vec![0.0, 1.0, 0.0, 1.0] };
    let (data, context) = (design.observations(), Context::default());
    let smoother = gaussian(&data, 1, &context);
    let x = Columns::new(vec![vec![7.0, -0.1, 5.9, 12.0, 6.1, 1e9]]).unwrap();
    let rows = smoother.new_rows(&x, None).unwrap();
    assert_eq!(
        smoother.extrapolated(&[1.0], &x, &rows).unwrap(),
        [true, true, false, false, true, true]
    );
    let predicted = &smoother.fit(&[1.0], Some(&rows), &[Estimand::Mean]).unwrap().values[0];
    assert_eq!(predicted.iter().position(|value| value.is_nan()), Some(5));
}

#[test]
fn too_few_rows_state_the_exact_minimum() {
    let (data, context) =
        (Design::draw(&[Shape::Normal; 2], 3, 0).observations(), Context::default());
    let too_few = |required| Some(Error::InsufficientData { rows: 3, required });
    assert_eq!(Smoother::new(&data, Spec::new(1, Kernel::Gaussian), &context).err(), too_few(4));
    assert_eq!(gaussian(&data, 0, &context).require_rows_for(without_block(2)).err(), too_few(6));
    assert_eq!(gaussian(&data, 0, &context).require_rows_for(without_block(0)), Ok(()));
}

#[test]
fn a_cancelled_job_stops() {
    let (data, context) =
        (Design::draw(&[Shape::Normal], 50, 0).observations(), Context::default());
    context.cancel();
    assert_eq!(
        gaussian(&data, 1, &context).criterion(without_block(0), &[1.0]),
        Err(Error::Cancelled)
    );
}
