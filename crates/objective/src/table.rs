//! Any loss on a whole table, in parallel.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;
use std::sync::OnceLock;

use lossmith_autodiff::Curvature;
use lossmith_autodiff::tape::{Runner, Tape};
use rayon::prelude::*;

use crate::coupled::{Derivation, Schedule, Workspace, learned_derivatives};
use crate::inputs::Inputs;
use crate::lookups::Lookups;
use crate::objective::Compiled;
use crate::symbols::Variable;
use crate::{
    Cluster, Constants, Derivatives, Frozen, Objective, ObjectiveError, Order, Rows, SharedDerivatives,
};

/// Evaluates a loss on all rows of a table, on the current rayon pool, with the same bits at any number
/// of threads. See [`Objective::table`].
///
/// On a cluster, every worker must make the same calls in the same order.
#[derive(Debug)]
pub struct TableEvaluator<'a> {
    objective: &'a Objective,
    rows: &'a Rows<'a>,
    workspace: Workspace<'a>,
    /// Each is derived and compiled when it is first asked for.
    schedules: HashMap<Task, Schedule>,
    /// Likewise. It holds `None` where the learned constants are differentiated directly.
    lookups: OnceLock<Option<Lookups>>,
    derivatives: Derivatives,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Task {
    Rows(Order),
    Shared(Order),
    Sections,
    SharedKinks,
}

impl Objective {
    /// An evaluator for all of `rows`. Groups and sort orders are indexed once.
    pub fn table<'a>(
        &'a self,
        rows: &'a Rows<'a>,
        cluster: &Cluster,
    ) -> Result<TableEvaluator<'a>, ObjectiveError> {
        self.check_rows(rows)?;
        let workspace = Workspace::new(&self.compiled, self.compiled.roots[0], rows, cluster)?;
        let (schedules, lookups, derivatives) = Default::default();
        Ok(TableEvaluator { objective: self, rows, workspace, schedules, lookups, derivatives })
    }

    /// The full Hessian of each row's loss by its `K` scores: entry `(j * K + k) * len + i` belongs to
    /// outputs `j` and `k` of row `i`. For coupled rows it is scaled as in [`TableEvaluator::evaluate`].
    pub fn full_hessian(
        &self,
        rows: &Rows,
        scores: &[f64],
        constants: &Constants,
    ) -> Result<Vec<f64>, ObjectiveError> {
        self.check_rows(rows)?;
        self.check_state(rows, scores, constants)?;
        let (value, outputs) = (self.compiled.roots[0], self.outputs());
        let mut workspace = Workspace::new(&self.compiled, value, rows, &Cluster::default())?;
        let Workspace { symbols, layout, .. } = &mut workspace;
        let roots = if self.is_coupled() {
            let entries = (0..outputs).flat_map(|j| (0..outputs).map(move |k| (j.min(k), j.max(k))));
            Derivation::new(symbols, value).hessian(layout.nesting(), entries)?
        } else {
            let scores: Vec<u32> = (0..outputs).map(|k| symbols.number(Variable::Score(k))).collect();
            symbols.graph.derivatives(value, &scores, Curvature::Full)?.hessian
        };
        let schedule = workspace.schedule(&roots);
        Ok(workspace.reduce(&schedule, scores, constants)?.collect(&schedule.tape))
    }
}

impl<'a> TableEvaluator<'a> {
    /// The loss and its derivatives in every row.
    ///
    /// For coupled rows, with `T` the weighted sum of all rows' values, the gradient of row `i` is
    /// `(dT/df_i) / w_i` and its Hessian is `(d²T/df_i²) / w_i`. Both are 0 where `w_i` is.
    pub fn evaluate(
        &mut self,
        scores: &[f64],
        constants: &Constants,
        order: Order,
    ) -> Result<&mut Derivatives, ObjectiveError> {
        let (objective, rows) = (self.objective, self.rows);
        objective.check_state(rows, scores, constants)?;
        let inputs = Inputs::new(&objective.compiled.symbols.variables, rows, scores, constants);
        if let Some(by_hand) = objective.by_hand(order) {
            self.derivatives.resize(rows.len(), objective.outputs(), Order::Hessian);
            inputs.fill(objective.tape(order), [&mut self.derivatives.value[..]]);
            inputs.chunks(self.derivatives.arrays().skip(1)).for_each(|(range, parts)| {
                let scores = scores.chunks(rows.len()).map(|all| &all[range.clone()]);
                by_hand.fill(rows, range.clone(), scores, parts.into_iter());
            });
            self.derivatives.resize(rows.len(), objective.outputs(), order);
            return Ok(&mut self.derivatives);
        }
        self.derivatives.resize(rows.len(), objective.outputs(), order);
        if objective.is_coupled() {
            self.prepare(Task::Rows(order))?;
            let schedule = &self.schedules[&Task::Rows(order)];
            self.workspace
                .reduce(schedule, scores, constants)?
                .fill(&schedule.tape, self.derivatives.arrays());
        } else {
            inputs.fill(objective.tape(order), self.derivatives.arrays());
        }
        Ok(&mut self.derivatives)
    }

    /// Does the part of [`TableEvaluator::evaluate`] that needs all rows at once, and leaves the rest to be done a
    /// block at a time. It is for coupled rows, and knows nothing of hand-written derivatives.
    pub fn blocks<'s>(
        &'s mut self,
        scores: &'s [f64],
        constants: &'s Constants,
        order: Order,
    ) -> Result<Blocks<'s>, ObjectiveError> {
        let outputs = self.objective.outputs();
        let (inputs, tape) = self.reduce(Task::Rows(order), scores, constants)?;
        Ok(Blocks { inputs, tape, outputs, order })
    }

    /// The loss that it evaluates.
    pub fn objective(&self) -> &'a Objective {
        self.objective
    }

    /// The weighted mean loss over the cluster. Rows of weight 0 do not count, even where they are NaN.
    pub fn mean_loss(&mut self, scores: &[f64], constants: &Constants) -> Result<f64, ObjectiveError> {
        Ok(self.totals(Task::Shared(Order::Value), scores, constants)?[0])
    }

    /// The weighted mean loss over the cluster, with its derivatives by the learned constants.
    pub fn shared_derivatives(
        &mut self,
        scores: &[f64],
        constants: &Constants,
        order: Order,
    ) -> Result<SharedDerivatives, ObjectiveError> {
        let Compiled { symbols, roots, .. } = &*self.objective.compiled;
        self.objective.check_state(self.rows, scores, constants)?;
        if order > Order::Value
            && !self.objective.is_coupled()
            && let Some(lookups) =
                self.lookups.get_or_init(|| Lookups::new(symbols, roots[0], constants.learned.len()))
        {
            let inputs = Inputs::new(&symbols.variables, self.rows, scores, constants);
            return lookups.derivatives(&inputs, self.workspace.cluster(), order);
        }
        let totals = self.totals(Task::Shared(order), scores, constants)?;
        let (gradient, hessian) = totals[1..].split_at(constants.learned.len().min(totals.len() - 1));
        Ok(SharedDerivatives { value: totals[0], gradient: gradient.to_vec(), hessian: hessian.to_vec() })
    }

    /// Freezes the loss at these scores, for its [`Section`](crate::Section)s.
    pub fn frozen<'s>(
        &'s mut self,
        scores: &'s [f64],
        constants: &'s Constants,
    ) -> Result<Frozen<'s>, ObjectiveError> {
        if !self.objective.is_coupled() {
            return Ok(self.objective.frozen(self.rows, 0..self.rows.len(), scores, constants));
        }
        Ok(Frozen(self.reduce(Task::Sections, scores, constants)?.0))
    }

    /// Each row's distance from each kink of [`Objective::smooth_shared_kinks`], kink by kink.
    pub fn shared_kinks(
        &mut self,
        scores: &[f64],
        constants: &Constants,
    ) -> Result<Vec<f64>, ObjectiveError> {
        let (inputs, tape) = self.reduce(Task::SharedKinks, scores, constants)?;
        Ok(inputs.collect(tape))
    }

    /// The results of a task that are the same for all rows.
    fn totals(
        &mut self,
        task: Task,
        scores: &[f64],
        constants: &Constants,
    ) -> Result<Vec<f64>, ObjectiveError> {
        let (inputs, tape) = self.reduce(task, scores, constants)?;
        Ok(inputs.uniform(tape))
    }

    /// Computes the reductions of a task, and returns the tape that finishes it with its inputs.
    fn reduce<'s>(
        &'s mut self,
        task: Task,
        scores: &'s [f64],
        constants: &'s Constants,
    ) -> Result<(Inputs<'s>, &'s Tape), ObjectiveError> {
        self.objective.check_state(self.rows, scores, constants)?;
        self.prepare(task)?;
        let schedule = &self.schedules[&task];
        Ok((self.workspace.reduce(schedule, scores, constants)?, &schedule.tape))
    }

    fn prepare(&mut self, task: Task) -> Result<(), ObjectiveError> {
        let Entry::Vacant(entry) = self.schedules.entry(task) else { return Ok(()) };
        let Workspace { symbols, layout, .. } = &mut self.workspace;
        let known = &self.objective.compiled.roots;
        let roots = match task {
            Task::Rows(Order::Value) => known[..1].to_vec(),
            Task::Rows(Order::Gradient) => known.clone(),
            Task::Rows(Order::Hessian | Order::WholeHessian) => {
                let diagonal = (0..self.objective.outputs()).map(|k| (k, k));
                [known.clone(), Derivation::new(symbols, known[0]).hessian(layout.nesting(), diagonal)?]
                    .concat()
            }
            Task::Shared(Order::Value) => vec![symbols.table_mean(known[0])],
            Task::Shared(order) => {
                let (mean, count) = (symbols.table_mean(known[0]), self.objective.program().learned.len());
                learned_derivatives(symbols, mean, count, order == Order::Hessian)
            }
            Task::Sections => Vec::new(),
            Task::SharedKinks => self.objective.compiled.shared_kinks.clone(),
        };
        let mut frozen = Vec::new();
        if matches!(task, Task::Rows(Order::Gradient | Order::Hessian) | Task::Sections) {
            frozen = [&known[..1], &self.objective.compiled.multipliers].concat();
        }
        entry.insert(self.workspace.schedule_with(&roots, &frozen));
        Ok(())
    }
}

/// A table whose sums over other rows are known. See [`TableEvaluator::blocks`].
#[derive(Clone, Copy, Debug)]
pub struct Blocks<'a> {
    inputs: Inputs<'a>,
    tape: &'a Tape,
    outputs: usize,
    order: Order,
}

impl<'a> Blocks<'a> {
    /// The loss frozen at these scores. It takes an [`Order`] above the value.
    pub fn frozen(self) -> Frozen<'a> {
        Frozen(self.inputs)
    }

    /// An evaluator for one thread.
    pub fn evaluator(self) -> BlockEvaluator<'a> {
        BlockEvaluator { blocks: self, runner: self.tape.runner(), derivatives: Derivatives::default() }
    }
}

/// Evaluates ranges of the rows of [`Blocks`], and owns the memory for that.
#[derive(Debug)]
pub struct BlockEvaluator<'a> {
    blocks: Blocks<'a>,
    runner: Runner,
    derivatives: Derivatives,
}

impl BlockEvaluator<'_> {
    /// Evaluates the rows in `range`.
    pub fn evaluate(&mut self, range: Range<usize>) -> &mut Derivatives {
        self.derivatives.resize(range.len(), self.blocks.outputs, self.blocks.order);
        self.blocks.inputs.run(&mut self.runner, range, self.derivatives.arrays());
        &mut self.derivatives
    }
}
