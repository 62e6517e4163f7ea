"""collectd with real user ids and capabilities, which the simulated kernel is told of.

The real kernel decides on the lease's files, on /proc and on what the sampler keeps.
"""

import grp
import os
import stat
import subprocess
from pathlib import Path

import pytest
from pytest import approx

from harness import Collectd
from sim import paths
from sim.kernel import CAPABILITIES

SERVICE, MEMBER, OUTSIDER = 54321, 54322, 54323
CONFIG = 'MetricGroup "ComputeBasic"\nClientsBy "process"\n'
DROP_IN = ("perfmon", "sys_ptrace", "dac_read_search")
GROUP = next(group for group in grp.getgrall() if group.gr_gid)
PAUSE = [paths.COMMAND, "pause", "--", "echo", "ran"]
PAUSE_GROUP = f'PauseGroup "{GROUP.gr_name}"'


def become(uid, *capabilities, gid=None):
    """The start of a command line. Skips the test where that cannot be done."""
    granted = ",".join(["-all", *(f"+{name}" for name in capabilities)])
    command = ["setpriv", f"--reuid={uid}", f"--regid={gid or uid}", "--clear-groups"]
    command += [f"--{kind}={granted}" for kind in ("bounding-set", "inh-caps")]
    command += [f"--ambient-caps={granted}"] if uid else []
    trial = subprocess.run([*command, "cat", paths.PRELOAD], capture_output=True)
    if trial.returncode:
        pytest.skip(f"needs root, and a build that others can read: {trial.stderr}")
    return command


def on_machine(m, command):
    """setpriv itself must see the real capabilities."""
    preload = f"LD_PRELOAD={m.env()['LD_PRELOAD']}"
    return ["env", "-u", "LD_PRELOAD", *command, "env", preload]


def make(machine, uid, *capabilities, **changes):
    m = machine("b580", kernel={"perf_event_paranoid": 2}, **changes)
    m.kernel.run_as(uid, *capabilities)
    m.gpu.load(render=0.5)
    Path(m.tree.real("/run")).chmod(0o755)
    return m, on_machine(m, become(uid, *capabilities))


def lease_file(m):
    return Path(m.tree.real("/run")) / "collectd-intel-gpu" / m.gpu.instance


def status_of(task):
    lines = (task / "status").read_text().splitlines()
    return {key: rest.strip() for key, _, rest in (x.partition(":") for x in lines)}


@pytest.mark.parametrize("uid", [0, SERVICE], ids=["root", "user"])
def test_without_capabilities_the_rest_says_what_it_needs(machine, uid):
    m, wrapper = make(machine, uid)
    m.processes.spawn("theirs", uid=OUTSIDER).open(m.gpu)
    with Collectd(m, CONFIG + PAUSE_GROUP, wrapper=wrapper) as d:
        assert int(status_of(Path(f"/proc/{d.pid}"))["CapPrm"], 16) == 0
        got = d.step(3).series(m.gpu)
        assert got["gauge/up-sysfs"] == got["gauge/up-hwmon"] == 1
        assert got["frequency/actual-graphics"] > 0 and got["power/card"] > 0
        assert "percent/busy-render" not in got and "percent/eu-active" not in got
        needs = {"pmu": "PERFMON", "counters": "PERFMON", "clients": "SYS_PTRACE"}
        for source, capability in needs.items():
            assert got[f"gauge/up-{source}"] == 0
            assert len(d.logged(f": {source}:", f"CAP_{capability}")) == 1, d.output
        remedy = "must belong to collectd's user" if uid else "grant CAP_CHOWN"
        assert len(d.logged("pause:", remedy)) == 1, d.output


@pytest.mark.parametrize(
    "uid, capabilities, kept",
    [
        (0, tuple(CAPABILITIES), "perfmon"),
        (0, ("sys_admin", *DROP_IN[1:]), "sys_admin"),
        (SERVICE, DROP_IN, "perfmon"),
    ],
    ids=["root", "sys_admin", "user"],
)
def test_all_works_and_the_sampler_keeps_one_capability(
    machine, uid, capabilities, kept
):
    m, wrapper = make(machine, uid, *capabilities)
    m.processes.spawn("theirs", uid=OUTSIDER).open(m.gpu).load(render=0.5)
    lease_file(m).parent.mkdir(0o755)
    os.chown(lease_file(m).parent, uid, uid)
    # collectd has a descriptor that is not closed on exec.
    careless = ["sh", "-c", 'exec "$@" 9</dev/zero', "sh"]
    with Collectd(m, CONFIG, wrapper=wrapper + careless) as d:
        got = d.step(3).series(m.gpu)
        assert set(got.under("gauge/up-").values()) == {1}
        # Only CAP_SYS_ADMIN gives the stream its guard.
        unguarded = d.logged("an unbind of this GPU") if uid == SERVICE else []
        assert d.logged("warning") == unguarded
        theirs = d.last.series(m.gpu, process="theirs")
        assert got["percent/busy-render"] == approx(50) == theirs["percent/busy-render"]

        sampler = Path(f"/proc/{m.level_zero[0].tiles[0].stream.pid}")
        for status in map(status_of, (sampler / "task").iterdir()):
            masks = [int(status[f"Cap{s}"], 16) for s in ("Prm", "Eff", "Inh", "Amb")]
            assert masks == [1 << CAPABILITIES[kept]] * 2 + [0, 0]
            assert status["NoNewPrivs"] == "1"
            assert set(status["Uid"].split()) == {str(uid)}
        assert os.readlink(f"/proc/{d.pid}/fd/9") == "/dev/zero"
        # The simulator's own connection has a number above 800.
        links = sorted((int(x.name), os.readlink(x)) for x in sampler.glob("fd/*"))
        held = [target.partition(":")[0] for fd, target in links if fd < 800]
        assert held[:5] == ["/dev/null", "pipe", "pipe", "socket", str(lease_file(m))]
        # The marks of its use of the GPU, and of its stream.
        marked = {m.tree.real(m.gpu.pci_path), str(lease_file(m).parent)}
        assert {t for fd, t in links if 5 <= fd < 800 and "/dri/" not in t} == marked


def test_processes_that_the_real_proc_hides_are_owned_up_to(machine):
    m, wrapper = make(machine, SERVICE, real_proc=True)
    with Collectd(m, 'ClientsBy "process"', wrapper=wrapper) as d:
        got = d.step(2).series(m.gpu)
        assert got["gauge/up-clients"] == 0 and "percent/busy-render" not in got
        assert len(d.logged("clients:", "hidden")) == 1


def test_an_outsider_cannot_touch_the_lease_nor_a_member_change_it(machine):
    m, wrapper = make(machine, 0, *CAPABILITIES)
    outsider, member = become(OUTSIDER), become(MEMBER, gid=GROUP.gr_gid)
    file = lease_file(m)
    changes = ['echo >>"$0"', 'rm -f "$0"', 'ln -s / "$0.new"', 'chmod 666 "$0"']

    def may(who, script):
        return subprocess.run([*who, "sh", "-c", script, file]).returncode == 0

    with Collectd(m, CONFIG + PAUSE_GROUP, wrapper=wrapper) as d:
        d.step()
        assert may(member, 'cat "$0"') and not may(outsider, 'cat "$0"')
        assert not any(may(who, each) for who in (outsider, member) for each in changes)
        result = m.run([*on_machine(m, outsider), *PAUSE])
        assert result.returncode and "PauseGroup" in result.stderr and not result.stdout
        assert d.step().series(m.gpu)["percent/coverage-counters"] == 100
        assert m.level_zero[0].tiles[0].closes == 0


@pytest.mark.parametrize("left", ["file", "folder", "link", "dangling link", "fifo"])
def test_what_an_outsider_left_is_not_used(machine, left):
    """Such as the account that collectd ran under before."""
    m, wrapper = make(machine, 0, *CAPABILITIES)
    file, precious = lease_file(m), m.root / "precious"
    file.parent.mkdir(0o755)
    if left != "dangling link":
        precious.touch(0o600)
    if left == "file":
        file.touch(0o600)
    elif left == "fifo":
        os.mkfifo(file)
    else:
        file.symlink_to(precious)
    os.lchown(file.parent if left == "folder" else file, OUTSIDER, OUTSIDER)
    before = precious.exists() and precious.stat()

    with Collectd(m, CONFIG + PAUSE_GROUP, wrapper=wrapper) as d:
        assert "percent/eu-active" in d.step(2).series(m.gpu)
        assert len(d.logged("pausing is unavailable")) == 1
        result = m.run(PAUSE)
        assert "cannot borrow" in result.stderr and not result.stdout
    assert (precious.exists() and precious.stat()) == before


def test_nothing_installed_grants_a_privilege():
    files = [path for path in paths.PREFIX.rglob("*") if path.is_file()]
    assert paths.SAMPLER in files
    for file in files:
        assert not file.stat().st_mode & (stat.S_ISUID | stat.S_ISGID | stat.S_IWOTH)
        assert "security.capability" not in os.listxattr(file)
