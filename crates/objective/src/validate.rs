//! Checks of a table against a loss, before any training.

use lossmith_autodiff::tape::Tape;

use crate::coupled::Workspace;
use crate::inputs::{CHUNK, Inputs};
use crate::missing::first_unguarded;
use crate::{Cluster, Constants, Objective, ObjectiveError, Rows};

impl Objective {
    /// Checks this worker's rows: their sizes, NaN, weights, class numbers, the loss's `domain` and the limit
    /// on pairs. A row of weight 0 may lie outside the domain, and one of several labels may be NaN where the loss
    /// guards it. Unless rows are coupled, it runs on the calling thread.
    pub fn validate(&self, rows: &Rows) -> Result<(), ObjectiveError> {
        self.check_rows(rows)?;
        let program = self.program();
        let refuse = |row: Option<usize>, problem: &dyn Fn() -> String| match row {
            Some(row) => {
                Err(ObjectiveError::BadRow { row, values: self.describe_row(rows, row), problem: problem() })
            }
            None => Ok(()),
        };
        let counts = |row| rows.weight(row) != 0.0;
        let may_be_missing = if rows.labels.len() > 1 { rows.labels.len() } else { 0 };
        for (name, values) in self.named_arrays(rows).skip(may_be_missing) {
            refuse(first_bad(values, f64::is_nan, |_| true), &|| {
                format!("`{name}` is missing or not a number")
            })?;
        }
        self.require_guards(rows)?;
        for (name, labels) in self.named_arrays(rows).take(may_be_missing).filter(|_| program.is_multilabel())
        {
            let is_bad =
                |y: f64| !(0.0..=1.0).contains(&y) || (y.fract() != 0.0 && !program.takes_fractions());
            refuse(first_bad(labels, |y| !y.is_nan() && is_bad(y), counts), &|| {
                format!("`{name}` must be 0 or 1, as each of a classifier's several labels says yes or no")
            })?;
        }
        if let Some(weights) = &rows.weights {
            let row = first_bad(weights, |weight| !(0.0..f64::INFINITY).contains(&weight), |_| true);
            refuse(row, &|| "a weight must be finite and not negative".into())?;
        }
        if let (Some(classes), [labels]) =
            (program.shape.classes.filter(|_| self.outputs() > 1), &rows.labels[..])
        {
            let row = first_bad(labels, |y| y.fract() != 0.0 || !(0.0..classes as f64).contains(&y), counts);
            refuse(row, &|| {
                format!("the label must be a class number from 0 to {}", classes.saturating_sub(1))
            })?;
        }
        if let (Some(domain), Some(written)) = (&self.compiled.domain, program.domain) {
            let row = self.first_outside(domain, rows);
            refuse(row, &|| format!("the loss is defined only where {}", self.text(written)))?;
        }
        if self.is_coupled() {
            Workspace::new(&self.compiled, self.compiled.roots[0], rows, &Cluster::default())?;
        }
        Ok(())
    }

    /// Refuses a row in which one of several labels is missing, unless the loss does without it there.
    pub fn require_guards(&self, rows: &Rows) -> Result<(), ObjectiveError> {
        let has_missing = |labels: &[f64]| first_bad(labels, f64::is_nan, |_| true).is_some();
        if rows.labels.len() == 1 || !rows.labels.iter().any(|labels| has_missing(labels)) {
            return Ok(());
        }
        let Some((row, label)) = first_unguarded(self.program(), rows) else { return Ok(()) };
        let problem = format!(
            "`y[{label}]` is missing or not a number, and the loss reads it. To leave missing labels out, write \
             `where(y == y, …, 0)` around each one's loss"
        );
        Err(ObjectiveError::BadRow { row, values: self.describe_row(rows, row), problem })
    }

    /// The first row with weight that lies outside the domain.
    fn first_outside(&self, domain: &Tape, rows: &Rows) -> Option<usize> {
        let constants = Constants::default();
        let inputs = Inputs::new(&self.compiled.symbols.variables, rows, &[], &constants);
        let (mut runner, mut holds) = (domain.runner(), Vec::new());
        (0..rows.len()).step_by(CHUNK).find_map(|first| {
            holds.resize(CHUNK.min(rows.len() - first), 0.0);
            inputs.run(&mut runner, first..first + holds.len(), [&mut holds[..]]);
            let counts = |at| rows.weight(first + at) != 0.0;
            first_bad(&holds, |holds| holds == 0.0 || holds.is_nan(), counts).map(|at| first + at)
        })
    }

    /// Checks that the table has the arrays that the loss reads, all of one length.
    pub(crate) fn check_rows(&self, rows: &Rows) -> Result<(), ObjectiveError> {
        expect("label columns", self.program().shape.labels, rows.labels.len())?;
        let columns = self.compiled.columns;
        expect("columns for the loss", columns, rows.columns.len().min(columns))?;
        let mut arrays = rows.labels.iter().chain(&rows.columns).chain(&rows.weights);
        arrays.try_for_each(|array| {
            expect("values in each label, column and weight array", rows.len(), array.len())
        })
    }

    pub(crate) fn check_state(
        &self,
        rows: &Rows,
        scores: &[f64],
        constants: &Constants,
    ) -> Result<(), ObjectiveError> {
        expect("scores", self.outputs() * rows.len(), scores.len())?;
        expect("learned constants", self.program().learned.len(), constants.learned.len())?;
        expect("round statistics", self.program().statistics.len(), constants.statistics.len())
    }
}

/// The first row that counts and has a bad value. Most tables have none, which a pass without branches shows.
fn first_bad(values: &[f64], is_bad: impl Fn(f64) -> bool, counts: impl Fn(usize) -> bool) -> Option<usize> {
    let any = values.iter().fold(0, |any, &value| any | u64::from(is_bad(value)));
    if any == 0 { None } else { (0..values.len()).find(|&row| is_bad(values[row]) && counts(row)) }
}

fn expect(what: &str, expected: usize, found: usize) -> Result<(), ObjectiveError> {
    if found == expected { Ok(()) } else { Err(ObjectiveError::Size { what: what.into(), expected, found }) }
}
