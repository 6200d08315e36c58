//! Losses and labels that cannot be trained on.

use lossmith_booster::{Classes, Dataset, Error, Step};

use crate::support::*;

#[test]
fn a_loss_without_slope_is_refused() {
    let (x, y) = regression(100, 1);
    for text in ["fixed(f)^2", "mean(f) > y", "0*f + y"] {
        assert_mentions(&refusal(text, &Dataset::new(&x, &y)), &["no slope", "sigmoid"]);
    }
    for step in [Step::Newton, Step::Gradient] {
        let fitted = rounds(1).step(step).build().unwrap().fit(&loss("abs(r) > 1"), &Dataset::new(&x, &y));
        assert_mentions(&fitted.unwrap_err().to_string(), &["no slope", "`auto`"]);
    }
    let without_score = lossmith_losses::Loss::new("y^2").map_err(Error::from);
    let message =
        without_score.and_then(|loss| rounds(1).build()?.fit(&loss, &Dataset::new(&x, &y))).unwrap_err();
    assert_mentions(&message.to_string(), &["slope"]);
}

#[test]
fn a_loss_without_minimum_is_refused() {
    for rows in [100, 9000] {
        let (x, y) = regression(rows, 2);
        for text in ["f - y", "-r^2", "-abs(r)", "r^3", "y*f - exp(f)", "log(f) + y^2", "-log(cosh(r))"] {
            assert_mentions(&refusal(text, &Dataset::new(&x, &y)), &["no minimum", "sign"]);
        }
    }
}

#[test]
fn a_row_outside_the_domain_is_named_with_its_subexpression() {
    let (x, mut y) = table(9000, 3, |signal, _| signal.exp());
    y[4321] = 0.0;
    for text in ["(f - log(y))^2", "abs(f - log(y))"] {
        assert_mentions(&refusal(text, &Dataset::new(&x, &y)), &["row 4321", "log(y)", "y = 0"]);
    }
    y[4321] = f64::NAN;
    assert_mentions(&refusal("r^2", &Dataset::new(&x, &y)), &["row 4321", "NaN"]);
    y[4321] = -1.0;
    assert_mentions(&refusal("poisson", &Dataset::new(&x, &y)), &["row 4321", "y = -1"]);
    let mut weights = vec![1.0; 9000];
    weights[5] = 0.0;
    assert_mentions(&refusal("poisson", &Dataset::new(&x, &y).with_weights(&weights[..])), &["row 4321"]);
    weights[77] = -2.0;
    assert_mentions(&refusal("r^2", &Dataset::new(&x, &y).with_weights(weights)), &["row 77", "-2"]);
}

#[test]
fn a_validation_row_outside_the_domain_is_named() {
    let (x, y) = table(100, 4, |signal, _| signal.exp());
    let mut spoiled = y.clone();
    spoiled[9] = -1.0;
    let (data, valid) = (Dataset::new(&x, &y), Dataset::new(&x, &spoiled));
    let error = rounds(5)
        .build()
        .unwrap()
        .training(&loss("(f - log(y))^2"), &data)
        .validation("holdout", &valid)
        .run()
        .unwrap_err();
    assert_mentions(&error.to_string(), &["holdout row 9", "log(y)"]);
}

#[test]
fn logistic_reads_two_numbers_as_classes_and_takes_fractions() {
    let (x, y) = table(300, 5, |signal, _| 1.0 + f64::from(signal > 0.0));
    let model = fit("logistic", &x, &y);
    assert_eq!(model.classes(), Some(&Classes::Numbers(vec![1.0, 2.0])));
    assert_eq!(raw(&model, &x), raw(&fit("logistic", &x, &(&y - 1.0)), &x));
    let shares = x.column(0).mapv(|x| 0.1 + 0.8 * x);
    assert_close(&fit("logistic", &x, &shares).predict(&x).unwrap(), &shares, 0.02, "fractions");
}

#[test]
fn a_newton_step_out_of_the_domain_is_an_error_that_names_auto() {
    let (x, y) = table(300, 6, |signal, _| (4.0 * signal).exp());
    let booster = rounds(50)
        .step(Step::Newton)
        .learning_rate(1.0)
        .reg_lambda(0.0)
        .min_child_weight(0.0)
        .build()
        .unwrap();
    let error = booster.fit(&loss("f - y*log(f)"), &Dataset::new(&x, &y)).unwrap_err();
    assert_mentions(&error.to_string(), &["row", "log(f)", "`auto`"]);
}
