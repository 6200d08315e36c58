//! Prediction of a few rows: many trees are walked in step on the raw values, so that their loads overlap.

use super::Term;
use crate::tree::Rule;

/// Trees that are walked together.
const ABREAST: usize = 16;

/// One node. A row goes on to `left` if its input is at most the threshold, and else to the node after it.
/// A leaf has its value in place of a threshold.
#[derive(Clone, Copy, Debug)]
struct Step {
    threshold: f64,
    input: u32,
    left: u32,
}

/// A model's trees in one array. Their inputs are minus infinity, on which leaves lead to themselves, and
/// then each feature twice: as it is, where NaN goes right, and with NaN as minus infinity.
#[derive(Clone, Debug)]
pub(super) struct Flat {
    steps: Vec<Step>,
    /// For each node that tests a category, the levels that go left. Empty if the model has none.
    sets: Vec<Option<Box<[bool]>>>,
    /// Each term's root and depth. A term that is not a tree has a single leaf of 0 here.
    roots: Vec<(u32, usize)>,
}

impl Flat {
    pub fn new(terms: &[Term]) -> Self {
        let mut flat = Self { steps: Vec::new(), sets: Vec::new(), roots: Vec::new() };
        let stump = [crate::tree::Node { branch: None, value: 0.0, cover: 0.0 }];
        for nodes in terms.iter().map(|term| term.as_tree().map_or(&stump[..], |tree| tree.nodes())) {
            let (root, mut depths) = (flat.steps.len(), vec![0; nodes.len()]);
            for (at, node) in nodes.iter().enumerate() {
                let (mut step, mut set) =
                    (Step { threshold: node.value, input: 0, left: (root + at) as u32 }, None);
                if let Some(branch) = &node.branch {
                    let depth = depths[at] + 1;
                    depths[branch.left..][..2].fill(depth);
                    step.input = (1 + 2 * branch.feature + usize::from(branch.missing_left)) as u32;
                    step.left = (root + branch.left) as u32;
                    match &branch.rule {
                        Rule::AtMost(threshold) => step.threshold = *threshold,
                        Rule::OneOf(levels) => {
                            let all = 0..levels.last().map_or(0, |last| last + 1);
                            set = Some(all.map(|level| levels.binary_search(&level).is_ok()).collect());
                        }
                    }
                }
                flat.steps.push(step);
                flat.sets.push(set);
            }
            flat.roots.push((root as u32, depths.into_iter().max().unwrap_or(0)));
        }
        if flat.sets.iter().all(Option::is_none) {
            flat.sets = Vec::new();
        }
        flat
    }

    /// Room for the inputs of a row of so many features.
    pub fn scratch(features: usize) -> Vec<f64> {
        vec![f64::NEG_INFINITY; 1 + 2 * features]
    }

    /// Adds the first `terms` of the model to one row's scores.
    pub fn add(&self, terms: &[Term], row: impl Fn(usize) -> f64, inputs: &mut [f64], scores: &mut [f64]) {
        for (feature, both) in inputs[1..].chunks_exact_mut(2).enumerate() {
            let value = row(feature);
            both.copy_from_slice(&[value, value.max(f64::NEG_INFINITY)]);
        }
        if self.sets.is_empty() {
            return self.walk(terms, inputs, scores, |_, step, value| value <= step.threshold);
        }
        self.walk(terms, inputs, scores, |place, step, value| match &self.sets[place] {
            Some(set) => value >= 0.0 && set.get(value as usize) == Some(&true),
            None => value <= step.threshold,
        });
    }

    fn walk(
        &self,
        terms: &[Term],
        inputs: &[f64],
        scores: &mut [f64],
        goes_left: impl Fn(usize, &Step, f64) -> bool,
    ) {
        let (steps, mut outputs) = (&self.steps[..], (0..scores.len()).cycle());
        for (roots, terms) in self.roots.chunks(ABREAST).zip(terms.chunks(ABREAST)) {
            let mut places: [u32; ABREAST] = std::array::from_fn(|at| roots[at.min(roots.len() - 1)].0);
            for _ in 0..roots.iter().map(|(_, depth)| *depth).max().unwrap_or(0) {
                for place in &mut places {
                    let step = &steps[*place as usize];
                    *place =
                        step.left + u32::from(!goes_left(*place as usize, step, inputs[step.input as usize]));
                }
            }
            let values = terms.iter().zip(places).map(|(term, place)| match term {
                Term::Tree(_) => steps[place as usize].threshold,
                Term::Linear(linear) => linear.value(|feature| inputs[1 + 2 * feature]),
            });
            match scores {
                // A single sum stays in a register.
                [score] => *score = values.fold(*score, |score, value| score + value),
                _ => values.zip(&mut outputs).for_each(|(value, output)| scores[output] += value),
            }
        }
    }
}
