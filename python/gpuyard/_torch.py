"""Keeps PyTorch within a fraction: by its variable from 2.10 on, and by a call on any version."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any

VARIABLE = "PYTORCH_ALLOC_CONF"
# If this older name is set at all, PyTorch reads it in place of that. Versions before 2.10 fail on a limit in it.
OLDER_VARIABLE = "PYTORCH_CUDA_ALLOC_CONF"
LIMIT_KEY = "per_process_memory_fraction:"


def _pieces(options: str) -> list[str]:
    return [piece for piece in "".join(options.split()).split(",") if piece]


def _share_in(piece: str) -> float | None:
    try:
        return float(piece[len(LIMIT_KEY) :]) if piece.startswith(LIMIT_KEY) else None
    except ValueError:
        return None


def _is_too_old_for_the_variable() -> bool:
    from importlib import metadata

    try:
        return [int(number) for number in metadata.version("torch").split(".")[:2]] < [2, 10]
    except (metadata.PackageNotFoundError, ValueError):
        return False


def variable_changes(earlier: dict[str, str], limit: str | None) -> tuple[dict[str, str | None], dict[str, str]]:
    """Puts one limit in the place of another among the user's options. A lower limit of the user's own stays.

    It also gives the record of that, which is the next call's `earlier`: the limit, and the options that it has moved.
    """
    if VARIABLE not in earlier and limit is None:
        return {}, {}
    added = _pieces(f"{earlier.get(VARIABLE, '')},{earlier.get(OLDER_VARIABLE, '')}")
    pieces = [piece for piece in _pieces(os.environ.get(VARIABLE, "")) if piece not in added]
    older = os.environ.get(OLDER_VARIABLE, earlier.get(OLDER_VARIABLE))
    record = {}
    if limit is not None:
        if older is not None and not _is_too_old_for_the_variable():
            pieces = [piece for piece in pieces if piece not in _pieces(older)] + _pieces(older)
            record[OLDER_VARIABLE], older = ",".join(_pieces(older)), None
        pieces = [piece for piece in pieces if (_share_in(piece) or 0) <= (_share_in(limit) or 1)]
        if all(_share_in(piece) is None for piece in pieces):
            pieces.append(limit)
        record[VARIABLE] = limit
    return {OLDER_VARIABLE: older, VARIABLE: ",".join(pieces) or None}, record


def take_up(record: dict[str, str]) -> None:
    """Limits this process as the record says. Only here is it certain whether its PyTorch finds the moved options."""
    if OLDER_VARIABLE in record and _is_too_old_for_the_variable():
        os.environ.setdefault(OLDER_VARIABLE, record[OLDER_VARIABLE])
    _LIMITER.follow(record.get(VARIABLE))


class Limiter:
    """Calls PyTorch once it starts CUDA, and so neither imports the one nor starts the other.

    The variable is not enough: older versions pass it over, newer ones may have read it already, and a script may set
    the older one. Until PyTorch is imported, this waits among the finders of modules.
    """

    def __init__(self) -> None:
        self._share: float | None = None
        self._has_limited = False

    def follow(self, limit: str | None) -> None:
        own = [_share_in(piece) for piece in _pieces(os.environ.get(VARIABLE, ""))]
        self._share = min(filter(None, [_share_in(limit), *own]), default=None) if limit else None
        if self._share is None and not self._has_limited:
            return
        if hasattr(sys.modules.get("torch.cuda"), "_lazy_call"):
            sys.modules["torch.cuda"]._lazy_call(self._limit)
        elif self not in sys.meta_path:
            sys.meta_path.insert(0, self)

    def find_spec(self, name: str, _path: object = None, _target: object = None) -> ModuleSpec | None:
        if name != "torch.cuda":
            return None
        from importlib.util import find_spec

        sys.meta_path.remove(self)
        spec = find_spec(name)
        loader: Any = spec and spec.loader
        if loader is None:
            return spec
        execute = loader.exec_module

        def execute_and_limit(module: Any) -> None:
            execute(module)
            if module.__name__ == name:
                module._lazy_call(self._limit)

        loader.exec_module = execute_and_limit
        return spec

    def _limit(self) -> None:
        if self._share is None and not self._has_limited:
            return
        self._has_limited = self._share is not None
        cuda = sys.modules["torch.cuda"]
        devices = range(cuda.device_count())
        # Older versions make a context on each GPU that they limit, so a rank keeps to its own.
        rank = os.environ.get("LOCAL_RANK", "")
        try:
            for device in [int(rank)] if rank.isdecimal() and int(rank) in devices else devices:
                with cuda.device(device):
                    cuda.set_per_process_memory_fraction(self._share or 1.0, device)
        except (AttributeError, RuntimeError) as error:
            # It would otherwise end the program's first use of CUDA.
            print(f"gpuyard: PyTorch cannot be kept to its fraction: {error}", file=sys.stderr)


_LIMITER = Limiter()
