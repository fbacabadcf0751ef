//! The smoother's model of the errors, as a tally for several estimates at once.

use super::noise::Noise;
use crate::inference::StandardError;
use crate::inference::tally::{Across, ByGroups, InTime, WithParts};
use crate::linalg::several::{SEVERAL, Several};

/// It gives what `Noise::scores` would.
pub(super) struct Tally<'a> {
    within: &'a Noise,
    groups: ByGroups,
    in_time: Option<InTime<'a>>,
    across: Option<Across<'a>>,
}

impl<'a> Tally<'a> {
    pub fn new(noise: &'a Noise, is_exact: bool, wants_freedom: bool) -> Self {
        let in_time = match noise.within() {
            Noise::Serial { model, memory, decay } => {
                // The last two fifths of the memory hold a millionth of an innovation's energy.
                model.process.as_deref().map(|own| {
                    let shorter = 3 * memory / 5 + own.autoregression().order();
                    InTime::new(
                        model,
                        own,
                        decay.as_ref(),
                        if is_exact { *memory } else { shorter },
                        wants_freedom,
                    )
                })
            }
            _ => None,
        };
        let across = if let Noise::Crossed(_, own) = noise { Some(Across::new(own)) } else { None };
        Self { within: noise.within(), groups: ByGroups::default(), in_time, across }
    }

    /// The group of a row, which has this place among the sample's points, and any own spread.
    #[inline(always)]
    pub fn known_of(noise: &Noise, (row, point): (usize, usize)) -> (usize, f64) {
        match noise.within() {
            Noise::Independent { variances, .. } => (row, variances[point].sqrt()),
            Noise::Clustered { labels, .. } => (labels[point], 0.0),
            _ => (row, 0.0),
        }
    }

    /// Rows come from the last one back.
    #[inline(always)]
    pub fn add(
        &mut self,
        row: usize,
        (group, spread): (usize, f64),
        weight: Several,
        residual: Several,
    ) {
        match self.within {
            Noise::Independent { .. } => self.groups.add(group, weight, weight * spread),
            Noise::Clustered { .. } => self.groups.add(group, weight, weight * residual),
            _ => {}
        }
        if let Some(in_time) = &mut self.in_time {
            in_time.add(row, weight);
        }
        if let Some(across) = &mut self.across {
            across.add(row, weight);
        }
    }

    pub fn finish(self) -> [WithParts; SEVERAL] {
        let within = self.in_time.map_or_else(|| self.groups.finish(), InTime::finish);
        let Some(across) = self.across else { return within.map(|own| (own, [0.0; 3])) };
        across.finish(
            within.map(|own| StandardError {
                freedom: self.within.freedom(own.freedom).max(1.0),
                ..own
            }),
        )
    }
}
