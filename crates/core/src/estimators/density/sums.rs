//! Gaussian-weighted moments of a set of rows, from the smoother's linear-time engines.

use std::f64::consts::TAU;

use crate::base::data::{Columns, Observations};
use crate::base::error::Result;
use crate::local::smooth::basis::{Basis, MAX_REGRESSORS};
use crate::local::smooth::columns::Visited;
use crate::local::smooth::query::{Query, Window};
use crate::local::smooth::sample::Sample;
use crate::local::smooth::{Engine, Kernel, LeftOut, sums};

/// The power of each variable in a monomial.
pub(super) type Powers = [usize; MAX_REGRESSORS];

pub(super) struct KernelSums {
    sample: Sample,
    /// The weights as they were given add up to this times the number of rows.
    mean_weight: f64,
}

impl KernelSums {
    pub fn new(x: &Columns, weights: Option<Vec<f64>>) -> Result<Self> {
        let mut data = Observations::new(x.clone(), vec![0.0; x.rows()])?;
        data.check_regressors_vary()?;
        let mean_weight =
            weights.as_ref().map_or(1.0, |own| own.iter().sum::<f64>() / own.len() as f64);
        data.weights =
            weights.map(|own| Vec::from_iter(own.iter().map(|w| w / mean_weight)).into());
        Ok(Self { sample: Sample::new(&data, &data.y, None, &[]), mean_weight })
    }

    pub fn x(&self) -> &Columns {
        &self.sample.data.x
    }

    pub fn weight(&self, row: usize) -> f64 {
        self.mean_weight * self.sample.data.weight(row)
    }

    /// At most so many rows, evenly spread over the distribution.
    pub fn spread(&self, count: usize) -> Vec<usize> {
        let points = &self.sample.points;
        points.spread(count).into_iter().map(|place| points.rows[place]).collect()
    }

    pub fn basis(&self, degree: usize) -> Basis {
        Basis { axes: self.x().width(), degree }
    }

    /// Those of the monomials up to this order, as `moments` lists them.
    pub fn powers(&self, order: usize) -> Vec<Powers> {
        let in_users_order = |exponents: Powers| {
            let mut powers = Powers::default();
            self.sample.axis_order.iter().zip(exponents).for_each(|(&at, own)| powers[at] = own);
            powers
        };
        let monomials = self.basis(0).monomials_up_to(order);
        monomials.iter().map(|own| in_users_order(own.exponents)).collect()
    }

    /// `Σ w φ(u) u^a` for each monomial up to order `2 degree`, with `u` a row's offset in
    /// bandwidths, at each of the points or else at each of the rows.
    pub fn moments(&self, h: &[f64], at: Option<&Columns>, degree: usize) -> Result<Vec<Vec<f64>>> {
        let (sample, basis) = (&self.sample, self.basis(degree));
        if at.is_some_and(|own| own.rows() == 0) {
            return Ok(vec![Vec::new(); basis.moments()]);
        }
        let points = at.map(|x| sample.arrange(x, &[]));
        let query = Query {
            sample,
            targets: points.as_ref().unwrap_or(&sample.points),
            left_out: LeftOut::Nothing,
            window: &Window::new(sample, Kernel::Gaussian, h),
            weights: sample.weights.as_deref(),
            responses: &[],
            basis,
            response_order: 0,
        };
        let factor = self.mean_weight * peak(basis.axes);
        let take = |rows: &mut Vec<usize>, part: &mut Visited, moments: &sums::Moments| {
            rows.clear();
            rows.extend(moments.targets.iter().map(|&target| query.targets.rows[target]));
            for (column, sums) in part.add(rows, basis.moments()).iter_mut().zip(&moments.sums) {
                column.extend(sums[..rows.len()].iter().map(|sum| factor * sum));
            }
            Ok(())
        };
        Ok(Visited::merge(sums::fold(&query, Engine::Fastest, Vec::new, take)?, basis.moments()))
    }
}

/// The standard normal density at its centre.
pub(super) fn peak(axes: usize) -> f64 {
    TAU.powf(-0.5 * axes as f64)
}
