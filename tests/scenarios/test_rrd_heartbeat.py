"""RRD files across a change of Interval: doctor sees the loss, and setup mends it."""

import fcntl
import os
import re
import shutil
import socket
import subprocess
import threading
from time import sleep

import pytest
from harness import Collectd
from harness.daemon import plugin_config
from harness.doctor import doctor, texts
from pytest import approx
from sim import paths

SETUP = paths.PREFIX / "sbin/collectd-intel-gpu-setup"
GPU = "intel_gpu-0000_03_00_0"
BUSY = f"{GPU}/percent-busy-video.rrd"


def rrdtool(*words):
    return subprocess.check_output(["rrdtool", *map(str, words)], text=True)


def create(file, heartbeat=20, source="value"):
    file.parent.mkdir(parents=True, exist_ok=True)
    rrdtool("create", file, f"DS:{source}:GAUGE:{heartbeat}:0:U", "RRA:MAX:0.1:1:9")
    return file


def heartbeat(file):
    return int(re.search(r"minimal_heartbeat = (\d+)", rrdtool("info", file))[1])


def stored(file, start, end):
    words = ["fetch", file, "AVERAGE", "-s", start, "-e", end]
    rows = re.findall(r"(?m)^(\d+): (\d\S+)", rrdtool(*words))
    return [float(value) for time, value in rows if int(time) <= end]


def writer(*lines, plugin="rrdtool"):
    return "\n".join(
        [f"LoadPlugin {plugin}", f"<Plugin {plugin}>", *lines, "</Plugin>\n"]
    )


def configure(folder, text, interval=30, host='Hostname "sim"'):
    file = folder / "collectd.conf"
    file.write_text(f'{host}\nBaseDir "{folder}"\n{plugin_config("", interval)}{text}')
    return file


def mend(config, status=0, **options):
    command = [SETUP, "mend-rrd", "--config", config]
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == status, result
    return result.stdout + result.stderr


def failures(m, config, *words):
    return texts(doctor(m, "--no-daemon", "--config", config, *words), "failed", "RRD")


def follow(advice):
    path = f"{SETUP.parent}:{os.environ['PATH']}"
    subprocess.run(advice.split("run: ")[1], shell=True, check=True, env={"PATH": path})


def run_for(m, d, steps, load):
    """Returns the span of time that has only this load."""
    m.gpu.load(video=load)
    d.step(2)
    start = m.clock.wall_ns // 10**9 + 30
    d.step(steps)
    return start, m.clock.wall_ns // 10**9 - 60


@pytest.fixture
def rrdcached(tmp_path):
    if not shutil.which("rrdcached"):
        pytest.skip("rrdcached is not installed")
    address = tmp_path / "socket"
    command = ["rrdcached", "-g", "-l", f"unix:{address}", "-p", tmp_path / "pid"]
    with subprocess.Popen(command) as process:
        try:
            while not address.exists():
                assert process.poll() is None
                sleep(0.01)
            yield f"unix:{address}"
        finally:
            process.terminate()


@pytest.mark.parametrize("cache", ["none", "collectd", "rrdcached"])
def test_values_are_stored_again_under_a_running_collectd(
    machine, tmp_path, request, cache
):
    m, folder = machine("b580"), f'DataDir "{tmp_path}/my files"'
    m.timers.are_punctual = False
    m.clock.step_wall_clock(-3000)
    file, flush = tmp_path / "my files/sim" / BUSY, []
    text = writer(folder, "CacheTimeout 60" * (cache == "collectd"))
    if cache == "rrdcached":
        address = request.getfixturevalue("rrdcached")
        lines = [folder, f'DaemonAddress "{address}"', "CollectStatistics false"]
        text = writer(*lines, plugin="rrdcached")
        flush = ["flushcached", "--daemon", address, file]

    def has_reached_the_file(time):
        if flush:
            rrdtool(*flush)
        return int(rrdtool("last", file)) >= time

    with Collectd(m, interval=10, extra=text) as d:
        old = run_for(m, d, 20, 0.2)
    assert has_reached_the_file(old[1])
    inode, before = file.stat().st_ino, stored(file, *old)
    assert len(before) >= 10 and before == approx([20] * len(before))

    m.advance(10)
    with Collectd(m, interval=30, extra=text) as d:
        lost = run_for(m, d, 8, 0.4)
        # Not rrdtool, whose lock would make collectd drop an update.
        m.wait_for(lambda: flush or last_update(file) >= lost[1] - 30)
        assert not flush or has_reached_the_file(lost[1])
        [advice] = failures(m, d.folder / "collectd.conf")
        follow(advice)
        assert not failures(m, d.folder / "collectd.conf")
        mended = run_for(m, d, 8, 0.6)
    assert has_reached_the_file(mended[1])
    assert (file.stat().st_ino, stored(file, *old)) == (inode, before)
    assert not stored(file, lost[0], lost[1] - 40)
    # rrdcached gets fractions of seconds, which RRDtool spreads unevenly over rows.
    assert stored(file, *mended) == approx([60] * 15, rel=0.11 if flush else 1e-6)


def last_update(file):
    copy = shutil.copy(file, file.parents[3] / "copy")
    return int(rrdtool("last", copy))


def test_a_shorter_interval_loses_only_detail(machine, tmp_path):
    m, text = machine("b580"), writer(f'DataDir "{tmp_path}"')
    m.timers.are_punctual = False
    m.clock.step_wall_clock(-3000)
    with Collectd(m, interval=30, extra=text) as d:
        d.step(2)
    m.advance(10)
    with Collectd(m, interval=5, extra=text) as d:
        start = m.clock.wall_ns // 10**9 + 40
        for load in [0.2, 0.6] * 18:
            m.gpu.load(video=load)
            d.step()
    assert stored(tmp_path / "sim" / BUSY, start, start + 90) == approx([40] * 3)
    assert not failures(m, d.folder / "collectd.conf")
    assert "No RRD file needs" in mend(d.folder / "collectd.conf")


def test_only_the_heartbeat_of_this_hosts_and_plugins_files_changes(tmp_path):
    ours = [
        create(tmp_path / "sim" / BUSY),
        create(tmp_path / "sim/intel_gpu_user-0-a b'/duration-used.rrd", 2, "seconds"),
        create(tmp_path / "sim/intel_gpu_tile-0-1/power.rrd", 40),
    ]
    create(tmp_path / "sim" / GPU / "longer.rrd", 600)
    create(tmp_path / "sim" / GPU / "power.rrd.old")
    create(tmp_path / "sim/intel_gpu_top-0/power.rrd")
    create(tmp_path / "sim/cpu-0/percent.rrd")
    create(tmp_path / "other" / BUSY)
    (tmp_path / "sim" / GPU / "empty.rrd").touch()
    (tmp_path / "sim" / GPU / "text.rrd").write_text("RRD\0" + "x" * 999)
    os.mkfifo(tmp_path / "sim" / GPU / "pipe.rrd")
    config = configure(tmp_path, "LoadPlugin rrdtool\n")
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    before = {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in files}
    without_rrdtool = {"PATH": "/nonexistent", "RRDCACHED_ADDRESS": f"{tmp_path}/none"}
    assert "of 3 RRD files" in mend(config, env=without_rrdtool)
    for file, (data, date) in before.items():
        changes = sum(a != b for a, b in zip(data, file.read_bytes(), strict=True))
        assert (changes, file.stat().st_mtime_ns) == (file in ours, date), file
    assert [heartbeat(file) for file in ours] == [60] * 3


@pytest.mark.parametrize(
    "text, folder, wanted",
    [
        (writer('DataDir "rrd/"'), "rrd", 60),
        (writer('DataDir "a"') + writer('datadir "b"'), "b", 60),
        (writer('DataDir "a"') + writer('DataDir "b"'), "a", 20),
        (writer('DataDir "a"') + writer('DataDir "b"', plugin="rrdcached"), "b", 60),
        (writer("HeartBeat 45"), "", 45),
        (writer("HeartBeat 30"), "", 60),
        ('<Plugin rrdtool>\nDataDir "a"\n</Plugin>\n', "a", 20),
        ("", "", 20),
    ],
)
def test_the_writers_settings_are_followed(tmp_path, text, folder, wanted):
    file = create(tmp_path / folder / "sim" / BUSY)
    mend(configure(tmp_path, text))
    assert heartbeat(file) == wanted


def test_the_host_has_its_own_name_by_default(tmp_path):
    file = create(tmp_path / socket.gethostname() / BUSY)
    mend(configure(tmp_path, "LoadPlugin rrdtool\n", host="FQDNLookup false"))
    assert heartbeat(file) == 60


def test_doctor_fails_only_where_values_are_lost(machine, tmp_path):
    m, folder = machine("b580"), tmp_path / "it's $mine"
    create(folder / "sim" / BUSY)
    assert not failures(m, configure(folder, writer(), 15))
    # At just twice the interval, every read that is a little late is lost.
    config = configure(folder, writer(), 20)
    assert "mine" not in failures(m, config, "--report")[0]
    follow(*failures(m, config))
    assert not failures(m, config)
    [failure] = failures(m, configure(folder, writer("HeartBeat 20"), 20))
    assert "HeartBeat 20" in failure


def test_a_locked_file_is_waited_for_and_a_damaged_one_is_named(tmp_path):
    config = configure(tmp_path, writer())
    locked, cut = create(tmp_path / "sim" / BUSY), tmp_path / "sim" / GPU / "cut.rrd"
    cut.write_bytes(locked.read_bytes()[:300])
    with locked.open("r+") as holder:
        fcntl.lockf(holder, fcntl.LOCK_EX)
        release = threading.Timer(0.3, fcntl.lockf, [holder, fcntl.LOCK_UN])
        release.start()
        said = mend(config, status=1)
        release.join()
    assert f"cannot mend {cut}" in said and heartbeat(locked) == 60
    assert "does not load the plugin" in mend(tmp_path / "absent", status=1)


@pytest.mark.parametrize("now", [[], ["--now"]])
def test_setup_mends_as_it_changes_the_configuration(tmp_path, now):
    """On a copy of the script whose /etc is a folder, as is that of `collectd -h`."""
    etc, programs = tmp_path / "etc", tmp_path / "bin"
    included, config = etc / "collectd/collectd.conf.d", etc / "collectd/collectd.conf"
    included.mkdir(parents=True)
    programs.mkdir()
    config.write_text(f'Hostname "sim"\nLoadPlugin rrdtool\nInclude "{included}"\n')
    old, late = create(tmp_path / "sim" / BUSY), tmp_path / "sim" / GPU / "late.rrd"
    shutil.copy(old, tmp_path / "sample")
    defaults = f"Config file  {config}\nData directory  {tmp_path}"
    for name, text in {
        "setup": SETUP.read_text().replace("/etc", str(etc)),
        "collectd": f"#!/bin/sh\necho '{defaults}'\n",
        "systemctl": f"#!/bin/sh\necho restarted; cp {tmp_path}/sample {late}\n",
    }.items():
        (programs / name).write_text(text)
        (programs / name).chmod(0o755)

    def setup(*words):
        env = {"PATH": f"{programs}:{os.environ['PATH']}"}
        return subprocess.check_output([programs / "setup", *words], env=env, text=True)

    assert "RRD" not in setup("enable", "media-server") and heartbeat(old) == 20
    said = setup("enable", "slurm-cluster", *now)
    assert said.index("1 RRD file, for an interval of 30 s") < said.index("restart")
    assert heartbeat(old) == 60 and (not now or heartbeat(late) == 60)
    assert "RRD" not in setup("enable", "profiling-box") and heartbeat(old) == 60
    assert "No RRD file needs" in setup("mend-rrd")
    assert "RRD" not in setup("disable", "default")
