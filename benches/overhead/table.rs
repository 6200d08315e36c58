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
    println!("| {:24}|{} by hand / derived |", "loss", NAMES.map(|name| format!("{name:>9} |")).concat());
    println!("|---|{}", "---:|".repeat(NAMES.len() + 1));
    let (mut transcendental, mut algebraic, mut over_fused) = (Vec::new(), Vec::new(), Vec::new());
    for reference in references().iter().filter(|reference| wanted(reference.name)) {
        let (rows, scores) = reference.sample(len, 1);
        let times: Vec<f64> = methods(reference, &rows, &scores)
            .iter_mut()
            .map(|method| nanoseconds_per_row(len, || method(&mut |found| _ = black_box(found))))
            .collect();
        let speedup = times[1] / times[0];
        if ALGEBRAIC.contains(&reference.name) { &mut algebraic } else { &mut transcendental }.push(speedup);
        over_fused.extend(times.get(NAMES.len() - 1).map(|fused| times[0] / fused));
        let cell = |method| times.get(method).map_or(format!("{:10}|", ""), |time| format!("{time:9.2} |"));
        println!(
            "| {:24}|{}{speedup:18.2} |",
            reference.name,
            (0..NAMES.len()).map(cell).collect::<String>()
        );
    }
    println!();
    print_mean("by hand / derived, losses with exp, log or pow", &transcendental);
    print_mean("by hand / derived, other losses", &algebraic);
    print_mean("derived / fused", &over_fused);
    for name in coupled::NAMES.into_iter().filter(|name| wanted(name)) {
        let (objective, rows, scores) = coupled::problem(name, len);
        let time = objective.time(&rows, &scores, &objective.initial_constants(), Order::Hessian).unwrap();
        println!("{name}: {time:.1} ns a row");
    }
}

fn print_mean(what: &str, ratios: &[f64]) {
    if !ratios.is_empty() {
        let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
        println!("{what}: {mean:.2} (geometric mean of {})", ratios.len());
    }
}
