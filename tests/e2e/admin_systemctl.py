#!/usr/bin/python3
"""Stands for `systemctl` inside a Host's namespaces: it runs the commands of the real units, without confining them."""

import contextlib
import os
import pwd
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

RECORDS = Path("/run/units")
READY = ("pages at", "Server is ready")


class Unit:
    def __init__(self, name):
        text = Path(f"/lib/systemd/system/{name}.service").read_text().replace("\\\n", " ")
        self.settings = dict(line.split("=", 1) for line in text.splitlines() if "=" in line and line[0] != "#")
        self.account = pwd.getpwnam(self.settings.get("User", "root"))
        self.pid_file = Path(self.settings.get("PIDFile", RECORDS / f"{name}.pid"))
        self.log = RECORDS / f"{name}.log"

    def running_pid(self):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            pid = int(self.pid_file.read_text())
            if Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z":
                return pid
        return None

    def run(self, key, **streams):
        variables = f"{self.settings.get('Environment', '')}\n. {self.settings.get('EnvironmentFile', '/dev/null')}"
        return subprocess.Popen(
            ["sh", "-c", f"{variables}\nexec {self.settings[key]}"],
            env={"PATH": os.environ["PATH"], "MAINPID": str(self.running_pid())},
            cwd="/",
            user=self.account.pw_uid,
            group=self.account.pw_gid,
            extra_groups=[],
            start_new_session=True,
            stdin=subprocess.DEVNULL,
            **streams,
        )

    def start(self):
        if self.running_pid():
            return
        for key, parent in ("RuntimeDirectory", "/run"), ("StateDirectory", "/var/lib"):
            if key in self.settings:
                Path(parent, self.settings[key]).mkdir(exist_ok=True)
                shutil.chown(Path(parent, self.settings[key]), self.account.pw_uid)
        with self.log.open("w") as log:
            process = self.run("ExecStart", stdout=log, stderr=log)
        if self.settings.get("Type") == "forking":
            has_failed = process.wait() != 0
        else:
            self.pid_file.write_text(str(process.pid))
            while process.poll() is None and not any(words in self.log.read_text() for words in READY):
                time.sleep(0.02)
            has_failed = process.poll() is not None
        if has_failed:
            sys.exit(self.log.read_text())

    def stop(self):
        if pid := self.running_pid():
            os.kill(pid, signal.SIGTERM)
        while self.running_pid():
            time.sleep(0.02)
        self.pid_file.unlink(missing_ok=True)

    def restart(self):
        self.stop()
        self.start()

    def try_restart(self):
        if self.running_pid():
            self.restart()

    def reload(self):
        if not self.running_pid() or self.run("ExecReload").wait() != 0:
            sys.exit("the reload failed")


def main(verb, *names):
    if verb in ("enable", "disable"):
        assert names[0] == "--now"
        verb, names = "start" if verb == "enable" else "stop", names[1:]
    RECORDS.mkdir(exist_ok=True)
    for name in names:
        # A unit whose account was never made cannot be running.
        if verb == "try-restart" and not (RECORDS / f"{name}.pid").exists():
            continue
        getattr(Unit(name), verb.replace("-", "_"))()


if __name__ == "__main__":
    main(*sys.argv[1:])
