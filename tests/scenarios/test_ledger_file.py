"""The ledger as a file. Its rows are tested in tests/unit/test_ledger.c."""

import contextlib
import os
import shutil
import sqlite3
import stat
from pathlib import Path

import pytest
from harness import Collectd, Daemon, plugin_config

ACCOUNTING = 'ClientsBy "job" "user"\nAccounting true\n'
APPLICATION_ID = int.from_bytes(b"IGPU", "big")


def sql(path, statement):
    with contextlib.closing(sqlite3.connect(path, 30, isolation_level=None)) as db:
        return db.execute(statement).fetchall()


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def ledger_of(d):
    return d.folder / "intel_gpu/usage.db"


def await_tables(d, path):
    d.machine.wait_for(lambda: path.exists() and path.stat().st_size > 0)
    assert sql(path, "PRAGMA user_version") == [(1,)]


def sync(d, path):
    request = Path(f"{path}-sync")
    request.touch()
    await_steps(d, lambda: not request.exists())


def await_steps(d, condition):
    """The ledger's thread needs real time, of which a step takes next to none."""
    for _ in range(300):
        d.step()
        with contextlib.suppress(TimeoutError):
            return d.machine.wait_for(condition, 0.1)
    raise AssertionError(d.output)


def only_warning(d):
    await_steps(d, lambda: d.logged("ledger: "))
    assert d.step(10).series(d.machine.gpu)
    (line,) = d.logged("ledger: ")
    assert line.startswith("warning")
    return line


def await_recovery(d, path):
    await_steps(d, lambda: d.logged("ledger: working again"))
    await_tables(d, path)
    assert len(d.logged("ledger: ")) == 2


@pytest.fixture
def sound(machine):
    """A machine, and a ledger that a collectd has left on it."""
    m = machine("b580")
    with Collectd(m, ACCOUNTING) as d:
        pass
    return m, ledger_of(d)


def using(path):
    return f'{ACCOUNTING}Ledger "{path}"'


@pytest.mark.parametrize("umask", ["000", "277"])
def test_it_is_private_under_any_umask(machine, umask):
    wrapper = ["sh", "-c", f'umask {umask}; exec "$@"', "sh"]
    with Collectd(machine("b580"), using("a/b/bills.db"), wrapper=wrapper) as d:
        path = d.folder / "a/b/bills.db"
        await_tables(d, path)
        sync(d, path)
        assert not d.logged("ledger")
    assert [mode(folder) for folder in path.parents[:2]] == [0o700, 0o700]
    files = {file.name: mode(file) for file in path.parent.iterdir()}
    assert files == {"bills.db": 0o600, "bills.db-lock": 0o600}
    assert sql(path, "PRAGMA application_id") == [(APPLICATION_ID,)]
    assert sql(path, "PRAGMA journal_mode") == [("delete",)]


def test_a_readable_file_is_made_private_and_goes_on(sound):
    m, path = sound
    before = sql(path, "SELECT id FROM ledger")
    path.chmod(0o644)
    with Collectd(m, using(path)):
        pass
    assert mode(path) == 0o600 and sql(path, "SELECT id FROM ledger") == before


@pytest.mark.parametrize(
    "config", [ACCOUNTING + 'Ledger "none"', 'ClientsBy "job"', "Accounting true"]
)
def test_without_a_ledger_sqlite_is_not_loaded(machine, config):
    with Collectd(machine("b580"), config) as d:
        d.step(4)
        assert "libsqlite3" not in Path(f"/proc/{d.pid}/maps").read_text()
    assert not ledger_of(d).parent.exists() and not (d.folder / "none").exists()


def test_a_test_run_makes_none(machine):
    d = Daemon(machine("b580"), plugin_config(ACCOUNTING))
    assert d.read_once().returncode == 0
    assert not ledger_of(d).parent.exists()


@pytest.mark.parametrize(
    "change, words",
    [("user_version = 2", "later version"), ("application_id = 0", "another program")],
)
def test_what_is_not_ours_to_write_is_refused_untouched(sound, change, words):
    m, path = sound
    sql(path, f"PRAGMA {change}")
    path.chmod(0o640)
    before = path.read_bytes()
    with Collectd(m, using(path)) as d:
        assert words in only_warning(d)
    (last,) = d.logged("ledger: collectd exits with use that is not written")
    assert words in last
    assert path.read_bytes() == before and mode(path) == 0o640


DAMAGE = {
    "one byte": lambda data: b"x",
    "no database": lambda data: b"x" * len(data),
    "cut at a page": lambda data: data[:8192],
    "cut in the last page": lambda data: data[:-100],
    "corrupt pages": lambda data: data[:4096] + b"\xff" * (len(data) - 4096),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_set_aside(sound, damage):
    m, path = sound
    damaged = DAMAGE[damage](path.read_bytes())
    path.write_bytes(damaged)
    earlier = Path(f"{path}.damaged-1")
    earlier.write_text("earlier")
    with Collectd(m, using(path)) as d:
        assert "set aside as usage.db.damaged-2" in only_warning(d)
    assert earlier.read_text() == "earlier"
    assert Path(f"{path}.damaged-2").read_bytes() == damaged
    assert sql(path, "PRAGMA integrity_check") == [("ok",)]
    assert sql(path, "SELECT count(*) FROM ledger") == [(1,)]


@pytest.mark.parametrize("suffix", ["", "-lock"])
def test_a_link_is_not_followed(sound, suffix):
    m, path = sound
    link, target = Path(f"{path}{suffix}"), path.with_name("target")
    link.unlink()
    link.symlink_to(target)
    with Collectd(m, using(path)) as d:
        assert "is a link" in only_warning(d)
    assert not target.exists()


def test_a_second_collectd_waits_for_the_first(machine):
    with Collectd(machine("b580"), ACCOUNTING) as first:
        path = ledger_of(first)
        await_tables(first, path)
        with Collectd(machine("b580"), using(path)) as second:
            assert "another collectd or export keeps" in only_warning(second)
            assert first.stop() == 0
            await_recovery(second, path)


def test_a_deleted_folder_is_made_again(machine):
    with Collectd(machine("b580"), ACCOUNTING) as d:
        path = ledger_of(d)
        await_tables(d, path)
        sync(d, path)
        shutil.rmtree(path.parent)
    assert sql(path, "SELECT count(*) FROM ledger") == [(1,)]


def test_a_missing_library_is_named(machine, tmp_path):
    broken = tmp_path / "libsqlite3.so.0"
    broken.touch()
    env = {"LD_LIBRARY_PATH": str(tmp_path)}
    with Collectd(machine("b580"), ACCOUNTING, env=env) as d:
        assert (
            "libsqlite3.so.0 of SQLite 3.24 or later is missing; install"
            in only_warning(d)
        )
        broken.unlink()
        await_recovery(d, ledger_of(d))


def test_a_write_that_hangs_is_named(sound):
    """SQLite's open of the journal waits for the pipe's other end."""
    m, path = sound
    journal = Path(f"{path}-journal")
    os.mkfifo(journal)
    m.timers.are_punctual = False
    with Collectd(m, using(path)) as d:
        assert "a file system that hangs" in only_warning(d)
        with open(journal.rename(path.with_name("pipe")), "w"):
            sync(d, path)
        await_steps(d, lambda: d.logged("ledger: working again"))


def test_a_locked_file_does_not_hold_up_the_exit(sound):
    m, path = sound
    m.clock.patience = 1
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        with Collectd(m, using(path)) as d:
            assert d.step().series(m.gpu) is not None
    assert d.logged("ledger: collectd exits with use that is not written")


def test_the_plugin_goes_on_with_a_ledger_of_version_1(machine, tmp_path):
    path = Path(shutil.copy(Path(__file__).parent / "format-1/usage.db", tmp_path))
    rows = "SELECT kind, hex(name), hour, gpu, held_s, used_s, joules FROM usage"
    before, m = sql(path, rows), machine("a770")
    m.clock.step_wall_clock(
        max(row[2] for row in before) + 7200 - m.clock.wall_ns / 1e9
    )
    with Collectd(m, f'{ACCOUNTING}Ledger "{path}"') as d:
        m.processes.spawn("job", uid=77).open(m.gpu).load(render=0.5)
        d.step(2)
    assert not d.logged("ledger: ") and set(before) < set(sql(path, rows))
    assert sql(path, "SELECT sum(used_s) FROM usage WHERE name = '77'") == [
        (pytest.approx(10),)
    ]
