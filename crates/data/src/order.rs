//! Categories whose levels have an order.

use std::collections::HashSet;

use lossmith_base::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::{FeatureRef, Features};

/// The order of a category's levels, from the lowest.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LevelOrder {
    pub(crate) levels: Vec<String>,
    pub(crate) is_ranked: bool,
}

impl LevelOrder {
    /// Levels such as `low`, `medium` and `high`. Trees split them only between neighbours, and the feature can
    /// have a monotone constraint.
    pub fn ranked<S: Into<String>>(levels: impl IntoIterator<Item = S>) -> Self {
        Self { levels: levels.into_iter().map(Into::into).collect(), is_ranked: true }
    }

    /// Levels in an order that may mean nothing, as in an enum. They count as ranked only if the feature has a
    /// monotone constraint.
    pub fn listed<S: Into<String>>(levels: impl IntoIterator<Item = S>) -> Self {
        Self { is_ranked: false, ..Self::ranked(levels) }
    }
}

impl Features<'_> {
    /// Orders the levels of a text column, which is given by name or position. The order must have every level that
    /// occurs. Those that do not occur keep their place, and are predicted like a neighbour.
    pub fn with_level_order(mut self, feature: impl Into<FeatureRef>, order: LevelOrder) -> Result<Self> {
        self.check()?;
        let feature = feature.into();
        let refuse = |problem: String| Error::Data(format!("the order of column `{feature}`: {problem}"));
        let at = match &feature {
            FeatureRef::Index(at) => Some(*at).filter(|&at| at < self.width()),
            FeatureRef::Name(name) => {
                self.require(name, "whose levels are given an order")?;
                self.matching(name).and_then(|name| self.position(name))
            }
        };
        let at = at.ok_or_else(|| refuse("it is not a feature".into()))?;
        let column = &self.columns[at];
        let levels = column.levels().ok_or_else(|| refuse("it holds numbers, not text".into()))?;
        let mut placed = HashSet::new();
        if let Some(level) = order.levels.iter().find(|level| !placed.insert(*level)) {
            return Err(refuse(format!("it has `{level}` twice")));
        }
        if levels.iter().any(|level| !placed.contains(level))
            && let Some((level, _)) = column.level_counts().find(|(level, _)| !placed.contains(level))
        {
            return Err(refuse(format!("it lacks the level `{level}`")));
        }
        self.orders[at] = Some(order);
        Ok(self)
    }
}
