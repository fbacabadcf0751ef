use rayon::prelude::*;
use tsecon_core::bandwidth::scott_reference;
use tsecon_core::context::Context;
use tsecon_core::data::Columns;
use tsecon_core::error::Error;
use tsecon_core::simd::Width;
use tsecon_core::smooth::{Engine, Kind, Smoother};

use crate::assert_close;
use crate::designs::{Design, Random, Shape};
use crate::plain::Plain;

const KINDS: [Kind; 2] = [Kind::NadarayaWatson, Kind::LocalLinear];
const ACROSS_THE_SEARCH_RANGE: [f64; 7] = [0.05, 0.13, 0.4, 1.0, 2.7, 7.0, 20.0];
const BLOCK: usize = 6;

/// Fits, predictions, df and both criteria, from each engine at each vector width.
fn compare_with_plain(
    design: &Design,
    kind: Kind,
    bandwidth: &[f64],
    engines: &[Engine],
    label: &str,
) {
    let plain = Plain { design, kind, bandwidth };
    let (fitted, df) = plain.fit();
    let criteria = [0, BLOCK].map(|block| (block, plain.criterion(|i, j| i.abs_diff(j) > block)));
    // From right beside a training row to far beyond the reach of any weight.
    let mut random = Random::new(99);
    let mut scatter = |row: usize, h: f64| h * random.normal() * [0.1, 1.0, 4.0, 30.0][row % 4];
    let near = |(column, &h): (&Vec<f64>, &f64)| {
        (0..60).map(|row| column[row] + scatter(row, h)).collect()
    };
    let new_rows = Design { x: design.x.iter().zip(bandwidth).map(near).collect(), y: Vec::new() };
    let predicted: Vec<f64> = (0..60).map(|row| plain.predict(&new_rows.point(row))).collect();

    let data = design.observations();
    for width in Width::all() {
        let context = Context::with_width(width);
        for (&engine, &(block, criterion)) in
            engines.iter().flat_map(|e| criteria.iter().map(move |c| (e, c)))
        {
            let what =
                format!("{label} {kind:?} {engine:?} {width:?} h {bandwidth:?} block {block}");
            let smoother = Smoother::new(&data, kind, block, &context).unwrap().with_engine(engine);
            let ratio = smoother.criterion(bandwidth).unwrap() / criterion;
            assert_close(&[ratio], &[1.0], 1e-9, &format!("criterion {what}"));
            let fit = smoother.fit(bandwidth).unwrap();
            assert_close(&fit.0.values, &fitted, 1e-9, &format!("fitted {what}"));
            assert_close(&[fit.1], &[df], 1e-9, &format!("df {what}"));
            let prediction = smoother.predict(bandwidth, &new_rows.columns()).unwrap();
            assert_close(&prediction.values, &predicted, 1e-9, &format!("predicted {what}"));
        }
    }
}

fn compare_across_the_search_range(shapes: &[Shape], rows: usize, seed: u64, engines: &[Engine]) {
    let design = Design::draw(shapes, rows, seed);
    let reference = scott_reference(&design.columns());
    for step in 0..ACROSS_THE_SEARCH_RANGE.len() {
        // Odd seeds give each column its own multiple.
        let multiple =
            |axis: usize| ACROSS_THE_SEARCH_RANGE[(step + 3 * axis * (seed as usize % 2)) % 7];
        let bandwidth: Vec<f64> =
            reference.iter().enumerate().map(|(axis, h)| h * multiple(axis)).collect();
        for kind in KINDS {
            compare_with_plain(
                &design,
                kind,
                &bandwidth,
                engines,
                &format!("{shapes:?} seed {seed}"),
            );
        }
    }
}

#[test]
fn one_regressor_matches_plain_sums() {
    Shape::ALL.into_par_iter().for_each(|shape| {
        for (seed, rows) in [(0, 61), (1, 150), (2, 333)] {
            compare_across_the_search_range(
                &[shape],
                rows,
                seed,
                &[Engine::Direct, Engine::Series],
            );
        }
    });
}

#[test]
fn two_and_three_regressors_match_plain_sums() {
    (0..Shape::ALL.len()).into_par_iter().for_each(|first| {
        let shapes = [0, 2, 4].map(|offset| Shape::ALL[(first + offset) % Shape::ALL.len()]);
        for seed in 0..2 {
            compare_across_the_search_range(&shapes[..2], 131, seed, &[Engine::Fastest]);
            compare_across_the_search_range(&shapes, 110, seed, &[Engine::Fastest]);
        }
    });
}

#[test]
fn crowded_boxes_match_plain_sums() {
    Shape::ALL.into_par_iter().for_each(|shape| {
        let design = Design::draw(&[shape], 30_000, 5);
        let (data, context) = (design.observations(), Context::default());
        let smoother = Smoother::new(&data, Kind::LocalLinear, 0, &context).unwrap();
        let mut by_x: Vec<usize> = (0..30_000).collect();
        by_x.sort_by(|&a, &b| design.x[0][a].total_cmp(&design.x[0][b]));
        let rows = [0, 1, 30, 4095, 15_000, 29_000, 29_990, 29_999].map(|rank| by_x[rank]);
        for multiple in [0.05, 1.0, 20.0] {
            let bandwidth = &[multiple * scott_reference(&design.columns())[0]];
            let fitted = smoother.fit(bandwidth).unwrap().0.values;
            let plain = Plain { design: &design, kind: Kind::LocalLinear, bandwidth };
            let expected = rows.map(|row| plain.fit_at(&design.point(row), |_| true).0);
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
fn blocks_stay_inside_their_unit() {
    let design = Design::draw(&[Shape::Persistent], 120, 3);
    let (data, context) =
        (design.observations().with_units(&[40, 3, 77]).unwrap(), Context::default());
    let unit = |row: usize| usize::from(row >= 40) + usize::from(row >= 43);
    let plain = Plain { design: &design, kind: Kind::LocalLinear, bandwidth: &[0.4] };
    let expected = plain.criterion(|i, j| unit(i) != unit(j) || i.abs_diff(j) > BLOCK);
    for engine in [Engine::Direct, Engine::Series] {
        let smoother =
            Smoother::new(&data, Kind::LocalLinear, BLOCK, &context).unwrap().with_engine(engine);
        assert_close(&[smoother.criterion(&[0.4]).unwrap()], &[expected], 1e-10, "criterion");
    }
}

#[test]
fn the_number_of_threads_changes_no_bit() {
    for (shapes, rows) in [(&[Shape::Skewed][..], 50_000), (&[Shape::Normal, Shape::Tied], 700)] {
        let (data, context) = (Design::draw(shapes, rows, 1).observations(), Context::default());
        let results = [1, 2, 5].map(|threads| {
            rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
                let smoother = Smoother::new(&data, Kind::LocalLinear, 3, &context).unwrap();
                let bandwidth = vec![0.5; shapes.len()];
                let (fitted, df) = smoother.fit(&bandwidth).unwrap();
                (fitted.values, df, smoother.criterion(&bandwidth).unwrap())
            })
        });
        assert!(results[0] == results[1] && results[0] == results[2]);
    }
}

#[test]
fn a_collinear_regressor_keeps_the_slope_that_the_data_determine() {
    let mut design = Design::draw(&[Shape::Uniform], 90, 4);
    let expected =
        Plain { design: &design, kind: Kind::LocalLinear, bandwidth: &[0.5 / 2f64.sqrt()] }.fit().0;
    design.x.push(design.x[0].iter().map(|x| 3.0 * x + 1.0).collect());
    let (data, context) = (design.observations(), Context::default());
    let smoother = Smoother::new(&data, Kind::LocalLinear, 0, &context).unwrap();
    assert_close(&smoother.fit(&[0.5, 1.5]).unwrap().0.values, &expected, 1e-9, "fitted");
}

#[test]
fn an_isolated_row_is_predicted_by_its_nearest_neighbour() {
    let design =
        Design { x: vec![vec![0.0, 0.0, 1.0, 1.0, 1e6]], y: vec![1.0, 1.0, 3.0, 3.0, 7.0] };
    let (data, context) = (design.observations(), Context::default());
    for kind in KINDS {
        let criterion =
            Smoother::new(&data, kind, 0, &context).unwrap().criterion(&[0.01]).unwrap();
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
    for (kind, slope, terms) in [(Kind::NadarayaWatson, 0.0, 1.0), (Kind::LocalLinear, slope, 2.0)]
    {
        let global: Vec<f64> = x.iter().map(|x| y_mean + slope * (x - x_mean)).collect();
        for engine in [Engine::Direct, Engine::Series] {
            let smoother = Smoother::new(&data, kind, 0, &context).unwrap().with_engine(engine);
            for (h, expected, df) in
                [(1e4, &global, terms), (1e300, &global, terms), (1e-3, y, 80.0), (1e-300, y, 80.0)]
            {
                let fit = smoother.fit(&[h]).unwrap();
                assert_close(&fit.0.values, expected, 1e-6, &format!("{kind:?} {h:e}"));
                assert_close(&[fit.1], &[df], 1e-6, "df");
                assert!(smoother.criterion(&[h]).unwrap().is_finite());
            }
        }
    }
}

#[test]
fn extrapolation_means_outside_the_range_or_far_from_every_row() {
    let design = Design { x: vec![vec![0.0, 1.0, 2.0, 12.0]], y: vec![0.0, 1.0, 0.0, 1.0] };
    let (data, context) = (design.observations(), Context::default());
    let smoother = Smoother::new(&data, Kind::LocalLinear, 0, &context).unwrap();
    let new_rows = Columns::new(vec![vec![7.0, -0.1, 5.9, 12.0, 6.1, 1e9]]).unwrap();
    let predicted = smoother.predict(&[1.0], &new_rows).unwrap();
    assert_eq!(predicted.extrapolated, [true, true, false, false, true, true]);
    assert_eq!(predicted.values.iter().position(|value| value.is_nan()), Some(5));
}

#[test]
fn too_few_rows_state_the_exact_minimum() {
    let (data, context) =
        (Design::draw(&[Shape::Normal; 2], 3, 0).observations(), Context::default());
    let error = |kind, block| Smoother::new(&data, kind, block, &context).err();
    assert_eq!(error(Kind::LocalLinear, 0), Some(Error::InsufficientData { rows: 3, required: 4 }));
    assert_eq!(
        error(Kind::NadarayaWatson, 2),
        Some(Error::InsufficientData { rows: 3, required: 6 })
    );
    assert_eq!(error(Kind::NadarayaWatson, 0), None);
}

#[test]
fn a_cancelled_job_stops() {
    let (data, context) =
        (Design::draw(&[Shape::Normal], 50, 0).observations(), Context::default());
    context.cancel();
    let smoother = Smoother::new(&data, Kind::LocalLinear, 0, &context).unwrap();
    assert_eq!(smoother.criterion(&[1.0]), Err(Error::Cancelled));
}
