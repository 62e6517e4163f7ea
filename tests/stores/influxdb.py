"""InfluxDB 1, fed by collectd's network plugin or by write_influxdb_udp."""

from __future__ import annotations

from typing import Any

from .base import (
    History,
    Store,
    advised_settings,
    free_port,
    get_json,
    identifier,
    post,
)


class InfluxDb(Store):
    """Takes collectd's binary protocol at `port`, with the stock types.db."""

    database = "collectd"
    plugin = "network"
    input = '[[collectd]]\ntypesdb = "/usr/share/collectd/types.db"'

    def start(self) -> None:
        self.port, http_port = free_port(), free_port()
        self.url = f"http://{self.host}:{http_port}"
        self.writer = f"""
<LoadPlugin {self.plugin}>
  FlushInterval 1
</LoadPlugin>
<Plugin {self.plugin}>
  Server "{self.host}" "{self.port}"
</Plugin>
"""
        advised = advised_settings("influxdb", "data")
        limits = "\n".join(f"{key} = {value}" for key, value in advised.items())
        config = self.folder / "influxdb.conf"
        config.write_text(
            f"""
# Debian's build and upstream's each have their own key for usage reports.
reporting-enabled = false
reporting-disabled = true
bind-address = "{self.host}:{free_port()}"
[meta]
dir = "{self.folder}/meta"
[data]
dir = "{self.folder}/data"
wal-dir = "{self.folder}/wal"
{limits}
[monitor]
store-enabled = false
[http]
bind-address = "{self.host}:{http_port}"
log-enabled = false
{self.input}
enabled = true
bind-address = "{self.host}:{self.port}"
database = "{self.database}"
batch-timeout = "200ms"
"""
        )
        self.serve(
            ["influxd", "run", "-config", config], lambda: self.query("SHOW DATABASES")
        )

    def query(self, text: str) -> list[dict[str, Any]]:
        """The series of the answer, each with name, tags, columns and values."""
        reply = get_json(f"{self.url}/query", db=self.database, q=text, epoch="ms")
        result = reply["results"][0]
        assert "error" not in result, result["error"]
        return list(result.get("series", []))

    def write(self, lines: str) -> None:
        """In the line protocol."""
        post(f"{self.url}/query", "", q=f"CREATE DATABASE {self.database}")
        post(f"{self.url}/write", lines, db=self.database)

    def history(self) -> History:
        history = {}
        for series in self.query("SELECT * FROM /^intel_gpu/ GROUP BY *"):
            tags = series["tags"]
            plugin = series["name"].removesuffix("_value").removesuffix("_seconds")
            name = identifier(
                tags["host"],
                plugin,
                tags["instance"],
                tags["type"],
                tags["type_instance"],
            )
            history[name] = [
                value
                for row in series["values"]
                for value in row[1:]
                if value is not None
            ]
        return history


class InfluxDbUdp(InfluxDb):
    """Takes the line protocol."""

    database = "udp"
    plugin = "write_influxdb_udp"
    input = '[[udp]]\nprecision = "ms"'
