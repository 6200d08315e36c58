//! The range of scores in which the loss means what it is meant to.

use lossmith_objective::{Constants, Order};

use super::floor::{Floor, Minimum};
use super::sweep::{Block, Sweeper};
use crate::error::Result;

/// How many bending lengths from the start an edge of the domain is looked for. Further out, what looks like one is
/// usually overflow, and no score will get there.
const RANGE: f64 = 300.0;

/// Within this many, an infinite loss is an edge too: a scale such as `softplus(f)` in dollars vanishes that near.
const NEAR: f64 = 16.0;

/// How far to look, and which losses are then inside the domain.
type Look = (f64, fn(f64) -> bool);
const LOOKS: [Look; 2] = [(RANGE, |loss| !loss.is_nan()), (NEAR, f64::is_finite)];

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
        let mut wall = None;
        for (reach, is_inside) in LOOKS {
            if wall.is_none() {
                let mut is_outside = |at| Ok(self.count(&[(output, at)], |_, loss| is_inside(loss))? == 0.0);
                wall = boundary(centre, centre + reach * length, &mut is_outside)?;
            }
        }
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

    /// Whether any of these outputs may have an edge on the side of its signed length. Two passes rule it out for all.
    pub fn may_end(&mut self, lengths: &[(usize, f64)]) -> Result<bool> {
        for (reach, is_inside) in LOOKS {
            let far = |&(output, length): &(usize, f64)| (output, self.point[output] + reach * length);
            if self.count(&lengths.iter().map(far).collect::<Vec<_>>(), |_, loss| is_inside(loss))? == 0.0 {
                return Ok(true);
            }
        }
        Ok(false)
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
