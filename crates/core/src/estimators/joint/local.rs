//! The smoother, with or without varying coefficients, beside an unpenalized part.

use serde_json::{Value, json};

use super::smoothing::{Problem, Purpose, Smoothing};
use super::solve::Joint;
use super::stencil::{Kind, Move, Stencil};
use crate::base::data::{Columns, Observations, Regressor};
use crate::base::error::{Error, Result};
use crate::estimators::data::Variable;
use crate::estimators::linear::explained::check_unexplained;
use crate::estimators::linear::terms::{Term, Terms, first_columns, smoothed_part};
use crate::inference::operator::Levelled;
use crate::local::bandwidth::{self, DEFAULT_RANGE, Method, pilot_bandwidth, scott_reference};
use crate::local::regression::KernelRegression;
use crate::local::smooth::map::LocalMap;
use crate::local::smooth::{Kernel, Smoother};
use crate::selection::likelihood;

/// From one bandwidth to the next stiffer one.
const WIDENING: f64 = 1.5;
/// In multiples of Scott's rule, the widest window behind an average.
const FOR_AVERAGES: f64 = 1.5;
/// The most that all other levels of a category together count in a contrast, beside its own.
const BORROWED: f64 = 0.1;

pub(crate) struct LocalSmoothing {
    pub model: KernelRegression,
    pub varying: usize,
    /// Whether the coefficients beside it are the aim, and not the curve.
    pub serves_slopes: bool,
}

/// Each continuous column, with the least bandwidth that spans the steps between its values.
fn coarse_steps(smoother: &Smoother) -> Vec<(usize, f64)> {
    let (columns, axes) = (smoother.data().continuous_columns(), &smoother.sample.axis_order);
    let step =
        |(axis, &place): (usize, &usize)| (columns[place], bandwidth::coarse_step(smoother, axis));
    axes.iter().enumerate().map(step).collect()
}

impl LocalSmoothing {
    fn smoothed(&self, own: &Observations) -> Result<Observations> {
        smoothed_part(own, own.x.width().saturating_sub(self.varying))
    }

    fn smoother(&self, own: &Observations) -> Result<Smoother> {
        self.model.smoother(&self.smoothed(own)?, None)
    }

    pub fn bandwidth(&self) -> Result<&[f64]> {
        match &self.model.method {
            Method::Fixed(bandwidth) => Ok(bandwidth),
            _ => Err(Error::InvalidArgument("the bandwidth must be settled")),
        }
    }

    /// At most a `multiple` of Scott's rule, for as many rows as the unpenalized part leaves.
    fn at_most(&self, smoother: &Smoother, multiple: f64, share: f64) -> Result<Vec<f64>> {
        let (data, mut bandwidth) = (smoother.data(), self.bandwidth()?.to_vec());
        // Beside a lagged y, a closer fit to time would bias the lag's coefficient.
        if likelihood::is_needed(data) {
            return Ok(bandwidth);
        }
        let scott = scott_reference(data, smoother.kernel);
        for (column, step) in coarse_steps(smoother) {
            let widest = multiple * scott[column] * share.powf(-0.2);
            bandwidth[column] = bandwidth[column].min(widest.max(step));
        }
        Ok(bandwidth)
    }

    /// The smoother and its bandwidth. Those with less bias are Gaussian, whose windows never empty.
    fn settled(&self, problem: &Problem, purpose: Purpose) -> Result<(Smoother, Vec<f64>)> {
        let own = self.smoother(&problem.own)?;
        let (mut smoother, mut bandwidth) = match purpose {
            Purpose::Fit => return Ok((own, self.bandwidth()?.to_vec())),
            Purpose::Bands => {
                let bandwidth = self.model.bias_bandwidth.as_deref().unwrap_or(self.bandwidth()?);
                (own.one_degree_more(), bandwidth.to_vec())
            }
            Purpose::Averages { was_chosen } => {
                let multiple = if was_chosen { FOR_AVERAGES } else { f64::INFINITY };
                let least = usize::from(!own.data().continuous_columns().is_empty());
                let bandwidth = self.at_most(&own, multiple, problem.left.share)?;
                (own.with_degree(own.basis.degree.max(least)), bandwidth)
            }
        };
        for (h, kind) in bandwidth.iter_mut().zip(&own.data().regressors) {
            *h = match (*kind, purpose) {
                (Regressor::Continuous, _) => *h / own.kernel.per_gaussian_bandwidth(),
                (_, Purpose::Bands) => *h * *h,
                (_, Purpose::Averages { was_chosen: false }) => *h,
                (Regressor::Categorical { levels }, _) => h.min(BORROWED / (levels - 1) as f64),
                _ => h.min(BORROWED / 2.0),
            };
        }
        smoother.kernel = Kernel::Gaussian;
        Ok((smoother, bandwidth))
    }
}

impl Smoothing for LocalSmoothing {
    fn joint(&self, problem: &Problem, purpose: Purpose) -> Result<Joint> {
        let (own, has_curve) = (&problem.own, !problem.left.has_no_curve);
        let (smoother, bandwidth) = self.settled(problem, purpose)?;
        let smoothed = smoother.data().x.width();
        let terms = Term::each(own, smoothed..own.x.width())?;
        let parts = move |x: &Columns| {
            let constant = has_curve.then(|| vec![1.0; x.rows()]);
            let all = constant.into_iter().chain(terms.iter().map(|term| term.at(x)));
            Ok((first_columns(x, smoothed)?, all.collect()))
        };
        let map = LocalMap::new(smoother, bandwidth, &own.x, Box::new(parts))?;
        let joint = match has_curve {
            true => problem.beside(Box::new(map)),
            false => problem.beside(Box::new(Levelled::new(map, own)?)),
        };
        Ok(Joint { is_twiced: matches!(purpose, Purpose::Averages { .. }), ..joint })
    }

    fn pilot(&self, own: &Observations) -> Result<Option<Value>> {
        if self.bandwidth().is_ok() {
            return Ok(None);
        }
        let smoother = self.smoother(own)?;
        let mut bandwidth = pilot_bandwidth(&smoother, 1.0, 0.1);
        for (column, step) in coarse_steps(&smoother) {
            bandwidth[column] = bandwidth[column].max(step);
        }
        Ok(Some(json!({"bandwidth_method": "fixed", "bandwidth": bandwidth})))
    }

    fn is_auto(&self) -> bool {
        matches!(self.model.method, Method::Auto)
    }

    fn stiffer(&self, own: &Observations) -> Option<Value> {
        let (z, before) = (self.smoothed(own).ok()?, self.bandwidth().ok()?);
        let (scott, mut bandwidth) = (scott_reference(&z, self.model.kernel), before.to_vec());
        let highest = self.model.search_range.unwrap_or(DEFAULT_RANGE).1;
        for column in z.continuous_columns() {
            let own = before[column];
            bandwidth[column] = (WIDENING * own).min(highest * scott[column]).max(own);
        }
        (bandwidth != before).then(|| json!({"bandwidth": bandwidth}))
    }

    fn completed(&self, problem: &Problem) -> Result<Value> {
        let (smoother, share) = (self.smoother(&problem.own)?, problem.left.share);
        let multiple = if self.serves_slopes { 1.0 } else { f64::INFINITY };
        let bandwidth = self.at_most(&smoother, multiple, share)?;
        let of_bias = bandwidth::for_bands(&smoother, &bandwidth, self.varying + 1).map(|narrow| {
            let each = narrow.iter().zip(&bandwidth);
            Vec::from_iter(each.map(|(narrow, own)| own.min(narrow * share.powf(-0.2))))
        });
        Ok(json!({"bandwidth": bandwidth, "bias_bandwidth": of_bias}))
    }

    fn check(&self, own: &Observations, controls: &Terms) -> Result<()> {
        check_unexplained(&self.smoother(own)?, controls)
    }

    fn varying(&self) -> usize {
        self.varying
    }

    /// A fit with a compact kernel has kinks or jumps, which a long step passes over.
    fn step(&self, own: &Observations, column: usize) -> Option<f64> {
        let (values, kernel) = (own.x.column(column), self.model.kernel);
        let width = self.bandwidth().ok()?.get(column)? / kernel.per_gaussian_bandwidth();
        let share = if kernel.is_compact() { 0.5 } else { 0.02 };
        (own.regressors[column] == Regressor::Continuous)
            .then(|| share * width.min(own.covariance(values, values).sqrt()))
    }

    fn reported(&self, own: &Observations, variables: &[Variable]) -> Vec<Stencil> {
        let (linear, mut all) = (own.x.width() - self.varying..own.x.width(), Vec::new());
        if !linear.is_empty() {
            let at_zero = linear.clone().map(|column| (column, Move::To(0.0))).collect();
            let (name, copies) = ("coef_intercept".to_owned(), vec![(at_zero, 1.0)]);
            all.push(Stencil { name, kind: Kind::Coefficient, copies });
            let each = linear.flat_map(|column| Stencil::coefficients_of((own, variables), column));
            all.extend(each.map(|own| own.prefixed("coef_")));
        }
        let orders = [("d_", Stencil::slope as fn(_, _, _) -> _), ("d2_", Stencil::curvature)];
        for (prefix, stencil) in orders.iter().take(self.model.derivative_order.unwrap_or(0)) {
            for column in own.continuous_columns() {
                let name = format!("{prefix}{}", variables[column].name);
                all.extend(self.step(own, column).map(|step| stencil(name, column, step)));
            }
        }
        all
    }

    fn df_in_time(&self, own: &Observations, _: f64) -> Result<f64> {
        match own.is_in_time_order() {
            true => Ok(self.smoother(own)?.df_in_time(self.bandwidth()?)),
            false => Ok(0.0),
        }
    }
}
