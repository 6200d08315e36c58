//! A dataset's labels and columns as a loss sees them.

use lossmith_losses::{Loss, Shape};
use lossmith_objective::{Cluster, Objective};

use super::prepare::{Prepared, Weighted};
use super::{Classes, Dataset};
use crate::error::Result;

impl Dataset<'_> {
    /// The labels and the columns that `loss` reads, one array for each, as training would give them to it:
    /// checked, with classes and groups numbered, and without rows of weight 0.
    pub fn loss_inputs(&self, loss: &Loss) -> Result<[Vec<Vec<f64>>; 2]> {
        let (source, cluster) = (Weighted::new("given", self)?, Cluster::default());
        let labels = &source.data().labels;
        let loss = loss.for_labels(labels.len());
        let classes = Classes::for_loss(&loss, labels, false, &cluster)?;
        let shape = Shape { labels: labels.len(), classes: classes.as_ref().map(Classes::len) };
        let rows = Prepared::new(&source, &Objective::new(&loss, shape)?, classes.as_ref(), &cluster)?.rows;
        Ok([rows.labels, rows.columns].map(|arrays| arrays.into_iter().map(Into::into).collect()))
    }
}
