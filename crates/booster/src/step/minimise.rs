//! The one-dimensional minimiser, which serves the start, the profile, the bounds and the leaves.
//!
//! It brackets the first minimum along a ray and then closes in on it (Nocedal and Wright, *Numerical Optimization*,
//! section 3.5). The caller evaluates, so that many searches can share each pass over the rows.

use lossmith_base::Result;

/// A distance along the ray, with the function there. A value or slope that is not finite marks a wall. A search that
/// knows only slopes gives every value as 0.
#[derive(Clone, Copy, Debug)]
pub(super) struct Point {
    pub at: f64,
    pub value: f64,
    pub slope: f64,
}

impl Point {
    fn is_finite(self) -> bool {
        self.value.is_finite() && self.slope.is_finite()
    }
}

/// A search ends when it meets any of these.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tolerance {
    /// The slope's size.
    pub slope: f64,
    /// The bracket's width: in itself, and as a share of its far end.
    pub width: f64,
    pub relative_width: f64,
    /// What is left to gain, as a share of what has been gained.
    pub gain: f64,
}

/// One search.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bracket {
    first_value: f64,
    first_trial: f64,
    /// The furthest point that is still downhill, and the nearest that is past the minimum or a wall.
    pub low: Point,
    pub high: Option<Point>,
    /// Where the function is wanted next. At the end, an estimate of the minimum.
    pub trial: f64,
    pub is_done: bool,
    limit: f64,
    tolerance: Tolerance,
    /// How many trials in a row have not lessened the slope much.
    stalls: u8,
}

impl Bracket {
    /// Sets out from 0, where the function has this value and slope, to try `first` and go no further than `limit`.
    pub fn new(value: f64, slope: f64, first: f64, limit: f64, tolerance: Tolerance) -> Self {
        let low = Point { at: 0.0, value, slope };
        let is_done = !(low.is_finite() && slope < -tolerance.slope && limit > 0.0);
        let trial = if is_done { 0.0 } else { first.min(limit) };
        Self {
            first_value: value,
            first_trial: trial,
            low,
            high: None,
            trial,
            is_done,
            limit,
            tolerance,
            stalls: 0,
        }
    }

    /// Takes the function at [`Bracket::trial`], and picks the next trial.
    pub fn see(&mut self, value: f64, slope: f64) {
        if self.is_done {
            return;
        }
        let (point, last) = (Point { at: self.trial, value, slope }, self.low);
        let is_lower = point.is_finite() && value <= last.value + 1e-13 * last.value.abs();
        let replaced = if is_lower && slope < 0.0 {
            Some(std::mem::replace(&mut self.low, point))
        } else {
            self.high.replace(point)
        };
        let has_helped = replaced.is_none_or(|replaced| slope.abs() <= replaced.slope.abs() / 4.0);
        self.stalls = if has_helped || self.high.is_none() { 0 } else { self.stalls % 3 + 1 };

        let (low, tolerance) = (self.low, self.tolerance);
        let is_level = is_lower && slope.abs() <= tolerance.slope && tolerance.slope > 0.0;
        let (trial, left_to_gain) = match self.high {
            None => {
                let secant = point.at - slope * (point.at - last.at) / (slope - last.slope);
                // The secant would creep along a tail that flattens, so it must at least double the last stride.
                let least = if is_level {
                    point.at
                } else {
                    point.at + (point.at - last.at).min(point.at) * f64::from(last.at > 0.0)
                };
                (
                    if slope > last.slope { secant.clamp(least, 4.0 * point.at) } else { 4.0 * point.at },
                    -slope * point.at,
                )
            }
            Some(high) => self.interpolate(high, is_level),
        };
        let is_narrow =
            |high: Point| high.at - low.at <= tolerance.width + tolerance.relative_width.max(1e-15) * high.at;
        self.trial = trial.min(self.limit);
        self.is_done = is_level
            || value == f64::NEG_INFINITY
            || low.at >= self.limit
            || self.high.is_some_and(is_narrow)
            || left_to_gain < tolerance.gain * (self.first_value - low.value);
    }

    /// The next trial within the bracket, and the most that a convex function could still fall there.
    fn interpolate(&self, high: Point, is_level: bool) -> (f64, f64) {
        let (low, width) = (self.low, high.at - self.low.at);
        // The secant is exact on a parabola, and the meeting of the two tangents on a kink.
        let secant = low.slope / (low.slope - high.slope);
        let tangents = (high.slope - (high.value - low.value) / width) / (high.slope - low.slope);
        let has_values = high.value != 0.0 || low.value != 0.0;
        let is_convex = has_values && high.slope >= 0.0 && (0.0..=1.0).contains(&tangents);
        let share = match self.stalls {
            _ if is_level && (0.0..=1.0).contains(&secant) => secant,
            0 if high.is_finite() && high.slope > 0.0 => secant.clamp(0.01, 0.99),
            0..=2 if is_convex => tangents.clamp(0.01, 0.99),
            // Past the minimum again and again with nothing short of it: it is very near 0.
            1.. if low.at == 0.0 => 0.125,
            _ => 0.5,
        };
        let lowest = low.value + low.slope * tangents * width;
        (low.at + share * width, if is_convex { low.value.min(high.value) - lowest } else { f64::INFINITY })
    }

    /// The lowest point that was tried.
    pub fn best(&self) -> Point {
        let rounding = 1e-13 * self.low.value.abs();
        let is_better = |high: &Point| match high.value - self.low.value {
            change if change.abs() <= rounding => high.slope.abs() < self.low.slope.abs(),
            change => change < 0.0,
        };
        self.high.filter(|high| high.is_finite() && is_better(high)).unwrap_or(self.low)
    }

    /// The likeliest place of the minimum. It need not have been tried, but is never towards a wall.
    pub fn estimate(&self) -> f64 {
        match self.high {
            Some(high) if !high.is_finite() => self.low.at,
            Some(_) if self.low.at > 0.0 => self.trial,
            _ if self.is_done => self.trial,
            _ => self.low.at,
        }
    }

    /// Whether the function falls without end: along the whole ray, or towards a wall.
    pub fn is_endless(&self) -> bool {
        let span = match self.high {
            Some(high) if high.value == f64::NEG_INFINITY => return true,
            Some(high) if high.is_finite() => return false,
            Some(high) => high.at - self.low.at,
            // A search that ends this near has found its slope to be level.
            None if self.low.at < 1e4 * self.first_trial => return false,
            None => self.low.at,
        };
        let fall = self.first_value - self.low.value;
        fall > 0.0 && -self.low.slope * span > 1e-3 * fall
    }

    /// Runs the search to its end, or for so many passes. `evaluate` gives the value and the slope.
    pub fn run(mut self, passes: usize, mut evaluate: impl FnMut(f64) -> Result<(f64, f64)>) -> Result<Self> {
        for _ in 0..passes {
            if !self.is_done {
                let (value, slope) = evaluate(self.trial)?;
                self.see(value, slope);
            }
        }
        Ok(self)
    }
}

/// What one line search of [`conjugate_gradients`] found.
pub(super) struct Line {
    pub bracket: Bracket,
    /// The function's fall along the line, as its slope at the start foretells it.
    pub gain: f64,
}

/// Minimises a function of several numbers by line searches along preconditioned Polak-Ribière directions (Nocedal and
/// Wright, section 5.2). `evaluate` gives its value and gradient, and `softness` is the inverse of each number's
/// curvature. `begin` makes the search of a line from its value and slope, and `goes_on` is asked after each.
pub(super) fn conjugate_gradients(
    point: &mut Vec<f64>,
    (mut value, mut gradient): (f64, Vec<f64>),
    softness: &[f64],
    passes: usize,
    mut evaluate: impl FnMut(&[f64]) -> Result<(f64, Vec<f64>)>,
    mut begin: impl FnMut(f64, f64) -> Bracket,
    mut goes_on: impl FnMut(&Line) -> bool,
) -> Result<()> {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let downhill =
        |gradient: &[f64]| gradient.iter().zip(softness).map(|(g, s)| -g * s).collect::<Vec<f64>>();
    let mut direction = downhill(&gradient);
    loop {
        let along =
            |at: f64| point.iter().zip(&direction).map(|(from, by)| from + at * by).collect::<Vec<f64>>();
        let slope = dot(&gradient, &direction);
        let probe = |at| evaluate(&along(at)).map(|(value, gradient)| (value, dot(&gradient, &direction)));
        let bracket = begin(value, slope).run(passes, probe)?;
        let length = if value == 0.0 { bracket.estimate() } else { bracket.best().at };
        *point = along(length);
        if !goes_on(&Line { bracket, gain: -slope * length / 2.0 }) || length == 0.0 {
            return Ok(());
        }
        let (new_value, new) = evaluate(point)?;
        let steepest = downhill(&new);
        let share = (dot(&new, &steepest) - dot(&gradient, &steepest)) / dot(&gradient, &downhill(&gradient));
        direction.iter_mut().zip(&steepest).for_each(|(by, steepest)| *by = steepest + share.max(0.0) * *by);
        if dot(&new, &direction) >= 0.0 {
            direction = steepest;
        }
        (value, gradient) = (new_value, new);
    }
}

/// The best of some places, and then of a finer grid between that one's neighbours. It needs no slope. Of places that
/// are as good but for this `share` of the gain, it takes the nearest to `from`, and so stays off a loss's flat end.
pub(super) fn scan(
    from: f64,
    mut places: Vec<f64>,
    share: f64,
    mut loss: impl FnMut(f64) -> Result<f64>,
) -> Result<f64> {
    const FINER: usize = 6;
    let (first, mut tried, mut best) = (loss(from)?, vec![], from);
    tried.push((from, first));
    for is_coarse in [true, false] {
        places.sort_by(f64::total_cmp);
        places.dedup();
        for at in places.drain(..).filter(|&at| at != best) {
            tried.push((at, loss(at)?));
        }
        tried.sort_by(|a, b| a.0.total_cmp(&b.0));
        let least = tried.iter().map(|tried| tried.1).fold(f64::INFINITY, f64::min);
        let good = tried
            .iter()
            .enumerate()
            .filter(|(_, tried)| tried.1 <= least + share * (first - least).max(0.0) + 1e-13 * least.abs());
        let Some((place, &(at, _))) =
            good.min_by(|a, b| (a.1.0 - from).abs().total_cmp(&(b.1.0 - from).abs()))
        else {
            break;
        };
        best = at;
        for &(neighbour, _) in [place.wrapping_sub(1), place + 1]
            .iter()
            .filter_map(|&place| tried.get(place))
            .filter(|_| is_coarse)
        {
            places.extend((1..FINER).map(|part| at + (neighbour - at) * part as f64 / FINER as f64));
        }
    }
    Ok(best)
}
