//! Settles a kernel regression's smoother: its adaptation, its bandwidth and, under a link, its
//! working response.

use super::bandwidth::{self, Judge, Method, Selection};
use super::regression::KernelRegression;
use super::smooth::{Adaptations, Criterion, Estimand, Smoother};
use crate::base::data::Observations;
use crate::base::error::Result;
use crate::inference::Family;
use crate::selection::scoring::{self, Scored, Working};
use crate::selection::sharing;

impl KernelRegression {
    /// Among the first `count` regressors, one whose values mark clusters.
    pub(crate) fn shared_among(&self, data: &Observations, count: usize) -> Option<usize> {
        match self.method {
            _ if self.one_sided => None,
            Method::Auto => sharing::shared_column(data, count),
            _ => self.shared_regressor.filter(|&column| column < count),
        }
    }

    /// A given Gaussian bandwidth states how far a slope may be carried. The default does not, and
    /// a compact window may rest on two rows.
    pub(crate) fn keeps_to_range(&self) -> bool {
        matches!(self.method, Method::Auto) || self.kernel.is_compact()
    }

    /// Under `auto`, with the adaptation of the first `count` regressors that `judge` prefers.
    /// The judge gets this model without any.
    pub(crate) fn adapted_by(
        &self,
        data: &Observations,
        count: usize,
        judge: Judge,
    ) -> Result<Self> {
        let is_open = matches!(self.method, Method::Auto)
            && !(self.whiten || self.one_sided || self.search_range.is_some());
        Ok(match is_open {
            true => self.with_adaptations(bandwidth::adaptations(data, count, judge)?),
            false => self.clone(),
        })
    }

    pub(crate) fn adapted(&self, data: &Observations) -> Result<Self> {
        self.adapted_by(data, data.x.width(), &|rows| {
            let smoother = self.smoother(rows, None)?;
            let criterion = Criterion::CrossValidation(bandwidth::roughly_dependent(rows));
            bandwidth::least_criterion(&smoother, &|h| smoother.measure(criterion, h))
        })
    }

    pub(crate) fn with_adaptations(&self, adaptations: Adaptations) -> Self {
        Self { adaptation: Some(adaptations), ..self.clone() }
    }

    /// `None` if it is the fit's own.
    pub(crate) fn bandwidth_of_bias(
        &self,
        smoother: &Smoother,
        bandwidth: &[f64],
        curves: usize,
    ) -> Option<Vec<f64>> {
        match self.method {
            Method::Auto if !self.one_sided => bandwidth::for_bands(smoother, bandwidth, curves),
            _ => self.bias_bandwidth.clone(),
        }
    }

    /// Scoring starts at Scott's rule, unless the bandwidth is given.
    pub(crate) fn pilot(&self, data: &Observations) -> Option<Chosen> {
        let smoother = self.smoother(data, None).ok()?;
        let bandwidth = match &self.method {
            Method::Fixed(bandwidth) => bandwidth.clone(),
            _ => bandwidth::pilot_bandwidth(&smoother, 1.0, bandwidth::SOME_BORROWING),
        };
        Some(Chosen { smoother, selection: Selection::given(bandwidth) })
    }

    /// The least-squares problem about the fit at the pilot's bandwidth.
    pub(crate) fn working_at_pilot(
        &self,
        data: &Observations,
        time_ranks: Option<&[usize]>,
    ) -> Result<Working> {
        let pilot = (self.family != Family::Gaussian).then(|| self.pilot(data)).flatten();
        let Some(model) = pilot.map(|own| self.settled(&own)) else {
            return Ok(Working::plain(data));
        };
        Ok(scoring::settle(self.family, data, &LocalScoring { model: &model, data, time_ranks })?
            .working)
    }

    /// The degrees of freedom depend on the working weights, so a given number takes more rounds.
    pub(crate) fn rounds(&self) -> usize {
        match self.method {
            Method::Fixed(_) => 1,
            Method::Df(_) => 4,
            _ => 2,
        }
    }
}

pub(crate) struct Chosen {
    /// For the latest working problem.
    pub smoother: Smoother,
    pub selection: Selection,
}

impl Chosen {
    pub fn renew(
        &mut self,
        model: &KernelRegression,
        data: &Observations,
        ranks: Option<&[usize]>,
    ) -> Result<()> {
        let model = model.with_adaptations(self.smoother.adaptations.clone());
        self.smoother = model.smoother(data, ranks)?;
        Ok(())
    }
}

pub(super) struct LocalScoring<'a> {
    pub model: &'a KernelRegression,
    pub data: &'a Observations,
    pub time_ranks: Option<&'a [usize]>,
}

impl Scored for LocalScoring<'_> {
    type Choice = Chosen;

    fn rounds(&self) -> usize {
        self.model.rounds()
    }

    fn pilot(&self) -> Option<Chosen> {
        self.model.pilot(self.data)
    }

    fn choose(&self, working: &Working, _: Option<Chosen>) -> Result<Chosen> {
        let model = self.model.adapted(&working.data)?;
        let smoother = model.smoother(&working.data, self.time_ranks)?;
        let mut selection = bandwidth::select(&smoother, &model.method, model.search_range)?;
        if !matches!(model.method, Method::CorrectedAic) {
            selection = selection.map_criterion(|error| working.deviance(error));
        }
        Ok(Chosen { smoother, selection })
    }

    fn step(&self, working: &Working, chosen: &mut Chosen) -> Result<Vec<f64>> {
        chosen.renew(self.model, &working.data, self.time_ranks)?;
        let fits = chosen.smoother.fit(&chosen.selection.bandwidth, None, &[Estimand::Mean]);
        Ok(fits?.values.remove(0))
    }
}
