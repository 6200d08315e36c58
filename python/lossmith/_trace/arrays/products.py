"""Products of vectors and matrices, norms, and covariances."""

import math
import string
from functools import reduce
from operator import mul
from typing import Any

from .. import node
from ..errors import ShapeError, TraceError
from .axes import Rows
from .broadcast import call, unroll
from .reductions import extreme, mean, total
from .shapes import concatenate, expand_dims, flatten, stack, swap_axes, transpose, with_axes
from .traced import Traced, lift, size_of


def _contracted(a: Traced, b: Traced, axis: int) -> Traced:
    """The sum of products along one axis, counted from the end, which does not broadcast."""
    own, other = a.axes[axis], b.axes[axis]
    if (own == 1) != (other == 1):
        raise ShapeError(f"the shapes {a.axes} and {b.axes} cannot be multiplied")
    products = a * b
    summed = total(products, products.ndim + axis)
    return summed > 0 if products.kind == "b" else summed


def matmul(left: Any, right: Any) -> Traced:
    a, b = lift(left), lift(right)
    if not a.ndim or not b.ndim:
        raise ShapeError("`@` needs vectors or matrices, not single numbers")
    if b.ndim == 1:
        return _contracted(a, b if a.ndim == 1 else expand_dims(b, 0), -1)
    if a.ndim == 1:
        return _contracted(expand_dims(a, -1), b, -2)
    return _contracted(expand_dims(a, -1), expand_dims(b, -3), -2)


def dot(left: Any, right: Any) -> Traced:
    a, b = lift(left), lift(right)
    if b.ndim > 2 and a.ndim > 1:
        raise TraceError("`dot` cannot be traced with more than two axes: write `@` or `np.einsum`")
    return matmul(a, b) if a.ndim and b.ndim else a * b


def inner(left: Any, right: Any) -> Traced:
    b = lift(right)
    return dot(left, swap_axes(b, -1, -2) if b.ndim > 1 else b)


def outer(left: Any, right: Any) -> Traced:
    return expand_dims(flatten(left), 1) * expand_dims(flatten(right), 0)


def einsum(subscripts: str, *operands: Any, optimize: Any = None) -> Traced:
    arrays = list(map(lift, operands))
    given, arrow, result = subscripts.replace(" ", "").partition("->")
    spare = "".join(letter for letter in string.ascii_letters if letter not in subscripts)
    pairs = list(zip(given.split(","), arrays, strict=True))
    leading = [x.ndim - len(term) + 3 if "..." in term else 0 for term, x in pairs]
    terms = [
        term.replace("...", spare[:count][::-1]) for (term, _), count in zip(pairs, leading, strict=True)
    ]
    once = sorted(letter for letter in set(given) if letter.isalpha() and given.count(letter) == 1)
    result = (result if arrow else "..." + "".join(once)).replace("...", spare[: max(leading)][::-1])
    letters = list(dict.fromkeys(result + "".join(terms)))

    def aligned(term: str, x: Traced) -> Traced:
        if len(term) != x.ndim:
            raise ShapeError(f"the subscripts `{term}` do not fit an array of shape {x.axes}")
        if len(set(term)) < len(term):
            raise TraceError("`einsum` cannot be traced with a repeated subscript: write `np.diagonal`")
        x = transpose(x, [term.index(letter) for letter in letters if letter in term])
        return expand_dims(x, [at for at, letter in enumerate(letters) if letter not in term])

    return total(reduce(mul, map(aligned, terms, arrays)), tuple(range(len(result), len(letters))))


def diagonal(value: Any) -> Traced:
    x = lift(value)
    if x.axes == (Rows(), Rows()):
        return with_axes(x.map(node.diagonal), (Rows(),))
    x = unroll(x)
    if x.ndim != 2 or not all(isinstance(axis, int) for axis in x.axes):
        raise ShapeError(f"an array of shape {x.axes} has no diagonal")
    return Traced((min(x.cells.shape),), x.cells.diagonal().copy(), x.kind)


def norm(value: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Traced:
    """The norm of vectors. All elements of the axes that `axis` names make up one."""
    x = lift(value)
    power = 2.0 if ord is None or (isinstance(ord, str) and ord == "fro") else float(ord)
    if power == 2:
        return call("sqrt", total(x**2, axis, keepdims))
    if math.isinf(power):
        return extreme("max" if power > 0 else "min", abs(x), axis, keepdims)
    if power in (0, 1):
        return total(abs(x) if power else (x != 0) * 1.0, axis, keepdims)
    return total(abs(x) ** power, axis, keepdims) ** (1 / power)


def covariance(m: Any, y: Any = None, rowvar: bool = True, bias: bool = False, ddof: Any = None) -> Traced:
    def variables(value: Any) -> Traced:
        x = lift(value)
        return expand_dims(x, 0) if x.ndim == 1 else unroll(x if rowvar else transpose(x))

    x = variables(m) if y is None else concatenate([variables(m), variables(y)])
    if isinstance(x.axes[0], Rows):
        raise ShapeError("a covariance of each row with each other cannot be traced: pass `rowvar=False`")
    centred = x - mean(x, 1, True)
    rows = [stack([total(a * b) for b in centred]) for a in centred]
    matrix = stack(rows) / (size_of(x.axes[1]) - (int(not bias) if ddof is None else ddof))
    return matrix[0, 0] if len(rows) == 1 else matrix


def correlation(x: Any, y: Any = None, rowvar: bool = True) -> Traced:
    matrix = covariance(x, y, rowvar, bias=True)
    if not matrix.ndim:
        return matrix / matrix
    variances = diagonal(matrix)
    return matrix / call("sqrt", outer(variances, variances))
