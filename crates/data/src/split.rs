//! Divides a table's rows into those to train on and those to test on.

use std::collections::HashMap;
use std::fmt;
use std::str::FromStr;

use lossmith_autodiff::Node;
use lossmith_base::random::Key;
use lossmith_base::{Error, Result};
use lossmith_losses::{Loss, Shape, Source};
use serde::{Deserialize, Serialize};

use crate::loss_columns::shared_group_ids;
use crate::{Classes, Column, Dataset, Shard};

/// Which rows are held out together.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Splitting {
    /// Rows at random.
    Shuffled,
    /// Rows at random, with each class in the same proportion on both sides.
    Stratified,
    /// Whole groups of the column `group`, at random.
    Grouped,
    /// Whole groups of this column, at random.
    GroupedBy(String),
    /// The later rows, by this column or else by their order. Rows with one time stay together.
    Time(Option<String>),
    /// These folds, however many are asked for. A hold-out is the first.
    Given(Vec<Fold>),
}

/// One division of a table. Both lists rise.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fold {
    /// The rows to train on.
    pub train: Vec<usize>,
    /// The rows to test on.
    pub test: Vec<usize>,
}

impl Fold {
    /// Refuses rows that the table lacks, and any that would be counted twice.
    fn check(&self, rows: usize) -> Result<(), String> {
        for (list, purpose) in [(&self.train, "train"), (&self.test, "test")] {
            let last = list.last().ok_or_else(|| format!("has no rows to {purpose} on"))?;
            if let Some(pair) = list.windows(2).find(|pair| pair[0] >= pair[1]) {
                return Err(format!("lists row {} twice, or out of order, to {purpose} on", pair[1]));
            }
            if *last >= rows {
                return Err(format!("lists row {last}, but the data has {rows} rows"));
            }
        }
        match self.test.iter().find(|row| self.train.binary_search(row).is_ok()) {
            Some(row) => Err(format!("both trains and tests on row {row}")),
            None => Ok(()),
        }
    }
}

impl Splitting {
    /// Whole groups if the table has any or the loss's `predict` reads any, else stratified if it has classes, else shuffled.
    pub fn suited_to(data: &Dataset, loss: &Loss) -> Self {
        let is_group = |name: &String| name == "group";
        if data.features.extra.iter().map(|(name, _)| name).chain(loss.columns().iter()).any(is_group) {
            Self::Grouped
        } else if let Some(column) = predicted_groups(data, loss) {
            Self::GroupedBy(column)
        } else if data.classes.is_some() {
            Self::Stratified
        } else {
            Self::Shuffled
        }
    }

    /// Holds out about this share of the rows.
    pub fn holdout(&self, data: &Dataset, share: f64, seed: u64) -> Result<Fold> {
        if let Self::Given(folds) = self {
            return Ok(checked(folds, data)?[0].clone());
        }
        if !(share > 0.0 && share < 1.0) {
            return Err(Error::Split(format!("the share to hold out must be between 0 and 1, not {share}")));
        }
        let parts = self.parts(data, &[1.0 - share, share], seed)?;
        Ok(Fold { train: rows_where(&parts, |part| part == 0), test: rows_where(&parts, |part| part == 1) })
    }

    /// Folds that test on every row once. In time order, the rows form one part more than there are folds, and
    /// each fold tests on one part and trains on all before it.
    pub fn folds(&self, data: &Dataset, count: usize, seed: u64) -> Result<Vec<Fold>> {
        if let Self::Given(folds) = self {
            return Ok(checked(folds, data)?.to_vec());
        }
        if !(2..=data.rows().min(MAX_FOLDS)).contains(&count) {
            let rows = data.rows();
            return Err(Error::Split(format!(
                "there must be 2 to {MAX_FOLDS} folds, and a row for each: {count} folds, {rows} rows"
            )));
        }
        let first = usize::from(matches!(self, Self::Time(_)));
        let parts = self.parts(data, &vec![1.0 / (first + count) as f64; first + count], seed)?;
        let fold = |tested: usize| Fold {
            train: rows_where(&parts, |part| if first == 0 { part != tested } else { part < tested }),
            test: rows_where(&parts, |part| part == tested),
        };
        Ok((first..first + count).map(fold).collect())
    }

    /// One worker's part of a holdout of about this share of a cluster's rows. Either side may be empty here.
    /// It does not depend on which worker holds which rows.
    pub fn holdout_of_shard(&self, data: &Dataset, shard: &Shard, share: f64, seed: u64) -> Result<Fold> {
        let numbers = || (0..shard.rows).map(|row| shard.number_of(row) as f64).collect::<Vec<f64>>();
        let by_lot = |ids: &[f64]| {
            ids.iter().map(|id| usize::from(Key(seed).with(id.to_bits()).uniform() < share)).collect()
        };
        let parts: Vec<usize> = match self {
            Self::Grouped | Self::GroupedBy(_) => {
                by_lot(&shared_group_ids(self.groups(data)?, self.group_name())?)
            }
            Self::Time(column) => {
                let time = if column.is_some() { times(data, column.as_deref())? } else { numbers() };
                let sample: Vec<f64> = shard.sample(TIME_SAMPLE).into_iter().map(|row| time[row]).collect();
                let mut sample = shard.cluster.gather(&sample)?.concat();
                sample.sort_by(f64::total_cmp);
                let first =
                    sample.get(((1.0 - share) * sample.len() as f64) as usize).unwrap_or(&f64::INFINITY);
                time.iter().map(|time| usize::from(time >= first)).collect()
            }
            _ => by_lot(&numbers()),
        };
        Ok(Fold { train: rows_where(&parts, |part| part == 0), test: rows_where(&parts, |part| part == 1) })
    }

    fn group_name(&self) -> &str {
        if let Self::GroupedBy(column) = self { column } else { "group" }
    }

    fn groups<'d>(&self, data: &'d Dataset) -> Result<&'d Column<'d>> {
        data.features.require(self.group_name(), "which a grouped split needs")
    }

    /// Each row's part. No part is empty.
    fn parts(&self, data: &Dataset, shares: &[f64], seed: u64) -> Result<Vec<usize>> {
        data.check()?;
        let lot = |number: usize| Key(seed).with(number as u64);
        let mut order: Vec<usize> = (0..data.rows()).collect();
        let mut parts = vec![0; order.len()];
        let mut assign = |units: Vec<&[usize]>, chosen: Vec<usize>, what: &str| {
            if units.len() < shares.len() {
                let (found, wanted) = (units.len(), shares.len());
                return Err(Error::Split(format!("{found} {what} cannot be divided into {wanted} parts")));
            }
            units.iter().zip(chosen).for_each(|(rows, part)| rows.iter().for_each(|&row| parts[row] = part));
            Ok(())
        };
        match self {
            Self::Shuffled | Self::Stratified => {
                let stratum =
                    if *self == Self::Stratified { numbered(&data.labels[0]) } else { vec![0; order.len()] };
                order.sort_by_cached_key(|&row| (stratum[row], lot(row)));
                assign(order.chunks(1).collect(), deal(&vec![1; order.len()], shares), "row(s)")?;
            }
            Self::Grouped | Self::GroupedBy(_) => {
                let group = numbered(self.groups(data)?);
                order.sort_by_cached_key(|&row| lot(group[row]));
                let units: Vec<_> = order.chunk_by(|&a, &b| group[a] == group[b]).collect();
                let chosen = deal(&sizes(&units), shares);
                assign(units, chosen, "group(s)")?;
            }
            Self::Time(column) => {
                let time = times(data, column.as_deref())?;
                order.sort_by(|&a, &b| time[a].total_cmp(&time[b]));
                let units: Vec<_> = order.chunk_by(|&a, &b| time[a] == time[b]).collect();
                let chosen = cut(&sizes(&units), shares);
                assign(units, chosen, "distinct time(s)")?;
            }
            Self::Given(_) => unreachable!("given folds are not made of parts"),
        }
        Ok(parts)
    }
}

/// The rows from which workers find the time at which their holdout begins.
const TIME_SAMPLE: usize = 10_000;
/// Every fold lists all rows, so their number is bounded.
const MAX_FOLDS: usize = 1000;

/// The column that the loss's `predict` groups rows by. Of several, as with nests within markets, the coarsest.
fn predicted_groups(data: &Dataset, loss: &Loss) -> Option<String> {
    loss.columns().first()?;
    let program = loss
        .program(Shape { labels: data.labels.len(), classes: data.classes.as_ref().map(Classes::len) })
        .ok()?;
    let columns = program.predicted_aggregates().into_iter().filter_map(|index| {
        let Node::Input(number) = program.graph.node(program.aggregates[index].by?) else { return None };
        let Source::Column(at) = program.sources[number as usize] else { return None };
        Some(program.data_column(at))
    });
    let groups =
        |name: &&str| data.features.require(name, "").ok().map(|ids| numbered(ids).into_iter().max());
    columns.min_by_key(groups).map(str::to_owned)
}

fn checked<'f>(folds: &'f [Fold], data: &Dataset) -> Result<&'f [Fold]> {
    for (at, fold) in folds.iter().enumerate() {
        fold.check(data.rows()).map_err(|problem| Error::Split(format!("fold {at} {problem}")))?;
    }
    if folds.is_empty() { Err(Error::Split("no folds were given".into())) } else { Ok(folds) }
}

fn rows_where(parts: &[usize], holds: impl Fn(usize) -> bool) -> Vec<usize> {
    (0..parts.len()).filter(|&row| holds(parts[row])).collect()
}

fn sizes(units: &[&[usize]]) -> Vec<usize> {
    units.iter().map(|rows| rows.len()).collect()
}

/// Numbers the distinct values as they first occur, so that their spelling and kind do not change a split.
fn numbered(column: &Column) -> Vec<usize> {
    let mut known = HashMap::new();
    let number = |value: &f64| {
        let next = known.len();
        *known.entry((value + 0.0).to_bits()).or_insert(next)
    };
    column.identities().iter().map(number).collect()
}

fn times(data: &Dataset, column: Option<&str>) -> Result<Vec<f64>> {
    let Some(name) = column else { return Ok((0..data.rows()).map(|row| row as f64).collect()) };
    let column = data.features.require(name, "which gives the order in time")?;
    if column.levels().is_some() {
        return Err(Error::ColumnKind {
            column: name.to_owned(),
            message: format!(
                "column `{name}` gives the order in time, so it must hold dates or numbers, not text"
            ),
        });
    }
    let times = column.numbers().into_owned();
    match times.iter().position(|time| time.is_nan()) {
        Some(row) => {
            Err(Error::Row { table: "data".into(), row, problem: format!("its time, `{name}`, is missing") })
        }
        None => Ok(times),
    }
}

/// Gives each unit in turn to the part that is furthest below its share, so that any run of units is spread
/// evenly. The last units go to parts that are still empty.
fn deal(sizes: &[usize], shares: &[f64]) -> Vec<usize> {
    let (mut held, mut dealt, mut empty) = (vec![0; shares.len()], 0, shares.len());
    let choose = |(at, &size): (usize, &usize)| {
        dealt += size;
        let surplus = |part: &usize| held[*part] as f64 - shares[*part] * dealt as f64;
        let open = (0..shares.len()).filter(|&part| held[part] == 0 || sizes.len() - at > empty);
        let part = open.min_by(|a, b| surplus(a).total_cmp(&surplus(b))).unwrap_or(0);
        empty -= usize::from(held[part] == 0);
        held[part] += size;
        part
    };
    sizes.iter().enumerate().map(choose).collect()
}

/// Cuts the units, in their order, into parts of about these shares and at least one unit.
fn cut(sizes: &[usize], shares: &[f64]) -> Vec<usize> {
    let total = sizes.iter().sum::<usize>() as f64;
    let (mut part, mut end, mut before) = (0, shares[0], 0);
    let choose = |(at, &size): (usize, &usize)| {
        let later_parts = shares.len() - 1 - part;
        let is_past = before as f64 + size as f64 / 2.0 > end * total;
        if at > 0 && later_parts > 0 && (is_past || sizes.len() - at <= later_parts) {
            part += 1;
            end += shares[part];
        }
        before += size;
        part
    };
    sizes.iter().enumerate().map(choose).collect()
}

impl FromStr for Splitting {
    type Err = Error;

    /// `shuffled`, `stratified`, `grouped`, `grouped=COLUMN`, `time` or `time=COLUMN`.
    fn from_str(text: &str) -> Result<Self> {
        match (text, text.split_once('=')) {
            ("shuffled", _) => Ok(Self::Shuffled),
            ("stratified", _) => Ok(Self::Stratified),
            ("grouped", _) => Ok(Self::Grouped),
            ("time", _) => Ok(Self::Time(None)),
            (_, Some(("grouped", column))) => Ok(Self::GroupedBy(column.into())),
            (_, Some(("time", column))) => Ok(Self::Time(Some(column.into()))),
            _ => Err(Error::Split(format!(
                "the split `{text}` is none of shuffled, stratified, grouped, grouped=COLUMN, time, time=COLUMN"
            ))),
        }
    }
}

impl TryFrom<String> for Splitting {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Splitting> for String {
    fn from(splitting: Splitting) -> Self {
        splitting.to_string()
    }
}

impl fmt::Display for Splitting {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Shuffled => out.write_str("shuffled"),
            Self::Stratified => out.write_str("stratified"),
            Self::Grouped => out.write_str("grouped"),
            Self::GroupedBy(column) => write!(out, "grouped={column}"),
            Self::Time(None) => out.write_str("time"),
            Self::Time(Some(column)) => write!(out, "time={column}"),
            Self::Given(_) => out.write_str("given"),
        }
    }
}
