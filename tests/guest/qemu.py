"""Starts QEMU, and one process of the model for each GPU."""

from __future__ import annotations

import ctypes
import json
import os
import struct
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from sim import paths

from . import images
from .cards import Card

KERNEL_ARGUMENTS = [
    *("console=ttyS0", "loglevel=5"),
    # Any oops ends QEMU.
    *("oops=panic", "panic=-1"),
    # These save time under emulation.
    *("mitigations=off", "cryptomgr.notests"),
    # A busy host spoils the calibration of the TSC, and with it every rate.
    "tsc=unstable",
]
FIRST_SHARE_SLOT = 8
SCHED_SETATTR, SHORTEST_SLICE_NS = 314, 100_000


def ask_for_short_slices() -> None:
    """For this process and those that it starts. Each access to a register wakes the
    model and then QEMU. From Linux 6.12 on, a busy host otherwise lets both wait for
    milliseconds. Their share of the CPU stays the same."""
    policy, nice = os.sched_getscheduler(0), os.nice(0)
    request = struct.pack("IIQiIQQQ", 48, policy, 0, nice, 0, SHORTEST_SLICE_NS, 0, 0)
    ctypes.CDLL(None).syscall(SCHED_SETATTR, 0, request, 0)


def _quote(path: Path) -> str:
    return str(path).replace(",", ",,")


def _gpu_devices(card: Card, number: int, socket: Path) -> list[str]:
    """The drivers know an integrated GPU by its address. A card has its own switch."""
    gpu = {"driver": "vfio-user-pci", "socket": {"type": "unix", "path": str(socket)}}
    if not card.vram_gib:
        return [json.dumps({**gpu, "addr": "02.0"})]
    return [
        f"pcie-root-port,id=slot{number},addr={3 + number},chassis={2 * number},"
        "hotplug=off,x-speed=16,x-width=16",
        f"x3130-upstream,id=switch{number},bus=slot{number}",
        f"xio3130-downstream,id=card{number},bus=switch{number},"
        f"chassis={2 * number + 1}",
        json.dumps({**gpu, "bus": f"card{number}"}),
    ]


def _share_arguments(job: Path, shares: Mapping[str, Path]) -> list[str]:
    """Also tells `init` where to mount them. Only `job` can be written to."""
    tags = {f"share{number}": inside for number, inside in enumerate(shares)}
    (job / "shares").write_text("".join(f"{t} {at}\n" for t, at in tags.items()))
    folders = {"job": job, **{tag: shares[inside] for tag, inside in tags.items()}}
    arguments = []
    for slot, (tag, folder) in enumerate(folders.items(), FIRST_SHARE_SLOT):
        arguments += [
            "-fsdev",
            f"local,id={tag},path={_quote(folder)},security_model=none,"
            f"multidevs=remap,readonly={'off' if folder == job else 'on'}",
            "-device",
            f"virtio-9p-pci,fsdev={tag},mount_tag={tag},addr={slot:x}",
        ]
    return arguments


def start_model(card: Card, socket: Path) -> subprocess.Popen[bytes]:
    """Returns once it listens. It ends by itself when QEMU does."""
    log = socket.with_suffix(".log")
    socket.unlink(missing_ok=True)
    with log.open("w") as errors:
        model = subprocess.Popen([paths.GPU_MODEL, card.name, socket], stderr=errors)
    while not socket.exists():
        if model.poll() is not None:
            raise RuntimeError(log.read_text())
        time.sleep(0.02)
    return model


def start(
    job: Path,
    kernel_folder: Path,
    gpus: Sequence[tuple[Card, Path]],
    shares: Mapping[str, Path],
    options: Sequence[str] = (),
    kernel_arguments: Sequence[str] = (),
) -> subprocess.Popen[bytes]:
    """`job` has the initramfs. `gpus` have the sockets of their models. `shares` are
    by place in the guest.

    QEMU's standard input and output are the guest's second serial port."""
    usr = images.programs() / "usr"
    libraries = usr / "lib/x86_64-linux-gnu"
    command: list[str | Path] = [
        # QEMU may be of a newer Debian than the host, so it has its own libraries.
        *(libraries / "ld-linux-x86-64.so.2", "--library-path", libraries),
        usr / "bin/qemu-system-x86_64",
        *("-L", usr / "share/qemu", "-L", usr / "share/seabios"),
        *"-nodefaults -no-user-config -display none -nic none -no-reboot".split(),
        *"-run-with exit-with-parent=on -accel tcg -cpu Nehalem".split(),
        *"-machine q35,memory-backend=ram,sata=off -m 2G".split(),
        *("-object", "memory-backend-memfd,id=ram,size=2G,share=on"),
        *("-kernel", kernel_folder / "vmlinuz", "-initrd", job / "initramfs"),
        *("-append", " ".join([*KERNEL_ARGUMENTS, *kernel_arguments])),
        *("-chardev", f"file,id=log,append=on,path={_quote(job / 'kernel.log')}"),
        *("-serial", "chardev:log", "-serial", "stdio"),
        *options,
        *_share_arguments(job, shares),
    ]
    for number, (card, socket) in enumerate(gpus):
        for device in _gpu_devices(card, number, socket):
            command += ["-device", device]
    with (job / "qemu.log").open("w") as errors:
        pipe = subprocess.PIPE
        return subprocess.Popen(command, 0, stdin=pipe, stdout=pipe, stderr=errors)
