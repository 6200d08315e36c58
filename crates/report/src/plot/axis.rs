//! The ends, ticks and labels of an axis.

use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};
use plotters::coord::types::RangedCoordf64;

use crate::text::{shortened, significant};

/// Values are kept below this size, so that their differences are finite.
const LARGEST: f64 = 1e300;
const ROW_NAME_CHARS: usize = 20;

/// What the caller says of an axis.
#[derive(Clone, Debug, Default)]
pub(super) struct Axis {
    pub label: String,
    pub ends: Option<(f64, f64)>,
    pub logarithmic: bool,
    /// The names of the places 0, −1, −2, …
    pub rows: Vec<String>,
}

/// The given ends, or else those of the finite values, moved apart if they are too close to tell.
pub(super) fn span(ends: Option<(f64, f64)>, values: impl Iterator<Item = f64>) -> (f64, f64) {
    let widen = |(low, high): (f64, f64), value: f64| (low.min(value), high.max(value));
    let found = || values.filter(|value| value.is_finite()).fold((f64::INFINITY, f64::NEG_INFINITY), widen);
    let (low, high) = ends.filter(|(low, high)| low < high).unwrap_or_else(found);
    if low > high {
        return (0.0, 1.0);
    }
    let (low, high) = (low.clamp(-LARGEST, LARGEST), high.clamp(-LARGEST, LARGEST));
    if high - low > (1e-12 * high.abs()).max(1.0 / LARGEST) {
        return (low, high);
    }
    let half = if high.abs() > 1.0 / LARGEST { high.abs() / 2.0 } else { 1.0 };
    (low - half, high + half)
}

/// An axis fitted to its values, as plotters takes it.
#[derive(Clone)]
pub(super) struct Scale {
    low: f64,
    high: f64,
    logarithmic: bool,
    ticks: Vec<(f64, String)>,
}

impl Scale {
    pub fn new(axis: &Axis, values: impl Iterator<Item = f64>, most_ticks: usize) -> Self {
        let place = |value: f64| if axis.logarithmic { value.log10() } else { value };
        let (mut low, mut high) =
            span(axis.ends.map(|(low, high)| (place(low), place(high))), values.map(place));
        if axis.ends.is_none() {
            let margin = 0.03 * (high - low);
            (low, high) = (if low == 0.0 { low } else { low - margin }, high + margin);
        }
        let ticks = if axis.rows.is_empty() {
            let values = if axis.logarithmic {
                log_ticks(low, high, most_ticks)
            } else {
                ticks(low, high, most_ticks)
            };
            labelled(values)
        } else {
            axis.rows
                .iter()
                .enumerate()
                .map(|(at, name)| (-(at as f64), shortened(name, ROW_NAME_CHARS)))
                .collect()
        };
        Self { low, high, logarithmic: axis.logarithmic, ticks }
    }

    /// The number of characters in the longest label.
    pub fn label_chars(&self) -> usize {
        self.ticks.iter().map(|(_, label)| label.chars().count()).max().unwrap_or(0)
    }
}

/// Large round numbers are written as thousands or millions.
fn labelled(ticks: Vec<f64>) -> Vec<(f64, String)> {
    let largest = ticks.iter().fold(0.0, |largest: f64, tick| largest.max(tick.abs()));
    let fits = |unit: f64| {
        (10.0 * unit..1e4 * unit).contains(&largest)
            && ticks.iter().all(|tick| ((tick / unit).round() - tick / unit).abs() < 1e-9)
    };
    let (unit, suffix) =
        [(1e6, "M"), (1e3, "k")].into_iter().find(|&(unit, _)| fits(unit)).unwrap_or((1.0, ""));
    let label = |tick: f64| significant(tick / unit, 12) + if tick == 0.0 { "" } else { suffix };
    ticks.iter().map(|&tick| (tick, label(tick))).collect()
}

/// Round numbers. plotters chooses them on a range scaled to between 1 and 10, since it fails on extreme ones.
fn ticks(low: f64, high: f64, most: usize) -> Vec<f64> {
    let unit = 10f64.powf((high - low).log10().floor());
    if !unit.is_normal() {
        return Vec::new();
    }
    let origin = (low / unit / 10.0).floor() * 10.0;
    let steps = RangedCoordf64::from(low / unit - origin..high / unit - origin).key_points(most);
    steps.into_iter().map(|step| (origin + (step * 1e3).round() / 1e3) * unit).collect()
}

/// Round numbers between two exponents of ten.
fn log_ticks(low: f64, high: f64, most: usize) -> Vec<f64> {
    if high - low < 1.0 {
        return ticks(10f64.powf(low), 10f64.powf(high), most);
    }
    let multiples: &[f64] = if (high - low) * 3.0 <= most as f64 { &[1.0, 2.0, 5.0] } else { &[1.0] };
    let powers =
        (low.floor() as i32..=high.ceil() as i32).step_by(((high - low) / most as f64).ceil() as usize);
    let all = powers.flat_map(|power| multiples.iter().map(move |multiple| multiple * 10f64.powi(power)));
    all.filter(|value| (low..=high).contains(&value.log10())).collect()
}

impl Ranged for Scale {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (start, end): (i32, i32)) -> i32 {
        let place = if self.logarithmic { value.log10() } else { *value };
        let share = ((place - self.low) / (self.high - self.low)).clamp(0.0, 1.0);
        start + (share * f64::from(end - start)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if hint.weight().allow_light_points() {
            Vec::new()
        } else {
            self.ticks.iter().map(|tick| tick.0).collect()
        }
    }

    fn range(&self) -> Range<f64> {
        if self.logarithmic { 10f64.powf(self.low)..10f64.powf(self.high) } else { self.low..self.high }
    }
}

impl ValueFormatter<f64> for Scale {
    fn format_ext(&self, value: &f64) -> String {
        self.ticks.iter().find(|tick| tick.0 == *value).map_or_else(String::new, |tick| tick.1.clone())
    }
}
