"""What the build makes, beyond working programs."""

import re
import subprocess

from sim import paths


def test_the_tarball_names_no_command_as_a_file():
    """make would run it for `make dist`."""
    database = subprocess.run(
        ["make", "-pn", "lint-flags"], cwd=paths.BUILD, capture_output=True, text=True
    ).stdout
    shipped = set(re.search(r"(?m)^EXTRA_DIST = (.*)", database)[1].split())
    commands = set(re.search(r"(?m)^\.PHONY: (.*)", database)[1].split())
    assert "docs" in shipped and "bench" in commands
    assert not shipped & commands


def test_the_plugin_exports_one_symbol():
    command = ["nm", "-D", "--defined-only", paths.PLUGIN_DIR / "intel_gpu.so"]
    symbols = subprocess.check_output(command, text=True).splitlines()
    assert [line.split()[-1] for line in symbols] == ["module_register"]
