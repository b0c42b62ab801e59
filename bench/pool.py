"""Times `remote devices` on 100 hosts against bare `ssh HOST true` at the same fan-out."""

import argparse
import statistics
import sys
import time
from pathlib import Path

# The tests' hosts, from a folder that goes before this one, since both have a `pool`.
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/e2e"))
harness, fixtures = __import__("harness"), __import__("pool")

BUDGET = 1.5
SERVERS = 4
# In a session of its own like ours, since the scheduler can share out the cores by session.
BARE = ["setsid", "-w", "ssh", "{}", "true"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=100)
    parser.add_argument("--fan-out", type=int, default=32)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    pool = fixtures.Pool(harness.BUILD / "bin")
    try:
        for server in range(SERVERS):
            pool.alias(f"rack{server}-*", f"Port {pool.add(f'rack{server}', '8x80GiB').port}")
        names = [f"rack{number % SERVERS}-{number}" for number in range(options.hosts)]
        bare: list[float] = []
        ours: list[float] = []
        for _ in range(options.rounds):
            start = time.monotonic()
            pool.laptop.call("xargs", "-P", options.fan_out, "-I{}", *BARE, feed="\n".join(names))
            middle = time.monotonic()
            pool.remote("-e", "-t", "60", "--fan-out", options.fan_out, "devices", hosts=",".join(names))
            bare.append(middle - start)
            ours.append(time.monotonic() - middle)
    finally:
        pool.clean_up()
    ratios = sorted(one / other for one, other in zip(ours, bare, strict=True))
    print(f"{options.hosts} hosts, {options.fan_out} at once, medians of {options.rounds} alternating rounds")
    print(f"ssh HOST true {statistics.median(bare):.2f} s, remote devices {statistics.median(ours):.2f} s")
    print(f"ratio {statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f}), budget {BUDGET}")


if __name__ == "__main__":
    main()
