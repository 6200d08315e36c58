//! What a Rust function needs to say everything that a formula can.
//!
//! The function is recorded as a graph and printed as a formula. Whatever is not scalar arithmetic, such as
//! a column or a sum over rows, is an input of that graph which stands for its own text.

use std::cell::{Cell, RefCell};

use lossmith_autodiff::formula::{Piece, Printer, level_text, quoted};
use lossmith_autodiff::{Expr, Graph, NodeId, Real};

use crate::error::LossError;
use crate::naming::{self, Wanted};
use crate::parameter::ParameterValue;

/// The text that an input stands for: `texts` with `operands` between them.
#[derive(Debug)]
struct Symbol {
    name: Wanted,
    texts: Vec<Piece>,
    operands: Vec<Expr>,
}

impl Symbol {
    /// The text, with these nodes for the operands.
    fn pieces(&self, operands: &[NodeId]) -> Vec<Piece> {
        let is = |k: usize, expected: &str| matches!(self.texts.get(k), Some(Piece::Text(text)) if text == expected);
        let mut pieces = Vec::new();
        for (k, text) in self.texts.iter().enumerate() {
            pieces.extend((!is(k, "")).then(|| text.clone()));
            let is_indexed = is(k, "") && is(k + 1, "[");
            pieces.extend(
                operands.get(k).map(|&node| if is_indexed { Piece::Atom(node) } else { Piece::Node(node) }),
            );
        }
        pieces
    }
}

/// The rows that [`Context::sum`] and its like combine. The default is all of them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rows {
    by: Option<Expr>,
    at_least: Option<Expr>,
    entry: Option<Expr>,
}

impl Rows {
    /// Every row of the table.
    pub fn all() -> Self {
        Self::default()
    }

    /// The rows with the same `key` as this one.
    pub fn by(key: Expr) -> Self {
        Self { by: Some(key), ..Self::default() }
    }

    /// Of these, the rows whose `time` is no less than this one's.
    pub fn at_least(self, time: Expr) -> Self {
        Self { at_least: Some(time), ..self }
    }

    /// Of those of [`at_least`](Self::at_least), the rows whose `entry` is less than this one's time.
    pub fn entry(self, entry: Expr) -> Self {
        Self { entry: Some(entry), ..self }
    }
}

/// The first argument of a function given to [`Loss::from_context`](crate::Loss::from_context).
///
/// Each method is the formula function of the same name. As in a formula, an [`Expr`] may be a vector, and
/// arithmetic on it is by element.
#[derive(Debug)]
pub struct Context {
    symbols: RefCell<Vec<Symbol>>,
    /// The `predict` and `domain` statements.
    directives: RefCell<Vec<(&'static str, Expr)>>,
    labels: RefCell<Option<&'static str>>,
    score: Cell<Expr>,
}

macro_rules! functions {
    ($($(#[$doc:meta])* $name:ident($($argument:ident),*);)*) => {
        $($(#[$doc])* pub fn $name(&self, $($argument: impl Into<Expr>),*) -> Expr {
            self.enclose(concat!(stringify!($name), "("), vec![$($argument.into()),*], ")")
        })*
    };
}

impl Context {
    /// Calls `function`, and returns the formula that it amounts to.
    pub(crate) fn record(function: impl FnOnce(&Self, Expr, Expr) -> Expr) -> Result<String, LossError> {
        let context = Self {
            symbols: RefCell::default(),
            directives: RefCell::default(),
            labels: RefCell::default(),
            score: Cell::new(0.0.into()),
        };
        let (graph, roots) = Graph::trace(0, |_| {
            let [f, y] = ["f", "y"].map(|name| context.word(Wanted::None, name));
            context.score.set(f);
            let mut roots = vec![function(&context, f, y)];
            roots.extend(context.directives.borrow().iter().map(|&(_, value)| value));
            for (symbol, number) in context.symbols.borrow().iter().zip(0..) {
                roots.push(Expr::input(number));
                roots.extend(&symbol.operands);
            }
            roots
        })?;
        context.print(&graph, &roots)
    }

    /// `roots` are the loss, the directives, and each symbol followed by its operands.
    fn print(self, graph: &Graph, roots: &[NodeId]) -> Result<String, LossError> {
        let directives: Vec<&str> = self.directives.borrow().iter().map(|&(name, _)| name).collect();
        let symbols = self.symbols.into_inner();
        let names = naming::assign(&symbols.iter().map(|it| &it.name).collect::<Vec<_>>(), &directives)?;
        let mut results: Vec<_> =
            directives.iter().zip(&roots[1..]).map(|(&name, &node)| (Some(name), node)).collect();
        results.push((None, roots[0]));
        let (mut rest, mut inputs, mut nodes) = (&roots[results.len()..], Vec::new(), Vec::new());
        for symbol in symbols {
            let (own, after) = rest.split_at(1 + symbol.operands.len());
            inputs.push(symbol.pieces(&own[1..]));
            nodes.push(own[0]);
            rest = after;
        }
        let mut printer = Printer::new(graph, inputs);
        for (node, name) in nodes.into_iter().zip(names) {
            name.inspect(|name| printer.name(node, name));
        }
        let labels = self.labels.into_inner().map(|kind| format!("labels = {kind}"));
        Ok(labels.into_iter().chain(printer.statements(&results)).collect::<Vec<_>>().join("\n"))
    }

    fn add(&self, symbol: Symbol) -> Expr {
        self.symbols.borrow_mut().push(symbol);
        self.input(self.symbols.borrow().len() - 1)
    }

    fn input(&self, number: usize) -> Expr {
        // Inside another recording this would be an input of that one. Using our own score there fails it.
        self.score.get().fixed();
        Expr::input(number as u32)
    }

    fn symbol(&self, name: Wanted, texts: &[&str], operands: Vec<Expr>) -> Expr {
        self.add(Symbol {
            name,
            texts: texts.iter().map(|&text| Piece::Text(text.into())).collect(),
            operands,
        })
    }

    fn word(&self, name: Wanted, text: &str) -> Expr {
        self.symbol(name, &[text], Vec::new())
    }

    /// `operands` with commas between them.
    fn enclose(&self, opening: &str, operands: Vec<Expr>, closing: &str) -> Expr {
        let commas = (1..operands.len()).map(|_| ", ");
        let texts: Vec<&str> = [opening].into_iter().chain(commas).chain([closing]).collect();
        self.symbol(Wanted::None, &texts, operands)
    }

    /// A number, or a list of them, that callers may override by name. Asking again gives the same one.
    pub fn parameter(&self, name: &str, default: impl Into<ParameterValue>) -> Expr {
        let default = default.into();
        let is_same = |it: &Symbol| matches!(&it.name, Wanted::Parameter(known, value) if known == name && *value == default);
        let known = self.symbols.borrow().iter().position(is_same);
        match known {
            Some(number) => self.input(number),
            None => self.word(Wanted::Parameter(name.into(), default.clone()), &default.to_string()),
        }
    }

    /// A column of the data. It cannot be called `f` or `y`, or share its name with a parameter.
    pub fn column(&self, name: &str) -> Expr {
        self.word(Wanted::Column(name.into()), &quoted(name))
    }

    /// 1 in the rows where a column has this level, and 0 in the others: `sex == "Female"`.
    pub fn is_level(&self, column: &str, level: &str) -> Expr {
        let texts = vec![Piece::Comparison(level_text(column, level))];
        self.add(Symbol { name: Wanted::Column(column.into()), texts, operands: Vec::new() })
    }

    /// `value`, under a name in the formula: this one, or `name_2` and so on if it is taken. The names in a list
    /// given to [`predict`](Self::predict) head the columns of predictions.
    pub fn name(&self, name: &str, value: impl Into<Expr>) -> Expr {
        self.symbol(Wanted::Definition(name.into()), &["", ""], vec![value.into()])
    }

    /// Says what prediction returns.
    pub fn predict(&self, value: Expr) {
        self.directives.borrow_mut().push(("predict", value));
    }

    /// Refuses labels, columns or parameters that do not meet a condition.
    pub fn domain(&self, condition: Expr) {
        self.directives.borrow_mut().push(("domain", condition));
    }

    /// Fixes the number of outputs, where the loss does not show it.
    pub fn outputs(&self, count: usize) {
        self.directives.borrow_mut().push(("outputs", (count as f64).into()));
    }

    /// Has the sorted distinct labels read as 0, 1, ….
    pub fn labels_are_classes(&self) {
        self.labels.replace(Some("classes"));
    }

    /// As [`labels_are_classes`](Self::labels_are_classes), but labels from 0 to 1 stay as they are.
    pub fn labels_are_classes_or_fractions(&self) {
        self.labels.replace(Some("classes_or_fractions"));
    }

    /// A constant, or a vector of them, fitted beside the trees from this start. Each call makes a new one.
    pub fn learn(&self, name: &str, start: impl Into<Expr>) -> Expr {
        self.symbol(Wanted::Definition(name.into()), &["learn(", ")"], vec![start.into()])
    }

    /// A vector of these elements, or a matrix of these rows.
    pub fn list(&self, elements: impl IntoIterator<Item = impl Into<Expr>>) -> Expr {
        self.enclose("[", elements.into_iter().map(Into::into).collect(), "]")
    }

    /// Numbers and vectors joined into one vector.
    pub fn concat(&self, parts: impl IntoIterator<Item = Expr>) -> Expr {
        self.enclose("concat(", parts.into_iter().collect(), ")")
    }

    /// `vector[index]`.
    pub fn at(&self, vector: Expr, index: impl Into<Expr>) -> Expr {
        self.symbol(Wanted::None, &["", "[", "]"], vec![vector, index.into()])
    }

    /// `vector[from:to]`.
    pub fn slice(&self, vector: Expr, from: impl Into<Expr>, to: impl Into<Expr>) -> Expr {
        self.symbol(Wanted::None, &["", "[", ":", "]"], vec![vector, from.into(), to.into()])
    }

    /// The first `N` elements of a vector, as in `let [mu, log_sigma] = c.split(f)`.
    pub fn split<const N: usize>(&self, vector: Expr) -> [Expr; N] {
        std::array::from_fn(|k| self.at(vector, k as f64))
    }

    functions! {
        /// The sum of one row's vector.
        total(vector);
        /// The largest element of one row's vector.
        max(vector);
        /// The smallest element of one row's vector.
        min(vector);
        /// `log(total(exp(vector)))`.
        logsumexp(vector);
        /// `exp(vector)/total(exp(vector))`.
        softmax(vector);
        /// `vector - logsumexp(vector)`.
        log_softmax(vector);
        /// The running total.
        cumsum(vector);
        /// An increasing vector: the first element, then steps of the `softplus` of the others.
        ordered(vector);
        /// The elements in increasing order.
        sort(vector);
        /// The number of elements.
        len(vector);
        /// `[0, 1, …, length - 1]`.
        range(length);
        /// The number of classes.
        classes();
        /// A vector with 1 at this class and 0 at the others.
        one_hot(class);
        /// Straight lines through the points of two vectors, such as parameters. See [`Real::interp`].
        interp(x, xs, ys);
        /// A weighted quantile over the training rows, taken anew each round.
        quantile(value, level);
        /// The quantile at 0.5.
        median(value);
        /// Inside [`pairs`](Self::pairs), the value at the other row.
        other(value);
    }

    /// The weighted sum over rows.
    pub fn sum(&self, value: Expr, rows: Rows) -> Expr {
        self.aggregate("sum(", value, rows)
    }

    /// The weighted mean over rows.
    pub fn mean(&self, value: Expr, rows: Rows) -> Expr {
        self.aggregate("mean(", value, rows)
    }

    /// The number of rows that meet a condition on labels and columns, whatever they weigh.
    pub fn count(&self, condition: Expr, rows: Rows) -> Expr {
        self.aggregate("count(", condition, rows)
    }

    /// The weighted sum over the other rows of a value that reads [`other`](Self::other).
    pub fn pairs(&self, value: Expr, rows: Rows) -> Expr {
        self.aggregate("pairs(", value, rows)
    }

    /// This row's place in increasing order, from 1.
    pub fn rank(&self, value: Expr, rows: Rows) -> Expr {
        self.aggregate("rank(", value, rows)
    }

    fn aggregate(&self, opening: &str, value: Expr, rows: Rows) -> Expr {
        let parts = [
            (opening, Some(value)),
            (", by=", rows.by),
            (", at_least=", rows.at_least),
            (", entry=", rows.entry),
        ];
        let (mut texts, operands): (Vec<&str>, Vec<Expr>) =
            parts.into_iter().filter_map(|(text, operand)| Some((text, operand?))).unzip();
        texts.push(")");
        self.symbol(Wanted::None, &texts, operands)
    }
}
