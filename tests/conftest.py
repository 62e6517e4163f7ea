"""Fixtures for every scenario and self-test."""

from __future__ import annotations

import contextlib
import os
import random
import signal
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest

from harness import recorder, speed
from sim import Machine, paths

# A shell's background job, or nohup, ignores these, and so would every program under
# test. A handler that does nothing keeps that for us, but is not inherited.
for _number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
    if signal.getsignal(_number) == signal.SIG_IGN:
        signal.signal(_number, lambda *caught: None)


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


@pytest.fixture(scope="session")
def inference(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A CSV recording of recorder.INFERENCE on an Arc B580, with sensors."""
    out = tmp_path_factory.mktemp("inference") / "run.csv"
    recorder.record_inference(out)
    return out


@pytest.fixture
def chance(request: pytest.FixtureRequest) -> random.Random:
    """Random numbers that follow from the test's name and $IGPU_SEED, or 1."""
    seed = os.environ.get("IGPU_SEED", "1")
    print(f"IGPU_SEED={seed}")
    return random.Random(f"{request.node.name} {seed}")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--fast-sim",
        action="store_true",
        help="keep each worker of -n on one core, and its machines in memory",
    )
    parser.addoption(
        "--cases",
        type=int,
        default=0,
        help="run at most this many cases of each scenario; 0 is all",
    )


def pytest_configure(config: pytest.Config) -> None:
    worker = os.environ.get("PYTEST_XDIST_WORKER")
    if config.getoption("--fast-sim") and worker:
        speed.keep_to_one_core(int(worker.removeprefix("gw")))
        speed.keep_machines_in_memory()


def pytest_collection_modifyitems(
    config: pytest.Config, items: list[pytest.Item]
) -> None:
    if most := config.getoption("--cases"):
        surplus = speed.surplus_cases(items, most)
        config.hook.pytest_deselected(items=list(surplus))
        items[:] = [item for item in items if item not in surplus]


# After -k and -m have chosen. As a decorator it would have no type in Debian 12.
pytest.hookimpl(trylast=True)(pytest_collection_modifyitems)
