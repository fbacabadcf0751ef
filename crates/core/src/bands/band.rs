//! One estimand at some rows, with its standard errors and intervals.

use super::critical::Critical;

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

    /// `se`, `debiased` and `debiased_se`, then the lower and upper end of each interval.
    pub fn into_columns(self) -> Vec<Vec<f64>> {
        let end = |multiples: &[f64], sign: f64| {
            let rows = self.debiased.iter().zip(&self.debiased_se).zip(multiples);
            rows.map(|((centre, se), multiple)| centre + sign * multiple * se).collect()
        };
        let ends: Vec<Vec<f64>> =
            self.multiples.iter().flat_map(|m| [end(m, -1.0), end(m, 1.0)]).collect();
        [self.se, self.debiased, self.debiased_se].into_iter().chain(ends).collect()
    }
}
