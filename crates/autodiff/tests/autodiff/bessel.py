"""Writes bessel.csv: formulas with their value and first three derivatives, from mpmath at 120 digits."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from mpmath import besseli, cos, diff, exp, log, mp, mpf

mp.dps = 120

NEAR = [1e-9, 0.01, 0.7, 2.4, 7.5, 13.0, 19.9, 20.1, 45.0, 700.0, -0.3, -33.0]
FAR = [*NEAR, 1e4, 1e9, 1e15]
CASES: dict[str, tuple[Callable[[Any], Any], list[float]]] = {
    "i0(x)": (lambda x: besseli(0, x), NEAR),
    "i1(x)": (lambda x: besseli(1, x), NEAR),
    "i0e(x)": (lambda x: besseli(0, x) * exp(-abs(x)), FAR),
    "i1e(x)": (lambda x: besseli(1, x) * exp(-abs(x)), FAR),
    "log(i0(x))": (lambda x: log(besseli(0, x)), FAR),
    "i1(x)/i0(x)": (lambda x: besseli(1, x) / besseli(0, x), FAR),
    "k = exp(x); -log(exp(k*cos(1))/(2*pi*i0(k)))": (
        lambda x: log(2 * mp.pi * besseli(0, exp(x))) - exp(x) * cos(1),
        [-20.0, 0.0, 3.0, 8.0, 25.0],
    ),
    "log(i0e(exp(x)))": (lambda x: log(besseli(0, exp(x))) - exp(x), [-20.0, 0.0, 3.0, 8.0]),
}

lines = ["formula,x,value,first,second,third"]
for formula, (function, points) in CASES.items():
    for x in points:
        values = [float(diff(function, mpf(x), order, h=mpf(10) ** -25)) for order in range(4)]
        lines.append(",".join([formula, *map(repr, [x, *values])]))
Path(__file__).with_suffix(".csv").write_text("\n".join(lines) + "\n")
