//! The result of a check, for programs and for people.

use std::collections::BTreeMap;
use std::fmt;

use lossmith_autodiff::formula::number_text;
use serde::Serialize;

/// The judgement on one derivative.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// It is the true derivative, up to rounding.
    Exact,
    /// A positive Hessian that stands in for the true one on purpose: a constant, a multiple, a floored or
    /// absolute form, or an upper bound. It is near enough to the true one for Newton's rule to work.
    Surrogate,
    /// Anything else.
    Wrong,
}

/// One number, or one for each output or label.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Values {
    /// One number.
    One(f64),
    /// Several.
    Many(Vec<f64>),
}

impl From<&[f64]> for Values {
    fn from(values: &[f64]) -> Self {
        if let [value] = values { Self::One(*value) } else { Self::Many(values.to_vec()) }
    }
}

/// A point at which the claimed derivative is not the true one.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Counterexample {
    /// The raw scores.
    pub f: Values,
    /// The labels.
    pub y: Values,
    /// The row's columns, and the loss's round statistics and learned constants.
    pub columns: BTreeMap<String, f64>,
    /// The loss's parameters.
    pub parameters: BTreeMap<String, Values>,
    /// The row's weight, which both derivatives include.
    pub weight: f64,
    /// The score that the derivative is taken by.
    pub output: usize,
    /// The true derivative.
    pub expected: f64,
    /// The claimed one.
    pub actual: f64,
    /// The derivative by finite differences of the loss's value, where they are reliable.
    pub finite_difference: Option<f64>,
    /// For coupled rows: the whole table, by the name of each of its columns.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub table: BTreeMap<String, Vec<f64>>,
    /// The row of that table, from 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub row: Option<usize>,
}

/// What was found about one derivative.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The judgement.
    pub verdict: Verdict,
    /// The likely mistake, or the kind of surrogate.
    pub diagnosis: String,
    /// A simple point where it differs from the true derivative, unless it is exact.
    pub counterexample: Option<Counterexample>,
}

/// How finite differences of the loss's value compare with the derived gradient and Hessian.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Witness {
    /// How many derivatives were compared.
    pub compared: usize,
    /// How many of them differ. Any at all is a fault in this library.
    pub disagreements: usize,
}

/// The result of a check.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// Whether nothing is wrong. A surrogate is not wrong, unless the check was [exact](crate::Checker::exact).
    pub ok: bool,
    /// The finding on the gradient.
    pub gradient: Finding,
    /// The finding on the Hessian, if one was given.
    pub hessian: Option<Finding>,
    /// The true derivatives, as statements of the formula language.
    pub formulas: Vec<String>,
    /// How many rows were probed.
    pub points: usize,
    /// The second witness.
    pub finite_differences: Witness,
    /// What the check assumed, and what it saw that is no mistake in the mathematics.
    pub notes: Vec<String>,
}

/// A number with up to six significant digits.
pub(crate) fn short(value: f64) -> String {
    number_text(format!("{value:.5e}").parse().unwrap_or(value) + 0.0)
}

/// An input in full, so that a counterexample can be typed in again.
fn exact(value: f64) -> String {
    let single = (value as f32).to_string().parse().ok().filter(|_| f64::from(value as f32) == value);
    number_text(single.unwrap_or(value))
}

impl fmt::Display for Values {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::One(value) => out.write_str(&exact(*value)),
            Self::Many(values) => {
                write!(out, "[{}]", values.iter().map(|&it| exact(it)).collect::<Vec<_>>().join(", "))
            }
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Exact => "exact",
            Self::Surrogate => "surrogate",
            Self::Wrong => "wrong",
        })
    }
}

impl fmt::Display for Counterexample {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "at f = {}, y = {}", self.f, self.y)?;
        self.columns.iter().try_for_each(|(name, &value)| write!(out, ", {name} = {}", exact(value)))?;
        self.parameters.iter().try_for_each(|(name, value)| write!(out, ", {name} = {value}"))?;
        if self.weight != 1.0 {
            write!(out, ", weight = {}", exact(self.weight))?;
        }
        if let Values::Many(_) = self.f {
            write!(out, ", by f[{}]", self.output)?;
        }
        let text = if short(self.actual) == short(self.expected) { number_text } else { short };
        write!(out, ": yours is {}, the true value is {}", text(self.actual), text(self.expected))?;
        if let Some(value) = self.finite_difference {
            write!(out, " (finite differences give {})", short(value))?;
        }
        if let Some(row) = self.row {
            write!(out, "\n  that is row {row} of this table:")?;
            for (name, values) in &self.table {
                write!(out, "\n    {name} = {}", Values::Many(values.clone()))?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, finding) in [("gradient", Some(&self.gradient)), ("hessian", self.hessian.as_ref())] {
            let Some(Finding { verdict, diagnosis, counterexample }) = finding else { continue };
            writeln!(out, "{name}: {verdict}\n  {diagnosis}")?;
            counterexample.iter().try_for_each(|point| writeln!(out, "  {point}"))?;
        }
        if !self.ok {
            writeln!(out, "the true derivatives:")?;
            self.formulas.iter().try_for_each(|line| writeln!(out, "  {line}"))?;
        }
        self.notes.iter().try_for_each(|note| writeln!(out, "note: {note}"))?;
        let Witness { compared, disagreements } = self.finite_differences;
        write!(out, "probed {} points", self.points)?;
        if compared > 0 {
            write!(
                out,
                "; finite differences confirm {} of {compared} true values",
                compared - disagreements
            )?;
        }
        Ok(())
    }
}
