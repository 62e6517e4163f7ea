"""What the simulator offers and no guest can check, with the source that it follows.

tests/guest/test_simulator.py compares all other files with the real drivers'.
"""

from __future__ import annotations

from fnmatch import fnmatchcase
from typing import NamedTuple

LINUX = "Linux: "
BACKPORT = "intel-gpu/intel-gpu-i915-backports, branch backport/main: "


class Entry(NamedTuple):
    what: str
    follows: str
    paths: tuple[str, ...] = ()  # none for what is no file, or only a file's value


ENTRIES = (
    Entry(
        "RAPL as a PMU",
        LINUX + "arch/x86/events/rapl.c",
        ("/sys/devices/power", "/sys/devices/power/*", "*/event_source/devices/power"),
    ),
    Entry(
        "RAPL as powercap zones",
        LINUX + "drivers/powercap/powercap_sys.c and intel_rapl_common.c",
        ("/sys/*/powercap", "/sys/*/powercap/*"),
    ),
    Entry(
        "A display connector",
        LINUX + "drivers/gpu/drm/drm_sysfs.c",
        ("*/card?-DP-1", "*/card?-DP-1/*"),
    ),
    Entry(
        "A text console's framebuffer",
        LINUX + "drivers/video/fbdev/core/fbsysfs.c",
    ),
    Entry(
        "The kernel's polls of connectors, and the mode restored at the last close",
        LINUX + "drivers/gpu/drm/drm_probe_helper.c and drm_file.c",
    ),
    Entry(
        "Reads that keep a Max of two tiles out of RC6",
        BACKPORT + "drivers/gpu/drm/i915, pvc_wa_disallow_rc6",
    ),
    Entry(
        "A PMU that counts only the host's function",
        "strongtz/i915-sriov-dkms: drivers/gpu/drm/i915/i915_pmu.c",
    ),
    Entry(
        "The firmware's version, for which a guest's GPU would have to answer mei",
        LINUX + "drivers/misc/mei/main.c and gpu/drm/xe/xe_heci_gsc.c",
        ("*.mei-gscfi.*",),
    ),
    Entry(
        "The files that hold the names of pods and containers",
        "kubernetes: pkg/kubelet/kuberuntime/helpers.go and legacy.go; moby: "
        "daemon/container/container.go; containers/storage: containers.go",
    ),
    Entry(
        "The links that udev makes, which a guest does not run",
        "systemd: rules.d/60-drm.rules",
        ("/dev/dri/by-path", "/dev/dri/by-path/*"),
    ),
    Entry(
        "Virtual functions",
        LINUX + "drivers/pci/iov.c",
        ("*/sriov_numvfs", "*/sriov_totalvfs", "*/physfn", "*/virtfn?"),
    ),
    Entry(
        "Load by virtual function, and the driver in a virtual machine",
        LINUX + "drivers/gpu/drm/xe/xe_pmu.c and xe_guc_engine_activity.c",
    ),
    Entry(
        "A second tile on xe, and Arc A on xe",
        LINUX + "drivers/gpu/drm/xe/xe_tile_sysfs.c and xe_pci.c",
    ),
    Entry(
        "Link speeds and widths, and errors that AER has counted",
        LINUX + "drivers/pci/pci-sysfs.c and pcie/aer.c",
    ),
    Entry(
        "The offsets of the counters in PMT telemetry, which the guest's model shares",
        "intel/compute-runtime: sysman_product_helper_bmg.cpp",
    ),
    Entry(
        "Energy across D3cold",
        LINUX + "drivers/gpu/drm/xe/xe_hwmon.c, which does not restore the register",
    ),
    Entry(
        "The replies to ioctls, which the product's tests in a guest only use",
        LINUX + "drivers/gpu/drm/i915/i915_query.c and xe/xe_query.c",
    ),
    Entry(
        "The keys of uevents, which those tests likewise only use",
        LINUX + "drivers/gpu/drm/drm_drv.c and i915/gt/intel_reset.c",
    ),
    Entry(
        "Kernels between those of the guests, and where each interface begins",
        LINUX + "the history of drivers/gpu/drm/i915 and xe",
    ),
    Entry(
        "The backport's ticks, engine groups, resets and RAS errors",
        BACKPORT + "drivers/gpu/drm/i915/i915_pmu.c",
        (
            "*/events/*-busy-ticks",
            "*/events/*total-active-ticks*",
            "*/events/*-group-busy*",
            "*/events/error-*",
        ),
    ),
    Entry(
        "The backport's version file",
        BACKPORT + "drivers/gpu/drm/i915/i915_sysfs.c",
        ("*/prelim_uapi_version",),
    ),
    Entry(
        "The backport's energy by tile",
        BACKPORT + "drivers/gpu/drm/i915/i915_hwmon.c",
    ),
    Entry(
        "The backport's clients",
        BACKPORT + "drivers/gpu/drm/i915/i915_drm_client.c",
        ("*/clients",),
    ),
    Entry(
        "The backport's error counts",
        BACKPORT + "drivers/gpu/drm/i915/gt/sysfs_gt_errors.c",
        ("*/error_counter", "*/error_counter/*"),
    ),
    Entry(
        "Throttling by thermal swing",
        BACKPORT + "drivers/gpu/drm/i915/gt/intel_gt_sysfs_pm.c",
        ("*/throttle_reason_thermal_swing",),
    ),
    Entry(
        "xe's recovery from a PCIe error, from Linux 7.3 on",
        LINUX + "drivers/gpu/drm/xe/xe_pci_error.c",
    ),
)


def is_listed(path: str, backport: bool) -> bool:
    """The backport's files are no excuse for the same on an upstream driver."""
    entries = (e for e in ENTRIES if backport or not e.follows.startswith(BACKPORT))
    return any(fnmatchcase(path, glob) for entry in entries for glob in entry.paths)
