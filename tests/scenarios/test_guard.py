"""The guard makes an unbind wait until what could crash the kernel is closed."""

import errno
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import Collectd
from sim import paths

XE_UNBIND = "/sys/bus/pci/drivers/xe/unbind"
STREAM = 'MetricGroup "ComputeBasic"'
UP, BUSY = "gauge/up-counters", "percent/counter-GPU_BUSY"


class Holder:
    """tests/unit/hold_guard, which has a user of the guard for each GPU."""

    def __init__(self, m):
        program = paths.BUILD / "tests/unit/hold_guard"
        self.process = m.start([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def ask(self, order, gpu=0):
        print(gpu, order, file=self.process.stdin, flush=True)
        code, _, text = self.process.stdout.readline().rstrip("\n").partition(" ")
        return int(code), text

    def arm(self, gpu=0):
        return self.ask("arm", gpu)[0]

    def count(self, gpu=0):
        return self.ask("count", gpu)[0]

    def threads(self):
        tasks = Path(f"/proc/{self.process.pid}/task").iterdir()
        return [(task / "comm").read_text().strip() for task in tasks]


def armed(m):
    holder = Holder(m)
    for index in range(len(m.gpus)):
        assert holder.ask("arm", index) == (0, "")
    return holder


def with_ccs_mode(machine, count=1):
    return machine(
        gpus=[{"model": "b580", "compute_slices": 2, "total_vfs": 2}] * count
    )


def ccs_mode(gpu):
    return f"{gpu.pci_path}/tile0/gt0/ccs_mode"


def touch(m, path, *flags, **how):
    with m.opened(path, *flags, **how) as opener:
        return opener


def test_an_unbind_concerns_all_gpus_of_that_driver(machine):
    m = machine(gpus=["n100", "b580", "b580"])
    holder = armed(m)
    m.unbind(m.gpus[1])
    assert [holder.count(index) for index in range(3)] == [0, 1, 1]


def test_the_other_files_concern_their_own_gpu(machine):
    m = with_ccs_mode(machine, 2)
    holder, gpu = armed(m), m.gpus[0]
    files = [f"{folder}/remove" for folder in (gpu.pci_path, *gpu.bridges)]
    files += [ccs_mode(gpu), f"{gpu.pci_path}/sriov_numvfs"]
    assert len(files) == 6
    for done, file in enumerate(files, 1):
        touch(m, file)
        assert (holder.count(0), holder.count(1)) == (done, 0), file


def test_files_that_come_back_are_guarded_again(machine):
    m = with_ccs_mode(machine)
    holder = armed(m)
    m.unplug(m.gpu)
    assert holder.arm() == -errno.EBUSY
    m.plug(m.gpu)
    assert holder.arm() == 0
    m.set_ccs_mode(m.gpu, 2)
    m.unplug(m.gpu)
    assert holder.count() == 3


@pytest.mark.parametrize("read_only_mount", [False, True])
def test_readers_pass(machine, read_only_mount):
    m = with_ccs_mode(machine)
    holder = armed(m)
    with m.opened(ccs_mode(m.gpu), os.O_RDONLY, read_only_mount=read_only_mount):
        assert holder.arm() == 0
    assert m.run(["cat", ccs_mode(m.gpu)]).stdout == "1\n"
    with pytest.raises(PermissionError):
        touch(m, XE_UNBIND, os.O_RDONLY)
    assert (holder.count(), holder.arm()) == (0, 0)


def test_a_user_can_read_while_an_unbind_waits_for_its_lock(machine):
    m = with_ccs_mode(machine)
    holder = armed(m)
    holder.ask("lock")
    with ThreadPoolExecutor() as pool:
        opening = pool.submit(touch, m, XE_UNBIND)
        m.wait_for(lambda: any(group.unanswered for group in m.fanotify.groups))
        assert holder.ask(f"read {ccs_mode(m.gpu)}")[1] == "1"
        assert not opening.done()
        holder.ask("unlock")
    assert holder.count() == 1


def test_nothing_is_armed_while_a_writer_has_the_file_open(machine):
    m = machine("b580")
    holder = armed(m)
    with m.opened(XE_UNBIND) as opener:
        m.advance(3600)
        message = f"PID {opener.pid} has opened {XE_UNBIND}"
        assert holder.ask("arm") == (-errno.EBUSY, message)
        touch(m, XE_UNBIND)
        m.advance(3600)
        assert holder.arm() == -errno.EBUSY
    assert holder.arm() == 0


def test_another_process_may_close_the_file(machine):
    m = machine("b580")
    holder = armed(m)
    with m.opened(XE_UNBIND) as opener:
        opener.closed_by += 1000
    assert holder.arm() == 0


def test_two_closes_may_come_as_one_event(machine):
    m = machine("b580")
    holder = armed(m)
    with m.opened(XE_UNBIND) as first, m.opened(XE_UNBIND, pid=first.pid):
        gate = m.activity.block("fanotify", "read")
    gate.open()
    m.wait_for(lambda: all(group.is_settled for group in m.fanotify.groups))
    assert holder.arm() == -errno.EBUSY
    m.advance(1)
    assert holder.arm() == 0


def test_one_close_of_two_leaves_the_file_open(machine):
    m = machine("b580")
    holder = armed(m)
    with m.opened(XE_UNBIND) as first:
        touch(m, XE_UNBIND, pid=first.pid)
        m.advance(3600)
        assert holder.arm() == -errno.EBUSY
    assert holder.arm() == 0


def test_an_unseen_reader_counts_as_a_writer_until_it_closes(machine):
    m = with_ccs_mode(machine)
    holder = armed(m)
    with m.opened(ccs_mode(m.gpu), os.O_RDONLY, visible=False):
        assert (holder.count(), holder.arm()) == (1, -errno.EBUSY)
    assert holder.arm() == 0


def test_an_open_that_fails_is_forgotten(machine):
    m = machine("b580")
    holder = armed(m)
    with pytest.raises(PermissionError):
        touch(m, XE_UNBIND, os.O_RDONLY, visible=False)
    m.advance(4.5)  # for so long, another guard could hold it up
    assert holder.arm() == -errno.EBUSY
    m.advance(0.5)
    assert holder.arm() == 0


@pytest.mark.parametrize("obstacle", ["lock", "stick"])
def test_stuck_users_hold_an_open_up_for_4_s_in_all(machine, obstacle):
    m = machine(gpus=["b580"] * 3, real_time=True)
    holder = armed(m)
    stuck = range(3 if obstacle == "lock" else 1)
    for index in stuck:
        holder.ask(obstacle, index)
    assert 4 <= touch(m, XE_UNBIND).waited_s < 5
    for index in stuck:
        holder.ask(f"un{obstacle}", index)
    touch(m, XE_UNBIND)
    assert all(holder.count(index) for index in range(3))


def test_an_open_that_waits_for_a_second_guard_is_not_forgotten(machine):
    m = machine("b580")
    first, second = armed(m), armed(m)
    second.ask("lock")
    with ThreadPoolExecutor() as pool:
        pool.submit(touch, m, XE_UNBIND)
        m.wait_for(lambda: m.fanotify.groups[2].unanswered)
        m.advance(3)
        assert (first.count(), first.arm()) == (1, -errno.EBUSY)
        second.ask("unlock")
    assert (second.count(), first.arm(), second.arm()) == (1, 0, 0)


def test_another_network_namespace_goes_through_the_hosts_init(machine):
    m = machine("b580")
    m.fanotify.enter_network_namespace()
    holder = armed(m)
    m.unbind(m.gpu)
    assert holder.count() == 1


def enter_container(m):
    m.processes.hide_all("namespace")
    m.fanotify.enter_network_namespace()


@pytest.mark.parametrize(
    "obstruct, words",
    [
        (enter_container, "give it the host's network or the host's PIDs"),
        (lambda m: m.kernel.run_as(0, "perfmon"), "grant CAP_SYS_ADMIN"),
        (lambda m: m.kernel.run_as(0, "sys_admin"), "grant CAP_DAC_READ_SEARCH"),
        (
            lambda m: m.tree.file(f"{m.gpu.bridges[1]}/removable", "removable"),
            "0000:01:00.0 is removable",
        ),
    ],
)
def test_what_cannot_be_guarded_says_why(machine, obstruct, words):
    m = machine("b580")
    obstruct(m)
    holder = Holder(m)
    code, text = holder.ask("arm")
    assert code not in (0, -errno.EBUSY) and words in text
    assert not m.fanotify.groups and "intel_gpu_guard" not in holder.threads()


@pytest.mark.parametrize("label", ["docker-default (enforce)", "unconfined"])
def test_nothing_is_watched_under_a_profile_of_apparmor(machine, label):
    m = machine("b580")
    holder = Holder(m)
    m.tree.file(f"/proc/{holder.process.pid}/attr/current", label)
    code, text = holder.ask("arm")
    if label == "unconfined":
        assert code == 0 and m.fanotify.is_marked(XE_UNBIND)
    else:
        assert code == -errno.EACCES and "apparmor=unconfined" in text
        assert not m.fanotify.groups


def test_a_guard_that_makes_an_unbind_fail_lets_go_and_gives_up(machine):
    m = machine("b580")
    holder = armed(m)
    m.fanotify.forbids_writing = True
    with pytest.raises(PermissionError):
        touch(m, XE_UNBIND)
    m.wait_for(lambda: not m.fanotify.is_marked(XE_UNBIND))
    code, text = holder.ask("arm")
    assert code == -errno.EACCES and "security module" in text
    assert holder.count() == 1
    touch(m, XE_UNBIND)


def test_the_guard_ends_with_its_last_user(machine):
    m = machine(gpus=["b580"] * 2)
    holder = armed(m)
    holder.ask("free", 0)
    touch(m, XE_UNBIND)
    assert (holder.count(0), holder.count(1)) == (0, 1)
    assert "intel_gpu_guard" in holder.threads()
    holder.ask("free", 1)
    assert not m.fanotify.groups
    m.wait_for(lambda: "intel_gpu_guard" not in holder.threads())


def has_stream(m):
    return m.level_zero[m.gpu].tiles[0].stream


def streaming(d):
    m = d.machine
    return d.step_until(lambda reading: BUSY in reading.series(m.gpu)).series(m.gpu)


def test_the_plugins_stream_ends_before_an_unbind_and_comes_back(machine):
    m = machine("b580")
    with Collectd(m, STREAM) as d:
        for _ in range(3):
            streaming(d)
            m.unbind(m.gpu)
            m.bind(m.gpu)
        streaming(d)
        assert not m.crashes and not d.logged("warning", "counters")
        m.unbind(m.gpu, announced=False)
        assert m.crashes == ["0000:03:00.0 was unbound with a counter stream open"]


def test_a_stream_on_i915_ends_before_an_unbind_which_would_wait_for_it(machine):
    m = machine("a770")
    with Collectd(m, STREAM) as d:
        d.step_until(lambda reading: has_stream(m))
        with m.opened("/sys/bus/pci/drivers/i915/unbind"):
            assert not has_stream(m)
        d.step_until(lambda reading: has_stream(m))


def test_a_stream_without_a_guard_ends_while_its_unbind_blocks_readers(machine):
    m = machine("a770")
    m.kernel.capabilities.remove("sys_admin")
    with Collectd(m, STREAM) as d:
        d.step_until(lambda reading: has_stream(m))
        m.tree.file(f"{m.gpu.pci_path}/driver_override", "(null)")
        gate = m.activity.block("open", "*/driver_override")
        m.pci.set_driver(m.gpu.pci_path, None)
        m.uevents.send("remove", f"{m.gpu.pci_path}/drm/card0", "drm")
        assert "percent/suspended" not in d.step(2).series(m.gpu)
        m.wait_for(lambda: not has_stream(m))
        assert not d.notifications and not d.logged("warning", "crash")
        gate.open()
        d.step_until(lambda reading: d.notifications)
    assert [n.severity for n in d.notifications] == ["failure"]
    assert len(d.logged("warning", "discovery", "see the kernel log")) == 1


def test_the_unbind_of_another_gpu_costs_one_reading_each_time(machine):
    m = machine("b580")
    with Collectd(m, STREAM) as d:
        streaming(d)
        for _ in range(8):
            touch(m, XE_UNBIND)
            assert not has_stream(m)
            assert d.step().series(m.gpu)[UP] == 1
            m.wait_for(lambda: has_stream(m))
            assert BUSY in d.step().series(m.gpu)
        assert not d.logged("warning") and not d.logged("error")
        assert len(d.logged("counters: they pause")) == 1


def test_no_stream_starts_while_the_file_is_open(machine):
    m = machine("b580")
    with Collectd(m, STREAM) as d:
        streaming(d)
        with m.opened(XE_UNBIND):
            assert all(r.series(m.gpu)[UP] == 1 for r in d.steps(20))
            assert m.level_zero.inits == 1
        d.step()
        m.wait_for(lambda: has_stream(m))
        assert not d.logged("warning")


def test_a_slow_bind_is_no_failure_of_the_counters(machine):
    m = machine("b580")
    with Collectd(m, STREAM) as d:
        streaming(d)
        m.unbind(m.gpu)
        d.step()
        m.pci.set_driver(m.gpu.pci_path, "xe")
        d.step(2)
        assert not d.logged("warning", "counters")
        d.step_until(lambda reading: d.logged("warning", "counters", "no render node"))


def test_a_shortage_leaves_no_stream_without_a_guard(machine):
    m = machine("b580")
    m.activity.fail("fanotify", "/sys/*", errno.ENOMEM, times=2)
    with Collectd(m, STREAM) as d:
        streaming(d)
        m.unbind(m.gpu)
    assert not m.crashes


def test_a_stream_without_a_guard_runs_with_one_warning(machine):
    m = machine("b580", kernel={"perf_event_paranoid": 2})
    m.kernel.capabilities.remove("sys_admin")
    with Collectd(m, STREAM + "\nReleaseAfterIdle 15") as d:
        for _ in range(2):
            m.gpu.load(compute=0.5)
            m.level_zero[m.gpu].set(load=1)
            streaming(d)
            m.gpu.idle()
            m.level_zero[m.gpu].idle()
            d.step_until(lambda reading: not has_stream(m))
        (line,) = d.logged("warning", "counters")
    assert "can crash the kernel" in line and "grant CAP_SYS_ADMIN" in line


@pytest.mark.parametrize(
    "words, warnings",
    [
        ("watch --once -g ComputeBasic", 1),
        ("record --duration 0.3", 1),
        ("selftest", 1),
        ("list --groups", 0),
    ],
)
def test_a_command_without_a_guard_warns_once(machine, words, warnings):
    m = machine("b580", real_time=True)
    command = [paths.COMMAND, *words.split()]
    m.level_zero[m.gpu].memory_bytes = 96 << 20
    guarded = m.run(command)
    m.kernel.capabilities.remove("sys_admin")
    result = m.run(command)
    # In real time, selftest may find either run inconclusive, which is 3.
    assert {result.returncode, guarded.returncode} <= {0, 3}
    assert "crash" not in guarded.stderr
    assert result.stderr.count("while its counters stream can crash") == warnings


@pytest.mark.parametrize("is_removable", [False, True])
def test_doctor_names_only_what_the_guard_cannot_cover(machine, is_removable):
    m = machine("b580", real_time=True)
    if is_removable:
        m.tree.file(f"{m.gpu.pci_path}/removable", "removable")
    result = m.run([paths.COMMAND, "doctor", "--no-daemon", "-g", "ComputeBasic"])
    assert "opens with a period" in result.stdout
    assert ("pulling its cable" in result.stdout) == is_removable
    assert ("crash" in result.stdout) == is_removable


def start_command(m, out, words):
    """In a process group of its own, which a stop needs."""
    with out.open("w") as file:
        options = {"stdout": file, "stderr": subprocess.PIPE, "process_group": 0}
        process = m.start([paths.COMMAND, *words.split()], **options)
    m.wait_for(lambda: has_stream(m) and out.read_text().count("\n") > 5)
    return process


def test_record_ends_at_an_unbind_and_keeps_its_rows(machine, tmp_path):
    m, out = machine("b580", real_time=True), tmp_path / "rows"
    process = start_command(m, out, "record -p 20")
    before = out.read_text()
    m.unbind(m.gpu)
    assert process.wait(30) == 1 and not m.crashes
    assert "closed to make way for an unbind" in process.stderr.read()
    assert out.read_text().startswith(before) and out.read_text().endswith("\n")


def test_watch_says_why_its_counters_pause_and_goes_on(machine, tmp_path):
    m, out = machine("b580", real_time=True), tmp_path / "lines"
    process = start_command(m, out, "watch -n 0.2 -g ComputeBasic")
    with m.opened(XE_UNBIND):
        assert not has_stream(m)
        assert "closed to make way for an unbind" in process.stderr.readline()
    size = len(out.read_text())
    m.wait_for(lambda: "coverage-counters" in out.read_text()[size:] and has_stream(m))


def test_selftest_gives_way_even_while_the_driver_hangs(machine):
    m = machine("b580", real_time=True)
    m.level_zero.fail("zeInit", "hang")
    process = m.start([paths.COMMAND, "selftest"], stdout=subprocess.PIPE)
    m.wait_for(lambda: m.level_zero.sessions)
    m.unbind(m.gpu)
    assert process.wait(30) == 1
    assert "closed to make way" in " ".join(process.stdout.read().split())


def press_ctrl_z(m, process):
    """A command that cannot go on without its stream may end before it stops."""
    process.send_signal(signal.SIGTSTP)
    changes = os.WSTOPPED | os.WEXITED | os.WNOWAIT | os.WNOHANG
    m.wait_for(lambda: os.waitid(os.P_PID, process.pid, changes))


def test_a_stopped_selftest_holds_nothing_up(machine):
    m = machine("b580", real_time=True)
    m.level_zero.fail("zeInit", "hang")
    process = m.start([paths.COMMAND, "selftest"], stdout=subprocess.PIPE)
    m.wait_for(lambda: m.level_zero.sessions and m.fanotify.is_marked(XE_UNBIND))
    press_ctrl_z(m, process)
    m.wait_for(lambda: not m.fanotify.is_marked(XE_UNBIND))
    process.kill()


@pytest.mark.parametrize("words", ["record -p 20", "watch -n 0.2 -g ComputeBasic"])
def test_a_stopped_command_holds_nothing_up(machine, tmp_path, words):
    m = machine("b580", real_time=True)
    process = start_command(m, tmp_path / "out", words)
    press_ctrl_z(m, process)
    m.wait_for(lambda: not m.fanotify.is_marked(XE_UNBIND) and not has_stream(m))
    process.send_signal(signal.SIGCONT)
    assert "Ctrl-Z" in process.stderr.readline()
    if words.startswith("watch"):
        m.wait_for(lambda: has_stream(m) and m.fanotify.is_marked(XE_UNBIND))
