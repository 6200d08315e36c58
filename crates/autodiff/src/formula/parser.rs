//! A Pratt parser with Python's precedence.

use super::error::{FormulaError, Span};
use super::lexer::{Token, tokens};
use super::syntax::{Form, Item, Statement, Syntax};
use crate::primitive::{Binary, Unary};

/// The most bytes in a formula.
pub const MAX_LENGTH: usize = 4 << 20;

/// The deepest that brackets, calls and signs may nest. It bounds the parser's recursion.
pub const MAX_NESTING: usize = 200;

/// How tightly an operator binds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Precedence {
    Or,
    And,
    Not,
    Comparison,
    Sum,
    Product,
    Sign,
    Power,
    Atom,
}

/// An operator's symbol, its precedence, and the least that its right operand may have.
pub(super) fn operator(op: Binary) -> Option<(&'static str, Precedence, Precedence)> {
    use Precedence::{And, Comparison, Not, Or, Power, Product, Sign, Sum};
    Some(match op {
        Binary::Or => ("or", Or, And),
        Binary::And => ("and", And, Not),
        Binary::Less => ("<", Comparison, Sum),
        Binary::LessEqual => ("<=", Comparison, Sum),
        Binary::Equal => ("==", Comparison, Sum),
        Binary::NotEqual => ("!=", Comparison, Sum),
        Binary::Add => ("+", Sum, Product),
        Binary::Sub => ("-", Sum, Product),
        Binary::Mul => ("*", Product, Sign),
        Binary::Div => ("/", Product, Sign),
        Binary::Pow => ("^", Power, Sign),
        _ => return None,
    })
}

/// The operation of an infix symbol, and whether it takes its operands in reverse.
fn infix(symbol: &str) -> Option<(Binary, bool)> {
    use Binary::{Add, And, Div, Equal, Less, LessEqual, Mul, NotEqual, Or, Pow, Sub};
    match symbol {
        ">" => Some((Less, true)),
        ">=" => Some((LessEqual, true)),
        _ => [Add, Sub, Mul, Div, Pow, Less, LessEqual, Equal, NotEqual, And, Or]
            .into_iter()
            .find(|&op| operator(op).is_some_and(|(known, ..)| known == symbol))
            .map(|op| (op, false)),
    }
}

type Parsed<T> = Result<T, FormulaError>;

impl Syntax {
    /// Parses a formula.
    pub fn parse(text: &str) -> Parsed<Self> {
        if text.len() > MAX_LENGTH {
            return Err(FormulaError::new(
                text,
                &(0..0),
                format!("the formula is longer than {MAX_LENGTH} bytes"),
            ));
        }
        let mut parser = Parser { text, tokens: tokens(text)?, next: 0, items: Vec::new(), depth: 0 };
        let mut statements = Vec::new();
        loop {
            match parser.peek() {
                Token::Newline | Token::Symbol(";") => parser.next += 1,
                Token::End if statements.is_empty() => return Err(parser.error("the formula is empty")),
                Token::End => return Ok(Self { text: text.into(), items: parser.items, statements }),
                _ => statements.push(parser.statement()?),
            }
        }
    }
}

struct Parser<'a> {
    text: &'a str,
    tokens: Vec<(Token, Span)>,
    next: usize,
    items: Vec<Item>,
    depth: usize,
}

impl Parser<'_> {
    fn peek(&self) -> &Token {
        &self.tokens[self.next].0
    }

    fn start(&self) -> usize {
        self.tokens[self.next].1.start
    }

    /// From `start` to the end of the last token taken.
    fn since(&self, start: usize) -> Span {
        start..self.tokens[self.next - 1].1.end
    }

    fn error(&self, message: impl Into<String>) -> FormulaError {
        FormulaError::new(self.text, &self.tokens[self.next].1, message)
    }

    fn take(&mut self, symbol: &'static str) -> bool {
        let found = *self.peek() == Token::Symbol(symbol);
        self.next += usize::from(found);
        found
    }

    fn push(&mut self, form: Form, start: usize) -> usize {
        self.items.push(Item { form, span: self.since(start) });
        self.items.len() - 1
    }

    /// Takes `name =`, if that comes next.
    fn definition(&mut self) -> Option<String> {
        let [(Token::Name { name, .. }, _), (Token::Symbol("="), _), ..] = &self.tokens[self.next..] else {
            return None;
        };
        self.next += 2;
        Some(name.clone())
    }

    fn statement(&mut self) -> Parsed<Statement> {
        let (start, first_item) = (self.start(), self.items.len());
        let name = self.definition();
        let expression_start = self.start();
        self.expression(Precedence::Or)?;
        if !matches!(self.peek(), Token::Newline | Token::Symbol(";") | Token::End) {
            return Err(self.unexpected("an operator or the end of the statement"));
        }
        let (expression, span) = (self.since(expression_start), self.since(start));
        Ok(Statement { name, items: first_item..self.items.len(), expression, span })
    }

    /// An error for a token that stands after a complete expression.
    fn unexpected(&self, expected: &str) -> FormulaError {
        let hint = match self.peek() {
            Token::Name { name, .. } if name == "if" => "; write where(condition, a, b)",
            Token::Name { .. } | Token::Number(_) | Token::Symbol("(") => "; a product needs `*`",
            Token::Symbol("=") => "; a comparison is written `==`",
            Token::Symbol("%") => "; write mod(a, b)",
            _ => "",
        };
        self.error(format!("expected {expected}{hint}"))
    }

    fn expression(&mut self, least: Precedence) -> Parsed<usize> {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            return Err(self.error(format!("nested more than {MAX_NESTING} deep; give a part a name")));
        }
        // A line that ends in an operator goes on.
        while *self.peek() == Token::Newline {
            self.next += 1;
        }
        let start = self.start();
        let level = if least <= Precedence::Comparison { self.level() } else { None };
        let mut left = level.map_or_else(|| self.operand(), Ok)?;
        // In `a < b < c`, the `b` that the next comparison goes on from.
        let mut compared = None;
        while let Token::Symbol(symbol) = *self.peek()
            && let Some((op, reversed)) = infix(symbol)
            && let Some((_, precedence, right_least)) = operator(op)
            && precedence >= least
        {
            self.next += 1;
            let right = self.expression(right_least)?;
            let chained = compared.take().filter(|_| precedence == Precedence::Comparison);
            let (a, b) = (chained.unwrap_or(left), right);
            let result =
                self.push(if reversed { Form::Binary(op, b, a) } else { Form::Binary(op, a, b) }, start);
            left = if chained.is_some() {
                self.push(Form::Binary(Binary::And, left, result), start)
            } else {
                result
            };
            compared = (precedence == Precedence::Comparison).then_some(right);
        }
        self.depth -= 1;
        Ok(left)
    }

    /// Takes `column == "level"`, either way round or with `!=`, if that is the whole of a comparison.
    fn level(&mut self) -> Option<usize> {
        let [(a, _), (Token::Symbol(symbol @ ("==" | "!=")), _), (b, _), (after, _), ..] =
            &self.tokens[self.next..]
        else {
            return None;
        };
        let ((Token::Name { name, .. }, Token::Level(level))
        | (Token::Level(level), Token::Name { name, .. })) = (a, b)
        else {
            return None;
        };
        if !matches!(
            after,
            Token::Symbol("and" | "or" | ")" | "]" | "," | ":" | ";") | Token::Newline | Token::End
        ) {
            return None;
        }
        let form = Form::Level { column: name.clone(), level: level.clone() };
        let (start, negated) = (self.start(), *symbol == "!=");
        self.next += 3;
        let item = self.push(form, start);
        Some(if negated { self.push(Form::Unary(Unary::Not, item), start) } else { item })
    }

    fn operand(&mut self) -> Parsed<usize> {
        let start = self.start();
        if self.take("+") {
            return self.expression(Precedence::Sign);
        }
        for (symbol, op, least) in [("-", Unary::Neg, Precedence::Sign), ("not", Unary::Not, Precedence::Not)]
        {
            if self.take(symbol) {
                let operand = self.expression(least)?;
                return Ok(self.push(Form::Unary(op, operand), start));
            }
        }
        let mut item = self.atom()?;
        while self.take("[") {
            item = self.subscript(item, start)?;
        }
        Ok(item)
    }

    fn atom(&mut self) -> Parsed<usize> {
        let (token, opening) = self.tokens[self.next].clone();
        if matches!(token, Token::Level(_)) {
            return Err(self.error(
                "text in quotation marks can only be compared with a column, as in `sex == \"Female\"`; a name with \
                 spaces goes in backticks",
            ));
        }
        if !matches!(token, Token::Number(_) | Token::Name { .. } | Token::Symbol("(" | "[")) {
            return Err(self.error("expected a number, a name or an opening bracket"));
        }
        self.next += 1;
        let form = match token {
            Token::Number(value) => Form::Number(value),
            Token::Name { name, quoted: false } if self.take("(") => self.call(name, &opening)?,
            Token::Name { name, quoted } => Form::Name { name, quoted },
            Token::Symbol("(") => {
                let inner = self.expression(Precedence::Or)?;
                self.close(")", &opening)?;
                return Ok(inner);
            }
            _ => {
                let mut elements = Vec::new();
                self.separated("]", &opening, |parser| {
                    parser.expression(Precedence::Or).map(|it| elements.push(it))
                })?;
                Form::List(elements)
            }
        };
        Ok(self.push(form, opening.start))
    }

    fn call(&mut self, name: String, opening: &Span) -> Parsed<Form> {
        let (mut arguments, mut keywords) = (Vec::new(), Vec::new());
        self.separated(")", opening, |parser| {
            let keyword = parser.definition();
            let value = parser.expression(Precedence::Or)?;
            match keyword {
                Some(keyword) => keywords.push((keyword, value)),
                None => arguments.push(value),
            }
            Ok(())
        })?;
        Ok(Form::Call { name, arguments, keywords })
    }

    /// What follows the `[` of `a[i]`, `a[i, j]` or `a[from:to]`.
    fn subscript(&mut self, mut base: usize, start: usize) -> Parsed<usize> {
        let opening = self.tokens[self.next - 1].1.clone();
        let bound = |parser: &mut Self| match parser.peek() {
            Token::Symbol(":" | "]") => Ok(None),
            _ => parser.expression(Precedence::Or).map(Some),
        };
        let mut index = bound(self)?;
        while let Some(row) = index
            && self.take(",")
        {
            base = self.push(Form::Index(base, row), start);
            index = bound(self)?;
        }
        let form = match index {
            _ if self.take(":") => Form::Slice(base, index, bound(self)?),
            Some(index) => Form::Index(base, index),
            None => return Err(self.error("expected an index")),
        };
        self.close("]", &opening)?;
        Ok(self.push(form, start))
    }

    /// Elements with commas between them, up to a closing bracket.
    fn separated(
        &mut self,
        closing: &'static str,
        opening: &Span,
        mut element: impl FnMut(&mut Self) -> Parsed<()>,
    ) -> Parsed<()> {
        while !self.take(closing) {
            element(self)?;
            if !self.take(",") {
                return self.close(closing, opening);
            }
        }
        Ok(())
    }

    fn close(&mut self, closing: &'static str, opening: &Span) -> Parsed<()> {
        match self.peek() {
            Token::End | Token::Symbol(";") => {
                Err(FormulaError::new(self.text, opening, format!("this is never closed by `{closing}`")))
            }
            _ => self.take(closing).then_some(()).ok_or_else(|| self.unexpected(&format!("`{closing}`"))),
        }
    }
}
