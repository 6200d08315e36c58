//! What a derived gradient and Hessian cost, against a user's own.

use std::fmt;
use std::hint::black_box;
use std::time::{Duration, Instant};

use lossmith_autodiff::Graph;
use lossmith_autodiff::tape::{Input, Tape};

use crate::inputs::Inputs;
use crate::symbols::Variable;
use crate::{Cluster, Constants, Objective, ObjectiveError, Order, Rows};

/// How long one thing is timed for, unless a single call takes longer.
const BUDGET: Duration = Duration::from_millis(60);
/// The least time between two readings of the clock.
const SAMPLE: Duration = Duration::from_micros(200);

/// The outcome of [`Objective::overhead`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Overhead {
    /// Nanoseconds a row for the value with the derived gradient and Hessian, which is what training computes.
    pub derived: f64,
    /// The same without the value, which is the work that the user's code does. Coupled rows always have the value.
    pub derived_without_value: f64,
    /// Nanoseconds a row for the user's gradient and Hessian.
    pub own: f64,
    /// The largest difference between the two, relative to the larger of them or to 1. NaN counts as
    /// infinitely far from any number.
    pub difference: f64,
}

impl fmt::Display for Overhead {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { derived, derived_without_value, own, difference } = self;
        writeln!(formatter, "derived value, gradient and Hessian {derived:8.2} ns a row")?;
        writeln!(formatter, "derived gradient and Hessian        {derived_without_value:8.2} ns a row")?;
        writeln!(formatter, "your gradient and Hessian           {own:8.2} ns a row")?;
        writeln!(formatter, "derived over yours                  {:8.2}", derived_without_value / own)?;
        write!(formatter, "largest difference                  {difference:8.1e}")
    }
}

/// The nanoseconds that `work` takes for each of its `rows`: the best of many calls.
pub fn nanoseconds_per_row(rows: usize, mut work: impl FnMut()) -> f64 {
    compare_times(rows, 1, |_| work())[0]
}

/// The nanoseconds a row of each of several ways to do the same work. `work` runs the way with the given number.
/// The ways take turns, so that whatever else the machine is doing slows them alike.
pub fn compare_times(rows: usize, ways: usize, mut work: impl FnMut(usize)) -> Vec<f64> {
    let (start, mut calls, mut best) = (Instant::now(), vec![1_u64; ways], vec![f64::INFINITY; ways]);
    while best.contains(&f64::INFINITY) || start.elapsed() < BUDGET * ways as u32 {
        for way in 0..ways {
            let sample = Instant::now();
            (0..calls[way]).for_each(|_| work(way));
            match sample.elapsed() {
                elapsed if elapsed < SAMPLE => calls[way] *= 2,
                elapsed => best[way] = best[way].min(elapsed.as_secs_f64() * 1e9 / calls[way] as f64),
            }
        }
    }
    best.into_iter().map(|nanoseconds| nanoseconds / rows as f64).collect()
}

impl Objective {
    /// The nanoseconds a row that an evaluation takes, as in training: with label-only parts computed
    /// beforehand. Only coupled rows use more than the calling thread.
    pub fn time(
        &self,
        rows: &Rows,
        scores: &[f64],
        constants: &Constants,
        order: Order,
    ) -> Result<f64, ObjectiveError> {
        self.validate(rows)?;
        self.check_state(rows, scores, constants)?;
        if self.is_coupled() {
            let mut table = self.table(rows, &Cluster::default())?;
            table.evaluate(scores, constants, order)?;
            return Ok(nanoseconds_per_row(rows.len(), || {
                _ = black_box(table.evaluate(scores, constants, order))
            }));
        }
        let mut rows = rows.clone();
        let mut evaluator = self.precompute(&mut rows).evaluator(order);
        Ok(nanoseconds_per_row(rows.len(), || {
            _ = black_box(evaluator.evaluate(&rows, 0..rows.len(), scores, constants))
        }))
    }

    /// Times the derived gradient and Hessian against `own`, and compares their results. `own` writes the
    /// output-major gradient and Hessian diagonal of the same rows at the same scores. To give it the processor's
    /// widest instructions, as the derived ones have, call a [`HandWritten`](crate::HandWritten) from it.
    pub fn overhead(
        &self,
        rows: &Rows,
        scores: &[f64],
        constants: &Constants,
        mut own: impl FnMut(&mut [f64], &mut [f64]),
    ) -> Result<Overhead, ObjectiveError> {
        self.validate(rows)?;
        self.check_state(rows, scores, constants)?;
        let [mut gradient, mut hessian] = [(); 2].map(|()| vec![0.0; scores.len()]);
        let mut table = self.table(rows, &Cluster::default())?;
        own(&mut gradient, &mut hessian);
        let exact = table.evaluate(scores, constants, Order::Hessian)?;
        let pairs = exact.gradient.iter().zip(&gradient).chain(exact.hessian.iter().zip(&hessian));
        let difference = pairs.map(|(&a, &b)| distance(a, b)).fold(0.0, f64::max);

        let (mut extended, mut value) = (rows.clone(), vec![0.0; rows.len()]);
        let objective = self.precompute(&mut extended);
        let mut evaluators =
            (!self.is_coupled()).then(|| [objective.full_evaluator(), objective.slope_evaluator()]);
        let times = compare_times(rows.len(), 3, |way| {
            let (gradient, hessian) = black_box((&mut gradient[..], &mut hessian[..]));
            match (way, &mut evaluators) {
                (0, Some([full, _])) => {
                    full.evaluate(&extended, scores, constants, [&mut value, gradient, hessian])
                }
                (1, Some([_, slopes])) => slopes.evaluate(&extended, scores, constants, [gradient, hessian]),
                (0 | 1, None) => _ = black_box(table.evaluate(scores, constants, Order::Hessian)),
                _ => own(gradient, hessian),
            }
        });
        Ok(Overhead { derived: times[0], derived_without_value: times[1], own: times[2], difference })
    }

    /// As [`overhead`](Self::overhead), against a gradient and a Hessian that are the values of two other
    /// objectives. They get what the derived ones get: one tape, on which they share their common parts.
    pub fn overhead_of_formulas(
        &self,
        rows: &Rows,
        scores: &[f64],
        constants: &Constants,
        formulas: [&Objective; 2],
    ) -> Result<Overhead, ObjectiveError> {
        if formulas
            .into_iter()
            .chain([self])
            .any(|objective| objective.outputs() != 1 || objective.is_coupled())
        {
            let problem = "derivatives given as formulas need a loss with one output and no coupled rows";
            return Err(ObjectiveError::Unsupported(problem.into()));
        }
        let prepared = formulas.map(|formula| self.prepare_formula(formula, rows, scores));
        let prepared = prepared.into_iter().collect::<Result<Vec<_>, _>>()?;
        let (mut graph, mut inputs, mut roots) = (Graph::new(), Vec::new(), Vec::new());
        for (formula, rows, constants) in &prepared {
            let symbols = &formula.compiled.symbols;
            let values = Inputs::new(&symbols.variables, rows, scores, constants);
            roots.extend(graph.substitute(&symbols.graph, &formula.compiled.roots[..1], |graph, number| {
                let is_score = matches!(symbols.variables[number as usize], Variable::Score(_));
                let input = (is_score, values.get(number, 0..rows.len()));
                let place = inputs.iter().position(|known| *known == input).unwrap_or_else(|| {
                    inputs.push(input);
                    inputs.len() - 1
                });
                graph.input(place as u32)
            }));
        }
        let mut runner = Tape::new(&graph, &roots).runner();
        let input = |number: u32| -> Input { inputs[number as usize].1 };
        self.overhead(rows, scores, constants, |gradient, hessian| {
            runner.run(rows.len(), input, [gradient, hessian])
        })
    }

    /// The formula with its label-only parts computed, and the columns and constants that it reads.
    fn prepare_formula<'a>(
        &self,
        formula: &Objective,
        rows: &Rows<'a>,
        scores: &[f64],
    ) -> Result<(Objective, Rows<'a>, Constants), ObjectiveError> {
        self.validate(rows)?;
        let column = |name: &String| match self.program().columns.iter().position(|known| known == name) {
            Some(place) => Ok(rows.columns[place].clone()),
            None => Err(ObjectiveError::Unsupported(format!(
                "`{name}` is in your derivatives, but the loss neither defines nor reads it"
            ))),
        };
        let columns = formula.program().columns.iter().map(column).collect::<Result<_, _>>()?;
        let (mut rows, mut constants) = (Rows { columns, ..rows.clone() }, formula.initial_constants());
        formula.check_state(&rows, scores, &constants)?;
        formula.refresh_statistics(&rows, scores, &mut constants, &Cluster::default())?;
        Ok((formula.precompute(&mut rows), rows, constants))
    }
}

fn distance(a: f64, b: f64) -> f64 {
    match (a - b).abs() / a.abs().max(b.abs()).max(1.0) {
        _ if a == b || (a.is_nan() && b.is_nan()) => 0.0,
        distance if distance.is_nan() => f64::INFINITY,
        distance => distance,
    }
}
