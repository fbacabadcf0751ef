//! Robinson's regression of residuals on residuals, and the choice of its bandwidth.

use crate::base::data::Observations;
use crate::base::error::{Error, Result};
use crate::estimators::linear::terms::{
    Terms, combine, difference, is_two_valued, smooth_each, weights_of,
};
use crate::linalg::orthogonal::Orthogonal;
use crate::local::bandwidth::{self, Method, Selection, Wall, pilot_bandwidth};
use crate::local::regression::KernelRegression;
use crate::local::smooth::Smoother;
use crate::local::tuning::Chosen;
use crate::selection::likelihood::{self, Trial};
use crate::selection::scoring::{Scored, Working};

/// Of a dummy's variance. Any less, and its coefficient would cost the curve its digits.
const SET_APART: f64 = 1e-6;

pub(super) struct Robinson {
    /// The terms less their local means.
    pub design: Orthogonal,
    /// For the standardized terms.
    pub slopes: Vec<f64>,
    pub residuals: Vec<f64>,
    pub trace: f64,
}

impl Robinson {
    pub fn new(smoother: &Smoother, bandwidth: &[f64], terms: &Terms) -> Result<Self> {
        let z = smoother.data();
        let columns: Vec<&[f64]> = terms.values.iter().chain([&*z.y]).map(Vec::as_slice).collect();
        let (means, trace) = smooth_each(smoother, bandwidth, &smoother.sample.points, &columns)?;
        let mut rests: Vec<Vec<f64>> =
            columns.iter().zip(&means).map(|(own, mean)| difference(own, mean)).collect();
        let y = rests.remove(terms.each.len());
        let shares: Vec<f64> = rests.iter().map(|rest| z.covariance(rest, rest)).collect();
        // Where a gap in z sets a dummy's rows apart, the curve takes its place and no other's.
        let is_dummy = |term: usize| is_two_valued(&terms.values[term]);
        let is_taken = |term: usize| shares[term] < if is_dummy(term) { SET_APART } else { 1e-14 };
        let taken = Vec::from_iter((0..rests.len()).filter(|&term| is_taken(term)));
        if let Some(&term) = taken.iter().find(|&&own| !is_dummy(own) || taken.len() == rests.len())
        {
            return Err(Error::ExplainedTerm { column: terms.each[term].column });
        }
        taken.iter().for_each(|&term| rests[term].fill(0.0));
        let design = Orthogonal::new(weights_of(z), rests);
        for dropped in (0..design.width()).filter(|&term| !design.keeps(term)) {
            let involved = design.involved_in(dropped, 1e-5);
            if !involved.iter().all(|&term| is_dummy(term)) {
                return Err(terms.collinear(&involved));
            }
        }
        let (slopes, residuals) = design.solve(y);
        Ok(Self { design, slopes, residuals, trace })
    }

    pub fn partial_residuals(&self, z: &Observations, terms: &Terms) -> Observations {
        z.with_y(difference(&z.y, &combine(&terms.values, &self.slopes)))
    }
}

pub(super) struct Problem<'a> {
    pub model: &'a KernelRegression,
    pub z: &'a Observations,
    pub terms: &'a Terms,
}

pub(super) struct Choice {
    pub chosen: Chosen,
    slopes: Vec<f64>,
    /// The largest change in a standardized slope at the last step.
    pub drift: f64,
}

impl Choice {
    fn new(chosen: Chosen) -> Self {
        Self { chosen, slopes: Vec::new(), drift: 0.0 }
    }
}

impl Scored for Problem<'_> {
    type Choice = Choice;

    fn rounds(&self) -> usize {
        self.model.rounds()
    }

    fn pilot(&self) -> Option<Choice> {
        self.model.pilot(self.z).map(Choice::new)
    }

    fn choose(&self, working: &Working, _: Option<Choice>) -> Result<Choice> {
        let Chosen { smoother, selection } = self.select(&working.data)?;
        let selection = selection.map_criterion(|error| working.deviance(error));
        Ok(Choice::new(Chosen { smoother, selection }))
    }

    fn step(&self, working: &Working, choice: &mut Choice) -> Result<Vec<f64>> {
        let chosen = &mut choice.chosen;
        chosen.renew(self.model, &working.data, None)?;
        let fit = Robinson::new(&chosen.smoother, &chosen.selection.bandwidth, self.terms)?;
        choice.drift = difference(&fit.slopes, &choice.slopes)
            .iter()
            .fold(0.0, |most, own| own.abs().max(most));
        choice.slopes = fit.slopes;
        Ok(difference(&working.data.y, &fit.residuals))
    }
}

impl Problem<'_> {
    /// The selector sees what a first estimate of the linear part leaves of y.
    fn select(&self, z: &Observations) -> Result<Chosen> {
        let Self { model, terms, .. } = *self;
        let (smoother, count) = (model.smoother(z, None)?, terms.each.len() as f64);
        let trial = |h: &[f64]| match Robinson::new(&smoother, h, terms) {
            Ok(own) => {
                Ok(Trial { residuals: own.residuals, df: own.trace + count, df_in_time: 0.0 })
            }
            // So rough a curve has taken the terms' place.
            Err(Error::ExplainedTerm { .. } | Error::CollinearTerms { .. }) => {
                Ok(Trial { residuals: z.y.to_vec(), df: z.rows() as f64, df_in_time: 0.0 })
            }
            Err(error) => Err(error),
        };
        let selection = match &model.method {
            Method::Fixed(bandwidth) => Selection::given(bandwidth.clone()),
            Method::Df(df) => Selection::given(bandwidth::with_df(&smoother, *df, &|h| {
                Ok(smoother.df(h)? + count)
            })?),
            Method::Auto if likelihood::is_needed(z) => {
                let selection = bandwidth::by_likelihood(&smoother, model.search_range, &trial)?;
                bandwidth::restrained(&smoother, selection, &|h| smoother.df(h))?
            }
            _ => return self.by_partial_residuals(z, &smoother),
        };
        Ok(Chosen { smoother, selection })
    }

    fn by_partial_residuals(&self, z: &Observations, smoother: &Smoother) -> Result<Chosen> {
        let pilot = Robinson::new(smoother, &pilot_bandwidth(smoother, 0.6, 0.01), self.terms)?;
        let partial = pilot.partial_residuals(z, self.terms);
        let model = self.model.adapted(&partial)?;
        let of_partial = model.smoother(&partial, None)?;
        let mut selection = bandwidth::select(&of_partial, &model.method, model.search_range)?;
        if matches!(model.method, Method::Auto) {
            // The bandwidth that suits the curve leaves some of it in the residuals, where it would
            // bias the coefficients. This makes its rate n^(-1/4) in one regressor.
            let undersmoothing = (z.rows() as f64).powf(-0.05);
            let scott = pilot_bandwidth(&of_partial, 1.0, 1.0);
            for column in z.continuous_columns() {
                selection.bandwidth[column] =
                    (undersmoothing * selection.bandwidth[column]).min(scott[column]);
                selection.walls[column] =
                    selection.walls[column].filter(|&wall| wall == Wall::Lower);
            }
            // The coefficients need residuals to work with.
            selection = bandwidth::restrained(&of_partial, selection, &|h| of_partial.df(h))?;
        }
        Ok(Chosen { smoother: model.smoother(z, None)?, selection })
    }
}
