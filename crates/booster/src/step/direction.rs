//! A term as a change to the training rows' scores: the direction of a round's search.

use std::ops::Range;
use std::sync::Arc;

use lossmith_base::Result;
use lossmith_data::Aligned;
use lossmith_model::route::plus_leaf_values;
use lossmith_model::{Term, Tree};
use lossmith_trees::{Constraints, LeafSums, Leaves, Slopes, WAYS};

/// One output's step in one round. It has a cell for each leaf, or a single cell if the learner gave no leaves.
#[derive(Default)]
pub(crate) struct Direction {
    term: Option<Term>,
    /// Outputs that share a tree share these.
    pub(super) leaves: Arc<Leaves>,
    /// Where there are no leaves, each row's change, which the cell's step multiplies.
    changes: Vec<f64>,
    pub(super) cells: Vec<Cell>,
    /// Each cell's step as it is being tried.
    pub(super) values: Vec<f64>,
}

/// Rows that move together. A search finds the `length` of their step.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cell {
    /// The step as the learner proposed it.
    pub step: f64,
    /// The loss's slope along that step, and the slope of the penalty at its end.
    pub slope: f64,
    pub penalty: f64,
    pub length: f64,
    pub longest: f64,
    /// What it costs to move the cell from its step, beside the direction's other cells.
    pub curvature: f64,
}

impl Cell {
    /// The cell of a `step` that was fitted to these sums of the `slopes`.
    fn new(step: f64, gradient: f64, curvature: f64, slopes: &Slopes) -> Self {
        let unit = slopes.gradient_unit;
        Self {
            step,
            slope: unit * gradient * step,
            // The learner stopped where the penalty's slope cancels that of its quadratic model.
            penalty: unit * (-gradient * step - curvature * step * step / slopes.step_unit).max(0.0),
            length: 1.0,
            longest: f64::INFINITY,
            curvature: curvature.max(0.0),
        }
    }

    pub fn of_leaf(leaf: &LeafSums, step: f64, slopes: &Slopes) -> Self {
        let longest = (slopes.penalty.max_step * slopes.step_unit / step.abs()).min(f64::MAX);
        Self { longest, ..Self::new(step, leaf.gradient, leaf.curvature, slopes) }
    }
}

impl Direction {
    pub fn has_leaves(&self) -> bool {
        !self.leaves.sums.is_empty()
    }

    /// Adds the step to the scores of other `rows` of the binned table than the fit's own. There must be leaves.
    pub fn add_to_held_out(&self, rows: &[u32], scores: &mut [f64]) {
        let step = |row: u32| self.values[usize::from(self.leaves.of_matrix[row as usize])];
        scores.iter_mut().zip(rows).for_each(|(score, &row)| *score += step(row));
    }

    /// Takes in what a learner has just fitted to `slopes`.
    pub(super) fn propose(&mut self, term: Term, slopes: &Slopes) -> Result<()> {
        if let (Term::Tree(tree), true) = (&term, self.has_leaves()) {
            let leaves = self.leaves.sums.iter().zip(tree.leaf_values());
            self.cells = leaves.map(|(leaf, step)| Cell::of_leaf(leaf, step, slopes)).collect();
        } else {
            self.changes = term.values(slopes.features, slopes.shard.rows);
            let mut sums = [0.0; 2];
            for (row, change) in self.changes.iter().enumerate() {
                let change_by_weight = change * slopes.weights.map_or(1.0, |weights| weights[row]);
                sums[0] += change_by_weight * f64::from(slopes.gradient[row]);
                sums[1] += change_by_weight * change * f64::from(slopes.curvature[row]);
            }
            slopes.shard.cluster.sum(&mut sums)?;
            self.cells = vec![Cell::new(1.0, sums[0], sums[1], slopes)];
        }
        self.term = Some(term);
        Ok(())
    }

    /// Takes in this output's part of a tree that all share.
    pub(super) fn share(&mut self, tree: &Tree, leaves: &Arc<Leaves>, cells: Vec<Cell>) {
        (self.term, self.leaves, self.cells) =
            (Some(Term::Tree(tree.with_leaf_values(&[]))), leaves.clone(), cells);
    }

    /// Gives every cell this `length`. None may go beyond `longest`, nor a leaf further than `radius`.
    pub(super) fn prepare_search(&mut self, length: f64, radius: f64, longest: f64) {
        let radius = if self.has_leaves() { radius } else { f64::INFINITY };
        for cell in &mut self.cells {
            cell.longest = cell.longest.min(longest).min(radius / cell.step.abs());
            cell.length = length.min(cell.longest);
        }
    }

    pub(super) fn stretch(&mut self, factor: f64) {
        self.cells.iter_mut().for_each(|cell| cell.length *= factor);
    }

    /// Takes each cell's step at its length, within the constraints and times `rate`. Returns the term that adds them.
    pub(super) fn settle(&mut self, rate: f64, constraints: &Constraints) -> Term {
        self.values = self
            .cells
            .iter()
            .map(|cell| cell.step * cell.length.clamp(-cell.longest, cell.longest))
            .collect();
        let mut term = self.term.clone().expect("a term has been proposed");
        if let (Term::Tree(tree), true) = (&mut term, self.has_leaves()) {
            let weights: Vec<f64> = self.cells.iter().map(|cell| cell.curvature).collect();
            constraints.enforce(tree, &mut self.values, &weights);
            self.values.iter_mut().for_each(|value| *value *= rate);
            tree.set_leaf_values(&self.values);
        } else {
            self.values[0] *= rate;
            term.scale(self.values[0]);
        }
        term
    }

    /// The changes of a scaled term differ by rounding from scaled changes. This gives scores that are exactly
    /// what the model will predict; the proposal cannot be tried again afterwards.
    pub(super) fn follow_exactly(&mut self, term: &Term, features: &[Aligned]) {
        if !self.has_leaves() {
            (self.changes, self.values) = (term.values(features, self.changes.len()), vec![1.0]);
        }
    }

    /// `out = scores + change` for the rows in `range`, where each cell's step is in `values`.
    #[inline]
    pub(super) fn add(&self, values: &[f64], range: Range<usize>, scores: &[f64], out: &mut [f64]) {
        if self.has_leaves() {
            return plus_leaf_values(values, &self.leaves.of_rows[range], scores, out);
        }
        for ((out, score), change) in out.iter_mut().zip(scores).zip(&self.changes[range]) {
            *out = score + values[0] * change;
        }
    }

    /// Adds the weighted slopes of the rows in `range` to their cells, each of which has [`WAYS`] sums. NaN counts
    /// even in a row without weight, since every row's loss must stay finite.
    #[inline(always)]
    pub(super) fn add_to_cells(
        &self,
        range: Range<usize>,
        slopes: &mut [f64],
        weights: Option<&[f64]>,
        sums: &mut [f64],
    ) {
        if let Some(weights) = weights {
            slopes.iter_mut().zip(&weights[range.clone()]).for_each(|(slope, weight)| *slope *= weight);
        }
        let sums = sums.as_chunks_mut::<WAYS>().0;
        if !self.has_leaves() {
            let changes = slopes.iter().zip(&self.changes[range]).enumerate();
            return changes.for_each(|(at, (slope, change))| sums[0][at % WAYS] += slope * change);
        }
        let ((slopes, last_slopes), (leaves, last_leaves)) =
            (slopes.as_chunks::<WAYS>(), self.leaves.of_rows[range].as_chunks::<WAYS>());
        for (slopes, leaves) in slopes.iter().zip(leaves) {
            (0..WAYS).for_each(|way| sums[usize::from(leaves[way])][way] += slopes[way]);
        }
        last_slopes
            .iter()
            .zip(last_leaves)
            .enumerate()
            .for_each(|(way, (slope, &leaf))| sums[usize::from(leaf)][way] += slope);
    }
}
