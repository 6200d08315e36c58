mod saving;

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::Result;
use lossmith::files::{self, Labelled};
use lossmith::{Booster, Curve, Error, Fold, Loss, Model, Params, Round, Stop, Training};

use crate::input::{LossSettings, MetricArgs, TrainingArgs, show_unseen_levels};
use crate::output::{Output, print, say};
use crate::params::ParamArgs;
use crate::{interrupt, progress, text};
use saving::{Saver, SavingArgs};

const VALID: &str = "valid";

/// Train a model on a table
#[derive(clap::Args)]
pub struct Train {
    #[command(flatten)]
    table: TrainingArgs,
    /// A catalogue name, a formula or a .loss file [default: squared, or logistic or softmax for classes]
    #[arg(long, allow_hyphen_values = true)]
    loss: Option<String>,
    #[command(flatten)]
    settings: LossSettings,
    /// A table to score after every round
    #[arg(long, value_name = "FILE", conflicts_with = "validation_fraction")]
    valid: Option<PathBuf>,
    #[command(flatten)]
    metrics: MetricArgs,
    /// Add rounds to this model, with its loss unless another is given
    #[arg(long, value_name = "MODEL")]
    init_model: Option<PathBuf>,
    /// Go on from a checkpoint of the same command, to the model that an unbroken run gives
    #[arg(long, value_name = "CHECKPOINT")]
    resume: Option<PathBuf>,
    #[command(flatten)]
    saving: SavingArgs,
    #[command(flatten)]
    params: ParamArgs,
}

/// What a fit learns from and is scored on.
struct Problem {
    loss: Loss,
    train: Labelled,
    valid: Option<Labelled>,
}

impl Train {
    pub fn run(self) -> Result<ExitCode> {
        let earlier = self.resume.as_ref().or(self.init_model.as_ref()).map(Model::load).transpose()?;
        let resumed = earlier.as_ref().filter(|_| self.resume.is_some());
        let booster = self
            .params
            .build(resumed.map_or_else(Params::default, |model| model.history().params.clone()))?;
        let params = booster.params();
        let inputs = [Some(&*self.table.data), self.valid.as_deref(), self.loss.as_deref().map(Path::new)];
        let mut saver = Saver::new(&self.saving, &inputs.into_iter().flatten().collect::<Vec<_>>())?;
        let problem = self.problem(earlier.as_ref(), &booster)?;

        let (started, interrupt) = (Instant::now(), interrupt::watch()?);
        let mut training = self.training(&booster, Some(&problem.loss), &problem.train, earlier.as_ref());
        if let Some(valid) = &problem.valid {
            training = training.validation(VALID, &valid.data);
        }
        let holdout = training.holdout().map_err(|error| problem.locate(error))?;
        let holdout = holdout.map(|(fold, splitting)| {
            say(format_args!("holding out {} rows ({splitting})", fold.test.len()));
            fold
        });
        let (training, bar) = (training.interrupt(&interrupt), progress::bar(0));
        let is_watched = !bar.is_hidden() || saver.has_checkpoints();
        let watch = |round: &Round| {
            if !bar.is_hidden() {
                bar.set_length(round.total() as u64);
                bar.set_position(round.done() as u64);
                bar.set_message(latest_scores(round.curves()));
            }
            if problem.train.lines.check_spilled().is_err() {
                return ControlFlow::Break(());
            }
            if let Err(error) = saver.after(round) {
                bar.suspend(|| say(format_args!("warning: {error}; training goes on")));
            }
            ControlFlow::Continue(())
        };
        let training = if is_watched { training.on_round(watch) } else { training };
        let model = training.run().map_err(|error| problem.locate(error));
        drop(bar);
        problem.train.lines.check_spilled()?;
        let model = model?;

        if model.history().stop == Stop::Interrupted {
            saver.keep_unfinished(&model)?;
            return Ok(ExitCode::from(interrupt::STATUS));
        }
        saver.finish(&model)?;
        say(format_args!(
            "{} in {:.2} s; wrote {}",
            outcome(&model),
            started.elapsed().as_secs_f64(),
            saver.output
        ));
        for (name, value) in model.fitted_constants() {
            say(format_args!("learned {name} = {}", text::number(value)));
        }
        model.warnings().iter().for_each(|warning| say(format_args!("warning: {warning}")));
        if let Some(valid) = &problem.valid {
            show_unseen_levels(&model, valid.data.features(), &valid.lines, &mut Vec::new());
        }
        if matches!(saver.output, Output::File(_)) {
            match self.scores(&model, problem, holdout, params.n_jobs) {
                Ok(scores) => print(scores)?,
                Err(error) => say(format_args!("warning: the model is saved, but was not scored: {error}")),
            }
        }
        Ok(ExitCode::SUCCESS)
    }

    fn training<'a>(
        &self,
        booster: &'a Booster,
        loss: Option<&Loss>,
        rows: &'a Labelled,
        earlier: Option<&'a Model>,
    ) -> Training<'a> {
        let training = booster
            .training(loss, &rows.data)
            .classifier(self.table.classify)
            .metrics(self.metrics.list.clone());
        match earlier {
            Some(checkpoint) if self.resume.is_some() => training.resume(checkpoint),
            Some(model) => training.init_model(model),
            None => training,
        }
    }

    fn problem(&self, earlier: Option<&Model>, booster: &Booster) -> Result<Problem> {
        let params = booster.params();
        let (table, given) = (&self.table, self.loss.as_deref().map(Loss::new).transpose()?);
        let given = given
            .or_else(|| earlier.map(|model| model.loss().clone()))
            .map(|loss| self.settings.apply(loss))
            .transpose()?;
        let (rows, layout) = match earlier {
            Some(model) => {
                let mut columns = self.metrics.columns();
                columns.extend(
                    given
                        .iter()
                        .flat_map(|loss| loss.for_labels(model.program().shape.labels).columns().to_vec()),
                );
                columns.extend(params.also_features.iter().flatten().cloned());
                table.read_for(model, columns, self.resume.is_none(), params)?
            }
            None => table.read(given.as_slice(), params).map(|file| (file.rows, file.layout))?,
        };
        let loss = match given {
            Some(loss) => loss,
            None => self.settings.apply(table.default_loss(booster, &rows)?)?,
        };
        say(format_args!("loss: {}", text::loss_title(&loss)));
        let valid = self.valid.as_ref().map(|path| table.reading.labelled(path, &layout)).transpose()?;
        Ok(Problem { loss, train: rows, valid })
    }

    /// The saved model's scores on the training and validation rows.
    fn scores(
        &self,
        model: &Model,
        mut problem: Problem,
        holdout: Option<Fold>,
        n_jobs: i32,
    ) -> Result<String> {
        if let Some(fold) = holdout {
            (problem.valid, problem.train) =
                (Some(problem.train.take(&fold.test)?), problem.train.take(&fold.train)?);
        }
        let (predictor, metrics) = (model.predictor().n_jobs(n_jobs), self.metrics.after_loss());
        let mut rows =
            vec![["data".into()].into_iter().chain(metrics.iter().map(ToString::to_string)).collect()];
        for (name, table) in [("train", Some(&problem.train)), (VALID, problem.valid.as_ref())] {
            let Some(table) = table else { continue };
            let values =
                predictor.evaluate(&table.data, &metrics).map_err(|error| table.lines.locate(error))?;
            table.lines.check_spilled()?;
            rows.push([name.into()].into_iter().chain(values.into_iter().map(text::number)).collect());
        }
        Ok(text::table(&rows))
    }
}

impl Problem {
    fn locate(&self, error: Error) -> files::Error {
        let in_valid = matches!(&error, Error::Row { table, .. } if table == VALID);
        self.valid.as_ref().filter(|_| in_valid).unwrap_or(&self.train).lines.locate(error)
    }
}

fn latest_scores(curves: &[Curve]) -> String {
    let latest = |curve: &Curve| {
        Some(format!("{} {} {}", curve.table, curve.metric, text::number(*curve.values.last()?)))
    };
    curves.iter().filter_map(latest).collect::<Vec<_>>().join(", ")
}

fn outcome(model: &Model) -> String {
    let history = model.history();
    let made = history.first_round + history.curves.first().map_or(0, |curve| curve.values.len());
    if let Some(settings) = model.settings() {
        let chosen = settings.variants.iter().filter(|variant| variant.weight > 0.0);
        let names: Vec<&str> = chosen.map(|variant| variant.name.as_str()).collect();
        let (score, rounds) = (text::number(settings.held_out_score), model.rounds());
        return format!(
            "chose {} on {} ({} {score}); trained to {rounds} rounds",
            names.join(" + "),
            settings.judged_on,
            settings.metric
        );
    }
    match model.rounds() {
        kept if kept < made => format!("kept the best {kept} of {made} rounds"),
        rounds => format!("trained to {rounds} rounds"),
    }
}
