//! A term as a change to the training rows' scores.

use std::ops::Range;

use crate::data::Aligned;
use crate::learner::{Leaves, Slopes};
use crate::model::Term;
use crate::tree::{Constraints, plus_leaf_values};

/// One output's step in one round. It has one cell for each leaf, or a single cell if the learner gave no leaves;
/// the search finds a length for each.
#[derive(Default)]
pub(super) struct Move {
    pub leaves: Leaves,
    /// Where there are no leaves, each row's change.
    rows: Vec<f64>,
    /// What each cell adds, or what multiplies `rows`, as the learner proposed it.
    pub proposed: Vec<f64>,
    /// The same as it is being tried.
    pub values: Vec<f64>,
    /// For each cell, the loss's slope along the proposed step, and that of the penalty at its end.
    pub slopes: Vec<[f64; 2]>,
    /// The longest that each cell's step may be made.
    pub longest: Vec<f64>,
}

/// What a [`Move`] proposes, kept so that a turn can be undone.
pub(super) struct Course {
    proposed: Vec<f64>,
    slopes: Vec<[f64; 2]>,
    longest: Vec<f64>,
}

impl Move {
    pub fn has_leaves(&self) -> bool {
        !self.leaves.sums.is_empty()
    }

    /// Takes in what a learner has just fitted to `slopes`.
    pub fn propose(&mut self, term: &Term, slopes: &Slopes) -> crate::error::Result<()> {
        let unit = slopes.gradient_unit;
        // The learner stopped where the penalty's slope cancels that of its quadratic model.
        let cell = |slope: f64, bend: f64| [unit * slope, unit * (-slope - bend / slopes.step_unit).max(0.0)];
        if let (Term::Tree(tree), true) = (term, self.has_leaves()) {
            self.proposed = tree.leaf_values();
            let leaves = self.leaves.sums.iter().zip(&self.proposed);
            self.slopes =
                leaves.map(|(leaf, step)| cell(leaf.gradient * step, leaf.curvature * step * step)).collect();
            let most = slopes.penalty.max_step * slopes.step_unit;
            self.longest = self.proposed.iter().map(|step| most / step.abs()).collect();
        } else {
            self.rows = term.values(slopes.features, slopes.place.rows);
            let mut sums = [0.0; 2];
            for (row, change) in self.rows.iter().enumerate() {
                let change_by_weight = change * slopes.weights.map_or(1.0, |weights| weights[row]);
                sums[0] += change_by_weight * f64::from(slopes.gradient[row]);
                sums[1] += change_by_weight * change * f64::from(slopes.curvature[row]);
            }
            slopes.place.cluster.sum(&mut sums)?;
            (self.proposed, self.slopes, self.longest) =
                (vec![1.0], vec![cell(sums[0], sums[1])], vec![f64::INFINITY]);
        }
        Ok(())
    }

    /// Keeps every leaf's step within `most`.
    pub fn limit(&mut self, most: f64) {
        if self.has_leaves() {
            self.longest
                .iter_mut()
                .zip(&self.proposed)
                .for_each(|(longest, step)| *longest = longest.min(most / step.abs()));
        }
    }

    /// Each leaf's gradient sum in the loss's own units, and the step that is proposed for each unit of it.
    pub fn gradients(&self) -> impl Iterator<Item = (f64, f64)> {
        let leaf = |(slopes, step): (&[f64; 2], &f64)| {
            if slopes[0] < 0.0 { (slopes[0] / step, step * step / slopes[0]) } else { (0.0, 0.0) }
        };
        self.slopes.iter().zip(&self.proposed).map(leaf)
    }

    /// Proposes the steps for other gradient sums.
    pub fn redirect(&mut self, gradients: Vec<f64>) {
        let old: Vec<(f64, f64)> = self.gradients().collect();
        for (leaf, ((old, _), new)) in
            old.into_iter().zip(gradients).enumerate().filter(|(_, ((old, _), _))| *old != 0.0)
        {
            let ratio = new / old;
            self.proposed[leaf] *= ratio;
            self.slopes[leaf] = self.slopes[leaf].map(|slope| slope * ratio * ratio);
            self.longest[leaf] /= ratio.abs();
        }
    }

    /// All that [`Move::redirect`] changes.
    pub fn course(&self) -> Course {
        Course { proposed: self.proposed.clone(), slopes: self.slopes.clone(), longest: self.longest.clone() }
    }

    pub fn return_to(&mut self, course: Course) {
        Course { proposed: self.proposed, slopes: self.slopes, longest: self.longest } = course;
    }

    /// Proposes each cell's step times its length.
    pub fn lengthen(&mut self, lengths: &[f64]) {
        for (cell, &length) in lengths.iter().enumerate() {
            self.proposed[cell] *= length;
            self.slopes[cell] = [self.slopes[cell][0] * length, self.slopes[cell][1] * length * length];
            self.longest[cell] /= length;
        }
    }

    /// Tries each cell's proposed step times `length(cell)`.
    pub fn stretch(&mut self, length: impl Fn(usize) -> f64) {
        self.values = self
            .proposed
            .iter()
            .enumerate()
            .map(|(cell, step)| step * length(cell).min(self.longest[cell]))
            .collect();
    }

    /// Makes the values being tried obey the constraints, shrinks them, and returns the term that adds them.
    pub fn settle(&mut self, proposed: &Term, rate: f64, constraints: &Constraints) -> Term {
        let mut term = proposed.clone();
        if let (Term::Tree(tree), true) = (&mut term, self.has_leaves()) {
            let weights: Vec<f64> = self.leaves.sums.iter().map(|leaf| leaf.curvature.max(0.0)).collect();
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
    pub fn follow_exactly(&mut self, term: &Term, features: &[Aligned]) -> bool {
        if !self.has_leaves() {
            (self.rows, self.values) = (term.values(features, self.rows.len()), vec![1.0]);
        }
        !self.has_leaves()
    }

    /// `out = scores + change`, for the rows in `range`.
    #[inline]
    pub fn add(&self, values: &[f64], range: Range<usize>, scores: &[f64], out: &mut [f64]) {
        if self.has_leaves() {
            return plus_leaf_values(values, &self.leaves.of_rows[range], scores, out);
        }
        for ((out, score), change) in out.iter_mut().zip(scores).zip(&self.rows[range]) {
            *out = score + values[0] * change;
        }
    }
}
