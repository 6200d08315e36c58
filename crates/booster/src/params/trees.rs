//! The parameters as the tree learner takes them.

use lossmith_base::{Error, Result};
use lossmith_data::{FeatureKind, FeatureRef, Schema};
use lossmith_model::MAX_DEPTH;
use lossmith_trees::{BinSettings, Constraints, Penalty, TreeSettings};

use super::{Monotone, Params, SplitRows, Step};

const MONOTONE: &str = "monotone_constraints";

impl Params {
    /// The other steps are there to do as XGBoost does, down to its bins and splits.
    fn improves_on_xgboost(&self) -> bool {
        self.step == Step::Auto
    }

    pub(crate) fn bin_settings(&self) -> BinSettings {
        BinSettings { max_bin: self.max_bin, thins_sparse_columns: self.improves_on_xgboost() }
    }

    pub(crate) fn tree_settings(&self) -> TreeSettings {
        TreeSettings {
            max_depth: match self.max_depth.unwrap_or(super::PLAIN_DEPTH) {
                0 => MAX_DEPTH,
                depth => depth,
            },
            max_leaves: self.max_leaves.filter(|&leaves| leaves > 0),
            is_symmetric: self.symmetric.unwrap_or(false),
            min_child_samples: self.min_child_samples,
            subsample: self.subsample.unwrap_or(1.0),
            colsample_bytree: self.colsample_bytree.unwrap_or(1.0),
            colsample_bylevel: self.colsample_bylevel.unwrap_or(1.0),
            colsample_bynode: self.colsample_bynode.unwrap_or(1.0),
            threshold_share: self.threshold_share.unwrap_or(1.0),
            samples_rows: self.split_rows == SplitRows::Auto && self.improves_on_xgboost(),
            centres_splits: self.improves_on_xgboost(),
            measures_noise_by_node: self.improves_on_xgboost(),
            seed: self.random_state,
        }
    }

    /// The penalties as they were given. `lambda` and `min_child_weight` stand in where those two were left out.
    pub(crate) fn penalty(&self, lambda: f64, min_child_weight: f64) -> Penalty {
        Penalty {
            lambda: self.reg_lambda.unwrap_or(lambda),
            alpha: self.reg_alpha,
            min_child_weight: self.min_child_weight.unwrap_or(min_child_weight),
            min_gain: self.min_split_loss,
            max_step: if self.max_delta_step > 0.0 { self.max_delta_step } else { f64::INFINITY },
        }
    }

    pub(crate) fn constraints(&self, schema: &Schema, outputs: usize) -> Result<Constraints> {
        let resolve = |group: &Vec<FeatureRef>| {
            group
                .iter()
                .map(|feature| schema.resolve(feature, "interaction_constraints"))
                .collect::<Result<Vec<_>>>()
        };
        let lists = self.interaction_constraints.as_ref().filter(|groups| !groups.is_empty());
        let groups = lists.map(|groups| groups.iter().map(resolve).collect::<Result<_>>()).transpose()?;
        let lists = self.direction_lists(schema)?;
        if matches!(self.monotone_constraints, Some(Monotone::ByOutput(_))) && lists.len() != outputs {
            return Err(Error::parameter(
                MONOTONE,
                format!("has entries for {} outputs, but the loss has {outputs}", lists.len()),
            ));
        }
        let directions = Constraints::first_directions(&lists);
        let mut constrained =
            schema.features.iter().zip(&directions).filter(|(_, direction)| **direction != 0);
        if let Some((info, _)) =
            constrained.find(|(info, _)| info.kind == FeatureKind::Category && !info.ordered)
        {
            let problem = format!("`{}` is categorical, and its levels have no order", info.name);
            return Err(Error::parameter(MONOTONE, problem));
        }
        Ok(Constraints::new(&lists, groups))
    }

    /// Each feature's first direction in any output, as the parameters give it and whatever its kind.
    pub(crate) fn directions(&self, schema: &Schema) -> Result<Vec<i8>> {
        Ok(Constraints::first_directions(&self.direction_lists(schema)?))
    }

    /// One list for each output, or one for all.
    pub(crate) fn direction_lists(&self, schema: &Schema) -> Result<Vec<Vec<i8>>> {
        let list = |part: &Monotone| {
            let mut directions = vec![0; schema.features.len()];
            match part {
                Monotone::ByPosition(list) if list.len() == directions.len() => directions.clone_from(list),
                Monotone::ByPosition(list) => {
                    let problem = format!("has {} entries for {} features", list.len(), directions.len());
                    return Err(Error::parameter(MONOTONE, problem));
                }
                Monotone::ByName(map) => {
                    for (name, &direction) in map {
                        directions[schema.resolve(&name.as_str().into(), MONOTONE)?] = direction;
                    }
                }
                Monotone::ByOutput(_) => unreachable!("the parameters have been checked"),
            }
            Ok(directions)
        };
        let free = Monotone::ByName(Default::default());
        self.monotone_constraints.as_ref().unwrap_or(&free).parts().iter().map(list).collect()
    }
}
