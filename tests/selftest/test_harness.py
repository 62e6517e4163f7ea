"""The harness, with collectd's own `table` plugin reading the simulated sysfs."""

import os
import subprocess
import sys

import pytest
from harness import Collectd, Daemon, Reading, Refused
from sim import paths

TABLE = """
<LoadPlugin table>
  Interval {interval}
</LoadPlugin>
<Plugin table>
  <Table "/sys/bus/pci/devices/0000:03:00.0/power/runtime_suspended_time">
    Instance "gpu"
    Separator " "
    <Result>
      Type gauge
      InstancePrefix "asleep"
      ValuesFrom 0
    </Result>
  </Table>
</Plugin>
"""
ASLEEP_MS = "table-gpu/gauge-asleep"


def table(m, interval=10, extra=""):
    extra = TABLE.format(interval=interval) + extra
    return Collectd(m, interval=interval, extra=extra, load_plugin=False)


@pytest.mark.parametrize("interval", [0.1, 1, 60])
def test_each_step_is_one_read_one_interval_later(machine, interval):
    with table(machine("b580"), interval) as d:
        readings = [d.first, *d.steps(300)]
    wanted = [round(n * interval * 1000) for n in range(301)]
    assert [reading[ASLEEP_MS] for reading in readings] == wanted
    assert not d.logged("warning")


def test_steps_follow_collectds_schedule_when_time_jumps(machine):
    m = machine("b580")
    with table(m) as d:
        m.advance(4)
        assert d.step()[ASLEEP_MS] == 10_000
        m.advance(100)
        assert [r[ASLEEP_MS] for r in d.steps(2)] == [110_000, 120_000]
        m.advance(1)
        m.suspend(3600)
        assert [r[ASLEEP_MS] for r in d.steps(2)] == [121_000, 131_000]
        m.clock.step_wall_clock(-50)
        assert [r[ASLEEP_MS] for r in d.steps(2)] == [191_000, 201_000]


def test_notifications_arrive(machine):
    """The limit names the plugin, as the tap's marker is a gauge too."""
    gauge = '<Plugin "table">\n<Type "gauge">\nFailureMax 15000\n</Type>\n</Plugin>'
    limit = f"<Plugin threshold>\n{gauge}\n</Plugin>"
    with table(machine("b580"), extra=f"LoadPlugin threshold\n{limit}") as d:
        d.step(3)
    failures = [n for n in d.notifications if n.severity == "failure"]
    assert [(n.plugin, n.type_instance) for n in failures] == [("table", "asleep")]


def test_a_refused_configuration_raises_with_the_log(machine):
    with pytest.raises(Refused, match="no_such_plugin"):
        table(machine("b580"), extra="LoadPlugin no_such_plugin").start()


def test_a_crash_fails_the_scenario(machine):
    with pytest.raises(Refused, match="status -9"), table(machine("b580")) as d:
        d.process.kill()
        d.step()


@pytest.mark.parametrize("records", [b"a\0001 0 0\0a\0002 0 0\0", b"a\0nan 0 0\0"])
def test_a_reading_refuses_twins_and_values_that_are_not_finite(records):
    with pytest.raises(AssertionError):
        Reading(records)


@pytest.mark.parametrize("options", [{}, {"daemonise": True}, {"user": 65534}])
def test_collectd_runs_in_real_time(machine, options):
    readable = subprocess.run(
        ["test", "-r", paths.PRELOAD], user=65534 if os.getuid() == 0 else None
    )
    if "user" in options and (os.getuid() or readable.returncode):
        pytest.skip("needs root, and a build that any user can read")
    m = machine("b580", real_time=True)
    with Daemon(m, TABLE.format(interval=0.02), **options) as d:
        m.wait_for(lambda: len(m.activity.find("read", "*suspended_time")) >= 3)
        assert {action.pid for action in m.activity.log} == {d.pid}
    assert m.gpu.pm.suspended_ns > 0


def test_the_command_line_runs_a_program_under_load():
    script = "cat /sys/class/drm/card1/device/power/runtime_status; exit 3"
    command = [sys.executable, "-m", "sim", "b580", "--", "sh", "-c", script]
    result = subprocess.run(command, cwd=paths.SOURCE / "tests", capture_output=True)
    assert (result.returncode, result.stdout) == (3, b"active\n")


def test_a_command_run_by_hand_keeps_its_own_double_dash():
    command = [sys.executable, "-m", "sim", "n100", "--", "echo", "a", "--", "b"]
    output = subprocess.check_output(command, cwd=paths.SOURCE / "tests", text=True)
    assert output == "a -- b\n"
