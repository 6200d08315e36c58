//! Finds whom a treatment helps, where the sicker were treated more often: `cargo run --release --example treatment_effect`
//!
//! One output is the outcome without the treatment, and the other is what the treatment adds.

use lossmith::ndarray::{Array1, Array2, ArrayView1};
use lossmith::synthetic::Random;
use lossmith::{Dataset, Loss, Params};

const ROWS: usize = 20_000;

/// The features are severity, age and two that do not matter, each from 0 to 1.
fn true_effect(patient: ArrayView1<f64>) -> f64 {
    2.0 - 2.5 * patient[1]
}

fn main() -> anyhow::Result<()> {
    let mut random = Random::new(0);
    let x = Array2::from_shape_simple_fn((ROWS, 4), || random.uniform(0.0, 1.0));
    let treated = x.column(0).mapv(|severity| f64::from(random.chance(0.15 + 0.7 * severity)));
    let untreated = x.column(0).mapv(|severity| 10.0 - 8.0 * severity * severity + random.normal(0.0, 1.0));
    let truth: Array1<f64> = x.rows().into_iter().map(true_effect).collect();
    let outcome = untreated + &treated * &truth;

    let loss =
        Loss::new("baseline = f[0]; effect = f[1]; predict = effect; (y - baseline - effect*treated)^2")?;
    let data = Dataset::new(&x, &outcome).with_column("treated", &treated);
    let found = Params::default().build()?.fit(&loss, &data)?.predict(&x)?;

    println!("{:10}{:>8}{:>8}{:>28}", "age", "truth", "found", "treated less untreated");
    for (at, name) in ["youngest", "younger", "older", "oldest"].into_iter().enumerate() {
        let within = x.column(1).mapv(|age| f64::from((4.0 * age) as usize == at));
        let mean = |values: &Array1<f64>, rows: &Array1<f64>| values.dot(rows) / rows.sum();
        let gap = mean(&outcome, &(&within * &treated)) - mean(&outcome, &(&within * (1.0 - &treated)));
        println!("{name:10}{:>8.2}{:>8.2}{gap:>28.2}", mean(&truth, &within), mean(&found, &within));
    }
    println!("mean error of one patient's effect: {:.3}", (found - truth).abs().sum() / ROWS as f64);
    Ok(())
}
