"""scripts/rrd-graphs on files that the real collectd wrote."""

import os
import re
import shutil
import subprocess

import pytest
from harness import Collectd
from harness.manual import recipe
from pytest import approx
from sim import Machine, paths
from stores import Rrd

GRAPHS = "load vector-engines bandwidth traffic clocks throttling power energy temperature fans memory sleep".split()
GRAPHS += ["process-load", "process-memory", "process-energy"]
CONFIG = 'MetricGroup "ComputeBasic"\nClientsBy "process"\nAccounting true'
SESSIONS_WH, READS_A_DAY = 124 * 75 / 60, 8640
# A row in a month's graph, which is two of the archive, and a time at which one starts.
ROW_S, ROW_START = 4460, 4460 * 400_000

# One worker makes the files for all.
pytestmark = pytest.mark.xdist_group("rrd-graphs")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A card's history of 20 minutes ago, in a path with a colon and a space."""
    with Machine("b580") as m, Rrd(tmp_path_factory.mktemp("rrd")) as rrd:
        m.clock.step_wall_clock(-20 * 60)
        m.processes.spawn("train").open(m.gpu, vram=2**31).load(
            compute=0.8, video=0.005
        )
        for n in range(9):  # more than there are colours, and before it by name
            m.processes.spawn(f"idle{n}").open(m.gpu, vram=2**20)
        m.pmt[m.gpu].bytes_per_s["gpu_read"] = 4.5e11
        m.vram[m.gpu][0].used = 3 * 2**30
        m.level_zero[m.gpu].set(XVE_ACTIVE=62.5, GPU_MEMORY_BYTE_READ=4.5e11)
        default_archives = rrd.writer.replace("RRA", "#RRA")
        with Collectd(m, CONFIG, extra=default_archives) as d:
            m.level_zero.wait_for_streams()
            for _ in range(8):
                m.level_zero.advance(10)
                d.step()
        host = (rrd.folder / "sim").rename(rrd.folder / "a: host")
        return host / f"intel_gpu-{m.gpu.instance}"


def draw(*arguments, **options):
    command = [paths.SOURCE / "scripts/rrd-graphs", *arguments]
    return subprocess.run(command, capture_output=True, text=True, **options)


def test_it_draws_the_graphs_that_the_gpu_has(folder, tmp_path):
    result = draw(folder, "new folder", "30m", "<b>R&D", cwd=tmp_path)
    files = [tmp_path / "new folder" / f"{name}.png" for name in GRAPHS]
    index = tmp_path / "new folder/index.html"
    assert (result.stdout.splitlines(), result.stderr) == (
        [*map(str, files), str(index)],
        "",
    )
    assert re.findall(r'src="(.+?).png"', index.read_text()) == GRAPHS
    assert "<h1>&lt;b>R&amp;D</h1>" in index.read_text()
    assert all(file.read_bytes().startswith(b"\x89PNG") for file in files)


def legends_of(tmp_path, command, **variables):
    spy = tmp_path / "rrdtool"  # graphv prints the text that it draws
    spy.write_text(
        f'#!/bin/sh\nreal={shutil.which("rrdtool")}\n'
        f'[ "$1" = graph -a "$2" != /dev/null ] || exec $real "$@"\nshift\n$real graphv "$@" >&2\n'
    )
    spy.chmod(0o755)
    path = f"{tmp_path}:{paths.SOURCE}/scripts:{os.environ['PATH']}"
    env = {**os.environ, "PATH": path, **variables}
    printed = subprocess.run(
        command, shell=True, env=env, cwd=tmp_path, capture_output=True, text=True
    ).stderr
    return " ".join(re.findall(r'legend\[\d+\] = "(.*)"', printed))


def totals_in(legends):
    return {k: float(v) for k, v in re.findall(r"(\S+) +total +([\d.]+)", legends)}


def test_the_legends_hold_the_scenarios_figures(folder, tmp_path):
    legends = legends_of(tmp_path, 'rrd-graphs "$gpu" .', gpu=folder)
    means = {k: float(v) for k, v in re.findall(r"(\S+) +mean +([\d.]+)", legends)}
    expected = {"compute": 80, "video": 0.5, "card": 52, "used-vram": 3}
    expected |= {"eu-active": 62.5, "memory_read": 450}
    assert {name: means[name] for name in expected} == approx(expected)
    assert re.findall(r"train +mean +([\d.]+)", legends) == ["80.0", "2.0"]
    assert len(re.findall(r"idle\d +mean", legends)) == 2 * 7
    totals = totals_in(legends)
    # The first and the last of the 80 s may lie in rows that are not whole.
    assert 52 * 45 / 3600 < totals["train"] <= 52 * 81 / 3600
    assert totals["card"] == approx(totals["train"], rel=0.2)


def debians_writer(rrd):
    return 'Hostname "node1"\n' + rrd.writer.replace("RRA", "#RRA")


def totals_by_recipe(tmp_path, rrd):
    (command,) = recipe("What does this card", "sh")
    return totals_in(legends_of(tmp_path, command, rrd=rrd.folder))


def test_the_recipe_for_a_months_energy(tmp_path):
    with Machine("b580") as m, Rrd(tmp_path) as rrd:
        m.timers.are_punctual = False  # a day of looks would take a minute
        m.clock.step_wall_clock(-24 * 3600)
        m.gpu.load(compute=0.8)
        m.hwmon[m.gpu].energy["card"].watts = 100
        with Collectd(m, interval=300, extra=debians_writer(rrd)) as d:
            d.step(288)
    # The first and the last row of the month's archive are not whole.
    assert totals_by_recipe(tmp_path, rrd)["card"] == approx(100 * 24, rel=0.08)
    assert "energy.png" in (tmp_path / "graphs/index.html").read_text()


SLEEPERS = [
    ("b580", "card"),
    pytest.param(("a770", "package"), marks=pytest.mark.extended),
]


@pytest.fixture(scope="module", params=SLEEPERS, ids=str)
def sleeper(request, tmp_path_factory):
    """Three sessions of 25 minutes in 8 hours, with Debian's settings for RRD."""
    model, domain = request.param
    gpu = {"model": model, "power_control": "auto"}
    with Machine(gpus=[gpu]) as m, Rrd(tmp_path_factory.mktemp("rrd")) as rrd:
        m.timers.are_punctual = False
        m.clock.step_wall_clock(-8 * 3600)
        (counter,) = [c for k, c in m.hwmon[m.gpu].energy.items() if k in (domain, "")]

        def set_load(share):
            m.gpu.load(compute=share) if share else m.gpu.idle()
            counter.watts = 124 if share else 0

        set_load(0)
        for hour in (1.5, 3.6, 5.3):
            m.clock.after(hour * 3600, lambda: set_load(0.8))
            m.clock.after(hour * 3600 + 25 * 60, lambda: set_load(0))
        with Collectd(m, interval=10, extra=debians_writer(rrd)) as d:
            series = f"energy/{domain}"
            sent = [d.step().series(m.gpu).get(series) for _ in range(8 * 360)]
    return rrd, domain, sent


def test_the_recipe_for_a_card_that_mostly_sleeps(tmp_path, sleeper):
    rrd, domain, _ = sleeper
    assert totals_by_recipe(tmp_path, rrd)[domain] == approx(SESSIONS_WH, rel=0.01)


def total_of_replay(folder, sleeper, values, count, now):
    """By the recipe at `now`, after `count` reads, of which these had a value."""
    source, domain, _ = sleeper
    (template,) = source.folder.glob(f"node1/intel_gpu-*/energy-{domain}.rrd")
    folder.mkdir(exist_ok=True)
    (folder / "date").write_text(f"#!/bin/sh\necho {now}\n")
    (folder / "date").chmod(0o755)
    start = now - 10 * count
    words = [f"{start + 10 * n + 10}:{joules}" for n, joules in values]
    with Rrd(folder) as rrd:
        file = rrd.folder / template.relative_to(source.folder)
        file.parent.mkdir(parents=True)
        lines = [f"create {file} --template {template} --start {start}"]
        for first in range(0, len(words), 200):
            lines.append(f"update {file} {' '.join(words[first:first + 200])}")
        text = "\n".join(lines)
        assert "ERROR" not in subprocess.check_output(
            ["rrdtool", "-"], input=text, text=True
        )
    return totals_by_recipe(folder, rrd)[domain]


def test_that_total_is_the_same_at_any_time_of_day(tmp_path, sleeper):
    sent = sleeper[2]
    values = [(n, joules) for n, joules in enumerate(sent) if joules is not None]
    times = range(ROW_START + 100, ROW_START + ROW_S, ROW_S // 16)
    totals = {
        now: total_of_replay(tmp_path / str(now), sleeper, values, len(sent), now)
        for now in times
    }
    assert totals == approx(dict.fromkeys(times, SESSIONS_WH), rel=0.01)


@pytest.mark.parametrize("earlier_j, restart_s", [(0, 5000), (0, 8000), (1e9, 3000)])
def test_a_restart_in_a_files_first_rows(tmp_path, sleeper, earlier_j, restart_s):
    """The file starts with a row. A run from before the file has no more work."""
    count, restart = 4 * ROW_S // 10, restart_s // 10
    step_j = 0 if earlier_j else 1000
    values = [(read, earlier_j + step_j * read) for read in range(restart)]
    values += [(read, 1000 * (read - restart)) for read in range(restart, count)]
    found = total_of_replay(tmp_path, sleeper, values, count, ROW_START)
    drawn_j = step_j * restart + 1000 * (count - restart)
    assert found == approx(drawn_j / 3600, rel=0.01)


def repeat_daily(sent, count, restarts):
    """The values of `count` reads, if the card sleeps for the rest of each day."""
    base = 0
    for read in range(count):
        days, at = divmod(read, READS_A_DAY)
        value = sent[min(at, len(sent) - 1)]
        if value is not None:
            total = days * sent[-1] + value
            base = total if read in restarts else base
            yield read, total - base


@pytest.mark.extended
@pytest.mark.parametrize("hour, restarts", [(1.7, 0), (12, 0), (3.9, 5), (12, 5)])
def test_the_recipe_for_a_whole_month_of_that(tmp_path, sleeper, hour, restarts):
    """It is asked at that hour. collectd restarts before, in and after sessions."""
    count = 32 * READS_A_DAY + round(hour * 360)
    hours = [1.2, 1.7, 2.2, 4.1, 5.2][:restarts]
    reads = {(5 + 6 * n) * READS_A_DAY + round(h * 360) for n, h in enumerate(hours)}
    values = repeat_daily(sleeper[2], count, reads)
    # Of the archive's two rows in the last one of the graph, only one is complete.
    total = total_of_replay(tmp_path, sleeper, values, count, ROW_START - 460)
    assert total == approx(30 * SESSIONS_WH, rel=0.01)


def test_mistakes_are_explained_and_draw_nothing(folder, tmp_path):
    output = tmp_path / "graphs"
    for arguments, status, words in [
        ([folder, output, "5m"], 1, "no values of a GPU from the last 5m"),
        ([folder.parent, output], 1, "no values of a GPU"),
        ([tmp_path / "absent", output], 1, "absent is not a folder"),
        ([folder, output, "soon"], 2, "90s, 5m"),
        ([folder], 2, "Usage"),
    ]:
        result = draw(*arguments)
        assert (result.returncode, words in result.stderr) == (status, True), result
        assert not output.exists()


def test_files_too_new_for_the_span_draw_no_empty_graphs(folder, tmp_path):
    result = draw(folder, tmp_path / "graphs", "30d")
    assert result.returncode == 1 and "try a shorter span" in result.stderr
