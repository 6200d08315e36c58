//! Whether Newton's rule would work with a surrogate Hessian.
//!
//! The step is the gradient over the Hessian. Far too large a Hessian makes it crawl, and far too small a one
//! makes it overshoot until it diverges. Any surrogate is far off somewhere in the tails, so it is judged at
//! ordinary scores and labels, and with the given parameters.

use crate::comparison::{Comparison, GRADIENT, HESSIAN, Precision};
use crate::report::short;
use crate::trial::{Compared, Trials};
use crate::verdict::Surrogate;

/// A step that is off by more than this factor is too far off.
const TOO_FAR: f64 = 10.0;
/// Where a bound is that far off, it may still be this many times the loss's greatest curvature.
const ABOVE_PEAK: f64 = 2.5;
/// At a kink the right step depends on the labels' unit, which is not known, so this factor more is allowed.
const ANY_UNIT: f64 = 1e3;
/// The largest ordinary label or column, score, and score at which a bound is examined.
const LABELS: f64 = 3.0;
const SCORES: f64 = 2.0;
const WIDER_SCORES: f64 = 4.0;

/// What would go wrong, and a comparison that shows it.
pub(crate) struct Fault {
    pub diagnosis: String,
    pub shown: Comparison,
}

/// One output of one row: the Hessian's comparison and the true gradient.
struct Step {
    hessian: Comparison,
    gradient: f64,
    largest_score: f64,
}

impl Step {
    fn ratio(&self) -> f64 {
        self.hessian.claimed / self.curvature()
    }

    fn curvature(&self) -> f64 {
        self.hessian.truth.value.abs()
    }

    fn fault(&self, diagnosis: String) -> Fault {
        Fault { diagnosis, shown: self.hessian }
    }
}

/// Why a surrogate is too far off to be one, if it is.
pub(crate) fn fault(trials: &Trials, compared: &Compared, kind: Surrogate) -> Option<Fault> {
    let setting = &trials.settings[0];
    let is_given = |it: &&Comparison| trials.done[it.trial].setting == 0;
    let [gradients, hessians] =
        [GRADIENT, HESSIAN].map(|order| compared[order].iter().filter(is_given).collect::<Vec<_>>());
    if let Surrogate::Multiple(factor) = kind {
        let diagnosis =
            format!("it is {} times the true Hessian, so Newton's rule would crawl", short(factor));
        let shown =
            trials.simplest(&compared[HESSIAN], Precision::SINGLE).filter(|_| factor > TOO_FAR * 1.00001)?;
        return Some(Fault { diagnosis, shown });
    }
    let has_ordinary_labels = |it: &Comparison| size(&trials.point(it)[setting.outputs()..]) <= LABELS;
    let has_kinks =
        setting.objective.is_coupled() || gradients.iter().any(|it| has_ordinary_labels(it) && jumps(it));
    let place = |it: &Comparison| (it.trial, it.row, it.output);
    let step = |it: &&Comparison| {
        let scores = &trials.point(it)[..setting.outputs()];
        let gradient =
            gradients[gradients.binary_search_by_key(&place(it), |it| place(it)).ok()?].truth.value;
        let is_ordinary = has_ordinary_labels(it) && size(scores) <= WIDER_SCORES && it.claimed.is_finite();
        is_ordinary.then_some(Step { hessian: **it, gradient, largest_score: size(scores) })
    };
    let mut steps: Vec<Step> = hessians.iter().filter_map(step).collect();
    steps.sort_by_key(|it| it.hessian.output);
    steps.chunk_by(|a, b| a.hessian.output == b.hessian.output).find_map(|steps| {
        let near: Vec<&Step> =
            steps.iter().filter(|it| it.largest_score <= SCORES && it.hessian.truth.kink.is_none()).collect();
        // Unless the minimum is among ordinary scores, they say nothing of where training will be.
        let holds_minimum =
            near.iter().any(|it| it.gradient < 0.0) && near.iter().any(|it| it.gradient > 0.0);
        let loose = || if kind == Surrogate::UpperBound && !has_kinks { loose_bound(steps) } else { None };
        diverges(&near).or_else(|| holds_minimum.then(|| crawls(&near, has_kinks).or_else(loose))?)
    })
}

fn size(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |size, value| size.max(value.abs()))
}

/// Whether a gradient jumps here, which is curvature that no Hessian shows. Unknown sides are infinitely far apart.
fn jumps(gradient: &Comparison) -> bool {
    gradient.truth.kink.is_some_and(|(a, b)| (a - b).abs() > 1e-3 * gradient.truth.terms)
}

/// A Hessian that is far too small at three points in four.
fn diverges(steps: &[&Step]) -> Option<Fault> {
    let curved: Vec<&Step> =
        steps.iter().copied().filter(|it| it.hessian.is_clear(Precision::SINGLE)).collect();
    if !curved.is_empty() {
        let step = quantile(curved, Step::ratio, 0.75).filter(|it| it.ratio() * TOO_FAR < 0.99999)?;
        let times = short(step.ratio().recip());
        return Some(
            step.fault(format!("the true Hessian is {times} times as large, so Newton's rule would diverge")),
        );
    }
    let length = |it: &Step| it.gradient.abs() / it.hessian.claimed;
    let sloped = steps.iter().copied().filter(|it| it.gradient != 0.0 && it.hessian.claimed > 0.0).collect();
    let step = quantile(sloped, length, 0.25).filter(|it| length(it) > TOO_FAR * ANY_UNIT)?;
    Some(step.fault(format!("it makes steps of {}, so Newton's rule would diverge", short(length(step)))))
}

/// A Hessian that is far too large even at its best.
fn crawls(steps: &[&Step], has_kinks: bool) -> Option<Fault> {
    let of_kinks = |it: &Step| if has_kinks { ANY_UNIT * it.gradient.abs() } else { 0.0 };
    let excess = |it: &Step| it.hessian.claimed / it.curvature().max(of_kinks(it));
    let measured =
        steps.iter().copied().filter(|it| excess(it).is_finite() && it.hessian.claimed > 0.0).collect();
    let step = quantile(measured, excess, 0.0).filter(|it| excess(it) > TOO_FAR * 1.00001)?;
    Some(step.fault(match has_kinks {
        true => format!(
            "it makes steps of {}, so Newton's rule would crawl",
            short(step.gradient.abs() / step.hessian.claimed)
        ),
        false => format!(
            "it is at least {} times the true Hessian, so Newton's rule would crawl",
            short(step.ratio())
        ),
    }))
}

/// A bound that is far too large somewhere, and there well above any curvature that the loss has.
fn loose_bound(steps: &[Step]) -> Option<Fault> {
    let peak = steps.iter().map(Step::curvature).fold(0.0, f64::max);
    let is_loose = |it: &&Step| it.ratio() > TOO_FAR && it.hessian.claimed > ABOVE_PEAK * peak && peak > 0.0;
    let loose = steps.iter().filter(|it| it.hessian.truth.kink.is_none()).filter(is_loose).collect();
    let step = quantile(loose, |it| it.largest_score + f64::from(it.largest_score.fract() != 0.0), 0.0)?;
    Some(step.fault(format!(
        "it is an upper bound, but reaches {} where the true Hessian is {}, so Newton's rule would crawl",
        short(step.hessian.claimed),
        short(step.hessian.truth.value)
    )))
}

/// The step at this share of the way through them, in increasing order of `key`.
fn quantile(mut steps: Vec<&Step>, key: impl Fn(&Step) -> f64, share: f64) -> Option<&Step> {
    steps.sort_by(|a, b| key(a).total_cmp(&key(b)));
    steps.get((share * steps.len() as f64) as usize).copied()
}
