//! What a loss does on some labels.

use lossmith_report::DiagnosisView;
use pyo3::prelude::*;

use crate::error::exception;
use crate::loss::PyLoss;
use crate::table::Table;

/// The diagnosis as JSON, as text, as a piece of HTML and as SVG.
#[pyfunction]
pub fn diagnose(py: Python, loss: &PyLoss, table: &Table, classify: bool) -> PyResult<[String; 4]> {
    let table = table.read(py);
    let data = table.dataset()?;
    let found =
        py.detach(|| lossmith_booster::diagnose(&loss.0, &data.view().with_classes_for(&loss.0, classify)?));
    let found = found.map_err(exception)?;
    let (json, view) =
        (serde_json::to_string(&found).expect("a diagnosis has only string keys"), DiagnosisView(&found));
    Ok([json, found.to_string(), view.fragment(), view.svg()])
}
