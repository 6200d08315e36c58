//! The tuned numbers of an automatic fit. `docs/automatic.md` has what each one buys.
//!
//! A distance is a number of rounds times the learning rate, so that it means the same at any rate.

/// The number of folds.
pub(super) const FOLDS: usize = 4;

// Profiling.

/// A constant is tried at values that raise one fold's loss by about so many standard errors.
pub(super) const PROFILE_ERRORS: f64 = 4.0;
/// It is profiled if the trees win back at least this share of what a wrong value costs.
pub(super) const STAND_IN_SHARE: f64 = 0.1;

// The race.

/// Its learning rate, where it only chooses.
pub(super) const RACE_RATE: f64 = 0.2;
/// Where its runs are the model, the rate on a table of fewer than [`MANY_ROWS`], and on a larger one.
pub(super) const FINAL_RATE: f64 = 0.05;
pub(super) const LARGE_TABLE_RATE: f64 = 0.1;
pub(super) const MANY_ROWS: usize = 100_000;
/// A variant stops when it has gone this distance past its best round, plus this share of the way there.
pub(super) const PATIENCE: f64 = 1.5;
pub(super) const PATIENCE_SHARE: f64 = 0.15;
/// No variant goes further than this distance, or makes more than so many rounds.
pub(super) const FURTHEST: f64 = 150.0;
pub(super) const MOST_ROUNDS: f64 = 10_000.0;
/// From this distance on, a variant is dropped if it trails the leader by this many times what it has gained in the
/// second half of its rounds.
pub(super) const DROP_FROM: f64 = 3.0;
pub(super) const DROP_GAP: f64 = 1.0;

// The blend and the refit.

/// The runs of a blend.
pub(super) const PICKS: usize = 4;
/// A refit goes this many times as far as the folds did, since more rows bear more fitting.
const REFIT_STRETCH: f64 = 1.2;

/// The distance and the learning rate of a refit, after the folds were best at this distance. A long fit is one with
/// little noise, which loses little by longer steps.
pub(super) fn refit_plan(best: f64) -> (f64, f64) {
    let distance = REFIT_STRETCH * best;
    // A square root has the same bits on every machine.
    (distance, (0.1 * (distance / 20.0).sqrt().sqrt()).clamp(0.05, RACE_RATE))
}
