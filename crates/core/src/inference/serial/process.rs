//! What is known of the errors once all their possible spectra have been weighed.

use std::f64::consts::PI;
use std::sync::OnceLock;

use super::autoregression::{Autoregression, persistence_factor, reflections};
use super::posterior::{Evidence, Posterior};
use super::spectrum::Bands;

/// The simple spectra count for this many coefficients in each band, against the band's own.
const TRUST_IN_SHAPE: f64 = 100.0;
/// Errors are taken as independent unless the odds against that are over three to one.
const LEAST_CHANCE_OF_WHITE: f64 = 0.25;
/// Fewer than one shuffle of a cross-section in 1,000 makes persistence this probable.
const CLEARLY: f64 = 0.99;
/// Correlation that moves a standard error by less than a tenth does not matter.
const MATTERS: f64 = 1.21;
/// Rows whose errors are less correlated than this are as good as independent.
const FAINT_CORRELATION: f64 = 0.04;
/// An autoregression of this order follows long memory over some 1,500 rows.
const HIGHEST_ORDER: usize = 256;

#[derive(Debug, Clone, Default)]
pub struct ErrorProcess {
    bands: Bands,
    /// By band: the spectrum, the standard deviation of its logarithm, and the calendar cycles.
    spectrum: Vec<f64>,
    doubts: Vec<f64>,
    cycles: Vec<f64>,
    /// The size that the spectrum takes as 1.
    unit: f64,
    /// The probabilities that the errors are not white; that they are persistent enough to matter;
    /// and that this shows in waves of under four rows, which no smooth mean has.
    is_correlated: f64,
    is_persistent: f64,
    is_persistent_nearby: f64,
    /// The logarithm of the series' marginal likelihood, up to a constant.
    pub log_likelihood: f64,
    /// For each lag, the share of the rows that have one so far before them in their own unit.
    /// It ends where most pairs are across two units, and so say little of the covariance.
    paired: Vec<f64>,
    stand_in: OnceLock<(Autoregression, f64)>,
}

impl ErrorProcess {
    pub(super) fn new(
        posterior: &Posterior,
        evidence: &Evidence,
        unit: f64,
        sizes: &[usize],
    ) -> Self {
        let (bands, rows) = (evidence.bands, sizes.iter().sum::<usize>());
        let (centres, variances) = posterior.log_spectrum();
        let shares = posterior.share_of_errors(evidence);
        let (mut spectrum, mut misfit) = (Vec::new(), 0.0);
        for band in 0..bands.len() {
            let (usual, count, share) = (centres[band].exp(), evidence.counts[band], shares[band]);
            let seen = share * share * evidence.powers[band] + (1.0 - share) * usual;
            let own = (TRUST_IN_SHAPE * usual + count * seen) / (TRUST_IN_SHAPE + count);
            misfit += count * (own.ln() + evidence.powers[band] / own);
            spectrum.push(own);
        }
        let (middle, last) =
            (bands.waves.partition_point(|&k| 2.0 * k < bands.length as f64), bands.len() - 1);
        let longest = (rows / 2).min(HIGHEST_ORDER);
        let paired = |lag: usize| match sizes.len() {
            1 => 1.0,
            _ => {
                sizes.iter().map(|size| size.saturating_sub(lag)).sum::<usize>() as f64
                    / rows as f64
            }
        };
        let has_seasons =
            bands.variance(&evidence.cycles) > (MATTERS - 1.0) * bands.variance(&spectrum);
        Self {
            bands: bands.clone(),
            spectrum,
            doubts: variances.iter().map(|variance| variance.sqrt()).collect(),
            cycles: evidence.cycles.clone(),
            unit,
            is_correlated: posterior.probability(|own| has_seasons || own[0] != own[last]),
            is_persistent: posterior.probability(|own| own[1] > MATTERS * bands.variance(own)),
            is_persistent_nearby: posterior
                .probability(|own| own[middle.min(last)] > MATTERS * own[last]),
            log_likelihood: posterior.occam - misfit / 2.0 - (bands.length - 1) as f64 * unit.ln(),
            paired: (0..=longest).map(paired).take_while(|&share| share >= 0.5).collect(),
            stand_in: OnceLock::new(),
        }
    }

    pub fn is_independent(&self) -> bool {
        self.is_correlated < 1.0 - LEAST_CHANCE_OF_WHITE
    }

    pub fn is_clearly_persistent(&self) -> bool {
        self.is_persistent > CLEARLY
    }

    pub fn is_clearly_persistent_nearby(&self) -> bool {
        self.is_persistent_nearby > CLEARLY
    }

    /// For the same errors, measured in multiples of `unit`.
    pub fn in_units_of(&self, unit: f64) -> Self {
        Self { unit: self.unit / unit, ..self.clone() }
    }

    pub fn variance(&self) -> f64 {
        self.stand_in().1 * self.unit * self.unit
    }

    pub fn autoregression(&self) -> &Autoregression {
        &self.stand_in().0
    }

    /// The last lag, up to `longest`, at which the errors are more than faintly correlated.
    pub fn reach(&self, longest: usize) -> usize {
        if self.is_independent() {
            return 0;
        }
        let correlations = self.autoregression().autocorrelations(longest.max(1));
        correlations.iter().rposition(|own| own.abs() > FAINT_CORRELATION).unwrap_or(0)
    }

    /// The degrees of freedom of the variance of a sum with these weights on the rows from `first`
    /// on. Haar's wavelets say how slow the waves are that it rests on.
    pub fn freedom(&self, first: usize, weights: &[f64]) -> f64 {
        let (mut sums, mut first, mut squares) = (weights.to_vec(), first, Vec::new());
        for _ in 0..=self.octaves() {
            squares.push(sums.iter().map(|sum| sum * sum).sum());
            let (lone, rest) = sums.split_at((first % 2).min(sums.len()));
            sums = lone.chunks(1).chain(rest.chunks(2)).map(|pair| pair.iter().sum()).collect();
            first /= 2;
        }
        self.freedom_by_blocks(&squares)
    }

    /// The doublings after which a block holds all the rows.
    pub(in crate::inference) fn octaves(&self) -> usize {
        self.bands.length.next_power_of_two().ilog2() as usize
    }

    /// The same from the squared sums of the weights, in blocks of 1, 2, 4 and more rows.
    pub(in crate::inference) fn freedom_by_blocks(&self, squares: &[f64]) -> f64 {
        let kept = |level: usize| squares.get(level).map_or(0.0, |own| own / (level as f64).exp2());
        let octave = |level: usize| {
            let waves = 0.75 * self.bands.length as f64 / (level as f64).exp2();
            (waves, (kept(level) - kept(level + 1)).max(0.0))
        };
        self.freedom_of(&Vec::from_iter((0..squares.len()).map(octave)))
    }

    /// The same for a sum that weights all the rows nearly alike.
    pub fn freedom_of_level(&self) -> f64 {
        self.freedom_of(&[(1.0, 1.0), (2.0, 1.0), (4.0, 1.0)])
    }

    /// The logarithm of a chi-squared variable has a variance of about 2/ν. The octaves' doubts are
    /// added as if they moved together, and the coverage benchmark puts that a quarter too high.
    fn freedom_of(&self, octaves: &[(f64, f64)]) -> f64 {
        const STEADINESS: f64 = 2.5;
        let (mut variance, mut doubt) = (f64::MIN_POSITIVE, f64::MIN_POSITIVE);
        for &(waves, energy) in octaves.iter().filter(|_| !self.spectrum.is_empty()) {
            let part = energy * self.bands.interpolate(&self.spectrum, waves);
            variance += part;
            doubt += part * self.bands.interpolate(&self.doubts, waves);
        }
        2.0 + STEADINESS * (variance / doubt).powi(2)
    }

    /// With the variance. Its order is the least that has every partial autocorrelation of note,
    /// and the long-run variance to a tenth.
    fn stand_in(&self) -> &(Autoregression, f64) {
        self.stand_in.get_or_init(|| {
            if self.spectrum.is_empty() {
                return Default::default();
            }
            let covariances = self.autocovariances();
            let reflections = reflections(&covariances);
            let notable = (2.0 / (self.bands.length as f64).sqrt()).max(FAINT_CORRELATION);
            let mut order =
                reflections.iter().rposition(|own| own.abs() > notable).map_or(1, |last| last + 1);
            let mut left_out: f64 =
                reflections.iter().skip(order).map(|&own| persistence_factor(own)).product();
            while !(0.9..=1.1).contains(&left_out) && order < reflections.len() {
                left_out /= persistence_factor(reflections[order]);
                order += 1;
            }
            (Autoregression::new(&reflections[..order.min(reflections.len())]), covariances[0])
        })
    }

    /// Exact for a spectrum that is flat within each of some hundreds of cells.
    fn autocovariances(&self) -> Vec<f64> {
        let (mut covariances, per_radian) =
            (vec![0.0; self.paired.len()], self.bands.length as f64 / PI);
        let (mut low, mut below) = (0.0, 0.0);
        while low < PI {
            let high =
                PI.min(low + (0.04 * low).clamp(0.1 / per_radian, 0.02f64.max(0.1 / per_radian)));
            let waves = low.midpoint(high) * per_radian;
            let band = self.bands.indices.partition_point(|own| own.end as f64 <= waves + 0.5);
            let density = self.bands.interpolate(&self.spectrum, waves)
                + self.cycles.get(band).unwrap_or(&0.0);
            covariances[0] += density * (high - low) / PI;
            // By parts, each step of the spectrum adds a sine of the lag.
            let (twice_cosine, mut earlier, mut sine) = (2.0 * low.cos(), 0.0, low.sin());
            for covariance in &mut covariances[1..] {
                *covariance += (below - density) * sine;
                (earlier, sine) = (sine, twice_cosine * sine - earlier);
            }
            (low, below) = (high, density);
        }
        // Units were taken end to end, where pairs across two of them dilute the covariances.
        for lag in 1..covariances.len() {
            covariances[lag] /= PI * lag as f64 * self.paired[lag];
        }
        covariances
    }
}
