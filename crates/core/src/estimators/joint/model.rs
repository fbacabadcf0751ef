//! A model of y net of its fixed effects and controls, with those put back.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::averaging::Averaging;
use super::bands::Bands;
use super::nuisance::{Places, Shift};
use super::setting::Setting;
use super::smoothing::Left;
use super::stencil::Stencil;
use crate::base::data::Columns;
use crate::base::diagnostics::{NamedColumns, column_of};
use crate::base::error::{Result, require};
use crate::base::support::Reach;
use crate::estimators::linear::Sandwich;
use crate::estimators::linear::terms::first_columns;
use crate::estimators::protocol::{Answer, Model, Question};
use crate::inference::{Family, Level};

/// What a model file holds beside the curve.
#[derive(Serialize, Deserialize)]
pub(super) struct Kept {
    /// The number of the curve's regressors, and the range of those and of the controls.
    pub width: usize,
    pub range: Columns,
    pub places: Places,
    pub shift: Shift,
    pub averaging: Averaging,
    pub reported: Vec<Stencil>,
    /// What the column `curve` lacks of the curve, if there is such a column.
    pub origin: Option<f64>,
    /// The residuals are smaller than the errors by what the fixed effects took of them, and the
    /// error of a prediction is larger by as much.
    pub widening: f64,
    /// The options by which the curve is that of the joint fit, and what bands need besides.
    pub options: Value,
    pub left: Left,
    pub information: f64,
}

pub(super) struct Beside {
    pub curve: Box<dyn Model>,
    pub kept: Kept,
    pub bands: Option<Bands>,
    /// For bands that the options did not ask for.
    pub errors: Option<(Setting, Sandwich, Level)>,
}

impl Beside {
    fn of_curve(&self, x: &Columns) -> Result<Answer> {
        require(x.width() >= self.kept.range.width(), "new rows must have the same columns as x")?;
        let x = first_columns(x, self.kept.width)?;
        self.curve.at(&Question { x, time_ranks: None, with_bands: false })
    }

    /// Turns the columns of the curve at some rows into those of the whole fit, which is `name`.
    pub fn complete(
        &self,
        x: &Columns,
        name: &str,
        columns: &mut NamedColumns,
        with_bands: bool,
    ) -> Result<()> {
        let Kept { places, shift, averaging, reported, origin, widening, .. } = &self.kept;
        let whole = |x: &Columns, columns: &NamedColumns, name: &str| -> Result<Vec<f64>> {
            let mut eta = places.apply_one(shift, x)?;
            eta.iter_mut()
                .zip(column_of(columns, name).unwrap_or_default())
                .for_each(|(a, b)| *a += b);
            averaging.apply(x, &mut eta);
            Ok(eta)
        };
        let (curve, eta) =
            (column_of(columns, name).unwrap_or_default().to_vec(), whole(x, columns, name)?);
        for (own, values) in columns.iter_mut() {
            if own == name {
                values.clone_from(&eta);
            } else if own.starts_with("pi_") {
                let rows = values.iter_mut().zip(&curve).zip(&eta);
                rows.for_each(|((end, curve), eta)| *end = eta + widening * (*end - curve));
            } else if let Some(stencil) = reported.iter().find(|it| it.name == *own)
                && averaging.family != Family::Gaussian
            {
                let rows = stencil.rows(x)?;
                let eta = whole(&rows, &self.of_curve(&rows)?.columns, "predicted")?;
                *values = stencil.of_means(averaging.family, &eta);
            }
        }
        columns.extend(
            origin.map(|own| ("curve".to_owned(), curve.iter().map(|it| it - own).collect())),
        );
        if let Some(bands) = self.bands.as_ref().filter(|_| with_bands) {
            columns.extend(bands.at(x)?);
        }
        Ok(())
    }
}

impl Model for Beside {
    fn at(&self, Question { x, with_bands, .. }: &Question) -> Result<Answer> {
        let mut answer = self.of_curve(x)?;
        self.complete(x, "predicted", &mut answer.columns, true)?;
        if let Some((setting, errors, level)) = self.errors.as_ref().filter(|_| *with_bands) {
            let bands = Bands::new(setting, errors, (&[], &self.kept.averaging), (*level, false))?;
            answer.columns.extend(bands.at(x)?);
        }
        let reach = Reach::of_rows(&self.kept.range, x);
        for (name, values) in &mut answer.columns {
            let flag: fn(Reach) -> f64 = match name.as_str() {
                "extrapolated" => |own| f64::from(own > Reach::Inside),
                "reach" => |own| f64::from(own as u8),
                _ => continue,
            };
            values.iter_mut().zip(&reach).for_each(|(value, &own)| *value = value.max(flag(own)));
        }
        Ok(answer)
    }
}
