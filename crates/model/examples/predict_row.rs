//! Predicts one row, with none of the crate's features: `predict_row MODEL VALUE...`, one value for each feature.

use std::error::Error;

use lossmith_model::{FeatureInfo, FeatureKind, Model};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (path, cells) = arguments.split_first().ok_or("usage: predict_row MODEL VALUE...")?;
    let model = Model::from_bytes(std::fs::read(path)?)?;
    let features = &model.schema().features;
    if cells.len() != features.len() {
        return Err(
            format!("give a value for each of {:?}", model.schema().names().collect::<Vec<_>>()).into()
        );
    }
    let value = |(info, cell): (&FeatureInfo, &String)| match info.kind {
        FeatureKind::Category => {
            Ok(info.levels.iter().position(|level| level == cell).map_or(f64::NAN, |at| at as f64))
        }
        _ => cell.parse(),
    };
    let row = features.iter().zip(cells).map(value).collect::<Result<Vec<f64>, _>>()?;
    for prediction in model.row_predictor().predict(&row)? {
        println!("{prediction}");
    }
    Ok(())
}
