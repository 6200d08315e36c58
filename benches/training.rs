//! Times a fit and a prediction from Rust: `cargo bench --bench training -- TRAIN TEST LOSS`.
//!
//! Both files have their labels in the column `y`. `interfaces.py` runs this beside the other libraries.

use std::hint::black_box;
use std::time::Instant;

use lossmith::{Loss, Params, files};

/// The least time of as many runs as fit in a second, and the last result.
fn best_time<T>(work: impl Fn() -> lossmith::Result<T>) -> lossmith::Result<(f64, T)> {
    let (first_start, mut best) = (Instant::now(), f64::INFINITY);
    loop {
        let start = Instant::now();
        let result = black_box(work()?);
        best = best.min(start.elapsed().as_secs_f64());
        if first_start.elapsed().as_secs_f64() + best > 1.0 {
            return Ok((best, result));
        }
    }
}

fn main() -> anyhow::Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let [train, test, loss] = &arguments[..] else {
        println!("To time a fit, give a training file, a test file and a loss.");
        return Ok(());
    };
    let (train, test, loss) = (files::read(train, "y")?, files::read(test, "y")?, Loss::new(loss)?);
    let booster = Params::default().n_estimators(100).build()?;
    let (fit, model) = best_time(|| booster.fit(&loss, &train))?;
    let (predict, _) = best_time(|| model.predictor().raw(test.features()))?;
    println!(r#"{{"fit": {fit}, "predict": {predict}}}"#);
    Ok(())
}
