//! The derivative checker.

use std::collections::HashMap;

use lossmith_check::{Batch, CheckError, Checker, Claim, Reads, Report};
use lossmith_losses::{Loss, ParameterValue};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::error::exception;
use crate::loss::PyLoss;
use crate::table::Table;

/// Checks derivatives of one loss. Each check returns the report as JSON and as text.
#[pyclass(frozen, name = "Checker", module = "lossmith._core")]
pub struct PyChecker {
    checker: Checker,
    loss: Loss,
}

#[pymethods]
impl PyChecker {
    #[new]
    fn new(
        loss: &PyLoss,
        labels: Option<usize>,
        classes: Option<usize>,
        table: Option<&Table>,
        scores: Option<Vec<f64>>,
        keep_parameters: bool,
    ) -> PyResult<Self> {
        let data = table.map(Table::dataset).transpose()?;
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
            let [labels, columns] = data.loss_inputs(&loss).map_err(exception)?;
            checker = checker.rows(labels, columns, scores);
        }
        Ok(Self { checker: if keep_parameters { checker.keep_parameters() } else { checker }, loss })
    }

    fn formulas(&self, py: Python, gradient: &str, hessian: Option<&str>) -> PyResult<(String, String)> {
        written(py.detach(|| self.checker.formulas(gradient, hessian)))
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
            let columns: HashMap<_, _> = self.loss.columns().iter().zip(&batch.columns).collect();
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
            self.checker
                .callback(&reads, |batch| call(batch).map_err(|error| CheckError::Callback(error.into()))),
        )
    }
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
