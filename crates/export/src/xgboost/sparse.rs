//! An entry that a sparse matrix leaves out is 0 to us, and missing to XGBoost.

use lossmith_model::{Branch, FeatureInfo, Model, Storage, Tree};

/// For each feature, whether XGBoost's missing values are to go where 0 goes.
pub(super) fn missing_is_zero(
    model: &Model,
    trees: &[&Tree],
    sparse: Option<bool>,
) -> Result<Vec<bool>, String> {
    let features = &model.schema().features;
    let tells_nan_from_zero = |branch: &&Branch| {
        features[branch.feature].storage == Some(Storage::Sparse { has_missing: true })
            && branch.child(0.0) != branch.child(f64::NAN)
    };
    let mut branches = trees.iter().flat_map(|tree| tree.branches());
    if let (None, Some(branch)) = (sparse, branches.find(tells_nan_from_zero)) {
        return Err(format!(
            "the model was trained on a sparse matrix with NaN in `{}`, and tells NaN from an entry that is left \
             out, which XGBoost cannot. Set `sparse` to false and give XGBoost dense rows, or to true for NaN to \
             count as 0",
            features[branch.feature].name
        ));
    }
    let was_sparse = |info: &FeatureInfo| matches!(info.storage, Some(Storage::Sparse { .. }));
    Ok(features.iter().map(|info| info.levels.is_empty() && sparse.unwrap_or(was_sparse(info))).collect())
}
