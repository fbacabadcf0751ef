use tsecon_core::base::data::{Columns, Observations};
use tsecon_core::base::error::Error;
use tsecon_core::base::job::Job;
use tsecon_core::base::simd::Width;
use tsecon_core::base::support::Reach::{Edge, Far, Inside};
use tsecon_core::local::smooth::{
    Criterion, Engine, Estimand, Fits, Kernel, LeftOut, Smoother, Spec,
};

use crate::assert_close;
use crate::designs::{Design, Shape};
use crate::plain::Plain;

pub const ENGINES: [Engine; 2] = [Engine::Direct, Engine::Linear];
pub const COMPACT: [Kernel; 5] = [
    Kernel::Epanechnikov,
    Kernel::Uniform,
    Kernel::Triangular,
    Kernel::Quartic,
    Kernel::FourthOrder,
];

pub fn gaussian(data: &Observations, degree: usize) -> Smoother {
    Smoother::new(data, Spec::new(degree, Kernel::Gaussian)).unwrap()
}

pub fn without_block(block: usize) -> Criterion {
    Criterion::CrossValidation(LeftOut::Block(block))
}

pub fn fit(smoother: &Smoother, bandwidth: &[f64]) -> Fits {
    smoother.fit(bandwidth, None, &[Estimand::Mean]).unwrap()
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
fn a_collinear_regressor_keeps_the_slope_that_the_data_determine() {
    let mut design = Design::draw(&[Shape::Uniform], 90, 4);
    let expected = Plain::new(&design, 1, &[0.5 / 2f64.sqrt()]).fit(|_, _| true).0;
    design.x.push(design.x[0].iter().map(|x| 3.0 * x + 1.0).collect());
    let data = design.observations();
    let slope = Estimand::Derivative { axis: 0, order: 1 };
    let own = gaussian(&data, 1).fit(&[0.5, 1.5], None, &[Estimand::Mean, slope]).unwrap();
    assert_close(&own.values[0], &expected, 1e-9, "fitted");
    assert!(own.values[1].iter().all(|slope| slope.is_nan()), "neither slope is determined alone");
}

#[test]
fn an_isolated_row_is_predicted_by_its_nearest_neighbour() {
    let design =
        Design { x: vec![vec![0.0, 0.0, 1.0, 1.0, 1e6]], y: vec![1.0, 1.0, 3.0, 3.0, 7.0] };
    let data = design.observations();
    for degree in 0..2 {
        let criterion = gaussian(&data, degree).criterion(without_block(0), &[0.01]).unwrap();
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
    let data = design.observations();
    for (degree, slope, terms) in [(0, 0.0, 1.0), (1, slope, 2.0)] {
        let global: Vec<f64> = x.iter().map(|x| y_mean + slope * (x - x_mean)).collect();
        for engine in ENGINES {
            let smoother = gaussian(&data, degree).with_engine(engine);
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
    let data = design.observations();
    let smoother = gaussian(&data, 1);
    let x = Columns::new(vec![vec![7.0, -0.1, 5.9, 12.0, 6.1, 1e9]]).unwrap();
    let rows = smoother.new_rows(&x, None).unwrap();
    assert_eq!(smoother.reach(&[1.0], &x, &rows).unwrap(), [Far, Edge, Inside, Inside, Far, Far]);
    let predicted = &smoother.fit(&[1.0], Some(&rows), &[Estimand::Mean]).unwrap().values[0];
    assert_eq!(predicted.iter().position(|value| value.is_nan()), Some(5));
}

#[test]
fn too_few_rows_state_the_exact_minimum() {
    let data = Design::draw(&[Shape::Normal; 2], 3, 0).observations();
    let too_few = |required| Some(Error::InsufficientData { rows: 3, required });
    assert_eq!(Smoother::new(&data, Spec::new(1, Kernel::Gaussian)).err(), too_few(4));
    assert_eq!(gaussian(&data, 0).require_rows_for(without_block(2)).err(), too_few(6));
    assert_eq!(gaussian(&data, 0).require_rows_for(without_block(0)), Ok(()));
}

#[test]
fn a_cancelled_job_stops() {
    let data = Design::draw(&[Shape::Normal], 50, 0).observations();
    let (smoother, job) = (gaussian(&data, 1), Job::new(Width::default()));
    let criterion = || smoother.criterion(without_block(0), &[1.0]);
    job.cancel();
    assert_eq!(job.threads(1).unwrap().install(criterion), Err(Error::Cancelled));
    assert!(criterion().is_ok(), "the smoother must outlive the job");
}
