//! The terms in the file. The binary form leaves out of a tree what follows from the rest or from the tree before it.
//!
//! No count is stated that the bytes do not bear out, so memory grows only in proportion to the file.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::bytes::Floats;
use super::splits::{PackedFeatures, PackedSplits, Positions, SplitFeatures};
use crate::check::require;
use crate::{Branch, Linear, Node, Rule, Term, Tree};

/// Splits whose sets name more levels than this for each leaf are written out again for every tree. Each tree gets its
/// own copy of them in memory, for which it pays in the file only with its leaves' values.
const SHARED_LEVELS_PER_LEAF: usize = 32;

#[derive(Serialize, Deserialize)]
struct PackedTerms<'a> {
    #[serde(borrow)]
    features: PackedFeatures<'a>,
    #[serde(borrow)]
    terms: Vec<PackedTerm<'a>>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum PackedTerm<'a> {
    #[serde(borrow)]
    Tree(Box<PackedTree<'a>>),
    Linear(Cow<'a, Linear>),
}

/// What is absent is that of the term before, which is then a tree with the same splits.
#[derive(Serialize, Deserialize)]
struct PackedTree<'a> {
    #[serde(rename = "s", borrow, skip_serializing_if = "Option::is_none")]
    splits: Option<PackedSplits<'a>>,
    /// One for each branch.
    #[serde(rename = "g", borrow, skip_serializing_if = "Option::is_none")]
    gains: Option<Floats<'a>>,
    /// One for each leaf if each branch's is the sum of its children's, and else one for each node.
    #[serde(rename = "c", borrow, skip_serializing_if = "Option::is_none")]
    covers: Option<Floats<'a>>,
    /// One for each leaf if each branch's is 0, and else one for each node.
    #[serde(rename = "v", borrow)]
    values: Floats<'a>,
}

pub fn serialize<S: Serializer>(terms: &[Term], serializer: S) -> Result<S::Ok, S::Error> {
    if serializer.is_human_readable() {
        return terms.serialize(serializer);
    }
    let features = SplitFeatures::of(terms.chunk_by(Term::has_splits_of).filter_map(|run| run[0].as_tree()));
    let pack = |at: usize| match &terms[at] {
        Term::Tree(tree) => {
            PackedTerm::Tree(Box::new(pack(tree, terms[..at].last().and_then(Term::as_tree), &features)))
        }
        Term::Linear(linear) => PackedTerm::Linear(Cow::Borrowed(linear)),
    };
    let terms = (0..terms.len()).map(pack).collect();
    PackedTerms { features: features.packed(), terms }.serialize(serializer)
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Term>, D::Error> {
    if deserializer.is_human_readable() {
        return Vec::deserialize(deserializer);
    }
    let packed = PackedTerms::deserialize(deserializer)?;
    let features = SplitFeatures::unpacked(&packed.features);
    let (mut terms, mut positions) = (Vec::with_capacity(packed.terms.len()), Positions::default());
    for (at, term) in packed.terms.into_iter().enumerate() {
        let term = match term {
            PackedTerm::Tree(tree) => {
                unpack(*tree, terms.last().and_then(Term::as_tree), &features, &mut positions).map(Term::Tree)
            }
            PackedTerm::Linear(linear) => Ok(Term::Linear(linear.into_owned())),
        };
        terms.push(term.map_err(|problem| de::Error::custom(format!("term {at}: {problem}")))?);
    }
    Ok(terms)
}

/// Whether the next tree may leave out its splits, if they are this one's.
fn may_be_shared(tree: &Tree) -> bool {
    let levels = |branch: &Branch| if let Rule::OneOf(levels) = &branch.rule { levels.len() } else { 0 };
    tree.branches().map(levels).sum::<usize>() <= SHARED_LEVELS_PER_LEAF * tree.shape().len().div_ceil(2)
}

fn gain(node: &Node) -> Option<f64> {
    node.branch.as_ref().map(|branch| branch.gain)
}

fn pack(tree: &Tree, before: Option<&Tree>, features: &SplitFeatures) -> PackedTree<'static> {
    let (nodes, shared) =
        (tree.shape(), before.filter(|before| before.has_splits_of(tree) && may_be_shared(before)));
    let is_new = |of: fn(&Node) -> Option<f64>| {
        let bits = |node| of(node).map(f64::to_bits);
        shared.is_none_or(|before| before.shape().iter().map(bits).ne(nodes.iter().map(bits)))
    };
    // The leaves' numbers alone, if the branches' are as `implied`.
    let numbers = |of: &dyn Fn(usize) -> f64, implied: &dyn Fn(&Branch) -> f64| {
        let is_implied = |at: usize| {
            nodes[at].branch.as_ref().is_none_or(|branch| implied(branch).to_bits() == of(at).to_bits())
        };
        let only_leaves = (0..nodes.len()).all(is_implied);
        Floats::new((0..nodes.len()).filter(|&at| !only_leaves || nodes[at].branch.is_none()).map(of))
    };
    let sum = |branch: &Branch| nodes[branch.left].cover + nodes[branch.left + 1].cover;
    PackedTree {
        splits: shared.is_none().then(|| features.pack(tree)),
        gains: is_new(gain).then(|| Floats::new(nodes.iter().filter_map(gain))),
        covers: is_new(|node| Some(node.cover)).then(|| numbers(&|at| nodes[at].cover, &sum)),
        values: numbers(&|at| tree.value_at(at), &|_| 0.0),
    }
}

/// `positions` are those of `before`, and become this tree's.
fn unpack(
    packed: PackedTree,
    before: Option<&Tree>,
    features: &SplitFeatures,
    positions: &mut Positions,
) -> Result<Tree, String> {
    let mut nodes = match packed.splits {
        Some(splits) => {
            require(packed.gains.is_some() && packed.covers.is_some(), "a tree lacks its gains or covers")?;
            features.unpack(splits, positions)?
        }
        None => {
            let before = before.filter(|before| may_be_shared(before)).ok_or("a tree lacks its splits")?;
            let values: Vec<f64> = packed.values.values().collect();
            let are_leaves =
                values.len() == positions.leaves.len() && values.iter().all(|value| value.is_finite());
            if are_leaves && packed.gains.is_none() && packed.covers.is_none() {
                return Ok(before.with_leaf_values(&values));
            }
            before.shape().iter().map(|node| Node { value: 0.0, ..node.clone() }).collect()
        }
    };
    let Positions { branches, leaves } = positions;
    if let Some(gains) = &packed.gains {
        require(gains.values().len() == branches.len(), "a tree does not have one gain for each branch")?;
        for (&at, gain) in branches.iter().zip(gains.values()) {
            nodes[at].branch.iter_mut().for_each(|branch| branch.gain = gain);
        }
    }
    set(&mut nodes, leaves, &packed.values, |node| &mut node.value)?;
    if let Some(covers) = &packed.covers {
        set(&mut nodes, leaves, covers, |node| &mut node.cover)?;
        let summed = if covers.values().len() == leaves.len() { &branches[..] } else { &[] };
        for &at in summed.iter().rev() {
            if let Some(&Branch { left, .. }) = nodes[at].branch.as_ref() {
                nodes[at].cover = nodes[left].cover + nodes[left + 1].cover;
            }
        }
    }
    Tree::try_from(nodes)
}

/// Sets a field of each leaf or of each node, whichever there are so many `numbers` for.
fn set(
    nodes: &mut [Node],
    leaves: &[usize],
    numbers: &Floats,
    field: impl Fn(&mut Node) -> &mut f64,
) -> Result<(), String> {
    let numbers = numbers.values();
    if numbers.len() == leaves.len() {
        leaves.iter().zip(numbers).for_each(|(&at, number)| *field(&mut nodes[at]) = number);
    } else {
        require(numbers.len() == nodes.len(), "a tree does not have a value and a cover for each leaf")?;
        nodes.iter_mut().zip(numbers).for_each(|(node, number)| *field(node) = number);
    }
    Ok(())
}
