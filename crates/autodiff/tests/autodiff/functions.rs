//! Bessel functions, `atan2` and `interp`, against values found by other means.

use std::f64::consts::PI;

use lossmith_autodiff::{Graph, Real, derivative, second_derivative};

use crate::{close, derivatives};

#[test]
fn bessel_functions_match_precise_values() {
    for line in include_str!("bessel.csv").lines().skip(1) {
        let (formula, numbers) = line.split_once(',').unwrap();
        let numbers: Vec<f64> = numbers.split(',').map(|number| number.parse().unwrap()).collect();
        let (mut graph, root) = Graph::parse(formula, &["x"]).unwrap();
        for (order, tolerance) in [2e-13, 1e-12, 2e-11, 1e-9].into_iter().enumerate() {
            let node =
                if order == 0 { graph.stabilize(&[root])[0] } else { graph.partial(root, &vec![0; order]) };
            let (found, expected) = (graph.evaluate(&[node], &numbers[..1])[0], numbers[1 + order]);
            assert!((found / expected - 1.0).abs() < tolerance, "{line}: order {order} is {found}");
        }
    }
}

#[test]
fn bessel_functions_at_zero_and_infinity() {
    for (formula, expected) in [
        ("i0(f)", [1.0, 0.0, 0.5]),
        ("i1(f)", [0.0, 0.5, 0.0]),
        ("log(i0(f))", [0.0, 0.0, 0.5]),
        ("log(i0e(f)) + abs(f)", [0.0, 0.0, 0.5]),
        ("i0e(f)", [1.0, 0.0, 1.5]),
        ("i1e(f)", [0.0, 0.5, 0.0]),
    ] {
        assert_eq!(derivatives(formula, 0.0, 0.0), expected, "{formula}");
    }
    let far = f64::INFINITY;
    assert_eq!([far.i0(), (-far).i1(), far.i0e(), far.i1e()], [far, -far, 0.0, 0.0]);
    assert!([f64::NAN.i0(), f64::NAN.i1(), f64::NAN.i0e(), f64::NAN.i1e()].iter().all(|x| x.is_nan()));
}

#[test]
fn bessel_methods_are_the_functions_of_formulas() {
    let (graph, roots) = Graph::trace(1, |x| [x[0].i0(), x[0].i1(), x[0].i0e(), x[0].i1e()]).unwrap();
    for (name, root) in ["i0", "i1", "i0e", "i1e"].into_iter().zip(roots) {
        let (parsed, call) = Graph::parse(&format!("{name}(x)"), &["x"]).unwrap();
        assert_eq!(graph.print(root, &["x"]), parsed.print(call, &["x"]));
    }
    assert_eq!((derivative(Real::log_i0, 1e30), second_derivative(Real::log_i0, 0.0)), (1.0, 0.5));
}

#[test]
fn atan2_is_an_angle_in_every_quadrant() {
    for angle in [-3.0, -PI / 2.0, -0.4, 0.0, 1.0, PI / 2.0, 2.5] {
        let (y, x) = (2.0 * angle.sin(), 2.0 * angle.cos());
        let by_y = derivatives("atan2(f, y)", y, x).into_iter().zip([angle, x / 4.0, -x * y / 8.0]);
        let by_x = derivatives("atan2(y, f)", x, y).into_iter().zip([angle, -y / 4.0, x * y / 8.0]);
        assert!(by_y.chain(by_x).all(|(found, expected)| close(found, expected)), "{angle}");
    }
    let wrapped = derivatives("arctan2(sin(f - y), cos(f - y))^2", 7.0, 0.0);
    assert!(
        wrapped.into_iter().zip([(7.0 - 2.0 * PI).powi(2), 14.0 - 4.0 * PI, 2.0]).all(|(a, b)| close(a, b))
    );
    assert_eq!(derivatives("atan2(f, y) + atan2(y, f)", 0.0, 0.0), [0.0; 3]);
}

#[test]
fn interp_joins_the_points_and_is_level_beyond_them() {
    fn cost<T: Real>(x: T) -> T {
        x.interp(&[-5.0, 0.0, 1.0, 1.0, 5.0], &[10.0, 0.0, 3.0, 4.0, 6.0])
    }
    let inf = f64::INFINITY;
    let found = [-inf, -5.0, -1.0, 0.0, 0.5, 1.0, 3.0, 5.0, inf].map(cost);
    assert_eq!(found, [10.0, 10.0, 2.0, 0.0, 1.5, 4.0, 5.0, 6.0, 6.0]);
    assert_eq!([-9.0, -5.0, -1.0, 0.0, 3.0].map(|x| derivative(cost, x)), [0.0, -1.0, -2.0, 0.5, 0.5]);
    assert!(cost(f64::NAN).is_nan());
    assert_eq!(7.0.interp(&[1.0], &[2.0]), 2.0);
    for (xs, ys) in [(&[][..], &[][..]), (&[0.0, 1.0], &[1.0]), (&[1.0, 0.0], &[1.0, 2.0])] {
        assert!(0.5.interp::<f64, f64>(xs, ys).is_nan());
    }
}
