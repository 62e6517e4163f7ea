"""The central collectd of conf/writers: the stock types.db, and no intel_gpu."""

from __future__ import annotations

from pathlib import Path

from harness.daemon import COLLECTD
from sim import paths

from .base import Service, free_port

USER, PASSWORD = "gpu-nodes", "a password for tests"


def auth_file(folder: Path) -> Path:
    file = folder / "passwd"
    file.write_text(f"{USER}: {PASSWORD}\n")
    return file


def _filled_in(name: str, replacements: dict[str, str]) -> str:
    text = (paths.SOURCE / "conf/writers" / name).read_text()
    for old, new in replacements.items():
        assert old in text, f"{name} no longer has {old}"
        text = text.replace(old, new)
    return text


class Central(Service):
    """`text` goes before central.conf. `writer` is forward.conf, to feed it."""

    def __init__(self, folder: Path, text: str) -> None:
        super().__init__(folder)
        self.port = free_port()
        address = f'"{self.host}" "{self.port}"'
        self._text = text + _filled_in(
            "central.conf",
            {
                '"0.0.0.0" "25826"': address,
                "/etc/collectd/passwd": str(auth_file(self.folder)),
            },
        )
        self.writer = _filled_in(
            "forward.conf",
            {
                '"collectd.example" "25826"': address,
                "CHANGE-ME": PASSWORD,
                "FlushInterval 10": "FlushInterval 1",
            },
        )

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
