//! The columns of a regression besides its mean.

use super::bands::Band;
use crate::base::diagnostics::NamedColumns;
use crate::inference::Family;
use crate::local::smooth::Adaptation;

/// What was asked for at some rows besides the mean.
pub struct Further {
    pub derivatives: Vec<Vec<f64>>,
    /// For the mean, then for each derivative.
    pub bands: Vec<Band>,
    pub prediction_interval: NamedColumns,
}

impl Further {
    /// `axes` has the names of the continuous regressors.
    pub fn into_columns(self, axes: &[String]) -> NamedColumns {
        let mut bands = self.bands.into_iter();
        let mut band = |prefix: &str| bands.next().map(|own| own.into_columns(prefix));
        let mut columns = band("").unwrap_or_default();
        columns.extend(self.prediction_interval);
        let of_order = |order| axes.iter().map(move |axis| format!("{order}_{axis}"));
        for (name, derivative) in ["d", "d2"].into_iter().flat_map(of_order).zip(self.derivatives) {
            columns.extend(band(&format!("{name}_")).unwrap_or_default());
            columns.push((name, derivative));
        }
        columns
    }

    /// Turns the derivatives along an adapted axis into those along its regressor.
    pub(super) fn undo_adaptation(
        &mut self,
        (axis, axes): (usize, usize),
        own: Adaptation,
        x: &[f64],
    ) {
        let of = |factor: &dyn Fn(f64) -> f64| x.iter().map(|&x| factor(x)).collect::<Vec<_>>();
        if axis + axes < self.derivatives.len() {
            self.scale(axis + axes, &of(&|x| own.slope(x).powi(2)));
            self.add_multiple(axis + axes, axis, &of(&|x| own.bend(x)));
        }
        if axis < self.derivatives.len() {
            self.scale(axis, &of(&|x| own.slope(x)));
        }
    }

    /// Turns the derivatives of a linear predictor into those of the mean, by the delta method.
    pub(super) fn undo_link(&mut self, axes: usize, family: Family, eta: &[f64]) {
        let slopes: Vec<f64> = eta.iter().map(|&eta| family.slope(eta)).collect();
        for index in (0..self.derivatives.len()).rev() {
            let first = self.derivatives[index % axes].iter().zip(eta);
            let bent: Vec<f64> = first.map(|(own, &eta)| own * family.bend(eta)).collect();
            self.scale(index, &slopes);
            if index >= axes {
                self.add_multiple(index, index - axes, &bent);
            } else if let Some(level) = self.bands.first() {
                let (shifts, variances) = level.times(&bent);
                let shifts: Vec<f64> =
                    (0..eta.len()).map(|row| shifts[row] - bent[row] * eta[row]).collect();
                self.bands[1 + index].add_independent(&shifts, &variances);
            }
        }
    }

    fn scale(&mut self, index: usize, factors: &[f64]) {
        self.derivatives[index].iter_mut().zip(factors).for_each(|(own, factor)| *own *= factor);
        self.bands.get_mut(1 + index).into_iter().for_each(|band| band.scale(factors));
    }

    /// Away from the edges, the errors in a first and in a second derivative are uncorrelated.
    fn add_multiple(&mut self, index: usize, other: usize, factors: &[f64]) {
        for (row, factor) in factors.iter().enumerate() {
            self.derivatives[index][row] += factor * self.derivatives[other][row];
        }
        if let Some((estimates, variances)) =
            self.bands.get(1 + other).map(|own| own.times(factors))
        {
            self.bands[1 + index].add_independent(&estimates, &variances);
        }
    }
}
