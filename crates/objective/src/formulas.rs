//! A loss's derivatives as formulas for people to read.

use lossmith_autodiff::formula::Printer;
use lossmith_autodiff::{Curvature, NodeId};
use lossmith_losses::Source;

use crate::coupled::Spelled;
use crate::{Objective, ObjectiveError};

/// Up to this many outputs the whole Hessian is shown, and beyond it the diagonal.
const FEW_OUTPUTS: usize = 3;

/// So many of the loss's own definitions keep their names.
const MOST_NAMES: usize = 64;

impl Objective {
    /// Statements that define `gradient` and `hessian`, after the parts that they share. With several outputs
    /// the names are `gradient_0`, `hessian_0_1` and so on.
    ///
    /// For coupled rows they are the derivatives of the table's total loss by one row's scores, at weights of 1.
    pub fn derivative_formulas(&self) -> Result<Vec<String>, ObjectiveError> {
        let (program, outputs) = (self.program(), self.outputs());
        if self.is_coupled() {
            let Spelled { symbols, inputs, gradient, hessian } = Spelled::new(&self.compiled, program);
            return Ok(statements(&Printer::new(&symbols.graph, inputs), &gradient, &hessian));
        }
        let mut graph = program.graph.clone();
        let scores: Vec<u32> = (0..outputs).filter_map(|k| program.input(Source::Score(k))).collect();
        let curvature = if outputs <= FEW_OUTPUTS { Curvature::Full } else { Curvature::Diagonal };
        let found = graph.readable_derivatives(program.value, &scores, curvature)?;
        let (mut printer, definitions) = (program.printer(&graph), program.definitions());
        for (name, node) in definitions.iter().take(MOST_NAMES) {
            let is_free = !["gradient", "hessian"].iter().any(|word| name.starts_with(word))
                && !program.columns.contains(name)
                && definitions.iter().filter(|(other, _)| other == name).count() == 1;
            if is_free && graph.node(*node).children().next().is_some() {
                printer.name(*node, name);
            }
        }
        Ok(statements(&printer, &found.gradient, &found.hessian))
    }
}

/// `hessian` is a diagonal, or a whole matrix of which the upper triangle is shown.
fn statements(printer: &Printer, gradient: &[NodeId], hessian: &[NodeId]) -> Vec<String> {
    let outputs = gradient.len();
    let name = |word: &str, indices: String| {
        if outputs == 1 { word.to_owned() } else { format!("{word}_{indices}") }
    };
    let mut results: Vec<_> =
        gradient.iter().enumerate().map(|(k, &node)| (name("gradient", k.to_string()), node)).collect();
    for (at, &node) in hessian.iter().enumerate() {
        let (j, k) = if hessian.len() == outputs { (at, at) } else { (at / outputs, at % outputs) };
        results.extend((j <= k).then(|| (name("hessian", format!("{j}_{k}")), node)));
    }
    printer.statements(&results.iter().map(|(name, node)| (Some(name.as_str()), *node)).collect::<Vec<_>>())
}
