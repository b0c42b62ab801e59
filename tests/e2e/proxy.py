"""A real nginx on loopback that runs the recipe, with only its names, paths and port filled in."""

import json
import pwd
import socket

from harness import REPOSITORY, eventually

# Accounts that every Debian has, so that users have names. The last is the admin.
ANN, BOB, CARL = "games", "man", "lp"
PASSWORD = "correct-horse"


def uid_of(name):
    return pwd.getpwnam(name).pw_uid


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Proxy:
    """Give the daemon `config`. It needs root, since nginx's workers become www-data."""

    def __init__(self, machine, prefix="", strips=False):
        self.machine = machine
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}{prefix}"
        folder = machine.folder
        self.socket = folder / "web.sock"
        self.certificate = folder / "gpuyard.crt"
        self.config = (
            f'[web]\nurl = "{self.url}"\nprivate = true\nadmins = ["{CARL}"]\nproxy_socket = "{self.socket}"\n'
        )
        machine.call(
            *("openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"),
            *("-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"),
            *("-keyout", folder / "gpuyard.key", "-out", self.certificate),
        )
        machine.env["CURL_CA_BUNDLE"] = str(self.certificate)
        (folder / "gpuyard.htpasswd").write_text("".join(f"{name}:{{PLAIN}}{PASSWORD}\n" for name in (ANN, BOB, CARL)))
        recipe = (REPOSITORY / "deploy/nginx/gpuyard.conf").read_text()
        for old, new in {
            "listen 443": f"listen 127.0.0.1:{self.port}",
            "/etc/nginx/": f"{folder}/",
            "/run/gpuyard/web.sock": f"{self.socket}{':/' if strips else ''}",
            "location / {": f"location {prefix}/ {{",
        }.items():
            assert old in recipe
            recipe = recipe.replace(old, new)
        scratch = "".join(
            f"{kind}_temp_path {folder}/{kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        (folder / "nginx.conf").write_text(
            f"daemon off; user www-data; pid {folder}/nginx.pid; events {{}}\n"
            f"http {{ access_log off; {scratch}\n{recipe} }}"
        )
        self.nginx = machine.start("/usr/sbin/nginx", "-e", folder / "nginx.log", "-c", folder / "nginx.conf")
        eventually(self._listens)

    def _listens(self):
        assert self.nginx.poll() is None, self.nginx.stderr.read()
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", self.port)) == 0

    def get(self, name, route, *flags):
        """The status and text that this user gets."""
        login = ["--user", f"{name}:{PASSWORD}"] if name else []
        ran = self.machine.call("curl", "-sS", "-w", "%{stderr}%{http_code}", *login, *flags, self.url + route)
        return int(ran.stderr), ran.stdout

    def json(self, name, route, *flags):
        status, text = self.get(name, route, *flags)
        assert status == 200, text
        return json.loads(text)


def log_in(machine, url, name=None):
    """The variables of a login node that has no daemon, for a user with `[client] url` and perhaps a ~/.netrc."""
    home = machine.folder / f"home-{name}"
    (home / ".config/gpuyard").mkdir(parents=True, exist_ok=True)
    (home / ".config/gpuyard/gpuyard.toml").write_text(f'[client]\nurl = "{url}"\n')
    if name:
        (home / ".netrc").write_text(f"machine 127.0.0.1 login {name} password {PASSWORD}\n")
    return {"HOME": str(home), "GPUYARD_SOCKET": ""}
