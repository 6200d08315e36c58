//! Reads a file to match a model, or the file that a model is about to be trained on.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::convert::{self, Named};
use super::libsvm::{self, Numbering};
use super::{Error, Labelled, Lines};
use crate::io::{Kind, MARKERS, ReadOptions, Reader, Sparse, Table};
use crate::{Classes, Column, Dataset, Features, Model, Roles};

/// The columns that a file must have, and their kinds. Their order is free, and other columns are ignored.
#[derive(Clone, Debug)]
pub struct Layout {
    pub(super) features: Vec<(String, Kind)>,
    /// False for a model that was trained on an array. A file without `f0`, `f1`, … then matches by position.
    pub(super) named: bool,
    pub(super) roles: Roles,
    /// The usual spellings of a missing value, such as `NA`, that the model knows as a level or a class.
    not_missing: Vec<String>,
    classes: Option<Classes>,
    uses_offset: bool,
    uses_first_feature: bool,
    /// Whether the model learned from a file's durations as the integers that store them.
    raw_durations: bool,
    /// Whether a prediction depends on other rows, which may be anywhere in the file.
    reads_groups: bool,
    /// The columns that prediction reads besides the features, and those that scoring reads.
    prediction_columns: Vec<String>,
    pub(super) scoring_columns: Vec<String>,
}

/// Consecutive rows to predict.
#[derive(Clone, Debug)]
pub struct Batch {
    /// The rows, with their offset and the columns that prediction reads.
    pub features: Features<'static>,
    /// Where they came from.
    pub lines: Lines,
}

/// A table on its way to becoming a [`Batch`].
pub(super) struct Parts {
    pub rows: usize,
    pub columns: Vec<Named>,
    /// With the model's indices.
    pub sparse: Option<Sparse>,
    pub lines: Lines,
}

impl Layout {
    /// What a model needs.
    pub fn of(model: &Model) -> Self {
        let features = model.schema().features.iter();
        let classes = if let Some(Classes::Text(names)) = model.classes() { &names[..] } else { &[] };
        let levels = features.clone().flat_map(|info| &info.levels).chain(classes);
        Self {
            features: features
                .map(|info| (info.name.clone(), convert::file_kind(info.column_kind())))
                .collect(),
            named: model.schema().named,
            roles: model.roles().clone(),
            not_missing: levels.filter(|level| MARKERS.contains(&level.as_str())).cloned().collect(),
            classes: model.classes().cloned(),
            uses_offset: model.uses_offset(),
            uses_first_feature: model.terms().iter().any(|term| {
                term.as_tree().is_none_or(|tree| tree.branches().any(|branch| branch.feature == 0))
            }),
            raw_durations: !model.schema().durations_in_seconds && !model.roles().targets.is_empty(),
            reads_groups: model.link().reads_groups(),
            prediction_columns: (model.link().columns().iter())
                .map(|&at| model.program().data_column(at).to_owned())
                .collect(),
            scoring_columns: model.loss().columns().to_vec(),
        }
    }

    pub(super) fn of_columns(columns: &[Named], roles: &Roles, classes: Option<Classes>) -> Self {
        let features = columns.iter().filter(|column| !roles.columns().any(|name| name == column.name));
        Self {
            features: features.map(|column| (column.name.clone(), convert::file_kind(column.kind))).collect(),
            named: true,
            roles: roles.clone(),
            not_missing: Vec::new(),
            classes,
            uses_offset: !roles.offsets.is_empty(),
            uses_first_feature: true,
            raw_durations: false,
            reads_groups: false,
            prediction_columns: Vec::new(),
            scoring_columns: Vec::new(),
        }
    }

    /// The names of the target, weight, offset and group.
    pub fn roles(&self) -> &Roles {
        &self.roles
    }

    /// Takes each role that `roles` names from there, and keeps the others.
    #[must_use]
    pub fn with_roles(self, roles: &Roles) -> Self {
        let (given, own) = (roles.clone(), self.roles.clone());
        let either = |given: Vec<String>, own| if given.is_empty() { own } else { given };
        let mut roles = Roles {
            targets: either(given.targets, own.targets),
            weight: given.weight.or(own.weight),
            offsets: either(given.offsets, own.offsets),
            group: given.group.or(own.group),
            ..own
        };
        // A column that has lost its role has not become a feature.
        let displaced = self.roles.columns().filter(|&name| !roles.columns().any(|kept| kept == name));
        let displaced: Vec<String> = displaced.map(String::from).collect();
        roles.dropped.extend(displaced);
        Self { roles, ..self }
    }

    /// Has [`Layout::read`] also read these columns, as for a metric or another loss.
    #[must_use]
    pub fn with_columns(mut self, names: impl IntoIterator<Item = String>) -> Self {
        self.scoring_columns.extend(names);
        self
    }

    /// Reads a whole file with its labels. Where it lacks the weight's column, its rows count alike.
    pub fn read(&self, path: impl AsRef<Path>, options: &ReadOptions) -> Result<Labelled, Error> {
        labelled(self.read_whole(path, options)?)
    }

    /// Reads a whole file that may lack labels, and says which roles to pick out of it.
    pub fn read_whole(&self, path: impl AsRef<Path>, options: &ReadOptions) -> Result<(Batch, Roles), Error> {
        let table = crate::io::read(&path, &self.labelled_options(options))?;
        let mut index_base = options.index_base;
        self.convert_whole(self.parts(path.as_ref(), table, &mut index_base)?)
    }

    /// Reads the rows to predict, batch by batch in constant memory. There is at least one batch, and only one
    /// if the loss's `predict` reads groups.
    pub fn batches<'a>(
        &'a self,
        path: &'a Path,
        options: &ReadOptions,
    ) -> Result<impl Iterator<Item = Result<Batch, Error>> + use<'a>, Error> {
        let reader = Reader::open(path, &self.options(options, &[], &self.prediction_columns))?;
        let mut index_base = options.index_base;
        let (whole, parts) =
            if self.reads_groups { (Some(reader.read_all()), None) } else { (None, Some(reader)) };
        Ok(whole.into_iter().chain(parts.into_iter().flatten()).map(move |table| {
            let Batch { features, lines } =
                self.convert(self.parts(path, table?, &mut index_base)?, &self.roles)?;
            Ok(Batch { features: self.roles.assign(features).map_err(|error| lines.locate(error))?, lines })
        }))
    }

    /// The targets, or else the name that a libsvm file's has.
    fn targets(&self) -> Vec<String> {
        if self.roles.targets.is_empty() { vec![libsvm::LABEL.into()] } else { self.roles.targets.clone() }
    }

    pub(super) fn labelled_options(&self, options: &ReadOptions) -> ReadOptions {
        self.options(options, &self.targets(), &self.scoring_columns)
    }

    /// The caller's options, narrowed to the columns that are needed. `targets` is empty for prediction.
    fn options(&self, options: &ReadOptions, targets: &[String], columns: &[String]) -> ReadOptions {
        let mut options = options.clone();
        options.raw_durations |= self.raw_durations;
        options.missing.extend_from_slice(&self.roles.missing);
        options.not_missing.extend_from_slice(&self.not_missing);
        // The booster names a missing column with the reason that it is needed, so here these are optional.
        options.optional.extend(columns.iter().chain(targets).cloned());
        options.optional.extend(self.roles.offset_columns().map(String::from));
        if !targets.is_empty() || columns.iter().any(|name| name == "group") {
            options.optional.extend(self.roles.weight.iter().chain(&self.roles.group).cloned());
            options.optional.push(libsvm::GROUP.into());
        }
        let names = self.features.iter().map(|(name, _)| name.clone());
        if self.named {
            options.keep.get_or_insert_default().extend(names);
        } else {
            options.optional.extend(names);
        }
        let classes = targets.iter().filter(|_| matches!(self.classes, Some(Classes::Text(_))));
        for (name, kind) in
            self.features.iter().cloned().chain(classes.map(|name| (name.clone(), Kind::Text)))
        {
            options.kinds.entry(name).or_insert(kind);
        }
        options
    }

    /// Takes a table apart. `index_base` is that of a libsvm file, as far as its earlier rows have shown it.
    pub(super) fn parts(
        &self,
        path: &Path,
        mut table: Table,
        index_base: &mut Option<u32>,
    ) -> Result<Parts, Error> {
        let (rows, mut sparse) = (table.n_rows(), table.take_sparse());
        let columns = table.take_columns();
        let lines = Lines::new(path, table, &columns);
        let columns = columns.into_iter().map(Named::dense).collect();
        let own_base = if self.named { self.roles.index_base } else { Some(0) };
        if let Some((sparse, base)) = sparse.as_mut().zip(own_base) {
            let last = self.features.iter().filter_map(|(name, _)| Sparse::index(name)).max();
            let features = last.map_or(0, |last| (last as usize + 1).saturating_sub(base as usize));
            let numbering =
                Numbering { base, features, is_array: !self.named, uses_first: self.uses_first_feature };
            numbering.renumber(sparse, index_base).map_err(|problem| lines.unfit(problem))?;
        }
        Ok(Parts { rows, columns, sparse, lines })
    }

    /// The rows, and those of the roles that they have columns for.
    pub(super) fn convert_whole(&self, parts: Parts) -> Result<(Batch, Roles), Error> {
        let (mut roles, is_sparse) = (self.roles.clone(), parts.sparse.is_some());
        let present = |name: &String| parts.columns.iter().any(|column| column.name == *name);
        roles.weight = roles.weight.or(is_sparse.then(|| libsvm::WEIGHT.into())).filter(present);
        roles.group = roles.group.or(is_sparse.then(|| libsvm::GROUP.into())).filter(present);
        let targets = self.targets();
        let batch = self.convert(parts, &Roles { targets: targets.clone(), ..roles.clone() })?;
        Ok((batch, if is_sparse { Roles { targets, ..roles } } else { roles }))
    }

    fn convert(
        &self,
        Parts { rows, mut columns, sparse, lines }: Parts,
        roles: &Roles,
    ) -> Result<Batch, Error> {
        if self.uses_offset && roles.offsets.is_empty() {
            return Err(
                lines.unfit("the model was trained with an offset; name its column with --offset".into())
            );
        }
        let is_sparse = sparse.is_some();
        if let Some(sparse) = sparse {
            let indices: Vec<u32> =
                self.features.iter().filter_map(|(name, _)| Sparse::index(name)).collect();
            columns.extend(libsvm::columns(sparse, &indices)?);
        }
        if let Some(Classes::Text(classes)) = &self.classes {
            let targets = columns.iter_mut().filter(|column| roles.targets.contains(&column.name));
            targets.for_each(|target| respell(&mut target.column, classes));
        }
        if self.named {
            return Ok(Batch { features: convert::features(rows, columns)?, lines });
        }

        // The booster will match by position, so all that is no feature is set aside.
        let own: HashMap<&String, usize> = self.features.iter().map(|(name, _)| name).zip(0..).collect();
        let given: HashSet<&String> = columns.iter().map(|column| &column.name).collect();
        let by_name = is_sparse || own.keys().all(|name| given.contains(name));
        let is_feature = |column: &Named| match by_name {
            true => own.contains_key(&column.name),
            false => {
                !roles.columns().any(|name| name == column.name)
                    && !self.scoring_columns.contains(&column.name)
            }
        };
        let (mut columns, others): (Vec<_>, Vec<_>) = columns.into_iter().partition(is_feature);
        let also_features = others.iter().filter(|column| own.contains_key(&column.name)).count();
        if by_name {
            columns.sort_by_key(|column| own[&column.name]);
        } else if columns.len() + also_features != own.len() {
            return Err(lines.unfit(format!(
                "the model's {} features have no names, so they match by position, but the file has {} columns; \
                 leave the others out with --drop",
                own.len(),
                columns.len()
            )));
        }
        let add = |features: Features<'static>, other: Named| features.with_column(other.name, other.column);
        Ok(Batch { features: others.into_iter().fold(convert::features(rows, columns)?, add), lines })
    }
}

pub(super) fn labelled((Batch { features, lines }, roles): (Batch, Roles)) -> Result<Labelled, Error> {
    if roles.targets.is_empty() {
        return Err(lines.unfit("the model does not know its target's name; pass --target COLUMN".into()));
    }
    let data = Dataset::from_table(features, &roles).map_err(|error| lines.locate(error))?;
    Ok(Labelled { data, lines })
}

/// Gives labels the spelling of the class with the same value, so that `TRUE` is `true` and `1` is `+1`.
fn respell(labels: &mut Column, classes: &[String]) {
    let Column::Text { levels, .. } = labels else { return };
    for level in levels.to_mut().iter_mut().filter(|level| !classes.contains(level)) {
        let value = crate::io::label_value(level);
        if let Some(class) =
            classes.iter().find(|class| value.is_some() && crate::io::label_value(class) == value)
        {
            level.clone_from(class);
        }
    }
}
