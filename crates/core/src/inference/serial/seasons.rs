//! Calendar cycles, estimated as in classical decomposition: from the deviations of a series from
//! its moving average over one period.

use std::f64::consts::TAU;

use serde::{Deserialize, Serialize};

use crate::base::data::{Cycle, extent};
use crate::linalg::orthogonal::Orthogonal;

/// A cycle of up to this many whole steps has an effect for each: a week of half hours.
const MOST_SEASONS: f64 = 336.0;
/// Up to this many, the steps need not be exactly whole, as months are not in days.
const FEW_SEASONS: f64 = 31.0;
/// Any other cycle is a sum of this many harmonics, tabulated at so many phases.
const HARMONICS: usize = 10;
const PHASES: usize = 365;
/// The moving average is taken again without the pattern, since gaps let some of that through.
const ROUNDS: usize = 3;

/// The effect at each phase of one cycle.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Pattern {
    origin: f64,
    period: f64,
    effects: Vec<f64>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Seasons(Vec<Pattern>);

impl Pattern {
    fn new(cycle: &Cycle) -> Self {
        let steps = cycle.period / cycle.step;
        let is_whole = steps <= MOST_SEASONS && (steps - steps.round()).abs() < 1e-6;
        let count = if is_whole || steps <= FEW_SEASONS { steps.round() as usize } else { PHASES };
        Self {
            origin: extent(&cycle.clock).0,
            period: cycle.period,
            effects: vec![0.0; count.max(1)],
        }
    }

    fn phase(&self, time: f64) -> usize {
        let count = self.effects.len() as f64;
        ((time - self.origin) / self.period * count).round().rem_euclid(count) as usize
    }

    /// The effects average to zero over the phases that occur.
    fn fit(&mut self, phases: &[usize], deviations: impl Iterator<Item = f64>) {
        let (mut counts, mut sums) = (vec![0.0; self.effects.len()], vec![0.0; self.effects.len()]);
        for (&phase, deviation) in phases.iter().zip(deviations) {
            counts[phase] += 1.0;
            sums[phase] += deviation;
        }
        self.effects =
            sums.iter().zip(&counts).map(|(sum, count)| sum / f64::max(*count, 1.0)).collect();
        let seen: Vec<usize> = (0..counts.len()).filter(|&phase| counts[phase] > 0.0).collect();
        if self.effects.len() == PHASES {
            let wave = |index: usize| -> Vec<f64> {
                let at = |phase: usize| TAU * (index.div_ceil(2) * phase) as f64 / PHASES as f64;
                (0..PHASES)
                    .map(|phase| if index % 2 == 1 { at(phase).sin() } else { at(phase).cos() })
                    .collect()
            };
            // Phases without rows pull towards zero, just enough to settle what the rows leave open.
            let weights = counts.iter().map(|count| count.max(1e-4)).collect();
            let design = Orthogonal::new(weights, (0..=2 * HARMONICS).map(wave).collect());
            let (_, residuals) = design.solve(self.effects.clone());
            self.effects.iter_mut().zip(residuals).for_each(|(effect, rest)| *effect -= rest);
        }
        let level = seen.iter().map(|&phase| self.effects[phase]).sum::<f64>() / seen.len() as f64;
        self.effects.iter_mut().for_each(|effect| *effect -= level);
    }
}

impl Seasons {
    /// With their sum at each row. All units share them.
    pub fn fit(series: &[f64], cycles: &[Cycle], unit_sizes: &[usize]) -> (Self, Vec<f64>) {
        let mut patterns: Vec<Pattern> = cycles.iter().map(Pattern::new).collect();
        let phases: Vec<Vec<usize>> = (patterns.iter().zip(cycles))
            .map(|(pattern, cycle)| cycle.clock.iter().map(|&time| pattern.phase(time)).collect())
            .collect();
        let mut rest = series.to_vec();
        for _ in 0..ROUNDS {
            for ((pattern, cycle), phases) in patterns.iter_mut().zip(cycles).zip(&phases) {
                let trend = moving_average(&rest, cycle, unit_sizes);
                rest.iter_mut()
                    .zip(phases)
                    .for_each(|(rest, &phase)| *rest += pattern.effects[phase]);
                pattern.fit(phases, rest.iter().zip(trend).map(|(value, trend)| value - trend));
                rest.iter_mut()
                    .zip(phases)
                    .for_each(|(rest, &phase)| *rest -= pattern.effects[phase]);
            }
        }
        (Self(patterns), series.iter().zip(rest).map(|(value, rest)| value - rest).collect())
    }

    /// The same seasons as functions of `x`, unless it does not tell the time of every cycle.
    pub fn along(mut self, x: &[f64], cycles: &[Cycle]) -> Option<Self> {
        let (low, high) = extent(x);
        for (pattern, cycle) in self.0.iter_mut().zip(cycles) {
            let rate = (high - low) / (extent(&cycle.clock).1 - pattern.origin);
            let error =
                |(x, time): (&f64, &f64)| ((x - low) / rate - (time - pattern.origin)).abs();
            if !x.iter().zip(cycle.clock.iter()).all(|row| error(row) < cycle.step / 4.0) {
                return None;
            }
            (pattern.origin, pattern.period) = (low, pattern.period * rate);
        }
        Some(self)
    }

    /// Its degrees of freedom, at least 1.
    pub(super) fn effects(&self) -> f64 {
        let of = |own: &Pattern| {
            if own.effects.len() == PHASES { 2 * HARMONICS } else { own.effects.len() - 1 }
        };
        self.0.iter().map(of).sum::<usize>().max(1) as f64
    }

    pub fn at(&self, time: f64) -> f64 {
        self.0.iter().filter_map(|pattern| pattern.effects.get(pattern.phase(time))).sum()
    }
}

/// Over the rows of one period. Near a unit's ends it goes on along the slope between its first
/// or last two periods.
fn moving_average(series: &[f64], cycle: &Cycle, unit_sizes: &[usize]) -> Vec<f64> {
    let mut averages = Vec::with_capacity(series.len());
    for &size in unit_sizes.iter().filter(|&&size| size > 0) {
        let (start, mut totals) = (averages.len(), vec![0.0; size + 1]);
        (0..size)
            .for_each(|row| totals[row + 1] = totals[row] + series[start + row] - series[start]);
        let (low, high) = extent(&cycle.clock[start..start + size]);
        let width = (cycle.period * size as f64 / (high - low + cycle.step)).round() as usize;
        let width = width.clamp(1, size);
        let (last, mean) =
            (size - width, |first: usize| (totals[first + width] - totals[first]) / width as f64);
        averages.extend((0..size).map(|row| {
            let wanted = row as f64 - (width - 1) as f64 / 2.0;
            let (from, to) = match wanted {
                _ if wanted < 0.0 => (0, width.min(last)),
                _ if wanted >= last as f64 => (last.saturating_sub(width), last),
                _ => (wanted as usize, wanted as usize + 1),
            };
            let slope = (mean(to) - mean(from)) / (to - from).max(1) as f64;
            series[start] + mean(from) + slope * (wanted - from as f64)
        }));
    }
    averages
}
