//! The table that `train` and `cv` learn from.

use std::path::PathBuf;

use anyhow::Result;
use lossmith::files::{ColumnSummary, Labelled, Layout, TrainingFile};
use lossmith::io::{Kind, ReadOptions};
use lossmith::{FeatureRef, LevelOrder, Loss, Model, Params, Roles};

use super::{ReadArgs, RoleArgs, show_notes};
use crate::output::say;
use crate::text;

/// With more columns than this, plain numeric features are counted and not listed.
const MOST_LISTED: usize = 40;

#[derive(clap::Args)]
pub struct TrainingArgs {
    /// A CSV, Parquet or libsvm file, or - for standard input
    pub data: PathBuf,
    #[command(flatten)]
    pub roles: RoleArgs,
    /// Read numeric labels as classes, whatever the loss
    #[arg(long)]
    pub classify: bool,
    /// The text classes from the lowest, as `ordinal` needs [default: as a Parquet file has them, or by the alphabet]
    #[arg(long, value_name = "CLASS,…", value_delimiter = ',', allow_hyphen_values = true)]
    class_order: Vec<String>,
    /// A text column's levels from the lowest, so that it splits in order and can be monotone; may be repeated
    #[arg(long, value_name = "COLUMN=LEVEL,…", value_parser = level_order)]
    level_order: Vec<(String, LevelOrder)>,
    #[command(flatten)]
    pub reading: ReadArgs,
}

/// Levels may hold `=`, as `<=30` does.
fn level_order(text: &str) -> Result<(String, LevelOrder), &'static str> {
    let (name, levels) =
        text.split_once('=').ok_or("expected a column, `=` and its levels, as in size=S,M,L")?;
    Ok((name.trim().into(), LevelOrder::ranked(levels.split(',').map(str::trim))))
}

impl TrainingArgs {
    /// Reads the table, and says how its columns were read.
    pub fn read(&self, losses: &[Loss], params: &Params) -> Result<TrainingFile> {
        let classifies = |loss: &Loss| loss.is_classification() || loss.needs_classes();
        let classify = self.classify || (!losses.is_empty() && losses.iter().all(classifies));
        let (roles, mut options) = (self.roles.roles(), self.options(params));
        let columns = |loss: &Loss| loss.for_labels(roles.targets.len()).columns().to_vec();
        let loss_columns: Vec<String> = losses.iter().flat_map(columns).collect();
        options.optional.extend(loss_columns.iter().chain(params.also_features.iter().flatten()).cloned());
        let mut file = TrainingFile::read(&self.data, &options, &roles, classify)?;
        if !self.class_order.is_empty() {
            file.rows.data = file.rows.data.with_class_order(self.class_order.clone());
        }
        say(self.describe(&file, &loss_columns, params));
        show_notes(&file.rows.lines);
        Ok(TrainingFile { rows: self.with_level_orders(file.rows)?, ..file })
    }

    /// Reads the table for further rounds of a model, with these `columns` besides its own.
    pub fn read_for(
        &self,
        model: &Model,
        columns: Vec<String>,
        takes_new: bool,
        params: &Params,
    ) -> Result<(Labelled, Layout)> {
        let mut layout = self.roles.layout(model, columns);
        let mut options = self.options(params);
        options.optional.clone_from(&options.drop);
        let (rows, new) = match takes_new {
            true => layout.read_and_extend(&self.data, &options)?,
            false => (layout.read(&self.data, &options)?, Vec::new()),
        };
        show_notes(&rows.lines);
        if !new.is_empty() {
            let more = if new.len() > MOST_LISTED { ", …" } else { "" };
            let names = new[..new.len().min(MOST_LISTED)].join(", ");
            say(format_args!("note: new features: {names}{more}; --drop COLUMN leaves one out"));
        }
        self.roles.check_weight(&layout, &rows)?;
        Ok((self.with_level_orders(rows)?, layout))
    }

    fn options(&self, params: &Params) -> ReadOptions {
        let mut options = self.reading.options_for(params);
        options.kinds.extend(self.level_order.iter().map(|(name, _)| (name.clone(), Kind::Text)));
        options
    }

    fn with_level_orders(&self, Labelled { mut data, lines }: Labelled) -> Result<Labelled> {
        for (name, order) in &self.level_order {
            data =
                data.with_level_order(name.as_str(), order.clone()).map_err(|error| lines.locate(error))?;
        }
        Ok(Labelled { data, lines })
    }

    /// The loss to use when none is given.
    pub fn default_loss(&self, booster: &lossmith::Booster, rows: &Labelled) -> Result<Loss> {
        let training = booster.training(None, &rows.data).classifier(self.classify);
        Ok(training.loss().map_err(|error| rows.lines.locate(error))?)
    }

    fn describe(&self, file: &TrainingFile, loss_columns: &[String], params: &Params) -> String {
        let row = |name: &str, role: &str, description: &str| {
            ["", name, role, description].map(String::from).to_vec()
        };
        let (mut rows, mut unlisted, mut features) = (Vec::new(), 0, 0);
        for ColumnSummary { name, kind, description } in &file.columns {
            if *kind == Kind::Ignore {
                rows.push(row(name, "left out", "no values"));
                continue;
            }
            let role = role(name, file.layout.roles(), loss_columns);
            if let Some(role) =
                role.filter(|_| !params.also_features.iter().flatten().any(|also| also == name))
            {
                rows.push(row(name, role, description));
                continue;
            }
            let own = [FeatureRef::Index(features), name.as_str().into()];
            features += 1;
            let more = match params.categorical_features.iter().flatten().any(|listed| own.contains(listed)) {
                true if *kind != Kind::Text => ", as categories",
                _ if self.level_order.iter().any(|(ordered, _)| ordered == name) => ", in the given order",
                _ => "",
            };
            if (*kind, role, more) == (Kind::Number, None, "") && file.columns.len() > MOST_LISTED {
                unlisted += 1;
            } else {
                let role = role.map_or("feature".into(), |role| format!("feature, {role}"));
                rows.push(row(name, &role, &format!("{description}{more}")));
            }
        }
        for (count, description) in [(unlisted, "number"), (file.sparse_features, "number, sparse")] {
            rows.extend((count > 0).then(|| row(&format!("{count} more"), "features", description)));
        }
        let (name, count) = (file.rows.lines.file(), file.rows.data.rows());
        format!(
            "{name}: {count} rows (change a column with --kind COLUMN=KIND or --drop COLUMN)\n{}",
            text::table(&rows)
        )
    }
}

/// What a column is, besides or in place of a feature.
fn role(name: &String, roles: &Roles, loss_columns: &[String]) -> Option<&'static str> {
    let candidates = [
        ("target", roles.targets.contains(name)),
        ("weight", roles.weight.as_ref() == Some(name)),
        ("offset", roles.offset_columns().any(|column| column == name)),
        ("group", roles.group.as_ref() == Some(name)),
        ("in the loss", loss_columns.contains(name)),
    ];
    candidates.into_iter().find_map(|(role, holds)| holds.then_some(role))
}
