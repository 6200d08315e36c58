//! An expression graph as ONNX operators.

use std::collections::HashMap;

use lossmith_autodiff::{Binary, Expr, Graph, Node, NodeId, Unary};

use super::builder::{Builder, Value};
use super::expand;
use super::proto::element;

/// The value of a node: the same number in every row, or a tensor.
#[derive(Clone, Copy)]
pub(super) enum Operand {
    Known(f64),
    Varying(Value),
}

impl Operand {
    fn value(self, builder: &mut Builder) -> Value {
        match self {
            Self::Known(number) => builder.number(number),
            Self::Varying(value) => value,
        }
    }

    /// A column with as many rows as `table`.
    pub fn into_column(self, builder: &mut Builder, table: Value) -> Value {
        let value = self.value(builder);
        if matches!(self, Self::Varying(_)) {
            return value;
        }
        let zeros = builder.zeros(table);
        builder.op("Add", &[zeros, value])
    }
}

/// The values of `roots`. What is the same in every row, such as a function of learned constants, is computed here.
pub(super) fn emit(
    builder: &mut Builder,
    graph: &Graph,
    roots: &[NodeId],
    inputs: &[Operand],
) -> Result<Vec<Operand>, String> {
    use Operand::{Known, Varying};
    let mut done: HashMap<NodeId, Operand> = HashMap::new();
    for id in graph.reachable(roots) {
        let operand = match graph.node(id) {
            Node::Constant(number) => Known(number),
            Node::Input(number) => inputs[number as usize],
            Node::Unary(op, a) => match done[&a] {
                Known(a) => Known(op.apply(a)),
                Varying(a) => Varying(unary(builder, op, a)?),
            },
            Node::Binary(op, a, b) => match [done[&a], done[&b]] {
                [Known(a), Known(b)] => Known(op.apply(a, b)),
                operands => Varying(binary(builder, op, operands)?),
            },
            Node::Select(condition, then, otherwise) => match done[&condition] {
                Known(condition) => done[if condition != 0.0 { &then } else { &otherwise }],
                Varying(condition) => {
                    let zero = builder.number(0.0);
                    let is_false = builder.op("Equal", &[condition, zero]);
                    let [then, otherwise] = [then, otherwise].map(|branch| done[&branch].value(builder));
                    Varying(builder.op("Where", &[is_false, otherwise, then]))
                }
            },
        };
        done.insert(id, operand);
    }
    Ok(roots.iter().map(|root| done[root]).collect())
}

pub(super) fn unary(builder: &mut Builder, op: Unary, x: Value) -> Result<Value, String> {
    let name = match op {
        Unary::Neg => "Neg",
        Unary::Abs => "Abs",
        Unary::Sign => "Sign",
        Unary::Sqrt => "Sqrt",
        Unary::Exp => "Exp",
        Unary::Log => "Log",
        Unary::Sin => "Sin",
        Unary::Floor => "Floor",
        // ONNX Runtime has it for floats alone. Rounding its argument changes it by no more than that rounding.
        Unary::Atan => {
            let single = builder.cast(x, element::FLOAT);
            let angle = builder.op("Atan", &[single]);
            return Ok(builder.cast(angle, element::DOUBLE));
        }
        _ => return expanded(builder, op, &[Operand::Varying(x)], |x| expand::unary(op, x[0])),
    };
    Ok(builder.op(name, &[x]))
}

fn binary(builder: &mut Builder, op: Binary, operands: [Operand; 2]) -> Result<Value, String> {
    let (name, is_test) = match op {
        Binary::Add => ("Add", false),
        Binary::Sub => ("Sub", false),
        Binary::Mul => ("Mul", false),
        Binary::Div => ("Div", false),
        Binary::Pow => ("Pow", false),
        Binary::Min => ("Min", false),
        Binary::Max => ("Max", false),
        Binary::Less => ("Less", true),
        Binary::LessEqual => ("LessOrEqual", true),
        Binary::Equal => ("Equal", true),
        _ => return expanded(builder, op, &operands, |x| expand::binary(op, x[0], x[1])),
    };
    let operands = operands.map(|operand| operand.value(builder));
    let result = builder.op(name, &operands);
    Ok(if is_test { builder.cast(result, element::DOUBLE) } else { result })
}

/// An operation that ONNX lacks, written out in simpler ones.
fn expanded(
    builder: &mut Builder,
    op: impl std::fmt::Debug,
    operands: &[Operand],
    expansion: impl FnOnce(&[Expr]) -> Option<Expr>,
) -> Result<Value, String> {
    let (graph, roots) = Graph::trace(operands.len() as u32, expansion).map_err(|error| error.to_string())?;
    let result = emit(builder, &graph, &roots, operands)?.pop();
    let lacking = || {
        format!(
            "the loss's `predict` needs {op:?}, which ONNX lacks. Ask for `raw` scores and transform them yourself"
        )
    };
    Ok(result.ok_or_else(lacking)?.value(builder))
}
