"""What the threads of a process under test are doing."""

from __future__ import annotations

from pathlib import Path


def workers_wait(pid: int) -> bool:
    """Whether all of the plugin's threads wait for work."""
    tasks = Path(f"/proc/{pid}/task").iterdir()
    ours = (task for task in tasks if (task / "comm").read_text() == "intel_gpu\n")
    return all("futex" in (task / "wchan").read_text() for task in ours)
