//! Gives any model of a mean what it is asked for besides its own fit: fixed effects and controls,
//! average effects, and tests.

use serde::Deserialize;
use serde_json::{Value, json};

use super::data::{Data, Subgroup, Variable};
use super::effects::{Averages, Scope};
use super::hypotheses::tests;
use super::joint::Jointly;
use super::joint::factors::FEWEST_CLUSTERS;
use super::joint::setting::{Setting, Widths};
use super::joint::smoothing::{Left, Named};
use super::linear::terms::{difference, smoothed_part};
use super::protocol::{Estimator, Fit, Model, Saved, Wanted, merged, parse};
use crate::base::data::{Observations, extent};
use crate::base::diagnostics::column_of;
use crate::base::error::{Error, Result, require};
use crate::inference::{ErrorKind, Family, Level};
use crate::selection::scoring::Working;

pub(super) struct Extended {
    model: Named,
    plain: Box<dyn Estimator>,
    options: Options,
}

/// After a model's own regressors come its controls, its absorbed factors, and any subgroups.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
struct Options {
    family: Family,
    n_linear: usize,
    n_controls: usize,
    n_absorbed: usize,
    has_subgroups: bool,
    clusters_by_effects: bool,
    averages: Option<Scope>,
    test: bool,
}

impl Extended {
    pub fn new(name: &str, options: Value) -> Result<Self> {
        let model = Named { name: name.to_owned(), options };
        Ok(Self { plain: model.estimator()?, options: parse(&model.options)?, model })
    }

    /// An additive model fits its own controls and fixed effects, as further terms.
    fn is_joint(&self) -> bool {
        (self.options.n_controls > 0 || self.options.n_absorbed > 0)
            && self.model.name != super::additive::NAME
    }

    /// Of so many regressors, without any subgroups.
    fn widths(&self, all: usize) -> Result<Widths> {
        let Options { n_linear, n_controls, n_absorbed, .. } = self.options;
        let controls = if self.model.name == "partial-linear" { n_linear } else { n_controls };
        let own = all.saturating_sub(controls).saturating_sub(n_absorbed);
        let varying = if self.model.name == "varying-coef" { n_linear } else { 0 };
        require(own > varying, "at least one regressor is needed")?;
        Ok(Widths { own, controls })
    }

    fn with_subgroups(&self, sample: &Data) -> Result<Data> {
        let (rows, last) = (&sample.observations, sample.variables.len() - 1);
        if !self.options.has_subgroups {
            return Ok(sample.clone());
        }
        let labels = sample.variables[last].labels.iter().flatten();
        let mut subgroups: Vec<Subgroup> =
            labels.map(|own| (Some(own.clone()), Vec::new())).collect();
        for (row, &code) in rows.x.column(last).iter().enumerate().filter(|own| *own.1 >= 0.0) {
            subgroups.get_mut(code as usize).into_iter().for_each(|own| own.1.push(row));
        }
        Ok(Data { subgroups, ..sample.with_rows(smoothed_part(rows, last)?) })
    }

    /// The least-squares problem of which a fit without fixed effects and controls is the solution.
    fn setting_of(&self, fit: &Fit, observed: &Observations, widths: Widths) -> Result<Setting> {
        let column = |name: &str| column_of(&fit.columns, name).unwrap_or_default();
        let working = match self.options.family {
            Family::Gaussian if column("seasonal").is_empty() => Working::plain(observed),
            Family::Gaussian => {
                Working::plain(&observed.with_y(difference(&observed.y, column("seasonal"))))
            }
            family => Working::about(family, observed, column("fitted"))?,
        };
        let saved = fit.saved.as_ref().ok_or(Error::InvalidArgument("the fit has no tuning"))?;
        let tuned =
            merged(saved.tuned.clone(), json!({"combination": saved.parameters["combination"]}));
        let setting =
            Setting::new(self.model.bare().with(&tuned), widths, &working.data, Left::ALL)?;
        Ok(Setting { information: working.information, ..setting })
    }
}

impl Estimator for Extended {
    fn fit(&self, sample: &Data, wanted: Wanted) -> Result<Fit> {
        let (sample, Options { family, averages, test, .. }) =
            (&self.with_subgroups(sample)?, self.options);
        // KRLS has effects of its own, unless something stands beside it.
        let scope = if self.model.name == "krls" {
            self.is_joint().then_some(Scope::Quartiles)
        } else {
            averages
        };
        if !(self.is_joint() || scope.is_some() || test) {
            return self.plain.fit(sample, wanted);
        }
        let (observed, widths) = (&sample.observations, self.widths(sample.variables.len())?);
        let (mut fit, setting, errors) = if self.is_joint() {
            Jointly::new(&self.model, widths)?.fit(sample, wanted, scope.is_some())?
        } else {
            let fit = self.plain.fit(sample, Wanted { saved: true, ..wanted })?;
            let setting = self.setting_of(&fit, observed, widths)?;
            (Fit { saved: fit.saved.filter(|_| wanted.saved), ..fit }, setting, None)
        };
        let given: Option<ErrorKind> = parse(&self.model.options["se"]).ok();
        let (mut kind, level): (Option<ErrorKind>, Level) = (
            parse::<Option<_>>(&fit.record["se_type"])?.or(given),
            parse(&self.model.options["level"])?,
        );
        if let Some(scope) = scope {
            let eta = column_of(&fit.columns, "fitted").unwrap_or_default();
            let residuals = difference(&setting.data.y, eta);
            let df = fit.record["effective_df"].as_f64().unwrap_or(0.0);
            let was_chosen = self.model.options["bandwidth_method"] != "fixed";
            let table = errors.map_or_else(|| setting.errors(&residuals, df, kind), Ok).and_then(
                |errors| {
                    kind = Some(errors.kind);
                    Averages {
                        setting: &setting,
                        sample,
                        family,
                        errors: &errors,
                        level,
                        scope,
                        was_chosen,
                    }
                    .table(&fit.record["coefficients"])
                },
            );
            fit.record["effects"] = match table {
                // Nobody asked for these, so a fit that leaves no residuals goes without them.
                Err(Error::InsufficientData { .. }) if scope == Scope::Coefficients => json!([]),
                table => json!(table?),
            };
        }
        if test {
            let (table, found) = tests(&setting, &sample.variables, given)?;
            (fit.record["tests"], kind) = (table, kind.or(Some(found)));
        }
        fit.record["se_type"] = json!(kind);
        Ok(fit)
    }

    fn restore(&self, variables: &[Variable], saved: &Saved) -> Result<Box<dyn Model>> {
        match self.is_joint() {
            true => {
                Jointly::new(&self.model, self.widths(variables.len())?)?.restore(variables, saved)
            }
            false => self.plain.restore(variables, saved),
        }
    }

    /// Residuals net of fixed effects cannot show whether a level's rows depend on one another, so
    /// where nothing else tells, the levels of the finest factor are clusters.
    fn shared_column(&self, data: &Observations) -> Option<usize> {
        let Options { n_controls, n_absorbed, has_subgroups, clusters_by_effects, .. } =
            self.options;
        let end = data.x.width().checked_sub(usize::from(has_subgroups))?;
        let own = end.checked_sub(n_controls + n_absorbed)?;
        if n_absorbed == 0 {
            let narrowed = (own < data.x.width()).then(|| smoothed_part(data, own).ok()).flatten();
            return self.plain.shared_column(narrowed.as_ref().unwrap_or(data));
        }
        let levels = |&column: &usize| extent(data.x.column(column)).1 as usize + 1;
        let finest = (end - n_absorbed..end).max_by_key(levels);
        finest.filter(|own| clusters_by_effects && levels(own) >= FEWEST_CLUSTERS)
    }

    fn keeps_to_range(&self) -> bool {
        self.plain.keeps_to_range()
    }
}
