//! Values that come from beyond one row: learned constants, statistics and aggregates.

use std::collections::HashMap;

use lossmith_autodiff::{Node, NodeId};

use super::array::Array;
use super::builder::{Builder, Reads};
use super::{Lowered, Lowering};
use crate::program::{Aggregate, Learned, Reduction, Source, Statistic};

const OTHER_OUTSIDE_PAIRS: &str = "`other` has a meaning only directly inside `pairs`";

/// The place of `entry` in `table`, to which it is added if it is new.
fn intern<T: PartialEq>(table: &mut Vec<T>, entry: T) -> usize {
    table.iter().position(|known| *known == entry).unwrap_or_else(|| {
        table.push(entry);
        table.len() - 1
    })
}

impl Lowering<'_> {
    pub(super) fn learn(&mut self, start: &Array) -> Lowered<Array> {
        let defined = self.statement.name.as_deref().unwrap_or("learned");
        let name =
            if self.place == self.statement.expression { defined.into() } else { format!("raw_{defined}") };
        let mut nodes = Vec::new();
        for (k, &node) in start.nodes.iter().enumerate() {
            let value = self.builder.number(node, "the start of a learned constant")?;
            if !value.is_finite() {
                return Err(format!("a learned constant cannot start at {value}").into());
            }
            let learned = &mut self.builder.program.learned;
            let mut name = if start.nodes.len() == 1 { name.clone() } else { format!("{name}[{k}]") };
            if learned.iter().any(|earlier| earlier.name == name) {
                name = format!("{name}_{}", learned.len());
            }
            learned.push(Learned { name, start: value });
            let source = Source::Learned(learned.len() - 1);
            nodes.push(self.builder.input(source));
            self.builder.charge(1)?;
        }
        Ok(start.with_nodes(nodes))
    }

    pub(super) fn quantile(&mut self, operand: &Array, level: &Array) -> Lowered<Array> {
        self.each(&[operand.clone(), level.clone()], |builder, x| {
            builder.forbid(x[0], Reads::OTHER_ROW, OTHER_OUTSIDE_PAIRS)?;
            let q = builder.number(x[1], "the level of a quantile")?;
            if !(0.0..=1.0).contains(&q) {
                return Err(format!("the level of a quantile is from 0 to 1, not {q}").into());
            }
            let index = intern(&mut builder.program.statistics, Statistic { operand: x[0], q });
            builder.charge(index / 64)?;
            Ok(builder.input(Source::Statistic(index)))
        })
    }

    pub(super) fn aggregate(
        &mut self,
        reduction: Reduction,
        value: &Array,
        keywords: &[(&str, Array)],
    ) -> Lowered<Array> {
        let message = || {
            format!(
                "this combines rows, and needs one number a row, not {}; total(...) adds up a vector",
                value.describe()
            )
        };
        let operand = value.single().ok_or_else(message)?;
        if reduction != Reduction::Pairs {
            self.builder.forbid(operand, Reads::OTHER_ROW, OTHER_OUTSIDE_PAIRS)?;
        }
        if reduction == Reduction::Count {
            let message = "`count` reads only labels and columns; sum(...) adds up a condition on the scores";
            self.builder.forbid(operand, !Reads::DATA, message)?;
        }
        let mut key = |wanted: &str| -> Lowered<Option<NodeId>> {
            let Some((_, key)) = keywords.iter().find(|(keyword, _)| *keyword == wanted) else {
                return Ok(None);
            };
            let node = key
                .single()
                .ok_or_else(|| format!("`{wanted}` is one number a row, not {}", key.describe()))?;
            self.builder.forbid(node, !Reads::DATA, &format!("`{wanted}` reads only labels and columns"))?;
            Ok(Some(node))
        };
        let aggregate = Aggregate {
            reduction,
            operand,
            by: key("by")?,
            at_least: key("at_least")?,
            entry: key("entry")?,
        };
        if aggregate.entry.is_some() && aggregate.at_least.is_none() {
            return Err("`entry` needs `at_least`, which says until when each row is taken in".into());
        }
        let index = intern(&mut self.builder.program.aggregates, aggregate);
        self.builder.charge(index / 64)?;
        Ok(Array::scalar(self.builder.input(Source::Aggregate(index))))
    }
}

impl Builder {
    /// `root`, computed from the other row of a pair.
    pub(super) fn other(&mut self, root: NodeId) -> Lowered<NodeId> {
        self.forbid(root, Reads::OTHER_ROW, "`other` cannot be nested")?;
        let order = self.program.graph.reachable(&[root]);
        self.charge(order.len() + root.index() / 64)?;
        let mut copies: HashMap<NodeId, NodeId> = HashMap::new();
        for id in order {
            let copy = match self.program.graph.node(id) {
                Node::Input(number) => match self.program.sources[number as usize] {
                    Source::Learned(_) | Source::Statistic(_) => id,
                    _ => self.input(Source::Other(number)),
                },
                node => self.add(node.map(|child| copies[&child])),
            };
            copies.insert(id, copy);
        }
        Ok(copies[&root])
    }
}
