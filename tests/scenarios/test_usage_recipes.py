"""The manual's commands with `usage`, and its Slurm epilog, on made-up ledgers.
Scripts stand in for sacct, ssh, scp, logger and `collectd -h`."""

import csv
import os
import shutil
import subprocess
import time

import pytest
from harness import ledger
from harness.ledger import HOUR, NEW_YEAR, Use
from harness.manual import epilog, recipe
from sim import paths

SLUID = "sEKNKTV3WPV500"
GPU = "0000:03:00.0"
USES = [
    Use("job", "4711", NEW_YEAR, GPU, 3600, 2700, 450000, 8 << 30),
    Use("job", "4711", NEW_YEAR + HOUR, GPU, 1800, 900, 180000, 4 << 30),
    Use("job", "4712", NEW_YEAR, GPU, 5, 4.5),
    Use("job", SLUID, NEW_YEAR, GPU, 1800, 1800, 360000, 1 << 29),
    Use("user", "4711", NEW_YEAR, GPU, 1, 1),
    Use("unattributed", "", NEW_YEAR, GPU, None, 1.8, 36000),
]


@pytest.fixture
def shell(tmp_path):
    (tmp_path / "collectd.conf").write_text(
        "LoadPlugin intel_gpu\n<Plugin intel_gpu>\nAccounting true\n</Plugin>\n"
    )
    scripts = {
        "collectd": f"echo 'Config file  {tmp_path}/collectd.conf'\n"
        f"echo 'Data directory  {tmp_path}'",
        "logger": f"cat >>{tmp_path}/log",
        "sacct": f'case "$*" in *JobIDRaw*) echo 4712; echo 4711;; *) echo {SLUID};; esac',
        "ssh": 'cd "$1" && shift && sh -c "$(echo "$*" | sed s,/var/lib/collectd/,,g)"',
        "scp": 'cp "$(echo "$1" | sed s,:/var/lib/collectd,,)" "$2"',
    }
    for name, text in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    ledger.make(tmp_path / "intel_gpu/usage.db", USES)
    path = f"{tmp_path}:{paths.COMMAND.parent}:{os.environ['PATH']}"

    def run(script, flags="-ec", **variables):
        result = subprocess.run(
            ["/bin/sh", flags, script.replace("\nPATH=", f"\nPATH={path}:")],
            env={"PATH": path, "TZ": "UTC", **variables},
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    with ledger.kept(tmp_path / "intel_gpu/usage.db"):
        yield run


def test_what_did_this_job_cost(shell, tmp_path):
    one, array, by_sluid = recipe("What did this job", "sh")[:3]
    assert shell(one) == recipe("What did this job", "text")[0]
    shutil.copytree(tmp_path / "intel_gpu", tmp_path / "ledgers")
    assert "1.00125      0.175000     8.00 GiB  (total)" in shell(array)
    assert f"0.50000      0.100000      512 MiB  {SLUID}" in shell(by_sluid)


def test_what_did_each_namespace_use_last_month(shell, tmp_path):
    one, copy, fleet = recipe("What did each namespace", "sh")[:3]
    now = time.gmtime()
    last_month = (int(time.time()) // 86400 - now.tm_mday - 5) * 86400
    hours = [last_month + days * 86400 for days in (-40, 0, 1, 6)]
    uses = [Use("namespace", "team-a", hour, used_s=1800) for hour in hours]
    (tmp_path / "intel_gpu/usage.db").unlink()
    for host in (".", "node1", "node2"):
        ledger.make(tmp_path / host / "intel_gpu/usage.db", uses)
    assert shell(one).splitlines()[3].split() == ["-", "1.00000", "-", "-", "team-a"]
    shell(copy)
    shell(fleet)
    team, _ = csv.DictReader((tmp_path / "bill.csv").read_text().splitlines())
    assert (team["name"], team["used_s"]) == ("team-a", "7200")


def test_a_damaged_ledger_is_salvaged(shell, tmp_path):
    whole = ledger.make(tmp_path / "whole", ledger.year_of_jobs(100)).read_bytes()
    (tmp_path / "usage.db.damaged-1").write_bytes(whole[:-4096])
    page = (paths.SOURCE / "docs/ledger.md").read_text()
    script = page.partition("## Salvaging")[2].split("```")[1].removeprefix("sh")
    table = shell(script)
    assert "in 2 ledgers" in table and "  4711\n" in table and "  1\n" in table


def logged(shell, tmp_path, **variables):
    (tmp_path / "log").write_text("")
    job = {f"SLURM_JOB_{key}": str(value) for key, value in variables.items()}
    assert shell(epilog(), "-c", **job) == ""
    return (tmp_path / "log").read_text()


def test_the_epilog_logs_a_jobs_use(shell, tmp_path):
    sample = recipe("What did this job", "text")[1]
    assert logged(shell, tmp_path, ID=4711) == sample
    assert logged(shell, tmp_path, ID=4711, SLUID="s0000000000001") == sample
    assert logged(shell, tmp_path, ID=4711, START_TIME=NEW_YEAR + 1234) == sample
    assert logged(shell, tmp_path, ID=9, SLUID=SLUID).startswith("job 9: 0.50000 GPU")
    assert logged(shell, tmp_path, ID=4712) == (
        "job 4712: 0.00125 GPU-hours, - kWh, peak memory - MiB\n"
    )
    reused = logged(shell, tmp_path, ID=4711, START_TIME=NEW_YEAR + HOUR + 5)
    assert "0.25000 GPU-hours" in reused


def test_the_epilog_is_quiet_without_use_and_never_fails(shell, tmp_path):
    assert logged(shell, tmp_path, ID=5) == ""
    (tmp_path / "intel_gpu/usage.db").write_text("damaged")
    assert "is not a ledger" in logged(shell, tmp_path, ID=4711)
    (tmp_path / "logger").write_text("#!/bin/sh\ncat >/dev/null\nexit 1\n")
    assert logged(shell, tmp_path, ID=4711) == ""
