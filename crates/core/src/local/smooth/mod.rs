//! Local polynomial regression with a product kernel.

pub(crate) mod adaptation;
pub(crate) mod basis;
pub(crate) mod binned;
pub(crate) mod columns;
mod criterion;
pub(crate) mod equivalent;
pub(crate) mod expanded;
mod functional;
mod kept;
mod kernel;
pub(crate) mod map;
pub(crate) mod neighbours;
pub(crate) mod pass;
pub(crate) mod points;
mod pools;
pub(crate) mod query;
pub(crate) mod refit;
mod residuals;
pub(crate) mod sample;
mod solve;
pub(crate) mod sums;
pub(crate) mod tree;
mod whiten;

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

pub use adaptation::{Adaptation, Adaptations};
use basis::Basis;
pub use basis::{MAX_DEGREE, MAX_REGRESSORS};
pub use criterion::Criterion;
pub use functional::Estimand;
pub use kernel::Kernel;
use pass::Pass;
use points::Points;
pub use query::LeftOut;
use query::{Query, Window};
use sample::Sample;
pub use sums::Engine;
pub use whiten::Whitening;

use crate::base::data::{Columns, Observations, Regressor};
use crate::base::error::{Result, is_positive, require};
use crate::base::job;
use crate::base::support::{Gaps, Reach, worsen};

/// A prediction this many bandwidths from every training row is an extrapolation.
const ISOLATED_BEYOND: f64 = 4.0;

/// The estimator, but for its bandwidth.
#[derive(Debug, Clone)]
pub struct Spec {
    pub degree: usize,
    pub kernel: Kernel,
    pub adaptations: Adaptations,
    pub whitening: Option<Whitening>,
    /// For a one-sided fit, each row's rank in time. A fit uses its own row and the earlier ones.
    pub stamps: Option<Vec<usize>>,
}

impl Spec {
    pub fn new(degree: usize, kernel: Kernel) -> Self {
        Self { degree, kernel, adaptations: Vec::new(), whitening: None, stamps: None }
    }
}

/// Training rows, sorted once and ready for fits at any bandwidth.
///
/// A bandwidth has an entry for each column: for a discrete one, its parameter from 0 to 1.
#[derive(Clone)]
pub struct Smoother {
    pub(crate) sample: Arc<Sample>,
    pub(crate) basis: Basis,
    pub(crate) kernel: Kernel,
    pub(crate) engine: Engine,
    /// The sample holds the regressors as these have transformed them.
    pub(crate) adaptations: Adaptations,
    /// The rows in the user's units, with their gaps once those are wanted.
    given: Arc<(Observations, OnceLock<Gaps>)>,
}

/// Rows to predict, in the smoother's coordinates.
pub struct NewRows(pub(crate) Points);

/// Results in the order of the rows, and in the user's units.
pub struct Fits {
    /// For each estimand. NaN where it is not determined, or every kernel weight underflows.
    pub values: Vec<Vec<f64>>,
    /// At the training rows, the trace of the smoother matrix.
    pub effective_df: f64,
    /// The rows whose compact window was too empty, and took the nearest rows instead.
    pub widened: usize,
}

impl Smoother {
    pub fn new(data: &Observations, spec: Spec) -> Result<Self> {
        let axes = data.continuous_columns().len();
        require(axes <= MAX_REGRESSORS, "the smoother takes at most three continuous regressors")?;
        require(spec.degree <= MAX_DEGREE, "the degree is at most 3")?;
        let stamped = spec.stamps.as_ref().is_none_or(|stamps| stamps.len() == data.rows());
        require(stamped, "each row needs one rank in time")?;
        let basis = Basis { axes: axes.max(1), degree: if axes == 0 { 0 } else { spec.degree } };
        crate::base::error::require_rows(data.rows(), basis.terms() + 1)?;
        data.check_regressors_vary()?;
        let Spec { kernel, adaptations, whitening, stamps, .. } = spec;
        let own = adaptation::of_rows(&adaptations, data)?;
        let sample = Arc::new(Sample::new(&own, &data.y, whitening, &stamps.unwrap_or_default()));
        let given = Arc::new((data.clone(), OnceLock::new()));
        Ok(Self { sample, basis, kernel, engine: Engine::Fastest, adaptations, given })
    }

    pub fn with_engine(self, engine: Engine) -> Self {
        Self { engine, ..self }
    }

    pub(crate) fn with_degree(&self, degree: usize) -> Self {
        Self { basis: Basis { degree, ..self.basis }, ..self.clone() }
    }

    /// The same smoother for other values, one for each row.
    pub(crate) fn with_response(&self, values: &[f64]) -> Self {
        let sample =
            Sample::new(self.data(), values, self.sample.whitening.clone(), &self.stamps());
        Self { sample: Arc::new(sample), ..self.clone() }
    }

    /// A one-sided fit takes rows without `stamps` to be later than all of its own.
    pub fn new_rows(&self, x: &Columns, stamps: Option<&[usize]>) -> Result<NewRows> {
        self.data().check_new_rows(x)?;
        require(stamps.is_none_or(|stamps| stamps.len() == x.rows()), "each row needs one rank")?;
        let latest = vec![isize::MAX as usize; if self.is_one_sided() { x.rows() } else { 0 }];
        let x = adaptation::of_columns(&self.adaptations, x);
        Ok(NewRows(self.sample.arrange(&x, stamps.unwrap_or(&latest))))
    }

    /// Estimates at new rows or, without them, at the training rows.
    pub fn fit(
        &self,
        bandwidth: &[f64],
        at: Option<&NewRows>,
        estimands: &[Estimand],
    ) -> Result<Fits> {
        self.check_estimands(estimands)?;
        let (window, y, targets) =
            (self.window(bandwidth)?, [self.sample.y.as_slice()], self.targets(at));
        let pass = self.pass(&window, targets, self.left_out_of_fit(), &y, estimands);
        let kept = self.kept(bandwidth).filter(|_| at.is_none() && estimands.len() == 1);
        let estimates =
            kept.map_or_else(|| pass.estimates(false), |own| self.with_own_rows(&own))?;
        Ok(Fits {
            values: pass.in_users_terms(&estimates),
            effective_df: if at.is_none() { pass.trace(&estimates) } else { f64::NAN },
            widened: estimates.widened,
        })
    }

    /// Whether each row is outside the range of a regressor, or far from every training row.
    pub fn reach(&self, bandwidth: &[f64], x: &Columns, rows: &NewRows) -> Result<Vec<Reach>> {
        let window = self.window(bandwidth)?;
        let query = self.pass(&window, &rows.0, LeftOut::Nothing, &[], &[]).query;
        let is_isolated = |target| {
            job::checkpoint()?;
            Ok(neighbours::is_isolated(&query, target, ISOLATED_BEYOND))
        };
        let isolated: Vec<bool> =
            (0..x.rows()).into_par_iter().map(is_isolated).collect::<Result<_>>()?;
        let (given, gaps) = &*self.given;
        let mut reach = Reach::of_rows(&given.x, x);
        worsen(&mut reach, rows.0.unsort(isolated).into_iter().map(Reach::far_if));
        // A window that grows into a tail spans any gap there.
        if !self.adaptations.is_empty() {
            worsen(&mut reach, gaps.get_or_init(|| Gaps::of(given)).reach(x));
        }
        Ok(reach)
    }

    pub(crate) fn data(&self) -> &Observations {
        &self.sample.data
    }

    /// The same rows, with the regressors in the user's units.
    pub(crate) fn given(&self) -> &Observations {
        &self.given.0
    }

    pub(crate) fn is_one_sided(&self) -> bool {
        !self.sample.points.stamps.is_empty()
    }

    /// By row. Empty unless the fit is one-sided.
    pub(crate) fn stamps(&self) -> Vec<usize> {
        let points = &self.sample.points;
        if self.is_one_sided() { points.unsort(points.stamps.iter().copied()) } else { Vec::new() }
    }

    /// Whether the fit is a function of a single continuous regressor, and of nothing else.
    pub(crate) fn is_one_curve(&self) -> bool {
        self.data().regressors == [Regressor::Continuous] && !self.is_one_sided()
    }

    /// A row and those within `block` steps of it: for a one-sided fit, the later ones too.
    pub(crate) fn leaving_out(&self, block: usize) -> LeftOut {
        if self.is_one_sided() { LeftOut::FromEarlier(block) } else { LeftOut::Block(block) }
    }

    pub(crate) fn left_out_of_fit(&self) -> LeftOut {
        if self.is_one_sided() { LeftOut::Later } else { LeftOut::Nothing }
    }

    pub(crate) fn targets<'t>(&'t self, new_rows: Option<&'t NewRows>) -> &'t Points {
        new_rows.map_or(&self.sample.points, |rows| &rows.0)
    }

    /// About the mean square of y: the yardstick for the criterion's rounding error.
    pub(crate) fn response_variance(&self) -> f64 {
        self.sample.scale.unit.powi(2)
    }

    pub(crate) fn window(&self, bandwidth: &[f64]) -> Result<Window> {
        let regressors = &self.data().regressors;
        let valid = |(&h, regressor): (&f64, &Regressor)| match regressor {
            Regressor::Continuous => is_positive(h),
            _ => (0.0..=1.0).contains(&h),
        };
        require(
            bandwidth.len() == regressors.len() && bandwidth.iter().zip(regressors).all(valid),
            "each regressor needs a positive bandwidth or, if discrete, a parameter from 0 to 1",
        )?;
        Ok(Window::new(&self.sample, self.kernel, bandwidth))
    }

    /// `responses` are standardized, and in the order of the sample's points.
    pub(crate) fn pass<'q>(
        &'q self,
        window: &'q Window,
        targets: &'q Points,
        left_out: LeftOut,
        responses: &'q [&'q [f64]],
        estimands: &[Estimand],
    ) -> Pass<'q> {
        let (sample, basis) = (&*self.sample, self.basis);
        let weights = sample.weights.as_deref();
        let query = Query {
            sample,
            targets,
            left_out,
            window,
            weights,
            responses,
            basis,
            response_order: basis.degree,
        };
        Pass::new(query, estimands, self.engine)
    }

    pub(crate) fn check_estimands(&self, estimands: &[Estimand]) -> Result<()> {
        let is_possible = |estimand: &Estimand| match *estimand {
            Estimand::Mean => true,
            Estimand::Derivative { axis, order } => {
                axis < self.basis.axes && (1..=self.basis.degree.min(2)).contains(&order)
            }
        };
        require(estimands.first() == Some(&Estimand::Mean), "the first estimand must be the mean")?;
        require(
            estimands.iter().all(is_possible),
            "a derivative's order must not exceed the degree",
        )
    }
}
