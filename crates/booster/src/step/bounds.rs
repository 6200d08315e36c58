//! The bounds of an output. Training, validation and prediction all clip its scores to them.

use lossmith_base::{Cluster, Result};

use super::domain::Edge;
use super::minima::Minimum;
use super::sample::Sample;
use crate::tuning;

/// Where rows' minima lie. Each number is a maximum, so that blocks and workers combine alike.
#[derive(Clone, Copy)]
pub(super) struct Hull {
    /// Minus the lowest score at which a row attains its minimum, and the highest.
    furthest: [f64; 2],
    /// 1 if some row's loss is open below, and above.
    open: [f64; 2],
}

impl Hull {
    const NONE: Self = Self { furthest: [f64::NEG_INFINITY; 2], open: [0.0; 2] };

    pub fn of(minima: &[Minimum]) -> Self {
        let one = |minimum: &Minimum| Self {
            furthest: if minimum.is_attained() { [-minimum.at, minimum.at] } else { Self::NONE.furthest },
            open: minimum.open.map(f64::from),
        };
        minima.iter().map(one).fold(Self::NONE, Self::and)
    }

    fn and(self, other: Self) -> Self {
        let max = |a: [f64; 2], b: [f64; 2]| [a[0].max(b[0]), a[1].max(b[1])];
        Self { furthest: max(self.furthest, other.furthest), open: max(self.open, other.open) }
    }

    /// The hull of all workers' minima.
    pub fn of_all(mut self, cluster: &Cluster) -> Result<Self> {
        cluster.max(&mut self.furthest)?;
        cluster.max(&mut self.open)?;
        Ok(self)
    }
}

/// What is known of one side of an output.
pub(super) struct Side<'s> {
    /// 0 for the lower, and 1 for the upper.
    pub side: usize,
    pub sample: &'s Sample,
    pub edge: Option<Edge>,
    /// That of all rows, if their minima stay put.
    pub hull: Option<Hull>,
    /// Whether some row's loss falls without end this way.
    pub is_endless: bool,
    /// Whether new rows may rightly lie beyond these rows' minima, as with an offset or a linear term.
    pub extrapolates: bool,
    pub rows: usize,
}

/// Why a bound is where it is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reason {
    /// No row wants to go further, or there is no bound.
    Minima,
    /// Some rows' minima are on a wall or beyond it.
    Pressed,
    /// It is just short of a wall, and nothing says where rows want to be.
    Wall,
}

impl Side<'_> {
    pub fn bound(&self) -> (f64, Reason) {
        // All scores here count outwards.
        let (sign, sample) = ([-1.0, 1.0][self.side], self.sample);
        let start = sample.scores.iter().map(|score| sign * score).fold(f64::INFINITY, f64::min);
        let last = self.hull.map(|hull| hull.furthest[self.side]).filter(|last| last.is_finite());
        // No row wants a score beyond its own minimum, so nothing is lost by stopping at the last one.
        let last_wanted =
            last.filter(|_| !self.extrapolates && self.hull.is_some_and(|hull| hull.open[self.side] == 0.0));
        let (bound, reason) = match self.edge {
            Some(Edge::Wall(wall)) => {
                let (wall, gap) = (sign * wall, (sign * wall - start).max(0.0));
                let distances = || sample.minima.iter().map(|minimum| wall - sign * minimum.at);
                let is_pressed = distances().any(|distance| distance <= 1e-9 * gap)
                    || last.is_some_and(|last| wall - last <= 1e-9 * gap);
                let nearest = distances()
                    .chain(last.map(|last| wall - last))
                    .filter(|&distance| distance > 1e-9 * gap)
                    .fold(gap, f64::min);
                // A table cannot tell a rate of 0 from one within its noise, and the wall would punish the difference.
                let share = if is_pressed {
                    (tuning::WALL_MARGIN / (self.rows as f64).sqrt()).min(0.1)
                } else {
                    1e-3
                };
                match last_wanted.filter(|_| !is_pressed) {
                    Some(last) => (last, Reason::Minima),
                    None => (wall - share * nearest, if is_pressed { Reason::Pressed } else { Reason::Wall }),
                }
            }
            Some(Edge::Plateau(edge)) => (last_wanted.unwrap_or(sign * edge), Reason::Minima),
            // Rows whose loss falls without end would run away.
            None => (
                last.filter(|_| self.is_endless).map_or(f64::INFINITY, |last| last.max(start)),
                Reason::Minima,
            ),
        };
        (sign * bound, reason)
    }
}
