"""intel-gpu-metrics: its arguments, list, watch and pause."""

import fcntl
import json
import os
import pty
import re
import select
import shutil
import signal
import struct
import subprocess
import termios
from pathlib import Path

import pytest
from pytest import approx

from harness import Collectd
from sim import paths

COMMANDS = "list watch record report usage export doctor pause selftest".split()


def run(m, *words):
    return m.run([paths.COMMAND, *words])


@pytest.mark.parametrize("command", COMMANDS)
def test_help_manual_and_completion_have_the_same_options(command):
    text = subprocess.check_output([paths.COMMAND, command, "--help"], text=True)
    assert max(map(len, text.splitlines())) <= 80
    options = set(re.findall(r"--[a-z-]+", text.partition("Options:")[2]))
    share = paths.PREFIX / "share"
    manual = (share / "man/man1/intel-gpu-metrics.1").read_text().replace("\\-", "-")
    assert f".SS {command}\n" in manual
    assert options <= set(re.findall(r"--[a-z-]+", manual))
    script = """. "$0"; COMP_WORDS=("$1" "$2" --); COMP_CWORD=2
        _intel_gpu_metrics "$1" -- "$2"; echo "${COMPREPLY[@]}" """
    completion = share / "bash-completion/completions/intel-gpu-metrics"
    words = ["bash", "-c", script, completion, paths.COMMAND, command]
    assert set(subprocess.check_output(words, text=True).split()) == options


def test_mistakes_in_arguments_are_named(machine):
    m = machine("b580")
    for words, message in [
        ("", "Usage"),
        ("frob", "'frob' is not a command"),
        ("list --out x", "unknown or ambiguous option --out"),
        ("list 0", "'0' is not an option"),
        ("list -d", "a value is missing after -d"),
        ("list -d card0", "write an index such as 0"),
        ("record -p 0,5", "decimal point"),
        ("record -t nan", "write seconds"),
        ("watch --clients pid", "process container"),
        ("report", "one file"),
        ("report a b c", "two"),
        ("report a --align b", "needs --trace"),
        ("watch -- true", "runs no command"),
        ("export", "needs --format"),
        ("export --format json", "prometheus or influx"),
        ("pause", "needs a command"),
    ]:
        result = run(m, *words.split())
        assert (result.returncode, result.stdout) == (2, ""), words
        assert message in result.stderr


def test_devices_by_index_or_any_selector(machine):
    m = machine(gpus=["a770", "b580"])
    short = m.gpu.address.removeprefix("0000:")
    for word in ["1", m.gpu.address, short, m.gpu.instance, "8086:E20B", "/e20b/"]:
        [gpu] = json.loads(run(m, "list", "--json", "-d", word).stdout)
        assert (gpu["index"], gpu["address"]) == (1, m.gpu.address)
    result = run(m, "list", "-d", "2")
    assert result.returncode == 1 and f"1 ({m.gpu.address})" in result.stderr


@pytest.mark.parametrize("name, tiles", [("a770", 1), ("b580", 1), ("max", 2)])
def test_list_shows_tiles_and_engines(machine, name, tiles):
    m = machine(name)
    m.kernel.run_as(1000)
    gpu = json.loads(run(m, "list", "--json").stdout)[-1]
    classes = [engine.class_name for engine in m.gpu.engines]
    assert gpu["engines"] == {each: classes.count(each) for each in classes}
    assert gpu["tiles"] == tiles


def test_list_shows_groups_and_metrics(machine):
    m = machine("b580")
    [gpu] = json.loads(run(m, "list", "--json", "--groups").stdout)
    names = [group["name"] for group in gpu["groups"]]
    assert names.count("ComputeBasic") == 1 and "B580" in gpu["name"]
    [gpu] = json.loads(run(m, "list", "--json", "-g", "computebasic").stdout)
    metrics = {metric["name"]: metric for metric in gpu["metrics"]}
    assert metrics["GPU_BUSY"]["unit"] == "percent"
    assert metrics["GPU_BUSY"]["series"]["mean"] == "percent-counter-GPU_BUSY"
    assert metrics["ReportReason"]["series"] == {}
    assert metrics["ReportReason"]["unit"] == ""
    assert "percent-eu-active" in gpu["portable"]
    result = run(m, "list", "-g", "Nothing")
    assert result.returncode == 1 and "ComputeBasic" in result.stderr


def test_output_that_cannot_be_written_is_an_error(machine):
    with open("/dev/full", "w") as full:
        result = machine("a770").run([paths.COMMAND, "list"], stdout=full)
    assert result.returncode == 1 and "No space left" in result.stderr


def test_watch_prints_the_load_as_lines_and_json(machine):
    m = machine("a770")
    m.gpu.load(render=0.5)
    series = f"intel_gpu-{m.gpu.instance}/percent-busy-render"
    lines = run(m, "watch", "--once").stdout.splitlines()
    values = {name: float(value) for _, name, value in map(str.split, lines)}
    assert values[series] == approx(50)
    gpu = json.loads(run(m, "watch", "--once", "--json").stdout)["gpus"][-1]
    assert gpu["values"][series] == approx(50)


def test_watch_lets_an_idle_gpu_sleep(machine):
    m = machine("b580")
    assert run(m, "watch", "--once").returncode == 0
    assert not m.gpu.pm.wakeups and not m.level_zero.inits


@pytest.mark.parametrize("name", ["a770", "b580"])
def test_watch_lets_a_gpu_fall_asleep_after_work(machine, name):
    m = machine(name)
    m.gpu.pm.control = "auto"
    m.gpu.load(render=0.5)
    m.clock.after(5, m.gpu.idle)
    command = [paths.COMMAND, "watch", "--json", "-d", m.gpu.address]
    process = m.start(command, stdout=subprocess.PIPE)
    lines = [process.stdout.readline() for _ in range(60)]
    process.terminate()
    values = json.loads(lines[-1])["gpus"][0]["values"]
    assert values[f"intel_gpu-{m.gpu.instance}/percent-suspended"] == approx(100)


def test_watch_borrows_the_counters_only_when_asked(machine):
    m = machine("b580")
    m.clock.patience = 2
    tile = m.level_zero[m.gpu].tiles[0]
    tile.set(XVE_ACTIVE=25)
    with Collectd(m, 'MetricGroup "ComputeBasic"'):
        m.level_zero.wait_for_streams()
        run(m, "watch", "--once")
        assert (tile.opens, tile.closes) == (1, 0)
        result = run(m, "watch", "--once", "--json", "-g", "ComputeBasic")
        values = json.loads(result.stdout)["gpus"][0]["values"]
        assert values[f"intel_gpu-{m.gpu.instance}/percent-eu-active"] == approx(25)


def test_watch_follows_new_gpus_and_replaces_a_dead_sampler(machine):
    m = machine(gpus=["b580", "b580"])
    late, steady = m.gpus
    m.unbind(late)
    command = [paths.COMMAND, "watch", "--json", "-g", "ComputeBasic", "-m", "GPU_BUSY"]
    process = m.start(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    def until_streaming(*gpus):
        for _ in range(500):
            line = process.stdout.readline()
            if gpus == tuple(g for g in m.gpus if f"{g.instance}/percent-eu" in line):
                return json.loads(line)
        raise AssertionError(line)

    until_streaming(steady)
    m.bind(late)
    indices = {g["address"]: g["index"] for g in until_streaming(late, steady)["gpus"]}
    assert indices == {late.address: 0, steady.address: 1}
    m.level_zero[steady].kill_streams("error")
    until_streaming(late)
    until_streaming(late, steady)
    process.terminate()
    assert process.stderr.read().count("stopped giving reports") == 1


@pytest.mark.parametrize("gpus, end", [(1, "q"), (8, "signal")])
def test_the_live_view_fits_and_restores_the_terminal(machine, gpus, end):
    m = machine(gpus=["a770"] * gpus, real_time=True)
    m.gpu.load(render=0.5)
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    before = termios.tcgetattr(theirs)
    command = ["setsid", "--ctty", paths.COMMAND, "watch", "-n", "0.2"]
    process = m.start(
        command, {"TERM": "xterm", "LC_ALL": "C"}, stdin=theirs, stdout=theirs
    )

    def read_until(pattern):
        text = ""
        while not re.search(pattern, text, re.S):
            assert select.select([ours], [], [], 30)[0], text
            text += os.read(ours, 65536).decode()
        return text

    frame = read_until(r"[45]\d(\.\d)? %.*q quits").rpartition("\x1b[H")[2]
    lines = re.sub(r"\x1b\[[?\d;]*[a-zA-Z]", "", frame).splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 80
    assert all(gpu.address in frame for gpu in m.gpus)
    os.write(ours, b"q") if end == "q" else process.terminate()
    read_until(r"\[\?25h.*\[\?1049l")
    assert process.wait(30) == (0 if end == "q" else -signal.SIGTERM)
    assert termios.tcgetattr(ours) == before
    os.close(ours), os.close(theirs)


@pytest.mark.parametrize("name", ["a770", "b580"])
def test_the_view_shows_the_busiest_clients_first(machine, name):
    m = machine(name)
    for number in range(1, 8):
        client = m.processes.spawn(f"job{number}").open(m.gpu, vram=number << 30)
        client.load(video=0.02 * number)
    ours, theirs = pty.openpty()
    command = [paths.COMMAND, "watch", "--once", "-d", m.gpu.address]
    m.run(command, {"TERM": "xterm", "NO_COLOR": "1"}, stdout=theirs)
    os.close(theirs)
    text = os.read(ours, 65536).decode()
    os.close(ours)
    assert re.search(r"video +56 %", text) and "\x1b" not in text
    assert re.findall(r"job(\d)", text) == list("7654321")
    assert re.search(r"job7 .* 14% .* 7.00 GiB", text)


def test_pause_passes_the_status_on(machine):
    m = machine("b580")
    for words, status in [
        (["sh", "-c", "exit 7"], 7),
        (["sh", "-c", "kill -9 $$"], 137),
        (["/dev/null"], 126),
        (["no-such-command"], 127),
    ]:
        assert run(m, "pause", "--", *words).returncode == status
    assert run(m, "pause", "-d", "9", "--", "true").returncode == 125


def test_pause_lends_the_stream_until_it_is_killed(machine):
    m = machine("b580")
    m.clock.patience = 2
    tile = m.level_zero[m.gpu].tiles[0]
    with Collectd(m, 'MetricGroup "ComputeBasic"') as d:
        m.level_zero.wait_for_streams()
        command = [paths.COMMAND, "pause", "--", "sh", "-c", "echo; read line"]
        holder = m.start(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert holder.stdout.readline() == "\n"
        assert tile.stream is None
        assert "gauge/device-8086_e20b" in d.step().series(m.gpu)
        assert "is lent" in run(m, "doctor", "-g", "ComputeBasic").stdout
        assert tile.opens == 1
        holder.kill()
        holder.wait()
        d.step(2)
        m.level_zero.wait_for_streams()
        assert tile.opens == 2


@pytest.mark.parametrize("trouble", ["no folder at the start", "folder removed"])
def test_pause_fails_if_collectd_cannot_hear_of_it(machine, trouble):
    m = machine("b580")
    folder = Path(m.tree.real("/run")) / "collectd-intel-gpu"
    if trouble == "no folder at the start":
        folder.touch()
    with Collectd(m, 'MetricGroup "ComputeBasic"'):
        m.level_zero.wait_for_streams()
        shutil.rmtree(folder) if folder.is_dir() else folder.unlink()
        result = run(m, "pause", "--", "echo", "ran")
        assert (result.returncode, result.stdout) == (125, "")
        assert "stays open" in result.stderr and "restart" in result.stderr
    assert run(m, "pause", "--", "true").returncode == 0


def test_pause_fails_while_a_recording_has_the_stream(machine):
    m = machine("b580")
    m.start([paths.COMMAND, "record", "-o", "/dev/null"])
    m.level_zero.wait_for_streams()
    result = run(m, "pause", "--", "echo", "ran")
    assert (result.returncode, result.stdout) == (125, "") and "record" in result.stderr


@pytest.mark.parametrize("name", ["a770", "b580", "max"])
def test_watch_gives_the_series_that_the_plugin_sends(machine, name):
    m = machine(name)
    for gpu in m.gpus:
        m.processes.spawn("job").open(gpu).load(copy=0.5)
    with Collectd(m, 'MetricGroup "ComputeBasic"\nClientsBy "process"', 1) as d:
        sent = d.step(3)
    command = [paths.COMMAND, "watch", "--json", "-g", "ComputeBasic"]
    process = m.start(command, stdout=subprocess.PIPE)
    gpus = json.loads([process.stdout.readline() for _ in range(3)][-1])["gpus"]
    shown = {name: value for gpu in gpus for name, value in gpu["values"].items()}
    assert set(shown) == set(sent)
    for series in ("gauge-up-counters", "percent-coverage-counters"):
        name = f"intel_gpu-{m.gpu.instance}/{series}"
        assert shown[name] == approx(sent[name]) and shown[name] > 0


def test_watch_forgets_failures_of_a_sampler_that_has_lasted(machine):
    m = machine("b580")
    command = [paths.COMMAND, "watch", "--json", "-n", "10", "-g", "ComputeBasic"]
    process = m.start(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)

    def reads_while(up):
        for count in range(200):
            values = json.loads(process.stdout.readline())["gpus"][0]["values"]
            if values.get(f"intel_gpu-{m.gpu.instance}/gauge-up-counters", up) != up:
                return count
            if up and count == 40:
                m.level_zero[m.gpu].kill_streams("error")
        raise AssertionError(f"it stays at {up}")

    outages = [(reads_while(1), reads_while(0))[1] for _ in range(3)]
    assert outages == [outages[0]] * 3
