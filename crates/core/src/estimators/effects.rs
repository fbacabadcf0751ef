//! Average slopes, contrasts and coefficients, on the scale of y.
//!
//! Each is a sum of the fit at moved copies of the rows, and so to first order a weighted sum of y,
//! whose variance every model of the errors can give. The weights are those of a fit with far less
//! bias than the one that suits the curve.

use serde::Deserialize;
use serde_json::{Value, json};

use super::data::{Data, Subgroup};
use super::joint::setting::Setting;
use super::joint::smoothing::{Named, Purpose};
use super::joint::solve::{Joint, Solution};
use super::joint::stencil::Stencil;
use super::linear::{Coefficient, Sandwich};
use super::protocol::merged;
use crate::base::data::Observations;
use crate::base::error::Result;
use crate::inference::operator::{Block, of_one};
use crate::inference::{ErrorKind, ErrorModel, Family, Level, StandardError, order};
use crate::linalg::matrix::dot;

/// Subgroups at a time.
const BATCH: usize = 16;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Scope {
    /// The averages of varying coefficients alone.
    Coefficients,
    All,
    /// All, in the columns of KRLS.
    Quartiles,
}

pub(super) struct Averages<'a> {
    pub setting: &'a Setting,
    pub sample: &'a Data,
    pub family: Family,
    pub errors: &'a Sandwich,
    pub level: Level,
    pub scope: Scope,
    pub was_chosen: bool,
}

/// The fit with less bias, and the one about which it is expanded, if that is another.
struct Fits {
    gentle: Joint,
    own: Option<Joint>,
    /// Of the latter, and for quartiles of the former too.
    solution: Solution,
    of_gentle: Option<Solution>,
}

impl Averages<'_> {
    /// `coefficients` are those of the controls, which under least squares are their effects too.
    pub fn table(&self, coefficients: &Value) -> Result<Vec<Value>> {
        let gentle = self.setting.joint(Purpose::Averages { was_chosen: self.was_chosen })?;
        // Varying coefficients are linear in y, and each pass over them is costly.
        let is_needed = self.setting.model.smoothing()?.varying() == 0;
        let own = is_needed.then(|| self.setting.joint(Purpose::Fit)).transpose()?;
        let solution = own.as_ref().unwrap_or(&gentle).solve()?;
        let of_gentle = (self.scope == Scope::Quartiles).then(|| gentle.solve()).transpose()?;
        let fits = Fits { gentle, own, solution, of_gentle };
        let (subgroups, mut tables) = (self.sample.subgroups_or_all(), Vec::new());
        for stencil in self.stencils()? {
            let label = json!({"term": stencil.name, "type": stencil.kind});
            let rows = self.averages(&stencil, &fits, &subgroups)?;
            tables.push(Vec::from_iter(rows.into_iter().map(|row| merged(label.clone(), row))));
        }
        let are_effects = self.family == Family::Gaussian && self.setting.widths.controls > 0;
        for row in coefficients.as_array().filter(|_| are_effects).into_iter().flatten() {
            tables.push(vec![self.of_coefficient(row); subgroups.len()]);
        }
        Ok(by_subgroup(tables, &subgroups))
    }

    fn stencils(&self) -> Result<Vec<Stencil>> {
        let Setting { model, widths, data, left, .. } = self.setting;
        let (smoothing, own, variables) =
            (model.smoothing()?, self.setting.own()?, &self.sample.variables[..]);
        let (smoothed, rows) = (widths.own - smoothing.varying(), (data, variables));
        let effects = |column: usize, step: Option<f64>| {
            Stencil::effects_of(
                rows,
                column,
                Named::reference(&model.options, &variables[column]),
                step,
            )
        };
        let mut all = Vec::new();
        if self.scope != Scope::Coefficients && !left.has_no_curve {
            all.extend(
                (0..smoothed).flat_map(|column| effects(column, smoothing.step(&own, column))),
            );
        }
        all.extend(
            (smoothed..widths.own).flat_map(|column| Stencil::coefficients_of(rows, column)),
        );
        for column in widths.of_controls().filter(|_| self.family != Family::Gaussian) {
            let values = data.x.column(column);
            all.extend(effects(column, Some(1e-4 * data.covariance(values, values).sqrt())));
        }
        Ok(all)
    }

    fn of_coefficient(&self, row: &Value) -> Value {
        let mut own = json!({"term": row["term"], "type": "coefficient"});
        let debiased = |key: &str, plain: &str| row.get(key).unwrap_or(&row[plain]).clone();
        if self.scope != Scope::Quartiles {
            (own["estimate"], own["se"]) =
                (debiased("debiased", "estimate"), debiased("debiased_se", "se"));
            ["lower", "upper", "p_value"].into_iter().for_each(|key| own[key] = row[key].clone());
            return own;
        }
        let same = |key: &str| [row[key].as_f64().unwrap_or(f64::NAN); 3];
        with_quartiles(merged(own, row.clone()), same("estimate"), same("debiased"))
    }

    /// A row for each subgroup. A row at which the data do not determine the fit counts in none.
    fn averages(
        &self,
        stencil: &Stencil,
        fits: &Fits,
        subgroups: &[Subgroup],
    ) -> Result<Vec<Value>> {
        let (data, observed, family) = (&self.setting.data, &self.sample.observations, self.family);
        let (rows, solution) = (stencil.rows(&data.x)?, &fits.solution);
        let (gentle, own) =
            (fits.gentle.at(&rows)?, fits.own.as_ref().map(|it| it.at(&rows)).transpose()?);
        let own = own.as_ref().unwrap_or(&gentle);
        let [curve, shift] = own.parts(solution)?;
        let eta = Vec::from_iter(curve.iter().zip(shift).map(|(a, b)| solution.mean + a + b));
        let other = match &fits.of_gentle {
            Some(solution) => gentle.values(solution)?,
            None if fits.own.is_none() => eta.clone(),
            None => of_one(|it| gentle.curve.values(it), solution.net.clone())?,
        };
        let (pointwise, corrected) =
            (stencil.of_means(family, &eta), stencil.of_means_near(family, &eta, &other));
        let is_known = |row: &usize| (pointwise[*row] + corrected[*row]).is_finite();
        let known = |values: &[f64]| {
            Vec::from_iter(values.iter().map(|&it| if it.is_finite() { it } else { 0.0 }))
        };
        let (eta, curve, pointwise) = (known(&eta), known(&curve), known(&pointwise));
        let mut table = Vec::new();
        for batch in subgroups.chunks(BATCH) {
            let members: Vec<Vec<usize>> =
                batch.iter().map(|own| own.1.iter().copied().filter(is_known).collect()).collect();
            let shares: Block = members.iter().map(|rows| shares_of(observed, rows)).collect();
            let loads = |shares: &Vec<f64>| -> Vec<f64> {
                let copies =
                    stencil.copies.iter().flat_map(|own| shares.iter().map(|share| own.1 * share));
                copies.zip(&eta).map(|(load, &eta)| load * family.slope(eta)).collect()
            };
            let loads: Block = shares.iter().map(loads).collect();
            let of_own =
                (self.scope == Scope::Quartiles).then(|| own.representers(&loads)).transpose()?;
            for (place, representer) in gentle.representers(&loads)?.iter().enumerate() {
                let plain = if members[place].is_empty() {
                    f64::NAN
                } else {
                    dot(&shares[place], &pointwise)
                };
                let estimate =
                    plain + data.inner(representer, &solution.net) - dot(&loads[place], &curve);
                let error = self.errors.errors.standard_error(&data.weighted(representer));
                let error = self.with_sampling(error, &shares[place], &pointwise)?;
                let debiased = Coefficient::new(estimate, error, self.level);
                table.push(of_own.as_ref().map_or(json!(debiased), |own| {
                    let se = self.errors.errors.standard_error(&data.weighted(&own[place])).value;
                    let [own, other] =
                        [&pointwise, &corrected].map(|it| quartiles(observed, &members[place], it));
                    with_quartiles(debiased.as_correction_of(plain, se), own, other)
                }));
            }
        }
        Ok(table)
    }

    /// Effects that differ among rows make their average depend on which rows were drawn. Time
    /// itself is not drawn.
    fn with_sampling(
        &self,
        error: StandardError,
        shares: &[f64],
        effects: &[f64],
    ) -> Result<StandardError> {
        let (data, mean) = (&self.sample.observations, dot(shares, effects));
        let deviation =
            |(effect, &share): (&f64, &f64)| if share > 0.0 { effect - mean } else { 0.0 };
        let deviations: Vec<f64> = effects.iter().zip(shares).map(deviation).collect();
        let is_even = deviations.iter().all(|own| own.abs() <= 1e-6 * error.value);
        if is_even || !order::steady_columns(&self.setting.own()?).is_empty() {
            return Ok(error);
        }
        let kind = Some(self.errors.kind).filter(|&own| own != ErrorKind::Classical);
        let other = ErrorModel::new(kind.unwrap_or(ErrorKind::Robust), data, &deviations, 0.0)?
            .standard_error(shares);
        let value = error.value.hypot(other.value);
        let doubt = [error, other].map(|own| (own.value / value).powi(4) / own.freedom);
        Ok(StandardError { value, freedom: (doubt[0] + doubt[1]).recip() })
    }
}

/// Each row's part in the weighted mean of these.
pub(super) fn shares_of(data: &Observations, rows: &[usize]) -> Vec<f64> {
    let (total, mut shares) =
        (rows.iter().map(|&row| data.weight(row)).sum::<f64>(), vec![0.0; data.rows()]);
    rows.iter().for_each(|&row| shares[row] = data.weight(row) / total);
    shares
}

pub(super) fn quartiles(data: &Observations, rows: &[usize], values: &[f64]) -> [f64; 3] {
    let own: Vec<f64> = rows.iter().map(|&row| values[row]).collect();
    match rows.len() {
        0 | 1 => [own.first().copied().unwrap_or(f64::NAN); 3],
        all if all == data.rows() => data.quantiles(&own, [0.25, 0.5, 0.75]),
        _ => data.select(rows).quantiles(&own, [0.25, 0.5, 0.75]),
    }
}

/// A row of KRLS's table, in the order of its columns.
pub(super) fn with_quartiles(row: Value, own: [f64; 3], debiased: [f64; 3]) -> Value {
    let mut ordered = serde_json::Map::new();
    let named = |prefix: &str, values: [f64; 3]| {
        let names = ["q25", "q50", "q75"].map(|name| format!("{prefix}{name}"));
        names.into_iter().zip(values.map(Value::from))
    };
    for (key, value) in row.as_object().into_iter().flatten() {
        ordered.insert(key.clone(), value.clone());
        ordered.extend(named("", own).filter(|_| key == "se"));
    }
    ordered.extend(named("debiased_", debiased));
    ordered.into()
}

/// From a table for each term, with a row for each subgroup, to one table with their levels.
pub(super) fn by_subgroup(tables: Vec<Vec<Value>>, subgroups: &[Subgroup]) -> Vec<Value> {
    let labelled = |(row, (level, _)): (Value, &Subgroup)| match level {
        Some(level) => merged(json!({"term": row["term"], "level": level}), row),
        None => row,
    };
    tables.into_iter().flat_map(|rows| rows.into_iter().zip(subgroups).map(labelled)).collect()
}
