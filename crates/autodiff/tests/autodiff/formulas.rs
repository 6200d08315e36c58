//! Reading and writing formulas.

use lossmith_autodiff::formula::{MAX_LENGTH, MAX_NESTING, Syntax, number_text};
use lossmith_autodiff::{Curvature, Graph};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn value(formula: &str) -> f64 {
    let (graph, root) = Graph::parse(formula, &["x", "unit `cost`"]).unwrap();
    graph.evaluate(&[root], &[3.0, 10.0])[0]
}

fn error(formula: &str) -> String {
    Graph::parse(formula, &["x", "exposure"]).unwrap_err().to_string()
}

#[test]
fn precedence_is_that_of_python() {
    for (formula, expected) in [
        ("-x^2", -9.0),
        ("2^-1*x", 1.5),
        ("2**x**2", 512.0),
        ("12/x/2 - 1 - 1", 0.0),
        ("1 < x <= 3", 1.0),
        ("1 < x < 2", 0.0),
        ("(1 < x) < 2", 1.0),
        ("not x == 2 and x > 4 or x >= 3", 1.0),
        ("(x > 1) & (x != 3)", 0.0),
        ("1_000*.5e-2 + +x", 8.0),
        ("a = x +\n 1 # more\r\n\nb = max(a,\n 2, 7,); a*b", 28.0),
        ("`unit ``cost```*x", 30.0),
        ("pi = 2; pi*x", 6.0),
        ("min(inf, log2(8), clip(x, 0, 2)) + mod(-1, x)", 4.0),
    ] {
        assert_eq!(value(formula), expected, "{formula}");
    }
}

#[test]
fn errors_point_at_the_place() {
    assert_eq!(
        error("a = 1\nx*exposur + a"),
        "line 2, column 3: unknown name `exposur`; did you mean `exposure`?\n  x*exposur + a\n    ^^^^^^^"
    );
    for (formula, expected) in [
        ("", "line 1, column 1: the formula is empty"),
        ("sqr(x)", "line 1, column 1: unknown function `sqr`; did you mean `sqrt`?"),
        ("where(x, 1)", "line 1, column 1: `where` takes 3 arguments, not 2"),
        ("2 * (x + 1", "line 1, column 5: this is never closed by `)`"),
        ("x +", "line 1, column 4: expected a number, a name or an opening bracket"),
        ("2x", "line 1, column 2: expected an operator or the end of the statement; a product needs `*`"),
        ("(x = 1)", "line 1, column 4: expected `)`; a comparison is written `==`"),
        ("é + 1.2.3", "line 1, column 5: this is not a number"),
        ("`x", "line 1, column 1: this backtick is never closed"),
    ] {
        assert_eq!(error(formula).lines().next(), Some(expected));
    }
}

#[test]
fn size_and_nesting_are_limited() {
    let nested = |depth: usize| format!("{}x{}", "abs(".repeat(depth), ")".repeat(depth));
    assert_eq!(value(&nested(MAX_NESTING - 1)), 3.0);
    for formula in [nested(100_000), "-".repeat(100_000), "x^".repeat(100_000), "[".repeat(100_000)] {
        assert!(error(&formula).contains("nested more than 200 deep"));
    }
    assert!(error(&" ".repeat(MAX_LENGTH + 1)).contains("longer than"));
    assert_eq!(value(&vec!["x"; 100_000].join("+")), 300_000.0);
}

#[test]
fn the_simplifier_removes_needless_operations() {
    for (formula, expected) in [
        ("0 + 1*x^1 - 0*y", "x"),
        ("2*(3*x) - -x", "7*x"),
        ("abs(-x)*abs(x)", "x^2"),
        ("-(x - y)", "y - x"),
        ("where(2 > 1, x, y) + where(y, x, x)", "2*x"),
        ("max(exp(x), 0)", "exp(x)"),
        ("(x + 1) + (y - 1)", "x + 1 + (y - 1)"),
    ] {
        let (mut graph, root) = Graph::parse(formula, &["x", "y"]).unwrap();
        let simple = graph.simplify(&[root])[0];
        assert_eq!(graph.print(simple, &["x", "y"]), expected);
    }
}

#[test]
fn readable_derivatives_are_short() {
    for (formula, expected) in [
        ("log(1 + exp(f)) - y*f", ["sigmoid(f) - y", "sigmoid(f)*sigmoid(-f)"]),
        ("mu = exp(f); mu - y*log(mu)", ["exp(f) - y", "exp(f)"]),
        ("abs(f - y)/y", ["sign(f - y)/y", "0"]),
    ] {
        let (mut graph, root) = Graph::parse(formula, &["f", "y"]).unwrap();
        let found = graph.readable_derivatives(root, &[0], Curvature::Diagonal).unwrap();
        assert_eq!(
            [found.gradient[0], found.hessian[0]].map(|node| graph.print(node, &["f", "y"])),
            expected
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn numbers_read_back_exactly(number in prop::num::f64::ANY) {
        prop_assume!(!number.is_nan());
        prop_assert_eq!(value(&number_text(number)).to_bits(), number.to_bits());
    }

    #[test]
    fn any_text_is_parsed_or_refused_at_a_place_in_it(text in r"([x1e.`'é#;:,=<+*^()\[\]\n -]|max|not|and|==){0,16}") {
        if let Err(error) = Syntax::parse(&text) {
            prop_assert!(error.line() <= text.split('\n').count());
        }
    }
}
