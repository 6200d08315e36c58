//! Turns a caller's dataset into the checked numbers that a loss reads.

use std::borrow::Cow;

use lossmith_base::{Cluster, Error, Result};
use lossmith_data::{
    Classes, Column, Dataset, Features, Shard, Weighted, loss_column, numeric, offset_scores,
};
use lossmith_losses::{Loss, Shape};
use lossmith_objective::{Objective, ObjectiveError, Rows};

/// A table, ready for one objective.
pub(crate) struct Prepared<'a> {
    pub source: &'a Weighted<'a>,
    pub rows: Rows<'a>,
    pub shard: Shard,
}

impl<'a> Prepared<'a> {
    pub fn new(
        source: &'a Weighted<'a>,
        objective: &Objective,
        classes: Option<&Classes>,
        cluster: &Cluster,
    ) -> Result<Self> {
        let (data, program) = (source.data(), objective.program());
        if data.labels().len() != program.shape.labels {
            let (name, found, wanted) = (&source.name, data.labels().len(), program.shape.labels);
            return Err(Error::Data(format!(
                "the {name} data has {found} labels a row, but the model has {wanted}"
            )));
        }
        let label = |label: &'a Column| match classes {
            Some(classes) => {
                classes.encode(label).map(Cow::Owned).map_err(|(row, problem)| source.error(row, problem))
            }
            None => numeric(label, "the label"),
        };
        let column = |at| loss_column(data.features(), program, at, !cluster.is_local());
        let rows = Rows {
            labels: data.labels().iter().map(label).collect::<Result<_>>()?,
            columns: (0..program.columns.len()).map(column).collect::<Result<_>>()?,
            weights: data.weights().map(Column::numbers),
        };
        objective.validate(&rows).map_err(|error| match error {
            ObjectiveError::BadRow { row, values, problem } => {
                source.error(row, format!("{problem} ({values})"))
            }
            other => other.into(),
        })?;
        Ok(Self {
            source,
            shard: Shard::new(rows.len(), rows.weights.as_deref(), data.partitions(), cluster)?,
            rows,
        })
    }

    pub fn features(&self) -> &'a Features<'a> {
        self.source.data().features()
    }

    /// The offset, for every output.
    pub fn offset(&self, outputs: usize) -> Result<Option<Vec<f64>>> {
        offset_scores(self.features(), outputs).map_err(|error| self.source.renumber(error))
    }
}

/// The labels and the columns that `loss` reads, one array for each, as training would give them to it:
/// checked, with classes and groups numbered, and without rows of weight 0.
pub fn loss_inputs(data: &Dataset, loss: &Loss) -> Result<[Vec<Vec<f64>>; 2]> {
    let (source, cluster) = (Weighted::new("given", data)?, Cluster::default());
    let labels = source.data().labels();
    let loss = loss.for_labels(labels.len());
    let classes = Classes::for_loss(&loss, labels, false, &cluster)?;
    let shape = Shape { labels: labels.len(), classes: classes.as_ref().map(Classes::len) };
    let rows = Prepared::new(&source, &Objective::new(&loss, shape)?, classes.as_ref(), &cluster)?.rows;
    Ok([rows.labels, rows.columns].map(|arrays| arrays.into_iter().map(Into::into).collect()))
}
