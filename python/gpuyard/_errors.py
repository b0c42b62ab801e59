from __future__ import annotations


class Error(RuntimeError):
    """Its text is the daemon's explanation, and `code` its name for the kind of failure."""

    def __init__(self, message: str, code: str = "unavailable") -> None:
        super().__init__(message)
        self.code = code


class Refused(Error):
    """No GPU is free, or a quota forbids it. The text says who holds what."""


class Invalid(Error, ValueError):
    """A value cannot be read."""


class NotFound(Error):
    """There is no such job, or it has expired."""


class Unavailable(Error):
    """The daemon cannot be reached, or cannot serve just now."""


class CudaInitialised(Error):
    """CUDA has chosen this process's GPUs already, so nothing was booked."""


def error_for(code: str, message: str) -> Error:
    kinds = {"refused": Refused, "invalid": Invalid, "not-found": NotFound, "expired": NotFound, "forbidden": Error}
    return kinds.get(code, Unavailable)(message, code)
