"""What clients do while the plugin does not look is charged, and only once."""

import resource
import shutil
import signal
import sqlite3
import subprocess
import threading
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import pytest
from harness.billing import WATTS, Host, leave, run_single_job, seconds, used
from pytest import approx
from sim import paths

DRIVERS = ["a770", "b580", "flex-170"]
STOPS = pytest.mark.parametrize(
    "stop", [signal.SIGTERM, signal.SIGKILL], ids=lambda s: s.name
)
ON_EACH_DRIVER = pytest.mark.parametrize("model", DRIVERS)


@pytest.fixture
def host(machine, tmp_path):
    return lambda *words, **gpu: Host(machine, tmp_path, *words, **gpu)


def await_steps(d, condition):
    """The ledger's thread needs real time, of which a step takes next to none."""
    for _ in range(100):
        d.step()
        with suppress(TimeoutError):
            return d.machine.wait_for(condition, 0.3)
    raise AssertionError(d.output)


@contextmanager
def released(h):
    command = [
        paths.COMMAND,
        "release",
        "-d",
        h.gpu.address,
        "--",
        "sh",
        "-c",
        "echo; exec cat",
    ]
    with h.m.start(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == "\n"
        yield


@contextmanager
def running(h, stop=signal.SIGTERM, interval=10):
    """The ledger's thread has had the real time to read the file."""
    with h.collectd(interval=interval) as d:
        h.m.wait_for(h.ledger.exists)
        request = Path(f"{h.ledger}-sync")
        request.touch()
        await_steps(d, lambda: not request.exists())
        yield d
        assert d.stop(stop) == (0 if stop == signal.SIGTERM else -stop)


def done_s(client):
    """The GPU-seconds of a client that keeps to one class."""
    return sum(
        busy_ns / 1e9 / sum(e.class_name == name for e in client.gpu.engines)
        for name, busy_ns in client.busy_ns.items()
    )


def truth(clients):
    return seconds({name: done_s(client) for name, client in clients.items()})


def finish(h):
    with running(h) as d:
        d.step(2)
    return h.bill()


@STOPS
@ON_EACH_DRIVER
def test_a_restart_charges_live_clients_once(host, model, stop):
    h = host(model)
    with running(h, stop) as d:
        clients = {"old": h.open("old").load(render=0.5), "idle": h.open("idle")}
        opened_ns = h.m.clock.now_ns
        d.step(4)
        h.m.advance(3.3)
    h.m.advance(100)
    clients["born"] = h.open("born").load(video=0.25)
    h.m.advance(200)
    bill = finish(h)
    assert used(bill) == truth(clients)
    assert bill[""]["used_s"] == seconds(0)
    held_s = (h.m.clock.now_ns - opened_ns) / 1e9
    assert [bill["old"]["held_s"], bill["idle"]["held_s"]] == seconds([held_s] * 2)
    assert bill["born"]["held_s"] <= held_s - (0 if h.gpu.backport else 140)


HIDING_JOBS = pytest.mark.parametrize(
    "model, version",
    [("a770", "6.5"), ("a770", "7.2"), ("b580", "6.12"), ("flex-170", "6.1")],
)


@STOPS
@HIDING_JOBS
def test_a_single_job_across_a_restart_is_charged_once(host, model, version, stop):
    h = host(model, version)
    with running(h, stop) as d:
        d.step()
        client = h.open("job")
        run_single_job(client, "render")
        d.step(5)
    h.m.advance(100)
    with running(h) as d:
        d.step(2)
        client.idle()
        d.step(2)
    bill = h.bill()
    assert [bill["job"]["used_s"], bill[""]["used_s"]] == seconds([done_s(client), 0])


@HIDING_JOBS
def test_a_single_job_that_ends_while_collectd_is_down(host, model, version):
    h = host(model, version, power_control="on")
    with running(h) as d:
        client = h.open("job")
        run_single_job(client, "render")
        d.step(5)
    h.m.advance(20)
    client.idle()
    bill = finish(h)
    assert [bill["job"]["used_s"], bill[""]["used_s"]] == seconds([done_s(client), 0])


@pytest.mark.parametrize("runs_asleep", [0, 1])
def test_a_card_that_sleeps_at_the_start_is_caught_up_when_it_wakes(host, runs_asleep):
    h = host("b580")
    with running(h) as d:
        client = h.open("job").load(render=1)
        d.step(2)
    h.m.advance(50)
    client.idle()
    h.m.advance(30)
    for _ in range(runs_asleep):
        finish(h)
    with running(h) as d:
        d.step(2)
        assert h.gpu.pm.suspended
        client.load(render=1)
        d.step(2)
    assert used(h.bill()) == truth({"job": client})


def test_marks_outlast_a_run_that_may_not_see_their_client(host):
    h = host("a770")
    with running(h) as d:
        client = h.open("job", uid=77).load(render=1)
        leaver = h.open("leaver", uid=77).load(video=0.5)
        d.step(2)
        client.idle()
    leave(leaver)

    def marked_after_a_long_run():
        with running(h, interval=400) as d:
            d.step(3)
        with closing(sqlite3.connect(h.ledger)) as db:
            return {row[0] for row in db.execute("SELECT client FROM marks")}

    kernel = h.m.kernel
    privileged = kernel.uid, *kernel.capabilities
    kernel.run_as(1000, "perfmon")
    assert marked_after_a_long_run() == {client.id, leaver.id}
    kernel.run_as(*privileged)
    assert marked_after_a_long_run() == {client.id}
    assert used(h.bill()) == truth({"job": client, "leaver": leaver})


@STOPS
@ON_EACH_DRIVER
def test_a_stop_right_after_the_start_loses_nothing(host, model, stop):
    h = host(model)
    with running(h) as d:
        client = h.open("job").load(render=0.5)
        d.step(2)
    for _ in range(2):
        h.m.advance(50)
        with h.collectd() as d:
            d.stop(stop)
    assert used(finish(h)) == truth({"job": client})


def test_a_kill_soon_after_the_ledgers_first_start_loses_nothing(host):
    h = host("a770")
    with h.collectd() as d:
        h.m.wait_for(lambda: h.ledger.exists() and h.ledger.stat().st_size > 0)
        client = h.open("job").load(render=1)
        d.step(2)
        d.stop(signal.SIGKILL)
    h.m.advance(50)
    assert used(finish(h)) == truth({"job": client})


@pytest.mark.parametrize("goes_on", [True, False])
@pytest.mark.parametrize("engines", [[1, 0, 0, 0] * 2, [1] * 8], ids=["ccs0", "all"])
def test_a_full_max_is_charged_the_time_that_collectd_was_down(host, engines, goes_on):
    h = host("max-1550")
    with running(h) as d:
        client = h.open("job").load(compute=sum(engines) / 8)
        h.gpu.load(compute=engines)
        d.step(3)
    h.m.advance(100)
    if not goes_on:
        client.idle()
    assert used(finish(h)) == seconds({"job": done_s(client) * 8 / sum(engines)})


@ON_EACH_DRIVER
def test_work_during_a_release_is_charged_once(host, model):
    h = host(model)
    with running(h) as d:
        clients = {"old": h.open("old").load(render=0.5)}
        d.step(3)
        with released(h):
            d.step(2)
            clients["born"] = h.open("born").load(video=0.25)
            d.step(4)
        d.step(4)
    bill = h.bill()
    assert bill["old"]["held_s"] == seconds(130)
    assert bill["born"]["held_s"] <= 100.2  # the release began 20 s before its 80
    assert used(bill) == truth(clients)


@HIDING_JOBS
def test_a_single_job_across_a_release_is_charged_once(host, model, version):
    h = host(model, version)
    with running(h) as d:
        client = h.open("job")
        run_single_job(client, "render")
        d.step(3)
        with released(h):
            d.step(4)
        d.step(2)
        client.idle()
        d.step(2)
    bill = h.bill()
    assert [bill["job"]["used_s"], bill[""]["used_s"]] == seconds([done_s(client), 0])


@ON_EACH_DRIVER
def test_a_system_suspend_is_not_charged(host, model):
    h = host(model)
    with running(h) as d:
        client = h.open("job").load(render=0.5)
        d.step(2)
        h.m.advance(4.4)
        h.m.suspend(7200)
        d.step(4)
    job = h.bill()["job"]
    assert [job["used_s"], job["held_s"]] == seconds(
        [done_s(client), 2 * done_s(client)]
    )
    assert job["joules"] <= 2 * done_s(client) * WATTS * 1.02


@pytest.mark.parametrize(
    "is_running, reuses_id", [(True, False), (True, True), (False, True)]
)
@ON_EACH_DRIVER
def test_a_client_that_follows_a_rebind_is_charged_once(
    host, model, is_running, reuses_id
):
    h = host(model)

    def rebind():
        leave(old)
        h.m.unbind(h.gpu)
        h.m.bind(h.gpu)
        process = h.m.processes.spawn("new")
        return process.open(h.gpu, client_id=old.id if reuses_id else None).load(
            render=1
        )

    with running(h) as d:
        old = h.open("old").load(render=0.5)
        d.step(3)
        if is_running:
            new = rebind()
            d.step(4)
    if not is_running:
        new = rebind()
        h.m.advance(40)
        finish(h)
    bill = h.bill()
    assert used(bill) == truth({"old": old, "new": new})
    assert bill["new"]["held_s"] == seconds(done_s(new))


@contextmanager
def full_disk(h, d):
    limits = resource.prlimit(d.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(d.pid, resource.RLIMIT_FSIZE, (4096, limits[1]))
    yield
    resource.prlimit(d.pid, resource.RLIMIT_FSIZE, limits)


@contextmanager
def lock(h, d=None):
    with closing(sqlite3.connect(h.ledger, 30, isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        yield


@pytest.mark.parametrize("trouble", [full_disk, lock])
def test_use_waits_until_the_file_can_be_written(host, trouble):
    h = host("a770")
    with running(h) as d:
        began_ns = h.m.clock.now_ns
        client = h.open("stays").load(render=0.5)
        with trouble(h, d):
            h.visit("leaves", 2.5, 15, video=0.4)
            d.step(2)
            await_steps(d, lambda: d.logged("ledger: "))
        await_steps(d, lambda: d.logged("ledger: working again"))
    bill = h.bill()
    assert used(bill) == seconds({"stays": done_s(client), "leaves": 6})
    assert bill["stays"]["joules"] + bill["leaves"]["joules"] == approx(
        (h.m.clock.now_ns - began_ns) / 1e9 * WATTS, rel=0.02
    )


def test_a_run_that_can_read_the_file_only_at_its_end_loses_nothing(host):
    h = host("a770")
    with running(h) as d:
        client = h.open("job").load(render=0.5)
        d.step(2)
    h.m.advance(100)
    d = h.collectd()
    with ExitStack() as stack:
        with lock(h):
            stack.enter_context(d)
            await_steps(d, lambda: d.logged("ledger: "))
    assert used(finish(h)) == truth({"job": client})


def kill_in_a_write(h, d, delay_s):
    """The journal exists only during a write, which takes real time."""
    journal, is_over = Path(f"{h.ledger}-journal"), threading.Event()

    def watch():
        while not (journal.exists() or is_over.is_set()):
            pass
        time.sleep(delay_s)
        d.stop(signal.SIGKILL)
        h.m.server.notify()

    watcher = threading.Thread(target=watch)
    watcher.start()
    Path(f"{h.ledger}-sync").touch()
    for _ in range(6):
        watcher.join(0.02)
        h.m.advance(1)
    is_over.set()
    watcher.join()
    return journal.exists()


def is_sound(path):
    """Checks a copy, so that the next collectd is the one to meet the journal."""
    copy = path.parent / "copy"
    shutil.rmtree(copy, ignore_errors=True)
    copy.mkdir()
    for file in path.parent.glob(f"{path.name}*"):
        shutil.copy(file, copy)
    with closing(sqlite3.connect(copy / path.name)) as db:
        return db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.parametrize(
    "model, kills",
    [("b580", 8), *(pytest.param(m, 200, marks=pytest.mark.extended) for m in DRIVERS)],
)
def test_kills_at_random_moments(host, chance, model, kills):
    h = host(model)
    classes = {"first": "render", "second": "render", "third": "video"}
    with running(h):
        clients = {name: h.open(name) for name in classes}
    torn = 0
    for _ in range(kills):
        with h.collectd() as d:
            for name, client in clients.items():
                client.load(
                    **{classes[name]: chance.choice([0, chance.uniform(0, 0.5)])}
                )
            d.step(chance.choice([0, 0, 1, 2, 4]))
            h.m.advance(chance.uniform(0, 3))
            if chance.random() < 0.5:
                torn += kill_in_a_write(
                    h, d, chance.choice([0, chance.uniform(0, 0.003)])
                )
            d.stop(signal.SIGKILL)
        assert is_sound(h.ledger)
        h.m.advance(chance.uniform(0, 20))
    clients["first"].load(render=0.5)
    found = used(finish(h))
    true = {name: done_s(client) for name, client in clients.items()}
    print(f"{torn} of {kills} kills left a journal; charged {found} for {true}")
    assert found == approx(true, abs=0.01)
    assert not list(h.ledger.parent.glob("*damaged*"))
