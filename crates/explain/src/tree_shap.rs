//! Exact TreeSHAP for one tree and a block of rows, in one walk over the nodes.
//!
//! For each feature on the path to a leaf, let `z` be the share of training weight that passes the path's tests of
//! that feature, and `o` be 1 if the row passes them, else 0. With `F = z(1 - t) + o·t`, the leaf adds
//!
//! ```text
//! value · ∫₀¹ (o - z)/F · (the product of every feature's F) dt
//! ```
//!
//! to that feature's Shapley value. The integrand is a polynomial, so a few quadrature points give it exactly. The
//! walk carries the product down, and its sum over the leaves up. Where a feature is tested again, that edge
//! replaces the feature's earlier factor and takes back the earlier credit for the leaves below it.
//!
//! Every row visits every node, so the loops run over rows and become vector instructions.

use fearless_simd::{Level, dispatch};
use lossmith_model::{Branch, Rule, Tree};

use crate::quadrature::Point;
use crate::{BLOCK_ROWS, Block, quadrature};

/// One number for each row of a block.
pub(crate) type Lanes = [f64; BLOCK_ROWS];

/// A tree with the quadrature that it needs.
pub(crate) struct Plan<'t> {
    tree: &'t Tree,
    depth: usize,
    points: &'static [Point],
}

impl<'t> Plan<'t> {
    pub fn new(tree: &'t Tree) -> Self {
        let (depth, features) = longest_paths(tree, 0, &mut Vec::new());
        // The division by one feature's factor leaves one factor fewer.
        Self { tree, depth, points: quadrature::exact_for(features.saturating_sub(1)) }
    }
}

/// The depth below a node, and the most features that one path below it adds to those in `seen`.
fn longest_paths(tree: &Tree, at: usize, seen: &mut Vec<usize>) -> (usize, usize) {
    let Some(branch) = &tree.shape()[at].branch else { return (0, 0) };
    let new = !seen.contains(&branch.feature);
    seen.push(branch.feature);
    let [left, right] = [0, 1].map(|side| longest_paths(tree, branch.left + side, seen));
    seen.pop();
    (left.0.max(right.0) + 1, left.1.max(right.1) + usize::from(new))
}

/// The state of the walk at one depth of the current path.
#[repr(align(64))]
struct Step {
    /// `o` of the feature that was tested last.
    passes: Lanes,
    /// 1 for the rows that go left from here, else 0.
    goes_left: Lanes,
    /// That feature, and its `z`.
    feature: Option<usize>,
    share: f64,
    points: Vec<AtPoint>,
}

#[derive(Clone)]
#[repr(align(64))]
struct AtPoint {
    /// The product of the factors so far.
    product: Lanes,
    /// The sum of value times product over the leaves below.
    sum: Lanes,
}

/// Working memory, kept from tree to tree.
#[derive(Default)]
pub(crate) struct Walker {
    /// Step 0 is the root. It stands for the features that are not tested yet, where `o` and `z` are 1.
    path: Vec<Step>,
    /// By level, counted from 1 so that 0 is missing: 1 while the level is in the set under test.
    members: Vec<f64>,
}

impl Walker {
    /// Adds the tree's SHAP values to `credits`, which has an entry for each feature that the tree reads.
    pub fn add(&mut self, level: Level, plan: &Plan, block: &Block, credits: &mut [Vec<f64>]) {
        let ones = [1.0; BLOCK_ROWS];
        let step = || Step { passes: ones, goes_left: ones, feature: None, share: 1.0, points: Vec::new() };
        self.path.resize_with(self.path.len().max(plan.depth + 1), step);
        for step in self.path.iter_mut().filter(|step| step.points.len() < plan.points.len()) {
            step.points.resize(plan.points.len(), AtPoint { product: ones, sum: ones });
        }
        if let Some(root) = &plan.tree.shape()[0].branch {
            Walk { level, plan, block, credits, walker: self }.visit(root, 0);
        }
    }
}

struct Walk<'a> {
    level: Level,
    plan: &'a Plan<'a>,
    block: &'a Block,
    credits: &'a mut [Vec<f64>],
    walker: &'a mut Walker,
}

impl Walk<'_> {
    fn visit(&mut self, branch: &Branch, depth: usize) {
        let Walker { path, members } = &mut *self.walker;
        let values = &self.block.columns[branch.feature];
        dispatch!(self.level, _ => test(branch, values, members, &mut path[depth].goes_left));
        let earlier =
            path[..=depth].iter().rposition(|step| step.feature == Some(branch.feature)).unwrap_or(0);
        let (tree, points) = (self.plan.tree, self.plan.points);
        for (side, share) in crate::mean::shares(tree, branch).into_iter().enumerate() {
            let edge = Edge { depth, earlier, left: side == 0, share, points, rows: self.block.rows.len() };
            let child = &tree.shape()[branch.left + side];
            self.walker.path[depth + 1].feature = Some(branch.feature);
            dispatch!(self.level, _ => edge.descend(&mut self.walker.path));
            if let Some(branch) = &child.branch {
                self.visit(branch, depth + 1);
            }
            let leaf = child.branch.is_none().then(|| tree.value_at(branch.left + side));
            dispatch!(self.level, _ => edge.ascend(&mut self.walker.path, leaf, &mut self.credits[branch.feature]));
        }
    }
}

/// [`Branch::child`] for many values.
#[inline(always)]
fn test(branch: &Branch, values: &[f64], members: &mut Vec<f64>, goes_left: &mut Lanes) {
    let rows = goes_left.iter_mut().zip(values);
    match &branch.rule {
        &Rule::AtMost(threshold) => {
            let missing_left = branch.missing_left;
            rows.for_each(|(left, &value)| {
                *left = f64::from((value <= threshold) | (value.is_nan() & missing_left))
            });
        }
        Rule::OneOf(levels) => {
            members.resize(members.len().max(levels.last().map_or(0, |&last| last as usize + 2)), 0.0);
            levels.iter().for_each(|&level| members[level as usize + 1] = 1.0);
            rows.for_each(|(left, &level)| {
                *left = members.get((level + 1.0) as u32 as usize).copied().unwrap_or(0.0)
            });
            levels.iter().for_each(|&level| members[level as usize + 1] = 0.0);
        }
    }
}

/// The way from the branch at `depth` to one of its children.
struct Edge {
    depth: usize,
    /// The step that last tested the same feature.
    earlier: usize,
    left: bool,
    /// The child's share of the branch's weight.
    share: f64,
    points: &'static [Point],
    rows: usize,
}

impl Edge {
    /// Gives the child its `o`, its `z` and its product.
    #[inline(always)]
    fn descend(&self, path: &mut [Step]) {
        let (above, below) = path.split_at_mut(self.depth + 1);
        let (earlier, parent, child) = (&above[self.earlier], &above[self.depth], &mut below[0]);
        let (rows, side, share) = (self.rows.min(BLOCK_ROWS), f64::from(self.left), self.share);
        child.share = earlier.share * share;
        for row in 0..rows {
            child.passes[row] = earlier.passes[row] * f64::from(parent.goes_left[row] == side);
        }
        for ((&Point { t, .. }, from), to) in self.points.iter().zip(&parent.points).zip(&mut child.points) {
            // The new factor over the earlier one. For a row that failed an earlier test, that is the share.
            let undo = 1.0 / (earlier.share * (1.0 - t) + t);
            let fails_here = child.share * (1.0 - t) * undo;
            let ratios = [fails_here + t * undo, fails_here, share];
            multiply(&mut to.product[..rows], &from.product, [&child.passes, &earlier.passes], ratios);
        }
    }

    /// Credits the feature for the leaves below the child, and hands their sum to the parent.
    #[inline(always)]
    fn ascend(&self, path: &mut [Step], leaf: Option<f64>, credit: &mut [f64]) {
        let (above, below) = path.split_at_mut(self.depth + 1);
        let (child, rows) = (&below[0], self.rows);
        for (at, (&Point { t, weight }, from)) in self.points.iter().zip(&child.points).enumerate() {
            let (sum, scale) = leaf.map_or((&from.sum, 1.0), |value| (&from.product, value));
            // `(o - z)/F` less its earlier value. Where `o` is 0 it does not depend on `z`, which may be 0 too.
            let if_passing = |z: f64| (1.0 - z) / (z * (1.0 - t) + t);
            let earlier = &above[self.earlier];
            let before = if_passing(earlier.share);
            let [passes, fails_here] =
                [if_passing(child.share), -1.0 / (1.0 - t)].map(|now| (now - before) * weight * scale);
            add_product(credit, sum, [&child.passes, &earlier.passes], [passes, fails_here, 0.0]);

            let totals = above[self.depth].points[at].sum[..rows].iter_mut().zip(sum);
            if self.left {
                totals.for_each(|(total, sum)| *total = scale * sum);
            } else {
                totals.for_each(|(total, sum)| *total += scale * sum);
            }
        }
    }
}

/// One of three numbers: for a row that passes, that fails only the last test, or that failed an earlier one.
#[inline(always)]
fn by_case(passes: f64, passed_before: f64, [passing, failing_here, failed_before]: [f64; 3]) -> f64 {
    let failing = if passed_before != 0.0 { failing_here } else { failed_before };
    if passes != 0.0 { passing } else { failing }
}

#[inline(always)]
fn multiply(out: &mut [f64], values: &Lanes, [passes, before]: [&Lanes; 2], factors: [f64; 3]) {
    for (((out, value), &passes), &before) in out.iter_mut().zip(values).zip(passes).zip(before) {
        *out = value * by_case(passes, before, factors);
    }
}

#[inline(always)]
fn add_product(out: &mut [f64], values: &Lanes, [passes, before]: [&Lanes; 2], factors: [f64; 3]) {
    for (((out, value), &passes), &before) in out.iter_mut().zip(values).zip(passes).zip(before) {
        *out += value * by_case(passes, before, factors);
    }
}

#[cfg(test)]
mod tests {
    use lossmith_base::random::Key;
    use lossmith_base::simd::all_levels;
    use lossmith_model::Node;

    use super::*;

    const ROWS: usize = 19;

    /// Feature 0 is a category. A quarter of the leaves have no cover. A `chain` grows only its last node.
    fn random_tree(key: Key, features: u64, splits: usize, chain: bool) -> Tree {
        let leaf = |key: Key| Node {
            branch: None,
            value: key.uniform() - 0.5,
            cover: (key.with(0).0 % 4).pow(3) as f64,
        };
        let mut nodes = vec![leaf(key)];
        for split in 0..splits {
            let key = key.with(split as u64);
            let leaves: Vec<usize> = (0..nodes.len()).filter(|&at| nodes[at].branch.is_none()).collect();
            let at = if chain { nodes.len() - 1 } else { leaves[key.with(1).0 as usize % leaves.len()] };
            let feature = if chain { split % features as usize } else { (key.with(2).0 % features) as usize };
            let rule = match feature {
                0 => Rule::OneOf((0..5).filter(|level| key.with(3).0 >> level & 1 == 1).collect()),
                _ => Rule::AtMost((key.with(3).0 % 4) as f64),
            };
            let missing_left = feature > 0 && key.with(4).uniform() < 0.5;
            nodes[at].branch = Some(Branch { feature, rule, missing_left, left: nodes.len(), gain: 1.0 });
            nodes.extend([leaf(key.with(5)), leaf(key.with(6))]);
        }
        let mut tree = Tree::try_from(nodes).unwrap();
        let covers: Vec<f64> = tree.leaves().map(|at| tree.nodes()[at].cover).collect();
        tree.set_leaf_covers(covers.into_iter());
        tree
    }

    fn random_block(key: Key, features: u64) -> Block {
        let value = |key: Key| [0.0, 1.0, 2.0, 3.0, 4.0, f64::NAN][key.0 as usize % 6];
        let column = |feature| (0..ROWS).map(|row| value(key.with(feature).with(row as u64))).collect();
        Block { rows: 0..ROWS, columns: (0..features).map(column).collect() }
    }

    fn explain(walker: &mut Walker, level: Level, tree: &Tree, block: &Block) -> Vec<Vec<f64>> {
        let mut credits = vec![vec![0.0; ROWS]; block.columns.len()];
        walker.add(level, &Plan::new(tree), block, &mut credits);
        credits
    }

    /// Shapley's definition: the weighted mean of what the feature adds to each set of the others.
    fn by_definition(tree: &Tree, block: &Block, row: usize, feature: usize) -> f64 {
        let count = block.columns.len() as u32;
        let value_of = |set: u32| {
            crate::mean::mean_below(tree, 0, &|at| (set >> at & 1 == 1).then(|| block.columns[at][row]))
        };
        let factorial = |n: u32| (1..=n).map(f64::from).product::<f64>();
        let weight = |size: u32| factorial(size) * factorial(count - size - 1) / factorial(count);
        let others = (0..1u32 << count).filter(|set| set >> feature & 1 == 0);
        others.map(|set| weight(set.count_ones()) * (value_of(set | 1 << feature) - value_of(set))).sum()
    }

    #[test]
    fn values_equal_the_definition_on_every_instruction_set() {
        let mut walker = Walker::default();
        for seed in 0..120 {
            let (key, features) = (Key(seed), 1 + seed % 7);
            let tree = random_tree(key.with(0), features, seed as usize % 40, seed % 5 == 0);
            let block = random_block(key.with(1), features);
            let credits = explain(&mut walker, Level::baseline(), &tree, &block);
            for (feature, row) in
                (0..features as usize).flat_map(|feature| (0..ROWS).map(move |row| (feature, row)))
            {
                let (found, expected) = (credits[feature][row], by_definition(&tree, &block, row, feature));
                assert!((found - expected).abs() < 1e-13, "seed {seed}: {found} for {expected}");
            }
            for &level in all_levels() {
                assert_eq!(explain(&mut walker, level, &tree, &block), credits, "seed {seed}");
            }
        }
    }

    #[test]
    fn values_add_up_in_the_deepest_tree() {
        let (tree, block) =
            (random_tree(Key(1), 64, lossmith_model::MAX_DEPTH, true), random_block(Key(2), 64));
        let credits = explain(&mut Walker::default(), Level::new(), &tree, &block);
        for row in 0..ROWS {
            let total = crate::mean::mean_below(&tree, 0, &|_| None)
                + credits.iter().map(|credit| credit[row]).sum::<f64>();
            assert!((total - tree.nodes()[tree.leaf(|at| block.columns[at][row])].value).abs() < 1e-13);
        }
    }
}
