"""Several hosts on loopback: each a real sshd with a home and a simulated daemon of its own."""

import contextlib
import os
import shlex
import socket
from pathlib import Path

from harness import Machine, eventually


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


def listening(port):
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


class Pool:
    """`laptop` is the machine that asks. Its `ssh` is the real one, told to read `config`."""

    def __init__(self, programs):
        self.programs = programs
        self.laptop = Machine(programs)
        self.hosts = {}
        folder = self.laptop.folder
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)
        for key in ("host-key", "id"):
            self.laptop.call("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
        (folder / "known").write_text(f"pool {(folder / 'host-key.pub').read_text()}")
        self.config = folder / "ssh-config"
        # Every name leads to loopback, so a name that no test has added meets a closed port.
        self.config.write_text(
            f"Host *\nHostName 127.0.0.1\nPort {free_port()}\nHostKeyAlias pool\nUserKnownHostsFile {folder}/known\n"
            f"IdentityFile {folder}/id\nIdentitiesOnly yes\nKexAlgorithms curve25519-sha256\n"
        )
        # ssh finds ~/.ssh by the account, not by HOME.
        (folder / "bin").mkdir()
        (folder / "bin/ssh").write_text(f'#!/bin/sh\nexec /usr/bin/ssh -F {self.config} "$@"\n')
        (folder / "bin/ssh").chmod(0o755)
        self.laptop.env["PATH"] = f"{folder}/bin:{self.laptop.env['PATH']}"

    def alias(self, name, *settings):
        """Adds lines of ssh's configuration for `name`, which win over earlier ones."""
        self.config.write_text("\n".join([f"Host {name}", *settings, self.config.read_text()]))

    def add(self, name, gpus="2x16GiB", shell="/bin/bash", env=None, config=None, sshd=()):
        """Starts a host, and gives its Machine, whose folder is its HOME. Without `gpus` it has no daemon.

        `env` changes the variables that a connection starts with, and `sshd` holds settings of the server.
        """
        host = self.hosts[name] = Machine(self.programs)
        host.port = free_port()
        # sshd starts the account's own shell, so that one hands over to the shell that this host is meant to have.
        variables = host.env | {"SHELL": shell} | (env or {})
        login = host.folder / "login"
        login.write_text(
            "".join(f"export {key}={shlex.quote(str(value))}\n" for key, value in variables.items())
            + "cd; command=$SSH_ORIGINAL_COMMAND; unset SSH_ORIGINAL_COMMAND SHLVL\n"
            + '[ "$command" ] || exec "$SHELL" -l\nexec "$SHELL" -c "$command"\n'
        )
        settings = [
            *sshd,
            f"ListenAddress=127.0.0.1:{host.port}",
            f"AuthorizedKeysFile={self.laptop.folder}/id.pub",
            f"SetEnv=HOME={host.folder}/none",
            f"ForceCommand=exec /bin/sh {login}",
            "StrictModes=no",
            "PidFile=none",
            "MaxStartups=200",
        ]
        server = ["/usr/sbin/sshd", "-D", "-f", "/dev/null", "-E", host.folder / "sshd.log"]
        host.sshd = host.start(*server, "-h", self.laptop.folder / "host-key", *(f"-o{line}" for line in settings))
        if gpus:
            host.start_daemon("--simulate", gpus, config=config)
        eventually(lambda: listening(host.port))
        self.alias(name, f"Port {host.port}")
        return host

    def remote(self, *words, hosts=None, **options):
        """Runs `gpuyard remote` on the laptop, for all hosts unless told which."""
        return self.laptop.gpuyard("remote", "-H", hosts or ",".join(self.hosts), *words, **options)

    def clean_up(self):
        for machine in (self.laptop, *self.hosts.values()):
            machine.clean_up()
