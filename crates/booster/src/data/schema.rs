//! The features that a model knows, and how a new table's columns are matched to them.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use lossmith_objective::Cluster;
use serde::{Deserialize, Serialize};

use super::levels::{Levels, spelled_value};
use super::{Column, FeatureKind, Features};
use crate::cluster::gather_values;
use crate::error::{Error, Result};
use crate::params::{FeatureRef, MAX_BINS};

/// One feature of a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FeatureInfo {
    /// The column's name, or `f0`, `f1`, … where the columns had none.
    pub name: String,
    /// What its values stand for.
    pub kind: FeatureKind,
    /// The categories seen in training. Trees refer to them by position.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub levels: Vec<String>,
    /// How the training table stored it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub storage: Option<super::Storage>,
}

/// The features of a model, in order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    /// The features.
    pub features: Vec<FeatureInfo>,
    /// Whether the training columns had names.
    pub named: bool,
}

/// A table's column as the model sees it: numbers, or positions among the model's levels. NaN is missing.
#[derive(Clone, Debug)]
pub struct Aligned<'a> {
    pub(crate) column: Column<'a>,
    recode: Recode,
}

#[derive(Clone, Debug)]
enum Recode {
    None,
    /// The model's level, or number, for each of the column's levels.
    Levels(Vec<f64>),
    /// The model's level for each number that names one, by its bits.
    Numbers(HashMap<u64, f64>),
}

impl Aligned<'_> {
    /// Writes the values of the rows in `range` to `out`, which has that length.
    pub fn read(&self, range: Range<usize>, out: &mut [f64]) {
        self.column.read(range, out);
        if !matches!(self.recode, Recode::None) {
            out.iter_mut().for_each(|value| *value = self.recoded(*value));
        }
    }

    /// One row's value.
    pub fn get(&self, row: usize) -> f64 {
        self.recoded(self.column.get(row))
    }

    /// The column, if its values need no translation.
    pub(crate) fn as_given(&self) -> Option<&Column<'_>> {
        matches!(self.recode, Recode::None).then_some(&self.column)
    }

    /// The listed rows and their values, if all others are zero.
    pub(crate) fn sparse(&self) -> Option<(&[u32], &[f64])> {
        match self.as_given()? {
            Column::Sparse { rows, values, .. } => Some((rows, values)),
            _ => None,
        }
    }

    fn recoded(&self, value: f64) -> f64 {
        match &self.recode {
            Recode::Levels(levels) if !value.is_nan() => levels[value as usize],
            Recode::Numbers(levels) => levels.get(&(value + 0.0).to_bits()).copied().unwrap_or(f64::NAN),
            _ => value,
        }
    }
}

impl Schema {
    /// The features of a training table, as yet without levels.
    pub(crate) fn of(table: &Features, loss_columns: &[String]) -> Self {
        let info = |(at, column): (usize, &Column)| FeatureInfo {
            name: table.names.as_ref().map_or_else(|| format!("f{at}"), |names| names[at].clone()),
            kind: match (column.levels(), table.kinds[at]) {
                (Some(_), _) => FeatureKind::Category,
                (None, FeatureKind::Category) => FeatureKind::Number,
                (None, kind) => kind,
            },
            levels: Vec::new(),
            storage: None,
        };
        let named = table.names.is_some();
        let all = table.columns.iter().enumerate().map(info);
        Self { features: all.filter(|info| !named || !loss_columns.contains(&info.name)).collect(), named }
    }

    /// The features that all workers have. A column without a value on some worker says nothing there of its kind.
    pub(crate) fn agreed(self, table: &Features, cluster: &Cluster) -> Result<Self> {
        if cluster.is_local() {
            return Ok(self);
        }
        let has_value = |column: &&Column| (0..column.len()).any(|row| !column.get(row).is_nan());
        let filled: Vec<bool> = self.find(table)?.iter().map(has_value).collect();
        let workers = gather_values(cluster, (self, filled))?;
        let mut agreed = workers[0].0.clone();
        if workers.iter().any(|(other, _)| !other.names().eq(agreed.names())) {
            return Err(Error::Data("the workers do not have the same columns in the same order".into()));
        }
        for (at, info) in agreed.features.iter_mut().enumerate() {
            let mut kinds =
                workers.iter().filter(|(_, filled)| filled[at]).map(|(other, _)| other.features[at].kind);
            info.kind = kinds.next().unwrap_or(info.kind);
            if kinds.any(|kind| (kind == FeatureKind::Category) != (info.kind == FeatureKind::Category)) {
                return Err(Error::Data(format!(
                    "column `{}` is text on some workers, and numbers on others",
                    info.name
                )));
            }
        }
        Ok(agreed)
    }

    fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.features.iter().map(|info| info.name.as_str())
    }

    /// Appends the levels that occur in `table` and are not known yet. Past the limit, the rarest are left out,
    /// and so count as missing.
    pub(crate) fn learn_levels(&mut self, table: &Features, cluster: &Cluster) -> Result<()> {
        let columns = self.find(table)?;
        for (info, column) in self.features.iter_mut().zip(columns) {
            if info.kind != FeatureKind::Category {
                continue;
            }
            // A worker that has no text here must still take part in the exchange.
            let mine: Vec<_> = column.level_counts().map(|(level, count)| (level.clone(), count)).collect();
            let known = Levels::new(&info.levels);
            let mut new: BTreeMap<String, usize> = BTreeMap::new();
            for (level, count) in gather_values(cluster, mine)?.into_iter().flatten() {
                if known.position(&level).is_none() {
                    *new.entry(level).or_default() += count;
                }
            }
            let mut new: Vec<(String, usize)> = new.into_iter().collect();
            new.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
            new.truncate(MAX_BINS - 1 - info.levels.len());
            new.sort();
            info.levels.extend(new.into_iter().map(|(level, _)| level));
        }
        Ok(())
    }

    /// The table's column for each feature: by name where both have names, else by position.
    fn find<'t, 'a>(&self, table: &'t Features<'a>) -> Result<Vec<&'t Column<'a>>> {
        table.check()?;
        let (wanted, given) = (self.features.len(), table.columns.len());
        match &table.names {
            Some(names) if self.named => {
                let by_name: HashMap<&String, &Column> = names.iter().zip(&table.columns).collect();
                let find = |info: &FeatureInfo| match by_name.get(&info.name) {
                    Some(column) => Ok(*column),
                    None => table.require(&info.name, "which is a feature of the model"),
                };
                self.features.iter().map(find).collect()
            }
            _ if wanted == given => Ok(table.columns.iter().collect()),
            _ => Err(Error::Data(format!("the data has {given} features, but the model has {wanted}"))),
        }
    }

    /// Matches a table to the features. Levels match by name, and an unseen one counts as missing.
    pub fn align<'t>(&self, table: &'t Features) -> Result<Vec<Aligned<'t>>> {
        let align = |(info, column): (&FeatureInfo, &'t Column)| {
            let recode = match (info.kind, column.levels()) {
                (FeatureKind::Category, Some(levels)) => {
                    let known = Levels::new(&info.levels);
                    Recode::Levels(
                        levels
                            .iter()
                            .map(|level| known.position(level).map_or(f64::NAN, |at| at as f64))
                            .collect(),
                    )
                }
                (FeatureKind::Category, None) => {
                    let numeric = |(level, at): (&String, f64)| {
                        level.parse::<f64>().ok().filter(|n| !n.is_nan()).map(|n| ((n + 0.0).to_bits(), at))
                    };
                    let positions = info.levels.iter().zip((0..).map(f64::from));
                    let levels: HashMap<u64, f64> = positions.filter_map(numeric).collect();
                    if levels.is_empty()
                        && !info.levels.is_empty()
                        && column.numbers().iter().any(|n| !n.is_nan())
                    {
                        return Err(mismatch(info, "numbers", "text"));
                    }
                    Recode::Numbers(levels)
                }
                (kind, Some(levels)) => {
                    let mut occurring = column.level_counts().map(|(level, _)| level);
                    if let Some(word) = occurring.find(|level| spelled_value(level, kind).is_none()) {
                        let trained = if kind == FeatureKind::Time { "dates" } else { "numbers" };
                        return Err(mismatch(info, &format!("text, such as `{word}`"), trained));
                    }
                    Recode::Levels(
                        levels.iter().map(|level| spelled_value(level, kind).unwrap_or(f64::NAN)).collect(),
                    )
                }
                (_, None) => Recode::None,
            };
            Ok(Aligned { column: column.view(), recode })
        };
        self.features.iter().zip(self.find(table)?).map(align).collect()
    }

    /// The position of a feature that the parameter `parameter` refers to.
    pub(crate) fn resolve(&self, feature: &FeatureRef, parameter: &str) -> Result<usize> {
        let names = self.names();
        let count = self.features.len();
        match feature {
            FeatureRef::Index(at) if *at < count => Ok(*at),
            FeatureRef::Index(at) => {
                Err(Error::parameter(parameter, format!("there is no feature {at}: the data has {count}")))
            }
            // The keys of a map are text, even where they are positions.
            FeatureRef::Name(name) if !self.named && name.parse::<usize>().is_ok() => {
                self.resolve(&FeatureRef::Index(name.parse().unwrap_or(count)), parameter)
            }
            FeatureRef::Name(name) => names.clone().position(|other| other == name).ok_or_else(|| {
                let nearest = lossmith_suggest::did_you_mean(name, names);
                Error::parameter(parameter, format!("there is no feature `{name}`{nearest}"))
            }),
        }
    }
}

fn mismatch(info: &FeatureInfo, found: &str, trained: &str) -> Error {
    Error::Data(format!(
        "column `{}` holds {found}, but the model was trained with {trained} there",
        info.name
    ))
}
