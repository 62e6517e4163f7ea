"""What a guest is made of: a kernel, programs and an initramfs."""

from __future__ import annotations

import lzma
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from .debian import NotOnMirror, Suite, cached

SUITES = {"6.1": "bookworm", "6.12": "trixie", "newest": "sid"}
# Each of these is loaded with all that it needs, by the list of the same name.
MODULES = {
    "sharing": ("virtio_pci", "9pnet_virtio", "9p"),
    "i915": ("i915",),
    "xe": ("xe", "pmt_telemetry"),
}
# All from unstable: QEMU speaks vfio-user from 10.1 on, new GPUs need new
# firmware, and no release has Intel's Level Zero driver for them.
PROGRAMS = """qemu-system-x86 busybox-static firmware-intel-graphics coreutils util-linux
    collectd-core libsqlite3-0 libze1 libze-intel-gpu1 intel-gpu-tools
    linux-perf""".split()


def programs() -> Path:
    """A tree whose usr/ has QEMU for the host, and is the guest's /usr."""

    def fill(suite: Suite, folder: Path) -> None:
        suite.unpack(suite.with_dependencies(PROGRAMS), folder)

    try:
        return cached("sid", PROGRAMS, fill)
    except NotOnMirror as error:
        remedy = "no guest runs without it, so set IGPU_MIRROR to one that has it"
        raise RuntimeError(f"{error}; {remedy}") from None


def kernel(name: str) -> Path:
    """A folder with vmlinuz, and with the modules and lists of MODULES."""

    def fill(suite: Suite, folder: Path) -> None:
        fetch_kernel(suite, folder, MODULES)

    return cached(SUITES[name], MODULES, fill)


def fetch_kernel(
    suite: Suite, folder: Path, lists: Mapping[str, Sequence[str]]
) -> Path:
    """Fills the folder. Returns the whole of the kernel's packages, beside it."""
    needed = suite.with_dependencies(["linux-image-amd64"])
    packages = [
        p for p in needed if re.match(r"linux-(image|base|binary|modules)-\d", p)
    ]
    tree = folder.parent / "unpacked"
    suite.unpack(packages, tree)
    image = next(path for path in tree.rglob("vmlinuz*") if not path.is_symlink())
    shutil.copy(image, folder / "vmlinuz")
    files = {_module_name(path.name): path for path in tree.rglob("*.ko*")}

    def extract(module: str) -> Iterator[str]:
        """In the order of loading. Nothing for one that is built in or absent."""
        if source := files.get(module):
            data = source.read_bytes()
            data = lzma.decompress(data) if source.suffix == ".xz" else data
            (folder / f"{module}.ko").write_bytes(data)
            for other in re.findall(rb"\0depends=([^\0]*)", data)[0].split(b","):
                yield from extract(_module_name(other.decode()))
            yield module

    for name, modules in lists.items():
        order = dict.fromkeys(each for module in modules for each in extract(module))
        (folder / f"{name}.list").write_text("".join(f"{m}\n" for m in order))
    return tree


def _module_name(file_name: str) -> str:
    return file_name.partition(".")[0].replace("-", "_")


def modules(kernel_folder: Path, name: str) -> list[str]:
    return (kernel_folder / f"{name}.list").read_text().split()


def write_initramfs(kernel_folder: Path, init: Path, output: Path) -> None:
    """It holds only what `init` needs to reach its files."""
    busybox = programs() / "usr/bin/busybox"
    with tempfile.TemporaryDirectory() as name, output.open("wb") as archive:
        root = Path(name)
        shutil.copy(busybox, root)
        shutil.copy(init, root)
        (root / "sh").symlink_to("busybox")
        for order, module in enumerate(modules(kernel_folder, "sharing")):
            shutil.copy(kernel_folder / f"{module}.ko", root / f"{order:02}.ko")
        names = "\n".join(path.name for path in root.iterdir()).encode()
        command: list[str | Path] = [busybox, *"cpio -o -H newc -R 0:0".split()]
        subprocess.run(
            command,
            input=names,
            stdout=archive,
            stderr=subprocess.PIPE,
            cwd=root,
            check=True,
        )
