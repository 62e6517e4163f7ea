"""Boots a guest, and runs a shell script in it as root.

In the script, $GPU is the last GPU's folder in sysfs, $NODE is its render node,
and /job/gpu-load gives it work."""

from __future__ import annotations

import argparse
import contextlib
import sys

from .cards import CARDS, Setup
from .images import SUITES
from .machine import Guest


def main() -> int:
    parser = argparse.ArgumentParser("python3 -m guest", description=__doc__)
    parser.add_argument("--log", action="store_true", help="print the kernel's log")
    parser.add_argument("kernel", choices=SUITES)
    parser.add_argument("card", nargs="+", choices=CARDS, help="integrated first")
    parser.add_argument("script")
    arguments = parser.parse_args()
    setup = Setup(arguments.kernel, tuple(CARDS[name] for name in arguments.card))
    with contextlib.closing(Guest(setup)) as guest:
        gpu = guest.gpus[-1]
        try:
            script = f"GPU={gpu.path} NODE={gpu.node}\n{arguments.script}"
            status, output = guest.attempt(script)
        finally:
            if arguments.log:
                print(guest.kernel_log, file=sys.stderr)
    print(output, end="")
    return status


sys.exit(main())
