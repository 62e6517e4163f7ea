"""The machines that boot as hosts, and on which of them a test runs."""

from __future__ import annotations

import pytest

from guest import marks
from guest.cards import B580, N100, Setup

MINI_PC = Setup("6.12", (N100,), has_iommu=True)
SERVER = Setup("6.12", (N100, B580))
NEWEST_SERVER = Setup("newest", (N100, B580))


def runs_on(*setups: Setup, core: bool = False) -> pytest.MarkDecorator:
    """With `core`, CI runs it on the machines that have Debian's own kernel."""
    return marks.runs_on(setups, core=core, in_ci=(MINI_PC, SERVER))
