//! Fits an autoregression to the part of a spectrum that a smoother has left intact.

use super::process::ErrorProcess;
use super::spectrum::Spectrum;

/// Short memory, and a year of months with one more.
const ORDERS: [usize; 6] = [0, 1, 2, 3, 4, MAX_ORDER];
const MAX_ORDER: usize = 13;
const ROWS_PER_COEFFICIENT: usize = 10;
const MAX_ITERATIONS: usize = 100;
const TOLERANCE: f64 = 1e-3;

type ByLag = [f64; MAX_ORDER + 1];

/// The power that a process has at a frequency, given the cosines of its multiples.
fn density(process: &ErrorProcess) -> impl Fn(&ByLag) -> f64 + use<> {
    let filter: Vec<f64> =
        [1.0].into_iter().chain(process.coefficients().iter().map(|a| -a)).collect();
    let overlap = |lag: usize| filter.iter().zip(&filter[lag..]).map(|(a, b)| a * b).sum::<f64>();
    let gain: Vec<f64> =
        (0..filter.len()).map(|lag| overlap(lag) * if lag == 0 { 1.0 } else { 2.0 }).collect();
    let innovation = process.innovation_variance();
    move |cosines| innovation / super::dot(&gain, cosines).max(1e-14)
}

pub(super) struct Whittle {
    pub spectrum: Spectrum,
    /// For each band, the cosine at each lag.
    cosines: Vec<ByLag>,
    least_order: usize,
}

impl Whittle {
    pub fn new(rows: usize, least_order: usize) -> Self {
        let spectrum = Spectrum::for_rows(rows);
        let cosines = |frequency: f64| std::array::from_fn(|lag| (frequency * lag as f64).cos());
        Self {
            cosines: spectrum.bands.iter().map(|band| cosines(band.frequency)).collect(),
            spectrum,
            least_order,
        }
    }

    /// The process with the least BIC on the bands from `first` on.
    pub fn fit(&self, powers: &[f64], first: usize) -> ErrorProcess {
        let known = first..powers.len() - 1;
        let share: f64 = known.clone().map(|band| self.spectrum.bands[band].share).sum();
        let count = self.spectrum.coefficients() as f64;
        let observed = self.autocovariances(known.clone(), MAX_ORDER, |band| powers[band]);
        let mut process = ErrorProcess { variance: observed[0] / share, ..ErrorProcess::default() };
        if !(process.variance > 1e-28 && process.variance.is_finite()) {
            return ErrorProcess::default();
        }
        let affordable = self.least_order..=self.spectrum.length / ROWS_PER_COEFFICIENT;
        let mut best = (f64::INFINITY, process.clone());
        for order in ORDERS.into_iter().filter(|order| affordable.contains(order)) {
            process = self.complete(&observed, first, order, process);
            let density = density(&process);
            let misfit = known.clone().map(|band| {
                let expected = density(&self.cosines[band]);
                self.spectrum.bands[band].share * (expected.ln() + powers[band] / expected)
            });
            let score = count * misfit.sum::<f64>() + order as f64 * (count * share).ln();
            if score < best.0 {
                best = (score, process.clone());
            }
        }
        best.1
    }

    /// The power of `process` in a band.
    pub fn expected(&self, process: &ErrorProcess, band: usize) -> f64 {
        density(process)(&self.cosines[band])
    }

    /// Expectation-maximisation: the process itself fills in the bands that were not observed.
    fn complete(
        &self,
        observed: &ByLag,
        first: usize,
        order: usize,
        mut process: ErrorProcess,
    ) -> ErrorProcess {
        // A short series cannot tell a root nearer to 1 from a trend.
        let limit = (1.0 - 12.0 / self.spectrum.length as f64).max(0.97);
        for _ in 0..MAX_ITERATIONS {
            let (density, unknown) =
                (density(&process), (0..first).chain([self.cosines.len() - 1]));
            let mut covariances =
                self.autocovariances(unknown, order, |band| density(&self.cosines[band]));
            covariances.iter_mut().zip(observed).for_each(|(filled, seen)| *filled += seen);
            let next = ErrorProcess::from_autocovariances(&covariances[..=order], limit);
            let change = (next.variance * next.persistence())
                / (process.variance * process.persistence())
                - 1.0;
            process = next;
            if change.abs() < TOLERANCE {
                break;
            }
        }
        process
    }

    fn autocovariances(
        &self,
        bands: impl Iterator<Item = usize>,
        order: usize,
        power: impl Fn(usize) -> f64,
    ) -> ByLag {
        let mut covariances = ByLag::default();
        for band in bands {
            let mass = self.spectrum.bands[band].share * power(band);
            covariances[..=order]
                .iter_mut()
                .zip(&self.cosines[band])
                .for_each(|(sum, c)| *sum += mass * c);
        }
        covariances
    }
}
