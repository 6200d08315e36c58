"""Runs a Python function once on placeholders, and writes down what it computed as a formula."""

from .function import declare, trace
from .value import Traced, TraceError, call, lift

__all__ = ["TraceError", "Traced", "call", "declare", "lift", "trace"]
