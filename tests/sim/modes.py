"""The modes that Linux gives the simulated files of /sys and /proc."""

from __future__ import annotations

import functools
import re

READ_ONLY = 0o444
# By the name of the file.
OTHERS = {
    0o644: "uevent|config|enable|numa_node|sriov_numvfs|control|autosuspend_delay_ms"
    r"|(rps|gt)_(min|max|boost)_freq_mhz|(min|max)_freq|ccs_mode|power\d_crit"
    r"|\w+_paranoid|oa_max_sample_rate|comm|netdev_max_backlog",
    0o664: r"power\d_(max|cap)",
    0o600: "error|data",
    0o440: "telem",
    0o400: "survivability_mode|energy_uj|syscall",
    0o220: "remove",
    0o200: "bind|unbind",
}
_PATTERNS = {mode: re.compile(names) for mode, names in OTHERS.items()}


def mode_of(path: str) -> int:
    return _mode_by_name(path.rpartition("/")[2])


@functools.cache
def _mode_by_name(name: str) -> int:
    found = (mode for mode, names in _PATTERNS.items() if names.fullmatch(name))
    return next(found, READ_ONLY)
