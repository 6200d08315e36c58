//! Derivative graphs stay small.

use lossmith_autodiff::{Binary, Curvature, Expr, Graph, Node, NodeId, Real, TooLarge, Unary};

use crate::close;

#[test]
fn log_loss_costs_one_exponential_and_one_division() {
    for formula in ["log(1 + exp(f)) - y*f", "p = 1/(1 + exp(-f)); -y*log(p) - (1 - y)*log(1 - p)"] {
        let (mut graph, root) = Graph::parse(formula, &["f", "y"]).unwrap();
        let found = graph.derivatives(root, &[0], Curvature::Diagonal).unwrap();
        let costly = |id: NodeId| match graph.node(id) {
            Node::Unary(Unary::Neg | Unary::Abs, _) => None,
            Node::Unary(op, _) => Some(format!("{op:?}")),
            Node::Binary(op @ (Binary::Div | Binary::Pow), ..) => Some(format!("{op:?}")),
            _ => None,
        };
        let needed = graph.reachable(&[found.gradient[0], found.hessian[0]]);
        assert_eq!(needed.into_iter().filter_map(costly).collect::<Vec<_>>(), ["Exp", "Div"], "{formula}");
        assert_eq!(found.between_kinks, None);
    }
}

/// A loss over `classes` scores in which `{k}` stands for each class, and its inputs.
fn over_classes(classes: usize, term: &str, loss: &str) -> (Graph, NodeId, Vec<u32>) {
    let sum = |term: &str| {
        (0..classes).map(|k| term.replace("{k}", &k.to_string())).collect::<Vec<_>>().join(" + ")
    };
    let text = format!("s = {}; t = {}; {loss}", sum("exp(f{k})"), sum(term));
    let names: Vec<String> = (0..classes).map(|k| format!("f{k}")).chain(["y".into()]).collect();
    let (graph, root) = Graph::parse(&text, &names.iter().map(String::as_str).collect::<Vec<_>>()).unwrap();
    (graph, root, (0..classes as u32).collect())
}

const OVER_CLASSES: [(&str, &str); 5] = [
    ("(y == {k})*f{k}", "log(s) - t"),
    ("(y == {k})*(exp(f{k})/s)", "-(1 - t)^2*log(t)"),
    ("{k}*(exp(f{k})/s)", "(t - y)^2"),
    ("(exp(f{k})/s - (y == {k}))^2", "t"),
    ("abs(f{k} - log(s))", "sqrt(1 + t)"),
];

#[test]
fn a_diagonal_over_classes_grows_in_proportion() {
    for (term, loss) in OVER_CLASSES {
        let [small, large] = [50, 200].map(|classes| {
            let (mut graph, root, inputs) = over_classes(classes, term, loss);
            let found = graph.derivatives(root, &inputs, Curvature::Diagonal).unwrap();
            graph.reachable(&[found.gradient, found.hessian].concat()).len()
        });
        assert!(large < 5 * small, "{loss} with {term}: {small} nodes, then {large}");
    }
}

#[test]
fn a_diagonal_over_classes_is_that_of_the_full_hessian() {
    let point = [0.3, -1.0, 2.0, 0.0, 1.5, -0.5, 0.7, 2.0];
    for (term, loss) in OVER_CLASSES {
        let (mut graph, root, inputs) = over_classes(7, term, loss);
        let diagonal = graph.derivatives(root, &inputs, Curvature::Diagonal).unwrap().hessian;
        let full = graph.derivatives(root, &inputs, Curvature::Full).unwrap().hessian;
        let (diagonal, full) = (graph.evaluate(&diagonal, &point), graph.evaluate(&full, &point));
        assert!((0..7).all(|k| close(diagonal[k], full[k * 8])), "{loss} with {term}");
    }
}

#[test]
fn long_chains_need_no_stack() {
    for step in
        ["log(1 + exp(x))", "1 - sigmoid(x)", "x*exp(x)", "x + x*x", "where(x < 1, exp(x), x)", "abs(x - 1)"]
    {
        let text = format!("x = a;{}log(x)", format!("x = {step};").repeat(2000));
        let (mut graph, root) = Graph::parse(&text, &["a"]).unwrap();
        let before = graph.nodes().len();
        let found = graph.derivatives(root, &[0], Curvature::Diagonal).unwrap();
        assert!(graph.nodes().len() < 100 * before, "{step}");
        Graph::parse(&graph.print(found.gradient[0], &["a"]), &["a"]).unwrap();
    }
}

#[test]
fn running_sums_of_exponentials_stay_stable_and_small() {
    let count = 1000;
    let steps: String = (2..=count).map(|k| format!("s = s + exp({k}*x); t = t + log(s);")).collect();
    let (mut graph, root) = Graph::parse(&format!("s = exp(x); t = x; {steps} t"), &["x"]).unwrap();
    let stable = graph.stabilize(&[root]);
    assert!(graph.reachable(&stable).len() < 100 * count);
    // At this `x`, each sum is its last term, which overflows.
    assert!(close(graph.evaluate(&stable, &[100.0])[0], (50 * count * (count + 1)) as f64));
}

/// A chain of `steps`, each of which mixes in the first `inputs` again.
fn mixed_chain(inputs: usize, steps: usize) -> (Graph, NodeId, Vec<u32>) {
    let (graph, roots) = Graph::trace(inputs as u32, |x| {
        [(0..steps).fold(x[0], |chain, k| (0..4).fold(chain, |sum, j| sum + x[(4 * k + j) % inputs]).sin())]
    })
    .unwrap();
    (graph, roots[0], (0..inputs as u32).collect())
}

#[test]
fn a_diagonal_of_few_inputs_mixed_throughout_stays_in_proportion() {
    let (mut graph, root, inputs) = mixed_chain(4, 2000);
    let before = graph.nodes().len();
    let diagonal = graph.hessian_diagonal(root, &inputs).unwrap();
    assert!(graph.nodes().len() < 50 * before);
    let (point, last) = ([0.1, 0.2, -0.3, 0.4], graph.partial(root, &[3, 3]));
    let found = graph.evaluate(&[diagonal[3], last], &point);
    assert!(found[1] != 0.0 && close(found[0], found[1]), "{found:?}");
}

#[test]
fn a_diagonal_of_many_inputs_mixed_throughout_is_refused() {
    let (mut graph, roots) = Graph::trace(1024, |x| {
        let total: Expr = x.iter().copied().sum();
        let factors: Vec<Expr> = x.iter().map(|&x| (x * total).tanh()).collect();
        factors.into_iter().reduce(|a, b| a * b)
    })
    .unwrap();
    let inputs: Vec<u32> = (0..1024).collect();
    assert_eq!(graph.derivatives(roots[0], &inputs, Curvature::Diagonal), Err(TooLarge));
}

#[test]
fn a_polynomial_is_collected_but_never_multiplied_out() {
    let (mut graph, root) = Graph::parse("u = x^2; u*(3 - u*(3 - u))", &["x"]).unwrap();
    let found = graph.derivatives(root, &[0], Curvature::Diagonal).unwrap();
    assert_eq!(graph.print(found.hessian[0], &["x"]), "(30*x^2 - 36)*x^2 + 6");
    let (near, gap) = (1000.0 + 1.0 / 1024.0, 1.0 / 1024.0_f64);
    let [_, slope, _] = crate::derivatives("f*(f - 1000)^4", near, 0.0);
    assert!((slope / (gap.powi(4) + 4.0 * near * gap.powi(3)) - 1.0).abs() < 1e-14);
}

#[test]
fn evaluating_computes_only_what_the_roots_need() {
    let (graph, roots) = Graph::trace(2, |x| [x[1].exp(), x[0] + 1.0]).unwrap();
    let only_first = |number| if number == 0 { 2.0 } else { panic!("input {number} is not needed") };
    assert_eq!(graph.evaluate_with(&roots[1..], only_first), [3.0]);
    assert_eq!(graph.evaluate(&roots[1..], &[2.0]), [3.0]);
}
