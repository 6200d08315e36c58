//! How the training table stored each feature. Our predictions do not depend on it, but XGBoost's do, so an
//! export has to know.

use lossmith_base::{Cluster, Result};

use crate::gather::gather_values;
use crate::levels::Levels;
use crate::matching::Source;
use crate::{Column, FeatureInfo, Features, LevelType, MAX_BINS, Schema, Storage};

impl Features<'_> {
    /// Says which columns are a data frame's categoricals, by the type of their levels. An export to XGBoost then
    /// takes that frame as it is.
    #[must_use]
    pub fn with_level_types(self, level_types: Vec<Option<LevelType>>) -> Self {
        Self { level_types, ..self }
    }
}

impl Schema {
    /// Notes how `table` stores each feature. The levels must have been learned.
    pub fn learn_storage(&mut self, table: &Features, cluster: &Cluster) -> Result<()> {
        let storage =
            |(info, source): (&FeatureInfo, Source)| Storage::of(info, source.column, source.level_type);
        let mine = self.features.iter().zip(self.find(table)?).map(storage);
        for found in gather_values(cluster, mine.collect::<Vec<_>>())? {
            for (info, found) in self.features.iter_mut().zip(found) {
                info.storage = info.storage.take().into_iter().chain(found).max_by_key(Storage::detail);
            }
        }
        Ok(())
    }
}

impl Storage {
    fn of(info: &FeatureInfo, column: &Column, level_type: Option<LevelType>) -> Option<Self> {
        if let Column::Sparse(column) = column {
            let (_, values) = column.listed();
            return Some(Self::Sparse { has_missing: values.iter().any(|value| value.is_nan()) });
        }
        let levels = column.levels().filter(|levels| !info.levels.is_empty() && levels.len() < MAX_BINS)?;
        let level_type = level_type?;
        // An earlier model may know a level under another spelling, which only lossmith would match.
        let known = Levels::new(&info.levels);
        let is_spelled_alike =
            |level: &String| known.position(level).is_none_or(|at| info.levels[at] == *level);
        levels.iter().all(is_spelled_alike).then(|| Self::Dictionary { level_type, levels: levels.to_vec() })
    }

    /// Where workers, or an earlier model and this fit, saw different things, the most telling is kept.
    fn detail(&self) -> usize {
        match self {
            Self::Sparse { has_missing } => usize::from(*has_missing),
            Self::Dictionary { levels, .. } => levels.len(),
        }
    }
}
