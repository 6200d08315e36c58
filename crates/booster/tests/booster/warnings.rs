//! A fit that goes wrong says so.

use lossmith_booster::{Dataset, Error, Model, Params, Step, WarningKind};

use crate::support::*;

#[track_caller]
fn assert_warns(model: &Model, kind: WarningKind, parts: &[&str]) {
    let saved = Model::from_json(model.to_json()).unwrap();
    let warning = saved.warnings().iter().find(|warning| warning.kind == kind);
    assert_mentions(&warning.unwrap_or_else(|| panic!("{:?}", model.warnings())).message, parts);
}

#[test]
fn a_stall_names_its_cause() {
    let (x, y) = table(1000, 1, |signal, random| 1000.0 * (signal + 0.3 * random.normal()));
    let data = Dataset::new(&x, &y);
    for (params, text, cause) in [
        (rounds(30).step(Step::Newton), "absolute", "`auto`"),
        (rounds(30).step(Step::Gradient), "absolute", "`auto`"),
        (rounds(30).min_child_weight(1.0), "1e-6*r^2", "`min_child_weight`"),
    ] {
        assert_warns(&fit_with(params, text, &data), WarningKind::Stalled, &["stalled", cause]);
    }
}

#[test]
fn a_short_or_slow_fit_and_pure_noise_are_no_stall() {
    let ((x, y), noise) = (regression(1000, 2), table(1000, 3, |_, random| random.normal()).1);
    for text in ["squared", "absolute", "min(abs(r), 1)", "normal"] {
        for (params, labels) in
            [(rounds(12), &y), (rounds(30).learning_rate(0.001), &y), (rounds(60), &noise)]
        {
            assert_eq!(fit_with(params, text, &Dataset::new(&x, labels)).warnings(), [], "{text}");
        }
    }
}

#[test]
fn many_scores_on_a_bound_are_reported() {
    let (x, y) = table(3000, 4, |signal, random| if signal > 0.5 { random.poisson(5.0) } else { 0.0 });
    assert_warns(
        &fit_with(rounds(300), "f - xlogy(y, f)", &Dataset::new(&x, &y)),
        WarningKind::OnBound,
        &["bound", "exp(f)"],
    );
    assert_eq!(fit("exp(f) - y*f", &x, &y).warnings(), []);
}

#[test]
fn an_ending_worse_than_the_start_is_reported() {
    let (x, y) = regression(300, 5);
    let model = fit_with(rounds(5).step(Step::Gradient), "50*r^2", &Dataset::new(&x, &y));
    assert_warns(&model, WarningKind::Worse, &["`auto`"]);
}

#[test]
fn a_held_out_row_outside_the_support_loses_no_model() {
    let label =
        |signal: f64, random: &mut Random| (0.5 * signal).exp() * 4.0 * (1.0 - random.uniform().powf(0.25));
    let ((x, y), (x_valid, mut y_valid)) = (table(2000, 6, label), table(500, 7, label));
    y_valid[3] = 1e3;
    let (data, valid) = (Dataset::new(&x, &y), Dataset::new(&x_valid, &y_valid));
    // A generalised Pareto with the shape -1/4, whose support ends at four times its scale.
    let pareto = loss("s = exp(f); log(s) - 3*log(1 - y/(4*s))");
    let booster = rounds(200).early_stopping_rounds(10).build().unwrap();
    let model = booster.training(&pareto, &data).validation("valid", &valid).run().unwrap();
    assert_warns(&model, WarningKind::OutsideSupport, &["valid"]);
    assert!(model.mean_loss(&data).unwrap() <= training_curve(&model)[0]);
    assert!(model.history().curves[1].values.contains(&f64::INFINITY));
}

#[test]
fn a_gradient_that_points_uphill_is_an_error() {
    let (x, y) = regression(200, 8);
    for step in [Step::Auto, Step::Newton] {
        let (booster, data) = (rounds(5).step(step).build().unwrap(), Dataset::new(&x, &y));
        let result = booster.training(&loss("r^2/2"), &data).derivatives(|f, y| (y - f, 1.0)).run();
        assert!(matches!(result, Err(Error::Uphill)));
    }
}

#[test]
fn an_earlier_model_under_another_link_is_refused() {
    let (x, y) = table(1000, 9, |signal, random| random.poisson(20.0 * (0.5 * signal).exp()));
    let (booster, data) = (rounds(20).build().unwrap(), Dataset::new(&x, &y));
    let go_on = |first, second| {
        booster.training(&loss(second), &data).init_model(&fit_with(rounds(30), first, &data)).run()
    };
    for (first, second) in [("squared", "poisson"), ("poisson", "absolute"), ("squared", "exp(f) - y*f")] {
        assert_mentions(&go_on(first, second).unwrap_err().to_string(), &["another link", "offset"]);
    }
    for (first, second) in [("squared", "absolute"), ("poisson", "tweedie")] {
        assert_eq!(go_on(first, second).unwrap().rounds(), 50);
    }
}

#[test]
fn early_stopping_works_with_a_statistic_that_zeroes_the_loss() {
    let ((x, y), (x_valid, y_valid)) = (regression(2000, 10), regression(600, 11));
    let (data, valid) = (Dataset::new(&x, &y), Dataset::new(&x_valid, &y_valid));
    let booster = Params::default().n_estimators(300).early_stopping_rounds(30).build().unwrap();
    let worst_tenth = loss("e = abs(r); relu(e - quantile(e, 0.9))");
    let model = booster.training(&worst_tenth, &data).validation("valid", &valid).run().unwrap();
    let error = mean_absolute_error(&model.predict(&x_valid).unwrap(), &y_valid);
    assert!(error < 0.3, "{error}, where the noise is 0.24");
}

#[test]
fn a_loss_of_probabilities_predicts_them() {
    let chance = |signal: f64| 1.0 / (1.0 + (-2.0 * signal).exp());
    let (x, y) = table(4000, 12, |signal, random| f64::from(random.uniform() < chance(signal)));
    let (data, expected) = (Dataset::new(&x, &y), x.rows().into_iter().map(signal).map(chance).collect());
    for text in ["-where(y == 1, log(f), log(1 - f))", "-xlogy(y, f) - xlogy(1 - y, 1 - f)"] {
        let booster = Params::default().n_estimators(100).build().unwrap();
        let model = booster.training(&loss(text), &data).classifier(true).run().unwrap();
        assert!(mean_absolute_error(&model.predict(&x).unwrap(), &expected) < 0.07, "{text}");
    }
}
