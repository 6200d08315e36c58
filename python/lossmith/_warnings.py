"""What a fit or a prediction tells its user."""

import sys
import warnings


class FitWarning(UserWarning):
    """A fit ended in a state that its user must know of. The message names the cause and the remedy."""

    __module__ = "lossmith"


class UnseenLevelsWarning(UserWarning):
    """Many rows have a level that training never saw, and are predicted as if the value were missing."""

    __module__ = "lossmith"


def warn_user(message: str, category: type[Warning] = UserWarning) -> None:
    """Warns at the nearest line outside this package, however deep within it the cause was found."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("lossmith."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def warn_caller(messages: list[str]) -> None:
    """Warns whoever called the function that calls this."""
    for message in messages:
        warnings.warn(message, FitWarning, stacklevel=3)
