//! Rust functions have the reach of formulas.

use lossmith_losses::{Expr, Loss, Real, Rows, Shape, catalogue};

use crate::{assert_close, evaluate, program};

fn late_cost<T: Real>(f: T, y: T) -> T {
    f.less(y).select((y - f) * 8.0, (f - y).square())
}

#[test]
fn a_generic_function_gives_its_own_values() {
    let program = program(Loss::from_fn(late_cost).unwrap().formula(), 1, None);
    for f in [-1.5, 0.1, 7.0] {
        assert_eq!(evaluate(&program, &[f, 2.0])[0], late_cost(f, 2.0));
    }
}

#[test]
fn a_context_writes_the_formula_that_a_person_would() {
    let loss = Loss::from_context(|c, f, y| {
        let (price, shop) = (c.parameter("price", 2.0), Rows::by(c.column("shop id")));
        let gap = c.name("gap", c.mean(f, shop) - c.mean(f, Rows::all()));
        c.domain(y.greater(0.0));
        (f - y).abs() / c.learn("spread", 1.0) + price * gap.square()
    });
    let expected = "price = 2\ngap = mean(f, by=`shop id`) - mean(f)\nspread = learn(1)\ndomain = y > 0\n\
                    abs(f - y)/spread + price*gap^2";
    assert_eq!(loss.unwrap().formula(), expected);
}

#[test]
fn a_name_used_twice_keeps_both_values() {
    let loss = Loss::from_context(|c, f, y| {
        c.name("r", f - y) * c.name("r", f + y) + c.at(c.list([f, y]) + 1.0, 1.0)
    });
    assert_close(&evaluate(&program(loss.unwrap().formula(), 1, None), &[3.0, 1.0])[..1], &[10.0]);
}

#[test]
fn functions_take_several_scores_and_several_labels() {
    fn box_loss<T: Real>([centre, log_width]: [T; 2], [low, high, trust]: [T; 3]) -> T {
        trust * (2.0 * centre - low - high).square() + (log_width.exp() - (high - low)).abs()
    }
    let found = evaluate(
        &program(Loss::from_arrays(box_loss).unwrap().formula(), 3, None),
        &[1.0, 0.5, 2.0, 5.0, 0.1],
    );
    assert_eq!(found, [box_loss([1.0, 0.5], [2.0, 5.0, 0.1]), 1.0, 0.5]);

    let closure = Loss::from_outputs(|[a, b], y| (a * b - y).square()).unwrap();
    assert_eq!(closure.formula(), "(f[0]*f[1] - y)^2");
    assert_eq!(Loss::from_arrays(late_cost).unwrap(), Loss::from_fn(late_cost).unwrap());
}

#[test]
fn a_score_that_is_not_read_is_still_an_output() {
    let loss = Loss::from_outputs(|[_, middle, _], y| (middle - y).square()).unwrap();
    assert_eq!(loss.program(Shape::default()).unwrap().outputs(), 3);
}

#[test]
fn functions_of_arrays_are_those_of_formulas() {
    type Function = fn([Expr; 3], Expr) -> Expr;
    let functions: [(&str, Function); 8] = [
        ("logsumexp(f)", |f, _| Real::logsumexp(&f)),
        ("softmax(f)[y]", |f, y| y.choose(&Real::softmax(f))),
        ("log_softmax(f)[y]", |f, y| y.choose(&Real::log_softmax(f))),
        ("cumsum(f)[y]", |f, y| y.choose(&Real::cumsum(f))),
        ("ordered(f)[y]", |f, y| y.choose(&Real::ordered(f))),
        ("sort(f)[y]", |f, y| y.choose(&Real::sort(f))),
        ("total(one_hot(y)*f)", |f, y| y.one_hot::<3>().into_iter().zip(f).map(|(is, f)| is * f).sum()),
        ("cost = [4, 5, 7]; cost[y]*f[2]", |f, y| y.choose(&[4.0, 5.0, 7.0]) * f[2]),
    ];
    for (formula, function) in functions {
        let written = program(&format!("outputs = 3; {formula}"), 1, Some(3));
        let recorded = program(Loss::from_outputs(function).unwrap().formula(), 1, None);
        for [a, b, c] in [[0.3, -1.0, 2.0], [2.0, 0.5, -0.25], [900.0, -900.0, 899.0]] {
            for y in [0.0, 1.0, 2.0] {
                assert_close(&evaluate(&recorded, &[a, b, c, y]), &evaluate(&written, &[a, b, c, y]));
            }
        }
    }
    assert!(3.0.choose(&[1.0, 2.0]).is_nan());
    assert_eq!(f64::logsumexp(&[]), f64::NEG_INFINITY);
}

#[test]
fn serde_keeps_the_formula_and_the_catalogue_name() {
    let copy = |loss: &Loss| serde_json::from_str::<Loss>(&serde_json::to_string(loss).unwrap()).unwrap();
    let aft = Loss::new("aft").unwrap().with_parameter("scale", 2.0).unwrap();
    let edited = Loss::new(&Loss::new("squared").unwrap().formula().replace("/2", "/3")).unwrap();
    let others = [aft.for_labels(1), aft, edited, Loss::from_fn(late_cost).unwrap()];
    for loss in catalogue::entries().map(|entry| entry.loss()).chain(others) {
        assert_eq!((copy(&loss).name(), copy(&loss)), (loss.name(), loss.clone()));
    }
}

#[test]
fn serde_reads_a_name_but_no_file() {
    let read = |text: &str| serde_json::from_value::<Loss>(text.into());
    assert_eq!(read("huber").unwrap().name(), Some("huber"));
    assert!(read("hubber").unwrap_err().to_string().contains("did you mean `huber`"));
    assert!(read("mine.loss").unwrap_err().to_string().starts_with("in the loss at"));
}
