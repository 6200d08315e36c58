//! `lossmith._core`: converts between Python's types and the booster's. The package in `python/` wraps it.

#![allow(missing_debug_implementations, reason = "only Python sees these types")]

mod adapter;
mod check;
mod coefficients;
mod cv;
mod diagnose;
mod effects;
mod error;
mod exchange;
mod explain;
mod fit;
mod lock;
mod loss;
mod model;
mod params;
mod rows;
mod table;

use pyo3::prelude::*;

#[pymodule]
mod _core {
    #[pymodule_export]
    use crate::adapter::{PyObjectiveAdapter, mean_loss};
    #[pymodule_export]
    use crate::check::PyChecker;
    #[pymodule_export]
    use crate::coefficients::coefficients;
    #[pymodule_export]
    use crate::cv::cross_validate;
    #[pymodule_export]
    use crate::diagnose::diagnose;
    #[pymodule_export]
    use crate::effects::{PyEffects, write_csv};
    #[pymodule_export]
    use crate::explain::{
        dump, export, feature_values, leaf_indices, loss_html, model_html, report, shap_values,
    };
    #[pymodule_export]
    use crate::fit::{PyRound, fit};
    #[pymodule_export]
    use crate::loss::{PyLoss, catalogue};
    #[pymodule_export]
    use crate::model::{PyModel, PyStages};
    #[pymodule_export]
    use crate::params::{in_place_of, parameters};
    #[pymodule_export]
    use crate::table::{Table, match_columns};

    #[pymodule_export]
    #[expect(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");
}
