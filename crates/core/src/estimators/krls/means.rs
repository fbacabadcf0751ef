//! Effects on a mean that is a link's inverse of the fit.

use faer::Mat;

use super::pointwise::{Contrast, Pointwise, Values};
use crate::base::data::Columns;
use crate::base::error::Result;
use crate::inference::Family;
use crate::linalg::matrix::{column, dot};

/// An average effect is no longer linear in the fit, so each functional is its first-order change.
pub(super) fn effects(
    family: Family,
    &Pointwise { function, rows, shares }: &Pointwise,
    contrasts: &[Contrast],
) -> Result<Vec<Values>> {
    let eta = function.values(rows)?;
    let times = |factor: &dyn Fn(usize) -> f64| -> Vec<f64> {
        shares.iter().enumerate().map(|(row, share)| share * factor(row)).collect()
    };
    let steepened = times(&|row| family.slope(eta[row]));
    let mut effects = Pointwise { function, rows, shares: &steepened }.of(contrasts)?;
    let evaluation = |rows: &Columns, weights: &[f64], effect: &mut Values| -> Result<()> {
        if weights.iter().all(|&weight| weight == 0.0) {
            return Ok(());
        }
        let (x, none) = (function.scaling.apply(rows), Mat::zeros(function.basis.len(), 0));
        let sums = function.basis.sweep(&x, none.as_ref(), column(weights))?.1;
        effect.on_basis.iter_mut().zip(sums.col_as_slice(0)).for_each(|(own, sum)| *own += sum);
        effect.on_lines[0] += weights.iter().sum::<f64>();
        for (own, axis) in effect.on_lines[1..].iter_mut().zip(&x.0) {
            *own += dot(weights, axis);
        }
        Ok(())
    };
    for (effect, contrast) in effects.iter_mut().zip(contrasts) {
        let Some((from, to)) = contrast.change else {
            let bent = times(&|row| family.bend(eta[row]) * effect.at_rows[row]);
            evaluation(rows, &bent, effect)?;
            effect.at_rows.iter_mut().zip(&eta).for_each(|(own, &eta)| *own *= family.slope(eta));
            continue;
        };
        [&mut effect.at_rows, &mut effect.on_basis, &mut effect.on_lines]
            .into_iter()
            .for_each(|own| own.fill(0.0));
        for (value, sign) in [(from, -1.0), (to, 1.0)] {
            let set = |own, x: &[f64]| {
                if own == contrast.regressor { vec![value; x.len()] } else { x.to_vec() }
            };
            let changed = rows.map(set);
            let eta = function.values(&changed)?;
            evaluation(&changed, &times(&|row| sign * family.slope(eta[row])), effect)?;
            effect
                .at_rows
                .iter_mut()
                .zip(eta)
                .for_each(|(own, eta)| *own += sign * family.mean(eta));
        }
    }
    Ok(effects)
}
