//! Which columns of a training table are features, and the levels of each.

use std::collections::BTreeMap;

use lossmith_base::{Cluster, Error, Result};
use lossmith_suggest::match_columns;
use rustc_hash::FxHashMap;

use crate::gather::gather_values;
use crate::levels::{Levels, spelled_value};
use crate::{Column, FeatureInfo, FeatureKind, Features, MAX_BINS, Schema};

impl Schema {
    /// The features of a training table, as yet without levels: its columns but for those `left_out`, and `also`
    /// these, which may have been set aside or added. Both lists have the table's own spelling.
    pub fn select(table: &Features, left_out: &[&str], also: &[&str]) -> Self {
        let name =
            |at: usize| table.names.as_ref().map_or_else(|| format!("f{at}"), |names| names[at].clone());
        let named = table.names.is_some();
        let mut columns: Vec<(String, usize)> = (0..table.width()).map(|at| (name(at), at)).collect();
        for aside in table.asides.iter().rev() {
            columns.insert(
                aside.at,
                (aside.name.clone(), table.extra_position(&aside.name).unwrap_or_default()),
            );
        }
        let is_free = |name: &str, at| at < table.width() && !(named && left_out.contains(&name));
        columns.retain(|(name, at)| is_free(name, *at) || also.contains(&name.as_str()));
        for &name in also {
            if columns.iter().all(|(other, _)| other != name) {
                columns.extend(table.extra_position(name).map(|at| (name.to_owned(), at)));
            }
        }
        let info = |(name, at)| {
            let source = table.source(at);
            let kind = match (source.column.levels(), source.kind) {
                (Some(_), _) => FeatureKind::Category,
                (None, None | Some(FeatureKind::Category)) => FeatureKind::Number,
                (None, Some(kind)) => kind,
            };
            FeatureInfo { name, kind, levels: Vec::new(), ordered: false, levels_of: None, storage: None }
        };
        let headers = table.headers.clone().filter(|_| !named).unwrap_or_default();
        Self { features: columns.into_iter().map(info).collect(), named, headers, durations_in_seconds: true }
    }

    /// The features that all workers have. A column without a value on some worker says nothing there of its kind.
    pub fn agreed(self, table: &Features, cluster: &Cluster) -> Result<Self> {
        if cluster.is_local() {
            return Ok(self);
        }
        let filled: Vec<bool> = self.find(table)?.iter().map(|source| source.column.has_value()).collect();
        let workers = gather_values(cluster, (self, filled))?;
        let mut agreed = workers[0].0.clone();
        if workers.iter().any(|(other, _)| !other.names().eq(agreed.names())) {
            return Err(Error::WorkersDiffer(
                "the workers do not have the same columns in the same order".into(),
            ));
        }
        for (at, info) in agreed.features.iter_mut().enumerate() {
            let mut kinds =
                workers.iter().filter(|(_, filled)| filled[at]).map(|(other, _)| other.features[at].kind);
            info.kind = kinds.next().unwrap_or(info.kind);
            if kinds.any(|kind| (kind == FeatureKind::Category) != (info.kind == FeatureKind::Category)) {
                return Err(Error::WorkersDiffer(format!(
                    "column `{}` is text on some workers, and numbers on others",
                    info.name
                )));
            }
        }
        Ok(agreed)
    }

    /// Appends the features of `other` that are not among these. Without names, none can be told to be new.
    pub fn extend(&mut self, other: &Self) {
        if self.named && other.named {
            let mut is_new = vec![true; other.features.len()];
            let (own, others): (Vec<&str>, Vec<&str>) = (self.names().collect(), other.names().collect());
            match_columns(&own, &others).into_iter().flatten().for_each(|at| is_new[at] = false);
            let new = other.features.iter().zip(is_new).filter(|(_, is_new)| *is_new);
            self.features.extend(new.map(|(info, _)| info.clone()));
        }
    }

    /// Takes up the orders that the table gives to its levels. `directions` are the monotone constraints.
    ///
    /// Trees refer to levels by position, so an earlier model's order can only grow at its end.
    pub fn learn_orders(&mut self, table: &Features, directions: &[i8], cluster: &Cluster) -> Result<()> {
        let sources = self.find(table)?;
        for ((info, source), &direction) in self.features.iter_mut().zip(sources).zip(directions) {
            if info.column_kind() != FeatureKind::Category {
                continue;
            }
            let mine = source.order.filter(|order| order.is_ranked || direction != 0);
            // A worker without values may not know the order. The others must agree on it.
            let says_nothing = mine.is_none() && !cluster.is_local() && !source.column.has_value();
            let mine = if says_nothing { Vec::new() } else { vec![mine.map(|order| order.levels.clone())] };
            let mut orders = gather_values(cluster, mine)?.concat();
            orders.dedup();
            if let [Some(levels)] = &mut orders[..]
                && levels.len() < MAX_BINS
                && (info.levels.is_empty() || (info.ordered && levels.starts_with(&info.levels)))
            {
                (info.levels, info.ordered) = (std::mem::take(levels), true);
            }
        }
        Ok(())
    }

    /// Appends the levels that occur in `table` and are not known yet. Past the limit, the rarest are left out,
    /// and so count as missing.
    pub fn learn_levels(&mut self, table: &Features, cluster: &Cluster) -> Result<()> {
        let sources = self.find(table)?;
        for (info, source) in self.features.iter_mut().zip(sources) {
            if info.kind != FeatureKind::Category {
                continue;
            }
            // A worker that has no text here must still take part in the exchange.
            let mine = level_counts(source.column, info.levels_of);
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
            info.ordered &= new.is_empty();
            info.levels.extend(sorted(new.into_iter().map(|(level, _)| level).collect()));
        }
        Ok(())
    }
}

/// As a data frame sorts categories: numbers by value, and else by the alphabet.
fn sorted(mut levels: Vec<String>) -> Vec<String> {
    levels.sort();
    if levels.iter().all(|level| level.parse::<f64>().is_ok()) {
        levels.sort_by_cached_key(|level| level.parse().ok().map(lossmith_base::order_key::to_key));
    }
    levels
}

/// The levels that occur, with the number of rows at each. With `levels_of`, they are values of that kind.
fn level_counts(column: &Column, levels_of: Option<FeatureKind>) -> Vec<(String, usize)> {
    let Some(kind) = levels_of else {
        return column.level_counts().map(|(level, count)| (level.clone(), count)).collect();
    };
    let mut counts: FxHashMap<u64, usize> = FxHashMap::default();
    let mut add = |value: f64, count| {
        if !value.is_nan() {
            *counts.entry((value + 0.0).to_bits()).or_default() += count;
        }
    };
    match column.levels() {
        Some(_) => column
            .level_counts()
            .for_each(|(level, count)| add(spelled_value(level, kind).unwrap_or(f64::NAN), count)),
        None => column.numbers().iter().for_each(|&value| add(value, 1)),
    }
    counts.into_iter().map(|(bits, count)| (f64::from_bits(bits).to_string(), count)).collect()
}
