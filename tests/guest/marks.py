"""Says on which machines a test runs."""

from __future__ import annotations

from collections.abc import Container, Iterable

import pytest

from .cards import CORE, Setup
from .machine import METRICS_LIBRARIES

needs_metrics_libraries = pytest.mark.skipif(
    not METRICS_LIBRARIES,
    reason="set IGPU_METRICS_LIBRARIES to a folder with Intel's metrics libraries",
)


def runs_on(
    setups: Iterable[Setup], *, core: bool = True, in_ci: Container[Setup] = CORE
) -> pytest.MarkDecorator:
    """With `core` off, CI leaves the test out even on its own machines, `in_ci`."""
    cases = []
    for setup in setups:
        marks = [pytest.mark.extended, pytest.mark.xdist_group(str(setup))]
        if core and setup in in_ci:
            marks.append(pytest.mark.core)
        cases.append(pytest.param(setup, marks=marks, id=str(setup)))
    return pytest.mark.parametrize("setup", cases)
