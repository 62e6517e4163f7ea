"""Single cases of who is charged what. test_billing_property.py draws others."""

import json
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest
from harness import ledger
from harness.billing import (
    GIB,
    WATTS,
    Host,
    by_name,
    joules,
    leave,
    run_single_job,
    seconds,
    used,
)
from harness.ledger import HOUR
from pytest import approx
from sim import paths
from sim.owners import DOCKER, container_id


@pytest.fixture
def host(machine, tmp_path):
    return lambda *words, **gpu: Host(machine, tmp_path, *words, **gpu)


@pytest.mark.parametrize("version", ["6.5", "7.2"])
@pytest.mark.parametrize("length", [60, pytest.param(600, marks=pytest.mark.extended)])
def test_a_job_that_shows_only_as_its_program_ends(host, version, length):
    h = host("a770", version)
    with h.collectd() as d:
        d.step(2)
        h.m.advance(2.3)
        client = h.open("job")
        h.after(1, lambda: run_single_job(client, "render"))
        h.after(1 + length, client.idle)
        h.after(2 + length, lambda: leave(client))
        sent = d.step(length // 10 + 3).series(h.gpu, process="job")
    job = h.bill()["job"]
    assert job["held_s"] == approx(length + 2, abs=1.5)
    assert [job["used_s"], sent["duration/used"]] == seconds([length] * 2)
    assert [job["joules"], sent["energy/attributed"]] == joules([length * WATTS] * 2)


@pytest.mark.parametrize("version", ["6.5", "7.2"])
def test_nobody_waits_for_anothers_job(host, version):
    h = host("a770", version)
    transcoder, job = h.open("transcoder"), h.open("job")
    with h.collectd() as d:
        d.step(2)
        transcoder.load(video=0.25)
        run_single_job(job, "render")
        sent = d.step(12).series(h.gpu, process="transcoder")
    assert sent["duration/used"] == seconds(30)
    assert sent["energy/attributed"] == joules(120 * WATTS * 0.25 / 1.25)
    bill = h.bill()
    assert sum(row["joules"] for row in bill.values()) == joules(140 * WATTS)
    assert used(bill) == seconds({"transcoder": 30, "job": 120})


def test_jobs_get_their_own_joules_beside_an_idle_client_and_unseen_work(host):
    h = host("a770", "6.5")
    h.open("Xorg")
    h.gpu.load(copy=0.1)
    with h.collectd() as d:
        d.step(2)
        for name, watts in {"hot": 190, "cool": 50}.items():
            h.draw(watts)
            client = h.open(name)
            run_single_job(client, "render")
            d.step(6)
            client.idle()
            d.step()
            leave(client)
        d.step(2)
    bill = h.bill()
    assert used(bill) == seconds({"Xorg": 0, "hot": 60, "cool": 60})
    assert (bill["Xorg"]["used_s"], bill["Xorg"]["joules"]) == (0, 0)
    assert bill["hot"]["joules"] == joules(60 * 190 / 1.1)
    assert bill["cool"]["joules"] == joules(60 * 50 / 1.1)


@pytest.mark.parametrize(
    "asleep_s", [60, pytest.param(900, marks=pytest.mark.extended)]
)
def test_a_fork_while_the_card_sleeps_charges_nothing_again(host, asleep_s):
    h = host("b580")
    with h.collectd() as d:
        d.step()
        client = h.open("job").load(render=1)
        d.step(4)
        client.idle()
        d.step(3)
        assert h.gpu.pm.suspended
        client.holders[0][0].fork()
        leave(client)
        d.step(asleep_s // 10)
        client.load(render=1)
        sent = d.step().series(h.gpu, process="job")
    job = h.bill()["job"]
    assert [job["used_s"], sent["duration/used"]] == seconds([50, 50])
    assert job["held_s"] == seconds(80 + asleep_s)


@pytest.mark.parametrize("model", ["a770", "b580"])
def test_the_series_get_what_a_job_did_while_collectd_was_down(host, model):
    h = host(model)
    with h.collectd() as d:
        d.step()
        h.open("job").load(render=0.5)
        before = d.step(3).series(h.gpu, process="job")["duration/used"]
    h.m.advance(300)
    with h.collectd() as d:
        after = d.step(5).series(h.gpu, process="job")["duration/used"]
    assert [before + after, h.bill()["job"]["used_s"]] == seconds([190, 190])


@pytest.mark.parametrize("has_events", [True, False])
@pytest.mark.parametrize(
    "engines, share",
    [([1, 0, 0, 0] * 2, 1), ([1] + [0] * 7, 0.5), ([1] * 8, 1)],
    ids=["ccs0 of both tiles", "one tile", "all engines"],
)
def test_engines_that_are_switched_off_do_not_count(host, engines, share, has_events):
    h = host("max-1550")
    if not has_events:
        h.m.kernel.run_as(0, "sys_ptrace", "dac_read_search")
    with h.collectd() as d:
        d.step(2)
        client = h.open("job").load(compute=sum(engines) / 8)
        h.gpu.load(compute=engines)
        d.step(6)
        leave(client)
        d.step(2)
    bill = h.bill()
    assert [bill["job"]["used_s"], bill[""]["used_s"]] == seconds([60 * share, 0])
    assert bill["job"]["joules"] == joules(60 * WATTS)


@pytest.mark.parametrize("model", ["a770", "b580"])
def test_one_file_or_three_make_no_difference(host, model):
    h = host(model, power_control="on")
    load = {"render": 0.4, "video": 0.3, "copy": 0.2}
    with h.collectd() as d:
        d.step()
        h.open("one").load(**load)
        process = h.m.processes.spawn("three")
        for name, share in load.items():
            process.open(h.gpu).load(**{name: share})
        d.step(4)
    bill = h.bill()
    assert used(bill) == seconds({"one": 16, "three": 16})
    assert [bill[n]["joules"] for n in ("one", "three")] == joules([20 * WATTS] * 2)


@pytest.mark.parametrize("kind", ["user", "container", "process"])
def test_names_that_become_alike_have_a_bill_each(host, kind):
    h = host("a770")
    shares = {"a.b": 0.1, "a_b": 0.2, "c.d": 0.4}
    for uid, name in enumerate(shares, 1000):
        h.m.owners.login(uid, name)
    with h.collectd(kind, "ReadableNames true") as d:
        d.step()
        for uid, (name, share) in enumerate(shares.items(), 1000):
            h.open(name, uid=uid, cgroup=h.m.owners.docker(name)).load(render=share)
        last = d.step(4)
    sent = {
        name: last.series(h.gpu, **{kind: name})["duration/used"]
        for name in last.parts(h.gpu, kind)
    }
    assert [sent.pop("a_b"), sent.pop("c_d"), *sent.values()] == seconds([8, 16, 4])
    assert used(h.bill()) == seconds({name: 40 * s for name, s in shares.items()})


def test_programs_outside_any_job_are_unattributed_in_a_bill_of_jobs(host):
    h = host("a770")
    with h.collectd("job user") as d:
        d.step(2)
        h.visit("job", 1, 40, {"cgroup": "/slurm/job_1"}, render=0.25)
        h.visit("desktop", 1, 40, render=0.5)
        last = d.step(6)
    assert set(last.parts(h.gpu, "job")) == {"1"}
    for words in (["--by", "job"], ["--by", "job", "--name", "1"]):
        bill = by_name(ledger.bill(*words, h.ledger))
        assert [bill[name]["used_s"] for name in ("1", "")] == seconds([10, 20])
        assert sum(row["joules"] for row in bill.values()) == approx(
            last.series(h.gpu)["energy/package"]
        )
    for words in ([], ["--by", "user"]):
        assert ledger.bill(*words, h.ledger)["unattributed"]["used_s"] == seconds(0)


def run_batches(h, start, count, batch_s, pause_s, stay_s=0):
    """Render work that shows batch by batch. Compute is the likeliest class."""

    def come():
        client = h.open("job")
        for n in range(count):
            h.after(n * (batch_s + pause_s), lambda: run_single_job(client, "render"))
            h.after(n * (batch_s + pause_s) + batch_s, client.idle)
        h.after(count * (batch_s + pause_s) + stay_s, lambda: leave(client))

    h.after(start, come)


@pytest.mark.parametrize(
    "start, count, batch_s, pause_s, stay_s",
    [
        (1.3, 1, 5.5, 0, 2),  # its class shows in the middle of a second
        (1.3, 5, 1.5, 0.05, 0),  # its first batch is charged under another class
        (1.3, 10, 0.8, 0.001, 0),  # its first batch shows before it is charged
        (5.092, 10, 0.8, 0.001, 0),  # a look falls between two batches
        (5.388, 10, 0.8, 0.001, 0),
    ],
)
def test_a_job_without_events_is_charged_once(
    host, start, count, batch_s, pause_s, stay_s
):
    h = host("b580", "6.12", power_control="on")
    with h.collectd() as d:
        d.step()
        idle = h.open("idle")
        d.step()
        h.after(0.5, lambda: leave(idle))
        run_batches(h, start, count, batch_s, pause_s, stay_s)
        d.step(3)
    assert used(h.bill()) == {"idle": 0, "job": seconds(count * batch_s)}


def run_job_that_forks(h, engine_class, fork_s, length_s):
    """The parent exits at the fork."""
    parent = h.m.processes.spawn("job")
    run_single_job(client := parent.open(h.gpu), engine_class)
    h.after(fork_s, lambda: (parent.fork(), parent.exit()))
    h.after(length_s, lambda: leave(client))


@pytest.mark.parametrize("pause_s", [0.15, 0.2])
def test_a_job_that_follows_another_and_forks_keeps_its_start(host, pause_s):
    h = host("meteor-lake")
    with h.collectd() as d:
        d.step(2)
        h.visit("first", 1, 5, copy=1)
        h.after(6 + pause_s, lambda: run_job_that_forks(h, "render", 0.35, 5))
        d.step(3)
    assert used(h.bill()) == seconds({"first": 5, "job": 5})


@pytest.mark.parametrize("start_s", [3.3, 3.8])
def test_an_idle_leaver_pays_nothing_of_a_job_that_forked_unseen(host, start_s):
    """This kernel does not tell who has a job, and the child is younger than it."""
    h = host("a770", "6.5")
    with h.collectd() as d:
        h.open("other").load(video=0.3)
        d.step(2)
        h.visit("idle", 0.5, start_s + 1.5)
        h.after(start_s, lambda: run_job_that_forks(h, "copy", 0.45, 12))
        d.step(3)
    bill = used(h.bill())
    assert [bill["idle"], bill["job"]] == seconds([0, 12])


@pytest.mark.parametrize("version", ["6.5", "7.2"])
@pytest.mark.parametrize("start_s", [3.3, 3.8])
def test_a_job_pays_nothing_of_an_unseen_one_just_before_it(host, version, start_s):
    h = host("a770", version)

    def come(name, length_s):
        run_single_job(client := h.open(name), "copy")
        h.after(length_s, lambda: leave(client))

    with h.collectd() as d:
        h.open("other").load(video=0.3)
        d.step(2)
        h.after(start_s, lambda: come("brief", 0.45))
        h.after(start_s + 0.451, lambda: come("job", 6))
        d.step(3)
    assert h.bill()["job"]["used_s"] == seconds(6)


def test_a_job_that_follows_a_leaver_has_one_class(host):
    h = host("b580", "6.12")
    with h.collectd() as d:
        d.step(2)
        h.visit("first", 0.8, 30.39, render=0.8)
        run_batches(h, 31.2, 1, 5, 0)
        d.step(5)
    assert used(h.bill()) == seconds({"first": 0.8 * 30.39, "job": 5})


def without_events(host, model):
    """A job shows only at its end. The a770 does not tell who has one."""
    h = host(model, {"b580": "6.12", "a770": "6.5"}[model])
    if model == "a770":
        h.m.kernel.run_as(0, "sys_ptrace", "dac_read_search")
    return h


def add_hidden_job(h, client, start_s, length_s, name="render"):
    """The card draws WATTS meanwhile, and a fifth of that afterwards."""
    h.after(start_s, lambda: (run_single_job(client, name), h.draw(WATTS)))
    h.after(start_s + length_s, lambda: (client.idle(), h.draw(WATTS / 5)))


def about(true_j):
    """A job's first and last second have one reading each."""
    return approx(true_j, abs=WATTS)


@pytest.mark.parametrize("model", ["b580", "a770"])
@pytest.mark.parametrize("desktop", [0.02, 0.3, 1])
def test_a_hidden_job_gets_its_joules_beside_other_work(host, model, desktop):
    h = without_events(host, model)
    h.draw(WATTS / 5)
    with h.collectd() as d:
        d.step()
        h.open("desktop").load(copy=desktop)
        h.open("idle").shares["compute"] = 1e-15  # its memory is active
        add_hidden_job(h, h.open("job"), 12.3, 20)
        sent = d.step(4).series(h.gpu)
    device_j = sent["energy/card" if model == "b580" else "energy/package"]
    bill = h.bill()
    job_j = 20 * WATTS / (1 + desktop)
    rest_j = 20 * WATTS / 5 * min(desktop / 0.05, 1)
    assert bill["job"]["joules"] == about(job_j)
    assert bill["desktop"]["joules"] == about(desktop * job_j + rest_j)
    assert bill["idle"]["joules"] == 0
    assert sum(row["joules"] for row in bill.values()) == approx(device_j)


@pytest.mark.parametrize("model", ["b580", "a770"])
def test_so_it_does_beside_work_that_pauses(host, model):
    h = without_events(host, model)
    h.draw(WATTS / 5)
    with h.collectd() as d:
        d.step()
        desktop = h.open("desktop")
        for n in range(5):
            h.after(8 * n + 0.5, lambda: desktop.load(copy=0.25))
            h.after(8 * n + 4.5, desktop.idle)
        add_hidden_job(h, h.open("job"), 2.5, 32)
        d.step(5)
    assert h.bill()["job"]["joules"] == about(16 * WATTS + 16 * WATTS / 1.25)


@pytest.mark.parametrize("has_job", [True, False])
def test_usage_has_the_joules_of_a_job_that_ends_beside_a_silent_one(host, has_job):
    h = without_events(host, "b580")
    with h.collectd() as d:
        d.step()
        h.visit("job", 1, 12, copy=1)
        silent = h.open("silent")
        if has_job:
            add_hidden_job(h, silent, 2.5, 22.5)
        else:
            silent.shares["compute"] = 1e-15
            h.visit("next", 5, 20, render=1)  # so that the GT does not rest
        d.step()
        h.m.advance(3.05)
        job_j = usage_while_time_passes(h)["job"]["joules"]
        d.step(2)
    bill = h.bill()
    assert job_j == approx(bill["job"]["joules"])
    assert job_j == about((6.75 if has_job else 8) * WATTS)
    assert bill["silent"]["joules"] == (about(17.25 * WATTS) if has_job else 0)


@pytest.mark.parametrize("end_s", [19.5, 20], ids=["exits", "collectd stops"])
def test_others_do_not_pay_for_a_job_that_never_shows(host, end_s):
    h = without_events(host, "b580")
    with h.collectd() as d:
        d.step()
        h.open("desktop").load(copy=0.25)
        add_hidden_job(h, client := h.open("job"), 2.1, 99)
        if end_s < 20:
            h.after(end_s, lambda: leave(client))
        device_j = d.step(2).series(h.gpu)["energy/card"]
    bill = h.bill()
    assert bill["desktop"]["joules"] == about(device_j - (end_s - 2.1) * WATTS / 1.25)
    assert sum(row["joules"] for row in bill.values()) == approx(device_j)


@pytest.mark.parametrize("model", ["b580", "a770"])
def test_no_joule_is_lost_or_doubled_by_a_restart_during_a_hidden_job(host, model):
    h = without_events(host, model)
    series = "energy/card" if model == "b580" else "energy/package"
    with h.collectd() as d:
        d.step()
        h.open("desktop").load(copy=0.25)
        h.open("idle").shares["compute"] = 1e-15
        add_hidden_job(h, h.open("job"), 2.1, 45)
        device_j = d.step(2).series(h.gpu)[series]
    with h.collectd() as d:
        device_j += d.step(5).series(h.gpu)[series]
    bill = h.bill()
    assert bill["job"]["used_s"] == seconds(45)
    assert bill["job"]["joules"] == about(27.1 * WATTS / 1.25)
    assert bill["idle"]["joules"] == 0
    assert sum(row["joules"] for row in bill.values()) == approx(device_j)


@pytest.mark.parametrize("lead_s", [0, 3])
def test_a_job_of_minutes_gets_its_joules_too(host, lead_s):
    """Its client has just come, or has worked before and then had no job."""
    h = without_events(host, "b580")
    with h.collectd() as d:
        d.step()
        h.open("desktop").load(copy=0.25)
        h.m.advance(5)
        job = h.open("job")
        if lead_s:
            job.load(render=0.001)
            h.after(1, job.idle)
        add_hidden_job(h, job, lead_s, 150)
        d.step(17)
    assert h.bill()["job"]["joules"] == about(150 * WATTS / 1.25)


@pytest.mark.parametrize("rests", [True, False])
def test_joules_wait_two_minutes_for_an_idle_client_with_active_memory(host, rests):
    """Only a GPU that rests shows that the client has no job."""
    h = without_events(host, "b580")
    h.open("idle").shares["compute"] = 1e-15
    h.gpu.load(copy=0.001)
    job = h.open("job").load(render=0 if rests else 1)
    h.m.advance(60)
    with h.collectd(interval=60) as d:
        if rests:
            d.step(2)
            job.load(render=1)
        sent = d.step(3).series(h.gpu, process="job")
    assert sent["energy/attributed"] == joules(60 * WATTS)
    assert h.bill()["job"]["joules"] == joules(180 * WATTS)
    assert h.bill()["idle"]["joules"] == 0


@pytest.mark.parametrize(
    "model, version, load", [("b580", "6.12", 0.3), ("a770", "7.2", 1)]
)
def test_they_do_not_wait_if_the_gt_rests_or_events_count(host, model, version, load):
    h = host(model, version)
    h.open("idle").shares["compute"] = 1e-15
    with h.collectd() as d:
        d.step(2)
        h.open("job").load(render=load)
        sent = d.step(3).series(h.gpu, process="job")
    assert sent["energy/attributed"] == approx(30 * WATTS, abs=2 * WATTS)


def test_nor_for_a_hidden_job_that_is_charged_in_advance(host):
    h = without_events(host, "b580")
    with h.collectd() as d:
        d.step(2)
        run_single_job(h.open("job"), "render")
        sent = d.step(3).series(h.gpu, process="job")
    assert sent["energy/attributed"] == approx(30 * WATTS, abs=2 * WATTS)


def test_batches_that_are_counted_late_keep_their_joules(host):
    h = host("meteor-lake")
    with h.collectd() as d:
        d.step(2)
        run_batches(h, 1.3, 160, 0.2, 0.05)
        d.step(5)
    assert h.bill()["job"]["joules"] == approx(40 * WATTS, rel=0.03)


@pytest.mark.parametrize("gpu", [("tiger-lake", "6.1"), ("lunar-lake", "7.2")])
@pytest.mark.parametrize("start_s", [3.5, 3.9])
def test_a_job_pays_no_joules_of_the_rest_before_it(host, gpu, start_s):
    """It ends just before a look, so only its first slice is partly idle."""
    h = host(*gpu, power_control="on")
    with h.collectd() as d:
        d.step(2)
        h.visit("job", start_s, 9.99 - start_s, render=1)
        d.step(3)
    assert h.bill()["job"]["joules"] == joules((9.99 - start_s) * WATTS)


@pytest.mark.parametrize("gpu", [("a770", "7.2"), ("b580", "7.2"), ("b580", "6.12")])
@pytest.mark.parametrize("phase_s", [0, 0.1, 0.17])
def test_the_joules_of_frames_do_not_depend_on_their_phase(host, gpu, phase_s):
    """Looks at new clients come more often than these frames."""
    h = host(*gpu)
    busy = set()

    def switch(client, name, is_on):
        (busy.add if is_on else busy.remove)(name)
        run_single_job(client, name) if is_on else client.idle()
        h.draw(10 + 50 * len(busy))

    def add_frames(program, name, start_s, frame_s):
        client = h.open(program)
        for n in range(48):
            h.after(start_s + n / 4, lambda: switch(client, name, True))
            h.after(start_s + n / 4 + frame_s, lambda: switch(client, name, False))

    h.draw(10)
    with h.collectd(interval=2) as d:
        d.step(2)
        add_frames("big", "render", 1, 0.15)
        add_frames("small", "copy", 1 + phase_s, 0.05)
        first = d.step(2).series(h.gpu)
        last = d.step(4).series(h.gpu)
        d.step(3)
    assert last["energy/unattributed"] == approx(first["energy/unattributed"], abs=1)
    bill = h.bill()
    big_j, small_j = bill["big"]["joules"], bill["small"]["joules"]
    assert big_j / (big_j + small_j) == approx(0.75, abs=0.01)


@pytest.mark.parametrize("model", ["a770", "meteor-lake", "flex-170"])
def test_work_that_ends_just_before_a_look_is_counted_once(host, model):
    """Its GT has been awake for nearly all the slice, and its events lag."""
    h = host(model, "6.1" if model == "flex-170" else "7.2", power_control="on")
    client = h.open("job")
    with h.collectd() as d:
        d.step(2)
        h.visit("first", 0.5, 2, render=1)  # the driver renews its times as this ends
        h.after(3, lambda: client.load(render=1))
        h.after(9.9999, client.idle)
        h.visit("next", 15, 5, render=1)
        sent = d.step(3).series(h.gpu)
    assert 13.8 <= sent["duration/busy_total-render"] <= 14.001
    assert sent["duration/unattributed"] == approx(0, abs=0.01)


def test_owners_past_both_caps_are_in_the_ledger(host):
    h = host("a770")
    true = {}
    with h.collectd(more="MaxClients 2\nMaxClientNamesPerDay 3") as d:
        d.step()
        for n in range(8):
            h.visit(f"p{n}", 0.5 + 40 * (n // 4), 30, render=0.03 * (n + 1))
            true[f"p{n}"] = 30 * 0.03 * (n + 1)
        names = set().union(*(r.parts(h.gpu, "process") for r in d.steps(9)))
        assert d.logged("raise MaxClients") and d.logged("raise MaxClientNamesPerDay")
    assert len(names - {"other"}) == 3
    assert used(h.bill()) == seconds(true)


def let_names_be_looked_up(h, length):
    """That thread needs real time, of which a simulated second takes next to none."""
    for _ in range(length):
        h.m.advance(1)
        until = time.monotonic() + 0.02
        h.m.wait_for(lambda: time.monotonic() > until)


@pytest.mark.parametrize("model", ["a770", "b580"])
def test_a_container_between_two_reads_has_its_name(host, model):
    h = host(model)
    with h.collectd("container", "ReadableNames true", interval=30) as d:
        d.step()
        h.visit("app", 2.4, 6, {"cgroup": h.m.owners.docker("brief")}, render=1)
        let_names_be_looked_up(h, 9)
        file = f"{DOCKER}/containers/{container_id('brief')}/config.v2.json"
        Path(h.m.tree.real(file)).unlink()
        last = d.step(2)
    assert last.parts(h.gpu, "container") == {"brief"}
    assert last.series(h.gpu, container="brief")["duration/used"] == seconds(6)
    assert used(h.bill()) == seconds({"brief": 6})


def test_a_stream_of_new_containers_has_none_under_its_id(host):
    h = host("a770")
    names = [f"task{n}" for n in range(60)]
    with h.collectd("container", "ReadableNames true", interval=60) as d:
        d.step()
        for n, name in enumerate(names):
            h.visit(
                "app", 0.3 + n * 0.7, 5, {"cgroup": h.m.owners.docker(name)}, render=0.1
            )
        let_names_be_looked_up(h, 50)
        d.step()
    assert set(used(h.bill())) == set(names)


@pytest.mark.parametrize("model", ["a770", "b580", "flex-170"])
def test_peak_memory_is_the_most_that_an_owner_had_at_once(host, model):
    h = host(model)
    with h.collectd(interval=30) as d:
        d.step()
        first, second = h.open("job").load(render=0.5), h.open("job", 2 * GIB)
        for when, client, size in (4, first, 4), (8, first, 1), (12, second, 3):
            h.after(when, lambda c=client, s=size: setattr(c, "vram", s * GIB))
        d.step(2)
    assert h.bill()["job"]["peak_memory_bytes"] == 6 * GIB


@pytest.mark.parametrize(
    "model, version, is_single",
    [("b580", "7.2", False), ("a770", "7.2", True), ("a770", "6.5", True)],
)
def test_use_is_divided_at_an_hours_edge(host, model, version, is_single):
    h = host(model, version, power_control="on")
    h.m.clock.step_wall_clock(HOUR - (h.m.clock.wall_ns // 10**9 + 45) % HOUR)
    with h.collectd() as d:
        d.step(2)
        client = h.open("job")
        client.run_on_one_engine("render", 1, is_single)
        d.step(6)
        client.idle()
        d.step()
    first, second = h.hours("job")
    assert first == approx((25, 25, 25 * WATTS), rel=0.02)
    assert second == approx((45, 35, 35 * WATTS), rel=0.02)


def usage_while_time_passes(h):
    """The plugin answers after its next look, for which the clock has to move."""
    command = [paths.COMMAND, "usage", "--json", h.ledger]
    request = Path(f"{h.ledger}-sync")
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        h.m.wait_for(lambda: request.exists() or process.poll() is not None)
        for _ in range(14):
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.1)
                break
            h.m.advance(0.5)
        return by_name(json.load(process.stdout))


@pytest.mark.parametrize("wait", [0.05, 4])
@pytest.mark.parametrize("model", ["a770", "b580"])
def test_usage_has_all_of_a_job_that_has_just_ended(host, model, wait):
    h = host(model, power_control="auto")
    h.draw(WATTS / 10)
    with h.collectd(interval=30) as d:
        h.visit("earlier", 1, 5, render=1)  # a card that never woke has no total yet
        d.step(2)
        h.visit("job", 1.4, 12, render=1)
        h.after(1.4, lambda: h.draw(WATTS))
        h.after(13.4, lambda: h.draw(WATTS / 10))
        h.m.advance(13.4 + wait)
        job = usage_while_time_passes(h)["job"]
        d.step()
        assert h.gpu.pm.suspended
    assert job["used_s"] == seconds(12)
    assert job["joules"] == joules(12 * WATTS)
    assert job["joules"] == approx(h.bill()["job"]["joules"])


def test_usage_has_the_job_of_a_user_who_has_no_login(host):
    h = host("a770")
    process = {"uid": 4242, "cgroup": "/system.slice/slurmstepd.scope/job_7/step_0"}
    with h.collectd("job user", "ReadableNames true", interval=30) as d:
        d.step(2)
        h.visit("job", 1.4, 8, process, render=1)
        let_names_be_looked_up(h, 10)
        assert used(usage_while_time_passes(h)) == seconds({"7": 8, "4242": 8})


@pytest.mark.parametrize("model", ["a770", "b580"])
def test_copying_and_then_computing_add_up(host, model):
    h = host(model)
    with h.collectd(interval=60) as d:
        d.step()
        client = h.open("job")
        h.after(3.2, lambda: client.load(copy=1))
        h.after(23.2, lambda: client.load(copy=0, compute=1))
        h.after(53.2, client.idle)
        sent = d.step(2).series(h.gpu, process="job")
    assert [sent["duration/used"], h.bill()["job"]["used_s"]] == seconds([50, 50])


BYSTANDERS = [("a770", "6.5"), ("a770", "7.2"), ("b580", "6.12"), ("b580", "7.2")]


@pytest.mark.parametrize("model, version", BYSTANDERS)
def test_brief_visitors_are_not_charged_to_bystanders(host, model, version):
    h = host(model, version)
    h.open("idle")
    with h.collectd() as d:
        d.step(2)
        h.visit("worker", 0.2, 30.3, render=0.2)
        h.visit("waiter", 0.2, 20.3)
        for n in range(50):
            h.visit("visitor", 0.45 + 0.77 * n, 0.3, render=0.8)
        d.step(6)
    found = used(h.bill())
    assert found.pop("visitor", 0) <= 50 * 0.3 * 0.8 * 1.02
    assert found == seconds({"idle": 0, "waiter": 0, "worker": 30.3 * 0.2})


@pytest.mark.parametrize("model, version", BYSTANDERS)
def test_a_hidden_process_is_not_charged_to_bystanders(host, model, version):
    h = host(model, version)
    h.open("idle")
    hidden = h.open("hidden", uid=1001)
    hidden.holders[0][0].protect()
    with h.collectd() as d:
        d.step(2)
        hidden.load(render=1)
        h.visit("waiter", 0.2, 20.3)
        h.visit("worker", 0.2, 30.3, video=0.2)
        d.step(5)
    assert used(h.bill()) == seconds({"idle": 0, "waiter": 0, "worker": 30.3 * 0.2})


def test_the_log_says_when_many_clients_slow_the_looks(host):
    h = host("a770")
    process = h.m.processes.spawn("crowd")
    with h.collectd() as d:
        process.open(h.gpu).load(render=0.5)
        d.step(2)
        assert not d.logged("accounting:")
        for _ in range(599):
            process.open(h.gpu)
        d.step(2)
        (line,) = d.logged("accounting:")
        assert "600 clients are read only every 3 s" in line
    assert used(h.bill()) == seconds({"crowd": 20})
