//! The losses whose derivatives are corrupted, with the labels that each is meant for.

use crate::catalogue::ANALYTIC;

#[derive(Clone, Copy)]
pub enum Labels {
    Real,
    Positive,
    /// Positive, or often 0.
    Amount,
    Binary,
    Sign,
    /// From 0 to 1, and often at either end.
    Fraction,
    /// Strictly between 0 and 1.
    Proportion,
    Class,
    /// A lower and an upper bound.
    Interval,
}

pub struct Case {
    pub loss: &'static str,
    pub labels: Labels,
    /// The gradient and the Hessian, worked out on paper.
    pub derivatives: [&'static str; 2],
}

/// Losses from beyond the catalogue. Most declare no domain, as people's own seldom do.
const OTHERS: [(Labels, &str, &str, &str); 24] = {
    use Labels::*;
    [
        // Barron's general robust loss.
        (
            Real,
            "alpha = 1; r = f - y
             where(alpha == 2, r^2/2, where(alpha == 0, log1p(r^2/2), abs(alpha - 2)/alpha*((r^2/abs(alpha - 2) + 1)^(alpha/2) - 1)))",
            "where(alpha == 2, r, where(alpha == 0, 2*r/(r^2 + 2), r*(r^2/abs(alpha - 2) + 1)^(alpha/2 - 1)))",
            "b = abs(alpha - 2); u = r^2/b + 1
             where(alpha == 2, 1, where(alpha == 0, 2*(2 - r^2)/(r^2 + 2)^2, u^(alpha/2 - 2)*(u + (alpha - 2)*r^2/b)))",
        ),
        // Tweedie's, with Poisson's and the gamma as cases.
        (
            Positive,
            "p = 1.5; mu = exp(f); where(p == 1, mu - y*f, where(p == 2, y/mu + f, mu^(2 - p)/(2 - p) - y*mu^(1 - p)/(1 - p)))",
            "where(p == 1, mu - y, mu^(1 - p)*(mu - y))",
            "where(p == 2, y/mu, (2 - p)*mu^(2 - p) + (p - 1)*y*mu^(1 - p))",
        ),
        (Real, "a = 0.5; r = f - y; exp(a*r) - a*r - 1", "a*expm1(a*r)", "a^2*exp(a*r)"),
        (Real, "c = 2; r = f - y; 1 - exp(-(r/c)^2)", "2*r/c^2*exp(-(r/c)^2)", "(2/c^2 - 4*r^2/c^4)*exp(-(r/c)^2)"),
        (Real, "late = 8; where(f < y, late*(y - f), (f - y)^2)", "where(f < y, -late, 2*(f - y))", "2*(f >= y)"),
        (Real, "e = 0.5; r = f - y; max(abs(r) - e, 0)^2", "2*sign(r)*max(abs(r) - e, 0)", "2*(abs(r) > e)"),
        (
            Real,
            "r = f - y; interp(r, [-5, 0, 1, 5], [10, 0, 3, 4])",
            "where(r < -5 or r > 5, 0, where(r < 0, -2, where(r < 1, 3, 0.25)))",
            "0",
        ),
        (
            Real,
            "r = f - y; w*r^2 + (1 - w)*log(cosh(r))",
            "2*w*r + (1 - w)*tanh(r)",
            "2*w + (1 - w)/cosh(r)^2",
        ),
        (
            Real,
            "r = f - y; where(age > 65, 3, 1)*where(sex == 'Female', 2, 1)*r^2/2",
            "where(age > 65, 3, 1)*(1 + (sex == 'Female'))*r",
            "(1 + 2*(age > 65))*where(sex != 'Female', 1, 2)",
        ),
        (Positive, "(1 - exp(f)/y)^2", "q = exp(f)/y; 2*q*(q - 1)", "q = exp(f)/y; 2*q*(2*q - 1)"),
        (Positive, "mu = exp(f); (y - mu)^2/(2*y*mu^2)", "(mu - y)/mu^2", "(2*y - mu)/mu^2"),
        (Amount, "domain = y >= 0; mu = exposure*exp(f); mu - y*log(mu)", "exposure*exp(f) - y", "exposure*exp(f)"),
        (
            Positive,
            "k = 1.5; z = k*(log(y) - f); exp(z) - event*z",
            "k*(event - exp(z))",
            "k^2*exp(z)",
        ),
        (
            Fraction,
            "up = 3; p = sigmoid(f); -up*y*log(p) - (1 - y)*log(1 - p)",
            "(1 - y)*p - up*y*(1 - p)",
            "(up*y + 1 - y)*p*(1 - p)",
        ),
        (
            Fraction,
            "domain = 0 <= y <= 1; p = sigmoid(f); (p - y)^2",
            "2*(p - y)*p*(1 - p)",
            "2*p*(1 - p)*(p*(1 - p) + (p - y)*(1 - 2*p))",
        ),
        (
            Binary,
            "s = 2*y - 1; -log(normal_cdf(s*f))",
            "-s*normal_pdf(f)/normal_cdf(s*f)",
            "h = normal_pdf(f)/normal_cdf(s*f); h*(h + s*f)",
        ),
        (Sign, "m = y*f; where(m < -1, -4*m, max(1 - m, 0)^2)", "-y*where(m < -1, 4, 2*max(1 - m, 0))", "2*(abs(m) < 1)"),
        // A beta likelihood.
        (
            Proportion,
            "phi = 5; m = sigmoid(f); a = m*phi; b = (1 - m)*phi; lgamma(a) + lgamma(b) - (a - 1)*log(y) - (b - 1)*log(1 - y)",
            "phi*m*(1 - m)*(digamma(a) - digamma(b) - log(y/(1 - y)))",
            "v = phi*m*(1 - m); v^2*(trigamma(a) + trigamma(b)) + v*(1 - 2*m)*(digamma(a) - digamma(b) - logit(y))",
        ),
        (Proportion, "(f - logit(y))^2", "2*(f - log(y) + log(1 - y))", "2"),
        // A von Mises likelihood.
        (
            Real,
            "k = exp(f[1]); d = f[0] - y; log(i0(k)) - k*cos(d)",
            "k*[sin(d), i1e(k)/i0e(k) - cos(d)]",
            "a = i1e(k)/i0e(k); k*[cos(d), k*(1 - a^2) - cos(d)]",
        ),
        (
            Real,
            "b = exp(f[1]); r = f[0] - y; abs(r)/b + f[1]",
            "[sign(r)/b, 1 - abs(r)/b]",
            "[0, abs(r)/b]",
        ),
        (
            Class,
            "e = 0.1; t = (1 - e)*one_hot(y) + e/classes(); -total(t*log_softmax(f))",
            "softmax(f) - (1 - e)*one_hot(y) - e/3",
            "p = softmax(f); p - p^2",
        ),
        (
            Real,
            "k = 2; gap = mean(f - y, by=group); (f - y)^2/2 + k*gap^2",
            "f - y + 2*k*gap",
            "1 + 2*k/sum(1, by=group)",
        ),
        (
            Real,
            "domain = 0 <= w <= 1; r = f - y; where(abs(r) < 4, r^2/2, 4*abs(r) - 8) + mean((1 - w)*f)^2",
            "clip(r, -4, 4) + 2*(1 - w)*mean((1 - w)*f)",
            "(abs(r) < 4) + 2*(1 - w)^2/sum(1)",
        ),
    ]
};

/// Every catalogue loss, and the others.
pub fn cases() -> impl Iterator<Item = Case> {
    let labels = |name| match name {
        "gamma" | "cox" | "cox_efron" | "cox_entry" | "cox_efron_entry" => Labels::Positive,
        "squared_log" | "poisson" | "tweedie" | "negative_binomial" => Labels::Amount,
        "zero_inflated_poisson" | "zero_inflated_lognormal" => Labels::Amount,
        "logistic" | "multi_logistic" => Labels::Fraction,
        "focal" | "hinge" | "exponential" => Labels::Binary,
        "softmax" | "ordinal" | "pairwise" | "lambdarank" => Labels::Class,
        "aft" => Labels::Interval,
        _ => Labels::Real,
    };
    let catalogue = ANALYTIC.map(|(name, gradient, hessian)| (labels(name), name, gradient, hessian));
    (catalogue.into_iter().chain(OTHERS)).map(|(labels, loss, gradient, hessian)| Case {
        loss,
        labels,
        derivatives: [gradient, hessian],
    })
}
