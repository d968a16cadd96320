"""RFC 9535 paths. Imported only when a monitor has one."""

from functools import lru_cache

from jsonpath_rfc9535 import JSONPathEnvironment, JSONPathError, JSONPathQuery
from jsonpath_rfc9535.function_extensions import ExpressionType, FilterFunction

from farwatch.fields.patterns import MAX_PATTERN_CHARS, compile_pattern


class _LinearMatch(FilterFunction):
    """Stands in for the library's `match()` and `search()`, which backtrack."""

    arg_types = [ExpressionType.VALUE, ExpressionType.VALUE]
    return_type = ExpressionType.LOGICAL

    def __init__(self, method: str) -> None:
        self._method = method

    def __call__(self, text: object, pattern: object) -> bool:
        if not (isinstance(text, str) and isinstance(pattern, str) and len(pattern) <= MAX_PATTERN_CHARS):
            return False
        try:
            return bool(getattr(compile_pattern(pattern), self._method)(text.encode(errors="replace")))
        except ValueError:
            return False  # As the RFC says of an invalid pattern.


_ENVIRONMENT = JSONPathEnvironment()
_ENVIRONMENT.function_extensions.update(match=_LinearMatch("fullmatch"), search=_LinearMatch("search"))


@lru_cache(maxsize=2048)
def compile_path(path: str) -> JSONPathQuery:
    """Raises `ValueError`."""
    try:
        return _ENVIRONMENT.compile(path)
    except (JSONPathError, RecursionError, OverflowError) as error:
        raise ValueError(
            f"not a valid JSON path ({error}); paths look like $.db, $.items[0].id or $['odd name']"
        ) from None
