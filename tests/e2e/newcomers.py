"""Users who have set nothing up, and the personal daemons that their commands start."""

import contextlib
import itertools
import os
import signal
import socket
import struct
import zlib
from pathlib import Path

from harness import eventually, is_running

# Tests that run side by side must not meet in /tmp/gpuyard-UID.
UNUSED_UIDS = itertools.count(70_000_000 + os.getpid() * 100)


class Newcomer:
    def __init__(self, machine, home, user=None):
        self.machine, self.home = machine, home
        self.user = user or (next(UNUSED_UIDS) if os.geteuid() == 0 else None)
        self.identity = {"user": self.user, "env": {"HOME": str(home)}}

    def gpuyard(self, *words, env=None, **options):
        return self.machine.gpuyard(*words, user=self.user, env=self.identity["env"] | (env or {}), **options)

    def configure(self, text):
        (self.home / ".config/gpuyard").mkdir(parents=True)
        (self.home / ".config/gpuyard/gpuyard.toml").write_text(text)

    def files(self):
        """Those in /tmp that belong to the state folders in this home."""
        folders = [*self.home.glob(".local/state/gpuyard/*"), *self.home.glob("*/gpuyard/*")]
        stems = [f"{zlib.crc32(bytes(folder)):08x}" for folder in folders]
        return [path for stem in stems for path in Path("/tmp").glob(f"gpuyard-{self.user or os.geteuid()}*/{stem}.*")]

    def daemons(self):
        pids = []
        for path in self.files():
            with socket.socket(socket.AF_UNIX) as client, contextlib.suppress(ConnectionRefusedError):
                client.connect(str(path))
                pids.append(struct.unpack("3i", client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0])
        return pids

    def stop_daemons(self, how=signal.SIGTERM):
        """Gives their number."""
        pids = self.daemons()
        for pid in pids:
            os.kill(pid, how)
        eventually(lambda: not any(map(is_running, pids)))
        return len(pids)

    def clean_up(self):
        self.stop_daemons()
        for path in self.files():
            path.unlink()
            with contextlib.suppress(OSError):
                path.parent.rmdir()
