//! Names the likely mistake, by testing each common one against all the claims.

use std::cmp::Ordering;

use lossmith_autodiff::formula::number_text;
use lossmith_autodiff::{Dual, Node, NodeId};
use lossmith_losses::Parameter;

use crate::batch::Layout;
use crate::comparison::{Comparison, GRADIENT, HESSIAN, Precision, common_factor, typical};
use crate::probe::{Branch, DataRows, Kind};
use crate::report::short;
use crate::trial::Trials;
use crate::verdict::is_positive;

const PRECISION: Precision = Precision::SINGLE;
/// From this size on, a score lies in a tail.
const TAIL: f64 = 7.0;
/// How many points, and how many parts of the loss, the search for a missing link looks at.
const LINK_POINTS: usize = 100;
const LINK_CANDIDATES: usize = 400;

/// A comparison's symbol, and whether it holds.
type Relation = (&'static str, fn(Ordering) -> bool);

/// The mistake in claims that are wrong. `order` is 0 for the gradient and 1 for the Hessian.
pub(crate) fn diagnose(trials: &Trials, all: &[Comparison], order: usize, data: &DataRows) -> String {
    let (given, varied): (Vec<Comparison>, Vec<_>) =
        all.iter().partition(|it| trials.done[it.trial].setting == 0);
    let Some(failure) = given.iter().find(|it| !it.holds(PRECISION)) else {
        return other_parameters(trials, &varied);
    };
    let not_a_number = given.iter().all(|it| it.holds(PRECISION) || !it.claimed.is_finite());
    let mistake = transposed(trials, &given, order)
        .or_else(|| not_a_number.then(|| "it is NaN or infinite where the true value is finite".into()))
        .or_else(|| scaled(trials, &given))
        .or_else(|| flags_only(trials, &given, data))
        .or_else(|| missing_link(trials, &given, failure.output, order))
        .or_else(|| one_region(trials, &given))
        .or_else(|| tails_only(trials, &given))
        .unwrap_or_else(|| {
            "it differs from the true derivative, in no way that a common mistake explains".into()
        });
    match given.iter().all(|it| is_positive(it, PRECISION)) {
        _ if order == GRADIENT => mistake,
        true => format!(
            "{mistake}; it is no surrogate either, which would be constant, floored or clearly larger"
        ),
        false => format!("{mistake}; a surrogate would have to be positive everywhere"),
    }
}

/// The mistake in claims that are right for the given parameters.
fn other_parameters(trials: &Trials, varied: &[Comparison]) -> String {
    let given = trials.settings[0].loss.parameters();
    let changed = |it: &Comparison| -> Vec<usize> {
        (0..given.len()).filter(|&at| trials.setting(it).loss.parameters()[at] != given[at]).collect()
    };
    let Some(failure) = varied.iter().find(|it| !it.holds(PRECISION)).filter(|it| !changed(it).is_empty())
    else {
        return "it is right only for the start of what is learned, and wrong for other values".into();
    };
    let places = changed(failure);
    let [right, wrong] = [given, trials.setting(failure).loss.parameters()].map(|all: &[Parameter]| {
        places
            .iter()
            .map(|&at| format!("{} = {}", all[at].name, all[at].value))
            .collect::<Vec<_>>()
            .join(", ")
    });
    let settings = varied.chunk_by(|a, b| trials.done[a.trial].setting == trials.done[b.trial].setting);
    let mut others = settings
        .filter(|all| changed(&all[0]).iter().all(|at| places.contains(at)) && !changed(&all[0]).is_empty());
    if others.any(|all| all.iter().all(|it| it.holds(PRECISION))) {
        format!(
            "it is right for {right} and some other values, but wrong for {wrong}; if that is not meant, a `domain` rules it out"
        )
    } else {
        format!("it is right only for {right}, and wrong for other values")
    }
}

/// Looks for a label or column that the claims take for a flag, where the loss takes any number.
fn flags_only(trials: &Trials, all: &[Comparison], data: &DataRows) -> Option<String> {
    let setting = &trials.settings[0];
    let is_culprit = |input: usize| {
        let at = |value: f64| all.iter().filter(move |it| trials.point(it)[input] == value);
        [0.0, 1.0]
            .into_iter()
            .all(|value| at(value).next().is_some() && at(value).all(|it| it.holds(PRECISION)))
    };
    let (at, kind) = data
        .kinds
        .iter()
        .enumerate()
        .find(|(at, kind)| kind.values().is_none() && is_culprit(setting.outputs() + at))?;
    let input = setting.outputs() + at;
    let mut between = all.iter().filter(|it| (0.1..0.9).contains(&trials.point(it)[input]));
    let name = setting.program().describe(setting.program().graph.find(Node::Input(input as u32))?);
    let advice = match kind {
        Kind::Share => {
            format!("; if it has no other values, add `domain = {name} == 0 or {name} == 1` to the loss")
        }
        _ => String::new(),
    };
    between
        .any(|it| !it.holds(PRECISION))
        .then(|| format!("it is right where {name} is 0 or 1, but not between{advice}"))
}

fn transposed(trials: &Trials, all: &[Comparison], order: usize) -> Option<String> {
    let outputs = trials.settings[0].outputs();
    let (other, mistake) = match trials.candidate.layout() {
        Layout::RowMajor => (Layout::OutputMajor, "as classes × rows, where rows × classes is expected"),
        Layout::OutputMajor => (Layout::RowMajor, "row by row, where one output after another is expected"),
    };
    let swap = |it: &Comparison| Comparison {
        claimed: trials.done[it.trial].claimed(order, (it.row, it.output), other),
        ..*it
    };
    let swapped: Vec<Comparison> = all.iter().map(swap).collect();
    let fits = outputs > 1
        && common_factor(&swapped, PRECISION).is_some()
        && common_factor(all, PRECISION).is_none();
    fits.then(|| format!("it is transposed: laid out {mistake}"))
}

/// A reversed sign, a constant factor or a constant offset.
fn scaled(trials: &Trials, all: &[Comparison]) -> Option<String> {
    let rows = |it: &Comparison| trials.done[it.trial].table.points.len() as f64;
    if all.iter().all(|it| it.is_near(it.truth.value / rows(it), rows(it).recip(), PRECISION)) {
        return Some(
            "it is divided by the number of rows: that factor belongs to the mean loss, not to a row's"
                .into(),
        );
    }
    let Some(factor) = common_factor(all, PRECISION) else {
        let offset = typical(all, PRECISION, |it| it.claimed - it.truth.value)?;
        let shifted = all.iter().all(|it| it.is_near(it.truth.value + offset, 1.0, PRECISION));
        return shifted.then(|| format!("it is off by the constant {}", short(offset)));
    };
    Some(match short(factor).as_str() {
        "0" => "it is zero where the true value is not".into(),
        "-1" => "its sign is reversed".into(),
        "0.5" => "it is half the true value: a constant factor of 2 is missing".into(),
        "2" => "it is twice the true value: a constant factor of 2 too much".into(),
        _ if factor < 0.0 => {
            format!("its sign is reversed, and it is off by a constant factor of {}", short(-factor))
        }
        text => format!("it is {text} times the true value: a constant factor is wrong"),
    })
}

/// Looks for a part of the loss, such as the mean or the probability, that was taken for the score.
fn missing_link(trials: &Trials, all: &[Comparison], output: usize, order: usize) -> Option<String> {
    let setting = &trials.settings[0];
    let program = setting.program();
    let named =
        program.predictions.iter().map(|it| it.node).chain(program.definitions().iter().map(|it| it.1));
    let parts: Vec<NodeId> =
        named.chain(program.graph.reachable(&[program.value])).take(LINK_CANDIDATES).collect();
    let clear: Vec<&Comparison> =
        all.iter().filter(|it| it.output == output && it.is_clear(PRECISION)).collect();
    // For each part, whether each of two mistakes explains every point so far.
    let mut explains = vec![[clear.len() > 3; 2]; parts.len()];
    let failure = clear.iter().find(|it| (it.claimed / it.truth.value - 1.0).abs() > 0.01)?;
    for it in clear.iter().step_by(clear.len() / LINK_POINTS + 1).chain([failure]) {
        let inputs = trials.inputs(it);
        let seeded = |number: u32| {
            let rate = f64::from(number as usize == output);
            Dual::new(Dual::new(inputs[number as usize], rate), rate.into())
        };
        let slope = setting.graph.evaluate(&setting.derivatives[0][output..=output], &inputs)[0];
        for (part, explains) in program.graph.evaluate_with(&parts, seeded).iter().zip(&mut explains) {
            let Dual { value: first, tangent: second } = part.tangent;
            let inner = if order == GRADIENT { slope } else { it.truth.value - slope * second / first };
            let guesses = [inner / first.powi(order as i32 + 1), inner];
            let factor = first.abs().powi(order as i32 + 1);
            let rounding = it.truth.value.abs() * (1e-6 / factor.max(1.0) + 1e-13 / factor.min(1.0));
            for (guess, explains) in guesses.into_iter().zip(explains) {
                *explains &= guess.is_finite() && (it.claimed - guess).abs() <= 1e-3 * guess.abs() + rounding;
            }
        }
    }
    let (part, explains) =
        parts.iter().zip(explains).find(|(_, explains)| explains[0] || explains[1] && order == HESSIAN)?;
    let name = program.definitions().iter().find(|it| it.1 == *part).map(|it| format!("{} = ", it.0));
    let part = format!("`{}{}`", name.unwrap_or_default(), program.describe(*part));
    Some(match explains[0] {
        true => format!("the link's factor is missing: it is the derivative by {part}, not by the raw score"),
        false => format!("the term with the second derivative of the link {part} is missing"),
    })
}

fn tails_only(trials: &Trials, all: &[Comparison]) -> Option<String> {
    let failures = all.iter().filter(|it| !it.holds(PRECISION));
    let nearest = failures.map(|it| trials.point(it)[it.output].abs()).reduce(f64::min)?;
    (nearest >= TAIL).then(|| {
        format!("it is wrong only in the tails, from |f| = {} on; is something clipped?", short(nearest))
    })
}

/// Looks for a class or a branch that holds every failure.
fn one_region(trials: &Trials, all: &[Comparison]) -> Option<String> {
    let setting = &trials.settings[0];
    let within = |region: String, inside: &dyn Fn(usize) -> bool| {
        let (inner, outer): (Vec<_>, Vec<_>) = all.iter().enumerate().partition(|&(index, _)| inside(index));
        let sound = outer.iter().all(|(_, it)| it.holds(PRECISION) || it.truth.kink.is_some());
        let inner: Vec<Comparison> = inner.into_iter().map(|(_, it)| *it).collect();
        let tested = outer.iter().any(|(_, it)| it.truth.kink.is_none() && !it.breaks_down(PRECISION));
        (sound && tested && inner.iter().any(|it| !it.holds(PRECISION))).then(|| {
            let there =
                scaled(trials, &inner).map_or_else(String::new, |mistake| format!("; there {mistake}"));
            (inner.len(), format!("it is wrong in one branch only, where {region}{there}"))
        })
    };
    let label = |index: usize| trials.point(&all[index])[setting.outputs()];
    let mut labels: Vec<f64> = (0..all.len()).map(label).collect();
    labels.sort_by(f64::total_cmp);
    labels.dedup();
    let mut found = Vec::new();
    for &value in labels.iter().filter(|_| labels.len() <= 8 && setting.program().shape.labels == 1) {
        found.extend(within(format!("y = {}", number_text(value)), &|index| label(index) == value));
        found.extend(within(format!("y is not {}", number_text(value)), &|index| label(index) != value));
    }
    let branches: Vec<&Branch> = setting.landscape.branches.iter().filter(|branch| branch.is_real).collect();
    let orders_at = |it: &Comparison| -> Vec<Option<Ordering>> {
        let values = setting.landscape.graph.evaluate_all(&trials.inputs(it));
        branches.iter().map(|branch| branch.order(&values)).collect()
    };
    let orders: Vec<_> = all.iter().map(orders_at).collect();
    let printer = setting.program().printer(&setting.landscape.graph);
    for (at, branch) in branches.iter().enumerate() {
        let [a, b] = branch.sides.map(|side| printer.expression(side));
        let relations: &[Relation] = match branch.is_equality {
            true => &[("=", Ordering::is_eq), ("is not", Ordering::is_ne)],
            false => &[
                ("<", Ordering::is_lt),
                (">", Ordering::is_gt),
                ("<=", Ordering::is_le),
                (">=", Ordering::is_ge),
            ],
        };
        for (symbol, holds) in relations {
            let region = match setting.landscape.graph.as_constant(branch.sides[0]) {
                Some(_) => format!("{b} {} {a}", mirrored(symbol)),
                None => format!("{a} {symbol} {b}"),
            };
            found.extend(within(region, &|index| orders[index][at].is_some_and(holds)));
        }
    }
    found.into_iter().min_by_key(|(size, _)| *size).map(|(_, mistake)| mistake)
}

/// The same relation with its sides exchanged.
fn mirrored(symbol: &str) -> String {
    if symbol.contains('<') { symbol.replace('<', ">") } else { symbol.replace('>', "<") }
}
