//! What formulas mean.

use lossmith_losses::{Loss, MAX_OUTPUTS, ParameterValue, Reduction, Source};

use crate::{assert_close, evaluate, program};

#[test]
fn names_are_parameters_definitions_or_columns() {
    let loss =
        Loss::new("a = -2; b = [1, 2.5]; c = 1/3; w = max(w, 0); w*`unit cost`*(f - y)^2 + a + c").unwrap();
    let parameters: Vec<String> =
        loss.parameters().iter().map(|it| format!("{}={}", it.name, it.value)).collect();
    assert_eq!(parameters, ["a=-2", "b=[1, 2.5]"]);
    assert_eq!(loss.columns(), ["w", "unit cost"]);
}

#[test]
fn an_override_is_written_into_the_formula_exactly() {
    let loss = Loss::new("k = 2  # cost\nk*abs(f - y)").unwrap().with_parameter("k", 0.1 + 0.2).unwrap();
    assert_eq!(loss.formula(), "k = 0.30000000000000004  # cost\nk*abs(f - y)");
    let levels = Loss::new("multi_quantile")
        .unwrap()
        .with_parameter("alpha", "0.05,0.95".parse::<ParameterValue>().unwrap());
    assert_eq!(program(levels.unwrap().formula(), 1, None).outputs(), 2);
}

#[test]
fn the_number_of_outputs_follows_from_the_formula() {
    for (formula, labels, classes, outputs) in [
        ("(f - y)^2", 1, Some(5), 1),
        ("f[0] + f[2]*y", 1, None, 3),
        ("total((f - y)^2)", 4, None, 4),
        ("(f - y[0])^2 + (f - y[1])^2", 2, None, 1),
        ("logsumexp(f) - f[y]", 1, Some(5), 5),
        ("log(total(exp(f))) - f[y]", 1, Some(5), 5),
        ("-total(y*log(softmax(f)))", 3, None, 3),
        ("q = ordered(f); total([0.1, 0.9]*abs(q - y))", 1, None, 2),
        ("total(sigmoid(learn([0, 1]) - f))*y", 1, None, 1),
        ("total(f[0:2]*f[2:4])*y", 1, None, 4),
        ("outputs = 6; total(f^2)*y", 1, None, 6),
    ] {
        assert_eq!(program(formula, labels, classes).outputs(), outputs, "{formula}");
    }
}

#[test]
fn classes_are_needed_only_to_index_or_reduce_by_class() {
    let needs = |formula| Loss::new(formula).unwrap().needs_classes();
    let cost = "total([[0, 1], [5, 0]][y]*softmax(f))";
    assert!(
        ["softmax", "ordinal", "-log(softmax(f)[y])", "total((f - one_hot(y))^2)", cost].map(needs)
            == [true; 5]
    );
    assert!(["logistic", "normal", "-total(y*log(softmax(f)))", "[1, 5][y]*f^2"].map(needs) == [false; 4]);
}

#[test]
fn spellings_of_softmax_agree_far_from_zero() {
    for formula in [
        "logsumexp(f) - f[y]",
        "-log(softmax(f)[y])",
        "-log_softmax(f)[y]",
        "log(total(exp(f))) - f[y]",
        "p = exp(f)/total(exp(f)); -log(p[y])",
        "e = exp(f - max(f)); -log(e[y]/total(e))",
        "-total(one_hot(y)*log(softmax(f)))",
        "-log(total(one_hot(y)*softmax(f)))",
        "-log(exp(f[y])/(exp(f[0]) + exp(f[1]) + exp(f[2])))",
    ] {
        let program = program(formula, 1, Some(3));
        assert_close(&evaluate(&program, &[900.0, -900.0, 900.0, 1.0])[..1], &[1800.0 + 2_f64.ln()]);
    }
}

#[test]
fn vectors_and_matrices() {
    let cost = program("cost = [[0, 1], [5, 0]]; total(cost[y]*softmax(f)) + cost[1, 0]", 1, Some(2));
    assert_close(&evaluate(&cost, &[0.0, 0.0, 1.0])[..1], &[7.5]);
    let vectors = program(
        "v = [3, 1, 2]; predict = concat(sort(v), cumsum(v)[-1], min(v), len(v), ordered(v)[1:2]); f*y",
        1,
        None,
    );
    assert_close(
        &evaluate(&vectors, &[0.0, 0.0])[1..],
        &[1.0, 2.0, 3.0, 6.0, 1.0, 3.0, 3.0 + 1_f64.exp().ln_1p()],
    );
    assert!(evaluate(&program("[1, 2][y]*f[0]", 1, None), &[1.0, 2.0])[0].is_nan());
}

#[test]
fn predictions_are_named() {
    let names = |spec| program(spec, 1, None).predictions.into_iter().map(|it| it.name).collect::<Vec<_>>();
    assert_eq!(names("poisson"), ["prediction"]);
    assert_eq!(names("normal"), ["mu", "sigma"]);
    assert_eq!(names("f[0]*f[1]*y"), ["prediction_0", "prediction_1"]);
}

#[test]
fn what_comes_from_other_rows_is_listed_in_order() {
    let formula = "theta = exp(learn(0.5)); m = mean(f, by=g); s = median(abs(f - m))
                   pairs(theta*other(f - m)*y/s, by=g) + mean(f, by=g)";
    let program = program(formula, 1, None);
    assert_eq!(
        program.aggregates.iter().map(|it| it.reduction).collect::<Vec<_>>(),
        [Reduction::Mean, Reduction::Pairs]
    );
    assert_eq!(
        (program.learned[0].start, program.statistics[0].q, &*program.fitted[0].name),
        (0.5, 0.5, "theta")
    );
    assert!(program.input(Source::Aggregate(0)) < program.input(Source::Statistic(0)));
    assert_eq!(program.describe(program.statistics[0].operand), "abs(f - mean(f, by=g))");
}

#[test]
fn a_large_generated_formula_is_read() {
    let statements: String = (1..50_000).map(|n| format!("t{n} = sin(t{}) + y\n", n - 1)).collect();
    assert_eq!(program(&format!("t0 = f\n{statements}t49999"), 1, None).outputs(), 1);
}

#[test]
fn every_output_can_be_written_out() {
    let terms: Vec<String> = (0..MAX_OUTPUTS).map(|k| format!("(f[{k}] - y)*f[{k}]")).collect();
    assert_eq!(program(&terms.join(" + "), 1, None).outputs(), MAX_OUTPUTS);
}

#[test]
fn interp_takes_its_table_from_lists_parameters_columns_or_scores() {
    let value = |formula, labels, row: &[f64]| evaluate(&program(formula, labels, None), row)[0];
    assert_eq!(value("cost = [9, 0, 3, 4]; interp(f - y, [-5, 0, 1, 5], cost)", 1, &[4.0, 1.0]), 3.5);
    assert_eq!(value("total(interp(f - y, [0, 1, 2], [0, 1, 5]))", 2, &[0.5, 2.5, 0.0, 1.0]), 3.5);
    assert_eq!(value("interp(f, [0, y], [0, price])", 1, &[1.0, 4.0, 10.0]), 2.5);
    assert_eq!(value("interp(y, [0, 1, 2], f)", 1, &[0.0, 2.0, 6.0, 1.5]), 4.0);
    assert!(value("interp(f, [0, y], [0, 1])", 1, &[1.0, -4.0]).is_nan());
}

#[test]
fn a_level_is_an_indicator_among_the_columns() {
    let formula = r#"w*(sex == "Female") + 2*('it''s "x"' != `a b` or sex == 'Female') + (sex == "")*f*y"#;
    assert_eq!(Loss::new(formula).unwrap().columns(), ["w", "sex", "a b"]);
    let program = program(formula, 1, None);
    let levels: Vec<_> =
        (0..4).map(|at| (program.data_column(at), program.level(at).map(|it| &*it.level))).collect();
    assert_eq!(
        levels,
        [("w", None), ("sex", Some("Female")), ("a b", Some("it's \"x\"")), ("sex", Some(""))]
    );
    assert_eq!(program.columns[1], r#"sex == "Female""#);
    assert_eq!(evaluate(&program, &[1.0, 1.0, 10.0, 1.0, 1.0, 0.0])[0], 12.0);
    assert_eq!(evaluate(&program, &[1.0, 1.0, 10.0, 0.0, 1.0, 1.0])[0], 1.0);
    let printed = program.printer(&program.graph).statements(&[(None, program.value)]).join("; ");
    assert_eq!(
        printed,
        r#"w*(sex == "Female") + 2*(not `a b` == "it's ""x""" or sex == "Female") + (sex == "")*f*y"#
    );
}
