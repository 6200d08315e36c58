//! Counts the work of differentiating a loss with sums over rows, before it is done.
//!
//! Listing the operations that a sweep would visit is many times faster than the sweep, so a short formula whose
//! derivatives have the square of its length is refused at once.

use lossmith_autodiff::NodeId;
use lossmith_losses::Program;

use super::Derivation;
use crate::ObjectiveError;
use crate::symbols::Symbols;

/// The steps that each order of derivatives may take, and the further ones for each operation, so that no loss is
/// refused for its length alone.
const MOST_STEPS: usize = 5_000_000;
const STEPS_PER_OPERATION: usize = 64;

/// A fit makes the first sweep for the gradient, for the sections and for the Hessian.
const FIRST_SWEEPS: usize = 3;
/// What a second derivative costs to build and compile, against an operation that a sweep visits.
const STEPS_PER_CURVATURE: usize = 4;

/// Refuses a program whose sums repeat too much of each other. Each is rewritten and swept by itself.
pub(crate) fn check_first_sweeps(program: &Program) -> Result<(), ObjectiveError> {
    let operands = program.aggregates.iter().map(|sum| program.graph.reachable(&[sum.operand]).len());
    spend(program.graph.nodes().len(), operands.map(|operations| FIRST_SWEEPS * operations))
}

/// Makes the reverse sweep of `value`, and refuses it if the Hessian's diagonal would then take too long.
pub(crate) fn affordable(symbols: &mut Symbols, value: NodeId) -> Result<Derivation<'_>, ObjectiveError> {
    let operations = symbols.graph.nodes().len();
    let derivation = Derivation::new(symbols, value);
    spend(
        operations,
        derivation.second_sweeps().map(|(visited, inputs)| visited + STEPS_PER_CURVATURE * inputs),
    )?;
    Ok(derivation)
}

/// Stops counting as soon as the `steps` are too many for a loss of so many `operations`.
fn spend(operations: usize, mut steps: impl Iterator<Item = usize>) -> Result<(), ObjectiveError> {
    match steps.try_fold(MOST_STEPS + STEPS_PER_OPERATION * operations, usize::checked_sub) {
        Some(_) => Ok(()),
        None => Err(ObjectiveError::Unsupported(format!(
            "the derivatives of this loss would take more than {MOST_STEPS} steps, as each sum over rows is \
             differentiated by itself, and then by every other that it is mixed with. Add terms up before the sum: \
             write `mean(a + b)` for `mean(a) + mean(b)`"
        ))),
    }
}
