"""Letting go of a GPU, so that it can be unbound."""

import contextlib
import errno
import os
import re
import select
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import Collectd
from pytest import approx
from sim import paths

STREAM, RENDER = 'MetricGroup "ComputeBasic"', "percent/busy-render"
TOTAL = "duration/busy_total-render"
NOBODY = 65534
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can change user")


def release(m, line, **options):
    return m.run([paths.COMMAND, "release", *line.split()], **options)


@contextlib.contextmanager
def released(m, *words):
    """Yields once the command runs. It ends with its input."""
    command = [paths.COMMAND, "release", *words, "--", "sh", "-c", "echo; exec cat"]
    with m.start(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == "\n"
        yield process


def holds(m, gpu):
    streams = [tile.stream for tile in m.level_zero[gpu].tiles if tile.stream]
    events = m.perf.events(gpu.pmu) if gpu.pmu else []
    return bool(streams or events or m.drm.open_files(gpu))


def folder(m):
    return Path(m.tree.real("/run")) / "collectd-intel-gpu"


@pytest.mark.parametrize("config", ["", STREAM])
@pytest.mark.parametrize("name", ["n100", "a770", "b580", "flex"])
def test_nothing_is_held_or_read_while_the_command_runs(machine, name, config):
    m = machine(name)
    m.gpu.load(render=0.4)
    with Collectd(m, config) as d:
        before = d.step(3).series(m.gpu)
        assert holds(m, m.gpu)
        with released(m, "-d", m.gpu.address):
            assert not holds(m, m.gpu)
            m.unbind(m.gpu)
            m.bind(m.gpu)
            m.gpu.load(render=0.4)
            d.step(2)
            m.activity.trace()
            m.activity.clear()
            assert d.step(2).series(m.gpu) == {
                "gauge/released": 1,
                f"gauge/device-8086_{m.gpu.device_id:x}": 1,
            }
            assert not holds(m, m.gpu)
            assert not m.activity.find("read", f"{m.gpu.pci_path}/*")
        after = d.step(3).series(m.gpu)
        assert after[RENDER] == approx(40) and after[TOTAL] > before[TOTAL]
        assert len(d.logged(m.gpu.address, "release")) == 2


def test_other_gpus_are_read_on(machine):
    m = machine(gpus=["a770", "b580"])
    for gpu in m.gpus:
        gpu.load(render=0.4)
    with Collectd(m) as d, released(m, "-d", "1"):
        assert d.step(2).series(m.gpus[0])[RENDER] == approx(40)
        assert [holds(m, gpu) for gpu in m.gpus] == [True, False]


def test_a_collectd_that_starts_meanwhile_keeps_off(machine):
    m = machine("b580")
    m.gpu.load(render=0.4)
    with contextlib.ExitStack() as release_stack:
        release_stack.enter_context(released(m))
        with Collectd(m, STREAM) as d:
            d.step(2)
            assert not m.activity.find("perf_open", "xe*") and not m.level_zero.inits
            release_stack.close()
            assert d.step(3).series(m.gpu)[RENDER] == approx(40)


def test_the_longest_of_several_releases_holds(machine):
    m = machine("b580")
    m.gpu.load(render=0.4)
    with Collectd(m) as d:
        d.step()
        assert release(m, "--for 45").returncode == 0 and not holds(m, m.gpu)
        assert release(m, "--for 5").returncode == 0
        assert release(m, "-- true").returncode == 0
        assert not any(RENDER in r.series(m.gpu) for r in d.steps(4))
        assert d.step(2).series(m.gpu)[RENDER] == approx(40)


def test_the_status_is_the_commands(machine):
    m = machine(gpus=[])
    assert release(m, "-- false").returncode == 1
    assert release(m, "-- no-such-program").returncode == 127
    for line in ("", "--for 5 -- true", "--for 0"):
        assert release(m, line).returncode == 2


def test_any_pci_function_may_be_named_but_no_missing_one(machine):
    m = machine("b580")
    m.unbind(m.gpu, then="vfio-pci")
    m.add_foreign_gpu("0000:09:00.0")
    assert release(m, "-d 03:00.0 -d 09:00.0 --for 30").returncode == 0
    m.bind(m.gpu)
    assert "left alone" in m.run([paths.COMMAND, "doctor"]).stdout
    missing = release(m, "-d 04:00.0 -- echo ran")
    assert missing.returncode == 125 and "04:00.0" in missing.stderr
    assert missing.stdout == ""


def test_a_recording_is_not_cut_short_and_the_command_does_not_run(machine):
    m = machine("b580")
    m.clock.sleeps_advance = False
    record = [paths.COMMAND, "record", "--", "cat"]
    with m.start(record, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL):
        m.level_zero.wait_for_streams()
        m.clock.patience = 0.05
        refused = release(m, "-- echo ran")
        m.clock.patience = 20
    assert (refused.returncode, refused.stdout) == (125, "")
    assert "still in use" in refused.stderr and "record" in refused.stderr
    with released(m):
        assert "left alone" in m.run([paths.COMMAND, "record", "-t", "1"]).stderr


def test_a_stuck_call_keeps_the_command_from_running(machine):
    m = machine("b580")
    m.gpu.load(render=0.4)
    with Collectd(m) as d:
        d.step()
        gate = m.activity.block("ioctl", f"{m.gpu.address}/*", times=1)
        m.clock.patience = 0.1
        d.step()
        assert release(m, "-- true").returncode == 125
        m.clock.patience = 20
        gate.open()
        assert release(m, "-- true").returncode == 0 and not holds(m, m.gpu)


def test_a_plugin_that_has_lost_its_folder_gives_way_at_its_next_read(machine):
    m = machine("b580")
    m.gpu.load(render=0.4)
    with Collectd(m) as d:
        d.step()
        shutil.rmtree(folder(m))
        with m.start([paths.COMMAND, "release", "--for", "60"]) as process:
            m.wait_for(lambda: list(folder(m).glob("*.release")))
            time.sleep(0.1)
            # It gives way earlier if it learns of the removal only now.
            assert process.poll() is None or not holds(m, m.gpu)
            d.step()
            assert process.wait() == 0 and not holds(m, m.gpu)


@as_root
def test_an_ordinary_user_cannot_stop_the_monitoring(machine):
    m = machine("b580")
    with Collectd(m):
        for _ in range(2):
            refused = release(m, "-- true", user=NOBODY)
            assert refused.returncode == 125 and "sudo" in refused.stderr
            assert release(m, "-- true").returncode == 0


# PATH START LENGTH [FILE]: sets a read lock, where 0 0 is all of the file. It also
# opens FILE, or a perf event on itself.
LOCKER = """
import ctypes, fcntl, os, struct, sys
path, start, length, *more = sys.argv[1:]
lock = struct.pack("hhqqi4x", fcntl.F_RDLCK, 0, int(start), int(length), 0)
fcntl.fcntl(os.open(path, os.O_RDONLY), fcntl.F_OFD_SETLK, lock)
if more == ["perf"]:
    clock = struct.pack("II32xQ16x", 1, 64, 0x60)  # software, in user space only
    number = {"x86_64": 298, "aarch64": 241}[os.uname().machine]
    if ctypes.CDLL(None).syscall(number, clock, 0, -1, -1, 0) < 0:
        sys.exit()
elif more:
    os.open(more[0], os.O_RDONLY)
print(flush=True)
sys.stdin.read()
"""
STREAM_MARK, USE_MARK, WHOLE = (1, 1), (2, 1), (0, 0)
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]


@contextlib.contextmanager
def read_lock(path, span, *more, front=AS_NOBODY):
    command = [*front, "/usr/bin/python3", "-c", LOCKER, path, *map(str, span), *more]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as process:
        locked = process.stdout.readline()
        if not locked and "perf" in more:
            pytest.skip("this host gives ordinary users no perf events")
        assert locked
        yield process


def with_empty(folder, then):
    """Runs what follows it in a mount namespace, where `folder` starts empty."""
    setup = f"unset LD_PRELOAD; mount -t tmpfs -o mode=755 none {folder}; {then}"
    return ["unshare", "--mount", "sh", "-ec", f'({setup}); exec "$@"', "sh"]


@pytest.fixture
def m(machine):
    """A machine with real processes, on which a wait of 15 s takes 3."""
    m = machine("b580", real_proc=True)
    m.gpu.load(render=0.4)
    m.clock.patience = 0.2
    return m


def in_sysfs(m):
    return m.tree.real(m.gpu.pci_path)


def attempt(m, command, front=()):
    words = [command, "-d", m.gpu.address, "--", "echo", "ran"]
    result = m.run([*front, paths.COMMAND, *words])
    assert (result.returncode, result.stdout) in [(0, "ran\n"), (125, "")]
    return result


@as_root
@pytest.mark.parametrize("command", ["release", "pause"])
@pytest.mark.parametrize("place", ["files", "run folder", "sysfs", "sysfs, as a mark"])
def test_an_ordinary_users_read_lock_does_not_stop_root(m, place, command):
    with contextlib.ExitStack() as locks, Collectd(m, STREAM) as d:
        m.wait_for(lambda: d.step() and m.level_zero[m.gpu].tiles[0].stream)
        assert attempt(m, "release").returncode == 0
        m.wait_for(lambda: d.step() and m.level_zero[m.gpu].tiles[0].stream)
        for path, span in {
            "files": [(file, WHOLE) for file in folder(m).glob("*.release")],
            "run folder": [(folder(m), WHOLE)],
            "sysfs": [(in_sysfs(m), WHOLE)],
            "sysfs, as a mark": [(in_sysfs(m), STREAM_MARK), (in_sysfs(m), USE_MARK)],
        }[place]:
            locks.enter_context(read_lock(path, span))
        line = [paths.COMMAND, command, "--", "sh", "-c", "echo; exec cat"]
        with m.start(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            assert process.stdout.readline() == "\n"
            d.step(2)
            assert not m.level_zero[m.gpu].tiles[0].stream
            assert holds(m, m.gpu) == (command == "pause")
            assert attempt(m, command).returncode == 0


@as_root
def test_a_read_lock_on_the_lease_does_not_stop_roots_pause(m):
    with Collectd(m, STREAM + '\nPauseGroup "nogroup"'):
        pass
    with read_lock(folder(m) / m.gpu.instance, STREAM_MARK):
        assert attempt(m, "pause").returncode == 0


@as_root
@pytest.mark.parametrize("user", [NOBODY, 0])
def test_a_stopped_watch_that_holds_nothing_does_not_stop_root(m, user):
    m.kernel.run_as(1000)
    folder(m).mkdir(0o755)
    line = [paths.COMMAND, "watch", "--json"]
    watch = m.start(line, stdout=subprocess.PIPE, user=user)
    assert watch.stdout.readline()
    # It ends up in a write to the full pipe, between two reads.
    m.wait_for(lambda: "pipe" in Path(f"/proc/{watch.pid}/wchan").read_text())
    watch.send_signal(signal.SIGSTOP)
    assert not holds(m, m.gpu)
    assert attempt(m, "release").returncode == attempt(m, "pause").returncode == 0


@as_root
@pytest.mark.parametrize(
    "command, mark", [("release", USE_MARK), ("pause", STREAM_MARK)]
)
@pytest.mark.parametrize("what", ["perf events", "the GPU's node"])
def test_what_is_really_held_counts_and_its_holder_is_named(m, command, mark, what):
    node = m.tree.real(f"/dev/dri/renderD{m.gpu.render}")
    os.chmod(node, 0o666)
    with read_lock(in_sysfs(m), mark, "perf" if "perf" in what else node) as holder:
        said = attempt(m, command).stderr
    assert f"python3 (pid {holder.pid}) has {what} open" in said


@as_root
def test_neither_another_gpus_node_counts_nor_one_without_a_mark(machine):
    m = machine(gpus=["b580", "b580"], real_proc=True)
    m.clock.patience = 0.2
    other, own = (m.tree.real(f"/dev/dri/renderD{gpu.render}") for gpu in m.gpus)
    for node in (other, own):
        os.chmod(node, 0o666)
    with read_lock(in_sysfs(m), USE_MARK, other), read_lock(in_sysfs(m), WHOLE, own):
        assert attempt(m, "release").returncode == 0


@as_root
def test_a_recording_is_named(m):
    m.clock.sleeps_advance, m.clock.patience = False, 20
    m.start([paths.COMMAND, "record", "-o", "/dev/null"])
    m.level_zero.wait_for_streams()
    m.clock.patience = 0.2
    for command in ("release", "pause"):
        assert re.search(r"intel-gpu-\w+ \(pid \d+\) has", attempt(m, command).stderr)


@as_root
@pytest.mark.parametrize(
    "front, counts",
    [
        ([], True),
        ([*AS_NOBODY, "--inh-caps=+perfmon", "--ambient-caps=+perfmon"], True),
        ([*with_empty("/run", then="mkdir /run/collectd-intel-gpu"), *AS_NOBODY], True),
        ([*AS_NOBODY, "unshare", "--user", "--map-root-user"], False),
    ],
    ids=["root", "CAP_PERFMON", "a container", "root of a user namespace"],
)
def test_a_mark_alone_counts_only_for_a_privileged_process(m, front, counts):
    with read_lock(in_sysfs(m), USE_MARK, front=front) as holder:
        result = attempt(m, "release")
    assert (result.returncode == 125) == counts
    assert (f"(pid {holder.pid})" in result.stderr) == counts


@as_root
@pytest.mark.parametrize("command, config", [("release", ""), ("pause", STREAM)])
def test_a_collectd_that_shares_neither_run_nor_sysfs_is_found(m, command, config):
    """A container with its own network has its own inodes in sysfs."""
    copy = m.root / "copy"
    subprocess.run(["cp", "-a", in_sysfs(m), copy], check=True)
    apart = with_empty(m.tree.real("/run"), then=f"mount --bind {copy} {in_sysfs(m)}")
    with Collectd(m, config) as d:
        m.wait_for(lambda: d.step() and holds(m, m.gpu))
        if config:
            m.level_zero.wait_for_streams()
        result = attempt(m, command, apart)
        assert result.returncode == 125 and "/run/collectd-intel-gpu" in result.stderr
        assert re.search(r"(collectd|intel-gpu-\w+) \(pid \d+\)", result.stderr)
    assert attempt(m, command, apart).returncode == 0


def children(pid):
    return list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


def kill(pid):
    fd = os.pidfd_open(pid)
    os.kill(pid, signal.SIGKILL)
    assert select.select([fd], [], [], 30)[0]
    os.close(fd)


@pytest.mark.parametrize("how", ["it is killed", "all of its name", "files are closed"])
def test_the_gpu_stays_released_until_the_command_ends(machine, how):
    m = machine("b580")
    m.gpu.load(render=0.4)
    closes = "os.closerange(3, 999);" if how == "files are closed" else ""
    script = f"import os; {closes} print(os.getpid(), flush=True); os.read(0, 1)"
    line = [paths.COMMAND, "release", "--", "/usr/bin/python3", "-c", script]
    with Collectd(m) as d:
        with m.start(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            command = int(process.stdout.readline())
            d.step()
            others = set(children(process.pid)) - {command}
            for pid in [process.pid, *(others if how == "all of its name" else [])]:
                kill(pid)
            assert RENDER not in d.step(3).series(m.gpu) and not holds(m, m.gpu)
            kill(command)
        assert d.step_until(lambda r: RENDER in r.series(m.gpu))


@pytest.mark.parametrize("is_killed", [False, True])
def test_what_the_command_leaves_behind_does_not_keep_the_gpu(machine, is_killed):
    m = machine("b580")
    m.gpu.load(render=0.4)
    script = "LD_PRELOAD= sleep 100 >/dev/null & echo $!; read line"
    line = [paths.COMMAND, "release", "--", "sh", "-c", script]
    with Collectd(m) as d:
        with m.start(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            left = int(process.stdout.readline())
            d.step()
            if is_killed:
                kill(process.pid)
        try:
            assert d.step_until(lambda r: RENDER in r.series(m.gpu))
        finally:
            kill(left)


def test_the_gpu_is_released_until_the_last_of_two_commands_ends(machine):
    m = machine("b580")
    m.gpu.load(render=0.4)
    with Collectd(m) as d:
        with released(m) as first, released(m):
            first.communicate()
            assert RENDER not in d.step(3).series(m.gpu)
        assert d.step(3).series(m.gpu)[RENDER] == approx(40)


@pytest.mark.parametrize("code", [errno.ENFILE, errno.EMFILE, errno.ENOMEM])
@pytest.mark.parametrize("what", ["*/collectd-intel-gpu", "*.release"])
def test_a_request_that_cannot_be_opened_holds(machine, what, code):
    m = machine("b580")
    m.gpu.load(render=0.4)
    with Collectd(m) as d:
        with released(m):
            fault = m.activity.fail("open", what, code)
            assert RENDER not in d.step(3).series(m.gpu) and not holds(m, m.gpu)
            assert fault.hits >= 2
            fault.end()
        assert d.step(3).series(m.gpu)[RENDER] == approx(40)
