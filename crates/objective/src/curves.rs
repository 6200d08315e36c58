//! A [`Section`] on some rows: one function of one number for each row.

use std::borrow::Cow;
use std::ops::Range;

use lossmith_autodiff::tape::{Input, Runner};

use crate::inputs::Inputs;
use crate::symbols::Variable;
use crate::{Cluster, Constants, Derivatives, Objective, ObjectiveError, Order, Rows, Section};

/// A number for each row, which is often the same for all.
#[derive(Clone, Debug)]
pub enum PerRow<'a> {
    /// All rows have this number.
    Same(f64),
    /// Each has its own.
    Each(Cow<'a, [f64]>),
}

/// The scores, constants and sums over rows at which sections are taken.
#[derive(Clone, Copy, Debug)]
pub struct Frozen<'a>(pub(crate) Inputs<'a>);

impl Objective {
    /// Freezes a loss whose rows are not coupled. `scores` holds the rows in `range` only.
    pub fn frozen<'a>(
        &'a self,
        rows: &'a Rows<'a>,
        range: Range<usize>,
        scores: &'a [f64],
        constants: &'a Constants,
    ) -> Frozen<'a> {
        let inputs = Inputs::new(&self.compiled.symbols.variables, rows, scores, constants);
        Frozen(Inputs { first: range.start, len: range.len(), ..inputs })
    }
}

impl<'a> Frozen<'a> {
    /// The curves of the rows in `range`.
    pub fn curves(self, section: &'a Section, range: Range<usize>) -> Curves<'a> {
        let input = |&(number, variable): &(u32, Variable)| match variable {
            // The loss need not read the label that a section carries.
            Variable::Label(k) => PerRow::Each(self.0.rows.labels[k][range.clone()].into()),
            _ => match self.0.get(number, range.clone()) {
                Input::Uniform(value) => PerRow::Same(value),
                Input::Rows(values) => PerRow::Each(values.into()),
            },
        };
        Curves {
            section: Cow::Borrowed(section),
            inputs: section.frozen.iter().map(input).collect(),
            len: range.len(),
        }
    }
}

/// What can move while a section is frozen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moving {
    /// The score of this other output.
    Output(usize),
    /// A learned constant, a statistic or a sum over rows.
    Shared,
}

/// Each row's loss along one output.
#[derive(Clone, Debug)]
pub struct Curves<'a> {
    section: Cow<'a, Section>,
    inputs: Vec<PerRow<'a>>,
    len: usize,
}

impl Curves<'_> {
    /// The number of rows.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// All that tells one row's curve from another's, starting with the label.
    pub fn columns(&self) -> impl Iterator<Item = &[f64]> {
        self.inputs
            .iter()
            .filter_map(|input| if let PerRow::Each(values) = input { Some(&**values) } else { None })
    }

    /// The curves of these rows.
    #[must_use]
    pub fn take(&self, rows: &[usize]) -> Curves<'static> {
        let take = |input: &PerRow| match input {
            PerRow::Same(value) => PerRow::Same(*value),
            PerRow::Each(values) => PerRow::Each(rows.iter().map(|&row| values[row]).collect()),
        };
        let section = Cow::Owned(Section::clone(&self.section));
        Curves { section, inputs: self.inputs.iter().map(take).collect(), len: rows.len() }
    }

    /// The curves of all workers, in worker order.
    pub fn gather(mut self, cluster: &Cluster) -> Result<Self, ObjectiveError> {
        for input in &mut self.inputs {
            if let PerRow::Each(values) = input {
                *values = cluster.gather(values)?.concat().into();
                self.len = values.len();
            }
        }
        Ok(self)
    }

    /// The curves after `change` has moved what was frozen, or `None` if nothing can move.
    pub fn moved(&self, change: impl Fn(Moving, f64) -> f64) -> Option<Self> {
        let (mut moved, mut any) = (self.clone(), false);
        for (input, (_, variable)) in moved.inputs.iter_mut().zip(&*self.section.frozen) {
            let kind = match variable {
                Variable::Label(_) | Variable::Column(_) | Variable::Weight => continue,
                Variable::Score(output) => Moving::Output(*output),
                _ => Moving::Shared,
            };
            any = true;
            match input {
                PerRow::Same(value) => *value = change(kind, *value),
                PerRow::Each(values) => {
                    values.to_mut().iter_mut().for_each(|value| *value = change(kind, *value))
                }
            }
        }
        any.then_some(moved)
    }
}

/// Evaluates curves of one section on one thread, and owns the memory for that.
#[derive(Debug, Default)]
pub struct CurveEvaluator {
    runners: [Option<Runner>; 2],
    found: Derivatives,
}

impl CurveEvaluator {
    /// Each row's value at its own score in `at`.
    pub fn values(&mut self, curves: &Curves, at: &[f64]) -> &mut Vec<f64> {
        &mut self.run(curves, at, Order::Value).value
    }

    /// Each row's value and slope. On a cusp, where the value is finite and the slope is not a number, the slope is 0.
    #[inline(always)]
    pub fn slopes(&mut self, curves: &Curves, at: &[f64]) -> &mut Derivatives {
        let found = self.run(curves, at, Order::Gradient);
        for (slope, value) in found.gradient.iter_mut().zip(&found.value) {
            *slope = if slope.is_nan() & value.is_finite() { 0.0 } else { *slope };
        }
        found
    }

    fn run(&mut self, curves: &Curves, at: &[f64], order: Order) -> &mut Derivatives {
        let runner =
            self.runners[order as usize].get_or_insert_with(|| curves.section.tapes[order as usize].runner());
        let input = |number: u32| match number.checked_sub(1).map(|frozen| &curves.inputs[frozen as usize]) {
            None => Input::Rows(at),
            Some(PerRow::Same(value)) => Input::Uniform(*value),
            Some(PerRow::Each(values)) => Input::Rows(values),
        };
        self.found.resize(curves.len, 1, order);
        runner.run(curves.len, input, self.found.arrays());
        &mut self.found
    }
}
