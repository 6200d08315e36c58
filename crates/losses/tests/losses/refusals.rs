//! Bad losses get errors that say why and where.

use lossmith_losses::{Loss, Shape};

fn error(spec: &str) -> String {
    Loss::new(spec).and_then(|loss| loss.program(Shape::default())).unwrap_err().to_string()
}

#[test]
fn a_whole_message() {
    assert_eq!(
        error("r = f - [1, 2]\nsum(r^2)"),
        "in the loss at line 2, column 1: this combines rows, and needs one number a row, not a vector of 2; \
         total(...) adds up a vector\n  sum(r^2)\n  ^^^^^^^^"
    );
}

#[test]
fn each_fault_is_named() {
    for (spec, cause) in [
        ("hubber", "did you mean `huber`?"),
        ("mae", "did you mean `absolute`?"),
        ("no/such.loss", "cannot read no/such.loss"),
        ("softmx(f)", "did you mean `softmax`?"),
        ("y = 2*y - 1; f*y", "`y` cannot be redefined"),
        ("r = f - k; k = 1; r", "`k` is used before it is defined"),
        ("(f - y)^2\n+ f^2", "this value is never used"),
        ("predict = f", "the last statement must be the loss"),
        ("predict = f*y; f", "`predict` cannot read the label"),
        ("predict = f - mean(f); f*y", "`predict` cannot combine rows"),
        ("predict = sum(f, by=group, at_least=t); f*y", "`predict` cannot combine rows"),
        ("predict = sum(f - mean(f), by=group); f*y", "`predict` cannot combine rows"),
        ("predict = sum(f*mean(y, by=nest), by=group); f*y", "`predict` cannot read the label"),
        ("predict = rank(f, by=y); f*y", "`predict` cannot read the label"),
        ("domain = f > 0; f", "`domain` reads only labels"),
        ("a = 2; domain = a < 1; a*f", "does not hold for a = 2"),
        ("(f - [1, 2])^2", "add it up with total(...)"),
        ("total([1, 2]*[1, 2, 3])*f", "cannot combine a vector of 2 with a vector of 3"),
        ("f - y[1]", "index 1 is out of range"),
        ("f[0.5]", "must be a whole number"),
        ("logsumexp(f) - f[y]", "needs the number of classes"),
        ("quantile(f, 90)", "from 0 to 1, not 90"),
        ("learn(y)*f", "must be a constant"),
        ("f - other(f)", "only inside `pairs`"),
        ("interp(f, [0, 1], [1, 2, 3])", "one y for each x, not 3 for 2"),
        ("interp(f, [0, 2, 1], [1, 2, 3])", "1 follows 2"),
        ("interp(f, [0, inf], [1, 2])", "must be finite"),
        ("f*'unit cost'", "a name with spaces goes in backticks"),
        ("f*(2*sex == 'Female')", "can only be compared with a column"),
        ("f*(sex == 'Female'*2)", "can only be compared with a column"),
        ("f*(sex < 'Female')", "can only be compared with a column"),
        ("f*(sex == 'Female)", "never closed"),
        ("f*(y == 'yes')", "a label cannot be compared"),
        ("s = 2; f*(s == 'a')", "only a column has levels"),
        ("sum(f, by=f)", "reads only labels and columns"),
        ("sum(f, over=g)", "no keyword `over`; it has by, at_least and entry"),
        ("sum(f, entry=g)", "`entry` needs `at_least`"),
        ("f*count(f > y)", "`count` reads only labels and columns"),
    ] {
        assert!(error(spec).contains(cause), "{spec}: {}", error(spec));
    }
}

#[test]
fn parameters_and_columns_get_suggestions() {
    let loss = Loss::new("gamma = 2; gama*f").unwrap();
    assert!(loss.with_parameter("gamm", 1.0).unwrap_err().to_string().ends_with("did you mean `gamma`?"));
    assert!(loss.with_parameter("gamma", f64::NAN).is_err());
    assert!(loss.missing_column("gama", ["age"]).to_string().contains("did you mean `gamma`?"));
}

#[test]
fn a_formula_is_never_a_path() {
    assert!(Loss::from_formula("a.loss").unwrap_err().to_string().contains("unexpected character"));
}

#[test]
fn small_text_cannot_ask_for_a_huge_graph() {
    for (spec, cause) in [
        ("f[1e18]".to_owned(), "1 to 4096 outputs"),
        ("total(range(1e9))*f".into(), "1 to 4096 elements"),
        (format!("v = [1, y];{}total(v)", "v = concat(v, v);".repeat(40)), "1 to 4096 elements"),
        ("total(sort(range(4000)*y))".into(), "operations"),
        (
            format!("v = range(4000);{}f", "learn(v);".replace("learn", "t = learn").repeat(3)),
            "learned constants",
        ),
    ] {
        assert!(error(&spec).contains(cause), "{}", error(&spec));
    }
}

#[test]
fn small_text_cannot_ask_for_huge_derivatives() {
    let means =
        |power: &str| (0..4000).map(|k| format!("mean(f + {k}){power}")).collect::<Vec<_>>().join(" + ");
    let chain = |step: &str, count| format!("x = f - y; s = 0; {} s + x^2", step.repeat(count));
    for spec in [
        format!("({})^2", means("")),
        chain("x = tanh(x); s = s + mean(x);", 4000),
        chain("x = x - median(x); s = s + x; x = x + s;", 4000),
        format!("t = total(learn(range(256))); {}", chain("x = sin(x*t);", 30_000)),
    ] {
        assert!(error(&spec).contains("counted for every"), "{}", &spec[..50]);
    }
    // Sums that are only added up are not mixed.
    crate::program(&means("^2"), 1, None);
    crate::program("ordinal", 1, Some(257));
}
