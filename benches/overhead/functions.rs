//! Functions of many inputs: a compiled gradient against the `reverse` crate's, and the time to build derivatives.

use std::hint::black_box;
use std::time::Instant;

use lossmith_autodiff::{Compiled, Expr, Real};
use lossmith_objective::compare_times;
use reverse::{Gradient, Tape, Var};

const LARGE: usize = 10_000;
const ROWS: usize = 20_000;

/// A name, and the same text as a function of our numbers and of theirs.
type Function = (&'static str, fn(&[Expr]) -> Expr, for<'a> fn(&[Var<'a>]) -> Var<'a>);

macro_rules! function {
    ($name:literal, |$x:ident| $body:expr) => {
        ($name, |$x| $body, |$x| $body)
    };
}

const FUNCTIONS: [Function; 4] = [
    function!("Rosenbrock", |x| {
        x.windows(2).map(|x| (x[1] - x[0] * x[0], 1.0 - x[0])).map(|(a, b)| 100.0 * a * a + b * b).sum()
    }),
    function!("log-sum-exp", |x| x.iter().map(|x| x.exp()).reduce(|a, b| a + b).unwrap().ln()),
    function!("logistic terms", |x| {
        x.iter().zip(x.iter().rev()).map(|(&a, &b)| (1.0 + (a * b).exp()).ln() + 0.1 * a * a).sum()
    }),
    function!("recurrence", |x| x[1..].iter().fold(x[0], |state, &x| 0.5 * state * x + x)),
];

pub fn print() {
    print_builds();
    println!(
        "\nMicroseconds a gradient\n\n| function | inputs | compiled | `reverse` | ratio |\n|---|{}",
        "---:|".repeat(4)
    );
    for ((name, ours, theirs), inputs) in FUNCTIONS.into_iter().flat_map(|it| [(it, 100), (it, LARGE)]) {
        let (x, compiled, tape) = (point(inputs), Compiled::new(inputs, ours).unwrap(), Tape::new());
        let gradient = |way| match way {
            0 => compiled.gradient(black_box(&x)),
            _ => {
                // The tape keeps its memory, which is the fastest way to use it.
                tape.clear();
                let variables = tape.add_vars(black_box(&x));
                theirs(&variables).grad().wrt(&variables)
            }
        };
        assert!(
            gradient(0).iter().zip(gradient(1)).all(|(a, b)| (a - b).abs() <= 1e-9 * (1.0 + b.abs())),
            "{name}"
        );
        let times = compare_times(1000, 2, |way| _ = black_box(gradient(way)));
        println!("| {name} | {inputs} | {:.2} | {:.2} | {:.1} |", times[0], times[1], times[1] / times[0]);
    }
}

fn point(inputs: usize) -> Vec<f64> {
    (0..inputs).map(|k| (k as f64).sin()).collect()
}

/// From the function to the first result. It comes first, so that the process's peak memory is its own.
fn print_builds() {
    let start = Instant::now();
    let entries = Compiled::new(LARGE, FUNCTIONS[0].1).unwrap().sparse_hessian(&point(LARGE)).entries.len();
    let seconds = start.elapsed().as_secs_f64();
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).map_or("unknown", str::trim);
    println!(
        "Rosenbrock's Hessian in {LARGE} dimensions, {entries} entries: {seconds:.3} s, peak memory {peak}"
    );

    let (columns, start) = ([point(ROWS), point(ROWS + 7).split_off(7)], Instant::now());
    let likelihood = Compiled::sum_over_rows(3, &columns, |p, row| {
        p[2] + 2.5 * (((row[1] - p[0] - p[1] * row[0]) / p[2].exp()).square() / 4.0).ln_1p()
    });
    let (likelihood, at) = (likelihood.unwrap(), [0.1, 0.7, -0.5]);
    black_box((likelihood.gradient(&at), likelihood.hessian(&at)));
    println!("Gradient and Hessian of a likelihood of {ROWS} rows: {:.4} s", start.elapsed().as_secs_f64());
}
