"""Graphite's carbon-cache, fed by write_graphite."""

from __future__ import annotations

import configparser
import socket
import struct
import time
from pathlib import Path

import whisper  # type: ignore[import]

from .base import History, Store, advised_settings, free_port


class Carbon(Store):
    retentions = "1s:10m"

    def start(self) -> None:
        self.port = free_port()
        self.data = self.folder / "whisper"
        self.writer = f"""
<LoadPlugin write_graphite>
  FlushInterval 1
</LoadPlugin>
<Plugin write_graphite>
  <Node "carbon">
    Host "{self.host}"
    Port "{self.port}"
    Protocol "tcp"
  </Node>
</Plugin>
"""
        shipped = configparser.ConfigParser()
        shipped.read_string(Path("/etc/carbon/carbon.conf").read_text())
        settings = {
            **{key.upper(): value for key, value in shipped["cache"].items()},
            **advised_settings("graphite", "cache"),
            # The rest only keeps it to this user, folder and address.
            "USER": "",
            "LOG_DIR": self.folder,
            "PID_DIR": self.folder,
            "STORAGE_DIR": self.folder,
            "CONF_DIR": self.folder,
            "LOCAL_DATA_DIR": self.data,
            "LINE_RECEIVER_INTERFACE": self.host,
            "LINE_RECEIVER_PORT": self.port,
            "PICKLE_RECEIVER_PORT": 0,
            "CACHE_QUERY_INTERFACE": self.host,
            "CACHE_QUERY_PORT": free_port(),
            "ENABLE_TAGS": False,
        }
        config = self.folder / "carbon.conf"
        config.write_text(
            "[cache]\n"
            + "".join(f"{key} = {value}\n" for key, value in settings.items())
        )
        (self.folder / "storage-schemas.conf").write_text(
            f"[all]\npattern = .*\nretentions = {self.retentions}\n"
        )
        command = [
            "carbon-cache",
            f"--config={config}",
            f"--pidfile={self.folder}/pid",
            f"--logdir={self.folder}",
            "--nodaemon",
            "start",
        ]
        self.serve(command, self._listens, GRAPHITE_ROOT=str(self.folder))

    def _listens(self) -> bool:
        with socket.create_connection((self.host, self.port), 5):
            return True

    def history(self) -> History:
        history = {}
        for file in self.data.glob("*/intel_gpu*/*.wsp"):
            try:
                _, values = whisper.fetch(str(file), time.time() - 120)
            except (whisper.CorruptWhisperFile, TypeError, struct.error):
                continue  # it is being made
            name = str(file.relative_to(self.data).with_suffix(""))
            history[name] = [value for value in values if value is not None]
        return history
