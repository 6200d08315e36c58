//! A table whose numbers stay in NumPy's arrays.

use lossmith_booster::{Column, Dataset, FeatureKind, Features, LevelOrder, Partition, Roles, SparseValues};
use ndarray::{ArrayView, Dimension};
use numpy::prelude::*;
use numpy::{Element, PyArray, PyArray1, PyArray2, PyUntypedArray};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use crate::error::exception;
use crate::lock::{Lock, Pinned};

/// Features, with whatever else a row has: labels, a weight, an offset and the loss's columns.
#[pyclass(frozen, module = "lossmith._core")]
pub struct Table {
    /// Its lifetime is really that of `arrays`, and is cut down to `&self` wherever it is handed out.
    data: Contents<'static>,
    arrays: Arrays,
    /// While this second reference to its columns lives, a pandas frame copies them before it writes.
    _frame: Option<Py<PyAny>>,
}

/// A table whose arrays are read-only for as long as this lives.
pub struct Reading<'a> {
    data: &'a Contents<'a>,
    _lock: Lock<'a>,
}

enum Contents<'a> {
    Unlabelled(Box<Features<'a>>),
    Labelled(Box<Dataset<'a>>),
}

/// The Python `Column`: values, their kind, the names and type of categories, and whether they are an enum.
#[derive(FromPyObject)]
struct GivenColumn<'py>(Bound<'py, PyUntypedArray>, String, Option<Vec<String>>, Option<String>, bool);

/// The arrays that a table's views point into.
#[derive(Default)]
struct Arrays(Pinned);

impl Arrays {
    fn view<T: Element, D: Dimension>(
        &mut self,
        array: &Bound<PyArray<T, D>>,
    ) -> PyResult<ArrayView<'static, T, D>> {
        if !array.is_aligned() {
            return Err(PyValueError::new_err("the array is not aligned in memory"));
        }
        self.0.add(array.as_untyped())?;
        // SAFETY: the array is aligned, and is pinned while the table lives. Its values are reached only through
        // `Table::read`, which makes it read-only.
        Ok(unsafe { array.as_raw_array().deref_into_view() })
    }

    fn column(&mut self, GivenColumn(values, _, levels, ..): GivenColumn) -> PyResult<Column<'static>> {
        if let Some(levels) = levels {
            let codes = match values.dtype().itemsize() {
                1 => self.view(values.cast::<PyArray1<u8>>()?)?.into(),
                2 => self.view(values.cast::<PyArray1<u16>>()?)?.into(),
                _ => self.view(values.cast::<PyArray1<u32>>()?)?.into(),
            };
            return Ok(Column::Text { codes, levels: levels.into() });
        }
        match values.cast::<PyArray1<f32>>() {
            Ok(single) => Ok(self.view(single)?.into()),
            Err(_) => Ok(self.view(values.cast::<PyArray1<f64>>()?)?.into()),
        }
    }

    /// A matrix, `(rows, columns)`, or the `(width, starts, indices, values)` of compressed sparse rows.
    fn features(&mut self, given: &Bound<PyAny>) -> PyResult<Features<'static>> {
        if let Ok(matrix) = given.cast::<PyArray2<f64>>() {
            return Ok(self.view(matrix)?.into());
        }
        if let Ok(matrix) = given.cast::<PyArray2<f32>>() {
            return Ok(self.view(matrix)?.into());
        }
        if given.len()? == 4 {
            return self.sparse(given);
        }
        let (rows, columns): (usize, Vec<GivenColumn>) = given.extract()?;
        let mut orders = Vec::new();
        for (at, GivenColumn(_, kind, levels, _, is_enum)) in columns.iter().enumerate() {
            match (kind.as_str(), levels) {
                ("ordered", Some(levels)) if *is_enum => orders.push((at, LevelOrder::listed(levels))),
                ("ordered", Some(levels)) => orders.push((at, LevelOrder::ranked(levels))),
                _ => {}
            }
        }
        let kinds = columns.iter().map(|column| kind(&column.1)).collect();
        let level_type = |column: &GivenColumn| serde_json::from_value(column.3.as_deref()?.into()).ok();
        let level_types = columns.iter().map(level_type).collect();
        let columns = columns.into_iter().map(|column| self.column(column)).collect::<PyResult<_>>()?;
        let features = Features::from_columns(rows, columns).with_kinds(kinds).with_level_types(level_types);
        let mut orders = orders.into_iter();
        orders
            .try_fold(features, |features, (at, order)| features.with_level_order(at, order))
            .map_err(exception)
    }

    fn sparse(&mut self, given: &Bound<PyAny>) -> PyResult<Features<'static>> {
        let (width, starts, indices, values): (usize, Bound<PyAny>, Bound<PyAny>, Bound<PyAny>) =
            given.extract()?;
        let values = match values.cast::<PyArray1<f32>>() {
            Ok(singles) => SparseValues::F32(self.slice(singles)?),
            Err(_) => SparseValues::F64(self.slice(values.cast::<PyArray1<f64>>()?)?),
        };
        // An index that is negative or too large stays out of range.
        let features = if let Ok(indices) = indices.cast::<PyArray1<i32>>() {
            let (starts, indices) = (self.slice(starts.cast::<PyArray1<i32>>()?)?, self.slice(indices)?);
            Features::from_csr_in_place(width, starts, bytemuck::cast_slice::<_, u32>(indices), values)
        } else {
            let narrow = |&index: &i64| u32::try_from(index).unwrap_or(u32::MAX);
            let indices: Vec<u32> = self.slice(indices.cast()?)?.iter().map(narrow).collect();
            Features::from_csr_in_place(width, self.slice(starts.cast::<PyArray1<i64>>()?)?, indices, values)
        };
        features.map_err(exception)
    }

    fn slice<T: Element>(&mut self, array: &Bound<PyArray1<T>>) -> PyResult<&'static [T]> {
        self.view(array)?.to_slice().ok_or_else(|| PyValueError::new_err("the array is not contiguous"))
    }
}

/// The position among a table's `given` names of each of the `wanted` ones.
#[pyfunction]
pub fn match_columns(wanted: Vec<PyBackedStr>, given: Vec<PyBackedStr>) -> Vec<Option<usize>> {
    lossmith_suggest::match_columns(&wanted, &given)
}

fn kind(name: &str) -> FeatureKind {
    match name {
        "boolean" => FeatureKind::Boolean,
        "time" => FeatureKind::Time,
        "category" | "ordered" => FeatureKind::Category,
        _ => FeatureKind::Number,
    }
}

#[pymethods]
impl Table {
    /// `roles` names the columns of the features that are the weight, the offset and the group instead.
    #[new]
    #[pyo3(signature = (features, names, labels, weights, offsets, columns, partitions, roles=None, headers=None, frame=None))]
    #[expect(clippy::too_many_arguments)]
    fn new(
        features: &Bound<PyAny>,
        names: Option<Vec<String>>,
        labels: Vec<GivenColumn>,
        weights: Option<GivenColumn>,
        offsets: Vec<GivenColumn>,
        columns: Vec<(String, GivenColumn)>,
        partitions: Vec<(usize, usize)>,
        roles: Option<(Option<String>, Vec<String>, Option<String>)>,
        headers: Option<Vec<String>>,
        frame: Option<Py<PyAny>>,
    ) -> PyResult<Self> {
        let mut arrays = Arrays::default();
        let mut features = arrays.features(features)?;
        if let Some(names) = names {
            features = features.with_names(names);
        }
        if let Some(headers) = headers {
            features = features.with_headers(headers);
        }
        for offset in offsets {
            features = features.with_offset(arrays.column(offset)?);
        }
        for (name, column) in columns {
            features = features.with_column(name, arrays.column(column)?);
        }
        let roles =
            roles.map(|(weight, offsets, group)| Roles { weight, offsets, group, ..Roles::default() });
        let mut labels = labels.into_iter();
        let Some(first) = labels.next() else {
            if let Some(roles) = roles {
                features = roles.assign(features).map_err(exception)?;
            }
            return Ok(Self { data: Contents::Unlabelled(features.into()), arrays, _frame: frame });
        };
        let partitions = partitions.into_iter().map(|(index, rows)| Partition { index, rows }).collect();
        let order = if first.1 == "ordered" { first.2.clone().unwrap_or_default() } else { Vec::new() };
        let mut data =
            Dataset::new(features, arrays.column(first)?).with_partitions(partitions).with_class_order(order);
        if let Some(roles) = roles {
            data = data.with_roles(&roles).map_err(exception)?;
        }
        for label in labels {
            data = data.with_label(arrays.column(label)?);
        }
        if let Some(weights) = weights {
            data = data.with_weights(arrays.column(weights)?);
        }
        Ok(Self { data: Contents::Labelled(data.into()), arrays, _frame: frame })
    }

    /// The rows, and the columns of the features.
    #[getter]
    fn shape(&self) -> (usize, usize) {
        (self.data.features().rows(), self.data.features().width())
    }
}

impl Table {
    /// The only way to the table's values.
    pub fn read(&self, py: Python) -> Reading<'_> {
        Reading { data: &self.data, _lock: self.arrays.0.lock(py) }
    }
}

impl<'a> Contents<'a> {
    fn features(&self) -> &Features<'a> {
        match self {
            Self::Unlabelled(features) => features,
            Self::Labelled(data) => data.features(),
        }
    }
}

impl<'a> Reading<'a> {
    /// The features, with the offset and the loss's columns.
    pub fn features(&self) -> &Features<'_> {
        self.data.features()
    }

    /// The same, for an iterator that outlasts this call. It must read the table anew around each of its steps.
    pub fn features_for_later(&self) -> &'a Features<'a> {
        self.data.features()
    }

    /// The whole table, which must have labels.
    pub fn dataset(&self) -> PyResult<&Dataset<'_>> {
        match self.data {
            Contents::Unlabelled(_) => Err(PyValueError::new_err("there are no labels")),
            Contents::Labelled(data) => Ok(data),
        }
    }
}
