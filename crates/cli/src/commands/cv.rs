use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use lossmith::{FoldScores, Loss, Params, Validated};
use serde_json::{Value, json};

use crate::input::{LossSettings, MetricArgs, TrainingArgs};
use crate::output::{print, say};
use crate::params::ParamArgs;
use crate::{progress, text};

/// Cross-validate a loss, or compare several on the same folds and metrics
#[derive(clap::Args)]
pub struct Cv {
    #[command(flatten)]
    table: TrainingArgs,
    /// A catalogue name, a formula or a .loss file; repeat it to compare
    #[arg(long, allow_hyphen_values = true)]
    loss: Vec<String>,
    #[command(flatten)]
    settings: LossSettings,
    /// The number of folds
    #[arg(long, value_name = "N", default_value_t = 5)]
    folds: usize,
    #[command(flatten)]
    metrics: MetricArgs,
    /// Print JSON, with each fold's score
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    params: ParamArgs,
}

impl Cv {
    pub fn run(self) -> Result<()> {
        let booster = self.params.build(Params::default())?;
        let mut losses = self.loss.iter().map(|text| Loss::new(text)).collect::<Result<Vec<_>, _>>()?;
        let rows = self.table.read(&losses, booster.params())?.rows;
        let mut titles = self.loss.clone();
        if losses.is_empty() {
            losses.push(self.table.default_loss(&booster, &rows)?);
            titles.push(text::loss_title(&losses[0]));
        }
        let losses = self.settings.apply_to_each(losses)?;

        let (bar, done) = (progress::bar(100), Mutex::new(0.0));
        let advance = |share: f64| {
            let mut done = done.lock().unwrap_or_else(PoisonError::into_inner);
            *done += 100.0 * share / losses.len() as f64;
            bar.set_position(*done as u64);
        };
        let mut validation = booster.cross_validation(&losses, &rows.data);
        validation = validation.folds(self.folds).classifier(self.table.classify).on_progress(&advance);
        validation =
            self.metrics.list.into_iter().fold(validation, |validation, metric| validation.metric(metric));
        let results = validation.run().map_err(|error| rows.lines.locate(error))?;
        drop(bar);
        rows.lines.check_spilled()?;

        say(format_args!(
            "{} folds ({}); mean ± standard deviation on the held-out rows",
            self.folds, results[0].splitting
        ));
        for (title, result) in titles.iter().zip(&results) {
            result.warnings.iter().for_each(|warning| say(format_args!("warning: {title}: {warning}")));
        }
        if self.json { print(as_json(&titles, &results)) } else { print(as_table(&titles, &results)) }
    }
}

fn as_table(titles: &[String], results: &[Validated]) -> String {
    let metrics = results[0].scores.iter().map(|scores| scores.metric.to_string());
    let mut rows = vec![["loss".into(), "rounds".into()].into_iter().chain(metrics).collect()];
    for (title, result) in titles.iter().zip(results) {
        let spread = |scores: &FoldScores| {
            format!("{} ± {}", text::number(scores.mean()), text::number(scores.deviation()))
        };
        rows.push(
            [title.clone(), result.rounds.to_string()]
                .into_iter()
                .chain(result.scores.iter().map(spread))
                .collect(),
        );
    }
    text::table(&rows)
}

fn as_json(titles: &[String], results: &[Validated]) -> Value {
    let metric = |scores: &FoldScores| {
        (
            scores.metric.to_string(),
            json!({"mean": scores.mean(), "std": scores.deviation(), "folds": scores.folds()}),
        )
    };
    let entry = |(title, result): (&String, &Validated)| json!({"loss": title, "rounds": result.rounds, "metrics": result.scores.iter().map(metric).collect::<Value>()});
    titles.iter().zip(results).map(entry).collect()
}
