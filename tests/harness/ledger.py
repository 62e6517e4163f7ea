"""Makes ledgers with the schema of src/ledger/schema.h, and runs `usage`."""

from __future__ import annotations

import fcntl
import json
import re
import sqlite3
import subprocess
import threading
import uuid
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from sim import paths

HOUR = 3600
NEW_YEAR = 1798761600  # 2027-01-01 00:00 UTC
APPLICATION_ID = 0x49475055


class Use(NamedTuple):
    kind: str
    name: str | bytes
    hour: int = NEW_YEAR
    gpu: str = "0000:03:00.0"
    held_s: float | None = None
    used_s: float | None = None
    joules: float | None = None
    peak_memory_bytes: int | None = None


def schema() -> str:
    header = (paths.SOURCE / "src/ledger/schema.h").read_text()
    return "".join(re.findall('"(.*)"', header.partition("IGPU_LEDGER_SCHEMA ")[2]))


def make(
    path: Path, uses: Iterable[Use] = (), *, id: str = "", written: int = NEW_YEAR
) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript(
            f"PRAGMA synchronous = OFF; BEGIN; {schema()} PRAGMA user_version = 1;"
            f"PRAGMA application_id = {APPLICATION_ID};"
        )
        db.execute(
            "INSERT INTO ledger VALUES (?, ?)", (id or uuid.uuid4().hex, written)
        )
        db.executemany("INSERT INTO usage VALUES (?,CAST(? AS TEXT),?,?,?,?,?,?)", uses)
    return path


@contextmanager
def kept(path: Path) -> Iterator[None]:
    """Holds the lock and answers requests, as a plugin with nothing to write does."""
    has_ended = threading.Event()

    def answer() -> None:
        while not has_ended.wait(0.01):
            Path(f"{path}-sync").unlink(missing_ok=True)

    with open(f"{path}-lock", "w") as lock, ThreadPoolExecutor() as pool:
        fcntl.flock(lock, fcntl.LOCK_EX)
        pool.submit(answer)
        try:
            yield
        finally:
            has_ended.set()


def change(path: Path, sql: str) -> None:
    with closing(sqlite3.connect(path)) as db:
        db.executescript(sql)


def year_of_jobs(count: int, first: int = 1) -> Iterator[Use]:
    """Jobs of three hours each, of 200 users, in the year before NEW_YEAR."""
    hours = range(NEW_YEAR - 365 * 24 * HOUR, NEW_YEAR, HOUR)
    users = {}
    for n in range(count):
        for hour in hours[n * (len(hours) - 2) // count :][:3]:
            used_s = 3000 / (1 + n % 97)
            amounts = (hour, "0000:03:00.0", 3599.9, used_s, 171.3 * used_s, n << 16)
            yield Use("job", str(first + n), *amounts)
            users[n % 200, hour] = Use("user", f"user{n % 200}", *amounts)
    yield from users.values()
    yield from (Use("unattributed", "", h, used_s=0.1, joules=9e4) for h in hours)


def usage(*words: object, **options: Any) -> subprocess.CompletedProcess[str]:
    command = [str(word) for word in (paths.COMMAND, "usage", *words)]
    return subprocess.run(
        command, capture_output=True, encoding="utf-8", timeout=60, **options
    )


def bill(*words: object, **options: Any) -> Any:
    """The JSON of a `usage` that succeeds and has nothing to say."""
    result = usage("--json", *words, **options)
    assert (result.returncode, result.stderr) == (0, ""), result.stderr
    return json.loads(result.stdout)
