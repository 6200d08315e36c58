use std::collections::HashSet;

use lossmith_base::{Error, Result};
use ndarray::{Array2, ArrayBase, ArrayView2, Axis, Data, Ix2};

use crate::matching::Aside;
use crate::take::Chosen;
use crate::{Cell, Column, FeatureKind, LevelOrder, LevelType};

/// The columns that a model predicts from: an array of any layout, a sparse matrix, or named columns.
///
/// A column that the loss names is handed to the loss, and is then not a feature unless
/// `also_features` lists it.
#[derive(Clone, Debug, Default)]
pub struct Features<'a> {
    pub(crate) rows: usize,
    pub(crate) columns: Vec<Column<'a>>,
    pub(crate) names: Option<Vec<String>>,
    /// What stands in place of names, if anything does.
    pub(crate) headers: Option<Vec<String>>,
    pub(crate) kinds: Vec<FeatureKind>,
    /// Whether the caller gave the kinds. Otherwise a number may stand for anything.
    pub(crate) is_typed: bool,
    pub(crate) orders: Vec<Option<LevelOrder>>,
    /// For each column that is a data frame's categorical, the type of its levels. It may be empty.
    pub(crate) level_types: Vec<Option<LevelType>>,
    /// Columns for the loss, and those that have been set aside.
    pub(crate) extra: Vec<(String, Column<'a>)>,
    pub(crate) asides: Vec<Aside>,
    pub(crate) offset: Vec<Column<'a>>,
}

impl<'a> Features<'a> {
    /// Unnamed columns of `rows` rows each.
    pub fn from_columns(rows: usize, columns: Vec<Column<'a>>) -> Self {
        let kind = |column: &Column| {
            if column.levels().is_some() { FeatureKind::Category } else { FeatureKind::Number }
        };
        let (kinds, orders) = (columns.iter().map(kind).collect(), vec![None; columns.len()]);
        Self { rows, kinds, orders, columns, ..Self::default() }
    }

    /// Named columns, as in a data frame.
    pub fn named<S: Into<String>>(columns: impl IntoIterator<Item = (S, Column<'a>)>) -> Self {
        let (names, columns): (Vec<S>, Vec<Column>) = columns.into_iter().unzip();
        Self::from_columns(columns.first().map_or(0, Column::len), columns).with_names(names)
    }

    /// Names the columns. Prediction then matches them by name, in any order.
    #[must_use]
    pub fn with_names<S: Into<String>>(mut self, names: impl IntoIterator<Item = S>) -> Self {
        self.names = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// Gives unnamed columns the numbers that a data frame knows them by. They still match by position, but
    /// prediction notices the same ones in another order.
    #[must_use]
    pub fn with_headers(self, headers: Vec<String>) -> Self {
        Self { headers: Some(headers), ..self }
    }

    /// Says what each column stands for. A named column of numbers is then not taken for dates.
    #[must_use]
    pub fn with_kinds(self, kinds: Vec<FeatureKind>) -> Self {
        Self { kinds, is_typed: true, ..self }
    }

    /// Adds a column for the loss, such as an exposure.
    #[must_use]
    pub fn with_column(mut self, name: impl Into<String>, column: impl Into<Column<'a>>) -> Self {
        self.extra.push((name.into(), column.into()));
        self
    }

    /// Adds a fixed part of the raw score, such as another model's scores. Call it once for each output.
    #[must_use]
    pub fn with_offset(mut self, offset: impl Into<Column<'a>>) -> Self {
        self.offset.push(offset.into());
        self
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns, without those added for the loss.
    pub fn width(&self) -> usize {
        self.columns.len()
    }

    /// Whether an offset was given.
    pub fn has_offset(&self) -> bool {
        !self.offset.is_empty()
    }

    /// The number of the offset's columns.
    pub fn offset_columns(&self) -> usize {
        self.offset.len()
    }

    /// The columns, without those added for the loss.
    pub fn into_columns(self) -> Vec<Column<'a>> {
        self.columns
    }

    /// The column with this name, whether a feature or added for the loss.
    pub fn column(&self, name: &str) -> Option<&Column<'a>> {
        let extra = self.extra.iter().find(|(other, _)| other == name).map(|(_, column)| column);
        extra.or_else(|| self.columns.get(self.position(name)?))
    }

    /// The same table, borrowed.
    pub fn view(&self) -> Features<'_> {
        self.map(self.rows, Column::view)
    }

    /// A copy of those of these rows that the table has.
    pub fn slice(&self, rows: std::ops::Range<usize>) -> Result<Features<'static>> {
        self.check()?;
        Ok(self.take(&Chosen::new(&(rows.start..rows.end.min(self.rows)).collect::<Vec<_>>())))
    }

    /// A copy of at most `most` rows, spread over the table.
    pub fn sample(&self, most: usize) -> Result<Features<'static>> {
        self.check()?;
        let rows = lossmith_base::random::spread_sample(0, self.rows, self.rows, most.max(1));
        Ok(self.take(&Chosen::new(&rows)))
    }

    /// A copy of the chosen rows.
    pub(crate) fn take(&self, chosen: &Chosen) -> Features<'static> {
        self.map(chosen.rows.len(), |column| chosen.copy(column))
    }

    fn map<'s, 'b>(&'s self, rows: usize, convert: impl Fn(&'s Column<'a>) -> Column<'b>) -> Features<'b> {
        Features {
            rows,
            columns: self.columns.iter().map(&convert).collect(),
            names: self.names.clone(),
            headers: self.headers.clone(),
            kinds: self.kinds.clone(),
            is_typed: self.is_typed,
            orders: self.orders.clone(),
            level_types: self.level_types.clone(),
            asides: self.asides.clone(),
            extra: self.extra.iter().map(|(name, column)| (name.clone(), convert(column))).collect(),
            offset: self.offset.iter().map(&convert).collect(),
        }
    }

    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        self.names.as_ref()?.iter().position(|other| other == name)
    }

    /// The names of the features, and of the loss's columns.
    pub fn all_names(&self) -> impl Iterator<Item = &str> {
        self.names.iter().flatten().chain(self.extra.iter().map(|(name, _)| name)).map(String::as_str)
    }

    /// Refuses columns of unequal length and names that repeat.
    pub fn check(&self) -> Result<()> {
        check_row_limit(self.rows)?;
        let width = self.columns.len();
        let [names, headers] = [&self.names, &self.headers].map(|list| list.as_ref().map_or(width, Vec::len));
        for (what, count) in [("names", names), ("headers", headers), ("kinds", self.kinds.len())] {
            if count != width {
                return Err(Error::Length {
                    expected: width,
                    found: count,
                    message: format!("there are {count} {what} for {width} columns"),
                });
            }
        }
        let mut seen = HashSet::new();
        if let Some(name) = self.names.iter().flatten().find(|name| !seen.insert(*name)) {
            return Err(Error::DuplicateColumn { name: name.clone() });
        }
        for (at, column) in self.columns.iter().enumerate() {
            let name =
                || self.names.as_ref().map_or_else(|| at.to_string(), |names| format!("`{}`", names[at]));
            self.check_len(column, || format!("column {}", name()))?;
        }
        for (name, column) in &self.extra {
            self.check_len(column, || format!("column `{name}`"))?;
        }
        self.offset.iter().try_for_each(|column| self.check_len(column, || "the offset".into()))
    }

    pub(crate) fn check_len(&self, column: &Column, what: impl Fn() -> String) -> Result<()> {
        if column.len() == self.rows {
            return Ok(());
        }
        Err(Error::Length {
            expected: self.rows,
            found: column.len(),
            message: format!("{} has {} rows, but the features have {}", what(), column.len(), self.rows),
        })
    }
}

pub(crate) fn check_row_limit(rows: usize) -> Result<()> {
    let most = i32::MAX as usize;
    if rows <= most {
        Ok(())
    } else {
        Err(Error::TooLarge(format!("{rows} rows are too many: the limit is {most}")))
    }
}

impl<'a, T: Cell> From<ArrayView2<'a, T>> for Features<'a> {
    fn from(array: ArrayView2<'a, T>) -> Self {
        let columns = (0..array.ncols()).map(|at| array.index_axis_move(Axis(1), at).into());
        Self::from_columns(array.nrows(), columns.collect())
    }
}

impl<'a, T: Cell + 'a, S: Data<Elem = T>> From<&'a ArrayBase<S, Ix2, T>> for Features<'a> {
    fn from(array: &'a ArrayBase<S, Ix2, T>) -> Self {
        array.view().into()
    }
}

/// Copies the array, where a borrowed one is read in place.
impl<T: Cell> From<Array2<T>> for Features<'_> {
    fn from(array: Array2<T>) -> Self {
        let columns = array.columns().into_iter().map(|column| column.to_vec().into());
        Self::from_columns(array.nrows(), columns.collect())
    }
}

impl<'a> From<&'a Features<'_>> for Features<'a> {
    fn from(features: &'a Features<'_>) -> Self {
        features.view()
    }
}
