//! The quick mode: one table of best times, with ratios and their geometric means.

use std::hint::black_box;

use lossmith_objective::{Order, nanoseconds_per_row};
use lossmith_reference::references;

use crate::coupled;
use crate::methods::{NAMES, methods};

/// The losses that use no exponential, logarithm or power, the square root aside.
const ALGEBRAIC: [&str; 14] = [
    "squared",
    "absolute",
    "quantile",
    "expectile",
    "huber",
    "adaptive_huber",
    "pseudo_huber",
    "tukey",
    "asymmetric_squared",
    "mape",
    "smape",
    "hinge",
    "multi_squared",
    "multi_quantile",
];

pub fn print(len: usize, wanted: impl Fn(&str) -> bool) {
    println!("\nNanoseconds a row, {len} rows, one thread\n");
    println!("| {:24}|{}", "loss", NAMES.map(|name| format!("{name:>14} |")).concat());
    println!("|---|{}", "---:|".repeat(NAMES.len()));
    let (mut transcendental, mut algebraic) = (Vec::new(), Vec::new());
    for reference in references().iter().filter(|reference| wanted(reference.name)) {
        let (rows, scores) = reference.sample(len, 1);
        let times: Vec<f64> = methods(reference, &rows, &scores)
            .iter_mut()
            .map(|method| nanoseconds_per_row(len, || method(&mut |found| _ = black_box(found))))
            .collect();
        let cell = |method| times.get(method).map_or(format!("{:15}|", ""), |time| format!("{time:14.2} |"));
        println!("| {:24}|{}", reference.name, (0..NAMES.len()).map(cell).collect::<String>());
        if ALGEBRAIC.contains(&reference.name) { &mut algebraic } else { &mut transcendental }.push(times);
    }
    println!();
    let all = [&transcendental[..], &algebraic].concat();
    for (derived, fused) in [("derived", "fused"), ("derived+value", "fused+value")] {
        print_mean(["by hand", derived], "losses with exp, log or pow", &transcendental);
        print_mean(["by hand", derived], "other losses", &algebraic);
        print_mean([derived, fused], "losses with a kernel", &all);
    }
    for name in coupled::NAMES.into_iter().filter(|name| wanted(name)) {
        let (objective, rows, scores) = coupled::problem(name, len);
        let time = objective.time(&rows, &scores, &objective.initial_constants(), Order::Hessian).unwrap();
        println!("{name}: {time:.1} ns a row");
    }
}

/// One method's time over another's, on those of the losses that have both.
fn print_mean([above, below]: [&str; 2], what: &str, losses: &[Vec<f64>]) {
    let time = |times: &[f64], method| times.get(NAMES.iter().position(|&name| name == method)?).copied();
    let ratios: Vec<f64> =
        losses.iter().filter_map(|times| Some(time(times, above)? / time(times, below)?)).collect();
    if !ratios.is_empty() {
        let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
        println!("{above} / {below}, {what}: {mean:.2} (geometric mean of {})", ratios.len());
    }
}
