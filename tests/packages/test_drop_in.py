"""The drop-in, as systemd reads it on top of each kind of collectd.service."""

import re
import shutil

import pytest
from roots import run
from sim import paths

pytestmark = pytest.mark.extended

ADDED = {
    "cap_perfmon",
    "cap_sys_ptrace",
    "cap_dac_read_search",
    "cap_syslog",
    "cap_chown",
    "cap_sys_admin",
}


def bounding_set(unit):
    assert str(unit) not in run("systemd-analyze", "verify", "--man=no", unit)
    dump = run(
        "env", "SYSTEMD_LOG_LEVEL=debug", "systemd-analyze", "verify", "--man=no", unit
    )
    found = re.search(r"CapabilityBoundingSet:(.*)", dump)
    return set(found[1].split()) if found else "all"


@pytest.mark.parametrize(
    "setting, without, with_drop_in",
    [
        ("", "all", "all"),
        ("CapabilityBoundingSet=", set(), ADDED),
        ("CapabilityBoundingSet=CAP_NET_RAW", {"cap_net_raw"}, ADDED | {"cap_net_raw"}),
    ],
    ids=["Debian's", "collectd's own", "with the ping plugin"],
)
def test_the_drop_in_only_adds(tmp_path, setting, without, with_drop_in):
    unit = tmp_path / "collectd.service"
    shutil.copy("/lib/systemd/system/collectd.service", unit)
    unit.write_text(unit.read_text().replace("[Service]", f"[Service]\n{setting}"))
    assert bounding_set(unit) == without
    (tmp_path / "collectd.service.d").mkdir()
    shutil.copy(paths.SOURCE / "conf/system/capabilities.conf", f"{unit}.d")
    assert bounding_set(unit) == with_drop_in
