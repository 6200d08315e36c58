//! The table that `train` and `cv` learn from.

use std::path::PathBuf;

use anyhow::Result;
use lossmith::files::{ColumnSummary, Labelled, TrainingFile};
use lossmith::io::Kind;
use lossmith::{Loss, Roles};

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
    /// The text classes from the lowest, as `ordinal` needs [default: by the alphabet]
    #[arg(long, value_name = "CLASS,…", value_delimiter = ',', allow_hyphen_values = true)]
    class_order: Vec<String>,
    #[command(flatten)]
    pub reading: ReadArgs,
}

impl TrainingArgs {
    /// Reads the table, and says how its columns were read.
    pub fn read(&self, losses: &[Loss]) -> Result<TrainingFile> {
        let classifies = |loss: &Loss| loss.is_classification() || loss.needs_classes();
        let classify = self.classify || (!losses.is_empty() && losses.iter().all(classifies));
        let mut file =
            TrainingFile::read(&self.data, &self.reading.options(), &self.roles.roles(), classify)?;
        file.rows.data = file.rows.data.with_class_order(self.class_order.clone());
        say(describe(&file, losses));
        show_notes(&file.rows.lines);
        Ok(file)
    }

    /// The loss to use when none is given.
    pub fn default_loss(&self, rows: &Labelled) -> Result<Loss> {
        Ok(rows.data.default_loss(self.classify).map_err(|error| rows.lines.locate(error))?)
    }
}

fn describe(file: &TrainingFile, losses: &[Loss]) -> String {
    let row =
        |name: &str, role: &str, description: &str| ["", name, role, description].map(String::from).to_vec();
    let (mut rows, mut unlisted) = (Vec::new(), 0);
    for ColumnSummary { name, kind, description } in &file.columns {
        match role(name, file.layout.roles(), losses) {
            _ if *kind == Kind::Ignore => rows.push(row(name, "left out", "no values")),
            None if *kind == Kind::Number && file.columns.len() > MOST_LISTED => unlisted += 1,
            role => rows.push(row(name, role.unwrap_or("feature"), description)),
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

/// What a column is, unless it is a feature.
fn role(name: &String, roles: &Roles, losses: &[Loss]) -> Option<&'static str> {
    let candidates = [
        ("target", roles.targets.contains(name)),
        ("weight", roles.weight.as_ref() == Some(name)),
        ("offset", roles.offset_columns().any(|column| column == name)),
        ("group", roles.group.as_ref() == Some(name)),
        (
            "in the loss",
            losses.iter().any(|loss| loss.for_labels(roles.targets.len()).columns().contains(name)),
        ),
    ];
    candidates.into_iter().find_map(|(role, holds)| holds.then_some(role))
}
