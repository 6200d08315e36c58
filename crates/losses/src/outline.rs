//! What a formula says whatever the data: its parameters, its columns and the role of each statement.

use std::collections::{HashMap, HashSet};

use lossmith_autodiff::Unary;
use lossmith_autodiff::formula::{Form, FormulaError, Span, Statement, Syntax, named_constant};

use crate::lower::Callee;
use crate::parameter::{Parameter, ParameterValue};

/// The most columns that one loss reads.
const MAX_COLUMNS: usize = 4096;

/// How a loss reads its labels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Labels {
    #[default]
    Numbers,
    /// `labels = classes`.
    Classes,
    /// `labels = classes_or_fractions`.
    ClassesOrFractions,
}

#[derive(Debug, Default)]
pub(crate) struct Outline {
    pub parameters: Vec<Parameter>,
    /// The statement that defines each parameter.
    pub parameter_statements: Vec<usize>,
    /// The columns of the data that are read.
    pub columns: Vec<String>,
    /// Where each column is first used.
    pub column_places: Vec<Span>,
    /// The columns of a program: a column of the data, and a level if it is that level's indicator.
    pub inputs: Vec<(String, Option<String>)>,
    pub labels: Labels,
    /// The statement that is the loss.
    pub value: usize,
}

/// What `statement` declares about the labels, if it is such a declaration.
pub(crate) fn label_declaration(syntax: &Syntax, statement: &Statement) -> Option<Labels> {
    match (statement.name.as_deref(), &syntax.text()[statement.expression.clone()]) {
        (Some("labels"), "classes") => Some(Labels::Classes),
        (Some("labels"), "classes_or_fractions") => Some(Labels::ClassesOrFractions),
        _ => None,
    }
}

impl Outline {
    pub fn new(syntax: &Syntax) -> Result<Self, FormulaError> {
        let mut outline = Self { value: value_statement(syntax)?, ..Self::default() };
        let mut defined = HashSet::from(["f", "y"]);
        // The statement in which each column is first used.
        let mut columns: HashMap<&str, (usize, &Span)> = HashMap::new();
        let mut inputs = HashSet::new();
        for (index, statement) in syntax.statements().iter().enumerate() {
            if let Some(labels) = label_declaration(syntax, statement) {
                outline.labels = labels;
                continue;
            }
            for item in &syntax.items()[statement.items.clone()] {
                let fault = |message: String| syntax.error(&item.span, message);
                let Some((name, level)) = column_in(&item.form, &defined).map_err(fault)? else { continue };
                if inputs.insert((name, level)) {
                    outline.inputs.push((name.into(), level.map(Into::into)));
                }
                if inputs.len() > MAX_COLUMNS {
                    return Err(fault(format!("the loss reads more than {MAX_COLUMNS} columns")));
                }
                columns.entry(name).or_insert_with(|| {
                    outline.columns.push(name.into());
                    outline.column_places.push(item.span.clone());
                    (index, &item.span)
                });
            }
            let Some(name) = statement.name.as_deref() else { continue };
            if name == "f" || name == "y" {
                let message = format!("`{name}` cannot be redefined; choose another name");
                return Err(syntax.error(&statement.span, message));
            }
            if !defined.insert(name) {
                continue;
            }
            if let Some(&(_, place)) = columns.get(name).filter(|&&(used, _)| used < index) {
                return Err(syntax.error(place, format!("`{name}` is used before it is defined")));
            }
            if let Some(value) = literal(syntax, statement.root()).filter(|_| !is_directive(name)) {
                outline.parameters.push(Parameter { name: name.into(), value });
                outline.parameter_statements.push(index);
            }
        }
        Ok(outline)
    }
}

/// The column that one item reads, if any, and the level that it compares it with. Calls are checked on the way.
fn column_in<'a>(
    form: &'a Form,
    defined: &HashSet<&str>,
) -> Result<Option<(&'a str, Option<&'a str>)>, String> {
    match form {
        Form::Name { name, quoted: false } if named_constant(name).is_some() => Ok(None),
        Form::Name { name, .. } => Ok((!defined.contains(name.as_str())).then_some((name, None))),
        Form::Level { column, .. } if column == "y" => Err(
            "a label cannot be compared with a level; under `labels = classes` the sorted labels are 0, 1, …"
                .into(),
        ),
        Form::Level { column, .. } if defined.contains(column.as_str()) => {
            Err(format!("only a column has levels, and `{column}` is a number"))
        }
        Form::Level { column, level } => Ok(Some((column, Some(level)))),
        Form::Call { name, arguments, keywords } => {
            Callee::find(name, arguments.len(), keywords).map(|_| None)
        }
        _ => Ok(None),
    }
}

fn is_directive(name: &str) -> bool {
    name == "predict" || name == "domain"
}

/// The last statement, leaving aside those that say something else about the loss.
fn value_statement(syntax: &Syntax) -> Result<usize, FormulaError> {
    let statements = syntax.statements();
    let is_value = |statement: &Statement| {
        !statement.name.as_deref().is_some_and(is_directive) && label_declaration(syntax, statement).is_none()
    };
    let last = &statements[statements.len() - 1];
    let value = statements.iter().rposition(is_value);
    let value = value.filter(|&at| statements[at].name.is_none() || at == statements.len() - 1);
    let value =
        value.ok_or_else(|| syntax.error(&last.span, "the last statement must be the loss of one row"))?;
    match statements[..value].iter().find(|statement| statement.name.is_none()) {
        Some(unused) => Err(syntax.error(
            &unused.span,
            "this value is never used; only the last statement is the loss, and a line goes on only inside \
             brackets or after an operator",
        )),
        None => Ok(value),
    }
}

/// The value of an item that is a number or a list of numbers, written out.
fn literal(syntax: &Syntax, item: usize) -> Option<ParameterValue> {
    let form = |item: usize| &syntax.items()[item].form;
    let unsigned = |item: usize| match form(item) {
        Form::Number(value) => Some(*value),
        Form::Name { name, quoted: false } if name == "inf" => Some(f64::INFINITY),
        _ => None,
    };
    let number = |item: usize| match form(item) {
        Form::Unary(Unary::Neg, operand) => unsigned(*operand).map(|value| -value),
        _ => unsigned(item),
    };
    match form(item) {
        Form::List(items) => {
            items.iter().map(|&item| number(item)).collect::<Option<_>>().map(ParameterValue::List)
        }
        _ => number(item).map(ParameterValue::Number),
    }
}
