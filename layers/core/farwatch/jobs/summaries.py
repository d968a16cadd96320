"""A part's findings in a line each, for people to read."""

from farwatch.results.fact_summaries import summarise
from farwatch.results.job import Hop, Part


def summary_of(part: Part, now_ms: int) -> list[str]:
    """While a trace runs, lines are only ever added."""
    facts = part.outcome and part.outcome.facts
    return summarise(facts, now_ms / 1000) if facts else [_hop(*pair) for pair in enumerate(part.hops, 1)]


def _hop(number: int, hop: Hop) -> str:
    words, address = [f"{number:2}"], None
    for answer in hop:
        if answer and answer.address != address:
            words.append(address := answer.address)
        words.append(f"{answer.round_trip_us / 1000:.2f} ms {answer.mark}".rstrip() if answer else "*")
    return "  ".join(words)
