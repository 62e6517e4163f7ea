"""The ledger's size after a year. ledger_year.c has the assumptions."""

from __future__ import annotations

import contextlib
import sqlite3
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from sim import paths

from .figures import head, line


def size() -> Iterator[str]:
    yield head("A year of 1,000 jobs a day", "Rows", "File")
    for minutes in 10, 60:
        with tempfile.NamedTemporaryFile(dir="/dev/shm") as file:
            program = paths.BUILD / "bench/cost/ledger_year"
            subprocess.run([program, file.name, str(minutes)], check=True)
            with contextlib.closing(sqlite3.connect(file.name)) as ledger:
                (rows,) = ledger.execute("SELECT count(*) FROM usage").fetchone()
            megabytes = Path(file.name).stat().st_size / 1e6
        yield line([f"Jobs of {minutes} minutes", f"{rows:,}", f"{megabytes:.0f} MB"])
