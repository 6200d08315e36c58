use lossmith_base::{Cluster, Error, Result};
use lossmith_losses::Loss;

use crate::features::check_row_limit;
use crate::labels::any_text;
use crate::roles::within_log;
use crate::shard::keep_rows;
use crate::take::Chosen;
use crate::{Classes, Column, FeatureRef, Features, LevelOrder, Partition, Roles, Weighted, numeric};

impl Roles {
    /// Moves the offset and the group of a table into their places, as prediction needs.
    pub fn assign<'a>(&self, mut table: Features<'a>) -> Result<Features<'a>> {
        table.check()?;
        for name in &self.offsets {
            let offset = match within_log(name).filter(|_| table.matching(name).is_none()) {
                Some(inner) => {
                    let values =
                        numeric(table.require(inner, "whose logarithm is the offset")?, "the offset")?;
                    values.iter().map(|value| value.ln()).collect::<Vec<_>>().into()
                }
                None => table.require(name, "which is the offset")?.clone(),
            };
            table.offset.push(offset);
        }
        for name in self.columns() {
            table.set_aside(name);
        }
        if let Some(group) = self.group.as_ref().and_then(|name| table.column(table.matching(name)?)) {
            table.extra.insert(0, ("group".into(), group.clone()));
        }
        Ok(table)
    }
}

/// Features with their labels, to train on or to score.
#[derive(Clone, Debug)]
pub struct Dataset<'a> {
    pub(crate) features: Features<'a>,
    pub(crate) labels: Vec<Column<'a>>,
    pub(crate) weights: Option<Column<'a>>,
    pub(crate) roles: Roles,
    /// The classes, where they are settled already and not to be found from these rows.
    pub(crate) classes: Option<Classes>,
    /// Text classes from the lowest, where that is not the alphabet's order.
    class_order: Vec<String>,
    pub(crate) partitions: Vec<Partition>,
}

impl<'a> Dataset<'a> {
    /// Features and one label a row, from a list of any [`Cell`](crate::Cell). Text labels are classes.
    pub fn new(features: impl Into<Features<'a>>, labels: impl Into<Column<'a>>) -> Self {
        Self {
            features: features.into(),
            labels: vec![labels.into()],
            weights: None,
            roles: Roles::default(),
            classes: None,
            class_order: Vec::new(),
            partitions: Vec::new(),
        }
    }

    /// Picks the labels, weight, offset and group out of one table by name. The rest are features.
    pub fn from_table(table: Features<'a>, roles: &Roles) -> Result<Self> {
        Self { labels: Vec::new(), ..Self::new(table, Vec::<f64>::new()) }.with_roles(roles)
    }

    /// Picks further labels, the weight, the offset and the group out of the features by name.
    pub fn with_roles(mut self, roles: &Roles) -> Result<Self> {
        let features = roles.assign(self.features)?;
        let pick = |name: &String, reason| features.require(name, reason).cloned();
        for name in &roles.targets {
            self.labels.push(pick(name, "which is the target")?);
        }
        let weights = roles.weight.as_ref().map(|name| pick(name, "which is the weight")).transpose()?;
        roles.group.as_ref().map(|name| features.require(name, "which is the group")).transpose()?;
        Ok(Self { features, weights: weights.or(self.weights), roles: roles.clone(), ..self })
    }

    /// Adds a further label: `y[1]`, then `y[2]`, and so on.
    #[must_use]
    pub fn with_label(mut self, label: impl Into<Column<'a>>) -> Self {
        self.labels.push(label.into());
        self
    }

    /// Weights the rows. A weight of 2 is the same as the row twice.
    #[must_use]
    pub fn with_weights(mut self, weights: impl Into<Column<'a>>) -> Self {
        self.weights = Some(weights.into());
        self
    }

    /// See [`Features::with_offset`].
    #[must_use]
    pub fn with_offset(self, offset: impl Into<Column<'a>>) -> Self {
        Self { features: self.features.with_offset(offset), ..self }
    }

    /// See [`Features::with_column`]. Groups go in the column `group`.
    #[must_use]
    pub fn with_column(self, name: impl Into<String>, column: impl Into<Column<'a>>) -> Self {
        Self { features: self.features.with_column(name, column), ..self }
    }

    /// See [`Features::with_level_order`].
    pub fn with_level_order(self, feature: impl Into<FeatureRef>, order: LevelOrder) -> Result<Self> {
        Ok(Self { features: self.features.with_level_order(feature, order)?, ..self })
    }

    /// Settles the classes and their order, in place of the sorted distinct labels.
    #[must_use]
    pub fn with_classes(self, classes: Option<Classes>) -> Self {
        Self { classes, ..self }
    }

    /// Numbers text classes in this order, as `ordinal` needs. Those that no row has are left out.
    #[must_use]
    pub fn with_class_order(self, class_order: Vec<String>) -> Self {
        Self { class_order, ..self }
    }

    /// Settles the classes that `loss` sees here, if any, so that a part of the rows keeps those that it lacks.
    pub fn with_classes_for(self, loss: &Loss, classify: bool) -> Result<Self> {
        let classes =
            Weighted::new("training", &self)?.data().classes_for(loss, classify, &Cluster::default())?;
        Ok(self.with_classes(classes))
    }

    /// The classes that `loss` sees in the labels of all workers, if any.
    pub fn classes_for(&self, loss: &Loss, classify: bool, cluster: &Cluster) -> Result<Option<Classes>> {
        let classes = match &self.classes {
            Some(classes) => Some(classes.clone().checked()?),
            None => Classes::for_loss(loss, &self.labels, classify, cluster)?,
        };
        classes.map(|classes| classes.in_order(&self.class_order, cluster)).transpose()
    }

    /// Says which partitions of a cluster's table these rows are, in their order here. The model then does not
    /// depend on which worker holds which.
    #[must_use]
    pub fn with_partitions(self, partitions: Vec<Partition>) -> Self {
        Self { partitions, ..self }
    }

    /// The same table, borrowed.
    pub fn view(&self) -> Dataset<'_> {
        Dataset {
            features: self.features.view(),
            labels: self.labels.iter().map(Column::view).collect(),
            weights: self.weights.as_ref().map(Column::view),
            roles: self.roles.clone(),
            classes: self.classes.clone(),
            class_order: self.class_order.clone(),
            partitions: self.partitions.clone(),
        }
    }

    /// The features, with the offset and the loss's columns.
    pub fn features(&self) -> &Features<'a> {
        &self.features
    }

    /// The labels.
    pub fn labels(&self) -> &[Column<'a>] {
        &self.labels
    }

    /// The weights, if any.
    pub fn weights(&self) -> Option<&Column<'a>> {
        self.weights.as_ref()
    }

    /// The names that the labels, weight, offset and group had in their table.
    pub fn roles(&self) -> &Roles {
        &self.roles
    }

    /// The classes, if they are settled.
    pub fn classes(&self) -> Option<&Classes> {
        self.classes.as_ref()
    }

    /// See [`Dataset::with_partitions`].
    pub fn partitions(&self) -> &[Partition] {
        &self.partitions
    }

    /// The partitions of a table that has only these rows, which rise.
    pub fn partitions_of(&self, rows: &[usize]) -> Vec<Partition> {
        keep_rows(&self.partitions, rows)
    }

    /// Keeps a column from being a feature. The loss can still read it.
    pub fn set_aside(&mut self, name: &str) {
        self.features.set_aside(name);
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.features.rows
    }

    /// The loss to use when none is given: `squared`, or for classes `logistic` or `softmax`. For several
    /// labels it is `multi_squared` or `multi_logistic`. All workers of a cluster must ask.
    pub fn default_loss(&self, classify: bool, cluster: &Cluster) -> Result<Loss> {
        let weighted = Weighted::new("training", self)?;
        let labels = &weighted.data().labels;
        if labels.len() > 1 {
            return Ok(Loss::new(if classify { "multi_logistic" } else { "multi_squared" })?);
        }
        let classes = (classify || any_text(labels, cluster)?).then(|| Classes::find(&labels[0], cluster));
        let name = match classes.transpose()? {
            Some(classes) if classes.len() > 2 => "softmax",
            Some(_) => "logistic",
            None => "squared",
        };
        Ok(Loss::new(name)?)
    }

    /// A copy of the given rows, in their order. A row may be given several times, as a bootstrap sample has it.
    pub fn take(&self, rows: &[usize]) -> Result<Dataset<'static>> {
        self.check()?;
        check_row_limit(rows.len())?;
        if let Some(row) = rows.iter().find(|&&row| row >= self.rows()) {
            return Err(Error::Data(format!("cannot take row {row}: the data has {} rows", self.rows())));
        }
        if !self.partitions.is_empty() && !rows.is_sorted() {
            return Err(Error::Data("the rows of a table with partitions must be taken in order".into()));
        }
        let chosen = Chosen::new(rows);
        Ok(Dataset {
            features: self.features.take(&chosen),
            labels: self.labels.iter().map(|label| chosen.copy(label)).collect(),
            weights: self.weights.as_ref().map(|weights| chosen.copy(weights)),
            roles: self.roles.clone(),
            classes: self.classes.clone(),
            class_order: self.class_order.clone(),
            partitions: keep_rows(&self.partitions, rows),
        })
    }

    /// Refuses a table without labels, and columns of unequal length.
    pub fn check(&self) -> Result<()> {
        self.features.check()?;
        if self.labels.is_empty() {
            return Err(Error::NoLabels("there is no target".into()));
        }
        let listed = self.partitions.iter().fold(0, |rows: usize, part| rows.saturating_add(part.rows));
        if !self.partitions.is_empty() && listed != self.rows() {
            return Err(Error::Length {
                expected: self.rows(),
                found: listed,
                message: format!("the partitions have {listed} rows, but the table has {}", self.rows()),
            });
        }
        self.labels.iter().try_for_each(|label| self.features.check_len(label, || "the label".into()))?;
        self.weights.iter().try_for_each(|weights| self.features.check_len(weights, || "the weight".into()))
    }
}
