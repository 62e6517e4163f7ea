"""What record takes from the kernel, with and without hardware counters."""

import json
import os
import re
import subprocess
from collections import Counter
from dataclasses import replace

import pytest
from pytest import approx

from harness.recorder import Recorder, gpus_of, record, report, total
from sim import paths, workloads

NOBODY = 65534
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="changes the user")


def plain(machine, *models, version="6.12", user=0):
    m = machine(gpus=models, kernel={"version": version})
    m.level_zero.install(0)
    if user:
        m.kernel.run_as(user)
        m.kernel.in_render_group = True
    return m


def between(rows, first_s, last_s):
    rows = [row for row in rows if first_s <= int(row["elapsed_ns"]) / 1e9 <= last_s]
    assert rows
    return rows


def values(rows, column):
    return [float(row[column]) if row[column] else None for row in rows]


def programs(rows, column):
    seconds = Counter()
    for row in rows:
        for name, used in re.findall(r"([^+=]+)=([\d.]+)", row[column]):
            seconds[name] += float(used)
    return seconds


@pytest.mark.parametrize(
    "model, engines, user",
    [("n100", 1, 0), ("a770", 2, 0), pytest.param("b580", 2, NOBODY, marks=as_root)],
)
def test_a_transcode_is_recorded_without_level_zero(machine, model, engines, user):
    m = plain(machine, model, user=user)
    recorder = Recorder(m, m.root / "run.csv", has_command=True, user=user or None)
    recorder.advance(0.2)
    ffmpeg = recorder.spawn("ffmpeg", uid=user)
    ffmpeg.open(m.gpu).run_on_one_engine("video", 1, is_single=False)
    recorder.advance(1)
    ffmpeg.exit()
    said, rows = recorder.finish(), recorder.rows()
    assert said.count("without hardware counters") == 1
    assert {row["group"] for row in rows} == {"none"}
    working = between(rows, 0.4, 1.2)
    assert set(values(working, "GpuTime")) == {1e8}
    assert set(values(working, "clients_video_percent")) == {100 / engines}
    assert set(values(working, "busiest_video_percent")) == {None if user else 100}
    assert total(rows, "command_gpu_s") == approx(1 / engines, abs=0.01)
    assert programs(rows, "command_programs") == {
        f"ffmpeg({ffmpeg.pid})": approx(1 / engines, abs=0.01)
    }
    watts = float(working[0]["power_w"])
    [gpu] = gpus_of(recorder.out)
    assert gpu["verdict"] == "video-bound" and "% video-bound" in said
    assert gpu["command_joules"] == (None if user else approx(watts, rel=0.05))
    assert gpu["load_is_lower_bound"] == bool(user)


def test_a_transcode_beside_some_compute_is_video_bound_with_counters_too(
    machine, tmp_path
):
    m = machine("b580")
    workloads.run(m.gpu, workloads.Work(busy=20, active=10, stall=5, memory=5))
    m.gpu.load(video=1)
    record(m, tmp_path / "run.csv", [(0.6, lambda: None)])
    assert gpus_of(tmp_path / "run.csv")[0]["verdict"] == "video-bound"


@pytest.mark.parametrize(
    "model, load, verdict",
    [("n100", 0.45, "waiting on the host"), ("tiger-lake", 0.5, "video-bound")],
)
def test_half_of_the_video_is_one_full_engine_only_if_there_are_two(
    machine, tmp_path, model, load, verdict
):
    m = plain(machine, model)
    record(m, tmp_path / "run.csv", [(0.6, lambda: m.gpu.load(video=load))])
    assert gpus_of(tmp_path / "run.csv")[0]["verdict"] == verdict


@pytest.mark.parametrize(
    "jobs, desktop, user",
    [
        (4, 0.02, 0),
        (1, 0, 0),
        (1, 0.1, 0),
        pytest.param(1, 0.02, NOBODY, marks=as_root),
    ],
)
def test_jobs_that_show_only_at_their_end_are_work_all_along(
    machine, jobs, desktop, user
):
    m = plain(machine, "b580", user=user)
    m.processes.spawn("Xorg", uid=user).open(m.gpu).load(render=desktop)
    recorder = Recorder(m, m.root / "run.csv", has_command=True, user=user or None)
    model = recorder.spawn("model", uid=user)
    client = model.open(m.gpu, vram=1 << 20)
    for _ in range(jobs):
        client.start_long_job("compute")
        recorder.advance(2 / jobs)
        client.idle()
    recorder.advance(0.1)
    model.exit()
    assert ("sudo" in recorder.finish()) == bool(user)
    [gpu] = gpus_of(recorder.out)
    assert gpu["verdicts"][0]["verdict"] == "busy with compute"
    assert gpu["verdicts"][0]["seconds"] == approx(2, abs=0.15)
    assert gpu["command_gpu_seconds"] == approx(2, abs=0.05)
    joules = 2 * float(recorder.rows()[3]["power_w"])
    share = approx(joules / (1 + desktop), rel=0.1)
    assert gpu["command_joules"] == (None if user else share)


def test_a_command_that_exits_with_its_hidden_job_has_no_joules(machine):
    m = plain(machine, "b580")
    m.processes.spawn("Xorg").open(m.gpu).load(render=0.1)
    recorder = Recorder(m, m.root / "run.csv", has_command=True)
    model = recorder.spawn("model")
    model.open(m.gpu, vram=1 << 20).start_long_job("compute")
    recorder.advance(2)
    model.exit()
    recorder.finish()
    [gpu] = gpus_of(recorder.out)
    assert gpu["joules"] > 0 and gpu["command_joules"] is None


def test_late_jobs_of_a_client_that_gives_no_sign_of_them_are_work_too(machine):
    """The load of the device is then 0 during each job."""
    m = plain(machine, "b580")
    recorder = Recorder(m, m.root / "run.csv", has_command=True)
    client = recorder.spawn("ffmpeg").open(m.gpu)

    def start_job():
        client.idle()
        client.run_on_one_engine("video", 1, is_single=True)

    for job in range(6):
        m.clock.after(0.01 + 0.25 * job, start_job)
    m.clock.after(1.51, client.idle)
    recorder.advance(1.7)
    recorder.finish()
    [most, *_] = gpus_of(recorder.out)[0]["verdicts"]
    assert (most["verdict"], most["seconds"]) == ("video-bound", approx(1.5, abs=0.15))


def test_a_burst_on_two_engines_is_no_late_job(machine, tmp_path):
    m = plain(machine, "a770")
    client = m.processes.spawn("ffmpeg").open(m.gpu)
    recorder = Recorder(m, tmp_path / "run.csv")
    recorder.advance(0.4)
    client.load(video=1)
    recorder.advance(0.2)
    recorder.finish()
    assert values(recorder.rows(), "busy_video_percent")[-4:] == [0, 0, 100, 100]


def test_a_job_that_never_shows_is_not_said_to_have_used_nothing(machine):
    m = plain(machine, "b580")
    m.kernel.run_as(NOBODY)
    m.kernel.in_render_group = True
    recorder = Recorder(m, m.root / "run.csv", has_command=True)
    model = recorder.spawn("model", uid=NOBODY)
    model.open(m.gpu, vram=1 << 20).start_long_job("compute")
    recorder.advance(0.6)
    model.exit()
    assert "The command used at least 0.00 GPU-seconds" in recorder.finish()


def test_the_command_keeps_its_joules_when_others_work_on(machine):
    m = plain(machine, "a770")
    recorder = Recorder(m, m.root / "run.csv", has_command=True)
    model = recorder.spawn("model")
    model.open(m.gpu).load(compute=0.9)
    recorder.advance(0.5)
    model.exit()
    m.processes.spawn("other").open(m.gpu).load(compute=0.9)
    recorder.advance(3.6)
    recorder.finish()
    watts = float(recorder.rows()[3]["power_w"])
    assert gpus_of(recorder.out)[0]["command_joules"] == approx(watts / 2, rel=0.15)


def test_time_in_c6_is_no_lower_clock(machine, tmp_path):
    m = plain(machine, "b580", version="6.14")
    work = replace(workloads.DECODE, busy=85, clock=98, throttle="pl1")
    workloads.show(m.gpu, work)
    client = m.processes.spawn("model").open(m.gpu)
    record(m, tmp_path / "run.csv", [(0.6, lambda: client.load(compute=0.85))])
    assert gpus_of(tmp_path / "run.csv")[0]["verdict"] == "memory-bound"


def test_work_that_no_client_explains_is_not_idle_time(machine, tmp_path):
    """As that of many programs, each of which lives between two reads."""
    m = plain(machine, "b580")
    m.processes.spawn("Xorg").open(m.gpu)
    script = [(0.1, m.gpu.idle), (0.8, lambda: m.gpu.load(compute=0.5))]
    script.append((0.1, m.gpu.idle))
    record(m, tmp_path / "run.csv", script)
    [gpu] = gpus_of(tmp_path / "run.csv")
    assert (gpu["verdict"], gpu["gpu_seconds"]) == ("cannot tell", None)


@pytest.mark.parametrize("version", ["6.1", "6.12"])
def test_bursts_that_leave_gaps_in_the_load_keep_their_gpu_seconds(machine, version):
    m = plain(machine, "n100", version=version)
    recorder = Recorder(m, m.root / "run.csv", has_command=True)
    m.timers.are_punctual = True
    recorder.spawn("ffmpeg").open(m.gpu).load_in_bursts("video", 0.3, 30)
    recorder.advance(1.5)
    said = recorder.finish()
    assert None in values(between(recorder.rows(), 0.2, 1.5), "busy_video_percent")
    [gpu] = gpus_of(recorder.out)
    assert gpu["gpu_seconds"] == approx(0.45, abs=0.04)
    assert gpu["verdict"] == "waiting on the host" and "others" not in said


@pytest.mark.parametrize("words", [["-p", "30"], ["-g", "none", "-p", "300"]])
def test_the_command_is_told_from_its_neighbours(machine, tmp_path, words):
    m, summary = machine("b580"), tmp_path / "summary.json"
    older = m.processes.spawn("python")
    older.open(m.gpu).load(compute=0.4)
    m.advance(0.1)
    recorder = Recorder(
        m, tmp_path / "run.csv", "--summary", summary, *words, has_command=True
    )
    # As after `python & exec intel-gpu-metrics record`.
    older.parent = recorder.process.pid
    older.exec("python")
    newer = m.processes.spawn("=sum")
    newer.open(m.gpu).load(compute=0.3)
    grandchild = recorder.spawn("sh").fork()
    grandchild.exec("python")
    grandchild.open(m.gpu).load(compute=0.1)
    recorder.advance(1)
    for process in (older, newer, grandchild):
        process.exit()
    recorder.finish()
    rows, totals = recorder.rows(), json.loads(summary.read_text())
    assert programs(rows, "command_programs") == {
        f"python({grandchild.pid})": approx(0.1, abs=0.005)
    }
    assert programs(rows, "other_programs") == {
        f"python({older.pid})": approx(0.4, abs=0.03),
        f"_sum({newer.pid})": approx(0.3, abs=0.005),
    }
    for name, seconds in [("command_gpu_s", 0.1), ("others_gpu_s", 0.7)]:
        assert total(rows, name) == approx(seconds, rel=0.05)
        assert totals[name] == approx(seconds, rel=0.05)


def test_sensors_have_the_vram_and_the_traffic(machine, tmp_path):
    m = plain(machine, "b580", version="6.17")
    workloads.run(m.gpu, workloads.DECODE)
    recorder = Recorder(m, tmp_path / "run.csv")
    recorder.advance(0.5)
    recorder.finish()
    row = recorder.rows()[3]
    memory = [float(row[f"traffic_memory_{way}_gb_s"]) for way in ("read", "write")]
    assert sum(memory) == approx(4.56 * workloads.DECODE.memory, rel=0.01)
    assert 0 < float(row["vram_used_mib"]) < float(row["vram_size_mib"]) == 12 * 1024
    assert float(row["clock_hardware_max_mhz"]) == m.gpu.gts[0].rp0_mhz
    assert row["command_gpu_s"] == ""
    assert gpus_of(recorder.out)[0]["verdict"] == "memory-bound"


def test_each_tile_has_its_own_load(machine, tmp_path):
    m = machine("max")
    m.gpu.load(tile=1, compute=0.8)
    recorder = Recorder(m, tmp_path / "run.csv", "-g", "none", "-d", m.gpu.address)
    recorder.advance(0.5)
    recorder.finish()
    rows = between(recorder.rows(), 0.2, 0.5)
    loads = {(row["tile"], row["busy_compute_percent"]) for row in rows}
    assert loads == {("0", "0"), ("1", "80")}


def test_a_gpu_that_level_zero_lacks_is_recorded_beside_the_others(machine, tmp_path):
    m = machine(gpus=["n100", "b580"], kernel={"version": "6.12"})
    m.level_zero[m.gpus[0]].libraries = []
    m.gpus[0].load(video=0.5)
    recorder = Recorder(m, tmp_path / "run.csv")
    recorder.advance(0.5)
    assert "some GPUs without hardware counters" in recorder.finish()
    rows = between(recorder.rows(), 0.2, 0.4)
    found = {(row["group"], row["busy_video_percent"]) for row in rows}
    assert found == {("none", "50"), ("ComputeBasic", "0")}


def test_counters_that_were_asked_for_must_be_there(machine):
    m = plain(machine, "b580")
    result = m.run([paths.COMMAND, "record", "-g", "auto", "--", "echo", "ran"])
    assert (result.returncode, result.stdout) == (125, "")


def test_a_short_period_is_raised_and_said(machine):
    m = machine("b580", real_time=True)
    result = m.run([paths.COMMAND, "record", "-g", "none", "-p", "1", "-t", "0.2"])
    assert "shortest period, 20 ms" in result.stderr and result.returncode == 0
    assert 2 <= result.stdout.count("\n") <= 14


def test_work_after_a_pause_is_seen_at_once_and_an_idle_gpu_sleeps(machine, tmp_path):
    m = plain(machine, "b580")
    m.advance(5)
    recorder = Recorder(m, tmp_path / "run.csv", "-g", "none")
    recorder.advance(0.5)
    assert m.gpu.pm.suspended
    client = m.processes.spawn("python").open(m.gpu)
    for _ in range(2):
        recorder.advance(0.8)
        client.load(compute=1)
        recorder.advance(0.3)
        client.idle()
    for _ in range(13):
        m.advance(0.9)
        recorder.advance(0.1)
    assert m.gpu.pm.suspended
    recorder.finish()
    rows = between(recorder.rows(), 0.8, 3)
    assert None not in values(rows, "busy_compute_percent")
    assert total(rows, "busy_compute_percent") == approx(600, abs=5)


def test_the_mean_power_leaves_out_the_time_of_a_release(machine, tmp_path):
    m = plain(machine, "b580")
    workloads.run(m.gpu, workloads.DECODE)
    watts = workloads.watts(m.gpu, workloads.DECODE)
    recorder = Recorder(m, tmp_path / "run.csv")
    recorder.advance(0.5)
    m.clock.sleeps_advance = False
    command = [paths.COMMAND, "release", "--", "sh", "-c", "echo; exec cat"]
    with m.start(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as release:
        assert release.stdout.readline() == "\n"
        recorder.advance(2, is_released=True)
    recorder.advance(0.5)
    said, rows = recorder.finish(), recorder.rows()
    mean, seconds = re.search(r"card: .*mean of (\S+) W, in the (\S+) s", said).groups()
    assert float(mean) == approx(watts, abs=1) and 0.7 <= float(seconds) <= 1
    assert total(rows, "energy_j") / total(rows, "energy_span_s") == approx(watts, 0.01)
    assert set(values(between(rows, 0.7, 2.5), "power_w")) == {None}
    assert f"a mean of {watts:.0f} W" in " ".join(report(recorder.out).stdout.split())
