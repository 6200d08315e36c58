//! Log-loss with a penalty on gaps between groups: `cargo run --release --example fairness [FILE TARGET]`
//!
//! A file needs two classes as its target, and a column `sex`. The loss reads that column, so it is no feature,
//! but other features may stand in for it. The penalty trades accuracy for equal mean predictions.

mod common;

use lossmith::synthetic::Random;
use lossmith::{Column, Dataset, Features, Loss, Metric, Params, Splitting};

const FAIR_LOG_LOSS: &str = "
    strength = 0
    p = sigmoid(f)
    predict = p
    gap = mean(p, by=sex) - mean(p)
    softplus(f) - y*f + strength*gap^2";

/// In a metric `f` is the prediction. With two groups, this is the gap between their means.
const GAP: &str = "abs(mean(f, by=sex) - mean(f))*sum(1)/(2*sum(1, by=sex))";

fn applicants() -> Dataset<'static> {
    let (mut random, rows) = (Random::new(0), 20_000);
    let is_male: Vec<bool> = (0..rows).map(|_| random.chance(0.5)).collect();
    let income =
        random.column(rows, |random, row| random.normal(if is_male[row] { 55.0 } else { 45.0 }, 12.0));
    let debt = random.column(rows, |random, _| 10.0 * random.exponential());
    let approved =
        random.column(rows, |random, row| f64::from(random.normal(income[row] - debt[row], 8.0) > 42.0));
    let sex = Column::from_text(is_male.iter().map(|&is_male| Some(if is_male { "male" } else { "female" })));
    Dataset::new(Features::named([("income", income.into()), ("debt", debt.into()), ("sex", sex)]), approved)
}

fn main() -> anyhow::Result<()> {
    let data = common::table(applicants)?;
    let fold = Splitting::Stratified.holdout(&data, 0.2, 0)?;
    let (train, test) = (data.take(&fold.train)?, data.take(&fold.test)?);
    let booster = Params::default().max_depth(4).build()?;
    let metrics = [Metric::LogLoss, Metric::Accuracy, GAP.parse()?];

    println!("{:>8}{:>10}{:>10}{:>26}", "strength", "log-loss", "accuracy", "gap in mean probability");
    for strength in [0.0, 3.0, 10.0, 30.0, 100.0] {
        let loss = Loss::new(FAIR_LOG_LOSS)?.with_parameter("strength", strength)?;
        let scores = booster.training(&loss, &train).classifier(true).run()?.evaluate(&test, &metrics)?;
        println!("{strength:>8}{:>10.3}{:>10.3}{:>26.3}", scores[0], scores[1], scores[2]);
    }
    Ok(())
}
