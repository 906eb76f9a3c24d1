"""TCP to the hosts and ports that the operator granted."""

import socket
from typing import Self

from . import context
from .errors import Denied, Timeout, Unavailable
from .handle import Handle, Rights


class Tcp(Handle[Rights]):
    """While a tool has one of these, the `socket` module reaches the slot's grants, and so do
    libraries that use it. There is no TLS.
    """

    kind = "tcp"
    rights = ("connect",)

    @classmethod
    def _open(cls, slot: str) -> Self:
        return cls(slot)

    @property
    def destinations(self) -> list[tuple[str, int]]:
        """Each host and port that was granted."""
        return [(each["host"], each["port"]) for each in context.grants(self._handle)]

    def connect(
        self, host: str, port: int, *, timeout: float | None = None
    ) -> socket.socket:
        """As `socket.create_connection`, with Haft's errors."""
        try:
            return socket.create_connection((host, port), timeout)
        except PermissionError:
            raise Denied(
                f"{host}:{port} is not granted. Ask the operator to put it in `{self._handle}`."
            ) from None
        except TimeoutError:
            raise Timeout(
                f"{host}:{port} didn't answer in time. Try again later."
            ) from None
        except OSError as error:
            raise Unavailable(
                f"{host}:{port} can't be reached: {error.strerror}. Try again later."
            ) from None
