//! How L2, L1 and adaptive Huber losses bear outliers in the training labels.
//!
//! `cargo run --release --example outlier_study -- [FILE TARGET] [OPTIONS]`

mod results;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Parser;
use lossmith::synthetic::{houses, with_outliers};
use lossmith::{Booster, Dataset, Loss, Metric, Params, files};

use results::{Outcome, Results};

/// Moves a share of the training labels by ±Normal(5 sd, 1 sd), and measures the MAE on clean test labels
#[derive(Parser)]
struct Options {
    /// A table, of which every fifth row is the test set [default: generated house prices]
    #[arg(requires = "target")]
    file: Option<PathBuf>,
    /// Its target column
    target: Option<String>,
    /// The shares of labels to corrupt [default: 0 to 0.79 in steps of 0.01]
    #[arg(long, value_delimiter = ',')]
    shares: Vec<f64>,
    /// How many draws of the outliers each figure is the mean of
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    draws: u64,
    /// The number of trees
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u16).range(1..))]
    trees: u16,
    /// auto, newton or gradient
    #[arg(long, default_value = "auto")]
    step: String,
    /// The folder for the table and the plots
    #[arg(long, default_value = "target/outlier-study")]
    output: PathBuf,
}

fn losses() -> Result<[(&'static str, Loss); 4]> {
    let huber = Loss::new("adaptive_huber")?;
    Ok([
        ("L2", Loss::new("squared")?),
        ("L1", Loss::new("absolute")?),
        ("Huber 90", huber.with_parameter("alpha", 0.9)?),
        ("Huber 80", huber.with_parameter("alpha", 0.8)?),
    ])
}

fn main() -> Result<()> {
    let mut options = Options::parse();
    if options.shares.is_empty() {
        options.shares = (0..80).map(|percent| f64::from(percent) / 100.0).collect();
    }
    ensure!(options.shares.iter().all(|share| (0.0..=1.0).contains(share)), "shares must be from 0 to 1");
    std::fs::create_dir_all(&options.output)?;
    let data = match options.file.as_ref().zip(options.target.as_ref()) {
        Some((file, target)) => files::read(file, target)?,
        None => houses(5000, 0),
    };
    ensure!(data.labels()[0].levels().is_none(), "the target must be numbers");
    let (test, train): (Vec<usize>, Vec<usize>) = (0..data.rows()).partition(|row| row % 5 == 4);
    let (train, test) = (data.take(&train)?, data.take(&test)?);
    let mut params = Params::default().max_depth(3).learning_rate(0.05).n_estimators(options.trees.into());
    params.set_text("step", &options.step)?;
    let (booster, losses) = (params.build()?, losses()?);

    let mut results = Results::new(losses.iter().map(|(name, _)| *name).collect());
    println!("{}", results.header("\t"));
    for &share in &options.shares {
        // Without outliers, all draws are the same.
        let draws = 0..if share == 0.0 { 1 } else { options.draws };
        let labels: Vec<_> =
            draws.map(|draw| with_outliers(&train.labels()[0].numbers(), share, draw)).collect();
        let tables: Vec<_> =
            labels.iter().map(|labels| Dataset::new(train.features(), &labels[..])).collect();
        let curves = losses.iter().map(|(_, loss)| mean_curve(&booster, loss, &tables, &test));
        let outcome = Outcome { share, curves: curves.collect::<Result<_>>()?, labels: labels[0].clone() };
        println!("{}", outcome.row("\t"));
        results.outcomes.push(outcome);
    }
    results.write(&options.output, &train.labels()[0].numbers())?;
    eprintln!("The table and the plots are in {}", options.output.display());
    Ok(())
}

/// The test MAE after each tree, as a mean over the training tables.
fn mean_curve(booster: &Booster, loss: &Loss, tables: &[Dataset], test: &Dataset) -> Result<Vec<f64>> {
    let mut mean = vec![0.0; booster.params().n_estimators.unwrap_or_default()];
    for train in tables {
        let model = booster.training(loss, train).validation("test", test).metric(Metric::Mae).run()?;
        let errors = model
            .history()
            .curves
            .iter()
            .filter(|curve| curve.metric == "mae")
            .flat_map(|curve| &curve.values);
        mean.iter_mut().zip(errors).for_each(|(mean, error)| *mean += error / tables.len() as f64);
    }
    Ok(mean)
}
