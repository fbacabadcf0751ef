//! Student's critical values for a million rows, each with its own degrees of freedom.

use std::sync::OnceLock;

use crate::inference::Level;

/// Steps in 1/freedom up to the fewest degrees of freedom. The values are nearly linear in it.
const STEPS: usize = 64;
const FEWEST_FREEDOM: f64 = 1.0;
const NO_FREEDOM: f64 = 1e-5;

pub(crate) struct Critical {
    level: Level,
    table: [OnceLock<f64>; STEPS + 1],
}

impl Critical {
    pub fn new(level: Level) -> Self {
        Self { level, table: std::array::from_fn(|_| OnceLock::new()) }
    }

    pub fn value(&self, freedom: f64) -> f64 {
        // One cluster all but makes this fit, which leaves it ever less of a residual to go by.
        if freedom < FEWEST_FREEDOM {
            return if freedom < NO_FREEDOM {
                f64::NAN
            } else {
                self.value(FEWEST_FREEDOM) / freedom.sqrt()
            };
        }
        let span = FEWEST_FREEDOM * STEPS as f64;
        let position = span / freedom.max(FEWEST_FREEDOM);
        let below = (position as usize).min(STEPS - 1);
        let at = |step: usize| {
            *self.table[step].get_or_init(|| self.level.critical_value(span / step as f64))
        };
        at(below) + (position - below as f64) * (at(below + 1) - at(below))
    }
}
