"""Healthy: its store is slow, but enough workers wait for it side by side."""

from __future__ import annotations

from typing import Any

import remote
from common import Examples, example, fit, make_loader, pick


def fetch_object(index: int) -> Any:
    remote.request(pick(0.008, 0.020, 0.030))
    return example()


def main() -> None:
    fit(make_loader(Examples(fetch_object), workers=pick(4, 6, 4)), pick(0.030, 0.050, 0.100))


if __name__ == "__main__":
    main()
