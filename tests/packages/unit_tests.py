"""Builds with -Werror in a root, and runs the unit tests there."""

from __future__ import annotations

import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path

from roots import Root

PACKAGES = """autoconf automake libtool make gcc libc6-dev pkg-config collectd-dev
    libdrm-dev libjsmn-dev libsqlite3-dev libcmocka-dev""".split()
SCRIPT = """
cd "$SOURCE"
[ -x configure ] || autoreconf -i >autoreconf.log 2>&1 || { cat autoreconf.log; exit 1; }
mkdir -p "$BUILD"
cd "$BUILD"
[ -f Makefile ] || eval "$CONFIGURE"
for goal in all test-programs check; do
  make -s -j"$(nproc)" $goal VERBOSE=1
done
"""


def build_and_check(
    root: Root, source: Path, build: Path, *options: str, wrapper: Sequence[str] = ()
) -> int:
    """Returns the exit status. `options` go to configure, which `wrapper` runs."""
    configure = [*wrapper, f"{source}/configure", "-q", "--enable-werror", *options]
    env = {
        "SOURCE": str(source),
        "BUILD": str(build),
        "CONFIGURE": shlex.join(configure),
    }
    return subprocess.call(root.command(SCRIPT, source, env=env))
