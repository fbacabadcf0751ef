//! A fit on the kernel itself: dense where that is quick, and iterative beyond.

use std::sync::Arc;

use super::Problem;
use crate::base::data::{Arrangement, mean};
use crate::base::error::{Error, Result};
use crate::linalg::decompose::{Eigen, PANEL};
use crate::linalg::matrix::{STRIP, wave};
use crate::optimize::Search;
use crate::ridge::factor::{EXHAUSTED, Factor};
use crate::ridge::holdout::Holdout;
use crate::ridge::kernel::Kernel;
use crate::ridge::sample::Sample;
use crate::ridge::solvers::{
    AnySolver, DenseSolver, IterativeSolver, LowRank, Whole, kernel_matrix,
};
use crate::ridge::tuning::{Fidelity, Path, Spectrum, Tuned, doubles_for_nearby, nearby, refine};
use crate::ridge::uncertainty::{BATCH, GENTLER, SMALL_BATCH};
use crate::ridge::{Ridge, SolverChoice};

pub(in crate::ridge) const MOST_EXACT_ROWS: usize = 200_000;

/// Row counts up to which each method is the quicker: where a factor is good, and where it is poor.
const EIGEN_UP_TO: [usize; 2] = [1000, 2500];
const DENSE_UP_TO: [usize; 2] = [2500, 5000];
/// Bands and held-out groups are exact only in a dense solve, which makes it worth more.
const DENSE_FOR_MORE_UP_TO: [usize; 2] = [5000, 16_000];

/// Degrees of freedom per pivot that a factor may miss: as its aim, before a new penalty calls for
/// more pivots, and before it counts as poor.
const CLOSE: f64 = 0.04;
const FAIR: f64 = 0.12;
const POOR: f64 = 0.3;
/// A factor that misses this many for each pivot, at the usual rank, will never be good.
const HOPELESS: f64 = 1.0;
/// It stops at this rank over the root of the rows, since its only use is to precondition.
const HOPELESS_RANK_PER_ROOT: f64 = 7.0;
/// Factoring the whole kernel costs as much as a number of iterations that grows with the rows. So
/// does the number of degrees of freedom per pivot that a factor must miss for it to pay.
const SLOW_PER_ROW: f64 = 7.5e-5;
/// The most doubles that it may take.
const MOST_STORED: f64 = 1e9;
/// A search moves to a new factorization at most this often.
const MOST_FACTORIZATIONS: usize = 5;
/// The rank, over the root of the rows, at which a factor stops: usually, and if it is still poor.
const RANK_PER_ROOT: [f64; 2] = [13.0, 40.0];
const LEAST_RANK: usize = 128;
const MOST_RANK: usize = 2560;
/// The penalty, as a share of the kernel's diagonal, for which a factor is grown before tuning.
const USUAL_PENALTY: f64 = 0.3;

pub(super) struct Exact {
    sample: Arc<Sample>,
    kernel: Kernel,
    ridge: Ridge,
    factor: Option<Factor>,
    /// Of the factor if there is one, and otherwise of the whole matrix.
    spectrum: Option<Arc<Spectrum>>,
    whole: Option<Arc<Whole>>,
}

fn misses(factor: &Factor, alpha: f64, share: f64) -> bool {
    factor.missed(alpha) > share * factor.rank() as f64
}

impl Exact {
    pub fn new(ridge: &Ridge, kernel: Kernel, sample: Arc<Sample>) -> Result<Self> {
        if sample.rows() > MOST_EXACT_ROWS {
            return Err(Error::TooManyRowsForExact { rows: sample.rows(), limit: MOST_EXACT_ROWS });
        }
        let mut exact =
            Self { sample, kernel, ridge: *ridge, factor: None, spectrum: None, whole: None };
        if ridge.alpha == Some(0.0) || !kernel.is_definite() {
            exact.ridge.solver = SolverChoice::Dense;
        }
        if exact.ridge.solver == SolverChoice::Dense {
            exact.sample.budget.claim(exact.dense_doubles())?;
        }
        Ok(exact)
    }

    fn dense_doubles(&self) -> f64 {
        let (rows, data) = (self.sample.rows(), &self.sample.data);
        // Tuning and debiasing each hold a second factorization.
        let copies = if self.ridge.alpha.is_none() || self.ridge.wants_errors { 2 } else { 1 };
        let clusters = data.units().filter(|_| data.arrangement == Arrangement::Clustered);
        let panel = clusters.map(|cluster| 3 * cluster.len()).fold(PANEL, usize::max);
        let panels = (panel * rayon::current_num_threads()).min(3 * rows);
        rows as f64 * (copies * rows + panels.max(self.batch_columns())) as f64
    }

    fn batch_columns(&self) -> usize {
        if self.ridge.wants_bands { 4 * BATCH.min(self.sample.rows()) } else { 0 }
    }

    fn eigen_doubles(&self) -> f64 {
        (self.sample.rows() as f64).powi(2) + Eigen::doubles_needed(self.sample.rows())
    }

    fn iterative_doubles(&self, rank: usize) -> f64 {
        let (rows, rank) = (self.sample.rows() as f64, rank as f64);
        let effects = if self.ridge.wants_errors { self.sample.x.width() } else { 0 };
        let right_sides =
            if self.ridge.wants_bands { SMALL_BATCH } else { effects.clamp(4, SMALL_BATCH) };
        let workspace = rank * ((wave() + 3) as f64 * rank + (wave() * STRIP) as f64);
        rows * (rank + (right_sides * (wave() + 10)) as f64) + workspace
    }

    /// Whether a method on the whole matrix is both allowed and worth it.
    fn prefers(&self, up_to: [usize; 2], is_poor: bool, doubles: f64) -> bool {
        self.ridge.solver != SolverChoice::Iterative
            && self.sample.rows() <= up_to[usize::from(is_poor)]
            && self.sample.budget.allows(doubles)
    }

    /// The factor then stands in for the kernel, at the gentler penalty of debiasing too.
    fn bands_need_factor(&self) -> bool {
        self.ridge.wants_bands && !self.prefers(DENSE_FOR_MORE_UP_TO, false, self.dense_doubles())
    }

    fn worthwhile_rank(&self, is_poor: bool) -> usize {
        // A poor factor is not pursued where a dense solve will take its place.
        let is_pursued = is_poor && !self.prefers(DENSE_UP_TO, true, self.dense_doubles());
        let is_pursued = is_pursued || self.bands_need_factor();
        (RANK_PER_ROOT[usize::from(is_pursued)] * (self.sample.rows() as f64).sqrt()) as usize
    }

    /// Whether more pivots would pay at this penalty.
    fn is_short(&self, factor: &Factor, alpha: f64, aim: f64) -> bool {
        let alpha = if self.bands_need_factor() { alpha / GENTLER } else { alpha };
        let enough = HOPELESS_RANK_PER_ROOT * (self.sample.rows() as f64).sqrt();
        let is_hopeless = factor.rank() as f64 > enough && misses(factor, alpha, HOPELESS);
        let pays = factor.rank() < self.worthwhile_rank(misses(factor, alpha, POOR))
            && (self.bands_need_factor() || !is_hopeless);
        factor.can_grow() && (factor.rank() < LEAST_RANK || pays && misses(factor, alpha, aim))
    }

    fn grow(&mut self, alpha: Option<f64>) -> Result<&mut Factor> {
        let mut factor = match self.factor.take() {
            Some(factor) => factor,
            None => self.empty_factor()?,
        };
        let alpha = alpha.unwrap_or_else(|| self.usual_penalty(&factor));
        if self.is_short(&factor, alpha, CLOSE) {
            self.spectrum = None;
            factor.grow_while(|own| self.is_short(own, alpha, CLOSE))?;
        }
        self.sample.budget.claim(self.iterative_doubles(factor.rank()))?;
        Ok(self.factor.insert(factor))
    }

    fn usual_penalty(&self, factor: &Factor) -> f64 {
        USUAL_PENALTY * factor.trace / self.sample.rows() as f64
    }

    fn empty_factor(&self) -> Result<Factor> {
        let Sample { x, roots, budget, .. } = &*self.sample;
        let mut most = self.worthwhile_rank(true).min(x.rows()).min(MOST_RANK);
        // A smaller factor costs only iterations, so it leaves a third of the memory free.
        while most > LEAST_RANK && !budget.allows(1.5 * self.iterative_doubles(most)) {
            most = (most - 1) / LEAST_RANK * LEAST_RANK;
        }
        budget.claim(self.iterative_doubles(most.min(LEAST_RANK)))?;
        Factor::new(self.kernel, Arc::clone(x), roots.clone(), most, EXHAUSTED, 0)
    }

    fn tune_on_matrix(&mut self, holdout: Holdout, alpha: Option<f64>) -> Result<Tuned> {
        if self.factor.take().is_some() {
            self.spectrum = None;
        }
        let spectrum = match self.spectrum.take() {
            Some(spectrum) => spectrum,
            None => {
                self.sample.budget.claim(self.eigen_doubles())?;
                let eigen = Eigen::of_kernel(kernel_matrix(&self.sample, self.kernel)?)?;
                Spectrum::complete(Arc::clone(&self.sample), eigen.values, eigen.vectors)
            }
        };
        let path = self.spectrum.insert(spectrum).path(holdout, Fidelity::Exact)?;
        path.tune(alpha)
    }

    /// Whether iterations on the factor would take longer than factoring the whole kernel.
    fn is_slow(&self, alpha: f64) -> bool {
        let share = SLOW_PER_ROW * self.sample.rows() as f64;
        self.factor.as_ref().is_some_and(|factor| misses(factor, alpha, share))
    }

    /// Factors the whole kernel at `alpha`, if that fits.
    fn factor_whole(&mut self, alpha: f64) -> Result<()> {
        self.whole = None;
        let (sample, rank) = (&self.sample, self.factor.as_ref().map_or(0, Factor::rank));
        let beside = self.iterative_doubles(rank) + doubles_for_nearby(sample.rows());
        let allows = |doubles: f64| {
            doubles <= MOST_STORED
                && sample.budget.allows(1.2 * (doubles + beside))
                && sample.budget.claim(doubles + beside).is_ok()
        };
        self.whole = Whole::new(sample, self.kernel, alpha, allows)?.map(Arc::new);
        Ok(())
    }

    /// The penalty and the number of trials, from factorizations of the whole kernel. `None` if
    /// they would not pay or do not fit, or if groups of rows are held out.
    fn tune_on_whole(&mut self, start: f64, path: &Path) -> Result<Option<(f64, usize)>> {
        if path.holdout.is_grouped() || !self.is_slow(start) {
            return Ok(None);
        }
        // The start is seldom too low, and a low one serves the gentler fits of debiasing as well.
        let (mut alpha, mut trials) = ((start / 3.0).max(path.walls().0.exp()), 0);
        for _ in 0..MOST_FACTORIZATIONS {
            self.factor_whole(alpha)?;
            let Some(whole) = &self.whole else { return Ok(None) };
            let found = nearby(whole, &self.sample.y, path.holdout, path.walls())?;
            trials += found.evaluations;
            if found.is_settled {
                return Ok(Some((found.alpha, trials)));
            }
            let (further, (low, high)) =
                (if found.alpha < alpha { -1.0 } else { 1.0 }, path.walls());
            alpha = (found.alpha.ln() + further).clamp(low, high).exp();
        }
        Ok(Some((alpha, trials)))
    }

    /// A solver at any penalty about `alpha`, from the factor as it is now.
    fn iterative(&mut self, alpha: f64) -> Result<impl Fn(f64) -> Result<IterativeSolver> + use<>> {
        let (sample, kernel) = (Arc::clone(&self.sample), self.kernel);
        if self.is_slow(alpha) && !self.whole.as_ref().is_some_and(|whole| whole.serves(alpha)) {
            self.factor_whole(alpha)?;
        }
        let factor = self.factor.as_ref().expect("it has been grown");
        let known = Arc::new(LowRank::new(factor, self.whole.clone()));
        Ok(move |alpha| {
            IterativeSolver::new(Arc::clone(&sample), kernel, Arc::clone(&known), alpha)
        })
    }

    fn dense(&mut self, alpha: f64) -> Result<AnySolver> {
        self.sample.budget.claim(self.dense_doubles())?;
        (self.factor, self.spectrum, self.whole) = (None, None, None);
        Ok(Box::new(DenseSolver::new(Arc::clone(&self.sample), self.kernel, alpha)?))
    }
}

impl Problem for Exact {
    /// The penalty decides how large a factor is needed, so the two are settled in turns.
    fn tune(&mut self, holdout: Holdout, given: Option<f64>) -> Result<Tuned> {
        let has_matrix = self.spectrum.is_some() && self.factor.is_none();
        let needs_matrix = given == Some(0.0) || !self.kernel.is_definite();
        if has_matrix || needs_matrix || self.prefers(EIGEN_UP_TO, false, self.eigen_doubles()) {
            return self.tune_on_matrix(holdout, given);
        }
        if self.factor.is_none() {
            self.grow(given)?;
        }
        let sample = Arc::clone(&self.sample);
        let has_recourse = self.prefers(EIGEN_UP_TO, true, self.eigen_doubles());
        loop {
            let factor = self.factor.as_mut().expect("it has been grown");
            let spectrum = match self.spectrum.take() {
                Some(spectrum) => spectrum,
                None => {
                    let values = factor.rotate()?;
                    Spectrum::low_rank(Arc::clone(&sample), values, Arc::clone(&factor.columns))
                }
            };
            let path = self.spectrum.insert(spectrum).path(holdout, Fidelity::Surrogate)?;
            let tuned = path.tune(given)?;
            let factor = self.factor.as_ref().expect("it has been grown");
            if self.is_short(factor, tuned.alpha, FAIR) {
                let alpha = tuned.alpha;
                drop(tuned);
                self.grow(Some(alpha))?;
            } else if has_recourse && misses(factor, tuned.alpha, POOR) {
                drop(tuned);
                return self.tune_on_matrix(holdout, given);
            } else {
                return Ok(tuned);
            }
        }
    }

    /// A poor factor cannot overfit, and so favours penalties at which the kernel would.
    fn refine(&mut self, mut tuned: Tuned) -> Result<Tuned> {
        let is_poor = |factor: &&Factor| tuned.is_searched && misses(factor, tuned.alpha, FAIR);
        let Some(factor) = self.factor.as_ref().filter(is_poor) else { return Ok(tuned) };
        let (remainder, walls) = (mean(&factor.remainder), tuned.path.walls());
        // Where groups are too dear to hold out, the path's own folds must do.
        if tuned.path.fidelity == Fidelity::StandIn {
            tuned.alpha = tuned.alpha.max(remainder * f64::from(misses(factor, tuned.alpha, POOR)));
            return Ok(tuned);
        }
        // On the path, the penalty has had to stand in for the remainder too.
        let start = (tuned.alpha - remainder).max(0.35 * remainder);
        let (start, holdout) = (start.clamp(walls.0.exp(), walls.1.exp()), tuned.path.holdout);
        let (alpha, solves) = match self.tune_on_whole(start, &tuned.path)? {
            Some(found) => found,
            None => {
                let solver = self.iterative(start)?;
                let criteria = |alphas: &[f64]| {
                    let solvers: Vec<_> =
                        alphas.iter().map(|&alpha| solver(alpha)).collect::<Result<_>>()?;
                    IterativeSolver::rough_criteria(&solvers, holdout)
                };
                refine(criteria, (start, remainder), walls)?
            }
        };
        (tuned.alpha, tuned.evaluations) = (alpha, tuned.evaluations + solves);
        tuned.wall = Search::new(&|_| Ok(0.0), walls.0, walls.1, 0.0).wall(alpha.ln());
        tuned.path.fidelity = Fidelity::Refined;
        Ok(tuned)
    }

    fn solver(&mut self, alpha: f64, holdout: Holdout) -> Result<AnySolver> {
        let wants_more = self.ridge.wants_bands || holdout.is_grouped();
        let mut up_to = if wants_more { DENSE_FOR_MORE_UP_TO } else { DENSE_UP_TO };
        // A good factor knows what a row's group does for it.
        up_to[0] = if self.ridge.wants_bands { up_to[0] } else { DENSE_UP_TO[0] };
        let doubles = self.dense_doubles();
        if self.ridge.solver == SolverChoice::Dense || self.prefers(up_to, false, doubles) {
            return self.dense(alpha);
        }
        let has_recourse = self.prefers(up_to, true, doubles);
        let factor = match self.factor {
            Some(ref factor) => factor,
            None => self.grow(Some(alpha))?,
        };
        if has_recourse && misses(factor, alpha, POOR) {
            return self.dense(alpha);
        }
        Ok(Box::new(self.iterative(alpha)?(alpha)?))
    }

    fn fallback(&mut self, alpha: f64) -> Option<Result<AnySolver>> {
        self.prefers(DENSE_FOR_MORE_UP_TO, true, self.dense_doubles()).then(|| self.dense(alpha))
    }
}
