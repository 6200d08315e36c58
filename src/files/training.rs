//! The first file of a fit, which settles the features and their kinds.

use std::path::Path;

use super::convert::{self, Named};
use super::{Error, Layout, Lines, libsvm};
use crate::io::{self, Kind, ReadOptions, Text};
use crate::{Classes, Dataset, Roles};

/// Rows with their labels, and their places in a file.
#[derive(Clone, Debug)]
pub struct Labelled {
    /// The rows.
    pub data: Dataset<'static>,
    /// Where they came from.
    pub lines: Lines,
}

impl Labelled {
    /// A copy of the given rows, which must be in range and rise.
    pub fn take(&self, rows: &[usize]) -> Result<Self, Error> {
        Ok(Self { data: self.data.take(rows)?, lines: self.lines.take(rows) })
    }
}

/// How one dense column was read.
#[derive(Clone, Debug)]
pub struct ColumnSummary {
    /// The column's name.
    pub name: String,
    /// Its kind, or `Ignore` if it has no values and was left out.
    pub kind: Kind,
    /// Its kind, levels and missing values in words.
    pub description: String,
}

/// A table to train on.
#[derive(Clone, Debug)]
pub struct TrainingFile {
    /// The rows.
    pub rows: Labelled,
    /// How to read further files, such as a validation set, in the same way.
    pub layout: Layout,
    /// The dense columns, in file order.
    pub columns: Vec<ColumnSummary>,
    /// The number of features that a libsvm file gave.
    pub sparse_features: usize,
}

impl TrainingFile {
    /// Reads a whole file. Every column without a role is a feature, and a libsvm file needs no roles.
    ///
    /// Labels that are text or booleans are classes. With `classify`, whole numbers also keep their spelling.
    /// Classes that a Parquet file has in an order keep it.
    pub fn read(
        path: impl AsRef<Path>,
        options: &ReadOptions,
        roles: &Roles,
        classify: bool,
    ) -> Result<Self, Error> {
        let (path, mut roles, mut options) = (path.as_ref(), roles.clone(), options.clone());
        let names_target = !roles.targets.is_empty();
        if !names_target {
            roles.targets.push(libsvm::LABEL.into());
            options.optional.push(libsvm::LABEL.into());
        }
        roles.missing.clone_from(&options.missing);
        roles.dropped = options.dropped().cloned().collect();
        options.targets.clone_from(&roles.targets);
        // The booster names a missing column with the reason that it is needed.
        options.optional.extend(roles.columns().skip(roles.targets.len()).map(String::from));
        let mut table = io::read(path, &options)?;
        let (rows, dense, sparse) = (table.n_rows(), table.take_columns(), table.take_sparse());
        let lines = Lines::new(path, table, &dense);
        if !names_target && sparse.is_none() {
            let last = dense.last().map_or("COLUMN", io::Column::name);
            return Err(
                lines.unfit(format!("name the column to predict, as in --target {}", io::shell_word(last)))
            );
        }
        if rows == 0 {
            return Err(lines.unfit("the table has no rows".into()));
        }
        if let Some(sparse) = &sparse {
            let present =
                |name: &str| dense.iter().any(|column| column.name() == name).then(|| name.to_owned());
            roles.group = roles.group.or(present(libsvm::GROUP));
            roles.weight = roles.weight.or(present(libsvm::WEIGHT));
            roles.index_base =
                libsvm::training_base(sparse, &options).map_err(|problem| lines.unfit(problem))?;
        }

        let (mut summaries, mut columns, mut classes, mut class_order) =
            (Vec::new(), Vec::new(), None, Vec::new());
        for column in dense {
            let name = column.name().to_owned();
            // Without a value, a column's kind is a guess that later files should not be held to.
            let is_left_out = column.n_missing() == rows && !roles.columns().any(|role| role == name);
            let kind = if is_left_out { Kind::Ignore } else { column.kind() };
            summaries.push(ColumnSummary { name: name.clone(), kind, description: column.to_string() });
            if roles.targets == [name.as_str()]
                && let Some(text) = named_classes(&column, classify)?
            {
                classes = Some(Classes::Text(text.levels.clone()));
                class_order = column.order().map_or_else(Vec::new, |order| order.levels.clone());
                columns.push(Named::text(name, text));
            } else if !is_left_out {
                columns.push(Named::dense(column));
            }
        }
        let indices = sparse
            .as_ref()
            .map_or_else(Vec::new, |sparse| libsvm::training_indices(sparse, roles.index_base));
        if let Some(sparse) = sparse {
            columns.extend(libsvm::columns(sparse, &indices)?);
        }

        let layout = Layout::of_columns(&columns, &roles, classes.clone());
        let data =
            Dataset::from_table(convert::features(rows, columns)?, &roles).map_err(|e| lines.locate(e))?;
        let rows = Labelled { data: data.with_classes(classes).with_class_order(class_order), lines };
        Ok(Self { rows, layout, columns: summaries, sparse_features: indices.len() })
    }
}

/// The target as text, if it holds classes that plain numbers would not give back, such as `yes`, `+1` or `007`.
fn named_classes(target: &io::Column, classify: bool) -> Result<Option<Text>, Error> {
    let is_whole = |numbers: &[f64]| numbers.iter().all(|number| number.is_nan() || number.fract() == 0.0);
    if matches!(target.kind(), Kind::Text | Kind::Boolean) {
        return Ok(Some(target.classes()?));
    }
    if !(classify && target.numbers().is_some_and(is_whole)) {
        return Ok(None);
    }
    let is_plain = |name: &String| name.parse::<f64>().is_ok_and(|number| number.to_string() == *name);
    Ok(Some(target.classes()?).filter(|classes| !classes.levels.iter().all(is_plain)))
}
