//! What a Rust function needs to say everything that a formula can.
//!
//! The function is recorded as a graph and printed as a formula. Whatever is not scalar arithmetic, such as
//! a column or a sum over rows, is an input of that graph which stands for its own text.

use std::cell::RefCell;

use lossmith_autodiff::formula::{Piece, Printer, level_text, quoted};
use lossmith_autodiff::{Expr, Graph, NodeId, TraceError};

use crate::parameter::ParameterValue;

/// The text that an input stands for: `texts` with `operands` between them.
struct Symbol {
    name: Option<String>,
    texts: Vec<String>,
    operands: Vec<Expr>,
}

/// The rows that [`Context::sum`] and its like combine. The default is all of them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rows {
    by: Option<Expr>,
    at_least: Option<Expr>,
}

impl Rows {
    /// Every row of the table.
    pub fn all() -> Self {
        Self::default()
    }

    /// The rows with the same `key` as this one.
    pub fn by(key: Expr) -> Self {
        Self { by: Some(key), at_least: None }
    }

    /// Of these, the rows whose `time` is no less than this one's.
    pub fn at_least(self, time: Expr) -> Self {
        Self { at_least: Some(time), ..self }
    }
}

/// The first argument of a function given to [`Loss::from_context`](crate::Loss::from_context).
///
/// Each method is the formula function of the same name. As in a formula, an [`Expr`] may be a vector, and
/// arithmetic on it is by element.
pub struct Context {
    symbols: RefCell<Vec<Symbol>>,
    /// The `predict` and `domain` statements.
    directives: RefCell<Vec<(&'static str, Expr)>>,
    labels: RefCell<Option<&'static str>>,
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
    pub(crate) fn record(function: impl FnOnce(&Self, Expr, Expr) -> Expr) -> Result<String, TraceError> {
        let context =
            Self { symbols: RefCell::default(), directives: RefCell::default(), labels: RefCell::default() };
        let (graph, roots) = Graph::trace(0, |_| {
            let mut roots = vec![function(&context, context.word(None, "f"), context.word(None, "y"))];
            roots.extend(context.directives.borrow().iter().map(|&(_, value)| value));
            for (symbol, number) in context.symbols.borrow().iter().zip(0..) {
                roots.push(Expr::input(number));
                roots.extend(&symbol.operands);
            }
            roots
        })?;
        Ok(context.print(&graph, &roots))
    }

    /// `roots` are the loss, the directives, and each symbol followed by its operands.
    fn print(self, graph: &Graph, roots: &[NodeId]) -> String {
        let directives = self.directives.into_inner();
        let mut results: Vec<_> =
            directives.iter().zip(&roots[1..]).map(|(&(name, _), &node)| (Some(name), node)).collect();
        results.push((None, roots[0]));
        let (mut rest, mut inputs, mut names) = (&roots[results.len()..], Vec::new(), Vec::new());
        for symbol in self.symbols.into_inner() {
            let (own, after) = rest.split_at(1 + symbol.operands.len());
            let mut pieces = Vec::new();
            for (k, text) in symbol.texts.iter().enumerate() {
                pieces.extend((!text.is_empty()).then(|| Piece::Text(text.clone())));
                let is_indexed = text.is_empty() && symbol.texts.get(k + 1).is_some_and(|next| next == "[");
                pieces.extend(
                    own.get(k + 1)
                        .map(|&node| if is_indexed { Piece::Atom(node) } else { Piece::Node(node) }),
                );
            }
            inputs.push(pieces);
            names.extend(symbol.name.map(|name| (own[0], name)));
            rest = after;
        }
        let mut printer = Printer::new(graph, inputs);
        names.iter().for_each(|(node, name)| printer.name(*node, name));
        let labels = self.labels.into_inner().map(|kind| format!("labels = {kind}"));
        labels.into_iter().chain(printer.statements(&results)).collect::<Vec<_>>().join("\n")
    }

    fn symbol(&self, name: Option<&str>, texts: Vec<String>, operands: Vec<Expr>) -> Expr {
        let mut symbols = self.symbols.borrow_mut();
        // A formula would read a second definition of a name in place of the first.
        let taken = |name: &str| {
            ["f", "y"].contains(&name) || symbols.iter().any(|it| it.name.as_deref() == Some(name))
        };
        let name =
            name.map(|name| if taken(name) { format!("{name}_{}", symbols.len()) } else { name.into() });
        symbols.push(Symbol { name, texts, operands });
        Expr::input(symbols.len() as u32 - 1)
    }

    fn word(&self, name: Option<&str>, text: &str) -> Expr {
        self.symbol(name, vec![text.into()], Vec::new())
    }

    /// `operands` with commas between them.
    fn enclose(&self, opening: &str, operands: Vec<Expr>, closing: &str) -> Expr {
        let commas = (1..operands.len()).map(|_| ", ");
        let texts = [opening].into_iter().chain(commas).chain([closing]).map(String::from).collect();
        self.symbol(None, texts, operands)
    }

    /// A number, or a list of them, that callers may override by name.
    pub fn parameter(&self, name: &str, default: impl Into<ParameterValue>) -> Expr {
        self.word(Some(name), &default.into().to_string())
    }

    /// A column of the data.
    pub fn column(&self, name: &str) -> Expr {
        self.word(None, &quoted(name))
    }

    /// 1 in the rows where a column has this level, and 0 in the others: `sex == "Female"`.
    pub fn is_level(&self, column: &str, level: &str) -> Expr {
        self.word(None, &format!("({})", level_text(column, level)))
    }

    /// `value`, under a name in the formula. The names in a list given to [`predict`](Self::predict) head
    /// the columns of predictions.
    pub fn name(&self, name: &str, value: impl Into<Expr>) -> Expr {
        self.symbol(Some(name), vec![String::new(); 2], vec![value.into()])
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

    /// A constant, or a vector of them, fitted beside the trees from this start.
    pub fn learn(&self, name: &str, start: impl Into<Expr>) -> Expr {
        self.symbol(Some(name), vec!["learn(".into(), ")".into()], vec![start.into()])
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
        self.symbol(None, vec![String::new(), "[".into(), "]".into()], vec![vector, index.into()])
    }

    /// `vector[from:to]`.
    pub fn slice(&self, vector: Expr, from: impl Into<Expr>, to: impl Into<Expr>) -> Expr {
        self.symbol(None, ["", "[", ":", "]"].map(String::from).into(), vec![vector, from.into(), to.into()])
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
        /// Straight lines through the points of two vectors, such as parameters. See [`Real::interp`](crate::Real::interp).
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

    /// The weighted sum over the other rows of a value that reads [`other`](Self::other).
    pub fn pairs(&self, value: Expr, rows: Rows) -> Expr {
        self.aggregate("pairs(", value, rows)
    }

    /// This row's place in increasing order, from 1.
    pub fn rank(&self, value: Expr, rows: Rows) -> Expr {
        self.aggregate("rank(", value, rows)
    }

    fn aggregate(&self, opening: &str, value: Expr, rows: Rows) -> Expr {
        let parts = [(opening, Some(value)), (", by=", rows.by), (", at_least=", rows.at_least)];
        let (mut texts, operands): (Vec<String>, Vec<Expr>) =
            parts.into_iter().filter_map(|(text, operand)| Some((text.to_owned(), operand?))).unzip();
        texts.push(")".into());
        self.symbol(None, texts, operands)
    }
}
