"""Sanitizers report to files: nobody sees the output of a sampler or a daemon."""

import os
import re
from pathlib import Path

VARIABLES = ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS")
LEAK = re.compile(r"^(?:Direct|Indirect) leak of .*?\n\n", re.MULTILINE | re.DOTALL)
# collectd never frees the names of plugins, nor all that its parser allocates.
COLLECTD_ALLOCATES = re.compile(r"#1 .*(bin/collectd\+|wordexp|w_add)")


def environment(folder: Path) -> dict[str, str]:
    """The reports decide, so that collectd's own leaks leave its status alone."""
    options = f"verify_asan_link_order=0:exitcode=0:log_path={folder}/report"
    return {name: f"{options}:{os.environ.get(name, '')}" for name in VARIABLES}


def findings(report: str) -> list[str]:
    if "ERROR: LeakSanitizer" in report and "runtime error: " not in report:
        leaks: list[str] = LEAK.findall(report)
        roots = [leak for leak in leaks if leak.startswith("Direct")] or leaks
        return [leak for leak in roots if not COLLECTD_ALLOCATES.search(leak)]
    return [report] if re.search("SUMMARY: |runtime error: ", report) else []
