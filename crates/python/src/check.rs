//! The derivative checker.

use std::collections::HashMap;

use lossmith_check::{Batch, CheckError, Checker, Claim, Reads, Report};
use lossmith_losses::{Level, ParameterValue};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::error::exception;
use crate::loss::PyLoss;
use crate::table::{Reading, Table};

/// Checks derivatives of one loss. Each check returns the report as JSON and as text.
#[pyclass(frozen, name = "Checker", module = "lossmith._core")]
pub struct PyChecker(Checker);

#[pymethods]
impl PyChecker {
    #[new]
    fn new(
        py: Python,
        loss: &PyLoss,
        labels: Option<usize>,
        classes: Option<usize>,
        table: Option<&Table>,
        scores: Option<Vec<f64>>,
        keep_parameters: bool,
        exact: bool,
    ) -> PyResult<Self> {
        let table = table.map(|table| table.read(py));
        let data = table.as_ref().map(Reading::dataset).transpose()?;
        let labels = data.map(|data| data.labels().len()).or(labels);
        let loss = loss.0.for_labels(labels.unwrap_or(1));
        let mut checker = Checker::new(&loss);
        if let Some(labels) = labels {
            checker = checker.labels(labels);
        }
        if let Some(classes) = classes {
            checker = checker.classes(classes);
        }
        if let Some(data) = data {
            let [labels, columns] = lossmith_booster::loss_inputs(data, &loss).map_err(exception)?;
            checker = checker.rows(labels, columns, scores);
        }
        if keep_parameters {
            checker = checker.keep_parameters();
        }
        Ok(Self(if exact { checker.exact() } else { checker }))
    }

    fn formulas(&self, py: Python, gradient: &str, hessian: Option<&str>) -> PyResult<(String, String)> {
        written(py.detach(|| self.0.formulas(gradient, hessian)))
    }

    /// `function` takes the flat scores, the labels, the weights, and the columns and parameters by name.
    fn callback(
        &self,
        function: &Bound<PyAny>,
        weights: bool,
        parameters: Vec<String>,
    ) -> PyResult<(String, String)> {
        let py = function.py();
        let call = |batch: &Batch| -> PyResult<Claim> {
            let columns = named_columns(py, batch)?;
            let mut parameters = HashMap::new();
            for parameter in &batch.parameters {
                let value = match &parameter.value {
                    ParameterValue::Number(value) => value.into_bound_py_any(py),
                    ParameterValue::List(values) => values.into_bound_py_any(py),
                };
                parameters.insert(&parameter.name, value?);
            }
            let (gradient, hessian) = function
                .call1((&batch.scores, &batch.labels, &batch.weights, columns, parameters))?
                .extract()?;
            Ok(Claim { gradient, hessian })
        };
        let reads = Reads { weights, parameters };
        written(
            self.0.callback(&reads, |batch| call(batch).map_err(|error| CheckError::Callback(error.into()))),
        )
    }
}

/// The columns as a table has them: text where the loss compares one with levels, and else numbers.
fn named_columns<'a, 'py>(
    py: Python<'py>,
    batch: &'a Batch,
) -> PyResult<HashMap<&'a str, Bound<'py, PyAny>>> {
    let (mut named, mut texts) = (HashMap::new(), HashMap::new());
    for ((name, values), level) in batch.column_names.iter().zip(&batch.columns).zip(&batch.levels) {
        let Some(Level { column, level }) = level else {
            named.insert(name.as_str(), values.into_bound_py_any(py)?);
            continue;
        };
        // Rows with none of the loss's levels keep their groups apart, if the loss also groups by the column.
        let codes = batch.column_names.iter().position(|name| name == column).map(|at| &batch.columns[at]);
        let other = |row: usize| format!("another level ({})", codes.map_or(0.0, |codes| codes[row]));
        let text: &mut Vec<String> =
            texts.entry(column.as_str()).or_insert_with(|| (0..values.len()).map(other).collect());
        text.iter_mut().zip(values).filter(|it| *it.1 != 0.0).for_each(|(cell, _)| cell.clone_from(level));
    }
    for (name, text) in texts {
        named.insert(name, text.into_bound_py_any(py)?);
    }
    Ok(named)
}

fn written(report: Result<Report, CheckError>) -> PyResult<(String, String)> {
    let refuse = |error: &dyn std::error::Error| PyValueError::new_err(error.to_string());
    match report {
        Ok(report) => {
            Ok((serde_json::to_string(&report).map_err(|error| refuse(&error))?, report.to_string()))
        }
        Err(CheckError::Callback(cause)) => {
            Err(cause.downcast().map_or_else(|other| refuse(&*other), |raised| *raised))
        }
        Err(error) => Err(refuse(&error)),
    }
}
