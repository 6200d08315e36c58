//! Rust functions have the reach of formulas.

use lossmith_losses::{Loss, Real, Rows};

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
