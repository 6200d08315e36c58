//! The indexes of one table that reductions need, each built once.

use std::collections::HashMap;

use lossmith_autodiff::NodeId;
use lossmith_autodiff::tape::Tape;
use lossmith_base::order_key::to_key;

use super::cells::Cells;
use super::pair_index::PairIndex;
use super::risk_sets::RiskSets;
use super::running::RunningOrder;
use super::{Grouping, PairSet, Reduction, Relation};
use crate::inputs::Inputs;
use crate::symbols::Symbols;
use crate::{Cluster, Constants, ObjectiveError, Rows};

/// The most pairs that a loss may compare on one machine: the sum of the squares of its groups' sizes.
pub const MOST_PAIRS: u64 = 2_000_000_000;

/// For each key, the keys that are constant within its groups, as regions are within towns.
#[derive(Clone, Debug, Default)]
pub(crate) struct Nesting(Vec<Grouping>);

impl Nesting {
    /// No key is constant within the groups of another.
    pub(super) fn none(keys: usize) -> Self {
        Self(vec![Grouping::TABLE; keys])
    }

    /// Whether a sum over `outer` takes in each group of `inner` either whole or not at all.
    pub(super) fn covers(&self, outer: Relation, inner: Grouping) -> bool {
        let constant = inner.keys().fold(inner, |constant, key| constant.and(self.0[key]));
        outer.order.is_none() && constant.and(outer.grouping) == constant
    }
}

#[derive(Debug)]
pub(crate) struct Layout<'a> {
    rows: &'a Rows<'a>,
    keys: &'a [NodeId],
    nesting: Nesting,
    pub(super) cells: HashMap<Grouping, Cells>,
    pub(super) orders: HashMap<Relation, RunningOrder>,
    pub(super) risk_sets: HashMap<Relation, RiskSets>,
    pub(super) pairs: HashMap<PairSet, PairIndex>,
}

impl<'a> Layout<'a> {
    /// Checks that the table allows these reductions. All workers come to the same verdict.
    pub(super) fn new(
        symbols: &Symbols,
        keys: &'a [NodeId],
        reductions: &[Reduction],
        rows: &'a Rows<'a>,
        cluster: &Cluster,
    ) -> Result<Self, ObjectiveError> {
        let (nesting, cells, orders, risk_sets, pairs) = Default::default();
        let mut layout = Self { rows, keys, nesting, cells, orders, risk_sets, pairs };
        if reductions.iter().all(|reduction| reduction.is_total()) {
            return Ok(layout);
        }
        if !cluster.is_local() {
            layout.check_groups_are_local(symbols, reductions, cluster)?;
        }
        layout.check_sizes(symbols, reductions, cluster)?;
        layout.find_nesting(symbols, cluster)?;
        Ok(layout)
    }

    pub fn nesting(&self) -> &Nesting {
        &self.nesting
    }

    /// Builds the index that a reduction needs, unless it is there.
    pub(super) fn index(&mut self, symbols: &mut Symbols, reduction: Reduction) {
        match reduction {
            _ if reduction.is_total() => {}
            Reduction::Sum(Relation { grouping, order: None, .. }, _) | Reduction::Rank(grouping) => {
                self.groups(symbols, grouping);
            }
            Reduction::Sum(relation, _)
                if self.orders.contains_key(&relation) || self.risk_sets.contains_key(&relation) => {}
            Reduction::Sum(relation @ Relation { grouping, order: Some(order), entry }, _) => {
                let times = values_of(symbols, self.rows, order);
                let cells = self.sorted(symbols, grouping).refine(&times);
                match entry.map(|entry| values_of(symbols, self.rows, entry)) {
                    Some(entries) => {
                        _ = self.risk_sets.insert(relation, RiskSets::new(&cells, &times, &entries))
                    }
                    None => _ = self.orders.insert(relation, RunningOrder::new(&cells)),
                }
            }
            Reduction::Pairs(set, _) | Reduction::BothSides(set) if self.pairs.contains_key(&set) => {}
            Reduction::Pairs(set, _) | Reduction::BothSides(set) => {
                let rows = self.rows;
                let groups = self.groups(symbols, set.grouping);
                let index = PairIndex::new(symbols, rows, groups, set.guard);
                self.pairs.insert(set, index);
            }
        }
    }

    fn groups(&mut self, symbols: &Symbols, grouping: Grouping) -> &Cells {
        if !self.cells.contains_key(&grouping) {
            self.cells.insert(grouping, self.sorted(symbols, grouping));
        }
        &self.cells[&grouping]
    }

    fn sorted(&self, symbols: &Symbols, grouping: Grouping) -> Cells {
        let refine = |cells: Cells, key: usize| cells.refine(&values_of(symbols, self.rows, self.keys[key]));
        grouping.keys().fold(Cells::whole(self.rows.len()), refine)
    }

    fn check_sizes(
        &mut self,
        symbols: &Symbols,
        reductions: &[Reduction],
        cluster: &Cluster,
    ) -> Result<(), ObjectiveError> {
        let mut sizes = [self.rows.len() as f64, 0.0];
        for reduction in reductions.iter().filter(|reduction| matches!(reduction, Reduction::Pairs(..))) {
            let groups = self.groups(symbols, reduction.grouping()).ranges();
            sizes[1] = sizes[1].max(groups.map(|group| (group.len() as f64).powi(2)).sum());
        }
        cluster.max(&mut sizes)?;
        match sizes.map(|size| size as u64) {
            [rows, _] if rows > i32::MAX as u64 => Err(ObjectiveError::Unsupported(format!(
                "a loss with groups or an order takes at most {} rows on one machine",
                i32::MAX
            ))),
            [_, pairs] if pairs > MOST_PAIRS => {
                Err(ObjectiveError::TooManyPairs { pairs, limit: MOST_PAIRS })
            }
            _ => Ok(()),
        }
    }

    fn check_groups_are_local(
        &self,
        symbols: &Symbols,
        reductions: &[Reduction],
        cluster: &Cluster,
    ) -> Result<(), ObjectiveError> {
        let global = |reduction: &Reduction| reduction.grouping() == Grouping::TABLE && !reduction.is_total();
        if reductions.iter().any(global)
            && cluster.gather(&[self.rows.len()])?.iter().filter(|len| len[0] > 0).count() > 1
        {
            return Err(ObjectiveError::Unsupported(
                "`at_least`, `rank` and `pairs` without `by=` need all rows on one worker. Train on one machine, \
                 or add `by=` with groups that each lie on one worker"
                    .into(),
            ));
        }
        let used = reductions.iter().fold(Grouping::TABLE, |all, reduction| all.and(reduction.grouping()));
        for key in used.keys() {
            let mut mine: Vec<u64> =
                values_of(symbols, self.rows, self.keys[key]).into_iter().map(to_key).collect();
            mine.sort_unstable();
            mine.dedup();
            let mut all = cluster.gather(&mine)?.concat();
            all.sort_unstable();
            if all.windows(2).any(|pair| pair[0] == pair[1]) {
                return Err(ObjectiveError::Unsupported(
                    "a group of `by=` has rows on several workers. Partition the table by the group column, \
                     so that each group lies in one partition, or train on one machine"
                        .into(),
                ));
            }
        }
        Ok(())
    }

    fn find_nesting(&mut self, symbols: &Symbols, cluster: &Cluster) -> Result<(), ObjectiveError> {
        let count = self.keys.len();
        (0..count).for_each(|key| _ = self.groups(symbols, Grouping::of_key(key)));
        let groups = |key| &self.cells[&Grouping::of_key(key)];
        let crosses = |entry: usize| u64::from(!groups(entry / count).lies_within(groups(entry % count)));
        let mut crossings: Vec<u64> = (0..count * count).map(crosses).collect();
        cluster.sum_integers(&mut crossings)?;
        let constant_within = |inner: usize| {
            let outer = (0..count).filter(|outer| crossings[inner * count + outer] == 0);
            outer.map(Grouping::of_key).fold(Grouping::TABLE, Grouping::and)
        };
        self.nesting = Nesting((0..count).map(constant_within).collect());
        Ok(())
    }
}

/// The values of an expression of labels and columns.
pub(super) fn values_of(symbols: &Symbols, rows: &Rows, node: NodeId) -> Vec<f64> {
    Inputs::new(&symbols.variables, rows, &[], &Constants::default())
        .collect(&Tape::new(&symbols.graph, &[node]))
}
