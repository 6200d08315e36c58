//! The file for further rounds of a model, which may have more columns than the first.

use std::collections::HashSet;
use std::path::Path;

use super::layout::labelled;
use super::{Error, Labelled, Layout, convert, libsvm};
use crate::io::{Kind, ReadOptions, Reader, Sparse};

impl Layout {
    /// As [`Layout::read`], but each further column that has values is a new feature, unless it was dropped from the
    /// first file. Returns their names, and from now on expects them in every file.
    pub fn read_and_extend(
        &mut self,
        path: impl AsRef<Path>,
        given: &ReadOptions,
    ) -> Result<(Labelled, Vec<String>), Error> {
        if !self.named {
            return Ok((self.read(path, given)?, Vec::new()));
        }
        let mut options = ReadOptions { keep: None, ..self.labelled_options(given) };
        let mut known: HashSet<String> = self.roles.columns().map(String::from).collect();
        known.extend(self.features.iter().map(|(name, _)| name).chain(&self.scoring_columns).cloned());
        let dropped = &mut self.roles.dropped;
        dropped.extend(given.dropped().cloned());
        dropped.retain(|name| !known.contains(name));
        dropped.sort();
        dropped.dedup();
        options.drop.extend_from_slice(dropped);
        options.optional.extend_from_slice(dropped);

        let table = Reader::open(&path, &options)?.read_all()?;
        let mut parts = self.parts(path.as_ref(), table, &mut options.index_base)?;
        parts.columns.retain(|column| known.contains(&column.name) || column.column.has_value());
        let mut found: Vec<(String, Kind)> = match &parts.sparse {
            Some(sparse) => {
                let indices = libsvm::training_indices(sparse, self.roles.index_base);
                indices.into_iter().map(|index| (Sparse::name(index as usize), Kind::Number)).collect()
            }
            None => parts
                .columns
                .iter()
                .map(|column| (column.name.clone(), convert::file_kind(column.kind)))
                .collect(),
        };
        found.retain(|(name, _)| !known.contains(name));
        self.features.extend_from_slice(&found);
        Ok((labelled(self.convert_whole(parts)?)?, found.into_iter().map(|(name, _)| name).collect()))
    }
}
