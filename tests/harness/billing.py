"""A machine with a ledger, and the margins within which a bill is right."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from pytest import approx
from sim import Machine
from sim.fdinfo import Client

from . import ledger
from .collectd import Collectd

WATTS = 100
GIB = 1 << 30

Bill = dict[str, dict[str, Any]]


def seconds(value: object) -> object:
    return approx(value, rel=0.02, abs=0.2)


def joules(value: object) -> object:
    return approx(value, rel=0.02, abs=0.2 * WATTS)


class Host:
    """A machine whose GPU draws WATTS, and a ledger for it."""

    def __init__(
        self,
        machine: Callable[..., Machine],
        folder: Path,
        model: str,
        version: str = "7.2",
        **gpu: object,
    ) -> None:
        self.m = machine(gpus=[{"model": model, **gpu}], kernel={"version": version})
        self.gpu, self.after = self.m.gpu, self.m.clock.after
        self.ledger = folder / "usage.db"
        self.draw(WATTS)

    def draw(self, watts: float) -> None:
        self.m.rapl.watts["gpu"] = watts
        for energy in (
            self.m.hwmon[self.gpu].energy.values() if self.gpu.discrete else ()
        ):
            energy.watts = watts

    def collectd(
        self, kinds: str = "process", more: str = "", interval: float = 10
    ) -> Collectd:
        words = " ".join(f'"{kind}"' for kind in kinds.split())
        config = f'ClientsBy {words}\nAccounting true\nLedger "{self.ledger}"\n{more}'
        return Collectd(self.m, config, interval)

    def open(self, program: str, vram: int = GIB, **process: Any) -> Client:
        return self.m.processes.spawn(program, **process).open(self.gpu, vram=vram)

    def visit(
        self,
        program: str,
        start: float,
        length: float,
        process: dict[str, Any] | None = None,
        **load: float,
    ) -> None:
        """It opens the GPU `start` seconds from now, works and exits."""

        def come() -> None:
            client = self.open(program, **process or {}).load(**load)
            self.after(length, lambda: leave(client))

        self.after(start, come)

    def bill(self) -> Bill:
        """By name, with what is unattributed under ""."""
        return by_name(ledger.bill(self.ledger))

    def hours(self, name: str) -> list[Any]:
        query = "SELECT held_s, used_s, joules FROM usage WHERE name = ? ORDER BY hour"
        with closing(sqlite3.connect(self.ledger)) as db:
            return db.execute(query, [name]).fetchall()


def by_name(document: Any) -> Bill:
    rows = {owner["name"]: owner for owner in document["owners"]}
    return rows | {"": document["unattributed"]}


def used(bill: Bill) -> dict[str, float]:
    return {name: row["used_s"] for name, row in bill.items() if name}


def leave(client: Client) -> None:
    client.holders[0][0].exit()


def run_single_job(client: Client, name: str) -> None:
    client.run_on_one_engine(name, 1, is_single=True)
