//! Fits the learned constants that measure noise to rows that the trees have not seen.

use lossmith_base::Result;
use lossmith_objective::{Constants, Order, TableEvaluator};

use super::minimise::{Bracket, Tolerance};

const MOST_PASSES: usize = 16;
const MOST_SWEEPS: usize = 8;

/// Minimises a table's loss at these scores over the learned constants at these `places`, one at a time.
pub(crate) fn fit_noise(
    table: &mut TableEvaluator,
    scores: &[f64],
    constants: &mut Constants,
    places: &[usize],
) -> Result<()> {
    for _ in 0..if places.len() > 1 { MOST_SWEEPS } else { 1 } {
        for &at in places {
            let (here, from) =
                (table.shared_derivatives(scores, constants, Order::Gradient)?, constants.learned[at]);
            let (side, slope) = (-here.gradient[at].signum(), here.gradient[at].abs());
            let size = if from == 0.0 { 1.0 } else { from.abs() };
            // One towards which the loss only levels off, such as a count's dispersion, must not run away.
            let tolerance = Tolerance { slope: 0.01 * slope, gain: 1e-3, ..Tolerance::default() };
            let search = Bracket::new(here.value, -slope, 0.1 * size, 20.0 * size.max(1.0), tolerance).run(
                MOST_PASSES,
                |distance| {
                    constants.learned[at] = from + side * distance;
                    let there = table.shared_derivatives(scores, constants, Order::Gradient)?;
                    Ok((there.value, side * there.gradient[at]))
                },
            )?;
            constants.learned[at] =
                if search.best().at > 0.0 { from + side * search.best().at } else { from };
        }
    }
    Ok(())
}
