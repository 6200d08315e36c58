//! A model as tables.

use std::path::PathBuf;

use lossmith_booster::{Band, Banding, Effects, FeatureInfo};
use numpy::PyArray2;
use numpy::prelude::*;
use pyo3::prelude::*;

use crate::error::exception;
use crate::model::PyModel;
use crate::table::Table;

/// A base and one table for each feature or pair.
#[pyclass(frozen, name = "Effects", module = "lossmith._core")]
pub struct PyEffects(Effects);

#[derive(IntoPyObject)]
struct BandFields {
    label: String,
    above: Option<f64>,
    up_to: Option<f64>,
    levels: Vec<String>,
    missing: bool,
    per_unit: bool,
}

#[derive(IntoPyObject)]
struct TableFields<'py> {
    name: String,
    output: usize,
    features: Vec<String>,
    bands: Vec<Vec<BandFields>>,
    effects: Bound<'py, PyArray2<f64>>,
    relativities: Option<Bound<'py, PyArray2<f64>>>,
    weights: Option<Bound<'py, PyArray2<f64>>>,
}

fn band_fields(band: &Band, info: &FeatureInfo) -> BandFields {
    let (above, up_to) = band.range.unzip();
    let levels = band.levels.iter().map(|&level| info.levels[level as usize].clone()).collect();
    BandFields {
        label: band.label(info),
        above,
        up_to,
        levels,
        missing: band.missing,
        per_unit: band.per_unit,
    }
}

#[pymethods]
impl PyEffects {
    #[new]
    fn new(
        py: Python,
        model: &PyModel,
        table: Option<&Table>,
        max_rows: Option<usize>,
        max_cost: Option<f64>,
    ) -> PyResult<Self> {
        let table = table.map(|table| table.read(py));
        let data = table.as_ref().map(|table| table.dataset()).transpose()?;
        let banding = Banding { max_rows, max_cost };
        let effects =
            py.detach(|| data.map_or_else(|| model.0.effects(), |data| model.0.effects_on(data, banding)));
        effects.map(Self).map_err(exception)
    }

    fn model(&self) -> PyModel {
        PyModel(self.0.model.clone())
    }

    /// Each output's base, and its relativity.
    fn bases(&self) -> Vec<(f64, Option<f64>)> {
        self.0
            .bases
            .iter()
            .enumerate()
            .map(|(output, &base)| (base, self.0.relativity(output, base)))
            .collect()
    }

    fn loss_and_cost(&self) -> (Option<f64>, f64) {
        (self.0.loss, self.0.cost)
    }

    fn tables<'py>(&self, py: Python<'py>) -> Vec<TableFields<'py>> {
        let (effects, features) = (&self.0, &self.0.model.schema().features);
        let tables = effects.tables.iter().map(|table| {
            let bands = table.bands.iter().zip(&table.features);
            let relativity = |effect| effects.relativity(table.output, effect).unwrap_or(f64::NAN);
            TableFields {
                name: effects.name(table),
                output: table.output,
                features: table.features.iter().map(|&at| features[at].name.clone()).collect(),
                bands: bands
                    .map(|(all, &at)| all.iter().map(|band| band_fields(band, &features[at])).collect())
                    .collect(),
                effects: table.effects.to_pyarray(py),
                relativities: effects
                    .multiplied(table.output)
                    .map(|_| table.effects.mapv(relativity).into_pyarray(py)),
                weights: table.weights.as_ref().map(|weights| weights.to_pyarray(py)),
            }
        });
        tables.collect()
    }

    fn records(&self) -> Vec<Vec<String>> {
        self.0.records()
    }

    fn html(&self) -> String {
        lossmith_report::effects_fragment(&self.0)
    }
}

/// Writes rows of text as CSV, in which it stays text.
#[pyfunction]
pub fn write_csv(py: Python, path: PathBuf, records: Vec<Vec<String>>) -> PyResult<()> {
    let mut csv = Vec::new();
    lossmith_io::write_records(&mut csv, &records)?;
    py.detach(|| lossmith_booster::write_file(&path, &csv)).map_err(exception)
}
