//! A spread that is no output of its own, but a move of all outputs together.
//!
//! The logarithms of a gamma's shape and rate, or of a Dirichlet's weights, keep the mean when they rise alike. Such a
//! loss is fitted in other outputs, one of which is that move, and the model is then turned back.

use lossmith_autodiff::{Binary, Graph};
use lossmith_base::Result;
use lossmith_base::simd::weighted_sum;
use lossmith_losses::{Program, Source};
use lossmith_model::{Bounds, Stored, Term, Tree, link_of};
use lossmith_objective::{Objective, Order};

use crate::batch::{BatchEvaluator, Block};
use crate::params::MultiStrategy;
use crate::step::OutputRoles;
use crate::train::{Problem, Trained};

/// The step of the differences that stand for the mean Hessian.
const NUDGE: f64 = 1e-4;

/// A loss in outputs of which one is its spread.
pub(super) struct Mixing {
    objective: Objective,
    roles: OutputRoles,
    /// For each of the caller's outputs, its multiple of each of these.
    matrix: Vec<Vec<f64>>,
}

impl Mixing {
    /// `None` unless the loss has such a spread, and nothing in the fit is tied to the caller's own outputs. A fit
    /// that stops early is left as it is: it does not overfit its spread, and does as well in one stage.
    pub fn find(problem: &Problem) -> Result<Option<Self>> {
        let (program, roles) = (problem.objective.program(), &problem.roles);
        let is_free = problem.spec.allows_stages()
            && !problem.spec.stops_early()
            && problem.inherited.is_none()
            && !problem.data.features().has_offset()
            && problem.constraints.directions.is_none()
            && problem.spec.params.multi_strategy != Some(MultiStrategy::OneOutputPerTree);
        let is_of_one_row = program.statistics.is_empty() && program.aggregates.is_empty();
        let lacks_noise = roles.spreads.is_empty() && roles.noise_constants.is_empty();
        if !(is_free && is_of_one_row && lacks_noise && roles.interact) {
            return Ok(None);
        }
        let Some((matrix, spread)) = candidate(problem)? else { return Ok(None) };
        let Ok(objective) = Objective::of_program(mixed(program, &matrix)) else { return Ok(None) };
        let roles = OutputRoles::find(&objective, problem.data)?;
        Ok((roles.spreads == [spread]).then_some(Self { objective, roles, matrix }))
    }

    /// The problem in the new outputs.
    pub fn problem<'p>(&'p self, problem: &Problem<'p>) -> Problem<'p> {
        Problem {
            objective: &self.objective,
            link: link_of(self.objective.program()),
            roles: self.roles.clone(),
            ..problem.clone()
        }
    }

    /// Turns a fit of the new outputs into one of the caller's.
    pub fn restore(&self, trained: &mut Trained) {
        self.restore_model(&mut trained.model);
        for fold in &mut trained.held_out {
            (fold.scores, fold.corrected) = (self.apply(&fold.scores), self.apply(&fold.corrected));
        }
    }

    /// Each distinct tree of a round moves all of the caller's outputs, so it becomes a round of its own.
    pub fn restore_model(&self, model: &mut Stored) {
        let (outputs, mut terms) = (self.matrix.len(), Vec::new());
        for round in model.terms.chunks(outputs) {
            let trees = round.iter().map(|term| term.as_tree().expect("stages grow trees"));
            // The spread's trees are fewer than the rounds.
            let is_blank = |output: usize, tree: &Tree| {
                self.roles.spreads.contains(&output) && tree.leaf_values() == [0.0]
            };
            let mut left: Vec<(usize, &Tree)> =
                trees.enumerate().filter(|&(output, tree)| !is_blank(output, tree)).collect();
            while let Some(&(_, first)) = left.first() {
                let shared: Vec<_> = left.extract_if(.., |(_, tree)| tree.has_splits_of(first)).collect();
                let leaves = first.leaves().count();
                let mut values = vec![0.0; outputs * leaves];
                for (output, tree) in &shared {
                    values[output * leaves..][..leaves].copy_from_slice(&tree.leaf_values());
                }
                let mut shape = first.clone();
                shape.scale_gains(shared.len() as f64 / outputs as f64);
                let values = self.apply(&values);
                terms.extend(values.chunks(leaves).map(|own| Term::Tree(shape.with_leaf_values(own))));
            }
        }
        model.base_scores = self.apply(&model.base_scores);
        (model.terms, model.bounds) = (terms, vec![Bounds::NONE; outputs]);
    }

    /// The caller's outputs, from flat values of the new ones.
    fn apply(&self, flat: &[f64]) -> Vec<f64> {
        let len = flat.len() / self.matrix.len();
        let mix = |factors: &[f64], at: usize| -> f64 {
            factors.iter().enumerate().map(|(output, factor)| factor * flat[output * len + at]).sum()
        };
        self.matrix.iter().flat_map(|factors| (0..len).map(move |at| mix(factors, at))).collect()
    }
}

/// A matrix to try, and which of its columns would be the spread.
///
/// That column moves each output by 1, to the side that makes up for the first one's move. The other columns are
/// orthogonal to it under the mean Hessian, as a gamma's mean is to its shape, so that neither stage undoes the other.
fn candidate(problem: &Problem) -> Result<Option<(Vec<Vec<f64>>, usize)>> {
    let (objective, data, start) = (problem.objective, problem.data, &problem.roles.start);
    let (outputs, constants) = (start.len(), objective.initial_constants());
    let mut evaluator = BatchEvaluator::new(objective, &data.rows, &problem.spec.cluster)?;
    let mut gradient = |direction: &[f64], step: f64| {
        let fill = |output: usize, _, out: &mut [f64]| out.fill(start[output] + step * direction[output]);
        let visit = |block: &mut Block, sums: &mut [f64]| {
            for (output, sum) in sums.iter_mut().enumerate() {
                *sum += weighted_sum(block.gradient(output), block.weights, |slope| slope);
            }
        };
        evaluator.sum((Order::Gradient, &constants), fill, outputs, visit)
    };
    let mut hessian_times = |direction: &[f64]| -> Result<Vec<f64>> {
        let (above, below) = (gradient(direction, NUDGE)?, gradient(direction, -NUDGE)?);
        Ok(above.iter().zip(below).map(|(above, below)| above - below).collect())
    };
    let unit = |own: usize| (0..outputs).map(|output| f64::from(output == own)).collect::<Vec<f64>>();
    let cross = hessian_times(&unit(0))?;
    let mut along: Vec<f64> = cross.iter().map(|entry| -entry.signum()).collect();
    along[0] = 1.0;
    let pull = hessian_times(&along)?;
    let curvature: f64 = pull.iter().zip(&along).map(|(pull, along)| pull * along).sum();
    if !(cross.iter().all(|entry| entry.is_normal()) && curvature.is_normal() && curvature > 0.0) {
        return Ok(None);
    }
    let spread = (0..outputs).max_by(|&a, &b| pull[a].abs().total_cmp(&pull[b].abs())).unwrap_or(0);
    let entry = |output: usize, column: usize| match column == spread {
        true => along[output],
        false => f64::from(output == column) - along[output] * pull[column] / curvature,
    };
    let matrix = (0..outputs).map(|output| (0..outputs).map(|column| entry(output, column)).collect());
    Ok(Some((matrix.collect(), spread)))
}

/// The program whose scores, times the `matrix`, are this one's.
fn mixed(program: &Program, matrix: &[Vec<f64>]) -> Program {
    let replace = |graph: &mut Graph, number: u32| {
        let Source::Score(output) = program.sources[number as usize] else { return graph.input(number) };
        let mut sum = graph.constant(0.0);
        for (column, &factor) in matrix[output].iter().enumerate() {
            let score = graph.input(program.input(Source::Score(column)).expect("every score is an input"));
            let factor = graph.constant(factor);
            let product = graph.binary(Binary::Mul, factor, score);
            sum = graph.binary(Binary::Add, sum, product);
        }
        sum
    };
    let mut mixed = program.clone();
    let roots: Vec<_> = program.predictions.iter().map(|own| own.node).chain([program.value]).collect();
    let copies = mixed.graph.substitute(&program.graph, &roots, replace);
    mixed.predictions.iter_mut().zip(&copies).for_each(|(own, &copy)| own.node = copy);
    mixed.value = copies[roots.len() - 1];
    mixed
}
