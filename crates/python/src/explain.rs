//! Explaining, showing and exporting a model.

use std::collections::BTreeMap;
use std::path::PathBuf;

use lossmith_booster::{FeatureKind, Predictor};
use lossmith_export::{ExportOptions, Format};
use lossmith_report::{LossView, Report};
use ndarray::{Array2, Array3, Axis};
use numpy::prelude::*;
use numpy::{PyArray2, PyArray3};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::error::exception;
use crate::loss::PyLoss;
use crate::model::PyModel;
use crate::table::Table;

/// Explaining a large table takes minutes, so it stops to look for Ctrl-C after so many rows times trees.
const WORK_BETWEEN_SIGNALS: usize = 1 << 22;
/// Fewer rows would leave threads idle.
const LEAST_ROWS_BETWEEN_SIGNALS: usize = 2048;

fn predictor(model: &PyModel, rounds: Option<usize>, n_jobs: Option<i32>) -> Predictor<'_> {
    model.0.predictor().rounds(rounds.unwrap_or(usize::MAX)).n_jobs(n_jobs.unwrap_or(0))
}

/// By row, output and feature, with the base value last.
#[pyfunction]
pub fn shap_values<'py>(
    py: Python<'py>,
    model: &PyModel,
    table: &Table,
    rounds: Option<usize>,
    n_jobs: Option<i32>,
) -> PyResult<Bound<'py, PyArray3<f64>>> {
    let table = table.read(py);
    let (predictor, features) = (predictor(model, rounds, n_jobs), table.features());
    let (rows, width) = (features.rows(), model.0.schema().features.len() + 1);
    let step = (WORK_BETWEEN_SIGNALS / (model.0.terms().len() + width)).max(LEAST_ROWS_BETWEEN_SIGNALS);
    if rows <= step {
        return Ok(py.detach(|| predictor.shap_values(features)).map_err(exception)?.into_pyarray(py));
    }
    // This names a bad row by its place in the whole table.
    py.detach(|| predictor.rounds(0).raw(features)).map_err(exception)?;
    let mut values = Array3::zeros((rows, model.0.outputs(), width));
    for (at, mut part) in values.axis_chunks_iter_mut(Axis(0), step).enumerate() {
        py.check_signals()?;
        let found = py.detach(|| predictor.shap_values(&features.slice(at * step..(at + 1) * step)?));
        part.assign(&found.map_err(exception)?);
    }
    Ok(values.into_pyarray(py))
}

/// The values by row and feature, the levels of each category, and the features that are times.
type FeatureValues<'py> = (Bound<'py, PyArray2<f64>>, BTreeMap<usize, Vec<String>>, Vec<usize>);

/// A table as the model reads it. A category's value is its level's position.
#[pyfunction]
pub fn feature_values<'py>(py: Python<'py>, model: &PyModel, table: &Table) -> PyResult<FeatureValues<'py>> {
    let (table, schema) = (table.read(py), model.0.schema());
    let columns = schema.align(table.features()).map_err(exception)?;
    let values =
        Array2::from_shape_fn((table.features().rows(), columns.len()), |(row, at)| columns[at].get(row));
    let of_kind = |kind| (0..columns.len()).filter(move |&at| schema.features[at].kind == kind);
    let levels = of_kind(FeatureKind::Category).map(|at| (at, schema.features[at].levels.clone()));
    Ok((values.into_pyarray(py), levels.collect(), of_kind(FeatureKind::Time).collect()))
}

/// By row and tree.
#[pyfunction]
pub fn leaf_indices<'py>(
    py: Python<'py>,
    model: &PyModel,
    table: &Table,
    rounds: Option<usize>,
    n_jobs: Option<i32>,
) -> PyResult<Bound<'py, PyArray2<u32>>> {
    let table = table.read(py);
    let leaves = py.detach(|| predictor(model, rounds, n_jobs).leaf_indices(table.features()));
    Ok(leaves.map_err(exception)?.into_pyarray(py))
}

/// The trees as text.
#[pyfunction]
pub fn dump(py: Python, model: &PyModel) -> String {
    py.detach(|| model.0.dump().to_string())
}

/// Writes the file, and returns what its caller has to know.
#[pyfunction]
#[expect(clippy::too_many_arguments)]
pub fn export(
    py: Python,
    model: &PyModel,
    path: PathBuf,
    format: &str,
    raw: bool,
    unbounded: bool,
    double: bool,
    sparse: Option<bool>,
    codes: bool,
) -> PyResult<Vec<String>> {
    py.detach(|| {
        let exported = format.parse().and_then(|format: Format| {
            format.export(&model.0, ExportOptions { raw, unbounded, double, sparse, codes })
        });
        let exported = exported.map_err(|error| PyValueError::new_err(error.to_string()))?;
        exported.save(path).map_err(exception)?;
        Ok(exported.notes)
    })
}

/// The report as an HTML document, which is also written to `path`.
#[pyfunction]
pub fn report(
    py: Python,
    model: &PyModel,
    table: Option<&Table>,
    title: Option<String>,
    path: Option<PathBuf>,
) -> PyResult<String> {
    let table = table.map(|table| table.read(py));
    let mut report = Report::new(&model.0);
    if let Some(table) = &table {
        report = table.dataset().map_or(report.clone().features(table.features()), |data| report.data(data));
    }
    let report = title.into_iter().fold(report, Report::title);
    py.detach(|| {
        let page = report.page()?;
        path.map_or(Ok(()), |path| lossmith_booster::write_file(&path, page.as_bytes())).map(|()| page)
    })
    .map_err(exception)
}

/// A model's short display for a notebook.
#[pyfunction]
pub fn model_html(model: &PyModel) -> String {
    Report::new(&model.0).fragment()
}

/// A loss's display for a notebook.
#[pyfunction]
pub fn loss_html(py: Python, loss: &PyLoss) -> PyResult<String> {
    py.detach(|| LossView::new(&loss.0, loss.0.example_shape(None, None))?.fragment()).map_err(exception)
}
