"""Jinja, as every page uses it: text is escaped, and a missing value is an error."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from farwatch.fields.times import format_time


def templates_of(package: str) -> Environment:
    environment = Environment(
        loader=PackageLoader(package),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(rfc3339=format_time)
    return environment
