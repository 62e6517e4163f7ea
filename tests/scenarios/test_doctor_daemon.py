"""doctor tells whether monitoring works, by what the running collectd sees."""

import errno
import fcntl
import os
import shutil
import signal
import socket
from pathlib import Path

import pytest

from harness import Collectd, Daemon, plugin_config
from harness.doctor import doctor, texts
from sim import paths

NOBODY = 65534
GROUP = 'MetricGroup "ComputeBasic"\n'
CLIENTS = 'ClientsBy "process"\n'
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="changes the user")


def installed(d):
    """Makes the daemon's file the one that collectd reads by default."""
    link = Path(d.machine.tree.real("/etc/collectd/collectd.conf"))
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(d.folder / "collectd.conf")
    return d


def edit(d, old, new):
    file = d.folder / "collectd.conf"
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def complaints(report):
    return texts(report, "failed") + texts(report, "warning")


def status_files(m):
    return list(Path(m.tree.real("/run/collectd-intel-gpu")).glob("status*"))


@pytest.mark.parametrize("name", ["n100", "b580", "max"])
def test_a_sound_machine_without_level_zero_is_healthy(machine, name):
    m = machine(name)
    m.level_zero.install(0)
    with installed(Collectd(m, CLIENTS)):
        report = doctor(m, "--strict")
    assert report["healthy"] and report["series"] > 0
    assert "last read the GPUs" in texts(report, "ok", "collectd")[0]
    assert "libze" not in str(report)


@pytest.mark.parametrize("end", [None, signal.SIGTERM, signal.SIGKILL])
def test_a_collectd_that_is_set_up_must_run(machine, end):
    m = machine("b580")
    d = installed(Collectd(m))
    if end:
        d.start()
        d.stop(end)
    for words in ([], ["-c", "/etc/collectd/collectd.conf"]):
        [failure] = complaints(report := doctor(m, *words))
        assert "is not running" in failure and not report["healthy"]
    assert doctor(m, "--no-daemon", "--strict")["healthy"]


def test_a_leftover_file_of_export_does_not_hide_it(machine):
    m = machine("b580")
    with installed(Collectd(m, f"{CLIENTS}Accounting true")) as d:
        Path(m.tree.real("/etc/intel-gpu-metrics.conf")).write_text("Interval 5\n")
        d.step(2)
        assert not complaints(report := doctor(m)) and texts(report, "ok", "collectd")
        assert m.run([paths.COMMAND, "usage"]).returncode == 0
    assert "remove /etc/intel-gpu-metrics.conf" in texts(doctor(m), "failed")[0]


def test_a_reader_s_lock_is_no_sign_of_life(machine):
    m = machine("b580")
    with installed(Collectd(m)):
        pass
    with status_files(m)[0].open() as file:
        fcntl.lockf(file, fcntl.LOCK_SH)
        assert "is not running" in texts(doctor(m), "failed")[0]


def test_another_file_needs_no_daemon_unless_one_has_had_it(machine):
    m = machine("b580")
    draft = Collectd(m, CLIENTS)
    words = ("-c", draft.folder / "collectd.conf")
    with installed(Collectd(m)):
        report = doctor(m, *words)
        assert not complaints(report) and texts(report, "off", "collectd")
        with draft:
            assert texts(doctor(m, *words), "ok", "collectd")
        assert "has ended" in texts(doctor(m, *words), "warning")[0]
        assert not complaints(doctor(m))


def test_a_collectd_without_the_plugin_leaves_only_the_machine_to_check(machine):
    m = machine("b580")
    installed(Daemon(m, "# no intel_gpu here\nLoadPlugin missing"))
    report = doctor(m, "--strict")
    assert report["healthy"] and texts(report, "ok", "pmu")
    assert not {f["section"] for f in report["findings"]} & {"config", "daemon"}


@pytest.mark.parametrize(
    "text", ["LoadPlugin intel-gpu", "<Plugin intel_gpu>\nMaxClients 3"]
)
def test_a_broken_attempt_at_the_plugin_is_not_taken_for_none(machine, text):
    m = machine("b580")
    installed(Daemon(m, text))
    assert texts(doctor(m), "failed", "config")


def test_a_daemon_with_a_file_of_its_own_is_found(machine):
    m = machine("b580")
    with Collectd(m, interval=7):
        assert "interval of 7 s" in texts(doctor(m), "ok", "config")[0]
    assert not complaints(doctor(m))


def test_a_test_run_of_collectd_leaves_no_status(machine):
    m = machine("b580")
    assert Daemon(m, plugin_config()).read_once().returncode == 0
    assert not status_files(m)


def test_a_daemon_that_has_stopped_reading_fails(machine):
    m = machine("b580")
    with installed(Collectd(m)) as d:
        d.step(5)
        m.advance(20)
        assert not complaints(doctor(m))
        m.advance(10)
        assert "has not read the GPUs for 31 s" in texts(doctor(m), "failed")[0]


@pytest.mark.parametrize(
    "old, new, is_change",
    [
        ("MaxClients 3", "maxclients   3 # as before", False),
        ("MaxClients 3", "MaxClients 4", True),
        ('"process"', '"user"', True),
        ("Engine true", "Engine false", True),
        ("ReportByEngine true\n</GPU>", "</GPU>\nReportByEngine true", True),
        ("Interval 10.0", "Interval 20.0", True),
    ],
)
def test_settings_that_the_daemon_lacks_are_a_warning(machine, old, new, is_change):
    m = machine("b580")
    block = '<GPU "03:00.0">\nReportByEngine true\n</GPU>'
    with installed(Collectd(m, f"{CLIENTS}MaxClients 3\n{block}")) as d:
        edit(d, old, new)
        said = complaints(doctor(m))
    assert ["other settings" in text for text in said] == [True] * is_change


@pytest.mark.parametrize("change", ["replaced", "removed"])
def test_a_plugin_that_is_no_longer_the_installed_one_fails(machine, tmp_path, change):
    m = machine("b580")
    plugin = shutil.copy(paths.PLUGIN_DIR / "intel_gpu.so", tmp_path)
    text = plugin_config("", 10).replace(str(paths.PLUGIN_DIR), str(tmp_path))
    with installed(Collectd(m, load_plugin=False, extra=text)):
        assert not complaints(doctor(m))
        os.unlink(plugin)
        if change == "replaced":
            shutil.copy(paths.PLUGIN_DIR / "intel_gpu.so", tmp_path)
        assert "replaced or removed" in texts(doctor(m), "failed", "collectd")[0]


def test_what_the_daemon_lacks_fails_though_this_command_has_it(machine):
    m = machine("b580")
    m.gpu.load(render=0.5)
    privileges = m.kernel.capabilities
    m.kernel.run_as(0)
    with installed(Collectd(m, GROUP)) as d:
        d.step_until(lambda _: d.logged("counters: not permitted"))
        m.kernel.run_as(0, *privileges)
        report = doctor(m)
        assert doctor(m, "--no-daemon")["healthy"]
    for source in ("pmu", "counters"):
        assert d.logged(texts(report, "failed", source)[0].partition(": ")[2])
    assert "enable --now capabilities" in texts(report, "note", "collectd")[0]
    [privileges] = texts(report, "fact", "privileges")
    assert "-CAP_PERFMON" in privileges


@pytest.mark.parametrize("kernel, config", [("7.2", CLIENTS), ("6.12", "")])
def test_a_daemon_that_will_miss_clients_is_known_before_one_comes(
    machine, kernel, config
):
    """On 6.12, xe has no PMU, and the load comes from the clients."""
    m = machine("b580", kernel={"version": kernel})
    m.processes.mount_debugfs()
    m.kernel.run_as(0, "sys_admin", "dac_read_search")
    with installed(Collectd(m, config)):
        [warning] = complaints(doctor(m))
    assert "needs CAP_SYS_PTRACE" in warning


def test_a_source_that_fails_and_recovers_is_followed(machine):
    m = machine("b580")
    m.gpu.load(render=0.5)
    with installed(Collectd(m)) as d:
        d.step(2)
        m.activity.fail("read", "*/temp2_input", errno.EIO, times=1)
        d.step()
        assert "Input/output error" in texts(doctor(m), "failed", "hwmon")[0]
        d.step()
        assert not complaints(doctor(m))


def test_a_single_bad_read_is_no_failure(machine):
    m = machine("b580", real_time=True)
    m.gpu.load(render=0.5)
    with installed(Daemon(m, plugin_config("", 2))):
        m.wait_for(lambda: any("ok hwmon" in f.read_text() for f in status_files(m)))
        m.activity.fail("read", "*/temp2_input", errno.EIO, times=1)
        m.wait_for(lambda: "failed hwmon" in status_files(m)[0].read_text())
        assert not texts(doctor(m), "failed", "hwmon")


def test_counters_that_only_the_daemon_can_open_are_sound(machine):
    m = machine("b580")
    with installed(Collectd(m, GROUP)) as d:
        d.step_until(lambda got: "percent/eu-active" in got.series(m.gpu))
        m.level_zero.install(0)
        report = doctor(m, "--strict")
        assert texts(doctor(m, "-g", "auto"), "failed", "counters")
    assert report["healthy"] and texts(report, "ok", "counters")
    assert report["series"] is None


def test_a_report_keeps_the_failure_of_counters_that_the_file_no_longer_has(machine):
    m = machine("b580")
    m.level_zero.install(0)
    with installed(Collectd(m, GROUP)) as d:
        d.step_until(lambda _: d.logged("counters: Level Zero"))
        edit(d, GROUP, "")
        assert texts(doctor(m, "--report"), "failed", "counters")


@as_root
def test_a_user_who_cannot_read_the_file_still_learns_of_no_monitoring(machine):
    m = machine("b580")
    with installed(Collectd(m, 'Device "8086:1234"')) as d:
        (d.folder / "collectd.conf").chmod(0o600)
        assert "does not read" in texts(doctor(m, user=NOBODY), "warning")[0]
    assert "is not running" in texts(doctor(m, user=NOBODY), "failed")[0]


@as_root
def test_others_are_told_what_the_daemon_has_and_not_what_they_lack(machine):
    m = machine("b580")
    m.processes.spawn("ffmpeg").open(m.gpu).load(render=0.5)
    with installed(Collectd(m, CLIENTS + GROUP)) as d:
        d.step_until(lambda got: "percent/eu-active" in got.series(m.gpu))
        m.kernel.run_as(NOBODY)
        result = m.run([paths.COMMAND, "doctor", "--strict"], user=NOBODY)
        report = doctor(m, user=NOBODY)
        assert doctor(m, "--user", "root", user=NOBODY)["healthy"]
        assert not doctor(m, "--no-daemon", user=NOBODY)["healthy"]
        (d.folder / "collectd.conf").chmod(0o600)
        unread = doctor(m, "--strict", user=NOBODY)
    assert result.returncode == 0 and "sudo" not in result.stdout + result.stderr
    assert all(texts(report, "ok", name) for name in ("pmu", "clients", "counters"))
    assert report["series"] is None
    assert unread["healthy"] and "may not read" in texts(unread, "off", "config")[0]


@as_root
def test_the_daemon_s_own_user_has_what_the_daemon_has(machine):
    m = machine("b580")
    m.processes.spawn("ffmpeg").open(m.gpu)
    folder = Path(m.tree.real("/run/collectd-intel-gpu"))
    folder.mkdir(0o755)
    os.chown(folder, NOBODY, NOBODY)
    os.chmod(m.tree.real("/dev/dri/renderD128"), 0o600)
    with installed(Collectd(m, CLIENTS, user=NOBODY)) as d:
        report = doctor(m, "--user", "nobody")
        assert texts(report, "ok", "clients")
        assert "not root; +CAP_PERFMON" in texts(report, "fact", "privileges")[0]
        assert "collectd cannot open" in texts(report, "warning", "node")[0]
        os.chmod(m.tree.real("/dev/dri/renderD128"), 0o666)
        d.step()
        assert not complaints(doctor(m))


def test_a_gpu_that_has_just_appeared_is_given_until_the_next_read(machine):
    m = machine("b580")
    m.unbind(m.gpu)
    with installed(Collectd(m)):
        m.bind(m.gpu)
        started_ns = m.clock.now_ns
        assert "does not read this GPU" in texts(doctor(m), "warning")[0]
        assert 10 < (m.clock.now_ns - started_ns) / 1e9 < 15

    m = machine("b580", real_time=True)
    m.unbind(m.gpu)
    with installed(Daemon(m, plugin_config("", 4))):
        m.wait_for(lambda: status_files(m))
        m.bind(m.gpu)
        assert not texts(doctor(m), "warning", "collectd")


def test_a_read_while_the_driver_was_starting_is_no_fault(machine):
    m = machine("n100")
    m.unbind(m.gpu, then=m.gpu.driver)  # sysfs names the driver before its nodes
    with installed(Collectd(m)):
        m.bind(m.gpu)
        started_ns = m.clock.now_ns
        assert not texts(doctor(m), "warning", "node")
        assert 10 < (m.clock.now_ns - started_ns) / 1e9 < 15


def test_the_status_is_written_only_for_a_change_or_when_it_has_gone(machine):
    m = machine("b580")
    m.gpu.load(render=0.5)
    with installed(Collectd(m)) as d:
        d.step(3)
        [file] = status_files(m)
        with file.open() as before:
            d.step(3)
            assert os.fstat(before.fileno()).st_nlink == 1
        shutil.rmtree(file.parent)
        d.step()
        assert status_files(m) == [file] and not complaints(doctor(m))


@pytest.mark.parametrize("is_taken", [False, pytest.param(True, marks=as_root)])
def test_the_port_for_prometheus_must_be_open(machine, is_taken):
    m = machine("b580", real_time=True, real_proc=True)
    with socket.socket() as other:
        other.bind(("127.0.0.1", 0))
        port = other.getsockname()[1]
        other.listen() if is_taken else other.close()
        writer = (
            f'<Plugin write_prometheus>\nHost "127.0.0.1"\nPort "{port}"\n</Plugin>'
        )
        d = Daemon(m, f"{plugin_config()}LoadPlugin write_prometheus\n{writer}")
        d.start()
        report = doctor(m, "-c", d.folder / "collectd.conf")
        failures = texts(report, "failed", "collectd")
        d.stop()
    assert [f"listen on port {port}" in text for text in failures] == [True] * is_taken


@pytest.mark.parametrize(
    "text, level, words",
    [
        ("# not yet", "failed", "runs without the plugin"),
        (plugin_config(), "warning", "keeps no status"),
    ],
)
def test_a_collectd_without_a_status_is_found_among_the_processes(
    machine, text, level, words
):
    m = machine("b580", real_proc=True)
    Path(m.tree.real("/run/collectd-intel-gpu")).touch()
    with Collectd(m, load_plugin=False, extra=text) as d:
        edit(d, text, plugin_config())
        m.timers.are_punctual = False
        m.clock.advance(10**8)  # it has not only just started
        report = doctor(m, "-c", d.folder / "collectd.conf")
    assert words in texts(report, level, "collectd")[0]
