"""The fixture `guest`, for the machine that `runs_on` names."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import pytest

from guest.cards import Setup
from guest.machine import Guest
from guest.pool import Pool, sort_by_machine

pytest_collection_modifyitems = sort_by_machine


@pytest.fixture(scope="session")
def guests() -> Iterator[Pool[Guest]]:
    with contextlib.closing(Pool(Guest)) as pool:
        yield pool


@pytest.fixture
def guest(setup: Setup, guests: Pool[Guest]) -> Iterator[Guest]:
    yield from guests.lend(setup)
