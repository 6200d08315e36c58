//! Moves costly subexpressions of labels and columns, such as `lgamma(y + 1)`, out of the training loop.

use std::borrow::Cow;

use lossmith_autodiff::tape::Tape;
use lossmith_autodiff::{Binary, Graph, Node, NodeId, Unary};

use crate::inputs::Inputs;
use crate::objective::{Compiled, compile};
use crate::symbols::Variable;
use crate::{Constants, Objective, Rows};

impl Objective {
    /// Appends to `rows` a column for each costly subexpression that reads only labels and columns, and
    /// returns an objective that reads those columns instead.
    ///
    /// The result fits only rows that went through this call on `self`. Validate the rows first.
    #[must_use]
    pub fn precompute(&self, rows: &mut Rows) -> Objective {
        if self.is_coupled() {
            return self.clone();
        }
        let mut compiled = Compiled::clone(&self.compiled);
        let Compiled { symbols, roots, between_kinks, tapes, .. } = &mut compiled;
        let mut parts = symbols.largest(&[&roots[..], between_kinks].concat(), |reads| reads.only_data());
        parts.retain(|&part| symbols.reads(part).own && is_costly(&symbols.graph, part));
        if parts.is_empty() {
            return self.clone();
        }

        let mut columns = vec![vec![0.0; rows.len()]; parts.len()];
        Inputs::new(&symbols.variables, rows, &[], &Constants::default())
            .fill(&Tape::new(&symbols.graph, &parts), columns.iter_mut().map(Vec::as_mut_slice));
        let first = rows.columns.len();
        rows.columns.extend(columns.into_iter().map(Cow::Owned));
        for nodes in [&mut *roots, &mut *between_kinks] {
            *nodes = symbols.substitute_all(nodes, |symbols, id| {
                parts.binary_search(&id).ok().map(|index| symbols.node(Variable::Column(first + index)))
            });
        }
        *tapes = compile(symbols, roots, between_kinks, self.outputs());
        compiled.columns = rows.columns.len();
        self.with_compiled(compiled)
    }
}

/// Whether computing the node takes longer than reading it from memory.
fn is_costly(graph: &Graph, root: NodeId) -> bool {
    graph.reachable(&[root]).into_iter().any(|id| match graph.node(id) {
        Node::Unary(op, _) => {
            !matches!(op, Unary::Neg | Unary::Abs | Unary::Sign | Unary::Not | Unary::Fixed)
        }
        Node::Binary(Binary::Pow, _, exponent) => graph.as_constant(exponent) != Some(2.0),
        Node::Binary(op, ..) => {
            matches!(
                op,
                Binary::LogAddExp | Binary::Atan2 | Binary::LgammaDifference | Binary::PolygammaDifference(_)
            )
        }
        Node::Constant(_) | Node::Input(_) | Node::Select(..) => false,
    })
}
