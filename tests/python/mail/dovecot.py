"""A throw-away Dovecot on loopback, with a certificate from an authority of its own."""

import grp
import os
import pwd
import shutil
import socket
import subprocess
import time
from pathlib import Path

USERS = ["support@corp.test", "finance@corp.test"]
PASSWORD = 'pa"ss-word'
PORT_NAMES = ["imap", "imaps", "pop3", "pop3s"]

CONFIG = """
base_dir = {home}/run
state_dir = {home}/state
log_path = {home}/dovecot.log
listen = 127.0.0.1
protocols = imap pop3
default_internal_user = {user}
default_internal_group = {group}
default_login_user = {user}
first_valid_uid = 1
ssl_cert = <{home}/server.pem
ssl_key = <{home}/server.key
auth_mechanisms = plain login xoauth2
auth_failure_delay = 0
mail_location = maildir:~/mail:LAYOUT=fs
mail_fsync = never
mail_max_userip_connections = 50
passdb {{
  driver = oauth2
  mechanisms = xoauth2
  args = {home}/oauth.conf
}}
passdb {{
  driver = static
  mechanisms = none plain login
  args = password={password}
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={home}/users/%u
}}
namespace inbox {{
  inbox = yes
  separator = /
{folders}
}}
service imap-urlauth {{
  executable = {home}/imap-urlauth
}}
service imap-urlauth-login {{
  executable = {home}/imap-urlauth-login
}}
service imap-urlauth-worker {{
  executable = {home}/imap-urlauth-worker
}}
service imap-hibernate {{
  executable = {home}/imap-hibernate
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
"""

SERVICES = """
service {name} {{
  executable = {home}/{name}
}}
service {name}-login {{
  executable = {home}/{name}-login
  chroot =
  inet_listener {name} {{
    port = {plain}
  }}
  inet_listener {name}s {{
    port = {secure}
  }}
}}
"""


def certify(home: Path) -> None:
    new = "openssl req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1"
    for rest in [
        "-subj /CN=test-authority -out ca.pem -keyout ca.key -addext keyUsage=keyCertSign",
        (
            "-subj /CN=localhost -out server.pem -keyout server.key -CA ca.pem -CAkey ca.key"
            " -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE"
        ),
    ]:
        subprocess.run(
            f"{new} {rest}".split(), cwd=home, check=True, capture_output=True
        )


class Dovecot:
    def __init__(
        self, home: Path, programs: Path, issuer: int, folders: dict[str, str]
    ) -> None:
        """`folders` maps each name to its special use, or to nothing."""
        self.home = home
        # It won't run mail processes as root.
        self.user = (
            pwd.getpwnam("nobody") if os.getuid() == 0 else pwd.getpwuid(os.getuid())
        )
        for program in [*programs.glob("imap*"), *programs.glob("pop3*")]:
            shutil.copy(program, home)
        (home / "oauth.conf").write_text(
            f"introspection_url = http://127.0.0.1:{issuer}/whose\nintrospection_mode = post\n"
            "username_attribute = user\nactive_attribute = valid\nactive_value = yes\n"
        )
        listed = "".join(
            f'  mailbox "{name}" {{\n    auto = create\n    special_use = {use}\n  }}\n'
            for name, use in folders.items()
        )
        group = grp.getgrgid(self.user.pw_gid).gr_name
        common = CONFIG.format(
            home=home,
            user=self.user.pw_name,
            group=group,
            password=PASSWORD,
            folders=listed,
        )
        # Another test may take a port between its being chosen and its being bound.
        if not any(self.start(common) for _ in range(5)):
            raise RuntimeError("Dovecot did not start")

    def start(self, common: str) -> bool:
        sockets = {name: socket.create_server(("127.0.0.1", 0)) for name in PORT_NAMES}
        self.ports = {name: held.getsockname()[1] for name, held in sockets.items()}
        services = [
            SERVICES.format(
                name=name,
                home=self.home,
                plain=self.ports[name],
                secure=self.ports[name + "s"],
            )
            for name in ["imap", "pop3"]
        ]
        config = self.home / "dovecot.conf"
        config.write_text(common + "".join(services))
        self.give(self.home)
        for held in sockets.values():
            held.close()
        self.process = subprocess.Popen(
            ["/usr/sbin/dovecot", "-F", "-c", config],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            user=self.user.pw_uid,
            group=self.user.pw_gid,
        )
        while self.process.poll() is None:
            if (self.home / "run/master.pid").exists():
                return True
            time.sleep(0.01)
        return False

    def give(self, top: Path) -> None:
        for path in [top, *top.rglob("*")]:
            os.lchown(path, self.user.pw_uid, self.user.pw_gid)

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()
