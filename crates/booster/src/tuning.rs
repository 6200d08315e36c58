//! The tuned numbers of the `auto` step. `docs/step.md` has what each one buys.
//!
//! A length is the typical distance from a row's starting score to its minimum.

// The profile and the start.

/// The rows on which an output is profiled.
pub(crate) const PROFILE_ROWS: usize = 512;
/// A start on a plateau retreats until it has given up this share of what the rows have to gain.
pub(crate) const PLATEAU_RETREAT: f64 = 0.3;
/// Where rows' minima press on a wall, the bound stands off by this share of the nearest other minimum's distance,
/// over the square root of the rows.
pub(crate) const WALL_MARGIN: f64 = 2.0;
/// Walls and plateaus are looked for up to this many lengths from a row's minimum.
pub(crate) const EDGE_RANGE: f64 = 64.0;

// The surrogate.

/// A row whose least loss is not known is taken to be this many lengths from it.
pub(crate) const DISTANT: f64 = 4.0;
/// A corner is judged after halving the way to the minimum this often.
pub(crate) const CORNER_HOPS: usize = 4;
/// The least exponent that counts as a corner. A kink has 1, and a parabola 0.
pub(crate) const CORNER_LEAST: f64 = 0.2;
/// A corner's first width, as a share of a typical residual.
pub(crate) const CORNER_WIDTH: f64 = 0.6;
/// Slopes are turned towards secants if they fail to lead the rows to this share of their excess loss.
pub(crate) const STRANDED_SHARE: f64 = 0.1;
/// How far they are turned at first. 1 gives the secant itself.
pub(crate) const CONVEXITY: f64 = 2.0;
/// A round has stalled if the excess loss falls by less than this share, times the learning rate.
pub(crate) const STALLED: f64 = 1e-3;
/// A round that stalls or backtracks multiplies each width by this.
pub(crate) const NARROWING: f64 = 0.7;
/// Such rounds leave a corner at least this share of its width.
pub(crate) const NARROWEST: f64 = 0.1;
/// Jumps are smoothed if they make up this share of the excess loss.
pub(crate) const JUMP_SHARE: f64 = 0.02;
/// The first width of a jump, in lengths.
pub(crate) const JUMP_WIDTH: f64 = 0.6;
/// The first width of a kink that rows share, as a multiple of what noise in the scores moves it by.
pub(crate) const KINK_WIDTH: f64 = 2.0;

// The penalties that the caller leaves out, in rows.

/// `reg_lambda`, where all rows' gradients are about as large.
pub(crate) const LAMBDA_ROWS: f64 = 2.0;
/// Its most, where a few rows carry the gradient.
pub(crate) const MOST_LAMBDA_ROWS: f64 = 16.0;
/// `min_child_weight`.
pub(crate) const CHILD_ROWS: f64 = 4.0;
/// Its most, for a rare class.
pub(crate) const MOST_CHILD_ROWS: f64 = 64.0;
/// Both penalties, for a spread.
pub(crate) const SPREAD_ROWS: f64 = 100.0;
/// Both penalties, for an output whose slopes a spread scales.
pub(crate) const BESIDE_SPREAD_ROWS: f64 = 30.0;
/// The quantile of curvature that stands for a light row.
pub(crate) const LIGHT_QUANTILE: f64 = 0.1;
/// The quantile that stands for a heavy row.
pub(crate) const HEAVY_QUANTILE: f64 = 0.95;
/// A split must gain this many times what one at random would.
pub(crate) const SPLIT_NOISE: f64 = 13.0;
/// Or else this share of the multiple that the root's split has.
pub(crate) const SPLIT_SHARE: f64 = 0.5;

// The sample that splits are searched on.

/// Labels are noisy while a typical residual is over this share of what it was at the start.
pub(crate) const NOISY_RESIDUAL: f64 = 0.7;
/// That holds from so many rounds, times the learning rate.
pub(crate) const NOISY_FROM: f64 = 2.0;
/// The odds that a noisy row is drawn are at least this share of the usual ones.
pub(crate) const LEAST_SAMPLE_ODDS: f64 = 0.4;
/// Labels are clean once a typical residual is under this share of what it was at the start.
pub(crate) const CLEAN_RESIDUAL: f64 = 0.3;
/// That says nothing of the noise unless there are this many rows for each leaf so far, times the learning rate.
pub(crate) const CLEAN_ROWS: f64 = 40.0;

// The searches.

/// A spread's longest step, in lengths.
pub(crate) const SPREAD_RADIUS: f64 = 1.0;
/// A search ends when this share of its first slope is left.
pub(crate) const SEARCH_LEVEL: f64 = 0.1;
/// The passes end when the leaves that are still searching have this share of the gain.
pub(crate) const SEARCH_OPEN_GAIN: f64 = 0.03;
/// The most passes of a search.
pub(crate) const SEARCH_PASSES: usize = 5;
/// Searches pause while one common length gets this share of their gain.
pub(crate) const GOOD_ENOUGH: f64 = 0.88;
/// The most rounds between two searches.
pub(crate) const LONGEST_PAUSE: usize = 16;
/// A joint step that is cut to less than this share has met a stiff direction, and is turned.
pub(crate) const STIFF: f64 = 0.3;
/// Up to so many learned constants are each tried for whether the scores can stand in for them.
pub(crate) const FEW_LEARNED: usize = 16;
/// A learned constant moves only for this share of what a row can gain in the first round.
pub(crate) const LEARNED_GAIN: f64 = 1e-6;

// Escapes.

/// The rows that show whether an escape is worth trying.
pub(crate) const SCOUT_ROWS: usize = 128;
/// On a convex loss it is tried only if this share of the rows tie on a corner.
pub(crate) const TIED_SHARE: f64 = 0.05;
/// The rows that an escape is fitted to.
pub(crate) const ESCAPE_ROWS: usize = 16_384;
/// In the first round it must gain this many times more than a full step along the gradient would.
pub(crate) const ESCAPE_EARLY: f64 = 10.0;
/// It must also gain this share of the loss that is at stake.
pub(crate) const ESCAPE_LEAST: f64 = 3e-4;
/// Its splits must gain this many times what one at random would.
pub(crate) const ESCAPE_SPLIT: f64 = 12.0;
/// The least rows of its leaves.
pub(crate) const ESCAPE_LEAF_ROWS: f64 = 30.0;
/// A leaf's gain must be this many standard errors.
pub(crate) const ESCAPE_ERRORS: f64 = 1.0;

// One tree for all outputs.

/// `reg_lambda` on the whole Hessian, in rows.
pub(crate) const WHOLE_LAMBDA_ROWS: f64 = 8.0;
/// From this many outputs, a plain fit shares its trees among classes, and tries that for other outputs.
pub(crate) const MANY_OUTPUTS: usize = 32;
/// Those go on sharing if the first tree gains this share of what their own trees would.
pub(crate) const SHARED_GAIN: f64 = 0.5;
/// `reg_lambda` and `min_child_weight` of its splits, for classes. Rows are those of the start.
pub(crate) const SHARED_CLASS_ROWS: (f64, f64) = (1.0, 0.1);
/// The channels of the sketch of many outputs' gradients.
pub(crate) const SKETCH_CHANNELS: usize = 4;

// Noise and intervals.

/// A held-out score moves towards the final model's by this share, times the share of the rows that its fold lacked.
pub(crate) const GAIN_FROM_MORE_ROWS: f64 = 0.4;
/// Where there are no folds: doubling the rows lowers the loss by this share of what the doubling before did.
pub(crate) const NEXT_DOUBLING: f64 = 0.6;
/// A fit of the noise stops when it has gone this far past its best round, in rounds times the learning rate.
pub(crate) const NOISE_PATIENCE: f64 = 1.2;
/// On all held-out rows it goes this many times as far as it did on half of them.
pub(crate) const NOISE_STRETCH: f64 = 2.0;
/// The depth of its trees, their learning rate and the fewest rows of their leaves.
pub(crate) const NOISE_DEPTH: usize = 4;
pub(crate) const NOISE_RATE: f64 = 0.15;
pub(crate) const NOISE_LEAF_ROWS: usize = 30;
/// The most rounds of the trees that scale intervals, their learning rate, and the most rows that they are fitted to.
pub(crate) const INTERVAL_ROUNDS: usize = 40;
pub(crate) const INTERVAL_RATE: f64 = 0.3;
pub(crate) const INTERVAL_ROWS: usize = 10_000;
