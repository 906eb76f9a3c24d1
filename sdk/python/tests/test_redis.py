"""The Redis example, against a real server on loopback."""

import shutil
import socket
import subprocess
import unittest

import support
from haft import Failed, NotFound, Unavailable
from haft.testing import Host


class Redis(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        with socket.create_server(("127.0.0.1", 0)) as free:
            cls.port = free.getsockname()[1]
        server = subprocess.Popen(
            [
                support.program("REDIS_SERVER"),
                "--bind",
                "127.0.0.1",
                "--port",
                str(cls.port),
                "--save",
                "",
            ],
            cwd=support.SCRATCH,
            stdout=subprocess.DEVNULL,
        )
        cls.addClassCleanup(server.wait)
        cls.addClassCleanup(server.terminate)

        # The example finds the SDK and the contract by their places in the repository.
        checkout = support.SCRATCH / "checkout"
        built = shutil.ignore_patterns(".build", "*.wasm", "__pycache__")
        shutil.copytree(support.SDK, checkout / "sdk/python", ignore=built)
        shutil.copytree(support.ROOT / "wit", checkout / "wit")
        cls.project = checkout / "sdk/python/examples/redis"
        support.build(cls.project)
        assert server.poll() is None, "redis-server stopped"

    def host(self, *, granted=None, name="127.0.0.1"):
        config = (self.project / "haft.toml").read_text().replace("127.0.0.1", name)
        config = config.replace(":6379", f":{granted or self.port}")
        (self.project / "test.toml").write_text(config)
        host = Host(self.project / "test.toml")
        self.addCleanup(host.close)
        return host

    def command(self, line):
        """Asks Redis directly."""
        with socket.create_connection(("127.0.0.1", self.port), 10) as stream:
            stream.sendall(line.encode() + b"\r\n")
            return stream.recv(1000)

    def test_a_value_is_written_listed_and_read(self):
        host = self.host()
        host.call("redis.set", key="greeting", value="héllo\r\n", seconds=600)
        self.assertEqual(self.command("GET greeting"), "$8\r\nhéllo\r\n\r\n".encode())
        self.assertRegex(self.command("TTL greeting"), rb"^:[1-6]\d\d")
        self.assertEqual(host.call("redis.get", key="greeting"), {"value": "héllo\r\n"})
        self.assertEqual(
            host.call("redis.keys", pattern="gree*"),
            {"keys": ["greeting"], "more": False},
        )

    def test_a_large_value_crosses_in_many_pieces(self):
        self.host().call("redis.set", key="large", value="x" * 3_000_000)
        self.assertEqual(self.command("STRLEN large"), b":3000000\r\n")

    def test_a_host_may_be_granted_by_name(self):
        self.command("SET named yes")
        self.assertEqual(
            self.host(name="localhost").call("redis.get", key="named"), {"value": "yes"}
        )

    def test_the_servers_refusals_are_hafts_errors(self):
        self.command("LPUSH queue a")
        with self.assertRaises(NotFound):
            self.host().call("redis.get", key="absent")
        with self.assertRaisesRegex(Failed, "WRONGTYPE"):
            self.host().call("redis.get", key="queue")

    def test_a_granted_port_where_nothing_listens_is_unavailable(self):
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            port = closed.getsockname()[1]
            with self.assertRaises(Unavailable):
                self.host(granted=port).call("redis.get", key="a")
