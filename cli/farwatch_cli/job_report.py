"""What `farwatch test` shows: a live table on a terminal, and otherwise lines as results arrive."""

import os
import shutil
import sys
from collections import Counter
from collections.abc import Callable
from typing import Any

import msgspec

from farwatch.fields.base import printable
from farwatch_cli.terminal import aligned

Json = dict[str, Any]

_HEADINGS = ("STATUS", "LOCATION", "TEST", "CODE", "MS", "")
_OPEN = ("pending", "running")
_LONGEST_LINE = 600
_NO_WRAP, _WRAP, _ERASE_BELOW = "\x1b[?7l", "\x1b[?7h", "\x1b[J"


def report_for(*, as_json: bool) -> Callable[[Json], None]:
    """Call it with the job each time that it changes."""
    if as_json:
        return _JsonLines().show
    return (
        _LiveTable().show if sys.stdout.isatty() and os.environ.get("TERM") != "dumb" else _PlainLines().show
    )


def _word(part: Json) -> str:
    return str(part["status"] if part["state"] == "done" else part["state"].replace("_", " "))


def _total_ms(part: Json) -> str | None:
    return part["timings_ms"] and f"{part['timings_ms']['total']:.1f}"


def _cause(part: Json) -> list[str]:
    text = ": ".join(filter(None, (part["error"], part["detail"])))
    return [printable(text, _LONGEST_LINE)] if text else []


def _summary(part: Json) -> list[str]:
    return [printable(line, _LONGEST_LINE) for line in part["summary"]]


def _tally(job: Json) -> str:
    counts = Counter(map(_word, job["parts"]))
    return f"{job['target']}: {', '.join(f'{count} {word}' for word, count in counts.most_common())}"


class _JsonLines:
    def __init__(self) -> None:
        self._shown: set[int] = set()

    def show(self, job: Json) -> None:
        for index, part in enumerate(job["parts"]):
            if part["state"] not in _OPEN and index not in self._shown:
                self._shown.add(index)
                print(msgspec.json.encode({"job": job["id"], **part}).decode(), flush=True)


class _PlainLines:
    """Every line names its location and test, because those of different parts interleave."""

    def __init__(self) -> None:
        self._shown: Counter[int] = Counter()

    def show(self, job: Json) -> None:
        width = max(map(len, job["locations"]))
        for index, part in enumerate(job["parts"]):
            lines = _summary(part)
            if part["state"] not in _OPEN:
                total = _total_ms(part)
                words = (_word(part), part["status_code"], total and f"{total} ms", *_cause(part))
                verdict = "  ".join(str(word) for word in words if word)
                lines = [*lines, verdict] if part["hops"] else [verdict, *lines]
            for line in lines[self._shown[index] :]:
                print(f"{part['location']:{width}}  {part['test']:5}  {line}", flush=True)
            self._shown[index] = len(lines)
        if job["finished"]:
            print(_tally(job))


class _LiveTable:
    def __init__(self) -> None:
        self._height = 0

    def show(self, job: Json) -> None:
        erase = f"\x1b[{self._height}F{_ERASE_BELOW}" if self._height else ""
        if job["finished"]:
            print(erase + "\n".join([*_table(job["parts"]), "", _tally(job)]))
            return
        # What has scrolled away or wrapped cannot be erased, so a table in progress must fit the screen.
        room = max(shutil.get_terminal_size().lines - 3, 1)
        lines = _table(job["parts"])
        if len(lines) > room:
            lines = _table([part for part in job["parts"] if part["state"] in _OPEN], most_notes=1)[:room]
        self._height = len(lines) + 2
        print(erase + _NO_WRAP + "\n".join([*lines, "", _tally(job)]) + _WRAP, flush=True)


def _table(parts: list[Json], most_notes: int = sys.maxsize) -> list[str]:
    """A part's first note is beside it, and the rest are below that."""
    rows = []
    for part in parts:
        first, *rest = [*_cause(part), *_summary(part)][-most_notes:] or [""]
        code, total = str(part["status_code"] or "-"), _total_ms(part) or "-"
        rows.append((_word(part), part["location"], part["test"], code, total, first))
        rows += [("", "", "", "", "", note) for note in rest]
    return aligned([_HEADINGS, *rows], right=(3, 4))
