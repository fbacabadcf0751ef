//! The best leave-one-out pass of a search, kept where passes are dear. The fit follows from it.

use std::sync::{Arc, Mutex, MutexGuard};

use super::pass::{Estimates, own_leverage};
use super::{Estimand, LeftOut, Smoother};
use crate::base::error::Result;

const FEWEST_ROWS: usize = 8000;

#[derive(Default)]
pub(super) struct Kept(Mutex<Option<Arc<HeldOut>>>);

pub(super) struct HeldOut {
    bandwidth: Vec<f64>,
    degree: usize,
    pub estimates: Estimates,
    /// The mean squared error, and the degrees of freedom.
    pub measure: (f64, f64),
}

impl Smoother {
    pub(super) fn keeps_passes(&self) -> bool {
        self.basis.axes > 1
            && self.data().rows() >= FEWEST_ROWS
            && !(self.kernel.is_compact() || self.is_one_sided())
    }

    fn slot(&self) -> MutexGuard<'_, Option<Arc<HeldOut>>> {
        self.sample.kept.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    pub(super) fn kept(&self, bandwidth: &[f64]) -> Option<Arc<HeldOut>> {
        let is_same =
            |own: &Arc<HeldOut>| own.bandwidth == bandwidth && own.degree == self.basis.degree;
        self.keeps_passes().then(|| self.slot().clone()).flatten().filter(is_same)
    }

    pub(super) fn leave_one_out(&self, bandwidth: &[f64]) -> Result<Arc<HeldOut>> {
        let (sample, window) = (&self.sample, self.window(bandwidth)?);
        let y = [sample.y.as_slice()];
        let pass = self.pass(&window, &sample.points, LeftOut::OWN_ROW, &y, &[Estimand::Mean]);
        let (mut estimates, mut measure) = (pass.estimates(true)?, (0.0, 0.0));
        estimates.influence.truncate(1);
        for (point, y) in sample.y.iter().enumerate() {
            measure.0 += sample.weight(point) * (y - estimates.values[0][point]).powi(2);
            measure.1 += own_leverage(sample.weight(point) * estimates.own_weights[point]);
        }
        measure.0 /= sample.y.len() as f64;
        let (bandwidth, degree) = (bandwidth.to_vec(), self.basis.degree);
        let (own, mut slot) =
            (Arc::new(HeldOut { bandwidth, degree, estimates, measure }), self.slot());
        if slot.as_ref().is_none_or(|best| own.measure.0.total_cmp(&best.measure.0).is_lt()) {
            *slot = Some(Arc::clone(&own));
        }
        Ok(own)
    }

    /// Puts each row back in closed form, or fits it anew if it had much say or a doubtful fit.
    pub(super) fn with_own_rows(&self, held_out: &HeldOut) -> Result<Estimates> {
        let (sample, known) = (&self.sample, &held_out.estimates);
        let (mut values, mut own_weights) = (known.values[0].clone(), known.own_weights.clone());
        let mut others = Vec::new();
        for (point, y) in sample.y.iter().enumerate() {
            let say = sample.weight(point) * known.influence[0][point];
            if !(0.0..1.0).contains(&say) {
                others.push(point);
            }
            values[point] += (y - values[point]) * say / (1.0 + say);
            own_weights[point] /= 1.0 + say;
        }
        if !others.is_empty() {
            let (window, targets) =
                (self.window(&held_out.bandwidth)?, sample.points.select(&others));
            let y = [sample.y.as_slice()];
            let fits = self
                .pass(&window, &targets, LeftOut::Nothing, &y, &[Estimand::Mean])
                .estimates(false)?;
            for (target, point) in others.into_iter().enumerate() {
                (values[point], own_weights[point]) =
                    (fits.values[0][target], fits.own_weights[target]);
            }
        }
        Ok(Estimates { values: vec![values], own_weights, ..Estimates::default() })
    }
}
