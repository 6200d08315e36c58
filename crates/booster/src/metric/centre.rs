//! Which of a model's several predictions is compared with its one label.

use lossmith_losses::{Link, Program, Source};
use lossmith_objective::Constants;

/// How far a score is moved to see what an error on each side costs.
const NUDGE: f64 = 1.0 / 65536.0;

/// The predictions that stand for the label, each with its share.
///
/// That is the first, such as a distribution's mean, unless all estimate the label at some level, as quantiles and
/// expectiles do. Then it is the one at the level ½, or else the line between the nearest on each side.
pub(crate) fn centre(program: &Program, link: &Link, constants: &Constants) -> Vec<(usize, f64)> {
    let Some(levels) = levels(program, link, constants, false) else { return vec![(0, 1.0)] };
    let below = levels.iter().rfind(|(_, level)| *level <= 0.5);
    match (below, levels.iter().find(|(_, level)| *level >= 0.5)) {
        (Some(&(low, from)), Some(&(high, to))) if from < to => {
            vec![(low, (to - 0.5) / (to - from)), (high, (0.5 - from) / (to - from))]
        }
        (below, above) => above.or(below).map(|&(nearest, _)| (nearest, 1.0)).into_iter().collect(),
    }
}

/// Each prediction with its level, from the lowest. A level is the share that falling short of the label has in the
/// cost of a small error to each side: `alpha`, for the pinball loss. With `only_quantiles`, those costs must be straight.
pub(super) fn levels(
    program: &Program,
    link: &Link,
    constants: &Constants,
    only_quantiles: bool,
) -> Option<Vec<(usize, f64)>> {
    let outputs = program.outputs();
    if outputs == 1 || link.names().len() != outputs || program.shape != Default::default() {
        return None;
    }
    let predict = |scores: &[f64]| link.apply(scores, &vec![&[1.0][..]; link.columns().len()], constants);
    let at_zero = predict(&vec![0.0; outputs]);
    let label = Some(at_zero[0]).filter(|first| at_zero.iter().all(|other| other == first))?;
    let loss = |output: usize, score: f64| {
        let input = |source: &Source| match *source {
            Source::Score(at) => f64::from(at == output) * score,
            Source::Label(_) => label,
            Source::Learned(at) => constants.learned[at],
            _ => 1.0,
        };
        program.graph.evaluate(&[program.value], &program.sources.iter().map(input).collect::<Vec<_>>())[0]
    };
    let level = |output: usize| {
        let [under, over] = [-NUDGE, NUDGE].map(|score| loss(output, score) - loss(output, 0.0));
        let is_straight = loss(output, 2.0 * NUDGE) - loss(output, 0.0) < 2.1 * over;
        (under > 0.0 && over > 0.0 && (is_straight || !only_quantiles))
            .then(|| (under / (under + over) * 1e4).round() / 1e4)
    };
    let mut levels: Vec<f64> = (0..outputs).map(level).collect::<Option<_>>()?;
    // Fitted scores rise with their levels, and the link may put them in any order.
    let (typical, mut order) = (predict(&levels), (0..outputs).collect::<Vec<_>>());
    order.sort_by(|&a, &b| typical[a].total_cmp(&typical[b]));
    levels.sort_by(f64::total_cmp);
    Some(order.into_iter().zip(levels).collect())
}
