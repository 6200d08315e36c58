//! The reader's columns as the booster's, without copying the dense ones.

use crate::io::{self, Kind, Spilled, Text, Values};
use crate::{Column, ExternalColumn, FeatureKind, Features, LevelOrder, NumberSource};

const KINDS: [(Kind, FeatureKind); 4] = [
    (Kind::Number, FeatureKind::Number),
    (Kind::Text, FeatureKind::Category),
    (Kind::Boolean, FeatureKind::Boolean),
    (Kind::Date, FeatureKind::Time),
];

pub fn file_kind(kind: FeatureKind) -> Kind {
    KINDS.iter().find(|pair| pair.1 == kind).map_or(Kind::Number, |pair| pair.0)
}

/// One column, on its way into [`Features`].
pub struct Named {
    pub name: String,
    pub kind: FeatureKind,
    pub column: Column<'static>,
    pub order: Option<LevelOrder>,
}

#[derive(Debug)]
struct SpilledSource(Spilled);

impl NumberSource for SpilledSource {
    fn read(&self, first: usize, out: &mut [f64]) {
        self.0.read(first, out);
    }
}

impl Named {
    pub fn dense(column: io::Column) -> Self {
        let name = column.name().to_owned();
        let kind =
            KINDS.iter().find(|pair| pair.0 == column.kind()).map_or(FeatureKind::Number, |pair| pair.1);
        let order = column.order().map(|order| match order.is_ranked {
            true => LevelOrder::ranked(&order.levels),
            false => LevelOrder::listed(&order.levels),
        });
        if let Some(spilled) = column.spilled() {
            let column =
                Column::External(ExternalColumn::new(SpilledSource(spilled.clone()), spilled.n_rows()));
            return Self { name, kind, column, order };
        }
        match column.into_values() {
            Values::Numbers(numbers) => Self { name, kind, column: numbers.into(), order },
            Values::Text(text) => Self { order, ..Self::text(name, text) },
        }
    }

    pub fn text(name: String, Text { codes, levels }: Text) -> Self {
        Self {
            name,
            kind: FeatureKind::Category,
            column: Column::Text { codes: codes.into(), levels: levels.into() },
            order: None,
        }
    }
}

pub fn features(rows: usize, columns: Vec<Named>) -> crate::Result<Features<'static>> {
    let (names, kinds): (Vec<_>, Vec<_>) =
        columns.iter().map(|named| (named.name.clone(), named.kind)).unzip();
    let (columns, orders): (_, Vec<_>) = columns.into_iter().map(|named| (named.column, named.order)).unzip();
    let features = Features::from_columns(rows, columns).with_names(names).with_kinds(kinds);
    let mut orders = orders.into_iter().enumerate().filter_map(|(at, order)| Some((at, order?)));
    orders.try_fold(features, |features, (at, order)| features.with_level_order(at, order))
}
