//! The labels and columns that a loss is meant for.
//!
//! A gradient for two classes need not hold at `y = 3`, so the kind of each label and column is read off the
//! way that the loss uses it.

use lossmith_autodiff::{Binary, Node, NodeId, Unary};
use lossmith_losses::{Loss, Program};

use super::{Landscape, Scatter, some_of, with, without_repeats};
use crate::batch::Point;

const LABELS: [f64; 13] =
    [1.0, 0.0, 2.0, 3.0, -1.0, 0.5, -2.5, 10.0, 0.125, 1e3, 1e6, 1.0 / 1024.0, f64::INFINITY];
const COLUMNS: [f64; 7] = [1.0, 2.0, 0.5, 0.0, 3.0, 100.0, f64::INFINITY];
/// How many combinations of labels and columns are drawn, and how many of those that fit are kept.
const DRAWN: usize = 600;
const KEPT: usize = 48;

/// The values that one label or column takes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    Any,
    Only(Vec<f64>),
}

/// Labels and columns to probe with, as points whose scores are 0.
pub(crate) struct DataRows {
    /// The kind of each label, then of each column.
    pub kinds: Vec<Kind>,
    pub rows: Vec<Point>,
}

impl DataRows {
    pub fn new(loss: &Loss, program: &Program, landscapes: &[&Landscape]) -> Self {
        let (outputs, labels) = (program.outputs(), program.shape.labels);
        let kind = |index: usize| match program.shape.classes {
            _ if index >= labels => kind_of(program, outputs + index),
            _ if loss.takes_fractions() => Kind::Only(vec![1.0, 0.0, 0.25]),
            Some(classes) => Kind::Only(some_of(classes).map(|class| class as f64).collect()),
            None if loss.is_classification() && outputs == 1 => Kind::Only(vec![1.0, 0.0]),
            None => kind_of(program, outputs + index),
        };
        let kinds: Vec<Kind> = (0..labels + program.columns.len()).map(kind).collect();
        let pools = kinds.iter().enumerate().map(|(index, kind)| match kind {
            Kind::Only(values) => &values[..],
            Kind::Any if index < labels => &LABELS[..],
            Kind::Any => &COLUMNS[..],
        });
        let mut rows = combinations(outputs, &pools.collect::<Vec<_>>());
        rows = fitting(rows, landscapes[0]);
        rows.truncate(KEPT);
        for input in (outputs..outputs + kinds.len()).filter(|input| kinds[input - outputs] == Kind::Any) {
            let beside = |row: &Point| -> Vec<Point> {
                let values = landscapes.iter().flat_map(|landscape| landscape.around_branches(row, input));
                values.map(|value| with(row, input, value)).collect()
            };
            // The last rows are those found for earlier inputs, so that branches within branches are reached.
            let more: Vec<Point> = rows
                .iter()
                .take(1)
                .chain(rows.iter().skip(1).rev().step_by(5).take(3))
                .flat_map(beside)
                .collect();
            rows.extend(more.into_iter().take(4 * KEPT));
            rows = fitting(rows, landscapes[0]);
        }
        Self { kinds, rows }
    }

    /// Whether a point's labels and columns are of the kinds found.
    pub fn admits(&self, point: &[f64], landscape: &Landscape) -> bool {
        let fits = |(kind, value): (&Kind, &f64)| match kind {
            Kind::Any => true,
            Kind::Only(values) => values.contains(value),
        };
        let bounded =
            !falls_forever(point, landscape) || self.rows.iter().all(|row| falls_forever(row, landscape));
        self.kinds.iter().zip(&point[landscape.outputs..]).all(fits) && landscape.is_finite(point) && bounded
    }
}

/// Every combination if there are few, and else a sample that starts with the plainest.
fn combinations(outputs: usize, pools: &[&[f64]]) -> Vec<Point> {
    let count = pools.iter().fold(1_usize, |count, pool| count.saturating_mul(pool.len()));
    let mut scatter = Scatter(3);
    let combination = |draw: usize| {
        let mut rest = draw;
        let mut index = |length: usize| match draw {
            _ if count <= KEPT => (rest % length, rest /= length).0,
            0..13 => draw % length,
            // Half the draws leave out the last value, so that not every wide row has an infinity.
            _ => scatter.below(if draw.is_multiple_of(2) && length > 4 { length - 1 } else { length }),
        };
        std::iter::repeat_n(0.0, outputs).chain(pools.iter().map(|pool| pool[index(pool.len())])).collect()
    };
    (0..if count <= KEPT { count } else { DRAWN }).map(combination).collect()
}

/// The rows for which the loss is defined, and of those the ones for which it has a minimum, if any.
fn fitting(rows: Vec<Point>, loss: &Landscape) -> Vec<Point> {
    let defined = |row: &Point| {
        let near = row[loss.outputs];
        [0.0, 0.5, -0.5, 2.0, -2.0, near, near + 1.0, 1e6]
            .iter()
            .any(|&f| loss.is_finite(&with_scores(row, loss, f)))
    };
    let rows: Vec<Point> = without_repeats(rows).into_iter().filter(defined).collect();
    let bounded: Vec<Point> = rows.iter().filter(|row| !falls_forever(row, loss)).cloned().collect();
    if bounded.is_empty() { rows } else { bounded }
}

fn with_scores(row: &[f64], loss: &Landscape, score: f64) -> Point {
    let mut point = row.to_vec();
    point[..loss.outputs].fill(score);
    point
}

/// Whether the loss has no lower bound for these labels, as Poisson's has none for a negative count.
fn falls_forever(row: &[f64], loss: &Landscape) -> bool {
    let at = |score: f64| loss.value_at(&with_scores(row, loss, score));
    let falls = |sign: f64| at(sign * 1e40) == f64::NEG_INFINITY || at(sign * 1e40) < -1e20;
    loss.outputs == 1 && (falls(1.0) || falls(-1.0))
}

/// The kind of a label or column, from the operations that read it.
fn kind_of(program: &Program, input: usize) -> Kind {
    let graph = &program.graph;
    let operands =
        program.aggregates.iter().map(|it| it.operand).chain(program.statistics.iter().map(|it| it.operand));
    let roots: Vec<NodeId> = operands.chain([program.value]).chain(program.domain).collect();
    let nodes = graph.reachable(&roots);
    let users = |of: NodeId| {
        nodes.iter().copied().filter(move |&id| graph.node(id).children().any(|child| child == of))
    };
    let Some(own) = graph.find(Node::Input(input as u32)) else { return Kind::Any };
    let constant = |id| graph.as_constant(id);
    let is = |id, value: f64| constant(id) == Some(value);
    let beside = |a, b| if a == own { b } else { a };
    let (mut equal_to, mut is_flag, mut is_number) = (Vec::new(), false, false);
    for user in users(own) {
        match graph.node(user) {
            Node::Binary(Binary::Equal | Binary::NotEqual, a, b) if constant(beside(a, b)).is_some() => {
                equal_to.extend(constant(beside(a, b)));
            }
            Node::Binary(Binary::Less | Binary::LessEqual, a, b) if is(beside(a, b), 0.5) => {
                equal_to.push(0.0)
            }
            Node::Binary(Binary::Less, zero, _) if is(zero, 0.0) => equal_to.push(0.0),
            Node::Select(condition, ..) | Node::Unary(Unary::Not, condition) if condition == own => {
                equal_to.push(0.0)
            }
            Node::Binary(Binary::Sub, one, _) if is(one, 1.0) => is_flag = true,
            Node::Binary(Binary::Mul, a, b) if is(beside(a, b), 2.0) => {
                let shifted = |id| matches!(graph.node(id), Node::Binary(Binary::Sub, a, b) if is(a, 1.0) || is(b, 1.0));
                is_flag |= users(user).any(shifted);
                is_number = true;
            }
            _ => is_number = true,
        }
    }
    equal_to.sort_by(f64::total_cmp);
    equal_to.dedup();
    match equal_to[..] {
        [-1.0] => Kind::Only(vec![1.0, -1.0]),
        [1.0] => Kind::Only(vec![1.0, 0.0]),
        [_, _, ..] if !is_number || equal_to.contains(&1.0) => Kind::Only(equal_to),
        [0.0] if !is_number => Kind::Only(vec![1.0, 0.0]),
        _ if is_flag => Kind::Only(vec![1.0, 0.0]),
        _ if is_margin(program, own, &nodes) => Kind::Only(vec![1.0, -1.0]),
        _ => Kind::Any,
    }
}

/// Whether the score and the label occur only in their product, which is how labels of ±1 are used.
fn is_margin(program: &Program, label: NodeId, nodes: &[NodeId]) -> bool {
    let graph = &program.graph;
    let unsigned = |id| if let Node::Unary(Unary::Neg, inner) = graph.node(id) { inner } else { id };
    let is_factor = |id| unsigned(id) == label || graph.node(unsigned(id)) == Node::Input(0);
    let mut users = nodes.iter().map(|&id| graph.node(id)).filter(|node| node.children().any(is_factor));
    let in_margin = |node| match node {
        Node::Binary(Binary::Mul, a, b) => is_factor(a) && is_factor(b) && unsigned(a) != unsigned(b),
        _ => matches!(node, Node::Unary(Unary::Neg, _)),
    };
    program.outputs() == 1 && nodes.contains(&label) && users.all(in_margin)
}
