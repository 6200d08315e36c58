//! Plain functions of one row, of numbers and of arrays.

use lossmith_check::Verdict::Wrong;
use lossmith_check::{assert_derivatives, assert_derivatives_arrays, assert_exact, assert_exact_arrays};
use lossmith_losses::{Loss, Real};

use crate::{assert_finds, checker};

fn normal([mu, log_sigma]: [f64; 2], y: f64) -> ([f64; 2], [f64; 2]) {
    let (precision, r) = ((-2.0 * log_sigma).exp(), mu - y);
    ([r * precision, 1.0 - r * r * precision], [precision, 2.0 * r * r * precision])
}

/// With XGBoost's Hessian if `factor` is 2.
fn softmax<const K: usize>(factor: f64) -> impl Fn([f64; K], f64) -> ([f64; K], [f64; K]) {
    move |f, y| {
        let p = Real::softmax(f);
        (std::array::from_fn(|k| p[k] - f64::from(y == k as f64)), p.map(|p| factor * p * (1.0 - p)))
    }
}

#[test]
fn arrays_give_the_numbers_of_scores_labels_and_classes() {
    assert_exact_arrays(&Loss::new("normal").unwrap(), normal);
    assert!(checker("normal").row_major().exact().arrays(normal).unwrap().ok);
    assert_exact_arrays(&Loss::new("softmax").unwrap(), softmax::<5>(1.0));
    assert_exact_arrays(&Loss::new("multi_squared").unwrap(), |f: [f64; 4], y: [f64; 4]| {
        (std::array::from_fn(|k| f[k] - y[k]), [1.0; 4])
    });

    fn between<T: Real>(f: T, [low, high]: [T; 2]) -> T {
        (f - low).square() + 2.0 * (f - high).square()
    }
    let derivatives = |f: f64, [low, high]: [f64; 2]| (2.0 * (f - low) + 4.0 * (f - high), 6.0);
    assert_exact_arrays(&Loss::from_arrays(between).unwrap(), derivatives);
}

#[test]
fn a_slip_in_one_output_is_shown_there() {
    let slip = |f: [f64; 2], y: f64| {
        let ([by_mean, by_spread], hessian) = normal(f, y);
        ([by_mean, by_spread - 1.0], hessian)
    };
    let finding = checker("normal").arrays(slip).unwrap().gradient;
    assert_finds(&finding, Wrong, "");
    assert_eq!(finding.counterexample.unwrap().output, 1);
}

#[test]
fn a_function_of_another_shape_is_refused() {
    let refusal = |loss| checker(loss).arrays(normal).unwrap_err().to_string();
    assert_eq!(refusal("squared"), "the number of scores is 1 in this loss, but 2 in the function");
    assert_eq!(
        refusal("(f[0] - y[0])^2 + (f[1] - y[1])^2"),
        "the number of labels is 2 in this loss, but 1 in the function"
    );
    assert!(refusal("w*(f[0]*f[1] - y)^2").contains("reads the column `w`"));
}

#[test]
fn a_surrogate_passes_where_exactness_is_not_asked_for() {
    assert_derivatives(&Loss::new("poisson").unwrap(), |f, y| (f.exp() - y, 2.0 * f.exp()));
    assert_derivatives_arrays(&Loss::new("softmax").unwrap(), softmax::<3>(2.0));
}

#[test]
#[should_panic(expected = "a surrogate does not pass")]
fn a_surrogate_is_not_exact() {
    assert_exact(&Loss::new("poisson").unwrap(), |f, y| (f.exp() - y, 2.0 * f.exp()));
}

#[test]
#[should_panic(expected = "a surrogate does not pass")]
fn a_surrogate_of_several_outputs_is_not_exact() {
    assert_exact_arrays(&Loss::new("softmax").unwrap(), softmax::<3>(2.0));
}
