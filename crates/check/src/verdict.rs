//! Exact, surrogate or wrong.

use crate::comparison::{Comparison, Precision, common_factor, typical};
use crate::report::{Verdict, short};

/// A Hessian that is less than this many times the true one is a slip, not a choice.
const LEAST_MULTIPLE: f64 = 1.01 - 1e-5;

/// The kinds of surrogate, as far as they are weighed differently.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Surrogate {
    Multiple(f64),
    /// A constant, or the true Hessian made positive in one of the usual ways.
    Usual,
    /// Anything else that is nowhere below the true Hessian.
    UpperBound,
}

/// A verdict, with its reason unless it is `Wrong`, and the precision at which it was reached.
pub(crate) struct Judgement {
    pub verdict: Verdict,
    pub reason: String,
    pub precision: Precision,
    pub surrogate: Option<Surrogate>,
}

/// Judges claims of the first or second derivative. What is wrong in double precision gets a second hearing
/// in single, since a callback may compute in `f32` whatever it returns.
pub(crate) fn judge(all: &[Comparison], is_hessian: bool) -> Judgement {
    let is_single = |it: &Comparison| f64::from(it.claimed as f32) == it.claimed || it.claimed.is_nan();
    let holds = |precision| all.iter().all(|it| it.holds(precision));
    let judgement = |verdict, reason: &str, precision| Judgement {
        verdict,
        reason: reason.into(),
        precision,
        surrogate: None,
    };
    if holds(Precision::DOUBLE) {
        return judgement(Verdict::Exact, "it matches at every point", Precision::DOUBLE);
    }
    let stands_in = |precision| {
        let (kind, reason) = is_hessian.then(|| surrogate(all, precision))??;
        Some(Judgement { surrogate: Some(kind), ..judgement(Verdict::Surrogate, &reason, precision) })
    };
    let in_double = if all.iter().all(is_single) { None } else { stands_in(Precision::DOUBLE) };
    let in_single = || {
        holds(Precision::SINGLE).then(|| {
            judgement(Verdict::Exact, "it matches at every point, to single precision", Precision::SINGLE)
        })
    };
    (in_double.or_else(in_single).or_else(|| stands_in(Precision::SINGLE)))
        .unwrap_or_else(|| judgement(Verdict::Wrong, "", Precision::SINGLE))
}

/// Whether the claim is positive, or at least no less so than a true value that is 0 or has underflowed.
pub(crate) fn is_positive(it: &Comparison, precision: Precision) -> bool {
    let nothing = it.tolerance(0.0, 1.0, precision);
    let vanishes = it.truth.value.abs() <= nothing && it.claimed >= -nothing;
    (it.claimed > 0.0 || vanishes) && it.claimed.is_finite()
        || it.truth.kink.is_some()
        || it.breaks_down(precision)
}

/// Which kind of surrogate the Hessian is, if any.
fn surrogate(all: &[Comparison], precision: Precision) -> Option<(Surrogate, String)> {
    if !all.iter().all(|it| is_positive(it, precision)) || !all.iter().any(|it| it.claimed > 0.0) {
        return None;
    }
    let multiple = common_factor(all, precision);
    if multiple.is_some_and(|factor| factor > 1.0 / LEAST_MULTIPLE && factor < LEAST_MULTIPLE) {
        return None;
    }
    let regular = || all.iter().filter(|it| it.truth.kink.is_none() && !it.breaks_down(precision));
    let least = regular().map(|it| it.claimed).fold(f64::INFINITY, f64::min);
    let is =
        |form: &dyn Fn(f64) -> f64| all.iter().all(|it| it.is_near(form(it.truth.value), 1.0, precision));
    let (floor, usual) = (short(least), |reason: String| Some((Surrogate::Usual, reason)));
    let multiple = multiple.filter(|&factor| factor > 1.0);
    if regular().all(|it| it.claimed - least <= 1e-6 * least) {
        let also = multiple
            .map_or_else(String::new, |factor| format!(", a multiple ({}) of the true one", short(factor)));
        return usual(format!("it is the positive constant {floor}{also}"));
    }
    if let Some(factor) = multiple {
        let reason = format!(
            "it is a multiple of the true Hessian, {} times it, which shortens each step",
            short(factor)
        );
        return Some((Surrogate::Multiple(factor), reason));
    }
    if is(&f64::abs) {
        return usual("it is the absolute value of the true Hessian".into());
    }
    if is(&|h| h.max(least)) {
        return usual(format!("it is the true Hessian with a floor of {floor}"));
    }
    if is(&|h| h.abs().max(least)) {
        return usual(format!("it is the absolute value of the true Hessian, with a floor of {floor}"));
    }
    let above = |it: &Comparison| it.claimed >= it.truth.value || it.holds(precision);
    let well_above = |it: &Comparison| it.claimed >= LEAST_MULTIPLE * it.truth.value && !it.holds(precision);
    if !all.iter().all(above) || !all.iter().any(well_above) {
        return None;
    }
    let damping = typical(all, precision, |it| it.claimed - it.truth.value);
    match damping.filter(|&damping| is(&|h| h + damping)) {
        Some(damping) => usual(format!("it is an upper bound: the true Hessian plus {}", short(damping))),
        None => Some((Surrogate::UpperBound, "it is an upper bound on the true Hessian".into())),
    }
}
