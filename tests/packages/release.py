"""Runs the README's two commands on the last commit, as a first user would: in a
bare root of a release, with a container's capabilities, from a long path."""

from __future__ import annotations

import argparse
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from roots import SOURCE, Root, run

# Longer than the address of a Unix socket can be.
CHECKOUT = f"srv/{'a-long-name-' * 10}/collectd-intel-gpu"
SWITCHES = ("IGPU_DRIVERS", "IGPU_SEED", "IGPU_WERROR")
DEVICES = [Path(name) for name in ("/dev", "/dev/pts", "/dev/shm", "/sys")]
DOCKER_CAPABILITIES = """chown dac_override fowner fsetid kill setgid setuid setpcap
    net_bind_service net_raw sys_chroot mknod audit_write setfcap""".split()
CONFINE = "setpriv --bounding-set -all,+" + ",+".join(DOCKER_CAPABILITIES)
BECOME_USER = f"""
{CONFINE} scripts/packages build demo test
id tester 2>/dev/null || useradd --create-home tester
chown -R tester .
export HOME=/home/tester PATH=/usr/bin:/bin
"""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/test-release", description=__doc__)
    parser.add_argument("--user", action="store_true", help="as an ordinary user")
    parser.add_argument("release", help="a code name, such as trixie")
    parser.add_argument("pytest", nargs=argparse.REMAINDER, help="for scripts/test")
    return parser.parse_args()


def script(arguments: argparse.Namespace) -> str:
    user = "--reuid tester --regid tester --clear-groups" if arguments.user else ""
    return f"""cd /{CHECKOUT}
        {BECOME_USER if arguments.user else ""}
        {CONFINE} {user} scripts/demo
        {CONFINE} {user} scripts/test {shlex.join(arguments.pytest)}"""


def main() -> int:
    arguments = parse_arguments()
    bare = Root.cached(["passwd"], release=arguments.release)
    root = Root(bare.with_suffix(f".{os.getpid()}"), *DEVICES)
    run("cp", "-a", bare, root.path)
    run("git", "clone", "-q", f"file://{SOURCE}", root / CHECKOUT)
    env = {name: os.environ[name] for name in SWITCHES if name in os.environ}
    env.setdefault("IGPU_WERROR", "yes")
    status = subprocess.call(root.command(script(arguments), env=env))
    if status:
        print(f"The root is kept in {root.path}", file=sys.stderr)
    else:
        shutil.rmtree(root.path)
    return status


if __name__ == "__main__":
    sys.exit(main())
