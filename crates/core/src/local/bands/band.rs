//! One estimand at some rows, with its standard errors and intervals.

use super::critical::Critical;
use crate::base::diagnostics::NamedColumns;

pub struct Band {
    se: Vec<f64>,
    debiased: Vec<f64>,
    debiased_se: Vec<f64>,
    /// For the pointwise interval and perhaps the uniform one, each row's critical value.
    multiples: Vec<Vec<f64>>,
}

impl Band {
    pub(crate) fn new(
        se: Vec<f64>,
        debiased: Vec<f64>,
        debiased_se: Vec<f64>,
        freedoms: &[f64],
        pointwise: &Critical,
        uniform: Option<&Critical>,
    ) -> Self {
        let multiples =
            |critical: &Critical| freedoms.iter().map(|&freedom| critical.value(freedom)).collect();
        Self {
            se,
            debiased,
            debiased_se,
            multiples: [pointwise].into_iter().chain(uniform).map(multiples).collect(),
        }
    }

    pub(crate) fn scale(&mut self, factors: &[f64]) {
        for column in [&mut self.se, &mut self.debiased, &mut self.debiased_se] {
            column.iter_mut().zip(factors).for_each(|(own, factor)| *own *= factor);
        }
    }

    /// The debiased estimates and their variances, times some factors.
    pub(crate) fn times(&self, factors: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let rows = self.debiased.iter().zip(&self.debiased_se).zip(factors);
        rows.map(|((own, se), factor)| (own * factor, (se * factor).powi(2))).unzip()
    }

    /// Makes this the band of its sum with an independent estimate.
    pub(crate) fn add_independent(&mut self, estimates: &[f64], variances: &[f64]) {
        self.debiased.iter_mut().zip(estimates).for_each(|(own, other)| *own += other);
        for errors in [&mut self.se, &mut self.debiased_se] {
            errors
                .iter_mut()
                .zip(variances)
                .for_each(|(se, variance)| *se = se.hypot(variance.max(0.0).sqrt()));
        }
    }

    /// Each name begins with `prefix`.
    pub fn into_columns(self, prefix: &str) -> NamedColumns {
        let mut ends = Vec::new();
        for (multiples, kind) in self.multiples.iter().zip(["", "uniform_"]) {
            for (sign, end) in [(-1.0, "lower"), (1.0, "upper")] {
                let rows = self.debiased.iter().zip(&self.debiased_se).zip(multiples);
                let values = rows.map(|((centre, se), multiple)| centre + sign * multiple * se);
                ends.push((format!("{prefix}{kind}{end}"), values.collect()));
            }
        }
        let own = [("se", self.se), ("debiased", self.debiased), ("debiased_se", self.debiased_se)];
        own.map(|(name, values)| (format!("{prefix}{name}"), values))
            .into_iter()
            .chain(ends)
            .collect()
    }
}
