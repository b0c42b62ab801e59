"""Plays a lab's generated weeks through the queue. docs/reference/booking.md explains the method."""

import subprocess

from stage import PROGRAMS

if __name__ == "__main__":
    subprocess.run([PROGRAMS.parent / "bench/lab_week"], check=True)
