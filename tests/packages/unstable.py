"""Builds the working tree in a root of Debian unstable, and runs the unit tests."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from roots import SOURCE, Root, run
from unit_tests import PACKAGES, build_and_check


def copy_working_tree(target: Path) -> None:
    """Leaves out what git ignores: the generated files of this machine's automake
    call it by its version, and unstable has another."""
    names = run("git", "ls-files", "-zco", "--exclude-standard", cwd=SOURCE)
    for name in filter(None, names.split("\0")):
        if os.path.lexists(SOURCE / name):  # git lists deleted files too
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(SOURCE / name, target / name, follow_symlinks=False)


def main() -> int:
    if run("dpkg-vendor", "--query", "Vendor").strip() != "Debian":
        sys.exit("scripts/test-unstable needs Debian's apt sources; run it on Debian")
    root = Root(Root.cached([*PACKAGES, "libze-dev"], release="sid"))
    versions = root.run("dpkg-query -W -f '${Package} ${Version}; ' gcc libc6")
    print(f"{versions}remove {root.path} for newer ones", flush=True)
    with tempfile.TemporaryDirectory(prefix="igpu-unstable-") as folder:
        source = Path(folder)
        copy_working_tree(source)
        return build_and_check(root, source, source / "build")


if __name__ == "__main__":
    sys.exit(main())
