"""Builds the working tree in a root of Debian unstable, and runs the unit tests."""

import sys
import tempfile
from pathlib import Path

from roots import Root, copy_working_tree, run
from unit_tests import PACKAGES, build_and_check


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
