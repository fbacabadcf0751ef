//! Bandwidths that give a fit so many effective degrees of freedom.

use super::rules::scott_reference;
use super::search::Selection;
use crate::base::error::{Error, Result};
use crate::local::smooth::Smoother;
use crate::selection::likelihood::spare_df;

/// The degrees of freedom of some model at a bandwidth.
pub(crate) type Freedom<'a> = &'a dyn Fn(&[f64]) -> Result<f64>;

/// At this many doublings of Scott's rule a fit is one polynomial, to six digits.
const DOUBLINGS: f64 = 14.0;
const TOLERANCE: f64 = 1e-7;

impl Smoother {
    pub(crate) fn df(&self, bandwidth: &[f64]) -> Result<f64> {
        Ok(self.residuals_of(&self.sample.y, bandwidth, self.left_out_of_fit())?.1)
    }

    /// Its continuous bandwidths, doubled so many times.
    fn doubled(&self, bandwidth: &[f64], times: f64) -> Vec<f64> {
        let mut doubled = bandwidth.to_vec();
        self.data()
            .continuous_columns()
            .into_iter()
            .for_each(|column| doubled[column] *= times.exp2());
        doubled
    }
}

/// A multiple of Scott's rule.
pub(crate) fn with_df(smoother: &Smoother, wanted: f64, df: Freedom) -> Result<Vec<f64>> {
    let reference = scott_reference(smoother.data(), smoother.kernel);
    let df = |times: f64| df(&smoother.doubled(&reference, times));
    let (least, mut low, mut most) = (df(DOUBLINGS)?, 0.0, df(0.0)?);
    while most < wanted && low > -DOUBLINGS {
        low -= 2.0;
        most = most.max(df(low)?);
    }
    if wanted < least * (1.0 - 1e-4) || wanted > most {
        let most = most.max(df(-DOUBLINGS)?);
        return Err(Error::UnreachableDf { least, most });
    }
    Ok(smoother.doubled(&reference, crossing(&df, wanted, low, DOUBLINGS)?))
}

/// Widens a default's bandwidths until the fit spends no more than it may.
pub(crate) fn restrained(
    smoother: &Smoother,
    selection: Selection,
    df: Freedom,
) -> Result<Selection> {
    restrained_to(spare_df(smoother.data()), smoother, selection, df)
}

/// `spare` is counted beyond the degrees of freedom of one polynomial.
pub(crate) fn restrained_to(
    spare: f64,
    smoother: &Smoother,
    mut selection: Selection,
    df: Freedom,
) -> Result<Selection> {
    let chosen = selection.bandwidth.clone();
    let df = |times: f64| df(&smoother.doubled(&chosen, times));
    let spent = df(0.0)?;
    if spent > spare {
        let most = df(2.0 * DOUBLINGS)? + spare * (1.0 - 1e-4);
        if spent > most {
            selection.bandwidth =
                smoother.doubled(&chosen, crossing(&df, most, 0.0, 2.0 * DOUBLINGS)?);
            selection.walls.fill(None);
            selection.is_restrained = true;
        }
    }
    Ok(selection)
}

/// By bisection, a point at which `df` has just fallen to `wanted`.
fn crossing(
    df: &dyn Fn(f64) -> Result<f64>,
    wanted: f64,
    mut low: f64,
    mut high: f64,
) -> Result<f64> {
    while high - low > TOLERANCE {
        let middle = low.midpoint(high);
        (low, high) = if df(middle)? > wanted { (middle, high) } else { (low, middle) };
    }
    Ok(high)
}
