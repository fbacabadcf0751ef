//! Preconditioned conjugate gradients for several right-hand sides, which share each product.

use faer::{Mat, MatRef};

use crate::base::error::{Error, Result};
use crate::linalg::matrix::dot;

const MAX_ITERATIONS: usize = 1000;
/// The most that rounding may leave of a right-hand side, after the recurrence has converged.
const ATTAINED: f64 = 1e-6;

/// Each column may have a matrix of its own, and `places` says which of the columns these are.
pub(super) trait System {
    /// At least the largest eigenvalue.
    fn norm(&self) -> f64;

    fn apply(&self, columns: MatRef<f64>, places: &[usize]) -> Result<Mat<f64>>;

    fn precondition(&self, columns: MatRef<f64>, places: &[usize]) -> Result<Mat<f64>>;
}

/// When a column is done.
#[derive(Clone, Copy)]
pub(super) enum Goal {
    /// Its residual is this share of the right-hand side.
    Residual(f64),
    /// Its last step was this share of the solution. A smooth right-hand side has a solution so
    /// small that its residual says little of that.
    Step(f64),
}

/// One right-hand side on its way.
struct Descent {
    column: usize,
    residual: Vec<f64>,
    direction: Vec<f64>,
    /// The last product of the residual with its preconditioned self.
    energy: f64,
    /// For the squared residual, and for a step as a share of the solution.
    goal: f64,
    least_step: f64,
}

pub(super) fn solve(system: &impl System, right: &Mat<f64>, goals: &[Goal]) -> Result<Mat<f64>> {
    let rows = right.nrows();
    let start = |(column, goal): (usize, &Goal)| {
        let (tolerance, least_step) = match *goal {
            Goal::Residual(share) => (share, 0.0),
            Goal::Step(share) => (1e-12, share),
        };
        let residual = right.col_as_slice(column).to_vec();
        let goal = tolerance * tolerance * dot(&residual, &residual);
        Descent { column, residual, direction: vec![0.0; rows], energy: 1.0, goal, least_step }
    };
    let mut active: Vec<Descent> = goals.iter().enumerate().map(start).collect();
    let mut solution = Mat::zeros(rows, right.ncols());
    for iterations in 0..MAX_ITERATIONS {
        active.retain(|descent| dot(&descent.residual, &descent.residual) > descent.goal);
        if active.is_empty() {
            let attained = is_attained(system, right, &solution, goals)?;
            return attained.then_some(solution).ok_or(Error::NotConverged { iterations });
        }
        let residuals = Mat::from_fn(rows, active.len(), |i, j| active[j].residual[i]);
        let places: Vec<usize> = active.iter().map(|descent| descent.column).collect();
        let mut directions = system.precondition(residuals.as_ref(), &places)?;
        for (index, descent) in active.iter_mut().enumerate() {
            descent.turn(directions.col_as_slice_mut(index));
        }
        let images = system.apply(directions.as_ref(), &places)?;
        for (index, descent) in active.iter_mut().enumerate() {
            let own = solution.col_as_slice_mut(descent.column);
            if !descent.step(images.col_as_slice(index), own) {
                return Err(Error::NotConverged { iterations });
            }
        }
    }
    Err(Error::NotConverged { iterations: MAX_ITERATIONS })
}

/// The same from a `start`, for goals on the residual. A goal of 1 leaves its column as it is.
pub(super) fn improve(
    system: &impl System,
    right: &Mat<f64>,
    start: Mat<f64>,
    goals: &[Goal],
) -> Result<Mat<f64>> {
    let share = |place: usize| if let Goal::Residual(share) = goals[place] { share } else { 1.0 };
    let open = Vec::from_iter((0..goals.len()).filter(|&place| share(place) < 1.0));
    let columns = Mat::from_fn(right.nrows(), open.len(), |row, own| start[(row, open[own])]);
    let (mut left, mut wanted) = (Mat::zeros(right.nrows(), goals.len()), goals.to_vec());
    for (&place, image) in open.iter().zip(system.apply(columns.as_ref(), &open)?.col_iter()) {
        left.col_mut(place).copy_from(right.col(place) - image);
        let reached = left.col(place).norm_l2() / right.col(place).norm_l2();
        wanted[place] = Goal::Residual((share(place) / reached).min(1.0));
    }
    Ok(start + solve(system, &left, &wanted)?)
}

impl Descent {
    /// Turns the preconditioned residual into the next direction.
    fn turn(&mut self, preconditioned: &mut [f64]) {
        let energy = dot(&self.residual, preconditioned);
        let kept = energy / self.energy;
        preconditioned.iter_mut().zip(&self.direction).for_each(|(new, old)| *new += kept * old);
        self.direction.copy_from_slice(preconditioned);
        self.energy = energy;
    }

    /// False if the system is not positive definite to working precision.
    fn step(&mut self, image: &[f64], solution: &mut [f64]) -> bool {
        let length = self.energy / dot(&self.direction, image);
        solution.iter_mut().zip(&self.direction).for_each(|(x, step)| *x += length * step);
        self.residual.iter_mut().zip(image).for_each(|(r, step)| *r -= length * step);
        let step = length * length * dot(&self.direction, &self.direction);
        if step < self.least_step.powi(2) * dot(solution, solution) {
            self.goal = f64::INFINITY;
        }
        length > 0.0 && length.is_finite()
    }
}

/// The recurrence drifts from the true residual by about ε ‖A‖ ‖x‖. Where that could matter, the
/// true one is computed.
fn is_attained(
    system: &impl System,
    right: &Mat<f64>,
    solution: &Mat<f64>,
    goals: &[Goal],
) -> Result<bool> {
    let allowed = |column: usize| match goals[column] {
        Goal::Residual(share) => (2.0 * share).max(ATTAINED) * right.col(column).norm_l2(),
        Goal::Step(_) => f64::INFINITY,
    };
    let drift = |column: usize| f64::EPSILON * system.norm() * solution.col(column).norm_l2();
    if (0..right.ncols()).all(|column| 1e3 * drift(column) <= allowed(column)) {
        return Ok(true);
    }
    let residuals = right - system.apply(solution.as_ref(), &Vec::from_iter(0..right.ncols()))?;
    Ok((0..right.ncols()).all(|column| residuals.col(column).norm_l2() <= allowed(column)))
}
