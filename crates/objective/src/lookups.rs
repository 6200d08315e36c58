//! Derivatives by many learned constants, of which each row reads only a few functions.
//!
//! A row of `ordinal` looks up two thresholds, and each threshold depends on many constants. Taken directly, every
//! pair of constants would have a sum over the rows. So the chain rule is split at the *shared values*: those that
//! depend on learned constants but not on the row. Each row is differentiated by the few that it reads, and adds to
//! their gradient `g` and Hessian `H`. With `J` the Jacobian of the shared values `u`, the constants then have the
//! gradient `Jᵀg` and the Hessian `JᵀHJ + Σ g·∇²u`, which take no pass over the table.

use std::collections::{BTreeSet, HashMap, HashSet};

use lossmith_autodiff::tape::{Input, Tape};
use lossmith_autodiff::{Binary, Mode, Node, NodeId};

use crate::inputs::{Inputs, split};
use crate::symbols::{Symbols, Variable};
use crate::{Cluster, ObjectiveError, Order, SharedDerivatives};

/// The shared values have a dense Hessian, so there may be only so many of them for each constant.
const MOST_SHARED_PER_CONSTANT: usize = 4;

/// A loss whose rows are not coupled, split at its shared values. A *lookup* is one of those, or a row's choice
/// among them.
#[derive(Debug)]
pub(crate) struct Lookups {
    /// A row's value; the shared value that each lookup chooses, counted from 1, or 0 for none; the slope by each
    /// lookup; and the second derivative by each of `pairs`.
    row: Tape,
    lookups: usize,
    pairs: Vec<(usize, usize)>,
    shared: usize,
    /// `Jᵀa`, and the Hessian of `a·u` times `v`. Their inputs are the loss's, then `a`, then `v`.
    pull_back: Tape,
    curvature: Tape,
}

impl Lookups {
    /// `None` unless it takes fewer sums over the rows than the `count` constants themselves do.
    pub fn new(symbols: &Symbols, value: NodeId, count: usize) -> Option<Self> {
        let (first_free, mut symbols) = (symbols.variables.len() as u32, symbols.clone());
        let lookups = lookups(&mut symbols, value);
        let (shared, choices) = choices(&mut symbols, &lookups);
        if shared.len() > MOST_SHARED_PER_CONSTANT * count {
            return None;
        }
        let (derivatives, pairs) = by_lookups(&mut symbols, value, &lookups, count)?;

        let learned: Vec<u32> = (0..count).map(|k| symbols.number(Variable::Learned(k))).collect();
        let graph = &mut symbols.graph;
        let free: Vec<NodeId> = (first_free..).take(shared.len() + count).map(|at| graph.input(at)).collect();
        let mut weighted = graph.constant(0.0);
        for (&factor, &value) in free.iter().zip(&shared) {
            let term = graph.binary(Binary::Scale, factor, value);
            weighted = graph.binary(Binary::Add, weighted, term);
        }
        let pull_back = graph.gradient(weighted, &learned, Mode::Reverse);
        let curvature =
            graph.hessian_vector_product(weighted, &learned, &free[shared.len()..], Mode::Forward);
        Some(Self {
            row: Tape::new(graph, &[vec![value], choices, derivatives].concat()),
            lookups: lookups.len(),
            pairs,
            shared: shared.len(),
            pull_back: Tape::new(graph, &pull_back),
            curvature: Tape::new(graph, &curvature),
        })
    }

    /// The weighted mean loss over the cluster, with its derivatives by the learned constants.
    pub fn derivatives(
        &self,
        inputs: &Inputs,
        cluster: &Cluster,
        order: Order,
    ) -> Result<SharedDerivatives, ObjectiveError> {
        let (shared, count) = (self.shared, inputs.constants.learned.len());
        let mut sums = self.sums(inputs);
        cluster.sum(&mut sums)?;
        let means: Vec<f64> = sums[1..].iter().map(|sum| sum / sums[0]).collect();
        let (slopes, curvatures) = means[1..].split_at(shared);

        // Each column of a matrix is one row to the tape.
        let run = |tape: &Tape, len: usize, free: &[Input]| {
            let input = |number: u32| match (number as usize).checked_sub(inputs.variables.len()) {
                Some(at) => free[at],
                None => inputs.get(number, 0..0),
            };
            let mut found = vec![0.0; count * len];
            tape.runner().run(len, input, split(&mut found, len));
            found
        };
        let pull_back = |matrix: &[f64], len: usize| {
            run(&self.pull_back, len, &matrix.chunks(len).map(Input::Rows).collect::<Vec<_>>())
        };
        let mut hessian = Vec::new();
        if order >= Order::Hessian {
            let half = pull_back(curvatures, shared);
            let transposed: Vec<f64> =
                (0..half.len()).map(|at| half[at % count * shared + at / count]).collect();
            hessian = pull_back(&transposed, count);
            let identity: Vec<f64> =
                (0..count * count).map(|at| f64::from(at / count == at % count)).collect();
            let free =
                slopes.iter().copied().map(Input::Uniform).chain(identity.chunks(count).map(Input::Rows));
            let own = run(&self.curvature, count, &free.collect::<Vec<_>>());
            hessian.iter_mut().zip(own).for_each(|(entry, own)| *entry += own);
        }
        Ok(SharedDerivatives { value: means[0], gradient: pull_back(slopes, 1), hessian })
    }

    /// Over this worker's rows: the weight, the loss, and its gradient and Hessian by the shared values.
    fn sums(&self, inputs: &Inputs) -> Vec<f64> {
        let (lookups, shared) = (self.lookups, self.shared);
        let len = 2 + shared + shared * shared;
        let chunks = inputs.summarise(&self.row, |range, values| {
            let arrays: Vec<&[f64]> = values.chunks(range.len()).collect();
            let chosen = |lookup: usize, at: usize| (arrays[1 + lookup][at] as usize).checked_sub(1);
            let weights =
                || range.clone().map(|row| inputs.rows.weight(row)).enumerate().filter(|it| it.1 != 0.0);
            let mut sums = vec![0.0; len];
            let (totals, rest) = sums.split_at_mut(2);
            let (gradient, hessian) = rest.split_at_mut(shared);
            for (at, weight) in weights() {
                totals[0] += weight;
                totals[1] += weight * arrays[0][at];
            }
            for (lookup, slopes) in arrays[1 + lookups..][..lookups].iter().enumerate() {
                for (at, weight) in weights() {
                    let Some(u) = chosen(lookup, at) else { continue };
                    gradient[u] += weight * slopes[at];
                }
            }
            for (&(j, k), curvatures) in self.pairs.iter().zip(&arrays[1 + 2 * lookups..]) {
                for (at, weight) in weights() {
                    let Some((u, v)) = chosen(j, at).zip(chosen(k, at)) else { continue };
                    hessian[u * shared + v] += weight * curvatures[at];
                    if j != k {
                        hessian[v * shared + u] += weight * curvatures[at];
                    }
                }
            }
            // All chunks' sums wait to be added in order, and most are 0.
            sums.into_iter().enumerate().filter(|&(_, sum)| sum != 0.0).collect::<Vec<_>>()
        });
        let mut sums = vec![0.0; len];
        chunks.into_iter().flatten().for_each(|(at, sum)| sums[at] += sum);
        sums
    }
}

/// The largest parts of `value` that are lookups, in rising order.
fn lookups(symbols: &mut Symbols, value: NodeId) -> Vec<NodeId> {
    let order = symbols.graph.reachable(&[value]);
    let mut is_option = HashSet::new();
    for &id in &order {
        let reads = symbols.reads(id);
        let chooses = matches!(symbols.graph.node(id), Node::Select(condition, a, b)
            if !symbols.reads(condition).learned && is_option.contains(&a) && is_option.contains(&b));
        if chooses || !(reads.learned && reads.own) {
            is_option.insert(id);
        }
    }
    let mut needed = BTreeSet::from([value]);
    for id in order.iter().rev().filter(|id| !is_option.contains(id)) {
        if needed.remove(id) {
            needed.extend(symbols.graph.node(*id).children());
        }
    }
    needed.into_iter().filter(|&id| symbols.reads(id).learned).collect()
}

/// The shared values, and for each lookup an expression for the one that it chooses.
fn choices(symbols: &mut Symbols, lookups: &[NodeId]) -> (Vec<NodeId>, Vec<NodeId>) {
    let mut shared = symbols.largest(lookups, |reads| !(reads.learned && reads.own));
    shared.retain(|&id| symbols.reads(id).learned);
    let mut places: HashMap<NodeId, NodeId> = HashMap::new();
    for id in symbols.graph.reachable(lookups) {
        let reads = symbols.reads(id);
        let place = match symbols.graph.node(id) {
            Node::Select(condition, a, b) if reads.learned && reads.own => {
                symbols.graph.select(condition, places[&a], places[&b])
            }
            _ => symbols.graph.constant(shared.binary_search(&id).map_or(0.0, |at| at as f64 + 1.0)),
        };
        places.insert(id, place);
    }
    (shared, lookups.iter().map(|lookup| places[lookup]).collect())
}

/// The slope of `value` by each lookup, then its second derivatives that are not 0, and the pairs that those are by.
/// It gives up at as many as `count` constants have.
#[expect(clippy::type_complexity)]
fn by_lookups(
    symbols: &mut Symbols,
    value: NodeId,
    lookups: &[NodeId],
    count: usize,
) -> Option<(Vec<NodeId>, Vec<(usize, usize)>)> {
    // Further constants stand in for the lookups.
    let stand_in = |symbols: &mut Symbols, at: usize| symbols.node(Variable::Learned(count + at));
    let lookup_of = |variable| if let Variable::Learned(k) = variable { k.checked_sub(count) } else { None };
    let value =
        symbols.substitute(value, |symbols, id| Some(stand_in(symbols, lookups.binary_search(&id).ok()?)));
    let (mut found, mut pairs) = (vec![symbols.graph.constant(0.0); lookups.len()], Vec::new());
    for (number, slope) in symbols.partials(value, |reads| reads.learned) {
        let j = lookup_of(symbols.variable(number))?;
        found[j] = slope;
        for (number, curvature) in symbols.partials(slope, |reads| reads.learned) {
            let Some(k) = lookup_of(symbols.variable(number)).filter(|&k| k <= j) else { continue };
            pairs.push((j, k));
            found.push(curvature);
        }
        if found.len() >= count + count * (count + 1) / 2 {
            return None;
        }
    }
    let restore = |symbols: &mut Symbols, id| Some(lookups[lookup_of(symbols.as_variable(id)?)?]);
    (!lookups.is_empty()).then(|| (symbols.substitute_all(&found, restore), pairs))
}
