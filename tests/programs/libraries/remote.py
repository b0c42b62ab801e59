"""Stands for the client of a distant server, such as an object store or an experiment tracker."""

from __future__ import annotations

import contextlib
import random
import socket


def request(seconds: float) -> None:
    """Waits on a socket for about that long."""
    near, far = socket.socketpair()
    with near, far, contextlib.suppress(TimeoutError):
        near.settimeout(seconds * random.uniform(0.7, 1.3))
        near.recv(1)
