//! Kinks and branches that are not taken.

use lossmith_autodiff::{Compiled, Curvature, Expr, Graph, Mode};

use crate::{close, derivatives};

#[test]
fn a_true_kink_gives_the_mean_of_both_sides() {
    for (formula, gradient, hessian) in [
        ("abs(f - y)", 0.0, 0.0),
        ("sqrt((f - y)^2)", 0.0, 0.0),
        ("sqrt(abs(f - y))", 0.0, 0.0),
        ("max(0.75*(y - f), 0.25*(f - y))", -0.25, 0.0),
        ("r = y - f; r*(0.75 - (r < 0))", -0.25, 0.0),
        ("where(f > y, 0.25, 0.75)*abs(f - y)", -0.25, 0.0),
        ("(f - y)*sign(f - y)", 0.0, 0.0),
        ("where(f < y, 8*(y - f), (f - y)^2)", -4.0, 1.0),
        ("max(f - y, 0)^2", 0.0, 1.0),
        ("clip(f, y, 9)", 0.5, 0.0),
    ] {
        assert_eq!(derivatives(formula, 2.0, 2.0)[1..], [gradient, hessian], "{formula}");
    }
}

#[test]
fn a_guard_keeps_its_own_side() {
    assert_eq!(derivatives("where(f > 0, sqrt(f), 0)", 0.0, 0.0), [0.0; 3]);
    assert_eq!(derivatives("where(f > 0, f*log(f), 0) + f", 0.0, 0.0), [0.0, 1.0, 0.0]);
    assert_eq!(derivatives("where(f == 0, 1, sin(f)/f)", 0.0, 0.0), [1.0, 0.0, 0.0]);
}

#[test]
fn an_untaken_branch_contributes_nothing() {
    for y in [f64::INFINITY, f64::NAN] {
        let formula = "where(y < 100, (f - y)^2*exp(f*y), 3*f)";
        assert_eq!(derivatives(formula, 2.0, y), [6.0, 3.0, 0.0]);
        let (mut graph, root) = Graph::parse(formula, &["f", "y"]).unwrap();
        let nodes =
            [graph.gradient(root, &[0], Mode::Reverse)[0], graph.hessian(root, &[0], Mode::Reverse)[0][0]];
        assert_eq!(graph.evaluate(&nodes, &[2.0, y]), [3.0, 0.0]);
    }
}

#[test]
fn a_taken_branch_keeps_its_nan() {
    assert!(derivatives("where(y < 1, (f - log(y))^2, 0)", 2.0, -1.0)[..2].iter().all(|x| x.is_nan()));
}

#[test]
fn ties_between_inputs_are_split() {
    let (mut graph, root) =
        Graph::parse("abs(a - b) + max(a, b) + sqrt((a - 1)^2 + (b - 1)^2)", &["a", "b"]).unwrap();
    for mode in [Mode::Forward, Mode::Reverse] {
        let gradient = graph.gradient(root, &[0, 1], mode);
        assert_eq!(graph.evaluate(&gradient, &[1.0, 1.0]), [0.5, 0.5]);
    }
}

#[test]
fn higher_orders_are_right_where_kinks_cancel() {
    let (mut graph, root) = Graph::parse("max(x, 0) + log1p(exp(-abs(x)))", &["x"]).unwrap();
    let mut nested = root;
    for (order, expected) in [(1, 0.5), (2, 0.25), (3, 0.0), (4, -0.125)] {
        nested = graph.gradient(nested, &[0], Mode::Reverse)[0];
        let direct = graph.partial(root, &vec![0; order]);
        assert_eq!(graph.evaluate(&[nested, direct], &[0.0]), [expected; 2], "order {order}");
    }
}

#[test]
fn the_cheap_form_says_where_it_does_not_hold() {
    let (mut graph, root) = Graph::parse("max(f - 1, 0)", &["f"]).unwrap();
    let cheap = graph.derivatives(root, &[0], Curvature::None).unwrap().between_kinks.unwrap();
    let at = |f: f64| graph.evaluate(&[cheap.on_kink, cheap.gradient[0]], &[f]);
    assert_eq!((at(0.0), at(1.0)[0], at(2.0)), (vec![0.0, 0.0], 1.0, vec![0.0, 1.0]));
}

#[test]
fn fixed_has_a_value_and_no_derivative() {
    assert_eq!(derivatives("f*fixed(abs(f)^2)", 3.0, 0.0), [27.0, 9.0, 0.0]);
}

#[test]
fn every_way_is_right_where_a_root_is_zero() {
    let inf = f64::INFINITY;
    for (formula, expected) in [
        ("cos(sqrt(f))", [-0.5, 1.0 / 12.0]),
        ("3*f - cosh(2*sqrt(f + y))", [1.0, -4.0 / 3.0]),
        ("log(cosh(sqrt(f)))", [0.5, -1.0 / 6.0]),
        ("sqrt(f)*sin(sqrt(f))", [1.0, -1.0 / 3.0]),
        ("(sqrt(f) - y)^2", [1.0, 0.0]),
        ("exp(f)*cos(sqrt(f))", [0.5, 1.0 / 12.0]),
        ("f^2*sqrt(f)", [0.0, 0.0]),
        ("f*sqrt(f)", [0.0, inf]),
        ("sqrt(f)", [inf, -inf]),
        ("cos(sqrt(f*y))", [0.0, 0.0]),
        ("sqrt(f*y)", [0.0, 0.0]),
        ("cos(sqrt(f^2))", [0.0, -1.0]),
    ] {
        let (mut graph, root) = Graph::parse(formula, &["f", "y"]).unwrap();
        let mut ways = vec![derivatives(formula, 0.0, 0.0)[1..].to_vec()];
        for mode in [Mode::Forward, Mode::Reverse] {
            let nodes = [graph.gradient(root, &[0], mode)[0], graph.hessian(root, &[0], mode)[0][0]];
            ways.push(graph.evaluate(&nodes, &[0.0, 0.0]));
        }
        let function =
            Compiled::new(1, |f| graph.evaluate_with(&[root], |k| [f[0], Expr::from(0.0)][k as usize])[0]);
        ways.push(function.map(|it| vec![it.gradient(&[0.0])[0], it.hessian(&[0.0])[[0, 0]]]).unwrap());
        assert!(
            ways.iter().all(|way| close(way[0], expected[0]) && close(way[1], expected[1])),
            "{formula}: {ways:?}"
        );
    }
}
