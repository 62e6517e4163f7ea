"""The simulator offers nothing that the real driver does not."""

import re
from fnmatch import fnmatchcase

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
    unlisted = {path for path in offered if not unchecked.entries_for(path)}
    assert {path for path in unlisted if kind(path) not in compared} == set()
    for glob in (glob for entry in unchecked.ENTRIES for glob in entry.paths):
        assert any(fnmatchcase(path, glob) for path in offered), f"{glob} is unused"
