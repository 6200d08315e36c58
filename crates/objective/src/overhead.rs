//! What a derived gradient and Hessian cost, against a user's own.

use std::fmt;
use std::hint::black_box;
use std::time::{Duration, Instant};

use crate::{Cluster, Constants, Objective, ObjectiveError, Order, Rows};

/// How long one thing is timed for, unless a single call takes longer.
const BUDGET: Duration = Duration::from_millis(100);
/// The least time between two readings of the clock.
const SAMPLE: Duration = Duration::from_micros(500);

/// The outcome of [`Objective::overhead`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Overhead {
    /// Nanoseconds a row for the value with the derived gradient and Hessian.
    pub derived: f64,
    /// Nanoseconds a row for the user's gradient and Hessian.
    pub own: f64,
    /// The largest difference between the two, relative to the larger of them or to 1. NaN counts as
    /// infinitely far from any number.
    pub difference: f64,
}

impl fmt::Display for Overhead {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { derived, own, difference } = self;
        writeln!(formatter, "derived value, gradient and Hessian {derived:8.2} ns a row")?;
        writeln!(formatter, "your gradient and Hessian           {own:8.2} ns a row")?;
        writeln!(formatter, "your time over the derived time     {:8.2}", own / derived)?;
        write!(formatter, "largest difference                  {difference:8.1e}")
    }
}

/// The nanoseconds that `work` takes for each of its `rows`: the best of many calls within 0.1 s.
pub fn nanoseconds_per_row(rows: usize, mut work: impl FnMut()) -> f64 {
    let (start, mut calls, mut best) = (Instant::now(), 1, f64::INFINITY);
    while best.is_infinite() || start.elapsed() < BUDGET {
        let sample = Instant::now();
        (0..calls).for_each(|_| work());
        match sample.elapsed() {
            elapsed if elapsed < SAMPLE => calls *= 2u64,
            elapsed => best = best.min(elapsed.as_secs_f64() / calls as f64),
        }
    }
    best * 1e9 / rows as f64
}

impl Objective {
    /// The nanoseconds a row that an evaluation takes, as in training: with label-only parts computed
    /// beforehand. Only coupled rows use more than the calling thread.
    pub fn time(
        &self,
        rows: &Rows,
        scores: &[f64],
        constants: &Constants,
        order: Order,
    ) -> Result<f64, ObjectiveError> {
        self.validate(rows)?;
        self.check_state(rows, scores, constants)?;
        if self.is_coupled() {
            let mut table = self.table(rows, &Cluster::default())?;
            table.evaluate(scores, constants, order)?;
            return Ok(nanoseconds_per_row(rows.len(), || {
                _ = black_box(table.evaluate(scores, constants, order))
            }));
        }
        let mut rows = rows.clone();
        let mut evaluator = self.precompute(&mut rows).evaluator(order);
        Ok(nanoseconds_per_row(rows.len(), || {
            _ = black_box(evaluator.evaluate(&rows, 0..rows.len(), scores, constants))
        }))
    }

    /// Times the derived gradient and Hessian against `own`, and compares their results. `own` writes the
    /// output-major gradient and Hessian diagonal of the same rows at the same scores.
    pub fn overhead(
        &self,
        rows: &Rows,
        scores: &[f64],
        constants: &Constants,
        mut own: impl FnMut(&mut [f64], &mut [f64]),
    ) -> Result<Overhead, ObjectiveError> {
        let derived = self.time(rows, scores, constants, Order::Hessian)?;
        let (mut gradient, mut hessian) = (vec![0.0; scores.len()], vec![0.0; scores.len()]);
        let own = nanoseconds_per_row(rows.len(), || own(black_box(&mut gradient), black_box(&mut hessian)));
        let mut table = self.table(rows, &Cluster::default())?;
        let exact = table.evaluate(scores, constants, Order::Hessian)?;
        let pairs = exact.gradient.iter().zip(&gradient).chain(exact.hessian.iter().zip(&hessian));
        Ok(Overhead { derived, own, difference: pairs.map(|(&a, &b)| distance(a, b)).fold(0.0, f64::max) })
    }
}

fn distance(a: f64, b: f64) -> f64 {
    match (a - b).abs() / a.abs().max(b.abs()).max(1.0) {
        _ if a == b || (a.is_nan() && b.is_nan()) => 0.0,
        distance if distance.is_nan() => f64::INFINITY,
        distance => distance,
    }
}
