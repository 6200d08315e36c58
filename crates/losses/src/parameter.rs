//! The numbers in a loss that a caller may override.

use std::fmt;
use std::str::FromStr;

use lossmith_autodiff::formula::number_text;

use crate::error::LossError;

/// A name that a formula defines as a number, or as a list of numbers.
#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    /// Its name.
    pub name: String,
    /// Its present value.
    pub value: ParameterValue,
}

/// The value of a parameter. It prints and parses as in a formula: `0.9` or `[0.1, 0.5, 0.9]`.
#[derive(Clone, Debug, PartialEq)]
pub enum ParameterValue {
    /// One number.
    Number(f64),
    /// Several, such as the levels of `multi_quantile`.
    List(Vec<f64>),
}

impl ParameterValue {
    /// The number or numbers.
    pub fn as_slice(&self) -> &[f64] {
        match self {
            Self::Number(value) => std::slice::from_ref(value),
            Self::List(values) => values,
        }
    }

    /// Refuses what a formula would not read back as a parameter.
    pub(crate) fn check(&self) -> Result<(), LossError> {
        if self.as_slice().is_empty() || self.as_slice().iter().any(|number| number.is_nan()) {
            return Err(LossError::ParameterValue(self.to_string()));
        }
        Ok(())
    }
}

impl From<f64> for ParameterValue {
    fn from(value: f64) -> Self {
        Self::Number(value)
    }
}

impl From<Vec<f64>> for ParameterValue {
    fn from(values: Vec<f64>) -> Self {
        Self::List(values)
    }
}

impl<const N: usize> From<[f64; N]> for ParameterValue {
    fn from(values: [f64; N]) -> Self {
        Self::List(values.into())
    }
}

impl fmt::Display for ParameterValue {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let numbers: Vec<String> = self.as_slice().iter().map(|&value| number_text(value)).collect();
        match self {
            Self::Number(_) => out.write_str(&numbers[0]),
            Self::List(_) => write!(out, "[{}]", numbers.join(", ")),
        }
    }
}

impl FromStr for ParameterValue {
    type Err = LossError;

    /// Reads a number, or numbers with commas between them, in brackets or not.
    fn from_str(text: &str) -> Result<Self, LossError> {
        let bracketed = text.trim().strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        let numbers = bracketed.unwrap_or(text).split(',').map(|part| part.trim().parse::<f64>());
        match numbers.collect::<Result<Vec<f64>, _>>().as_deref() {
            Ok(&[value]) if bracketed.is_none() => Ok(Self::Number(value)),
            Ok(values) => Ok(Self::List(values.to_vec())),
            Err(_) => Err(LossError::ParameterValue(text.into())),
        }
    }
}
