"""Runs `intel-gpu-metrics doctor` on a simulated machine."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from sim import Machine, paths

Report = dict[str, Any]


def doctor(m: Machine, *words: str | Path, **options: Any) -> Report:
    result = m.run([paths.COMMAND, "doctor", "--json", *words], **options)
    report: Report = json.loads(result.stdout)
    assert result.returncode == (0 if report["healthy"] else 1)
    return report


def texts(report: Report, level: str, subject: str | None = None) -> list[str]:
    return [
        finding["text"]
        for finding in report["findings"]
        if finding["level"] == level and subject in (None, finding["subject"])
    ]
