"""A central collectd: the stock types.db, stock plugins, and no intel_gpu."""

from __future__ import annotations

from pathlib import Path

from harness.daemon import COLLECTD

from .base import Service, free_port


class Central(Service):
    """`text` is its configuration, in which $HOST and $PORT are where to listen."""

    def __init__(self, folder: Path, text: str) -> None:
        super().__init__(folder)
        self.port = free_port()
        self._text = text.replace("$HOST", self.host).replace("$PORT", str(self.port))

    @property
    def log(self) -> str:
        """Its messages, and the notifications that it has received."""
        return (self.folder / "log").read_text()

    def start(self) -> None:
        assert COLLECTD, "collectd is not installed"
        config = self.folder / "collectd.conf"
        config.write_text(
            f"""
Hostname "central"
BaseDir "{self.folder}"
LoadPlugin logfile
<Plugin logfile>
  File "{self.folder}/log"
  PrintSeverity true
</Plugin>
{self._text}
"""
        )
        self.serve([COLLECTD, "-f", "-C", config], lambda: "read-loop" in self.log)
