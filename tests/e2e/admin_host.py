"""A machine on which gpuyard is installed under /usr, so that the admins' guides run with their own paths.

It lives in mount, network and PID namespaces of its own, and all its changes to /etc, /usr, /var and /srv go to memory.
"""

import contextlib
import email
import email.policy
import os
import re
import shutil
import socketserver
import threading
from pathlib import Path

from harness import REPOSITORY

# On the namespace's own loopback interface. gpuyard takes a connection to it for one from another machine.
OUTSIDE = "192.0.2.2"
SYSTEM_PATH = "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
REAL_NAMESPACES = {kind: os.readlink(f"/proc/self/ns/{kind}") for kind in ("mnt", "net", "pid")}

OVERLAY = """
overlay() {
    mkdir -p "/run/.layers$1/upper" "/run/.layers$1/work"
    mount -n -t overlay -o "lowerdir=${2:+$2:}$1,upperdir=/run/.layers$1/upper,workdir=/run/.layers$1/work" layer "$1"
}
"""

BOOT = f"""{OVERLAY}
ip link set lo up
mount -n -t tmpfs -o mode=755 run /run
overlay /etc
id=61000
for user in alice bob carol; do
    id=$((id + 1))
    echo "$user:*:$id:$id::/run/home/$user:/bin/bash" >>/etc/passwd
    echo "$user:x:$id:" >>/etc/group
    install -d -o $id "/run/home/$user"
done
echo vision:x:61010:bob >>/etc/group
echo up
sleep 1d & wait
"""

INSTALL = f"""{OVERLAY}
PATH={SYSTEM_PATH}
overlay /usr "$1"
overlay /var
overlay /srv
mount -n --mkdir -t tmpfs -o mode=755 own /etc/gpuyard
mkdir /run/root
ip address replace {OUTSIDE}/32 dev lo
sed -i "/^ExecStart=/s/$/ $2/" /usr/lib/systemd/system/gpuyard.service
"""


def lay_out(programs, folder):
    """Puts into `folder` what the package puts into /usr, and a stand-in for systemctl."""
    for part in ("bin", "lib", "libexec"):
        shutil.copytree(programs.parent / part, folder / part, symlinks=True)
    for part in ("login", "nginx", "notify", "prometheus", "grafana/dashboards", "grafana/provisioning"):
        shutil.copytree(REPOSITORY / "deploy" / part, folder / "share/gpuyard" / part)
    (folder / "lib/systemd/system").mkdir(parents=True)
    for unit in (REPOSITORY / "deploy/systemd").glob("*.in"):
        (folder / "lib/systemd/system" / unit.stem).write_text(
            unit.read_text().replace("@CMAKE_INSTALL_PREFIX@", "/usr")
        )
    (folder / "local/bin").mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("admin_systemctl.py"), folder / "local/bin/systemctl")
    (folder / "local/bin/systemctl").chmod(0o755)


def merged(*texts):
    """Joins TOML or Slurm files as the guides tell the reader to: a later key replaces an earlier one of its table."""
    tables = {"": {}}
    for text in texts:
        table = tables[""]
        for line in text.splitlines():
            if line.startswith("["):
                table = tables.setdefault(line.split()[0], {})
            elif line.strip():
                is_repeatable = line.startswith(("NodeName", "PartitionName"))
                table[line if is_repeatable else line.partition("=")[0].strip()] = line
    return "".join(f"{line}\n" for heading, table in tables.items() for line in (heading, *table.values()))


class Host:
    """`machine` starts programs, and `enter` are the words that take them into the namespaces, if it does not."""

    def __init__(self, machine, installed, gpus=None, enter=()):
        self.machine, self.enter = machine, enter
        for kind, real in REAL_NAMESPACES.items():
            inside = machine.call(*enter, "readlink", f"/proc/self/ns/{kind}").stdout.strip()
            assert inside != real, "this would change the real machine"
        flags = "--interval 200ms" + (f" --simulate {gpus}" if gpus else "")
        machine.call(*enter, "sh", "-ec", INSTALL, "sh", installed, flags)

    @classmethod
    def without_slurm(cls, machine, installed, gpus=None):
        """Its users are alice, bob and carol, and bob is in the group vision."""
        namespaces = ["--mount", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
        boot = machine.start("unshare", *namespaces, "bash", "-ec", BOOT, env={"PATH": SYSTEM_PATH})
        assert boot.stdout.readline() == "up\n", boot.stderr.read()
        init = Path(f"/proc/{boot.pid}/task/{boot.pid}/children").read_text().strip()
        host = cls(machine, installed, gpus, ["nsenter", "--target", init, "--mount", "--net", "--pid"])
        host.run("mount -n -t tmpfs tmp /tmp")
        return host

    def _words(self, script, user):
        account = ["setpriv", "--reuid", user, "--regid", user, "--init-groups"]
        home = "/run/root" if user == "root" else f"~{user}"
        shell = ["bash", "-eo", "pipefail", "-c", f"export HOME={home}; cd\n{script}"]
        return [*self.enter, *account, "env", "-i", f"PATH={SYSTEM_PATH}", "LANG=C.UTF-8", *shell]

    def run(self, script, user="root", status=0, feed=None):
        """Runs shell commands until one fails, and gives both streams."""
        ran = self.machine.call(*self._words(f"exec 2>&1\n{script}", user), status=None, feed=feed)
        assert status in (None, ran.returncode), f"exit {ran.returncode} from:\n{script}\n{ran.stdout}{ran.stderr}"
        return ran.stdout

    def start(self, script, user="root"):
        return self.machine.start(*self._words(script, user))

    def write(self, path, text, user="root", mode=644):
        self.run(f'mkdir -p "$(dirname {path})"; cat >{path}; chmod {mode} {path}', user, feed=text)

    def configure(self, block, user="root"):
        """Puts a block into the file that its first line names."""
        path = re.match(r"# (\S+)\n", block)[1]
        if path.endswith((".toml", "slurm.conf")):
            block = merged(self.run(f"test ! -e {path} || cat {path}", user), block)
        self.write(path, block, user)

    def get_certificate(self):
        """One for gpus.example.org, which this machine trusts."""
        self.run("""
            openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=gpus.example.org \\
                -addext subjectAltName=DNS:gpus.example.org -keyout /etc/nginx/gpuyard.key -out /etc/nginx/gpuyard.crt
            cat /etc/nginx/gpuyard.crt >>/etc/ssl/certs/ca-certificates.crt
            rm -f /etc/nginx/sites-enabled/*
        """)

    def add_names(self, *names):
        self.run(f"echo {OUTSIDE} {' '.join(names)} >>/etc/hosts")


@contextlib.contextmanager
def mail_server():
    """Gives the list of the mails that have come to port 25, in the network that the calling thread has joined."""
    assert os.readlink("/proc/thread-self/ns/net") != REAL_NAMESPACES["net"]
    mails = []

    class Smtp(socketserver.StreamRequestHandler):
        def handle(self):
            self.wfile.write(b"220 ready\r\n")
            for line in self.rfile:
                if line == b"DATA\r\n":
                    self.wfile.write(b"354 go on\r\n")
                    text = b"".join(iter(self.rfile.readline, b".\r\n"))
                    mails.append(email.message_from_bytes(text, policy=email.policy.default))
                self.wfile.write(b"221 bye\r\n" if line == b"QUIT\r\n" else b"250 fine\r\n")

    with socketserver.TCPServer(("127.0.0.1", 25), Smtp) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield mails
        finally:
            server.shutdown()
