"""RRD files, written by collectd's rrdtool plugin."""

from __future__ import annotations

import math
import subprocess

from .base import History, Store


class Rrd(Store):
    def start(self) -> None:
        self.writer = f"""
LoadPlugin rrdtool
<Plugin rrdtool>
  DataDir "{self.folder}"
  RRATimespan 600
  RRARows 600
</Plugin>
"""

    def history(self) -> History:
        names = [
            str(file.relative_to(self.folder)) for file in self.folder.glob("*/*/*.rrd")
        ]
        commands = "".join(f"fetch {name} AVERAGE --start -120\n" for name in names)
        output = subprocess.run(
            ["rrdtool", "-"],
            input=commands,
            cwd=self.folder,
            capture_output=True,
            text=True,
            check=True,
        ).stdout
        history: History = {name.removesuffix(".rrd"): [] for name in names}
        columns = iter(history.values())
        values: list[float] = next(columns, [])
        for line in output.splitlines():
            if line.startswith(("OK", "ERROR")):  # an error: the file is being made
                values = next(columns, [])
            elif ":" in line and not math.isnan(value := float(line.split(":")[1])):
                values.append(value)
        return history
