//! Keeps a fit alive on its worker thread, so that Python can ask it for more rows.
//!
//! A fit borrows its data, so it stays on the stack that owns them and answers from there.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, PoisonError};

use numpy::PyReadonlyArray2;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::convert::columns;
use super::job;
use crate::context::Context;
use crate::data::Columns;
use crate::error::Result;

/// A result that the calling thread has yet to turn into Python's objects.
pub type Answer = Box<dyn for<'py> FnOnce(Python<'py>) -> PyResult<Bound<'py, PyDict>> + Send>;

pub struct Question {
    pub rows: Columns,
    /// Asks for bands, even if the settings did not, of a fit that knows its errors.
    pub with_bands: bool,
}

/// The worker's end.
pub struct Desk {
    questions: Receiver<Result<Question>>,
    answers: Sender<Result<Answer>>,
}

impl Desk {
    /// Hands over the fit's own result, then answers until Python drops the predictor.
    pub fn serve(&self, fit: Answer, answer: impl Fn(Question) -> Result<Answer>) {
        let later = self.questions.iter().map(|question| question.and_then(&answer));
        drop([Ok(fit)].into_iter().chain(later).try_for_each(|answer| self.answers.send(answer)));
    }
}

#[pyclass]
struct Predictor {
    questions: Sender<Result<Question>>,
    answers: Mutex<Receiver<Result<Answer>>>,
    context: Arc<Context>,
}

#[pymethods]
impl Predictor {
    fn __call__<'py>(
        &mut self,
        x: PyReadonlyArray2<'py, f64>,
        with_bands: bool,
    ) -> PyResult<Bound<'py, PyDict>> {
        // If the worker has gone, the wait says so.
        drop(self.questions.send(columns(&x).map(|rows| Question { rows, with_bands })));
        self.next_answer(x.py(), None)
    }
}

impl Predictor {
    fn next_answer<'py>(
        &mut self,
        py: Python<'py>,
        progress: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let answers = self.answers.get_mut().unwrap_or_else(PoisonError::into_inner);
        job::wait(py, answers, &self.context, progress)?(py)
    }
}

/// Runs a job that ends in `Desk::serve`. If it `stays`, its result has the key `predictor`.
pub fn run<'py>(
    py: Python<'py>,
    threads: usize,
    progress: Option<Bound<'py, PyAny>>,
    stays: bool,
    job: impl FnOnce(&Context, &Desk) -> Result<()> + Send + 'static,
) -> PyResult<Bound<'py, PyDict>> {
    let ((ask, questions), (answers, hear)) = (channel(), channel());
    let desk = Desk { questions, answers };
    let context = job::start(threads, move |context| {
        if let Err(error) = job(context, &desk) {
            drop(desk.answers.send(Err(error)));
        }
    })?;
    let mut predictor = Predictor { questions: ask, answers: Mutex::new(hear), context };
    let result = predictor.next_answer(py, progress)?;
    if stays {
        result.set_item("predictor", predictor)?;
    }
    Ok(result)
}
