"""What a fit tells its user."""

import warnings


class FitWarning(UserWarning):
    """A fit ended in a state that its user must know of. The message names the cause and the remedy."""

    __module__ = "lossmith"


def warn_caller(messages: list[str]) -> None:
    """Warns whoever called the function that calls this."""
    for message in messages:
        warnings.warn(message, FitWarning, stacklevel=3)
