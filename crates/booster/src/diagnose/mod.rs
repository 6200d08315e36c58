//! What a loss does on a table's labels, before any tree is grown.

mod estimand;
mod shape;
mod words;

use lossmith_base::threads::{thread_count, with_threads};
use lossmith_base::{Cluster, Result};
use lossmith_data::{Classes, Dataset, Weighted, require_levels};
use lossmith_losses::{Link, Loss, Shape};
use lossmith_model::{any_float, link_of};
use lossmith_objective::{Constants, Objective};
use serde::Serialize;
pub use shape::{Flat, ScoreShape, Sweep};

use crate::batch::{BatchEvaluator, copy_of};
use crate::prepared::Prepared;
use crate::step::sample::quantiles;
use crate::step::{Origin, initialise};
use crate::train::{for_labels, with_class_link};

/// All but the best constant is judged on about so many rows.
const SAMPLE_ROWS: usize = 2000;
/// The shapes of further outputs are left out, since each costs as much as all outputs together.
const MOST_SHAPES: usize = 16;

/// What [`diagnose`] found. It prints as text.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Diagnosis {
    /// The mean loss of the best constant, which a model has to beat.
    #[serde(with = "any_float")]
    pub mean_loss: f64,
    /// Each quantity that the loss predicts.
    pub predictions: Vec<Estimate>,
    /// The loss along each of its first 16 raw scores.
    pub scores: Vec<ScoreShape>,
    /// The first label of some rows, or nothing for classes.
    #[serde(skip)]
    pub labels: Vec<f64>,
}

/// One quantity that a loss predicts.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Estimate {
    /// Its name in the loss.
    pub name: String,
    /// The statistic of the labels that it estimates, such as `the 80% quantile`, or else what is known of it.
    pub estimates: String,
    /// The constant prediction with the least loss. With an offset, it is that of a row whose offset is 0.
    #[serde(with = "any_float")]
    pub best_constant: f64,
}

/// Tells what `loss` estimates on the labels of `data`, and what shape it has. Features play no part.
///
/// ```
/// use lossmith_booster::{Dataset, diagnose};
/// use lossmith_losses::Loss;
/// use ndarray::{Array1, Array2};
///
/// let (x, y) = (Array2::<f64>::zeros((999, 0)), Array1::range(1.0, 1000.0, 1.0));
/// let found = diagnose(&Loss::new("max(4*(y - f), f - y)")?, &Dataset::new(&x, &y))?;
/// assert_eq!(found.predictions[0].estimates, "the 80% quantile");
/// assert_eq!(found.scores[0].is_convex, Some(true));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn diagnose(loss: &Loss, data: &Dataset) -> Result<Diagnosis> {
    with_threads(thread_count(0), || {
        let (source, cluster) = (Weighted::new("training", data)?, Cluster::default());
        source.require_rows(&cluster)?;
        let loss = for_labels(loss, data.labels().len(), false)?;
        let classes = source.data().classes_for(&loss, false, &cluster)?;
        let shape = Shape { labels: data.labels().len(), classes: classes.as_ref().map(Classes::len) };
        let objective = Objective::new(&with_class_link(&loss, classes.as_ref())?, shape)?;
        let subject = Subject { link: link_of(objective.program()), objective, classes };

        let whole = subject.prepare(&source)?;
        require_levels(whole.features(), subject.objective.program(), &cluster)?;
        let best = subject.best_constant(&whole, whole.offset(subject.objective.outputs())?)?;
        let drawn = source.data().take(&sample_rows(&whole))?;
        let drawn_source = Weighted::new("sampled", &drawn)?;
        let sample = subject.prepare(&drawn_source)?;
        let estimands = estimand::identify(&subject, &drawn, &sample)?;
        let predictions = subject.link.names().iter().zip(&estimands).zip(&best.predictions);
        Ok(Diagnosis {
            mean_loss: best.mean_loss,
            predictions: predictions
                .map(|((name, estimand), &best_constant)| Estimate {
                    name: name.clone(),
                    estimates: estimand.words.clone(),
                    best_constant,
                })
                .collect(),
            scores: shape::examine(&subject, &sample, &best, &estimands, MOST_SHAPES)?,
            labels: (sample.rows.labels[0].iter().copied())
                .filter(|label| subject.classes.is_none() && !label.is_nan())
                .collect(),
        })
    })
}

/// Rows from all over the table, with the first of each class or extreme label.
fn sample_rows(table: &Prepared) -> Vec<usize> {
    let (labels, mut rows) = (&table.rows.labels[0], table.shard.sample(SAMPLE_ROWS));
    let (least, greatest) = lossmith_base::simd::min_max(labels);
    rows.extend([least, greatest].iter().filter_map(|end| labels.iter().position(|label| label == end)));
    rows.sort_unstable();
    rows.dedup();
    rows
}

/// The loss under diagnosis.
struct Subject {
    objective: Objective,
    link: Link,
    classes: Option<Classes>,
}

/// The constant with the least loss on some table.
struct BestConstant {
    scores: Vec<f64>,
    constants: Constants,
    /// Each column that the link reads, at its median.
    columns: Vec<f64>,
    predictions: Vec<f64>,
    mean_loss: f64,
}

impl Subject {
    fn prepare<'a>(&self, source: &'a Weighted<'a>) -> Result<Prepared<'a>> {
        Prepared::new(source, &self.objective, self.classes.as_ref(), &Cluster::default())
    }

    fn best_constant(&self, table: &Prepared, offset: Option<Vec<f64>>) -> Result<BestConstant> {
        let (rows, cluster) = (table.shard.rows, &table.shard.cluster);
        let mut evaluator = BatchEvaluator::new(&self.objective, &table.rows, cluster)?;
        let origin = Origin { offset, base_score: None, constants: self.objective.initial_constants() };
        let mut start = initialise(&mut evaluator, table, origin)?;
        for (at, score) in start.scores.iter_mut().enumerate() {
            *score += start.best_constant[at / rows] - start.base_scores[at / rows];
        }
        let mean_loss =
            evaluator.total_loss(&start.constants, copy_of(&start.scores, rows))? / table.shard.total_weight;
        let median =
            |&at: &usize| quantiles(table.rows.columns[at].iter().map(|&value| (value, 1.0)), [0.5]).pop();
        let mut best = BestConstant {
            scores: start.best_constant,
            constants: start.constants,
            columns: self.link.columns().iter().map(|at| median(at).unwrap_or(f64::NAN)).collect(),
            predictions: Vec::new(),
            mean_loss,
        };
        best.predictions = self.predict(&best, &best.scores);
        Ok(best)
    }

    /// The predictions of one row with these scores.
    fn predict(&self, best: &BestConstant, scores: &[f64]) -> Vec<f64> {
        let columns: Vec<&[f64]> = best.columns.iter().map(std::slice::from_ref).collect();
        self.link.apply(scores, &columns, &best.constants)
    }

    fn label_name(&self, label: f64) -> String {
        match &self.classes {
            Some(classes) => format!("class {}", classes.name(label as usize)),
            None => format!("y = {}", crate::text::number(label)),
        }
    }
}
