"""Failures that a user can act on. Each message is one line that names the cause."""


class DctnetError(Exception):
    """The base of every error that this package raises on purpose."""


class InputError(DctnetError, ValueError):
    """An image, calibration, bag or setting can't be used."""


class ModelError(DctnetError):
    """A model is missing, damaged or of another kind."""


class BackendError(DctnetError):
    """A back end can't start, or gave a result that can't be trusted."""


def one_line(error: Exception | str) -> str:
    """Another library's message, fit to stand in one of ours."""
    return " ".join(str(error).split())
