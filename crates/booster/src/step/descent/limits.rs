//! How far scores may go, in training and in prediction.

use super::Descent;
use crate::error::Result;
use crate::model::Bounds;
use crate::step::domain::Edge;

impl Descent<'_> {
    /// Keeps a step within the span of the scores and the rows' minima, which matters where a loss repeats. Keeps
    /// training on the near side of a pole, or no further beyond it than it starts.
    pub(super) fn set_limits(&mut self) -> Result<()> {
        let Some(minima) = self.rule.floor().map(|floor| floor.extremes.furthest) else { return Ok(()) };
        let [low, high] = self.score_range(0)?;
        self.furthest = 2.0 * (high.max(minima[1]) + minima[0].max(-low)) + 8.0 * self.lengths[0];
        let walls =
            self.edges[0].map(|edge| if let Edge::Pole { wall, .. } = edge { Some(wall) } else { None });
        if walls != [None; 2] {
            self.sweeper.walls = Some([
                walls[0].unwrap_or(f64::NEG_INFINITY).min(low),
                walls[1].unwrap_or(f64::INFINITY).max(high),
            ]);
        }
        Ok(())
    }

    fn score_range(&self, output: usize) -> Result<[f64; 2]> {
        let scores = &self.scores[output * self.data.place.rows..][..self.data.place.rows];
        let mut furthest = scores
            .iter()
            .fold([f64::NEG_INFINITY; 2], |[low, high], score| [low.max(-score), high.max(*score)]);
        self.data.place.cluster.max(&mut furthest)?;
        Ok([-furthest[0], furthest[1]])
    }

    /// For each output, the range that the model as it now stands keeps new rows' scores in.
    pub fn bounds(&self) -> Result<Vec<Bounds>> {
        let bound = |output: usize, side: usize| match self.edges[output][side] {
            Edge::Open => Ok([f64::NEG_INFINITY, f64::INFINITY][side]),
            Edge::Bound(bound) | Edge::Pole { bound, .. } => Ok(bound),
            Edge::Furthest => self.score_range(output).map(|range| range[side]),
        };
        (0..self.edges.len()).map(|output| Ok(Bounds(bound(output, 0)?, bound(output, 1)?))).collect()
    }
}
