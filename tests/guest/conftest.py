"""Boots guests, and hands each from one test to the next while it is sound."""

from __future__ import annotations

from collections.abc import Iterator

import pytest

from guest.cards import Setup
from guest.debian import NotOnMirror
from guest.machine import Guest


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """Puts the tests of one machine together, to save boots."""

    def machine_of(item: pytest.Item) -> str:
        callspec = getattr(item, "callspec", None)
        setup = callspec.params.get("setup") if callspec else None
        return str(setup) if isinstance(setup, Setup) else ""

    items.sort(key=machine_of)


@pytest.fixture(scope="session")
def spare() -> Iterator[list[Guest]]:
    """The guest that the last test left, if it can be used again."""
    guests: list[Guest] = []
    yield guests
    for left in guests:
        left.close()


@pytest.fixture(scope="session")
def absent() -> dict[str, str]:
    """The kernels that the mirror lacks, each with the reason."""
    return {}


@pytest.fixture
def guest(setup: Setup, spare: list[Guest], absent: dict[str, str]) -> Iterator[Guest]:
    if spare and spare[0].setup != setup:
        spare.pop().close()
    if not spare and setup.kernel not in absent:
        try:
            spare.append(Guest(setup))
        except NotOnMirror as reason:
            absent[setup.kernel] = str(reason)
    if setup.kernel in absent:
        pytest.skip(absent[setup.kernel])
    running = spare.pop()
    logged_before = len(running.kernel_log)
    yield running
    print(running.logs())
    try:
        if running.restorable:
            running.restore()
        running.expect_no_warning(since=logged_before)
        if running.restorable:
            spare.append(running)
    finally:
        if not spare:
            running.close()
