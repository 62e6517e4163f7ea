"""Debian's node_exporter, which serves the files of one folder and nothing else."""

from __future__ import annotations

from pathlib import Path

from .base import Service, free_port, get_text


class NodeExporter(Service):
    textfiles: Path  # to be set before it starts

    def start(self) -> None:
        self.target = f"{self.host}:{free_port()}"
        command = [
            "prometheus-node-exporter",
            "--collector.disable-defaults",
            "--collector.textfile",
            f"--collector.textfile.directory={self.textfiles}",
            f"--web.listen-address={self.target}",
        ]
        self.serve(command, self.page)

    def page(self) -> str:
        return get_text(f"http://{self.target}/metrics")
