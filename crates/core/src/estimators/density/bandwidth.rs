//! Chooses a density's bandwidths, and keeps rounded values from shrinking them.

use serde::{Deserialize, Serialize};

use super::heaps::Heaps;
use super::pairs::Pairs;
use super::support::Bounds;
use crate::base::data::{Columns, Observations, Regressor};
use crate::base::error::Result;
use crate::inference::effective_count;
use crate::local::bandwidth::{scott_reference, silverman};
use crate::local::smooth::Kernel;
use crate::optimize::Wall;

/// Heaps have shrunk a bandwidth if it is below this share both of what it is without them, and of
/// what suits a normal density.
const SHRUNK: f64 = 2.0 / 3.0;
/// Values nearer than this share of a rule of thumb are merged for the plug-in rule, which then
/// moves in its fifth digit.
const RESOLUTION: f64 = 0.01;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Method {
    Fixed,
    Plugin,
    LooCv,
    Silverman,
    Scott,
}

#[derive(Default, Serialize)]
pub(super) struct Selection {
    pub bandwidth: Vec<f64>,
    cv_criterion: Option<f64>,
    n_criterion_evaluations: usize,
    boundary_side: Option<Wall>,
    /// For each variable, if its ties would have shrunk the bandwidth.
    heaps: Vec<Option<Heaping>>,
}

#[derive(Serialize)]
struct Heaping {
    n_distinct: usize,
    commonest: f64,
    share: f64,
}

impl Selection {
    pub fn given(bandwidth: Vec<f64>) -> Self {
        Self { heaps: bandwidth.iter().map(|_| None).collect(), bandwidth, ..Self::default() }
    }
}

/// Kish's effective sample size.
pub(super) fn effective_rows(data: &Observations) -> f64 {
    data.weights.as_ref().map_or(data.rows() as f64, |own| effective_count(own.iter().copied()))
}

pub(super) fn select(data: &Observations, support: &[Bounds], method: Method) -> Result<Selection> {
    let axes = data.x.width();
    if matches!(method, Method::Silverman | Method::Scott) {
        let rule = if method == Method::Scott { scott_reference } else { silverman };
        let factor = (data.rows() as f64 / effective_rows(data)).powf(1.0 / (axes + 4) as f64);
        let each = rule(data, Kernel::Gaussian).into_iter().zip(support);
        return Ok(Selection::given(each.map(|(h, own)| (h * factor).min(own.width())).collect()));
    }
    let each = (0..axes).map(|axis| Marginal::new(data, axis, &support[axis..=axis]));
    let each = each.collect::<Result<Vec<_>>>()?;
    let floors = Vec::from_iter(each.iter().map(|own| own.floor));
    let kept = |h: Vec<f64>| {
        let each = h.into_iter().zip(&floors).zip(support);
        Vec::from_iter(each.map(|((h, &floor), own)| h.min(own.width() / 4.0).max(floor)))
    };
    let mut selection = Selection {
        bandwidth: kept(each.iter().map(|own| own.bandwidth).collect()),
        heaps: each.iter().map(Marginal::heaping).collect(),
        ..Selection::default()
    };
    if axes == 1 && method == Method::Plugin {
        return Ok(selection);
    }
    let heaped = each.iter().enumerate().filter(|(_, own)| own.is_thinned);
    let (rows, draws) = thinned(data, &Vec::from_iter(heaped.map(|(at, own)| (at, &own.heaps))))?;
    let pairs = Pairs::new(&rows, support, draws)?;
    if axes > 1 {
        selection.bandwidth = kept(pairs.plug_in(&selection.bandwidth, &floors)?);
    }
    if method == Method::LooCv {
        let found = pairs.cross_validated(&selection.bandwidth, &floors)?;
        selection.bandwidth = found.bandwidth;
        selection.cv_criterion = Some(found.criterion);
        selection.n_criterion_evaluations = found.evaluations;
        selection.boundary_side = found.wall;
    }
    Ok(selection)
}

/// One variable by itself.
struct Marginal {
    heaps: Heaps,
    bandwidth: f64,
    floor: f64,
    is_thinned: bool,
}

impl Marginal {
    fn new(data: &Observations, axis: usize, support: &[Bounds]) -> Result<Self> {
        let x = Columns::new(vec![data.x.column(axis).to_vec()])?;
        let data = data.with_x(x, vec![Regressor::Continuous])?;
        let heaps = Heaps::of(&data, 0);
        let floor = heaps.floor_of_grid();
        let rule = |scale: f64, draws: f64, is_thinned: bool| {
            let values = heaps.merged(RESOLUTION * scale * draws.powf(-0.2), is_thinned)?;
            Pairs::new(&values, support, draws)?.sheather_jones(scale, floor)
        };
        let (scale, draws) = (spread(&data), effective_rows(&data));
        let (plain, normal) = (rule(scale, draws, false)?, 1.06 * scale * draws.powf(-0.2));
        if plain < SHRUNK * normal && (heaps.has_any() || heaps.draws_behind_copies().is_some()) {
            let (rows, draws) = thinned(&data, &[(0, &heaps)])?;
            let scale = spread(&rows);
            let bandwidth = rule(scale, draws, true)?;
            if plain < SHRUNK * bandwidth {
                let floor = floor.max(heaps.floor_of_heaps(scale));
                return Ok(Self { heaps, bandwidth, floor, is_thinned: true });
            }
        }
        Ok(Self { heaps, bandwidth: plain, floor, is_thinned: false })
    }

    fn heaping(&self) -> Option<Heaping> {
        let (commonest, share) = self.heaps.largest();
        let heaping = Heaping { n_distinct: self.heaps.distinct(), commonest, share };
        (self.is_thinned || self.floor > self.bandwidth).then_some(heaping)
    }
}

/// The rows with the heaps of these columns thinned, and the draws that they are then worth.
fn thinned(data: &Observations, heaps: &[(usize, &Heaps)]) -> Result<(Observations, f64)> {
    if heaps.is_empty() {
        return Ok((data.clone(), effective_rows(data)));
    }
    let weight = |row: usize| {
        let each = heaps.iter().map(|(axis, own)| own.thinning(data.x.column(*axis)[row]));
        data.weight(row) * each.product::<f64>()
    };
    let weights = Vec::from_iter((0..data.rows()).map(weight));
    let draws = effective_rows(data) * weights.iter().sum::<f64>() / data.rows() as f64;
    let draws = heaps.iter().filter_map(|own| own.1.draws_behind_copies()).fold(draws, f64::min);
    Ok((data.clone().with_weights(weights)?, draws))
}

/// The lesser of the standard deviation and its estimate from the quartiles, unless those are equal.
fn spread(data: &Observations) -> f64 {
    let (x, rows) = (data.x.column(0), data.rows() as f64);
    let deviation = (data.covariance(x, x) * rows / (rows - 1.0)).sqrt();
    let [lower, upper] = data.quantiles(x, [0.25, 0.75]);
    if upper > lower { deviation.min((upper - lower) / 1.349) } else { deviation }
}
