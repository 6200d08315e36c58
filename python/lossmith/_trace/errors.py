"""Refusals, and the line of the user's code that they belong to."""

import linecache
import traceback
from collections.abc import Iterable
from types import FrameType

_LIBRARIES = {"lossmith", "numpy", "scipy", "sklearn", "jax", "torch", "functools", "contextlib"}


class TraceError(TypeError, ValueError):
    """A Python loss does something that cannot be written as a formula."""


class ShapeError(TraceError):
    """The function is not written for arrays of the shapes that it was given, so others are tried."""


def is_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _LIBRARIES


def _line(innermost_first: Iterable[tuple[FrameType, int]]) -> str:
    for frame, number in innermost_first:
        if not is_library(frame.f_globals.get("__name__")):
            code = frame.f_code
            source = linecache.getline(code.co_filename, number).strip()
            place = f'\n  File "{code.co_filename}", line {number}, in {code.co_name}'
            return f"{place}\n    {source}" if source else place
    return ""


def present_line() -> str:
    """The user's line that is running, to end a message with."""
    return _line(traceback.walk_stack(None))


def failed_line(error: BaseException) -> str:
    """The user's line that raised `error`, to end a message with."""
    return _line(reversed(list(traceback.walk_tb(error.__traceback__))))


def progress(error: BaseException) -> list[int]:
    """How far the user's code had come at each depth of calls, so that two errors compare."""
    found, step = [], error.__traceback__
    while step is not None:
        if not is_library(step.tb_frame.f_globals.get("__name__")):
            found.append(step.tb_lasti)
        step = step.tb_next
    return found


def unknown(name: str) -> TraceError:
    return TraceError(
        f"`{name}` cannot be traced. Write it with operators, `np.where`, `np.clip`, elementary functions "
        "such as `np.exp`, the common ones of `scipy.special`, or those of `lossmith.ops`"
    )
