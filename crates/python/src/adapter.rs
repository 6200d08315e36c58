//! A loss for other libraries: as their objective, and as a measure of their predictions.

use lossmith_booster::{Classes, HessianRule, ObjectiveAdapter, Predicted};
use numpy::prelude::*;
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::error::exception;
use crate::exchange::with_cluster;
use crate::lock::with_locked;
use crate::loss::PyLoss;
use crate::table::Table;

/// What another boosting library needs to train on a loss and one table.
#[pyclass(frozen, name = "ObjectiveAdapter", module = "lossmith._core")]
pub struct PyObjectiveAdapter(ObjectiveAdapter);

#[pymethods]
impl PyObjectiveAdapter {
    /// `exchange` joins the workers that hold the table's other rows.
    #[new]
    #[pyo3(signature = (loss, table, outputs, hessian, exchange=None))]
    fn new(
        py: Python,
        loss: &PyLoss,
        table: &Table,
        outputs: Option<usize>,
        hessian: &str,
        exchange: Option<Bound<PyAny>>,
    ) -> PyResult<Self> {
        let table = table.read(py);
        let (data, rule) = (table.dataset()?, hessian.parse::<HessianRule>().map_err(exception)?);
        with_cluster(py, exchange, |cluster| ObjectiveAdapter::new(&loss.0, data, outputs, rule, cluster))
            .map(Self)
    }

    #[getter]
    fn base_scores(&self) -> &[f64] {
        self.0.base_scores()
    }

    #[getter]
    fn needs_all_rows(&self) -> bool {
        self.0.needs_all_rows()
    }

    /// The weighted gradient and curvature.
    fn slopes<'py>(
        &self,
        py: Python<'py>,
        table: &Table,
        scores: PyReadonlyArray1<f64>,
        exchange: Option<Bound<PyAny>>,
    ) -> PyResult<[Bound<'py, PyArray1<f64>>; 2]> {
        let table = table.read(py);
        let (data, given, scores) = (table.dataset()?, scores.as_untyped(), scores.as_slice()?);
        // NumPy allocates the results, since it asks for huge pages.
        let arrays = [(); 2].map(|()| PyArray1::zeros(py, scores.len(), false));
        let [mut gradient, mut curvature] = arrays.each_ref().map(|array| array.readwrite());
        let (gradients, curvatures) = (gradient.as_slice_mut()?, curvature.as_slice_mut()?);
        with_locked(py, &[given], || {
            with_cluster(py, exchange, |cluster| self.0.slopes(data, scores, gradients, curvatures, cluster))
        })?;
        drop((gradient, curvature));
        Ok(arrays)
    }
}

/// The mean of a loss at any model's flat scores and predictions. With `classes`, labels are their positions.
#[pyfunction]
pub fn mean_loss(
    py: Python,
    loss: &PyLoss,
    table: &Table,
    scores: PyReadonlyArray1<f64>,
    predictions: PyReadonlyArray1<f64>,
    classes: Option<usize>,
    n_jobs: Option<i32>,
) -> PyResult<f64> {
    let classes = classes.map(|count| Classes::Numbers((0..count).map(|class| class as f64).collect()));
    let table = table.read(py);
    let data = table.dataset()?.view().with_classes(classes);
    let predicted = Predicted { scores: scores.as_slice()?, predictions: predictions.as_slice()? };
    with_locked(py, &[scores.as_untyped(), predictions.as_untyped()], || {
        py.detach(|| predicted.mean_loss(&loss.0, &data, n_jobs.unwrap_or(0))).map_err(exception)
    })
}
