use std::io::Write;

use anyhow::{Result, ensure};
use lossmith::io::{Cells, CsvWriter};
use lossmith::ndarray::{Array2, Axis, concatenate};
use lossmith::{Classes, Features, Model};

use crate::input::RowsArgs;

/// Predict each row of a table, as CSV
#[derive(clap::Args)]
pub struct Predict {
    #[command(flatten)]
    rows: RowsArgs,
    /// Write the raw scores, before the loss's `predict`
    #[arg(long)]
    raw: bool,
    /// Write the class and each class's probability for two numeric classes too, or 0 or 1 for each of several labels
    #[arg(long, conflicts_with = "raw")]
    classes: bool,
    /// Use only the first so many rounds of trees
    #[arg(long, value_name = "K")]
    rounds: Option<usize>,
    /// Add the columns `low` and `high`: an interval that holds the label with this probability, such as 0.9
    #[arg(long, value_name = "LEVEL", conflicts_with_all = ["raw", "rounds"])]
    interval: Option<f64>,
}

/// The columns for one batch of rows.
struct Predictions {
    names: Vec<String>,
    /// Each row's class, which then comes first.
    classes: Option<Vec<u32>>,
    values: Array2<f64>,
}

impl Predict {
    pub fn run(self) -> Result<()> {
        self.rows.threads.start()?;
        let model = Model::load(&self.rows.model)?;
        let (wanted, rounds) = (self.rounds.unwrap_or(0), model.rounds());
        ensure!(wanted <= rounds, "--rounds is {wanted}, but the model has only {rounds}");
        ensure!(
            !self.classes || model.classes().is_some() || model.is_multilabel(),
            "--classes needs a classifier; train with --classify"
        );
        self.rows.output()?.write(|out| self.stream(&model, out))
    }

    fn stream(&self, model: &Model, out: &mut (dyn Write + Send)) -> Result<()> {
        let levels = model.classes().map_or(Vec::new(), Classes::names);
        // The header waits for the first batch, so that a file that is refused leaves no output.
        let (mut out, mut writer) = (Some(out), None);
        self.rows.for_each_batch(model, |batch| {
            let found =
                self.predict(model, &levels, &batch.features).map_err(|error| batch.lines.locate(error))?;
            if let Some(out) = out.take() {
                writer = Some(CsvWriter::new(out, &found.names)?);
            }
            let values: Vec<f64> = found.values.iter().copied().collect();
            let classes = found.classes.as_ref().map(|codes| Cells::Text { codes, levels: &levels });
            let cells: Vec<_> = classes
                .into_iter()
                .chain([Cells::Matrix { values: &values, width: found.values.ncols() }])
                .collect();
            Ok(writer.iter_mut().try_for_each(|writer| writer.write(&cells))?)
        })
    }

    fn predict(
        &self,
        model: &Model,
        levels: &[String],
        features: &Features,
    ) -> lossmith::Result<Predictions> {
        let predictor =
            model.predictor().rounds(self.rounds.unwrap_or(usize::MAX)).n_jobs(self.rows.threads.n_jobs);
        let values = if self.raw { predictor.raw(features)? } else { predictor.predict(features)? };
        let width = values.ncols();
        let interval = self.interval.map(|level| predictor.interval(features, level)).transpose()?;
        if model.is_multilabel() && !self.raw {
            return self.of_labels(model, values);
        }
        let has_probabilities = levels.len() == width.max(2);
        let is_numeric_pair = width == 1 && levels.iter().all(|level| level.parse::<f64>().is_ok());
        if self.raw
            || levels.is_empty()
            || (!self.classes && (is_numeric_pair || (width > 1 && !has_probabilities)))
        {
            let names = match width {
                1 => vec!["prediction".into()],
                _ if self.raw => (0..width).map(|output| format!("f[{output}]")).collect(),
                _ if model.roles().targets.len() == width && model.link().is_identity() => {
                    model.roles().targets.clone()
                }
                _ => model.link().names().to_vec(),
            };
            let Some(interval) = interval else { return Ok(Predictions { names, classes: None, values }) };
            let name = |end: &str| {
                if names.iter().any(|name| name == end) { format!("interval_{end}") } else { end.into() }
            };
            let values = concatenate![Axis(1), values, interval];
            return Ok(Predictions {
                names: [names.clone(), vec![name("low"), name("high")]].concat(),
                classes: None,
                values,
            });
        }
        let classes = Some(model.likeliest_classes(&values).into_iter().map(|class| class as u32).collect());
        let (names, values) = match has_probabilities || width > 1 {
            true => (
                levels.iter().map(|level| format!("probability_{level}")).collect(),
                model.probabilities(values)?,
            ),
            false => (vec!["score".into()], values),
        };
        Ok(Predictions { names: [vec!["prediction".into()], names].concat(), classes, values })
    }

    /// The columns of a classifier with several labels.
    fn of_labels(&self, model: &Model, predictions: Array2<f64>) -> lossmith::Result<Predictions> {
        let labels = match &model.roles().targets {
            targets if targets.len() == predictions.ncols() => targets.clone(),
            _ => (0..predictions.ncols()).map(|label| label.to_string()).collect(),
        };
        let named = |prefix: &'static str| labels.iter().map(move |label| format!("{prefix}_{label}"));
        let (mut names, mut values) =
            (named("probability").collect::<Vec<_>>(), model.probabilities(predictions)?);
        if self.classes {
            names = named("prediction").chain(names).collect();
            values = concatenate![Axis(1), model.likeliest_labels(&values).mapv(f64::from), values];
        }
        Ok(Predictions { names, classes: None, values })
    }
}
