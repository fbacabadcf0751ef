//! `y = g(x'β) + error` with the first coefficient 1.

mod averages;
mod descent;
mod sandwich;
mod scoring;
mod search;
mod starts;

pub(super) use averages::Linearized;
use descent::Point;
use scoring::Scoring;
use search::{Problem, index_of, is_continuous, narrowest_bandwidth};
use serde::Deserialize;
use serde_json::json;

use super::data::{Data, Variable};
use super::linear::terms::{Term, Terms};
use super::linear::{Coefficient, Combination, Sandwich};
use super::protocol::{Answer, Estimator, Fit, Model, Question, Saved, Wanted, parse};
use super::smooth::fit_of;
use crate::base::data::{Columns, Regressor};
use crate::base::diagnostics::NamedColumns;
use crate::base::error::{Error, Result, require};
use crate::local::bandwidth::{Method, Selection};
use crate::local::further::Further;
use crate::local::regression::{KernelRegression, Regression};
use crate::selection::scoring::{Settled, iterate};

#[derive(Deserialize)]
pub struct SingleIndex(KernelRegression);

struct LinkAndIndex {
    link: Regression,
    index: Combination,
}

impl Estimator for SingleIndex {
    fn fit(&self, sample: &Data, wanted: Wanted) -> Result<Fit> {
        let (model, data) = (&self.0, &sample.observations);
        let terms = Terms::new(data, 0..data.x.width())?;
        data.check_response_varies()?;
        if !terms.values.iter().any(|term| is_continuous(term)) {
            return Err(Error::DiscreteIndex);
        }
        require(
            data.regressors[0] == Regressor::Continuous,
            "the first regressor must be a number",
        )?;
        require(terms.each.len() > 1, "an index needs two regressors or more")?;
        let narrowest = narrowest_bandwidth(data.x.column(0));
        let problem = Problem { model, data, terms: &terms, values: &terms.values, narrowest };
        let start = problem.start()?;
        let is_auto = matches!(model.method, Method::Auto);
        let kept = if is_auto { problem.dense_rows(&start)? } else { (0..data.rows()).collect() };
        let (point, selection, sandwich) = problem.on_rows(&kept, |own| own.solve(start))?;

        let along = problem.along(&point.slopes)?;
        // The default link is chosen anew for all the rows, since its tails were trimmed.
        let mut of_link = model.with_errors(sandwich.kind);
        if !is_auto {
            of_link.method = Method::Fixed(selection.bandwidth.clone());
        }
        let (link, mut summary, _) = of_link.fit(&along, None)?;
        let further = wanted.further_columns.then(|| {
            Ok(with_index(link.further(None, &summary.fitted.values, Vec::new())?, &along.x))
        });
        let further = further.transpose()?;
        let (criterion, set_aside) =
            (summary.selection.criterion, selection.set_aside + data.rows() - kept.len());
        let searched = if is_auto { summary.selection } else { selection };
        summary.selection = Selection { criterion, set_aside, ..searched };
        summary.effective_df += (terms.each.len() - 1) as f64;
        (summary.errors, summary.process) = (Some(sandwich.kind), sandwich.process.clone());

        let first =
            Coefficient { estimate: 1.0, se: 0.0, lower: 1.0, upper: 1.0, p_value: f64::NAN };
        let standardized = sandwich.coefficients(&point.slopes[1..], model.intervals);
        // Huge and uncertain coefficients say that the first regressor is not in the index.
        let is_adrift = |c: &Coefficient| c.estimate.abs() > 10.0 && c.se > c.estimate.abs() / 2.0;
        let converged = point.converged && !standardized.iter().any(is_adrift);
        let in_units =
            |(own, term): (Coefficient, &Term)| own.scaled(terms.each[0].unit / term.unit);
        let others = standardized.into_iter().zip(&terms.each[1..]).map(in_units);
        let coefficients: Vec<_> = [first].into_iter().chain(others).collect();
        let index = Combination { terms: terms.each, slopes: point.slopes, range: data.x.range() };
        let table = index.table(&coefficients, &sample.variables);
        let saved =
            wanted.saved.then(|| index.saved(link.smoother.given(), model.intervals, &summary));
        let own = json!({"coefficients": table, "converged": converged});
        Ok(fit_of(summary, own, further, Box::new(LinkAndIndex { link, index }), saved))
    }

    fn keeps_to_range(&self) -> bool {
        self.0.keeps_to_range()
    }

    fn restore(&self, _: &[Variable], saved: &Saved) -> Result<Box<dyn Model>> {
        let index = Variable { name: String::new(), labels: None, ordered: false };
        let link = self.0.restore(&saved.observations(&[index])?, None)?;
        Ok(Box::new(LinkAndIndex { link, index: parse(&saved.parameters["combination"])? }))
    }
}

impl Problem<'_> {
    fn solve(&self, start: Vec<f64>) -> Result<(Point, Selection, Sandwich)> {
        // The share of the largest coefficient by which the last step may still have moved one.
        const SETTLED: f64 = 1e-2;
        let family = self.model.family;
        if !self.is_scored() {
            let (point, selection) = self.minimize(start)?;
            let sandwich = self.sandwich(&point, &selection.bandwidth)?;
            return Ok((point, selection, sandwich));
        }
        let Settled { working, choice, .. } =
            iterate(family, self.data, &Scoring { problem: self, start })?;
        let (last, bandwidth) =
            (Problem { data: &working.data, ..*self }, &choice.selection.bandwidth);
        let mut point = last.evaluate(choice.slopes, Some(bandwidth[0]))?;
        point.converged = choice.step.iter().all(|step| step.abs() < SETTLED);
        let sandwich = last.sandwich(&point, bandwidth)?;
        Ok((point, choice.selection, sandwich))
    }
}

impl Model for LinkAndIndex {
    fn at(&self, Question { x, .. }: &Question) -> Result<Answer> {
        let Combination { terms, slopes, range } = &self.index;
        let index = Columns::new(vec![index_of(terms, &self.index.values_at(x)?, slopes)])?;
        let (mut predicted, further, _) = self.link.predict(&index, None)?;
        predicted.flag_outside(range, x);
        Ok(predicted.followed_by(with_index(further, &index)).into())
    }
}

fn with_index(further: Further, index: &Columns) -> NamedColumns {
    let mut columns = further.into_columns(&[]);
    columns.push(("index".to_owned(), index.column(0).to_vec()));
    columns
}
