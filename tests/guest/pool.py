"""Boots machines, and hands each from one test to the next while it is sound."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

import pytest

from .cards import Setup
from .debian import NotOnMirror
from .machine import Guest

G = TypeVar("G", bound=Guest)


def sort_by_machine(items: list[pytest.Item]) -> None:
    """Puts the tests of one machine together, to save boots."""

    def machine_of(item: pytest.Item) -> str:
        callspec = getattr(item, "callspec", None)
        setup = callspec.params.get("setup") if callspec else None
        return str(setup) if isinstance(setup, Setup) else ""

    items.sort(key=machine_of)


class Pool(Generic[G]):
    def __init__(self, boot: Callable[[Setup], G]) -> None:
        self._boot = boot
        self._spare: list[G] = []  # what the last test left, if it can be used again
        self._absent: dict[str, str] = {}  # kernels that the mirror lacks, and why

    def lend(self, setup: Setup) -> Iterator[G]:
        """The body of a fixture."""
        spare, absent = self._spare, self._absent
        if spare and spare[0].setup != setup:
            spare.pop().close()
        if not spare and setup.kernel not in absent:
            try:
                spare.append(self._boot(setup))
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

    def close(self) -> None:
        while self._spare:
            self._spare.pop().close()
