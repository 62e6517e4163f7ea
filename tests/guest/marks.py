"""Says on which machines a test runs, and where it is known to fail."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import pytest

from .cards import CORE, Setup
from .machine import METRICS_LIBRARIES

needs_metrics_libraries = pytest.mark.skipif(
    not METRICS_LIBRARIES,
    reason="set IGPU_METRICS_LIBRARIES to a folder with Intel's metrics libraries",
)


def runs_on(
    setups: Iterable[Setup],
    *,
    core: bool = True,
    fails_on: Sequence[Setup] = (),
    because: str = "",
    raises: type[Exception] = AssertionError,
) -> pytest.MarkDecorator:
    """With `core` off, CI leaves the test out even on its own machines.

    On `fails_on` it must fail, so that a fix cannot go unnoticed. The harness raises
    no AssertionError when something else goes wrong, so only the test's own count."""
    cases = []
    for setup in setups:
        marks = [pytest.mark.extended, pytest.mark.xdist_group(str(setup))]
        if core and setup in CORE:
            marks.append(pytest.mark.core)
        if setup in fails_on:
            marks.append(pytest.mark.xfail(reason=because, raises=raises, strict=True))
        cases.append(pytest.param(setup, marks=marks, id=str(setup)))
    return pytest.mark.parametrize("setup", cases)


def known_fault(
    setups: Sequence[Setup], because: str, raises: type[Exception] = AssertionError
) -> pytest.MarkDecorator:
    """For a test that fails on all of its machines."""
    return runs_on(setups, core=False, fails_on=setups, because=because, raises=raises)
