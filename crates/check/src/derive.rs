//! The true derivatives of a loss, as formulas.

use lossmith_autodiff::formula::{number_text, quoted};
use lossmith_losses::{Learned, Loss, ParameterValue, Shape};
use lossmith_objective::Objective;

use crate::error::CheckError;

/// At most this many parameters are kept as names.
const MOST_NAMES: usize = 32;

/// Statements that define the simplified `gradient` and `hessian`, in terms of the loss's parameters. With
/// several outputs the names are `gradient_0`, `hessian_0_1` and so on.
///
/// They are for reading and hold between kinks; training takes more care on a kink and in the tails.
///
/// ```
/// use lossmith_losses::{Loss, Shape};
///
/// let formulas = lossmith_check::derive(&Loss::new("k = 3; k*(f - y)^2")?, Shape::default())?;
/// assert_eq!(formulas, ["k = 3", "gradient = 2*k*(f - y)", "hessian = 2*k"]);
/// # Ok::<(), lossmith_check::CheckError>(())
/// ```
pub fn derive(loss: &Loss, shape: Shape) -> Result<Vec<String>, CheckError> {
    let program = loss.program(shape)?;
    let outputs = program.outputs();
    let (mut symbolic, mut definitions) = (loss.clone(), Vec::new());
    let numbers = loss.parameters().iter().filter(|it| matches!(it.value, ParameterValue::Number(_)));
    for parameter in numbers.take(MOST_NAMES) {
        // One that must be a constant, such as the level of a quantile, stays a number.
        let fits = |loss: &Loss| loss.program(shape).is_ok_and(|program| program.outputs() == outputs);
        if let Some(loss) = symbolic.with_parameter_as_column(&parameter.name).ok().filter(fits) {
            symbolic = loss;
            definitions.push(format!("{} = {}", quoted(&parameter.name), parameter.value));
        }
    }
    let learned = |it: &Learned| format!("{} = learn({})", quoted(&it.name), number_text(it.start));
    definitions.extend(program.learned.iter().map(learned));
    definitions.extend(Objective::new(&symbolic, shape)?.derivative_formulas()?);
    Ok(definitions)
}
