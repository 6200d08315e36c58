//! Cross-validation.

use std::sync::atomic::AtomicBool;
use std::sync::mpsc::channel;

use lossmith_booster::{Fold, Splitting, Validated};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::exception;
use crate::fit::{GivenMetric, run, to_metric};
use crate::loss::PyLoss;
use crate::params::booster;
use crate::table::Table;

/// A loss's rounds, each metric's name with its values by fold and round, and the warnings.
type Outcome = (PyLoss, usize, Vec<(String, Vec<Vec<f64>>)>, Vec<String>);

#[derive(FromPyObject)]
pub(crate) enum GivenFolds<'py> {
    Count(usize),
    /// Each fold's rows to train on and to test on.
    Rows(Vec<(PyReadonlyArray1<'py, usize>, PyReadonlyArray1<'py, usize>)>),
}

/// Cross-validates each loss, or the default one if there is none.
#[pyfunction]
#[pyo3(signature = (params, losses, table, *, folds, metrics, classify))]
pub(crate) fn cross_validate(
    params: &Bound<PyDict>,
    losses: Vec<PyRef<PyLoss>>,
    table: &Table,
    folds: GivenFolds,
    metrics: Vec<GivenMetric>,
    classify: bool,
) -> PyResult<Vec<Outcome>> {
    let table = table.read(params.py());
    let (booster, data) = (booster(params)?, table.dataset()?);
    let mut losses: Vec<_> = losses.iter().map(|loss| loss.0.clone()).collect();
    if losses.is_empty() {
        losses.push(booster.training(None, data).classifier(classify).loss().map_err(exception)?);
    }
    let (interrupt, (events, inbox)) = (AtomicBool::new(false), channel());
    let mut validation = booster.cross_validation(&losses, data).classifier(classify).interrupt(&interrupt);
    validation = match folds {
        GivenFolds::Count(count) => validation.folds(count),
        GivenFolds::Rows(folds) => {
            let rows = |rows: &PyReadonlyArray1<usize>| rows.as_array().to_vec();
            let folds = folds.iter().map(|(train, test)| Fold { train: rows(train), test: rows(test) });
            validation.splitting(Splitting::Given(folds.collect()))
        }
    };
    for metric in metrics {
        validation = validation.metric(to_metric(metric, &events)?);
    }
    let results = params.py().detach(|| run(|| validation.run(), events, inbox, &interrupt))?;
    let outcome = |(loss, Validated { rounds, scores, warnings, .. })| {
        (
            PyLoss::from(loss),
            rounds,
            scores.into_iter().map(|scores| (scores.metric.to_string(), scores.curves)).collect(),
            warnings.iter().map(ToString::to_string).collect(),
        )
    };
    Ok(losses.into_iter().zip(results).map(outcome).collect())
}
