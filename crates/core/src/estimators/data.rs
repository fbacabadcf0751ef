//! A sample with the names of its regressors, and its rows as a model file holds them.

use serde::Deserialize;
use serde_json::{Value, json};

use super::arranged::at_first_look;
use super::protocol::{Saved, parse};
use crate::base::data::{Columns, Cycle, Observations, Regressor};
use crate::base::diagnostics::NamedColumns;
use crate::base::error::{Error, Result};
use crate::inference::order;

#[derive(Clone)]
pub struct Data {
    pub observations: Observations,
    pub variables: Vec<Variable>,
    /// Of each row, across units. Without them, the rows are in that order.
    pub time_ranks: Option<Vec<usize>>,
    /// The cycles to be estimated beside the fit.
    pub seasons: Vec<Cycle>,
    /// Those within which effects are averaged, if not over all the rows.
    pub subgroups: Vec<Subgroup>,
}

/// A level, and its rows in ascending order.
pub type Subgroup = (Option<String>, Vec<usize>);

impl Data {
    pub fn new(observations: Observations, variables: Vec<Variable>) -> Self {
        Self { observations, variables, time_ranks: None, seasons: vec![], subgroups: vec![] }
    }

    /// The same rows, with only as many of the regressors as these have.
    pub(super) fn with_rows(&self, observations: Observations) -> Self {
        let variables = self.variables[..observations.x.width()].to_vec();
        Self { observations, variables, subgroups: Vec::new(), ..self.clone() }
    }

    pub(super) fn subgroups_or_all(&self) -> Vec<Subgroup> {
        match self.subgroups.is_empty() {
            true => vec![(None, (0..self.observations.rows()).collect())],
            false => self.subgroups.clone(),
        }
    }
}

/// A regressor as users know it.
#[derive(Debug, Clone, Deserialize)]
pub struct Variable {
    pub name: String,
    /// Those of its levels, if it is discrete.
    pub labels: Option<Vec<String>>,
    pub ordered: bool,
}

impl Variable {
    pub fn kind(&self) -> Regressor {
        match &self.labels {
            None => Regressor::Continuous,
            Some(_) if self.ordered => Regressor::Ordered,
            Some(labels) => Regressor::Categorical { levels: labels.len() },
        }
    }

    /// The name of the term for one level of a category, or else of the regressor itself.
    pub(super) fn term(&self, level: Option<f64>) -> String {
        match level.and_then(|level| self.labels.as_ref()?.get(level as usize)) {
            Some(label) => format!("{}={label}", self.name),
            None => self.name.clone(),
        }
    }
}

/// `x1`, `x2` and so on.
pub(super) fn numbered<'a>(stem: &str, columns: impl Iterator<Item = &'a [f64]>) -> NamedColumns {
    columns.zip(1..).map(|(column, place)| (format!("{stem}{place}"), column.to_vec())).collect()
}

impl Saved {
    /// How the rows depend on one another matters only to a model `with_intervals`.
    pub(super) fn of_rows(data: &Observations, with_intervals: bool, tuned: Value) -> Self {
        let mut rows = vec![("y".to_owned(), data.y.to_vec())];
        rows.extend(numbered("x", data.x.iter()));
        rows.extend(data.weights.as_ref().map(|weights| ("weight".to_owned(), weights.to_vec())));
        let mut parameters = json!({"arrangement": data.arrangement});
        if with_intervals {
            rows.extend(
                data.least_variances.iter().map(|own| ("variance".to_owned(), own.to_vec())),
            );
            let units = data.units().zip(0..).flat_map(|(own, unit)| own.map(move |_| unit.into()));
            rows.push(("unit".to_owned(), units.collect()));
            let crossed =
                data.crossed.iter().map(|own| own.iter().map(|&label| label as f64).collect());
            rows.extend(crossed.map(|labels| ("crossed".to_owned(), labels)));
            rows.extend(numbered("clock", data.cycles.iter().map(|own| own.clock.as_slice())));
            parameters["cycles"] =
                data.cycles.iter().map(|own| json!([own.period, own.step])).collect();
        }
        Self { tuned, parameters, rows }
    }

    /// Those of a one-sided fit. Any other has none.
    pub(super) fn with_time_ranks(mut self, ranks: &[usize]) -> Self {
        let ranks = (!ranks.is_empty()).then(|| ranks.iter().map(|&rank| rank as f64).collect());
        self.rows.extend(ranks.map(|own| ("time_rank".to_owned(), own)));
        self
    }

    pub(super) fn time_ranks(&self) -> Option<Vec<usize>> {
        self.find("time_rank").map(|ranks| ranks.iter().map(|&rank| rank as usize).collect())
    }

    pub(super) fn find(&self, name: &str) -> Option<&Vec<f64>> {
        self.rows.iter().find_map(|(own, values)| (own == name).then_some(values))
    }

    pub(super) fn column(&self, name: &str) -> Result<Vec<f64>> {
        self.find(name).cloned().ok_or_else(|| Error::Malformed(format!("no column {name}")))
    }

    pub(super) fn numbered(&self, stem: &str, count: usize) -> Result<Vec<Vec<f64>>> {
        (1..=count).map(|place| self.column(&format!("{stem}{place}"))).collect()
    }

    /// The rows that `of_rows` was given.
    pub(super) fn observations(&self, variables: &[Variable]) -> Result<Observations> {
        let x = Columns::new(self.numbered("x", variables.len())?)?;
        let mut data = Observations::new(x, self.column("y")?)?
            .with_regressors(variables.iter().map(Variable::kind).collect())?
            .with_arrangement(parse(&self.parameters["arrangement"])?);
        if let Some(units) = self.find("unit") {
            let sizes: Vec<usize> = units.chunk_by(|a, b| a == b).map(<[f64]>::len).collect();
            data = data.with_units(&sizes)?;
        }
        if let Some(labels) = self.find("crossed") {
            data =
                data.with_crossed(&labels.iter().map(|&label| label as usize).collect::<Vec<_>>())?;
        }
        if let Some(weights) = self.find("weight") {
            data = data.with_weights(weights.clone())?;
        }
        data.least_variances = self.find("variance").cloned().map(Into::into);
        let cycles: Vec<(f64, f64)> =
            self.parameters.get("cycles").map(parse).transpose()?.unwrap_or_default();
        let cycles = self.numbered("clock", cycles.len())?.into_iter().zip(cycles);
        data = data.with_cycles(
            cycles.map(|(clock, (period, step))| Cycle { clock, period, step }).collect(),
        )?;
        // Format 1 may have left the arrangement open.
        data.arrangement = at_first_look(&data);
        data.lags_response = order::lags_response(&data);
        Ok(data)
    }
}
