//! Regression discontinuity: the jump of a mean, or of its slope, where a running variable passes
//! a cutoff. The regressors are the running variable, then any treatment, and then the controls.

mod analysis;
mod bandwidth;
mod checks;
mod density;
mod dependence;
mod jump;
mod noise;
mod outcomes;
mod polynomial;
mod side;
mod weak;

use analysis::Analysis;
use bandwidth::Target;
pub use density::DensityTest;
use jump::Jump;
use noise::Errors;
use outcomes::Outcomes;
use serde::Deserialize;
use serde_json::{Value, json};
use side::{Pair, Side};

use super::protocol::merged;
use super::{Answer, Data, Estimator, Fit, Model, Question, Saved, Variable, Wanted};
use crate::base::data::{Arrangement, Observations, Regressor, mean};
use crate::base::error::{Error, Result, is_positive, require, require_rows};
use crate::base::memory::Budget;
use crate::inference::Level;
use crate::local::smooth::Kernel;

const HIGHEST_DEGREE: usize = 4;
const NO_MODEL: Error = Error::InvalidArgument("a discontinuity predicts no rows");

#[derive(Deserialize)]
pub struct Discontinuity {
    cutoff: f64,
    donut: f64,
    is_fuzzy: bool,
    #[serde(flatten)]
    shape: Shape,
    bandwidth: Option<Pair<f64>>,
    bias_bandwidth: Option<Pair<f64>>,
    target: Target,
    for_coverage: bool,
    se: Errors,
    level: Level,
    with_checks: bool,
}

#[derive(Debug, Clone, Copy, Deserialize)]
struct Shape {
    /// 0 for a jump, and 1 for a kink.
    derivative: usize,
    degree: usize,
    kernel: Kernel,
}

impl Shape {
    fn bias_degree(self) -> usize {
        self.degree + 1
    }
}

/// What `Outcomes` borrows.
struct SideColumns {
    y: Vec<f64>,
    treatment: Option<Vec<f64>>,
    controls: Vec<Vec<f64>>,
}

impl SideColumns {
    fn outcomes(&self) -> Outcomes<'_> {
        Outcomes { y: &self.y, treatment: self.treatment.as_deref(), controls: &self.controls }
    }
}

impl Estimator for Discontinuity {
    fn fit(&self, whole: &Data, _: Wanted) -> Result<Fit> {
        self.check(&whole.observations)?;
        let (data, sides) = &self.outside_donut(&whole.observations)?;
        data.check_response_varies()?;
        let columns = self.columns(data, sides)?;
        let outcomes = columns.each_ref().map(SideColumns::outcomes);
        let analysis = Analysis { options: self, data, sides, outcomes };
        let jump = analysis.jump()?;
        let (estimate, errors) = analysis.estimate(&jump)?;
        let term = |(column, level): (usize, _)| whole.variables[column].term(level);
        let names: Vec<String> = self.controls(data).map(term).collect();
        let checks = self.with_checks.then(|| checks::checks(&analysis, &jump, &names));
        let record = json!({
            "result": estimate,
            "arrangement": match data.arrangement {
                Arrangement::InTime => "series",
                Arrangement::Panel => "panel",
                Arrangement::Clustered => "clusters",
                Arrangement::Independent | Arrangement::AsFound => "cross_section",
            },
            "n_sides": sides.each_ref().map(|own| own.rows.len()),
            "n_distinct": sides.each_ref().map(|own| own.distinct),
            "n_in_donut": whole.observations.rows() - data.rows(),
            "mass_points": sides.iter().any(Side::has_mass_points),
            "n_clusters_near": jump.plain.fits.each_ref().map(|own| own.side.count_clusters(own.inside)),
            "checks": checks.transpose()?,
        });
        Ok(without_model(merged(merged(record, errors), self.curves(&analysis, &jump, &names))))
    }

    fn restore(&self, _: &[Variable], _: &Saved) -> Result<Box<dyn Model>> {
        Err(NO_MODEL)
    }
}

impl Discontinuity {
    fn check(&self, data: &Observations) -> Result<()> {
        let Shape { derivative, degree, kernel } = self.shape;
        require(
            derivative <= degree.min(1) && degree <= HIGHEST_DEGREE,
            "the degree is out of range",
        )?;
        require(kernel.is_compact() && !kernel.is_signed(), "the kernel must be compact")?;
        let mut given = [self.bandwidth, self.bias_bandwidth].into_iter().flatten().flatten();
        require(given.all(is_positive), "a bandwidth must be positive")?;
        require(data.x.width() > usize::from(self.is_fuzzy), "a fuzzy design needs a treatment")?;
        require_rows(data.rows(), 2)
    }

    /// The rows that count, with their sides.
    fn outside_donut(&self, whole: &Observations) -> Result<(Observations, Pair<Side>)> {
        let sides = Side::both(whole, self.cutoff, self.donut)?;
        if sides[0].rows.len() + sides[1].rows.len() == whole.rows() {
            return Ok((whole.clone(), sides));
        }
        let mut kept = [sides[0].rows.as_slice(), &sides[1].rows].concat();
        kept.sort_unstable();
        let data = whole.select(&kept);
        Side::both(&data, self.cutoff, 0.0).map(|sides| (data, sides))
    }

    /// Each one's column and, for a category, its level.
    fn controls(&self, data: &Observations) -> impl Iterator<Item = (usize, Option<f64>)> {
        let kinds = data.regressors.iter().enumerate().skip(1 + usize::from(self.is_fuzzy));
        kinds.flat_map(|(column, kind)| match *kind {
            Regressor::Categorical { levels } => {
                (1..levels).map(|level| (column, Some(level as f64))).collect()
            }
            _ => vec![(column, None)],
        })
    }

    fn columns(&self, data: &Observations, sides: &Pair<Side>) -> Result<Pair<SideColumns>> {
        let width = 3 * self.controls(data).count() + 4 * self.shape.bias_degree() + 16;
        Budget::new(None, 0.0).claim(data.rows() as f64 * width as f64)?;
        Ok(sides.each_ref().map(|side| {
            let control = |(column, level): (usize, Option<f64>)| {
                let value = |x: f64| level.map_or(x, |level| f64::from(x == level));
                side.gather(data.x.column(column)).into_iter().map(value).collect()
            };
            SideColumns {
                y: side.gather(&data.y),
                treatment: self.is_fuzzy.then(|| side.gather(data.x.column(1))),
                controls: self.controls(data).map(control).collect(),
            }
        }))
    }

    /// Each side's polynomial for y in powers of the distance over its reach, which ends at the
    /// bandwidth or the last row. The controls are at their means within the bandwidths.
    fn curves(&self, analysis: &Analysis, jump: &Jump, names: &[String]) -> Value {
        let (fits, mut level, mut controls) = (&jump.plain.fits, 0.0, Vec::new());
        for (at, (column, code)) in self.controls(analysis.data).enumerate() {
            let near =
                [0, 1].map(|side| &analysis.outcomes[side].controls[at][..fits[side].inside]);
            let (centre, slope) = (mean(&near.concat()), jump.slopes.of_y[at]);
            level += slope * centre;
            controls.push(json!({
                "term": names[at],
                "column": column,
                "code": code,
                "coefficient": slope,
                "mean": centre,
            }));
        }
        let curves = [0, 1].map(|at| {
            let mut own = fits[at].coefficients(&jump.net[at].y);
            own[0] += level;
            let reach = jump.bandwidths.main[at].min(fits[at].side.farthest());
            let scaled = |(own, power): (f64, i32)| own * reach.powi(power);
            own.into_iter().zip(0..).map(scaled).collect::<Vec<f64>>()
        });
        json!({"polynomials": curves, "control_slopes": controls})
    }
}

struct NoColumns;

impl Model for NoColumns {
    fn at(&self, _: &Question) -> Result<Answer> {
        Ok(Vec::new().into())
    }
}

fn without_model(record: Value) -> Fit {
    Fit { record, columns: Vec::new(), model: Box::new(NoColumns), saved: None }
}
