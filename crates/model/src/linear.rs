//! What the `linear` learner adds to a model.

use serde::{Deserialize, Serialize};

/// What one feature adds to a linear term. A missing or infinite value, or an unseen level, adds nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// `slope * (value - centre)`.
    Line {
        /// The change for one unit of the feature.
        slope: f64,
        /// The feature's mean in training.
        centre: f64,
    },
    /// One number for each level.
    Levels(Vec<f64>),
}

impl Effect {
    /// The effect of a value, which for a category is its level's position.
    #[inline]
    pub fn of(&self, value: f64) -> f64 {
        match self {
            _ if !value.is_finite() => 0.0,
            Self::Line { slope, centre } => slope * (value - centre),
            Self::Levels(effects) => effects.get(value as usize).copied().unwrap_or(0.0),
        }
    }
}

/// A sum of one effect for each feature.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Linear {
    /// What every row gets.
    pub intercept: f64,
    /// The effects, in the order of the features.
    pub effects: Vec<Effect>,
}

impl Linear {
    /// The term's value, given a row's value of each feature.
    pub fn value(&self, value: impl Fn(usize) -> f64) -> f64 {
        self.effects
            .iter()
            .enumerate()
            .fold(self.intercept, |sum, (feature, effect)| sum + effect.of(value(feature)))
    }

    pub(crate) fn is_finite(&self) -> bool {
        let is_finite = |effect: &Effect| match effect {
            Effect::Line { slope, centre } => slope.is_finite() && centre.is_finite(),
            Effect::Levels(effects) => effects.iter().all(|effect| effect.is_finite()),
        };
        self.intercept.is_finite() && self.effects.iter().all(is_finite)
    }

    /// Multiplies every value.
    pub fn scale(&mut self, factor: f64) {
        self.intercept *= factor;
        for effect in &mut self.effects {
            match effect {
                Effect::Line { slope, .. } => *slope *= factor,
                Effect::Levels(effects) => effects.iter_mut().for_each(|effect| *effect *= factor),
            }
        }
    }
}
