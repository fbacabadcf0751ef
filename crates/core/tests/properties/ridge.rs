use faer::Mat;
use faer::linalg::solvers::Solve;
use tsecon_core::context::Context;
use tsecon_core::error::Error;
use tsecon_core::ridge::{Kernel, RandomFeatures, Ridge, RidgeFit};
use tsecon_core::simd::Width;

use crate::assert_close;
use crate::designs::{Design, Shape};

const RBF: Kernel = Kernel::Rbf { gamma: 0.4 };
const KERNELS: [Kernel; 4] = [
    RBF,
    Kernel::Laplacian { gamma: 0.3 },
    Kernel::Polynomial { gamma: 0.5, degree: 3, coef0: 1.0 },
    Kernel::Linear,
];

fn raw(kernel: Kernel, alpha: f64) -> Ridge {
    Ridge { kernel, alpha: Some(alpha), standardize: false, features: None }
}

fn fit(model: Ridge, design: &Design) -> Result<RidgeFit, Error> {
    model.fit(&design.observations(), Some(&design.columns()), &Context::default())
}

fn plain_kernel(kernel: Kernel, a: &[f64], b: &[f64]) -> f64 {
    let sum = |term: fn(f64, f64) -> f64| a.iter().zip(b).map(|(&a, &b)| term(a, b)).sum::<f64>();
    match kernel {
        Kernel::Rbf { gamma } => (-gamma * sum(|a, b| (a - b).powi(2))).exp(),
        Kernel::Laplacian { gamma } => (-gamma * sum(|a, b| (a - b).abs())).exp(),
        Kernel::Polynomial { gamma, degree, coef0 } => {
            (gamma * sum(|a, b| a * b) + coef0).powi(degree as i32)
        }
        Kernel::Linear => sum(|a, b| a * b),
    }
}

#[test]
fn the_dual_residual_is_zero_for_every_kernel_and_width() {
    let design = Design::draw(&[Shape::Normal; 3], 141, 0);
    for (kernel, width) in
        KERNELS.into_iter().flat_map(|k| Width::all().into_iter().map(move |w| (k, w)))
    {
        let context = Context::with_width(width);
        let result = raw(kernel, 0.7)
            .fit(&design.observations(), Some(&design.columns()), &context)
            .unwrap();
        let dual = &result.coefficients;
        let expansion = |i| {
            (0..141)
                .map(|j| plain_kernel(kernel, &design.point(i), &design.point(j)) * dual[j])
                .sum()
        };
        let fitted: Vec<f64> = (0..141).map(expansion).collect();
        let y: Vec<f64> = fitted.iter().zip(dual).map(|(fit, a)| fit + 0.7 * a).collect();
        assert_close(&y, &design.y, 1e-10, "dual residual");
        assert_close(&result.fitted.values, &fitted, 1e-10, "fitted");
        assert_close(&result.predicted.unwrap().values, &fitted, 1e-10, "predicted");
    }
}

#[test]
fn the_linear_kernel_is_ridge() {
    let design = Design::draw(&[Shape::Normal; 3], 200, 1);
    let x = Mat::from_fn(200, 3, |row, column| design.x[column][row]);
    let normal = x.transpose() * &x + 2.5 * Mat::<f64>::identity(3, 3);
    let hat = &x * normal.partial_piv_lu().solve(x.transpose());
    let expected: Vec<f64> = (&hat * faer::ColRef::from_slice(&design.y)).iter().copied().collect();
    let result = fit(raw(Kernel::Linear, 2.5), &design).unwrap();
    assert_close(&result.fitted.values, &expected, 1e-10, "fitted");
    assert_close(&[result.effective_df], &[hat.diagonal().column_vector().sum()], 1e-10, "df");
}

/// Exact, fewer features than rows, and more.
fn forms() -> [Ridge; 3] {
    [None, Some(15), Some(90)].map(|count| Ridge {
        features: count.map(|count| RandomFeatures { count, seed: 1 }),
        ..raw(RBF, 0.2)
    })
}

#[test]
fn the_criterion_is_the_error_of_refitting_without_each_row() {
    let design = Design::draw(&[Shape::Normal; 2], 40, 2);
    for model in forms() {
        let squared_error = |row: usize| {
            let mut rest = design.clone();
            rest.x.iter_mut().chain([&mut rest.y]).for_each(|column| _ = column.remove(row));
            let refit = model
                .fit(&rest.observations(), Some(&design.columns()), &Context::default())
                .unwrap();
            (design.y[row] - refit.predicted.unwrap().values[row]).powi(2)
        };
        let expected = (0..40).map(squared_error).sum::<f64>() / 40.0;
        assert_close(&[fit(model, &design).unwrap().criterion], &[expected], 1e-10, "criterion");
    }
}

#[test]
fn the_tuned_penalty_is_the_minimum_and_gives_the_same_fit_when_given() {
    let design = Design::draw(&[Shape::Normal; 2], 70, 3);
    for model in forms().into_iter().chain(KERNELS.map(|kernel| raw(kernel, 1.0))) {
        let tuned = fit(Ridge { alpha: None, ..model }, &design).unwrap();
        let at = |alpha: f64| fit(Ridge { alpha: Some(alpha), ..model }, &design).unwrap();
        let given = at(tuned.alpha);
        assert_close(&tuned.fitted.values, &given.fitted.values, 1e-8, "fitted");
        assert_close(
            &[tuned.criterion, tuned.effective_df],
            &[given.criterion, given.effective_df],
            1e-8,
            "summary",
        );
        for alpha in [1e-4, 1e-2, 1.0, 100.0, 0.95 * tuned.alpha, 1.05 * tuned.alpha] {
            assert!(tuned.criterion <= at(alpha).criterion * (1.0 + 1e-8), "{model:?} at {alpha}");
        }
    }
}

#[test]
fn random_features_are_seeded_and_converge_to_the_exact_fit() {
    let design = Design::draw(&[Shape::Normal; 3], 150, 4);
    let fitted =
        |features| fit(Ridge { features, ..raw(RBF, 0.5) }, &design).unwrap().fitted.values;
    let random = |count, seed| fitted(Some(RandomFeatures { count, seed }));
    assert_eq!(random(50, 1), random(50, 1));
    assert_ne!(random(50, 1), random(50, 1 + (1 << 32)));
    let exact = fitted(None);
    let distance = |count| {
        (random(count, 0).iter().zip(&exact).map(|(a, b)| (a - b).powi(2)).sum::<f64>() / 150.0)
            .sqrt()
    };
    let errors = [20, 200, 2000, 20_000].map(distance);
    assert!(errors.is_sorted_by(|a, b| a > b) && errors[3] < 0.01, "{errors:?}");
}

#[test]
fn zero_penalty_interpolates_unless_the_kernel_matrix_is_singular() {
    let mut design = Design::draw(&[Shape::Normal; 3], 30, 5);
    assert_close(
        &fit(raw(RBF, 0.0), &design).unwrap().predicted.unwrap().values,
        &design.y,
        1e-8,
        "interpolant",
    );
    assert_eq!(fit(raw(Kernel::Linear, 0.0), &design).err(), Some(Error::NotPositiveDefinite));
    for gap in [0.0, 1e-9] {
        design.x.iter_mut().for_each(|column| column[29] = column[4] + gap);
        assert_eq!(fit(raw(RBF, 0.0), &design).err(), Some(Error::NotPositiveDefinite));
    }
}

#[test]
fn a_job_beyond_memory_is_refused() {
    let result = fit(raw(RBF, 1.0), &Design::draw(&[Shape::Time], 2_000_000, 0));
    assert!(matches!(result, Err(Error::OutOfMemory { needed, .. }) if needed >= 3.2e13));
}
