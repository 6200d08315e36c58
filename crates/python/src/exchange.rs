//! The booster's exchanges between workers, carried by a Python object.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::mpsc::{Sender, channel};

use lossmith_base::{Cluster, Exchange, ExchangeError};
use numpy::prelude::*;
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::error::exception;
use crate::fit::{Event, run};

struct Carrier {
    object: Py<PyAny>,
    rank: usize,
}

impl Carrier {
    fn new(object: Bound<PyAny>) -> PyResult<Self> {
        Ok(Self { rank: object.getattr("rank")?.extract()?, object: object.unbind() })
    }
}

/// The cluster behind an object with `rank`, `gather` and `sum_integers`, or without one, this machine.
pub fn cluster(exchange: Option<Bound<PyAny>>) -> PyResult<Cluster> {
    let Some(object) = exchange else { return Ok(Cluster::default()) };
    Ok(Cluster::new(Arc::new(Carrier::new(object)?)))
}

fn carry<T>(call: impl FnOnce(Python) -> PyResult<T>) -> Result<T, ExchangeError> {
    Python::attach(|py| call(py).map_err(|error| ExchangeError(error.value(py).to_string())))
}

impl Exchange for Carrier {
    fn gather(&self, mine: Vec<u8>) -> Result<Vec<Vec<u8>>, ExchangeError> {
        carry(|py| self.object.call_method1(py, "gather", (PyBytes::new(py, &mine),))?.extract(py))
    }

    fn sum_integers(&self, values: &mut [u64]) -> Result<(), ExchangeError> {
        carry(|py| {
            let sums = self.object.call_method1(py, "sum_integers", (PyArray1::from_slice(py, values),))?;
            let sums: PyReadonlyArray1<u64> = sums.extract(py)?;
            values.copy_from_slice(sums.reshape(values.len())?.readonly().as_slice()?);
            Ok(())
        })
    }

    fn rank(&self) -> usize {
        self.rank
    }
}

/// Has the thread that called into Rust carry each exchange, since XGBoost's connections belong to that thread.
struct Relay {
    carrier: Arc<Carrier>,
    events: Sender<Event>,
}

impl Exchange for Relay {
    fn gather(&self, mine: Vec<u8>) -> Result<Vec<Vec<u8>>, ExchangeError> {
        let (carrier, (reply, answer)) = (self.carrier.clone(), channel());
        let call = move |_: Python| {
            let _ = reply.send(carrier.gather(mine));
            Ok(())
        };
        let _ = self.events.send(Event::Call(Box::new(call)));
        answer.recv().map_err(|_| ExchangeError("the call was interrupted".into()))?
    }

    fn rank(&self) -> usize {
        self.carrier.rank
    }
}

/// Runs `work` without the GIL, on the cluster behind an object with `rank` and `gather`, or else on this machine.
pub fn with_cluster<T: Send>(
    py: Python,
    exchange: Option<Bound<PyAny>>,
    work: impl FnOnce(&Cluster) -> lossmith_booster::Result<T> + Send,
) -> PyResult<T> {
    let Some(object) = exchange else { return py.detach(|| work(&Cluster::default())).map_err(exception) };
    let (events, inbox) = channel();
    let cluster =
        Cluster::new(Arc::new(Relay { carrier: Arc::new(Carrier::new(object)?), events: events.clone() }));
    py.detach(|| run(|| work(&cluster), events, inbox, &AtomicBool::new(false)))
}
