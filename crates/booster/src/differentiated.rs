//! A loss and its derivatives at the caller's own scores, without training.

use lossmith_base::threads::{by_span, spans, thread_count, with_threads};
use lossmith_base::{Cluster, Error, Result};
use lossmith_data::{Dataset, MAX_CLASSES, loss_column, numeric};
use lossmith_losses::{Loss, Shape};
use lossmith_objective::{Constants, Objective, Order, Rows};
use rayon::prelude::*;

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
        Self::on_cluster(loss, data, outputs, &Cluster::default())
    }

    /// The same where `data` is one worker's rows, which may lack the last classes.
    pub(crate) fn on_cluster(
        loss: &Loss,
        data: &Dataset,
        outputs: Option<usize>,
        cluster: &Cluster,
    ) -> Result<Self> {
        data.check()?;
        let loss = loss.for_labels(data.labels().len());
        let mut classes = loss.needs_classes().then(|| class_count(data, outputs) as f64);
        cluster.max(classes.as_mut_slice())?;
        let classes = classes.map(|count| count as usize);
        let objective = Objective::new(&loss, Shape { labels: data.labels().len(), classes })?;
        if let Some(given) = outputs.filter(|&given| given != objective.outputs()) {
            let needed = objective.outputs();
            return Err(Error::Length {
                expected: needed,
                found: given,
                message: format!("the loss takes {needed} scores a row, but there are {given}"),
            });
        }
        Ok(Self { constants: objective.initial_constants(), objective })
    }

    /// Whether [`Differentiated::new`] would prepare the same for these labels, so that this can be used again.
    pub fn suits(&self, data: &Dataset, outputs: usize) -> bool {
        let Shape { labels, classes } = self.objective.program().shape;
        labels == data.labels().len()
            && outputs == self.objective.outputs()
            && classes.is_none_or(|classes| classes == class_count(data, Some(outputs)))
    }

    /// Gives each `learn(…)` a value, in order. Without any, they keep their starts.
    #[must_use]
    pub fn with_learned(mut self, learned: Option<Vec<f64>>) -> Self {
        self.constants.learned = learned.unwrap_or(self.constants.learned);
        self
    }

    /// Writes each row's value, gradient and Hessian diagonal, none of them multiplied by the row's weight.
    pub fn evaluate(&self, data: &Dataset, scores: &[f64], out: [&mut [f64]; 3]) -> Result<()> {
        let (objective, rows) = (&self.objective, self.rows(data)?);
        self.check_lengths(
            data,
            &[scores.len(), out[0].len() * objective.outputs(), out[1].len(), out[2].len()],
        )?;
        let threads = threads_for(scores);
        if threads == 1 && !objective.is_coupled() && !objective.has_statistics() {
            // Handing the work to a pool would take longer than a thousand rows do.
            objective.validate(&rows)?;
            let outputs = out.into_iter().flat_map(|flat| flat.chunks_mut(rows.len().max(1)));
            objective.evaluate_into(&rows, 0..rows.len(), scores, &self.constants, outputs);
            return Ok(());
        }
        with_threads(threads, || {
            objective.validate(&rows)?;
            self.fill(&rows, scores, out)
        })
    }

    fn rows<'d>(&self, data: &'d Dataset) -> Result<Rows<'d>> {
        data.check()?;
        let program = self.objective.program();
        let column = |at| loss_column(data.features(), program, at, false);
        Ok(Rows {
            labels: data.labels().iter().map(|label| numeric(label, "the label")).collect::<Result<_>>()?,
            columns: (0..program.columns.len()).map(column).collect::<Result<_>>()?,
            weights: data.weights().map(|weights| numeric(weights, "the weight")).transpose()?,
        })
    }

    pub(crate) fn check_lengths(&self, data: &Dataset, scores: &[usize]) -> Result<()> {
        let require = |what: &str, needed: usize, given: usize| match given == needed {
            true => Ok(()),
            false => Err(Error::Length {
                expected: needed,
                found: given,
                message: format!("the loss needs {needed} {what}, but there are {given}"),
            }),
        };
        require("learned constants", self.objective.program().learned.len(), self.constants.learned.len())?;
        scores.iter().try_for_each(|&given| require("scores", self.objective.outputs() * data.rows(), given))
    }

    /// The constants, with each statistic taken at these scores.
    pub(crate) fn constants_at(&self, rows: &Rows, scores: &[f64], cluster: &Cluster) -> Result<Constants> {
        let mut constants = self.constants.clone();
        self.objective.refresh_statistics(rows, scores, &mut constants, cluster)?;
        Ok(constants)
    }

    fn fill(&self, rows: &Rows, scores: &[f64], out: [&mut [f64]; 3]) -> Result<()> {
        let (objective, constants, len) =
            (&self.objective, self.constants_at(rows, scores, &Cluster::default())?, rows.len());
        if objective.is_coupled() {
            let mut table = objective.table(rows, &Cluster::default())?;
            let found = table.evaluate(scores, &constants, Order::Hessian)?;
            let found = [&found.value, &found.gradient, &found.hessian];
            out.into_iter().zip(found).for_each(|(out, found)| out.copy_from_slice(found));
            return Ok(());
        }
        let [values, gradients, hessians] = out.map(|flat| by_span(flat, len));
        (spans(len), values, gradients, hessians).into_par_iter().for_each(
            |(span, value, gradient, hessian)| {
                let outputs = [value, gradient, hessian].into_iter().flatten();
                objective.evaluate_into(rows, span, scores, &constants, outputs);
            },
        );
        Ok(())
    }
}

fn class_count(data: &Dataset, outputs: Option<usize>) -> usize {
    let greatest_label = || data.labels()[0].numbers().iter().copied().fold(1.0, f64::max) as usize;
    outputs.filter(|&outputs| outputs >= 2).unwrap_or_else(|| greatest_label().min(MAX_CLASSES - 1) + 1)
}

pub(crate) fn threads_for(scores: &[f64]) -> usize {
    match scores.len() / SCORES_PER_THREAD {
        0 | 1 => 1,
        wanted => thread_count(0).min(wanted),
    }
}
