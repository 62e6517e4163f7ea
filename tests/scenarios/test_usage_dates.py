"""`usage`: dates as people type them, and the hours that they stand for."""

import json
from datetime import datetime

import pytest
from harness import ledger
from harness.ledger import HOUR, Use
from sim import paths

BERLIN = "CET-1CEST,M3.5.0,M10.5.0/3"


def utc(text):
    return int(datetime.fromisoformat(f"{text}+00:00").timestamp())


NOW = utc("2027-03-31 11:25")  # a Wednesday, three days into summer time


@pytest.fixture
def run(machine, tmp_path):
    m = machine("n100")
    m.clock.step_wall_clock(NOW - m.clock.wall_ns / 1e9)
    hours = range(utc("2027-01-01 00:00"), NOW, HOUR)
    path = ledger.make(tmp_path / "a.db", [Use("job", "1", h, used_s=1) for h in hours])

    def run(*words, zone=BERLIN):
        return m.run([paths.COMMAND, "usage", "--json", *words, path], {"TZ": zone})

    return run


def count_hours(result):
    return sum(owner["used_s"] for owner in json.loads(result.stdout)["owners"])


def test_each_form_gives_the_same_hour_for_both_ends(run):
    for hour, texts in {
        "2027-01-03 23": "2027-01-04|2027/01/04|2027-1-4|4 Jan 2027|january 4, 2027"
        "|Jan 4 2027| 4 January 2027 |04-Jan-2027",
        "2027-01-04 00": "2027-01-04Z|2027-01-04 UTC",
        "2027-01-04 12": "2027-01-04 13:00|2027-01-04T13:00:00|2027-01-04T12:00Z"
        "|2027-01-04T07:00:00.000-05:00|2027-01-04 17:30 +0530|4 Jan 2027 13:00"
        f"|2027-01-04 12:00:01|@{utc('2027-01-04 12:00')}",
        "2026-12-31 23": "2027-01|2027/01|2027|this year|2 months ago",
        "2026-11-30 23": "December 2026|dec 2026",
        "2027-03-30 22": "today|Today",
        "2027-03-29 22": "yesterday|1 day ago",
        "2027-03-30 06": "yesterday 08:00",
        "2027-03-31 07": "9:00|today 09:00",
        "2027-03-27 23": "3 days ago",
        "2027-03-28 22": "this week",
        "2027-03-21 23": "last week",
        "2027-02-28 23": "this month",
        "2027-01-31 23": "last month|Last Month|1 month ago",
        "2027-03-24 11": "7d|1w|7 days|7d ago",
        "2027-03-30 11": "24h|24 hours ago",
        "2027-03-31 11": "10 minutes ago|10min|10m|30s|this hour|5 mins ago",
        "2027-03-31 12": "now",
    }.items():
        for text in texts.split("|"):
            for end in ("since", "until"):
                result = run(f"--{end}", text)
                assert result.returncode == 0, result.stderr
                assert json.loads(result.stdout)[end] == utc(f"{hour}:00"), text


def test_what_is_ambiguous_or_impossible_is_refused(run):
    for text in (
        "03/04/2027|03-04-27|4.1.2027|2027-02-30|29 Feb 2027|2027-13|2027-01-32"
        "|2027-01-45|2027-01-04 25:00|2027-01-04 13:61|2027-01-04 13|2027-01 13:00"
        "|2027-01-04 13:00 EST|20270104|1798761600|7|@|@-1|@1x|@99999999999999|soon"
        "|last|last d|5ms|3 days hence|1 month|1y|99999999 years ago|99999999999999999999d"
        "|:| |%s"
    ).split("|"):
        result = run("--since", text)
        assert (result.returncode, result.stdout) == (2, ""), text
        assert "2027-01-04" in result.stderr and "'last week'" in result.stderr


def test_since_must_be_before_until(run):
    for since, until in [("today", "yesterday"), ("2027-01", "2027-01-01")]:
        result = run("--since", since, "--until", until)
        assert result.returncode == 2 and "before --until" in result.stderr


@pytest.mark.parametrize("zone", [BERLIN, "IST-5:30"])
def test_consecutive_ranges_have_each_hour_once(run, zone):
    ends = [
        "2026",
        "last month",
        "this month",
        "2027-03-20 13:20",
        "48h",
        "today",
        "now",
    ]
    counts = [
        count_hours(run("--since", since, "--until", until, zone=zone))
        for since, until in zip(ends, ends[1:])
    ]
    assert counts[1] == 28 * 24
    assert sum(counts) == count_hours(run())


def test_the_current_hour(run):
    assert count_hours(run("--since", "10 minutes ago", "--until", "now")) == 1
    assert count_hours(run("--since", "30 minutes ago")) == 2
    assert "only whole hours" in run("--since", "13:10").stderr
