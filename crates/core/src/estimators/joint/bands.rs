//! Bands for a joint fit, which allow for the error in its fixed effects and controls.

use faer::Mat;

use super::averaging::Averaging;
use super::factors::Factor;
use super::setting::Setting;
use super::smoothing::Purpose;
use super::solve::{Joint, Solution};
use super::spread::Spread;
use super::stencil::Stencil;
use crate::base::data::{AVERAGE, Columns};
use crate::base::diagnostics::{NamedColumns, residual_autocorrelation};
use crate::base::error::Result;
use crate::estimators::linear::Sandwich;
use crate::inference::{Family, Level};

/// A band for the whole curve is one for so many of the training rows.
const PROBES: usize = 400;

struct Estimate {
    joint: Joint,
    solution: Solution,
    spread: Spread,
}

pub(super) struct Bands {
    own: Estimate,
    debiased: Estimate,
    averaging: Averaging,
    levels: Vec<(usize, Vec<f64>)>,
    pointwise: f64,
    /// The fit and each reported column, with the critical value of its uniform band if it has one.
    stencils: Vec<(Stencil, Option<f64>)>,
}

impl Bands {
    pub fn new(
        setting: &Setting,
        errors: &Sandwich,
        (reported, averaging): (&[Stencil], &Averaging),
        (level, is_uniform): (Level, bool),
    ) -> Result<Self> {
        let estimate = |purpose| -> Result<Estimate> {
            let joint = setting.joint(purpose)?;
            Ok(Estimate { solution: joint.solve()?, spread: Spread::new(&joint, errors)?, joint })
        };
        let mut bands = Self {
            own: estimate(Purpose::Fit)?,
            debiased: estimate(Purpose::Bands)?,
            averaging: averaging.clone(),
            levels: variances_of_levels(setting, errors),
            pointwise: level.critical_value(errors.errors.least_freedom()),
            stencils: Vec::new(),
        };
        for stencil in [&[Stencil::level()], reported].concat() {
            let uniform =
                is_uniform.then(|| bands.uniform(&stencil, setting, level)).transpose()?;
            bands.stencils.push((stencil, uniform));
        }
        Ok(bands)
    }

    fn uniform(&self, stencil: &Stencil, setting: &Setting, level: Level) -> Result<f64> {
        let (x, Estimate { joint, spread, .. }) = (&setting.data.x, &self.debiased);
        let mut rows: Vec<usize> = (0..x.rows()).collect();
        rows.sort_by(|&a, &b| x.column(0)[a].total_cmp(&x.column(0)[b]));
        let probes = (0..=PROBES).map(|own| rows[own * (rows.len() - 1) / PROBES]);
        let averaged = x.select(&Vec::from_iter(probes)).map(|column, values| {
            if column < setting.widths.own { values.to_vec() } else { vec![AVERAGE; values.len()] }
        });
        let combine = |values: &[f64]| stencil.combine(PROBES + 1, |at| values[at]);
        let loadings = spread.loadings(joint, &joint.at(&stencil.rows(&averaged)?)?, &combine)?;
        let known = Mat::from_fn(loadings.nrows(), loadings.ncols(), |i, j| {
            Some(loadings[(i, j)]).filter(|own| own.is_finite()).unwrap_or(0.0)
        });
        let normal = level.critical_value(f64::INFINITY);
        Ok(self.pointwise * (spread.simultaneous(&known, level.probability())? / normal).max(1.0))
    }

    /// Those of the fit are for its linear predictor, and the others are on the scale of y.
    pub fn at(&self, x: &Columns) -> Result<NamedColumns> {
        let mut columns = Vec::new();
        for (stencil, uniform) in &self.stencils {
            let is_fit = stencil.name.is_empty();
            let family = if is_fit { Family::Gaussian } else { self.averaging.family };
            let (rows, mut own_eta, mut bands) = (stencil.rows(x)?, None, Vec::new());
            for Estimate { joint, solution, spread } in [&self.own, &self.debiased] {
                let at = joint.at(&rows)?;
                let mut eta = at.values(solution)?;
                let slopes = self.averaging.apply(&rows, &mut eta);
                let about = own_eta.get_or_insert_with(|| eta.clone());
                let factors =
                    Vec::from_iter(slopes.iter().zip(&*about).map(|(a, &b)| a * family.slope(b)));
                let combine =
                    |values: &[f64]| stencil.combine(x.rows(), |at| factors[at] * values[at]);
                let mut variances = spread.variances(&spread.loadings(joint, &at, &combine)?);
                if is_fit {
                    self.add_own_levels(x, &mut variances);
                }
                let errors: Vec<f64> = variances.into_iter().map(f64::sqrt).collect();
                bands.push((stencil.of_means_near(family, about, &eta), errors));
            }
            let [(_, se), (centres, errors)] = &bands[..] else { continue };
            let mut add = |name: &str, values: Vec<f64>| {
                columns.push((
                    format!("{}{}{name}", stencil.name, if is_fit { "" } else { "_" }),
                    values,
                ));
            };
            add("se", se.clone());
            add("debiased", centres.clone());
            add("debiased_se", errors.clone());
            for (kind, critical) in
                [("", self.pointwise)].into_iter().chain(uniform.map(|it| ("uniform_", it)))
            {
                for (end, sign) in [("lower", -1.0), ("upper", 1.0)] {
                    let ends =
                        centres.iter().zip(errors).map(|(own, se)| own + sign * critical * se);
                    add(&format!("{kind}{end}"), ends.collect());
                }
            }
        }
        Ok(columns)
    }

    fn add_own_levels(&self, x: &Columns, variances: &mut [f64]) {
        for (column, of_levels) in &self.levels {
            let rows = variances.iter_mut().zip(x.column(*column));
            for (variance, &code) in rows.filter(|own| *own.1 != AVERAGE) {
                *variance += of_levels.get(code as usize).unwrap_or(&f64::NAN);
            }
        }
    }
}

/// For each factor, its column and the variance of each level's mean error. The residuals of a level
/// sum to zero and cannot show it, so it follows from their size and, in time, their correlation.
fn variances_of_levels(setting: &Setting, errors: &Sandwich) -> Vec<(usize, Vec<f64>)> {
    let (data, residuals) = (&setting.data, &errors.residuals);
    let (rows, (absorbed, nested)) = (data.rows() as f64, setting.nuisance.freedom());
    let uncounted = if errors.is_clustered() { nested } else { 0.0 };
    let variance = data.inner(residuals, residuals) / rows * (1.0 + uncounted / (rows - absorbed));
    let of_factor = |factor: &Factor| {
        let length = rows / factor.totals.len() as f64;
        let mut persistence = 1.0;
        if data.is_in_time_order()
            && data.units().count() > 1
            && factor.is_nested_in_units(data)
            && length > 2.0
        {
            // Demeaning lowers an autocorrelation by about (1 + ρ) / T (Nickell, 1981).
            let seen = residual_autocorrelation(data, residuals) * length / (length - 1.0);
            let rho = ((seen * (length - 1.0) + 1.0) / (length - 2.0)).clamp(0.0, 0.9);
            let lags =
                (1..length as i32).map(|lag| (1.0 - f64::from(lag) / length) * rho.powi(lag));
            let ratio = 1.0 + 2.0 * lags.sum::<f64>();
            persistence = ratio * (length - 1.0) / (length - ratio);
        }
        let of_level =
            |total: &f64| variance * persistence * (total.recip() - rows.recip()).max(0.0);
        (factor.column, factor.totals.iter().map(of_level).collect())
    };
    setting.nuisance.factors.each.iter().map(of_factor).collect()
}
