//! Unrolls a formula into scalar operations for one shape of data.
//!
//! The number of outputs is not declared. Lowering starts with one, and starts again with more when `f`
//! meets an index, a vector or the classes.

mod array;
mod builder;
mod calls;
mod interp;
mod repetition;
mod rows;
mod vectors;

use std::collections::HashMap;

use lossmith_autodiff::formula::{Form, FormulaError, Item, Span, Statement, Syntax, named_constant};
use lossmith_autodiff::{Binary, Node, NodeId};

use crate::outline::{Outline, label_declaration};
use crate::program::{Prediction, Program, Shape, Source};
use array::Array;
use builder::{Builder, Reads};
pub(crate) use calls::Callee;

/// The most outputs, classes or labels, and the longest vector.
pub const MAX_OUTPUTS: usize = 4096;

/// Lowering starts again at most this often.
const MAX_ATTEMPTS: usize = 8;

/// Why a formula cannot be lowered for a shape.
pub(crate) enum Refusal {
    NeedsClasses(FormulaError),
    Other(FormulaError),
}

/// Why one attempt ended.
enum Stop {
    /// Start again with this many outputs, and keep to them if they are `settled`.
    Outputs {
        count: usize,
        settled: bool,
    },
    NeedsClasses,
    Fault(String),
}

impl<Message: Into<String>> From<Message> for Stop {
    fn from(message: Message) -> Self {
        Self::Fault(message.into())
    }
}

type Lowered<T> = Result<T, Stop>;

/// `free` is the place among the parameters of one whose elements are to be inputs.
pub(crate) fn lower(
    syntax: &Syntax,
    outline: &Outline,
    shape: Shape,
    free: Option<usize>,
) -> Result<Program, Refusal> {
    let (mut outputs, mut settled) = (written_outputs(syntax), false);
    let fault = |place: &_, message: String| Err(Refusal::Other(syntax.error(place, message)));
    for _ in 0..MAX_ATTEMPTS {
        for (count, what) in
            [(outputs, "outputs"), (shape.labels, "labels"), (shape.classes.unwrap_or(1), "classes")]
        {
            if !(1..=MAX_OUTPUTS).contains(&count) {
                return fault(&(0..0), format!("a loss has 1 to {MAX_OUTPUTS} {what}, not {count}"));
            }
        }
        let mut lowering = Lowering::new(syntax, outline, shape, outputs, settled);
        let free =
            free.map(|at| (outline.parameter_statements[at], lowering.builder.free(&outline.parameters[at])));
        match lowering.run(free) {
            Ok(()) => return Ok(lowering.builder.program),
            Err(Stop::Outputs { count, settled: is_final }) => (outputs, settled) = (count, is_final),
            Err(Stop::Fault(message)) => return fault(&lowering.place, message),
            Err(Stop::NeedsClasses) => {
                let message = "this needs the number of classes, but the labels were not read as classes";
                return Err(Refusal::NeedsClasses(syntax.error(&lowering.place, message)));
            }
        }
    }
    fault(&(0..0), "cannot tell how many outputs the loss has; say so with `outputs = 3`".into())
}

/// The outputs that `f[0]`, `f[1]`, … call for.
fn written_outputs(syntax: &Syntax) -> usize {
    let form = |item: usize| &syntax.items()[item].form;
    let index = |item: &Item| match item.form {
        Form::Index(base, index) => match (form(base), form(index)) {
            (Form::Name { name, .. }, &Form::Number(k)) if name == "f" => {
                Some((k as usize).saturating_add(1))
            }
            _ => None,
        },
        _ => None,
    };
    syntax.items().iter().filter_map(index).max().unwrap_or(1)
}

struct Lowering<'a> {
    syntax: &'a Syntax,
    outline: &'a Outline,
    builder: Builder,
    /// Whether the number of outputs is final.
    settled: bool,
    names: HashMap<&'a str, Array>,
    /// The indicator of each level, by its column and its own name.
    levels: HashMap<(&'a str, &'a str), NodeId>,
    /// The value of each item of the present statement.
    values: Vec<Array>,
    statement: &'a Statement,
    /// The place being lowered, for errors.
    place: Span,
    /// Where a softmax was taken over `f` while the number of classes was unknown.
    softmax_place: Option<Span>,
    indexed_by_label: bool,
}

impl<'a> Lowering<'a> {
    fn new(syntax: &'a Syntax, outline: &'a Outline, shape: Shape, outputs: usize, settled: bool) -> Self {
        let mut builder = Builder::new(shape, outputs, outline);
        let scores = Array::vector((0..outputs).map(|k| builder.input(Source::Score(k))).collect());
        let labels = Array::vector((0..shape.labels).map(|k| builder.input(Source::Label(k))).collect());
        let mut names = HashMap::from([("f", Array { follows_scores: true, ..scores }), ("y", labels)]);
        let mut levels = HashMap::new();
        for (index, (column, level)) in outline.inputs.iter().enumerate() {
            let input = builder.input(Source::Column(index));
            if let Some(level) = level {
                levels.insert((column.as_str(), level.as_str()), input);
            } else {
                names.insert(column, Array::scalar(input));
            }
        }
        let (statement, values, place) = (&syntax.statements()[0], Vec::new(), 0..0);
        Self {
            syntax,
            outline,
            builder,
            settled,
            names,
            levels,
            values,
            statement,
            place,
            softmax_place: None,
            indexed_by_label: false,
        }
    }

    /// `free` is a statement, and the inputs that take the place of its value.
    fn run(&mut self, mut free: Option<(usize, Vec<NodeId>)>) -> Lowered<()> {
        let syntax = self.syntax;
        self.builder.program.predictions = self.predictions(&self.names["f"], None);
        for (index, statement) in syntax.statements().iter().enumerate() {
            if label_declaration(syntax, statement).is_some() {
                continue;
            }
            self.statement = statement;
            self.values.clear();
            for item in &syntax.items()[statement.items.clone()] {
                self.place = item.span.clone();
                let value = self.item(&item.form)?;
                // What reads a name pays for as much of it as it reads.
                let is_name = matches!(item.form, Form::Name { .. });
                self.builder.charge(if is_name { 1 } else { value.nodes.len() })?;
                self.values.push(value);
            }
            self.place = statement.expression.clone();
            let mut value = self.value(statement.root()).clone();
            if let Some((_, inputs)) = free.take_if(|(own, _)| *own == index) {
                value = value.with_nodes(inputs);
            }
            self.builder.charge(value.nodes.len())?;
            if index == self.outline.value {
                self.check_classes()?;
                self.builder.program.value = self.loss(&value)?;
            }
            if let Some(name) = statement.name.as_deref() {
                self.define(name, value)?;
            }
        }
        self.place = syntax.statements()[self.outline.value].expression.clone();
        repetition::check(&self.builder.program)
    }

    fn value(&self, item: usize) -> &Array {
        &self.values[item - self.statement.items.start]
    }

    fn item(&mut self, form: &Form) -> Lowered<Array> {
        let value = |item: &usize| self.value(*item).clone();
        match form {
            Form::Number(number) => Ok(Array::scalar(self.builder.constant(*number))),
            Form::Name { name, quoted } => {
                // A column may be called `pi`, if it is quoted.
                let hidden = !quoted && named_constant(name).is_some() && self.outline.columns.contains(name);
                let known = self.names.get(name.as_str()).filter(|_| !hidden).cloned();
                let constant =
                    || named_constant(name).map(|value| Array::scalar(self.builder.constant(value)));
                known.or_else(constant).ok_or_else(|| format!("unknown name `{name}`").into())
            }
            Form::Level { column, level } => {
                Ok(Array::scalar(self.levels[&(column.as_str(), level.as_str())]))
            }
            Form::Unary(op, x) => {
                self.each(&[value(x)], |builder, x| Ok(builder.add(Node::Unary(*op, x[0]))))
            }
            Form::Binary(op, a, b) => {
                self.each(&[value(a), value(b)], |builder, x| Ok(builder.binary(*op, x[0], x[1])))
            }
            Form::List(items) => {
                self.builder.charge(items.iter().map(|&item| self.value(item).nodes.len()).sum())?;
                vectors::list(&items.iter().map(|&item| self.value(item)).collect::<Vec<_>>())
            }
            Form::Index(base, index) => self.index(&value(base), &value(index)),
            Form::Slice(base, from, to) => {
                self.slice(&value(base), [from, to].map(|end| end.as_ref().map(value)))
            }
            Form::Call { name, arguments, keywords } => {
                let callee = Callee::find(name, arguments.len(), keywords)?;
                let keywords: Vec<_> =
                    keywords.iter().map(|(keyword, item)| (keyword.as_str(), value(item))).collect();
                let arguments: Vec<Array> = arguments.iter().map(value).collect();
                self.builder.charge(arguments.iter().map(|argument| argument.nodes.len()).sum())?;
                self.call(callee, &arguments, &keywords)
            }
        }
    }

    /// Starts again with `count` outputs, unless their number is final or that already.
    fn want_outputs(&self, count: usize, settled: bool) -> Lowered<()> {
        if self.settled || count == self.builder.program.outputs {
            Ok(())
        } else {
            Err(Stop::Outputs { count, settled })
        }
    }

    /// A softmax over `f` is over classes, unless something else has said how long `f` is.
    fn check_classes(&mut self) -> Lowered<()> {
        let unsettled = !self.settled && self.builder.program.outputs == 1;
        match self.softmax_place.clone() {
            Some(place) if unsettled || self.indexed_by_label => {
                self.place = place;
                Err(Stop::NeedsClasses)
            }
            _ => Ok(()),
        }
    }

    fn loss(&mut self, value: &Array) -> Lowered<NodeId> {
        let message = || {
            format!(
                "the loss of a row is one number, but this is {}; add it up with total(...)",
                value.describe()
            )
        };
        let node = value.single().ok_or_else(message)?;
        self.builder.forbid(node, Reads::OTHER_ROW, "`other` has a meaning only inside `pairs`")?;
        Ok(node)
    }

    fn define(&mut self, name: &'a str, value: Array) -> Lowered<()> {
        match name {
            "predict" => {
                for &node in value.nodes.iter() {
                    self.builder.forbid(
                        node,
                        Reads::LABEL | Reads::AGGREGATED_LABEL | Reads::OTHER_ROW,
                        "`predict` cannot read the label",
                    )?;
                    let message = "`predict` cannot combine rows, but for a sum, mean, count or rank within a group: \
                                   it takes `by=`, and neither `at_least` nor `pairs`";
                    self.builder.forbid(node, Reads::BEYOND_GROUP, message)?;
                }
                self.builder.program.predictions = self.predictions(&value, Some(self.statement.root()));
                self.builder.program.defines_predict = true;
            }
            "domain" => value.nodes.iter().try_for_each(|&node| self.restrict(node))?,
            "outputs" if is_constant(&self.builder, &value) => {
                let count = self.builder.whole_number(&value, "`outputs`")?.max(0) as usize;
                if !self.settled {
                    return Err(Stop::Outputs { count, settled: true });
                }
            }
            _ => self.builder.name(name, &value),
        }
        self.names.insert(name, value);
        Ok(())
    }

    fn restrict(&mut self, condition: NodeId) -> Lowered<()> {
        self.builder.forbid(condition, !Reads::DATA, "`domain` reads only labels, columns and parameters")?;
        let Builder { program, .. } = &self.builder;
        match (program.graph.as_constant(condition), program.domain) {
            (Some(0.0), _) => {
                let values = self.outline.parameters.iter().map(|it| format!("{} = {}", it.name, it.value));
                let given = values.chain(program.shape.classes.map(|count| format!("{count} classes")));
                return Err(format!(
                    "this condition does not hold for {}",
                    given.collect::<Vec<_>>().join(", ")
                )
                .into());
            }
            (Some(_), _) => {}
            (None, None) => self.builder.program.domain = Some(condition),
            (None, Some(earlier)) => {
                self.builder.program.domain = Some(self.builder.binary(Binary::And, earlier, condition))
            }
        }
        Ok(())
    }

    /// Names the columns of a prediction after the names that the formula lists.
    fn predictions(&self, value: &Array, written: Option<usize>) -> Vec<Prediction> {
        let form = |item: usize| &self.syntax.items()[item].form;
        let name_of =
            |item: usize| if let Form::Name { name, .. } = form(item) { Some(name.clone()) } else { None };
        let mut names: Vec<String> = Vec::new();
        for k in 0..value.nodes.len() {
            let listed = match written.map(form) {
                _ if value.nodes.len() == 1 => Some("prediction".into()),
                Some(Form::List(items)) if items.len() == value.nodes.len() => name_of(items[k]),
                _ => None,
            };
            names.push(
                listed.filter(|name| !names.contains(name)).unwrap_or_else(|| format!("prediction_{k}")),
            );
        }
        names.into_iter().zip(value.nodes.iter()).map(|(name, &node)| Prediction { name, node }).collect()
    }
}

/// Whether a value is one constant.
fn is_constant(builder: &Builder, value: &Array) -> bool {
    value.single().is_some_and(|node| builder.program.graph.as_constant(node).is_some())
}
