"""Gradient boosting on any loss that you can write as a value."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import ops
from ._core import __version__
from ._trace import TraceError
from ._warnings import FitWarning, UnseenLevelsWarning
from .callbacks import Checkpoint, OptunaPruning, Round
from .checking import Finding, Report, assert_exact, check
from .coefficients import Coefficients
from .diagnosis import Diagnosis, diagnose
from .effects import Effects
from .loss import Derivatives, Loss
from .metrics import Metric
from .validation import Validated, cv

if TYPE_CHECKING:
    from .estimators import LossmithClassifier, LossmithRegressor, load

__all__ = [
    "Checkpoint",
    "Coefficients",
    "Derivatives",
    "Diagnosis",
    "Effects",
    "Finding",
    "FitWarning",
    "Loss",
    "LossmithClassifier",
    "LossmithRegressor",
    "Metric",
    "OptunaPruning",
    "Report",
    "Round",
    "TraceError",
    "UnseenLevelsWarning",
    "Validated",
    "__version__",
    "assert_exact",
    "check",
    "cv",
    "diagnose",
    "load",
    "ops",
]

# These need scikit-learn, which `Loss` does not, and which takes a second to import.
_LAZY = {"LossmithClassifier": ".estimators", "LossmithRegressor": ".estimators", "load": ".estimators"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'lossmith' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
