//! `interp(x, xs, ys)`: straight lines through a table of points.

use lossmith_autodiff::{Graph, Real};

use super::array::Array;
use super::vectors::vector_of;
use super::{Lowered, Lowering};

impl Lowering<'_> {
    /// Interpolates each element of `x`. The table's length is its own, and says nothing of `x`'s.
    pub(super) fn interp(&mut self, x: &Array, xs: &Array, ys: &Array) -> Lowered<Array> {
        let count = xs.len().max(ys.len());
        if xs.follows_scores || ys.follows_scores {
            self.want_outputs(count, false)?;
        }
        let (xs, ys) = (vector_of(xs)?, vector_of(ys)?);
        if xs.len() != ys.len() {
            let message = format!("`interp` needs one y for each x, not {} for {}", ys.len(), xs.len());
            return Err(message.into());
        }
        let (table, graph) = ([xs, ys].concat(), &self.builder.program.graph);
        if let Some(bad) = table.iter().filter_map(|&node| graph.as_constant(node)).find(|it| !it.is_finite())
        {
            return Err(format!("the table of `interp` must be finite, but holds {bad}").into());
        }
        let known: Vec<f64> = xs.iter().filter_map(|&node| graph.as_constant(node)).collect();
        if let Some([a, b]) = known.windows(2).find(|pair| pair[0] > pair[1]) {
            return Err(format!("the xs of `interp` must be in increasing order, but {b} follows {a}").into());
        }
        let (lines, roots) = Graph::trace(2 * count as u32 + 1, |at| {
            [at[2 * count].interp(&at[..count], &at[count..2 * count])]
        })
        .map_err(|error| error.to_string())?;
        self.each(std::slice::from_ref(x), |builder, x| {
            builder.charge(lines.nodes().len())?;
            let input = |_: &mut Graph, number: u32| table.get(number as usize).copied().unwrap_or(x[0]);
            Ok(builder.program.graph.substitute(&lines, &roots, input)[0])
        })
    }
}
