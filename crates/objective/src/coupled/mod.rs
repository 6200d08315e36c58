//! Rows whose loss depends on other rows.
//!
//! A reduction is a variable: a sum, a rank or a sum over pairs of some operand. The derivatives of a loss
//! with reductions are again expressions with reductions (`derive`, `tangent`, `learned`), so one machine
//! evaluates both: it computes reductions level by level (`schedule`) over indexes of the table (`layout`).

mod bundle;
mod cells;
mod derive;
mod guard;
mod layout;
mod learned;
mod pair_index;
mod pair_sums;
mod rank;
mod risk_sets;
mod running;
mod schedule;
mod spelling;
mod tangent;
mod work;

pub(crate) use derive::Derivation;
pub(crate) use guard::pair_set;
pub use layout::MOST_PAIRS;
pub(crate) use learned::learned_derivatives;
use lossmith_autodiff::{Binary, NodeId};
pub(crate) use schedule::{Schedule, Workspace};
pub(crate) use spelling::Spelled;
pub(crate) use work::{affordable, check_first_sweeps};

use crate::symbols::Symbols;

/// A division of rows into groups that agree in a set of keys, one bit for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Grouping(u64);

impl Grouping {
    /// One group of all rows.
    pub const TABLE: Self = Self(0);
    pub const MOST_KEYS: usize = u64::BITS as usize;

    pub fn of_key(index: usize) -> Self {
        Self(1u64.unbounded_shl(index as u32))
    }

    /// The groups of rows that share a group in both.
    fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    fn keys(self) -> impl Iterator<Item = usize> {
        (0..Self::MOST_KEYS).filter(move |key| self.0 >> key & 1 == 1)
    }
}

/// The rows that a row's sum takes in: those of its group, and with an order, only those where the order's
/// value is no less than its own. Ties are all taken in, which for Cox's loss is Breslow's rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Relation {
    pub grouping: Grouping,
    pub order: Option<NodeId>,
    /// With an order: only the rows where this is less than the row's own order. That may leave the row itself out.
    pub entry: Option<NodeId>,
}

impl Relation {
    /// Whether a pair's own row takes in the other, if there is an order to decide that within a group.
    fn takes_in_other(self, symbols: &mut Symbols) -> Option<NodeId> {
        let order = self.order?;
        let other = symbols.at_other(order);
        let is_left = symbols.graph.binary(Binary::LessEqual, order, other);
        let Some(entry) = self.entry.map(|entry| symbols.at_other(entry)) else { return Some(is_left) };
        let has_entered = symbols.graph.binary(Binary::Less, entry, order);
        Some(symbols.graph.binary(Binary::And, is_left, has_entered))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Direction {
    /// Over the rows that this row takes in.
    Forward,
    /// Over the rows that take this row in.
    Backward,
}

/// The ordered pairs of different rows in one group for which `guard` is not 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PairSet {
    grouping: Grouping,
    guard: NodeId,
}

/// One of the two rows of a pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Side {
    Own,
    Other,
}

/// How an operand's values in many rows become one value for each row. No reduction applies weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Reduction {
    Sum(Relation, Direction),
    /// Over the pairs in which this row is on the given side.
    Pairs(PairSet, Side),
    /// A sum over pairs for each side, in one array. The operand is the addition of the two sides' own, and only a
    /// schedule makes it, from expressions that are differentiated no further.
    BothSides(PairSet),
    Rank(Grouping),
}

impl Reduction {
    pub fn sum(grouping: Grouping) -> Self {
        Self::Sum(Relation { grouping, order: None, entry: None }, Direction::Forward)
    }

    /// The sum over the rows that take this row in.
    pub fn backward(relation: Relation) -> Self {
        Self::Sum(relation, if relation.order.is_some() { Direction::Backward } else { Direction::Forward })
    }

    /// Whether it is one sum over the whole table.
    pub fn is_total(self) -> bool {
        self == Self::sum(Grouping::TABLE)
    }

    fn grouping(self) -> Grouping {
        match self {
            Self::Sum(Relation { grouping, .. }, _)
            | Self::Pairs(PairSet { grouping, .. }, _)
            | Self::BothSides(PairSet { grouping, .. })
            | Self::Rank(grouping) => grouping,
        }
    }
}
