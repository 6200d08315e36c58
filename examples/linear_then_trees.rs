//! Boosts a linear model first and trees after: `cargo run --release --example linear_then_trees [FILE TARGET]`
//!
//! The linear part carries a trend beyond the training range, where trees are flat. The trees add what is not linear.

mod common;

use lossmith::synthetic::Random;
use lossmith::{Dataset, Features, LearnerKind, Loss, Metric, Params, Splitting};

/// Daily sales, with growth, a weekend peak and a liking for mild weather.
fn sales() -> Dataset<'static> {
    let (mut random, days) = (Random::new(0), 2000);
    let day = random.column(days, |_, row| row as f64);
    let weekday = random.column(days, |_, row| (row % 7) as f64);
    let warmth = random.column(days, |random, _| random.normal(14.0, 8.0));
    let sold = random.column(days, |random, row| {
        let weekend = if weekday[row] >= 5.0 { 40.0 } else { 0.0 };
        random.normal(200.0 + 0.15 * day[row] + weekend - 3.0 * (warmth[row] - 18.0).abs(), 5.0)
    });
    Dataset::new(
        Features::named([("day", day.into()), ("weekday", weekday.into()), ("warmth", warmth.into())]),
        sold,
    )
}

fn main() -> anyhow::Result<()> {
    let data = common::table(sales)?;
    let fold = Splitting::Time(None).holdout(&data, 0.2, 0)?;
    let (past, future) = (data.take(&fold.train)?, data.take(&fold.test)?);

    let (loss, trees) = (Loss::new("squared")?, Params::default().n_estimators(100).max_depth(3).build()?);
    let linear = Params::default().learner(LearnerKind::Linear).build()?.fit(&loss, &past)?;
    let hybrid = trees.training(&loss, &past).init_model(&linear).run()?;

    println!("RMSE on the last fifth of the rows");
    for (name, model) in
        [("trees", trees.fit(&loss, &past)?), ("linear", linear), ("linear, then trees", hybrid)]
    {
        println!("  {name:20}{:.3}", model.evaluate(&future, &[Metric::Rmse])?[0]);
    }
    Ok(())
}
