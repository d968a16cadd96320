"""Reading the output of `traceroute -n`, while it is still being written."""

import re

from farwatch.results.job import MAX_HOPS, PROBES_PER_HOP, Answer, Hop, Hops

_HOP_LINE = re.compile(r"^ ?\d{1,2} (.*)", re.MULTILINE)
_PROBE = re.compile(
    r"\*|(?:(?P<address>[0-9a-f:.]{2,45})(?:%\S+)? +)?"
    r"(?<![\d.])(?P<ms>\d{1,5}\.\d+) ms(?: (?P<mark>![A-Za-z0-9<>=-]{0,12}))?"
)


def parse_hops(output: str) -> Hops:
    """The hops whose probes have all ended. A line's newline is printed only with the next hop."""
    hops = [_hop(line) for line in _HOP_LINE.findall(output)[:MAX_HOPS]]
    return tuple(hops[:-1] if hops and len(hops[-1]) < PROBES_PER_HOP else hops)


def _hop(line: str) -> Hop:
    answers: list[Answer | None] = []
    address = None
    for probe in _PROBE.finditer(line):
        address = probe["address"] or address  # It is printed only when it changes.
        if address and probe["ms"]:
            answers.append(Answer(address, round(float(probe["ms"]) * 1000), probe["mark"] or ""))
        else:
            answers.append(None)
    return tuple(answers[:PROBES_PER_HOP])
