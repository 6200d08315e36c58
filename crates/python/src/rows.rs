//! Predicts a few rows straight from Python's values, since building a table would take far longer.
//!
//! Whatever is not plain gives `None`. The caller then builds a table, and so every conversion and every error is
//! the same for one row as for many.

use std::collections::HashMap;

use lossmith_booster::{FeatureInfo, FeatureKind, Model};
use ndarray::Array2;
use numpy::prelude::*;
use numpy::{Element, PyArray2};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyFloat, PyInt, PyString};

/// The values of an array of floats that has one row, if the model can take them as they are.
pub fn only_row(model: &Model, x: &Bound<PyAny>) -> Option<Vec<f64>> {
    fn floats<T: Element + Copy + Into<f64>>(x: &Bound<PyAny>) -> Option<Vec<f64>> {
        let array =
            x.cast_exact::<PyArray2<T>>().ok().filter(|array| array.shape()[0] == 1 && array.is_aligned())?;
        let values = array.to_vec().unwrap_or_else(|_| array.to_owned_array().into_iter().collect());
        Some(values.into_iter().map(Into::into).collect())
    }
    let row = floats::<f64>(x).or_else(|| floats::<f32>(x))?;
    model.takes_as_is(&row).then_some(row)
}

/// The raw scores or the predictions of a data frame's rows.
pub fn predict_cells(
    model: &Model,
    names: &[PyBackedStr],
    rows: &[Vec<Bound<PyAny>>],
    raw: bool,
) -> Option<Array2<f64>> {
    let (schema, width) = (model.schema(), rows.first()?.len());
    let positions: HashMap<&str, usize> = names.iter().map(|name| &**name).zip(0..).collect();
    let find = |name: &str| positions.get(name).copied();
    let features: Vec<usize> = match schema.named {
        _ if positions.len() < width => return None,
        true => schema.features.iter().map(|info| find(&info.name)).collect::<Option<_>>()?,
        false if schema.features.len() == width => schema.column_order(names).ok()?,
        false => return None,
    };
    let offsets: Vec<usize> = model.roles().offsets.iter().map(|name| find(name)).collect::<Option<_>>()?;
    let columns: Vec<usize> = model.prediction_columns().filter(|_| !raw).map(find).collect::<Option<_>>()?;

    let (mut predictor, mut results) = (model.row_predictor(), Vec::new());
    for cells in rows {
        let feature = |(info, &at): (&FeatureInfo, &usize)| match info.kind {
            FeatureKind::Category => level(&info.levels, cells.get(at)?),
            FeatureKind::Time => number(cells.get(at)?).filter(|value| value.is_nan()),
            _ => number(cells.get(at)?),
        };
        let finite = |&at: &usize| number(cells.get(at)?).filter(|value| value.is_finite());
        let row: Vec<f64> = schema.features.iter().zip(&features).map(feature).collect::<Option<_>>()?;
        let offset: Vec<f64> = offsets.iter().map(finite).collect::<Option<_>>()?;
        let columns: Vec<f64> = columns.iter().map(finite).collect::<Option<_>>()?;
        let values =
            if raw { predictor.raw(&row, &offset) } else { predictor.predict_with(&row, &offset, &columns) };
        results.extend_from_slice(values.ok()?);
    }
    Array2::from_shape_vec((rows.len(), results.len() / rows.len()), results).ok()
}

fn number(cell: &Bound<PyAny>) -> Option<f64> {
    if cell.is_instance_of::<PyFloat>() || cell.is_instance_of::<PyInt>() {
        cell.extract().ok()
    } else {
        cell.is_none().then_some(f64::NAN)
    }
}

/// The position of a cell among `levels`, or NaN if it is missing.
fn level(levels: &[String], cell: &Bound<PyAny>) -> Option<f64> {
    let position = |name: &str| levels.iter().position(|level| level == name).map(|at| at as f64);
    if let Ok(text) = cell.cast_exact::<PyString>() {
        position(text.to_str().ok()?)
    } else if cell.is_exact_instance_of::<PyInt>() {
        position(&cell.to_string())
    } else {
        number(cell).filter(|value| value.is_nan())
    }
}
