//! The true derivatives at each point, and how much a correct formula may differ from them there.

use std::collections::HashMap;

use lossmith_autodiff::{Binary, Dual, Graph, Node, NodeId, Real, Unary};
use lossmith_objective::{Constants, Derivatives, Order};

use crate::batch::{Point, Table};
use crate::comparison::{GRADIENT, Truth};
use crate::error::CheckError;
use crate::setting::Setting;

/// Beyond this size, or below its inverse, the square of a number does not fit an `f32`.
const HUGE: f64 = 1e12;
/// Up to this size, a label or column is no excuse for an overflow.
const ORDINARY_DATA: f64 = 10.0;

/// What a loss is like at ordinary scores, for one row's labels and columns.
struct Ordinary {
    /// The size of each derivative. A formula that subtracts terms of that size, as `p - y` and `p - p^2` do,
    /// cannot be more accurate than they are.
    sizes: [f64; 2],
    /// For each node, whether it is extreme even here, as `log(y)` is for a label of 0. That is no sign of a tail.
    always_extreme: Vec<bool>,
}

impl Setting {
    /// The true gradient and Hessian, row by row, from the code that training uses.
    pub fn truths(&self, table: &Table, constants: &Constants) -> Result<Vec<[Truth; 2]>, CheckError> {
        let Derivatives { gradient, hessian, .. } =
            self.evaluate(&self.objective, table, constants, Order::Hessian)?;
        let (rows, outputs) = (table.points.len(), self.outputs());
        let largest = [&gradient, &hessian].map(|all| largest(all.iter().copied()));
        let (mut truths, mut ordinary) = (Vec::new(), HashMap::new());
        for (row, point) in table.points.iter().enumerate() {
            let mut found =
                vec![largest.map(|size| Truth { terms: 8.0 * size, ..Truth::default() }); outputs];
            if !self.objective.is_coupled() {
                let inputs = self.inputs(point, constants);
                let key: Vec<u64> = point[outputs..].iter().map(|value| value.to_bits()).collect();
                found = self.conditions(
                    &inputs,
                    ordinary.entry(key).or_insert_with(|| self.ordinary(point, &inputs)),
                );
            }
            for (k, [first, second]) in found.iter_mut().enumerate() {
                (first.value, second.value) = (gradient[k * rows + row], hessian[k * rows + row]);
            }
            truths.extend(found);
        }
        Ok(truths)
    }

    fn ordinary(&self, point: &[f64], inputs: &[f64]) -> Ordinary {
        let at = |score: f64| {
            let mut inputs: Point = inputs.to_vec();
            inputs[..self.outputs()].fill(score);
            self.graph.evaluate_all(&inputs)
        };
        let label = inputs[self.outputs()];
        let loss = |values: &Vec<f64>| values[self.landscape.value.index()];
        let best = [label, label.ln(), 0.0].map(at).into_iter().filter(|values| loss(values).is_finite());
        let best = best.min_by(|a, b| loss(a).total_cmp(&loss(b)));
        let all: Vec<Vec<f64>> = [-1.0, 0.0, 1.0].map(at).into_iter().chain(best).collect();
        let size = |nodes: &Vec<NodeId>| {
            largest(all.iter().flat_map(|values| nodes.iter().map(|id| values[id.index()])))
        };
        // Of two labels, an infinite one is the usual way to leave an interval open.
        let is_open = |value: f64| value.is_infinite() && self.landscape.labels > 1;
        let is_ordinary =
            point[self.outputs()..].iter().all(|&value| value.abs() <= ORDINARY_DATA || is_open(value));
        let always_extreme = |(index, &node): (usize, &Node)| {
            is_ordinary
                && all.iter().all(|values| {
                    values[index] == 0.0 || values[index].is_nan() || is_extreme(node, values[index], values)
                })
                && all.iter().any(|values| is_extreme(node, values[index], values))
        };
        Ordinary {
            sizes: self.derivatives.each_ref().map(size),
            always_extreme: self.graph.nodes().iter().enumerate().map(always_extreme).collect(),
        }
    }

    /// All that bears on rounding at one point, for each output.
    fn conditions(&self, inputs: &[f64], ordinary: &Ordinary) -> Vec<[Truth; 2]> {
        let values = self.graph.evaluate_all(inputs);
        let errors = rounding_errors(&self.graph, &values);
        let saturation =
            largest(self.graph.nodes().iter().map(|&node| log_saturation(&self.graph, node, &values))).exp();
        let overflow = (self.graph.nodes().iter().zip(&values).zip(&ordinary.always_extreme))
            .any(|((&node, &value), &always)| !always && is_extreme(node, value, &values));
        let blurred = self.graph.nodes().iter().any(|&node| is_subnormal(&self.graph, node, &values));
        let cancelled = largest(self.graph.nodes().iter().map(|&node| cancelled_terms(node, &values)));
        // A bound of 0 is infinite once its logarithm is taken.
        let has_end =
            inputs[self.outputs()..][..self.landscape.labels].iter().any(|y| *y == 0.0 || y.is_infinite());
        let is_open = self.landscape.labels > 1 && has_end && ordinary.always_extreme.contains(&true);
        let kink = self.kink(inputs, &values, &errors);
        let truth = |order: usize, k: usize| {
            let error = errors[self.derivatives[order][k].index()];
            let terms = 2.0 * ordinary.sizes[order] + cancelled + if error.is_finite() { error } else { 0.0 };
            let terms = if blurred { f64::INFINITY } else { terms };
            let any = (f64::NEG_INFINITY, f64::INFINITY);
            Truth {
                value: 0.0,
                terms,
                saturation,
                overflow,
                is_open,
                kink: kink.map(|sides| sides.filter(|_| order == GRADIENT).unwrap_or(any)),
            }
        };
        (0..self.outputs()).map(|k| [truth(0, k), truth(1, k)]).collect()
    }

    /// `Some` if the point is within rounding of a kink, with the slopes on its two sides if they are known.
    fn kink(&self, inputs: &[f64], values: &[f64], errors: &[f64]) -> Option<Option<(f64, f64)>> {
        let gap = |values: &[f64], [a, b]: [NodeId; 2]| values[a.index()] - values[b.index()];
        let branches = self
            .landscape
            .branches
            .iter()
            .filter(|it| it.is_real && it.inputs[0] < self.outputs() as u32)
            .map(|it| it.sides);
        let near = |&[a, b]: &[NodeId; 2]| {
            gap(values, [a, b]).abs() <= 3e-7 * (errors[a.index()] + errors[b.index()])
        };
        let near: Vec<[NodeId; 2]> = branches.clone().filter(near).collect();
        if near.is_empty() {
            return None;
        }
        let step = 4e-6 * (inputs[0].abs() + inputs[self.outputs()].abs()) + 1e-30;
        let [before, after] =
            [-step, step].map(|step| self.graph.evaluate_all(&[&[inputs[0] + step], &inputs[1..]].concat()));
        let crossed =
            self.outputs() == 1 && near.iter().all(|&sides| gap(&before, sides) * gap(&after, sides) < 0.0);
        // Where the step crosses two kinks, the slope between them is not seen.
        let place = |sides| gap(&before, sides) / (gap(&before, sides) - gap(&after, sides));
        let is_alone =
            branches.map(place).all(|it| !(0.0..=1.0).contains(&it) || (it - place(near[0])).abs() < 1e-3);
        let slope = self.derivatives[0][0].index();
        Some((crossed && is_alone).then_some((before[slope], after[slope])))
    }
}

/// Whether a node is so large, or a power so small, that a textbook formula may overflow.
fn is_extreme(node: Node, value: f64, values: &[f64]) -> bool {
    let is_power = matches!(node, Node::Unary(Unary::Exp, _) | Node::Binary(Binary::Pow, ..));
    let vanishes =
        is_power && value.abs() < 1.0 / HUGE && node.children().all(|id| values[id.index()] != 0.0);
    !matches!(node, Node::Constant(_)) && (value.abs() > HUGE || vanishes)
}

/// The largest magnitude that is finite.
fn largest(values: impl Iterator<Item = f64>) -> f64 {
    values.filter(|value| value.is_finite()).map(f64::abs).fold(0.0, f64::max)
}

/// The size of the terms that cancel when a special function's derivatives are written out by hand, as a
/// difference of digammas, a density over a distribution, or `1 - (i1/i0)^2`.
fn cancelled_terms(node: Node, values: &[f64]) -> f64 {
    match node {
        Node::Binary(Binary::LgammaDifference, x, _) => Unary::Lgamma.apply(values[x.index()]),
        Node::Unary(Unary::LogI0 | Unary::LogI0Excess, x) => values[x.index()].powi(2).min(f64::MAX),
        Node::Unary(Unary::LogNormalCdf, x) => values[x.index()].min(0.0).powi(4) / 4.0,
        _ => 0.0,
    }
}

/// Whether the node is an exponential or a probability that, inverted or squared, is subnormal in `f32` or
/// `f64`. Such a number has few digits, and so has all that is computed from it.
fn is_subnormal(graph: &Graph, node: Node, values: &[f64]) -> bool {
    let size = match node {
        Node::Unary(Unary::Exp, exponent) => values[exponent.index()].abs(),
        _ => log_saturation(graph, node, values),
    };
    [size, 2.0 * size].iter().any(|size| (87.0..104.0).contains(size) || (708.0..746.0).contains(size))
}

/// For each node, a first-order bound on its error, in units of one rounding.
fn rounding_errors(graph: &Graph, values: &[f64]) -> Vec<f64> {
    let mut errors: Vec<f64> = Vec::with_capacity(values.len());
    for (node, value) in graph.nodes().iter().zip(values) {
        let carried = |moved: NodeId| {
            let operand = |id: NodeId| {
                Dual::new(values[id.index()], if id == moved { errors[id.index()] } else { 0.0 })
            };
            node.map(operand).apply(|_| Dual::constant(0.0)).tangent.abs()
        };
        let error = match *node {
            Node::Select(condition, a, b) => {
                values[condition.index()].select(errors[a.index()], errors[b.index()])
            }
            _ => value.abs() + node.children().map(carried).filter(|error| !error.is_nan()).sum::<f64>(),
        };
        errors.push(error);
    }
    errors
}

/// `-log(min(p, 1 - p))` for the probability that a node is, or that its textbook form computes.
fn log_saturation(graph: &Graph, node: Node, values: &[f64]) -> f64 {
    let at = |id: NodeId| values[id.index()];
    let is_shifted = |id| match graph.node(id) {
        Node::Binary(Binary::Sub, _, shift) => matches!(graph.node(shift), Node::Unary(Unary::Fixed, _)),
        _ => false,
    };
    let exponent = match node {
        Node::Unary(Unary::Sigmoid | Unary::Softplus, x) => at(x).abs(),
        Node::Unary(Unary::Tanh | Unary::LogCosh, x) => 2.0 * at(x).abs(),
        Node::Unary(Unary::NormalCdf | Unary::LogNormalCdf, x) => -Unary::LogNormalCdf.apply(-at(x).abs()),
        Node::Unary(Unary::Erf | Unary::Erfc, x) => 1.0 + at(x).powi(2),
        Node::Unary(Unary::Log1mExp | Unary::Expm1, x) => -at(x).abs().min(1.0).ln(),
        Node::Unary(Unary::Exp, x) if is_shifted(x) => at(x).abs(),
        Node::Binary(Binary::LogAddExp, a, b) => (at(a) - at(b)).abs(),
        _ => 0.0,
    };
    // An infinite bound gives a probability of exactly 0 or 1, which loses nothing.
    if exponent.is_finite() { exponent } else { 0.0 }
}
