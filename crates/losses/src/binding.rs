//! A loss with some of its scores held, so that the others can be fitted by themselves.

use crate::{Learned, Program, Source};

/// What takes the place of one raw score.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Binding {
    /// This one of the new program's scores. Several may be bound to the same.
    Score(usize),
    /// A number.
    Constant(f64),
    /// A further learned constant, which starts at this number.
    Learned(f64),
    /// A further column.
    Column,
}

impl Program {
    /// The program with a binding for each score. The learned constants in `as_columns` are read from further
    /// columns, which follow those of the scores. They keep their places among the learned ones, but are not read there.
    #[must_use]
    pub fn bind(&self, scores: &[Binding], as_columns: &[usize]) -> Self {
        let mut bound = Self { outputs: 0, ..self.clone() };
        let wanted = scores.iter().enumerate().map(|(k, &binding)| (Source::Score(k), binding));
        for (source, binding) in
            wanted.chain(as_columns.iter().map(|&k| (Source::Learned(k), Binding::Column)))
        {
            let number = self.input(source).expect("every score and learned constant is an input");
            let name = self.describe_input(number);
            bound.sources[number as usize] = match binding {
                Binding::Score(k) => {
                    bound.outputs = bound.outputs.max(k + 1);
                    Source::Score(k)
                }
                Binding::Constant(value) => {
                    bound.graph.fix_input(number, value);
                    // Nothing reads the input any more, so any source will do.
                    Source::Label(0)
                }
                Binding::Learned(start) => {
                    bound.learned.push(Learned { name, start });
                    Source::Learned(bound.learned.len() - 1)
                }
                Binding::Column => {
                    bound.columns.push(name);
                    Source::Column(bound.columns.len() - 1)
                }
            };
        }
        bound
    }
}
