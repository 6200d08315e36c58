"""Writes spellings.csv: textbook forms of common losses, differentiated by mpmath at 1,000 digits."""

import csv
import itertools
import re
from pathlib import Path

import mpmath as mp

mp.mp.dps = 1000
FROM_MPMATH = ["exp", "expm1", "log", "log1p", "sqrt", "cosh", "tanh", "erf", "erfc", "pi", "inf"]
FUNCTIONS = {
    **{name: getattr(mp, name) for name in FROM_MPMATH},
    "sigmoid": lambda x: 1 / (1 + mp.exp(-x)),
    "softplus": lambda x: mp.log1p(mp.exp(x)),
    "normal_cdf": mp.ncdf,
    "lgamma": mp.loggamma,
    "where": lambda condition, a, b: a if condition else b,
    "clip": lambda x, low, high: min(max(x, low), high),
    "xlogy": lambda x, y: x * mp.log(y) if x else 0,
    "number": lambda text: mp.mpf(float(text)),
}
WIDE, NORMAL, MODEST = [-800, -40, 0, 1.5, 40, 800], [-45, -9, 0, 9, 45], [-30, 0, 2, 30]
CLASSES, COUNTS = [0, 1], [0, 7]
CASES = [
    ("p = exp(f)/(1 + exp(f)); -(y*log(p) + (1 - y)*log(1 - p))", WIDE, [0, 0.25, 1]),
    ("p = (1 + exp(-f))^-1; -xlogy(y, p) - xlogy(1 - y, 1 - p)", WIDE, CLASSES),
    ("p = 1 - 1/(exp(f) + 1); -y*log(p) - (1 - y)*log1p(-p)", WIDE, CLASSES),
    ("p = (1 + tanh(f/2))/2; -log(where(y == 1, p, 1 - p))", WIDE, CLASSES),
    ("p = 0.5 + 0.5*tanh(f); -log(where(y == 1, p, 1 - p))", WIDE, CLASSES),
    ("p = sigmoid(f); -log(p^y*(1 - p)^(1 - y))", WIDE, CLASSES),
    ("p = sigmoid(f); -log(y*p + (1 - y)*(1 - p))", WIDE, CLASSES),
    ("p = clip(sigmoid(f), 2^-50, 1 - 2^-50); -y*log(p) - (1 - y)*log(1 - p)", [-40, 0, 30, 800], CLASSES),
    ("log(1 + exp(-(2*y - 1)*f))", WIDE, CLASSES),
    ("log(1 + 1/exp(f)) + (1 - y)*f", WIDE, CLASSES),
    ("f*(f > 0) - y*f + log(1 + exp(-abs(f)))", WIDE, CLASSES),
    ("where(f >= 0, f + log1p(exp(-f)), log1p(exp(f))) - y*f", WIDE, CLASSES),
    ("(f + abs(f))/2 - y*f + softplus(min(f, -f))", WIDE, CLASSES),
    ("-log(exp(y*f)/(exp(0) + exp(f)))", WIDE, CLASSES),
    ("a = exp(f); b = exp(-f); -log(where(y == 1, a, b)/(a + b))", WIDE, CLASSES),
    ("p = sigmoid(f); pt = y*p + (1 - y)*(1 - p); -(1 - pt)^2*log(pt)", WIDE, CLASSES),
    ("p = sigmoid(f); pt = y*p + (1 - y)*(1 - p); -(1 - pt)^0.5*log(pt)", WIDE, CLASSES),
    ("p = 1/(1 + exp(-f)); -0.25*y*(1 - p)^1.5*log(p) - 0.75*(1 - y)*p^1.5*log(1 - p)", WIDE, CLASSES),
    ("ce = log(1 + exp(f)) - y*f; (1 - exp(-ce))^2*ce", WIDE, CLASSES),
    ("(1/(1 + exp(-f)) - y)^2", WIDE, CLASSES),
    ("p = normal_cdf(f); -y*log(p) - (1 - y)*log(1 - p)", NORMAL, CLASSES),
    ("p = 0.5*(1 + erf(f/sqrt(2))); -y*log(p) - (1 - y)*log(1 - p)", NORMAL, CLASSES),
    ("p = 0.5 + erf(f/sqrt(2))/2; -log(where(y, p, 1 - p))", NORMAL, CLASSES),
    ("p = 1 - erfc(f/sqrt(2))/2; -log(where(y, p, 1 - p))", NORMAL, CLASSES),
    ("p = 1 - exp(-exp(f)); -y*log(p) - (1 - y)*log(1 - p)", [-800, -40, 0, 3, 6], CLASSES),
    ("r = f - y; log((exp(r) + exp(-r))/2)", WIDE, [0]),
    ("r = f - y; r + log(1 + exp(-2*r)) - log(2)", WIDE, [0]),
    ("9*log(cosh((f - y)/3))", [-1e4, 0, 1e-3, 1e4], [0]),
    ("mu = 2.5*exp(f); mu - y*log(mu)", [-800, 0, 40], COUNTS),
    ("mu = (y + 1)*exp(f); 2*(xlogy(y, y/mu) - (y - mu))", [-800, 0, 40], COUNTS),
    ("mu = exp(f); -log(mu^y*exp(-mu)/exp(lgamma(y + 1)))", [-800, 0, 40], COUNTS),
    ("mu = softplus(f); mu - y*log(mu)", WIDE, COUNTS),
    ("mu = log(1 + exp(f)); mu - y*log(mu)", WIDE, COUNTS),
    ("mu = y*exp(f); 2*(log(mu/y) + y/mu - 1)", [-400, 0, 400], [3]),
    ("mu = exp(f); 2*(-log(y/mu) + (y - mu)/mu)", [-400, 0, 40, 400, 800], [3]),
    ("mu = (y + 2)*exp(f); 2*(mu^0.7/0.7 - y*mu^-0.3/-0.3)", [-800, 0, 800], COUNTS),
    ("mu = exp(f); (y - mu)^2/(mu^2*y)", [-100, 0, 100], [3]),
    (
        "t = 1e12; mu = exp(f); lgamma(t) + lgamma(y + 1) - lgamma(y + t)"
        " - t*log(t/(t + mu)) - y*log(mu/(t + mu))",
        [-3, 2],
        COUNTS,
    ),
    (
        "t = exp(f); -(lgamma(y + t) - lgamma(y + 1) - lgamma(t) + t*log(t/(t + 3)) + y*log(3/(t + 3)))",
        MODEST,
        COUNTS,
    ),
    ("nu = exp(f); (nu + 1)/2*log1p(y^2/nu) + log(nu)/2 + lgamma(nu/2) - lgamma((nu + 1)/2)", MODEST, [2]),
    ("nu = 2 + exp(f); lgamma(0.5*(nu + 3)) - lgamma((nu + 1)/2)", MODEST, [0]),
    (
        "a = exp(f); b = exp(f + 1); lgamma(a) + lgamma(b) - lgamma(a + b)"
        " - lgamma(y + a) - lgamma(9 - y + b) + lgamma(9 + a + b)",
        MODEST,
        COUNTS,
    ),
    ("t = exp(f); lgamma(y + t) - lgamma(y + 1)", [-40, 2], COUNTS),
    ("t = 1e12; mu = exp(f); -t*(log(t) - log(t + mu)) - y*(log(mu) - log(t + mu))", [-3, 2], COUNTS),
    ("mu = exp(f); (y + 2)*log(1 + mu/2) - y*log(mu)", WIDE, COUNTS),
    ("mu = exp(f); (y + 2)*log(y + mu) - y*f", [-30, 0, 800], COUNTS),
    ("mu = exp(f); mu - y*f + log(1 - exp(-mu))", [-800, -40, 0, 30], [1]),
    ("mu = exp(f); log(exp(mu) - 1) - y*f", [-800, -40, 0, 30], [1]),
    ("p = sigmoid(f); -log(p + (1 - p)*exp(-y))", WIDE, [3, 900]),
    ("-log(exp(-(f - y)^2/2)/sqrt(2*pi))", WIDE, [1]),
    ("s = exp(f); -log(1/(s*sqrt(2*pi))*exp(-y^2/(2*s^2)))", [-100, 0, 800], [2]),
    ("s = exp(f); log(2*pi*s^2)/2 + y^2/(2*s^2)", [-100, 0, 800], [2]),
    ("-log(0.9*exp(-(f - y)^2/2) + 0.01*exp(-(f - y)^2/200))", WIDE, [1]),
    ("-log(1 - normal_cdf((y - f)/0.5))", [-20, 0, 20], [1]),
    ("-log(normal_cdf(y - f) - normal_cdf(1 - f))", NORMAL, [1.001, 3, mp.inf]),
    ("s = exp(f); -log(normal_cdf(y/s) - normal_cdf(1/s))", [-3, 0, 5], [3, mp.inf]),
    ("-log(normal_cdf(log(5) - f) - normal_cdf(log(y) - f))", NORMAL, [0, 2]),
    ("-log(sigmoid(y - f) - sigmoid(-1 - f))", WIDE, [1, mp.inf]),
    ("-log(1/(1 + exp(f - y)) - 1/(1 + exp(f + 1)))", WIDE, [1]),
    ("s = exp(f); -log(exp(-(1/s)^1.5) - exp(-(y/s)^1.5))", [-8, 0, 8], [2, mp.inf]),
    ("-log(exp(f - y)/(1 + exp(f - y))^2)", WIDE, [1]),
    ("1e20*log(1 + (f - y)^2)", [1e-10], [0]),
    ("1e10*(exp(f - y) - 1)", [1e-10], [0]),
    ("1e20*(sqrt(1 + (f - y)^2) - 1)", [1e-10], [0]),
    ("1e20*(1 - exp(-(f - y)^2))", [1e-10, 40], [0]),
    ("((f - y)^2)^1.5", [-2, 0], [0]),
    ("sqrt((f - y)*(f - y))^3", [-2, 0], [0]),
]


def evaluate(formula, f, y):
    code = re.sub(r"(?<![\w.])\d[\d.]*(e-?\d+)?", lambda m: f"number('{m[0]}')", formula.replace("^", "**"))
    *definitions, value = code.split("; ")
    names = {**FUNCTIONS, "f": f, "y": mp.mpf(y)}
    exec("\n".join(definitions), names)
    return eval(value, names)


with Path(__file__).with_suffix(".csv").open("w", newline="") as file:
    out = csv.writer(file, lineterminator="\n")
    out.writerow(["loss", "f", "y", "value", "gradient", "hessian"])
    step = mp.mpf(10) ** -30
    for formula, scores, labels in CASES:
        for f, y in itertools.product(scores, labels):
            below, at, above = (evaluate(formula, f + k * step, y) for k in (-1, 0, 1))
            results = at, (above - below) / (2 * step), (above - 2 * at + below) / step**2
            out.writerow([formula, *(float(number) for number in (f, y, *results))])
