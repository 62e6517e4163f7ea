"""The last commit, as a clone and as a tarball, in a root to build in."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest
from roots import Root, build_root, clean_root, run

from sim import paths


@pytest.fixture(scope="session")
def work() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="igpu-packages-") as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


@pytest.fixture(scope="session")
def clone(work: Path) -> Path:
    run("git", "clone", "-q", f"file://{paths.SOURCE}", work / "clone/source")
    return work / "clone/source"


@pytest.fixture(scope="session")
def builder(work: Path, clone: Path) -> Root:
    root = Root(build_root(), work)
    root.run(
        f"""apt-get update
        apt-get build-dep -y {clone}
        apt-get build-dep -y -a arm64 -P nocheck {clone}"""
    )
    return root


@pytest.fixture(scope="session")
def configured(work: Path, clone: Path, builder: Root) -> Path:
    """A second clone, after autoreconf, with a build folder that is configured."""
    source = work / "configured"
    run("git", "clone", "-q", clone, source)
    builder.run(f"cd {source}; autoreconf -i; mkdir build; cd build; ../configure")
    return source


@pytest.fixture(scope="session")
def tarball(configured: Path, builder: Root) -> Path:
    builder.run(f"make -C {configured}/build dist")
    (file,) = configured.glob("build/*.tar.gz")
    return file


@pytest.fixture
def system(work: Path) -> Iterator[Root]:
    """The distribution with its collectd, and nothing else."""
    root = Root(work / "system", work / "debs")
    (work / "debs").mkdir(exist_ok=True)
    run("cp", "-a", clean_root(), root.path)
    root.run("apt-get update")
    yield root
    shutil.rmtree(root.path)
