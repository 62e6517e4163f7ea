"""intel_gpu_top as an independent judge of an i915 GPU."""

from __future__ import annotations

import json
import re
import shutil
import subprocess
from collections import defaultdict
from statistics import mean
from typing import Any

import pytest

from sim import Gpu
from sim.server import Call

CLASSES = {
    "Render/3D": "render",
    "Blitter": "copy",
    "Video": "video",
    "VideoEnhance": "video_enhance",
    "Compute": "compute",
    "[unknown]": "compute",
}
OBJECT = re.compile(r"^\{.*?^\}", re.DOTALL | re.MULTILINE)


def sample(gpu: Gpu, seconds: float = 1) -> dict[str, Any]:
    """The tool's JSON object for one period, by which a stepped clock moves."""
    if not shutil.which("intel_gpu_top"):
        pytest.skip("intel_gpu_top is not installed")
    machine = gpu.machine
    # Its first object spans no time. Holding it at its next sleep, by when it
    # has printed the second, keeps it from racing through simulated time.
    sleep, sleeps = machine.server.handlers["sleep"], 0

    def sleep_once(call: Call) -> None:
        nonlocal sleeps
        sleeps += 1
        call.wait(lambda: sleeps == 1)
        sleep(call)

    machine.server.handle("sleep", sleep_once)
    command = ["stdbuf", "-oL", "intel_gpu_top", "-J", "-s", str(round(seconds * 1000))]
    command += ["-d", f"drm:/dev/dri/card{gpu.card}"]
    with machine.start(command, stdout=subprocess.PIPE) as process:
        try:
            return _second_object(process)
        finally:
            process.kill()
            process.wait()
            machine.server.handle("sleep", sleep)


def _second_object(process: subprocess.Popen[str]) -> dict[str, Any]:
    assert process.stdout
    text = ""
    # The last brace of an object is not followed by a newline at once.
    while text.count("\n}") < 2 and (more := process.stdout.read(1)):
        text += more
    objects = OBJECT.findall(text)
    assert len(objects) == 2, f"intel_gpu_top printed: {text}"
    return dict(json.loads(objects[1]))


def by_class(period: dict[str, Any]) -> dict[str, float]:
    """Percent busy by engine class, as the mean over the class's engines."""
    shares = defaultdict(list)
    for name, engine in period["engines"].items():
        shares[CLASSES[re.sub(r"/\d+$", "", name)]].append(engine["busy"])
    return {name: mean(each) for name, each in shares.items()}


def intel_gpu_top(gpu: Gpu, seconds: float = 1) -> dict[str, float]:
    return by_class(sample(gpu, seconds))
