"""Spends longer on imports than on training. The fix is a local, compiled copy of the library."""

from __future__ import annotations

import os

from common import fit_in_memory, options, pick

os.environ["MODEL_ZOO_SECONDS"] = str(0.3 if options.fixed else options.seconds * pick(1.2, 1.0, 1.5))
os.environ["MODEL_ZOO_LOOKUP_SECONDS"] = pick("0", "0", "0.1")

if options.variant == 1:
    import model_zoo  # noqa: F401


def build_model() -> None:
    import model_zoo  # noqa: F401


def load_plugins() -> None:
    __import__("model_zoo")


def main() -> None:
    pick(build_model, build_model, load_plugins)()
    fit_in_memory(pick(0.020, 0.050, 0.030))


if __name__ == "__main__":
    main()
