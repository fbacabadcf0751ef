use faer::Mat;
use faer::linalg::solvers::Solve;
use tsecon_core::base::data::{Arrangement, Observations};
use tsecon_core::base::error::Error;
use tsecon_core::base::simd::Width;
use tsecon_core::ridge::{Approximation, Holdout, Kernel, Ridge, SolverChoice};

use crate::designs::{Design, Shape};
use crate::{assert_close, at_width};

const RBF: Kernel = Kernel::Rbf { gamma: 0.4 };
const KERNELS: [Kernel; 4] = [
    RBF,
    Kernel::Laplacian { gamma: 0.3 },
    Kernel::Polynomial { gamma: 0.5, degree: 3, coef0: 1.0 },
    Kernel::Linear,
];

fn raw(kernel: Kernel, alpha: f64) -> Ridge {
    Ridge { alpha: Some(alpha), standardize: false, ..Ridge::new(kernel) }
}

fn fourier(count: usize, seed: u64) -> Option<Approximation> {
    Some(Approximation::Fourier { count, seed })
}

struct Summary {
    fitted: Vec<f64>,
    /// At the rows of the design.
    predicted: Vec<f64>,
    coefficients: Vec<f64>,
    alpha: f64,
    effective_df: f64,
    criterion: f64,
}

fn fit_on(
    model: Ridge,
    data: &Observations,
    design: &Design,
    width: Width,
) -> Result<Summary, Error> {
    let fit = at_width(width, || model.fit(data))?;
    Ok(Summary {
        predicted: at_width(width, || fit.function.predict(&design.columns()))?.values,
        coefficients: fit.coefficients(),
        alpha: fit.tuning.alpha,
        effective_df: fit.tuning.effective_df,
        criterion: fit.tuning.criterion,
        fitted: fit.fitted.values,
    })
}

fn fit(model: Ridge, design: &Design) -> Result<Summary, Error> {
    fit_on(model, &design.observations(), design, Width::default())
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
fn the_dual_residual_is_zero_for_every_kernel_solver_and_width() {
    let design = Design::draw(&[Shape::Normal; 3], 531, 0);
    for kernel in KERNELS {
        let entry = |i, j| plain_kernel(kernel, &design.point(i), &design.point(j));
        let matrix = Mat::from_fn(531, 531, entry);
        for solver in [SolverChoice::Auto, SolverChoice::Iterative] {
            for width in Width::all() {
                let model = Ridge { solver, ..raw(kernel, 0.7) };
                let result = fit_on(model, &design.observations(), &design, width).unwrap();
                let dual = &result.coefficients;
                let fitted: Vec<f64> =
                    (&matrix * faer::ColRef::from_slice(dual)).iter().copied().collect();
                let y: Vec<f64> = fitted.iter().zip(dual).map(|(fit, a)| fit + 0.7 * a).collect();
                assert_close(&y, &design.y, 1e-9, "dual residual");
                assert_close(&result.fitted, &fitted, 1e-9, "fitted");
                assert_close(&result.predicted, &fitted, 1e-9, "predicted");
            }
        }
    }
}

#[test]
fn a_single_random_feature_is_a_sinusoid_at_every_width() {
    let design = Design::draw(&[Shape::Time], 203, 0);
    let model = Ridge { approximation: fourier(1, 2), ..raw(Kernel::Rbf { gamma: 300.0 }, 1.0) };
    for width in Width::all() {
        let result = fit_on(model, &design.observations(), &design, width).unwrap();
        let wave: Vec<f64> = result.predicted.iter().map(|f| f / result.coefficients[0]).collect();
        // At even steps of d, f(t)² - f(t - d) f(t + d) = (amplitude sin d)².
        let cosine = (wave[0] + wave[2]) / (2.0 * wave[1]);
        let squares: Vec<f64> = wave.windows(3).map(|f| f[1] * f[1] - f[0] * f[2]).collect();
        assert!(cosine < 0.99);
        assert_close(&squares, &[2.0 * (1.0 - cosine * cosine); 201], 1e-12, "sinusoid");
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
    assert_close(&result.fitted, &expected, 1e-10, "fitted");
    assert_close(&[result.effective_df], &[hat.diagonal().column_vector().sum()], 1e-10, "df");
}

/// Exact, fewer features than rows, and more.
fn forms() -> [Ridge; 3] {
    [None, fourier(15, 1), fourier(150, 1)]
        .map(|approximation| Ridge { approximation, ..raw(RBF, 0.2) })
}

#[test]
fn the_criterion_is_the_error_of_refitting_without_the_held_out_rows() {
    let design = Design::draw(&[Shape::Normal; 2], 125, 2);
    let unit_of = |row: usize| [3, 4, 20].iter().filter(|&&start| row >= start).count();
    let data = design.observations().with_units(&[3, 1, 16, 105]).unwrap();
    let data = data.with_arrangement(Arrangement::Clustered);
    for (holdout, reach) in [(Holdout::Row, 0), (Holdout::Block(3), 3), (Holdout::Cluster, 125)] {
        for model in forms() {
            let tuned = Ridge { alpha: None, holdout: Some(holdout), ..model };
            let tuned = fit_on(tuned, &data, &design, Width::default()).unwrap();
            let model = Ridge { alpha: Some(tuned.alpha), ..model };
            let squared_error = |row: usize| {
                let is_kept =
                    |&other: &usize| unit_of(other) != unit_of(row) || other.abs_diff(row) > reach;
                let kept =
                    |values: &Vec<f64>| (0..125).filter(is_kept).map(|i| values[i]).collect();
                let rest = Design { x: design.x.iter().map(kept).collect(), y: kept(&design.y) };
                let refit = fit_on(model, &rest.observations(), &design, Width::default());
                (design.y[row] - refit.unwrap().predicted[row]).powi(2)
            };
            let expected = (0..125).map(squared_error).sum::<f64>() / 125.0;
            let given = Ridge { holdout: Some(holdout), ..model };
            let given = fit_on(given, &data, &design, Width::default()).unwrap();
            assert_close(&[tuned.criterion, given.criterion], &[expected; 2], 1e-9, holdout.name());
        }
    }
}

#[test]
fn the_tuned_penalty_is_the_minimum_and_gives_the_same_fit_when_given() {
    let design = Design::draw(&[Shape::Normal; 2], 70, 3);
    for model in forms().into_iter().chain(KERNELS.map(|kernel| raw(kernel, 1.0))) {
        let tuned = fit(Ridge { alpha: None, ..model }, &design).unwrap();
        let at = |alpha: f64| fit(Ridge { alpha: Some(alpha), ..model }, &design).unwrap();
        let given = at(tuned.alpha);
        assert_close(&tuned.fitted, &given.fitted, 1e-8, "fitted");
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
        |approximation| fit(Ridge { approximation, ..raw(RBF, 0.5) }, &design).unwrap().fitted;
    let random = |count, seed| fitted(fourier(count, seed));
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
    assert_close(&fit(raw(RBF, 0.0), &design).unwrap().predicted, &design.y, 1e-8, "interpolant");
    assert_eq!(fit(raw(Kernel::Linear, 0.0), &design).err(), Some(Error::NotPositiveDefinite));
    for gap in [0.0, 1e-9] {
        design.x.iter_mut().for_each(|column| column[29] = column[4] + gap);
        assert_eq!(fit(raw(RBF, 0.0), &design).err(), Some(Error::NotPositiveDefinite));
    }
}

#[test]
fn a_job_beyond_memory_is_refused() {
    let model = Ridge { solver: SolverChoice::Dense, max_memory: Some(1e9), ..raw(RBF, 1.0) };
    let result = fit(model, &Design::draw(&[Shape::Time], 20_000, 0));
    assert!(matches!(result, Err(Error::OutOfMemory { needed, .. }) if needed >= 3.2e9));
}
