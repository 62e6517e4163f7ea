"""Finding clients, naming them, and the caps on names."""

import os
import re
from pathlib import Path

import pytest
from harness import Collectd
from pytest import approx

KINDS = ("container", "pod", "job", "unit")
ALL = 'ClientsBy "process" "container" "pod" "job" "unit" "user"\n'
BY_PROCESS = 'ClientsBy "process"\n'
RENDER, TOTAL = "percent/busy-render", "duration/busy_total-render"


def live(reading, gpu, kind="process"):
    names = reading.parts(gpu, kind)
    return {n for n in names if reading.series(gpu, **{kind: n}).get(RENDER) != 0}


def start(m, name, share=0.01, **options):
    process = m.processes.spawn(name, **options)
    process.open(m.gpu).load(render=share)
    return process


def test_the_compositor_owns_what_logind_opened(machine):
    m = machine("n100", kernel={"version": "6.12"})
    client = m.processes.spawn("systemd-logind").open(m.gpu, card=True)
    m.processes.init.hold(client.load(render=0.2))
    m.advance(5)
    m.processes.spawn("gnome-shell", uid=1000).hold(client)
    with Collectd(m, ALL) as d:
        assert d.step().parts(m.gpu, "process") == {"gnome_shell"}
        assert d.last.parts(m.gpu, "user") == {"1000"}
        assert not d.last.parts(m.gpu, "container")


def test_program_names(machine):
    m = machine("a770")
    start(m, "jellyfin-ffmpeg-transcoder (deleted)")
    start(m, "other")
    start(m, "python3").exec("python3", comm="train_the_model.py")
    with Collectd(m, BY_PROCESS) as d:
        names = {"jellyfin_ffmpeg_transcoder", "other_", "train_the_model"}
        assert d.step().parts(m.gpu, "process") == names


def test_exec_and_pid_reuse(machine):
    m = machine("a770")
    idle = m.processes.spawn("sleep", pid=6_000_000, files=4)
    process = start(m, "sh", pid=6_000_001)
    with Collectd(m, BY_PROCESS) as d:
        process.exec("game")
        assert live(d.step(), m.gpu) == {"game"}
        for old, name in ((idle, "a"), (process, "b")):
            old.exit()
            start(m, name, 0.2, pid=old.pid)
        assert live(d.step(), m.gpu) == {"a", "b"}
        assert d.step().series(m.gpu, process="b")[TOTAL] == approx(4)


def test_the_plugins_own_clients_are_left_out(machine):
    m = machine("a770")
    with Collectd(m, ALL) as d:
        start(m, "collectd", pid=d.process.pid, uid=1)
        start(m, "intel-gpu-sampler", parent=d.process.pid, uid=2)
        start(m, "script", parent=d.process.pid, uid=3)
        assert d.step().parts(m.gpu, "user") == {"3"}


@pytest.mark.parametrize("version", ["6.1", "7.2"])
def test_discovery_bounds(machine, version):
    m = machine("a770", kernel={"version": version})
    old = [m.processes.spawn(f"old{n}", files=400) for n in range(6)]
    m.gpu.has_guc = False
    with Collectd(m, BY_PROCESS) as d:
        d.step(3)
        m.activity.trace()
        m.activity.clear()
        d.step(4)
        scans = m.activity.find("open", "/proc/500*/fd")
        assert len(scans) == len(set(scans)), "nobody's turn in the sweep comes twice"
        m.activity.trace(False)
        start(m, "new")
        for process in old[:4]:
            process.open(m.gpu).load(render=0.1)
        old[5].close(7)  # masks either hint
        old[5].open(m.gpu)
        assert "new" in d.step().parts(m.gpu, "process")
        found = {"old0", "old1", "old2", "old3"}
        assert found <= d.step().parts(m.gpu, "process")
        d.step()
        for name in found:
            assert d.last.series(m.gpu, process=name)[TOTAL] == approx(3)
        assert "old5" in d.step(5).parts(m.gpu, "process")


def test_max_clients_keeps_the_busiest_and_sums_the_rest(machine):
    m = machine("a770")
    with Collectd(m, BY_PROCESS + "MaxClients 2") as d:
        processes = [start(m, f"p{n}", n / 100) for n in (1, 2, 3, 4)]
        assert d.step().parts(m.gpu, "process") == {"p3", "p4", "other"}
        assert d.last.series(m.gpu, process="other")[RENDER] == approx(3)
        processes[3].exit()
        assert live(d.step(), m.gpu) == {"p2", "p3", "other"}
        assert len(d.logged("raise MaxClients")) == 1


def test_a_busy_owner_takes_the_place_of_the_one_idle_for_longest(machine):
    m = machine("a770")
    clients = {
        name: m.processes.spawn(name).open(m.gpu).load(render=share)
        for name, share in {"desktop": 0.001, "player": 0.1, "game": 0.2}.items()
    }
    with Collectd(m, BY_PROCESS + "MaxClients 3\nAccounting true") as d:
        d.step(2)
        clients["player"].idle()
        start(m, "idler", 0)
        assert "idler" not in d.step().parts(m.gpu, "process")
        start(m, "ffmpeg", 0.4)
        d.step(2)
        loads = {
            name: d.last.series(m.gpu, process=name).get(RENDER)
            for name in d.last.parts(m.gpu, "process")
        }
        assert loads == approx(
            {"desktop": None, "player": 0, "game": 20, "ffmpeg": 40, "other": 0.1}
        )
        assert d.last.series(m.gpu, process="ffmpeg")[TOTAL] == approx(8)
        assert d.last.series(m.gpu, process="other")[TOTAL] == approx(0.02)


def test_a_displaced_owner_ends_with_its_whole_total_and_a_zero(machine):
    m = machine("a770")
    with Collectd(m, BY_PROCESS + "MaxClients 1") as d:
        client = m.processes.spawn("burst").open(m.gpu, vram=2**30).load(render=0.8)
        d.step()
        client.idle()
        start(m, "next", 0.5)
        last = d.step().series(m.gpu, process="burst")
        assert (last[TOTAL], last["memory/resident-vram"]) == (approx(8), 0)
        assert d.step().parts(m.gpu, "process") == {"next", "other"}


def test_a_displaced_owner_gives_up_its_name_and_totals_after_a_day(machine):
    m = machine("a770")
    m.timers.are_punctual = False
    config = BY_PROCESS + "MaxClients 1\nMaxClientNamesPerDay 2"
    with Collectd(m, config, interval=6 * 3600) as d:
        clients = []
        for number in range(4):
            clients.append(m.processes.spawn(f"p{number}").open(m.gpu).load(render=0.5))
            assert f"p{number}" in d.step().parts(m.gpu, "process")
            clients[-1].idle()
            d.step(6)
        clients[0].load(render=0.5)
        assert d.step().series(m.gpu, process="p0")[TOTAL] == 0


def test_the_totals_of_other_start_again_after_a_day_too(machine):
    m = machine("a770")
    m.timers.are_punctual = False
    start(m, "first", 0.5)
    with Collectd(m, BY_PROCESS + "MaxClients 1", interval=6 * 3600) as d:
        d.step()
        for _ in range(2):
            process = start(m, "second", 0.1)
            totals = [r.series(m.gpu, process="other")[TOTAL] for r in d.steps(2)]
            assert totals == approx([0, 0.1 * 12 * 3600])
            process.exit()
            d.step(7)


def test_busy_owners_keep_their_places(machine):
    m = machine("a770")
    start(m, "first", 0.01)
    with Collectd(m, BY_PROCESS + "MaxClients 1") as d:
        d.step()
        start(m, "second", 0.9)
        assert d.step(2).parts(m.gpu, "process") == {"first", "other"}


def test_names_per_day(machine):
    m = machine("a770")
    m.timers.are_punctual = False
    with Collectd(m, BY_PROCESS + "MaxClientNamesPerDay 3", interval=3 * 3600) as d:
        names = []
        for number in range(12):
            process = start(m, f"p{number}")
            names += live(d.step(), m.gpu)
            process.exit()
        assert names == ["p0", "p1", "p2", *["other"] * 7, "p10", "p11"]


def test_names_and_memory_level_off_under_churn(machine):
    reads = int(os.environ.get("IGPU_CHURN_READS", 30))
    m = machine("a770")
    with Collectd(m, ALL + "MaxClientNamesPerDay 64", interval=0.5) as d:
        own = Path(f"/proc/{d.process.pid}")
        sizes = []
        for read in range(reads):
            ids = range(50 * read, 50 * read + 50)
            batch = [start(m, f"p{n}", files=0, cgroup=f"/{n:f<64}") for n in ids]
            assert live(d.step(), m.gpu, "container")
            for process in batch:
                process.exit()
            if read in (reads // 3, reads - 1):
                pages = int((own / "statm").read_text().split()[1])
                sizes.append((pages, len(os.listdir(own / "fd")), len(d.last)))
        early, late = sizes
        assert late[1:] == early[1:]
        # A sanitizer keeps what is freed.
        assert late[0] - early[0] < 32 or "IGPU_PRELOAD" in os.environ


CGROUPS = {
    "docker-v1": {"container": "b3c497a7fab9"},
    "docker-v2-other-namespace": {"container": "fd3a7e5d8eae"},
    "k8s-hybrid-cgroupfs": {"pod": "27ed3c99", "container": "5fd9c0c6ebdb"},
    "k8s-v2-docker": {"pod": "ce0708a7", "container": "27189614c5a6"},
    "k8s-v1-containerd": {"pod": "9bd296ff", "container": "aaa81054789e"},
    "k8s-v1-containerd-colons": {"pod": "cf512978", "container": "416d5007e36b"},
    "k8s-v2-containerd": {"pod": "af431123", "container": "a48b72829717"},
    "k8s-v1-crio": {"pod": "8f465124", "container": "03d850457b86"},
    "podman-v2": {"container": "4839876bcdaa"},
    "lxc-v2": {"container": "first"},
    "slurm-v2": {"job": "3", "unit": "node_a_slurmstepd_scope"},
    "slurm-v1-path": {"job": "12345678"},
    "systemd-hybrid": {"unit": "ssh_service"},
    "systemd-v1-template": {"unit": "getty_tty1_service"},
}


def test_captured_cgroups(machine, shared):
    m = machine("a770")
    process = start(m, "game")
    with Collectd(m, ALL) as d:
        for name, expected in CGROUPS.items():
            text = (shared / f"captures/cgroup/{name}.txt").read_text()
            process.move(f"4:cpuset:{text}\n" if text.startswith("/") else text + "\n")
            d.step()
            found = {k: n for k in KINDS for n in live(d.last, m.gpu, k)}
            if "pod" in found:
                assert len(found["pod"]) == 36
                found["pod"] = found["pod"][:8]
            assert found == expected, name


@pytest.mark.parametrize(
    "name, model, memory, classes",
    [
        ("i915-engines-only", "n100", {}, 4),
        ("i915-integrated", "n100", {"system": 286687232}, 4),
        ("xe-discrete", "b580", {"system": 196608, "vram": 24567808}, 5),
        ("xe-lunarlake", "lunar-lake", {"system": 386457600}, 5),
        ("amdgpu", "b580", {}, 0),
        ("intel_vpu", "lunar-lake", {}, 0),
    ],
)
def test_captured_fdinfo(machine, shared, name, model, memory, classes):
    address = "0000:03:00.0" if model == "b580" else "0000:00:02.0"
    m = machine(gpus=[{"model": model, "address": address}])
    client = m.processes.spawn("game").open(m.gpu).load(render=0.5)
    client.text = (shared / f"captures/fdinfo/{name}.txt").read_text()
    with Collectd(m, BY_PROCESS) as d:
        game = d.step().series(m.gpu, process="game")
        assert game.under("memory/resident-") == memory
        assert list(game.under("duration/").values()) == [0] * classes
        assert not d.logged("clients:")


@pytest.mark.parametrize(
    "name, model, stated",
    [
        ("i915-engines-only", "n100", {"render": 9288864723, "copy": 2035071108}),
        ("i915-integrated", "n100", {"render": 324435861152}),
        ("xe-discrete", "b580", {"render": 28257900}),
        (
            "xe-lunarlake",
            "lunar-lake",
            {"render": 534601666, "copy": 2880, "compute": 3737},
        ),
    ],
)
def test_captured_busy_counters(machine, shared, name, model, stated):
    """A capture is one sample, so it follows a copy with its counters at 0."""
    text = (shared / f"captures/fdinfo/{name}.txt").read_text()
    address = re.findall(r"drm-pdev:\s*(\S+)", text)[0]
    m = machine(gpus=[{"model": model, "address": address, "power_control": "on"}])
    client = m.processes.spawn("game").open(m.gpu)
    counter = r"(drm-(?:engine|cycles|total-cycles)-(?!capacity)\S+:\s*)\d+"
    client.text = re.sub(counter, r"\g<1>0", text)
    clocks = re.findall(r"drm-total-cycles-rcs:\s*(\d+)", text)
    seconds = 400
    span = int(clocks[0]) if clocks else seconds * 10**9
    with Collectd(m, BY_PROCESS, interval=seconds) as d:
        client.text = text
        shares = d.step().series(m.gpu, process="game").under("percent/busy-")
    found = {kind: share / 100 * span for kind, share in shares.items() if share}
    assert found == approx(stated)
