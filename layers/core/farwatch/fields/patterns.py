"""Regular expressions, through RE2: matching takes time in proportion to the text, whatever the pattern."""

from functools import lru_cache
from typing import Annotated, Any

from pydantic import AfterValidator, StringConstraints

MAX_PATTERN_CHARS = 1000
_MAX_INSTRUCTIONS = 5000
_MAX_MEMORY_BYTES = 512 * 1024


@lru_cache(maxsize=256)
def compile_pattern(pattern: str, *, groups: bool = False) -> Any:
    """An RE2 expression that searches UTF-8 bytes, and captures only with `groups`. Raises `ValueError`."""
    import re2  # type: ignore[import-untyped]

    options = re2.Options()
    options.max_mem, options.log_errors, options.never_capture = _MAX_MEMORY_BYTES, False, not groups
    try:
        compiled = re2.compile(pattern.encode(), options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        raise ValueError(
            f"not a valid regular expression ({cause}); RE2 has no lookaround or backreferences"
        ) from None
    if compiled.programsize > _MAX_INSTRUCTIONS:
        raise ValueError("the regular expression is too large: use smaller repeat counts")
    return compiled


def _check_pattern(pattern: str) -> str:
    compile_pattern(pattern)
    return pattern


Pattern = Annotated[
    str, StringConstraints(min_length=1, max_length=MAX_PATTERN_CHARS), AfterValidator(_check_pattern)
]
