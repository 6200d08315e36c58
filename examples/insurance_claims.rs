//! Claim counts with exposure: `cargo run --release --example insurance_claims [FILE TARGET]`
//!
//! A file needs a column `exposure` or `Exposure`: the years for which each policy was in force.

mod common;

use lossmith::synthetic::Random;
use lossmith::{Column, Dataset, Features, Loss, Params, Real, Splitting};

fn policies() -> Dataset<'static> {
    let (mut random, rows) = (Random::new(0), 50_000);
    let exposure = random.column(rows, |random, _| random.uniform(0.05, 1.0));
    let age = random.column(rows, |random, _| random.uniform(18.0, 85.0).floor());
    let power = random.column(rows, |random, _| random.uniform(40.0, 220.0).round());
    let in_city: Vec<bool> = (0..rows).map(|_| random.chance(0.4)).collect();
    let claims = random.column(rows, |random, row| {
        let youth = 1.0 + 3.0 * (-(age[row] - 18.0) / 6.0).exp();
        let rate = 0.1 * youth * (power[row] / 100.0).sqrt() * if in_city[row] { 1.6 } else { 1.0 };
        let times = std::iter::successors(Some(0.0), |time| Some(time + random.exponential() / rate));
        times.skip(1).take_while(|&time| time < exposure[row]).count() as f64
    });
    let area =
        Column::from_text(in_city.iter().map(|&in_city| Some(if in_city { "city" } else { "country" })));
    let columns =
        [("exposure", exposure.into()), ("age", age.into()), ("power", power.into()), ("area", area)];
    Dataset::new(Features::named(columns), claims)
}

/// Poisson deviance. The trees learn a yearly rate; the exposure is a column of the loss, and so no feature.
fn deviance(exposure: &str) -> anyhow::Result<Loss> {
    Ok(Loss::from_context(|c, f, y| {
        let expected = c.name("expected", c.column(exposure) * f.exp());
        c.predict(expected);
        2.0 * (expected - y + y.xlogy(y / expected))
    })?)
}

fn main() -> anyhow::Result<()> {
    let data = common::table(policies)?;
    let loss = deviance(if data.features().column("Exposure").is_some() { "Exposure" } else { "exposure" })?;
    let fold = Splitting::Shuffled.holdout(&data, 0.2, 0)?;
    let (train, test) = (data.take(&fold.train)?, data.take(&fold.test)?);
    let params = Params::default().max_depth(3).min_child_samples(100);

    println!("{loss}\n\nclaims in the test rows: {}", test.labels()[0].numbers().iter().sum::<f64>());
    for (name, rounds) in [("one rate for all", 0), ("boosted rates", 100)] {
        let model = params.clone().n_estimators(rounds).build()?.fit(&loss, &train)?;
        let (deviance, expected) = (model.mean_loss(&test)?, model.predict(test.features())?.sum());
        println!("{name:18}test deviance {deviance:.4}, expected claims {expected:.0}");
    }
    Ok(())
}
