//! The other values of a loss's parameters that derivatives are checked with.

use std::collections::{HashSet, VecDeque};

use lossmith_autodiff::{Binary, Node};
use lossmith_losses::{Loss, Parameter, ParameterValue, Shape};

use crate::probe::{Branch, Landscape, significant, some_of};
use crate::setting::Setting;

/// At most this many parameters are varied, and this many settings come from the search for branches.
const MOST_VARIED: usize = 16;
const MOST_SEARCHED: usize = 96;
/// Factors on each parameter, and the value to take where it is 0.
const FACTORS: [(f64, f64); 3] = [(0.75, 0.5), (1.25, 1.5), (3.0, 2.0)];
/// The values that code most often makes a case of. They are tried where its branches cannot be seen.
const SPECIAL: [f64; 3] = [0.0, 1.0, 2.0];

/// What is checked with other parameters.
#[derive(Clone, Copy)]
pub(crate) enum Subject<'a> {
    /// Formulas, each as a loss with the given one's definitions.
    Formulas(&'a [Loss]),
    Callback,
}

/// The given loss with other values for the named parameters, as far as it takes them: multiples of one at a
/// time, and values on and to each side of every branch, alone and together.
pub(crate) fn variations(given: &Setting, names: &[String], subject: Subject) -> Vec<Setting> {
    let varied: Vec<&Parameter> =
        given.loss.parameters().iter().filter(|it| names.contains(&it.name)).take(MOST_VARIED).collect();
    let (shape, mut seen) = (given.program().shape, HashSet::from([given.loss.formula().to_owned()]));
    let mut vary = |loss: &Loss, parameter: &Parameter, value: ParameterValue| {
        let loss =
            loss.with_parameter(&parameter.name, value).ok().filter(|it| seen.insert(it.formula().into()))?;
        Setting::new(&loss, shape, 0.0).ok().filter(|setting| setting.outputs() == given.outputs())
    };
    let mut found = Vec::new();
    for &parameter in &varied {
        for (factor, instead_of_zero) in FACTORS {
            let scaled =
                |_, value: f64| if value == 0.0 { instead_of_zero } else { significant(value * factor, 6) };
            found.extend(vary(&given.loss, parameter, changed(&parameter.value, scaled)));
        }
    }

    let formulas = if let Subject::Formulas(formulas) = subject { formulas } else { &[] };
    let (limit, mut pending) = (found.len() + MOST_SEARCHED, VecDeque::from([given.loss.clone()]));
    while let Some(base) = pending.pop_front() {
        // Those still at their given values, so that a branch within another parameter's branch is reached.
        for &parameter in varied.iter().filter(|it| base.parameters().contains(it)) {
            let same = |formula: &Loss| {
                base.parameters()
                    .iter()
                    .try_fold(formula.clone(), |loss, it| loss.with_parameter(&it.name, it.value.clone()))
            };
            let losses: Vec<Loss> = formulas.iter().flat_map(same).chain([base.clone()]).collect();
            for (value, is_region) in around_branches(&losses, parameter, shape) {
                if found.len() == limit {
                    return found;
                }
                let Some(setting) = vary(&base, parameter, value) else { continue };
                pending.extend(is_region.then(|| setting.loss.clone()));
                found.push(setting);
            }
        }
    }

    let numbers = varied
        .iter()
        .filter(|it| matches!((subject, &it.value), (Subject::Callback, ParameterValue::Number(_))));
    for (parameter, value) in numbers.flat_map(|it| SPECIAL.map(|value| (it, value))) {
        // A parameter well below 1 may be a share.
        if value > 1.0 && value > 3.0 * parameter.value.as_slice()[0] {
            continue;
        }
        found.extend(vary(&given.loss, parameter, value.into()).filter(|setting| !divides_by_zero(setting)));
    }
    found
}

fn changed(value: &ParameterValue, change: impl Fn(usize, f64) -> f64) -> ParameterValue {
    match value {
        ParameterValue::Number(value) => change(0, *value).into(),
        ParameterValue::List(values) => {
            values.iter().enumerate().map(|(at, &value)| change(at, value)).collect::<Vec<_>>().into()
        }
    }
}

/// A loss that does has no meaning, even if a limit leaves its value finite.
fn divides_by_zero(setting: &Setting) -> bool {
    let graph = &setting.program().graph;
    let divides =
        |id| matches!(graph.node(id), Node::Binary(Binary::Div, _, b) if graph.as_constant(b) == Some(0.0));
    graph.reachable(&[setting.program().value]).into_iter().any(divides)
}

/// Values of a parameter on, beside and between the places where one of `losses` branches on it, each with
/// whether it stands for a case of its own.
fn around_branches(losses: &[Loss], parameter: &Parameter, shape: Shape) -> Vec<(ParameterValue, bool)> {
    let free = losses.iter().filter_map(|loss| loss.program_with_free_parameter(&parameter.name, shape).ok());
    let free: Vec<(Landscape, usize)> = free.map(|it| (Landscape::new(&it, &[]), it.columns.len())).collect();
    let (given, mut found) = (parameter.value.as_slice(), Vec::new());
    for element in some_of(given.len()) {
        let mut roots: Vec<(f64, Root)> =
            free.iter().flat_map(|(landscape, columns)| roots(landscape, *columns, given, element)).collect();
        roots.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut values: Vec<(f64, bool)> =
            roots.iter().map(|&(root, kind)| (root, kind == Root::Case)).collect();
        for pair in roots.windows(2).filter(|pair| pair[0].0 < pair[1].0) {
            values.push((
                significant(0.5 * (pair[0].0 + pair[1].0), 9),
                pair.iter().any(|it| it.1 != Root::Bound),
            ));
        }
        for &(root, _) in roots.iter().filter(|it| it.1 != Root::Bound) {
            let size = if root == 0.0 { 1.0 } else { root.abs() };
            values.extend(
                [-0.5, 0.5, -0.01, 0.01].map(|it: f64| (significant(root + it * size, 4), it.abs() > 0.1)),
            );
        }
        let with = |new: f64| changed(&parameter.value, |at, old| if at == element { new } else { old });
        found.extend(values.into_iter().map(|(value, is_region)| (with(value), is_region)));
    }
    found
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Root {
    /// Each side has its own formula.
    Kink,
    /// The value itself has.
    Case,
    /// The domain ends.
    Bound,
}

/// The values of one element of a parameter at which a formula changes for every row. The parameter's elements
/// are the last of the landscape's `columns`.
fn roots(landscape: &Landscape, columns: usize, given: &[f64], element: usize) -> Vec<(f64, Root)> {
    let first = landscape.outputs + landscape.labels + columns - given.len();
    let [here, there] = [(0.37, 1.0), (0.83, 0.6)].map(|(score, data)| {
        let row = (0..first)
            .map(|input| if input < landscape.outputs { score + 0.11 * input as f64 } else { data });
        row.chain(given.iter().copied()).collect::<Vec<f64>>()
    });
    let reads_no_row =
        |it: &Branch| it.inputs.iter().all(|&input| (first..here.len()).contains(&(input as usize)));
    let branches: Vec<&Branch> = landscape.branches.iter().chain(&landscape.written).collect();
    let elsewhere = landscape.roots(&there, first + element, &branches);
    // `abs((a - 2)*r)` has a kink in `a` too. But `abs(r/scale)` is no reason to try a negative scale.
    let is_shared = |&(root, branch): &(f64, &Branch)| {
        reads_no_row(branch)
            || root != 0.0 && elsewhere.iter().any(|it| it.0 == root && it.1.sides == branch.sides)
    };
    let shared = landscape.roots(&here, first + element, &branches).into_iter().filter(is_shared);
    let bounds: Vec<&Branch> = landscape.bounds.iter().filter(|it| reads_no_row(it)).collect();
    let ends = landscape.roots(&here, first + element, &bounds).into_iter().map(|it| (it.0, Root::Bound));
    shared
        .map(|(root, branch)| (root, if branch.is_equality { Root::Case } else { Root::Kink }))
        .chain(ends)
        .collect()
}
