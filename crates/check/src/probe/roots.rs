//! The search along one input for the places where branches change.

use std::cmp::Ordering;

use super::{Branch, Landscape, rounded, significant, single, with};

/// The search runs over this many powers of ten on each side of 1.
const DECADES: i32 = 30;
/// At most this many roots of one branch are found.
const MOST_ROOTS: usize = 8;

impl Landscape {
    /// The values of one input at which real `branches` change, as the rest of `point` stays, in increasing order.
    pub fn roots<'a>(&self, point: &[f64], input: usize, branches: &[&'a Branch]) -> Vec<(f64, &'a Branch)> {
        let branches: Vec<&Branch> =
            branches.iter().copied().filter(|branch| branch.inputs.contains(&(input as u32))).collect();
        if !branches.iter().any(|branch| branch.is_real) {
            return Vec::new();
        }
        let at = |x: f64| (x, self.evaluate(&with(point, input, x)));
        let powers = (-DECADES..=DECADES).flat_map(|k| [1.0, -1.0].map(|sign| sign * 10_f64.powi(k)));
        let mut grid: Vec<(f64, Vec<f64>)> = powers.chain([0.0]).map(at).collect();
        let mut roots = Vec::new();
        // Inner branches come first, and their roots refine the grid for those that follow.
        for branch in branches {
            grid.sort_by(|a, b| a.0.total_cmp(&b.0));
            let changes = grid.windows(2).filter(|pair| {
                branch.order(&pair[0].1).zip(branch.order(&pair[1].1)).is_some_and(|(a, b)| a != b)
            });
            let found: Vec<f64> = changes
                .take(MOST_ROOTS)
                .map(|pair| bisect(pair[0].0, pair[1].0, |x| branch.order(&at(x).1)))
                .collect();
            grid.extend(found.iter().map(|&root| at(root)));
            roots.extend(found.into_iter().filter(|_| branch.is_real).map(|root| (root, branch)));
        }
        roots.sort_by(|a, b| a.0.total_cmp(&b.0));
        roots
    }

    /// Values of one input on, beside and between the places where one of `branches` changes. For a label or
    /// column, branches that read a score are left to the search along that score.
    pub fn around<'a>(
        &self,
        point: &[f64],
        input: usize,
        branches: impl IntoIterator<Item = &'a Branch>,
    ) -> Vec<f64> {
        let is_relevant =
            |branch: &&Branch| input < self.outputs || branch.inputs[0] as usize >= self.outputs;
        let branches: Vec<&Branch> = branches.into_iter().filter(is_relevant).collect();
        let mut roots: Vec<f64> =
            self.roots(point, input, &branches).into_iter().map(|it| single(it.0)).collect();
        roots.dedup();
        let between: Vec<f64> = roots.windows(2).map(|pair| single(0.5 * (pair[0] + pair[1]))).collect();
        between.into_iter().chain(roots.into_iter().flat_map(beside)).collect()
    }
}

/// The place from `low` to `high` where `order` changes, to the last digit, since it may be an equality.
fn bisect(mut low: f64, mut high: f64, order: impl Fn(f64) -> Option<Ordering>) -> f64 {
    let first = order(low);
    for _ in 0..58 {
        let middle = 0.5 * (low + high);
        *(if order(middle) == first { &mut low } else { &mut high }) = middle;
    }
    let round = if high.abs() < 1e-31 { 0.0 } else { significant(high, 12) };
    [round, high, low].into_iter().find(|&x| order(x) == Some(Ordering::Equal)).unwrap_or(round)
}

/// A root, and round numbers at several distances on both sides of it.
fn beside(root: f64) -> impl Iterator<Item = f64> {
    let size = if root == 0.0 { 1.0 } else { root.abs() };
    let steps = [(1e-4, 6), (1e-2, 4), (0.2, 2), (0.9, 2), (3.0, 1)];
    let around = move |(share, digits): (f64, usize)| {
        [-share, share].map(|share| rounded(root + share * size, digits))
    };
    steps.into_iter().flat_map(around).chain([root])
}
