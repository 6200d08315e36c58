//! Times the derived gradient and Hessian of a loss against hand-written ones. Put in your own two functions.
//! For several outputs or labels, use `Loss::from_arrays` and `HandWritten::from_arrays`.
//!
//! `cargo run --release --example measure_overhead`

use lossmith::losses::Shape;
use lossmith::objective::{HandWritten, Objective, Rows};
use lossmith::{Loss, Real};

/// The LINEX loss: exponential above the label, and linear below it.
fn linex<T: Real>(f: T, y: T) -> T {
    (f - y).exp() - (f - y) - 1.0
}

fn linex_derivatives(f: f64, y: f64) -> (f64, f64) {
    let growth = (f - y).exp();
    (growth - 1.0, growth)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let labels: Vec<f64> = (0..4096).map(|row| f64::from(row).sin()).collect();
    let scores: Vec<f64> = (0..4096).map(|row| f64::from(row).cos()).collect();
    let rows = Rows { labels: vec![labels.into()], ..Rows::default() };

    let objective = Objective::new(&Loss::from_fn(linex)?, Shape::default())?;
    let by_hand = HandWritten::new(linex_derivatives);
    println!("{}", objective.overhead_of(&by_hand, &rows, &scores, &objective.initial_constants())?);
    Ok(())
}
