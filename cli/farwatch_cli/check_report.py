"""What `farwatch check` shows to a person."""

import sys
import time
from collections import Counter
from collections.abc import Sequence
from typing import Self

from farwatch.checks.model import MonitorBase
from farwatch.fields.base import printable
from farwatch.results.fact_summaries import summarise
from farwatch.results.outcome import Outcome
from farwatch_cli.terminal import aligned

_HEADINGS = ("STATUS", "NAME", "CODE", "DNS", "CONNECT", "TLS", "FIRST BYTE", "DOWNLOAD", "TOTAL")
_LOG_EVERY_S = 5


def print_table(checked: Sequence[tuple[MonitorBase, Outcome]]) -> None:
    rows = [
        (
            outcome.status,
            printable(monitor.name, 60),
            str(outcome.status_code or "-"),
            *("-" if span is None else f"{span:.1f}" for span in outcome.timings.as_ms().values()),
        )
        for monitor, outcome in checked
    ]
    heading, *lines = aligned([_HEADINGS, *rows], right=range(2, len(_HEADINGS)))
    print(heading)
    now_s = time.time()
    for line, (_, outcome) in zip(lines, checked, strict=True):
        print(line)
        if outcome.facts:
            for summary in summarise(outcome.facts, now_s):
                print(f"    {summary}")
        detail = outcome.detail
        if detail and outcome.status == "up" and outcome.facts and outcome.facts.steps:
            detail = detail.partition(" ms; ")[2]  # It starts with the steps' times, which are shown above.
        if detail:
            print(f"    {outcome.error}: {detail}" if outcome.error else f"    {detail}")
    counts = Counter(outcome.status for _, outcome in checked)
    print(f"\n{', '.join(f'{count} {status}' for status, count in counts.most_common())}. Times are in ms.")


class Progress:
    """On standard error: a line that rewrites itself on a terminal, and an occasional one in a log."""

    def __init__(self, total: int) -> None:
        self._total = total
        self._terminal = sys.stderr.isatty()
        self._logged_at = time.monotonic()

    def show(self, done: int) -> None:
        line = f"checked {done:,} of {self._total:,}"
        if self._terminal:
            print(f"\r{line}", end="", file=sys.stderr, flush=True)
        elif time.monotonic() - self._logged_at >= _LOG_EVERY_S:
            self._logged_at = time.monotonic()
            print(line, file=sys.stderr)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._terminal:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
