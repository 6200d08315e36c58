//! Errors that point at a place in a formula.

use std::fmt;

/// A range of bytes in a formula's text.
pub type Span = std::ops::Range<usize>;

/// How many characters of a long line are shown on each side of the place.
const CONTEXT: usize = 50;

/// A fault in a formula, shown with its line and a mark under the place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FormulaError {
    message: String,
    line: usize,
    column: usize,
    excerpt: String,
}

impl FormulaError {
    /// An error about `span` of `text`. A span that is not within the text points at its start.
    pub fn new(text: &str, span: &Span, message: impl Into<String>) -> Self {
        let (before, after) = text.split_at_checked(span.start).unwrap_or(("", text));
        let visible = |c: char| if c.is_control() { ' ' } else { c };
        let left: Vec<char> = before.rsplit('\n').next().unwrap_or("").chars().map(visible).collect();
        let right: String = after.lines().next().unwrap_or("").chars().take(CONTEXT).map(visible).collect();
        let shown: String = left[left.len().saturating_sub(CONTEXT)..].iter().collect();
        let width = text.get(span.clone()).map_or(1, |part| part.chars().count()).min(right.chars().count());
        let mark = " ".repeat(shown.chars().count()) + &"^".repeat(width.max(1));
        Self {
            message: message.into(),
            line: before.matches('\n').count() + 1,
            column: left.len() + 1,
            excerpt: format!("  {shown}{right}\n  {mark}"),
        }
    }

    /// What is wrong, without the place.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The line of the fault, from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    /// The character of the fault in its line, from 1.
    pub fn column(&self) -> usize {
        self.column
    }
}

impl fmt::Display for FormulaError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "line {}, column {}: {}\n{}", self.line, self.column, self.message, self.excerpt)
    }
}

impl std::error::Error for FormulaError {}
