//! The quick mode: one table of best times, with ratios and their geometric means.

use std::collections::HashMap;

use lossmith_objective::Order;
use lossmith_reference::references;

use crate::coupled;
use crate::methods::Problem;

const COLUMNS: [&str; 5] = ["derived", "by hand", "fused", "derived+value", "fused+value"];

/// The losses whose derivatives use no exponential, logarithm or power, the square root aside.
const PLAIN_ARITHMETIC: [&str; 16] = [
    "squared",
    "absolute",
    "quantile",
    "expectile",
    "huber",
    "adaptive_huber",
    "pseudo_huber",
    "fair",
    "cauchy",
    "tukey",
    "asymmetric_squared",
    "mape",
    "smape",
    "hinge",
    "multi_squared",
    "multi_quantile",
];

/// The nanoseconds a row of one loss, by method.
type Times = HashMap<&'static str, f64>;

pub fn print(len: usize, wanted: impl Fn(&str) -> bool) {
    println!("\nNanoseconds a row, {len} rows, one thread\n");
    println!("| {:26}|{}", "loss", COLUMNS.map(|name| format!("{name:>14} |")).concat());
    println!("|---|{}", "---:|".repeat(COLUMNS.len()));
    let (mut transcendental, mut plain) = (Vec::new(), Vec::new());
    for reference in references().iter().filter(|reference| wanted(reference.name)) {
        let problem = Problem::new(reference, len);
        let (names, mut methods): (Vec<_>, Vec<_>) = problem.methods().into_iter().unzip();
        let times: Times = names.into_iter().zip(problem.time(&mut methods)).collect();
        let cell = |name| times.get(name).map_or(format!("{:15}|", ""), |time| format!("{time:14.2} |"));
        println!("| {:26}|{}", format!("`{}`", reference.name), COLUMNS.map(cell).concat());
        if PLAIN_ARITHMETIC.contains(&reference.name) { &mut plain } else { &mut transcendental }.push(times);
    }
    println!();
    for pair in [["derived", "by hand"], ["derived", "fused"], ["derived+value", "fused+value"]] {
        print_ratio(pair, "plain arithmetic", &plain);
        print_ratio(pair, "with exp or log", &transcendental);
    }
    for name in coupled::NAMES.into_iter().filter(|name| wanted(name)) {
        let (objective, rows, scores) = coupled::problem(name, len);
        let time = objective.time(&rows, &scores, &objective.initial_constants(), Order::Hessian).unwrap();
        println!("{name}: {time:.1} ns a row");
    }
}

/// One method's time over another's, on those of the losses that have both.
fn print_ratio([above, below]: [&str; 2], what: &str, losses: &[Times]) {
    let ratios: Vec<f64> =
        losses.iter().filter_map(|times| Some(times.get(above)? / times.get(below)?)).collect();
    print_mean(&format!("{above} / {below}, {what}"), &ratios);
}

pub fn print_mean(what: &str, ratios: &[f64]) {
    if !ratios.is_empty() {
        let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
        let worst = ratios.iter().copied().fold(0.0, f64::max);
        println!("{what}: {mean:.2} (geometric mean of {}, at worst {worst:.2})", ratios.len());
    }
}
