"""`usage`: finding ledgers, bad files, and a plugin that is still writing."""

import fcntl
import os
import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from harness import ledger
from harness.ledger import NEW_YEAR, Use, bill, usage
from sim import paths


def job(path, used_s=1, **options):
    return ledger.make(path, [Use("job", "1", used_s=used_s)], **options)


def used(document):
    return [owner["used_s"] for owner in document["owners"]]


def refusal(*words, **options):
    result = usage(*words, **options)
    assert (result.returncode, result.stdout) == (1, "")
    return result.stderr


def configure(folder, keys):
    (folder / "collectd.conf").write_text(
        f'BaseDir "{folder}"\nLoadPlugin intel_gpu\n'
        f'<Plugin intel_gpu>\nClientsBy "job"\n{keys}\n</Plugin>\n'
    )
    return "--config", folder / "collectd.conf"


def test_a_fleet_is_summed_and_copies_count_once(tmp_path):
    one = [Use("job", "1", used_s=1, joules=5, peak_memory_bytes=7)]
    ledger.make(tmp_path / "node1.db", one)
    ledger.make(tmp_path / "node2/usage.db", [one[0]._replace(joules=None)])
    for name, used_s, age in [("a", 10, 2), ("b", 20, 0), ("c", 15, 1)]:
        job(tmp_path / f"old/{name}.db", used_s, id="x", written=NEW_YEAR - age)
    (tmp_path / "notes.txt").write_text("no ledger")
    document = bill(tmp_path, tmp_path / "node1.db")
    assert list(document["owners"][0].values()) == ["job", "1", None, 22, 5, 7]
    assert "in 3 ledgers, without 2 copies" in usage(tmp_path).stdout


def test_a_thousand_files_all_count(tmp_path):
    first = job(tmp_path / "first", id="id-0000").read_bytes()
    files = [tmp_path / f"{n}.db" for n in range(1000)]
    for n, file in enumerate(files):
        file.write_bytes(first.replace(b"id-0000", b"id-%04d" % n))
    assert used(bill(*files)) == [1000]


def test_a_path_is_never_a_uri(tmp_path):
    job(tmp_path / "file:a%20b?mode=memory")
    assert used(bill("file:a%20b?mode=memory", cwd=tmp_path)) == [1]


@pytest.mark.parametrize(
    "sql, message",
    [
        ("PRAGMA user_version = 2", "is a ledger of version 2"),
        ("PRAGMA application_id = 0", "is not a ledger"),
        ("DELETE FROM ledger", "is damaged"),
        ("INSERT INTO ledger VALUES ('b', 1)", "is damaged"),
        ("DROP TABLE usage", "is damaged"),
        ("UPDATE usage SET used_s = 'much'", "is damaged"),
        ("UPDATE usage SET used_s = -5", "is damaged"),
        ("UPDATE usage SET joules = 9e999", "is damaged"),
        ("UPDATE usage SET hour = 'noon'", "is damaged"),
        ("UPDATE usage SET name = CAST(x'610062' AS TEXT)", "is damaged"),
        (
            "ALTER TABLE usage RENAME TO t; CREATE VIEW usage AS SELECT * FROM t",
            "is damaged",
        ),
    ],
)
def test_one_bad_ledger_gives_no_sums(tmp_path, sql, message):
    job(tmp_path / "a.db")
    bad = job(tmp_path / "b.db")
    ledger.change(bad, sql)
    before = bad.read_bytes()
    assert f"{bad} {message}" in refusal("--json", tmp_path)
    assert bad.read_bytes() == before and len(os.listdir(tmp_path)) == 2


def test_files_that_are_cut_foreign_or_missing(tmp_path):
    whole = ledger.make(tmp_path / "whole", ledger.year_of_jobs(100)).read_bytes()
    bad = tmp_path / "bad.db"
    assert "ends in .db" in refusal(tmp_path)
    assert f"{bad}: No such file" in refusal(bad) and not bad.exists()
    for content, message in [
        (whole[: len(whole) // 2], "is damaged"),
        (whole[:-8192] + bytes(8192), "is damaged"),
        (b"", "is not a ledger"),
        (b"text\n" * 100, "is not a ledger"),
    ]:
        bad.write_bytes(content)
        assert f"{bad} {message}" in refusal(tmp_path)
    bad.unlink()
    os.mkfifo(bad)
    assert "is not a ledger" in refusal(tmp_path)
    bad.unlink()
    (tmp_path / "node1").symlink_to("unmounted")
    assert "node1: No such file" in refusal(tmp_path)


def test_a_ledger_that_was_set_aside_is_named_if_the_range_needs_it(tmp_path):
    path = job(tmp_path / "a.db")
    for number, written in [(1, NEW_YEAR - 1), (2, NEW_YEAR + 1)]:
        aside = Path(f"{path}.damaged-{number}")
        aside.touch()
        os.utime(aside, (written, written))
    result = usage("--csv", "--since", f"@{NEW_YEAR}", tmp_path)
    assert result.returncode == 0 and "job,1,,1,," in result.stdout
    (warning,) = result.stderr.splitlines()
    assert f"lack the use in {aside}" in warning


def test_a_write_that_was_cut_off_is_rolled_back(tmp_path):
    path = ledger.make(tmp_path / "live/a.db", ledger.year_of_jobs(100))
    expected = bill(path)
    with closing(sqlite3.connect(path)) as db:
        db.executescript("PRAGMA cache_size = 1; BEGIN; UPDATE usage SET used_s = 0.5")
        shutil.copytree(tmp_path / "live", tmp_path / "killed")
    assert (tmp_path / "killed/a.db").read_bytes() != path.read_bytes()
    assert bill(tmp_path / "killed") == expected


def test_a_writer_is_waited_for(tmp_path):
    path = job(tmp_path / "a.db")
    with ThreadPoolExecutor() as pool, closing(sqlite3.connect(path)) as db:
        db.executescript("BEGIN EXCLUSIVE; UPDATE usage SET used_s = 2")
        result = pool.submit(bill, path)
        time.sleep(0.2)
        db.commit()
        assert used(result.result()) == [2]


def test_the_configuration_names_this_hosts_ledger(tmp_path):
    default = tmp_path / "intel_gpu/usage.db"
    message = refusal(*configure(tmp_path, "Accounting true"))
    assert f"{default}: No such file" in message and "collectd makes it" in message
    job(default, 1)
    other = job(tmp_path / "other", 2)
    for key, used_s in [("", 1), ('Ledger "other"', 2), (f'Ledger "{other}"', 2)]:
        with ledger.kept(other if key else default):
            found = bill(*configure(tmp_path, f"Accounting true\n{key}"))
        assert used(found) == [used_s]
    assert "Accounting true" in refusal(*configure(tmp_path, ""))
    assert '"none"' in refusal(*configure(tmp_path, 'Accounting true\nLedger "none"'))
    assert "doctor" in refusal(*configure(tmp_path, "<<"))
    assert "No such file" in refusal("--config", tmp_path / "absent")


def test_a_ledger_that_ends_before_the_range_gives_a_warning(tmp_path):
    path = job(tmp_path / "intel_gpu/usage.db", written=NEW_YEAR + 4000)
    own = configure(tmp_path, "Accounting true")
    before, after = (["--until", f"@{NEW_YEAR + s}"] for s in (3600, 7200))
    for words, why in [(own, "does not keep it"), ([*after, path], "a newer copy")]:
        result = usage("--csv", *words)
        assert result.returncode == 0 and "job,1,,1,," in result.stdout
        assert "later use is missing" in result.stderr and why in result.stderr
    assert bill(*own, *before) == bill(*before, path) and used(bill(path)) == [1]


@pytest.mark.skipif(os.geteuid() != 0, reason="changes the user")
def test_an_ordinary_user_is_advised_sudo(tmp_path):
    job(tmp_path / "a.db").chmod(0o600)
    tmp_path.chmod(0o755)
    assert "run this with sudo" in refusal("a.db", cwd=tmp_path, user=65534)


@pytest.fixture
def kept(tmp_path):
    """A ledger whose lock is held, as by a plugin that never writes."""
    path = job(tmp_path / "a.db", id="x")
    with open(f"{path}-lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield path


def test_a_running_plugin_is_asked_to_write(kept):
    request = Path(f"{kept}-sync")
    shutil.copy(kept, kept.with_name("0-copy.db"))
    with ThreadPoolExecutor() as pool:
        result = pool.submit(bill, kept.parent)
        while not request.exists() and not result.done():
            time.sleep(0.01)
        ledger.change(kept, "UPDATE usage SET used_s = 2")
        request.unlink()
        assert used(result.result()) == [2]


def test_a_plugin_that_does_not_answer_gives_a_warning(machine, kept):
    m = machine("n100")
    m.clock.step_wall_clock(NEW_YEAR + 300.5 - m.clock.wall_ns / 1e9)
    start_ns = m.clock.wall_ns
    result = m.run([paths.COMMAND, "usage", "--csv", kept])
    assert result.returncode == 0 and "job,1,,1,," in result.stdout
    assert "was written 300 s ago" in result.stderr
    assert (m.clock.wall_ns - start_ns) / 1e9 == pytest.approx(10, abs=0.1)


def test_a_link_in_place_of_the_request_is_not_followed(kept):
    Path(f"{kept}-sync").symlink_to("target")
    result = usage(kept)
    assert result.returncode == 0 and "cannot ask collectd" in result.stderr
    assert not kept.with_name("target").exists()


def test_nothing_is_asked_for_the_past_or_without_a_plugin(kept):
    bill("--until", "2020", kept)
    stopped = job(kept.with_name("b.db"))
    Path(f"{stopped}-lock").touch()
    bill(stopped)
    assert not list(kept.parent.glob("*-sync"))
