"""Real Slurm jobs, behind the prolog of the manual."""

import re

import pytest
from guest.marks import needs_metrics_libraries
from host import rrd
from host.marks import SERVER, runs_on
from host.slurm import INTERVAL, Slurm
from pytest import approx

WORK = "echo job $SLURM_JOB_ID >&2; exec /job/gpu-load"


def start_job(slurm, gpu, percent, **options):
    """Returns the job's process and its number."""
    process = gpu.load(
        "render",
        percent,
        start=lambda words: gpu.guest.start(slurm.srun(gpu, f"{WORK} {words}")),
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
@pytest.mark.xfail(
    strict=True,
    raises=AssertionError,
    reason="work is seen only at a read, so a job is charged too little",
)
def test_short_jobs_are_charged_in_full(host):
    slurm, gpu, used_s = Slurm(host), host.gpus[1], {}
    for seconds in (6, 12, 20):
        process, job = start_job(slurm, gpu, 80, jobs=4 * seconds)
        process.wait()
        used_s[job] = 0.8 * seconds
    host.sleep(INTERVAL + 5)
    charged = {
        job: rrd.last_value(gpu, rrd.file_of(gpu, "duration-used", job=job))
        for job in used_s
    }
    assert charged == approx(used_s, rel=0.02, abs=0.2)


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
