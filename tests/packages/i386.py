"""Builds the working tree in a 32-bit x86 root, and runs the unit tests there."""

import subprocess
import sys
from pathlib import Path

from roots import SOURCE, Root

PACKAGES = """autoconf automake libtool make gcc libc6-dev pkg-config collectd-dev
    libdrm-dev libcmocka-dev""".split()
# Debian has no 32-bit Level Zero loader. The sampler is compiled with this
# machine's headers and linked with its calls left open, so it cannot run.
LEVEL_ZERO_HEADERS = Path("/usr/include/level_zero")
SCRIPT = """
mkdir -p "$SOURCE/build/i386"
cd "$SOURCE/build/i386"
[ -f Makefile ] || linux32 ../../configure -q --enable-werror \
  LEVEL_ZERO_CFLAGS=-I/usr/include LEVEL_ZERO_LIBS=-Wl,--unresolved-symbols=ignore-all
make -s -j"$(nproc)" all
make -s -j"$(nproc)" check VERBOSE=1
"""

if __name__ == "__main__":
    path = Root.cached(PACKAGES, "--architectures=i386", "--skip=check/qemu")
    root = Root(path, SOURCE, LEVEL_ZERO_HEADERS)
    sys.exit(subprocess.call(root.command(SCRIPT, env={"SOURCE": str(SOURCE)})))
