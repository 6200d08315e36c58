//! A loss and its derivatives at the caller's own scores, without training.

use lossmith_losses::{Loss, Shape};
use lossmith_objective::{Cluster, Constants, Evaluator, Objective, Order, Rows};
use rayon::prelude::*;

use crate::data::{Dataset, MAX_CLASSES, loss_column, numeric};
use crate::error::{Error, Result};
use crate::threads::{BLOCK, by_span, pieces, spans, thread_count, with_threads};

/// Scores below which a further thread costs more than it saves.
const SCORES_PER_THREAD: usize = 20_000;

/// A loss that is ready to be evaluated. Labels are taken as they are, so classes must be numbered from 0.
///
/// Arrays with several outputs are flat: output `k` of row `i` is at `k * rows + i`.
#[derive(Clone, Debug)]
pub struct Differentiated {
    pub(crate) objective: Objective,
    pub(crate) constants: Constants,
}

impl Differentiated {
    /// Prepares `loss` for labels like those of `data`, and for so many scores a row where that is known.
    pub fn new(loss: &Loss, data: &Dataset, outputs: Option<usize>) -> Result<Self> {
        data.check()?;
        let loss = loss.for_labels(data.labels.len());
        let greatest_label = || data.labels[0].numbers().iter().copied().fold(1.0, f64::max) as usize;
        let classes = loss.needs_classes().then(|| match outputs {
            Some(outputs @ 2..) => outputs,
            _ => greatest_label().min(MAX_CLASSES - 1) + 1,
        });
        let objective = Objective::new(&loss, Shape { labels: data.labels.len(), classes })?;
        if let Some(given) = outputs.filter(|&given| given != objective.outputs()) {
            let needed = objective.outputs();
            return Err(Error::Data(format!("the loss takes {needed} scores a row, but there are {given}")));
        }
        Ok(Self { constants: objective.initial_constants(), objective })
    }

    /// Gives each `learn(…)` a value, in order. Without any, they keep their starts.
    #[must_use]
    pub fn with_learned(mut self, learned: Option<Vec<f64>>) -> Self {
        self.constants.learned = learned.unwrap_or(self.constants.learned);
        self
    }

    /// Writes each row's value, gradient and Hessian diagonal, none of them multiplied by the row's weight.
    pub fn evaluate(&self, data: &Dataset, scores: &[f64], out: [&mut [f64]; 3]) -> Result<()> {
        data.check()?;
        let (objective, program) = (&self.objective, self.objective.program());
        self.check_lengths(
            data,
            &[scores.len(), out[0].len() * objective.outputs(), out[1].len(), out[2].len()],
        )?;
        let column = |at| loss_column(&data.features, program, at, false);
        let rows = Rows {
            labels: data.labels.iter().map(|label| numeric(label, "the label")).collect::<Result<_>>()?,
            columns: (0..program.columns.len()).map(column).collect::<Result<_>>()?,
            weights: data.weights.as_ref().map(|weights| numeric(weights, "the weight")).transpose()?,
        };
        with_threads(threads_for(scores), || {
            objective.validate(&rows)?;
            self.fill(&rows, scores, out)
        })
    }

    pub(crate) fn check_lengths(&self, data: &Dataset, scores: &[usize]) -> Result<()> {
        let require = |what: &str, needed: usize, given: usize| match given == needed {
            true => Ok(()),
            false => Err(Error::Data(format!("the loss needs {needed} {what}, but there are {given}"))),
        };
        require("learned constants", self.objective.program().learned.len(), self.constants.learned.len())?;
        scores.iter().try_for_each(|&given| require("scores", self.objective.outputs() * data.rows(), given))
    }

    /// The constants, with each statistic taken at these scores.
    pub(crate) fn constants_at(&self, rows: &Rows, scores: &[f64]) -> Result<Constants> {
        let mut constants = self.constants.clone();
        self.objective.refresh_statistics(rows, scores, &mut constants, &Cluster::default())?;
        Ok(constants)
    }

    fn fill(&self, rows: &Rows, scores: &[f64], out: [&mut [f64]; 3]) -> Result<()> {
        let (objective, constants, len) = (&self.objective, self.constants_at(rows, scores)?, rows.len());
        if objective.is_coupled() {
            let mut table = objective.table(rows, &Cluster::default())?;
            let found = table.evaluate(scores, &constants, Order::Hessian)?;
            let found = [&found.value, &found.gradient, &found.hessian];
            out.into_iter().zip(found).for_each(|(out, found)| out.copy_from_slice(found));
            return Ok(());
        }
        let [values, gradients, hessians] = out.map(|flat| by_span(flat, len));
        let scratch = || (objective.evaluator(Order::Hessian), Vec::new());
        (spans(len), values, gradients, hessians).into_par_iter().for_each_init(
            scratch,
            |(evaluator, block_scores): &mut (Evaluator, Vec<f64>), (span, value, gradient, hessian)| {
                let mut columns: Vec<&mut [f64]> = [value, gradient, hessian].into_iter().flatten().collect();
                for block in pieces(span.clone(), BLOCK) {
                    block_scores.clear();
                    scores
                        .chunks(len)
                        .for_each(|output| block_scores.extend_from_slice(&output[block.clone()]));
                    let found = evaluator.evaluate(rows, block.clone(), block_scores, &constants);
                    let found = [&found.value, &found.gradient, &found.hessian];
                    for (column, found) in
                        columns.iter_mut().zip(found.iter().flat_map(|all| all.chunks(block.len())))
                    {
                        column[block.start - span.start..][..block.len()].copy_from_slice(found);
                    }
                }
            },
        );
        Ok(())
    }
}

pub(crate) fn threads_for(scores: &[f64]) -> usize {
    match scores.len() / SCORES_PER_THREAD {
        0 | 1 => 1,
        wanted => thread_count(0).min(wanted),
    }
}
