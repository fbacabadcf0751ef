//! Bands under dependence, tallied side by side and interpolated, against those row by row.

use tsecon_core::base::data::{Arrangement, Observations};
use tsecon_core::inference::{ErrorKind, Examiner, Level};
use tsecon_core::local::bands::{BandRequest, Bands};
use tsecon_core::local::smooth::{Engine, Estimand, Kernel, Smoother, Spec};

use crate::designs::{Design, Random, Shape};

const WANTED: [Estimand; 2] = [Estimand::Mean, Estimand::Derivative { axis: 0, order: 1 }];

/// Twelve units, each a series whose errors have these two autoregressive factors.
fn panel(shapes: &[Shape], rows: usize, roots: [f64; 2]) -> (Observations, Vec<f64>) {
    let (mut design, mut random) = (Design::draw(shapes, rows, 4), Random::new(5));
    let mut errors = random.autoregression(rows, roots[0], 0.3);
    (1..rows).for_each(|row| errors[row] += roots[1] * errors[row - 1]);
    design.y.iter_mut().zip(&errors).for_each(|(y, error)| *y += error);
    let weights = (0..rows).map(|_| 0.5 + random.uniform()).collect();
    let periods = Vec::from_iter((0..rows).map(|row| row % (rows / 12)));
    let data = design.observations().with_weights(weights).unwrap();
    (data.with_units(&[rows / 12; 12]).unwrap().with_crossed(&periods).unwrap(), errors)
}

/// The largest gap in any column: in standard errors, or for an interval's ends in half its width.
/// `design` has the first rows, if not all.
fn gap(
    smoother: Smoother,
    bandwidth: &[f64],
    request: &BandRequest,
    design: Option<&Design>,
) -> f64 {
    let some = design.map(|own| smoother.new_rows(&own.columns(), None).unwrap());
    let columns = |engine, rows| {
        let bands = Bands::new(&smoother.clone().with_engine(engine), bandwidth, &WANTED, request);
        Vec::from_iter(bands.unwrap().at(rows).unwrap().into_iter().map(|own| own.into_columns("")))
    };
    let mut largest: f64 = 0.0;
    for (fast, slow) in
        columns(Engine::Fastest, None).iter().zip(columns(Engine::Direct, some.as_ref()))
    {
        for ((name, fast), (_, values)) in fast.iter().zip(&slow) {
            let unit = |row: usize| match name.as_str() {
                "se" => slow[0].1[row],
                "lower" | "upper" => (slow[4].1[row] - slow[3].1[row]) / 2.0,
                _ => slow[2].1[row],
            };
            for (row, (a, b)) in fast.iter().zip(values).enumerate() {
                assert_eq!(a.is_nan(), b.is_nan(), "{name}");
                largest = largest.max((a - b).abs() / unit(row));
            }
        }
    }
    largest
}

fn each_model(
    shapes: &[Shape],
    rows: usize,
    kernel: Kernel,
    width: f64,
    compared: usize,
    tolerance: f64,
) {
    let mut first = Design::draw(shapes, rows, 4);
    first.x.iter_mut().for_each(|column| column.truncate(compared));
    for (errors, arrangement, roots) in [
        (ErrorKind::Hac, Arrangement::Panel, [0.8, 0.0]),
        (ErrorKind::Hac, Arrangement::Panel, [0.7, 0.6]),
        (ErrorKind::Cluster, Arrangement::Panel, [0.9, 0.0]),
        (ErrorKind::Cluster, Arrangement::Clustered, [0.9, 0.0]),
        (ErrorKind::Panel, Arrangement::Panel, [0.5, 0.0]),
    ] {
        let (data, noise) = panel(shapes, rows, roots);
        let (data, bandwidth) = (data.with_arrangement(arrangement), vec![width; shapes.len()]);
        let process = Examiner::new(&data).errors(&noise, 0.0);
        let request = BandRequest {
            bias_bandwidth: &bandwidth,
            errors,
            process: Some(&process),
            level: Level::default(),
            uniform: false,
        };
        let smoother = Smoother::new(&data, Spec::new(1, kernel)).unwrap();
        let gap = gap(smoother, &bandwidth, &request, (compared < rows).then_some(&first));
        assert!(
            gap < tolerance,
            "{shapes:?} {kernel:?} {errors:?} {arrangement:?} {roots:?}: {gap:e}"
        );
    }
}

#[test]
fn small_samples_have_the_variances_of_plain_sums() {
    let shapes = [Shape::Normal, Shape::Time, Shape::Uniform];
    for axes in 1..=3 {
        each_model(&shapes[..axes], 240, Kernel::Gaussian, 0.5 * axes as f64, 240, 1e-6);
        each_model(&shapes[..axes], 240, Kernel::Epanechnikov, 1.5 * axes as f64, 240, 1e-6);
    }
}

#[test]
fn interpolated_standard_errors_have_three_digits() {
    for shape in [Shape::Uniform, Shape::Normal, Shape::Time] {
        each_model(&[shape], 6000, Kernel::Gaussian, 0.2, 150, 1e-3);
    }
    each_model(&[Shape::Uniform; 2], 6000, Kernel::Gaussian, 0.7, 100, 1e-3);
}
