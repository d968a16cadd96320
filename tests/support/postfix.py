"""A real Postfix with strict settings, on loopback, in a folder of its own. It has no way to relay."""

import contextlib
import email
import email.policy
import os
import pwd
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.support.nginx import wait_until_listening
from tests.support.programs import program_as_root
from tests.support.servers import closed_port, wait_for

DOMAIN = "example.test"
MAILBOXES = ("ada", "bob", "cyd")

_MAIN = """
compatibility_level = 3.6
queue_directory = {folder}/queue
data_directory = {folder}/data
maillog_file = {folder}/log
maillog_file_prefixes = {folder}
myhostname = mail.example.test
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
mydestination =
mynetworks =
alias_maps =
alias_database =
default_transport = error
relay_transport = error
smtpd_peername_lookup = no
virtual_mailbox_domains = {domain}
virtual_mailbox_base = {folder}/mail
virtual_mailbox_maps = inline:{{ {mailboxes} }}
virtual_uid_maps = static:{nobody.pw_uid}
virtual_gid_maps = static:{nobody.pw_gid}
smtpd_tls_security_level = encrypt
smtpd_tls_chain_files = {folder}/tls.pem
smtpd_helo_required = yes
smtpd_helo_restrictions = reject_invalid_helo_hostname, reject_non_fqdn_helo_hostname
smtpd_sender_restrictions = reject_non_fqdn_sender
smtpd_relay_restrictions = reject_unauth_destination
smtpd_recipient_restrictions = reject_non_fqdn_recipient, check_recipient_access texthash:{folder}/answers
smtpd_data_restrictions = reject_unauth_pipelining
smtpd_forbid_bare_newline = reject
strict_rfc821_envelopes = yes
strict_7bit_headers = yes
strict_8bitmime = yes
in_flow_delay = 0
"""
# Each connection gets a new smtpd, which reads the answers again.
_MASTER = """
127.0.0.1:{port} inet n - n - - smtpd -o max_use=1
cleanup unix n - n - 0 cleanup
qmgr unix n - n 300 1 qmgr
rewrite unix - - n - - trivial-rewrite
bounce unix - - n - 0 bounce
defer unix - - n - 0 bounce
trace unix - - n - 0 bounce
error unix - - n - - error
virtual unix - n n - - virtual
anvil unix - - n - 1 anvil
proxymap unix - - n - - proxymap
tlsmgr unix - - n - 1 tlsmgr
postlog unix-dgram n - n - 1 postlogd
"""


class Postfix:
    def __init__(self, folder):
        self.folder, self.port = folder, closed_port()

    def answer(self, **answers):
        """What to say to RCPT for these mailboxes. The others are accepted."""
        (self.folder / "answers").write_text(
            "".join(f"{name}@{DOMAIN} {said}\n" for name, said in answers.items())
        )

    def messages(self, name):
        """All that it has accepted for a mailbox, in the order in which it did."""
        queues = [self.folder / "queue" / queue for queue in ("incoming", "active", "incoming")]
        wait_for(lambda: not any(files for queue in queues for _, _, files in os.walk(queue)))
        found = [
            email.message_from_bytes(file.read_bytes(), policy=email.policy.default)
            for file in (self.folder / "mail" / name / "new").glob("*")
        ]
        return sorted(found, key=lambda message: message["Date"].datetime)

    def subjects(self, name):
        return [message["Subject"].removeprefix("[Farwatch] ") for message in self.messages(name)]

    def empty(self):
        self.answer()
        for name in MAILBOXES:
            if self.messages(name):
                shutil.rmtree(self.folder / "mail" / name)


@contextlib.contextmanager
def postfix(certificate):
    control = program_as_root("postfix")
    with tempfile.TemporaryDirectory() as name:
        folder, nobody = Path(name), pwd.getpwnam("nobody")
        folder.chmod(0o755)
        server, config = Postfix(folder), folder / "config"
        for each in ("config", "queue", "mail"):
            (folder / each).mkdir()
        os.chown(folder / "mail", nobody.pw_uid, nobody.pw_gid)
        certificate.private_key_and_cert_chain_pem.write_to_path(folder / "tls.pem")
        mailboxes = ", ".join(f"{each}@{DOMAIN}={each}/" for each in MAILBOXES)
        (config / "main.cf").write_text(
            _MAIN.format(folder=folder, domain=DOMAIN, mailboxes=mailboxes, nobody=nobody)
        )
        (config / "master.cf").write_text(_MASTER.format(port=server.port))
        for file in config.iterdir():
            os.utime(file, (0, 0))  # Postfix waits for a file that has just changed.
        server.answer()
        with subprocess.Popen([control, "-c", config, "start-fg"]) as process:
            try:
                wait_until_listening(process, server.port)
                yield server
            finally:
                subprocess.run([control, "-c", config, "stop"], check=False)
