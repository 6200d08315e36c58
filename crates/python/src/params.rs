//! Training parameters from Python values, and JSON-like values back.

use lossmith_booster::{Booster, Params};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use serde_json::Value;

use crate::error::exception;

/// No parameter nests deeper than a list of lists, and a list can hold itself.
const DEEPEST: usize = 3;

/// The name and the meaning of each training parameter.
#[pyfunction]
pub fn parameters() -> Vec<(&'static str, &'static str)> {
    Params::ALL.iter().map(|info| (info.name, info.help)).collect()
}

/// What to do in place of giving this parameter of another library, if it is a known one.
#[pyfunction]
pub fn in_place_of(name: &str) -> Option<&'static str> {
    Params::in_place_of(name)
}

/// Checks parameters that are given by name.
pub fn booster(given: &Bound<PyDict>) -> PyResult<Booster> {
    let mut params = Params::default();
    for (name, value) in given {
        let name: String = name.extract()?;
        match to_json(&name, &value, 0)? {
            Value::String(text) => params.set_text(&name, &text),
            value => params.set(&name, value),
        }
        .map_err(exception)?;
    }
    params.build().map_err(exception)
}

fn to_json(name: &str, value: &Bound<PyAny>, depth: usize) -> PyResult<Value> {
    let nested = |value: &Bound<PyAny>| to_json(name, value, depth + 1);
    if value.is_none() {
        Ok(Value::Null)
    } else if let Ok(flag) = value.extract::<bool>() {
        // NumPy's too: a mask must not pass for the positions 0 and 1.
        Ok(flag.into())
    } else if let Ok(text) = value.cast::<PyString>() {
        Ok(text.to_str()?.into())
    } else if let (Ok(map), ..DEEPEST) = (value.cast::<PyDict>(), depth) {
        map.iter().map(|(key, value)| Ok((key.to_string(), nested(&value)?))).collect()
    } else if let (Ok(items), ..DEEPEST) = (value.try_iter(), depth) {
        items.map(|item| nested(&item?)).collect()
    } else if let Ok(whole) = value.extract::<u64>() {
        Ok(whole.into())
    } else if let Ok(number) = value.extract::<f64>() {
        match number {
            // Search libraries draw 6.0 for a depth.
            _ if number == f64::from(number as i32) => Ok((number as i32).into()),
            _ if number.is_finite() => Ok(number.into()),
            _ => Err(PyValueError::new_err(format!("parameter `{name}`: must be finite, not {number}"))),
        }
    } else {
        Err(PyTypeError::new_err(format!("parameter `{name}`: cannot be a {}", value.get_type().name()?)))
    }
}
