"""Wake-ups in a guest, by its kernel's tracepoints."""

from __future__ import annotations

import re
from collections import Counter
from typing import NamedTuple

from guest.machine import Guest

FOLDER = "/sys/kernel/tracing"
IN_A_MODULE = "function >= 0xffffffffc0000000"
FILTERS = {
    "timer/hrtimer_expire_entry": IN_A_MODULE,
    "timer/timer_expire_entry": IN_A_MODULE,
    "workqueue/workqueue_execute_start": IN_A_MODULE,
    # collectd's readers run the plugin's read callback.
    "sched/sched_wakeup": 'comm ~ "intel_gpu*" || comm ~ "reader#*" || comm == "nvtop"',
}
EVENT = re.compile(r"(?m) (\d+\.\d+): (\w+): (.*)$")
FUNCTION = re.compile(r"function[= ](\S+)")
THREAD = re.compile(r"comm=([^ #]+)")


class Wakeups(NamedTuple):
    """A timer that only wakes a thread counts once, among the threads."""

    threads: Counter[str]  # of the monitor, by name
    driver: Counter[str]  # timers and work items, by function


class Tracer:
    def __init__(self, guest: Guest) -> None:
        self._guest = guest
        guest.run(
            f"""mount -t tracefs tracefs {FOLDER}; cd {FOLDER}
            echo 0 >tracing_on; echo mono >trace_clock; echo 8192 >buffer_size_kb"""
        )
        for event, condition in FILTERS.items():
            guest.run(
                f"cd {FOLDER}/events/{event}; echo '{condition}' >filter; echo 1 >enable"
            )
        # The shared folders are served by modules too.
        symbols = guest.run(r"grep -E ' [tT] .*\[(i915|xe|drm.*)\]' /proc/kallsyms")
        self._functions = {text.split()[2] for text in symbols.splitlines()}

    def start(self) -> None:
        self._guest.run(
            f"cd {FOLDER}; : >trace; echo 1 >tracing_on; echo >trace_marker"
        )

    def stop(self, seconds: float) -> Wakeups:
        """Those of the first `seconds` after the start."""
        text = self._guest.run(f"cd {FOLDER}; echo 0 >tracing_on; cat trace")
        events = EVENT.findall(text)
        (start,) = (float(at) for at, name, _ in events if name == "tracing_mark_write")
        found = Wakeups(Counter(), Counter())
        for at, _, fields in events:
            if not start <= float(at) < start + seconds:
                continue
            if thread := THREAD.match(fields):
                found.threads[thread[1]] += 1
            elif (call := FUNCTION.search(fields)) and call[1] in self._functions:
                found.driver[call[1]] += 1
        return found
