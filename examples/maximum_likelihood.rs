//! Fits a negative binomial regression by maximum likelihood, with L-BFGS from the `argmin` crate, and prints each
//! estimate with its standard error. Only the likelihood of one row is written; its derivatives are derived.
//!
//! `cargo run --release --example maximum_likelihood`

use argmin::core::{CostFunction, Error, Executor, Gradient};
use argmin::solver::linesearch::MoreThuenteLineSearch;
use argmin::solver::quasinewton::LBFGS;
use lossmith::autodiff::{Compiled, Real};
use lossmith::synthetic::Random;

const ROWS: usize = 20_000;
const NAMES: [&str; 4] = ["intercept", "age", "urban", "log of the shape"];
const TRUTH: [f64; 4] = [0.2, -0.3, 0.5, std::f64::consts::LN_2];

/// The negative log-likelihood of a count, without the term that has no parameter.
fn negative_binomial<T: Real>(parameters: &[T], row: &[T]) -> T {
    let (age, urban, count) = (row[0], row[1], row[2]);
    let mean = (parameters[0] + parameters[1] * age + parameters[2] * urban).exp();
    let shape = parameters[3].exp();
    shape.lgamma() - (shape + count).lgamma()
        + shape * (1.0 + mean / shape).ln()
        + count * (1.0 + shape / mean).ln()
}

/// The optimiser minimises the mean over rows, so that its first step has a sensible length.
struct MeanLoss(Compiled);

impl CostFunction for MeanLoss {
    type Param = Vec<f64>;
    type Output = f64;

    fn cost(&self, parameters: &Vec<f64>) -> Result<f64, Error> {
        Ok(self.0.value(parameters) / ROWS as f64)
    }
}

impl Gradient for MeanLoss {
    type Param = Vec<f64>;
    type Gradient = Vec<f64>;

    fn gradient(&self, parameters: &Vec<f64>) -> Result<Vec<f64>, Error> {
        Ok(self.0.gradient(parameters).iter().map(|slope| slope / ROWS as f64).collect())
    }
}

fn main() -> Result<(), Error> {
    let likelihood = Compiled::sum_over_rows(NAMES.len(), &claims(), negative_binomial)?;

    let solver = LBFGS::new(MoreThuenteLineSearch::new(), 7).with_tolerance_grad(1e-7)?;
    let start = vec![0.0; NAMES.len()];
    let fit = Executor::new(MeanLoss(likelihood.clone()), solver)
        .configure(|state| state.param(start).max_iters(100));
    let estimates = fit.run()?.state.best_param.ok_or_else(|| Error::msg("the optimiser found no point"))?;
    let errors = likelihood.standard_errors(&estimates)?;

    println!("{:18}{:>9}{:>16}{:>8}", "", "estimate", "standard error", "truth");
    for (k, name) in NAMES.iter().enumerate() {
        println!("{name:18}{:9.3}{:16.3}{:8.3}", estimates[k], errors[k], TRUTH[k]);
    }
    Ok(())
}

/// Two features and a count. With a shape of 2, the count is the sum of two geometric ones.
fn claims() -> [Vec<f64>; 3] {
    let random = &mut Random::new(1);
    let age = random.column(ROWS, |random, _| random.normal(0.0, 1.0));
    let urban = random.column(ROWS, |random, _| f64::from(random.chance(0.4)));
    let counts = random.column(ROWS, |random, row| {
        let mean = (TRUTH[0] + TRUTH[1] * age[row] + TRUTH[2] * urban[row]).exp();
        let mut geometric = || ((1.0 - random.uniform(0.0, 1.0)).ln() / (mean / (mean + 2.0)).ln()).floor();
        geometric() + geometric()
    });
    [age, urban, counts]
}
