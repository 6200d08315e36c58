//! 80% prediction intervals in two ways: `cargo run --release --example prediction_intervals [FILE TARGET]`

mod common;

use lossmith::{Context, Dataset, Expr, Loss, Model, Params, Real, Splitting, synthetic};

/// The 90% quantile of the standard normal distribution.
const Z_90: f64 = 1.281_551_565_544_600_4;

/// Only the likelihood is written down.
fn normal<T: Real>([mu, log_sigma]: [T; 2], y: T) -> T {
    log_sigma + 0.5 * ((y - mu) / log_sigma.exp()).square()
}

/// `predict` turns the two scores into the interval's ends.
fn normal_interval(c: &Context, f: Expr, y: Expr) -> Expr {
    let [mu, log_sigma] = c.split(f);
    let reach = Z_90 * log_sigma.exp();
    c.predict(c.list([c.name("low", mu - reach), c.name("high", mu + reach)]));
    normal([mu, log_sigma], y)
}

fn main() -> anyhow::Result<()> {
    let data = common::table(|| synthetic::houses(20_000, 0))?;
    let fold = Splitting::Shuffled.holdout(&data, 0.2, 0)?;
    let (train, test) = (data.take(&fold.train)?, data.take(&fold.test)?);
    let booster = Params::default().max_depth(4).min_child_samples(50).build()?;

    let quantiles = Loss::new("multi_quantile")?.with_parameter("alpha", [0.1, 0.9])?;
    println!("{:20}{:>10}{:>12}", "80% interval", "covered", "mean width");
    for (name, loss) in
        [("two quantiles", quantiles), ("normal likelihood", Loss::from_context(normal_interval)?)]
    {
        let (covered, width) = coverage_and_width(&booster.fit(&loss, &train)?, &test)?;
        println!("{name:20}{:>9.1}%{width:>12.3}", 100.0 * covered);
    }
    Ok(())
}

fn coverage_and_width(model: &Model, test: &Dataset) -> anyhow::Result<(f64, f64)> {
    let (ends, labels) = (model.predictor().predict(test.features())?, test.labels()[0].numbers());
    let covered = ends.rows().into_iter().zip(&*labels).filter(|(ends, y)| (ends[0]..=ends[1]).contains(y));
    let width = (&ends.column(1) - &ends.column(0)).sum();
    Ok((covered.count() as f64 / labels.len() as f64, width / labels.len() as f64))
}
