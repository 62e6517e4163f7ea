"""Prints the tables of docs/performance.md.

The rows on Intel's driver need IGPU_XE_MOCK, and perhaps IGPU_STACK, as
tests/scenarios/test_real_driver.py does. Series are counted with Intel's own metric
groups if IGPU_SHARED has them. The rows "listed" and "registers" boot the guests of
tests/guest. If IGPU_OTHER_PREFIX is where another build is installed, "interval" and
"registers" measure that one too.
"""

from __future__ import annotations

import argparse

from . import (
    clients,
    counts,
    dispatch,
    export,
    ledger,
    memory,
    recordings,
    registers,
    reports,
    usage,
)
from .figures import head, line

RATIOS = {
    "interval": dispatch.interval,
    "search": clients.search,
    "listed": clients.listed,
    "crowd": clients.crowd,
    "accounting": clients.accounting,
    "report": reports.report,
    "stream": reports.stream,
    "record": reports.record,
    "explain": recordings.explain,
    "usage": usage.usage,
    "export": export.export,
    "memory": memory.memory,
}
TABLES = {
    "calls": counts.calls,
    "wakeups": counts.sampler_wakeups,
    "series": counts.series,
    "ledger": ledger.size,
}


def main() -> None:
    names = [*RATIOS, "registers", *TABLES]
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"any of: {' '.join(names)}")
    parser.add_argument("--rounds", type=int, default=5, help="5 by default")
    guests = parser.add_argument_group('for "registers"')
    choices = {"--guests": [*registers.SETUPS], "--monitors": [*registers.MONITORS]}
    for flag, known in choices.items():
        guests.add_argument(
            flag, nargs="+", choices=known, default=known, help="all by default"
        )
    guests.add_argument(
        "--explain", action="store_true", help="name the registers, threads and timers"
    )
    options = parser.parse_args()
    if unknown := set(options.rows) - set(names):
        parser.error(f"no row is named {min(unknown)}; choose from: {' '.join(names)}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    chosen = options.rows or names

    if set(chosen) & set(RATIOS):
        print(head("Work", "Ours", "Baseline", "Result"))
    for name in filter(RATIOS.__contains__, chosen):
        for row in RATIOS[name](options.rounds):
            print(line(row), flush=True)
    if "registers" in chosen:
        for text in registers.accesses(
            options.guests, options.monitors, options.explain
        ):
            print(text, flush=True)
    for name in filter(TABLES.__contains__, chosen):
        for text in TABLES[name]():
            print(text, flush=True)


main()
