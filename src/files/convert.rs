//! The reader's columns as the booster's, without copying the dense ones.

use std::collections::{BTreeSet, HashMap};

use crate::io::{self, Kind, Sparse, Text, Values};
use crate::{Column, FeatureKind, Features};

/// Beyond this width, as with hashed features, an index that never occurs is no feature.
const MAX_FULL_WIDTH: usize = 1 << 16;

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
}

impl Named {
    pub fn dense(column: io::Column) -> Self {
        let name = column.name().to_owned();
        let kind =
            KINDS.iter().find(|pair| pair.0 == column.kind()).map_or(FeatureKind::Number, |pair| pair.1);
        match column.into_values() {
            Values::Numbers(numbers) => Self { name, kind, column: numbers.into() },
            Values::Text(text) => Self::text(name, text),
        }
    }

    pub fn text(name: String, Text { codes, levels }: Text) -> Self {
        Self {
            name,
            kind: FeatureKind::Category,
            column: Column::Text { codes: codes.into(), levels: levels.into() },
        }
    }
}

pub fn features(rows: usize, columns: Vec<Named>) -> Features<'static> {
    let (names, kinds): (Vec<_>, Vec<_>) =
        columns.iter().map(|named| (named.name.clone(), named.kind)).unzip();
    let columns = columns.into_iter().map(|named| named.column).collect();
    Features::from_columns(rows, columns).with_names(names).with_kinds(kinds)
}

/// The indices of a sparse training table that become features.
pub fn training_indices(sparse: &Sparse) -> Vec<u32> {
    if sparse.n_columns <= MAX_FULL_WIDTH {
        return (0..sparse.n_columns as u32).collect();
    }
    sparse.indices.iter().copied().collect::<BTreeSet<u32>>().into_iter().collect()
}

/// The columns with these indices. One that the table never mentions is all zeros.
pub fn sparse_columns(sparse: Sparse, wanted: &[u32]) -> crate::Result<Vec<Named>> {
    // All other entries go to one spare column at the end.
    let positions: HashMap<u32, usize> = wanted.iter().copied().zip(0..).collect();
    let position = |index| positions.get(&index).copied().unwrap_or(wanted.len());
    let indices: Vec<usize> = sparse.indices.into_iter().map(position).collect();
    let matrix = Features::from_csr(wanted.len() + 1, &sparse.row_starts, &indices, &sparse.values)?;
    let name =
        |(column, &index)| Named { name: Sparse::name(index as usize), kind: FeatureKind::Number, column };
    Ok(matrix.into_columns().into_iter().zip(wanted).map(name).collect())
}
