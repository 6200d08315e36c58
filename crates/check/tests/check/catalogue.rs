//! The catalogue against derivatives worked out on paper, and those derivatives corrupted.

use lossmith_check::{Verdict, derive};
use lossmith_losses::{Loss, catalogue};

use crate::{assert_exact, check, checker};

/// Each loss with its gradient and the diagonal of its Hessian, in the names that it defines.
pub const ANALYTIC: [(&str, &str, &str); 39] = [
    ("squared", "f - y", "1"),
    ("absolute", "sign(f - y)", "0"),
    ("quantile", "(f > y) - alpha", "0"),
    ("expectile", "2*abs(alpha - (f > y))*r", "2*abs(alpha - (f > y))"),
    ("huber", "clip(f - y, -delta, delta)", "r <= delta"),
    ("adaptive_huber", "clip(f - y, -delta, delta)", "r <= delta"),
    ("pseudo_huber", "(f - y)/sqrt(1 + ((f - y)/delta)^2)", "(1 + ((f - y)/delta)^2)^-1.5"),
    ("log_cosh", "tanh(f - y)", "1/cosh(f - y)^2"),
    ("fair", "(f - y)/(1 + z)", "1/(1 + z)^2"),
    ("cauchy", "c^2*(f - y)/(c^2 + (f - y)^2)", "c^2*(c^2 - (f - y)^2)/(c^2 + (f - y)^2)^2"),
    ("tukey", "(z < 1)*(f - y)*(1 - z)^2", "(z < 1)*(1 - z)*(1 - 5*z)"),
    ("asymmetric_squared", "where(f < y, under, over)*(f - y)", "where(f < y, under, over)"),
    ("mape", "sign(f - y)/abs(y)", "0"),
    (
        "smape",
        "(sign(f - y) - abs(f - y)*sign(f)/(2*size))/size",
        "(abs(f - y)/(2*size) - sign(f - y)*sign(f))/size^2",
    ),
    ("squared_log", "log((1 + f)/(1 + y))/(1 + f)", "(1 - log((1 + f)/(1 + y)))/(1 + f)^2"),
    ("poisson", "mu - y", "mu"),
    ("gamma", "1 - y/mu", "y/mu"),
    ("tweedie", "mu^b - y*mu^a", "b*mu^b - a*y*mu^a"),
    ("multi_squared", "f - y", "1"),
    ("multi_quantile", "(f > y) - alpha", "0"),
    ("logistic", "predict - y", "predict*(1 - predict)"),
    (
        "focal",
        "(2*y - 1)*(1 - pt)^gamma*(gamma*pt*log(pt) + pt - 1)",
        "pt*(1 - pt)^gamma*((1 - pt)*(gamma*log(pt) + 2*gamma + 1) - gamma^2*pt*log(pt))",
    ),
    ("hinge", "(1 - 2*y)*(margin < 1)", "0"),
    ("exponential", "(1 - 2*y)*exp(-margin)", "exp(-margin)"),
    ("softmax", "predict - one_hot(y)", "predict*(1 - predict)"),
    (
        "ordinal",
        "1 - sigmoid(upper[y] - f) - sigmoid(lower[y] - f)",
        "p = sigmoid([upper[y], lower[y]] - f); total(p*(1 - p))",
    ),
    ("multi_logistic", "predict - y", "predict*(1 - predict)"),
    ("normal", "z = (y - mu)/sigma; [-z/sigma, 1 - z^2]", "[1, 2*(y - mu)^2]/sigma^2"),
    (
        "student_t",
        "r = y - mu; d = nu*sigma^2 + r^2; [-(nu + 1)*r/d, 1 - (nu + 1)*r^2/d]",
        "r = y - mu; s = nu*sigma^2; (nu + 1)*[s - r^2, 2*s*r^2]/(s + r^2)^2",
    ),
    ("negative_binomial", "theta*(mu - y)/(theta + mu)", "theta*mu*(theta + y)/(theta + mu)^2"),
    (
        "zero_inflated_poisson",
        "q = sigmoid(f[1] + rate); where(y == 0, [rate*(1 - q), zero - q], [rate - y, zero])",
        "q = sigmoid(f[1] + rate); [where(y == 0, rate*(1 - q)*(1 - rate*q), rate), zero*(1 - zero) - (y == 0)*q*(1 - q)]",
    ),
    (
        "zero_inflated_lognormal",
        "z = (log(y) - mu)/sigma; where(y == 0, [0, 0, zero - 1], [-z/sigma, 1 - z^2, zero])",
        "z = (log(y) - mu)/sigma; concat(where(y == 0, 0, [1/sigma^2, 2*z^2]), zero*(1 - zero))",
    ),
    (
        "aft",
        "p = where(a > 0, normal_cdf(-a) - normal_cdf(-b), normal_cdf(b) - normal_cdf(a))
         where(y[0] == y[1], -a, (normal_pdf(b) - normal_pdf(a))/p)/sigma",
        "p = where(a > 0, normal_cdf(-a) - normal_cdf(-b), normal_cdf(b) - normal_cdf(a))
         d = normal_pdf([b, a])/p
         where(y[0] == y[1], 1, (d[0] - d[1])^2 + scale(d[0], b) - scale(d[1], a))/sigma^2",
    ),
    (
        "cox",
        "hazard*sum(event/at_risk, at_least=-y) - event",
        "hazard*sum(event/at_risk, at_least=-y) - hazard^2*sum(event/at_risk^2, at_least=-y)",
    ),
    (
        "cox_efron",
        "k = (rank(-event, by=y) - 1)/ties; a = where(event, 1/(at_risk - k*ties*step), 0)
         hazard*(sum(a, at_least=-y) - event*sum(scale(a, k), by=y)) - event",
        "k = (rank(-event, by=y) - 1)/ties; a = where(event, 1/(at_risk - k*ties*step), 0)
         first = sum(a, at_least=-y) - event*sum(scale(a, k), by=y)
         hazard*first - hazard^2*(sum(a^2, at_least=-y) - event*sum(scale(a^2, k*(2 - k)), by=y))",
    ),
    (
        "cox_entry",
        "a = event/at_risk; hazard*(a + pairs(where(entry < other(y) and other(y) <= y, other(a), 0))) - event",
        "a = event/at_risk; share = hazard*other(a)
         hazard*a*(1 - hazard*a) + pairs(where(entry < other(y) and other(y) <= y, share*(1 - share), 0))",
    ),
    (
        "cox_efron_entry",
        "k = (rank(-event, by=y) - 1)/ties; a = where(event, 1/(at_risk - k*ties*step), 0)
         share = hazard*other(a)*(1 - (event and y == other(y))*where(other(event), other(k), 0))
         hazard*scale(a, 1 - k) + pairs(where(entry < other(y) and other(y) <= y, share, 0)) - event",
        "k = (rank(-event, by=y) - 1)/ties; a = where(event, 1/(at_risk - k*ties*step), 0)
         share = hazard*other(a)*(1 - (event and y == other(y))*where(other(event), other(k), 0))
         own = hazard*scale(a, 1 - k)
         own*(1 - own) + pairs(where(entry < other(y) and other(y) <= y, share*(1 - share), 0))",
    ),
    (
        "pairwise",
        "s = sign(y - other(y)); pairs(-s*sigmoid(s*(other(f) - f)), by=group)",
        "p = sigmoid(other(f) - f); pairs((y != other(y))*p*(1 - p), by=group)",
    ),
    (
        "lambdarank",
        "pairs(where(y == other(y), 0, -change*sigmoid(sign(change)*(other(f) - f))), by=group)",
        "p = sigmoid(other(f) - f); pairs(where(y == other(y), 0, abs(change)*p*(1 - p)), by=group)",
    ),
];

#[test]
fn derived_equals_analytic_for_every_loss() {
    assert!(ANALYTIC.iter().map(|it| it.0).eq(catalogue::names()));
    for (loss, gradient, hessian) in ANALYTIC {
        assert_exact(loss, &check(loss, gradient, hessian));
    }
}

#[test]
fn derived_equals_analytic_for_survival_with_one_label() {
    let hazard = "h = normal_hazard(-z); ";
    let report = checker("aft").labels(1).formulas(
        &format!("{hazard}-where(event, z, h)/sigma"),
        Some(&format!("{hazard}where(event, 1, h*normal_hazard_excess(-z))/sigma^2")),
    );
    assert_exact("aft", &report.unwrap());
}

/// `formula` with its last statement in place of `{}` in `mutation`.
fn mutated(formula: &str, mutation: &str) -> String {
    let (definitions, last) = formula.split_at(formula.rfind([';', '\n']).map_or(0, |at| at + 1));
    format!("{definitions}{}", mutation.replace("{}", &format!("({last})")))
}

#[test]
fn every_corruption_is_caught() {
    let mutations = [
        "-{}",
        "{}*1.0001",
        "{}*0.9999",
        "{}*where(f > 1, 1.0001, 1)",
        "{} - 0.001",
        "{}*(1 - 0.01*tanh(f))",
    ];
    for (loss, gradient, hessian) in ANALYTIC {
        let checker = checker(loss).keep_parameters();
        for mutation in mutations {
            let report =
                checker.formulas(&mutated(gradient, mutation), Some(&mutated(hessian, mutation))).unwrap();
            assert_eq!(report.gradient.verdict, Verdict::Wrong, "{loss}: {mutation}\n{report}");
            // A multiple of 0 is still 0.
            let harmless = hessian == "0" && mutation != "{} - 0.001";
            let expected = if harmless { Verdict::Exact } else { Verdict::Wrong };
            assert_eq!(report.hessian.as_ref().unwrap().verdict, expected, "{loss}: {mutation}\n{report}");
        }
    }
}

#[test]
fn printed_derivatives_parse_back_and_are_exact() {
    for name in catalogue::names() {
        let loss = Loss::new(name).unwrap();
        let shape = loss.example_shape(None, None);
        let (outputs, statements) =
            (loss.program(shape).unwrap().outputs(), derive(&loss, shape).unwrap().join("\n"));
        let result = |name: &dyn Fn(usize) -> String, single: &str| match outputs {
            1 => format!("{statements}\n{single}"),
            _ => format!("{statements}\n[{}]", (0..outputs).map(name).collect::<Vec<_>>().join(", ")),
        };
        let gradient = result(&|k| format!("gradient_{k}"), "gradient");
        let hessian = result(&|k| format!("hessian_{k}_{k}"), "hessian");
        let report = checker(name).keep_parameters().formulas(&gradient, Some(&hessian));
        assert_exact(name, &report.unwrap_or_else(|error| panic!("{name}: {error}")));
    }
}
