//! Checks of a table against a loss, before any training.

use lossmith_autodiff::tape::Tape;

use crate::coupled::Workspace;
use crate::inputs::Inputs;
use crate::{Cluster, Constants, Objective, ObjectiveError, Rows};

impl Objective {
    /// Checks this worker's rows: their sizes, NaN, weights, class numbers, the loss's `domain` and the limit
    /// on pairs. A row of weight 0 may lie outside the domain.
    pub fn validate(&self, rows: &Rows) -> Result<(), ObjectiveError> {
        self.check_rows(rows)?;
        let program = self.program();
        let refuse = |row: Option<usize>, problem: &dyn Fn() -> String| match row {
            Some(row) => {
                Err(ObjectiveError::BadRow { row, values: self.describe_row(rows, row), problem: problem() })
            }
            None => Ok(()),
        };
        let first_counted = |values: &[f64], is_bad: &dyn Fn(f64) -> bool| {
            (0..values.len()).find(|&row| is_bad(values[row]) && rows.weight(row) != 0.0)
        };
        for (name, values) in self.named_arrays(rows) {
            refuse(values.iter().position(|value| value.is_nan()), &|| {
                format!("`{name}` is missing or not a number")
            })?;
        }
        if let Some(weights) = &rows.weights {
            let row = weights.iter().position(|weight| !(0.0..f64::INFINITY).contains(weight));
            refuse(row, &|| "a weight must be finite and not negative".into())?;
        }
        if let (Some(classes), [labels]) =
            (program.shape.classes.filter(|_| self.outputs() > 1), &rows.labels[..])
        {
            let row = first_counted(labels, &|y| y.fract() != 0.0 || !(0.0..classes as f64).contains(&y));
            refuse(row, &|| {
                format!("the label must be a class number from 0 to {}", classes.saturating_sub(1))
            })?;
        }
        if let (Some(domain), Some(written)) = (self.compiled.domain, program.domain) {
            let symbols = &self.compiled.symbols;
            let tape = Tape::new(&symbols.graph, &[domain]);
            let holds = Inputs::new(&symbols.variables, rows, &[], &Constants::default()).collect(&tape);
            let row = first_counted(&holds, &|holds| holds == 0.0 || holds.is_nan());
            refuse(row, &|| format!("the loss is defined only where {}", self.text(written)))?;
        }
        Workspace::new(&self.compiled, self.compiled.roots[0], rows, &Cluster::default()).map(drop)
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

fn expect(what: &str, expected: usize, found: usize) -> Result<(), ObjectiveError> {
    if found == expected { Ok(()) } else { Err(ObjectiveError::Size { what: what.into(), expected, found }) }
}
