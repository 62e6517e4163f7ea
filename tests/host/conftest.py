"""The fixture `host`, for the machine that `runs_on` names."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import pytest

from guest.cards import Setup
from guest.pool import Pool, sort_by_machine
from host.machine import Host

pytest_collection_modifyitems = sort_by_machine


@pytest.fixture(scope="session")
def hosts() -> Iterator[Pool[Host]]:
    with contextlib.closing(Pool(Host)) as pool:
        yield pool


@pytest.fixture
def host(setup: Setup, hosts: Pool[Host]) -> Iterator[Host]:
    yield from hosts.lend(setup)
