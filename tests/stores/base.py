"""What all stores share: a folder, a server process, and waiting."""

from __future__ import annotations

import abc
import json
import os
import re
import socket
import subprocess
import time
import urllib.parse
import urllib.request
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from sim import paths

# Values in order of time, by "host/plugin-instance/type-instance".
History = dict[str, list[float]]
Result = TypeVar("Result")
Self = TypeVar("Self", bound="Service")

_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
_ports_given: set[int] = set()


def loopback() -> str:
    """An address of this process's own, so parallel tests never race for a port."""
    pid = os.getpid()
    return f"127.{1 + (pid >> 16)}.{pid >> 8 & 255}.{pid & 255}"


def free_port() -> int:
    while True:
        with socket.socket() as probe:
            probe.bind((loopback(), 0))
            port: int = probe.getsockname()[1]
        if port not in _ports_given:
            _ports_given.add(port)
            return port


def wait_until(condition: Callable[[], Result], seconds: float = 90) -> Result:
    """Returns the first true result. OSError and AssertionError mean "not yet"."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            result = condition()
            assert result, f"still not so after {seconds} s"
            return result
        except (OSError, AssertionError):
            if time.monotonic() > deadline:
                raise
        time.sleep(0.25)


def get_json(url: str, **query: str | float) -> Any:
    with _direct.open(f"{url}?{urllib.parse.urlencode(query)}", timeout=30) as reply:
        return json.load(reply)


def get_text(url: str) -> str:
    with _direct.open(url, timeout=30) as reply:
        return str(reply.read().decode())


def post(url: str, text: str, **query: str) -> None:
    _direct.open(f"{url}?{urllib.parse.urlencode(query)}", text.encode(), 90).close()


def advised_settings(writer: str, section: str) -> dict[str, str]:
    """What the comments of a ready writer tell the server's administrator to set."""
    text = (paths.SOURCE / f"conf/writers/{writer}.conf").read_text()
    (lines,) = re.findall(rf"#   \[{section}\]\n((?:# +\S+ = .*\n)+)", text)
    return dict(re.findall(r"(\S+) = (.*)", lines))


def identifier(host: str, plugin: str, instance: str, kind: str, item: str) -> str:
    return f"{host}/{plugin}-{instance}/{kind}-{item}"


class Service:
    """As a context, its server runs."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder / type(self).__name__.lower()
        self.folder.mkdir()
        self.host = loopback()
        self.process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        """Starts the server, if there is one."""

    def serve(
        self, command: Sequence[str | Path], ready: Callable[[], object], **env: str
    ) -> None:
        log = self.folder / "server.log"
        with log.open("w") as output:
            process = self.process = subprocess.Popen(
                command,
                env={**os.environ, **env},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        try:
            wait_until(lambda: process.poll() is not None or ready())
            assert process.poll() is None, log.read_text()
        except BaseException:
            self.__exit__()
            raise

    def __enter__(self: Self) -> Self:
        self.start()
        return self

    def __exit__(self, *details: object) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()


class Store(Service, abc.ABC):
    """`writer` is the collectd.conf text to feed it."""

    writer: str

    @abc.abstractmethod
    def history(self) -> History:
        """All that the store holds of the plugin."""
