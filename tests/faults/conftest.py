"""Adds up the sweep's outcomes at the end of a run."""

from collections import Counter

from _pytest.terminal import TerminalReporter


def pytest_terminal_summary(terminalreporter: TerminalReporter) -> None:
    outcomes: Counter[str] = Counter()
    for status in ("passed", "failed"):
        for report in terminalreporter.stats.get(status, []):
            outcomes.update(dict(report.user_properties).get("outcomes", {}))
    for outcome, count in sorted(outcomes.items()):
        terminalreporter.write_line(f"{count:6} {outcome}")
