"""A real container engine, podman with runc, and a `docker` that reaches it as Docker's client reaches its daemon."""

import contextlib
import json
import shlex
import socketserver
import subprocess
import threading

from harness import PYTHON

# In namespaces of its own, so that every cgroup that it makes is beneath ours, and its CDI files are seen by it alone.
CONFINED = """
while read -r _ folder kind options _; do
    case $kind in cgroup*) umount "$folder" && mount -t "$kind" -o "$options" none "$folder" ;; esac
done <<END
$(cat /proc/self/mounts)
END
mount --rbind "$0/run" /run && mount --bind "$0/lib" /var/lib && exec "$@"
"""

# Whoever runs it, the container is root's and has another parent.
CLIENT = """#!{python}
import json, os, socket, sys
engine = socket.socket(socket.AF_UNIX)
engine.connect({socket!r})
engine.sendall(json.dumps([sys.argv[1:], dict(os.environ)]).encode() + b"\\n")
status, output = json.load(engine.makefile())
print(output, end="")
sys.exit(status)
"""


class Engine:
    """`image` is the words that name an image with this machine's programs in it."""

    def __init__(self, machine, gpus=2):
        self.machine = machine
        self.home = machine.folder / "engine"
        self.parent = machine.folder.name
        for folder in ("bin", "run/cdi", "lib", "image/usr", "image/etc"):
            (self.home / folder).mkdir(parents=True)
        for link in ("bin", "lib", "lib64"):
            (self.home / "image" / link).symlink_to(f"usr/{link}")
        self.image = ["--rootfs", str(self.home / "image")]
        # The simulator has no device files, so a GPU is handed over by a variable.
        devices = [{"name": str(n), "containerEdits": {"env": [f"CUDA_VISIBLE_DEVICES={n}"]}} for n in range(gpus)]
        (self.home / "run/cdi/nvidia.json").write_text(
            json.dumps({"cdiVersion": "0.5.0", "kind": "nvidia.com/gpu", "devices": devices})
        )
        simulation, programs = machine.state / "simulation", machine.programs
        settings = {
            "volumes": ["/usr:/usr:ro", f"{programs}:{programs}:ro", f"{simulation}:{simulation}"],
            "env": [f"PATH={programs}:/usr/bin", f"GPUYARD_SIMULATION={simulation}"],
            "default_ulimits": ["nofile=1024:1024", "nproc=1024:1024"],
            "netns": "none",
            "pids_limit": 0,
        }
        (self.home / "containers.conf").write_text(
            "\n".join(["[containers]", *(f"{key} = {json.dumps(value)}" for key, value in settings.items())])
            + '\n[engine]\nlock_type = "file"\nruntime = "runc"\ncgroup_manager = "cgroupfs"\nevents_logger = "none"\n'
        )
        self.confined = ["unshare", "--cgroup", "--mount", "sh", "-c", CONFINED, str(self.home)]
        podman = shlex.join([*self.confined, "/usr/bin/podman", "--storage-driver=vfs"])
        self._install(
            "podman",
            f"#!/bin/sh\nexport CONTAINERS_CONF={self.home}/containers.conf PATH=/usr/sbin:/usr/bin\n"
            f'if [ "$1" = run ]; then shift; set -- run --cgroup-parent=/{self.parent} "$@"; fi\nexec {podman} "$@"\n',
        )
        self._install("docker", CLIENT.format(python=PYTHON, socket=str(self.home / "socket")))
        machine.env["PATH"] = f"{self.home}/bin:{machine.env['PATH']}"
        self._server = socketserver.ThreadingUnixStreamServer(str(self.home / "socket"), self._serve)
        (self.home / "socket").chmod(0o666)
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def _install(self, name, text):
        (self.home / "bin" / name).write_text(text)
        (self.home / "bin" / name).chmod(0o755)

    def _serve(self, client, _address, _server):
        words, variables = json.loads(client.makefile().readline())
        if "--gpus" in words:
            at = words.index("--gpus")
            words[at : at + 2] = ["--device", "nvidia.com/gpu=" + words[at + 1].strip('"').removeprefix("device=")]
        ran = self.podman(*words, env=variables, check=False)
        with contextlib.suppress(BrokenPipeError):
            client.sendall(json.dumps([ran.returncode, ran.stdout + ran.stderr]).encode())

    def podman(self, *words, env=None, check=True):
        command = [self.home / "bin/podman", *words]
        ran = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
        assert not check or ran.returncode == 0, ran.stderr
        return ran

    def clean_up(self):
        self.podman("rm", "--all", "--force", "--time=0")
        self._server.shutdown()
        self._server.server_close()
        # A monitor may take a moment to leave its cgroup.
        find = f"find /sys/fs/cgroup -depth -type d -path '*/{self.parent}*' -delete"
        remove = f"for _ in $(seq 100); do {find} && break; sleep 0.05; done"
        subprocess.run([*self.confined, "sh", "-c", remove], stderr=subprocess.DEVNULL, check=True)
