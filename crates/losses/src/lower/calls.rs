//! The functions that losses add to the scalar ones.

use lossmith_autodiff::formula::Function;

use super::array::Array;
use super::{Lowered, Lowering};
use crate::program::Reduction;

/// What a call in a loss refers to.
#[derive(Clone, Copy)]
pub(crate) enum Callee {
    Scalar(Function),
    Total,
    LogSumExp,
    Softmax,
    LogSoftmax,
    Cumsum,
    Ordered,
    Sort,
    Concat,
    Len,
    Range,
    Classes,
    OneHot,
    Interp,
    Learn,
    Quantile,
    Median,
    Aggregate(Reduction),
    Other,
}

/// Each function's name, its number of arguments if that is fixed, and its keywords.
const FUNCTIONS: [(&str, Callee, Option<usize>, &[&str]); 22] = [
    ("total", Callee::Total, Some(1), &[]),
    ("logsumexp", Callee::LogSumExp, Some(1), &[]),
    ("softmax", Callee::Softmax, Some(1), &[]),
    ("log_softmax", Callee::LogSoftmax, Some(1), &[]),
    ("cumsum", Callee::Cumsum, Some(1), &[]),
    ("ordered", Callee::Ordered, Some(1), &[]),
    ("sort", Callee::Sort, Some(1), &[]),
    ("concat", Callee::Concat, None, &[]),
    ("len", Callee::Len, Some(1), &[]),
    ("range", Callee::Range, Some(1), &[]),
    ("classes", Callee::Classes, Some(0), &[]),
    ("one_hot", Callee::OneHot, Some(1), &[]),
    ("interp", Callee::Interp, Some(3), &[]),
    ("learn", Callee::Learn, Some(1), &[]),
    ("quantile", Callee::Quantile, Some(2), &[]),
    ("median", Callee::Median, Some(1), &[]),
    ("sum", Callee::Aggregate(Reduction::Sum), Some(1), &["by", "at_least", "entry"]),
    ("mean", Callee::Aggregate(Reduction::Mean), Some(1), &["by", "at_least", "entry"]),
    ("count", Callee::Aggregate(Reduction::Count), Some(1), &["by", "at_least", "entry"]),
    ("pairs", Callee::Aggregate(Reduction::Pairs), Some(1), &["by"]),
    ("rank", Callee::Aggregate(Reduction::Rank), Some(1), &["by"]),
    ("other", Callee::Other, Some(1), &[]),
];

impl Callee {
    /// The function that a call names, if the call has the arguments that it takes.
    pub(crate) fn find(name: &str, arguments: usize, keywords: &[(String, usize)]) -> Result<Self, String> {
        let (callee, allowed) = match FUNCTIONS.iter().find(|function| function.0 == name) {
            Some(&(_, callee, expected, allowed)) => {
                let expected = expected.unwrap_or(arguments.max(1));
                if arguments != expected {
                    let plural = if expected == 1 { "" } else { "s" };
                    return Err(format!("`{name}` takes {expected} argument{plural}, not {arguments}"));
                }
                (callee, allowed)
            }
            None => {
                let function = Function::find(name, &FUNCTIONS.map(|function| function.0))?;
                function.check_arguments(arguments)?;
                (Self::Scalar(function), &[][..])
            }
        };
        for (index, (keyword, _)) in keywords.iter().enumerate() {
            if !allowed.contains(&keyword.as_str()) {
                let hint = match allowed {
                    [] => String::new(),
                    [only] => format!("; it has {only}"),
                    [others @ .., last] => format!("; it has {} and {last}", others.join(", ")),
                };
                return Err(format!("`{name}` has no keyword `{keyword}`{hint}"));
            }
            if keywords[..index].iter().any(|(earlier, _)| earlier == keyword) {
                return Err(format!("`{keyword}` is given twice"));
            }
        }
        Ok(callee)
    }
}

impl Lowering<'_> {
    pub(super) fn call(
        &mut self,
        callee: Callee,
        arguments: &[Array],
        keywords: &[(&str, Array)],
    ) -> Lowered<Array> {
        let Some(first) = arguments.first() else {
            let classes = self.classes()?;
            return Ok(Array::scalar(self.builder.constant(classes as f64)));
        };
        match callee {
            Callee::Scalar(function) => match function.extreme() {
                Some(op) if arguments.len() == 1 => {
                    Ok(self.reduce_rows(first, |builder, row| builder.reduce(op, row)))
                }
                _ => self.each(arguments, |builder, x| Ok(function.apply(&mut builder.program.graph, x)?)),
            },
            Callee::Total => Ok(self.total(first)),
            Callee::LogSumExp | Callee::Softmax | Callee::LogSoftmax => self.softmax(callee, first),
            Callee::Cumsum => self.running_total(first, false),
            Callee::Ordered => self.running_total(first, true),
            Callee::Sort => self.sort(first),
            Callee::Concat => self.concat(arguments),
            Callee::Len | Callee::Classes => Ok(Array::scalar(self.builder.constant(first.len() as f64))),
            Callee::Range => self.range(self.builder.whole_number(first, "the length of a range")?),
            Callee::OneHot => self.one_hot(first),
            Callee::Interp => self.interp(first, &arguments[1], &arguments[2]),
            Callee::Learn => self.learn(first),
            Callee::Quantile => self.quantile(first, &arguments[1]),
            Callee::Median => {
                let half = Array::scalar(self.builder.constant(0.5));
                self.quantile(first, &half)
            }
            Callee::Aggregate(reduction) => self.aggregate(reduction, first, keywords),
            Callee::Other => self.each(arguments, |builder, x| builder.other(x[0])),
        }
    }
}
