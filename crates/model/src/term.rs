use lossmith_data::{FeatureKind, Schema};
use serde::{Deserialize, Serialize};

use crate::{Effect, Linear, Rule, Tree};

/// What one round adds to one raw score.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Term {
    /// A decision tree.
    Tree(Tree),
    /// A sum of one effect for each feature.
    Linear(Linear),
}

impl Term {
    /// The tree, if the term is one.
    pub fn as_tree(&self) -> Option<&Tree> {
        match self {
            Self::Tree(tree) => Some(tree),
            Self::Linear(_) => None,
        }
    }

    /// Whether both terms are trees with the [same splits](Tree::has_splits_of).
    pub fn has_splits_of(&self, other: &Self) -> bool {
        self.as_tree().zip(other.as_tree()).is_some_and(|(tree, other)| tree.has_splits_of(other))
    }

    /// The term's value, given a row's value of each feature.
    #[inline]
    pub fn value(&self, value: impl Fn(usize) -> f64) -> f64 {
        match self {
            Self::Tree(tree) => tree.value_at(tree.leaf(value)),
            Self::Linear(linear) => linear.value(value),
        }
    }

    /// Multiplies every value.
    pub fn scale(&mut self, factor: f64) {
        match self {
            Self::Tree(tree) => tree
                .set_leaf_values(&tree.leaf_values().iter().map(|value| value * factor).collect::<Vec<_>>()),
            Self::Linear(linear) => linear.scale(factor),
        }
    }

    /// Checks that the term reads only features and levels that exist, each as what it is, and that its
    /// coefficients are finite.
    pub fn check(&self, schema: &Schema) -> Result<(), String> {
        let levels = |feature: usize| match schema.features.get(feature) {
            Some(info) => Ok((info.kind == FeatureKind::Category).then_some(info.levels.len())),
            None => Err(format!("it reads feature {feature}, but there are {}", schema.features.len())),
        };
        let require = |fits: bool, feature: usize| {
            if fits {
                Ok(())
            } else {
                Err(format!("its use of feature {feature} does not fit that feature's kind or levels"))
            }
        };
        match self {
            Self::Tree(tree) => tree.branches().try_for_each(|branch| {
                let fits = match (&branch.rule, levels(branch.feature)?) {
                    (Rule::OneOf(named), Some(count)) => {
                        named.last().is_none_or(|&last| (last as usize) < count)
                    }
                    (rule, count) => matches!(rule, Rule::AtMost(_)) && count.is_none(),
                };
                require(fits, branch.feature)
            }),
            Self::Linear(linear) if !linear.is_finite() => {
                Err("one of its coefficients is not finite".into())
            }
            Self::Linear(linear) => linear.effects.iter().enumerate().try_for_each(|(feature, effect)| {
                require(matches!(effect, Effect::Levels(_)) == levels(feature)?.is_some(), feature)
            }),
        }
    }
}
