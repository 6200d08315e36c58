use std::path::PathBuf;

use anyhow::Result;
use lossmith::{Dataset, Metric, Model};

use crate::input::{MetricArgs, ReadArgs, RoleArgs, show_unseen_levels};
use crate::output::print;
use crate::params::ThreadArgs;
use crate::text;

/// Score a model on a table with labels
#[derive(clap::Args)]
pub struct Evaluate {
    /// A model file
    model: PathBuf,
    /// A CSV, Parquet or libsvm file, or - for standard input
    data: PathBuf,
    #[command(flatten)]
    metrics: MetricArgs,
    /// Print one JSON object, with all digits
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    threads: ThreadArgs,
    #[command(flatten)]
    roles: RoleArgs,
    #[command(flatten)]
    reading: ReadArgs,
}

impl Evaluate {
    pub fn run(self) -> Result<()> {
        self.threads.start()?;
        let model = Model::load(&self.model)?;
        let layout = self.roles.layout(&model, self.metrics.columns());
        let rows = self.reading.labelled(&self.data, &layout)?;
        self.roles.check_weight(&layout, &rows)?;
        let (predictor, metrics) = (model.predictor().n_jobs(self.threads.n_jobs), self.metrics.after_loss());
        let values = predictor.evaluate(&rows.data, &metrics).map_err(|error| rows.lines.locate(error))?;
        show_unseen_levels(&model, rows.data.features(), &rows.lines, &mut Vec::new());
        let mut scores: Vec<(Metric, f64)> = metrics.into_iter().zip(values).collect();
        if self.metrics.list.is_empty() {
            // Nobody asked for these, so one that does not apply, such as AUC on one class, is no error.
            let score =
                |metric: Metric| Some((metric.clone(), predictor.evaluate(&rows.data, &[metric]).ok()?[0]));
            scores.extend(usual_metrics(&model, &rows.data).into_iter().filter_map(score));
        }
        if self.json {
            return print(
                scores
                    .iter()
                    .map(|(metric, value)| (metric.to_string(), *value))
                    .collect::<serde_json::Value>(),
            );
        }
        print(text::table(
            &scores
                .iter()
                .map(|(metric, value)| vec![metric.to_string(), text::number(*value)])
                .collect::<Vec<_>>(),
        ))
    }
}

fn usual_metrics(model: &Model, data: &Dataset) -> Vec<Metric> {
    let program = model.program();
    if model.classes().is_some() || model.is_multilabel() {
        vec![Metric::LogLoss, Metric::Auc, Metric::Accuracy]
    } else if program.aggregates.is_empty() && program.predictions.len() == data.labels().len() {
        vec![Metric::Rmse, Metric::Mae]
    } else if program.columns.iter().any(|name| name == "group") {
        vec![Metric::Ndcg(10)]
    } else {
        Vec::new()
    }
}
