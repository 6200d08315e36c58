//! A formula as it was written, before any name has a meaning.

use std::ops::Range;

use super::error::{FormulaError, Span};
use crate::primitive::{Binary, Unary};

/// One piece of an expression. Its operands are indices into [`Syntax::items`], and come before it.
#[derive(Clone, Debug, PartialEq)]
pub enum Form {
    /// A number, without a sign.
    Number(f64),
    /// A name.
    Name {
        /// The name, without backticks.
        name: String,
        /// Whether it stood in backticks, and so is never a built-in constant.
        quoted: bool,
    },
    /// `column == "level"`. With `!=` it is read as `not column == "level"`.
    Level {
        /// The column's name, without backticks.
        column: String,
        /// The level, without its quotation marks.
        level: String,
    },
    /// `-x` or `not x`.
    Unary(Unary, usize),
    /// An operator. `a > b` is read as `b < a`.
    Binary(Binary, usize, usize),
    /// `name(arguments, keyword=value)`.
    Call {
        /// The function's name.
        name: String,
        /// The arguments without a keyword.
        arguments: Vec<usize>,
        /// The others.
        keywords: Vec<(String, usize)>,
    },
    /// `[a, b, c]`.
    List(Vec<usize>),
    /// `vector[index]`.
    Index(usize, usize),
    /// `vector[from:to]`, where either end may be left out.
    Slice(usize, Option<usize>, Option<usize>),
}

/// A form and its place in the text.
#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    /// What it is.
    pub form: Form,
    /// Where it is.
    pub span: Span,
}

/// `name = expression`, or an expression alone.
#[derive(Clone, Debug, PartialEq)]
pub struct Statement {
    /// The name that it defines.
    pub name: Option<String>,
    /// The items of its expression; never empty.
    pub items: Range<usize>,
    /// The place of the expression.
    pub expression: Span,
    /// The place of the whole statement.
    pub span: Span,
}

impl Statement {
    /// The item that is the whole expression.
    pub fn root(&self) -> usize {
        self.items.end - 1
    }
}

/// A parsed formula: at least one statement, over a flat list of items.
#[derive(Clone, Debug, PartialEq)]
pub struct Syntax {
    pub(super) text: String,
    pub(super) items: Vec<Item>,
    pub(super) statements: Vec<Statement>,
}

impl Syntax {
    /// The text that was parsed.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Every item, operands first.
    pub fn items(&self) -> &[Item] {
        &self.items
    }

    /// The statements, in order.
    pub fn statements(&self) -> &[Statement] {
        &self.statements
    }

    /// An error about a place in this formula.
    pub fn error(&self, span: &Span, message: impl Into<String>) -> FormulaError {
        FormulaError::new(&self.text, span, message)
    }
}
