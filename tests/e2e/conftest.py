"""Fixtures for the tests against real stores."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path

import pytest

from stores import Carbon, InfluxDb, InfluxDbUdp, Prometheus, Rrd, Store


@pytest.fixture
def stores(tmp_path: Path) -> Iterator[list[Store]]:
    """Every store, running. Join their `writer` texts to feed them all."""
    with contextlib.ExitStack() as running:
        kinds: list[type[Store]] = [Rrd, Carbon, InfluxDb, InfluxDbUdp, Prometheus]
        yield [running.enter_context(kind(tmp_path)) for kind in kinds]
