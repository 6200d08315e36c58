//! Large losses and tables train, and those past a limit are refused.

use lossmith_booster::{Dataset, MAX_CLASSES, MAX_DEPTH, Model};
use lossmith_losses::Loss;
use ndarray::{Array1, Array2};

use crate::support::*;

fn ramp(rows: usize) -> Array2<f64> {
    Array2::from_shape_fn((rows, 1), |(row, _)| row as f64)
}

/// Label `k` is `scale(k)` times 1, 4, 9 and so on.
fn fit_labels(text: &str, count: usize, scale: fn(usize) -> f64) -> Model {
    let (x, label) =
        (ramp(41), |k: usize| (1..=41).map(|row| scale(k) * f64::from(row * row)).collect::<Vec<_>>());
    fit_with(
        rounds(30),
        text,
        &(1..count).fold(Dataset::new(&x, label(0)), |data, k| data.with_label(label(k))),
    )
}

#[test]
fn many_classes_start_at_their_shares() {
    // Class 0 has half of the rows, and the others 1, 2 or 3 each.
    let count = |class: usize| if class == 0 { 400 } else { 1 + class % 3 };
    let y: Array1<f64> = (0..200).flat_map(|class| vec![class as f64; count(class)]).collect();
    let x = ramp(y.len());
    let model = fit_with(rounds(2), "softmax", &Dataset::new(&x, &y));
    let found: Vec<f64> = model.base_scores().iter().map(|score| score - model.base_scores()[0]).collect();
    let expected: Vec<f64> = (0..200).map(|class| (count(class) as f64 / 400.0).ln()).collect();
    assert_close(&found, &expected, 1e-6, "log odds");
    assert!(training_curve(&model)[1] < training_curve(&model)[0]);
}

#[test]
fn many_labels_each_start_and_train_at_their_own_scale() {
    let scale = |k: usize| 10f64.powi(k as i32 % 7 - 3);
    for (text, start) in [("multi_squared", 581.0), ("total(abs(f - y))", 441.0)] {
        let model = fit_labels(text, 50, scale);
        let in_units = |scores: &[f64]| (0..50).map(|k| scores[k] / scale(k)).collect::<Vec<_>>();
        assert_close(&in_units(model.base_scores()), &[start; 50], 1e-2, text);
        let last_row = raw(&model, &ramp(41)).row(40).to_vec();
        assert!(in_units(&last_row).iter().all(|&score| score > 1.5 * start), "{text}: {last_row:?}");
    }
}

#[test]
fn many_outputs_stay_in_the_domain_and_show_a_reversed_sign() {
    let model = fit_labels("total((log(f) - log(y))^2)", 40, |_| 1.0);
    assert!((0..40).all(|output| model.bounds(output).0 >= 0.0));
    let (x, y) = regression(50, 1);
    assert_mentions(&refusal("outputs = 40; -total((f - y)^2)", &Dataset::new(&x, &y)), &["no minimum"]);
}

#[test]
fn early_stopping_ends_any_number_of_rounds() {
    let ((x, y), (valid_x, valid_y)) = (regression(200, 1), regression(200, 2));
    let (train, valid) = (Dataset::new(&x, &y), Dataset::new(&valid_x, &valid_y));
    let booster = rounds(usize::MAX).early_stopping_rounds(5).build().unwrap();
    assert!(
        booster.training(&loss("squared"), &train).validation("valid", &valid).run().unwrap().rounds() < 500
    );
}

#[test]
fn a_formula_past_a_limit_is_refused() {
    let sum = |count: usize, term: fn(usize) -> String| (0..count).map(term).collect::<Vec<_>>().join(" + ");
    for (text, cause) in [
        ("f + ".repeat(2 << 20) + "y", "longer than"),
        ("(".repeat(100_000) + "f", "nested more than"),
        ("-".repeat(100_000) + "f", "nested more than"),
        ("f[1000000000]".into(), "4096 outputs"),
        (sum(5000, |k| format!("c{k}")), "4096 columns"),
        (format!("total(f*learn([{}]))", ["1"; 300].join(", ")), "256 learned"),
        (sum(9000, |k| format!("median(f + {k})")), "8192 statistics"),
    ] {
        let program = Loss::from_formula(&text).and_then(|loss| loss.program(Default::default()));
        assert_mentions(&program.map(drop).unwrap_err().to_string(), &[cause]);
    }
    let (x, y) = regression(50, 1);
    let nested = format!("a = f - y; {} a^2", "a = a - mean(tanh(a)); ".repeat(100));
    assert_mentions(&refusal(&nested, &Dataset::new(&x, &y)), &["nested more than 64"]);
}

#[test]
fn a_table_or_a_parameter_past_a_limit_is_refused() {
    let x = ramp(MAX_CLASSES + 1);
    assert_mentions(&refusal("softmax", &Dataset::new(&x, x.column(0))), &["more than 1000 classes"]);

    let (x, y) = (ramp(50_000), vec![1.0; 50_000]);
    let one_group = Dataset::new(&x, &y[..]).with_column("group", &y[..]);
    assert_mentions(&refusal("pairwise", &one_group), &["2500000000 pairs"]);

    let cell = ndarray::array![[1.0]];
    let endless = cell.broadcast((1 << 40, 1)).unwrap();
    assert_mentions(&refusal("squared", &Dataset::new(endless, endless.column(0))), &["2147483647"]);

    for params in
        [rounds(1).max_depth(MAX_DEPTH + 1), rounds(1).max_leaves(1 << 17), rounds(1).max_bin(1 << 16)]
    {
        assert_mentions(&params.build().unwrap_err().to_string(), &["must be from"]);
    }
}
