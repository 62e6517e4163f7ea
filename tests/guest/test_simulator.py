"""The simulator offers nothing that the real driver does not."""

import os

from guest import twin
from guest.cards import SINGLES
from guest.marks import runs_on


def copy_of(machine, guest):
    """The simulator's model of the guest's GPU, on the same kernel and as busy.

    Also returns the guest's names for what the two number differently."""
    real = guest.gpu
    model = {"model": real.card.name, "address": real.address, "power_control": "auto"}
    m = machine(gpus=[model], kernel={"version": "%d.%d" % guest.version})
    real.allow_sleep()
    process = real.load("render", 100, held_mib=64)
    real.load("video", 100)
    client = m.processes.spawn("gpu-load")
    for _ in range(3):
        client.hold()
    client.open(m.gpu, vram=2**26 * m.gpu.discrete, system=2**16).load(render=1, video=1)
    m.advance(1)

    above = guest.run(f"realpath {real.path}").strip().split("/")
    names = dict(zip(m.gpu.pci_path.split("/"), above, strict=True))
    names[str(client.pid)] = str(process.pid)
    for number in m.hwmon[m.gpu].numbers if m.gpu in m.hwmon else []:
        names[f"hwmon{number}"] = guest.run(f"ls {real.path}/hwmon").strip()
    return m, names


@runs_on(SINGLES)
def test_every_simulated_file_is_on_the_real_driver(machine, guest):
    m, names = copy_of(machine, guest)
    found = list(twin.differences(m, guest, names))
    open(f"/tmp/w/diff-{guest.setup}", "w").write("\n".join(found) + "\n")
    assert found == []
