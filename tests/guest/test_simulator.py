"""The simulator offers nothing that the real driver does not."""

import re
from fnmatch import fnmatchcase
from pathlib import Path

from guest import twin
from guest.cards import B580, CARDS, N100, SINGLES, on
from guest.marks import runs_on
from sim import spec, unchecked


def copy_of(machine, guest):
    """The simulator's model of the guest's GPU, on the same kernel.

    Also returns the guest's names for what the two number differently."""
    real = guest.gpu
    model = {"model": real.card.name, "address": real.address}
    m = machine(gpus=[model], kernel={"version": "%d.%d" % guest.version, "cpus": 1})
    m.gpu.pm.control = guest.read(f"{real.path}/power/control")
    above = guest.run(f"realpath {real.path}").strip().split("/")
    names = dict(zip(m.gpu.pci_path.split("/"), above, strict=True))
    for number in m.hwmon[m.gpu].numbers if m.gpu in m.hwmon else []:
        names[f"hwmon{number}"] = guest.run(f"ls {real.path}/hwmon").strip()
    if m.gpu in m.pmt and m.tree.exists(m.pmt.folder(m.gpu)):
        found = guest.run(
            f"ls -d {real.path}/intel_vsec.telemetry.*/intel_pmt/*"
        ).split()
        names["intel_vsec.telemetry.0"] = found[0].split("/")[-3]
        names |= {f"telem{n}": Path(path).name for n, path in enumerate(found, 1)}
    return m, names


def start_client_on_both(m, guest, names):
    process = guest.gpu.load("render", 100, held_mib=64)
    guest.gpu.load("video", 100)
    client = m.processes.spawn("/job/gpu-load")
    file = client.open(m.gpu, vram=2**26 * m.gpu.discrete, system=2**16)
    file.load(render=1, video=1)
    m.advance(1)
    names[str(client.pid)] = str(process.pid)


def expect_no_differences(m, guest, names):
    found = list(twin.differences(m, guest, names))
    assert not found, "\n".join(found)


@runs_on(SINGLES)
def test_every_file_of_a_working_gpu_is_real(machine, guest):
    m, names = copy_of(machine, guest)
    start_client_on_both(m, guest, names)
    expect_no_differences(m, guest, names)


@runs_on([setup for setup in SINGLES if setup.card != N100], core=False)  # slow there
def test_every_file_after_a_hang_is_real(machine, guest):
    m, names = copy_of(machine, guest)
    guest.gpu.hang().wait()
    m.health.hang(m.gpu)
    if m.gpu.driver == "xe":
        dump = guest.run(f"realpath {guest.gpu.path}/devcoredump")
        names["devcd1"] = dump.strip().rpartition("/")[2]
    start_client_on_both(m, guest, names)
    expect_no_differences(m, guest, names)


@runs_on(on(B580, "newest"), core=False)
def test_every_file_with_two_compute_engines_is_real(machine, guest):
    m, names = copy_of(machine, guest)
    assert guest.gpu.set_ccs_mode(2)
    m.set_ccs_mode(m.gpu, 2)
    start_client_on_both(m, guest, names)
    expect_no_differences(m, guest, names)


@runs_on(on(B580, "newest"), core=False)
def test_every_file_in_survivability_mode_is_real(machine, guest):
    m, names = copy_of(machine, guest)
    guest.gpu.enter_survivability()
    m.health.enter_survivability(m.gpu, "Boot")
    expect_no_differences(m, guest, names)


@runs_on(on(B580, "newest"))
def test_the_comparison_finds_what_is_invented(machine, guest):
    m, names = copy_of(machine, guest)
    start_client_on_both(m, guest, names)
    pmu, (client,) = f"/sys/devices/{m.gpu.pmu}", m.processes.clients
    ((process, fd),) = client.holders
    invented = {
        f"{pmu}/events/engine-reset-count": "event=0x06",
        f"{pmu}/events/gt-c6-residency": "event=0x07",
        f"{m.gpu.pci_path}/device": "0xe20c",
        f"{m.gpu.pci_path}/power/runtime_active_time": "12 ms",
        f"{process.path}/fdinfo/{fd}": client.fdinfo() + b"drm-engine-rcs:\t5 ns\n",
    }
    for path, content in invented.items():
        m.tree.file(path, content)
    Path(m.tree.real(f"{pmu}/type")).chmod(0o644)
    found = [line.split()[0] for line in twin.differences(m, guest, names)]
    assert sorted(found) == sorted([*invented, f"{pmu}/type"])


def paths_of(machine, model):
    """With a virtual function, if the GPU can have one."""
    m = machine(gpus=[model])
    m.enable_vfs(m.gpu, min(1, m.gpu.total_vfs))
    return m.tree.paths()


def test_what_no_guest_shows_is_listed_with_its_source(machine):
    def kind(path):
        path = re.sub(r"(/0000:[\w:.]+)+", "/ADDRESS", path)
        return re.sub(r"-gt\d|_0000_[\w.]+|\d+", "", path)

    models = sorted(file.stem for file in (spec.MACHINES / "gpus").glob("*.toml"))
    paths = {model: paths_of(machine, model) for model in models}
    compared = {kind(path) for model in CARDS for path in paths[model]}
    offered = {path for model in models for path in paths[model]}
    for model in models:
        backport = spec.read(f"gpus/{model}").get("backport", False)
        unlisted = [p for p in paths[model] if not unchecked.is_listed(p, backport)]
        assert [path for path in unlisted if kind(path) not in compared] == [], model
    for glob in (glob for entry in unchecked.ENTRIES for glob in entry.paths):
        assert any(fnmatchcase(path, glob) for path in offered), f"{glob} is unused"
