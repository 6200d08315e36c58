//! Finds how each shop's sales respond to its price: `cargo run --release --example elasticity`
//!
//! Sales are Poisson, and the logarithm of their mean is a level plus an elasticity times the logarithm of the price.
//! Prices lie far from 1, so the two outputs nearly stand in for each other. Only the whole Hessian tells them apart.

use lossmith::ndarray::{Array1, Array2, ArrayView1};
use lossmith::synthetic::Random;
use lossmith::{Dataset, Loss, MultiStrategy, Params};

const ROWS: usize = 20_000;

/// The features are income, competition and two that do not matter, each from 0 to 1.
fn true_elasticity(shop: ArrayView1<f64>) -> f64 {
    -1.5 + shop[0] - f64::from(shop[1] > 0.6)
}

/// The number of arrivals within a time.
fn poisson(random: &mut Random, mut time: f64) -> f64 {
    let arrives = |_: &u32| {
        time -= random.exponential();
        time > 0.0
    };
    (0..).take_while(arrives).count() as f64
}

fn main() -> anyhow::Result<()> {
    let mut random = Random::new(0);
    let x = Array2::from_shape_simple_fn((ROWS, 4), || random.uniform(0.0, 1.0));
    // Richer districts pay more and buy more, so sales seem to rise with the price.
    let price = x.column(0).mapv(|income| 40.0 * (0.6 * income + random.normal(0.0, 0.2)).exp());
    let truth: Array1<f64> = x.rows().into_iter().map(true_elasticity).collect();
    let mean = (2.5 + 2.0 * &x.column(0) + &truth * (&price / 50.0).ln()).exp();
    let sales = mean.mapv(|mean| poisson(&mut random, mean));

    let loss = Loss::new(
        "elasticity = f[1]; mu = exp(f[0] + elasticity*log(price)); predict = elasticity; mu - y*log(mu)",
    )?;
    let data = Dataset::new(&x, &sales).with_column("price", &price);
    println!("{:26}{:>8}{:>24}", "", "mean", "error in one shop");
    println!("{:26}{:>8.2}", "truth", truth.sum() / ROWS as f64);
    for (name, params) in [
        ("no settings", Params::default()),
        ("a tree for each output", Params::default().multi_strategy(MultiStrategy::OneOutputPerTree)),
    ] {
        let found = params.build()?.fit(&loss, &data)?.predict(&x)?;
        let error = (&found - &truth).abs().sum() / ROWS as f64;
        println!("{name:26}{:>8.2}{error:>24.3}", found.sum() / ROWS as f64);
    }
    Ok(())
}
