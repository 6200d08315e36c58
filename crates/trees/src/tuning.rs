//! The tuned numbers of the search for splits. `docs/step.md` has what each one buys.

/// In the search for splits, no row counts for more than this many heavy ones.
pub(crate) const HEAVIEST_ROW: f64 = 100.0;
/// How much more a category's level is shrunk where rows' curvatures are uneven.
pub(crate) const UNEVEN_LEVELS: f64 = 0.6;
/// A random run of thresholds is widened until it holds about this many.
pub(crate) const FEWEST_THRESHOLDS: f64 = 3.0;
/// In a symmetric tree, a node splits on a feature that cannot be shared if that gains this many times the noise more.
pub(crate) const OWN_SPLIT_NOISE: f64 = 13.0;
