"""The installed plugin on Intel's own driver, over a mock of the xe kernel driver.

IGPU_XE_MOCK is the mock's library. IGPU_STACK, if set, is a command that runs its
arguments where that driver and collectd are installed, with the build folder and the
temporary folder at their usual paths.
"""

import os
import shlex
import subprocess
import time

import pytest

from harness.daemon import plugin_config

EXPECTED = {
    "percent-counter-GPU_BUSY": 80,
    "percent-counter-XVE_ACTIVE": 3.906,
    "gauge-counter-GPU_MEMORY_BYTE_READ": 2.52e9,
    "gauge-bandwidth-memory_read": 2.52e9,
    "gauge-up-counters": 1,
}


def latest(folder):
    """By GPU and series, once each has three values."""
    found = {}
    for name in EXPECTED:
        for file in folder.glob(f"mock/intel_gpu-*/{name}-2*"):
            lines = file.read_text().split("\n")[1:-1]
            if len(lines) >= 3:
                found[file.parent.name, name] = float(lines[-1].partition(",")[2])
    return found


@pytest.mark.skipif(
    "IGPU_XE_MOCK" not in os.environ, reason="set IGPU_XE_MOCK to use Intel's driver"
)
def test_two_gpus(tmp_path):
    (tmp_path / "collectd.conf").write_text(
        f'Hostname "mock"\nBaseDir "{tmp_path}"\n'
        + plugin_config('MetricGroup "ComputeBasic"', 0.5)
        + "LoadPlugin csv\n"
    )
    command = [
        *shlex.split(os.environ.get("IGPU_STACK", "")),
        "env",
        f"LD_PRELOAD={os.environ['IGPU_XE_MOCK']}",
        "XEMOCK_GPUS=2",
        f"TMPDIR={tmp_path}",
        f"HOME={tmp_path}",
        *("collectd", "-f", "-C", tmp_path / "collectd.conf"),
    ]
    deadline = time.monotonic() + 30
    with subprocess.Popen(command) as collectd:
        while len(found := latest(tmp_path)) < 2 * len(EXPECTED):
            if time.monotonic() > deadline or collectd.poll() is not None:
                break
            time.sleep(0.2)
        collectd.terminate()
    assert collectd.returncode == 0 and len(found) == 2 * len(EXPECTED)
    for (gpu, name), value in found.items():
        assert value == pytest.approx(EXPECTED[name], 1e-3), (gpu, name)
    assert not (tmp_path / ".cache").exists()
