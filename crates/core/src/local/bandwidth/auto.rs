//! Leave-one-out error, corrected for the serial correlation that the data themselves show.

use std::collections::HashMap;
use std::f64::consts::PI;
use std::sync::Mutex;

use super::search::{self, DEFAULT_RANGE, Effort, GRID_STEP, Selection};
use super::space::Space;
use crate::base::data::{Observations, mean, variation};
use crate::base::error::Result;
use crate::local::dependence::{Dependence, ErrorProcess, Pilot};
use crate::local::smooth::{Criterion, Smoother, Spec};

/// A cycle of up to 14 rows, such as the seasons of monthly data, is noise rather than mean.
const HIGHEST_CUT_OFF: f64 = PI / 7.0;
/// The pilot widens until it absorbs no more than this many half-waves for each √n rows.
const FEW_WAVES: f64 = 0.6;
/// It stops earlier at a band with this many times the power that the errors explain.
const SIGNAL: f64 = 5.0;
/// A peak this high is the mean even if the process, which it may have leaked into, says otherwise.
const CLEAR_SIGNAL: f64 = 20.0;
/// Ends the climb where a cut-off never falls, as with a regressor that is nearly discrete.
const MAX_PILOTS: usize = 30;
const LONG_SERIES: usize = 1 << 16;

/// Values by bandwidth, so that the climb and the search share their work.
#[derive(Default)]
struct Memo<T>(Mutex<HashMap<Vec<u64>, T>>);

impl<T: Clone> Memo<T> {
    fn get(&self, bandwidth: &[f64], compute: impl FnOnce() -> Result<T>) -> Result<T> {
        // The last bits depend on the path by which a point of the grid was reached.
        let key: Vec<u64> = bandwidth.iter().map(|h| (h.to_bits() + (1 << 9)) >> 10).collect();
        let known = || self.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        if let Some(value) = known().get(&key) {
            return Ok(value.clone());
        }
        let value = compute()?;
        known().insert(key, value.clone());
        Ok(value)
    }
}

pub(super) struct Auto<'a> {
    smoother: &'a Smoother,
    space: &'a Space,
    dependence: Dependence<'a>,
    errors: Memo<f64>,
    profiles: Memo<Vec<f64>>,
}

impl<'a> Auto<'a> {
    pub fn new(smoother: &'a Smoother, space: &'a Space, least_order: usize) -> Self {
        let dependence = Dependence::new(smoother, least_order);
        Self { smoother, space, dependence, errors: Memo::default(), profiles: Memo::default() }
    }

    /// The process of the errors, from a pilot that starts where leave-one-out error is least.
    pub fn error_process(&self, may_widen: bool) -> Result<ErrorProcess> {
        let error = |h: &[f64]| self.error(h);
        if may_widen && self.smoother.data().rows() >= LONG_SERIES {
            let start = search::rough_minimum(self.smoother, self.space, &error, false)?;
            if !search::falls_below(self.smoother, self.space, &error, &start)? {
                return self.error_process_from(&start);
            } else if let Some(start) = self.start_from_stretch(&start)? {
                return self.error_process_from(&start);
            }
        }
        self.error_process_from(&search::rough_minimum(
            self.smoother,
            self.space,
            &error,
            may_widen,
        )?)
    }

    pub fn error_process_from(&self, start: &[f64]) -> Result<ErrorProcess> {
        Ok(self.climb(start)?.map(|(_, process)| process).unwrap_or_default())
    }

    /// Passes far below the range are dear, and a stretch of a long series shows as well as all of
    /// it how far a pilot may climb from there. This lowers `start` to a little below that point.
    fn start_from_stretch(&self, start: &[f64]) -> Result<Option<Vec<f64>>> {
        const MARGIN: f64 = 2.0;
        let (whole, rows) = (self.smoother, self.smoother.data().rows());
        let length = (rows / 16).min(LONG_SERIES / 4);
        let data =
            whole.data().select(&((rows - length) / 2..(rows + length) / 2).collect::<Vec<_>>());
        let spec = Spec {
            whitening: whole.sample.whitening.clone(),
            ..Spec::new(whole.basis.degree, whole.kernel)
        };
        let Ok(smoother) = Smoother::new(&data, spec) else { return Ok(None) };
        let space = Space::new(&smoother, DEFAULT_RANGE)?;
        let auto = Auto::new(&smoother, &space, 0);
        let lowest = search::rough_minimum(&smoother, &space, &|h| auto.error(h), true)?;
        let Some((reached, _)) = auto.climb(&lowest)? else { return Ok(None) };
        let (mut point, reached) = (self.space.point(start), self.space.point(&reached));
        for (coordinate, _) in self.space.continuous() {
            // Whole steps keep the climb on the grid, whose errors are known.
            let steps = ((point[coordinate] - reached[coordinate]) / GRID_STEP + MARGIN).round();
            point[coordinate] -= GRID_STEP * steps.max(0.0);
        }
        Ok(Some(self.space.bandwidth(&point)))
    }

    /// Moves the pilot towards wider bandwidths while that only uncovers more of the errors, and
    /// gives its last bandwidth. `None` if no pilot leaves enough of the errors to go by.
    fn climb(&self, start: &[f64]) -> Result<Option<(Vec<f64>, ErrorProcess)>> {
        let path = Path::new(self.smoother.data(), self.space, start);
        let pilot_at = |step: usize| {
            let bandwidth = path.at(step);
            self.dependence.pilot(&bandwidth, &self.profile(&bandwidth)?, HIGHEST_CUT_OFF)
        };
        let usable =
            (0..=path.steps).find_map(|step| Some(pilot_at(step).transpose()?.map(|p| (step, p))));
        let Some((mut step, mut pilot)) = usable.transpose()? else {
            return Ok(None);
        };
        let rows = self.smoother.data().rows() as f64;
        // A long series pins its process down from far below the optimum.
        let stride = 3 + (rows / 2000.0).log2() as usize;
        for _ in 0..MAX_PILOTS {
            let wanted = self.best_step(&path, &pilot, step..=path.steps.min(step + stride))?;
            let absorbs_much = pilot.process.cut_off / PI * rows > FEW_WAVES * rows.sqrt();
            let next = wanted.max(step + usize::from(absorbs_much && step < path.steps));
            let Some(wider) = (if next > step { pilot_at(next)? } else { None }) else { break };
            let (mean, peak) = self.dependence.surprise(&pilot, &wider);
            if peak > CLEAR_SIGNAL {
                pilot.process.widest = path.limit(step + 1);
                break;
            }
            if wanted == step && mean > SIGNAL {
                break;
            }
            (step, pilot) = (next, wider);
        }
        Ok(Some((path.at(step), pilot.process)))
    }

    pub fn select(&self, process: &ErrorProcess, may_widen: bool) -> Result<Selection> {
        let effort = if process.is_independent() { Effort::Full } else { Effort::Smooth };
        search::minimize(self.smoother, self.space, &self.corrected(process), effort, may_widen)
    }

    pub fn corrected(&self, process: &ErrorProcess) -> impl Fn(&[f64]) -> Result<f64> + Sync {
        let optimism = (!process.is_independent()).then(|| self.dependence.optimism(process));
        let widest = process.widest.clone();
        move |bandwidth| {
            let Some(optimism) = &optimism else { return self.error(bandwidth) };
            let mut limited = bandwidth.to_vec();
            limited.iter_mut().zip(&widest).for_each(|(h, widest)| *h = h.min(*widest));
            Ok(self.error(bandwidth)? + optimism(&self.profile(&limited)?))
        }
    }

    fn best_step(
        &self,
        path: &Path,
        pilot: &Pilot,
        steps: std::ops::RangeInclusive<usize>,
    ) -> Result<usize> {
        let (criterion, mut best) =
            (self.corrected(&pilot.process), (*steps.start(), f64::INFINITY));
        for step in steps {
            let value = criterion(&path.at(step))?;
            best = if value < best.1 { (step, value) } else { best };
        }
        Ok(best.0)
    }

    fn error(&self, bandwidth: &[f64]) -> Result<f64> {
        self.errors.get(bandwidth, || self.smoother.criterion(Criterion::LEAVE_ONE_OUT, bandwidth))
    }

    fn profile(&self, bandwidth: &[f64]) -> Result<Vec<f64>> {
        self.profiles.get(bandwidth, || self.dependence.profile(bandwidth))
    }
}

/// Steps of the search grid that widen the regressors through which a fit can follow the errors.
struct Path<'a> {
    space: &'a Space,
    start: Vec<f64>,
    widened: Vec<usize>,
    steps: usize,
}

impl<'a> Path<'a> {
    fn new(data: &Observations, space: &'a Space, start: &[f64]) -> Self {
        let persistent =
            space.continuous().filter(|&(_, column)| is_persistent(data.x.column(column)));
        let mut widened: Vec<usize> = persistent.map(|(coordinate, _)| coordinate).collect();
        if widened.is_empty() {
            widened = space.continuous().map(|(coordinate, _)| coordinate).collect();
        }
        let start = space.point(start);
        let room =
            widened.iter().map(|&coordinate| space.high - start[coordinate]).fold(0.0, f64::max);
        Self { space, start, widened, steps: (room / GRID_STEP).round() as usize }
    }

    /// The bandwidths of the widened regressors at this step, and infinity for the others.
    fn limit(&self, step: usize) -> Vec<f64> {
        let own = self.at(step);
        let mut limit = vec![f64::INFINITY; own.len()];
        let widened =
            self.space.continuous().filter(|(coordinate, _)| self.widened.contains(coordinate));
        widened.for_each(|(_, column)| limit[column] = own[column]);
        limit
    }

    fn at(&self, step: usize) -> Vec<f64> {
        let mut point = self.start.clone();
        for &coordinate in &self.widened {
            point[coordinate] = (self.start[coordinate] + GRID_STEP * step as f64)
                .min(self.space.high.max(self.start[coordinate]));
        }
        self.space.bandwidth(&point)
    }
}

/// Whether rows that are close in time tend to be close in this regressor.
pub(super) fn is_persistent(x: &[f64]) -> bool {
    let centre = mean(x);
    x.windows(2).map(|pair| (pair[0] - centre) * (pair[1] - centre)).sum::<f64>()
        > 0.3 * variation(x)
}
