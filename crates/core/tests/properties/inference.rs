use tsecon_core::base::data::{Arrangement, Observations};
use tsecon_core::base::error::Error;
use tsecon_core::inference::{
    Carry, ErrorKind, ErrorModel, Examiner, Level, conformal_quantile, p_value,
};

use crate::assert_close;
use crate::designs::{Design, Random, Shape};

fn rows(count: usize) -> Observations {
    Design::draw(&[Shape::Normal], count, 0).observations()
}

#[test]
fn critical_values_and_p_values_match_scipy() {
    // scipy.stats.t.ppf((1 + level) / 2, freedom)
    for (level, freedom, quantile) in [
        (0.95, 1.0, 12.70620473617),
        (0.95, 2.5, 3.57465484200),
        (0.5, 7.0, 0.71114177808),
        (0.9, 39.0, 1.68487512171),
        (0.99, 299.0, 2.59237188412),
        (0.999, 300.0, 3.32325151297),
        (0.95, 20000.0, 1.96008260516),
        (0.95, 5000000.0, 1.95996445899),
        (0.95, f64::INFINITY, 1.95996398454),
    ] {
        let critical = Level::new(level).unwrap().critical_value(freedom);
        assert_close(&[critical], &[quantile], 1e-8, "quantile");
        assert_close(&[p_value(-quantile, freedom)], &[1.0 - level], 1e-7, "p-value");
    }
    assert!(Level::new(1.0).is_err() && Level::new(f64::NAN).is_err());
    assert_eq!(p_value(f64::INFINITY, 5.0), 0.0);
}

#[test]
fn variances_are_the_plain_sums() {
    let mut random = Random::new(1);
    let (l, e) = (random.autoregression(60, 0.5, 1.0), random.autoregression(60, 0.6, 1.0));
    let units = [0..25, 25..27, 27..60];
    let data = rows(60).with_units(&[25, 2, 33]).unwrap();
    let squares = |terms: Vec<f64>| terms.iter().map(|term| term * term).sum::<f64>();
    let products = |rows: std::ops::Range<usize>| rows.map(|i| l[i] * e[i]).collect::<Vec<_>>();

    // Each innovation alone is run forward through the autoregression.
    let serial = ErrorModel::new(ErrorKind::Hac, &data, &e, 0.0).unwrap();
    let (model, innovations) = (serial.process.as_ref().unwrap().autoregression(), &serial.shocks);
    let response = |row: usize| {
        let unit = units.iter().find(|unit| unit.contains(&row)).unwrap();
        let mut path = vec![0.0; 60];
        path[row] = innovations[row];
        for t in row + 1..unit.end {
            let lags = model.predictor(t - unit.start).iter().enumerate();
            path[t] = lags.map(|(lag, a)| a * path[t - lag - 1]).sum();
        }
        path.iter().zip(&l).map(|(a, b)| a * b).sum()
    };
    let expected = [
        squares(l.clone()) * squares(e.clone()) / 60.0,
        squares(products(0..60)),
        squares((0..60).map(response).collect()),
        squares(units.iter().map(|unit| products(unit.clone()).iter().sum()).collect()),
    ];
    for (kind, variance) in
        [ErrorKind::Classical, ErrorKind::Robust, ErrorKind::Hac, ErrorKind::Cluster]
            .into_iter()
            .zip(expected)
    {
        let errors = ErrorModel::new(kind, &data, &e, 0.0).unwrap();
        let (mut pieces, mut carry) = (l.clone(), Carry::default());
        for (index, piece) in pieces.chunks_mut(9).enumerate().rev() {
            errors.score(9 * index, piece, &mut carry);
        }
        let actual = [errors.standard_error(&l).value.powi(2), squares(pieces)];
        assert_close(&actual, &[variance; 2], 1e-12, &format!("{kind:?}"));
    }
    assert_eq!(
        ErrorModel::new(ErrorKind::Cluster, &rows(60), &e, 0.0).err(),
        Some(Error::SingleCluster)
    );
}

#[test]
fn hac_finds_the_long_run_variance_of_a_mean() {
    let e = Random::new(2).autoregression(40_000, 0.7, 1.0);
    let errors = ErrorModel::new(ErrorKind::Hac, &rows(40_000), &e, 0.0).unwrap();
    let se = errors.standard_error(&[1.0 / 200.0; 40_000]).value;
    assert_close(&[se], &[1.0 / 0.3], 0.05, "long-run standard deviation");
}

#[test]
fn serial_correlation_is_found_and_seldom_imagined() {
    let (mut false_alarms, mut missed, examiner) = (0, 0, Examiner::for_rows(200));
    for seed in 0..200 {
        let mut random = Random::new(1000 + seed);
        let mut is_white =
            |root| examiner.errors(&random.autoregression(200, root, 1.0), 0.0).is_independent();
        false_alarms += usize::from(!is_white(0.0));
        missed += usize::from(is_white(0.5));
    }
    assert!(false_alarms <= 6 && missed <= 4, "{false_alarms} {missed}");
}

#[test]
fn the_process_has_the_autocorrelations_of_a_long_series() {
    let mut random = Random::new(4);
    let slow = random.autoregression(60_000, 0.95, 0.3);
    let series: Vec<f64> = slow.iter().map(|own| own + random.normal()).collect();
    let product = |lag: usize| series.iter().zip(&series[lag..]).map(|(a, b)| a * b).sum::<f64>();
    let process = Examiner::for_rows(series.len()).errors(&series, 0.0);
    assert_close(&[process.variance()], &[product(0) / 60_000.0], 0.03, "variance");
    for (lag, correlation) in process.autoregression().autocorrelations(40).iter().enumerate() {
        assert!((correlation - product(lag) / product(0)).abs() < 0.03, "lag {lag}");
    }
}

#[test]
fn two_way_variances_are_the_plain_sums() {
    for seed in 0..20 {
        let mut random = Random::new(seed);
        let (l, e) = (random.autoregression(60, 0.8, 1.0), random.autoregression(60, 0.5, 1.0));
        let (first, second) = (|row: usize| row / 12, |row: usize| row % 12 / 3);
        let data = rows(60).with_units(&[12; 5]).unwrap().with_arrangement(Arrangement::Clustered);
        let data = data.with_crossed(&(0..60).map(second).collect::<Vec<_>>()).unwrap();
        let within = |same: &dyn Fn(usize, usize) -> bool| -> f64 {
            let pairs = (0..60).flat_map(|i| (0..60).map(move |j| (i, j)));
            pairs.filter(|&(i, j)| same(i, j)).map(|(i, j)| l[i] * e[i] * l[j] * e[j]).sum()
        };
        let a = within(&|i, j| first(i) == first(j));
        let b = within(&|i, j| second(i) == second(j)) * 4.0 / 3.0;
        let both = within(&|i, j| first(i) == first(j) && second(i) == second(j));
        let errors = ErrorModel::new(ErrorKind::Cluster, &data, &e, 0.0).unwrap();
        let expected = (a + b - both).max(a).max(b);
        assert_close(&[errors.standard_error(&l).value.powi(2)], &[expected], 1e-12, "two-way");
    }
}

#[test]
fn the_conformal_quantile_has_the_finite_sample_rank() {
    let quantile = |count: usize, level: f64| {
        let residuals: Vec<f64> = (1..=count).map(|rank| -2.0 * rank as f64).collect();
        let level = Level::new(level).unwrap();
        conformal_quantile(&rows(count), &residuals, &vec![2.0; count], level, false)
    };
    assert_eq!(quantile(19, 0.95), Ok(19.0));
    assert_eq!(quantile(100, 0.9), Ok(91.0));
    assert_eq!(quantile(18, 0.95), Err(Error::TooFewRowsForLevel { rows: 18, required: 19 }));
    assert_eq!(quantile(50, 0.99), Err(Error::TooFewRowsForLevel { rows: 50, required: 99 }));
}

#[test]
fn calibrating_in_time_order_keeps_up_with_growing_noise() {
    let mut random = Random::new(3);
    let residuals: Vec<f64> = (0..4400).map(|t| (1.0 + t as f64 / 2e3) * random.normal()).collect();
    let (past, future) = residuals.split_at(4000);
    let [pooled, in_order] = [false, true].map(|in_time_order| {
        let level = Level::new(0.9).unwrap();
        let quantile =
            conformal_quantile(&rows(4000), past, &[1.0; 4000], level, in_time_order).unwrap();
        future.iter().filter(|e| e.abs() <= quantile).count() as f64 / 400.0
    });
    assert!(pooled < 0.8 && (0.85..0.95).contains(&in_order), "{pooled} {in_order}");
}
