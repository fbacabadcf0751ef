//! Tunes, solves, and keeps what standard errors will need.

use std::sync::Arc;

use super::Ridge;
use super::basis::Basis;
use super::function::{Centres, Function, Stored};
use super::holdout::{Holdout, mean_square};
use super::kernel::Kernel;
use super::problem::AnyProblem;
use super::sample::Sample;
use super::solvers::{AnySolver, Solution};
use super::tuning::{Fidelity, Tuned, Tuner, block_for, df_in_time, polish};
use crate::base::data::Arrangement;
use crate::base::diagnostics::Fitted;
use crate::base::error::{Error, Result};
use crate::inference::{ErrorKind, ErrorProcess, Examiner, FEWEST_ROWS};
use crate::optimize::Wall;

/// A solver with its solution and criterion.
pub(super) struct Solved {
    pub solver: AnySolver,
    pub solution: Solution,
    pub criterion: f64,
    /// The held-out errors behind it, if it came from this solve.
    errors: Option<(Holdout, Vec<f64>)>,
}

impl Solved {
    pub fn new(solver: AnySolver, holdout: Holdout) -> Result<Self> {
        let solution = solver.fit()?;
        let errors = solver.held_out(&solution, holdout)?;
        Ok(Self {
            solver,
            solution,
            criterion: mean_square(&errors),
            errors: Some((holdout, errors)),
        })
    }

    /// The solve at the tuned penalty, which moves if the tuning was on a surrogate.
    fn of_tuned(solver: AnySolver, tuned: &mut Tuned) -> Result<Self> {
        if matches!(tuned.path.fidelity, Fidelity::Exact | Fidelity::StandIn) {
            return Ok(Self {
                solution: solver.fit()?,
                solver,
                criterion: tuned.criterion,
                errors: None,
            });
        }
        let solved = Self::new(solver, tuned.path.holdout)?;
        let is_open = tuned.is_searched && tuned.path.fidelity == Fidelity::Surrogate;
        if is_open { polish(tuned, solved) } else { Ok(solved) }
    }
}

/// What tuning chose, and how the fit was solved.
#[derive(Debug, Clone, Copy)]
pub struct Tuning {
    /// With the tuned γ, if that was searched.
    pub kernel: Kernel,
    pub gamma_wall: Option<Wall>,
    /// That of the solver, whose weights have mean 1; and the user's, which differs under a link.
    pub alpha: f64,
    pub penalty: f64,
    pub alpha_wall: Option<Wall>,
    pub holdout: Holdout,
    /// Whether the residuals' likelihood took the place of held-out errors.
    pub by_likelihood: bool,
    /// The mean squared held-out error, with the scaling and centring held fixed.
    pub criterion: f64,
    pub is_criterion_exact: bool,
    pub evaluations: usize,
    /// `tr K (K + αI)⁻¹`
    pub effective_df: f64,
    pub is_df_exact: bool,
    pub solver: &'static str,
    /// Fewer than were asked for, if they span the kernel already.
    pub landmarks: Option<usize>,
}

impl Tuning {
    /// For a fit at given settings, takes over the account of the search that found them.
    pub(super) fn chosen_as(&mut self, search: &Self) {
        let Self { alpha_wall, gamma_wall, holdout, by_likelihood, criterion, evaluations, .. } =
            *search;
        *self = Self {
            alpha_wall,
            gamma_wall,
            holdout,
            by_likelihood,
            criterion,
            evaluations,
            ..*self
        };
    }
}

pub struct RidgeFit {
    pub function: Function,
    pub fitted: Fitted,
    pub tuning: Tuning,
    pub(super) settings: Ridge,
    pub(super) sample: Arc<Sample>,
    pub(super) solver: AnySolver,
    pub(super) solution: Solution,
    row_holdout: Holdout,
    errors: Option<(Holdout, Vec<f64>)>,
}

impl RidgeFit {
    pub(super) fn new(ridge: &Ridge, sample: Arc<Sample>) -> Result<Self> {
        let data = &sample.data.clone();
        let mut tuner = Tuner::new(ridge, Arc::clone(&sample));
        let mut tuned = ridge.is_tuned().then(|| tuner.tune()).transpose()?;
        let searched = tuner.evaluations - tuned.as_ref().map_or(0, |tuned| tuned.evaluations);
        let is_clustered = data.arrangement == Arrangement::Clustered;
        let usual = if is_clustered { Holdout::Cluster } else { Holdout::Row };
        let holdout =
            tuned.as_ref().map(|tuned| tuned.path.holdout).or(ridge.holdout).unwrap_or(usual);

        let problem = tuner.problem()?;
        let row_holdout = problem.row_holdout();
        let measured = if holdout == Holdout::Row { row_holdout } else { holdout };
        let given = ridge.alpha.unwrap_or_default();
        let Solved { solver, solution, criterion, errors } =
            solve(problem, tuned.as_mut(), given, measured)?;

        let residuals = sample.unweighted(&solution.residuals);
        let fitted = data.y.iter().zip(residuals).map(|(y, residual)| y - residual).collect();
        let has_stand_in = tuned
            .as_ref()
            .map_or(measured != holdout, |tuned| tuned.path.fidelity == Fidelity::StandIn);
        let alpha = tuned.as_ref().map_or(given, |tuned| tuned.alpha);
        Ok(Self {
            function: Function {
                scaling: sample.scaling.clone(),
                basis: solver.basis().clone(),
                coefficients: solution.coefficients.clone(),
                level: sample.level,
                range: data.x.range(),
                gaps: Function::gaps_of(tuner.kernel, data),
                masses: solver.masses()?,
            },
            fitted: Fitted::new(data, fitted),
            tuning: Tuning {
                kernel: tuner.kernel,
                gamma_wall: tuner.gamma_wall,
                alpha,
                penalty: alpha,
                alpha_wall: tuned.as_ref().and_then(|tuned| tuned.wall),
                evaluations: searched + tuned.map_or(0, |tuned| tuned.evaluations),
                is_criterion_exact: solution.is_exact && !has_stand_in,
                holdout,
                by_likelihood: tuner.by_likelihood,
                criterion,
                effective_df: solution.effective_df,
                is_df_exact: solution.is_exact,
                solver: solver.name(),
                landmarks: solver.landmarks().map(<[usize]>::len),
            },
            settings: *ridge,
            sample,
            solver,
            solution,
            row_holdout,
            errors,
        })
    }

    pub(crate) fn stored(&self) -> Result<(Stored, Option<Centres>)> {
        let x = &self.sample.data.x;
        self.function.stored(Some(self.solver.landmarks().map_or(x.clone(), |rows| x.select(rows))))
    }

    /// Whether in most rows all the others together count for less than half of the row itself.
    /// Such a fit has learnt nothing of any new row.
    pub fn is_nearly_diagonal(&self) -> bool {
        const PROBES: usize = 32;
        let (x, rows) = (&self.sample.x, self.sample.rows());
        let (gamma, power) = match self.tuning.kernel {
            Kernel::Rbf { gamma } => (gamma, 2),
            Kernel::Laplacian { gamma } => (gamma, 1),
            _ => return false,
        };
        let is_alone = |row: &usize| {
            let distance = |other: usize| -> f64 {
                x.0.iter().map(|axis| (axis[*row] - axis[other]).abs().powi(power)).sum()
            };
            let mut total = 0.0;
            // Copies of a row say as little of other rows as it does.
            (0..rows).map(distance).filter(|&distance| distance > 0.0).all(|distance| {
                total += (-gamma * distance).exp();
                total < 0.5
            })
        };
        let probes = (0..rows).step_by(rows.div_ceil(PROBES));
        rows > 1 && 2 * probes.clone().filter(is_alone).count() > probes.len()
    }

    /// The most memory that any stage so far was expected to need, in bytes.
    pub fn memory_forecast(&self) -> u64 {
        self.sample.budget.forecast_bytes()
    }

    /// One for each random feature, or else the `a_i` of `Σ a_i k(x, x_i)`, one for each row.
    pub fn coefficients(&self) -> Vec<f64> {
        if matches!(self.function.basis, Basis::Monomials(_)) || self.function.masses.is_some() {
            let weighted = self.solution.residuals.iter().zip(&self.sample.roots);
            return weighted.map(|(residual, root)| residual * root / self.tuning.alpha).collect();
        }
        let Some(landmarks) = self.solver.landmarks() else {
            return self.function.coefficients.clone();
        };
        let mut dual = vec![0.0; self.sample.rows()];
        landmarks.iter().zip(&self.function.coefficients).for_each(|(&row, &a)| dual[row] = a);
        dual
    }

    /// The kind of dependence that decides which rows to hold out together.
    pub(super) fn dependence(&self) -> ErrorKind {
        let data = &self.sample.data;
        // Tuning has then seen correlation that the final fit may have absorbed.
        let chose_blocks =
            self.settings.holdout.is_none() && matches!(self.tuning.holdout, Holdout::Block(_));
        let is_evident = || {
            data.is_in_time_order()
                && data.rows() >= FEWEST_ROWS
                && !self.residual_process().is_independent()
        };
        match data.arrangement {
            Arrangement::Clustered => ErrorKind::Cluster,
            _ if chose_blocks || self.settings.found_serial || is_evident() => ErrorKind::Hac,
            _ => ErrorKind::Robust,
        }
    }

    pub(super) fn df_in_time(&self) -> f64 {
        df_in_time(&self.sample.data, self.tuning.effective_df)
    }

    fn residual_process(&self) -> ErrorProcess {
        Examiner::new(&self.sample.data).errors(&self.fitted.residuals, self.df_in_time())
    }

    /// The error of each row when the fit sees neither it nor the rows that its error depends on.
    pub(super) fn held_out(&self, kind: ErrorKind) -> Result<Vec<f64>> {
        let holdout = match (kind, self.tuning.holdout) {
            (ErrorKind::Classical | ErrorKind::Robust, _) => self.row_holdout,
            (ErrorKind::Cluster | ErrorKind::Panel, _) => Holdout::Cluster,
            (ErrorKind::Hac, Holdout::Block(half)) => Holdout::Block(half),
            (ErrorKind::Hac, _) => {
                Holdout::Block(block_for(&self.sample.data, &self.residual_process()))
            }
        };
        // In a series that long, a block has too little leverage to matter.
        let is_needless = kind == ErrorKind::Hac && holdout.is_costly(&self.sample, 0);
        let holdout = if is_needless { self.row_holdout } else { holdout };
        match &self.errors {
            Some((known, errors)) if *known == holdout => Ok(self.sample.unweighted(errors)),
            _ => Ok(self.sample.unweighted(&self.solver.held_out(&self.solution, holdout)?)),
        }
    }
}

fn solve(
    problem: &mut AnyProblem,
    mut tuned: Option<&mut Tuned>,
    given: f64,
    holdout: Holdout,
) -> Result<Solved> {
    let alpha = tuned.as_ref().map_or(given, |tuned| tuned.alpha);
    let mut finish = |solver: Result<AnySolver>| match tuned.as_deref_mut() {
        Some(tuned) => {
            tuned.alpha = alpha;
            Solved::of_tuned(solver?, tuned)
        }
        None => Solved::new(solver?, holdout),
    };
    match finish(problem.solver(alpha, holdout)) {
        Err(error @ Error::NotConverged { .. }) => {
            problem.fallback(alpha).map_or(Err(error), finish)
        }
        result => result,
    }
}
