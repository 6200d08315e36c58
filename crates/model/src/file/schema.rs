//! The schema in the file. In the binary form a feature that is like the one before it is only its name, since the
//! features of a wide table would otherwise outweigh the trees.

use lossmith_data::{FeatureInfo, Schema, Storage};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

#[derive(Serialize, Deserialize)]
struct PackedSchema {
    features: Vec<PackedFeature>,
    /// The schema without its features.
    rest: Schema,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "a feature of its schema is malformed")]
enum PackedFeature {
    /// Like the one before, and named after its position.
    Numbered,
    /// Like the one before.
    Named(String),
    Whole(Box<FeatureInfo>),
}

fn numbered(position: usize) -> String {
    format!("f{position}")
}

/// A feature like `before`, unless that has levels: a few bytes must not stand for a copy of them all.
fn like(before: Option<&FeatureInfo>, name: String) -> Option<FeatureInfo> {
    let has_levels = |info: &FeatureInfo| {
        !info.levels.is_empty() || matches!(info.storage, Some(Storage::Dictionary { .. }))
    };
    before.filter(|before| !has_levels(before)).map(|before| FeatureInfo { name, ..before.clone() })
}

pub fn serialize<S: Serializer>(schema: &Schema, serializer: S) -> Result<S::Ok, S::Error> {
    if serializer.is_human_readable() {
        return schema.serialize(serializer);
    }
    let pack = |(at, info): (usize, &FeatureInfo)| {
        if like(schema.features[..at].last(), info.name.clone()).as_ref() != Some(info) {
            PackedFeature::Whole(Box::new(info.clone()))
        } else if info.name == numbered(at) {
            PackedFeature::Numbered
        } else {
            PackedFeature::Named(info.name.clone())
        }
    };
    let features = schema.features.iter().enumerate().map(pack).collect();
    PackedSchema { features, rest: Schema { features: Vec::new(), ..schema.clone() } }.serialize(serializer)
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Schema, D::Error> {
    if deserializer.is_human_readable() {
        return Schema::deserialize(deserializer);
    }
    let packed = PackedSchema::deserialize(deserializer)?;
    let mut features = Vec::with_capacity(packed.features.len());
    for (at, feature) in packed.features.into_iter().enumerate() {
        let info = match feature {
            PackedFeature::Numbered => like(features.last(), numbered(at)),
            PackedFeature::Named(name) => like(features.last(), name),
            PackedFeature::Whole(info) => Some(*info),
        };
        features.push(info.ok_or_else(|| de::Error::custom(format!("feature {at} has no kind")))?);
    }
    Ok(Schema { features, ..packed.rest })
}
