//! Samples large enough for the cost models to choose, and mix, the linear-time engines.

use rayon::prelude::*;
use tsecon_core::base::data::Regressor;
use tsecon_core::local::bandwidth::scott_reference;
use tsecon_core::local::smooth::{Criterion, Engine, Kernel, LeftOut, Smoother, Spec};

use crate::assert_close;
use crate::designs::{Design, Shape};
use crate::engines::three_shapes;
use crate::plain::Plain;
use crate::smoother::{COMPACT, ENGINES, fit, gaussian, without_block};

/// At the ends of the first regressor, where sums cancel most, and at a few rows between.
fn compare_some_rows(shapes: &[Shape], rows: usize, spec: &Spec, multiple: f64) {
    let design = Design::draw(shapes, rows, 5);
    let data = design.observations();
    let mut by_x: Vec<usize> = (0..rows).collect();
    by_x.sort_by(|&a, &b| design.x[0][a].total_cmp(&design.x[0][b]));
    let chosen = [0, 30, rows / 7, rows / 2, rows - 10, rows - 1].map(|rank| by_x[rank]);
    let bandwidth: Vec<f64> =
        scott_reference(&data, spec.kernel).iter().map(|h| h * multiple).collect();
    let fitted = &fit(&Smoother::new(&data, spec.clone()).unwrap(), &bandwidth).values[0];
    let plain = Plain { kernel: spec.kernel, ..Plain::new(&design, spec.degree, &bandwidth) };
    let expected = chosen.map(|row| {
        plain.fit_at(&design.point(row), |other| spec.stamps.is_none() || other <= row).0
    });
    let what = format!("{shapes:?} {:?} {} {multiple}", spec.kernel, spec.degree);
    assert_close(&chosen.map(|row| fitted[row]), &expected, 1e-9, &what);
}

#[test]
fn crowded_boxes_match_plain_sums() {
    Shape::ALL.into_par_iter().enumerate().for_each(|(case, shape)| {
        let linear = Spec::new(1, Kernel::Gaussian);
        let one_sided = Spec { stamps: Some((0..10_000).collect()), ..linear.clone() };
        for (step, multiple) in [0.05, 1.0, 20.0].into_iter().enumerate() {
            compare_some_rows(&[shape], 30_000, &linear, multiple);
            compare_some_rows(&[shape], 10_000, &one_sided, multiple);
            let compact = Spec::new((case + step) % 3, COMPACT[(case + 2 * step) % 5]);
            compare_some_rows(&[shape], 10_000, &compact, multiple);
        }
    });
}

#[test]
fn crowded_grids_match_plain_sums() {
    (0..Shape::ALL.len()).into_par_iter().for_each(|first| {
        let (shapes, spec) = (three_shapes(first), Spec::new(1, Kernel::Gaussian));
        for multiple in [0.1, 0.7, 20.0] {
            compare_some_rows(&shapes[..2], 5000, &spec, multiple);
        }
        compare_some_rows(&shapes, 4000, &spec, [2.0, 7.0, 20.0][first % 3]);
    });
}

/// The direct engine is held to plain sums elsewhere, and is quick enough to check every row.
#[test]
fn criteria_from_the_chosen_engines_match_direct_sums() {
    (0..Shape::ALL.len()).into_par_iter().for_each(|first| {
        let shapes = three_shapes(first);
        for (axes, block, multiple) in [(1, 150, 0.3), (1, 150, 20.0), (2, 0, 0.5), (2, 9, 2.0)] {
            let data = Design::draw(&shapes[..axes], 2500, 8).observations();
            let data = data.with_units(&[300, 1, 2199]).unwrap();
            let bandwidth: Vec<f64> =
                scott_reference(&data, Kernel::Gaussian).iter().map(|h| h * multiple).collect();
            let [chosen, direct] = [Engine::Fastest, Engine::Direct].map(|engine| {
                let smoother = gaussian(&data, 1).with_engine(engine);
                smoother
                    .criterion(Criterion::CrossValidation(LeftOut::Block(block)), &bandwidth)
                    .unwrap()
            });
            assert_close(
                &[chosen / direct],
                &[1.0],
                1e-10,
                &format!("{shapes:?} {axes} {multiple}"),
            );
        }
    });
}

#[test]
fn cells_of_discrete_regressors_match_direct_sums() {
    for (axes, kernel) in [
        (0, Kernel::Gaussian),
        (1, Kernel::Gaussian),
        (1, Kernel::Triangular),
        (2, Kernel::Gaussian),
    ] {
        let shapes = [Shape::Tied, Shape::Tied, Shape::Normal, Shape::Skewed];
        let kinds = [
            Regressor::Categorical { levels: 5 },
            Regressor::Ordered,
            Regressor::Continuous,
            Regressor::Continuous,
        ];
        let data = Design::draw(&shapes[..axes + 2], 200, 4).observations();
        let data = data.with_regressors(kinds[..axes + 2].to_vec()).unwrap();
        for (bandwidth, block, stamps) in [
            ([0.3, 0.6, 0.7, 4.0], 0, None),
            ([0.0, 1.0, 0.9, 9.0], 4, None),
            ([0.5, 0.2, 1.5, 9.0], 0, Some((0..200).collect())),
        ] {
            let (spec, bandwidth) =
                (Spec { stamps, ..Spec::new(1, kernel) }, &bandwidth[..axes + 2]);
            let [direct, by_cell] = ENGINES.map(|engine| {
                let smoother = Smoother::new(&data, spec.clone()).unwrap().with_engine(engine);
                let mut values = fit(&smoother, bandwidth).values.remove(0);
                values.push(smoother.criterion(without_block(block), bandwidth).unwrap());
                values
            });
            assert_close(&by_cell, &direct, 1e-9, &format!("{kernel:?} {bandwidth:?}"));
        }
    }
}

#[test]
fn the_number_of_threads_changes_no_bit() {
    for (shapes, rows) in [
        (&[Shape::Skewed][..], 50_000),
        (&[Shape::Normal, Shape::Tied], 700),
        (&[Shape::Skewed, Shape::Normal], 5000),
    ] {
        let data = Design::draw(shapes, rows, 1).observations();
        let results = [1, 2, 5].map(|threads| {
            rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
                let (smoother, bandwidth) = (gaussian(&data, 1), vec![0.5; shapes.len()]);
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
