"""`usage`: its sums, names and forms of output."""

import csv
import io
import os

import pytest
from harness import ledger
from harness.ledger import HOUR, NEW_YEAR, Use, bill, usage
from sim import paths

SAMPLE = paths.SOURCE / "tests/scenarios/format-1/usage.db"
GIB = 1 << 30


def rows(document):
    return [tuple(owner.values()) for owner in document["owners"]]


def names(document):
    return [owner["name"] for owner in document["owners"]]


def named(tmp_path, *all_names):
    """The first has used the most."""
    uses = [Use("job", n, used_s=len(all_names) - i) for i, n in enumerate(all_names)]
    return ledger.make(tmp_path / "usage.db", uses)


def cells(path):
    _, *records, _ = csv.reader(io.StringIO(usage("--csv", path).stdout))
    return [record[1] for record in records]


def test_a_ledger_of_version_1_is_read_whole():
    before = SAMPLE.read_bytes()
    document = bill(SAMPLE)
    assert rows(document) == [
        ("container", "123456789e12", 60, 30, None, None),
        ("job", "4711", 9000, 6300, 1080000, 8 * GIB),
        ("job", "4712", 5, 4.75, 95.5, 1 << 20),
        ("job", "sEKNKTV3WPV500", 600, None, None, GIB),
        ("namespace", "team-a", 3600, 900, 180000, 2 * GIB),
        ("pod", "team-a_web-0", 3600, 900, 180000, 2 * GIB),
        ("process", "caf\\xC3", 10, 0, 0, 0),
        ("unit", "a\\x2db.service", 20, 1.5, 30, 4096),
        ("user", "józef", 9005, 6304.75, 1080095.5, 8 * GIB),
    ]
    keys = "kind name held_s used_s joules peak_memory_bytes"
    assert list(document.pop("owners")[0]) == keys.split()
    assert document == {
        "since": None,
        "until": None,
        "ledgers": 1,
        "unattributed": {"used_s": 2.25, "joules": 72000},
    }
    assert SAMPLE.read_bytes() == before


def test_the_table_has_a_total_of_names_and_none_of_kinds():
    words = ["--name", "4712,4711", "--name", "józef", "--until", "2027-02", SAMPLE]
    assert usage(*words, env={**os.environ, "TZ": "UTC"}).stdout == (
        """All hours until 2027-02-01 00:00 UTC in 1 ledger

   hours held     GPU-hours           kWh  peak memory  job
      2.50000       1.75000      0.300000     8.00 GiB  4711
      0.00139       0.00132      0.000027     1.00 MiB  4712
      2.50139       1.75132      0.300027     8.00 GiB  (total)

   hours held     GPU-hours           kWh  peak memory  user
      2.50139       1.75132      0.300027     8.00 GiB  józef

            -       0.00063      0.020000            -  (unattributed, on all GPUs)
"""
    )


def test_csv_has_the_columns_of_json():
    assert usage("--csv", "--by", "job", SAMPLE).stdout.splitlines() == [
        "kind,name,held_s,used_s,joules,peak_memory_bytes",
        "job,4711,9000,6300,1080000,8589934592",
        "job,4712,5,4.75,95.5,1048576",
        "job,sEKNKTV3WPV500,600,,,1073741824",
        "unattributed,,,2.25,72000,",
    ]


def test_what_is_unattributed_goes_by_the_range_alone():
    words = ["--by", "job", "--name", "4711", "--since", f"@{NEW_YEAR + HOUR}", SAMPLE]
    document = bill(*words)
    assert rows(document) == [("job", "4711", 1800, 900, 180000, 4 * GIB)]
    assert document["unattributed"] == {"used_s": 0.25, "joules": 36000}


@pytest.mark.parametrize("by", [[], ["--by", "job"]])
def test_a_name_is_exact_and_counts_once(tmp_path, by):
    path = named(tmp_path, "1", "10", "2", "3", "1,2", "a%", "A")
    for words, expected in [
        (["1"], ["1"]),
        (["3,1", "1", "1,3,"], ["1", "3"]),
        (["10\n2\n"], ["10", "2"]),
        (["1,2"], ["1,2"]),
        (["a%"], ["a%"]),
    ]:
        assert names(bill(*by, *(f"--name={w}" for w in words), path)) == expected


def test_a_name_without_rows_is_told_and_is_no_failure(tmp_path):
    path = named(tmp_path, "1")
    result = usage("--json", "--name", "7", path)
    assert result.returncode == 0 and '"owners":[]' in result.stdout
    assert result.stderr == "intel-gpu-metrics: no use is recorded for '7'\n"
    assert "'2' and 1 more" in usage("--name", "1,2,3", path).stderr
    assert "ClientsBy" in usage("--by", "pod", path).stderr


def test_valid_utf8_comes_out_whole(tmp_path):
    whole = ["józef", "数据", "x😀", 'a "b", c;d', "a\\x2db", "a\\", "a\\xff"]
    assert cells(named(tmp_path / "csv", *whole)) == whole
    whole += ["a\nb\t\x1b[2J\x7f\x9b\u202e", "=1"]
    assert names(bill(named(tmp_path, *whole))) == whole


def test_no_two_names_print_alike_and_none_has_a_control(tmp_path, chance):
    pieces = b"\\ x 5C FF 1B 3B ' \" ; = , ? a 0 \xff \xc2 \x9b \x1b \xc3\xa4".split()
    pieces += [b"\\x", b"\n", b"\r", b" ", b"\xed\xa0\x80", b"\xc0\x80", b"\xf4\x90"]
    drawn = {b"".join(chance.choices(pieces, k=1 + n % 4)) for n in range(16000)}
    drawn |= {b"\xff", b"\\xFF", b"\\x5CxFF", b"a;=", b"a\\x3B=", b"\x1b", b"\\x1B"}
    path = named(tmp_path, *drawn)
    assert len(set(names(bill(path)))) == len(set(cells(path))) == len(drawn)
    for form in ([], ["--json"], ["--csv"]):
        assert usage(*form, path).stdout.replace("\n", "").isprintable()


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    marked = ["=1+1", "+1", "-1", "@A1", " =1", "＝1", "'a", "1e5", "007", "1-2", ".5"]
    marked += ["123456789e12", "123456789012", "TRUE", "sept2", "Mar-1", "4712_3_"]
    plain = ["4711", "0", "4294967294", "sEKNKTV3WPV500", "marketing-2", "may"]
    path = named(tmp_path, *marked, *plain, "\t=1", "a;=1")
    others = ["'\\x09=1", "a\\x3B=1"]
    assert cells(path) == [f"'{name}" for name in marked] + plain + others


def test_mistakes_in_arguments_are_named():
    for words, message in [
        ("--json --csv", "not both"),
        ("--config x", "not both"),
        ("--by tenant", "write one of process container"),
        ("--name=", "is empty"),
    ]:
        result = usage(*words.split(), SAMPLE)
        assert (result.returncode, result.stdout) == (2, "")
        assert message in result.stderr
