//! Finds the rows in which a missing label reaches the loss.
//!
//! A finite loss does not show that it is guarded: `where(y > 0, a, b)` takes a missing label for a negative one. So
//! each missing label is followed through the formula, as in taint analysis. It stops only at a test for a missing
//! value, and in a branch that such a test or the row's other values rule out.

use lossmith_autodiff::tape::{Input, Tape};
use lossmith_autodiff::{Binary, Graph, Node, NodeId, Unary};
use lossmith_losses::{Program, Source};

use crate::Rows;
use crate::inputs::CHUNK;

/// Stands for a score, a constant or a sum, which decides nothing here, and for a label of a row that has them all.
const ORDINARY: f64 = 0.5;

/// The first row with weight whose loss reads a label that is missing, and that label.
pub(crate) fn first_unguarded(program: &Program, rows: &Rows) -> Option<(usize, usize)> {
    let mut graph = program.graph.clone();
    let root = taint(program, &mut graph);
    let (mut runner, mut found) = (Tape::new(&graph, &[root]).runner(), Vec::new());
    // A row can be on either side of a pair, beside one that has its labels.
    let has_pairs = program.sources.iter().any(|source| matches!(source, Source::Other(_)));
    let sides = &[(true, true), (true, false), (false, true)][..if has_pairs { 3 } else { 1 }];
    (0..rows.len()).step_by(CHUNK).find_map(|first| {
        let range = first..rows.len().min(first + CHUNK);
        found.resize(range.len(), 0.0);
        sides.iter().find_map(|&(is_own, is_other)| {
            let input = |number: u32| match side_of(program, number) {
                (Source::Label(k), false) if is_own => Input::Rows(&rows.labels[k][range.clone()]),
                (Source::Label(k), true) if is_other => Input::Rows(&rows.labels[k][range.clone()]),
                (Source::Column(k), _) => Input::Rows(&rows.columns[k][range.clone()]),
                _ => Input::Uniform(ORDINARY),
            };
            runner.run(range.len(), input, [&mut found[..]]);
            let (row, &label) =
                range.clone().zip(&found).find(|&(row, &label)| label > 0.0 && rows.weight(row) != 0.0)?;
            Some((row, label as usize - 1))
        })
    })
}

/// An input's source, and whether it is read at the other row of a pair.
fn side_of(program: &Program, number: u32) -> (Source, bool) {
    match program.sources[number as usize] {
        Source::Other(own) => (program.sources[own as usize], true),
        own => (own, false),
    }
}

/// An expression that is 0 in a row whose loss reads no missing label, and else one more than that label's index.
fn taint(program: &Program, graph: &mut Graph) -> NodeId {
    let zero = graph.constant(0.0);
    let either = |graph: &mut Graph, a: NodeId, b: NodeId| match (a, b) {
        _ if a == zero || a == b => b,
        _ if b == zero => a,
        _ => graph.binary(Binary::Max, a, b),
    };
    // For each node: its taint, and whether the row's own values settle it whatever the scores are.
    let (mut taints, mut is_settled) = (Vec::<NodeId>::new(), Vec::<bool>::new());
    for &node in program.graph.nodes() {
        let of = |id: NodeId| taints[id.index()];
        let all = node.children().fold(zero, |all, child| either(graph, all, of(child)));
        let mut settled = node.children().all(|child| is_settled[child.index()]);
        let taint = match node {
            Node::Input(number) => {
                let (source, input) = (side_of(program, number).0, graph.input(number));
                settled = matches!(source, Source::Label(_) | Source::Column(_));
                match source {
                    Source::Label(k) => {
                        let (is_missing, mark) =
                            (graph.binary(Binary::NotEqual, input, input), graph.constant(k as f64 + 1.0));
                        graph.select(is_missing, mark, zero)
                    }
                    _ => zero,
                }
            }
            _ if tests_for_missing(graph, node) => {
                settled = true;
                zero
            }
            Node::Select(condition, a, b) if is_settled[condition.index()] => {
                let taken = graph.select(condition, of(a), of(b));
                either(graph, of(condition), taken)
            }
            Node::Binary(op @ (Binary::And | Binary::Or | Binary::Scale), a, b) => {
                let deciding = [a, b].into_iter().take(if op == Binary::Scale { 1 } else { 2 });
                deciding.filter(|operand| is_settled[operand.index()]).fold(all, |rest, operand| {
                    let goes_on = if op == Binary::Or { graph.unary(Unary::Not, operand) } else { operand };
                    let matters = graph.binary(Binary::Or, goes_on, of(operand));
                    graph.select(matters, rest, zero)
                })
            }
            _ => all,
        };
        taints.push(taint);
        is_settled.push(settled);
    }
    let of_sums = program.aggregates.iter().flat_map(|sum| [sum.operand].into_iter().chain(sum.keys()));
    let roots = of_sums.chain(program.statistics.iter().map(|statistic| statistic.operand));
    roots.fold(taints[program.value.index()], |all, root| either(graph, all, taints[root.index()]))
}

/// Whether the node is `x == x`, `x != x` or `abs(x) < inf`.
fn tests_for_missing(graph: &Graph, node: Node) -> bool {
    match node {
        Node::Binary(Binary::Equal | Binary::NotEqual, a, b) => a == b,
        Node::Binary(Binary::Less, size, limit) => {
            matches!(graph.node(size), Node::Unary(Unary::Abs, _))
                && graph.as_constant(limit) == Some(f64::INFINITY)
        }
        _ => false,
    }
}
