//! A trained model: prediction, its file and what it knows.

use std::path::PathBuf;

use lossmith_booster::{Classes, Metric, Model, Stages};
use ndarray::Array2;
use numpy::PyArray1;
use numpy::prelude::*;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};

use crate::error::exception;
use crate::loss::PyLoss;
use crate::rows::{only_row, predict_cells};
use crate::table::Table;

/// A trained model.
#[pyclass(frozen, name = "Model", module = "lossmith._core")]
pub struct PyModel(pub Model);

/// A model as a pickle holds it. Those of release 0.1.0 hold JSON.
#[derive(FromPyObject)]
enum Saved {
    Bytes(PyBackedBytes),
    Json(PyBackedStr),
}

/// What is asked of a model for each row.
#[derive(Clone, Copy, PartialEq)]
enum Output {
    Raw,
    Predictions,
    Probabilities,
    Classes,
}

impl Output {
    fn named(name: &str) -> PyResult<Self> {
        match name {
            "raw" => Ok(Self::Raw),
            "predictions" => Ok(Self::Predictions),
            "probabilities" => Ok(Self::Probabilities),
            "classes" => Ok(Self::Classes),
            _ => Err(PyValueError::new_err(format!("unknown output `{name}`"))),
        }
    }

    /// From raw scores or predictions. A single column becomes a one-dimensional array.
    fn array<'py>(self, py: Python<'py>, model: &Model, values: Array2<f64>) -> PyResult<Bound<'py, PyAny>> {
        match self {
            Self::Classes if model.is_multilabel() => {
                Ok(model.likeliest_labels(&values).into_pyarray(py).into_any())
            }
            Self::Classes => {
                let classes = model.likeliest_classes(&values);
                if values.ncols() > 1 {
                    // The greatest of other quantities, such as a mean and a deviation, names no class.
                    model.probabilities(values).map_err(exception)?;
                }
                Ok(classes.into_pyarray(py).into_any())
            }
            Self::Probabilities => {
                Ok(model.probabilities(values).map_err(exception)?.into_pyarray(py).into_any())
            }
            _ if values.ncols() == 1 => Ok(values.remove_axis(ndarray::Axis(1)).into_pyarray(py).into_any()),
            _ => Ok(values.into_pyarray(py).into_any()),
        }
    }
}

#[pymethods]
impl PyModel {
    #[new]
    fn new(py: Python, saved: Saved) -> PyResult<Self> {
        let bytes: &[u8] = match &saved {
            Saved::Bytes(bytes) => bytes,
            Saved::Json(json) => json.as_bytes(),
        };
        py.detach(|| Model::from_bytes(bytes)).map(Self).map_err(exception)
    }

    #[staticmethod]
    fn load(py: Python, path: PathBuf) -> PyResult<Self> {
        py.detach(|| Model::load(path)).map(Self).map_err(exception)
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.0.save(path)).map_err(exception)
    }

    fn to_json(&self, py: Python) -> String {
        py.detach(|| self.0.to_json())
    }

    fn __getnewargs__(&self, py: Python) -> (Vec<u8>,) {
        (py.detach(|| self.0.to_bytes()),)
    }

    #[getter]
    fn loss(&self) -> PyLoss {
        self.0.loss().clone().into()
    }

    #[getter]
    fn loss_name(&self) -> Option<&str> {
        self.0.loss_name()
    }

    #[getter]
    fn feature_names(&self) -> Vec<&str> {
        self.0.schema().features.iter().map(|info| info.name.as_str()).collect()
    }

    #[getter]
    fn has_feature_names(&self) -> bool {
        self.0.schema().named
    }

    #[getter]
    fn also_features(&self) -> Vec<String> {
        self.0.history().params.also_features.clone().unwrap_or_default()
    }

    #[getter]
    fn prediction_names(&self) -> &[String] {
        self.0.link().names()
    }

    #[getter]
    fn output_names(&self) -> Vec<String> {
        self.0.output_names()
    }

    /// The columns that were the weight, the offset and the group in the training table, where they had names.
    #[getter]
    fn role_columns(&self) -> (Option<&str>, &[String], Option<&str>) {
        let roles = self.0.roles();
        (roles.weight.as_deref(), &roles.offsets, roles.group.as_deref())
    }

    #[getter]
    fn classes<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let list = |classes: &Classes| match classes {
            Classes::Numbers(values) => values.into_bound_py_any(py),
            Classes::Text(names) => names.into_bound_py_any(py),
        };
        self.0.classes().map(list).transpose()
    }

    #[getter]
    fn is_multilabel(&self) -> bool {
        self.0.is_multilabel()
    }

    #[getter]
    fn reads_groups(&self) -> bool {
        self.0.link().reads_groups()
    }

    /// For each way in which `predict` groups rows, a number for each of the table's groups.
    fn group_keys<'py>(&self, py: Python<'py>, table: &Table) -> PyResult<Vec<Bound<'py, PyArray1<f64>>>> {
        let table = table.read(py);
        let keys = py.detach(|| self.0.group_keys(table.features())).map_err(exception)?;
        Ok(keys.into_iter().map(|keys| keys.into_pyarray(py)).collect())
    }

    #[getter]
    fn decision_threshold(&self) -> Option<f64> {
        self.0.decision_threshold()
    }

    #[getter]
    fn base_scores(&self) -> &[f64] {
        self.0.base_scores()
    }

    #[getter]
    fn fitted_constants(&self) -> Vec<(&str, f64)> {
        self.0.fitted_constants()
    }

    #[getter]
    fn learned(&self) -> Vec<(&str, f64)> {
        let names = self.0.program().learned.iter().map(|learned| learned.name.as_str());
        names.zip(self.0.constants().learned.iter().copied()).collect()
    }

    #[getter]
    fn rounds(&self) -> usize {
        self.0.rounds()
    }

    fn warnings(&self) -> Vec<String> {
        self.0.warnings().iter().map(ToString::to_string).collect()
    }

    /// A message for each feature in which many rows have a level that training never saw.
    fn unseen_levels(&self, py: Python, table: &Table) -> PyResult<Vec<String>> {
        let table = table.read(py);
        let found = py.detach(|| self.0.unseen_levels(table.features())).map_err(exception)?;
        Ok(found.iter().map(ToString::to_string).collect())
    }

    /// The parameters, the curves and the best round, as JSON.
    fn history(&self) -> String {
        serde_json::to_string(self.0.history()).expect("a history has only string keys")
    }

    /// The held-out predictions of an automatic fit that has just been made, as `output`.
    fn out_of_fold<'py>(&self, py: Python<'py>, output: &str) -> PyResult<Option<Bound<'py, PyAny>>> {
        let (Some(mut values), output) = (self.0.out_of_fold().cloned(), Output::named(output)?) else {
            return Ok(None);
        };
        if output == Output::Probabilities {
            // Rows that were never held out stay NaN.
            let known: Vec<usize> = (0..values.nrows()).filter(|&row| !values[[row, 0]].is_nan()).collect();
            let Ok(found) = self.0.probabilities(values.select(ndarray::Axis(0), &known)) else {
                return Ok(None);
            };
            values = Array2::from_elem((values.nrows(), found.ncols()), f64::NAN);
            known.iter().zip(found.rows()).for_each(|(&row, found)| values.row_mut(row).assign(&found));
        }
        Output::Predictions.array(py, &self.0, values).map(Some)
    }

    fn importance<'py>(&self, py: Python<'py>, kind: &str) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let unknown = |cause| PyValueError::new_err(format!("the kind of importance: {cause}"));
        Ok(self.0.importance(serde_json::from_value(kind.into()).map_err(unknown)?).into_pyarray(py))
    }

    #[pyo3(signature = (table, metrics, n_jobs=None))]
    fn evaluate(
        &self,
        py: Python,
        table: &Table,
        metrics: Vec<String>,
        n_jobs: Option<i32>,
    ) -> PyResult<Vec<f64>> {
        let table = table.read(py);
        let (data, predictor) = (table.dataset()?, self.0.predictor().n_jobs(n_jobs.unwrap_or(0)));
        let metrics = metrics.iter().map(|text| text.parse()).collect::<Result<Vec<Metric>, _>>();
        py.detach(|| predictor.evaluate(data, &metrics?)).map_err(exception)
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        table: &Table,
        output: &str,
        rounds: Option<usize>,
        n_jobs: Option<i32>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let table = table.read(py);
        let (output, features) = (Output::named(output)?, table.features());
        let predictor = self.0.predictor().rounds(rounds.unwrap_or(usize::MAX)).n_jobs(n_jobs.unwrap_or(0));
        let predict =
            || if output == Output::Raw { predictor.raw(features) } else { predictor.predict(features) };
        output.array(py, &self.0, py.detach(predict).map_err(exception)?)
    }

    fn predict_interval<'py>(
        &self,
        py: Python<'py>,
        table: &Table,
        level: f64,
        n_jobs: Option<i32>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (table, predictor) = (table.read(py), self.0.predictor().n_jobs(n_jobs.unwrap_or(0)));
        let found = py.detach(|| predictor.interval(table.features(), level));
        Ok(found.map_err(exception)?.into_pyarray(py).into_any())
    }

    /// `predict` for a float array of one row, without building a table. Anything else gives `None`.
    fn predict_row<'py>(&self, x: &Bound<'py, PyAny>, output: &str) -> PyResult<Option<Bound<'py, PyAny>>> {
        let Some(row) = only_row(&self.0, x) else { return Ok(None) };
        let (output, mut predictor) = (Output::named(output)?, self.0.row_predictor());
        let Ok(values) =
            (if output == Output::Raw { predictor.raw(&row, &[]) } else { predictor.predict(&row) })
        else {
            return Ok(None);
        };
        if values.len() == 1 && matches!(output, Output::Raw | Output::Predictions) {
            return Ok(Some(PyArray1::from_slice(x.py(), values).into_any()));
        }
        let values = Array2::from_shape_fn((1, values.len()), |(_, at)| values[at]);
        output.array(x.py(), &self.0, values).map(Some)
    }

    /// The same for the rows of a small data frame.
    fn predict_cells<'py>(
        &self,
        py: Python<'py>,
        names: Vec<PyBackedStr>,
        rows: Vec<Vec<Bound<'py, PyAny>>>,
        output: &str,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let output = Output::named(output)?;
        let values = predict_cells(&self.0, &names, &rows, output == Output::Raw);
        values.map(|values| output.array(py, &self.0, values)).transpose()
    }

    fn stages(
        this: Py<Self>,
        py: Python,
        table: Py<Table>,
        output: &str,
        n_jobs: Option<i32>,
    ) -> PyResult<PyStages> {
        let output = Output::named(output)?;
        let stages = OwnedStages::try_new((this, table), |(model, table)| {
            let predictor = model.get().0.predictor().n_jobs(n_jobs.unwrap_or(0));
            predictor.stages(table.get().read(py).features_for_later(), output == Output::Raw)
        });
        Ok(PyStages { stages: stages.map_err(exception)?, output })
    }
}

type BorrowedStages<'a> = Stages<'a, 'a>;

self_cell::self_cell!(
    struct OwnedStages {
        owner: (Py<PyModel>, Py<Table>),
        #[not_covariant]
        dependent: BorrowedStages,
    }
);

/// An iterator over a table's results after each round.
#[pyclass(name = "Stages", module = "lossmith._core")]
pub struct PyStages {
    stages: OwnedStages,
    output: Output,
}

#[pymethods]
impl PyStages {
    fn __iter__(this: PyRef<Self>) -> PyRef<Self> {
        this
    }

    fn __next__<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let next = self.stages.with_dependent_mut(|(_, table), stages| {
            let _reading = table.get().read(py);
            py.detach(|| stages.next())
        });
        let model = &self.stages.borrow_owner().0.get().0;
        next.map(|values| self.output.array(py, model, values.map_err(exception)?)).transpose()
    }
}
