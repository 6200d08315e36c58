//! Finds the values of each variable, for a tape to read.

use std::ops::Range;

use lossmith_autodiff::tape::{Input, Runner, Tape};
use rayon::prelude::*;

use crate::symbols::Variable;
use crate::{Constants, Rows};

/// The rows in one parallel task. It is fixed so that sums do not depend on the number of threads.
pub(crate) const CHUNK: usize = 4096;

/// The values of a reduction.
#[derive(Clone, Debug)]
pub(crate) enum Stored {
    Uniform(f64),
    Rows(Vec<f64>),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Inputs<'a> {
    pub variables: &'a [Variable],
    pub rows: &'a Rows<'a>,
    /// The rows that `scores` belongs to.
    pub first: usize,
    pub len: usize,
    pub scores: &'a [f64],
    pub constants: &'a Constants,
    /// By input number.
    pub reduced: &'a [Stored],
}

impl<'a> Inputs<'a> {
    /// All rows of a table, without reductions.
    #[inline]
    pub fn new(
        variables: &'a [Variable],
        rows: &'a Rows<'a>,
        scores: &'a [f64],
        constants: &'a Constants,
    ) -> Self {
        Self { variables, rows, first: 0, len: rows.len(), scores, constants, reduced: &[] }
    }

    /// The values of an input in some rows.
    #[inline(always)]
    pub fn get(&self, number: u32, range: Range<usize>) -> Input<'a> {
        match self.variables[number as usize] {
            Variable::Score(k) => Input::Rows(
                &self.scores[k * self.len..][..self.len][range.start - self.first..range.end - self.first],
            ),
            Variable::Label(k) => Input::Rows(&self.rows.labels[k][range]),
            Variable::Column(k) => Input::Rows(&self.rows.columns[k][range]),
            Variable::Weight => {
                self.rows.weights.as_ref().map_or(Input::Uniform(1.0), |w| Input::Rows(&w[range]))
            }
            Variable::Learned(k) => Input::Uniform(self.constants.learned[k]),
            Variable::Statistic(k) => Input::Uniform(self.constants.statistics[k]),
            Variable::Width(k) => Input::Uniform(self.constants.widths.get(k).copied().unwrap_or(0.0)),
            Variable::Reduced(..) => match &self.reduced[number as usize] {
                Stored::Uniform(value) => Input::Uniform(*value),
                Stored::Rows(values) => Input::Rows(&values[range]),
            },
            Variable::Other(_) => unreachable!("the other row is read only inside a sum over pairs"),
        }
    }

    /// Runs a tape on some rows, on this thread.
    #[inline]
    pub fn run<'o>(
        &self,
        runner: &mut Runner,
        range: Range<usize>,
        outputs: impl IntoIterator<Item = &'o mut [f64]>,
    ) {
        runner.run(range.len(), |number| self.get(number, range.clone()), outputs);
    }

    /// Runs a tape on all rows, in parallel.
    pub fn fill<'o>(&self, tape: &Tape, outputs: impl IntoIterator<Item = &'o mut [f64]>) {
        self.chunks(outputs)
            .for_each_init(|| tape.runner(), |runner, (range, parts)| self.run(runner, range, parts));
    }

    /// The rows of each parallel task, with its part of each of `outputs`.
    pub fn chunks<'o>(
        &self,
        outputs: impl IntoIterator<Item = &'o mut [f64]>,
    ) -> impl ParallelIterator<Item = (Range<usize>, Vec<&'o mut [f64]>)> {
        let mut chunks: Vec<Vec<&mut [f64]>> = (0..self.len.div_ceil(CHUNK)).map(|_| Vec::new()).collect();
        for output in outputs {
            chunks.iter_mut().zip(output.chunks_mut(CHUNK)).for_each(|(chunk, part)| chunk.push(part));
        }
        chunks.into_par_iter().enumerate().map(|(index, parts)| (self.chunk(index), parts))
    }

    /// The values of a tape on all rows, output-major.
    pub fn collect(&self, tape: &Tape) -> Vec<f64> {
        let mut values = vec![0.0; tape.outputs() * self.len];
        self.fill(tape, split(&mut values, self.len));
        values
    }

    /// The values of a tape that reads nothing which differs between rows.
    pub fn uniform(&self, tape: &Tape) -> Vec<f64> {
        let mut values = vec![0.0; tape.outputs()];
        self.run(&mut tape.runner(), 0..1, values.chunks_mut(1));
        values
    }

    /// Runs a tape on all rows in parallel, and summarises each chunk's rows and output-major values.
    pub fn summarise<T: Send>(
        &self,
        tape: &Tape,
        summary: impl Fn(Range<usize>, &[f64]) -> T + Sync,
    ) -> Vec<T> {
        let task = |(runner, values): &mut (Runner, Vec<f64>), index| {
            let range = self.chunk(index);
            values.resize(tape.outputs() * range.len(), 0.0);
            self.run(runner, range.clone(), split(values, range.len()));
            summary(range, values)
        };
        (0..self.len.div_ceil(CHUNK)).into_par_iter().map_init(|| (tape.runner(), Vec::new()), task).collect()
    }

    fn chunk(&self, index: usize) -> Range<usize> {
        index * CHUNK..self.len.min((index + 1) * CHUNK)
    }
}

/// The arrays of `len` rows that an output-major array consists of.
#[inline]
pub(crate) fn split(values: &mut [f64], len: usize) -> impl Iterator<Item = &mut [f64]> {
    values.chunks_mut(len.max(1))
}
