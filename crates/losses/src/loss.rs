//! The loss itself.

use std::fmt;
use std::io::Read;
use std::str::FromStr;
use std::sync::Arc;

use lossmith_autodiff::Expr;
use lossmith_autodiff::formula::{MAX_LENGTH, Span, Syntax, quoted};
use lossmith_suggest::did_you_mean;

use crate::catalogue;
use crate::context::Context;
use crate::error::LossError;
use crate::lower::{self, Refusal};
use crate::one_or_many::OneOrMany;
use crate::outline::{Labels, Outline};
use crate::parameter::{Parameter, ParameterValue};
use crate::program::{Program, Shape};

/// The loss of one row, as a value. It is immutable and cheap to clone.
#[derive(Clone)]
pub struct Loss {
    name: Option<&'static str>,
    syntax: Arc<Syntax>,
    outline: Arc<Outline>,
}

impl Loss {
    /// A catalogue name, a formula, or the path of a file that ends in `.loss`.
    pub fn new(spec: &str) -> Result<Self, LossError> {
        let word = spec.trim();
        if word.ends_with(".loss") && !word.contains('\n') {
            let mut text = String::new();
            std::fs::File::open(word)
                .and_then(|file| file.take(MAX_LENGTH as u64 + 1).read_to_string(&mut text))
                .map_err(|cause| LossError::File { path: word.into(), cause })?;
            return Self::from_formula(&text);
        }
        Self::from_name_or_formula(spec)
    }

    pub(crate) fn from_name_or_formula(spec: &str) -> Result<Self, LossError> {
        let word = spec.trim();
        if let Some(entry) = catalogue::find(word) {
            return Ok(entry.loss());
        }
        let is_word = word.len() > 1 && word.chars().all(|c| c.is_alphanumeric() || "_:".contains(c));
        if is_word && word.starts_with(char::is_alphabetic) {
            return Err(LossError::UnknownLoss { name: word.into(), hint: catalogue::suggestion(word) });
        }
        Self::from_formula(spec)
    }

    /// A formula. This never reads a file, so it is safe on text from a model file or another machine.
    pub fn from_formula(text: &str) -> Result<Self, LossError> {
        let syntax = Syntax::parse(text)?;
        Ok(Self { name: None, outline: Arc::new(Outline::new(&syntax)?), syntax: Arc::new(syntax) })
    }

    /// A function of the raw score and the label. It is called once.
    ///
    /// ```
    /// use lossmith_losses::{Loss, Real};
    ///
    /// let loss = Loss::from_fn(|f, y| f.less(y).select(8.0 * (y - f), (f - y).square()))?;
    /// assert_eq!(loss.formula(), "where(f < y, 8*(y - f), (f - y)^2)");
    /// # Ok::<(), lossmith_losses::LossError>(())
    /// ```
    pub fn from_fn(function: impl FnOnce(Expr, Expr) -> Expr) -> Result<Self, LossError> {
        Self::from_context(|_, f, y| function(f, y))
    }

    /// A function of several raw scores and the label. The model has one output for each score.
    ///
    /// ```
    /// use lossmith_losses::{Loss, Real};
    ///
    /// fn laplace<T: Real>([mu, log_b]: [T; 2], y: T) -> T {
    ///     (y - mu).abs() * (-log_b).exp() + log_b
    /// }
    ///
    /// assert_eq!(Loss::from_outputs(laplace)?.formula(), "abs(y - f[0])*exp(-f[1]) + f[1]");
    /// # Ok::<(), lossmith_losses::LossError>(())
    /// ```
    pub fn from_outputs<const OUTPUTS: usize>(
        function: impl FnOnce([Expr; OUTPUTS], Expr) -> Expr,
    ) -> Result<Self, LossError> {
        Self::from_arrays(function)
    }

    /// A function of raw scores and labels, each of which is one number or an array. A closure must name the
    /// types of its arguments.
    ///
    /// ```
    /// use lossmith_losses::{Loss, Real};
    ///
    /// fn outside<T: Real>(f: T, [low, high]: [T; 2]) -> T {
    ///     (f - f.clip(low, high)).square()
    /// }
    ///
    /// assert_eq!(Loss::from_arrays(outside)?.formula(), "(f - min(max(f, y[0]), y[1]))^2");
    /// # Ok::<(), lossmith_losses::LossError>(())
    /// ```
    pub fn from_arrays<F, Y, const OUTPUTS: usize, const LABELS: usize>(
        function: impl FnOnce(F, Y) -> Expr,
    ) -> Result<Self, LossError>
    where
        F: OneOrMany<Expr, OUTPUTS>,
        Y: OneOrMany<Expr, LABELS>,
    {
        fn elements<const N: usize>(c: &Context, vector: Expr) -> [Expr; N] {
            if N == 1 { [vector; N] } else { c.split(vector) }
        }
        let loss = Self::from_context(|c, f, y| {
            function(F::from_array(elements(c, f)), Y::from_array(elements(c, y)))
        })?;
        // The formula shows only the scores that the function reads.
        if loss.program(Shape { labels: LABELS, classes: None })?.outputs() == OUTPUTS {
            return Ok(loss);
        }
        Self::from_formula(&format!("outputs = {OUTPUTS}\n{loss}"))
    }

    /// A function that also takes a [`Context`], for parameters, columns, a link, learned constants, sums over rows
    /// and all else that a formula can say.
    ///
    /// ```
    /// use lossmith_losses::{Loss, Real};
    ///
    /// let loss = Loss::from_context(|c, f, y| {
    ///     let mu = c.name("mu", c.column("exposure") * f.exp());
    ///     c.predict(mu);
    ///     mu - y * mu.ln()
    /// })?;
    /// assert_eq!(loss.formula(), "mu = exposure*exp(f)\npredict = mu\nmu - y*log(mu)");
    /// # Ok::<(), lossmith_losses::LossError>(())
    /// ```
    pub fn from_context(function: impl FnOnce(&Context, Expr, Expr) -> Expr) -> Result<Self, LossError> {
        Self::from_formula(&Context::record(function)?)
    }

    pub(crate) fn named(self, name: &'static str) -> Self {
        Self { name: Some(name), ..self }
    }

    /// The same loss with another value for one parameter.
    pub fn with_parameter(&self, name: &str, value: impl Into<ParameterValue>) -> Result<Self, LossError> {
        let value = value.into();
        value.check()?;
        let statement = &self.syntax.statements()[self.definition_of(name)?];
        self.edited(statement.expression.clone(), &value.to_string())
    }

    /// The same loss with one parameter read from the column of that name instead.
    pub fn with_parameter_as_column(&self, name: &str) -> Result<Self, LossError> {
        self.edited(self.syntax.statements()[self.definition_of(name)?].span.clone(), "")
    }

    fn definition_of(&self, parameter: &str) -> Result<usize, LossError> {
        Ok(self.outline.parameter_statements[self.position_of(parameter)?])
    }

    fn position_of(&self, parameter: &str) -> Result<usize, LossError> {
        let names: Vec<&str> = self.parameters().iter().map(|known| known.name.as_str()).collect();
        let Some(index) = names.iter().position(|&known| known == parameter) else {
            let hint = match did_you_mean(parameter, names.iter().copied()) {
                _ if names.is_empty() => "; it has none".into(),
                none if none.is_empty() => format!("; it has {}", names.join(", ")),
                nearest => nearest,
            };
            return Err(LossError::UnknownParameter { name: parameter.into(), hint });
        };
        Ok(index)
    }

    fn edited(&self, place: Span, replacement: &str) -> Result<Self, LossError> {
        let mut text = self.formula().to_owned();
        text.replace_range(place, replacement);
        Ok(Self { name: self.name, ..Self::from_formula(&text)? })
    }

    /// The form of this loss for a table with this many labels. Only the catalogue's `aft` has two: it reads
    /// a lower and an upper bound, or one time and the column `event`. Call it before [`columns`](Self::columns).
    pub fn for_labels(&self, labels: usize) -> Self {
        let variant = self.name.and_then(catalogue::find).and_then(|entry| entry.for_labels(labels));
        variant.map_or_else(|| self.clone(), |variant| variant.with_parameters_of(self))
    }

    /// This loss with the values of the parameters that `other` has too.
    pub(crate) fn with_parameters_of(self, other: &Self) -> Self {
        let keep =
            |loss: Self, it: &Parameter| loss.with_parameter(&it.name, it.value.clone()).unwrap_or(loss);
        other.parameters().iter().fold(self, keep)
    }

    /// The parameters, in the order of their definitions.
    pub fn parameters(&self) -> &[Parameter] {
        &self.outline.parameters
    }

    /// Text that holds the whole loss, overrides included, and gives it back through
    /// [`from_formula`](Self::from_formula).
    pub fn formula(&self) -> &str {
        self.syntax.text()
    }

    /// The catalogue name, if the loss came from there.
    pub fn name(&self) -> Option<&str> {
        self.name
    }

    /// The names that are read from the data, in the order of their first use. They are [`Program::columns`],
    /// but that a program has a column for each [`Level`](crate::Level) that a name is compared with.
    pub fn columns(&self) -> &[String] {
        &self.outline.columns
    }

    /// The error for one of [`columns`](Self::columns) that the data lacks. It points at the name, and
    /// suggests the nearest of those that the formula defines and of `available`.
    pub fn missing_column<'a>(
        &'a self,
        name: &str,
        available: impl IntoIterator<Item = &'a str>,
    ) -> LossError {
        let index = self.columns().iter().position(|column| column == name);
        let place = index.map_or(0..0, |index| self.outline.column_places[index].clone());
        let defined = self.syntax.statements().iter().filter_map(|statement| statement.name.as_deref());
        let hint = did_you_mean(name, defined.chain(available).filter(|&known| known != name));
        self.syntax
            .error(&place, format!("`{name}` is not defined, and is no column of the data{hint}"))
            .into()
    }

    /// Whether the loss declares its labels to be classes, as the catalogue's classification losses do.
    pub fn is_classification(&self) -> bool {
        self.outline.labels != Labels::Numbers
    }

    /// Whether labels from 0 to 1 may stand for the share of class 1, as for `logistic`.
    pub fn takes_fractions(&self) -> bool {
        self.outline.labels == Labels::ClassesOrFractions
    }

    /// Whether the loss cannot be lowered without the number of classes, as `logsumexp(f) - f[y]` cannot.
    pub fn needs_classes(&self) -> bool {
        let lowered =
            |labels| lower::lower(&self.syntax, &self.outline, Shape { labels, classes: None }, None);
        // Several labels may settle the number of outputs, as they do for `total(y*log(softmax(f)))`.
        matches!(lowered(1), Err(Refusal::NeedsClasses(_))) && lowered(2).is_err()
    }

    /// A shape to show the loss in where there is no data: the fewest labels that it takes, and three classes if
    /// it needs their number. Either may be given instead.
    pub fn example_shape(&self, labels: Option<usize>, classes: Option<usize>) -> Shape {
        const EXAMPLE_COUNT: usize = 3;
        let classes = classes.or(self.needs_classes().then_some(EXAMPLE_COUNT));
        let fewest = || (1..=EXAMPLE_COUNT).find(|&labels| self.program(Shape { labels, classes }).is_ok());
        Shape { labels: labels.or_else(fewest).unwrap_or(1), classes }
    }

    /// The loss as a scalar graph, for data of this shape.
    pub fn program(&self, shape: Shape) -> Result<Program, LossError> {
        self.lowered(shape, None)
    }

    /// As [`program`](Self::program), but the elements of one parameter are inputs: the last of the columns. Where
    /// a constant is needed, as for the level of a quantile, the parameter keeps its value.
    pub fn program_with_free_parameter(&self, name: &str, shape: Shape) -> Result<Program, LossError> {
        self.lowered(shape, Some(self.position_of(name)?))
    }

    fn lowered(&self, shape: Shape, free: Option<usize>) -> Result<Program, LossError> {
        lower::lower(&self.syntax, &self.outline, shape, free).map_err(|refusal| match refusal {
            Refusal::NeedsClasses(error) | Refusal::Other(error) => error.into(),
        })
    }

    /// The name under which [`with_value`](Self::with_value) keeps the value that it replaces.
    pub const PREVIOUS_VALUE: &str = "`previous value`";

    /// This loss's definitions, with the value of `formula` in place of the loss. The formula may use any
    /// name that the loss defines.
    pub fn with_value(&self, formula: &str) -> Result<Self, LossError> {
        let (before, after) =
            self.formula().split_at(self.syntax.statements()[self.outline.value].expression.start);
        let (name, value) = (Self::PREVIOUS_VALUE, &self.syntax.statements()[self.outline.value]);
        let definition = match value.name.as_deref().map(quoted) {
            Some(own) => format!("{before}{after}\n{name} = {own}"),
            None => format!("{before}{name} = {after}"),
        };
        Self::from_formula(&format!("{definition}\n{formula}"))
    }
}

impl fmt::Debug for Loss {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Loss").field("name", &self.name).field("formula", &self.formula()).finish()
    }
}

impl fmt::Display for Loss {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.formula())
    }
}

impl PartialEq for Loss {
    fn eq(&self, other: &Self) -> bool {
        self.formula() == other.formula()
    }
}

impl FromStr for Loss {
    type Err = LossError;

    fn from_str(spec: &str) -> Result<Self, LossError> {
        Self::new(spec)
    }
}
