//! Serial correlation in residuals: whether there is any, how far it reaches, and a model of it.

use crate::base::data::{Arrangement, Observations, mean, variation};

/// Lags that the test looks at: a year of months.
const TESTED_LAGS: usize = 12;
/// Smaller correlations change no standard error, however significant a large sample makes them.
const NEGLIGIBLE: f64 = 0.02;
/// The longest autoregression: two years of months, and one more.
const MAX_ORDER: usize = 25;

/// The products of centred residuals at one lag, within units.
struct Lag {
    correlation: f64,
    /// Standard normal for independent errors, of equal variance or not.
    statistic: f64,
}

impl Lag {
    fn of(data: &Observations, centred: &[f64], lag: usize) -> Self {
        let (mut sum, mut squares, mut spread) = (0.0, 0.0, 0.0);
        for unit in data.units() {
            let values = &centred[unit];
            for (earlier, later) in values.iter().zip(values.iter().skip(lag)) {
                sum += earlier * later;
                squares += (earlier * later).powi(2);
                spread += (earlier * earlier + later * later) / 2.0;
            }
        }
        Self { correlation: sum / spread, statistic: sum / squares.sqrt() }
    }
}

/// Mean 0 and variance 1, so that fourth powers neither overflow nor vanish.
fn standardized(values: &[f64]) -> Vec<f64> {
    let (centre, spread) = (mean(values), (variation(values) / values.len() as f64).sqrt());
    values.iter().map(|value| if spread > 0.0 { (value - centre) / spread } else { 0.0 }).collect()
}

/// Whether the order of the rows can say anything about their errors.
pub(crate) fn is_in_time_order(data: &Observations) -> bool {
    match data.arrangement {
        Arrangement::InTime => true,
        Arrangement::AsFound => !looks_sorted_by_y(data),
        Arrangement::Independent | Arrangement::Clustered => false,
    }
}

/// A test with about 1% of false alarms. It is false where the order of the rows means nothing.
pub fn is_serially_correlated(data: &Observations, residuals: &[f64]) -> bool {
    if !is_in_time_order(data) {
        return false;
    }
    let centred = standardized(residuals);
    (1..=TESTED_LAGS).any(|lag| {
        let Lag { correlation, statistic } = Lag::of(data, &centred, lag);
        // A fit makes neighbouring residuals slightly negatively correlated by itself.
        let (low, high) = if lag == 1 { (-4.0, 2.5) } else { (f64::NEG_INFINITY, 3.5) };
        correlation.abs() > NEGLIGIBLE && (statistic < low || statistic > high)
    })
}

/// Whether the rows are a cross-section sorted by y, perhaps within groups or ties in x.
///
/// A series can rise at every step too. But then its regressors move smoothly as well, while
/// in a cross-section they jump from row to row.
fn looks_sorted_by_y(data: &Observations) -> bool {
    let steps = |include: &dyn Fn(usize) -> bool| {
        let (mut rises, mut falls, mut all) = (0usize, 0usize, 0usize);
        for row in
            data.units().flat_map(|unit| unit.start + 1..unit.end).filter(|&row| include(row))
        {
            rises += usize::from(data.y[row] > data.y[row - 1]);
            falls += usize::from(data.y[row] < data.y[row - 1]);
            all += 1;
        }
        (rises.min(falls), all)
    };
    let same_x = |row: usize| data.x.iter().all(|x| x[row] == x[row - 1]);
    let (against, tied) = steps(&same_x);
    if against == 0 && tied >= 10 && 4 * tied >= data.rows() {
        return true;
    }
    // White noise turns at two rows in three, and a random walk at one in two.
    let jumps = |x: &[f64]| {
        let moves: Vec<bool> = x.windows(2).filter(|p| p[0] != p[1]).map(|p| p[1] > p[0]).collect();
        let turns = moves.windows(2).filter(|pair| pair[0] != pair[1]).count() as f64;
        turns > 0.63 * moves.len() as f64 - (moves.len() as f64).sqrt()
    };
    let (against, all) = steps(&|_| true);
    10 * against <= all && data.x.iter().any(jumps)
}

/// The first lag, up to `longest`, at which the residuals' correlation has died out.
pub fn correlation_length(data: &Observations, residuals: &[f64], longest: usize) -> usize {
    let centred = standardized(residuals);
    let remains = |lag: usize| Lag::of(data, &centred, lag).correlation > 0.05;
    (1..longest).find(|&lag| !remains(lag)).unwrap_or(longest)
}

/// A stationary autoregression, common to all units.
#[derive(Debug, Clone)]
pub struct Autoregression {
    /// For each order from 0 up, the coefficients of the best predictor, latest lag first.
    predictors: Vec<Vec<f64>>,
    /// The long-run variance over the variance.
    pub persistence: f64,
}

impl Default for Autoregression {
    fn default() -> Self {
        Self { predictors: vec![Vec::new()], persistence: 1.0 }
    }
}

impl Autoregression {
    /// Burg's method, with an order of at least 1 chosen by Hannan and Quinn's criterion.
    pub fn fit(data: &Observations, residuals: &[f64]) -> Self {
        let reflections = reflections(data, residuals, MAX_ORDER.min(data.rows() / 8).max(1));
        let rows = data.rows().max(16) as f64;
        let (mut score, mut best, mut order) = (0.0, f64::INFINITY, 1);
        for (index, reflection) in reflections.iter().enumerate() {
            score += (1.0 - reflection * reflection).ln() + 2.0 * rows.ln().ln() / rows;
            if score < best {
                (best, order) = (score, index + 1);
            }
        }
        let mut model = Self::default();
        reflections[..order].iter().for_each(|&reflection| model.push(reflection));
        model
    }

    /// Raises the order by one, with this partial autocorrelation.
    pub fn push(&mut self, reflection: f64) {
        let last = &self.predictors[self.order()];
        let kept = last.iter().zip(last.iter().rev()).map(|(a, b)| a - reflection * b);
        self.predictors.push(kept.chain([reflection]).collect());
        self.persistence *= (1.0 + reflection) / (1.0 - reflection);
    }

    pub fn order(&self) -> usize {
        self.predictors.len() - 1
    }

    /// The coefficients for a row with `earlier` rows before it in its unit, latest lag first.
    pub fn predictor(&self, earlier: usize) -> &[f64] {
        &self.predictors[earlier.min(self.order())]
    }

    /// What the earlier rows of its unit leave unpredicted in each residual.
    pub fn innovations(&self, data: &Observations, residuals: &[f64]) -> Vec<f64> {
        let mut innovations = residuals.to_vec();
        for unit in data.units() {
            for row in unit.clone() {
                for (lag, coefficient) in self.predictor(row - unit.start).iter().enumerate() {
                    innovations[row] -= coefficient * residuals[row - lag - 1];
                }
            }
        }
        innovations
    }
}

/// The partial autocorrelations, each of which minimises the forward and backward errors.
fn reflections(data: &Observations, residuals: &[f64], count: usize) -> Vec<f64> {
    const STATIONARY: f64 = 0.999;
    let (mut forward, mut backward) = (residuals.to_vec(), residuals.to_vec());
    let at_lag = |lag: usize| {
        let rows = || data.units().flat_map(|unit| unit.start + lag..unit.end);
        let (mut cross, mut squares) = (0.0, 0.0);
        rows().for_each(|row| {
            cross += 2.0 * forward[row] * backward[row - lag];
            squares += forward[row].powi(2) + backward[row - lag].powi(2);
        });
        let reflection =
            if squares > 0.0 { (cross / squares).clamp(-STATIONARY, STATIONARY) } else { 0.0 };
        rows().for_each(|row| {
            let (ahead, behind) = (forward[row], backward[row - lag]);
            forward[row] = ahead - reflection * behind;
            backward[row - lag] = behind - reflection * ahead;
        });
        reflection
    };
    (1..=count).map(at_lag).collect()
}
