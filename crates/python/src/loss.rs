//! Losses, and their derivatives at the caller's scores.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use lossmith_booster::{Dataset, Differentiated, MAX_CLASSES};
use lossmith_losses::{Loss, ParameterValue, Shape};
use numpy::prelude::*;
use numpy::{PyReadonlyArray1, PyReadwriteArray1};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::exception;
use crate::lock::with_locked;
use crate::table::Table;

/// The name and description of each loss of the catalogue.
#[pyfunction]
pub fn catalogue() -> Vec<(&'static str, &'static str)> {
    lossmith_losses::catalogue::entries().map(|entry| (entry.name, entry.description)).collect()
}

/// A loss, and its last compiled form.
#[pyclass(frozen, name = "Loss", module = "lossmith._core")]
pub struct PyLoss(pub Loss, Mutex<Option<Differentiated>>);

impl From<Loss> for PyLoss {
    fn from(loss: Loss) -> Self {
        Self(loss, Mutex::default())
    }
}

impl PyLoss {
    fn differentiated(&self, data: &Dataset, outputs: usize) -> PyResult<Differentiated> {
        let mut last = self.1.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(loss) = last.as_ref().filter(|loss| loss.suits(data, outputs)) {
            return Ok(loss.clone());
        }
        let loss = Differentiated::new(&self.0, data, Some(outputs)).map_err(exception)?;
        Ok(last.insert(loss).clone())
    }
}

#[derive(FromPyObject)]
enum GivenValue {
    List(Vec<f64>),
    Number(f64),
}

#[pymethods]
impl PyLoss {
    #[new]
    fn new(spec: &str) -> PyResult<Self> {
        Loss::new(spec).map(Self::from).map_err(exception)
    }

    #[staticmethod]
    fn from_formula(text: &str) -> PyResult<Self> {
        Loss::from_formula(text).map(Self::from).map_err(exception)
    }

    fn with_parameter(&self, name: &str, value: GivenValue) -> PyResult<Self> {
        let value = match value {
            GivenValue::List(values) => ParameterValue::List(values),
            GivenValue::Number(value) => ParameterValue::Number(value),
        };
        self.0.with_parameter(name, value).map(Self::from).map_err(exception)
    }

    #[getter]
    fn formula(&self) -> &str {
        self.0.formula()
    }

    #[getter]
    fn name(&self) -> Option<&str> {
        self.0.name()
    }

    #[getter]
    fn columns(&self) -> &[String] {
        self.0.columns()
    }

    #[getter]
    fn needs_classes(&self) -> bool {
        self.0.needs_classes()
    }

    /// The scores a row for so many labels, and so many classes if the loss needs their number.
    fn outputs(&self, labels: usize, classes: usize) -> PyResult<usize> {
        let classes = self.0.needs_classes().then_some(classes);
        Ok(self.0.program(Shape { labels, classes }).map_err(exception)?.outputs())
    }

    /// The labels a row of a table, and the classes that have weight if a fit would read the labels as classes.
    /// Without `classify`, no classes are sought.
    fn describe_labels(
        &self,
        py: Python,
        table: &Table,
        classify: Option<bool>,
    ) -> PyResult<(usize, Option<Vec<String>>)> {
        let table = table.read(py);
        let data = table.dataset()?;
        let ([label], Some(classify)) = (data.labels(), classify) else {
            return Ok((data.labels().len(), None));
        };
        if !(classify || label.levels().is_some() || self.0.is_classification()) {
            return Ok((1, None));
        }
        let weights = data.weights().map(|weights| weights.numbers());
        let counts = |row| weights.as_ref().is_none_or(|weights| weights.get(row) != Some(&0.0));
        let classes: HashSet<u64> = (label.numbers().iter().enumerate())
            .filter(|&(row, class)| class.is_finite() && counts(row))
            .map(|(_, class)| (class + 0.0).to_bits())
            .collect();
        let name =
            |class: f64| label.levels().map_or_else(|| class.to_string(), |all| all[class as usize].clone());
        Ok((1, Some(classes.into_iter().take(MAX_CLASSES).map(f64::from_bits).map(name).collect())))
    }

    #[getter]
    fn parameters<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let all = PyDict::new(py);
        for parameter in self.0.parameters() {
            let value = match &parameter.value {
                ParameterValue::Number(value) => value.into_bound_py_any(py),
                ParameterValue::List(values) => values.into_bound_py_any(py),
            };
            all.set_item(&parameter.name, value?)?;
        }
        Ok(all)
    }

    /// Writes to `out` each row's value, then its gradient and its Hessian diagonal, output by output.
    fn derivatives(
        &self,
        py: Python,
        table: &Table,
        scores: PyReadonlyArray1<f64>,
        outputs: usize,
        learned: Option<Vec<f64>>,
        mut out: PyReadwriteArray1<f64>,
    ) -> PyResult<()> {
        let table = table.read(py);
        let (data, given, scores) = (table.dataset()?, scores.as_untyped(), scores.as_slice()?);
        let loss = self.differentiated(data, outputs)?.with_learned(learned);
        let (value, slopes) = (out.as_slice_mut()?.split_at_mut_checked(data.rows()))
            .ok_or_else(|| PyValueError::new_err("the array for the results is too short"))?;
        let (gradient, hessian) = slopes.split_at_mut(slopes.len() / 2);
        with_locked(py, &[given], || {
            py.detach(|| loss.evaluate(data, scores, [value, gradient, hessian])).map_err(exception)
        })
    }
}
