//! Censored times by Cox's loss and by a log-normal model: `cargo run --release --example survival [FILE TARGET]`
//!
//! The target is the time. A file needs a column `event`: 1 where the event was seen, and 0 where it was censored.

mod common;

use anyhow::Context;
use lossmith::synthetic::Random;
use lossmith::{Dataset, Features, Loss, Params, Splitting};

/// Cox's partial likelihood is a value too: each event against all rows that were still at risk.
const COX: &str = "event*(log(sum(exp(f), at_least=y)) - f)";

fn patients() -> Dataset<'static> {
    let (mut random, rows) = (Random::new(0), 8000);
    let age = random.column(rows, |random, _| random.uniform(30.0, 90.0).floor());
    let pressure = random.column(rows, |random, _| random.normal(125.0, 20.0).round());
    let smokes = random.column(rows, |random, _| f64::from(random.chance(0.3)));
    let lifetime = random.column(rows, |random, row| {
        let risk = 0.05 * (age[row] - 60.0) + 0.03 * (pressure[row] - 120.0).abs() + 0.7 * smokes[row];
        20.0 * random.exponential() / risk.exp()
    });
    let time = random.column(rows, |random, row| lifetime[row].min(random.uniform(1.0, 25.0)));
    let event = random.column(rows, |_, row| f64::from(time[row] == lifetime[row]));
    let columns = [("age", age), ("pressure", pressure), ("smokes", smokes), ("event", event)];
    Dataset::new(Features::named(columns.map(|(name, values)| (name, values.into()))), time)
}

/// Harrell's concordance: among pairs whose order in time is known, the share in which the earlier has more risk.
fn concordance(time: &[f64], event: &[f64], risk: &[f64]) -> f64 {
    let (mut right, mut pairs) = (0.0, 0.0);
    for early in (0..time.len()).filter(|&row| event[row] == 1.0) {
        for late in (0..time.len()).filter(|&row| time[row] > time[early]) {
            right += f64::from(risk[early] > risk[late]) + 0.5 * f64::from(risk[early] == risk[late]);
            pairs += 1.0;
        }
    }
    right / pairs
}

fn main() -> anyhow::Result<()> {
    let data = common::table(patients)?;
    let fold = Splitting::Shuffled.holdout(&data, 0.2, 0)?;
    let (train, test) = (data.take(&fold.train)?, data.take(&fold.test)?);
    let time = test.labels()[0].numbers();
    let event = test.features().column("event").context("the table has no column `event`")?.numbers();

    let booster = Params::default().max_depth(3).build()?;
    // Cox's score is the logarithm of a hazard, and that of `aft` the logarithm of a time.
    for (name, loss, sign) in [("Cox", COX, 1.0), ("log-normal", "aft", -1.0)] {
        let risk = sign * booster.fit(&Loss::new(loss)?, &train)?.predict_raw(test.features())?;
        println!("{name:12}test concordance {:.3}", concordance(&time, &event, &risk.to_vec()));
    }
    Ok(())
}
