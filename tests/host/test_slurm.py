"""Real Slurm jobs, between the prolog and the epilog of the manual."""

import re

from guest.marks import needs_metrics_libraries
from host import ledger, rrd
from host.marks import SERVER, runs_on
from host.slurm import INTERVAL, Slurm
from pytest import approx

WORK = "echo job $SLURM_JOB_ID >&2; exec /job/gpu-load"


def start_job(slurm, gpu, percent, gres="gpu", **options):
    """Returns the job's process and its number."""
    process = gpu.load(
        "render",
        percent,
        start=lambda words: gpu.guest.start(slurm.srun(gpu, f"{WORK} {words}", gres)),
        **options,
    )
    found = gpu.guest.wait_for(
        lambda: re.search(r"(?m)^job (\d+)", process.errors + process.output), "its id"
    )
    return process, found[1]


@runs_on(SERVER)
def test_a_job_and_its_user_are_in_rrd(host, record_property):
    slurm = Slurm(host)
    jobs = [start_job(slurm, gpu, 40)[1] for gpu in host.gpus]
    since = host.now()
    for gpu, job in zip(host.gpus, jobs):
        for owner in ({"job": job}, {"user": "tenant"}):
            file = rrd.file_of(gpu, "percent-busy-render", **owner)
            stored = rrd.mean_since(gpu, file, since, INTERVAL)
            record_property(file, stored)
            assert stored == approx(40, abs=2)


@runs_on(SERVER)
def test_short_jobs_are_charged_in_full(host, record_property):
    """In the ledger as soon as they end, and then in RRD."""
    slurm, bills, ended = Slurm(host), ledger.Bills(host, record_property), []
    host.change(f"{host.gpus[1].path}/tile0/gt0/engines/rcs/job_timeout_ms", 10000)
    loads = {f"{seconds} s": ledger.steady(seconds) for seconds in (5, 12, 30)}
    loads["one batch"] = {"percent": 100, "period_ms": 8000, "jobs": 1}, 8
    for gpu in host.gpus:
        for name, (options, true_s) in loads.items():
            process, job = start_job(slurm, gpu, **options)
            assert process.wait() == 0
            case = f"{gpu.card.driver}, {name}"
            bills.read(case, "job", job, true_s)
            ended.append((case, gpu, job, true_s))
    host.sleep(2 * INTERVAL + 5)  # a total is sent as 0 first
    for case, gpu, job, true_s in ended:
        stored = rrd.last_value(gpu, rrd.file_of(gpu, "duration-used", job=job))
        bills.add(f"{case}, in RRD", stored, true_s)
    bills.check()


@runs_on(SERVER)
def test_a_job_is_charged_the_batch_that_it_exits_after(host, record_property):
    """No counter shows that batch, and this kernel's xe has no events. What is missed
    depends on when the plugin looks, so there are several jobs."""
    slurm, bills = Slurm(host), ledger.Bills(host, record_property)
    for number, percent in enumerate([80, 100] * 4):
        process, job = start_job(slurm, host.gpus[1], percent, period_ms=1500, jobs=4)
        assert process.wait() == 0
        bills.read(f"job {number}", "job", job, 6 * percent / 100)
    bills.check()


@runs_on(SERVER)
def test_jobs_that_share_a_gpu_are_each_charged_their_own(host, record_property):
    slurm, bills = Slurm(host), ledger.Bills(host, record_property)
    for gpu in host.gpus:
        long = start_job(slurm, gpu, 40, "shard", jobs=120)
        short = start_job(slurm, gpu, 48, "shard", jobs=50)
        assert long[0].running
        for (process, job), true_s in ((short, 6), (long, 12)):
            assert process.wait() == 0
            case = f"{gpu.card.driver}, {true_s} s"
            bills.read(case, "job", job, true_s, alone=False)
    bills.check()


@runs_on(SERVER)
def test_the_epilog_logs_what_a_job_used(host, record_property):
    slurm, bills = Slurm(host), ledger.Bills(host, record_property)
    options, true_s = ledger.steady(10)
    for gpu in host.gpus:
        process, job = start_job(slurm, gpu, held_mib=64, **options)
        assert process.wait() == 0
        host.wait_for(lambda: not host.run("squeue -h"), "the epilog's end")
        assert slurm.node_state == "idle"
        said = host.run("journalctl --sync; journalctl -t gpu-usage -o cat -n 1")
        record_property(job, said)
        line = rf"job {job}: (\S+) GPU-hours, (\S+) kWh, peak memory (\d+) MiB\n"
        hours, kwh, mib = re.fullmatch(line, said).groups()
        bills.add(gpu.card.driver, float(hours) * 3600, true_s)
        assert int(mib) == approx(64, abs=1)
        if gpu.card.driver == "xe":
            # The card draws 25 W, and 50 W more while it works.
            assert float(kwh) * 3.6e6 == approx(25 * 10 + 50 * true_s, rel=0.1)
        else:
            assert kwh == "-"  # the model has no RAPL
    bills.check()


@runs_on(SERVER)
def test_a_job_is_charged_once_across_a_restart_and_a_kill(host, record_property):
    slurm, bills = Slurm(host), ledger.Bills(host, record_property)
    options, true_s = ledger.steady(70)
    jobs = [start_job(slurm, gpu, **options) for gpu in host.gpus]
    host.sleep(5)
    host.run("systemctl restart collectd")
    host.sleep(5)
    ledger.owners(host, "job")  # so that the killed run has written a part
    host.sleep(5)
    killed = host.collectd_pid
    host.run("systemctl kill -s KILL collectd")
    host.wait_for(lambda: host.collectd_pid not in (0, killed), "systemd's restart")
    host.sleep(5)
    assert all(process.running for process, _ in jobs)
    for gpu, (process, job) in zip(host.gpus, jobs):
        assert process.wait() == 0
        bills.read(gpu.card.driver, "job", job, true_s)
    assert host.run(f"stat -c '%a %U' {ledger.FILE}") == "600 root\n"
    bills.check()


@runs_on(SERVER)
def test_the_prolog_drains_for_hangs_of_two_programs_and_not_of_one(host):
    host.restorable = False
    slurm, gpu = Slurm(host), host.gpus[1]

    def hang(program):
        gpu.hang(program).wait()
        host.wait_for(lambda: f"in {program} [" in host.run("dmesg"), "the hang")

    for program in ("cancelled", "interrupted"):
        gpu.load("render", 100, name=program).stop("TERM")
    host.sleep(3)
    hang("buggy")
    assert "ran" in host.run(slurm.srun(gpu, "echo ran"))
    assert "in buggy [" in host.read("/var/log/slurm/prolog")
    hang("innocent")
    host.start(slurm.srun(gpu, "true"))
    host.wait_for(lambda: slurm.node_state.startswith("drain"), "a drained node")
    assert "both buggy and innocent" in host.read("/var/log/slurm/prolog")


@needs_metrics_libraries
@runs_on(SERVER)
def test_a_job_borrows_the_counters_of_its_own_gpu_alone(host):
    slurm = Slurm(host, streams=True)
    other, own = host.gpus
    log = f"journalctl -u collectd -o cat _PID={host.collectd_pid}"
    host.wait_for(lambda: host.run(log).count("streaming") == 2, "both streams")
    pause = f"intel-gpu-metrics pause -- sleep {INTERVAL + 5}"
    said = host.run(slurm.srun(own, pause))
    assert f"{other.address} is left out" in said and "enable --now sysctl" in said

    for name in ("i915/perf_stream_paranoid", "xe/observation_paranoid"):
        host.change(f"/proc/sys/dev/{name}", 1)
    host.undo.callback(host.run, "collectd-intel-gpu-setup disable sysctl")
    host.run("collectd-intel-gpu-setup enable sysctl; sysctl --system")
    said = host.run(slurm.srun(own, "intel-gpu-metrics record -t 3"))
    assert f",{own.address}," in said and "sudo" not in said
    lent = re.findall(r"(\S+): counters: lent", host.run(log))
    assert set(lent) == {own.address}
