//! The booster's exchanges between workers, carried by a Python object.

use std::sync::Arc;

use lossmith_objective::{Cluster, Exchange, ObjectiveError};
use numpy::prelude::*;
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

struct Carrier {
    object: Py<PyAny>,
    rank: usize,
}

/// The cluster behind an object with `rank`, `gather` and `sum_integers`, or without one, this machine.
pub fn cluster(exchange: Option<Bound<PyAny>>) -> PyResult<Cluster> {
    let Some(object) = exchange else { return Ok(Cluster::default()) };
    let rank = object.getattr("rank")?.extract()?;
    Ok(Cluster::new(Arc::new(Carrier { object: object.unbind(), rank })))
}

fn carry<T>(call: impl FnOnce(Python) -> PyResult<T>) -> Result<T, ObjectiveError> {
    Python::attach(|py| call(py).map_err(|error| ObjectiveError::Exchange(error.value(py).to_string())))
}

impl Exchange for Carrier {
    fn gather(&self, mine: Vec<u8>) -> Result<Vec<Vec<u8>>, ObjectiveError> {
        carry(|py| self.object.call_method1(py, "gather", (PyBytes::new(py, &mine),))?.extract(py))
    }

    fn sum_integers(&self, values: &mut [u64]) -> Result<(), ObjectiveError> {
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
