//! Formula text: reading it into a graph, and writing a graph back.
//!
//! [`Graph::parse`] and [`Graph::print`] serve scalar formulas. A larger language can be built on the
//! parts: [`Syntax`] also reads lists, indices and keyword arguments, [`Function`] is the table of scalar
//! functions, and [`Printer`] lets an input stand for any text.

mod error;
mod functions;
mod lexer;
mod parser;
mod printer;
mod syntax;

use std::collections::HashMap;

use lossmith_suggest::did_you_mean;

pub use error::{FormulaError, Span};
pub use functions::{Function, named_constant};
pub use parser::{MAX_LENGTH, MAX_NESTING};
pub use printer::{Piece, Printer, level_text, number_text, quoted};
pub use syntax::{Form, Item, Statement, Syntax};

use crate::expr::MAX_NODES;
use crate::graph::{Graph, Node, NodeId};

impl Graph {
    /// Reads a scalar formula, in which `inputs[i]` is the name of input `i`. Returns the graph and the
    /// node of the last statement.
    ///
    /// ```
    /// use lossmith_autodiff::Graph;
    ///
    /// let (graph, root) = Graph::parse("r = f - y; r^2/2", &["f", "y"])?;
    /// assert_eq!(graph.evaluate(&[root], &[5.0, 1.0]), [8.0]);
    /// assert_eq!(graph.print(root, &["f", "y"]), "(f - y)^2/2");
    /// # Ok::<(), lossmith_autodiff::formula::FormulaError>(())
    /// ```
    pub fn parse(text: &str, inputs: &[&str]) -> Result<(Graph, NodeId), FormulaError> {
        let syntax = Syntax::parse(text)?;
        let mut graph = Graph::new();
        let mut names: HashMap<&str, NodeId> =
            inputs.iter().zip(0..).map(|(&name, i)| (name, graph.input(i))).collect();
        let mut values: Vec<NodeId> = Vec::new();
        for statement in syntax.statements() {
            for item in &syntax.items()[statement.items.clone()] {
                let value = scalar(&mut graph, &item.form, &values, &names);
                values.push(value.map_err(|message| syntax.error(&item.span, message))?);
            }
            names.extend(statement.name.as_deref().map(|name| (name, values[statement.root()])));
        }
        Ok((graph, values[values.len() - 1]))
    }

    /// A formula for `root` that parses back to the same value. `inputs[i]` is the name of input `i`.
    pub fn print(&self, root: NodeId, inputs: &[&str]) -> String {
        Printer::with_names(self, inputs).statements(&[(None, root)]).join("; ")
    }
}

fn scalar(
    graph: &mut Graph,
    form: &Form,
    values: &[NodeId],
    names: &HashMap<&str, NodeId>,
) -> Result<NodeId, String> {
    if graph.nodes().len() > MAX_NODES {
        return Err(format!("the formula has more than {MAX_NODES} operations"));
    }
    match form {
        Form::Number(value) => Ok(graph.constant(*value)),
        Form::Name { name, quoted } => match (names.get(name.as_str()), named_constant(name)) {
            (Some(&node), _) => Ok(node),
            (None, Some(value)) if !quoted => Ok(graph.constant(value)),
            _ => Err(format!("unknown name `{name}`{}", did_you_mean(name, names.keys().copied()))),
        },
        Form::Unary(op, x) => Ok(graph.fold(Node::Unary(*op, values[*x]))),
        Form::Binary(op, a, b) => Ok(graph.fold(Node::Binary(*op, values[*a], values[*b]))),
        Form::Call { name, arguments, keywords } if keywords.is_empty() => {
            let arguments: Vec<NodeId> = arguments.iter().map(|&argument| values[argument]).collect();
            Function::find(name, &[])?.apply(graph, &arguments)
        }
        _ => Err("a scalar formula has no lists, indices, levels or keyword arguments".into()),
    }
}
