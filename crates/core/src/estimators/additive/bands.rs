//! Bands for each term and for their sum, from the covariance of all the coefficients.

use faer::{Mat, Par};
use serde::{Deserialize, Serialize};

use super::axis::{Axis, Located, Shape};
use super::errors::errors_of;
use super::system::{Solution, Solver};
use crate::base::error::Result;
use crate::base::job;
use crate::base::memory::Budget;
use crate::estimators::hypotheses::restored;
use crate::estimators::joint::setting::Setting;
use crate::estimators::linear::Sandwich;
use crate::inference::operator::{Block, add_multiple};
use crate::inference::{ErrorModel, Level};
use crate::linalg::columns::{as_block, as_matrix};
use crate::linalg::matrix::{Dense, STRIP, pieces, times};

/// Degrees of freedom are found at about so many of a curve's knots, and interpolated.
const PROBES: usize = 24;
/// About this power of a row's leverage is the share of its variance that `restored` leaves out.
const HIDING: i32 = 10;

/// At each knot of a term.
#[derive(Serialize, Deserialize)]
pub(super) struct Band {
    pub se: Vec<f64>,
    pub debiased_se: Vec<f64>,
    /// The critical value of Student's t.
    pub critical: Vec<f64>,
}

/// The covariance of a fit's coefficients, of which the last is its constant.
#[derive(Serialize, Deserialize)]
pub(super) struct Covariance {
    /// Of each term.
    functions: Vec<Block>,
    matrix: Block,
}

/// The errors, from residuals that are raised where their leverage is high.
pub(super) fn with_leverage(
    setting: &Setting,
    solver: &Solver,
    solution: &Solution,
    first: &Sandwich,
) -> Result<ErrorModel> {
    let (data, width) = (&setting.data, solver.width());
    Budget::new(None, 0.0).claim(1.5 * (width * data.rows()) as f64)?;
    let inverse = as_block(&solver.factor.inverse_panel(0..width).transpose().to_owned());
    let columns = solver.with_values(&inverse, |own| own)?;
    let columns = Vec::from_iter(columns.iter().map(|own| (&own[..], data.rows() as f64)));
    let (groups, df) = (first.errors.groups(), solution.whole_df() - 1.0);
    let mut residuals = restored(data, (&columns, df), &groups, solution.residuals.clone());
    // A row that the fit passes through, such as a level's only one, shows nothing of its error, so
    // it gets a usual one. Under a link the family's variance does that.
    if data.least_variances.is_none() {
        let usual = data.inner(&residuals, &residuals) / data.rows() as f64;
        for (row, residual) in residuals.iter_mut().enumerate() {
            let squares: f64 = columns.iter().map(|own| own.0[row].powi(2)).sum();
            let leverage = data.weight(row) * (1.0 + squares) / data.rows() as f64;
            let hidden = usual * leverage.min(1.0).powi(HIDING);
            *residual = residual.hypot(hidden.sqrt()).copysign(*residual);
        }
    }
    Ok(errors_of(setting, &residuals, &solution.df, Some(first.kind))?.errors)
}

impl Covariance {
    pub fn new(solver: &Solver, errors: &ErrorModel) -> Result<Self> {
        let (tables, width) = (&solver.tables, solver.width());
        let (data, rows) = (&tables.data, tables.data.rows());
        Budget::new(None, 0.0).claim(1.5 * (width * rows) as f64)?;
        let scored = |representer: Vec<f64>| errors.scores(&data.weighted(&representer)).0;
        let mut scores =
            solver.with_representers(&as_block(&Mat::identity(width, width)), scored)?;
        scores.extend(solver.with_representers(&[solver.loads_of_mean()], |of_terms| {
            scored(of_terms.iter().map(|own| (rows as f64).recip() - own).collect())
        })?);
        let mut lower = Dense::zeros(width + 1, width + 1);
        for strip in pieces(0..scores[0].len(), STRIP) {
            job::checkpoint()?;
            let part = Mat::from_fn(strip.len(), width + 1, |i, j| scores[j][strip.start + i]);
            lower.add_gram(part.transpose(), 1.0, Par::Seq);
        }
        let functions = solver.bases.iter().map(|own| as_block(&own.functions)).collect();
        Ok(Self { functions, matrix: as_block(&lower.mirrored()) })
    }

    /// The covariances of two terms' heights at their knots. The constant follows the last term.
    fn of_knots(&self, terms: [usize; 2]) -> Mat<f64> {
        let [first, second] =
            terms.map(|it| self.functions[..it].iter().map(Vec::len).sum::<usize>());
        let [left, right] = terms
            .map(|it| self.functions.get(it).map_or(Mat::identity(1, 1), |own| as_matrix(own)));
        let block =
            Mat::from_fn(left.ncols(), right.ncols(), |i, j| self.matrix[first + i][second + j]);
        times(times(left.as_ref(), block.as_ref(), Par::Seq).as_ref(), right.transpose(), Par::Seq)
    }

    fn standard_errors(&self, term: usize) -> Vec<f64> {
        let own = self.of_knots([term, term]);
        (0..own.nrows()).map(|knot| own[(knot, knot)].max(0.0).sqrt()).collect()
    }

    /// Of the sum of the constant and the terms.
    pub fn standard_errors_at(&self, rows: &[Located]) -> Result<Vec<f64>> {
        let constant = rows.len();
        let mut variances = vec![self.of_knots([constant; 2])[(0, 0)]; rows[0].cells.len()];
        for (first, a) in rows.iter().enumerate() {
            job::checkpoint()?;
            add_multiple(
                &mut variances,
                2.0,
                &a.values(self.of_knots([first, constant]).col_as_slice(0)),
            );
            for (second, b) in rows[..=first].iter().enumerate() {
                let (table, factor) =
                    (self.of_knots([first, second]), if first == second { 1.0 } else { 2.0 });
                for (row, variance) in variances.iter_mut().enumerate() {
                    let side = |side: usize| {
                        b.parts[row][side]
                            * a.at(row, table.col_as_slice(b.cells[row] as usize + side))
                    };
                    *variance += factor * (side(0) + side(1));
                }
            }
        }
        Ok(variances.iter().map(|own| own.max(0.0).sqrt()).collect())
    }

    pub fn suits(&self, knots: &[Vec<f64>]) -> bool {
        let size = self.functions.iter().map(Vec::len).sum::<usize>() + 1;
        let suits = |(own, knots): (&Block, &Vec<f64>)| {
            !own.is_empty() && own.iter().all(|it| it.len() == knots.len())
        };
        self.functions.len() == knots.len()
            && self.functions.iter().zip(knots).all(suits)
            && self.matrix.len() == size
            && self.matrix.iter().all(|own| own.len() == size)
    }
}

impl Band {
    /// From the debiased fit's solver, and the covariances of both fits. The model of the errors may
    /// raise a variance above that of the scores, as where events are rare, and the probes show that.
    pub fn new(
        (term, axis): (usize, &Axis),
        (solver, covariances): (&Solver, &[Covariance; 2]),
        errors: &ErrorModel,
        level: Level,
    ) -> Result<Self> {
        let [se, debiased_se] = covariances.each_ref().map(|own| own.standard_errors(term));
        let last = axis.knots.len() - 1;
        let step = if axis.shape == Shape::Curve { (last / PROBES).max(1) } else { 1 };
        let probes = Vec::from_iter((0..last).step_by(step).chain([last]));
        let loads =
            Vec::from_iter(probes.iter().map(|&own| solver.loads_of_one(term, &[(own, 1.0)])));
        let data = &solver.tables.data;
        let found =
            solver.with_representers(&loads, |own| errors.standard_error(&data.weighted(&own)))?;
        let ratios =
            probes.iter().zip(&found).map(|(&knot, error)| error.value / debiased_se[knot]);
        let ratios = Vec::from_iter(ratios.map(|own| if own.is_finite() { own } else { 1.0 }));
        let critical =
            Vec::from_iter(found.iter().map(|own| level.critical_value(own.freedom.max(1.0))));
        let probed = Vec::from_iter(probes.iter().map(|&own| axis.knots[own]));
        let between = Located::new(&probed, &axis.knots);
        let raised =
            |own: &[f64]| between.values(&ratios).iter().zip(own).map(|(a, b)| a * b).collect();
        let critical = between.values(&critical);
        Ok(Self { se: raised(&se), debiased_se: raised(&debiased_se), critical })
    }
}
