//! A linear model's coefficients.

use numpy::PyArray2;
use numpy::prelude::*;
use pyo3::prelude::*;

use crate::error::exception;
use crate::model::PyModel;
use crate::table::Table;

/// The fields of Python's `Coefficients`.
#[derive(IntoPyObject)]
pub struct Fields<'py> {
    names: Vec<String>,
    outputs: Vec<Option<usize>>,
    values: Vec<f64>,
    standard_errors: Option<Vec<f64>>,
    covariance: Option<Bound<'py, PyArray2<f64>>>,
    dispersion: Option<f64>,
    records: Vec<Vec<String>>,
}

/// With a table, they have covariances of this kind.
#[pyfunction]
pub fn coefficients<'py>(
    py: Python<'py>,
    model: &PyModel,
    table: Option<&Table>,
    kind: &str,
) -> PyResult<Fields<'py>> {
    let table = table.map(|table| table.read(py));
    let (data, kind) =
        (table.as_ref().map(|table| table.dataset()).transpose()?, kind.parse().map_err(exception)?);
    let found =
        py.detach(|| data.map_or_else(|| model.0.coefficients(), |data| model.0.coefficients_on(data, kind)));
    let found = found.map_err(exception)?;
    Ok(Fields {
        names: found.list.iter().map(|own| own.name.clone()).collect(),
        outputs: found.list.iter().map(|own| own.output).collect(),
        values: found.list.iter().map(|own| own.value).collect(),
        standard_errors: found.standard_errors(),
        dispersion: found.dispersion,
        records: found.records(),
        covariance: found.covariance.map(|matrix| matrix.into_pyarray(py)),
    })
}
