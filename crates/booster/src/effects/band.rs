//! The values of a feature that share a row of a table.

use lossmith_data::bins::last_alike;
use lossmith_data::{FeatureInfo, FeatureKind};

/// The values of one feature that share a row of an [`EffectTable`](super::EffectTable).
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Band {
    /// The numbers above the first end, and up to and including the second. Either end may be infinite.
    pub range: Option<(f64, f64)>,
    /// A category's levels, by their positions.
    pub levels: Vec<u32>,
    /// Whether it holds missing values, and levels that training did not see.
    pub missing: bool,
    /// Whether the effect is a slope, to be multiplied by the value. Infinite values then count as missing.
    pub per_unit: bool,
}

impl Band {
    /// One band for each level, or for each stretch between the rising `cuts`, and then one for missing values.
    pub(super) fn all(info: &FeatureInfo, cuts: &[f64]) -> Vec<Self> {
        let mut bands: Vec<Self> = if info.kind == FeatureKind::Category {
            (0..info.levels.len() as u32)
                .map(|level| Self { levels: vec![level], ..Self::default() })
                .collect()
        } else {
            let ends = [&[f64::NEG_INFINITY], cuts, &[f64::INFINITY]].concat();
            ends.windows(2).map(|ends| Self { range: Some((ends[0], ends[1])), ..Self::default() }).collect()
        };
        bands.push(Self { missing: true, ..Self::default() });
        bands
    }

    /// The two rows of a linear effect.
    pub(super) fn of_line() -> Vec<Self> {
        vec![Self { per_unit: true, ..Self::default() }, Self { missing: true, ..Self::default() }]
    }

    /// All that these hold. Their ranges must be neighbours.
    pub(super) fn union<'b>(bands: impl Iterator<Item = &'b Self>) -> Self {
        let mut union = Self::default();
        for band in bands {
            let span = |a: (f64, f64), b: (f64, f64)| (a.0.min(b.0), a.1.max(b.1));
            union.range = union.range.into_iter().chain(band.range).reduce(span);
            union.levels.extend(&band.levels);
            union.missing |= band.missing;
        }
        union.levels.sort_unstable();
        union
    }

    /// One of its values, as a tree reads it.
    pub(super) fn example(&self) -> f64 {
        self.range
            .map(|(_, up_to)| up_to)
            .or(self.levels.first().map(|&level| level.into()))
            .unwrap_or(f64::NAN)
    }

    pub(super) fn is_only_missing(&self) -> bool {
        self.range.is_none() && self.levels.is_empty() && !self.per_unit
    }

    /// The band in words, such as `above 24 up to 30` or `Bonn, Ulm, missing`. A level that could be misread is quoted.
    pub fn label(&self, info: &FeatureInfo) -> String {
        let level = |&level: &u32| match info.levels[level as usize].as_str() {
            name if name.contains([',', '"']) || name.trim() != name || ["", "missing"].contains(&name) => {
                serde_json::Value::from(name).to_string()
            }
            name => name.to_owned(),
        };
        let words = (self.range.map(|range| range_words(info, range)).into_iter())
            .chain(self.levels.iter().map(level))
            .chain(self.per_unit.then(|| "per unit".into()))
            .chain(self.missing.then(|| "missing".into()));
        words.collect::<Vec<_>>().join(", ")
    }
}

fn range_words(info: &FeatureInfo, (above, up_to): (f64, f64)) -> String {
    let holds = |value: f64| above < value && value <= up_to;
    if info.kind == FeatureKind::Boolean && holds(0.0) != holds(1.0) {
        return holds(1.0).to_string();
    }
    let end = |cut: f64| cut_words(info.kind, cut);
    match (above > f64::NEG_INFINITY, up_to < f64::INFINITY) {
        (true, true) => format!("above {} up to {}", end(above), end(up_to)),
        (true, false) => format!("above {}", end(above)),
        (false, true) => format!("up to {}", end(up_to)),
        (false, false) => "any value".into(),
    }
}

/// A cut is usually the last number that equals some rounder one in single precision, and is then shown as that one.
fn cut_words(kind: FeatureKind, cut: f64) -> String {
    let stands_for = |rounder: &f64| last_alike(*rounder) == cut;
    if kind == FeatureKind::Time {
        let whole =
            [86_400.0, 3600.0, 60.0].map(|unit| (cut / unit).floor() * unit).into_iter().find(stands_for);
        if let Ok(time) = jiff::Timestamp::from_microsecond((whole.unwrap_or(cut) * 1e6) as i64) {
            return time.to_string().replace("T00:00:00Z", "");
        }
    }
    crate::text::exact((cut as f32).to_string().parse().ok().filter(stands_for).unwrap_or(cut))
}

/// The position of each value's band. The ranges among `bands` must come first, and rise.
pub(super) fn positions(bands: &[Band], values: &[f64]) -> Vec<u32> {
    let missing = bands.iter().position(|band| band.missing).unwrap_or_default() as u32;
    let ends: Vec<f64> = bands.iter().filter_map(|band| Some(band.range?.1)).collect();
    let mut of_level = vec![missing; bands.iter().map(|band| band.levels.len()).sum()];
    for (at, band) in bands.iter().enumerate() {
        band.levels.iter().for_each(|&level| of_level[level as usize] = at as u32);
    }
    let position = |&value: &f64| match value {
        _ if value.is_nan() => missing,
        _ if ends.is_empty() => of_level[value as usize],
        _ => ends.partition_point(|&end| end < value) as u32,
    };
    values.iter().map(position).collect()
}

/// Moves each cut to the shortest number that divides the rows as before, and as training does, on to the last that
/// equals it in single precision. `positions` are the bands of the rows' `values`.
pub(super) fn round_cuts(bands: &mut [Band], kind: FeatureKind, values: &[f64], positions: &[u32]) {
    let mut seen = vec![(f64::INFINITY, f64::NEG_INFINITY); bands.len()];
    for (&value, &band) in values.iter().zip(positions) {
        let (least, greatest) = &mut seen[band as usize];
        (*least, *greatest) = (least.min(value), greatest.max(value));
    }
    for upper in 1..bands.len() {
        let (low, high) = (seen[upper - 1].1, seen[upper].0);
        let rounder = if kind == FeatureKind::Time { Some(low) } else { shortest_between(low, high) };
        if let [Band { range: Some(below), .. }, Band { range: Some(above), .. }] =
            &mut bands[upper - 1..=upper]
            && let Some(cut) =
                rounder.map(last_alike).filter(|cut| (low..high).contains(cut) && high.is_finite())
        {
            (below.1, above.0) = (cut, cut);
        }
    }
}

/// The number with the fewest digits from `low` to just below `high`, in single precision.
fn shortest_between(low: f64, high: f64) -> Option<f64> {
    let first = Some(low.abs().max(high.abs()).log10().ceil()).filter(|power| power.is_finite())? as i32;
    let multiples = |power: i32| {
        let count = (low / 10f64.powi(power)).floor();
        [count, count + 1.0]
            .into_iter()
            .filter_map(move |count| format!("{count}e{power}").parse::<f64>().ok())
    };
    (first - 9..=first)
        .rev()
        .flat_map(multiples)
        .find(|&cut| (low as f32..high as f32).contains(&(cut as f32)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_are_short() {
        let cuts =
            [(24.0, 25.0), (97.0, 103.0), (-3.0, 2.0), (0.3, 0.4), (-0.127, -0.1193), (1.0, 1.0 + 1e-12)];
        let expected = [Some(24.0), Some(100.0), Some(0.0), Some(0.3), Some(-0.12), None];
        assert_eq!(cuts.map(|(low, high)| shortest_between(low, high)), expected);
    }
}
