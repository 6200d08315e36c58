//! From raw scores to what `predict` names.

mod groups;

use lossmith_autodiff::tape::{Input, Runner, Tape};
use lossmith_autodiff::{Binary, Graph, Node, NodeId, Unary};

use self::groups::{Combine, Groups, Spelled};
use crate::{Program, Source};

/// The numbers of a loss that are the same for all rows but change during training.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Constants {
    /// Round statistics, such as `quantile(r, 0.9)`.
    pub statistics: Vec<f64>,
    /// The values of `learn(…)`.
    pub learned: Vec<f64>,
    /// The widths over which kinks that rows share are smoothed. Only training has any.
    pub widths: Vec<f64>,
}

/// The `predict` transform of a loss.
#[derive(Clone, Debug)]
pub struct Link {
    names: Vec<String>,
    columns: Vec<usize>,
    outputs: usize,
    identity: bool,
    /// By input number. A column's index here is its place in `columns`, and an aggregate's its place in `stages`.
    sources: Vec<Source>,
    /// What rows are grouped by.
    keys: Vec<Tape>,
    /// The passes over groups, in order: how each combines, its operand, and its place in `keys`.
    stages: Vec<(Combine, Tape, usize)>,
    tape: Tape,
}

/// The working memory of [`Link::apply_one`].
#[derive(Debug)]
pub struct LinkScratch(Runner);

impl Link {
    /// The link of a program. Where the loss defines no `predict`, `default_to_probabilities` gives the
    /// sigmoid of one score or the softmax of several, and otherwise the scores stay as they are.
    pub fn new(program: &Program, default_to_probabilities: bool) -> Self {
        let (Spelled { mut graph, mut sources, stages, .. }, mut roots) = Spelled::new(program);
        if default_to_probabilities && !program.defines_predict {
            roots = probabilities(&mut graph, &roots);
        }
        let outputs = program.outputs();
        let score =
            |output| program.input(Source::Score(output)).and_then(|number| graph.find(Node::Input(number)));
        let identity = roots.iter().copied().map(Some).eq((0..outputs).map(score));
        let tape = Tape::new(&graph, &roots);
        let mut keys: Vec<NodeId> = stages.iter().map(|stage| stage.key).collect();
        keys.sort_unstable();
        keys.dedup();
        roots.extend(stages.iter().flat_map(|stage| [stage.operand, stage.key]));
        let place = |key: NodeId| keys.partition_point(|&known| known < key);
        let stages =
            stages.iter().map(|it| (it.combine, Tape::new(&graph, &[it.operand]), place(it.key))).collect();
        let keys = keys.iter().map(|&key| Tape::new(&graph, &[key])).collect();
        let mut columns = Vec::new();
        for number in graph.inputs_of(&roots) {
            if let Source::Column(column) = &mut sources[number as usize] {
                columns.push(*column);
                *column = columns.len() - 1;
            }
        }
        let names = program.predictions.iter().map(|prediction| prediction.name.clone()).collect();
        Self { names, columns, outputs, identity, sources, keys, stages, tape }
    }

    /// The name of each predicted quantity.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The loss's columns that the link reads.
    pub fn columns(&self) -> &[usize] {
        &self.columns
    }

    /// Whether predictions are the raw scores.
    pub fn is_identity(&self) -> bool {
        self.identity
    }

    /// Whether a row's prediction depends on the other rows of its group.
    pub fn reads_groups(&self) -> bool {
        !self.stages.is_empty()
    }

    /// For each way in which the link groups rows, the distinct keys of a table with these [`Link::columns`].
    pub fn group_keys(&self, rows: usize, columns: &[&[f64]]) -> Vec<Vec<f64>> {
        self.groups(rows, columns).iter().map(Groups::keys).collect()
    }

    fn groups(&self, rows: usize, columns: &[&[f64]]) -> Vec<Groups> {
        let input = |number| self.input(number, &[], |k| Input::Rows(columns[k]), &Constants::default(), &[]);
        self.keys.iter().map(|key| Groups::new(run(key, rows, input))).collect()
    }

    /// The predictions for output-major `scores`, also output-major. `columns` are those of
    /// [`Link::columns`], in that order. If the link [reads groups](Link::reads_groups), they must be whole.
    pub fn apply(&self, scores: &[f64], columns: &[&[f64]], constants: &Constants) -> Vec<f64> {
        let len = scores.len() / self.outputs;
        let (groups, mut combined) = (self.groups(len, columns), Vec::new());
        for (how, operand, key) in &self.stages {
            let mut values = run(operand, len, |number| {
                self.input(number, scores, |k| Input::Rows(columns[k]), constants, &combined)
            });
            groups[*key].combine(*how, &mut values);
            combined.push(values);
        }
        run(&self.tape, len, |number| {
            self.input(number, scores, |k| Input::Rows(columns[k]), constants, &combined)
        })
    }

    /// Working memory for [`Link::apply_one`] on this link.
    pub fn scratch(&self) -> LinkScratch {
        LinkScratch(self.tape.runner())
    }

    /// Writes one row's predictions, with the bits that [`Link::apply`] gives and without allocating.
    ///
    /// # Panics
    /// If the link [reads groups](Link::reads_groups).
    pub fn apply_one(
        &self,
        scratch: &mut LinkScratch,
        scores: &[f64],
        columns: &[f64],
        constants: &Constants,
        predictions: &mut [f64],
    ) {
        let input = |number| self.input(number, scores, |k| Input::Uniform(columns[k]), constants, &[]);
        scratch.0.run(1, input, predictions.chunks_mut(1));
    }

    fn input<'a>(
        &self,
        number: u32,
        scores: &'a [f64],
        column: impl Fn(usize) -> Input<'a>,
        constants: &Constants,
        combined: &'a [Vec<f64>],
    ) -> Input<'a> {
        let len = scores.len() / self.outputs;
        match self.sources[number as usize] {
            Source::Score(k) => Input::Rows(&scores[k * len..][..len]),
            Source::Column(k) => column(k),
            Source::Learned(k) => Input::Uniform(constants.learned[k]),
            Source::Statistic(k) => Input::Uniform(constants.statistics[k]),
            Source::Aggregate(k) => Input::Rows(&combined[k]),
            source => unreachable!("a program's predictions cannot read {source:?}"),
        }
    }
}

/// A tape's values in so many rows, output-major.
fn run<'a>(tape: &Tape, len: usize, input: impl Fn(u32) -> Input<'a>) -> Vec<f64> {
    let mut values = vec![0.0; tape.outputs() * len];
    tape.runner().run(len, input, values.chunks_mut(len.max(1)));
    values
}

fn probabilities(graph: &mut Graph, scores: &[NodeId]) -> Vec<NodeId> {
    if let &[score] = scores {
        return vec![graph.unary(Unary::Sigmoid, score)];
    }
    let largest =
        scores[1..].iter().fold(scores[0], |largest, &score| graph.binary(Binary::Max, largest, score));
    let exponential = |&score: &NodeId| {
        let shifted = graph.binary(Binary::Sub, score, largest);
        graph.unary(Unary::Exp, shifted)
    };
    let terms: Vec<NodeId> = scores.iter().map(exponential).collect();
    let total = terms[1..].iter().fold(terms[0], |total, &term| graph.binary(Binary::Add, total, term));
    terms.into_iter().map(|term| graph.binary(Binary::Div, term, total)).collect()
}
