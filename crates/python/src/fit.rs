//! Runs a fit on threads of its own. The calling thread watches for Ctrl-C and runs all Python callbacks.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::Duration;

use lossmith_booster::{Error, Metric, Model, Round, Scored};
use ndarray::Array2;
use numpy::IntoPyArray;
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::exception;
use crate::exchange::cluster;
use crate::loss::PyLoss;
use crate::model::PyModel;
use crate::params::booster;
use crate::table::Table;

const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// What the training threads send to the calling thread.
pub(crate) enum Event {
    /// Python code to run. If it raises, the fit ends with that exception.
    Call(Box<dyn FnOnce(Python) -> PyResult<()> + Send>),
    Ended,
}

#[derive(FromPyObject)]
pub(crate) enum GivenMetric {
    Text(String),
    /// A name, whether higher is better, and a function of the labels, the predictions and the weights.
    Function(String, bool, Py<PyAny>),
}

/// Trains a model. Early stopping watches the last metric, if there is any, on the last validation set.
#[pyfunction]
#[pyo3(signature = (
    params, loss, table, *, classify, validation, metrics, init_model, resume, on_round, exchange
))]
#[expect(clippy::too_many_arguments)]
pub fn fit(
    params: &Bound<PyDict>,
    loss: Option<&PyLoss>,
    table: &Table,
    classify: bool,
    validation: Vec<(String, Py<Table>)>,
    metrics: Vec<GivenMetric>,
    init_model: Option<&PyModel>,
    resume: Option<&PyModel>,
    on_round: Option<Py<PyAny>>,
    exchange: Option<Bound<PyAny>>,
) -> PyResult<PyModel> {
    let table = table.read(params.py());
    let validation: Vec<_> =
        validation.iter().map(|(name, table)| (name.as_str(), table.get().read(params.py()))).collect();
    let (py, booster, data) = (params.py(), booster(params)?, table.dataset()?);
    let (interrupt, (events, inbox)) = (AtomicBool::new(false), channel());
    let training = booster.training(loss.map(|loss| &loss.0), data).classifier(classify);
    let mut training = training.cluster(cluster(exchange)?).interrupt(&interrupt);
    for (name, table) in &validation {
        training = training.validation(*name, table.dataset()?);
    }
    training = training
        .metrics(metrics.into_iter().map(|metric| to_metric(metric, &events)).collect::<PyResult<Vec<_>>>()?);
    if let Some(earlier) = init_model {
        training = training.init_model(&earlier.0);
    }
    if let Some(checkpoint) = resume {
        training = training.resume(&checkpoint.0);
    }
    if let Some(callback) = on_round {
        let (callback, events) = (Arc::new(callback), events.clone());
        training = training.on_round(move |round| report(round, &callback, &events));
    }
    py.detach(|| run(|| training.run(), events, inbox, &interrupt)).map(PyModel)
}

/// Runs `work` on a thread of its own, and serves its events on this one.
pub(crate) fn run<T: Send>(
    work: impl FnOnce() -> Result<T, Error> + Send,
    events: Sender<Event>,
    inbox: Receiver<Event>,
    interrupt: &AtomicBool,
) -> PyResult<T> {
    std::thread::scope(|scope| {
        let trainer = std::thread::Builder::new().spawn_scoped(scope, move || {
            let result = work();
            let _ = events.send(Event::Ended);
            result
        })?;
        let served = serve(inbox);
        interrupt.store(served.is_err(), Ordering::Relaxed);
        let result =
            trainer.join().map_err(|_| PyRuntimeError::new_err("training failed on a bug in lossmith"));
        served?;
        result?.map_err(exception)
    })
}

/// Returns when training ends or Python raises. Dropping `inbox` then releases whoever waits on a call.
fn serve(inbox: Receiver<Event>) -> PyResult<()> {
    loop {
        match inbox.recv_timeout(SIGNAL_INTERVAL) {
            Ok(Event::Ended) | Err(RecvTimeoutError::Disconnected) => return Ok(()),
            Ok(Event::Call(call)) => Python::attach(|py| py.check_signals().and_then(|()| call(py)))?,
            Err(RecvTimeoutError::Timeout) => Python::attach(|py| py.check_signals())?,
        }
    }
}

/// Has the calling thread run `call`. If the fit is ending, `call` is dropped instead.
fn post(events: &Sender<Event>, call: impl FnOnce(Python) -> PyResult<()> + Send + 'static) {
    let _ = events.send(Event::Call(Box::new(call)));
}

pub(crate) fn to_metric(given: GivenMetric, events: &Sender<Event>) -> PyResult<Metric> {
    let (name, higher_is_better, function, events) = match given {
        GivenMetric::Text(text) => return text.parse().map_err(exception),
        GivenMetric::Function(name, higher, function) => (name, higher, Arc::new(function), events.clone()),
    };
    let measure = move |scored: Scored| {
        let (rows, function, (reply, answer)) = (scored.labels[0].len(), function.clone(), channel());
        let (labels, predictions) = (scored.labels.concat(), scored.predictions.to_vec());
        let weights = scored.weights.map(<[f64]>::to_vec);
        post(&events, move |py| {
            let by_rows = |flat: Vec<f64>| match flat.len() / rows.max(1) {
                0 | 1 => flat.into_pyarray(py).into_any(),
                columns => {
                    let table =
                        Array2::from_shape_vec((columns, rows), flat).expect("each column has every row");
                    table.reversed_axes().into_pyarray(py).into_any()
                }
            };
            let value = function.call1(py, (by_rows(labels), by_rows(predictions), weights.map(by_rows)))?;
            let _ = reply.send(value.extract::<f64>(py)?);
            Ok(())
        });
        answer.recv().map_err(|_| "the metric raised an exception".to_owned())
    };
    Ok(Metric::Custom { name, higher_is_better, function: Arc::new(measure) })
}

/// What a callback asks of the training thread, which waits with the round in hand.
enum Request {
    Checkpoint(Sender<Result<Model, Error>>),
    Return(ControlFlow<()>),
}

/// A fit just after one of its rounds.
#[pyclass(frozen, name = "Round", module = "lossmith._core")]
pub struct PyRound {
    /// The rounds that this fit has made.
    #[pyo3(get)]
    done: usize,
    /// Those that it is to make.
    #[pyo3(get)]
    total: usize,
    /// Each table, metric and value of this round.
    #[pyo3(get)]
    scores: Vec<(String, String, f64)>,
    requests: Sender<Request>,
}

#[pymethods]
impl PyRound {
    fn checkpoint(&self, py: Python) -> PyResult<PyModel> {
        let (reply, answer) = channel();
        let _ = self.requests.send(Request::Checkpoint(reply));
        let late = |_| PyValueError::new_err("a checkpoint can be taken only while the callback runs");
        py.detach(move || answer.recv()).map_err(late)?.map(PyModel).map_err(exception)
    }
}

/// Tells the training thread to go on or stop, however the callback ends.
struct Verdict(Sender<Request>, ControlFlow<()>);

impl Drop for Verdict {
    fn drop(&mut self) {
        let _ = self.0.send(Request::Return(self.1));
    }
}

fn report(round: &Round, callback: &Arc<Py<PyAny>>, events: &Sender<Event>) -> ControlFlow<()> {
    let (requests, asked) = channel();
    let curves = round.curves().iter();
    let scores =
        curves.filter_map(|curve| Some((curve.table.clone(), curve.metric.clone(), *curve.values.last()?)));
    let verdict = Verdict(requests.clone(), ControlFlow::Break(()));
    let (state, callback) = (
        PyRound { done: round.done(), total: round.total(), scores: scores.collect(), requests },
        callback.clone(),
    );
    post(events, move |py| {
        let mut verdict = verdict;
        if !callback.call1(py, (state,))?.is_truthy(py)? {
            verdict.1 = ControlFlow::Continue(());
        }
        Ok(())
    });
    for request in asked {
        match request {
            Request::Checkpoint(reply) => drop(reply.send(round.checkpoint())),
            Request::Return(flow) => return flow,
        }
    }
    ControlFlow::Break(())
}
