//! How a file is read, and reading one for a model.

use std::path::{Path, PathBuf};

use anyhow::Result;
use lossmith::files::{Batch, Labelled, Layout, Lines};
use lossmith::io::{DateOrder, Decimal, Format, Kind, ReadOptions};
use lossmith::{Features, LearnerKind, Model, Params, Roles};

use crate::output::{Output, say};
use crate::params::ThreadArgs;

const HEADING: &str = "Reading files";

#[derive(clap::Args)]
pub struct ReadArgs {
    /// Leave a column out; may be repeated
    #[arg(long, value_name = "COLUMN", help_heading = HEADING)]
    drop: Vec<String>,
    /// Read a column as number, text, boolean or date, or ignore it; may be repeated
    #[arg(long, value_name = "COLUMN=KIND", value_parser = super::assignment::<Kind>, help_heading = HEADING)]
    kind: Vec<(String, Kind)>,
    /// csv, parquet or libsvm, where the content does not show it
    #[arg(long, help_heading = HEADING)]
    format: Option<Format>,
    /// The character between fields, or `tab`
    #[arg(long, value_name = "CHARACTER", value_parser = separator, help_heading = HEADING)]
    separator: Option<char>,
    /// The decimal mark: point or comma
    #[arg(long, value_name = "MARK", help_heading = HEADING)]
    decimal: Option<Decimal>,
    /// dmy, mdy or ymd
    #[arg(long, value_name = "ORDER", help_heading = HEADING)]
    date_order: Option<DateOrder>,
    /// One more spelling of a missing value, such as -999; may be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, help_heading = HEADING)]
    missing: Vec<String>,
    /// Keep a spelling such as NA as a category; may be repeated
    #[arg(long, value_name = "TEXT", help_heading = HEADING)]
    not_missing: Vec<String>,
    /// The encoding of text that is not UTF-8, such as windows-1252
    #[arg(long, help_heading = HEADING)]
    encoding: Option<String>,
    /// The number of lines above the header
    #[arg(long, value_name = "N", help_heading = HEADING)]
    skip_rows: Option<u64>,
    /// There is no header: name the columns column_1, column_2 and so on
    #[arg(long, help_heading = HEADING)]
    no_header: bool,
    /// The index of a libsvm file's first feature, where the content does not show it
    #[arg(long, value_name = "0|1", value_parser = clap::value_parser!(u32).range(0..=1), help_heading = HEADING)]
    index_base: Option<u32>,
}

fn separator(text: &str) -> Result<char, &'static str> {
    if matches!(text, "tab" | "\\t") {
        Ok('\t')
    } else {
        text.parse().map_err(|_| "expected one character, or `tab`")
    }
}

impl ReadArgs {
    pub fn options(&self) -> ReadOptions {
        ReadOptions {
            drop: self.drop.clone(),
            kinds: self.kind.iter().cloned().collect(),
            format: self.format,
            separator: self.separator,
            decimal: self.decimal,
            date_order: self.date_order,
            missing: self.missing.clone(),
            not_missing: self.not_missing.clone(),
            encoding: self.encoding.clone(),
            skip_rows: self.skip_rows,
            no_header: self.no_header,
            index_base: self.index_base,
            ..ReadOptions::default()
        }
    }

    /// The options for a table that a fit uses. Trees need its numbers only to bin them, so those need not be in memory.
    pub fn options_for(&self, params: &Params) -> ReadOptions {
        ReadOptions { spill: params.learner == LearnerKind::Tree, ..self.options() }
    }

    /// Reads a whole file with its labels. It need not have the columns that were dropped from another.
    pub fn labelled(&self, path: &Path, layout: &Layout) -> Result<Labelled> {
        let rows = layout.read(path, &ReadOptions { optional: self.drop.clone(), ..self.options() })?;
        show_notes(&rows.lines);
        Ok(rows)
    }
}

pub fn show_notes(lines: &Lines) {
    lines.notes().iter().for_each(|note| say(format_args!("note: {}: {note}", lines.file())));
}

/// Warns of the features in which many rows have a level that the model lacks, but for those already `shown`.
pub fn show_unseen_levels(model: &Model, features: &Features, lines: &Lines, shown: &mut Vec<String>) {
    // Rows that do not suit the model are refused where they are used.
    for unseen in model.unseen_levels(features).unwrap_or_default() {
        if !shown.contains(&unseen.feature) {
            say(format_args!("warning: {}: {unseen}", lines.file()));
            shown.push(unseen.feature);
        }
    }
}

#[derive(clap::Args)]
pub struct RoleArgs {
    /// The column to predict; repeat it for several labels
    #[arg(long, value_name = "COLUMN")]
    target: Vec<String>,
    /// The column of sample weights
    #[arg(long, value_name = "COLUMN")]
    weight: Option<String>,
    /// The column that is added to the raw score, or 'log(COLUMN)'; repeat it for one column an output
    #[arg(long, value_name = "COLUMN")]
    offset: Vec<String>,
    /// The column that names each row's group, such as a query or a customer
    #[arg(long, value_name = "COLUMN")]
    group: Option<String>,
}

impl RoleArgs {
    pub fn roles(&self) -> Roles {
        Roles {
            targets: self.target.clone(),
            weight: self.weight.clone(),
            offsets: self.offset.clone(),
            group: self.group.clone(),
            ..Roles::default()
        }
    }

    /// What a model needs, and these further `columns`. Roles that were not given are the model's.
    pub fn layout(&self, model: &Model, columns: Vec<String>) -> Layout {
        Layout::of(model).with_roles(&self.roles()).with_columns(columns)
    }

    /// Rows may lack the model's weight, but not one that was asked for.
    pub fn check_weight(&self, layout: &Layout, rows: &Labelled) -> Result<()> {
        if let Some(weight) = layout.roles().weight.as_ref().filter(|_| rows.data.weights().is_none()) {
            let absence = format!("{} has no column `{weight}`", rows.lines.file());
            anyhow::ensure!(self.weight.is_none(), "{absence}, which is the weight");
            say(format_args!("note: {absence}, so all its rows have weight 1"));
        }
        Ok(())
    }
}

/// A model, the rows to apply it to, and where the results go.
#[derive(clap::Args)]
pub struct RowsArgs {
    /// A model file
    pub model: PathBuf,
    /// A CSV, Parquet or libsvm file, or - for standard input
    data: PathBuf,
    #[command(flatten)]
    pub threads: ThreadArgs,
    /// The file to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The offset's column, if it has another name than in training
    #[arg(long, value_name = "COLUMN")]
    offset: Vec<String>,
    /// Skip all rows of bare separators, and not only those at the end of the file
    #[arg(long, help_heading = HEADING)]
    skip_empty_rows: bool,
    #[command(flatten)]
    reading: ReadArgs,
}

impl RowsArgs {
    pub fn output(&self) -> Result<Output> {
        if let Some(path) = &self.output
            && path.extension().is_some_and(|end| ["parquet", "gz", "xlsx"].iter().any(|other| end == *other))
        {
            anyhow::bail!("cannot write {}: the results are plain CSV", path.display());
        }
        Output::new(self.output.as_deref(), &[&self.model, &self.data])
    }

    /// Hands the rows to `work` batch by batch, in constant memory, and reads the next one meanwhile. There is at least
    /// one batch.
    pub fn for_each_batch(
        &self,
        model: &Model,
        mut work: impl FnMut(&Batch) -> Result<()> + Send,
    ) -> Result<()> {
        let layout =
            Layout::of(model).with_roles(&Roles { offsets: self.offset.clone(), ..Roles::default() });
        let options = ReadOptions { keep_empty_rows: !self.skip_empty_rows, ..self.reading.options() };
        let (mut shown, mut unseen) = (Vec::new(), Vec::new());
        let mut batches = layout.batches(&self.data, &options)?;
        let mut finish = |batch: Batch| {
            if !batch.lines.notes().iter().all(|note| shown.contains(note)) {
                shown = batch.lines.notes().to_vec();
                show_notes(&batch.lines);
            }
            work(&batch)?;
            show_unseen_levels(model, &batch.features, &batch.lines, &mut unseen);
            anyhow::Ok(())
        };
        // Within the pool, handing out a batch's many short jobs wakes no further thread.
        rayon::scope(|_| {
            let mut next = batches.next();
            while let Some(batch) = next.transpose()? {
                let finished;
                (next, finished) = rayon::join(|| batches.next(), || finish(batch));
                finished?;
            }
            Ok(())
        })
    }
}
