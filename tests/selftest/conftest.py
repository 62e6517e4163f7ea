"""Fixtures for the simulator's own tests."""

import pytest

from sim import level_zero


@pytest.fixture(autouse=True)
def one_driver(monkeypatch: pytest.MonkeyPatch) -> None:
    """These tests install the drivers that they mean, whatever $IGPU_DRIVERS says."""
    monkeypatch.setattr(level_zero, "DRIVERS", 1)
