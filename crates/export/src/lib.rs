//! Export of a model to XGBoost's JSON and to ONNX. What a format cannot hold is refused, with the reason.
//!
//! ```
//! use lossmith_booster::{Dataset, Params};
//! use lossmith_export::{ExportOptions, Format};
//! use lossmith_losses::Loss;
//! use ndarray::array;
//!
//! let (x, y) = (array![[0.0], [1.0], [2.0]], array![1.0, 4.0, 9.0]);
//! let model = Params::default().build()?.fit(&Loss::new("predict = f^2; (f^2 - y)^2")?, &Dataset::new(&x, &y))?;
//! assert!(Format::Onnx.export(&model, ExportOptions::default()).is_ok());
//!
//! // XGBoost has no objective that squares the score.
//! assert!(Format::Xgboost.export(&model, ExportOptions::default()).is_err());
//! assert!(Format::Xgboost.export(&model, ExportOptions { raw: true, ..Default::default() }).is_ok());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod classes;
mod onnx;
mod precision;
mod transform;
mod xgboost;

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::str::FromStr;

use lossmith_model::{AsModel, Classes, FeatureInfo, Model, OffsetOutputs, write_file};
use serde_json::json;

use crate::classes::Probabilities;

/// A format that other programs serve models from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// XGBoost's JSON model file.
    Xgboost,
    /// An ONNX graph, with the `predict` transform.
    Onnx,
}

/// What an exported model computes. By default it is the model's predictions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ExportOptions {
    /// Give raw scores, without the `predict` transform.
    pub raw: bool,
    /// Leave out the bounds that keep scores in the loss's domain.
    pub unbounded: bool,
    /// In ONNX, take and give doubles even where single precision would do.
    pub double: bool,
    /// In XGBoost, send missing values where 0 goes, as the entries that a sparse matrix leaves out must. By default
    /// this is so if the model was trained on one.
    pub sparse: Option<bool>,
    /// In XGBoost, leave out the names of levels, which treelite refuses. Categories then go by their codes alone.
    pub codes: bool,
}

/// An exported model.
#[derive(Clone, Debug)]
pub struct Exported {
    /// The file's content.
    pub bytes: Vec<u8>,
    /// What a caller of the exported model has to do, beyond passing the features.
    pub notes: Vec<String>,
}

/// Why a model was not exported.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ExportError {
    /// The name of a format is not known.
    #[error("there is no export format `{0}`; there are `xgboost` and `onnx`")]
    UnknownFormat(String),
    /// The format cannot hold some part of the model.
    #[error("cannot export to {format}: {reason}")]
    Unsupported {
        /// The format.
        format: Format,
        /// The part, and what to do instead.
        reason: String,
    },
}

impl From<ExportError> for lossmith_base::Error {
    fn from(error: ExportError) -> Self {
        Self::Export(error.into())
    }
}

impl Format {
    /// The model in this format.
    pub fn export(self, model: &impl AsModel, options: ExportOptions) -> Result<Exported, ExportError> {
        let model = model.as_model();
        let exported = match self {
            _ if model.link().reads_groups() && !options.raw => Err(
                "the loss's `predict` reads the other rows of a group, and an exported model predicts each row by \
                 itself. Ask for `raw` scores and combine them yourself"
                    .into(),
            ),
            Self::Xgboost => xgboost::export(model, options),
            Self::Onnx => onnx::export(model, options),
        };
        let mut exported = exported.map_err(|reason| ExportError::Unsupported { format: self, reason })?;
        if let (true, OffsetOutputs::Only(location)) = (model.uses_offset(), model.stored().offset_outputs) {
            exported.notes.push(format!(
                "the offset has a column for each of the {} outputs here. A single one goes in column {location}, \
                 counted from 0, with zeros in the others",
                model.outputs()
            ));
        }
        if options.unbounded {
            let note = |bounds| format!("the bounds are left out: lossmith keeps {bounds}");
            exported
                .notes
                .extend((0..model.outputs()).filter_map(|output| describe_bounds(model, output)).map(note));
        }
        Ok(exported)
    }
}

impl Exported {
    /// Writes the file. A failure leaves any earlier file as it was.
    pub fn save(&self, path: impl AsRef<Path>) -> lossmith_model::Result<()> {
        write_file(path.as_ref(), &self.bytes)
    }
}

impl FromStr for Format {
    type Err = ExportError;

    fn from_str(name: &str) -> Result<Self, ExportError> {
        match name.to_lowercase().as_str() {
            "xgboost" => Ok(Self::Xgboost),
            "onnx" => Ok(Self::Onnx),
            _ => Err(ExportError::UnknownFormat(name.into())),
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Xgboost => "XGBoost",
            Self::Onnx => "ONNX",
        })
    }
}

fn describe_bounds(model: &Model, output: usize) -> Option<String> {
    let (low, high) = model.bounds(output);
    let bounded = low.is_finite() || high.is_finite();
    bounded.then(|| format!("the score `{}` within [{low:?}, {high:?}]", model.output_names()[output]))
}

/// What both formats keep as text beside the model: all that is needed to call it and to read its results.
fn metadata(
    model: &Model,
    features: &[FeatureInfo],
    options: ExportOptions,
) -> BTreeMap<&'static str, String> {
    let mut outputs = if options.raw { model.output_names() } else { model.link().names().to_vec() };
    let mut classes = model.classes().cloned();
    if let Some(probabilities) = Probabilities::of(model, options) {
        classes = classes.map(|classes| match classes {
            Classes::Numbers(values) => Classes::Numbers(probabilities.sorted(&values)),
            Classes::Text(names) => Classes::Text(probabilities.sorted(&names)),
        });
        if !probabilities.is_single {
            outputs = probabilities.sorted(&outputs);
        }
    }
    let for_callers = |info: &FeatureInfo| FeatureInfo { storage: None, ..info.clone() };
    let mut entries = BTreeMap::from([
        ("lossmith_loss", model.loss().formula().to_owned()),
        ("lossmith_features", json!(features.iter().map(for_callers).collect::<Vec<_>>()).to_string()),
        ("lossmith_outputs", json!(outputs).to_string()),
    ]);
    entries.extend(classes.map(|classes| ("lossmith_classes", json!(classes).to_string())));
    entries
}
