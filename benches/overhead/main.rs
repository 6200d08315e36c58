//! What automatic differentiation costs, for every catalogue loss.
//!
//! `cargo bench --bench overhead` runs criterion. With a word after `--` it prints tables instead: `table [ROWS]
//! [LOSS…]` for the tape, `duals [LOSS…]`, `functions` for those of many inputs, `training [LOSS…]`, or `all`.

mod coupled;
mod duals;
mod functions;
mod fused;
mod methods;
mod table;
mod training;

use std::hint::black_box;
use std::time::Duration;

use criterion::{BenchmarkId, Criterion, Throughput};
use lossmith_autodiff::tape::math::LANES;
use lossmith_objective::{Cluster, Order};
use lossmith_reference::references;

const SIZES: [usize; 2] = [1_000, 1_000_000];

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let (sizes, names): (Vec<&String>, Vec<&String>) =
        arguments.iter().skip(1).partition(|word| word.parse::<usize>().is_ok());
    let wanted = |name: &str| names.is_empty() || names.iter().any(|wanted| *wanted == name);
    let mut sizes: Vec<usize> = sizes.iter().flat_map(|size| size.parse()).collect();
    sizes.iter_mut().for_each(|len| *len = (*len).max(1).next_multiple_of(LANES));
    let sizes = if sizes.is_empty() { &SIZES[..] } else { &sizes };
    let tape = || sizes.iter().for_each(|&len| one_thread.install(|| table::print(len, wanted)));
    match arguments.first().map(String::as_str) {
        Some("table") => tape(),
        Some("duals") => duals::print(sizes[0], wanted),
        Some("functions") => functions::print(),
        Some("training") => training::print(wanted),
        Some("all") => {
            functions::print();
            tape();
            duals::print(sizes[0], wanted);
            training::print(wanted);
        }
        _ => {
            one_thread.install(|| {
                let mut criterion = criterion();
                for len in SIZES {
                    row_wise(&mut criterion, len);
                    coupled(&mut criterion, len);
                }
            });
            whole_training(&mut criterion());
        }
    }
}

fn whole_training(criterion: &mut Criterion) {
    for name in training::LOSSES {
        let problem = training::Problem::new(name);
        let mut group = criterion.benchmark_group(format!("training {name}"));
        for way in training::WAYS {
            group.bench_function(way, |bencher| bencher.iter(|| problem.fit(way)));
        }
    }
}

fn criterion() -> Criterion {
    let brief = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(100));
    brief.measurement_time(Duration::from_millis(500)).configure_from_args()
}

fn row_wise(criterion: &mut Criterion, len: usize) {
    for reference in references() {
        let problem = methods::Problem::new(&reference, len);
        let mut out = problem.arrays();
        let mut group = criterion.benchmark_group(reference.name);
        group.throughput(Throughput::Elements(len as u64));
        for (name, mut method) in problem.methods() {
            group.bench_function(BenchmarkId::new(name, len), |bencher| {
                bencher.iter(|| method(black_box(&mut out)));
            });
        }
    }
}

fn coupled(criterion: &mut Criterion, len: usize) {
    for name in coupled::NAMES {
        let (objective, rows, scores) = coupled::problem(name, len);
        let (mut table, constants) =
            (objective.table(&rows, &Cluster::default()).unwrap(), objective.initial_constants());
        let mut group = criterion.benchmark_group(name);
        group.throughput(Throughput::Elements(len as u64));
        group.bench_function(BenchmarkId::new("derived", len), |bencher| {
            bencher.iter(|| _ = black_box(table.evaluate(&scores, &constants, Order::Hessian).unwrap()));
        });
    }
}
