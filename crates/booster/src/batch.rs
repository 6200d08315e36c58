//! One pass over a table: make scores, evaluate the loss at them, and look at the result, a block at a time.

use std::borrow::Cow;
use std::ops::Range;

use lossmith_base::memory::Slab;
use lossmith_base::scheduler::{spread, spread_with};
use lossmith_base::simd::weighted_sum;
use lossmith_base::threads::{BLOCK, Interrupt, add_in_order, by_span, pieces, spans};
use lossmith_base::{Cluster, Result};
use lossmith_model::{Bounds, clamp};
use lossmith_objective::{
    BlockEvaluator, Constants, CurveEvaluator, Derivatives, Evaluator, Frozen, Objective, Order, Rows,
    TableEvaluator,
};

/// The loss on a block of rows.
pub(crate) struct Block<'a> {
    pub rows: Range<usize>,
    pub weights: Option<&'a [f64]>,
    /// The scores before the bounds are applied, output by output.
    pub scores: &'a [f64],
    pub derivatives: &'a mut Derivatives,
    pub frozen: Frozen<'a>,
    /// This thread's evaluator of each output's curves.
    pub evaluators: &'a mut [CurveEvaluator],
}

impl Block<'_> {
    /// Where one output lies in the block's flat arrays.
    pub fn part(&self, output: usize) -> Range<usize> {
        output * self.rows.len()..(output + 1) * self.rows.len()
    }

    pub fn value(&self) -> &[f64] {
        &self.derivatives.value
    }

    pub fn gradient(&self, output: usize) -> &[f64] {
        &self.derivatives.gradient[self.part(output)]
    }

    pub fn hessian(&self, output: usize) -> &[f64] {
        &self.derivatives.hessian[self.part(output)]
    }
}

/// Writes one output's scores for some rows.
pub(crate) trait Fill: Fn(usize, Range<usize>, &mut [f64]) + Sync {}
impl<F: Fn(usize, Range<usize>, &mut [f64]) + Sync> Fill for F {}

/// Fills from flat scores of so many rows.
pub(crate) fn copy_of(scores: &[f64], rows: usize) -> impl Fill {
    move |output: usize, range: Range<usize>, out: &mut [f64]| {
        out.copy_from_slice(&scores[output * rows..][range])
    }
}

pub(crate) struct BatchEvaluator<'a> {
    pub objective: &'a Objective,
    pub rows: &'a Rows<'a>,
    pub cluster: &'a Cluster,
    pub whole: TableEvaluator<'a>,
    pub interrupt: Interrupt<'a>,
    /// The loss is taken at scores that are clipped to these, as a model's are.
    pub bounds: Vec<Bounds>,
    /// All scores of the last pass, which only coupled rows need at once.
    scores: Slab<f64>,
}

/// One thread's memory for a block's scores, before and after the bounds.
struct Scratch {
    scores: [Slab<f64>; 2],
    evaluators: Vec<CurveEvaluator>,
}

impl<'a> BatchEvaluator<'a> {
    pub fn new(objective: &'a Objective, rows: &'a Rows<'a>, cluster: &'a Cluster) -> Result<Self> {
        Ok(Self {
            objective,
            rows,
            cluster,
            whole: objective.table(rows, cluster)?,
            interrupt: Interrupt::default(),
            bounds: vec![Bounds::NONE; objective.outputs()],
            scores: Slab::zeroed(if objective.is_coupled() { rows.len() * objective.outputs() } else { 0 }),
        })
    }

    /// `visit` adds to `len` sums, which are returned as totals over all workers. Each span of rows has its own entry
    /// of `states`.
    pub fn pass<S: Send>(
        &mut self,
        (order, constants): (Order, &Constants),
        states: Vec<S>,
        fill: impl Fill,
        len: usize,
        visit: impl Fn(&mut S, &mut Block, &mut [f64]) + Sync,
    ) -> Result<Vec<f64>> {
        self.interrupt.check()?;
        let (objective, table, bounds) = (self.objective, self.rows, &self.bounds);
        let (rows, outputs, is_bounded) =
            (table.len(), objective.outputs(), bounds.iter().any(Bounds::is_finite));
        let weights = |rows: &Range<usize>| table.weights.as_ref().map(|weights| &weights[rows.clone()]);
        let scratch = || Scratch {
            scores: [true, is_bounded]
                .map(|used| Slab::zeroed(usize::from(used) * BLOCK.min(rows) * outputs)),
            evaluators: evaluators(outputs),
        };
        let fill_block = |rows: &Range<usize>, scores: &mut [f64]| {
            let outputs = scores.chunks_mut(rows.len()).take(outputs).enumerate();
            outputs.for_each(|(output, scores)| fill(output, rows.clone(), scores));
        };
        if objective.is_coupled() {
            spread(
                spans(rows).into_iter().zip(by_span(&mut self.scores, rows)).collect(),
                |(span, scores)| {
                    for (output, scores) in scores.into_iter().enumerate() {
                        fill(output, span.clone(), scores);
                        clamp(&bounds[output..=output], scores);
                    }
                },
            );
            let blocks = self.whole.blocks(&self.scores, constants, order)?;
            let visit =
                |(evaluator, scratch): &mut (BlockEvaluator, Scratch), state: &mut S, rows, sums: &mut _| {
                    let Scratch { scores: [scores, _], evaluators } = scratch;
                    fill_block(&rows, scores);
                    let (derivatives, frozen) = (evaluator.evaluate(rows.clone()), blocks.frozen());
                    visit(
                        state,
                        &mut Block { weights: weights(&rows), rows, scores, derivatives, frozen, evaluators },
                        sums,
                    );
                };
            return sum_blocks(rows, self.cluster, states, len, || (blocks.evaluator(), scratch()), visit);
        }
        let visit =
            |(evaluator, scratch): &mut (Evaluator, Scratch), state: &mut S, rows: Range<_>, sums: &mut _| {
                let Scratch { scores: [scores, bounded], evaluators } = scratch;
                fill_block(&rows, scores);
                let scores = &scores[..rows.len() * outputs];
                let mut at = scores;
                if is_bounded {
                    let bounded = &mut bounded[..scores.len()];
                    bounded.copy_from_slice(scores);
                    clamp(bounds, bounded);
                    at = bounded;
                }
                let derivatives = evaluator.evaluate(table, rows.clone(), at, constants);
                if !all_finite(&derivatives.gradient) {
                    step_over_cusps(objective, table, rows.start, at, constants, derivatives);
                }
                let frozen = objective.frozen(table, rows.clone(), at, constants);
                visit(
                    state,
                    &mut Block { weights: weights(&rows), rows, scores, derivatives, frozen, evaluators },
                    sums,
                );
            };
        sum_blocks(rows, self.cluster, states, len, || (objective.evaluator(order), scratch()), visit)
    }

    /// A pass that keeps nothing but its sums.
    pub fn sum(
        &mut self,
        what: (Order, &Constants),
        fill: impl Fill,
        len: usize,
        visit: impl Fn(&mut Block, &mut [f64]) + Sync,
    ) -> Result<Vec<f64>> {
        let states = vec![(); spans(self.rows.len()).len()];
        self.pass(what, states, fill, len, |(), block, sums| visit(block, sums))
    }

    /// The weighted sum of the loss.
    pub fn total_loss(&mut self, constants: &Constants, fill: impl Fill) -> Result<f64> {
        let visit = |block: &mut Block, sums: &mut [f64]| {
            sums[0] += weighted_sum(block.value(), block.weights, |value| value)
        };
        Ok(self.sum((Order::Value, constants), fill, 1, visit)?[0])
    }

    /// Flat scores within the bounds.
    pub fn bounded<'s>(&self, scores: &'s [f64]) -> Cow<'s, [f64]> {
        bounded(&self.bounds, scores)
    }

    /// The first of this worker's rows whose loss or gradient is not finite at these scores, and what fails there.
    pub fn first_failure(
        &mut self,
        scores: &[f64],
        constants: &Constants,
    ) -> Result<Option<(usize, String)>> {
        let rows = self.rows.len();
        let derivatives = std::mem::take(self.whole.evaluate(scores, constants, Order::Hessian)?);
        let failure = |values: &[f64]| values.iter().position(|value| !value.is_finite()).map(|at| at % rows);
        let row = [&derivatives.value, &derivatives.gradient, &derivatives.hessian]
            .into_iter()
            .find_map(|values| failure(values));
        Ok(row.map(|row| {
            let scores: Vec<f64> = scores[row..].iter().step_by(rows).copied().collect();
            (row, self.objective.explain(self.rows, row, &scores, constants))
        }))
    }
}

/// Flat scores within their outputs' bounds.
pub(crate) fn bounded<'s>(bounds: &[Bounds], scores: &'s [f64]) -> Cow<'s, [f64]> {
    let mut scores = Cow::Borrowed(scores);
    if bounds.iter().any(Bounds::is_finite) {
        clamp(bounds, scores.to_mut());
    }
    scores
}

/// A pass over the curves of so many outputs, which does not evaluate the loss itself.
pub(crate) fn sum_curves(
    (rows, outputs): (usize, usize),
    cluster: &Cluster,
    len: usize,
    visit: impl Fn(&mut [CurveEvaluator], Range<usize>, &mut [f64]) + Sync,
) -> Result<Vec<f64>> {
    let states = vec![(); spans(rows).len()];
    sum_blocks(
        rows,
        cluster,
        states,
        len,
        || evaluators(outputs),
        |all, (), rows, sums| visit(all, rows, sums),
    )
}

fn evaluators(outputs: usize) -> Vec<CurveEvaluator> {
    (0..outputs).map(|_| CurveEvaluator::default()).collect()
}

/// Adds up what `visit` makes of each block, in an order that does not depend on the threads.
fn sum_blocks<S: Send, T>(
    rows: usize,
    cluster: &Cluster,
    states: Vec<S>,
    len: usize,
    scratch: impl Fn() -> T + Sync,
    visit: impl Fn(&mut T, &mut S, Range<usize>, &mut [f64]) + Sync,
) -> Result<Vec<f64>> {
    let visit_span = |scratch: &mut T, (span, mut state): (Range<usize>, S)| {
        let mut sums = vec![0.0; len];
        pieces(span, BLOCK).for_each(|rows| visit(scratch, &mut state, rows, &mut sums));
        sums
    };
    let parts = spread_with(spans(rows).into_iter().zip(states).collect(), scratch, visit_span);
    let mut sums = add_in_order(len, parts.iter().map(Vec::as_slice));
    cluster.sum(&mut sums)?;
    Ok(sums)
}

fn all_finite(values: &[f64]) -> bool {
    fearless_simd::dispatch!(lossmith_base::simd::level(), _simd => values.iter().fold(true, |all, value| all & value.is_finite()))
}

/// At a cusp, as of `sqrt(abs(r))` at 0, the loss is finite but has no derivative. Such a row gets the mean of the
/// slopes just beside it. If those are not finite either, the failure stays for the caller to report.
#[cold]
fn step_over_cusps(
    objective: &Objective,
    table: &Rows,
    first: usize,
    scores: &[f64],
    constants: &Constants,
    block: &mut Derivatives,
) {
    let len = block.value.len();
    let mut evaluator = objective.evaluator(Order::Gradient);
    for at in 0..block.gradient.len() {
        let (output, row) = (at / len, at % len);
        if block.gradient[at].is_finite() || !block.value[row].is_finite() {
            continue;
        }
        let mut point: Vec<f64> = scores[row..].iter().step_by(len).copied().collect();
        // A power of two keeps the two sides exactly as far from the cusp.
        let nudge = (scores[at].abs().max(1e-3).log2().floor() - 30.0).exp2();
        let sides = [-nudge, nudge].map(|nudge| {
            point[output] = scores[at] + nudge;
            evaluator.evaluate(table, first + row..first + row + 1, &point, constants).gradient[output]
        });
        block.gradient[at] = sides[0].midpoint(sides[1]);
    }
}
