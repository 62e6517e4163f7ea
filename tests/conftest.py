"""Fixtures for every scenario and self-test."""

from __future__ import annotations

import contextlib
import os
import random
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest

from sim import Machine, paths


@pytest.fixture
def machine() -> Iterator[Callable[..., Machine]]:
    """Makes machines, with Machine's arguments, and closes them after the test."""
    with contextlib.ExitStack() as machines:

        def make(*arguments: Any, **options: Any) -> Machine:
            return machines.enter_context(Machine(*arguments, **options))

        yield make


@pytest.fixture(scope="session")
def shared() -> Path:
    """Real catalogues and captures, which are not part of the project."""
    folder = Path(os.environ.get("IGPU_SHARED", paths.SOURCE.parent / "shared"))
    if not folder.is_dir():
        pytest.skip(f"no captures or catalogues at {folder}; set IGPU_SHARED")
    return folder


@pytest.fixture
def chance(request: pytest.FixtureRequest) -> random.Random:
    """Random numbers that follow from the test's name and $IGPU_SEED, or 1."""
    seed = os.environ.get("IGPU_SEED", "1")
    print(f"IGPU_SEED={seed}")
    return random.Random(f"{request.node.name} {seed}")
