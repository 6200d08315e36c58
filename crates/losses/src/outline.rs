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
    pub columns: Vec<String>,
    /// Where each column is first used.
    pub column_places: Vec<Span>,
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
        for (index, statement) in syntax.statements().iter().enumerate() {
            if let Some(labels) = label_declaration(syntax, statement) {
                outline.labels = labels;
                continue;
            }
            for item in &syntax.items()[statement.items.clone()] {
                match &item.form {
                    Form::Name { name, quoted: false } if named_constant(name).is_some() => {}
                    Form::Name { name, .. }
                        if !defined.contains(name.as_str()) && !columns.contains_key(name.as_str()) =>
                    {
                        if columns.len() == MAX_COLUMNS {
                            let message = format!("the loss reads more than {MAX_COLUMNS} columns");
                            return Err(syntax.error(&item.span, message));
                        }
                        columns.insert(name, (index, &item.span));
                        outline.columns.push(name.clone());
                        outline.column_places.push(item.span.clone());
                    }
                    Form::Call { name, arguments, keywords } => {
                        Callee::find(name, arguments.len(), keywords)
                            .map_err(|why| syntax.error(&item.span, why))?;
                    }
                    _ => {}
                }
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
