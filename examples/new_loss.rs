//! A new loss is a plain function: `cargo run --release --example new_loss [FILE TARGET]`

use lossmith::{Loss, Metric, Params, Real, Splitting, files, synthetic};

/// Predicting too little costs four times as much as predicting too much, and neither cost has a kink.
fn cautious<T: Real>(f: T, y: T) -> T {
    let r = f - y;
    let smooth_abs = (r * r + 0.01).sqrt();
    2.5 * smooth_abs - 1.5 * r
}

fn main() -> anyhow::Result<()> {
    let data = match &std::env::args().collect::<Vec<_>>()[1..] {
        [] => synthetic::houses(10_000, 0),
        [file, target] => files::read(file, target)?,
        _ => anyhow::bail!("give no arguments, or a file and its target column"),
    };
    let fold = Splitting::Shuffled.holdout(&data, 0.2, 0)?;
    let (train, test) = (data.take(&fold.train)?, data.take(&fold.test)?);

    let cost = [Metric::Formula(Loss::from_fn(cautious)?)];
    for (name, loss) in [("squared", Loss::new("squared")?), ("cautious", Loss::from_fn(cautious)?)] {
        let model = Params::default().max_depth(4).build()?.fit(&loss, &train)?;
        println!("trained on {name}: test cost {:.3}", model.evaluate(&test, &cost)?[0]);
    }
    Ok(())
}
