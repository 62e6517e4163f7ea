"""Graphite's query API, over the files of a carbon-cache."""

from __future__ import annotations

from pathlib import Path

from .base import History, Store, free_port, get_json
from .carbon import Carbon


class GraphiteWeb(Store):
    def __init__(self, folder: Path, carbon: Carbon) -> None:
        super().__init__(folder)
        self.carbon = carbon

    def start(self) -> None:
        self.writer = self.carbon.writer
        address = f"{self.host}:{free_port()}"
        self.url = f"http://{address}"
        self.carbon.data.mkdir(exist_ok=True)
        settings = {
            "SECRET_KEY": "for a test on loopback",
            "STORAGE_DIR": str(self.folder),
            "LOG_DIR": str(self.folder),
            "WHISPER_DIR": str(self.carbon.data),
            "CARBONLINK_HOSTS": [],
            "TAGDB": "graphite.tags.base.DummyTagDB",
            "ENFORCE_INPUT_VALIDATION": True,
        }
        (self.folder / "test_settings.py").write_text(
            "".join(f"{key} = {value!r}\n" for key, value in settings.items())
        )
        self.serve(
            ["graphite-manage", "runserver", "--noreload", address],
            lambda: get_json(f"{self.url}/metrics/expand", query="*"),
            PYTHONPATH=str(self.folder),
            GRAPHITE_SETTINGS_MODULE="test_settings",
        )

    def history(self) -> History:
        return self.carbon.history()
