"""Healthy: its data is in memory, and it never waits for the GPU but when the queue is full."""

from __future__ import annotations

from common import fit_in_memory, pick


def main() -> None:
    fit_in_memory(pick(0.005, 0.030, 0.200))


if __name__ == "__main__":
    main()
