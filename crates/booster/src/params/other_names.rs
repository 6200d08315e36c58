//! What to write in place of the parameters of XGBoost, LightGBM and scikit-learn.
//!
//! They are not taken as aliases: `gamma` and `alpha` are also parameters of losses, and would set the wrong thing.

#[rustfmt::skip]
const ADVICE: &[(&[&str], &str)] = &[
    (&["objective", "obj"], "use `loss`"),
    (&["eta", "shrinkage_rate"], "use `learning_rate`"),
    (&["num_boost_round", "num_round", "nrounds", "num_iterations", "iterations", "max_iter"], "use `n_estimators`"),
    (&["lambda", "lambda_l2", "l2_regularization"], "use `reg_lambda`"),
    (&["lambda_l1"], "use `reg_alpha`"),
    (&["alpha"], "use `reg_alpha`, or set the `alpha` of the loss"),
    (&["gamma"], "use `min_split_loss`, or set the `gamma` of the loss"),
    (&["min_split_gain"], "use `min_split_loss`"),
    (&["seed"], "use `random_state`"),
    (&["nthread", "num_threads"], "use `n_jobs`"),
    (&["num_leaves", "max_leaf_nodes", "grow_policy"], "use `max_leaves`"),
    (&["min_data_in_leaf", "min_samples_leaf"], "use `min_child_samples`"),
    (&["feature_fraction"], "use `colsample_bytree`"),
    (&["bagging_fraction"], "use `subsample`"),
    (&["booster", "boosting_type"], "use `learner`, which is `tree` or `linear`"),
    (&["quantile_alpha"], "set the `alpha` of the loss `quantile`"),
    (&["huber_slope"], "set the `delta` of the loss `pseudo_huber`"),
    (&["tweedie_variance_power"], "set the `power` of the loss `tweedie`"),
    (&["scale_pos_weight", "class_weight", "is_unbalance"], "weight the rows, or put a factor in the loss"),
    (&["tree_method", "device"], "leave it out: trees are grown from histograms, on the CPU"),
    (&["enable_categorical"], "leave it out: text and categorical columns are categories"),
    (&["categorical_feature", "cat_features"], "use `categorical_features`; text and categorical columns need no listing"),
    (&["num_class", "use_label_encoder"], "leave it out: the classes are found from the labels"),
];

impl crate::Params {
    /// What to do in place of giving this parameter of another library, if it is a known one.
    pub fn in_place_of(name: &str) -> Option<&'static str> {
        ADVICE.iter().find(|(names, _)| names.contains(&name)).map(|(_, advice)| *advice)
    }
}
