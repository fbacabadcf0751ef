//! The variances of several weighted sums at once, whose weights are zero at most rows.
//!
//! Each tally takes the other rows from the last one back. It gives what `ErrorModel::scores` would,
//! in a time that follows those rows and not the whole sample.

use std::ops::Range;

use super::crossed::Crossing;
use super::errors::{ErrorModel, StandardError};
use super::serial::{Autoregression, ErrorProcess};
use crate::linalg::several::{SEVERAL, Several};

/// Of groups whose rows come one after another.
#[derive(Default)]
pub(crate) struct ByGroups {
    label: usize,
    /// Of the current group: its score, and its squared weights.
    score: Several,
    load: Several,
    variance: Several,
    loads: Several,
    squared_loads: Several,
}

impl ByGroups {
    #[inline(always)]
    pub fn add(&mut self, label: usize, weight: Several, score: Several) {
        if label == self.label {
            self.score += score;
            self.load += weight * weight;
        } else {
            self.close();
            (self.label, self.score, self.load) = (label, score, weight * weight);
        }
    }

    #[inline(always)]
    fn close(&mut self) {
        self.variance += self.score * self.score;
        self.loads += self.load;
        self.squared_loads += self.load * self.load;
    }

    /// The degrees of freedom are the effective number of groups.
    pub fn finish(mut self) -> [StandardError; SEVERAL] {
        self.close();
        std::array::from_fn(|lane| StandardError {
            value: self.variance.0[lane].sqrt(),
            freedom: (self.loads.0[lane].powi(2) / self.squared_loads.0[lane]).max(1.0),
        })
    }
}

/// A first-order autoregression needs no steps through the rows between: two errors have the
/// variance of the earlier one as their covariance, times a power of the coefficient.
#[derive(Debug)]
pub(crate) struct Decay {
    powers: Vec<f64>,
    variances: Vec<f64>,
}

impl Decay {
    pub fn of(model: &ErrorModel) -> Option<Self> {
        let &[coefficient] = model.process.as_ref()?.autoregression().coefficients() else {
            return None;
        };
        let of_unit = |rows: &Range<usize>| {
            model.shocks[rows.clone()].iter().scan(0.0, move |variance: &mut f64, shock| {
                *variance = coefficient * coefficient * *variance + shock * shock;
                Some(*variance)
            })
        };
        let variances: Vec<f64> = model.units.iter().flat_map(of_unit).collect();
        let powers = std::iter::successors(Some(1.0), |power: &f64| Some(power * coefficient));
        let powers = powers.take_while(|power| power.abs() > 1e-16).take(variances.len());
        Some(Self { powers: powers.collect(), variances })
    }
}

/// Under an autoregression.
pub(crate) struct InTime<'a> {
    model: &'a ErrorModel,
    process: &'a ErrorProcess,
    autoregression: &'a Autoregression,
    decay: Option<&'a Decay>,
    /// The rows after which an innovation has no effect left.
    memory: usize,
    /// The last row that was added, and the first of its unit.
    row: usize,
    unit_start: usize,
    /// What the later rows add to each of the next ones.
    pending: Vec<Several>,
    variance: Several,
    fourth_powers: Several,
    /// The sum of the weights so far. For blocks of each power of 2 in length: that sum before the
    /// current block, and the squares of the earlier blocks' own sums.
    total: Several,
    blocks: Vec<(Several, Several)>,
}

impl<'a> InTime<'a> {
    pub fn new(
        model: &'a ErrorModel,
        process: &'a ErrorProcess,
        decay: Option<&'a Decay>,
        memory: usize,
        wants_freedom: bool,
    ) -> Self {
        Self {
            model,
            process,
            autoregression: process.autoregression(),
            decay,
            memory,
            row: usize::MAX,
            unit_start: usize::MAX,
            pending: vec![Several::ZERO; process.autoregression().order() + 1],
            variance: Several::ZERO,
            fourth_powers: Several::ZERO,
            total: Several::ZERO,
            blocks: vec![Default::default(); usize::from(wants_freedom) * (process.octaves() + 1)],
        }
    }

    #[inline(always)]
    pub fn add(&mut self, row: usize, weight: Several) {
        if self.decay.is_none() {
            self.run_down_to(row + 1);
        }
        if !self.blocks.is_empty() {
            self.close_blocks((row ^ self.row).ilog2() as usize + 1);
            let square = weight * weight;
            self.total += weight;
            self.fourth_powers += square * square;
        }
        let gap = if row < self.unit_start { usize::MAX } else { self.row - row };
        if row < self.unit_start {
            self.unit_start = self.model.start_of_unit(row);
        }
        self.row = row;
        let rooted = weight * self.model.root(row).recip();
        match self.decay {
            Some(Decay { powers, variances }) => {
                let later = self.pending[0] * powers.get(gap).copied().unwrap_or(0.0);
                self.variance += rooted * (rooted + later + later) * variances[row];
                self.pending[0] = rooted + later;
            }
            None => self.step(row, rooted),
        }
    }

    /// Through rows of no weight, whose innovations still reach the later ones.
    #[inline(always)]
    fn run_down_to(&mut self, first: usize) {
        let last = first.max(self.unit_start).max(self.row.saturating_sub(self.memory));
        for row in (last..self.row).rev() {
            self.step(row, Several::ZERO);
        }
        if last > first {
            self.pending.fill(Several::ZERO);
        }
    }

    #[inline(always)]
    fn step(&mut self, row: usize, weight: Several) {
        let reach = weight + self.pending[0];
        let predictor = self.autoregression.predictor(row - self.unit_start);
        for (lag, &coefficient) in predictor.iter().enumerate() {
            self.pending[lag] = self.pending[lag + 1] + reach * coefficient;
        }
        // Near the start of a unit the predictor is shorter, and nothing is pending beyond it.
        self.pending[predictor.len()] = Several::ZERO;
        let score = reach * self.model.shocks[row];
        self.variance += score * score;
    }

    #[inline(always)]
    fn close_blocks(&mut self, levels: usize) {
        let (total, levels) = (self.total, levels.min(self.blocks.len()));
        for (before, squares) in &mut self.blocks[..levels] {
            let own = total - *before;
            *before = total;
            *squares += own * own;
        }
    }

    pub fn finish(mut self) -> [StandardError; SEVERAL] {
        if self.decay.is_none() {
            self.run_down_to(0);
        }
        self.close_blocks(usize::MAX);
        std::array::from_fn(|lane| {
            let squares: Vec<f64> = self.blocks.iter().map(|own| own.1.0[lane]).collect();
            let doubt = squares.first().map_or(1.0, |rows| {
                self.process.freedom_by_blocks(&squares).recip()
                    + self.fourth_powers.0[lane] / (rows * rows)
            });
            StandardError { value: self.variance.0[lane].sqrt(), freedom: doubt.recip().max(1.0) }
        })
    }
}

/// What a second grouping adds.
pub(crate) struct Across<'a> {
    crossing: &'a Crossing,
    /// For each group: its weighted residuals, its weights, and their squares.
    totals: Vec<[Several; 3]>,
    overlap: ByGroups,
    cell_start: usize,
}

/// With the variances that it combines, if its errors are crossed.
pub(crate) type WithParts = (StandardError, [f64; 3]);

impl<'a> Across<'a> {
    pub fn new(crossing: &'a Crossing) -> Self {
        let totals = vec![[Several::ZERO; 3]; crossing.count];
        Self { crossing, totals, overlap: ByGroups::default(), cell_start: usize::MAX }
    }

    #[inline(always)]
    pub fn add(&mut self, row: usize, weight: Several) {
        let (crossing, overlap) = (self.crossing, &self.crossing.overlap);
        let totals = &mut self.totals[crossing.labels[row]];
        totals[0] += weight * crossing.residuals[row];
        totals[1] += weight;
        totals[2] += weight * weight;
        if row < self.cell_start {
            self.cell_start = overlap.start_of_unit(row);
        }
        self.overlap.add(self.cell_start, weight, weight * overlap.shocks[row]);
    }

    pub fn finish(self, by_units: [StandardError; SEVERAL]) -> [WithParts; SEVERAL] {
        let (overlap, mut groups) = (self.overlap.finish(), ByGroups::default());
        for (label, totals) in self.totals.iter().enumerate() {
            groups.add(label, totals[2].map(f64::sqrt), totals[0]);
        }
        let groups = groups.finish();
        std::array::from_fn(|lane| {
            let weights = || self.totals.iter().map(|own| own[1].0[lane]).collect();
            self.crossing.whole(by_units[lane], groups[lane], weights, overlap[lane].value)
        })
    }
}
