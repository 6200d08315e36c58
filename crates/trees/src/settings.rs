//! What the caller decides about bins and trees.

/// How a table is cut into bins.
#[derive(Clone, Copy, Debug)]
pub struct BinSettings {
    /// The most bins of a numeric feature, the missing bin included.
    pub max_bin: usize,
    /// Whether a column that is nearly all one value gets only as many bins as its other values can fill.
    pub thins_sparse_columns: bool,
}

/// How trees are grown.
#[derive(Clone, Copy, Debug)]
pub struct TreeSettings {
    /// The greatest depth.
    pub max_depth: usize,
    /// If given, trees grow best split first, up to so many leaves.
    pub max_leaves: Option<usize>,
    /// Whether the nodes of a level share one split.
    pub is_symmetric: bool,
    /// The fewest rows in a leaf.
    pub min_child_samples: usize,
    /// The share of the rows that have weight in a round.
    pub subsample: f64,
    /// The share of the features that a tree may use.
    pub colsample_bytree: f64,
    /// The share of a tree's features that a level may use.
    pub colsample_bylevel: f64,
    /// The share of a level's features that a node may use.
    pub colsample_bynode: f64,
    /// The share of a feature's thresholds that a node may use.
    pub threshold_share: f64,
    /// Whether the splits of a large table are searched on a weighted sample of its rows.
    pub samples_rows: bool,
    /// What happens where a node's rows leave a choice. If true, a threshold lies in the middle of the empty bins,
    /// and missing values follow the larger side. If false, both are as in XGBoost.
    pub centres_splits: bool,
    /// Whether the noise by which a category's levels are shrunk is measured in each node, and not once a tree.
    pub measures_noise_by_node: bool,
    /// The seed of all sampling.
    pub seed: u64,
}
