"""In a job or a container, commands take only the counters of the GPUs that it has."""

import errno
from pathlib import Path

import pytest

from sim import paths

COMMANDS = {
    "record": "record --json -- true",
    "watch": "watch --once -g ComputeBasic",
    "list": "list --groups",
    "selftest": "selftest",
}


def withhold(m, gpu, how):
    node = f"/dev/dri/renderD{gpu.render}"
    if how == "container":
        m.tree.remove(node)
    else:
        m.drm.withheld[node] = errno.EPERM if how == "cgroup" else errno.EACCES


def run(m, line, *more):
    return m.run([paths.COMMAND, *line.split(), *more])


@pytest.mark.parametrize("name", COMMANDS)
def test_only_the_gpu_that_was_given_is_used(machine, name):
    m = machine(gpus=["b580", "b580"])
    other, own = m.gpus
    withhold(m, other, "container")
    result = run(m, COMMANDS[name])
    shown = result.stdout.replace("_", ":").replace(".", ":")
    assert result.returncode == 0 and own.address.replace(".", ":") in shown
    assert other.address.replace(".", ":") not in shown
    assert f"{other.address} is left out" in result.stderr


@pytest.mark.parametrize("how", ["cgroup", "container", "mode"])
def test_pause_holds_only_the_lease_of_that_gpu(machine, how):
    m = machine(gpus=["b580", "b580"])
    other, own = m.gpus
    withhold(m, other, how)
    folder = Path(m.tree.real("/run/collectd-intel-gpu"))
    folder.mkdir(0o755)
    result = run(m, "pause -- ls", folder)
    assert result.stdout.split() == [own.instance] and "sudo" not in result.stderr


@pytest.mark.parametrize("how", ["cgroup", "container"])
@pytest.mark.parametrize("line", ["pause -d 0 -- true", "record -d 0 -- true"])
def test_a_gpu_that_was_not_given_is_refused_without_advice_on_sudo(machine, how, line):
    m = machine(gpus=["b580", "b580"])
    withhold(m, m.gpus[0], how)
    result = run(m, line)
    assert result.returncode == 125 and "was not given to this job" in result.stderr
    assert "sudo" not in result.stderr


def test_choosing_the_gpus_wakes_none(machine):
    m = machine("b580")
    assert run(m, "pause -- true").returncode == 0 and not m.gpu.pm.wakeups


def test_a_user_outside_the_group_render_can_still_pause(machine):
    m = machine("b580")
    withhold(m, m.gpu, "mode")
    assert run(m, "pause -- true").returncode == 0


@pytest.mark.parametrize(
    "capabilities, paranoid, is_named",
    [((), 1, True), ((), 0, False), (("perfmon",), 1, False)],
)
def test_pause_says_what_the_profiler_lacks(machine, capabilities, paranoid, is_named):
    m = machine("b580")
    m.kernel.run_as(1000, *capabilities)
    m.kernel.sysctl["dev/xe/observation_paranoid"] = paranoid
    result = run(m, "pause -- true")
    assert result.returncode == 0
    assert ("dev.xe.observation_paranoid" in result.stderr) == is_named


def test_each_example_with_a_pause_group_names_the_sysctl():
    examples = [file.read_text() for file in (paths.SOURCE / "conf").rglob("*.conf")]
    with_group = [text for text in examples if "PauseGroup" in text]
    assert with_group and all("enable sysctl" in text for text in with_group)
