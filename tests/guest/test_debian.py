"""Only a mirror's lack of a kernel is a reason to skip."""

import shutil

import pytest
from guest import debian, images
from guest.cards import SINGLES
from guest.machine import Guest

pytestmark = pytest.mark.skipif(not shutil.which("apt-get"), reason="needs apt")


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A folder that stands for the mirror, beside an empty cache."""
    folder = tmp_path / "mirror"
    (folder / "dists").mkdir(parents=True)
    monkeypatch.setenv("IGPU_MIRROR", folder.as_uri())
    monkeypatch.setattr(debian, "CACHE", tmp_path / "cache")
    return folder


def test_a_suite_that_the_mirror_lacks_is_named(mirror):
    with pytest.raises(debian.NotOnMirror, match="lacks Debian trixie"):
        images.kernel("6.12")
    assert [path for path in debian.CACHE.iterdir() if path.is_dir()] == []


def test_a_mirror_that_is_damaged_is_an_error(mirror):
    (mirror / "dists/trixie").mkdir()
    (mirror / "dists/trixie/InRelease").write_text("<html>Please log in</html>\n")
    with pytest.raises(RuntimeError, match="apt-get failed"):
        images.kernel("6.12")


def test_a_mirror_without_qemu_is_an_error_even_if_it_lacks_the_kernel_too(mirror):
    with pytest.raises(RuntimeError, match="lacks Debian sid.*set IGPU_MIRROR"):
        Guest(SINGLES[0])
