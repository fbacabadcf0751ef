//! Derivatives and differences of a fit at each row, and of its basis functions on average.

use std::f64::consts::TAU;
use std::sync::Arc;

use faer::Mat;
use serde::{Deserialize, Serialize};

use crate::base::data::{Columns, extent};
use crate::base::error::{Error, Result};
use crate::estimators::data::Variable;
use crate::estimators::joint::stencil::Stencil;
use crate::linalg::matrix::column;
use crate::ridge::basis::Basis;
use crate::ridge::points::Points;
use crate::ridge::{Function, Kernel};

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Contrast {
    pub regressor: usize,
    /// The values from and to which a difference is taken. `None` for a derivative.
    pub change: Option<(f64, f64)>,
}

impl Contrast {
    pub fn term(&self, variables: &[Variable]) -> String {
        variables[self.regressor].term(self.change.map(|(_, to)| to))
    }

    /// The same effect of a fit to regressors with this `range`, as a difference.
    pub fn stencil(&self, variables: &[Variable], range: &Columns) -> Stencil {
        let (name, (low, high)) = (self.term(variables), extent(range.column(self.regressor)));
        match self.change {
            Some(change) => Stencil::difference(name, self.regressor, change),
            None => Stencil::slope(name, self.regressor, 1e-5 * (high - low)),
        }
    }
}

pub(super) struct Pointwise<'a> {
    pub function: &'a Function,
    pub rows: &'a Columns,
    /// Each row's part in an average.
    pub shares: &'a [f64],
}

pub(super) struct Values {
    pub at_rows: Vec<f64>,
    /// The average effect on each basis function.
    pub on_basis: Vec<f64>,
    /// The same on the constant 1, and then on each axis.
    pub on_lines: Vec<f64>,
}

impl Pointwise<'_> {
    /// In the order of `contrasts`, where those of one regressor are adjacent.
    pub fn of(&self, contrasts: &[Contrast]) -> Result<Vec<Values>> {
        let x = self.function.scaling.apply(self.rows);
        let slopes = contrasts.iter().filter(|contrast| contrast.change.is_none());
        let axes: Vec<usize> = slopes.flat_map(|slope| self.axes_of(slope.regressor)).collect();
        let mut slopes = self.slopes(&x, &axes)?.into_iter();
        let mut effects = Vec::new();
        for group in contrasts.chunk_by(|a, b| a.regressor == b.regressor) {
            let changes: Vec<_> = group.iter().filter_map(|contrast| contrast.change).collect();
            if changes.is_empty() {
                effects.extend(slopes.next());
            } else {
                effects.extend(self.differences(
                    &x,
                    &self.axes_of(group[0].regressor),
                    &changes,
                )?);
            }
        }
        let total: f64 = self.shares.iter().sum();
        for (effect, contrast) in effects.iter_mut().zip(contrasts) {
            let on_axes = self.function.scaling.axes.iter().map(|axis| match contrast.change {
                _ if axis.regressor != contrast.regressor => 0.0,
                Some((from, to)) => total * (axis.place(to) - axis.place(from)),
                None => total / axis.spread,
            });
            effect.on_lines = [0.0].into_iter().chain(on_axes).collect();
        }
        Ok(effects)
    }

    fn axes_of(&self, regressor: usize) -> Vec<usize> {
        let axes = &self.function.scaling.axes;
        (0..axes.len()).filter(|&axis| axes[axis].regressor == regressor).collect()
    }

    fn slopes(&self, x: &Points, axes: &[usize]) -> Result<Vec<Values>> {
        if axes.is_empty() {
            return Ok(Vec::new());
        }
        let mut slopes = match &self.function.basis {
            Basis::Kernel { kernel: Kernel::Rbf { gamma }, centres } => {
                self.kernel_slopes(x, axes, *gamma, centres)?
            }
            Basis::Waves { frequencies, phases } => {
                // The derivative of a wave is the same wave, a quarter turn ahead.
                let phases = phases.iter().map(|phase| phase + 0.25).collect();
                let ahead = Basis::Waves { frequencies: Arc::clone(frequencies), phases };
                self.rescaled(&ahead, x, axes.len(), |j, index| {
                    TAU * frequencies.0[axes[index]][j]
                })?
            }
            _ => return Err(NOT_RBF),
        };
        for (slope, &axis) in slopes.iter_mut().zip(axes) {
            let spread = self.function.scaling.axes[axis].spread;
            slope.at_rows.iter_mut().chain(&mut slope.on_basis).for_each(|value| *value /= spread);
        }
        Ok(slopes)
    }

    /// The slope of `k(x, c)` is `2γ (c - x) k(x, c)`, so one pass serves every axis.
    fn kernel_slopes(
        &self,
        x: &Points,
        axes: &[usize],
        gamma: f64,
        centres: &Points,
    ) -> Result<Vec<Values>> {
        let moments = |weights: &[f64], points: &Points| {
            Mat::from_fn(weights.len(), axes.len() + 1, |i, index| {
                weights[i] * axes.get(index).map_or(1.0, |&axis| points.0[axis][i])
            })
        };
        let (right, left) =
            (moments(&self.function.coefficients, centres), moments(self.shares, x));
        let (by_row, by_centre) = self.function.basis.sweep(x, right.as_ref(), left.as_ref())?;
        let about = |sums: &Mat<f64>, index: usize, own: &[f64], factor: f64| {
            let moment = |(i, own): (usize, &f64)| sums[(i, index)] - own * sums[(i, axes.len())];
            own.iter().enumerate().map(moment).map(|moment| factor * moment).collect()
        };
        let slope = |(index, &axis): (usize, &usize)| Values {
            at_rows: about(&by_row, index, &x.0[axis], 2.0 * gamma),
            on_basis: about(&by_centre, index, &centres.0[axis], -2.0 * gamma),
            on_lines: Vec::new(),
        };
        Ok(axes.iter().enumerate().map(slope).collect())
    }

    /// Effects that turn function `j` of the model's basis into `factor(j, effect)` times function
    /// `j` of another.
    fn rescaled(
        &self,
        basis: &Basis,
        x: &Points,
        effects: usize,
        factor: impl Fn(usize, usize) -> f64,
    ) -> Result<Vec<Values>> {
        let factors = Mat::from_fn(basis.len(), effects, factor);
        let right = Mat::from_fn(basis.len(), effects, |j, e| {
            self.function.coefficients[j] * factors[(j, e)]
        });
        let (by_row, means) = basis.sweep(x, right.as_ref(), column(self.shares))?;
        let effect = |e: usize| Values {
            at_rows: by_row.col_as_slice(e).to_vec(),
            on_basis: (0..basis.len()).map(|j| means[(j, 0)] * factors[(j, e)]).collect(),
            on_lines: Vec::new(),
        };
        Ok((0..effects).map(effect).collect())
    }

    /// Each basis function splits into a part in this regressor and a part in all the others, so
    /// the passes over the rows do not grow with the number of levels.
    fn differences(
        &self,
        x: &Points,
        axes: &[usize],
        changes: &[(f64, f64)],
    ) -> Result<Vec<Values>> {
        let place = |axis: usize, value: f64| self.function.scaling.axes[axis].place(value);
        let others = |points: &Points| {
            let kept = points.0.iter().enumerate().filter(|(axis, _)| !axes.contains(axis));
            let zeros = (axes.len() == points.width()).then(|| vec![0.0; points.rows()]);
            Points(kept.map(|(_, values)| values.clone()).chain(zeros).collect())
        };
        let changed = |basis: Basis, part: &dyn Fn(usize, f64) -> f64| {
            let change = |j, e: usize| part(j, changes[e].1) - part(j, changes[e].0);
            self.rescaled(&basis, &others(x), changes.len(), change)
        };
        match &self.function.basis {
            Basis::Kernel { kernel: kernel @ Kernel::Rbf { gamma }, centres } => {
                let basis = Basis::Kernel { kernel: *kernel, centres: Arc::new(others(centres)) };
                changed(basis, &|j, value| {
                    let gap = |&axis: &usize| (place(axis, value) - centres.0[axis][j]).powi(2);
                    (-gamma * axes.iter().map(gap).sum::<f64>()).exp()
                })
            }
            // cos(a + b) = cos a cos b + cos(a + a quarter turn) sin b
            Basis::Waves { frequencies, phases } => {
                let angle = |j: usize, value: f64| -> f64 {
                    axes.iter().map(|&axis| TAU * frequencies.0[axis][j] * place(axis, value)).sum()
                };
                let waves = |turn: f64| Basis::Waves {
                    frequencies: Arc::new(others(frequencies)),
                    phases: phases.iter().map(|phase| phase + turn).collect(),
                };
                let mut effects = changed(waves(0.0), &|j, value| angle(j, value).cos())?;
                let ahead = changed(waves(0.25), &|j, value| angle(j, value).sin())?;
                for (effect, more) in effects.iter_mut().zip(ahead) {
                    let sums = effect.at_rows.iter_mut().chain(&mut effect.on_basis);
                    sums.zip(more.at_rows.iter().chain(&more.on_basis)).for_each(|(a, b)| *a += b);
                }
                Ok(effects)
            }
            _ => Err(NOT_RBF),
        }
    }
}

const NOT_RBF: Error = Error::InvalidArgument("marginal effects need the rbf kernel");
