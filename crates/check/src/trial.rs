//! Asking for derivatives at tables of points, and keeping the answers.

use std::collections::BTreeMap;

use lossmith_objective::Constants;

use crate::batch::{Claim, Layout, Point, Table};
use crate::candidate::Candidate;
use crate::comparison::{Comparison, HESSIAN, Precision};
use crate::error::CheckError;
use crate::probe::{DataRows, complexity, simpler};
use crate::report::{Counterexample, Values};
use crate::setting::Setting;
use crate::witness::finite_differences;

/// How often a counterexample is made simpler.
const SHRINK_ROUNDS: usize = 12;

/// One call of the candidate.
pub(crate) struct Trial {
    pub setting: usize,
    pub table: Table,
    pub constants: Constants,
    pub claim: Claim,
}

impl Trial {
    /// The claim of this order for a row and an output, if the claims are laid out in this way.
    pub fn claimed(&self, order: usize, place: (usize, usize), layout: Layout) -> f64 {
        let claims = self.claim.hessian.as_ref().filter(|_| order == HESSIAN).unwrap_or(&self.claim.gradient);
        let rows = self.table.points.len();
        claims[layout.index(place, (rows, claims.len() / rows))]
    }
}

/// Comparisons of the gradient, and of the Hessian.
pub(crate) type Compared = [Vec<Comparison>; 2];

pub(crate) fn append(all: &mut Compared, more: Compared) {
    all.iter_mut().zip(more).for_each(|(all, more)| all.extend(more));
}

pub(crate) struct Trials<'a> {
    pub settings: &'a [Setting],
    pub candidate: Candidate<'a>,
    pub done: Vec<Trial>,
    /// The size of the terms in the first table of coupled rows, which is the largest.
    first_terms: Option<[f64; 2]>,
}

impl<'a> Trials<'a> {
    pub fn new(settings: &'a [Setting], candidate: Candidate<'a>) -> Self {
        Self { settings, candidate, done: Vec::new(), first_terms: None }
    }

    /// Asks the candidate, and compares wherever the true derivative is finite. Claims are per unit weight.
    pub fn run(&mut self, index: usize, table: Table) -> Result<Compared, CheckError> {
        let (setting, trial) = (&self.settings[index], self.done.len());
        let constants = setting.constants(&setting.objective, &table)?;
        let mut truths = setting.truths(&table, &constants)?;
        if setting.objective.is_coupled() {
            // In a small table every derivative may cancel to 0, and says nothing of the terms' size.
            let least = *self.first_terms.get_or_insert(truths[0].map(|truth| truth.terms));
            for (truth, least) in truths.iter_mut().flat_map(|both| both.iter_mut().zip(least)) {
                truth.terms = truth.terms.max(least);
            }
        }
        let (claim, layout) = (self.candidate.claim(index, setting, &table)?, self.candidate.layout());
        let compare = |order: usize, claimed: &[f64]| {
            let comparison = |at: usize| {
                let (row, output) = (at / setting.outputs(), at % setting.outputs());
                let claimed = claimed[layout.index((row, output), (table.points.len(), setting.outputs()))];
                Comparison {
                    trial,
                    row,
                    output,
                    truth: truths[at][order],
                    claimed: claimed / table.weights[row],
                }
            };
            (0..claimed.len()).map(comparison).filter(|it| it.truth.value.is_finite()).collect()
        };
        let compared =
            [compare(0, &claim.gradient), compare(1, claim.hessian.as_deref().unwrap_or_default())];
        self.done.push(Trial { setting: index, table, constants, claim });
        Ok(compared)
    }

    pub fn setting(&self, it: &Comparison) -> &Setting {
        &self.settings[self.done[it.trial].setting]
    }

    pub fn point(&self, it: &Comparison) -> &Point {
        &self.done[it.trial].table.points[it.row]
    }

    /// Every input of the program at a comparison's point.
    pub fn inputs(&self, it: &Comparison) -> Vec<f64> {
        self.setting(it).inputs(self.point(it), &self.done[it.trial].constants)
    }

    /// The failure that is easiest to understand: with the given parameters, off any kink, and in plain view.
    pub fn simplest(&self, all: &[Comparison], precision: Precision) -> Option<Comparison> {
        let cost = |it: &Comparison| {
            let Trial { setting, table, .. } = &self.done[it.trial];
            let size = if self.setting(it).objective.is_coupled() { table.points.len() } else { 0 };
            let awkward =
                [*setting > 0, it.truth.kink.is_some(), it.truth.overflow, it.holds(Precision::SINGLE)];
            1e3 * (size + awkward.iter().filter(|&&is| is).count()) as f64 + complexity(self.point(it))
        };
        let failures = all.iter().filter(|it| !it.holds(precision)).map(|it| (cost(it), it));
        failures.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, it)| *it)
    }

    /// Makes the numbers of a failure simpler for as long as it still fails.
    pub fn shrink(
        &mut self,
        mut failure: Comparison,
        order: usize,
        data: &DataRows,
        precision: Precision,
    ) -> Result<Comparison, CheckError> {
        let (index, weight) =
            (self.done[failure.trial].setting, self.done[failure.trial].table.weights[failure.row]);
        for _ in 0..if self.settings[index].reads_table() { 0 } else { SHRINK_ROUNDS } {
            let mut points = simpler(self.point(&failure));
            points.retain(|point| data.admits(point, &self.settings[index].landscape));
            if points.is_empty() {
                break;
            }
            let compared = self.run(index, Table { weights: vec![weight; points.len()], points })?;
            match self.simplest(&[&[failure][..], &compared[order]].concat(), precision) {
                Some(better) if better.trial != failure.trial => failure = better,
                _ => break,
            }
        }
        Ok(failure)
    }

    pub fn counterexample(&self, it: &Comparison, order: usize) -> Counterexample {
        let (trial, setting, inputs) = (&self.done[it.trial], self.setting(it), self.inputs(it));
        let (program, outputs, weight) = (setting.program(), setting.outputs(), trial.table.weights[it.row]);
        let name = |input: usize| program.describe_input(input as u32);
        let first_column = outputs + program.shape.labels;
        let known = (first_column..inputs.len()).filter(|&input| !inputs[input].is_nan());
        let coupled = setting.objective.is_coupled();
        let mut table = BTreeMap::new();
        if coupled {
            table.extend((0..self.point(it).len()).map(|input| (name(input), trial.table.column(input))));
            table.extend(
                trial
                    .table
                    .weights
                    .iter()
                    .any(|&w| w != 1.0)
                    .then(|| ("weight".into(), trial.table.weights.clone())),
            );
        }
        let parameters = setting.loss.parameters().iter();
        Counterexample {
            f: Values::from(&inputs[..outputs]),
            y: Values::from(&inputs[outputs..first_column]),
            columns: known.map(|input| (name(input), inputs[input])).collect(),
            parameters: parameters.map(|it| (it.name.clone(), it.value.as_slice().into())).collect(),
            weight,
            output: it.output,
            expected: weight * it.truth.value + 0.0,
            actual: weight * it.claimed + 0.0,
            finite_difference: finite_differences(setting, trial, it, order)
                .map(|found| weight * found.value),
            table,
            row: coupled.then_some(it.row),
        }
    }
}
