//! Finds the classes among a table's labels, and each row's class.

use std::collections::BTreeSet;

use lossmith_base::{Cluster, Error, Result};
use lossmith_losses::Loss;

use crate::gather::gather_values;
use crate::{Classes, Column, MAX_CLASSES};

impl Classes {
    /// The classes, if `loss` on these labels is classification. Several labels have none: each is 0 or 1 as it stands.
    pub fn for_loss(loss: &Loss, labels: &[Column], asked: bool, cluster: &Cluster) -> Result<Option<Self>> {
        let text = any_text(labels, cluster)?;
        if !(asked || text || loss.is_classification() || loss.needs_classes()) {
            return Ok(None);
        }
        let [label] = labels else {
            if !text && !loss.needs_classes() {
                return Ok(None);
            }
            return Err(Error::Length {
                expected: 1,
                found: labels.len(),
                message: format!(
                    "classes need one label a row, but there are {}. Several labels must each be 0 or 1, under a loss \
                     such as `multi_logistic`",
                    labels.len()
                ),
            });
        };
        if loss.takes_fractions() && !asked && !text {
            let numbers = label.numbers();
            let any = |test: fn(&f64) -> bool| f64::from(numbers.iter().any(test));
            let mut found = [any(|y| *y > 0.0 && *y < 1.0), any(|y| y.abs() > 1.0 && y.fract() == 0.0)];
            cluster.max(&mut found)?;
            if found == [1.0, 0.0] {
                return Ok(None);
            }
        }
        Self::find(label, cluster).map(Some)
    }

    /// The distinct labels on all workers. Missing ones are left for [`Classes::encode`] to name.
    pub(crate) fn find(label: &Column, cluster: &Cluster) -> Result<Self> {
        if let Column::LargeIntegers { .. } = label {
            return Err(Error::ColumnKind {
                column: "the label".into(),
                message: "the classes are integers too large to tell apart; give them as text".into(),
            });
        }
        let mut seen: Vec<f64> = Vec::new();
        for value in label.numbers().iter().filter(|value| value.is_finite()) {
            if seen.len() <= MAX_CLASSES
                && let Err(at) = search(&seen, *value)
            {
                seen.insert(at, *value + 0.0);
            }
        }
        let mine = match label.levels() {
            Some(levels) => (Vec::new(), seen.iter().map(|&code| levels[code as usize].clone()).collect()),
            None => (seen, Vec::<String>::new()),
        };
        let (numbers, names): (Vec<_>, Vec<_>) = gather_values(cluster, mine)?.into_iter().unzip();
        let (mut numbers, names) = (numbers.concat(), names.into_iter().flatten().collect::<BTreeSet<_>>());
        numbers.sort_by(f64::total_cmp);
        numbers.dedup();
        let classes = match (numbers.is_empty(), names.is_empty()) {
            (_, true) => Self::Numbers(numbers),
            (true, false) => Self::Text(names.into_iter().collect()),
            (false, false) => {
                return Err(Error::WorkersDiffer(
                    "the labels are text on some workers, and numbers on others".into(),
                ));
            }
        };
        if classes.is_empty() && !label.is_empty() {
            return Err(Error::NoLabels("every label is missing".into()));
        }
        classes.checked()
    }

    /// Text classes as `order` lists them, unless it is empty. A worker without rows may not know the order.
    pub(crate) fn in_order(self, order: &[String], cluster: &Cluster) -> Result<Self> {
        let order =
            gather_values(cluster, order.to_vec())?.into_iter().max_by_key(Vec::len).unwrap_or_default();
        let place = |name: &String| {
            let unlisted = || Error::Data(format!("the class `{name}` is not in the given order of classes"));
            order.iter().position(|other| other == name).ok_or_else(unlisted)
        };
        match self {
            _ if order.is_empty() => Ok(self),
            Self::Numbers(_) => {
                Err(Error::Data("numeric classes are in rising order, and take no other".into()))
            }
            Self::Text(names) => {
                let places = names.iter().map(place).collect::<Result<BTreeSet<_>>>()?;
                Ok(Self::Text(places.into_iter().map(|at| order[at].clone()).collect()))
            }
        }
    }

    /// Refuses a single class, and too many.
    pub(crate) fn checked(self) -> Result<Self> {
        match self.len() {
            1 => Err(Error::OneClass { class: self.name(0).to_string() }),
            count if count > MAX_CLASSES => Err(Error::TooManyClasses { limit: MAX_CLASSES }),
            _ => Ok(self),
        }
    }

    /// Each row's class, or the first row that has none and why.
    pub fn encode(&self, label: &Column) -> Result<Vec<f64>, (usize, String)> {
        let by_text = |text: &str| match self {
            Self::Numbers(values) => search(values, text.parse().ok()?).ok(),
            Self::Text(names) => names.iter().position(|name| name == text),
        };
        let by_level: Option<Vec<_>> =
            label.levels().map(|levels| levels.iter().map(|level| by_text(level)).collect());
        let encode = |(row, &value): (usize, &f64)| {
            if value.is_nan() {
                return Err((row, "the label is missing (NaN)".to_owned()));
            }
            let class = match (&by_level, self) {
                (Some(by_level), _) => by_level[value as usize],
                (None, Self::Numbers(values)) => search(values, value).ok(),
                (None, Self::Text(_)) => by_text(&value.to_string()),
            };
            class.map(|class| class as f64).ok_or_else(|| {
                let text =
                    label.levels().map_or_else(|| value.to_string(), |levels| levels[value as usize].clone());
                (row, format!("the label `{text}` is not one of the training classes"))
            })
        };
        label.numbers().iter().enumerate().map(encode).collect()
    }
}

/// Whether any worker has text labels. One without rows may not know.
pub(crate) fn any_text(labels: &[Column], cluster: &Cluster) -> Result<bool> {
    Ok(cluster.sum_one(labels.iter().any(|label| label.levels().is_some()).into())? > 0.0)
}

/// Adding zero makes -0 the same class as 0.
fn search(sorted: &[f64], value: f64) -> Result<usize, usize> {
    sorted.binary_search_by(|class| class.total_cmp(&(value + 0.0)))
}
