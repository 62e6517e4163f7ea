"""A booted Debian, on which an administrator has followed the README."""

from __future__ import annotations

import contextlib
import json
import re
import shlex
import shutil
from pathlib import Path

from guest import images as guest_images
from guest.machine import PATIENCE_SECONDS, Guest
from harness.manual import command_alone, installation
from roots import run

from . import images

CONFIG = "/etc/collectd/collectd.conf.d/intel_gpu.conf"
DROP_INS = "/etc/systemd/system/collectd.service.d"
SETTINGS = "etc/collectd etc/systemd/system etc/sysctl.d"
BOTH_PACKAGES = "collectd-intel-gpu intel-gpu-metrics"
ADDRESS = "192.0.2.10"  # on a link that leads nowhere
IOMMU = ["-device", "intel-iommu,caching-mode=on"]
# Under emulation, a busy machine can exceed systemd's usual limits.
KERNEL_ARGUMENTS = [
    f"systemd.default_timeout_start_sec={PATIENCE_SECONDS}",
    "systemd.show_status=error",
]


def as_user(name: str, command: str) -> str:
    return f"runuser -u {name} -- sh -ec {shlex.quote(command)}"


class Host(Guest):
    """It has no network, and no address but 127.0.0.1 until a test gives it one."""

    PREAMBLE = """
    export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8
    """

    def install(self) -> str:
        """Installs or upgrades both packages, as the README does."""
        return self.type(f"yes | {installation()[1]}")

    def enable(self) -> str:
        """The README's lines after that. Returns what the last, `doctor`, printed."""
        return [self.type(line) for line in installation()[2:]][-1]

    def install_command_alone(self) -> str:
        """Purges collectd and both packages, and installs the command's as the manual
        does. No later test gets this host."""
        self.restorable = False
        self.run(f"dpkg --purge {BOTH_PACKAGES} collectd collectd-core")
        package, _ = command_alone()
        return self.type(f"yes | {package[-1]}")

    def type(self, line: str) -> str:
        """Runs a line as the administrator, who may use sudo, in the clone."""
        return self.run(f"cd ~admin/clone; {as_user('admin', line)}")

    def bring(self, file: Path) -> str:
        """Returns the path in the host of a copy of the file."""
        shutil.copy(file, self.folder)
        return f"/job/{file.name}"

    def reconfigure(self, script: str) -> str:
        """For changes to the settings of collectd and its unit, until restore()."""
        self.undo.callback(
            self.run,
            f"""cd /; rm -r {SETTINGS}; tar -xf /root/settings.tar
            systemctl daemon-reload; systemctl reset-failed; systemctl restart collectd""",
        )
        return self.run(script)

    def configure(self, line: str, replacing: str = "") -> None:
        """Adds a line to the plugin's block, and restarts collectd."""
        old, new = (
            (replacing, line) if replacing else ("</Plugin>", f"{line}\n</Plugin>")
        )
        file = self.put(self.run(f"cat {CONFIG}").replace(old, new))
        self.reconfigure(f"cp {file} {CONFIG}; systemctl restart collectd")

    def add_address(self) -> str:
        self.undo.callback(self.attempt, "ip link delete lan")
        self.run(f"ip link add lan up type dummy; ip address add {ADDRESS}/24 dev lan")
        return ADDRESS

    def start_services(self, *units: str) -> None:
        self.undo.callback(self.run, f"systemctl stop {' '.join(units)}")
        self.run(f"systemctl start {' '.join(units)}")

    def add_level_zero(self) -> None:
        """Intel's driver is unstable's, with the libraries that it needs from there."""
        names = "libze_intel_gpu.so.1 libigdgmm.so.12 libstdc++.so.6 libdrm.so.2"
        self.undo.callback(self.run, "rm /usr/local/lib/lib*; ldconfig")
        self.run(
            f"""cd /unstable/lib/x86_64-linux-gnu
            cp {names} /metrics/libigdm[dl].so.1 /usr/local/lib; ldconfig"""
        )

    def doctor(self, *words: str, user: str = "root") -> dict[str, list[str]]:
        """The findings by level, each like "pmu: engine load"."""
        command = f"intel-gpu-metrics doctor --json {' '.join(words)}"
        status, output = self.attempt(as_user(user, command) + " 2>/dev/null")
        print(output)
        report = json.loads(output)
        if report["healthy"] != (status == 0):
            raise RuntimeError(f"doctor ended with {status}")
        found: dict[str, list[str]] = {"failed": [], "warning": [], "note": []}
        for each in report["findings"]:
            text = f"{each['subject']}: {each['text']}"
            found.setdefault(each["level"], []).append(text)
        return found

    @property
    def collectd_pid(self) -> int:
        """0 if it does not run."""
        return int(self.run("systemctl show -P MainPID collectd"))

    def reboot(self) -> None:
        """What tests have started or changed is taken back first."""
        self.restore()
        self._send("systemctl reboot")
        self._qemu.wait(PATIENCE_SECONDS)
        if not re.search(r"reboot: Restarting system", self.kernel_log[-500:]):
            raise self._why_ended()
        self._power_off()
        self._boot()

    def settle_nodes(self, card: str, render: str) -> None:
        self.run("udevadm settle")

    def logs(self) -> str:
        """With the end of the journal, if the host still answers."""
        with contextlib.suppress(Exception):
            (self.folder / "journal.log").write_text(self.run("journalctl -b -n 60"))
        return super().logs()

    def _fetch_kernel(self) -> Path:
        return images.kernel(self.setup.kernel)

    def _set_up(self) -> None:
        debs = images.packages()
        self._boot_new_disk()
        files = " ".join(map(self.bring, debs))
        self.run(f"cd ~admin; mkdir clone; cp {files} .; chmod 755 .")
        self.install()
        self.first_verdict = self.enable()
        self.run(f"cd /; tar -cf /root/settings.tar {SETTINGS}")

    def _boot_new_disk(self) -> None:
        run("cp", "--sparse=always", images.disk(), self.folder)
        images.write_container_image(self.folder / "image.tar")
        self._boot()

    def _boot(self) -> None:
        options = [
            *IOMMU * self.setup.has_iommu,
            *(
                "-drive",
                f"file={self.folder}/disk,format=raw,if=none,id=d,cache=unsafe",
            ),
            *("-device", "virtio-blk-pci,drive=d,addr=7"),
        ]
        arguments = [
            *KERNEL_ARGUMENTS,
            *["intel_iommu=on iommu=pt"] * self.setup.has_iommu,
            *(f"{c.driver}.{c.options}" for c in self.setup.cards if c.options),
        ]
        shares = {
            "/usr/lib/modules": self._kernel / "modules",
            "/unstable": guest_images.programs() / "usr",
        }
        self._power_on(Path(__file__).with_name("init"), shares, options, arguments)
        self.run("udevadm settle")
        self._find_gpus()
