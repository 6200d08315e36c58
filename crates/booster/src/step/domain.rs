//! The range of scores in which the loss means what it is meant to.

use lossmith_objective::{Constants, Order};

use super::floor::{Floor, Minimum};
use super::sweep::{Block, Sweeper};
use crate::error::Result;

/// How many bending lengths from the start an edge of the domain is looked for. Further out, what looks like one is
/// usually overflow, and no score will get there.
const RANGE: f64 = 300.0;

/// One end of one output's range.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Edge {
    Open,
    /// Predictions stop here.
    Bound(f64),
    /// The loss ends on this side, and nothing says where rows want to be: predictions stop at the furthest
    /// training score.
    Furthest,
    /// Predictions stop at `bound`, and training at `wall`, since past a pole the loss is finite and lower.
    Pole {
        bound: f64,
        wall: f64,
    },
}

/// A look along one output, from a point inside the domain.
pub(super) struct Lookout<'l, 'a> {
    pub sweeper: &'l mut Sweeper<'a>,
    pub point: &'l [f64],
    pub constants: &'l Constants,
    /// The floor of the whole table, and the minimum of each of the sweeper's rows.
    pub floor: Option<(&'l Floor, &'l [Minimum])>,
}

impl Lookout<'_, '_> {
    /// The edge on the side that `length`, a signed bending length, points to.
    pub fn edge(&mut self, output: usize, length: f64) -> Result<Edge> {
        let (centre, sign) = (self.point[output], length.signum());
        let far = centre + RANGE * length;
        let mut undefined = |at| self.is_undefined(&[(output, at)]);
        let wall = boundary(centre, far, &mut undefined)?;
        let Some((floor, minima)) = self.floor else {
            return Ok(wall.map_or(Edge::Open, |_| Edge::Furthest));
        };
        // No row wants a score beyond its own minimum, so nothing is lost by stopping at the last one.
        let side = usize::from(sign > 0.0);
        let last = sign * floor.extremes.furthest[side].max(sign * centre);
        if let Some(wall) = wall {
            return Ok(Edge::Bound(sign * (sign * last).min(sign * (wall + 1e-6 * (centre - wall)))));
        }
        let below_floor = |row: usize, loss: f64| {
            minima[row].is_at_label()
                && loss < minima[row].loss - 1e-6 * (minima[row].loss.abs() + loss.abs())
        };
        let mut past_pole = |at| Ok(self.count(&[(output, at)], below_floor)? > 0.0);
        Ok(match boundary(last, last + RANGE * length, &mut past_pole)? {
            Some(pole) => Edge::Pole { bound: last, wall: pole.midpoint(last) },
            None if floor.extremes.endless[side] > 0.0 => Edge::Bound(last),
            None => Edge::Open,
        })
    }

    /// Whether any of these outputs may have an edge on the side of its signed length. One pass rules it out for all.
    pub fn may_end(&mut self, lengths: &[(usize, f64)]) -> Result<bool> {
        let far = |&(output, length): &(usize, f64)| (output, self.point[output] + RANGE * length);
        self.is_undefined(&lengths.iter().map(far).collect::<Vec<_>>())
    }

    fn is_undefined(&mut self, moves: &[(usize, f64)]) -> Result<bool> {
        Ok(self.count(moves, |_, loss| !loss.is_nan())? == 0.0)
    }

    /// The number of rows whose loss passes `test` with these outputs at these scores.
    fn count(&mut self, moves: &[(usize, f64)], test: impl Fn(usize, f64) -> bool + Sync) -> Result<f64> {
        let mut point = self.point.to_vec();
        moves.iter().for_each(|&(output, at)| point[output] = at);
        let fill = |output: usize, _, out: &mut [f64]| out.fill(point[output]);
        let visit = |block: &Block, sums: &mut [f64]| {
            sums[0] +=
                block.rows.clone().zip(block.value()).filter(|&(row, &loss)| test(row, loss)).count() as f64;
        };
        Ok(self.sweeper.sum((Order::Value, self.constants), fill, 1, visit)?[0])
    }
}

/// The last score on the way from `inside` to `outside` that is not outside, if those two are as they are named.
fn boundary(
    mut inside: f64,
    mut outside: f64,
    is_outside: &mut dyn FnMut(f64) -> Result<bool>,
) -> Result<Option<f64>> {
    if !is_outside(outside)? || is_outside(inside)? {
        return Ok(None);
    }
    for _ in 0..48 {
        let middle = inside.midpoint(outside);
        *(if is_outside(middle)? { &mut outside } else { &mut inside }) = middle;
    }
    Ok(Some(inside))
}
