//! Weighs each pair of spectra, for the errors and the mean, by Whittle's likelihood.

use std::f64::consts::PI;

use rayon::prelude::*;

use super::candidates::{self, Errors, Mean};
use super::spectrum::Bands;
use crate::linalg::matrix::dot;

/// No simple spectrum fits real data to better than about a fifth, so a band counts for at most
/// this many coefficients. Otherwise the many fast waves of a long series would overrule the slow.
const MOST_PER_BAND: f64 = 64.0;
/// Erasing a curve costs more than following some errors, so the mean leans towards the pairs with
/// weaker slow errors, by this power. It is from a sweep over `benchmarks/bandwidths.py`.
const LEANING: f64 = 0.25;
/// Pairs that are less likely than the best by this, in logarithms, add nothing to an average.
const NEGLIGIBLE: f64 = -18.0;

/// What a series shows, band by band.
pub(super) struct Evidence<'a> {
    pub bands: &'a Bands,
    /// The mean squared coefficient, without calendar cycles; and what those added to it.
    pub powers: Vec<f64>,
    pub cycles: Vec<f64>,
    /// The share of the power that is spread through the series, as that of errors is.
    pub calm: Vec<f64>,
    /// The coefficients that it counts for.
    pub counts: Vec<f64>,
    /// For a straight line of unknown slope: its mean product with the series, and its power.
    line: Option<[Vec<f64>; 2]>,
}

impl<'a> Evidence<'a> {
    pub fn new(bands: &'a Bands, powers: Vec<f64>) -> Self {
        let count = |band: usize| if band == 0 { 0.0 } else { bands.count(band) };
        let (counts, each) = ((0..bands.len()).map(count).collect(), |own| vec![own; bands.len()]);
        Self { bands, powers, cycles: each(0.0), calm: each(1.0), counts, line: None }
    }

    /// Given the powers after seasonal adjustment by so many `effects`. That empties the cycles' own
    /// frequencies, so a band keeps up to the power that it or its neighbours have left.
    pub fn set_cycles_aside(&mut self, adjusted: &[f64], effects: f64) {
        let (mut removed, loss) = (0.0, 1.0 + 2.0 * effects / self.bands.length as f64);
        for band in 1..adjusted.len() {
            let around = &adjusted[(band - 1).max(1)..adjusted.len().min(band + 2)];
            let usual =
                loss * (around.iter().sum::<f64>() / around.len() as f64).max(adjusted[band]);
            self.cycles[band] = (self.powers[band] - usual).max(0.0);
            removed += self.counts[band] * (self.powers[band] - adjusted[band]) / usual.max(1e-300);
        }
        // Like an F statistic, this is near 1 without cycles. They count in full from 4 on.
        let share = (removed / effects / 2.0 - 1.0).clamp(0.0, 1.0);
        for (cycles, power) in self.cycles.iter_mut().zip(&mut self.powers) {
            *cycles *= share;
            *power -= *cycles;
        }
    }

    /// A smoother with `df` degrees of freedom takes `exp(-π k² / 4 (df - 1)²)` of k half-waves.
    /// This gives that back, and disregards the bands that have lost over half.
    pub fn restore(&mut self, df: f64) {
        let absorbed = (df - 1.0).min(self.bands.length as f64 / 2.0);
        for band in (1..self.bands.len()).filter(|_| absorbed > 0.0) {
            let taken = (-PI / 4.0 * (self.bands.waves[band] / absorbed).powi(2)).exp().min(0.5);
            self.powers[band] /= (1.0 - taken).powi(2);
            self.counts[band] *= 1.0 - 2.0 * taken;
        }
    }

    pub fn add_line(&mut self, series: &[Vec<f64>], line: &[Vec<f64>]) {
        let mut products = self.bands.mean_products(series, line);
        for (band, product) in products.iter_mut().enumerate() {
            *product *= self.without_cycles(band) * self.calm[band].sqrt();
        }
        self.line = Some([products, self.bands.mean_products(line, line)]);
    }

    /// The factor on a band's coefficients that takes the calendar cycles out.
    fn without_cycles(&self, band: usize) -> f64 {
        let whole = self.powers[band] + self.cycles[band];
        if whole > 0.0 { (self.powers[band] / whole).sqrt() } else { 1.0 }
    }
}

struct Pair {
    errors: usize,
    mean: usize,
    probability: f64,
    /// The unit of both spectra, and the slope of the line.
    scale: f64,
    slope: f64,
}

pub(super) struct Posterior {
    errors: Vec<Errors>,
    means: Vec<Mean>,
    pairs: Vec<Pair>,
    /// The coefficients that the scale rests on.
    count: f64,
    /// The logarithm of the marginal likelihood, less that of the likeliest pair.
    pub occam: f64,
}

impl Posterior {
    pub fn of_errors(evidence: &Evidence) -> Self {
        Self::new(evidence, vec![Mean::none(evidence.bands, 1.0)])
    }

    pub fn with_slow_mean(evidence: &Evidence) -> Self {
        Self::new(evidence, candidates::means(evidence.bands))
    }

    /// The scale and the line's slope are integrated out under flat priors, as in REML.
    fn new(evidence: &Evidence, means: Vec<Mean>) -> Self {
        let (errors, bands) = (candidates::errors(evidence.bands), evidence.bands.len());
        let counts: Vec<f64> = evidence.counts.iter().map(|own| own.min(MOST_PER_BAND)).collect();
        let counted = |values: &[f64]| -> Vec<f64> {
            values.iter().zip(&counts).map(|(v, c)| v * c).collect()
        };
        let powers: Vec<f64> =
            counted(&evidence.powers).iter().zip(&evidence.calm).map(|(p, c)| p * c).collect();
        let line = evidence.line.as_ref().map(|line| line.each_ref().map(|own| counted(own)));
        let count = (counts.iter().sum::<f64>() - f64::from(line.is_some())).max(1.0);

        let logarithms: Vec<Vec<f64>> = errors
            .iter()
            .map(|own| own.spectrum.iter().map(|power| power.ln()).collect())
            .collect();

        // The pair, with its log-likelihood in place of a probability.
        let weigh = |place: usize| {
            let (mean, index) = (place / errors.len(), place % errors.len());
            let (spectrum, shape) = (&errors[index].spectrum, &means[mean].shape);
            let (height, mut log_determinant) = (spectrum[means[mean].knot], 0.0);
            let [mut all, mut product, mut information] = [0.0; 3];
            for band in 1..bands {
                let (slow, own) = (height * shape[band], spectrum[band]);
                let precision = 1.0 / (own + slow);
                // Most bands lie far beyond the mean, and logarithms are dear.
                let logarithm = if slow < 1e-4 * own {
                    logarithms[index][band] + slow * precision
                } else {
                    (own + slow).ln()
                };
                log_determinant += counts[band] * logarithm;
                all += powers[band] * precision;
                if let Some([products, line]) = &line {
                    product += products[band] * precision;
                    information += line[band] * precision;
                }
            }
            let slope = if information > 0.0 { product / information } else { 0.0 };
            log_determinant += if information > 0.0 { information.ln() } else { 0.0 };
            let scale = (all - slope * product).max(1e-14 * all).max(1e-100) / count;
            let probability = -0.5 * (log_determinant + count * scale.ln());
            Pair { errors: index, mean, probability, scale, slope }
        };
        let mut pairs: Vec<Pair> =
            (0..means.len() * errors.len()).into_par_iter().with_min_len(1024).map(weigh).collect();
        let likeliest = pairs.iter().map(|pair| pair.probability).fold(f64::MIN, f64::max);
        pairs.retain(|pair| pair.probability - likeliest > NEGLIGIBLE);
        for pair in &mut pairs {
            pair.probability = errors[pair.errors].prior
                * means[pair.mean].prior
                * (pair.probability - likeliest).exp();
        }
        let total: f64 = pairs.iter().map(|pair| pair.probability).sum();
        pairs.iter_mut().for_each(|pair| pair.probability /= total);
        Self { errors, means, pairs, count, occam: total.ln() }
    }

    /// That of the errors having a spectrum, by band, which passes `test`.
    pub fn probability(&self, test: impl Fn(&[f64]) -> bool) -> f64 {
        let passes: Vec<bool> = self.errors.iter().map(|own| test(&own.spectrum)).collect();
        self.pairs.iter().filter(|pair| passes[pair.errors]).map(|pair| pair.probability).sum()
    }

    /// By band, the mean and the variance of the logarithm of the errors' spectrum.
    pub fn log_spectrum(&self) -> (Vec<f64>, Vec<f64>) {
        let mut moments = vec![[0.0; 3]; self.errors.len()];
        for pair in &self.pairs {
            let (own, scale) = (&mut moments[pair.errors], pair.scale.ln());
            (0..3).for_each(|order| own[order] += pair.probability * scale.powi(order as i32));
        }
        let total: f64 = moments.iter().map(|own| own[0]).sum();
        let at = |band: usize| {
            let (mut first, mut second) = (0.0, 0.0);
            for ([mass, scale, square], own) in
                moments.iter().zip(&self.errors).filter(|(m, _)| m[0] > 0.0)
            {
                let shape = own.spectrum[band].ln();
                first += (mass * shape + scale) / total;
                second += (mass * shape * shape + 2.0 * shape * scale + square) / total;
            }
            (first, (second - first * first).max(0.0) + 2.0 / self.count)
        };
        (0..self.errors[0].spectrum.len()).map(at).unzip()
    }

    /// By band, the share of a coefficient that is errors.
    pub fn share_of_errors(&self, evidence: &Evidence) -> Vec<f64> {
        self.averaged_shares(evidence, |place| self.pairs[place].probability)
    }

    /// The coefficients of the mean, and the sum of their expected squared errors. Each pair counts
    /// in inverse proportion to that sum, so that the error is least relative to the best possible.
    pub fn mean(
        &self,
        evidence: &Evidence,
        series: &[Vec<f64>],
        line: &[Vec<f64>],
    ) -> (Vec<Vec<f64>>, f64) {
        let risk = |pair: &Pair| {
            let spectrum = &self.errors[pair.errors].spectrum;
            let missed = |band: usize| {
                evidence.counts[band] * spectrum[band] * (1.0 - self.share(pair, band))
            };
            pair.scale * (spectrum[1] + spectrum[2] + (0..spectrum.len()).map(missed).sum::<f64>())
        };
        let risks: Vec<f64> = self.pairs.iter().map(risk).collect();
        let weight = |(pair, risk): (&Pair, &f64)| {
            let slow_errors = pair.scale * self.errors[pair.errors].spectrum[1];
            pair.probability / (risk * slow_errors.powf(LEANING))
        };
        let mut weights: Vec<f64> = self.pairs.iter().zip(&risks).map(weight).collect();
        let total: f64 = weights.iter().sum();
        weights.iter_mut().for_each(|weight| *weight /= total);
        let errors = self.averaged_shares(evidence, |place| weights[place]);
        let slopes =
            self.averaged_shares(evidence, |place| weights[place] * self.pairs[place].slope);
        let mut mean = series.to_vec();
        for band in 1..errors.len() {
            let kept = (1.0 - errors[band]) * evidence.without_cycles(band);
            for (mean, line) in mean.iter_mut().zip(line) {
                for index in evidence.bands.indices[band].clone() {
                    mean[index] = kept * mean[index] + slopes[band] * line[index];
                }
            }
        }
        (mean, dot(&weights, &risks))
    }

    fn averaged_shares(&self, evidence: &Evidence, weight: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut shares = vec![0.0; evidence.bands.len()];
        for (place, pair) in self.pairs.iter().enumerate() {
            let weight = weight(place);
            shares
                .iter_mut()
                .enumerate()
                .for_each(|(band, sum)| *sum += weight * self.share(pair, band));
        }
        shares.iter().zip(&evidence.calm).map(|(share, calm)| share * calm).collect()
    }

    fn share(&self, pair: &Pair, band: usize) -> f64 {
        let (errors, mean) = (&self.errors[pair.errors].spectrum, &self.means[pair.mean]);
        errors[band] / (errors[band] + errors[mean.knot] * mean.shape[band])
    }
}
