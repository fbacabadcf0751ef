//! A fitted additive model: the height of each term at its knots.

use serde::{Deserialize, Serialize};

use super::axis::{Located, total};
use super::bands::{Band, Covariance};
use crate::base::data::Columns;
use crate::base::diagnostics::{NamedColumns, Predicted};
use crate::base::error::{Result, require};
use crate::base::support::{Gaps, Reach, worsen};
use crate::estimators::joint::averaging::Averaging;
use crate::estimators::joint::nuisance::{Places, Shift};
use crate::estimators::protocol::{Answer, Model, Question};
use crate::inference::operator::Block;

#[derive(Serialize, Deserialize)]
pub(super) struct Sum {
    pub constant: f64,
    pub heights: Block,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Bands {
    pub debiased: Sum,
    pub each: Vec<Band>,
    /// Of the fit and the debiased one. Fixed effects have none, so with them the sum has no band.
    pub covariances: Option<[Covariance; 2]>,
    /// For a sum that weights all the rows alike.
    pub least_critical: f64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Terms {
    /// Of the model's own terms. The controls follow them.
    pub names: Vec<String>,
    /// They are values of training rows, and a model file holds them as such.
    #[serde(skip)]
    pub knots: Block,
    #[serde(default)]
    pub gaps: Gaps,
    pub sum: Sum,
    pub effects: (Places, Shift),
    pub averaging: Averaging,
    pub bands: Option<Bands>,
}

impl Sum {
    fn at(&self, rows: &[Located]) -> Vec<f64> {
        total(rows, &self.heights).iter().map(|own| own + self.constant).collect()
    }
}

impl Terms {
    /// The columns of a model file are equally long, so each repeats its last knot.
    pub fn padded_knots(&self) -> Block {
        let (longest, mut all) = (self.knots.iter().map(Vec::len).max(), self.knots.clone());
        all.iter_mut().for_each(|own| own.resize(longest.unwrap_or(0), own[own.len() - 1]));
        all
    }

    pub fn checked(self) -> Result<Self> {
        let knots = &self.knots;
        let suits = |own: &Sum| own.heights.iter().map(Vec::len).eq(knots.iter().map(Vec::len));
        let band_suits = |(own, knots): (&Band, &Vec<f64>)| {
            [&own.se, &own.debiased_se, &own.critical].iter().all(|it| it.len() == knots.len())
        };
        let bands_suit = |own: &Bands| {
            suits(&own.debiased)
                && own.each.len() == self.names.len()
                && own.each.iter().zip(knots).all(band_suits)
                && own.covariances.iter().flatten().all(|it| it.suits(knots))
        };
        let is_whole = (1..=knots.len()).contains(&self.names.len())
            && knots.iter().all(|own| own.len() > 1)
            && self.gaps.fit_width(knots.len())
            && suits(&self.sum)
            && self.bands.iter().all(bands_suit);
        require(is_whole, "each term needs a height at each of its knots")?;
        Ok(self)
    }

    /// The linear predictor, and the columns that follow it.
    pub fn columns(
        &self,
        x: &Columns,
        rows: &[Located],
        with_bands: bool,
    ) -> Result<(Vec<f64>, NamedColumns)> {
        let (mut eta, mut columns) = (self.effects.0.apply_one(&self.effects.1, x)?, Vec::new());
        eta.iter_mut().zip(self.sum.at(rows)).for_each(|(own, sum)| *own += sum);
        let slopes = self.averaging.apply(x, &mut eta);
        let bands = self.bands.as_ref().filter(|_| with_bands);
        // Of each row: the terms' variances, and those times their critical values.
        let mut pooled = vec![[f64::MIN_POSITIVE, 0.0]; x.rows()];
        for (term, (name, rows)) in self.names.iter().zip(rows).enumerate() {
            columns.push((format!("f_{name}"), rows.values(&self.sum.heights[term])));
            let Some(Bands { debiased, each, .. }) = bands else { continue };
            let [se, errors, critical] =
                [&each[term].se, &each[term].debiased_se, &each[term].critical];
            let (errors, critical) = (rows.spreads(errors), rows.nearest(critical));
            for ((sums, error), critical) in pooled.iter_mut().zip(&errors).zip(&critical) {
                *sums = [sums[0] + error * error, sums[1] + error * error * critical];
            }
            let own = [rows.spreads(se), rows.values(&debiased.heights[term]), errors];
            columns.extend(band_columns(&format!("f_{name}_"), own, &critical));
        }
        if let Some(Bands { debiased, covariances: Some(both), least_critical, .. }) = bands {
            let errors = |own: &Covariance, slopes: &[f64]| -> Result<Vec<f64>> {
                Ok(own.standard_errors_at(rows)?.iter().zip(slopes).map(|(a, b)| a * b).collect())
            };
            let mut centres = debiased.at(rows);
            let of_centres = self.averaging.apply(x, &mut centres);
            let critical =
                Vec::from_iter(pooled.iter().map(|it| least_critical.max(it[1] / it[0])));
            let own = [errors(&both[0], &slopes)?, centres, errors(&both[1], &of_centres)?];
            columns.extend(band_columns("", own, &critical));
        }
        Ok((eta, columns))
    }
}

fn band_columns(
    prefix: &str,
    [se, centres, errors]: [Vec<f64>; 3],
    critical: &[f64],
) -> NamedColumns {
    let [lower, upper] = [-1.0, 1.0].map(|sign| {
        (0..centres.len()).map(|row| centres[row] + sign * critical[row] * errors[row]).collect()
    });
    let names =
        ["se", "debiased", "debiased_se", "lower", "upper"].map(|it| format!("{prefix}{it}"));
    names.into_iter().zip([se, centres, errors, lower, upper]).collect()
}

impl Model for Terms {
    fn at(&self, Question { x, .. }: &Question) -> Result<Answer> {
        require(x.width() >= self.knots.len(), "new rows must have the same columns as x")?;
        let rows = Located::all(&self.knots, x);
        let (values, further) = self.columns(x, &rows, true)?;
        let ends = self.knots.iter().map(|own| vec![own[0], own[own.len() - 1]]);
        let mut reach = Reach::of_rows(&Columns::new(ends.collect())?, x);
        worsen(&mut reach, self.gaps.reach(x));
        Ok(Predicted { values, reach }.followed_by(further).into())
    }
}
