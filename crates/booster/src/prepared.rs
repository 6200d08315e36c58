//! Turns a caller's dataset into the checked numbers that a loss reads.

use std::borrow::Cow;
use std::sync::Arc;

use lossmith_base::{Cluster, Error, Result};
use lossmith_data::{
    Aligned, Classes, Column, Dataset, Features, OffsetOutputs, Shard, Weighted, loss_column, numeric,
    offset_scores,
};
use lossmith_losses::{Constants, Link, Loss, Shape};
use lossmith_objective::{Objective, ObjectiveError, Rows};

/// A table or some of its rows, ready for one objective.
pub(crate) struct Prepared<'a> {
    pub source: &'a Weighted<'a>,
    /// The rows of `source` that these are, rising, if not all.
    pub chosen: Option<Arc<[u32]>>,
    pub rows: Rows<'a>,
    pub shard: Shard,
    pub offset: Offset,
}

/// Where the fixed part of a table's scores comes from.
#[derive(Clone)]
pub(crate) enum Offset {
    /// The caller's columns, if any.
    Columns(OffsetOutputs),
    /// Flat scores of the whole table, which take their place in one stage of a fit.
    Scores(Arc<[f64]>),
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
            return Err(Error::Length {
                expected: wanted,
                found,
                message: format!("the {name} data has {found} labels a row, but the model has {wanted}"),
            });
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
        objective
            .validate(&rows)
            .map_err(|error| locate(error, |row, problem| source.error(row, problem)))?;
        Ok(Self {
            source,
            chosen: None,
            offset: Offset::Columns(OffsetOutputs::All),
            shard: Shard::new(rows.len(), rows.weights.as_deref(), data.partitions(), cluster)?,
            rows,
        })
    }

    /// These rows of a whole table, or all of them. The features are not copied.
    pub fn select(&self, chosen: Option<Arc<[u32]>>) -> Result<Prepared<'_>> {
        let mut part = Prepared {
            source: self.source,
            chosen,
            rows: Rows::default(),
            shard: self.shard.clone(),
            offset: self.offset.clone(),
        };
        let [labels, columns] = [&self.rows.labels, &self.rows.columns]
            .map(|arrays| arrays.iter().map(|values| part.pick(Cow::Borrowed(values))).collect());
        let weights = self.rows.weights.as_deref().map(|weights| part.pick(weights.into()));
        part.rows = Rows { labels, columns, weights };
        if let Some(chosen) = &part.chosen {
            let rows: Vec<usize> = chosen.iter().map(|&row| row as usize).collect();
            let (weights, partitions) =
                (part.rows.weights.as_deref(), self.source.data().partitions_of(&rows));
            part.shard = Shard::new(rows.len(), weights, &partitions, &self.shard.cluster)?;
        }
        Ok(part)
    }

    /// These rows' part of flat values of the whole table.
    pub fn pick<'v>(&self, values: Cow<'v, [f64]>) -> Cow<'v, [f64]> {
        let Some(chosen) = &self.chosen else { return values };
        let columns = values.chunks(self.source.data().rows().max(1));
        columns.flat_map(|column| chosen.iter().map(|&row| column[row as usize])).collect()
    }

    /// These rows' part of the whole table's features.
    pub fn pick_features<'f>(&self, features: &'f [Aligned]) -> Vec<Aligned<'f>> {
        match &self.chosen {
            Some(chosen) => features.iter().map(|feature| feature.select(chosen)).collect(),
            None => features.to_vec(),
        }
    }

    /// The columns of the whole table.
    pub fn features(&self) -> &'a Features<'a> {
        self.source.data().features()
    }

    /// The offset, for every output.
    pub fn offset(&self, outputs: usize) -> Result<Option<Vec<f64>>> {
        let offset = match &self.offset {
            Offset::Columns(single) => offset_scores(self.features(), outputs, *single)
                .map_err(|error| self.source.renumber(error))?
                .map(Cow::Owned),
            Offset::Scores(scores) => Some(Cow::Borrowed(&**scores)),
        };
        Ok(offset.map(|offset| self.pick(offset).into_owned()))
    }

    /// The flat scores of a model that has no rounds.
    pub fn starting_scores(&self, base_scores: &[f64]) -> Result<Vec<f64>> {
        let (rows, outputs) = (self.shard.rows, base_scores.len());
        let mut scores = self.offset(outputs)?.unwrap_or_else(|| vec![0.0; rows * outputs]);
        scores.iter_mut().enumerate().for_each(|(at, score)| *score += base_scores[at / rows]);
        Ok(scores)
    }

    /// The columns that `link` reads.
    pub fn link_columns(&self, link: &Link) -> Vec<&[f64]> {
        link.columns().iter().map(|&at| &*self.rows.columns[at]).collect()
    }

    /// The predictions at the flat scores of these rows of the `whole` table. Where they read a group that has other
    /// rows too, they are NaN.
    pub fn predict_part(
        &self,
        whole: &Prepared,
        link: &Link,
        scores: &[f64],
        constants: &Constants,
    ) -> Vec<f64> {
        let Some(chosen) = self.chosen.as_ref().filter(|_| link.reads_groups()) else {
            return link.apply(scores, &self.link_columns(link), constants);
        };
        let mut all = vec![f64::NAN; scores.len() / chosen.len() * whole.rows.len()];
        for (all, scores) in all.chunks_mut(whole.rows.len()).zip(scores.chunks(chosen.len())) {
            chosen.iter().zip(scores).for_each(|(&row, &score)| all[row as usize] = score);
        }
        self.pick(link.apply(&all, &whole.link_columns(link), constants).into()).into_owned()
    }

    /// Refuses a table whose predictions the workers cannot each make from their own rows.
    pub fn require_whole_groups(&self, link: &Link) -> Result<()> {
        if self.shard.cluster.is_local() {
            return Ok(());
        }
        for mine in link.group_keys(self.rows.len(), &self.link_columns(link)) {
            let mut all = self.shard.cluster.gather(&mine)?.concat();
            all.sort_unstable_by(f64::total_cmp);
            if all.windows(2).any(|pair| pair[0] == pair[1]) {
                return Err(Error::Data(format!(
                    "in the {} data, a group that `predict` reads has rows on several workers. Partition the table by \
                     the group column",
                    self.source.name
                )));
            }
        }
        Ok(())
    }

    /// An error about one of these rows, numbered as the caller gave it.
    pub fn error(&self, row: usize, problem: String) -> Error {
        self.source.error(self.chosen.as_ref().map_or(row, |chosen| chosen[row] as usize), problem)
    }

    /// An objective's error, with any row numbered as the caller gave it.
    pub fn locate(&self, error: ObjectiveError) -> Error {
        locate(error, |row, problem| self.error(row, problem))
    }
}

fn locate(error: ObjectiveError, about_row: impl FnOnce(usize, String) -> Error) -> Error {
    match error {
        ObjectiveError::BadRow { row, values, problem } => about_row(row, format!("{problem} ({values})")),
        other => other.into(),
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
