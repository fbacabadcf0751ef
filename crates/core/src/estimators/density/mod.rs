//! The kernel estimate of a density in one to three variables.

mod bandwidth;
mod debiased;
mod dependence;
mod heaps;
mod model;
mod pairs;
mod sums;
mod support;

use serde::Deserialize;
use serde_json::json;

use bandwidth::{Method, Selection, effective_rows};
use dependence::{Dependence, NODES_PER_VARIABLE};
use model::Estimate;
use support::Bounds;

use super::arranged::Arranged;
use super::data::{Data, Variable, numbered};
use super::protocol::{Estimator, Fit, Model, Saved, Wanted, merged, parse};
use crate::base::data::{Arrangement, Columns, Observations};
use crate::base::error::{Result, require, require_rows};
use crate::base::sort::gather;
use crate::inference::{ErrorKind, FEWEST_ROWS, Level, order};
use crate::local::smooth::MAX_REGRESSORS;

#[derive(Clone, Deserialize)]
pub(super) struct Density {
    bandwidth: Option<Vec<f64>>,
    bandwidth_method: Method,
    support: Option<Vec<Bounds>>,
    bands: bool,
    #[serde(deserialize_with = "crate::base::option::unless_auto")]
    se: Option<ErrorKind>,
    level: Level,
}

/// Takes the variables themselves, and no residuals, as evidence of what the file's order means.
pub(super) struct InOwnOrder(pub Density);

impl Estimator for InOwnOrder {
    fn fit(&self, data: &Data, wanted: Wanted) -> Result<Fit> {
        let mut data = data.clone();
        let rows = &mut data.observations;
        if rows.arrangement == Arrangement::AsFound {
            rows.arrangement =
                if is_series(&rows.x) { Arrangement::InTime } else { Arrangement::Independent };
        }
        Arranged(Box::new(self.0.clone())).fit(&data, wanted)
    }

    fn restore(&self, variables: &[Variable], saved: &Saved) -> Result<Box<dyn Model>> {
        self.0.restore(variables, saved)
    }
}

/// Whether neighbours are alike, in a file that is not sorted by a variable, even within groups.
fn is_series(x: &Columns) -> bool {
    let rows = order::examined_rows(x.rows());
    let columns = Vec::from_iter(x.iter().map(|column| gather(column, &rows)));
    let is_sorted = |values: &Vec<f64>| {
        let rises = values.windows(2).filter(|pair| pair[0] < pair[1]).count();
        let falls = values.windows(2).filter(|pair| pair[0] > pair[1]).count();
        10 * rises.min(falls) <= rises + falls
    };
    rows.len() >= FEWEST_ROWS
        && !columns.iter().any(is_sorted)
        && columns.iter().any(|own| order::neighbours_share_errors(own))
}

impl Density {
    fn support_of(&self, data: &Observations) -> Result<Vec<Bounds>> {
        let axes = data.x.width();
        let is_possible = axes <= MAX_REGRESSORS && data.continuous_columns().len() == axes;
        require(is_possible, "a density takes one to three continuous variables")?;
        require_rows(data.rows(), 2)?;
        data.check_regressors_vary()?;
        let support = self.support.clone().unwrap_or(vec![Bounds::NONE; axes]);
        require(support.len() == axes, "each variable needs one support")?;
        support::check_inside(&data.x, &support)?;
        Ok(support)
    }
}

impl Estimator for Density {
    fn fit(&self, data: &Data, wanted: Wanted) -> Result<Fit> {
        let data = &data.observations;
        let support = self.support_of(data)?;
        let selection = match &self.bandwidth {
            Some(given) => Selection::given(given.clone()),
            None => bandwidth::select(data, &support, self.bandwidth_method)?,
        };
        let h = &selection.bandwidth;
        let mut estimate = Estimate::new(data, h.clone(), support)?;
        let mut record = merged(json!(selection), json!({"effective_n": effective_rows(data)}));
        let mut parameters = json!({});
        if self.bands {
            let kind = self.se.map_or_else(|| ErrorKind::suited_to(data, || Ok(true)), Ok)?;
            let nodes = estimate.rows.spread(NODES_PER_VARIABLE * h.len());
            let dependence = Dependence::new(data, kind, h, &nodes)?;
            record["se_type"] = json!(kind);
            record["variance_ratio"] = json!(dependence.typical_ratio());
            parameters["dependence"] = json!(dependence);
            estimate.bands = Some((self.level, dependence));
        }
        let saved = wanted.saved.then(|| {
            let mut rows = numbered("x", data.x.iter());
            rows.extend(data.weights.iter().map(|own| ("weight".to_owned(), own.to_vec())));
            Saved { tuned: json!({"bandwidth": h}), parameters, rows }
        });
        let columns = estimate.columns(None, wanted.further_columns)?;
        Ok(Fit { record, columns, model: Box::new(estimate), saved })
    }

    fn restore(&self, variables: &[Variable], saved: &Saved) -> Result<Box<dyn Model>> {
        let x = Columns::new(saved.numbered("x", variables.len())?)?;
        let mut data = Observations::new(x.clone(), vec![0.0; x.rows()])?;
        if let Some(weights) = saved.find("weight") {
            data = data.with_weights(weights.clone())?;
        }
        let h = self.bandwidth.clone().unwrap_or_default();
        let mut estimate = Estimate::new(&data, h, self.support_of(&data)?)?;
        if self.bands {
            estimate.bands = Some((self.level, parse(&saved.parameters["dependence"])?));
        }
        Ok(Box::new(estimate))
    }
}
