//! Refuses a term of which the fixed effects and the controls leave nothing.

use super::nuisance::NOTHING_LEFT;
use super::setting::Setting;
use super::smoothing::Left;
use crate::base::error::{Error, Result, require_rows};
use crate::estimators::linear::terms::{Term, Terms, smoothed_part, weights_of};
use crate::linalg::orthogonal::Orthogonal;

/// With the share of each own term's variance that is left, unless that of the curve is none.
pub(super) fn identify(setting: &Setting) -> Result<(Left, Vec<(Term, f64)>)> {
    let (data, nuisance, own) = (&setting.data, &setting.nuisance, setting.own()?);
    let (smoothing, controls) = (setting.model.smoothing()?, &nuisance.places.terms);
    require_rows(data.rows(), nuisance.freedom().0 as usize + controls.len() + 3)?;
    own.check_regressors_vary()?;
    if !controls.is_empty() {
        let columns = setting.widths.of_controls();
        smoothing.check(&own, &Terms::new(&smoothed_part(data, columns.end)?, columns)?)?;
    }
    let share = |values: &[f64]| data.inner(values, values) / data.rows() as f64;
    let effects = nuisance.without_terms()?;
    let is_absorbed = |values: &[f64]| effects.rest_of(values).map(|rest| share(&rest) == 0.0);
    let (smoothed, mut terms) =
        (own.x.width() - smoothing.varying(), Term::each(&own, 0..own.x.width())?);
    let mut has_no_curve = smoothed < own.x.width();
    // A line in age is spanned by the effects of people and years, and yet a curve in it is not.
    for term in terms.iter().filter(|term| term.column < smoothed) {
        let bent =
            || term.at(&own.x).iter().map(|value| value.powi(3) + value.abs()).collect::<Vec<_>>();
        has_no_curve = has_no_curve && is_absorbed(&term.at(&own.x))? && is_absorbed(&bent())?;
    }
    terms.retain(|term| !has_no_curve || term.column >= smoothed);

    // A penalty settles what the curve and a control share, as it does for a straight line in x.
    let earlier = if smoothing.is_penalized() { &[][..] } else { controls };
    let all = effects.with_terms([earlier, &terms].concat())?;
    let raw = Orthogonal::new(weights_of(data), terms.iter().map(|term| term.at(&own.x)).collect());
    let refusal = |term: &Term| match is_absorbed(&term.at(&data.x)) {
        Ok(is_alone) => Error::AbsorbedTerm { column: term.column, level: term.level, is_alone },
        Err(error) => error,
    };
    for (place, term) in controls.iter().enumerate() {
        if share(nuisance.design.remainder(place)) < NOTHING_LEFT {
            return Err(refusal(term));
        }
    }
    let mut shares = Vec::new();
    for (place, term) in terms.into_iter().enumerate() {
        let (before, after) =
            (share(raw.remainder(place)), share(all.design.remainder(earlier.len() + place)));
        // Ridge takes regressors that are collinear with one another.
        if before > 1e3 * NOTHING_LEFT {
            if after < NOTHING_LEFT {
                return Err(refusal(&term));
            }
            shares.push((term, (after / before).min(1.0)));
        }
    }
    let share = shares.iter().map(|own| own.1).fold(1.0, f64::min);
    Ok((Left { share, has_no_curve }, shares))
}
