//! Says where in a formula, and for which values, a row stops being finite.

use lossmith_autodiff::{Graph, Node, NodeId};
use lossmith_losses::{Program, Source};

use crate::{Constants, Objective, Rows};

impl Objective {
    /// Names the first subexpression that is not finite in this row, with the row's values. `scores` holds
    /// the row's own scores.
    pub fn explain(&self, rows: &Rows, row: usize, scores: &[f64], constants: &Constants) -> String {
        let problem = match self.first_failing(rows, row, scores, constants) {
            Some((node, value)) => format!("`{}` is {value}", self.text(node)),
            None if !self.program().aggregates.is_empty() => {
                "the loss or a derivative is not finite, through a sum over other rows,".into()
            }
            None => "the loss is finite but a derivative is not".into(),
        };
        let scores = indexed("f", scores.len()).zip(scores).map(|(name, &score)| equation(&name, score));
        let has_zero_label = rows.labels.iter().any(|labels| labels[row] == 0.0);
        let hint = if has_zero_label && problem.starts_with("`log(") && problem.ends_with("-inf") {
            ". If a zero multiplies it, write `xlogy(a, b)` for `a*log(b)`"
        } else {
            ""
        };
        format!(
            "{problem} at {}, {}{hint}",
            scores.collect::<Vec<_>>().join(", "),
            self.describe_row(rows, row)
        )
    }

    /// Whether a row fails by its labels and columns alone, so that no model could give it a finite loss.
    pub fn fails_by_itself(&self, rows: &Rows, row: usize, scores: &[f64], constants: &Constants) -> bool {
        let Program { graph, sources, .. } = self.program();
        let is_data = |input: &u32| matches!(sources[*input as usize], Source::Label(_) | Source::Column(_));
        self.first_failing(rows, row, scores, constants)
            .is_some_and(|(node, _)| graph.inputs_of(&[node]).iter().all(is_data))
    }

    /// The first subexpression of the row's own that is not finite, and its value.
    fn first_failing(
        &self,
        rows: &Rows,
        row: usize,
        scores: &[f64],
        constants: &Constants,
    ) -> Option<(NodeId, f64)> {
        let program = self.program();
        // A single row cannot tell what other rows add, so an ordinary number stands in for that.
        let value_of = |source: &Source| match *source {
            Source::Score(k) => scores.get(k).copied(),
            Source::Label(k) => Some(rows.labels[k][row]),
            Source::Column(k) => Some(rows.columns[k][row]),
            Source::Learned(k) => constants.learned.get(k).copied(),
            Source::Statistic(k) => constants.statistics.get(k).copied(),
            Source::Aggregate(_) | Source::Other(_) => Some(1.0),
        };
        let inputs: Vec<f64> =
            program.sources.iter().map(|source| value_of(source).unwrap_or(f64::NAN)).collect();
        let values = program.graph.evaluate_all(&inputs);
        let statistics = program.statistics.iter().map(|statistic| statistic.operand);
        let roots = statistics.chain(program.aggregates.iter().map(|sum| sum.operand)).chain([program.value]);
        let mut origins = roots.filter_map(|root| origin(&program.graph, &values, root));
        origins.find(|&node| self.is_own(node)).map(|node| (node, values[node.index()]))
    }

    /// Whether a node of the program can be computed from one row.
    fn is_own(&self, node: NodeId) -> bool {
        let program = self.program();
        let mut sources =
            program.graph.inputs_of(&[node]).into_iter().map(|number| program.sources[number as usize]);
        !sources.any(|source| matches!(source, Source::Aggregate(_) | Source::Other(_)))
    }

    /// A node of the program as a formula.
    pub(crate) fn text(&self, node: NodeId) -> String {
        self.program().describe(node)
    }

    /// The labels and columns, with their names in formulas.
    pub(crate) fn named_arrays<'a>(&'a self, rows: &'a Rows) -> impl Iterator<Item = (String, &'a [f64])> {
        let names = indexed("y", rows.labels.len()).chain(self.program().columns.iter().cloned());
        names.zip(rows.labels.iter().chain(&rows.columns).map(|array| &array[..]))
    }

    pub(crate) fn describe_row(&self, rows: &Rows, row: usize) -> String {
        let weight = rows.weights.as_ref().map(|weights| equation("weight", weights[row]));
        let values = self.named_arrays(rows).map(|(name, values)| equation(&name, values[row]));
        values.chain(weight).collect::<Vec<_>>().join(", ")
    }
}

/// `f` alone, or `f[0]`, `f[1]`, ….
fn indexed(name: &str, count: usize) -> impl Iterator<Item = String> {
    (0..count).map(move |k| if count == 1 { name.into() } else { format!("{name}[{k}]") })
}

fn equation(name: &str, value: f64) -> String {
    format!("{name} = {}", format!("{value:?}").trim_end_matches(".0"))
}

/// If `root` is not finite: the node that made it so, from finite operands. Untaken branches are passed over.
fn origin(graph: &Graph, values: &[f64], root: NodeId) -> Option<NodeId> {
    let is_bad = |id: &NodeId| !values[id.index()].is_finite();
    let cause = |&id: &NodeId| match graph.node(id) {
        Node::Select(condition, then, otherwise) => {
            Some(if values[condition.index()] != 0.0 { then } else { otherwise })
        }
        node => node
            .children()
            .find(|child| is_bad(child) && !matches!(graph.node(*child), Node::Constant(_) | Node::Input(_))),
    };
    std::iter::successors(Some(root).filter(is_bad), cause).last()
}
