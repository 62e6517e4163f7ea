"""rrd-usage on files with the archives that collectd makes."""

import subprocess
import time

import pytest
from pytest import approx
from sim import paths

STEP, ROW, YEAR_ROW, HOUR, DAY = 10, 2230, 26350, 3600, 86400
ARCHIVES = [(1, 1200), (7, 1235), (50, 1210), (223, 1202), (2635, 1201)]
DEBIANS_XFF, OUR_XFF = 0.1, 0.99
TAIL = 30 * STEP


def days_ago(days):
    return (int(time.time()) - days * DAY) // ROW * ROW


def gpu_hours(folder, values, xff=OUR_XFF, days=30):
    """`values` are times and totals."""
    file = folder / "host/intel_gpu_user-0000_03_00_0-a-b/duration-used.rrd"
    file.parent.mkdir(parents=True)
    archives = " ".join(
        f"RRA:{function}:{xff}:{steps}:{rows}"
        for steps, rows in ARCHIVES
        for function in ("MIN", "MAX")
    )
    source = "DS:seconds:GAUGE:20:0:U"
    lines = [f"create {file} -b {values[0][0] - 1} -s {STEP} {source} {archives}"]
    words = [f"{at}:{total}" for at, total in values]
    for first in range(0, len(words), 200):
        lines.append(f"update {file} {' '.join(words[first:first + 200])}")
    said = subprocess.check_output(["rrdtool", "-"], input="\n".join(lines), text=True)
    assert "ERROR" not in said
    script = paths.SOURCE / "scripts/rrd-usage"
    text = subprocess.check_output([script, folder, "user", str(days)], text=True)
    name, held, used, energy = text.splitlines()[1].split("\t")
    assert (name, held, energy) == ("a-b", "-", "-")
    return float(used)


def from_zero(runs):
    """Each run is a start and a length, at full load."""
    origin = days_ago(20)
    return [
        (origin + start + t, t)
        for start, length in runs
        for t in range(0, length + 1, STEP)
    ]


def sent_for(sessions, restarts=()):
    """What the plugin sends for those starts and lengths of full load.

    collectd is down for a moment before the first value after each restart."""
    values, total, restarts = [], None, sorted(restarts)
    for start, length in sessions:
        if values and start - values[-1][0] > DAY:
            total = None
        for at in range(start, start + length + TAIL + 1, STEP):
            while restarts and restarts[0] <= at:
                total = None
                del restarts[0]
            is_busy = start < at <= start + length
            total = 0 if total is None else total + STEP * is_busy
            values.append((at, total))
    return values


@pytest.mark.parametrize("days", [2, 3.1])
def test_short_runs_with_days_between_them(tmp_path, days):
    runs = [(int(n * days * DAY) + 100, 360) for n in range(5)]
    assert gpu_hours(tmp_path, from_zero(runs)) == approx(0.5, rel=0.01)


@pytest.mark.parametrize("into_row", [-8, 4, 14, 1000])
@pytest.mark.parametrize("pause", [4, 5000])
def test_a_restart_loses_two_rows_at_most_and_invents_nothing(
    tmp_path, into_row, pause
):
    start, length = into_row % STEP, 20 * ROW + into_row // STEP * STEP
    runs = [(start, length), (start + length + pause, 5 * ROW)]
    truth = length + 5 * ROW
    assert truth - 2 * ROW <= HOUR * gpu_hours(tmp_path, from_zero(runs)) <= truth + 1


@pytest.mark.parametrize(
    "xff, days, lengths",
    [(DEBIANS_XFF, 30, [5 * HOUR, 600, 600, 600]), (OUR_XFF, 90, [250, 10, 10, 10])],
)
def test_a_total_that_goes_on_through_unknown_rows_counts_once(
    tmp_path, xff, days, lengths
):
    origin = (days_ago(days - 1) // YEAR_ROW + 1) * YEAR_ROW
    sessions = [(origin + n * 23 * HOUR, lengths[n % 4]) for n in range(days - 2)]
    truth = sum(length for _, length in sessions) / HOUR
    found = gpu_hours(tmp_path, sent_for(sessions), xff, days)
    assert 0.97 * truth <= found <= truth + 1e-4


@pytest.mark.parametrize("length", [20, 360, 5 * HOUR])
def test_a_job_that_ended_weeks_ago_counts_on_debians_settings(tmp_path, length):
    values = sent_for([(days_ago(20) + 3, length)])
    found = gpu_hours(tmp_path, values, DEBIANS_XFF)
    assert length - 8 * STEP <= HOUR * found <= length + 1 and found > 0


@pytest.mark.parametrize("later_days", [0, 8])
def test_a_total_that_goes_on_after_the_store_was_out_of_reach(tmp_path, later_days):
    sessions = [(days_ago(20) + n * 20 * HOUR, HOUR) for n in range(4 + later_days)]
    outage = range(sessions[1][0], sessions[3][0])
    values = [value for value in sent_for(sessions) if value[0] not in outage]
    assert gpu_hours(tmp_path, values) == approx(len(sessions), abs=0.01)


def test_a_new_store_leaves_out_what_a_total_had_before(tmp_path):
    values = sent_for([(days_ago(2), 5 * HOUR)])[4 * HOUR // STEP :]
    assert gpu_hours(tmp_path, values) == approx(1, abs=0.01)


@pytest.mark.parametrize("days", [30, 90])
@pytest.mark.parametrize("xff", [DEBIANS_XFF, OUR_XFF])
def test_no_history_gives_more_than_was_used(tmp_path, chance, xff, days):
    for number in range(8):
        at, sessions = days_ago(days + 10), []
        while at < days_ago(2):
            length = STEP * round(chance.choice([3, 60, 600]) * chance.uniform(1, 3))
            sessions.append((at, length))
            pause = chance.choice([HOUR, 20 * HOUR, 20 * HOUR, 3 * DAY])
            at += length + TAIL + round(pause * chance.uniform(0.2, 1.2))
        restarts = [
            chance.choice([start + chance.randrange(length), start // ROW * ROW + ROW])
            for start, length in chance.sample(sessions, number)
        ]
        since = int(time.time()) - days * DAY
        truth = sum(min(n, max(start + n - since, 0)) for start, n in sessions) / HOUR
        values = sent_for(sessions, restarts)
        found = gpu_hours(tmp_path / str(number), values, xff, days)
        assert found <= truth + 1e-4
        new_starts = sum(
            total < before and at - then < 27 * HOUR
            for (then, before), (at, total) in zip(values, values[1:])
        )
        if (xff, days) == (OUR_XFF, 30):
            assert found >= truth - (2 * new_starts + 1) * ROW / HOUR
