//! One feature's effect as a plain tree, so that nothing that reads a model needs to know of a linear start.

use std::ops::Range;

use lossmith_data::bins::FeatureBins;
use lossmith_model::{Branch, Node, Rule, Tree};

/// A category's levels are rounded to this many distinct effects.
const LEVEL_GROUPS: f64 = 64.0;

/// Bins that share a leaf.
struct Leaf {
    bins: Vec<usize>,
    value: f64,
    weight: f64,
}

/// The tree that gives each bin about its effect. `weights` are those of the training rows in each bin,
/// and the gains of its splits add up to `gain`. Missing and unseen values go with the bin `anchor`.
pub(super) fn effect_tree(
    feature: usize,
    bins: &FeatureBins,
    effects: &[f64],
    weights: &[f64],
    anchor: usize,
    gain: f64,
) -> Tree {
    let leaves = if bins.is_categorical() {
        level_leaves(effects, weights)
    } else {
        bin_leaves(effects, weights, anchor)
    };
    let anchor = leaves.iter().position(|leaf| leaf.bins.contains(&anchor)).unwrap_or_default();
    let weight = |range: &Range<usize>| leaves[range.clone()].iter().map(|leaf| leaf.weight).sum::<f64>();
    let total =
        |range: &Range<usize>| leaves[range.clone()].iter().map(|leaf| leaf.weight * leaf.value).sum::<f64>();
    let (mut queue, mut nodes) = (Vec::from([Range { start: 0, end: leaves.len() }]), Vec::new());
    while let Some(range) = queue.get(nodes.len()).cloned() {
        if range.len() == 1 {
            nodes.push(Node { branch: None, value: leaves[range.start].value, cover: weight(&range) });
            continue;
        }
        let middle = range.start.midpoint(range.end);
        let mut sides = [range.start..middle, middle..range.end];
        let rule = if bins.is_categorical() {
            // A level that is not listed goes right.
            sides.sort_by_key(|side| side.contains(&anchor));
            let mut levels: Vec<u32> = leaves[sides[0].clone()]
                .iter()
                .flat_map(|leaf| &leaf.bins)
                .map(|&bin| bin as u32 - 1)
                .collect();
            levels.sort_unstable();
            Rule::OneOf(levels)
        } else {
            Rule::AtMost(bins.upper_edge(leaves[middle - 1].bins[0] as u16))
        };
        let square = |range: &Range<usize>| total(range).powi(2) / weight(range).max(f64::MIN_POSITIVE);
        let gain = (square(&sides[0]) + square(&sides[1]) - square(&range)).max(0.0);
        let branch =
            Branch { feature, rule, missing_left: sides[0].contains(&anchor), left: queue.len(), gain };
        nodes.push(Node { branch: Some(branch), value: 0.0, cover: weight(&range) });
        queue.extend(sides);
    }
    let mut tree = Tree::try_from(nodes).expect("halving gives a sound tree");
    let own: f64 = tree.branches().map(|branch| branch.gain).sum();
    tree.scale_gains(if own > 0.0 { gain / own } else { 0.0 });
    tree
}

/// A leaf for each bin of a number that has rows. The missing ones weigh on the anchor's.
fn bin_leaves(effects: &[f64], weights: &[f64], anchor: usize) -> Vec<Leaf> {
    let weight = |bin: usize| weights[bin] + if bin == anchor { weights[0] } else { 0.0 };
    let filled = (1..effects.len()).filter(|&bin| weights[bin] > 0.0);
    filled.map(|bin| Leaf { bins: vec![bin], value: effects[bin], weight: weight(bin) }).collect()
}

/// A leaf for each range of effects, rising. Levels without rows are left out, and so go with the missing ones.
fn level_leaves(effects: &[f64], weights: &[f64]) -> Vec<Leaf> {
    let mut bins: Vec<usize> = (0..effects.len()).filter(|&bin| bin == 0 || weights[bin] > 0.0).collect();
    bins.sort_by(|&a, &b| effects[a].total_cmp(&effects[b]));
    let (low, high) = (effects[bins[0]], effects[bins[bins.len() - 1]]);
    let group = |bin: usize| ((effects[bin] - low) / (high - low) * (LEVEL_GROUPS - 1.0)) as usize;
    let leaf = |bins: &[usize]| {
        let weight: f64 = bins.iter().map(|&bin| weights[bin]).sum();
        let total: f64 = bins.iter().map(|&bin| weights[bin] * effects[bin]).sum();
        Leaf { bins: bins.to_vec(), value: if weight > 0.0 { total / weight } else { effects[0] }, weight }
    };
    bins.chunk_by(|&a, &b| group(a) == group(b)).map(leaf).collect()
}
