//! Keeps the indicators of one column's levels to what a real row could have.

use lossmith_losses::Program;

/// The inputs that come from one text column.
struct TextColumn {
    indicators: Vec<usize>,
    /// The column itself, if the loss also groups rows by it.
    code: Option<usize>,
}

pub(crate) struct Levels(Vec<TextColumn>);

impl Levels {
    pub fn new(program: &Program) -> Self {
        let (first, count) = (program.outputs() + program.shape.labels, program.columns.len());
        let mut names: Vec<&str> = (0..count).filter_map(|at| Some(&*program.level(at)?.column)).collect();
        names.sort_unstable();
        names.dedup();
        let column = |name: &str| {
            let own = (0..count).filter(|&at| program.data_column(at) == name).map(|at| first + at);
            let (indicators, code): (Vec<usize>, _) =
                own.partition(|input| program.level(input - first).is_some());
            TextColumn { indicators, code: code.first().copied() }
        };
        Self(names.into_iter().map(column).collect())
    }

    /// Leaves a row at most one level of each column: the one that its code stands for, or else the first.
    pub fn reconcile(&self, point: &mut [f64]) {
        for TextColumn { indicators, code } in &self.0 {
            let first =
                || indicators.iter().position(|&input| point[input] != 0.0).map_or(-1.0, |at| at as f64);
            let chosen = code.map_or_else(first, |input| point[input]);
            for (at, &input) in indicators.iter().enumerate() {
                point[input] = f64::from(at as f64 == chosen);
            }
        }
    }
}
