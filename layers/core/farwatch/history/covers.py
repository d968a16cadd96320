"""The time that results cover."""

from collections.abc import Iterable
from itertools import pairwise

from farwatch.fields.spans import Span, union

Cover = tuple[int, int]
"""The slot of a result that is not `unknown`, and the interval in seconds that it carries, or 0 for none."""


def spans_covered(covers: Iterable[Cover], default_s: int) -> list[Span]:
    """Each result covers its own interval, and at most the time until the next result.

    So a daily result does not hide the gaps that follow a change to a shorter interval.
    """
    spans = sorted((slot_ms, slot_ms + (interval_s or default_s) * 1000) for slot_ms, interval_s in covers)
    cut = [(start, end if end < after else after) for (start, end), (after, _) in pairwise(spans)]
    return union([*cut, *spans[-1:]])
