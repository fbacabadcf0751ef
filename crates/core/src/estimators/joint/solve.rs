//! A curve and the unpenalized part beside it, estimated together.
//!
//! With `P` the projection on that part and `A` the curve's roughness, the part's values `z` solve
//! `P A P z = P A y`, and the curve is the fit of `y - z`. A slow trend in the curve that the part
//! nearly spans is one small eigenvalue, so conjugate gradients need few passes over the rows.

use std::sync::Arc;

use super::nuisance::{Nuisance, Shift};
use crate::base::data::{Columns, Observations};
use crate::base::error::Result;
use crate::estimators::linear::terms::{difference, first_columns, weights_of};
use crate::inference::operator::{Block, Evaluation, Operator, add_multiple, less, of_one};
use crate::linalg::columns::conjugate_gradients;
use crate::linalg::matrix::dot;

/// Of a residual, relative to the response.
pub(super) const FOR_A_START: f64 = 1e-2;
pub(super) const ROUGHLY: f64 = 1e-4;
pub(super) const FOR_ESTIMATES: f64 = 1e-7;
const EXACTLY: f64 = 1e-9;
const MOST_STEPS: usize = 1000;

/// From the users' regressors to those of a model that is linear near its fit.
pub(crate) type Features = Arc<dyn Fn(&Columns) -> Result<Columns> + Send + Sync>;

pub(crate) struct Joint {
    pub data: Observations,
    pub operator: Box<dyn Operator>,
    /// So many of the first regressors are the operator's.
    pub width: usize,
    pub nuisance: Arc<Nuisance>,
    /// Whether the curve is corrected by the fit of its own residuals, which squares its bias.
    pub is_twiced: bool,
    pub features: Option<Features>,
}

#[derive(Clone)]
pub(crate) struct Solution {
    /// y less the shift, and less its own `mean`.
    pub net: Vec<f64>,
    pub mean: f64,
    pub shift: Shift,
}

impl Solution {
    /// y less the shift alone.
    pub fn with_mean(&self) -> Vec<f64> {
        self.net.iter().map(|own| own + self.mean).collect()
    }
}

/// The fit at some rows.
pub(crate) struct At<'a> {
    joint: &'a Joint,
    pub x: Columns,
    pub curve: Box<dyn Evaluation + 'a>,
}

impl Joint {
    /// Solves `P A P z = right`, as closely as `tolerance` times the norm of each of the `scales`.
    fn invert(&self, right: Block, scales: &[Vec<f64>], tolerance: f64) -> Result<Block> {
        let aims: Vec<f64> =
            scales.iter().map(|own| tolerance.powi(2) * self.data.inner(own, own)).collect();
        let map = |own: &[Vec<f64>]| self.nuisance.project(&self.operator.roughness(own)?);
        conjugate_gradients(&map, &weights_of(&self.data), right, (&aims, MOST_STEPS))
    }

    /// Each response less its unpenalized part, and less its mean.
    pub(super) fn net(&self, responses: &[Vec<f64>], tolerance: f64) -> Result<Block> {
        let rests = responses.iter().map(|own| Ok(self.nuisance.fit(own)?.1));
        let rests: Block = rests.collect::<Result<_>>()?;
        if self.nuisance.is_empty() {
            return Ok(rests);
        }
        let right = self.nuisance.project(&self.operator.roughness(&rests)?)?;
        Ok(less(&rests, self.invert(right, &rests, tolerance)?))
    }

    pub(super) fn solve_to(&self, tolerance: f64) -> Result<Solution> {
        let y = &self.data.y;
        let net = of_one(|own| self.net(own, tolerance), y.to_vec())?;
        let shift = self.nuisance.fit(&difference(y, &net))?.0;
        Ok(Solution { net, mean: self.data.mean(y), shift })
    }

    pub fn solve(&self) -> Result<Solution> {
        self.solve_to(EXACTLY)
    }

    /// The representer of each estimate that is the sum of two inner products: that of `on_net`
    /// with y less the unpenalized part, and that of `on_shift` with the part itself.
    fn representers(
        &self,
        mut on_net: Block,
        on_shift: &[Vec<f64>],
        tolerance: f64,
    ) -> Result<Block> {
        if self.nuisance.is_empty() {
            return Ok(on_net);
        }
        let scales = less(on_shift, on_net.clone());
        let solved = self.invert(self.nuisance.project(&scales)?, &scales, tolerance)?;
        for (own, more) in on_net.iter_mut().zip(self.operator.roughness(&solved)?) {
            add_multiple(own, 1.0, &more);
        }
        Ok(on_net)
    }

    /// Those of the first `count` slopes.
    pub(super) fn of_slopes(&self, count: usize, tolerance: f64) -> Result<Block> {
        let unit = |term: usize| Vec::from_iter((0..=term).map(|own| f64::from(own == term)));
        let on_shift: Block = (0..count).map(|own| self.nuisance.representer(&unit(own))).collect();
        self.representers(vec![vec![0.0; self.data.rows()]; count], &on_shift, tolerance)
    }

    pub fn at(&self, x: &Columns) -> Result<At<'_>> {
        let x = self.features.as_ref().map_or_else(|| Ok(x.clone()), |features| features(x))?;
        Ok(At { curve: self.operator.at(&first_columns(&x, self.width)?)?, joint: self, x })
    }
}

impl At<'_> {
    /// The curve and the shift. The solution's mean is in neither.
    pub fn parts(&self, solution: &Solution) -> Result<[Vec<f64>; 2]> {
        let curve = of_one(|own| self.curve.values(own), solution.net.clone())?;
        Ok([curve, self.joint.nuisance.places.apply_one(&solution.shift, &self.x)?])
    }

    pub fn values(&self, solution: &Solution) -> Result<Vec<f64>> {
        let [curve, shift] = self.parts(solution)?;
        Ok(curve.iter().zip(shift).map(|(curve, shift)| solution.mean + curve + shift).collect())
    }

    /// For sums of shares times the fit. The rows must be copies of the training rows, one after
    /// another, which differ from them in anything but their levels of the fixed effects.
    pub fn representers(&self, shares: &[Vec<f64>]) -> Result<Block> {
        let Joint { data, operator, nuisance, .. } = self.joint;
        let mut on_net = self.curve.representers(shares)?;
        if self.joint.is_twiced {
            let corrections = less(&on_net, operator.adjoint(&on_net)?);
            on_net.iter_mut().zip(corrections).for_each(|(own, it)| add_multiple(own, 1.0, &it));
        }
        let mut on_shift = vec![vec![0.0; data.rows()]; shares.len()];
        for (totals, shares) in on_shift.iter_mut().zip(shares) {
            shares.chunks(data.rows()).for_each(|copy| add_multiple(totals, 1.0, copy));
        }
        let mut moves = vec![Vec::new(); shares.len()];
        for term in &nuisance.places.terms {
            let (here, there) = (term.at(&self.x), term.at(&data.x));
            for ((moves, shares), totals) in moves.iter_mut().zip(shares).zip(&on_shift) {
                moves.push(dot(shares, &here) - dot(totals, &there));
            }
        }
        for (own, moves) in on_shift.iter_mut().zip(moves) {
            own.iter_mut().enumerate().for_each(|(row, own)| *own /= data.weight(row));
            add_multiple(own, 1.0, &nuisance.representer(&moves));
        }
        self.joint.representers(on_net, &on_shift, FOR_ESTIMATES)
    }
}
