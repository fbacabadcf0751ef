//! A criterion from binned rows, by which a search finds its way in a large sample.

mod lattice;
mod pooled;

use lattice::{Lattice, Lattices};
use pooled::Pooled;

use super::pass::own_leverage;
use super::{Criterion, Engine, Estimand, LeftOut, Smoother};
use crate::base::data::{mean, variation};
use crate::base::error::Result;

/// With fewer rows an exact pass is quick, and the criterion is too jagged for bins.
const FEWEST_ROWS: usize = 8000;
/// Rows that the bins cannot fit are fitted exactly: all of them up to the first number, and beyond
/// it a sample of at least the second.
const LEFT_OVER: (usize, usize) = (4000, 1000);
const GROWTH: usize = 3;
/// A sample's errors count as this many standard errors lower, so that its noise hides no minimum.
const BENEFIT_OF_DOUBT: f64 = 2.0;
/// And none counts for more than this many usual ones, which would swamp that standard error.
const WILD: f64 = 20.0;

pub(crate) struct Binned<'a> {
    smoother: &'a Smoother,
    bins: Bins,
}

enum Bins {
    Pooled(Box<Pooled>),
    /// With the squared error of each point in a usual fit, against which a sample is measured.
    Lattices(Lattices, Vec<f64>),
}

/// Weighted sums over the rows, in units of the standardized response.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Errors {
    /// Of the squared leave-one-out errors, and of the squared residuals.
    held_out: f64,
    in_sample: f64,
    pub df: f64,
    /// Whether the windows hold so few rows that these sums rest on a sample.
    pub is_sampled: bool,
}

impl Errors {
    /// Returns its weighted square.
    #[inline(always)]
    fn add_row(&mut self, weight: f64, held_out: f64, leverage: f64) -> f64 {
        let square = weight * held_out * held_out;
        self.held_out += square;
        self.in_sample += square * (1.0 - leverage).powi(2);
        self.df += leverage;
        square
    }
}

impl<'a> Binned<'a> {
    /// `None` where bins would not pay, or would not do.
    pub fn of(smoother: &'a Smoother, usual_bandwidth: &[f64]) -> Option<Self> {
        let data = smoother.data();
        let is_smooth = !(smoother.kernel.is_compact() || smoother.is_one_sided());
        if data.rows() < FEWEST_ROWS || !is_smooth || smoother.engine != Engine::Fastest {
            return None;
        }
        let bins = match data.continuous_columns().len() {
            1 => Bins::Pooled(Box::new(Pooled::of(smoother)?)),
            axes if axes == data.x.width() => {
                let (lattices, mut squares) =
                    (Lattices::of(&smoother.sample), vec![0.0; data.rows()]);
                let window = smoother.window(usual_bandwidth).ok()?;
                lattices.usual(smoother, &window)?.errors(smoother, &window, Some(&mut squares));
                Bins::Lattices(lattices, squares)
            }
            _ => return None,
        };
        Some(Self { smoother, bins })
    }

    /// Whether the bins are a lattice, and every regressor has too many values to be its nodes.
    pub fn is_even(&self) -> bool {
        matches!(&self.bins, Bins::Lattices(lattices, _) if lattices.are_even())
    }

    /// The errors near a bandwidth, from one fine lattice. They have no steps, and so short
    /// differences give their slope. `None` in one regressor, whose bins are fine already.
    pub fn finely(
        &self,
        about: &[f64],
    ) -> Option<impl Fn(&[f64]) -> Result<Errors> + Sync + use<'_, 'a>> {
        let Bins::Lattices(lattices, _) = &self.bins else { return None };
        let fine = lattices.fine(self.smoother, &self.smoother.window(about).ok()?)?;
        Some(move |bandwidth: &[f64]| self.errors_on(Some(&fine), bandwidth))
    }

    pub fn errors(&self, bandwidth: &[f64]) -> Result<Errors> {
        self.errors_on(None, bandwidth)
    }

    fn errors_on(&self, given: Option<&Lattice>, bandwidth: &[f64]) -> Result<Errors> {
        let (smoother, all) = (self.smoother, || Vec::from_iter(0..self.smoother.data().rows()));
        let (lattices, usual) = match &self.bins {
            Bins::Lattices(lattices, usual) => (lattices, usual),
            Bins::Pooled(pooled) => {
                let exactly = || self.exactly(bandwidth, None, Errors::default());
                return pooled.errors(bandwidth)?.map_or_else(|| Ok(exactly()?.0), Ok);
            }
        };
        let window = smoother.window(bandwidth)?;
        let usual_lattice = given.is_none().then(|| lattices.usual(smoother, &window)).flatten();
        let binned =
            given.or(usual_lattice.as_ref()).map(|own| own.errors(smoother, &window, None));
        let (errors, left) = binned.unwrap_or_else(|| (Errors::default(), all()));
        if left.is_empty() {
            return Ok(errors);
        } else if left.len() <= LEFT_OVER.0 {
            return Ok(self.exactly(bandwidth, Some(&left), errors)?.0);
        }
        let (mut count, most) = (LEFT_OVER.1, WILD * mean(usual));
        let (own, excess) = loop {
            let drawn = |step: usize| left[(2 * step + 1) * left.len() / (2 * count)];
            let drawn: Vec<usize> = (0..count).map(drawn).collect();
            let (own, squares) = self.exactly(bandwidth, Some(&drawn), Errors::default())?;
            let excess = |(&point, own): (&usize, f64)| (own - usual[point]).min(most);
            let excesses: Vec<f64> = drawn.iter().zip(squares).map(excess).collect();
            let doubt = BENEFIT_OF_DOUBT * variation(&excesses).sqrt() / count as f64;
            // The sample grows until it tells this fit from the usual one.
            if mean(&excesses).abs() > doubt || 2 * GROWTH * count > left.len() {
                break (own, mean(&excesses) - doubt);
            }
            count *= GROWTH;
        };
        let (count, total) = (count as f64, left.len() as f64);
        let held_out =
            (left.iter().map(|&point| usual[point]).sum::<f64>() + total * excess).max(0.0);
        Ok(Errors {
            held_out: errors.held_out + held_out,
            in_sample: errors.in_sample + held_out * (1.0 - own.df / count).powi(2),
            df: errors.df + own.df * total / count,
            is_sampled: true,
        })
    }

    /// Adds the errors at some points, or else at all, and gives the weighted square of each.
    fn exactly(
        &self,
        bandwidth: &[f64],
        points: Option<&[usize]>,
        mut errors: Errors,
    ) -> Result<(Errors, Vec<f64>)> {
        let (smoother, sample) = (self.smoother, &self.smoother.sample);
        let (window, y) = (smoother.window(bandwidth)?, [sample.y.as_slice()]);
        let some = points.map(|own| sample.points.select(own));
        let targets = some.as_ref().unwrap_or(&sample.points);
        let pass = smoother.pass(&window, targets, LeftOut::OWN_ROW, &y, &[Estimand::Mean]);
        let fits = pass.estimates(false)?;
        let add = |target: usize| {
            let point = points.map_or(target, |own| own[target]);
            let (weight, error) = (sample.weight(point), sample.y[point] - fits.values[0][target]);
            errors.add_row(weight, error, own_leverage(weight * fits.own_weights[target]))
        };
        let squares = (0..targets.len()).map(add).collect();
        Ok((errors, squares))
    }

    /// Leaving out each row stands in for any cross-validation.
    pub fn value(&self, criterion: Criterion, errors: Errors) -> f64 {
        let is_held_out = matches!(criterion, Criterion::CrossValidation(_));
        let squares = if is_held_out { errors.held_out } else { errors.in_sample };
        let smoother = self.smoother;
        smoother.penalized(criterion, squares / smoother.data().rows() as f64, errors.df)
    }
}
