//! Which of a table's columns a name or a feature means.

use std::collections::HashMap;

use lossmith_base::{Error, Result};
use lossmith_suggest::match_columns;

use crate::{Column, FeatureInfo, FeatureKind, Features, LevelOrder, LevelType, Schema};

/// What a column was before it was set aside.
#[derive(Clone, Debug)]
pub(crate) struct Aside {
    pub name: String,
    /// Its position among the columns that were left at that time.
    pub at: usize,
    kind: FeatureKind,
    order: Option<LevelOrder>,
    level_type: Option<LevelType>,
}

/// A column, and what its table says of it.
pub(crate) struct Source<'t, 'a> {
    pub column: &'t Column<'a>,
    pub kind: Option<FeatureKind>,
    pub order: Option<&'t LevelOrder>,
    pub level_type: Option<LevelType>,
}

impl<'a> Features<'a> {
    /// The table's spelling of a name: the same, or the only one that differs just in case or surrounding spaces.
    pub fn matching(&self, name: &str) -> Option<&str> {
        let names: Vec<&str> = self.all_names().collect();
        match_columns(&[name], &names)[0].map(|at| names[at])
    }

    /// The column that matches this name, or an error that gives `reason` for needing it.
    pub fn require(&self, name: &str, reason: &str) -> Result<&Column<'a>> {
        let found = self.column(name).or_else(|| self.column(self.matching(name)?));
        found.ok_or_else(|| Error::missing_column(name, reason, self.all_names()))
    }

    /// Makes a named column no longer a feature, though the loss can still read it.
    pub fn set_aside(&mut self, name: &str) {
        let at = self.matching(name).and_then(|name| self.position(name));
        if let Some((at, names)) = at.zip(self.names.as_mut()) {
            let (name, kind, order) = (names.remove(at), self.kinds.remove(at), self.orders.remove(at));
            let level_type = (at < self.level_types.len()).then(|| self.level_types.remove(at)).flatten();
            self.extra.push((name.clone(), self.columns.remove(at)));
            self.asides.push(Aside { name, at, kind, order, level_type });
        }
    }

    /// The position of an added column, where those follow the table's own.
    pub(crate) fn extra_position(&self, name: &str) -> Option<usize> {
        Some(self.width() + self.extra.iter().position(|(other, _)| other == name)?)
    }

    /// The column at a position among the table's own and then the added ones.
    pub(crate) fn source(&self, at: usize) -> Source<'_, 'a> {
        let Some(at) = at.checked_sub(self.width()) else {
            return Source {
                column: &self.columns[at],
                kind: Some(self.kinds[at]),
                order: self.orders[at].as_ref(),
                level_type: self.level_types.get(at).copied().flatten(),
            };
        };
        let (name, column) = &self.extra[at];
        let aside = self.asides.iter().find(|aside| aside.name == *name);
        Source {
            column,
            kind: aside.map(|aside| aside.kind),
            order: aside.and_then(|aside| aside.order.as_ref()),
            level_type: aside.and_then(|aside| aside.level_type),
        }
    }
}

impl Schema {
    /// The table's column for each feature: by name where both have names, else by position.
    pub(crate) fn find<'t, 'a>(&self, table: &'t Features<'a>) -> Result<Vec<Source<'t, 'a>>> {
        table.check()?;
        let positions =
            if self.named && table.names.is_some() { self.by_name(table) } else { self.by_position(table) };
        Ok(positions?.into_iter().map(|at| table.source(at)).collect())
    }

    fn by_name(&self, table: &Features) -> Result<Vec<usize>> {
        let (wanted, given): (Vec<&str>, Vec<&str>) = (self.names().collect(), table.all_names().collect());
        let lacks = |name| Error::missing_column(name, "which is a feature of the model", table.all_names());
        wanted
            .iter()
            .zip(match_columns(&wanted, &given))
            .map(|(name, at)| at.ok_or_else(|| lacks(name)))
            .collect()
    }

    fn by_position(&self, table: &Features) -> Result<Vec<usize>> {
        let (wanted, given) = (self.features.len(), table.width());
        // A feature that the loss reads too may have been added to the table by name.
        let added = |info: &FeatureInfo| table.extra_position(&info.name).filter(|_| wanted > given);
        if wanted != given + self.features.iter().filter_map(added).count() {
            return Err(Error::Length {
                expected: wanted,
                found: given,
                message: format!("the data has {given} features, but the model has {wanted}"),
            });
        }
        let mut own = match table.headers.as_ref().or(table.names.as_ref()) {
            Some(headers) => self.column_order(headers)?,
            None => (0..given).collect(),
        }
        .into_iter();
        Ok(self.features.iter().filter_map(|info| added(info).or_else(|| own.next())).collect())
    }

    /// The order in which to take columns that match by position, given what they are headed by.
    ///
    /// The headers of training are followed in any order. Other ones, such as those of a file without its target,
    /// say nothing, unless they show that the columns have been shuffled.
    pub fn column_order(&self, headers: &[impl AsRef<str>]) -> Result<Vec<usize>> {
        let given: Vec<&str> = headers.iter().map(AsRef::as_ref).collect();
        let own: Vec<&str> = if self.named {
            self.names().collect()
        } else {
            self.headers.iter().map(String::as_str).collect()
        };
        let as_given = Ok((0..given.len()).collect());
        if own == given {
            return as_given;
        }
        let is_permutation = |positions: &[usize]| {
            let mut sorted = positions.to_vec();
            sorted.sort_unstable();
            sorted.into_iter().eq(0..given.len())
        };
        let is_shuffled = if own.is_empty() {
            let number = |header: &&str| header.strip_prefix('f').unwrap_or(header).parse().ok();
            let numbers: Vec<usize> = given.iter().map_while(number).collect();
            is_permutation(&numbers) && !numbers.is_sorted()
        } else {
            let positions: HashMap<&str, usize> = given.iter().copied().zip(0..).collect();
            let shared: Vec<usize> = own.iter().filter_map(|header| positions.get(header).copied()).collect();
            if is_permutation(&shared) {
                return Ok(shared);
            }
            !shared.is_sorted()
        };
        if !is_shuffled {
            return as_given;
        }
        Err(Error::Data(format!(
            "the model takes its features by position, but the columns are numbered out of order, from {}. Put \
             them in the order of training; if they are in it, pass them as an array",
            given[..given.len().min(5)].join(", ")
        )))
    }
}
