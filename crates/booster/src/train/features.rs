//! The features of one fit: from the table, the parameters and any earlier model.

use lossmith_base::{Error, Result};
use lossmith_data::{FeatureKind, FeatureRef, Features, Schema};
use lossmith_losses::Loss;

use super::Spec;
use crate::params::Monotone;

impl Spec<'_> {
    pub(super) fn schema(&self, loss: &Loss, table: &Features) -> Result<Schema> {
        let select = || {
            Schema::select(table, &self.left_out(loss, table), &self.also_features(table)?)
                .agreed(table, &self.cluster)
        };
        let mut schema = self.earlier.map_or_else(select, |earlier| Ok(earlier.schema().clone()))?;
        let inherited = self.earlier.map_or(0, |earlier| earlier.schema().features.len());
        if self.earlier.is_some() && !self.resumes {
            let found = select()?;
            schema.extend(&found);
            let is_reordered = !schema.names().eq(found.names());
            if let Some(name) =
                self.by_position().filter(|_| schema.features.len() > inherited && is_reordered)
            {
                let problem =
                    "new features follow the earlier model's, so positions are not the table's. Give names";
                return Err(Error::parameter(name, problem));
            }
        }
        if schema.features.is_empty() {
            return Err(Error::NoFeatures);
        }
        self.make_categories(table, &mut schema, inherited)?;
        schema.learn_orders(table, &self.params.directions(&schema)?, &self.cluster)?;
        schema.learn_levels(table, &self.cluster)?;
        // A checkpoint's features must stay as they are, and one of an earlier release has no such record.
        if !self.resumes {
            schema.learn_storage(table, &self.cluster)?;
        }
        Ok(schema)
    }

    /// A parameter that refers to features by position, if any does.
    fn by_position(&self) -> Option<&'static str> {
        let (params, is_position) =
            (self.params, |feature: &FeatureRef| matches!(feature, FeatureRef::Index(_)));
        let uses = [
            (
                "monotone_constraints",
                params
                    .monotone_constraints
                    .iter()
                    .flat_map(Monotone::parts)
                    .any(|part| matches!(part, Monotone::ByPosition(_))),
            ),
            (
                "interaction_constraints",
                params.interaction_constraints.iter().flatten().flatten().any(is_position),
            ),
            ("categorical_features", params.categorical_features.iter().flatten().any(is_position)),
        ];
        uses.into_iter().find_map(|(name, has_positions)| has_positions.then_some(name))
    }

    /// The columns that this loss reads, and those that the earlier model did not take for features.
    fn left_out<'t>(&self, loss: &Loss, table: &'t Features) -> Vec<&'t str> {
        let mut names: Vec<&str> = loss.columns().iter().map(String::as_str).collect();
        if let Some(earlier) = self.earlier {
            names.extend(earlier.loss().columns().iter().chain(&earlier.roles().dropped).map(String::as_str));
            names.extend(earlier.roles().columns());
        }
        names.into_iter().filter_map(|name| table.matching(name)).collect()
    }

    fn also_features<'t>(&self, table: &'t Features) -> Result<Vec<&'t str>> {
        let find = |name: &String| {
            let found = table.matching(name);
            if found.is_some()
                && self.data.roles().targets.iter().any(|target| table.matching(target) == found)
            {
                return Err(Error::parameter("also_features", format!("`{name}` is the target")));
            }
            found.ok_or_else(|| Error::missing_column(name, "which `also_features` names", table.all_names()))
        };
        self.params.also_features.iter().flatten().map(find).collect()
    }

    /// Applies `categorical_features`. The first `inherited` features are an earlier model's, and keep their kinds.
    fn make_categories(&self, table: &Features, schema: &mut Schema, inherited: usize) -> Result<()> {
        const NAME: &str = "categorical_features";
        for feature in self.params.categorical_features.iter().flatten() {
            let at = schema.resolve(feature, NAME)?;
            if matches!(feature, FeatureRef::Index(_)) && schema.named {
                let all = Schema::select(table, &[], &table.all_names().collect::<Vec<_>>());
                let name = &schema.features[at].name;
                if let Some(column) = all.features.get(at).filter(|column| column.name != *name) {
                    let problem = format!(
                        "position {at} is `{}` among the columns, but `{name}` among the features. Give its name",
                        column.name
                    );
                    return Err(Error::parameter(NAME, problem));
                }
            }
            let info = &mut schema.features[at];
            if info.kind == FeatureKind::Category {
                continue;
            }
            if at < inherited {
                return Err(Error::parameter(
                    NAME,
                    format!("the earlier model has `{}` as a number", info.name),
                ));
            }
            (info.kind, info.levels_of) = (FeatureKind::Category, Some(info.kind));
        }
        Ok(())
    }
}
