"""A simulated machine: the models, wired together."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from . import spec
from .clock import Clock
from .gpu import Gpu
from .level_zero import LevelZero
from .page import create_page
from .server import Server


class Machine:
    def __init__(
        self,
        name: str | None = None,
        *,
        gpus: Sequence[str | spec.Table] | None = None,
        real_time: bool = False,
        **changes: Any,
    ) -> None:
        self.spec = spec.merge(spec.read(name) if name else {}, changes)
        self.root = Path(tempfile.mkdtemp(prefix="igpu-")).resolve()
        self.root.chmod(0o755)
        self.server = Server(self.root / "link")
        self.lock = self.server.lock
        self.page = create_page(self.root / "page")
        self.clock = Clock(self.server, self.page, stepped=not real_time)
        # Variables that models add to the environment of every program.
        self.environment = {"IGPU_SIM": str(self.root)}
        self.on_bind: list[Callable[[Gpu], None]] = []
        self.on_unbind: list[Callable[[Gpu], None]] = []
        entries = self.spec["gpu"] if gpus is None else gpus
        self.gpus = [Gpu(self, spec.gpu_spec(e, i)) for i, e in enumerate(entries)]
        self.level_zero = LevelZero(self)

        for index, gpu in enumerate(self.gpus):
            gpu.bound, gpu.card, gpu.render = True, index, 128 + index
            for listener in self.on_bind:
                listener(gpu)

    def env(self) -> dict[str, str]:
        return {**os.environ, **self.environment}

    def close(self) -> None:
        try:
            self.server.close()
            self.level_zero.check()
        finally:
            shutil.rmtree(self.root)

    def __enter__(self) -> Machine:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
