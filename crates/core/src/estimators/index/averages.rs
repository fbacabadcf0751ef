//! Near its fit, a single-index model is a curve in the index beside terms with slopes: each
//! regressor times the link's derivative.

use std::sync::Arc;

use serde_json::Value;

use super::search::index_of;
use crate::base::data::{Columns, Observations, Regressor, extent};
use crate::base::error::Result;
use crate::estimators::joint::local::LocalSmoothing;
use crate::estimators::joint::nuisance::Nuisance;
use crate::estimators::joint::smoothing::{Problem, Purpose, Smoothing};
use crate::estimators::joint::solve::Joint;
use crate::estimators::linear::Combination;
use crate::estimators::linear::terms::{Term, smoothed_part};
use crate::local::smooth::{Estimand, Kernel};

pub(crate) struct Linearized {
    pub link: LocalSmoothing,
    pub index: Arc<Combination>,
}

impl Linearized {
    fn along(&self, own: &Observations) -> Result<Observations> {
        let index = index_of(&self.index.terms, &self.index.values_at(&own.x)?, &self.index.slopes);
        own.with_x(Columns::new(vec![index])?, vec![Regressor::Continuous])
    }
}

impl Smoothing for Linearized {
    fn joint(&self, problem: &Problem, purpose: Purpose) -> Result<Joint> {
        let (along, index) = (self.along(&problem.own)?, Arc::clone(&self.index));
        let mut smoother = self.link.model.smoother(&along, None)?.with_degree(1);
        let width = self.link.bandwidth()?[0] / smoother.kernel.per_gaussian_bandwidth();
        smoother.kernel = Kernel::Gaussian;
        let (low, high) = extent(along.x.column(0));
        // A contrast may move the index past all the rows, where the link is not known.
        let reach = (low - width, high + width);
        let features = move |x: &Columns| {
            let values = index.values_at(x)?;
            let mut inside = index_of(&index.terms, &values, &index.slopes);
            inside.iter_mut().for_each(|own| *own = own.clamp(reach.0, reach.1));
            let rows = smoother.new_rows(&Columns::new(vec![inside.clone()])?, None)?;
            let wanted = [Estimand::Mean, Estimand::Derivative { axis: 0, order: 1 }];
            let mut slopes = smoother.fit(&[width], Some(&rows), &wanted)?.values.remove(1);
            slopes.iter_mut().filter(|own| !own.is_finite()).for_each(|own| *own = 0.0);
            if let Some(Some(own)) = smoother.adaptations.first() {
                slopes.iter_mut().zip(&inside).for_each(|(slope, &at)| *slope *= own.slope(at));
            }
            let gradient = |term: &Vec<f64>| term.iter().zip(&slopes).map(|(a, b)| a * b).collect();
            let gradients: Vec<Vec<f64>> = values[1..].iter().map(gradient).collect();
            Columns::new([vec![inside], gradients].concat())
        };
        let x = features(&problem.own.x)?;
        let whole = problem.own.with_x(x.clone(), vec![Regressor::Continuous; x.width()])?;
        let terms = Term::each(&whole, 1..x.width())?;
        let nuisance = &Arc::new(Nuisance::new(&whole, terms, 0..0)?);
        let near = Problem { whole: &whole, own: smoothed_part(&whole, 1)?, nuisance, ..*problem };
        Ok(Joint { features: Some(Arc::new(features)), ..self.link.joint(&near, purpose)? })
    }

    fn pilot(&self, _: &Observations) -> Result<Option<Value>> {
        Ok(None)
    }

    fn is_auto(&self) -> bool {
        false
    }

    /// One that moves the index by at most the link's own step.
    fn step(&self, own: &Observations, column: usize) -> Option<f64> {
        let Combination { terms, slopes, .. } = &*self.index;
        let place = terms.iter().position(|term| term.column == column)?;
        let of_index = self.link.step(&self.along(own).ok()?, 0)? / terms[0].unit;
        Some(of_index * terms[place].unit / slopes[place].abs().max(1.0))
    }

    fn df_in_time(&self, own: &Observations, df: f64) -> Result<f64> {
        self.link.df_in_time(&self.along(own)?, df)
    }
}
