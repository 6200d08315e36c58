//! Foresees how large the derivatives of sums over rows and of learned constants will be.
//!
//! Each statistic and each sum is compiled by itself, so what they share is repeated. And second derivatives
//! by sums and learned constants are taken one by one, each over all that it is mixed with. A short formula
//! can so ask for the square of its length, which is better refused than tried.

use std::collections::{HashMap, HashSet};

use lossmith_autodiff::{Binary, Graph, Node, NodeId, Unary};

use super::Lowered;
use crate::program::{Program, Reduction, Source};

/// The most operations, counted each time that they are repeated.
const MAX_REPEATED: usize = 10_000_000;

/// Refuses a program that repeats too much.
pub(super) fn check(program: &Program) -> Lowered<()> {
    let Program { graph, sources, aggregates, statistics, learned, .. } = program;
    if aggregates.is_empty() && statistics.is_empty() && learned.is_empty() {
        return Ok(());
    }
    let is_differentiated = |number: u32| {
        let own = if let Source::Other(own) = sources[number as usize] { own } else { number };
        match sources[own as usize] {
            // Without sums, all scores are differentiated in one sweep.
            Source::Score(_) => !aggregates.is_empty(),
            Source::Aggregate(index) => aggregates[index].reduction != Reduction::Rank,
            Source::Learned(_) => true,
            Source::Label(_) | Source::Column(_) | Source::Statistic(_) | Source::Other(_) => false,
        }
    };
    let of_statistics = statistics.iter().map(|statistic| graph.reachable(&[statistic.operand]).len());
    let differentiated = aggregates.iter().map(|aggregate| aggregate.operand).chain([program.value]);
    let mut total = 0;
    for count in of_statistics.chain(differentiated.map(|root| repeated(graph, root, is_differentiated))) {
        total += count;
        if total > MAX_REPEATED {
            return Err(format!(
                "the loss has more than {MAX_REPEATED} operations once each is counted for every statistic, sum \
                 over rows and learned constant that it is mixed with"
            )
            .into());
        }
    }
    Ok(())
}

/// The operations of `root`, each counted once for every differentiated input of its part. Parts are the terms
/// of a sum, joined where they share an operation.
fn repeated(graph: &Graph, root: NodeId, is_differentiated: impl Fn(u32) -> bool) -> usize {
    let order = graph.reachable(&[root]);
    let mut parts = Parts::default();
    let mut inputs = Vec::new();
    // Parents come first, so an operation that is not yet in a part lies above all parts.
    for &id in order.iter().rev() {
        if !parts.contains(id) && is_linear(graph, id) {
            continue;
        }
        for child in graph.node(id).children() {
            match graph.node(child) {
                Node::Constant(_) => {}
                Node::Input(number) => inputs.extend(is_differentiated(number).then_some((id, number))),
                _ => parts.join(id, child),
            }
        }
    }
    let mut sizes: HashMap<NodeId, usize> = HashMap::new();
    for &id in &order {
        *sizes.entry(parts.leader(id)).or_default() += 1;
    }
    let inputs: HashSet<_> = inputs.into_iter().map(|(id, number)| (parts.leader(id), number)).collect();
    order.len() + inputs.iter().map(|(part, _)| sizes[part]).sum::<usize>()
}

fn is_linear(graph: &Graph, id: NodeId) -> bool {
    let is_constant = |id| graph.as_constant(id).is_some();
    match graph.node(id) {
        Node::Binary(Binary::Add | Binary::Sub, ..) | Node::Unary(Unary::Neg, _) => true,
        Node::Binary(Binary::Mul, a, b) => is_constant(a) || is_constant(b),
        Node::Binary(Binary::Div, _, b) => is_constant(b),
        _ => false,
    }
}

/// Disjoint sets of nodes. Each node points to another of its set, and the set's leader to itself.
#[derive(Default)]
struct Parts(HashMap<NodeId, NodeId>);

impl Parts {
    fn contains(&self, id: NodeId) -> bool {
        self.0.contains_key(&id)
    }

    fn leader(&mut self, mut id: NodeId) -> NodeId {
        while let Some(&next) = self.0.get(&id).filter(|&&next| next != id) {
            self.0.insert(id, self.0[&next]);
            id = next;
        }
        id
    }

    fn join(&mut self, a: NodeId, b: NodeId) {
        let (a, b) = (self.leader(a), self.leader(b));
        self.0.extend([(a, a), (b, a)]);
    }
}
