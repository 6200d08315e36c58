//! One pass over a table: make scores, evaluate the loss at them, and look at the result, a block at a time.

use std::ops::Range;

use lossmith_objective::{
    BlockEvaluator, Cluster, Constants, Derivatives, Evaluator, Objective, Order, Rows, TableEvaluator,
};

use crate::crew::{spread, spread_with};
use crate::error::Result;
use crate::memory::Slab;
use crate::simd::weighted_sum;
use crate::threads::{BLOCK, Interrupt, add_in_order, by_span, pieces, spans};

/// The loss on a block of rows.
pub(crate) struct Block<'a> {
    pub rows: Range<usize>,
    pub weights: Option<&'a [f64]>,
    derivatives: &'a Derivatives,
}

impl Block<'_> {
    fn part<'d>(&self, flat: &'d [f64], output: usize) -> &'d [f64] {
        &flat[output * self.rows.len()..][..self.rows.len()]
    }

    pub fn value(&self) -> &[f64] {
        self.part(&self.derivatives.value, 0)
    }

    pub fn gradient(&self, output: usize) -> &[f64] {
        self.part(&self.derivatives.gradient, output)
    }

    pub fn hessian(&self, output: usize) -> &[f64] {
        self.part(&self.derivatives.hessian, output)
    }
}

pub(crate) struct Sweeper<'a> {
    pub objective: &'a Objective,
    pub rows: &'a Rows<'a>,
    pub cluster: &'a Cluster,
    pub whole: TableEvaluator<'a>,
    pub interrupt: Interrupt<'a>,
    /// Scores below the first or above the second count as outside the loss's domain.
    pub walls: Option<[f64; 2]>,
    /// All scores of the last sweep, which only coupled rows need at once.
    pub scores: Slab<f64>,
}

impl<'a> Sweeper<'a> {
    pub fn new(objective: &'a Objective, rows: &'a Rows<'a>, cluster: &'a Cluster) -> Result<Self> {
        Ok(Self {
            objective,
            rows,
            cluster,
            whole: objective.table(rows, cluster)?,
            interrupt: Interrupt::default(),
            walls: None,
            scores: Slab::zeroed(if objective.is_coupled() { rows.len() * objective.outputs() } else { 0 }),
        })
    }

    /// `fill` writes one output's scores for some rows, and `visit` adds to `len` sums, which are returned as totals
    /// over all workers. Each span of rows has its own entry of `states`.
    pub fn sweep<S: Send>(
        &mut self,
        (order, constants): (Order, &Constants),
        mut states: Vec<S>,
        fill: impl Fn(&mut S, usize, Range<usize>, &mut [f64]) + Sync,
        len: usize,
        visit: impl Fn(&mut S, &Block, &mut [f64]) + Sync,
    ) -> Result<Vec<f64>> {
        self.interrupt.check()?;
        let (objective, table) = (self.objective, self.rows);
        let walls = self.walls;
        let (rows, outputs) = (table.len(), objective.outputs());
        let weights = |rows: &Range<usize>| table.weights.as_ref().map(|weights| &weights[rows.clone()]);
        let parts: Vec<Vec<f64>> = if objective.is_coupled() {
            let by_span = spans(rows).into_iter().zip(&mut states).zip(by_span(&mut self.scores, rows));
            spread(by_span.collect(), |((span, state), scores)| {
                scores
                    .into_iter()
                    .enumerate()
                    .for_each(|(output, scores)| fill(state, output, span.clone(), scores));
            });
            let blocks = self.whole.blocks(&self.scores, constants, order)?;
            let visit_span = |evaluator: &mut BlockEvaluator, (span, state): (Range<usize>, &mut S)| {
                let mut sums = vec![0.0; len];
                for rows in pieces(span, BLOCK) {
                    let derivatives = evaluator.evaluate(rows.clone());
                    visit(state, &Block { weights: weights(&rows), rows, derivatives }, &mut sums);
                }
                sums
            };
            spread_with(spans(rows).into_iter().zip(&mut states).collect(), || blocks.evaluator(), visit_span)
        } else {
            let scratch = || (objective.evaluator(order), Slab::zeroed(BLOCK.min(rows) * outputs));
            let visit_span = |(evaluator, scores): &mut (Evaluator, Slab<f64>),
                              (span, state): (Range<usize>, &mut S)| {
                let mut sums = vec![0.0; len];
                for rows in pieces(span, BLOCK) {
                    let scores = &mut scores[..rows.len() * outputs];
                    scores
                        .chunks_mut(rows.len())
                        .enumerate()
                        .for_each(|(output, scores)| fill(state, output, rows.clone(), scores));
                    let derivatives = evaluator.evaluate(table, rows.clone(), scores, constants);
                    if !all_finite(&derivatives.gradient) {
                        step_over_cusps(objective, table, rows.start, scores, constants, derivatives);
                    }
                    if let Some([low, high]) = walls {
                        let outside = derivatives
                            .value
                            .iter_mut()
                            .zip(&*scores)
                            .filter(|(_, score)| !(low..=high).contains(*score));
                        outside.for_each(|(value, _)| *value = f64::NAN);
                    }
                    visit(state, &Block { weights: weights(&rows), rows, derivatives }, &mut sums);
                }
                sums
            };
            spread_with(spans(rows).into_iter().zip(&mut states).collect(), scratch, visit_span)
        };
        let mut sums = add_in_order(len, parts.iter().map(Vec::as_slice));
        self.cluster.sum(&mut sums)?;
        Ok(sums)
    }

    /// The loss and its derivatives in every row.
    pub fn all_rows(&mut self, scores: &[f64], constants: &Constants, order: Order) -> Result<Derivatives> {
        // Taken out, so that their memory is not held for the rest of the fit.
        Ok(std::mem::take(self.whole.evaluate(scores, constants, order)?))
    }

    /// A sweep that keeps nothing but its sums.
    pub fn sum(
        &mut self,
        what: (Order, &Constants),
        fill: impl Fn(usize, Range<usize>, &mut [f64]) + Sync,
        len: usize,
        visit: impl Fn(&Block, &mut [f64]) + Sync,
    ) -> Result<Vec<f64>> {
        let states = vec![(); spans(self.rows.len()).len()];
        self.sweep(
            what,
            states,
            |(), output, rows, out| fill(output, rows, out),
            len,
            |(), block, sums| visit(block, sums),
        )
    }

    /// The weighted sum of the loss.
    pub fn total_loss(
        &mut self,
        constants: &Constants,
        fill: impl Fn(usize, Range<usize>, &mut [f64]) + Sync,
    ) -> Result<f64> {
        let visit = |block: &Block, sums: &mut [f64]| {
            sums[0] += weighted_sum(block.value(), block.weights, |value| value)
        };
        Ok(self.sum((Order::Value, constants), fill, 1, visit)?[0])
    }

    /// The first of this worker's rows whose loss or gradient is not finite at these scores, and what fails there.
    pub fn first_failure(
        &mut self,
        scores: &[f64],
        constants: &Constants,
    ) -> Result<Option<(usize, String)>> {
        let rows = self.rows.len();
        let derivatives = self.all_rows(scores, constants, Order::Hessian)?;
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

fn all_finite(values: &[f64]) -> bool {
    fearless_simd::dispatch!(crate::simd::level(), _simd => values.iter().fold(true, |all, value| all & value.is_finite()))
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
