"""`slurm mail` where there is no report to add, and by SMTP. test_slurm_site.py has it under a real Slurm."""

import email
import email.policy
import socketserver
import threading

import pytest
from site_view import mail_program, mails_in
from view import free_port

ENDED = {"SLURM_JOB_ID": "7", "SLURM_JOB_USER": "ada", "SLURM_JOB_MAIL_TYPE": "Ended", "SLURM_JOB_STATE": "COMPLETED"}
SUBJECT = "Slurm Job_id=7 Name=é\nBcc: x Ended"


def configure(machine, text):
    (machine.folder / ".config/gpuyard").mkdir(parents=True)
    (machine.folder / ".config/gpuyard/gpuyard.toml").write_text(text)


@pytest.mark.parametrize("trouble", ["no daemon", "an unknown job", "a view that is down", "a broken file"])
def test_the_plain_mail_goes_out_whatever_else_fails(machine, trouble):
    mail_program(machine.folder)
    machine.env["PATH"] = f"{machine.folder}:{machine.env['PATH']}"
    if trouble == "an unknown job":
        machine.start_daemon()
    else:
        del machine.env["GPUYARD_SOCKET"]
    configure(
        machine,
        {"a view that is down": f'[client]\nurl = "http://127.0.0.1:{free_port()}"', "a broken file": "["}.get(
            trouble, ""
        ),
    )
    machine.call(machine.programs.parent / "libexec/gpuyard/mail", "-s", SUBJECT, "ada", env=ENDED)
    [mail] = mails_in(machine.folder)
    assert (mail["to"], mail["body"]) == ("ada", "") and "\n" not in mail["subject"]
    assert not (machine.folder / ".local").exists()


@pytest.mark.parametrize("address", ["|touch x", "/tmp/x", "ada,-Xy", "a b"])
def test_an_address_that_a_mail_program_would_act_on_is_refused(machine, address):
    configure(machine, f'[mail]\nprogram = "{mail_program(machine.folder)}"')
    assert "is not a mail address" in machine.gpuyard("slurm", "mail", "-s", "x", address, status=1).stderr
    assert mails_in(machine.folder) == []


def test_a_slip_elsewhere_in_the_file_does_not_lose_the_way_to_send(machine):
    configure(machine, f'[mail]\nprogram = "{mail_program(machine.folder)}"\n[web]\nlisen = 1')
    machine.gpuyard("slurm", "mail", "-s", "x", "Ada L <ada@example.org>, üser", env=ENDED)
    assert mails_in(machine.folder)[0]["to"] == "ada@example.org,üser"


def test_by_smtp(machine):
    said = []

    class Smtp(socketserver.StreamRequestHandler):
        def handle(self):
            self.wfile.write(b"220 ready\r\n")
            for line in self.rfile:
                said.append(line)
                if line == b"DATA\r\n":
                    self.wfile.write(b"354 go on\r\n")
                    said.append(b"".join(iter(self.rfile.readline, b".\r\n")))
                self.wfile.write(b"221 bye\r\n" if line == b"QUIT\r\n" else b"250 fine\r\n")

    with socketserver.TCPServer(("127.0.0.1", 0), Smtp) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        configure(machine, f'[mail]\nsmtp = "smtp://127.0.0.1:{server.server_address[1]}"\ndomain = "example.org"')
        machine.gpuyard("slurm", "mail", "-s", SUBJECT * 3, "ada")
    assert b"RCPT TO:<ada@example.org>\r\n" in said
    message = email.message_from_bytes(said[said.index(b"DATA\r\n") + 1], policy=email.policy.default)
    assert (message["From"], message["Bcc"]) == ("gpuyard@example.org", None)
    assert message["Subject"] == (SUBJECT * 3).replace("\n", "\\x0a")
    assert "did not send the mail" in machine.gpuyard("slurm", "mail", "-s", "x", "ada", status=1).stderr
